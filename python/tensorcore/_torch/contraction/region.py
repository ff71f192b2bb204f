"""A contraction with the pointwise ops that its epilogue computes."""

from collections.abc import Mapping

from torch._inductor import config, lowering
from torch.fx import Node

from tensorcore._torch.contraction import pointwise
from tensorcore._torch.contraction.aten import Contraction, Read, is_contraction
from tensorcore._torch.contraction.pointwise import (
    Body,
    Operand,
    Value,
    computed_in,
    element_of,
)
from tensorcore._torch.graph import placement as places
from tensorcore._torch.graph.nodes import (
    CAST,
    DeclinedError,
    aten,
    is_mutated_since,
    is_pointwise,
    is_tensor,
    is_view,
    readers,
    value,
)
from tensorcore._torch.graph.placement import Placement

# The limits of the compiler's own fusion, within which its kernels have been timed.
_MAX_EXTRAS = 8
_MAX_RESULTS = 3
_MAX_SCALAR_OPS = 128
# Of the ops that are followed back from an operand.
_MAX_DEPTH = 16

Placed = tuple[Node, Placement]


def width(node: Node) -> int:
    return int(value(node).dtype.itemsize)


def is_stored(node: Node) -> bool:
    """Whether something reads `node` that Inductor cannot fuse it into."""
    return any(
        is_contraction(reader)
        or reader.target not in lowering.lowerings
        or reader.target in lowering.needs_realized_inputs
        for reader in readers(node)
    )


def _operands(node: Node, placement: Placement) -> list[Placed | float]:
    """Those of a view or of a pointwise op."""
    if not is_view(node) and node.target not in pointwise.OPS:
        raise DeclinedError(f"{node.target} is not pointwise")
    if not all(isinstance(option, int | float) for option in node.kwargs.values()):
        raise DeclinedError("an option is not a number")
    operands: list[Placed | float] = []
    for operand in node.args[:1] if is_view(node) or node.target is CAST else node.args:
        if isinstance(operand, int | float):
            operands.append(operand)
            continue
        if not is_tensor(operand) or value(operand).device != value(node).device:
            raise DeclinedError("an operand is neither a number nor on the device")
        element_of(value(operand).dtype)
        own = (
            places.of_source(node, placement)
            if is_view(node)
            else places.of_operand(node, placement, operand)
        )
        if own is None:
            raise DeclinedError("an operand varies along part of an axis")
        operands.append((operand, own))
    return operands


def placed_operands(node: Node, placement: Placement) -> list[Placed]:
    return [x for x in _operands(node, placement) if isinstance(x, tuple)]


def _filling(node: Node) -> float | None:
    """The number that fills a constant tensor."""
    position = {aten.full.default: 1, aten.scalar_tensor.default: 0}.get(node.target)
    number = None if position is None else node.args[position]
    return number if isinstance(number, int | float) else None


class Region:
    """The `members` are the contraction and pointwise ops that follow from it.

    With `recompute`, the epilogue also computes their other operands where that saves
    traffic, such as the derivative of an activation from its saved input.
    """

    def __init__(
        self,
        contraction: Contraction,
        members: Mapping[Node, Placement],
        *,
        recompute: bool,
    ) -> None:
        self.contraction, self.members = contraction, members
        self._recompute = recompute
        self._known: dict[Placed, Value] = {}
        self._sources: dict[Placed, set[Placed]] = {}
        self.body = Body()
        self.extras: dict[Placed, Value] = {}
        # The ops that the epilogue computes, members or not.
        self.computed: list[Node] = []
        # The op wants its widest result first.
        self.results = sorted(
            (m for m in members if any(r not in members for r in readers(m))),
            key=lambda result: -width(result),
        )
        summed = value(contraction.operands[0].node).dtype
        self.sum = Value("%sum", computed_in(element_of(summed)))
        self.yielded = [
            self.body.cast(self._element(r, members[r]), element_of(value(r).dtype))
            for r in self.results
        ]
        if (
            not 0 < len(self.results) <= _MAX_RESULTS
            or len(self.extras) > _MAX_EXTRAS
            or len(self.body.lines) > _MAX_SCALAR_OPS
            or any(result.element == "i1" for result in self.yielded)
        ):
            raise DeclinedError("no epilogue can hold it")

    @property
    def reads(self) -> list[Read]:
        """The function's inputs: the operands, the scales and the extras."""
        extras = [Read(node, tuple(filter(None, own))) for node, own in self.extras]
        return [*self.contraction.operands, *self.contraction.scales.values(), *extras]

    def is_whole(self, placement: Placement) -> bool:
        """Whether a tensor so placed is as large as the result."""
        return list(map(bool, placement)) == list(map(bool, self.contraction.placement))

    def _element(self, node: Node, placement: Placement) -> Value:
        if (node, placement) not in self._known:
            self._known[node, placement] = self._make(node, placement)
        return self._known[node, placement]

    def _make(self, node: Node, placement: Placement) -> Value:
        element = element_of(value(node).dtype)
        if node is self.contraction.node:
            return self._round(self._finish_sum(), element)
        if (number := _filling(node)) is not None:
            return self.body.cast(number, element)
        if node not in self.members and (node, placement) in self._find_sources(
            node, placement, _MAX_DEPTH
        ):
            extra = Value(f"%extra{len(self.extras)}", element)
            return self.extras.setdefault((node, placement), extra)
        operands: list[Operand] = [
            self._element(*x) if isinstance(x, tuple) else x
            for x in _operands(node, placement)
        ]
        if is_view(node):
            return operands[0]  # type: ignore[return-value]
        self.computed.append(node)
        return self._round(pointwise.compute(self.body, node, operands), element)

    def _round(self, x: Value, element: str) -> Value:
        eager = config.emulate_precision_casts or element.startswith("f8")
        return self.body.cast(x, element) if eager else x

    def _finish_sum(self) -> Value:
        body, contraction = self.body, self.contraction
        total = body.scale(self.sum, contraction.alpha)
        if contraction.addend:
            addend = body.cast(self._element(*contraction.addend), total.element)
            total = body.apply(
                "arith.addf", total, body.scale(addend, contraction.beta)
            )
        return total

    def _find_sources(
        self, node: Node, placement: Placement, depth: int
    ) -> set[Placed]:
        """What to read for `node`: itself, or else what it is computed from."""
        key = node, placement
        if node in self.members or _filling(node) is not None:
            return set()
        if key in self._sources:
            return self._sources[key]
        sources = {key}
        if (depth or is_view(node)) and self._may_compute(node, placement):
            found = {
                source
                for operand in placed_operands(node, placement)
                for source in self._find_sources(*operand, max(depth - 1, 0))
            }
            # Storing it would cost a write and a read.
            traffic = sum(width(n) for n, own in found if self.is_whole(own))
            if is_view(node) or traffic <= 2 * width(node):
                sources = found
        self._sources[key] = sources
        return sources

    def _may_compute(self, node: Node, placement: Placement) -> bool:
        if not (is_view(node) or is_pointwise(node)):
            return False
        try:
            operands = _operands(node, placement)
            if is_view(node):
                return True
            probes = [
                Value("%probe", element_of(value(x[0]).dtype))
                if isinstance(x, tuple)
                else x
                for x in operands
            ]
            pointwise.compute(Body(), node, probes)
        except DeclinedError:
            return False
        if is_mutated_since(node, self.contraction.node):
            return False
        if not self.is_whole(placement):
            # Anything dearer than a cast is better computed once than for each row.
            return node.target is CAST
        return (self._recompute or node.target is CAST) and not is_stored(node)

"""A contraction with the pointwise ops that its epilogue computes."""

from torch._inductor import config, lowering
from torch.fx import Node

from tensorcore._ir import Block, Scalar
from tensorcore._torch.contraction import pointwise
from tensorcore._torch.contraction.aten import Contraction, Input, is_contraction
from tensorcore._torch.graph import nodes
from tensorcore._torch.graph import placement as places
from tensorcore._torch.graph.nodes import CAST, DeclinedError, aten, fake_value
from tensorcore._torch.graph.placement import Placement
from tensorcore._torch.graph.types import cast, compute_type, element_type

# These match the limits of the compiler's own fusion, which its kernels are timed for.
_MAX_EXTRAS = 8
_MAX_RESULTS = 3
_MAX_SCALAR_OPS = 128
# The search for what an operand is computed from goes back at most this many ops.
_MAX_DEPTH = 16

Placed = tuple[Node, Placement]


def element_bytes(node: Node) -> int:
    return int(fake_value(node).dtype.itemsize)


def is_materialized(node: Node) -> bool:
    """Whether `node` has a reader that Inductor cannot fuse it into."""
    return any(
        is_contraction(reader)
        or reader.target not in lowering.lowerings
        or reader.target in lowering.needs_realized_inputs
        for reader in nodes.readers(node)
    )


def _operands(node: Node, placement: Placement) -> list[Placed | float]:
    """The operands of a view or a pointwise op: numbers, and placed tensors."""
    if not nodes.is_view(node) and node.target not in pointwise.OPS:
        raise DeclinedError(f"{node.target} is not pointwise")
    if not all(isinstance(option, int | float) for option in node.kwargs.values()):
        raise DeclinedError("an option is not a number")
    device = fake_value(node).device
    operands: list[Placed | float] = []
    is_unary = nodes.is_view(node) or node.target is CAST
    for operand in node.args[:1] if is_unary else node.args:
        if isinstance(operand, int | float):
            operands.append(operand)
            continue
        if not nodes.is_tensor(operand) or fake_value(operand).device != device:
            raise DeclinedError("an operand is neither a number nor on the device")
        element_type(operand)  # This declines an unsupported type.
        if nodes.is_view(node):
            placed = places.of_source(node, placement)
        else:
            placed = places.of_operand(node, placement, operand)
        if placed is None:
            raise DeclinedError("an operand varies along part of an axis")
        operands.append((operand, placed))
    return operands


def placed_operands(node: Node, placement: Placement) -> list[Placed]:
    return [x for x in _operands(node, placement) if isinstance(x, tuple)]


def _fill_value(node: Node) -> float | None:
    """The number that fills `node`, if it is a constant tensor."""
    position = {aten.full.default: 1, aten.scalar_tensor.default: 0}.get(node.target)
    number = None if position is None else node.args[position]
    return number if isinstance(number, int | float) else None


class FusedRegion:
    """A contraction and the pointwise ops fused into it, which are the `members`.

    The constructor builds the epilogue's `block`, and raises `DeclinedError` if the
    members do not fit. Their other operands become extras, which the epilogue loads.
    With `recompute`, it computes such an operand itself where that saves memory
    traffic, such as the derivative of an activation from its saved input.
    """

    def __init__(
        self, contraction: Contraction, members: dict[Node, Placement], recompute: bool
    ) -> None:
        self.contraction, self.members = contraction, members
        self._recompute = recompute
        self._values: dict[Placed, Scalar] = {}
        self._loads: dict[Placed, set[Placed]] = {}
        self.block = Block()
        operand_type = element_type(contraction.operands[0].node)
        self._accumulator = self.block.argument(compute_type(operand_type))
        self.extras: list[Placed] = []
        # The ops that the epilogue computes, whether or not they are members.
        self.computed: list[Node] = []
        # The tensorcore op needs its widest result first.
        self.results = sorted(
            (m for m in members if any(r not in members for r in nodes.readers(m))),
            key=lambda result: -element_bytes(result),
        )
        self.yielded = [
            cast(self.block, self._element(r, members[r]), element_type(r))
            for r in self.results
        ]
        if (
            not 0 < len(self.results) <= _MAX_RESULTS
            or len(self.extras) > _MAX_EXTRAS
            or len(self.block.ops) > _MAX_SCALAR_OPS
            or any(result.dtype == "i1" for result in self.yielded)
        ):
            raise DeclinedError("no epilogue can hold it")
        # The last argument is the output's old element, which the epilogue ignores.
        self.block.argument(self.yielded[0].dtype)

    @property
    def inputs(self) -> list[Input]:
        """The function's inputs: the operands, the scales and the extras."""
        extras = [Input(node, tuple(filter(None, dims))) for node, dims in self.extras]
        return [*self.contraction.operands, *self.contraction.scales.values(), *extras]

    @property
    def needs_epilogue(self) -> bool:
        """False if the epilogue would only round the accumulator, as the op does."""
        contraction = self.contraction
        is_scaled_or_biased = contraction.alpha != 1 or bool(contraction.addend)
        return is_scaled_or_biased or self.results != [contraction.node]

    def is_full_size(self, placement: Placement) -> bool:
        """Whether a tensor with this placement has as many elements as the result."""
        return list(map(bool, placement)) == list(map(bool, self.contraction.placement))

    def _element(self, node: Node, placement: Placement) -> Scalar:
        """One element of `node` in the epilogue, which is emitted on first use."""
        if (node, placement) not in self._values:
            self._values[node, placement] = self._emit(node, placement)
        return self._values[node, placement]

    def _emit(self, node: Node, placement: Placement) -> Scalar:
        dtype = element_type(node)
        if node is self.contraction.node:
            return self._round(self._apply_alpha_and_beta(), dtype)
        if (number := _fill_value(node)) is not None:
            return cast(self.block, number, dtype)
        if (node, placement) in self._loads_for(node, placement, _MAX_DEPTH):
            self.extras.append((node, placement))
            return self.block.argument(dtype)
        if nodes.is_view(node):
            return self._element(*placed_operands(node, placement)[0])
        operands = [
            self._element(*x) if isinstance(x, tuple) else x
            for x in _operands(node, placement)
        ]
        self.computed.append(node)
        return self._round(pointwise.compute(self.block, node, operands), dtype)

    def _round(self, x: Scalar, dtype: str) -> Scalar:
        """Rounds an intermediate value only where Inductor would round it."""
        is_rounded = config.emulate_precision_casts or dtype.startswith("f8")
        return cast(self.block, x, dtype) if is_rounded else x

    def _apply_alpha_and_beta(self) -> Scalar:
        contraction = self.contraction
        value = pointwise.scaled(self._accumulator, contraction.alpha)
        if contraction.addend:
            addend = cast(self.block, self._element(*contraction.addend), value.dtype)
            value += pointwise.scaled(addend, contraction.beta)
        return value

    def _loads_for(self, node: Node, placement: Placement, depth: int) -> set[Placed]:
        """The tensors to load for `node`: itself, or those it is recomputed from."""
        key = node, placement
        if node in self.members or _fill_value(node) is not None:
            return set()
        if key in self._loads:
            return self._loads[key]
        loads = {key}
        if (depth or nodes.is_view(node)) and self._may_compute(node, placement):
            found = {
                load
                for operand in placed_operands(node, placement)
                for load in self._loads_for(*operand, max(depth - 1, 0))
            }
            # Materializing the node instead would cost a write and a read.
            traffic = sum(element_bytes(n) for n, at in found if self.is_full_size(at))
            if nodes.is_view(node) or traffic <= 2 * element_bytes(node):
                loads = found
        self._loads[key] = loads
        return loads

    def _may_compute(self, node: Node, placement: Placement) -> bool:
        if not (nodes.is_view(node) or nodes.is_pointwise(node)):
            return False
        try:
            operands = _operands(node, placement)
            if nodes.is_view(node):
                return True
            # A scratch block shows whether the op has a translation for these types.
            scratch = Block()
            probes = [
                scratch.argument(element_type(x[0])) if isinstance(x, tuple) else x
                for x in operands
            ]
            pointwise.compute(scratch, node, probes)
        except DeclinedError:
            return False
        if nodes.is_mutated_since(node, self.contraction.node):
            return False
        if not self.is_full_size(placement):
            # A broadcast value would be recomputed per row, so only a cast is worth it.
            return node.target is CAST
        return (self._recompute or node.target is CAST) and not is_materialized(node)

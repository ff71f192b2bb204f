"""The draft of a matrix product of any rank, as `tensorcore.gemm`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

from tensorcore._error import Error
from tensorcore._ir.builder import Region, Scalar, Tensor
from tensorcore._ops.contraction import Step, epilogue, sum_type
from tensorcore._ops.plan_builder import MLIR_TYPES, Draft, shared_sizes
from tensorcore._runtime.views import View, merge_leading

# Of the scales of 8-bit floats, along K and along N.
BLOCK = 128

_MOST_BATCH_DIMS = 3


@dataclass(frozen=True)
class Blocks:
    """A matrix with an element for each block of B, which is N x K."""

    view: View
    extents: tuple[int, int]


@dataclass(frozen=True)
class Prologue:
    """`body` makes a factor of a stored element, and of one of each of the extras."""

    body: Callable[..., Scalar]
    extras: Sequence[Blocks]
    packed: bool


@dataclass(frozen=True)
class Product:
    """Its result is (..., N), and the leading dimensions are its batch and its rows."""

    # (..., K) and (..., N, K), both broadcast to the result's leading dimensions.
    a: View
    b: View
    steps: Sequence[Step] = ()
    prologue: Prologue | None = None
    # The scales of blocks of 8-bit floats. A's are (..., K / BLOCK).
    scale_a: View | None = None
    scale_b: Blocks | None = None

    def then(self, step: Step) -> Self:
        return replace(self, steps=[*self.steps, step])

    def map_leading(self, change: Callable[[View], View]) -> Self:
        """Changes each view that has the leading dimensions."""
        return replace(
            self,
            a=change(self.a),
            b=change(self.b),
            steps=_map_steps(self.steps, change),
            scale_a=self.scale_a and change(self.scale_a),
        )

    def half(self, which: int) -> Self:
        """Has the first or the second half of N."""

        def cut(view: View, dim: int) -> View:
            size = view.shape[dim] // 2
            return (
                view if view.shape[dim] == 1 else view.narrow(dim, which * size, size)
            )

        def cut_blocks(blocks: Blocks) -> Blocks:
            if blocks.view.shape[0] > 1 and self.b.shape[-2] // 2 % blocks.extents[0]:
                raise blocks.view.refuse("so a block lies in both halves of the gate")
            return replace(blocks, view=cut(blocks.view, 0))

        prologue = self.prologue
        if prologue:
            prologue = replace(prologue, extras=[*map(cut_blocks, prologue.extras)])
        return replace(
            self,
            b=cut(self.b, -2),
            steps=_map_steps(self.steps, lambda view: cut(view, -1)),
            prologue=prologue,
            scale_b=self.scale_b and cut_blocks(self.scale_b),
        )


def _map_steps(steps: Sequence[Step], change: Callable[[View], View]) -> list[Step]:
    return [
        Step(step.body, change(step.operand))
        if isinstance(step.operand, View)
        else step
        for step in steps
    ]


def _merge(
    result: View, product: Product, last: Sequence[Step]
) -> tuple[View, Product, list[Step]]:
    """Leaves a batch and then one dimension of rows, along which B does not vary."""
    views = [result]

    def note(view: View) -> View:
        views.append(view)
        return view

    product.map_leading(note)
    _map_steps(last, note)
    merged = dict(zip(views, merge_leading(views, result.rank - 1), strict=True))
    count = merged[result].rank - 1
    if count == 0 or merged[product.b].varies(count - 1):
        merged = {view: own.insert(count) for view, own in merged.items()}
    if (batch := merged[result].rank - 2) > _MOST_BATCH_DIMS:
        raise Error(
            f"the batch has {batch} dimensions that cannot be merged, and the most is "
            f"{_MOST_BATCH_DIMS}; make the arrays contiguous"
        )
    find = merged.__getitem__
    return merged[result], product.map_leading(find), _map_steps(last, find)


def _unbroadcast(matrices: View) -> View:
    batch = [dim if matrices.varies(dim) else None for dim in range(matrices.rank - 2)]
    if batch.count(None) == len(batch):
        batch = []
    return matrices.select([*batch, -2, -1])


def _is_column_major(matrices: View) -> bool:
    """Whether the last dimension is not the contiguous one, but the one before."""
    contiguous = [matrices.strides[d] == 1 and matrices.shape[d] > 1 for d in (-2, -1)]
    return contiguous == [True, False]


def _prologue(draft: Draft, prologue: Prologue, b: View) -> Region:
    extras = []
    for blocks in prologue.extras:
        dims = [dim for dim in range(2) if blocks.view.shape[dim] != 1]
        indices = [
            loop if extent == 1 else f"{loop} floordiv {extent}"
            for loop, extent in zip("nk", blocks.extents, strict=True)
        ]
        extra = draft.argument(blocks.view.select(dims))
        extras.append((extra, [indices[dim] for dim in dims]))
    stored = "i8" if prologue.packed else MLIR_TYPES[b.dtype]
    return Region(prologue.body, stored, "nk", extras)


def _write(draft: Draft, product: Product, c: Tensor, rows: range | None) -> None:
    a, b = _unbroadcast(product.a), product.b
    b = _unbroadcast(b.select([*range(b.rank - 3), -2, -1]))
    attributes = []
    if _is_column_major(a):
        a = a.transpose()
        attributes.append("transpose_a")
    if _is_column_major(b) and not product.prologue:
        b = b.transpose()
    else:
        attributes.append("transpose_b")
    if product.prologue and product.prologue.packed:
        attributes.append("packed_b")
    inputs = [draft.argument(a, bool(rows)), draft.argument(b)]
    if rows:
        draft.graph.bound(inputs[0], 0, rows)

    scales = {}
    if product.scale_a:
        scales["scale_a"] = draft.argument(product.scale_a, bool(rows))
    if product.scale_b:
        scales["scale_b"] = draft.argument(product.scale_b.view)
        attributes.append(f"scale_blocks = array<i64: 1, {product.scale_b.extents[0]}>")
    draft.graph.write(
        f"tensorcore.gemm {{{', '.join(attributes)}}}",
        inputs,
        c,
        scales,
        _prologue(draft, product.prologue, b) if product.prologue else None,
        epilogue(draft, product.steps, sum_type(a), c),
    )


def draft_product(
    draft: Draft,
    result: View,
    product: Product,
    gate: Step | None = None,
    last: Sequence[Step] = (),
) -> None:
    """With a `gate`, the first half of N takes that step and multiplies the second.

    The `last` steps come after that.
    """
    result, product, last = _merge(result, product, last)
    if product.scale_a and result.rank > 2:
        raise product.scale_a.refuse("so the rows of the arrays must be evenly spaced")
    # Where columns are contiguous, the strides would change with the rows.
    is_plain = result.rank == 2 and not any(map(_is_column_major, (product.a, result)))
    rows = shared_sizes(result.shape[0]) if is_plain else None
    c = draft.argument(result, bool(rows))
    if gate:
        first, product = product.half(0), product.half(1)
        gates = draft.graph.temporary(c.shape, c.dtype)
        _write(draft, first.then(gate), gates, rows)
        last = [Step(Scalar.__mul__, gates), *last]
    _write(draft, replace(product, steps=[*product.steps, *last]), c, rows)

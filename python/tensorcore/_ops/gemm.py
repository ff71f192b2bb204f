"""Emits a matrix multiplication of any rank as `tensorcore.gemm`."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

from tensorcore._error import Error
from tensorcore._ir import MLIR_TYPES, Block, Scalar, ShapedValue, i64_array, ops
from tensorcore._ops.dtypes import accumulator_type
from tensorcore._ops.epilogue import EpilogueOp, build_epilogue
from tensorcore._ops.plan_builder import PlanBuilder, size_bucket
from tensorcore._runtime.views import View, merge_leading

_MAX_BATCH_DIMS = 3


@dataclass(frozen=True)
class Blockwise:
    """Scales or zero points: a matrix with one element per block of the N x K B."""

    view: View
    block_shape: tuple[int, int]


@dataclass(frozen=True)
class Prologue:
    """Dequantizes B. `body` takes a stored element, and one element of each extra."""

    body: Callable[..., Scalar]
    extras: Sequence[Blockwise]
    # Whether B holds 4-bit codes, packed into 32-bit words.
    packed: bool


@dataclass(frozen=True)
class Gemm:
    """A GEMM whose result is (..., N). The leading dimensions are the batch and M."""

    # A is (..., K) and B is (..., N, K), both broadcast to the leading dimensions.
    a: View
    b: View
    epilogue: Sequence[EpilogueOp] = ()
    prologue: Prologue | None = None
    # The block scales of fp8 operands. Those of A are (..., K / SCALE_BLOCK).
    scale_a: View | None = None
    scale_b: Blockwise | None = None
    # In a gated GEMM, this activation of the first half of N multiplies the second.
    gate: EpilogueOp | None = None
    # These ops run last, after the gate if there is one.
    tail: Sequence[EpilogueOp] = ()

    def then(self, *chain: EpilogueOp) -> Self:
        """This GEMM with more ops at the end of its epilogue."""
        return replace(self, epilogue=[*self.epilogue, *chain])

    def map_leading(self, change: Callable[[View], View]) -> Self:
        """Applies `change` to each view that has the leading dimensions."""
        return replace(
            self,
            a=change(self.a),
            b=change(self.b),
            epilogue=[op.map(change) for op in self.epilogue],
            tail=[op.map(change) for op in self.tail],
            scale_a=self.scale_a and change(self.scale_a),
        )

    def half(self, which: int) -> Self:
        """The GEMM that computes the first (0) or the second (1) half of N."""

        def cut(view: View, dim: int) -> View:
            size = view.shape[dim] // 2
            is_broadcast = view.shape[dim] == 1
            return view if is_broadcast else view.narrow(dim, which * size, size)

        def cut_blocks(blocks: Blockwise) -> Blockwise:
            half_n = self.b.shape[-2] // 2
            if blocks.view.shape[0] > 1 and half_n % blocks.block_shape[0]:
                raise blocks.view.error("so a block lies in both halves of the gate")
            return replace(blocks, view=cut(blocks.view, 0))

        prologue = self.prologue
        if prologue:
            prologue = replace(prologue, extras=[*map(cut_blocks, prologue.extras)])
        return replace(
            self,
            b=cut(self.b, -2),
            epilogue=[op.map(lambda view: cut(view, -1)) for op in self.epilogue],
            prologue=prologue,
            scale_b=self.scale_b and cut_blocks(self.scale_b),
        )


def _merge_dims(result: View, gemm: Gemm) -> tuple[View, Gemm]:
    """Merges the leading dimensions into a batch and an M along which B is constant."""
    views = [result]

    def collect(view: View) -> View:
        views.append(view)
        return view

    gemm.map_leading(collect)
    merged = dict(zip(views, merge_leading(views, result.rank - 1), strict=True))
    count = merged[result].rank - 1
    if count == 0 or merged[gemm.b].varies(count - 1):
        merged = {old: new.unsqueeze(count) for old, new in merged.items()}
    if (batch := merged[result].rank - 2) > _MAX_BATCH_DIMS:
        raise Error(
            f"the batch has {batch} dimensions that cannot be merged, and the maximum "
            f"is {_MAX_BATCH_DIMS}; make the arrays contiguous"
        )
    return merged[result], gemm.map_leading(merged.__getitem__)


def _unbroadcast(matrices: View) -> View:
    """Shrinks broadcast batch dimensions to 1, and drops the batch if all are."""
    batch = [dim if matrices.varies(dim) else None for dim in range(matrices.rank - 2)]
    if batch.count(None) == len(batch):
        batch = []
    return matrices.select([*batch, -2, -1])


def _is_column_major(matrices: View) -> bool:
    contiguous = [matrices.strides[d] == 1 and matrices.shape[d] > 1 for d in (-2, -1)]
    return contiguous == [True, False]


def _prologue(plan: PlanBuilder, prologue: Prologue, a: View, b: View) -> ops.Region:
    extras = []
    for blocks in prologue.extras:
        kept = [dim for dim in range(2) if blocks.view.shape[dim] != 1]
        indices = [
            dim if extent == 1 else f"{dim} floordiv {extent}"
            for dim, extent in zip("nk", blocks.block_shape, strict=True)
        ]
        extra = plan.argument(blocks.view.select(kept))
        extras.append((extra, [indices[dim] for dim in kept]))
    block = Block()
    stored = block.argument("i8" if prologue.packed else MLIR_TYPES[b.dtype])
    value = prologue.body(stored, *(block.argument(x.dtype) for x, _ in extras))
    return ops.Region(block, [value.to(MLIR_TYPES[a.dtype])], "nk", extras)


def _emit_op(plan: PlanBuilder, gemm: Gemm, c: ShapedValue, rows: range | None) -> None:
    """Emits one op. M is dynamic if `rows` gives its range."""
    a = _unbroadcast(gemm.a)
    b = _unbroadcast(gemm.b.select([*range(gemm.b.rank - 3), -2, -1]))
    transpose_a = _is_column_major(a)
    # A prologue indexes B as N x K.
    transpose_b = bool(gemm.prologue) or not _is_column_major(b)
    inputs = [
        plan.argument(a.transpose() if transpose_a else a, bool(rows)),
        plan.argument(b if transpose_b else b.transpose()),
    ]
    if rows:
        plan.function.bound(inputs[0], 0, rows)

    scales = {}
    if gemm.scale_a:
        scales["scale_a"] = plan.argument(gemm.scale_a, bool(rows))
    if gemm.scale_b:
        scales["scale_b"] = plan.argument(gemm.scale_b.view)
    attributes = {
        "transpose_a": transpose_a,
        "transpose_b": transpose_b,
        "packed_b": gemm.prologue and gemm.prologue.packed,
        "scale_blocks": gemm.scale_b and i64_array(1, gemm.scale_b.block_shape[0]),
    }
    ops.contraction(
        plan.function,
        "gemm",
        inputs,
        [c],
        attributes,
        scales=scales,
        prologue=_prologue(plan, gemm.prologue, a, b) if gemm.prologue else None,
        epilogue=build_epilogue(plan, gemm.epilogue, accumulator_type(a), c),
    )


def emit_gemm(plan: PlanBuilder, result: View, gemm: Gemm) -> None:
    """Emits `gemm` as one op that writes to `result`, or as two if it is gated."""
    result, gemm = _merge_dims(result, gemm)
    if gemm.scale_a and result.rank > 2:
        raise gemm.scale_a.error("so the rows of the arrays must be evenly spaced")
    # The strides of a batch or of a column-major matrix would change with M.
    is_resizable = result.rank == 2 and not any(map(_is_column_major, (gemm.a, result)))
    rows = size_bucket(result.shape[0]) if is_resizable else None
    c = plan.argument(result, bool(rows))
    if gemm.gate:
        gates = plan.function.alloc(c.shape, c.dtype)
        _emit_op(plan, gemm.half(0).then(gemm.gate), gates, rows)
        gemm = gemm.half(1).then(EpilogueOp(operator.mul, gates))
    _emit_op(plan, gemm.then(*gemm.tail), c, rows)

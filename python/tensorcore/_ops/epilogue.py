"""The epilogue of a GEMM or a convolution, as a chain of elementwise ops."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tensorcore._ir import Block, Scalar, ShapedValue, ops
from tensorcore._ops.plan_builder import PlanBuilder
from tensorcore._runtime.views import View


@dataclass(frozen=True)
class EpilogueOp:
    """One op of the chain. `body` takes the value so far, and an operand's element."""

    body: Callable[..., Scalar]
    # An argument or a temporary that has the result's shape. A unary op has none.
    operand: View | ShapedValue | None = None

    def map(self, change: Callable[[View], View]) -> "EpilogueOp":
        """Applies `change` to the operand, if that is an argument."""
        if isinstance(self.operand, View):
            return EpilogueOp(self.body, change(self.operand))
        return self


def _extra(
    plan: PlanBuilder, operand: View | ShapedValue, dims: str, result: ShapedValue
) -> ops.Extra:
    """Passes an operand without the dimensions along which it is broadcast."""
    if isinstance(operand, ShapedValue):
        return operand, dims
    kept = [dim for dim in range(operand.rank) if operand.varies(dim)]
    dynamic_rows = kept[:1] == [0] and result.shape[0] is None
    value = plan.argument(operand.select(kept), dynamic_rows)
    return value, [dims[dim] for dim in kept]


def build_epilogue(
    plan: PlanBuilder,
    chain: Sequence[EpilogueOp],
    accumulator_type: str,
    result: ShapedValue,
) -> ops.Region | None:
    """Computes the whole chain in one wide type, so that the result is rounded once."""
    if not chain:
        return None
    compute_type = "f64" if "f64" in (accumulator_type, result.dtype) else "f32"
    if result.dtype == "i32":
        compute_type = "i32"
    elif accumulator_type == "i32":
        # An epilogue that took the accumulator as an i32 would see it wrap around.
        accumulator_type = "i64"

    block, dims, extras = Block(), "abcde"[: len(result.shape)], []
    value = block.argument(accumulator_type).to(compute_type)
    for op in chain:
        if op.operand is None:
            value = op.body(value)
            continue
        extras.append(_extra(plan, op.operand, dims, result))
        value = op.body(value, block.argument(extras[-1][0].dtype).to(compute_type))
    block.argument(result.dtype)  # The chain ignores the output's old element.
    return ops.Region(block, [value.to(result.dtype)], dims, extras)

"""`tensorcore.matmul`."""

from tensorcore._error import Error
from tensorcore._ops.dtypes import check_operand_types, result_type
from tensorcore._ops.gemm import Gemm, emit_gemm
from tensorcore._ops.plan_builder import Array, Option, PlanBuilder
from tensorcore._runtime.plans import Op
from tensorcore._runtime.views import View, broadcast_shapes


def _build(
    input: View, other: View, out: View | None, out_dtype: object
) -> PlanBuilder:
    check_operand_types(input, other)
    for operand in (input, other):
        if operand.rank == 0:
            raise operand.error("but needs a dimension at least")
    a = input.unsqueeze(0) if input.rank == 1 else input
    b = other.unsqueeze(0) if other.rank == 1 else other.transpose()
    (m, k), n = a.shape[-2:], b.shape[-2]
    batch = broadcast_shapes(a.shape[:-2], b.shape[:-2])
    if b.shape[-1] != k or batch is None:
        raise Error(f"shapes {input.shape} and {other.shape} cannot be multiplied")

    shape = (*batch, *[m] * (input.rank > 1), *[n] * (other.rank > 1))
    plan = PlanBuilder("matmul")
    result = plan.add_result(out, shape, result_type(a, out_dtype, out, exact=True))
    result = result if other.rank > 1 else result.unsqueeze(-1)
    result = result if input.rank > 1 else result.unsqueeze(-2)
    a, b = a.broadcast((*batch, m, k)), b.unsqueeze(-3).broadcast((*batch, m, n, k))
    emit_gemm(plan, result, Gemm(a, b))
    return plan


_run = Op("matmul", _build, ["input", "other"]).run


def matmul(
    input: Array,
    other: Array,
    *,
    out_dtype: object = None,
    out: Array | None = None,
    stream: object = None,
    **options: Option,
) -> Array:
    """Multiplies matrices. Vectors and batches broadcast as in `torch.matmul`.

    The arrays may have any strides. The first call with a new layout compiles a
    function, and later calls reuse it. On a GPU, the call does not wait for the result.

    Args:
        input: The left operand, (..., M, K).
        other: The right operand, (..., K, N).
        out_dtype: The result's element type. The default is that of `out`, or else
            that of the operands, except that 8-bit integers give int32 and fp8 gives
            float32.
        out: An array to write the result to. Without it, the library of `input`
            allocates the result.
        stream: The CUDA stream to launch on. The default is the current stream of
            the library of `input`.
        **options: Options of `compile`, such as `precision` or `tune`.
    """
    result: Array = _run((input, other, out), (out_dtype,), options, stream)
    return result

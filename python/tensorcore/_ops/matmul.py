"""`tensorcore.matmul`."""

from tensorcore._error import Error
from tensorcore._ops.contraction import check_factors, result_type
from tensorcore._ops.gemm import Product, draft_product
from tensorcore._ops.plan_builder import Array, Draft, Option
from tensorcore._runtime.plans import Builder
from tensorcore._runtime.views import View, common_shape


def _draft(input: View, other: View, out: View | None, out_dtype: object) -> Draft:
    check_factors(input, other)
    for operand in (input, other):
        if operand.rank == 0:
            raise operand.refuse("but needs a dimension at least")
    a = input.insert(0) if input.rank == 1 else input
    b = other.insert(0) if other.rank == 1 else other.transpose()
    (m, k), n = a.shape[-2:], b.shape[-2]
    batch = common_shape(a.shape[:-2], b.shape[:-2])
    if b.shape[-1] != k or batch is None:
        raise Error(f"shapes {input.shape} and {other.shape} cannot be multiplied")

    shape = (*batch, *[m] * (input.rank > 1), *[n] * (other.rank > 1))
    draft = Draft("matmul", out, shape, result_type(a, out_dtype, out, exact=True))
    result = draft.result if other.rank > 1 else draft.result.insert(-1)
    result = result if input.rank > 1 else result.insert(-2)
    product = Product(
        a.broadcast((*batch, m, k)), b.insert(-3).broadcast((*batch, m, n, k))
    )
    draft_product(draft, result, product)
    return draft


_run = Builder(_draft, ["input", "other"], []).run


def matmul(
    input: Array,
    other: Array,
    *,
    out_dtype: object = None,
    out: Array | None = None,
    stream: object = None,
    **options: Option,
) -> Array:
    """The matrix product, with the vectors and broadcast batches of `torch.matmul`.

    The arrays may have any strides. The result has their type, but is int32 for 8-bit
    integers and float32 for 8-bit floats, unless `out_dtype` or `out` says otherwise.
    `stream` is as for a `Function`, and `options` are those of `compile`.
    """
    result: Array = _run((input, other, out), (out_dtype,), options, stream)
    return result

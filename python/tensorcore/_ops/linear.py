"""`tensorcore.linear`."""

from tensorcore._error import Error
from tensorcore._ir.builder import Scalar
from tensorcore._ops.activations import Activation, find_activation
from tensorcore._ops.contraction import BYTES, FLOATS, Step, result_type
from tensorcore._ops.gemm import draft_product
from tensorcore._ops.plan_builder import Array, Draft, Option
from tensorcore._ops.quantization import scaled_product
from tensorcore._runtime.plans import Builder
from tensorcore._runtime.views import View


def _draft(
    input: View,
    weight: View,
    bias: View | None,
    residual: View | None,
    input_scale: View | None,
    weight_scale: View | None,
    weight_zero_point: View | None,
    out: View | None,
    activation: object,
    gated: bool,
    out_dtype: object,
) -> Draft:
    if input.rank == 0:
        raise input.refuse("but needs a dimension at least")
    if weight.rank != 2:
        raise weight.refuse("but must be a matrix")
    leading, features = input.shape[:-1], weight.shape[0]
    if gated and features % 2:
        raise weight.refuse("but a gate needs an even number of rows")
    if gated and activation is None:
        raise Error("a gate needs an activation")
    product = scaled_product(
        input, weight, input_scale, weight_scale, weight_zero_point
    )

    terms = [term for term in (bias, residual) if term]
    for term in terms:
        term.require((*FLOATS, "int32") if input.dtype in BYTES else FLOATS)
    exact = not (input_scale or weight_scale) and activation in (None, "relu")
    exact = exact and all(term.dtype == "int32" for term in terms)
    shape = (*leading, features // 2 if gated else features)
    draft = Draft("linear", out, shape, result_type(input, out_dtype, out, exact=exact))

    if bias:
        product = product.then(
            Step(Scalar.__add__, bias.broadcast((*leading, features)))
        )
    step = None if activation is None else Step(find_activation(activation))
    if step and not gated:
        product = product.then(step)
    last = [Step(Scalar.__add__, residual.broadcast(shape))] if residual else []
    draft_product(draft, draft.result, product, step if gated else None, last)
    return draft


_run = Builder(
    _draft,
    ["input", "weight"],
    ["bias", "residual", "input_scale", "weight_scale", "weight_zero_point"],
).run


def linear(
    input: Array,
    weight: Array,
    bias: Array | None = None,
    *,
    activation: Activation | None = None,
    gated: bool = False,
    residual: Array | None = None,
    input_scale: Array | None = None,
    weight_scale: Array | None = None,
    weight_zero_point: Array | None = None,
    out_dtype: object = None,
    out: Array | None = None,
    stream: object = None,
    **options: Option,
) -> Array:
    """`activation(input @ weight.T + bias) + residual`, for a weight of N x K.

    If `gated`, the activation of the first half of the N features multiplies the
    second half, as in SwiGLU. The factors are `input * input_scale` and
    `(weight - weight_zero_point) * weight_scale`. An int32 weight is what `pack_int4`
    gave. `out_dtype`, `out`, `stream` and `options` are as for `matmul`.
    """
    scales = input_scale, weight_scale, weight_zero_point
    arrays = input, weight, bias, residual, *scales, out
    result: Array = _run(arrays, (activation, gated, out_dtype), options, stream)
    return result

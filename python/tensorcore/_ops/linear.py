"""`tensorcore.linear`."""

import operator
from dataclasses import replace

from tensorcore._error import Error
from tensorcore._ops.activations import Activation, find_activation
from tensorcore._ops.dtypes import FLOATS, INT8, result_type
from tensorcore._ops.epilogue import EpilogueOp
from tensorcore._ops.gemm import emit_gemm
from tensorcore._ops.plan_builder import Array, Option, PlanBuilder
from tensorcore._ops.quantization import scaled_gemm
from tensorcore._runtime.plans import Op
from tensorcore._runtime.views import View


def _build(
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
) -> PlanBuilder:
    if input.rank == 0:
        raise input.error("but needs a dimension at least")
    if weight.rank != 2:
        raise weight.error("but must be a matrix")
    leading, features = input.shape[:-1], weight.shape[0]
    if gated and features % 2:
        raise weight.error("but a gate needs an even number of rows")
    if gated and activation is None:
        raise Error("a gate needs an activation")
    gemm = scaled_gemm(input, weight, input_scale, weight_scale, weight_zero_point)

    addends = [addend for addend in (bias, residual) if addend]
    for addend in addends:
        addend.check_dtype((*FLOATS, "int32") if input.dtype in INT8 else FLOATS)
    exact = not (input_scale or weight_scale) and activation in (None, "relu")
    exact = exact and all(addend.dtype == "int32" for addend in addends)
    shape = (*leading, features // 2 if gated else features)
    plan = PlanBuilder("linear")
    dtype = result_type(input, out_dtype, out, exact=exact)
    result = plan.add_result(out, shape, dtype)

    if bias:
        gemm = gemm.then(EpilogueOp(operator.add, bias.broadcast((*leading, features))))
    if activation is not None:
        activate = EpilogueOp(find_activation(activation))
        gemm = replace(gemm, gate=activate) if gated else gemm.then(activate)
    if residual:
        gemm = replace(gemm, tail=[EpilogueOp(operator.add, residual.broadcast(shape))])
    emit_gemm(plan, result, gemm)
    return plan


_run = Op(
    "linear",
    _build,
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
    """Computes `activation(input @ weight.T + bias) + residual` with a fused epilogue.

    With scales, the operands of the GEMM are `input * input_scale` and
    `(weight - weight_zero_point) * weight_scale`.

    Args:
        input: The activations, (..., K).
        weight: The weights, (N, K). For an input of floats, they may be quantized to
            fp8 or 8-bit integers, or be the int32 result of `pack_int4`.
        bias: An addend that broadcasts to (..., N).
        activation: "relu", "gelu", "gelu_tanh" or "silu".
        gated: Whether the activation of the first N / 2 features multiplies the other
            N / 2, as in SwiGLU. The result is then (..., N / 2).
        residual: An addend that broadcasts to the result's shape.
        input_scale: One scale per tensor or per row. An fp8 input may also have one
            per block of 128 along K.
        weight_scale: One scale per tensor, per output feature or per group along K.
            The groups of fp8 weights are blocks of 1 x 128 or 128 x 128.
        weight_zero_point: The zero points of integer weights, per tensor, per output
            feature or per group along K.

    `out_dtype`, `out`, `stream` and `options` mean the same as in `matmul`.
    """
    scales = input_scale, weight_scale, weight_zero_point
    arrays = input, weight, bias, residual, *scales, out
    result: Array = _run(arrays, (activation, gated, out_dtype), options, stream)
    return result

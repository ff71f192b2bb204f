"""The scales, zero points and packed weights of a linear layer."""

import operator
from dataclasses import replace
from typing import Any

from tensorcore._error import Error
from tensorcore._ir import MLIR_TYPES, Scalar, ops
from tensorcore._ir.ops import SCALE_BLOCK
from tensorcore._ops.dtypes import FLOATS, FP8, INT8, check_operand_types
from tensorcore._ops.epilogue import EpilogueOp
from tensorcore._ops.gemm import Blockwise, Gemm, Prologue
from tensorcore._ops.plan_builder import Array, Option, PlanBuilder
from tensorcore._runtime.plans import Op
from tensorcore._runtime.views import View

_CODES_PER_WORD = 8
_PACKED = "int32"


def _signless(view: View) -> View:
    """Views uint8 as int8, since in `arith` the ops and not the types carry signs."""
    return replace(view, dtype="int8") if view.dtype == "uint8" else view


def _as_blockwise(view: View, weight: View, k: int) -> Blockwise:
    """Infers from its shape which block of `weight` a scale or zero point covers."""
    n = weight.shape[0]
    matrix = view.select([*range(view.rank), *[None] * (2 - view.rank)])
    if matrix.rank == 2:
        rows, columns = matrix.shape
        if columns == 1 and rows in (1, n):
            return Blockwise(matrix, (1, k))
        if weight.dtype in FP8:
            if columns == -(-k // SCALE_BLOCK) and rows in (n, -(-n // SCALE_BLOCK)):
                return Blockwise(matrix, (1 if rows == n else SCALE_BLOCK, SCALE_BLOCK))
        elif rows == n and 0 < columns <= k and k % columns == 0:
            return Blockwise(matrix, (1, k // columns))
    groups = f"({n}, a divisor of {k})"
    if weight.dtype in FP8:
        groups = f"({n} or {-(-n // SCALE_BLOCK)}, {-(-k // SCALE_BLOCK)})"
    raise view.error(f"but must be one number, ({n},) or {groups}")


def _dequantize(
    input: View, weight: View, scale: Blockwise | None, zero: Blockwise | None
) -> Prologue:
    given = [blocks for blocks in (zero, scale) if blocks]
    # Codes are exact in the input's type. Scales of another float type are applied in
    # f32, because they would otherwise be rounded twice.
    is_exact = all(blocks.view.dtype in (input.dtype, *INT8) for blocks in given)
    is_exact = is_exact or input.dtype == "float64"
    compute_type = MLIR_TYPES[input.dtype] if is_exact else "f32"

    def body(stored: Scalar, *elements: Scalar) -> Scalar:
        value = stored.to(compute_type, unsigned=weight.dtype in ("uint8", _PACKED))
        if zero:
            value -= elements[0].to(compute_type, unsigned=zero.view.dtype == "uint8")
        return value * elements[-1].to(compute_type) if scale else value

    extras = [replace(blocks, view=_signless(blocks.view)) for blocks in given]
    return Prologue(body, extras, packed=weight.dtype == _PACKED)


def scaled_gemm(
    input: View,
    weight: View,
    input_scale: View | None,
    weight_scale: View | None,
    weight_zero_point: View | None,
) -> Gemm:
    """The GEMM of a linear layer, with each scale applied where it costs least.

    A scale that is constant along K multiplies the accumulator in the epilogue. Other
    scales go to the prologue that dequantizes the weights, or are fp8 block scales.
    """
    leading, (n, k) = input.shape[:-1], weight.shape
    is_dequantized = input.dtype in FLOATS and weight.dtype in (*INT8, *FP8, _PACKED)
    if not is_dequantized:
        check_operand_types(input, weight)
    if weight.dtype == _PACKED:
        k *= _CODES_PER_WORD
    if input.shape[-1] != k:
        packed = f", which packs {k} columns" if weight.dtype == _PACKED else ""
        raise input.error(f"but weight has {weight.shape}{packed}")
    for view in filter(None, (input_scale, weight_scale)):
        view.check_dtype(FLOATS)
    zero = _as_blockwise(weight_zero_point, weight, k) if weight_zero_point else None
    if zero and (not is_dequantized or weight.dtype in FP8):
        raise Error("weight_zero_point needs integer weights, and an input of floats")
    if zero:
        zero.view.check_dtype(FLOATS + INT8)

    stored = _signless(weight) if is_dequantized else weight
    gemm = Gemm(input, stored.broadcast((*leading, *weight.shape)))
    if input_scale and input_scale.shape[-1:] in ((), (1,)):
        per_row = input_scale.broadcast((*leading, 1))
        gemm = gemm.then(EpilogueOp(operator.mul, per_row.broadcast((*leading, n))))
    elif input_scale:
        blocks = (*leading, -(-k // SCALE_BLOCK))
        if input.dtype not in FP8 or input_scale.shape != blocks:
            others = f" or {blocks}" if input.dtype in FP8 else ""
            raise input_scale.error(f"but must be one number, {(*leading, 1)}{others}")
        input_scale.check_dtype(["float32"])
        gemm = replace(gemm, scale_a=input_scale)

    scale = _as_blockwise(weight_scale, weight, k) if weight_scale else None
    if scale and scale.block_shape == (1, k):
        per_column = scale.view.select([0]).broadcast((*leading, n))
        gemm, scale = gemm.then(EpilogueOp(operator.mul, per_column)), None
    if is_dequantized:
        return replace(gemm, prologue=_dequantize(input, weight, scale, zero))
    if scale and weight.dtype not in FP8:
        raise scale.view.error(
            "but groups need quantized weights and an input of floats"
        )
    if scale:
        scale.view.check_dtype(["float32"])
    return replace(gemm, scale_b=scale)


def _build_packing(codes: View, out: None) -> PlanBuilder:
    codes.check_dtype(INT8)
    if codes.rank != 2 or codes.shape[1] % 32:
        raise codes.error("but must be a matrix whose rows are a multiple of 32 long")
    shape = codes.shape[0], codes.shape[1] // _CODES_PER_WORD
    plan = PlanBuilder("pack_int4")
    words = plan.add_result(out, shape, _PACKED)
    ops.pack(plan.function, plan.argument(_signless(codes)), plan.argument(words))
    return plan


_pack = Op("pack_int4", _build_packing, ["codes"])


def pack_int4(codes: Array, **options: Option) -> Array:
    """Packs an (N, K) matrix of 4-bit weights into (N, K / 8) int32, for `linear`.

    `codes` holds int8 or uint8 values from 0 to 15, and K must be a multiple of 32.
    Checking the values waits for the GPU, so pack the weights once. The packed layout
    is the same on every GPU, and may be saved. `options` are those of `compile`.
    """
    # The kernel reports a bad code too, but only a later call would see that failure.
    # Planning comes first, because it checks that `codes` is an array of bytes.
    values: Any = codes
    _pack.plan((codes, None), (), options)
    if 0 not in values.shape and not 0 <= int(values.min()) <= int(values.max()) <= 15:
        raise Error("codes must be from 0 to 15; signed ones need a zero point of 8")
    words: Array = _pack.run((codes, None), (), options)
    return words

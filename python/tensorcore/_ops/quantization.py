"""The scales, zero points and packed weights of a linear layer."""

from dataclasses import replace
from typing import Any

from tensorcore._error import Error
from tensorcore._ir.builder import Scalar
from tensorcore._ops.contraction import BYTES, FLOATS, FP8, Step, check_factors
from tensorcore._ops.gemm import BLOCK, Blocks, Product, Prologue
from tensorcore._ops.plan_builder import MLIR_TYPES, Array, Draft, Option
from tensorcore._runtime.plans import Builder
from tensorcore._runtime.views import View

_CODES_IN_WORD = 8
_PACKED = "int32"


def _signless(view: View) -> View:
    """`arith` takes no unsigned type: its ops say how to read the bits."""
    return replace(view, dtype="int8") if view.dtype == "uint8" else view


def _blocks(view: View, weight: View, k: int) -> Blocks:
    """What each element of a weight's scales or zero points stands for."""
    n = weight.shape[0]
    matrix = view.select([*range(view.rank), *[None] * (2 - view.rank)])
    if matrix.rank == 2:
        rows, columns = matrix.shape
        if columns == 1 and rows in (1, n):
            return Blocks(matrix, (1, k))
        if weight.dtype in FP8:
            if columns == -(-k // BLOCK) and rows in (n, -(-n // BLOCK)):
                return Blocks(matrix, (1 if rows == n else BLOCK, BLOCK))
        elif rows == n and 0 < columns <= k and k % columns == 0:
            return Blocks(matrix, (1, k // columns))
    groups = f"({n}, a divisor of {k})"
    if weight.dtype in FP8:
        groups = f"({n} or {-(-n // BLOCK)}, {-(-k // BLOCK)})"
    raise view.refuse(f"but must be one number, ({n},) or {groups}")


def _dequantise(
    input: View, weight: View, scale: Blocks | None, zero: Blocks | None
) -> Prologue:
    given = [blocks for blocks in (zero, scale) if blocks]
    # Codes are exact in the input's type, but wider scales would be rounded twice.
    is_narrow = all(blocks.view.dtype in (input.dtype, *BYTES) for blocks in given)
    wide = MLIR_TYPES[input.dtype] if is_narrow or input.dtype == "float64" else "f32"

    def body(stored: Scalar, *elements: Scalar) -> Scalar:
        value = stored.to(wide, unsigned=weight.dtype in ("uint8", _PACKED))
        if zero:
            value -= elements[0].to(wide, unsigned=zero.view.dtype == "uint8")
        return value * elements[-1].to(wide) if scale else value

    extras = [replace(blocks, view=_signless(blocks.view)) for blocks in given]
    return Prologue(body, extras, packed=weight.dtype == _PACKED)


def scaled_product(
    input: View,
    weight: View,
    input_scale: View | None,
    weight_scale: View | None,
    weight_zero_point: View | None,
) -> Product:
    """A scale that is constant along K multiplies the sums, which costs least."""
    leading, (n, k) = input.shape[:-1], weight.shape
    is_dequantised = input.dtype in FLOATS and weight.dtype in (*BYTES, *FP8, _PACKED)
    if not is_dequantised:
        check_factors(input, weight)
    if weight.dtype == _PACKED:
        k *= _CODES_IN_WORD
    if input.shape[-1] != k:
        packed = f", which packs {k} columns" if weight.dtype == _PACKED else ""
        raise input.refuse(f"but weight has {weight.shape}{packed}")
    for view in filter(None, (input_scale, weight_scale)):
        view.require(FLOATS)
    zero = _blocks(weight_zero_point, weight, k) if weight_zero_point else None
    if zero and (not is_dequantised or weight.dtype in FP8):
        raise Error("weight_zero_point needs integer weights, and an input of floats")
    if zero:
        zero.view.require(FLOATS + BYTES)

    stored = _signless(weight) if is_dequantised else weight
    product = Product(input, stored.broadcast((*leading, *weight.shape)))
    if input_scale and input_scale.shape[-1:] in ((), (1,)):
        factor = input_scale if input_scale.shape != (1,) else input_scale.select([])
        factor = factor.broadcast((*leading, 1)).broadcast((*leading, n))
        product = product.then(Step(Scalar.__mul__, factor))
    elif input_scale:
        blocks = (*leading, -(-k // BLOCK))
        if input.dtype not in FP8 or input_scale.shape != blocks:
            others = f" or {blocks}" if input.dtype in FP8 else ""
            raise input_scale.refuse(f"but must be one number, {(*leading, 1)}{others}")
        input_scale.require(["float32"])
        product = replace(product, scale_a=input_scale)

    scale = _blocks(weight_scale, weight, k) if weight_scale else None
    if scale and scale.extents == (1, k):
        factor = scale.view.select([0]).broadcast((*leading, n))
        product, scale = product.then(Step(Scalar.__mul__, factor)), None
    if is_dequantised:
        return replace(product, prologue=_dequantise(input, weight, scale, zero))
    if scale and weight.dtype not in FP8:
        raise scale.view.refuse(
            "but groups need quantised weights and an input of floats"
        )
    if scale:
        scale.view.require(["float32"])
    return replace(product, scale_b=scale)


def _draft_packing(codes: View, out: None) -> Draft:
    codes.require(BYTES)
    if codes.rank != 2 or codes.shape[1] % 32:
        raise codes.refuse("but must be a matrix whose rows are a multiple of 32 long")
    shape = codes.shape[0], codes.shape[1] // _CODES_IN_WORD
    draft = Draft("pack_int4", out, shape, _PACKED)
    operands = draft.argument(_signless(codes)), draft.argument(draft.result)
    draft.graph.write("tensorcore.pack", operands[:1], operands[1])
    return draft


_packing = Builder(_draft_packing, ["codes"], [])


def pack_int4(codes: Array, **options: Option) -> Array:
    """Packs an N x K matrix of 4-bit weights into N x K/8 of int32, for `linear`.

    The codes are int8 or uint8 from 0 to 15, and K is a multiple of 32. Checking them
    waits for the GPU, so pack once. The result serves every chip, and may be stored.
    """
    # The kernel would report a bad code too, but only to a later call.
    values: Any = codes
    _packing.plan((codes, None), (), options)
    if 0 not in values.shape and not 0 <= int(values.min()) <= int(values.max()) <= 15:
        raise Error("codes must be from 0 to 15; signed ones need a zero point of 8")
    words: Array = _packing.run((codes, None), (), options)
    return words

"""PyTorch's element types in MLIR, and its rules for converting between them."""

import functools
import math

import torch
from torch._inductor import config

from tensorcore._ir import DTYPES, Block, Scalar, bit_width
from tensorcore._ir.types import is_float
from tensorcore._torch.graph.nodes import DeclinedError, rounded

_TORCH_TYPES = {
    dtype: getattr(torch, name)
    for dtype, name in (DTYPES | {"i16": "int16", "i64": "int64"}).items()
    if not dtype.startswith("u")
}
_MLIR_TYPES = {dtype: name for name, dtype in _TORCH_TYPES.items()}


def mlir_type(dtype: torch.dtype) -> str:
    if dtype not in _MLIR_TYPES:
        raise DeclinedError(f"its type is {dtype}")
    return _MLIR_TYPES[dtype]


def compute_type(dtype: str) -> str:
    """The type in which PyTorch does arithmetic on `dtype`."""
    return "f32" if is_float(dtype) and dtype != "f64" else dtype


@functools.lru_cache(1024)
def _rounded(number: str, dtype: str) -> float:
    """The key is text, because 0.0 and -0.0 are equal as numbers."""
    return rounded(float(number), _TORCH_TYPES[dtype])


def constant(block: Block, number: float, dtype: str) -> Scalar:
    """A Python number, converted as PyTorch converts it."""
    if is_float(dtype):
        number = _rounded(repr(float(number)), dtype)
        if bit_width(dtype) == 8 and not math.isfinite(number):
            raise DeclinedError(f"{dtype} has no constant {number}")
    elif dtype != "i1":
        limit = 2 ** (bit_width(dtype) - 1)
        if not -limit <= number < limit:
            raise DeclinedError(f"{number} does not fit in {dtype}")
    return block.constant(number, dtype)


def cast(x: Scalar, dtype: str, *, exact: bool = False) -> Scalar:
    """Converts `x`, with PyTorch's roundings.

    Inductor keeps a 16-bit value in f32 between the ops that it fuses. Unless the cast
    is `exact`, the flag `contract` gives the pipeline the same liberty.
    """
    if x.dtype == dtype:
        return x
    if dtype == "i1":
        x = cast(x, compute_type(x.dtype), exact=True)
        return x.compare("une" if is_float(x.dtype) else "ne", 0)
    if is_float(x.dtype) and bit_width(x.dtype) < 32:
        may_skip = not exact and is_float(dtype)
        x = x.to("f32", fastmath=_flags(x.dtype, may_skip=may_skip))
    if not is_float(dtype) or bit_width(dtype) >= 32:
        return x.to(dtype)
    # PyTorch reaches a narrow float through f32.
    x = x.to("f32")
    if bit_width(dtype) == 8:
        # On a GPU, Inductor's casts to fp8 saturate, and so does `_scaled_mm`.
        limit = torch.finfo(_TORCH_TYPES[dtype]).max
        x = x.apply("min", limit).apply("max", -limit)
    return x.to(dtype, fastmath=_flags(dtype, may_skip=not exact))


def _flags(narrow: str, *, may_skip: bool) -> str:
    is_free = may_skip and bit_width(narrow) == 16
    return "contract" if is_free and not config.emulate_precision_casts else ""

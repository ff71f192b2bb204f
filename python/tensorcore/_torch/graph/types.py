"""PyTorch's element types in MLIR, and its rules for converting between them."""

import torch

from tensorcore._ir import DTYPES, Block, Scalar, bit_width
from tensorcore._torch.graph.nodes import DeclinedError, fake_value

HALF_TYPES = (torch.float16, torch.bfloat16)

# The back end takes floats and booleans, and leaves integers to PyTorch.
_MLIR_TYPES = {torch.bool: "i1"} | {
    getattr(torch, name): dtype for dtype, name in DTYPES.items() if "float" in name
}


def mlir_type(dtype: torch.dtype) -> str:
    if dtype not in _MLIR_TYPES:
        raise DeclinedError(f"its type is {dtype}")
    return _MLIR_TYPES[dtype]


def element_type(node: torch.fx.Node) -> str:
    return mlir_type(fake_value(node).dtype)


def compute_type(dtype: str) -> str:
    """The type in which PyTorch does arithmetic on `dtype`."""
    return dtype if dtype in ("i1", "f64") else "f32"


def _constant(block: Block, number: float, dtype: str) -> Scalar:
    # A number outside the range of f32 is rounded from f64, as PyTorch rounds it.
    if dtype == "f32" and not abs(number) <= torch.finfo(torch.float32).max:
        return block.constant(number, "f64").to(dtype)
    return block.constant(number, dtype)


def cast(block: Block, x: Scalar | float, dtype: str) -> Scalar:
    """Converts a value of `block` or a Python number, with PyTorch's roundings."""
    if not isinstance(x, Scalar):
        x = _constant(block, x, compute_type(dtype))
    if x.dtype == dtype:
        return x
    if dtype == "i1":
        return x.to(compute_type(x.dtype)).compare("une", 0)
    # PyTorch converts between any two other types through f32.
    x = x.to("f32")
    if bit_width(dtype) == 8:
        # On a GPU, Inductor's casts to fp8 saturate, and so does `_scaled_mm`.
        limit = torch.finfo(getattr(torch, DTYPES[dtype])).max
        x = x.apply("min", limit).apply("max", -limit)
    return x.to(dtype)

"""MLIR types. An element type is a string in MLIR's spelling, such as "bf16"."""

from dataclasses import dataclass

# Maps MLIR's element types to the names that array libraries use, and back.
DTYPES = {
    "f16": "float16",
    "bf16": "bfloat16",
    "f32": "float32",
    "f64": "float64",
    "f8E4M3FN": "float8_e4m3fn",
    "f8E5M2": "float8_e5m2",
    "i1": "bool",
    "i8": "int8",
    "ui8": "uint8",
    "i32": "int32",
    "i64": "int64",
}
MLIR_TYPES = {name: dtype for dtype, name in DTYPES.items()}

# A shape or its strides. None marks a dynamic entry.
Sizes = tuple[int | None, ...]


def is_float(dtype: str) -> bool:
    return dtype.startswith(("f", "bf"))


def bit_width(dtype: str) -> int:
    return 8 if dtype.startswith("f8") else int(dtype.lstrip("bfiu"))


def _print_sizes(sizes: Sizes) -> list[str]:
    return ["?" if size is None else str(size) for size in sizes]


@dataclass(frozen=True)
class ShapedType:
    """A strided memref type if it has strides, and otherwise a tensor type."""

    shape: Sizes
    dtype: str
    strides: Sizes | None = None

    @property
    def shape_and_dtype(self) -> str:
        """The text that both kinds of type share, such as "?x64xf16"."""
        return "x".join([*_print_sizes(self.shape), self.dtype])

    def __str__(self) -> str:
        if self.strides is None:
            return f"tensor<{self.shape_and_dtype}>"
        strides = ", ".join(_print_sizes(self.strides))
        return f"memref<{self.shape_and_dtype}, strided<[{strides}]>>"

"""The MLIR of types and attributes."""

from collections.abc import Sequence
from dataclasses import dataclass

# From MLIR's names for element types to those of array libraries.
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
}

# None stands for a size or a stride that is dynamic.
Sizes = tuple[int | None, ...]


def _spell(sizes: Sizes) -> list[str]:
    return ["?" if size is None else str(size) for size in sizes]


@dataclass(frozen=True)
class Array:
    """An array as it is stored: a memref if it has strides, else a tensor."""

    shape: Sizes
    dtype: str
    strides: Sizes | None = None

    def __str__(self) -> str:
        shape = "x".join([*_spell(self.shape), self.dtype])
        if self.strides is None:
            return f"tensor<{shape}>"
        return f"memref<{shape}, strided<[{', '.join(_spell(self.strides))}]>>"


@dataclass(frozen=True)
class Geometry:
    """The fields of `#tensorcore.geometry`."""

    strides: tuple[int, ...]
    dilations: tuple[int, ...]
    padding: tuple[int, ...]
    after: tuple[int, ...]
    groups: int = 1
    data: str = "channels_last"
    filter: str = "ohwi"

    def __str__(self) -> str:
        return (
            f"#tensorcore.geometry<strides = {list(self.strides)}, "
            f"dilations = {list(self.dilations)}, padding = {list(self.padding)}, "
            f"padding_after = {list(self.after)}, groups = {self.groups}, "
            f"data = {self.data}, filter = {self.filter}>"
        )

    def output_sizes(self, image: Sequence[int], taps: Sequence[int]) -> list[int]:
        axes = image, taps, self.strides, self.dilations, self.padding, self.after
        return [
            (size + before + after - (count - 1) * dilation - 1) // stride + 1
            for size, count, stride, dilation, before, after in zip(*axes, strict=True)
        ]

    def stored_order(self, is_filter: bool) -> list[int]:
        """The permutation from an array with its channels last to the stored one."""
        *axes, last = range(1, len(self.strides) + 2)
        return {
            "channels_first": [0, last, *axes],
            "oihw": [0, last, *axes],
            "hwio": [*axes, last, 0],
        }.get(self.filter if is_filter else self.data, [0, *axes, last])

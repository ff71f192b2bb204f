"""MLIR attributes. Any object whose `str()` is an attribute's text can serve as one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

# True stands for a unit attribute. An entry that is False or None is left out.
Attributes = Mapping[str, object]


def attribute_dict(attributes: Attributes) -> str:
    entries = [
        name if value is True else f"{name} = {value}"
        for name, value in attributes.items()
        if value is not None and value is not False
    ]
    return f" {{{', '.join(entries)}}}" if entries else ""


def affine_map(dims: Sequence[str], results: Sequence[str]) -> str:
    return f"affine_map<({', '.join(dims)}) -> ({', '.join(results)})>"


def i64_array(*numbers: int) -> str:
    return f"array<i64: {', '.join(map(str, numbers))}>"


@dataclass(frozen=True)
class Geometry:
    """A convolution's `#tensorcore.geometry`. A tuple has an entry per spatial axis."""

    strides: tuple[int, ...]
    dilations: tuple[int, ...]
    # The padding before and after the image.
    padding: tuple[int, ...]
    after: tuple[int, ...]
    groups: int = 1
    # The layouts of the image and the filter.
    data: str = "channels_last"
    filter: str = "ohwi"

    def __str__(self) -> str:
        return (
            f"#tensorcore.geometry<strides = {list(self.strides)}, "
            f"dilations = {list(self.dilations)}, padding = {list(self.padding)}, "
            f"padding_after = {list(self.after)}, groups = {self.groups}, "
            f"data = {self.data}, filter = {self.filter}>"
        )

    def output_sizes(self, image: Sequence[int], filter: Sequence[int]) -> list[int]:
        """The spatial sizes of the output, given those of the image and the filter."""
        axes = image, filter, self.strides, self.dilations, self.padding, self.after
        return [
            (size + before + after - (window - 1) * dilation - 1) // stride + 1
            for size, window, stride, dilation, before, after in zip(*axes, strict=True)
        ]

    def stored_order(self, is_filter: bool) -> list[int]:
        """The permutation that takes a channels-last array to the stored layout."""
        *axes, last = range(1, len(self.strides) + 2)
        return {
            "channels_first": [0, last, *axes],
            "oihw": [0, last, *axes],
            "hwio": [*axes, last, 0],
        }.get(self.filter if is_filter else self.data, [0, *axes, last])

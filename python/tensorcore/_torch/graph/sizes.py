"""Sizes and layouts, which may be symbolic."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import torch
from torch.fx.experimental.symbolic_shapes import statically_known_true

# A size is an integer, or a SymPy expression that is no constant.
Size = Any
# An operand of a GEMM is copied unless its rows are a multiple of so many bytes.
ROW_ALIGNMENT = 16


def size_of(n: Any) -> Size:
    """Unwraps a `SymInt`. A number stays as it is."""
    n = n.node.expr if isinstance(n, torch.SymInt) else n
    return int(n) if getattr(n, "is_Integer", False) else n


def hint(n: Any) -> int:
    """The value that a `SymInt` had when it was traced, or 1 if it depends on data."""
    return int((n.node.hint or 1) if isinstance(n, torch.SymInt) else n)


def static(size: Size) -> int | None:
    return size if isinstance(size, int) else None


def canonical(size: Size) -> Size:
    """A form in which equal polynomials compare equal."""
    return size if isinstance(size, int) else size_of(size.expand())


def same_size(a: Any, b: Any) -> bool:
    """Whether two `SymInt`s are equal for all values of their symbols."""
    return bool(statically_known_true(a == b))


def same_shape(a: Sequence[Any], b: Sequence[Any]) -> bool:
    return len(a) == len(b) and all(map(same_size, a, b))


def row_major(sizes: Sequence[Size]) -> list[Size]:
    return [math.prod(sizes[dim + 1 :]) for dim in range(len(sizes))]


def _unclamped(stride: Size) -> Size:
    """Removes PyTorch's `max(1, size)`, which matters only to an empty tensor."""
    if isinstance(stride, int):
        return stride
    return stride.replace(
        lambda x: type(x).__name__ == "Max" and len(x.args) == 2 and x.args[0] == 1,
        lambda x: x.args[1],
    )


@dataclass(frozen=True)
class Layout:
    sizes: tuple[Size, ...]
    strides: tuple[Size, ...]
    dtype: torch.dtype
    # All dimensions, outermost first. Those with one element stay where they are.
    order: tuple[int, ...]

    @classmethod
    def of(cls, tensor: torch.Tensor) -> Self:
        given = tensor.stride()
        sizes, strides = tuple(map(size_of, tensor.shape)), tuple(map(size_of, given))
        varies = [n != 1 and step != 0 for n, step in zip(sizes, strides, strict=True)]
        dims = [dim for dim in range(len(sizes)) if varies[dim]]
        ranked = iter(sorted(dims, key=lambda dim: -hint(given[dim])))
        order = tuple(next(ranked) if v else dim for dim, v in enumerate(varies))
        return cls(sizes, strides, tensor.dtype, order)

    def pack(self, order: Sequence[int]) -> Self:
        """The dense layout whose dimensions are stored in `order`."""
        strides = row_major([self.sizes[dim] for dim in order])
        by_dim = tuple(strides[order.index(dim)] for dim in sorted(order))
        return replace(self, strides=by_dim, order=tuple(order))

    @property
    def broadcast(self) -> list[int]:
        return [d for d, n in enumerate(self.sizes) if n != 1 and self.strides[d] == 0]

    @property
    def is_stored_as_given(self) -> bool:
        """Whether a function takes the tensor itself, and not a view of it."""
        return not self.broadcast and list(self.order) == sorted(self.order)

    @property
    def stored_sizes(self) -> list[Size]:
        """The sizes in `order`, with 1 for a dimension that is broadcast."""
        return [1 if self.strides[dim] == 0 else self.sizes[dim] for dim in self.order]

    @property
    def stored_strides(self) -> list[Size]:
        """The strides in `order`. A dimension of size 1 must not look misaligned."""
        strides, dense = [], 1
        for dim, size in reversed([*zip(self.order, self.stored_sizes, strict=True)]):
            strides.append(dense if size == 1 else _unclamped(self.strides[dim]))
            dense = strides[-1] * size
        return strides[::-1]

    @property
    def is_dense(self) -> bool:
        pairs = zip(self.stored_strides, row_major(self.stored_sizes), strict=True)
        return all(canonical(given - dense) == 0 for given, dense in pairs)

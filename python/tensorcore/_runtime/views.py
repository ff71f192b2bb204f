"""Strided views of a call's arrays, computed once per plan and not per call."""

import itertools
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Self

from tensorcore._error import Error


@dataclass(frozen=True)
class View:
    """A layout over the memory of one argument. It holds no data."""

    # The argument's name, for messages.
    name: str
    # The argument's position. Results that the call allocates count down from -1.
    index: int
    # The element type as array libraries spell it, such as "float16".
    dtype: str
    shape: tuple[int, ...]
    # The strides and the offset count elements.
    strides: tuple[int, ...]
    offset: int = 0

    @property
    def rank(self) -> int:
        return len(self.shape)

    def varies(self, dim: int) -> bool:
        """Whether elements differ along `dim`, which is false if it is broadcast."""
        return self.shape[dim] != 1 and self.strides[dim] != 0

    def select(self, dims: Sequence[int | None]) -> Self:
        """A view with these dimensions, and with one of size 1 for each None."""
        shape = tuple(1 if dim is None else self.shape[dim] for dim in dims)
        strides = tuple(0 if dim is None else self.strides[dim] for dim in dims)
        return replace(self, shape=shape, strides=strides)

    def unsqueeze(self, dim: int) -> Self:
        """A view with a new dimension of size 1 at `dim`, which may be negative."""
        dims: list[int | None] = list(range(self.rank))
        dims.insert(dim % (self.rank + 1), None)
        return self.select(dims)

    def transpose(self) -> Self:
        return self.select([*range(self.rank - 2), -1, -2])

    def narrow(self, dim: int, start: int, size: int) -> Self:
        shape = list(self.shape)
        shape[dim] = size
        offset = self.offset + start * self.strides[dim]
        return replace(self, shape=tuple(shape), offset=offset)

    def broadcast(self, shape: tuple[int, ...]) -> Self:
        missing = len(shape) - self.rank
        padded = self.select([*[None] * missing, *range(self.rank)])
        pairs = list(zip(padded.shape, shape, strict=False))
        if missing < 0 or any(old not in (1, new) for old, new in pairs):
            raise self.error(f"which does not broadcast to {shape}")
        strides = tuple(
            stride if old == new else 0
            for (old, new), stride in zip(pairs, padded.strides, strict=True)
        )
        return replace(self, shape=shape, strides=strides)

    def normalized(self) -> Self:
        """Sets unused strides to their dense values, so that equal layouts match."""
        strides, dense = list(self.strides), 1
        for dim in reversed(range(self.rank)):
            if self.shape[dim] == 1 or 0 in self.shape:
                strides[dim] = dense
            dense = (abs(strides[dim]) or dense) * (self.shape[dim] or 1)
        return replace(self, strides=tuple(strides))

    def error(self, reason: str) -> Error:
        """An error about this argument's shape. `reason` ends the sentence."""
        return Error(f"{self.name} has shape {self.shape}, {reason}")

    def check_dtype(self, dtypes: Collection[str]) -> None:
        if self.dtype not in dtypes:
            wanted = ", ".join(dtypes)
            raise Error(f"{self.name} holds {self.dtype}, but must be one of {wanted}")


def broadcast_shapes(*shapes: Sequence[int]) -> tuple[int, ...] | None:
    """The shape that all `shapes` broadcast to, or None if there is none."""
    columns = itertools.zip_longest(*(shape[::-1] for shape in shapes), fillvalue=1)
    sizes = [set(column) - {1} or {1} for column in columns]
    return None if any(len(x) > 1 for x in sizes) else tuple(map(max, sizes[::-1]))


def merge_leading(views: Sequence[View], count: int) -> list[View]:
    """Merges the first `count` dimensions, as far as the strides of all views allow."""
    # An entry holds a merged dimension's size, and its stride in each view.
    merged: list[tuple[int, list[int]]] = []
    for dim, size in enumerate(views[0].shape[:count]):
        strides = [view.strides[dim] for view in views]
        if merged and merged[-1][1] == [stride * size for stride in strides]:
            merged[-1] = merged[-1][0] * size, strides
        elif size != 1:
            merged.append((size, strides))
    return [
        replace(
            view,
            shape=(*(size for size, _ in merged), *view.shape[count:]),
            strides=(*(steps[index] for _, steps in merged), *view.strides[count:]),
        )
        for index, view in enumerate(views)
    ]

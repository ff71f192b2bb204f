"""Views of a call's arrays, worked out once for all calls with the same layouts."""

import itertools
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Self

from tensorcore._error import Error


@dataclass(frozen=True)
class View:
    # Of the argument, and its place among them.
    name: str
    index: int
    # As array libraries spell it.
    dtype: str
    shape: tuple[int, ...]
    # In elements.
    strides: tuple[int, ...]
    offset: int = 0

    @property
    def rank(self) -> int:
        return len(self.shape)

    def varies(self, dim: int) -> bool:
        """Whether it is not broadcast along `dim`."""
        return self.shape[dim] != 1 and self.strides[dim] != 0

    def select(self, dims: Sequence[int | None]) -> Self:
        """Has these dimensions, and one of size 1 for each None."""
        shape = tuple(1 if dim is None else self.shape[dim] for dim in dims)
        strides = tuple(0 if dim is None else self.strides[dim] for dim in dims)
        return replace(self, shape=shape, strides=strides)

    def insert(self, dim: int) -> Self:
        """Has a dimension of size 1 at `dim`, which may count from the end."""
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
        lacking = len(shape) - self.rank
        whole = self.select([*[None] * lacking, *range(self.rank)])
        pairs = list(zip(whole.shape, shape, strict=False))
        if lacking < 0 or any(own not in (1, size) for own, size in pairs):
            raise self.refuse(f"which does not broadcast to {shape}")
        strides = tuple(
            stride if own == size else 0
            for (own, size), stride in zip(pairs, whole.strides, strict=True)
        )
        return replace(self, shape=shape, strides=strides)

    def tidy(self) -> Self:
        """Gives strides that are never used the values that a dense array has."""
        strides, dense = list(self.strides), 1
        for dim in reversed(range(self.rank)):
            if self.shape[dim] == 1 or 0 in self.shape:
                strides[dim] = dense
            dense = (abs(strides[dim]) or dense) * (self.shape[dim] or 1)
        return replace(self, strides=tuple(strides))

    def refuse(self, reason: str) -> Error:
        return Error(f"{self.name} has shape {self.shape}, {reason}")

    def require(self, dtypes: Collection[str]) -> None:
        if self.dtype not in dtypes:
            wanted = ", ".join(dtypes)
            raise Error(f"{self.name} holds {self.dtype}, but must be one of {wanted}")


def common_shape(*shapes: Sequence[int]) -> tuple[int, ...] | None:
    """What they all broadcast to, if anything."""
    columns = itertools.zip_longest(*(shape[::-1] for shape in shapes), fillvalue=1)
    sizes = [set(column) - {1} or {1} for column in columns]
    return None if any(len(own) > 1 for own in sizes) else tuple(map(max, sizes[::-1]))


def merge_leading(views: Sequence[View], count: int) -> list[View]:
    """Makes as few as can be of the first `count` dimensions, which all views share."""
    # Each merged dimension's size, and its stride in each view.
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
            strides=(*(own[index] for _, own in merged), *view.strides[count:]),
        )
        for index, view in enumerate(views)
    ]

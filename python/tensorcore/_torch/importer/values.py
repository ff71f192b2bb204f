"""The values that stand for PyTorch's tensors while a region is translated."""

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from tensorcore._ir import ShapedType
from tensorcore._torch.graph.sizes import Size, canonical, static


@dataclass(frozen=True, eq=False)
class Array:
    """A value of a tensor type in MLIR, which is dense and row-major."""

    name: str
    sizes: tuple[Size, ...]
    dtype: str
    # The position of its op in the function, which is 0 for an argument.
    position: int = 0
    # The written argument whose memory it may share, if there is one.
    memory: str = ""

    @cached_property
    def type(self) -> str:
        return str(ShapedType(tuple(map(static, self.sizes)), self.dtype))

    def __str__(self) -> str:
        return f"{self.name} : {self.type}"


@dataclass(frozen=True)
class Tensor:
    """A tensor of PyTorch, as a view of an array.

    `order` lists the dimensions along which elements differ, outermost first. The array
    holds the elements in that order, in any shape. So a permutation, a broadcast and
    most reshapes emit nothing, and a pointwise op inherits its operand's order in
    memory, as it does in PyTorch. For example, a channels-last image has the shape
    (N, C, H, W), the order (0, 2, 3, 1), and perhaps an array of (N * H * W, C).
    """

    # A tensor with one value has that number or symbolic integer, and no array.
    source: Any
    shape: tuple[Size, ...]
    order: tuple[int, ...]
    dtype: str

    @classmethod
    def of(cls, array: Array, shape: Sequence[Size], order: Iterable[int]) -> "Tensor":
        """`order` may also list dimensions of size 1."""
        varying = tuple(dim for dim in order if shape[dim] != 1)
        return cls(array, tuple(shape), varying, array.dtype)

    @property
    def rank(self) -> int:
        return len(self.shape)

    def sizes(self, dims: Iterable[int]) -> tuple[Size, ...]:
        return tuple(self.shape[dim] for dim in dims)

    def is_broadcast(self, dim: int) -> bool:
        return dim not in self.order and self.shape[dim] != 1

    def permute(self, dims: Sequence[int]) -> "Tensor":
        """`dims` may leave out dimensions along which no elements differ."""
        order = tuple(map(dims.index, self.order))
        return replace(self, shape=self.sizes(dims), order=order)

    def expand(self, shape: Sequence[Size]) -> "Tensor":
        order = tuple(dim + len(shape) - self.rank for dim in self.order)
        return replace(self, shape=tuple(shape), order=order)

    def narrowed(self, dims: Iterable[int]) -> "Tensor":
        """Gives the size 1 to those of `dims` that are broadcast."""
        constant = set(dims) - set(self.order)
        return self.expand(
            [1 if d in constant else n for d, n in enumerate(self.shape)]
        )

    def place(self, dims: Iterable[int]) -> list[int]:
        """Sorts `dims`, which include `order`, as the array has them.

        The others stay where they are, or take the array's dimensions of size 1.
        """
        dims = list(dims)
        slots = [dim in self.order for dim in dims]
        if isinstance(self.source, Array) and len(self.source.sizes) == len(dims):
            own = [size != 1 for size in self.source.sizes]
            if sum(own) == sum(slots) and not any(map(self.is_broadcast, dims)):
                slots = own
        varying, others = iter(self.order), (d for d in dims if d not in self.order)
        return [next(varying if slot else others) for slot in slots]


def common_order(tensors: Sequence[Tensor], dims: Iterable[int]) -> list[int]:
    """Sorts `dims` as the largest of `tensors` has them, or else the newest."""

    def weight(tensor: Tensor) -> tuple[int, int]:
        return len(tensor.order), getattr(tensor.source, "position", -1)

    return max(tensors, key=weight).place(dims) if tensors else list(dims)


def match_dims(old: Sequence[Size], new: Sequence[Size]) -> list[tuple[range, range]]:
    """Cuts two shapes of one size into the shortest runs with equal products."""
    olds, news = (
        [canonical(math.prod(shape[:end])) for end in range(len(shape) + 1)]
        for shape in (old, new)
    )
    cuts = [(0, 0)]
    for i, j in itertools.product(range(1, len(old)), range(1, len(new))):
        if i > cuts[-1][0] and j > cuts[-1][1] and olds[i] == news[j]:
            cuts.append((i, j))
    cuts.append((len(old), len(new)))
    return [(range(a, c), range(b, d)) for (a, b), (c, d) in itertools.pairwise(cuts)]

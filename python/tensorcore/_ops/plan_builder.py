"""Builds an op's function, and records the views that a call passes to it."""

import os
from collections.abc import Collection
from typing import TypeVar

from tensorcore._error import Error
from tensorcore._ir.builder import Graph, Tensor
from tensorcore._ir.types import DTYPES
from tensorcore._runtime import capi
from tensorcore._runtime.views import View

Array = TypeVar("Array")
Option = str | float | os.PathLike[str] | None

MLIR_TYPES = {name: spelling for spelling, name in DTYPES.items()}


def shared_sizes(size: int) -> range | None:
    """The sizes that share a function with `size`, if others do.

    A server meets every size, and could not compile for each. The ranges are fixed,
    so that the bits of a result do not depend on earlier calls.
    """
    if size < 4 or size.bit_count() == 1 or size % 256 == 0:
        return None
    power = 1 << (size.bit_length() - 1)
    return range(power + 1, 2 * power)


class Draft:
    """A function in the making, and what a call will pass to it."""

    def __init__(
        self,
        name: str,
        out: View | None,
        shape: tuple[int, ...],
        dtype: str,
        strides: tuple[int, ...] | None = None,
    ) -> None:
        self.graph = Graph(name)
        self.views: list[View] = []
        self.results: list[View] = []
        self.result = self.add_result(out, shape, dtype, strides)

    def add_result(
        self,
        out: View | None,
        shape: tuple[int, ...],
        dtype: str,
        strides: tuple[int, ...] | None = None,
    ) -> View:
        """`strides` are those to give the result if there is no `out`."""
        if out and out.shape != shape:
            raise out.refuse(f"but the result has {shape}")
        if out and out.dtype != dtype:
            raise Error(f"{out.name} holds {out.dtype}, but the result holds {dtype}")
        strides = strides or capi.dense_strides(shape)
        # The results that the call allocates count down from -1.
        index = -1 - sum(result.index < 0 for result in self.results)
        self.results.append(out or View("the result", index, dtype, shape, strides))
        return self.results[-1]

    def argument(self, view: View, dynamic_rows: bool = False) -> Tensor:
        self.views.append(view := view.tidy())
        shape = (None, *view.shape[1:]) if dynamic_rows else view.shape
        return self.graph.argument(shape, MLIR_TYPES[view.dtype], view.strides)

    def resizable(self, view: View, dims: Collection[int]) -> Tensor:
        """An argument with dynamic sizes at `dims`, on which its strides may depend."""
        if not dims:
            return self.argument(view)
        self.views.append(view := view.tidy())
        shape = tuple(None if d in dims else n for d, n in enumerate(view.shape))
        strides = *[None] * (view.rank - 1), 1 if view.strides[-1] == 1 else None
        return self.graph.argument(shape, MLIR_TYPES[view.dtype], strides)

    def source(self) -> str:
        return self.graph.source()

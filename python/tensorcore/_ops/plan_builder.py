"""Builds an op's function, and records the views that a call passes to it."""

import os
from collections.abc import Collection
from typing import TypeVar

from tensorcore._error import Error
from tensorcore._ir import MLIR_TYPES, FunctionBuilder, ShapedType, ShapedValue, Sizes
from tensorcore._runtime.capi import dense_strides
from tensorcore._runtime.views import View

# The annotations of the public ops: any library's array, and an option of `compile`.
Array = TypeVar("Array")
Option = str | float | os.PathLike[str] | None


def size_bucket(size: int) -> range | None:
    """The sizes that share a compiled function with `size`, or None if it has its own.

    A server sees every size, and cannot afford to compile for each. The buckets are
    fixed, so that the bits of a result do not depend on earlier calls.
    """
    if size < 4 or size.bit_count() == 1 or size % 256 == 0:
        return None
    power = 1 << (size.bit_length() - 1)
    return range(power + 1, 2 * power)


class PlanBuilder:
    """A function under construction, with the view that each of its arguments gets."""

    def __init__(self, name: str) -> None:
        self.function = FunctionBuilder(name)
        self.views: list[View] = []
        self.results: list[View] = []

    def add_result(
        self,
        out: View | None,
        shape: tuple[int, ...],
        dtype: str,
        strides: tuple[int, ...] | None = None,
    ) -> View:
        """Checks `out`. Without one, the call allocates a result with `strides`."""
        if out and out.shape != shape:
            raise out.error(f"but the result has {shape}")
        if out and out.dtype != dtype:
            raise Error(f"{out.name} holds {out.dtype}, but the result holds {dtype}")
        strides = strides or dense_strides(shape)
        index = -1 - sum(result.index < 0 for result in self.results)
        self.results.append(out or View("the result", index, dtype, shape, strides))
        return self.results[-1]

    def argument(self, view: View, dynamic_rows: bool = False) -> ShapedValue:
        """Adds an argument with static strides. Only its first size may be dynamic."""
        view = view.normalized()
        shape = (None, *view.shape[1:]) if dynamic_rows else view.shape
        return self._add(view, shape, view.strides)

    def dynamic_argument(self, view: View, dims: Collection[int]) -> ShapedValue:
        """Adds an argument with dynamic sizes at `dims`, and so dynamic strides."""
        if not dims:
            return self.argument(view)
        view = view.normalized()
        shape = tuple(None if d in dims else n for d, n in enumerate(view.shape))
        strides = *[None] * (view.rank - 1), 1 if view.strides[-1] == 1 else None
        return self._add(view, shape, strides)

    def _add(self, view: View, shape: Sizes, strides: Sizes) -> ShapedValue:
        self.views.append(view)
        type = ShapedType(shape, MLIR_TYPES[view.dtype], strides)
        argument = self.function.argument(type)
        # The function reads its dynamic size before any other op.
        self.function.dynamic_size()
        return argument

    def source(self) -> str:
        return self.function.source()

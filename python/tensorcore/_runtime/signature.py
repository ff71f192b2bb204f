"""Describes the parameters of a compiled function."""

import ctypes
import numbers
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from tensorcore._error import Error
from tensorcore._runtime import capi

# The shape, the strides in elements and the element type of an array to allocate.
ResultType = tuple[tuple[int, ...], tuple[int, ...], str]

_SCALARS: dict[str, Any] = {
    "float32": ctypes.c_float,
    "float64": ctypes.c_double,
    "int32": ctypes.c_int32,
    "int64": ctypes.c_int64,
}


@dataclass(frozen=True)
class Layout:
    """A memory layout that kernels can use at full speed, with no copy."""

    __module__ = "tensorcore"

    # The array's dimensions, from the outermost to the contiguous one.
    order: tuple[int, ...]
    # The alignment in bytes of the base address and of every non-unit stride.
    alignment: int


class ArgumentSpec(NamedTuple):
    """How to read an argument. The extension module finds the fields by position."""

    name: str
    written: bool = False
    optional: bool = False
    # A scalar argument has this function, which stores the number in host memory.
    store: Callable[[Any], capi.Array] | None = None


class Parameter:
    """One parameter in a compiled function's signature."""

    def __init__(self, wanted: capi.Array, *, written: bool) -> None:
        self.wanted, self.written = wanted, written
        self.shape: tuple[int, ...] = tuple(wanted.shape[: wanted.rank])
        self.dtype = wanted.dtype
        self.scalar: bool = wanted.device_type == capi.DEVICE_CPU

    def spec(self, name: str) -> ArgumentSpec:
        store = self.store if self.scalar else None
        return ArgumentSpec(name, self.written, store=store)

    def store(self, number: Any) -> capi.Array:
        """Stores a scalar in host memory, and returns an array that owns it."""
        is_integer = self.dtype.startswith("int")
        # The built-in types come first, since the abstract ones are slow to test.
        kinds = (int, numbers.Integral) if is_integer else (float, int, numbers.Real)
        if not isinstance(number, kinds):
            kind = "an integer" if is_integer else "a number"
            raise Error(f"expected {kind}, not a {type(number).__name__}")
        stored = _SCALARS[self.dtype](number)
        if is_integer and stored.value != number:
            raise Error(f"{number} is not an {self.dtype}")
        array = capi.Array.from_buffer_copy(self.wanted)
        array.data, array.owner = ctypes.addressof(stored), stored
        return array

"""What a function takes."""

import ctypes
import numbers
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from tensorcore._error import Error
from tensorcore._runtime import capi

_SCALARS: dict[str, Any] = {
    "float32": ctypes.c_float,
    "float64": ctypes.c_double,
    "int32": ctypes.c_int32,
    "int64": ctypes.c_int64,
}


@dataclass(frozen=True)
class Layout:
    """How an array should lie, for kernels to use it with no copy and at full speed."""

    __module__ = "tensorcore"

    # The array's dimensions, from the outermost to the contiguous one.
    order: tuple[int, ...]
    # In bytes, of the first element and of every stride but the contiguous one.
    alignment: int


class Role(NamedTuple):
    """How to read an argument. The extension module knows the fields by their order."""

    name: str
    written: bool = False
    optional: bool = False
    # Of a scalar: puts a number in memory.
    store: Callable[[Any], capi.Array] | None = None


class Parameter:
    """What the signature says of an argument."""

    def __init__(self, wanted: capi.Array, *, written: bool) -> None:
        self.wanted, self.written = wanted, written
        self.shape: tuple[int, ...] = tuple(wanted.shape[: wanted.rank])
        self.dtype = wanted.dtype
        self.scalar: bool = wanted.device_type == capi.DEVICE_CPU

    def role(self, name: str) -> Role:
        return Role(name, self.written, store=self.store if self.scalar else None)

    def store(self, number: Any) -> capi.Array:
        """The scalar in memory, as an array that keeps it there."""
        exact = self.dtype.startswith("int")
        # The built-in types come first, since the abstract ones are slow to test.
        kinds = (int, numbers.Integral) if exact else (float, int, numbers.Real)
        if not isinstance(number, kinds):
            kind = "an integer" if exact else "a number"
            raise Error(f"expected {kind}, not a {type(number).__name__}")
        stored = _SCALARS[self.dtype](number)
        if exact and stored.value != number:
            raise Error(f"{number} is not an {self.dtype}")
        array = capi.Array.from_buffer_copy(self.wanted)
        array.data, array.owner = ctypes.addressof(stored), stored
        return array

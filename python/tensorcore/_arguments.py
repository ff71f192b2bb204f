"""From Python's arrays and numbers to the arguments of a call."""

import ctypes
import numbers
from collections.abc import Sequence
from typing import Any

from tensorcore import _capi, _dlpack
from tensorcore._error import Error
from tensorcore._frameworks import Framework, framework_of

_SCALARS: dict[str, Any] = {
    "float32": ctypes.c_float,
    "float64": ctypes.c_double,
    "int32": ctypes.c_int32,
    "int64": ctypes.c_int64,
}


class Parameter:
    """What the signature says of an argument."""

    def __init__(self, wanted: _capi.Array, *, written: bool) -> None:
        self.wanted, self.written = wanted, written
        self.shape: tuple[int, ...] = tuple(wanted.shape[: wanted.rank])
        self.dtype = wanted.dtype
        self.scalar: bool = wanted.device_type == _capi.DEVICE_CPU

    def store(self, number: Any) -> Any:
        """The scalar's value in memory."""
        exact = self.dtype.startswith("int")
        if not isinstance(number, numbers.Integral if exact else numbers.Real):
            kind = "an integer" if exact else "a number"
            raise Error(f"expected {kind}, not a {type(number).__name__}")
        stored = _SCALARS[self.dtype](number)
        if exact and stored.value != number:
            raise Error(f"{number} is not an {self.dtype}")
        return stored


class Arguments:
    """The `TcArray`s of one call, valid while this lives."""

    def __init__(
        self,
        parameters: list[Parameter],
        given: Sequence[Any],
        framework: Framework,
        stream: int,
    ) -> None:
        self._parameters, self._framework, self._stream = parameters, framework, stream
        # Capsules own the shapes and strides that the arrays point to.
        self._owners: list[object] = []
        self.arrays = (_capi.Array * len(parameters))()
        self.count = 0
        self.extend(given)

    def extend(self, given: Sequence[Any]) -> None:
        for index, value in enumerate(given, self.count):
            parameter = self._parameters[index]
            try:
                if parameter.scalar:
                    self._owners.append(stored := parameter.store(value))
                    self.arrays[index] = parameter.wanted
                    self.arrays[index].data = ctypes.addressof(stored)
                else:
                    self.arrays[index] = self._view(value, written=parameter.written)
            except (Error, BufferError, OverflowError) as error:
                raise Error(f"argument {index}: {error}") from None
        self.count += len(given)

    def workspace(self, array: Any) -> tuple[int, int]:
        """The address and the bytes of `array`."""
        try:
            view = self._view(array, written=True)
        except (Error, BufferError) as error:
            raise Error(f"the workspace: {error}") from None
        devices = {
            (other.device_type, other.device_id)
            for other in (view, *self.arrays)
            if other is view or other.device_type == _capi.DEVICE_CUDA
        }
        if view.device_type != _capi.DEVICE_CUDA or len(devices) > 1:
            raise Error("the workspace is not on the GPU that holds the arguments")
        elements = 1
        for dim in reversed(range(view.rank)):
            if view.strides and view.shape[dim] > 1 and view.strides[dim] != elements:
                raise Error("the workspace is not contiguous")
            elements *= view.shape[dim]
        return (
            view.data or 0
        ) + view.byte_offset, elements * view.bits * view.lanes // 8

    def _view(self, array: Any, *, written: bool) -> _capi.Array:
        framework = framework_of(array.__class__)
        if not (framework.host_only or self._framework.owns(array)):
            framework = Framework()
        self._owners.append(capsule := framework.export(array, self._stream))
        view = _dlpack.view(capsule, written=written)
        if framework.host_only and array.dtype.name in _capi.FOREIGN_TYPES:
            view.code, view.bits = _capi.FOREIGN_TYPES[array.dtype.name]
        return view

    def on_host(self) -> bool:
        """Whether the arrays are in the host's memory. Either all are, or none."""
        places = {
            self.arrays[index].device_type == _capi.DEVICE_CPU: index
            for index in reversed(range(self.count))
            if not self._parameters[index].scalar
        }
        if len(places) > 1:
            raise Error(
                f"argument {places[True]} is in the host's memory, "
                f"but argument {places[False]} is on a GPU"
            )
        return True in places

"""What DLPack leaves out: an array library's current stream and its allocator.

A library is looked up in `sys.modules`, never imported: whoever holds one of its
arrays has loaded it.
"""

import functools
import sys
from typing import Any

from tensorcore._capi import DEVICE_CUDA, FOREIGN_TYPES
from tensorcore._dlpack import MAX_VERSION
from tensorcore._error import Error

# DLPack's names for the default stream, and for "order nothing".
_DEFAULT_STREAM = 1
_NO_STREAM = -1


class Framework:
    """A library of which only its DLPack protocol is known."""

    host_only = False

    def owns(self, array: Any) -> bool:
        return framework_of(array.__class__).__class__ is self.__class__

    def current_stream(self, array: Any) -> int:
        return 0

    def allocate(self, like: Any, shape: tuple[int, ...], dtype: str) -> Any:
        raise Error(
            "results are allocated for NumPy, PyTorch and CuPy only; after a "
            f"{type(like).__name__}, pass a buffer for each result"
        )

    def export(self, array: Any, stream: int) -> object:
        """A DLPack capsule of `array`, for use on `stream`."""
        if not hasattr(array, "__dlpack__"):
            raise Error(f"a {type(array).__name__} is not a DLPack array")
        on_gpu = array.__dlpack_device__()[0] == DEVICE_CUDA
        consumer = (stream or _DEFAULT_STREAM) if on_gpu else None
        try:
            return array.__dlpack__(stream=consumer, max_version=MAX_VERSION)
        except TypeError:  # Before DLPack 1.0 there was no `max_version`.
            return array.__dlpack__(stream=consumer)


class _Torch(Framework):
    def __init__(self, torch: Any) -> None:
        self._torch = torch

    def current_stream(self, array: Any) -> int:
        if not array.is_cuda:
            return 0
        # `torch.cuda.current_stream` takes longer than a launch.
        return int(self._torch._C._cuda_getCurrentRawStream(array.get_device()))

    def allocate(self, like: Any, shape: tuple[int, ...], dtype: str) -> Any:
        return like.new_empty(shape, dtype=getattr(self._torch, dtype))

    def export(self, array: Any, stream: int) -> object:
        if not isinstance(array, self._torch.Tensor):
            return super().export(array, stream)
        if array.requires_grad and self._torch.is_grad_enabled():
            raise Error("gradients are not recorded; use no_grad() or detach()")
        if array.is_neg():
            raise Error("its sign is pending; use resolve_neg()")
        # Unlike `__dlpack__`, this takes parameters, and tensors on any device.
        return self._torch.to_dlpack(array)


class _CuPy(Framework):
    def __init__(self, cupy: Any) -> None:
        self._cupy = cupy

    def current_stream(self, array: Any) -> int:
        return int(self._cupy.cuda.get_current_stream(array.device.id).ptr)

    def allocate(self, like: Any, shape: tuple[int, ...], dtype: str) -> Any:
        try:
            element = self._cupy.dtype(dtype)
        except TypeError:
            raise Error(f"CuPy has no {dtype} until ml_dtypes is imported") from None
        with like.device:
            return self._cupy.empty(shape, element)

    def export(self, array: Any, stream: int) -> object:
        own = isinstance(array, self._cupy.ndarray)
        return super().export(array, _NO_STREAM if own else stream)


class _NumPy(Framework):
    host_only = True

    def __init__(self, numpy: Any) -> None:
        self._numpy = numpy

    def allocate(self, like: Any, shape: tuple[int, ...], dtype: str) -> Any:
        try:
            return self._numpy.empty(shape, dtype)
        except TypeError:
            raise Error(f"NumPy has no {dtype} until ml_dtypes is imported") from None

    def export(self, array: Any, stream: int) -> object:
        if array.dtype.name in FOREIGN_TYPES:
            array = array.view(f"u{array.itemsize}")
        return super().export(array, stream)


@functools.lru_cache
def framework_of(kind: type) -> Framework:
    if (numpy := sys.modules.get("numpy")) and issubclass(kind, numpy.ndarray):
        return _NumPy(numpy)
    if (torch := sys.modules.get("torch")) and issubclass(kind, torch.Tensor):
        return _Torch(torch)
    if (cupy := sys.modules.get("cupy")) and issubclass(kind, cupy.ndarray):
        return _CuPy(cupy)
    return Framework()


def stream_handle(stream: Any) -> int:
    """The `CUstream` of an integer or of a library's stream object."""
    if hasattr(stream, "__cuda_stream__"):
        return int(stream.__cuda_stream__()[1])
    handle = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
    if not isinstance(handle, int) or handle < 0:
        raise Error(f"{stream!r} is neither a CUDA stream nor the handle of one")
    return handle

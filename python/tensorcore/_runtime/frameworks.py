"""Adapters for what DLPack leaves out: a library's current stream and its allocator.

Libraries are looked up in `sys.modules` and never imported, because a caller who holds
a library's array has already loaded it. The extension module calls these adapters on
every launch, so they must be fast.
"""

import contextlib
import functools
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any, SupportsInt

from tensorcore._error import Error
from tensorcore._runtime import capi
from tensorcore._runtime.signature import ResultType

_DLPACK_VERSION = (1, 0)
# DLPack's stream numbers for the default stream, and for "do not synchronize".
_DEFAULT_STREAM = 1
_NO_STREAM = -1
# DLPack's device types that have streams: device memory and managed memory.
_WITH_STREAMS = (capi.DEVICE_CUDA, 13)

NO_GRADIENTS = "gradients are not recorded; use no_grad() or detach()"

_thread = threading.local()


@contextlib.contextmanager
def recording_disabled() -> Iterator[None]:
    """Lets a recorded op make its call without PyTorch recording that call again."""
    _thread.is_recording_disabled = True
    try:
        yield
    finally:
        _thread.is_recording_disabled = False


class Allocator:
    """Supplies the workspace of a GPU call. The base class defers to the runtime."""

    def allocate_workspace(
        self, size: int, device: int, stream: int, capture: int
    ) -> SupportsInt | None:
        """Returns the address of `size` bytes for `stream`, or None to decline.

        `capture` identifies the CUDA graph capture in progress, and is 0 outside one.
        """
        return None

    def free_workspace(self, workspace: Any) -> None:
        """Frees in stream order: the call's kernels may not have run yet."""


class Framework(Allocator):
    """An array library. The base class relies on the DLPack protocol alone."""

    # The capsule of DLPack's C exchange API, which is faster than `export`.
    exchange: object = None
    # Whether a call becomes an op of the library, which runs it later, as in JAX.
    defers_calls = False
    # Whether all arrays of a call are known to be this library's, and to be usable.
    is_trusted = False

    def for_type(self, kind: type) -> "Framework":
        """The adapter for arrays of the class `kind`, which this library defines."""
        return self

    def is_recording(self) -> bool:
        """Whether PyTorch is tracing or transforming, and must see a call as an op."""
        return False

    def records(self, arrays: tuple[Any, ...]) -> bool:
        """Whether PyTorch must see a call on `arrays`, if only for their gradients."""
        return False

    def current_stream(self, device: int) -> int:
        return 0

    def allocate(self, result: ResultType, device: int) -> Any:
        """Allocates a result on the GPU `device`, or on the host if it is negative."""
        raise Error(
            "results are allocated for PyTorch, CuPy, JAX and NumPy only; "
            "for other arrays, pass `out`"
        )

    def validate(self, array: Any, written: bool) -> None:
        """Rejects an array that DLPack would export but that a call cannot use."""

    def export(self, array: Any, stream: int, foreign: bool) -> object:
        """Exports `array` as a DLPack capsule or a `capi.Array`, for use on `stream`.

        `foreign` says that the call's first array belongs to another library.
        """
        if isinstance(array, capi.Array):
            return array
        if not hasattr(array, "__dlpack__"):
            raise Error(f"a {type(array).__name__} is not a DLPack array")
        on_gpu = array.__dlpack_device__()[0] in _WITH_STREAMS
        consumer = (stream or _DEFAULT_STREAM) if on_gpu else None
        try:
            return array.__dlpack__(stream=consumer, max_version=_DLPACK_VERSION)
        except TypeError:  # Before DLPack 1.0 there was no `max_version`.
            return array.__dlpack__(stream=consumer)


class _Torch(Framework):
    def __init__(self, torch: Any) -> None:
        self._torch = torch
        self.exchange = getattr(torch.Tensor, "__dlpack_c_exchange_api__", None)
        self._dtypes = {name: getattr(torch, name, None) for name in capi.TYPES}
        # Inductor also calls these three private functions, because their public forms
        # take about as long as a launch. A build without CUDA lacks them.
        self._stream_of: Any = getattr(torch._C, "_cuda_getCurrentRawStream", None)
        self._current_device: Any = getattr(torch._C, "_cuda_getDevice", None)
        self._empty = getattr(torch._C._dynamo.guards, "_empty_strided_cuda", None)
        # `torch.cuda.caching_allocator_alloc` and `_delete` are slow wrappers of these.
        prefix = "_cuda_cudaCachingAllocator_raw_"
        self._allocate_raw: Any = getattr(torch._C, prefix + "alloc", None)
        self._free_raw: Any = getattr(torch._C, prefix + "delete", None)
        self._is_own_capture = functools.lru_cache(16)(self._probe_capture)
        self._increment_versions = torch._C._increment_version
        self._has_grad_mode = torch.is_grad_enabled
        self._any_grad = torch._C._any_requires_grad
        self._is_tracing = torch._C._is_tracing
        self._count_modes = torch._C._len_torch_dispatch_stack
        self._is_transforming = torch._C._are_functorch_transforms_active
        self._forward_ad = torch.autograd.forward_ad
        self._modes = torch.utils._python_dispatch

    def for_type(self, kind: type) -> Framework:
        plain = self._torch.Tensor.__torch_dispatch__
        is_plain = getattr(kind, "__torch_dispatch__", plain) is plain
        return self if is_plain else _TorchSubclass(self._torch)

    def is_recording(self) -> bool:
        is_recording: bool = (
            self._is_tracing()
            or self._count_modes()
            or self._is_transforming()
            or self._forward_ad._current_level >= 0
            # Pre-dispatch modes are on no stack, and this flag is shared by threads.
            or (self._modes._is_in_torch_dispatch_mode and self._is_before_dispatch())
        )
        return is_recording and not getattr(_thread, "is_recording_disabled", False)

    def records(self, arrays: tuple[Any, ...]) -> bool:
        return self.is_recording() or (
            self._has_grad_mode() and self._any_grad(*arrays)
        )

    def _is_before_dispatch(self) -> bool:
        core = self._torch._C
        key = core.DispatchKey.PreDispatch
        return bool(core._dispatch_tls_is_dispatch_key_included(key))

    def current_stream(self, device: int) -> int:
        stream: int = self._stream_of(device)
        return stream

    def allocate(self, result: ResultType, device: int) -> Any:
        shape, strides, name = result
        dtype = self._dtypes[name]
        if device >= 0 and self._empty and device == self._current_device():
            return self._empty(shape, strides, dtype)
        place = "cpu" if device < 0 else f"cuda:{device}"
        return self._torch.empty_strided(shape, strides, dtype=dtype, device=place)

    def allocate_workspace(
        self, size: int, device: int, stream: int, capture: int
    ) -> int | None:
        if capture and not self._is_own_capture(device, stream, capture):
            return None
        if device == self._current_device():
            return int(self._allocate_raw(size, stream))
        return int(self._torch.cuda.caching_allocator_alloc(size, device, stream))

    def free_workspace(self, workspace: int) -> None:
        self._free_raw(workspace)

    def _probe_capture(self, device: int, stream: int, capture: int) -> bool:
        """Whether PyTorch reserves the allocations of this capture for the graph.

        It does not if another library began the capture. PyTorch has no API that tells
        who did, so this probes which pool an allocation comes from.
        """
        cuda = self._torch.cuda
        if (backend := cuda.get_allocator_backend()) != "native":
            # Allocations by cudaMallocAsync become nodes of any captured graph.
            return bool(backend == "cudaMallocAsync")
        address = cuda.caching_allocator_alloc(1, device, stream)
        try:
            return any(
                any(segment["segment_pool_id"])
                and 0 <= address - segment["address"] < segment["total_size"]
                for segment in cuda.memory_snapshot()
            )
        finally:
            self._free_raw(address)

    def validate(self, array: Any, written: bool) -> None:
        if array.requires_grad and self._torch.is_grad_enabled():
            raise Error(NO_GRADIENTS)
        if array.is_neg():
            raise Error("its sign is pending; use resolve_neg()")
        if written:
            # Autograd may have saved the tensor, and must notice that it changed.
            self._increment_versions((array,))

    def export(self, array: Any, stream: int, foreign: bool) -> object:
        if foreign:
            if self.is_recording():
                raise Error("PyTorch records only a call whose first array is a tensor")
            return super().export(array.detach(), stream, foreign)
        # Unlike `__dlpack__`, this takes parameters, and tensors on any device.
        return self._torch.to_dlpack(array)


class _TorchSubclass(_Torch):
    """Tensor subclasses with their own dispatch, such as fake tensors without data."""

    def is_recording(self) -> bool:
        return True

    def validate(self, array: Any, written: bool) -> None:
        raise Error(f"a {type(array).__name__} does not expose its data")


class _Inductor(_Torch):
    """The buffers of Inductor's generated code, which PyTorch's guards have checked."""

    is_trusted = True


@functools.cache
def inductor_framework() -> Framework:
    return _Inductor(sys.modules["torch"])


class _CuPy(Framework):
    def __init__(self, cupy: Any) -> None:
        self._cupy = cupy

    def current_stream(self, device: int) -> int:
        return int(self._cupy.cuda.get_current_stream(device).ptr)

    def allocate(self, result: ResultType, device: int) -> Any:
        with self._cupy.cuda.Device(device):
            return _allocate_permuted(self._cupy, result)

    def allocate_workspace(
        self, size: int, device: int, stream: int, capture: int
    ) -> Any:
        # CuPy has no pools for graphs, and would give a graph's memory to later arrays.
        if capture:
            return None
        cuda = self._cupy.cuda
        if device == cuda.runtime.getDevice() and stream == self.current_stream(device):
            return cuda.alloc(size)
        # CuPy's pool assigns an allocation to the current stream.
        with cuda.Device(device), cuda.ExternalStream(stream, device):
            return cuda.alloc(size)

    def export(self, array: Any, stream: int, foreign: bool) -> object:
        return super().export(array, stream if foreign else _NO_STREAM, foreign)


class _NumPy(Framework):
    def __init__(self, numpy: Any) -> None:
        self._numpy = numpy

    def allocate(self, result: ResultType, device: int) -> Any:
        return _allocate_permuted(self._numpy, result)

    def validate(self, array: Any, written: bool) -> None:
        if written and not (array.flags.writeable and hasattr(array, "__dlpack__")):
            raise Error("a read-only array cannot be written")
        if hasattr(array, "mask"):
            raise Error("its mask would be ignored; use filled()")

    def export(self, array: Any, stream: int, foreign: bool) -> object:
        # NumPy's DLPack export rejects the types of ml_dtypes, such as bfloat16.
        array = self._numpy.asarray(array)
        if not array.dtype.isnative:
            raise Error("its bytes are not in this machine's order")
        described = capi.Array.of(array.shape, array.dtype.name)
        for dim, step in enumerate(array.strides):
            if step % array.itemsize and array.shape[dim] > 1:
                raise Error("its strides are not whole elements")
            described.strides[dim] = step // array.itemsize
        described.data, described.owner = array.ctypes.data, array
        return described


class _Jax(Framework):
    """JAX arrays in another library's call. `jax.py` handles JAX's own calls."""

    defers_calls = True

    def __init__(self, jax: Any) -> None:
        self._jax = jax

    def allocate(self, result: ResultType, device: int) -> Any:
        raise Error("JAX allocates the results of a call only")

    def validate(self, array: Any, written: bool) -> None:
        if written:
            raise Error("a JAX array is immutable, and cannot be written")
        if isinstance(array, self._jax.core.Tracer):
            raise Error("JAX is tracing it, so only a call on JAX's arrays can take it")


def _allocate_permuted(library: Any, result: ResultType) -> Any:
    shape, strides, name = result
    try:
        dtype = library.dtype(name)
    except TypeError:
        raise Error(
            f"{library.__name__} has no {name} until ml_dtypes is imported"
        ) from None
    order = sorted(range(len(shape)), key=lambda dim: -strides[dim])
    stored = library.empty([shape[dim] for dim in order], dtype)
    if order == sorted(order):
        return stored
    return stored.transpose([order.index(dim) for dim in range(len(shape))])


_OTHER = Framework()
# Each entry has a library's module name, its array classes and its adapter.
_LIBRARIES: list[tuple[str, Callable[[Any], Any], Callable[[Any], Framework]]] = [
    ("torch", lambda torch: torch.Tensor, _Torch),
    ("cupy", lambda cupy: cupy.ndarray, _CuPy),
    ("numpy", lambda numpy: (numpy.ndarray, numpy.generic), _NumPy),
    ("jax", lambda jax: (jax.Array, jax.core.Tracer), _Jax),
]
_adapters: dict[str, Framework] = {}


@functools.lru_cache
def framework_of(kind: type) -> Framework:
    """The adapter for an array class. A library's plain classes share one object."""
    for name, kinds_of, make in _LIBRARIES:
        if (module := sys.modules.get(name)) and issubclass(kind, kinds_of(module)):
            return _adapters.setdefault(name, make(module)).for_type(kind)
    return _OTHER


def host_framework() -> Framework:
    """The adapter for a call that has no array: NumPy's, if that is imported."""
    numpy = sys.modules.get("numpy")
    return framework_of(numpy.ndarray) if numpy else _OTHER


def dtype_name(dtype: object) -> str:
    """The name of `dtype`, which is a string or a dtype of any array library."""
    name = getattr(dtype, "name", None) or getattr(dtype, "__name__", dtype)
    return str(name).removeprefix("torch.")


def stream_handle(stream: Any) -> int:
    """The `CUstream` of an integer or of a library's stream object."""
    if hasattr(stream, "__cuda_stream__"):
        return int(stream.__cuda_stream__()[1])
    handle = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
    if not isinstance(handle, int) or not 0 <= handle < 2**64:
        raise Error(f"{stream!r} is neither a CUDA stream nor the handle of one")
    return handle

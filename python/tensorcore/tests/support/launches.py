"""Launches functions on the first GPU, from this process and with no array library.

A process for each call would spend seconds on its CUDA context, and many more under
compute-sanitizer. Each array is an allocation of its own, so that memcheck sees an
access past its guard.
"""

import ctypes
import functools
from dataclasses import dataclass

import ml_dtypes  # noqa: F401 (it gives NumPy the names of the narrow floats)
import numpy

from tensorcore._runtime import capi

# This many bytes guard each side of an array. Guards and gaps are all ones, a NaN.
_GUARD = 256


@dataclass(frozen=True)
class Place:
    """The layout of an argument in memory. A field that is None is inferred."""

    shape: tuple | None = None
    strides: tuple | None = None
    # The distance from a 256-byte boundary to the first element, in elements.
    offset: int = 0


@functools.cache
def _driver():
    cuda, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    assert cuda.cuInit(0) == 0
    assert cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
    return cuda, context


def _cuda(name, *arguments):
    cuda, context = _driver()
    status = cuda.cuCtxSetCurrent(context) or getattr(cuda, name)(*arguments)
    assert status == 0, f"{name} gave CUDA error {status}"


class _Buffer:
    def __init__(self, parameter, place, shape):
        dtype, strides, span = numpy.dtype(parameter.dtype), [], 1
        wanted = parameter.wanted.strides[: len(shape)]
        for size, stride in zip(shape, wanted, strict=True):
            span += max(size - 1, 0) * abs(stride) * (stride != capi.DYNAMIC)
        for size, stride in zip(shape[::-1], wanted[::-1], strict=True):
            strides.insert(0, span if stride == capi.DYNAMIC else stride)
            span *= max(size, 1) if stride == capi.DYNAMIC else 1
        strides = place.strides or strides
        steps = [stride * dtype.itemsize for stride in strides]
        reach = [max(n - 1, 0) * step for n, step in zip(shape, steps, strict=True)]
        lead = _GUARD - sum(r for r in reach if r < 0) // 256 * 256
        lead += place.offset * dtype.itemsize
        size = lead + sum(r for r in reach if r > 0) + dtype.itemsize + _GUARD

        self.bytes = numpy.full(size, 0xFF, "uint8")
        self.view = numpy.ndarray(shape, dtype, self.bytes, lead, steps)
        self._address = ctypes.c_uint64()
        _cuda("cuMemAlloc_v2", ctypes.byref(self._address), ctypes.c_size_t(size))
        self.array = capi.Array.from_buffer_copy(parameter.wanted)
        self.array.data, self.array.byte_offset = self._address.value, lead
        self.array.shape = (ctypes.c_int64 * len(shape))(*shape)
        self.array.strides = (ctypes.c_int64 * len(shape))(*strides)

    def _host(self, array):
        return ctypes.c_void_p(array.ctypes.data), ctypes.c_size_t(array.size)

    def upload(self):
        _cuda("cuMemcpyHtoD_v2", self._address, *self._host(self.bytes))

    def download(self, written):
        """Returns the elements. Asserts that only a `written` array's have changed."""
        before, old = self.bytes.copy(), self.view.copy()
        host, size = self._host(self.bytes)
        _cuda("cuMemcpyDtoH_v2", host, self._address, size)
        _cuda("cuMemFree_v2", self._address)
        values = self.view.copy()
        if written:
            self.view[...] = old
        assert numpy.array_equal(before, self.bytes), "it wrote outside its results"
        return values


def launch(function, inputs, shapes, places):
    """Launches `function`, and returns the arrays that it writes, which have `shapes`.

    `inputs` are in argument order. They fill the read-only arguments, and any surplus
    fills the first of the written ones.
    """
    parameters, inputs, shapes = function._parameters, list(inputs), list(shapes)
    updated = len(inputs) - sum(not parameter.written for parameter in parameters)
    arrays, buffers, scalars = (capi.Array * len(parameters))(), [], []
    for index, parameter in enumerate(parameters):
        updated -= parameter.written
        value = inputs.pop(0) if not parameter.written or updated >= 0 else None
        if parameter.scalar:
            scalars.append(parameter.store(value))
            arrays[index] = scalars[-1]
            continue
        shape = shapes.pop(0) if parameter.written else value.shape
        buffer = _Buffer(parameter, places.get(index, Place()), shape)
        if value is not None:
            with numpy.errstate(all="ignore"):
                buffer.view[...] = value
        buffer.upload()
        buffers.append((buffer, parameter.written))
        arrays[index] = buffer.array
    capi.check(
        capi.library().tcFunctionLaunch(function._handle, arrays, len(arrays), None)
    )
    _cuda("cuCtxSynchronize")
    capi.check(capi.library().tcPoll())
    found = [(buffer.download(written), written) for buffer, written in buffers]
    return [values for values, written in found if written]

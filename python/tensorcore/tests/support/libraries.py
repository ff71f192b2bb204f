"""Each array library on each kind of device, behind one interface."""

import os

import numpy
import pytest
from numpy.lib.array_utils import byte_bounds
from numpy.lib.stride_tricks import as_strided

import tensorcore

LIBRARIES = ["numpy", "torch-cpu", "torch-cuda", "cupy-cuda", "jax-cpu", "jax-cuda"]

# By default JAX takes most of the GPU's memory, which the other tests need.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


def _bytes_of(array):
    """Returns the bytes that `array` spans, so that a copy can keep its strides.

    No stride may be negative.
    """
    low, high = byte_bounds(array)
    count = (high - low) // array.itemsize if array.size else 0
    bits = array.view(f"u{array.itemsize}")
    return as_strided(bits, (count,), (array.itemsize,)).copy().view("uint8")


def _element_strides(array):
    return tuple(step // array.itemsize for step in array.strides)


class _NumPy:
    is_immutable = False

    def __init__(self, module, device):
        self.module, self.device = module, device

    def convert(self, array):
        return array

    def holds(self, array):
        return isinstance(array, self.module.ndarray)

    def fetch(self, array):
        return numpy.asarray(array)

    def strides(self, array):
        return _element_strides(array)


class _Torch(_NumPy):
    def convert(self, array):
        torch, dtype = self.module, getattr(self.module, array.dtype.name)
        if not array.size:
            return torch.empty(array.shape, dtype=dtype, device=self.device)
        memory = torch.from_numpy(_bytes_of(array)).to(self.device).view(dtype)
        return memory.as_strided(array.shape, _element_strides(array))

    def holds(self, array):
        return type(array) is self.module.Tensor and array.device.type == self.device

    def fetch(self, array):
        name = str(array.dtype).removeprefix("torch.")
        return array.cpu().double().numpy().astype(name)

    def strides(self, array):
        return array.stride()


class _CuPy(_NumPy):
    def convert(self, array):
        if "float8" in array.dtype.name:
            pytest.skip("CuPy has no 8-bit floats")
        memory = self.module.asarray(_bytes_of(array)).data if array.size else None
        strides = array.strides if array.size else None
        return self.module.ndarray(array.shape, array.dtype, memory, strides)

    def fetch(self, array):
        return array.get()


class _Jax(_NumPy):
    is_immutable = True

    def __init__(self, module, device):
        module.config.update("jax_enable_x64", True)
        try:
            super().__init__(module, module.devices(device)[0])
        except RuntimeError:
            pytest.skip(f"JAX has no back end for {device}")

    def convert(self, array):
        return self.module.device_put(array, self.device)

    def holds(self, array):
        return isinstance(array, self.module.Array) and array.device == self.device


def load(name):
    """Loads a library. Skips the test if the library or the device is missing."""
    library, _, device = name.partition("-")
    if device == "cuda" and not tensorcore.devices():
        pytest.skip("there is no GPU")
    kinds = {"numpy": _NumPy, "torch": _Torch, "cupy": _CuPy, "jax": _Jax}
    return kinds[library](pytest.importorskip(library), device)

"""Tensor-core kernels for NVIDIA GPUs, compiled from MLIR and called on your arrays.

There are three ways in:

- `matmul`, `linear`, `conv` and `attention` take arrays of PyTorch, JAX, CuPy or NumPy,
  and write the MLIR themselves.
- `compile` turns your own MLIR into a `Function` that takes such arrays.
- `torch.compile(model, backend="tensorcore")` compiles a PyTorch model.
"""

import typing as _typing

from tensorcore._error import Error
from tensorcore._files import example
from tensorcore._ops.attention.op import attention
from tensorcore._ops.conv import conv
from tensorcore._ops.linear import linear
from tensorcore._ops.matmul import matmul
from tensorcore._ops.quantization import pack_int4
from tensorcore._runtime.activity import set_log, totals
from tensorcore._runtime.devices import Device, devices
from tensorcore._runtime.failures import poll, wait
from tensorcore._runtime.function import Function, compile
from tensorcore._runtime.plans import trim
from tensorcore._runtime.profile import KernelTime
from tensorcore._runtime.signature import Layout

__all__ = [
    "Device",
    "Error",
    "Function",
    "KernelTime",
    "Layout",
    "attention",
    "compile",
    "conv",
    "devices",
    "example",
    "linear",
    "matmul",
    "pack_int4",
    "poll",
    "set_log",
    "totals",
    "trim",
    "wait",
]

if _typing.TYPE_CHECKING:
    __version__: str
else:

    def __getattr__(name: str) -> str:
        """Reads `__version__` on demand, because `importlib.metadata` loads slowly."""
        if name != "__version__":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from importlib import metadata

        return metadata.version(__name__)

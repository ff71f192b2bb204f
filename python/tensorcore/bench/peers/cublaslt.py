"""Calls each of the algorithms that cuBLASLt offers for a GEMM."""

import ctypes
import functools
import weakref
from collections.abc import Sequence
from ctypes import byref, c_float, c_int, c_int64, c_size_t, c_uint64, c_void_p
from typing import Any

import torch

from tensorcore.bench.cases.case import Implementation

# These constants come from library_types.h, cublas_api.h and cublasLt.h.
_F32, _F64, _F16, _I8, _I32, _BF16, _E4M3 = 0, 1, 2, 3, 10, 14, 28
_COMPUTE_32F, _COMPUTE_64F, _COMPUTE_32I, _COMPUTE_TF32 = 68, 70, 72, 77
_DESC_SCALE_POINTERS, _DESC_SCALE_MODES = (17, 18), (31, 32)
_SCALE_SCALAR, _SCALE_OUTER_VECTOR = 0, 3
_DESC_TRANSA, _DESC_TRANSB, _DESC_EPILOGUE, _DESC_BIAS = 3, 4, 7, 8
_EPILOGUE_BIAS, _EPILOGUE_GELU = 4, 32
_LAYOUT_BATCH_COUNT, _LAYOUT_BATCH_STRIDE = 5, 6
_PREF_MAX_WORKSPACE_BYTES = 1

# Maps a workload's `dtype` to the types of the operands, result, accumulator and alpha.
_TYPES = {
    "f16": (_F16, _F16, _COMPUTE_32F, _F32),
    "bf16": (_BF16, _BF16, _COMPUTE_32F, _F32),
    "f32": (_F32, _F32, _COMPUTE_32F, _F32),
    "tf32": (_F32, _F32, _COMPUTE_TF32, _F32),
    "f64": (_F64, _F64, _COMPUTE_64F, _F64),
    "i8": (_I8, _I32, _COMPUTE_32I, _I32),
    "e4m3": (_E4M3, _BF16, _COMPUTE_32F, _F32),
}
_SCALARS: dict[int, Any] = {_F32: c_float, _F64: ctypes.c_double, _I32: c_int}

_WORKSPACE_BYTES = 64 << 20
_MAX_ALGORITHMS = 32


class _Heuristic(ctypes.Structure):
    """Mirrors `cublasLtMatmulHeuristicResult_t`."""

    _fields_ = (
        ("algorithm", c_uint64 * 8),
        ("workspace_bytes", c_size_t),
        ("state", c_int),
        ("waves", c_float),
        ("reserved", c_int * 4),
    )


@functools.cache
def _library() -> ctypes.CDLL:
    # By this name the loader finds the copy that PyTorch has loaded.
    major = str(torch.version.cuda).partition(".")[0]
    return ctypes.CDLL(f"libcublasLt.so.{major}")


def _invoke(name: str, *arguments: object) -> None:
    status = _library()[name](*arguments)
    if status != 0:
        raise RuntimeError(f"{name} failed with status {status}")


class Matmul:
    """Describes C = A B on row-major matrices, or on batches of them.

    cuBLASLt is column-major and sees each matrix transposed, so it is asked for C' = B'
    A', with the operands swapped.
    """

    def __init__(
        self, shapes: Sequence[tuple[int, ...]], dtype: str, layout: str
    ) -> None:
        self._handle, self._biased = self._create("cublasLt"), False
        operand, result, compute, scalar = _TYPES[dtype]
        self._scalar = _SCALARS[scalar]
        self._operation = self._create("cublasLtMatmulDesc", compute, scalar)
        for attribute, letter in (_DESC_TRANSA, layout[1]), (_DESC_TRANSB, layout[0]):
            transposed = c_int(letter == "T")
            self._set("cublasLtMatmulDesc", self._operation, attribute, transposed)
        self._a, self._b, self._c = map(
            self._describe, shapes, (operand, operand, result)
        )
        self._workspace = torch.empty(
            _WORKSPACE_BYTES, dtype=torch.uint8, device="cuda"
        )

    def add_bias(self, like: torch.Tensor, *, gelu: bool) -> None:
        """Makes calls take a bias after B, and optionally a residual after that."""
        self._biased = True
        epilogue = c_int(_EPILOGUE_BIAS | _EPILOGUE_GELU * gelu)
        self._set("cublasLtMatmulDesc", self._operation, _DESC_EPILOGUE, epilogue)
        self._set_bias(like)

    def _set_bias(self, bias: torch.Tensor) -> None:
        address = c_uint64(bias.data_ptr())
        self._set("cublasLtMatmulDesc", self._operation, _DESC_BIAS, address)

    def algorithms(self, scales: Sequence[torch.Tensor] = ()) -> list[Implementation]:
        """Returns cuBLASLt's offers. `scales` are examples of an fp8 GEMM's scales."""
        self._set_scales(scales)
        kind = "cublasLtMatmulPreference"
        preference = self._create(kind)
        self._set(
            kind, preference, _PREF_MAX_WORKSPACE_BYTES, c_uint64(_WORKSPACE_BYTES)
        )
        offers, count = (_Heuristic * _MAX_ALGORITHMS)(), c_int()
        _invoke(
            "cublasLtMatmulAlgoGetHeuristic",
            *(self._handle, self._operation),
            *(self._b, self._a, self._c, self._c),
            *(preference, len(offers), offers, byref(count)),
        )
        return [functools.partial(self._run, offer) for offer in offers[: count.value]]

    def _set_scales(self, scales: Sequence[torch.Tensor]) -> None:
        kind = "cublasLtMatmulDesc"
        for scale, pointer, mode in zip(
            reversed(scales), _DESC_SCALE_POINTERS, _DESC_SCALE_MODES, strict=False
        ):
            form = _SCALE_OUTER_VECTOR if scale.dim() else _SCALE_SCALAR
            self._set(kind, self._operation, pointer, c_uint64(scale.data_ptr()))
            self._set(kind, self._operation, mode, c_int(form))

    def _run(self, offer: _Heuristic, *arrays: torch.Tensor) -> torch.Tensor:
        a, b, *extras, c = arrays
        addend = extras[1] if self._biased and extras[1:] else None
        if self._biased:
            self._set_bias(extras[0])
        else:
            self._set_scales(extras)
        result = (c_void_p(c.data_ptr()), self._c)
        _invoke(
            "cublasLtMatmul",
            *(self._handle, self._operation, byref(self._scalar(1))),
            *(c_void_p(b.data_ptr()), self._b),
            *(c_void_p(a.data_ptr()), self._a),
            byref(self._scalar(addend is not None)),
            *(result if addend is None else (c_void_p(addend.data_ptr()), self._c)),
            *result,
            offer.algorithm,
            *(c_void_p(self._workspace.data_ptr()), c_size_t(_WORKSPACE_BYTES)),
            c_void_p(torch.cuda.current_stream().cuda_stream),
        )
        return c

    def _create(self, kind: str, *arguments: object) -> c_void_p:
        made = c_void_p()
        _invoke(f"{kind}Create", byref(made), *arguments)
        weakref.finalize(self, _library()[f"{kind}Destroy"], made).atexit = False
        return made

    def _describe(self, shape: tuple[int, ...], code: int) -> c_void_p:
        kind = "cublasLtMatrixLayout"
        *batch, rows, columns = shape
        sizes = c_uint64(columns), c_uint64(rows), c_int64(columns)
        layout = self._create(kind, code, *sizes)
        if batch:
            self._set(kind, layout, _LAYOUT_BATCH_COUNT, c_int(batch[0]))
            self._set(kind, layout, _LAYOUT_BATCH_STRIDE, c_int64(rows * columns))
        return layout

    @staticmethod
    def _set(
        kind: str, on: c_void_p, attribute: int, value: c_int | c_int64 | c_uint64
    ) -> None:
        size = c_size_t(ctypes.sizeof(value))
        _invoke(f"{kind}SetAttribute", on, attribute, byref(value), size)

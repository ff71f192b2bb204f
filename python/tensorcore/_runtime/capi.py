"""ctypes declarations for tensorcore-c/TensorCore.h.

Calls on the launch path go through the extension module instead, which is faster.
"""

import ctypes
import functools
from collections.abc import Sequence
from ctypes import POINTER, c_char_p, c_double, c_int32, c_int64, c_size_t, c_void_p
from typing import Any, Self

from tensorcore._error import Error
from tensorcore._files import LIBRARY

DEVICE_CPU = 1
DEVICE_CUDA = 2
DYNAMIC = -(2**63)

# Maps the name of each element type to its DLPack type code and bit width.
TYPES = {
    **{f"int{bits}": (0, bits) for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": (1, bits) for bits in (8, 16, 32, 64)},
    **{f"float{bits}": (2, bits) for bits in (16, 32, 64)},
    "bfloat16": (4, 16),
    **{f"complex{bits}": (5, bits) for bits in (64, 128)},
    "bool": (6, 8),
    "float8_e4m3fn": (10, 8),
    "float8_e5m2": (12, 8),
}
TYPE_NAMES = {numbers: name for name, numbers in TYPES.items()}


def dense_strides(shape: Sequence[int]) -> tuple[int, ...]:
    strides, step = [], 1
    for size in reversed(shape):
        strides.append(step)
        step *= size or 1
    return tuple(reversed(strides))


class Array(ctypes.Structure):
    """`TcArray`, which is also DLPack's `DLTensor`."""

    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("rank", c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )

    # This reference keeps the memory at `data` alive.
    owner: object = None

    @classmethod
    def of(cls, shape: Sequence[int], dtype: str) -> Self:
        """Describes a row-major host array that has no data."""
        if dtype not in TYPES:
            raise Error(f"it holds {dtype}, which no function takes")
        sizes = c_int64 * len(shape)
        layout = sizes(*shape), sizes(*dense_strides(shape))
        return cls(None, DEVICE_CPU, 0, len(shape), *TYPES[dtype], 1, *layout)

    @property
    def dtype(self) -> str:
        return TYPE_NAMES[self.code, self.bits]


class Option(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("value", c_char_p))


class Layout(ctypes.Structure):
    _fields_ = (("order", POINTER(c_int32)), ("alignment", c_int64))


class KernelTime(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("location", c_char_p),
        ("blocks", c_int64),
        ("threads", c_int64),
        ("seconds", c_double),
        ("operations", c_double),
        ("bytes", c_double),
        ("roofline_seconds", c_double),
    )


class TensorCoreType(ctypes.Structure):
    _fields_ = (("multiply", c_char_p), ("accumulate", c_char_p), ("peak", c_double))


class Device(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("chip", c_char_p),
        ("capability", c_int32),
        ("sparsity", ctypes.c_bool),
        ("sm_count", c_int64),
        ("shared_bytes_per_block", c_int64),
        ("l2_bytes", c_int64),
        ("memory_bytes", c_int64),
        ("hertz", c_double),
        ("memory_bytes_per_second", c_double),
        ("types", POINTER(TensorCoreType)),
        ("type_count", c_size_t),
    )


Progress = ctypes.CFUNCTYPE(ctypes.c_bool, c_void_p, c_size_t, c_size_t)
LogWriter = ctypes.CFUNCTYPE(None, c_void_p, ctypes.c_int, c_char_p)
KernelVisitor = ctypes.CFUNCTYPE(None, c_void_p, POINTER(KernelTime))

# A launch takes the function, its arguments, their count and the stream.
_CALL = (c_void_p, c_void_p, c_size_t, c_void_p)

# Each entry lists the result type, and then the parameter types.
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "tcErrorGetMessage": (c_char_p, c_void_p),
    "tcErrorDestroy": (None, c_void_p),
    "tcFunctionCompileWithProgress": (
        c_void_p,
        c_char_p,
        c_size_t,
        c_char_p,
        POINTER(Option),
        c_size_t,
        Progress,
        c_void_p,
        POINTER(c_void_p),
    ),
    "tcFunctionDestroy": (None, c_void_p),
    "tcFunctionGetArgumentCount": (c_size_t, c_void_p),
    "tcFunctionGetResultCount": (c_size_t, c_void_p),
    "tcFunctionGetArgument": (POINTER(Array), c_void_p, c_size_t),
    "tcFunctionGetPTX": (c_char_p, c_void_p),
    "tcFunctionGetExplanation": (c_char_p, c_void_p),
    "tcFunctionGetDiagnostics": (c_char_p, c_void_p),
    "tcFunctionWritesArgument": (ctypes.c_bool, c_void_p, c_size_t),
    "tcFunctionGetPreferredLayout": (POINTER(Layout), c_void_p, c_size_t),
    "tcFunctionLaunch": (c_void_p, *_CALL),
    "tcFunctionProfile": (c_void_p, *_CALL, KernelVisitor, c_void_p),
    "tcGetDeviceCount": (c_int32,),
    "tcGetDevice": (c_void_p, c_int32, POINTER(POINTER(Device))),
    "tcPoll": (c_void_p,),
    "tcWait": (c_void_p,),
    "tcTrimCache": (None,),
    "tcTrimDeviceMemory": (c_void_p,),
    "tcSetLog": (None, ctypes.c_int, LogWriter, c_void_p),
    "tcGetTotal": (c_double, ctypes.c_int),
}


@functools.cache
def library() -> ctypes.CDLL:
    try:
        loaded = ctypes.CDLL(str(LIBRARY))
    except OSError as error:
        raise Error(f"cannot load the compiler: {error}") from None
    for name, (result, *parameters) in _SIGNATURES.items():
        function = getattr(loaded, name)
        function.restype, function.argtypes = result, parameters
    return loaded


def text(raw: bytes) -> str:
    # Diagnostics quote the source, and may split a multi-byte character.
    return raw.decode(errors="replace")


def fields(structure: ctypes.Structure) -> dict[str, Any]:
    values = {name: getattr(structure, name) for name, *_ in structure._fields_}
    return {k: text(v) if isinstance(v, bytes) else v for k, v in values.items()}


def check(error: int | None) -> None:
    """Raises the `TcError` that a call returned, if any."""
    if error:
        message = text(library().tcErrorGetMessage(error))
        library().tcErrorDestroy(error)
        raise Error(message.rstrip())

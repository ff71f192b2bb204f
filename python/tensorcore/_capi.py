"""The declarations of tensorcore-c/TensorCore.h."""

import ctypes
import functools
from ctypes import POINTER, c_char_p, c_size_t, c_void_p
from typing import Any

from tensorcore._error import Error
from tensorcore._files import LIBRARY

DEVICE_CPU = 1
DEVICE_CUDA = 2
DYNAMIC = -(2**63)

_TYPE_CODES = {0: "int", 1: "uint", 2: "float", 4: "bfloat"}
# These have one width.
_WHOLE_NAMES = {6: "bool", 10: "float8_e4m3fn", 12: "float8_e5m2"}
# The codes and bits of the types that NumPy does not export.
FOREIGN_TYPES = {"bfloat16": (4, 16), "float8_e4m3fn": (10, 8), "float8_e5m2": (12, 8)}


class Array(ctypes.Structure):
    """`TcArray`, which is also DLPack's `DLTensor`."""

    _fields_ = (
        ("data", c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("rank", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", POINTER(ctypes.c_int64)),
        ("strides", POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )

    @property
    def dtype(self) -> str:
        """The element type, as array libraries spell it."""
        return _WHOLE_NAMES.get(self.code) or f"{_TYPE_CODES[self.code]}{self.bits}"


class Option(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("value", c_char_p))


Progress = ctypes.CFUNCTYPE(ctypes.c_bool, c_void_p, c_size_t, c_size_t)
LogWriter = ctypes.CFUNCTYPE(None, c_void_p, ctypes.c_int, c_char_p)

# The function, its arguments and their count.
_CALL = (c_void_p, POINTER(Array), c_size_t)

# The result, then the parameters.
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
    "tcFunctionMeasure": (
        c_void_p,
        *_CALL,
        POINTER(c_size_t),
        POINTER(ctypes.c_int64),
    ),
    "tcFunctionLaunch": (c_void_p, *_CALL, c_void_p),
    "tcFunctionLaunchWithWorkspace": (c_void_p, *_CALL, c_void_p, c_size_t, c_void_p),
    "tcFunctionRunOnHostArrays": (c_void_p, *_CALL),
    "tcSetLog": (None, ctypes.c_int, LogWriter, c_void_p),
    "tcGetTotal": (ctypes.c_double, ctypes.c_int),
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
    # Diagnostics quote the source, and may cut a character in two.
    return raw.decode(errors="replace")


def check(error: int | None) -> None:
    """Raises the `TcError` that a call returned, if any."""
    if error:
        message = text(library().tcErrorGetMessage(error))
        library().tcErrorDestroy(error)
        raise Error(message.rstrip())

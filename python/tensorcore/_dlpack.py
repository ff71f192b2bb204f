"""Reading DLPack capsules."""

import ctypes

from tensorcore._capi import Array
from tensorcore._error import Error

MAX_VERSION = (1, 0)

_VERSIONED = b"dltensor_versioned"
_READ_ONLY = 1 << 0
_COPIED = 1 << 1

# Prototypes of our own, since other packages share `ctypes.pythonapi`'s.
_get_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_get_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _Versioned(ctypes.Structure):
    """`DLManagedTensorVersioned`."""

    _fields_ = (
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("context", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("array", Array),
    )


def view(capsule: object, *, written: bool) -> Array:
    """The array in `capsule`, valid while the capsule lives.

    The capsule is borrowed and not consumed, so it still frees what it holds.
    """
    name = _get_name(capsule)
    address = _get_pointer(capsule, name)
    if name == b"dltensor":
        return Array.from_address(address)
    if name != _VERSIONED:
        raise Error("its __dlpack__ gave no unused DLPack capsule")
    managed = _Versioned.from_address(address)
    if managed.major != MAX_VERSION[0]:
        raise Error(f"it uses DLPack {managed.major}, not {MAX_VERSION[0]}")
    if managed.flags & _COPIED:
        # The copy would be freed while the kernel still uses it.
        raise Error("its __dlpack__ gave a copy, and not the array itself")
    if written and managed.flags & _READ_ONLY:
        raise Error("a read-only array cannot be written")
    array: Array = managed.array
    return array

//===- DLPack.h - Borrowing arrays through DLPack -------------------------===//

#ifndef TENSORCORE_PYTHON_DLPACK_H
#define TENSORCORE_PYTHON_DLPACK_H

#include "Object.h"

#include "tensorcore-c/Array.h"

namespace tensorcore::python {

/// Reads a DLPack capsule without consuming it. The capsule still owns the
/// memory that `array` points to.
bool readCapsule(PyObject *capsule, bool written, TcArray &array);

/// Reads `value` with no allocation, through `exchange`, the capsule of its
/// type's C exchange API. The shape and strides are valid only until Python
/// code runs.
bool readThroughExchange(PyObject *exchange, PyObject *value, TcArray &array);

} // namespace tensorcore::python

#endif // TENSORCORE_PYTHON_DLPACK_H

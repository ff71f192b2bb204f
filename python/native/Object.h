//===- Object.h - Python's objects and errors -----------------------------===//
//
// Here and in the other files, a null or false result means that a Python
// exception is set.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_PYTHON_OBJECT_H
#define TENSORCORE_PYTHON_OBJECT_H

#include <Python.h>

#include <memory>

namespace tensorcore::python {

struct Release {
  void operator()(PyObject *object) const { Py_DECREF(object); }
};

/// An owned reference to a Python object.
using Object = std::unique_ptr<PyObject, Release>;

/// `tensorcore.Error`, which the module sets when it is imported.
inline PyObject *errorType = nullptr;

/// Raises `tensorcore.Error`. The format is `PyErr_Format`'s.
template <typename... Values>
bool fail(const char *format, Values... values) {
  PyErr_Format(errorType, format, values...);
  return false;
}

template <typename... Objects>
Object callMethod(PyObject *object, PyObject *name, Objects... arguments) {
  return Object(
      PyObject_CallMethodObjArgs(object, name, arguments..., nullptr));
}

} // namespace tensorcore::python

#endif // TENSORCORE_PYTHON_OBJECT_H

//===- Module.cpp - The extension module tensorcore._native ---------------===//
//
// This module does the part of a call that would take longer in Python than the
// launch itself. `_native.pyi` declares its interface.
//
//===----------------------------------------------------------------------===//

#include "Arguments.h"

#include <new>

using namespace tensorcore::python;

namespace {
struct ArgumentsObject {
  PyObject header;
  Arguments arguments;
};
} // namespace

static PyTypeObject *argumentsType;

static Arguments &unwrap(PyObject *self) {
  return reinterpret_cast<ArgumentsObject *>(self)->arguments;
}

static bool expectCount(Py_ssize_t count, Py_ssize_t expected) {
  if (count != expected)
    PyErr_Format(PyExc_TypeError, "expected %zd arguments", expected);
  return count == expected;
}

/// Converts a Python integer to a `TcFunction` pointer or a `dlopen` handle.
static void *readHandle(PyObject *number) {
  void *handle = PyLong_AsVoidPtr(number);
  if (!handle && !PyErr_Occurred())
    fail("the handle is null");
  return handle;
}

static PyObject *bindLibrary(PyObject *, PyObject *number) {
  void *handle = readHandle(number);
  return handle && library.bind(handle) ? Py_NewRef(Py_None) : nullptr;
}

static PyObject *readArguments(PyObject *, PyObject *const *given,
                               Py_ssize_t count) {
  Object self(expectCount(count, 4) ? PyType_GenericAlloc(argumentsType, 0)
                                    : nullptr);
  if (!self)
    return nullptr;
  auto *arguments = new (&unwrap(self.get())) Arguments;
  return arguments->read(given[0], given[1], given[2], given[3])
             ? self.release()
             : nullptr;
}

static void destroy(PyObject *self) {
  unwrap(self).~Arguments();
  PyObject_Free(self);
  Py_DECREF(reinterpret_cast<PyObject *>(argumentsType));
}

static PyObject *allocate(PyObject *self, PyObject *result) {
  return unwrap(self).allocate(result).release();
}

static PyObject *describe(PyObject *self, PyObject *) {
  return unwrap(self).describe().release();
}

static PyObject *measure(PyObject *self, PyObject *number) {
  auto *function = static_cast<TcFunction *>(readHandle(number));
  return function ? unwrap(self).measure(function).release() : nullptr;
}

static PyObject *run(PyObject *self, PyObject *const *given, Py_ssize_t count) {
  auto *function = static_cast<TcFunction *>(
      expectCount(count, 4) ? readHandle(given[0]) : nullptr);
  return function && unwrap(self).run(function, given[1], given[2], given[3])
             ? Py_NewRef(Py_None)
             : nullptr;
}

static PyObject *prepare(PyObject *self, PyObject *number) {
  auto *function = static_cast<TcFunction *>(readHandle(number));
  return function && unwrap(self).prepare(function) ? Py_NewRef(Py_None)
                                                    : nullptr;
}

static PyObject *expose(PyObject *self, PyObject *) {
  const Arguments &arguments = unwrap(self);
  const std::vector<TcArray> &arrays = arguments.getArrays();
  return Py_BuildValue(
      "(NnN)", PyLong_FromVoidPtr(const_cast<TcArray *>(arrays.data())),
      Py_ssize_t(arrays.size()), PyLong_FromVoidPtr(arguments.getStream()));
}

static PyObject *getOnGPU(PyObject *self, void *) {
  return PyBool_FromLong(unwrap(self).getDevice() != Arguments::kHost);
}

static PyMethodDef
defineFast(const char *name,
           PyObject *(*function)(PyObject *, PyObject *const *, Py_ssize_t)) {
  auto *untyped = reinterpret_cast<void (*)()>(function);
  return {name, reinterpret_cast<PyCFunction>(untyped), METH_FASTCALL, nullptr};
}

static PyObject *makeArgumentsType() {
  static PyMethodDef methods[] = {{"allocate", allocate, METH_O, nullptr},
                                  {"describe", describe, METH_NOARGS, nullptr},
                                  {"expose", expose, METH_NOARGS, nullptr},
                                  {"measure", measure, METH_O, nullptr},
                                  {"prepare", prepare, METH_O, nullptr},
                                  defineFast("run", run),
                                  {}};
  static PyGetSetDef properties[] = {
      {"on_gpu", getOnGPU, nullptr, nullptr, nullptr}, {}};
  static PyType_Slot slots[] = {
      {Py_tp_dealloc, reinterpret_cast<void *>(destroy)},
      {Py_tp_methods, methods},
      {Py_tp_getset, properties},
      {}};
  static PyType_Spec spec = {
      "tensorcore._native.Arguments", sizeof(ArgumentsObject), 0,
      Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
  return PyType_FromSpec(&spec);
}

// NOLINTNEXTLINE(readability-identifier-naming): Python looks for this name.
PyMODINIT_FUNC PyInit__native() {
  static PyMethodDef functions[] = {{"bind", bindLibrary, METH_O, nullptr},
                                    defineFast("read", readArguments),
                                    {}};
  static PyModuleDef definition = {PyModuleDef_HEAD_INIT,  "tensorcore._native",
                                   /*m_doc=*/nullptr,
                                   /*m_size=*/-1,          functions,
                                   /*m_slots=*/nullptr,
                                   /*m_traverse=*/nullptr,
                                   /*m_clear=*/nullptr,
                                   /*m_free=*/nullptr};
  Object errors(PyImport_ImportModule("tensorcore._error"));
  errorType = errors ? PyObject_GetAttrString(errors.get(), "Error") : nullptr;
  if (!errorType || !Arguments::initialize())
    return nullptr;
  PyObject *type = makeArgumentsType();
  argumentsType = reinterpret_cast<PyTypeObject *>(type);
  Object module(type ? PyModule_Create(&definition) : nullptr);
  if (!module || PyModule_AddObjectRef(module.get(), "Arguments", type) != 0)
    return nullptr;
  return module.release();
}

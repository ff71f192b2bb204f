//===- Workspace.cpp - A workspace from an array library ------------------===//

#include "Workspace.h"

using namespace tensorcore::python;

/// These interned method names are created once, and never released.
static PyObject *allocateName, *freeName;

bool Workspace::initialize() {
  allocateName = PyUnicode_InternFromString("allocate_workspace");
  freeName = PyUnicode_InternFromString("free_workspace");
  return allocateName && freeName;
}

bool Workspace::callAllocator(size_t bytes, uint64_t capture,
                              void *&workspace) {
  Object numbers[] = {Object(PyLong_FromSize_t(bytes)),
                      Object(PyLong_FromLong(device)),
                      Object(PyLong_FromVoidPtr(stream)),
                      Object(PyLong_FromUnsignedLongLong(capture))};
  if (PyErr_Occurred())
    return false;
  Object memory =
      callMethod(allocator, allocateName, numbers[0].get(), numbers[1].get(),
                 numbers[2].get(), numbers[3].get());
  if (!memory || memory.get() == Py_None)
    return memory != nullptr;
  Object address(PyNumber_Long(memory.get()));
  workspace = address ? PyLong_AsVoidPtr(address.get()) : nullptr;
  if (PyErr_Occurred())
    return false;
  allocation = std::move(memory);
  return true;
}

bool Workspace::allocate(void *context, size_t bytes, uint64_t capture,
                         void **workspace) {
  auto &self = *static_cast<Workspace *>(context);
  PyEval_RestoreThread(self.thread);
  bool succeeded = self.callAllocator(bytes, capture, *workspace);
  self.thread = PyEval_SaveThread();
  return succeeded;
}

bool Workspace::run(Call call, TcFunction *function, const TcArray *arrays,
                    size_t count) {
  thread = PyEval_SaveThread();
  TcError *error = call(function, arrays, count, allocate, this, stream);
  PyEval_RestoreThread(thread);
  if (allocation)
    callMethod(allocator, freeName, allocation.get());
  if (!PyErr_Occurred())
    return library.check(error);
  // Keep the allocator's exception, such as PyTorch's OutOfMemoryError, because
  // that is the one that the library's users catch.
  library.tcErrorDestroy(error);
  return false;
}

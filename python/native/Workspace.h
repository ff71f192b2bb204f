//===- Workspace.h - A workspace from an array library --------------------===//

#ifndef TENSORCORE_PYTHON_WORKSPACE_H
#define TENSORCORE_PYTHON_WORKSPACE_H

#include "Library.h"

namespace tensorcore::python {

/// The workspace of one call of the C API. If the call needs one, it comes from
/// `allocator`, an `Allocator` of `_runtime/frameworks.py`.
class Workspace {
public:
  using Call = decltype(&tcFunctionLaunchWithAllocator);

  static bool initialize();

  Workspace(PyObject *allocator, int32_t device, void *stream)
      : allocator(allocator), device(device), stream(stream) {}

  /// Makes the call without the GIL, and then frees the workspace.
  bool run(Call call, TcFunction *function, const TcArray *arrays,
           size_t count);

private:
  static TcAllocator allocate;
  bool callAllocator(size_t bytes, uint64_t capture, void *&workspace);

  PyObject *allocator;
  int32_t device;
  void *stream;
  PyThreadState *thread = nullptr;
  Object allocation;
};

} // namespace tensorcore::python

#endif // TENSORCORE_PYTHON_WORKSPACE_H

//===- Library.h - The calls of the C API that launches need --------------===//
//
// The functions are looked up at run time and not linked, so that importing the
// package does not load the compiler.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_PYTHON_LIBRARY_H
#define TENSORCORE_PYTHON_LIBRARY_H

#include "Object.h"

#include "tensorcore-c/TensorCore.h"

#define TENSORCORE_FOR_EACH_CALL(X)                                            \
  X(tcErrorDestroy)                                                            \
  X(tcErrorGetMessage)                                                         \
  X(tcFindDevice)                                                              \
  X(tcFunctionGetArgument)                                                     \
  X(tcFunctionGetArgumentCount)                                                \
  X(tcFunctionGetResultCount)                                                  \
  X(tcFunctionLaunchWithAllocator)                                             \
  X(tcFunctionLaunchWithWorkspace)                                             \
  X(tcFunctionMeasure)                                                         \
  X(tcFunctionPrepareWithAllocator)                                            \
  X(tcFunctionRunOnHostArrays)

namespace tensorcore::python {

struct Library {
#define TENSORCORE_DECLARE(NAME) decltype(&::NAME) NAME = nullptr;
  TENSORCORE_FOR_EACH_CALL(TENSORCORE_DECLARE)
#undef TENSORCORE_DECLARE

  /// Looks up the functions in the library with this `dlopen` handle.
  bool bind(void *handle);

  /// Raises `error`, if there is one, and destroys it.
  bool check(TcError *error) const;
};

inline Library library;

} // namespace tensorcore::python

#endif // TENSORCORE_PYTHON_LIBRARY_H

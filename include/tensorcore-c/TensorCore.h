//===- TensorCore.h - The C API -------------------------------------------===//
//
// Compiles a function of MLIR and launches it. Every call may come from any
// thread, and none prints or exits.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_C_TENSORCORE_H
#define TENSORCORE_C_TENSORCORE_H

#include "tensorcore-c/Array.h"

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/// A failure. Calls that can fail return one, or null on success.
typedef struct TcError TcError;

/// Valid until the error is destroyed.
const char *tcErrorGetMessage(const TcError *error);
void tcErrorDestroy(TcError *error);

const char *tcGetVersion(void);

/// A pipeline option, under the name that it has as a flag: {"chip", "sm_90a"}.
typedef struct TcOption {
  const char *name;
  const char *value;
} TcOption;

/// A compiled function.
typedef struct TcFunction TcFunction;

/// Compiles the function called `entry`, or the only public one if `entry` is
/// null. Unless `options` name a chip, it is compiled for the first GPU, or for
/// sm_90a where there is none. No GPU is needed.
TcError *tcFunctionCompile(const char *source, size_t sourceBytes,
                           const char *entry, const TcOption *options,
                           size_t optionCount, TcFunction **function);

/// Launches that are still running, and graphs that captured one, must be done
/// with the function first.
void tcFunctionDestroy(TcFunction *function);

/// The function's own arguments, followed by a buffer for each of its results.
size_t tcFunctionGetArgumentCount(const TcFunction *function);
size_t tcFunctionGetResultCount(const TcFunction *function);

/// The type, shape and strides that argument `index` must have, or null if
/// there is no such argument. Valid, like the texts below, as long as the
/// function.
const TcArray *tcFunctionGetArgument(const TcFunction *function, size_t index);

const char *tcFunctionGetPTX(const TcFunction *function);
/// Each decision of the compiler with its reason, one to a line.
const char *tcFunctionGetExplanation(const TcFunction *function);
/// Warnings and remarks from compiling. Usually empty.
const char *tcFunctionGetDiagnostics(const TcFunction *function);

/// Checks the arguments and enqueues the function on `stream`, a `CUstream` of
/// the GPU that holds them. It does not wait, and may be captured in a CUDA
/// graph. The first launch on a GPU loads the kernels there.
TcError *tcFunctionLaunch(TcFunction *function, const TcArray *arguments,
                          size_t argumentCount, void *stream);

#ifdef __cplusplus
}
#endif

#endif // TENSORCORE_C_TENSORCORE_H

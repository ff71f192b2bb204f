//===- TensorCore.h - The C API -------------------------------------------===//
//
// Compiles a function of MLIR and launches it. Every call may come from any
// thread, and none exits, or prints unless the log says so.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_C_TENSORCORE_H
#define TENSORCORE_C_TENSORCORE_H

#include "tensorcore-c/Array.h"

#include <stdbool.h>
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

/// Gets how many of the tuner's candidates are done, and how many there are, on
/// the thread that compiles. Returning false cancels the tuning.
typedef bool TcProgress(void *context, size_t done, size_t total);

/// The same, for the option `tune`, which uses the first GPU. After a cancelled
/// tuning the results so far are stored, and the function is compiled with
/// them.
TcError *tcFunctionCompileWithProgress(const char *source, size_t sourceBytes,
                                       const char *entry,
                                       const TcOption *options,
                                       size_t optionCount, TcProgress *progress,
                                       void *context, TcFunction **function);

/// Launches that are still running, and graphs that captured one, must be done
/// with the function first.
void tcFunctionDestroy(TcFunction *function);

/// The function's own arguments, followed by a buffer for each of its results.
size_t tcFunctionGetArgumentCount(const TcFunction *function);
size_t tcFunctionGetResultCount(const TcFunction *function);

/// The type, shape and strides that argument `index` must have, or null if
/// there is no such argument. A size or a stride may be `TC_DYNAMIC`, and a
/// scalar is on the CPU. Valid, like the texts below, as long as the function.
const TcArray *tcFunctionGetArgument(const TcFunction *function, size_t index);

const char *tcFunctionGetPTX(const TcFunction *function);
/// Each decision of the compiler with its reason, one to a line.
const char *tcFunctionGetExplanation(const TcFunction *function);
/// Warnings and remarks from compiling. Usually empty.
const char *tcFunctionGetDiagnostics(const TcFunction *function);

/// Whether the function may write argument `index`.
bool tcFunctionWritesArgument(const TcFunction *function, size_t index);

/// Checks the arguments as a launch would, and needs no GPU. The results may be
/// left out, and an array's `data` may be null, which counts as aligned.
///
/// Gives the size of the call's workspace, and writes the sizes of one result
/// after another to `resultSizes`. Either pointer may be null.
TcError *tcFunctionMeasure(const TcFunction *function, const TcArray *arguments,
                           size_t argumentCount, size_t *workspaceBytes,
                           int64_t *resultSizes);

/// Checks the arguments and enqueues the function on `stream`, a `CUstream` of
/// the GPU that holds them. It does not wait, and may be captured in a CUDA
/// graph. The first launch on a GPU loads the kernels there.
TcError *tcFunctionLaunch(TcFunction *function, const TcArray *arguments,
                          size_t argumentCount, void *stream);

/// The same, but takes no device memory for temporaries. `workspace` starts on
/// a 256-byte boundary, and is the call's alone until its kernels have ended.
TcError *tcFunctionLaunchWithWorkspace(TcFunction *function,
                                       const TcArray *arguments,
                                       size_t argumentCount, void *workspace,
                                       size_t workspaceBytes, void *stream);

/// Each level includes those before it.
typedef enum TcLogLevel {
  TC_LOG_OFF,
  /// Compiles, loads and launches that fail.
  TC_LOG_ERROR,
  /// Warnings and fallbacks, on cache hits too.
  TC_LOG_WARNING,
  /// Devices, compiles, cache hits and the tuner's measurements.
  TC_LOG_INFO,
  /// Each launch.
  TC_LOG_DEBUG,
} TcLogLevel;

/// Any thread may call it, also for a moment after it was replaced.
typedef void TcLogWriter(void *context, TcLogLevel level, const char *message);

/// Replaces the level that `$TENSORCORE_LOG` gives, which by default is off.
/// With no `writer`, messages go to standard error.
void tcSetLog(TcLogLevel level, TcLogWriter *writer, void *context);

typedef enum TcTotal {
  /// Of functions that were not refused. A captured call counts once, as do its
  /// launches, however often its graph is replayed.
  TC_TOTAL_CALLS,
  TC_TOTAL_LAUNCHES,
  /// Two for each multiply-add of the products that were launched.
  TC_TOTAL_OPERATIONS,
  TC_TOTAL_COMPILES,
  /// A function and its cubin are an entry each.
  TC_TOTAL_MEMORY_HITS,
  TC_TOTAL_DISK_HITS,
} TcTotal;

/// Since the process started. An unknown total is 0.
double tcGetTotal(TcTotal total);

#ifdef __cplusplus
}
#endif

#endif // TENSORCORE_C_TENSORCORE_H

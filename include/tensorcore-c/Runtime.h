//===- Runtime.h - Launching compiled functions ---------------------------===//
//
// This is all that a function from `tc-compile --emit object` needs, and it
// links no LLVM. Any thread may make any call. No call exits the process, or
// prints unless logging is on. A struct that the library owns may gain fields
// at its end.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_C_RUNTIME_H
#define TENSORCORE_C_RUNTIME_H

#include "tensorcore-c/Array.h"

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/// A failure. Calls that can fail return one, or null on success.
typedef struct TcError TcError;

/// The message is valid until the error is destroyed.
const char *tcErrorGetMessage(const TcError *error);
void tcErrorDestroy(TcError *error);

const char *tcGetVersion(void);

/// A compiled function.
typedef struct TcFunction TcFunction;

/// A function in an object file, which its generated header declares.
typedef struct TcObject TcObject;

/// Loads a function from an object file, which needs no GPU. Each GPU later
/// gets the code for the newest chip that it can run.
TcError *tcFunctionLoad(const TcObject *object, TcFunction **function);

/// Frees the function's kernels and constants, which waits for the GPUs that
/// have them. A graph that captured a launch keeps them alive. Once the graph
/// is gone, they are freed by the next `tcWait`, trim, load or destruction of a
/// function.
void tcFunctionDestroy(TcFunction *function);

/// Counts the function's own arguments, and the buffer that follows them for
/// each result.
size_t tcFunctionGetArgumentCount(const TcFunction *function);
size_t tcFunctionGetResultCount(const TcFunction *function);

/// The type, shape and strides that argument `index` must have, or null if
/// there is no such argument. A size or a stride may be `TC_DYNAMIC`, and a
/// scalar is on the CPU. The result is valid as long as the function.
const TcArray *tcFunctionGetArgument(const TcFunction *function, size_t index);

/// Whether the function may write argument `index`.
bool tcFunctionWritesArgument(const TcFunction *function, size_t index);

/// The memory layout that lets kernels use an array with no copy and with their
/// widest accesses.
typedef struct TcLayout {
  /// The array's dimensions, from the outermost to the contiguous one.
  const int32_t *order;
  /// The alignment in bytes of the first element, and of every stride but the
  /// contiguous one.
  int64_t alignment;
} TcLayout;

/// The best layout for argument `index`, or null if it is a scalar or does not
/// exist. If the signature rules this layout out, change the signature to get
/// it. The result is valid as long as the function.
const TcLayout *tcFunctionGetPreferredLayout(const TcFunction *function,
                                             size_t index);

/// Each decision of the compiler with its reason, one per line. The text is
/// valid as long as the function.
const char *tcFunctionGetExplanation(const TcFunction *function);

/// Checks the arguments as a launch would, and needs no GPU. The results may be
/// left out, and an array's `data` may be null, which counts as aligned.
///
/// Gives the size of the call's workspace, and writes the sizes of one result
/// after another to `resultSizes`. Either pointer may be null.
TcError *tcFunctionMeasure(const TcFunction *function, const TcArray *arguments,
                           size_t argumentCount, size_t *workspaceBytes,
                           int64_t *resultSizes);

/// Does a launch's one-time setup in advance, on the GPU of `arguments`, which
/// follow the rules of `tcFunctionMeasure`. Later launches on `stream` or in
/// the next graph capture then load nothing, allocate nothing and wait for
/// nothing, as long as they need no more workspace than these arguments.
TcError *tcFunctionPrepare(TcFunction *function, const TcArray *arguments,
                           size_t argumentCount, void *stream);

/// Checks the arguments and enqueues the function on `stream`, a `CUstream` of
/// the GPU that holds them, in that stream's context. A default stream belongs
/// to the thread's current context if that is on the GPU, and otherwise to the
/// primary context. The call does not wait, and may be captured in a CUDA
/// graph. The first launch in a context loads the kernels there.
///
/// If a kernel of an earlier launch on that GPU has found bad data, this call
/// waits for `stream`, returns that failure and launches nothing.
TcError *tcFunctionLaunch(TcFunction *function, const TcArray *arguments,
                          size_t argumentCount, void *stream);

/// Like `tcFunctionLaunch`, but allocates no device memory for temporaries.
/// `workspace` must be aligned to 256 bytes, and nothing else may use it until
/// the call's kernels have ended.
TcError *tcFunctionLaunchWithWorkspace(TcFunction *function,
                                       const TcArray *arguments,
                                       size_t argumentCount, void *workspace,
                                       size_t workspaceBytes, void *stream);

/// Sets `*workspace` to memory that `tcFunctionLaunchWithWorkspace` would
/// accept, or leaves it null for the runtime to allocate. Returning false fails
/// the call. `capture` is 0 unless the stream is capturing, and is unique to
/// each capture.
typedef bool TcAllocator(void *context, size_t bytes, uint64_t capture,
                         void **workspace);

/// Like `tcFunctionLaunch` and `tcFunctionPrepare`, but a call that needs a
/// workspace gets it from `allocate`, which runs once, on this thread and in
/// the stream's context. Free the workspace in stream order after the call
/// returns. `allocate` may be null.
TcError *tcFunctionLaunchWithAllocator(TcFunction *function,
                                       const TcArray *arguments,
                                       size_t argumentCount,
                                       TcAllocator *allocate, void *context,
                                       void *stream);
TcError *tcFunctionPrepareWithAllocator(TcFunction *function,
                                        const TcArray *arguments,
                                        size_t argumentCount,
                                        TcAllocator *allocate, void *context,
                                        void *stream);

/// Returns the first failure that a kernel has recorded on some GPU, with its
/// source location and message, and clears it. It waits for no launch, so call
/// it after a wait of your own.
TcError *tcPoll(void);

/// Waits for all work in the contexts that have had a launch, and then polls.
TcError *tcWait(void);

/// Finds the GPU on which memory was allocated. A `TcArray` must name its GPU,
/// and DLPack does not give one for managed memory.
TcError *tcFindDevice(const void *address, int32_t *ordinal);

/// Frees the device memory that is cached for later workspaces, including what
/// `tcFunctionPrepare` reserved. Graphs keep their workspaces, and so may
/// launches that nothing has waited for.
TcError *tcTrimDeviceMemory(void);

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

/// Receives log messages. Any thread may call a writer, even shortly after it
/// has been replaced.
typedef void TcLogWriter(void *context, TcLogLevel level, const char *message);

/// Replaces the level that `$TENSORCORE_LOG` gives, which by default is off.
/// With no `writer`, messages go to standard error.
void tcSetLog(TcLogLevel level, TcLogWriter *writer, void *context);

typedef enum TcTotal {
  /// The calls that were not refused. A captured call counts once, as do its
  /// launches, however often its graph is replayed.
  TC_TOTAL_CALLS,
  TC_TOTAL_LAUNCHES,
  /// Two operations for each multiply-add of the GEMMs that were launched.
  TC_TOTAL_OPERATIONS,
  TC_TOTAL_COMPILES,
  /// Cache hits. A function and its cubin count separately.
  TC_TOTAL_MEMORY_HITS,
  TC_TOTAL_DISK_HITS,
} TcTotal;

/// The total since the process started, or 0 if `total` is unknown.
double tcGetTotal(TcTotal total);

#ifdef __cplusplus
}
#endif

#endif // TENSORCORE_C_RUNTIME_H

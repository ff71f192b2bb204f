//===- TensorCore.h - Compiling from C ------------------------------------===//
//
// Compiles an MLIR function for Runtime.h to launch. The rules at the top of
// that header apply here too. These calls refuse a `TcFunction` that was loaded
// from an object file, and give no PTX or diagnostics for it.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_C_TENSORCORE_H
#define TENSORCORE_C_TENSORCORE_H

#include "tensorcore-c/Runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

/// A pipeline option, under the name that it has as a flag: {"chip", "sm_90a"}.
typedef struct TcOption {
  const char *name;
  const char *value;
} TcOption;

/// Compiles the function called `entry`, or the only public one if `entry` is
/// null. The option "device", "cuda:N" or "sim", names the device to compile
/// for and to tune on. The default is the first GPU, or else the simulator,
/// whose chip is sm_90a. With the option "chip" and neither "device" nor
/// "tune", the driver is not started, and the device is chosen at the first
/// call on host arrays.
TcError *tcFunctionCompile(const char *source, size_t sourceBytes,
                           const char *entry, const TcOption *options,
                           size_t optionCount, TcFunction **function);

/// Receives the number of the tuner's candidates that are done, and their
/// total, on the compiling thread. Returning false cancels the tuning.
typedef bool TcProgress(void *context, size_t done, size_t total);

/// Like `tcFunctionCompile`, but reports the progress of the option `tune`. If
/// tuning is canceled, the results so far are stored, and the function is
/// compiled with them.
TcError *tcFunctionCompileWithProgress(const char *source, size_t sourceBytes,
                                       const char *entry,
                                       const TcOption *options,
                                       size_t optionCount, TcProgress *progress,
                                       void *context, TcFunction **function);

/// The PTX is valid as long as the function.
const char *tcFunctionGetPTX(const TcFunction *function);
/// The warnings and remarks from compiling, which are usually empty. The text
/// is valid as long as the function.
const char *tcFunctionGetDiagnostics(const TcFunction *function);

/// Runs the function on arrays in the host's memory: copies them to the device
/// that it was compiled for, waits, and copies back those that it writes. Any
/// strides are allowed, unless the strides in the signature make an array
/// overlap itself.
TcError *tcFunctionRunOnHostArrays(TcFunction *function,
                                   const TcArray *arguments,
                                   size_t argumentCount);

typedef struct TcKernelTime {
  const char *name;
  /// The "file:line:column" of the op that the kernel implements.
  const char *location;
  int64_t blocks, threads;
  /// The median over many calls.
  double seconds;
  /// The kernel's operations, at two for each multiply-add of its GEMM, and the
  /// total size of its arrays.
  double operations, bytes;
  /// The roofline bound: the minimum time for those operations and bytes at the
  /// GPU's peak rates.
  double rooflineSeconds;
} TcKernelTime;

/// `kernel` is valid until the visitor returns.
typedef void TcKernelVisitor(void *context, const TcKernelTime *kernel);

/// Waits for `stream`, and times each kernel of a launch on copies of the
/// arguments, which stay as they are. `visit` gets the kernels in order.
TcError *tcFunctionProfile(TcFunction *function, const TcArray *arguments,
                           size_t argumentCount, void *stream,
                           TcKernelVisitor *visit, void *context);

/// Empties the in-memory cache. Functions and the cache on disk are unaffected.
void tcTrimCache(void);

/// A pair of types that a GPU's tensor cores take, such as "bf16" and "f32".
typedef struct TcTensorCoreType {
  const char *multiply, *accumulate;
  double peakOperationsPerSecond;
} TcTensorCoreType;

typedef struct TcDevice {
  const char *name;
  /// The chip that functions are compiled for, such as "sm_90a", or null if the
  /// GPU is not supported.
  const char *chip;
  /// Compute capability times ten.
  int32_t capability;
  /// Whether the tensor cores support 2:4 sparsity.
  bool sparsity;
  int64_t smCount, sharedBytesPerBlock, l2Bytes, memoryBytes;
  double hertz, memoryBytesPerSecond;
  const TcTensorCoreType *types;
  size_t typeCount;
} TcDevice;

/// The number of GPUs, which is 0 if there is no driver.
int32_t tcGetDeviceCount(void);

/// The result is valid as long as the process.
TcError *tcGetDevice(int32_t ordinal, const TcDevice **device);

#ifdef __cplusplus
}
#endif

#endif // TENSORCORE_C_TENSORCORE_H

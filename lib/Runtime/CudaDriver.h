//===- CudaDriver.h - The part of the CUDA driver that we use -------------===//
//
// The API is declared here, so that building needs no CUDA Toolkit. Handles and
// device addresses are all `void *`.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_RUNTIME_CUDADRIVER_H
#define TENSORCORE_RUNTIME_CUDADRIVER_H

#include "Runtime/Status.h"

#include <cstddef>
#include <cstdint>

namespace mlir::tensorcore::runtime::cuda {

struct LaunchAttribute {
  enum Id : uint8_t { ClusterDimension = 4, StreamSerialization = 6 };
  int32_t id;
  alignas(8) uint32_t value[16];
};

struct LaunchConfig {
  unsigned grid[3], block[3], sharedBytes;
  void *stream;
  LaunchAttribute *attributes;
  unsigned attributeCount;
};

/// `CUDA_KERNEL_NODE_PARAMS_v2`.
struct KernelNode {
  void *function;
  unsigned grid[3], block[3], sharedBytes;
  void **parameters;
  void *extra = nullptr, *kernel = nullptr, *context = nullptr;
};

/// `CUgraphEdgeData`. By default a node waits for the end of the one before it.
struct GraphEdge {
  uint8_t fromPort = 0, toPort = 0, type = 0, reserved[5] = {};
};

/// The edge that stands for a programmatic dependent launch.
constexpr GraphEdge kProgrammaticEdge{1, 0, 1};

struct PoolProperties {
  /// The defaults ask for pinned device memory that no other process shares.
  int32_t allocationType = 1, handleTypes = 0, locationType = 1;
  int32_t ordinal = 0;
  uint64_t reserved[9] = {};
};

/// `CUdevResource`, with room for the fields that later drivers add.
struct SMResource {
  static constexpr int kType = 1;

  int32_t type;
  std::byte internal[92];
  uint32_t smCount;
  uint64_t later[32];
};

enum PointerAttribute : uint8_t { BufferId = 7, DeviceOrdinal = 9 };

enum CaptureStatus : uint8_t { NotCapturing, Capturing, CaptureInvalidated };

/// A stream with this flag and the default stream do not wait for each other.
constexpr unsigned kNonBlocking = 1;

// clang-format off
#define TENSORCORE_CUDA_FUNCTIONS(F)                                           \
  F(cuInit, unsigned)                                                          \
  F(cuGetErrorString, int, const char **)                                      \
  F(cuDeviceGetCount, int *)                                                   \
  F(cuDeviceGetName, char *, int, int)                                         \
  F(cuDeviceGetAttribute, int *, int, int)                                     \
  F(cuDeviceGetPCIBusId, char *, int, int)                                     \
  F(cuDeviceTotalMem_v2, size_t *, int)                                        \
  F(cuDevicePrimaryCtxRetain, void **, int)                                    \
  F(cuDevicePrimaryCtxGetState, int, unsigned *, int *)                        \
  F(cuCtxGetCurrent, void **)                                                  \
  F(cuCtxGetDevice, int *)                                                     \
  F(cuCtxGetId, void *, uint64_t *)                                            \
  F(cuCtxSynchronize, void)                                                    \
  F(cuCtxPushCurrent_v2, void *)                                               \
  F(cuCtxPopCurrent_v2, void **)                                               \
  F(cuMemAlloc_v2, void **, size_t)                                            \
  F(cuMemHostAlloc, void **, size_t, unsigned)                                 \
  F(cuPointerGetAttribute, void *, int, const void *)                          \
  F(cuMemFree_v2, void *)                                                      \
  F(cuMemcpyHtoD_v2, void *, const void *, size_t)                             \
  F(cuMemcpyDtoH_v2, void *, const void *, size_t)                             \
  F(cuMemcpyDtoHAsync_v2, void *, const void *, size_t, void *)                \
  F(cuMemcpyHtoDAsync_v2, void *, const void *, size_t, void *)                \
  F(cuMemPoolCreate, void **, const PoolProperties *)                          \
  F(cuMemPoolSetAttribute, void *, int, void *)                                \
  F(cuMemPoolTrimTo, void *, size_t)                                           \
  F(cuMemAllocFromPoolAsync, void **, size_t, void *, void *)                  \
  F(cuMemFreeAsync, void *, void *)                                            \
  F(cuModuleLoadDataEx, void **, const void *, unsigned, int *, void **)       \
  F(cuModuleUnload, void *)                                                    \
  F(cuModuleGetFunction, void **, void *, const char *)                        \
  F(cuFuncSetAttribute, void *, int, int)                                      \
  F(cuOccupancyMaxActiveBlocksPerMultiprocessor, int *, void *, int, size_t)   \
  F(cuOccupancyMaxActiveClusters, int *, void *, const LaunchConfig *)         \
  F(cuLaunchKernelEx, const LaunchConfig *, void *, void **, void **)          \
  F(cuTensorMapEncodeTiled, void *, int, unsigned, void *, const uint64_t *,   \
    const uint64_t *, const uint32_t *, const uint32_t *, int, int, int, int)  \
  F(cuTensorMapEncodeIm2col, void *, int, unsigned, void *, const uint64_t *,  \
    const uint64_t *, const int *, const int *, uint32_t, uint32_t,            \
    const uint32_t *, int, int, int, int)                                      \
  F(cuThreadExchangeStreamCaptureMode, int *)                                  \
  F(cuStreamCreate, void **, unsigned)                                         \
  F(cuStreamDestroy_v2, void *)                                                \
  F(cuStreamGetCtx, void *, void **)                                           \
  F(cuStreamWaitEvent, void *, void *, unsigned)                               \
  F(cuStreamSynchronize, void *)                                               \
  F(cuStreamGetCaptureInfo_v2, void *, int *, uint64_t *, void **, void **,    \
    size_t *)                                                                  \
  F(cuUserObjectCreate, void **, void *, void (*)(void *), unsigned, unsigned) \
  F(cuUserObjectRelease, void *, unsigned)                                     \
  F(cuGraphRetainUserObject, void *, void *, unsigned, unsigned)               \
  F(cuStreamBeginCapture_v2, void *, int)                                      \
  F(cuStreamEndCapture, void *, void **)                                       \
  F(cuGraphCreate, void **, unsigned)                                          \
  F(cuGraphAddKernelNode_v2, void **, void *, void *const *, size_t,           \
    const KernelNode *)                                                        \
  F(cuGraphExecKernelNodeSetParams_v2, void *, void *, const KernelNode *)     \
  F(cuGraphInstantiateWithFlags, void **, void *, uint64_t)                    \
  F(cuGraphLaunch, void *, void *)                                             \
  F(cuGraphDestroy, void *)                                                    \
  F(cuGraphExecDestroy, void *)                                                \
  F(cuEventCreate, void **, unsigned)                                          \
  F(cuEventDestroy_v2, void *)                                                 \
  F(cuEventRecord, void *, void *)                                             \
  F(cuEventRecordWithFlags, void *, void *, unsigned)                          \
  F(cuEventQuery, void *)                                                      \
  F(cuEventSynchronize, void *)                                                \
  F(cuEventElapsedTime, float *, void *, void *)

// Drivers have typed edges from CUDA 12.3 on, and green contexts from 12.4 on.
#define TENSORCORE_CUDA_LATER_FUNCTIONS(F)                                     \
  F(cuGraphAddDependencies_v2, void *, void *const *, void *const *,           \
    const GraphEdge *, size_t)                                                 \
  F(cuStreamGetGreenCtx, void *, void **)                                      \
  F(cuCtxGetDevResource, void *, SMResource *, int)
// clang-format on

struct Driver {
#define TENSORCORE_DECLARE(NAME, ...) int (*NAME)(__VA_ARGS__) = nullptr;
  TENSORCORE_CUDA_FUNCTIONS(TENSORCORE_DECLARE)
  TENSORCORE_CUDA_LATER_FUNCTIONS(TENSORCORE_DECLARE)
#undef TENSORCORE_DECLARE

  /// If this is a failure, the driver did not start and must not be called.
  Status status;
  int version = 0;
  int deviceCount = 0;
};

/// Loads and starts the driver, once.
const Driver &getDriver();

/// Returns success for 0, and otherwise "cannot <action>: <driver's message>".
Status check(int result, const char *action);

/// Has the driver call `release(owned)` once `graph`, its instances and their
/// launches are gone, or at once if this fails. `release` may run on a thread
/// that must not call the driver.
int giveToGraph(void *graph, void *owned, void (*release)(void *));

/// Destroys a driver object at the end of a scope.
struct Handle {
  explicit Handle(int (*destroy)(void *)) : destroy(destroy) {}
  Handle(const Handle &) = delete;
  ~Handle() { reset(); }

  void reset() {
    if (value)
      destroy(value);
    value = nullptr;
  }

  void *value = nullptr;
  int (*destroy)(void *);
};

/// Makes a context current for a scope, on whatever thread. Null leaves the
/// current context unchanged.
class ContextScope {
public:
  explicit ContextScope(void *context)
      : pushed(context && getDriver().cuCtxPushCurrent_v2(context) == 0) {}
  ContextScope(const ContextScope &) = delete;
  ~ContextScope() {
    void *context;
    if (pushed)
      getDriver().cuCtxPopCurrent_v2(&context);
  }

private:
  bool pushed;
};

/// Lets this thread load code and allocate memory without harming a graph
/// capture.
class RelaxedCapture {
public:
  RelaxedCapture() { getDriver().cuThreadExchangeStreamCaptureMode(&mode); }
  RelaxedCapture(const RelaxedCapture &) = delete;
  ~RelaxedCapture() { getDriver().cuThreadExchangeStreamCaptureMode(&mode); }

private:
  /// CU_STREAM_CAPTURE_MODE_RELAXED.
  int mode = 2;
};

} // namespace mlir::tensorcore::runtime::cuda

#endif // TENSORCORE_RUNTIME_CUDADRIVER_H

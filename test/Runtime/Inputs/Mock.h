//===- Mock.h - A libcuda.so.1 for the tests ------------------------------===//
//
// The mock's GPUs compute nothing, and report loads and launches on standard
// error. By default it has one H100, and these variables change that:
//
//   MOCK_CUDA_VERSION       the driver's CUDA version, as 13000 for 13.0
//   MOCK_CUDA_DEVICES       the number of GPUs
//   MOCK_CUDA_NAME          their name
//   MOCK_CUDA_CAPABILITY    the compute capability times ten
//   MOCK_CUDA_SHARED_KIB    the shared memory that a block may have
//   MOCK_CUDA_FREE_BYTES    the memory that can be allocated
//   MOCK_CUDA_POOLS         if 0, there are no memory pools
//   MOCK_CUDA_GRAPHS        if 1, streams can be captured
//   MOCK_CUDA_REFUSE_CUBIN  if 1, no cubin loads
//   MOCK_CUDA_REFUSE_GRAPH  if 1, no graph can be instantiated
//   MOCK_CUDA_REFUSE_PTX    if 1, no PTX loads
//   MOCK_CUDA_FAIL_CHECK    a kernel that has checks fails the one with this
//                           index, with the values 7, 8 and 9
//   MOCK_CUDA_TRACE         if 1, it also reports allocations, waits and
//   graphs,
//                           and the parameters of kernels that came as PTX
//
// Tests call the functions whose names start with `mock`.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_TEST_RUNTIME_INPUTS_MOCK_H
#define TENSORCORE_TEST_RUNTIME_INPUTS_MOCK_H

#include "CudaDriver.h"

#include <cstdio>
#include <cstdlib>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

namespace mock {
using namespace mlir::tensorcore::runtime::cuda;

enum Result : uint16_t {
  Success = 0,
  InvalidValue = 1,
  OutOfMemory = 2,
  InvalidImage = 200,
  InvalidContext = 201,
  InvalidPTX = 218,
  InvalidHandle = 400,
  NotReady = 600,
  NotSupported = 801,
};

inline constexpr int64_t kMemoryBytes = int64_t{80} << 30;
inline constexpr int kSMCount = 132;

struct Context {
  int ordinal;
  /// The ID is 0 for a primary context.
  uint64_t id;
  /// The context that owns the modules and memory: this one, or the primary
  /// context if this one is green.
  Context *owner;
  int smCount = kSMCount;
  bool isDestroyed = false;
};

/// A user object calls its destructor when the last reference is dropped.
using UserObject = std::shared_ptr<void>;

struct GraphNode {
  KernelNode kernel;
  std::vector<std::string> parameters;
  /// The edge from the node before it.
  std::optional<GraphEdge> edge;
};

struct Graph {
  std::vector<UserObject> objects;
  std::vector<GraphNode> nodes;
};

/// Copies the bytes of each parameter, if the kernel came as PTX.
std::vector<std::string> copyParameters(void *function, void **parameters);

/// The thread's current context, or null if it has none.
Context *getCurrentContext();
Context *getContextOf(void *stream);

/// Aborts if the context has been destroyed, as the real driver might.
void requireAlive(const Context &context);
void freeMemoryOf(const Context &context);

/// The size of the allocation that holds `address`.
std::optional<size_t> findAllocation(uint64_t address);

/// The mutex is never destroyed, as threads and static objects may call late.
inline std::recursive_mutex &mutex = *new std::recursive_mutex;

inline int64_t getSetting(const char *name, int64_t otherwise) {
  const char *text = std::getenv(name);
  return text ? std::strtoll(text, nullptr, 10) : otherwise;
}

template <typename T, typename Value>
int answer(T *to, Value value) {
  *to = T(value);
  return Success;
}

inline void trace(const std::string &event) {
  if (getSetting("MOCK_CUDA_TRACE", 0))
    std::fprintf(stderr, "mock: %s\n", event.c_str());
}

} // namespace mock

#endif // TENSORCORE_TEST_RUNTIME_INPUTS_MOCK_H

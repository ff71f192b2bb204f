//===- Call.h - Running a host function -----------------------------------===//
//
// A call runs its host function twice. The first run measures: it checks the
// arguments, and finds the results' shapes and the workspace's size. Only the
// second touches the device, so a call that is refused launches nothing.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_RUNTIME_CALL_H
#define TENSORCORE_RUNTIME_CALL_H

#include "Runtime/Device.h"
#include "tensorcore-c/Array.h"

#include "ABI/Limits.h"
#include <optional>

namespace mlir::tensorcore::runtime {

struct Call;
class Failures;
using HostFunction = void(Call *);

/// The name of a type, such as "f16" or "i32".
std::string getTypeName(TcElementType type);

struct Measurement {
  std::vector<std::vector<int64_t>> resultShapes;
  size_t workspaceBytes = 0;
  /// The max shared memory of any kernel that the call launches.
  int64_t sharedBytes = 0;
  /// Whether a launch would wait for the device.
  bool waits = false;
  /// Whether any kernel of the call can record a failure.
  bool hasChecks = false;
};

/// The arguments of `measure`. The last `resultCount` may be left out, and any
/// array may be null. Such arrays count as aligned like the workspace.
struct Query {
  const TcArray *arguments;
  size_t argumentCount, resultCount;
  bool resultsGiven;
};

/// Checks the arguments as a launch would, and needs no device. If `toPrepare`
/// is given, uploads its constants and prepares the kernels that the launch
/// would use.
Status measure(HostFunction *function, const Query &query,
               Measurement &measurement, Module *toPrepare = nullptr);

/// The caller's device memory for the temporaries of a call.
struct Workspace {
  void *data;
  size_t bytes;
};

/// Receives the id and the values of each `tc_host.observe`, after the
/// preceding launches have been enqueued. The values are valid until the
/// observer returns. A failure ends the call.
using Observer =
    std::function<Status(int64_t id, const std::vector<TcArray> &values)>;

/// The work that a kernel does. Host functions embed this struct, so its layout
/// is fixed.
struct KernelWork {
  /// The total size of the arrays that the kernel reads and writes.
  int64_t bytes;
  /// The shape of the kernel's GEMM, if it has one.
  int64_t batch, m, n, k;
  /// The peak rate of one SM with the GEMM's instruction.
  int64_t operationsPerCycle;

  double countOperations() const {
    return 2 * double(batch) * double(m) * double(n) * double(k);
  }
};

/// A kernel that has been enqueued.
struct Launch {
  std::string name;
  /// The source location of the op that the kernel implements.
  std::string location;
  int64_t blocks, threads, clusterSize;
  KernelWork work;
};

struct LaunchOptions {
  /// If there is no workspace, `allocate` provides one, or else the device
  /// does.
  std::optional<Workspace> workspace;
  Observer observer;
  /// Runs after each kernel is enqueued. A failure ends the call.
  std::function<Status(const Launch &)> afterLaunch = {};
  /// Runs once if the call needs a workspace, and may leave `memory` null.
  std::function<Status(size_t bytes, void *&memory)> allocate = {};
  /// The record in which kernels report failures. If this is null, a call whose
  /// kernels can fail waits for them and returns their failure.
  Failures *failures = nullptr;
  /// Whether to discard failures, for launches that are only timed.
  bool dropsFailures = false;
};

/// Checks `arguments`, and enqueues the kernels of `module` on `stream`.
Status launch(HostFunction *function, Device &device, Module &module,
              const TcArray *arguments, size_t argumentCount, void *stream,
              const LaunchOptions &options);

} // namespace mlir::tensorcore::runtime

#endif // TENSORCORE_RUNTIME_CALL_H

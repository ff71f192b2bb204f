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
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace mlir::tensorcore::runtime {

struct Call;
class Failures;
using HostFunction = void(Call *);

/// "f16", "i32" and so on.
std::string getTypeName(TcElementType type);

struct Measurement {
  std::vector<std::vector<int64_t>> resultShapes;
  size_t workspaceBytes = 0;
  /// The most that one of its kernels needs.
  int64_t sharedBytes = 0;
  /// Whether a launch would wait for the device.
  bool waits = false;
  /// Whether a kernel that it launches can fail.
  bool hasChecks = false;
};

/// The last `resultCount` arguments may be left out, and any array may be null.
/// Such arrays count as aligned like the workspace.
struct Query {
  const TcArray *arguments;
  size_t argumentCount, resultCount;
  bool resultsGiven;
};

/// Checks the arguments as a launch would, and needs no device. `toPrepare`
/// gets its constants, and readies the kernels that the launch would use.
Status measure(HostFunction *function, const Query &query,
               Measurement &measurement, Module *toPrepare = nullptr);

/// Device memory of the caller's, which holds a call's temporaries.
struct Workspace {
  void *data;
  size_t bytes;
};

/// Gets the id and the values of each `tc_host.observe`, after the launches
/// before it were enqueued. The values are valid until it returns. A failure
/// ends the call.
using Observer =
    std::function<Status(int64_t id, const std::vector<TcArray> &values)>;

/// What a kernel does. Host functions hold these, so the layout is fixed.
struct KernelWork {
  /// Of the arrays that it reads and writes.
  int64_t bytes;
  /// Of its product, if it has one.
  int64_t batch, m, n, k;
  /// Of one SM, at the peak of that product's instruction.
  int64_t operationsPerCycle;

  double countOperations() const {
    return 2 * double(batch) * double(m) * double(n) * double(k);
  }
};

/// A kernel that has been enqueued.
struct Launch {
  std::string name;
  /// Of the op that it serves.
  std::string place;
  int64_t blocks, threads, clusterSize;
  KernelWork work;
};

struct LaunchOptions {
  /// Without one, `allocate` or else the device lends it.
  std::optional<Workspace> workspace;
  Observer observer;
  /// Gets each kernel. A failure ends the call.
  std::function<Status(const Launch &)> afterLaunch = {};
  /// Asked once, if the call needs a workspace. It may leave `memory` null.
  std::function<Status(size_t bytes, void *&memory)> allocate = {};
  /// Where kernels report. Without it, a call whose kernels can fail waits for
  /// them and returns their failure.
  Failures *failures = nullptr;
  /// For launches that are only timed: nobody reads what they report.
  bool dropsFailures = false;
};

/// Checks `arguments`, and enqueues the kernels of `module` on `stream`.
Status launch(HostFunction *function, Device &device, Module &module,
              const TcArray *arguments, size_t argumentCount, void *stream,
              const LaunchOptions &options);

} // namespace mlir::tensorcore::runtime

#endif // TENSORCORE_RUNTIME_CALL_H

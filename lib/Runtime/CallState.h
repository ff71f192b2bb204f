//===- CallState.h - One run of a host function ---------------------------===//

#ifndef TENSORCORE_RUNTIME_CALLSTATE_H
#define TENSORCORE_RUNTIME_CALLSTATE_H

#include "Runtime/Footprint.h"
#include "Runtime/HostABI.h"
#include "Runtime/Temporaries.h"

#include <memory_resource>

namespace mlir::tensorcore::runtime {

/// An array argument that has passed its checks.
struct Binding {
  /// The first element, or null if the array is empty or has no memory yet.
  void *data = nullptr;
  bool written = false;
  bool empty = false;
  int64_t elementBytes = 0, rank = 0;
  /// The sizes, then the strides. `Call::layouts` owns them.
  int64_t *layout = nullptr;

  Footprint getFootprint() const {
    return {uintptr_t(data), elementBytes, rank, layout, layout + rank};
  }
};

/// The state that only the launching run of a host function has.
struct LaunchTarget {
  Device &device;
  Module &module;
  void *stream;
  const LaunchOptions &options;
  Failures &failures;
  /// If there is a batch, it takes the launches until the run has ended.
  std::unique_ptr<LaunchBatch> batch = nullptr;
};

/// The range of addresses that an argument spans.
struct Span {
  uintptr_t lowest, highest;
  size_t argument;
};

/// The sums over the launches that the measuring run has seen.
struct TotalWork {
  void add(const KernelWork &work) {
    ++launches;
    bytes += double(work.bytes);
    if (work.operationsPerCycle)
      cycles += work.countOperations() / double(work.operationsPerCycle);
  }

  int64_t launches = 0;
  /// The bytes that they move, and the cycles that one SM needs for their MMAs.
  double bytes = 0, cycles = 0;
};

struct Call {
  const TcArray *arguments;
  size_t argumentCount;
  /// Whether no launch follows, so that arrays may be null.
  bool query = false;
  /// The number of trailing results that a query leaves out.
  size_t omittedCount = 0;

  Module *toPrepare = nullptr;
  int64_t sharedBytes = 0;
  bool waits = false, hasChecks = false;
  TotalWork work = {};

  /// One binding for each argument, which the measuring run fills in.
  std::vector<Binding> bindings = {};
  std::pmr::monotonic_buffer_resource layouts = {};
  /// The spans of the arrays bound so far that are only read, and of the
  /// others.
  std::vector<Span> readSpans = {}, writtenSpans = {};
  Temporaries *temporaries = nullptr;
  /// The target is null during the measuring run.
  const LaunchTarget *target = nullptr;
  Status status = {};
};

/// What a placeholder stands for. Argument i is `FirstArgument + i`.
enum Placeholder : uint8_t { AllTemporaries, AllConstants, FirstArgument };

/// A fake address for memory that does not exist yet. It is aligned like a
/// workspace, and no two placeholders overlap.
void *getPlaceholder(int64_t which);

/// The number of elements, or nothing if a size is negative or there are
/// `kMaxElements` or more. The limit also applies to the nonzero sizes of an
/// empty array, as they determine its strides.
std::optional<int64_t> countElements(const int64_t *sizes, int64_t rank);

/// Formats sizes or strides, as in "[2, ?]".
std::string formatList(const int64_t *values, int64_t count);

} // namespace mlir::tensorcore::runtime

#endif // TENSORCORE_RUNTIME_CALLSTATE_H

//===- CallState.h - One run of a host function ---------------------------===//

#ifndef TENSORCORE_RUNTIME_CALLSTATE_H
#define TENSORCORE_RUNTIME_CALLSTATE_H

#include "Runtime/Footprint.h"
#include "Runtime/HostABI.h"
#include "Runtime/Temporaries.h"

#include <vector>

namespace mlir::tensorcore::runtime {

/// An array argument that has passed its checks.
struct Binding {
  /// Null if there is nothing to overlap.
  void *data = nullptr;
  bool written = false;
  int64_t elementBytes = 0;
  /// The sizes, then the strides.
  std::vector<int64_t> layout;

  Footprint getFootprint() const {
    auto rank = int64_t(layout.size() / 2);
    return {uintptr_t(data), elementBytes, rank, layout.data(),
            layout.data() + rank};
  }
};

/// What only the launching run has.
struct LaunchTarget {
  Device &device;
  Module &module;
  void *stream;
  const LaunchOptions &options;
  Failures &failures;
};

struct Call {
  const TcArray *arguments;
  size_t argumentCount;
  /// Whether no launch follows, so that arrays may be null.
  bool query = false;
  /// Results at the end that a query leaves out.
  size_t omittedCount = 0;

  Module *toPrepare = nullptr;
  int64_t sharedBytes = 0;
  bool waits = false, hasChecks = false;

  /// By argument. The measuring run fills them in.
  std::vector<Binding> bindings = {};
  Temporaries *temporaries = nullptr;
  /// Null while measuring.
  const LaunchTarget *target = nullptr;
  Status status = {};
};

/// What a placeholder stands for. Argument i is `FirstArgument + i`.
enum Placeholder : uint8_t { AllTemporaries, AllConstants, FirstArgument };

/// Stands for memory that does not exist yet. It is aligned like a workspace,
/// and overlaps no other placeholder's.
void *getPlaceholder(int64_t which);

/// Nothing if a size is negative, or if there are `kMaxElements` or more. That
/// goes for an empty array's other dimensions too, which make its strides.
std::optional<int64_t> countElements(const int64_t *sizes, int64_t rank);

/// "[2, ?]".
std::string formatList(const int64_t *values, int64_t count);

} // namespace mlir::tensorcore::runtime

#endif // TENSORCORE_RUNTIME_CALLSTATE_H

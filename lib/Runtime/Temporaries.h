//===- Temporaries.h - Allocates a call's temporaries ---------------------===//

#ifndef TENSORCORE_RUNTIME_TEMPORARIES_H
#define TENSORCORE_RUNTIME_TEMPORARIES_H

#include "Runtime/Call.h"

namespace mlir::tensorcore::runtime {

class Temporaries {
public:
  /// Places each temporary in the first gap of `workspace` that fits.
  explicit Temporaries(Workspace workspace) : workspace(workspace) {}
  /// Gives each temporary its own allocation on `device`.
  explicit Temporaries(Device &device) : device(&device) {}
  Temporaries(const Temporaries &) = delete;
  ~Temporaries();

  /// Gives its own allocation to each temporary that the workspace has no room
  /// for.
  void overflowTo(Device &other) { device = &other; }

  /// A request for 0 bytes gives null.
  Status allocate(size_t bytes, void *&memory);
  void release(void *memory);

  /// The peak number of workspace bytes in use.
  size_t getPeakBytes() const { return peakBytes; }

private:
  struct Block {
    char *begin, *end;
  };

  Workspace workspace = {};
  Device *device = nullptr;
  /// The live temporaries in the workspace, sorted by address, and the others.
  std::vector<Block> live;
  std::vector<void *> allocated;
  size_t peakBytes = 0;
};

} // namespace mlir::tensorcore::runtime

#endif // TENSORCORE_RUNTIME_TEMPORARIES_H

//===- Temporaries.h - Where a call's temporaries lie ---------------------===//

#ifndef TENSORCORE_RUNTIME_TEMPORARIES_H
#define TENSORCORE_RUNTIME_TEMPORARIES_H

#include "Runtime/Call.h"

#include <vector>

namespace mlir::tensorcore::runtime {

class Temporaries {
public:
  /// Each goes into the first gap of `workspace` that fits.
  explicit Temporaries(Workspace workspace) : workspace(workspace) {}
  /// Each is an allocation of its own.
  explicit Temporaries(Device &device) : device(&device) {}
  Temporaries(const Temporaries &) = delete;
  ~Temporaries();

  /// No bytes give null.
  Status allocate(size_t bytes, void *&memory);
  void release(void *memory);

  /// How much of the workspace was ever in use.
  size_t getPeakBytes() const { return peakBytes; }

private:
  struct Block {
    char *begin, *end;
  };

  Workspace workspace = {};
  Device *device = nullptr;
  /// In a workspace, they are sorted.
  std::vector<Block> live;
  size_t peakBytes = 0;
};

} // namespace mlir::tensorcore::runtime

#endif // TENSORCORE_RUNTIME_TEMPORARIES_H

//===- GlobalMemory.h - The device's allocations --------------------------===//

#ifndef TENSORCORE_SIMULATOR_GLOBALMEMORY_H
#define TENSORCORE_SIMULATOR_GLOBALMEMORY_H

#include "llvm/Support/Memory.h"

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>

namespace mlir::tensorcore::sim {

/// A device address is the host address of the same byte.
class GlobalMemory {
public:
  std::error_code allocate(size_t bytes, void *&memory);
  /// Returns the size of the allocation, or zero if there was none.
  uint64_t release(void *memory);

  /// Returns null unless one allocation holds the whole range.
  std::byte *find(uint64_t address, uint64_t bytes) const;

  /// Describes an address for an error message.
  std::string describe(uint64_t address) const;

private:
  struct Allocation {
    llvm::sys::OwningMemoryBlock mapping;
    std::byte *data;
    uint64_t bytes;
  };

  /// The allocation whose data or margins hold the address, if any.
  const Allocation *findNear(uint64_t address) const;

  /// The key is the address at which the mapping ends.
  std::map<uint64_t, Allocation> allocations;
};

} // namespace mlir::tensorcore::sim

#endif // TENSORCORE_SIMULATOR_GLOBALMEMORY_H

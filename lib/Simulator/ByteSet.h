//===- ByteSet.h - A set of addresses -------------------------------------===//

#ifndef TENSORCORE_SIMULATOR_BYTESET_H
#define TENSORCORE_SIMULATOR_BYTESET_H

#include "llvm/ADT/BitVector.h"
#include "llvm/ADT/DenseMap.h"

namespace mlir::tensorcore::sim {

/// An exact set of bytes. It takes a bit for each byte of the pages that it
/// touches, and next to nothing for the pages that one insertion covers.
class ByteSet {
public:
  void insert(uint64_t address, uint64_t bytes);
  void erase(uint64_t address, uint64_t bytes);
  void subtract(const ByteSet &other);

  bool overlaps(uint64_t address, uint64_t bytes) const;
  bool empty() const { return pages.empty(); }

private:
  /// A page that has no bits is wholly in the set.
  llvm::DenseMap<uint64_t, llvm::BitVector> pages;
};

} // namespace mlir::tensorcore::sim

#endif // TENSORCORE_SIMULATOR_BYTESET_H

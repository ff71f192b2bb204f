//===- SubtileReader.h - From global memory to an epilogue ----------------===//

#ifndef TENSORCORE_CONVERSION_TILETONVVM_SUBTILEREADER_H
#define TENSORCORE_CONVERSION_TILETONVVM_SUBTILEREADER_H

#include "Conversion/TileToNVVM/SubtileWriter.h"

#include <deque>

namespace mlir::tensorcore::tile {

/// Brings one auxiliary input of a store to the lanes that hold the matching
/// accumulators. A lane's own elements are too scattered for coalesced loads,
/// so the warp loads whole rows ahead and redistributes them in a staging
/// buffer.
class SubtileReader {
public:
  SubtileReader(Thread &t, StoreOp op, const StagedArray &input)
      : t(t), op(op), input(input) {}

  /// The number of registers that one `fetch` occupies.
  int64_t getWords() const {
    return countVectors() * kVectorBytes / kWordBytes;
  }

  /// Starts to load the subtile at `at`.
  void fetch(BasicCoord<Int> at);

  /// Returns the lane's elements of the oldest fetched subtile, in the order of
  /// `layout`. `buffer` must be free before the call, and is free after it.
  SmallVector<Value> take(Value buffer, const Layout &layout);

private:
  struct Fetched {
    BasicCoord<Int> at;
    SmallVector<Value> vectors;
  };

  int64_t countVectors() const;
  BasicCoord<Int> getVectorCoord(int64_t index) const;
  Int startsInside(BasicCoord<Int> at);
  Value locate(BasicCoord<Int> at, int64_t width);
  void copyElements(Value buffer, BasicCoord<Int> at);

  Thread &t;
  StoreOp op;
  StagedArray input;
  std::deque<Fetched> fetched;
};

} // namespace mlir::tensorcore::tile

#endif // TENSORCORE_CONVERSION_TILETONVVM_SUBTILEREADER_H

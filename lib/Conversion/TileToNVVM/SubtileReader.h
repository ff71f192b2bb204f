//===- SubtileReader.h - From global memory to an epilogue ----------------===//

#ifndef TENSORCORE_CONVERSION_TILETONVVM_SUBTILEREADER_H
#define TENSORCORE_CONVERSION_TILETONVVM_SUBTILEREADER_H

#include "Conversion/TileToNVVM/SubtileWriter.h"

#include <deque>

namespace mlir::tensorcore::tile {

/// Brings one of a store's inputs to the lanes that hold the matching sums. A
/// lane's own elements lie too far apart to load, so whole rows are loaded
/// ahead, and change hands in a staging buffer.
class SubtileReader {
public:
  SubtileReader(Thread &t, StoreOp op, const StagedArray &input)
      : t(t), op(op), input(input) {}

  /// The registers that `fetch` takes.
  int64_t getWords() const {
    return countVectors() * kVectorBytes / kWordBytes;
  }

  /// Starts to load the piece at `at`.
  void fetch(BasicCoord<Int> at);

  /// The lane's elements of the oldest piece, as `layout` orders them. The warp
  /// must be done with `buffer`, and is so again afterwards.
  SmallVector<Value> take(Value buffer, const Layout &layout);

private:
  struct Fetched {
    BasicCoord<Int> at;
    SmallVector<Value> vectors;
  };

  int64_t countVectors() const;
  BasicCoord<Int> getVectorPlace(int64_t index) const;
  Value locate(BasicCoord<Int> at, int64_t width);
  void copyElements(Value buffer, BasicCoord<Int> at);

  Thread &t;
  StoreOp op;
  StagedArray input;
  std::deque<Fetched> fetched;
};

} // namespace mlir::tensorcore::tile

#endif // TENSORCORE_CONVERSION_TILETONVVM_SUBTILEREADER_H

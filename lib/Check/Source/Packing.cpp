//===- Packing.cpp - What `linalg.pack` and `unpack` compute --------------===//

#include "Check/Source/Interpreter.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::source;

Array source::evaluatePacking(Environment &environment, linalg::PackOp op) {
  Array plain = environment.get(op.getSource());
  Indices sizes = environment.get(op.getDest()).sizes;
  Estimate padding = op.getPaddingValue()
                         ? environment.getScalar(op.getPaddingValue())
                         : Estimate::getUnknown();
  size_t rank = plain.sizes.size();
  ArrayRef<int64_t> outer = op.getOuterDimsPerm(), tiled = op.getInnerDimsPos();
  return environment.store.make(sizes, [=](ArrayRef<int64_t> at) {
    Indices from(rank);
    for (size_t dim : llvm::seq(rank))
      from[outer.empty() ? dim : outer[dim]] = at[dim];
    for (auto [tile, dim] : llvm::enumerate(tiled))
      from[dim] = from[dim] * sizes[rank + tile] + at[rank + tile];
    return llvm::equal(from, plain.sizes, std::less()) ? plain.get(from)
                                                       : padding;
  });
}

Array source::evaluatePacking(Environment &environment, linalg::UnPackOp op) {
  Array packed = environment.get(op.getSource());
  ArrayRef<int64_t> outer = op.getOuterDimsPerm(), tiled = op.getInnerDimsPos();
  return environment.store.make(
      environment.get(op.getDest()).sizes, [=](ArrayRef<int64_t> at) {
        Indices tiles(at), from(at);
        for (int64_t dim : tiled) {
          int64_t size = packed.sizes[from.size()];
          from.push_back(at[dim] % size);
          tiles[dim] /= size;
        }
        for (size_t dim : llvm::seq(at.size()))
          from[dim] = tiles[outer.empty() ? dim : outer[dim]];
        return packed.get(from);
      });
}

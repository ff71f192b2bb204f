//===- ArrayOps.cpp - What scans, scatters and sorts share ----------------===//

#include "Kernels/Simt/ArrayOps.h"
#include "Builder/Linalg.h"
#include "Builder/Views.h"
#include "Dialect/Host/IR/Host.h"
#include "Dialect/TensorCore/IR/TensorCore.h"
#include "Dialect/Tile/IR/Tile.h"
#include <numeric>

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::simt;

LogicalResult simt::requireSizes(ImplicitLocOpBuilder &b, Value array,
                                 Value like, ArrayRef<int64_t> dims) {
  for (auto [own, dim] : llvm::enumerate(dims)) {
    Int size = getSize(b, array, int64_t(own)), wanted = getSize(b, like, dim);
    if (failed(
            emitRequire(b, size == wanted,
                        "an operand has a size of {}, but another makes it {}",
                        {size, wanted})))
      return failure();
  }
  return success();
}

SmallVector<Value> simt::emitRegion(ImplicitLocOpBuilder &b, Operation *op,
                                    ArrayRef<Value> arguments) {
  Block &block = op->getRegion(0).front();
  return Body(block, block.back().getOperands()).emit(b, arguments, {});
}

static SmallVector<Value> widen(ArrayRef<Int> indices) {
  return llvm::map_to_vector(indices,
                             [](Int index) -> Value { return index.cast(64); });
}

SmallVector<Value> simt::getRun(ImplicitLocOpBuilder &b, Value memref,
                                ArrayRef<Int> at, int64_t count, Value end,
                                bool isWhole) {
  return tile::GetOp::create(
             b, SmallVector<Type>(count, getElementTypeOrSelf(memref)), memref,
             widen(at), count > 1 ? end : Value(), isWhole)
      .getResults();
}

void simt::putRun(ImplicitLocOpBuilder &b, ValueRange elements, Value memref,
                  ArrayRef<Int> at, Value end) {
  tile::PutOp::create(b, elements, memref, widen(at),
                      elements.size() > 1 ? end : Value());
}

void simt::issueTogether(ImplicitLocOpBuilder &b,
                         ArrayRef<SmallVector<Value>> runs) {
  for (ArrayRef<Value> run : runs)
    run.front().getDefiningOp()->moveBefore(b.getBlock(),
                                            b.getInsertionPoint());
}

int64_t simt::getRunLength(Value memref, Int size) {
  int64_t length = kVectorBytes / getStoredBytes(memref.getType());
  return int64_t(llvm::bit_ceil(uint64_t(
      std::clamp<int64_t>(size.getConstant().value_or(length), 1, length))));
}

void simt::emitByAlignment(ImplicitLocOpBuilder &b, Operation *op, Int threads,
                           ValueRange arrays, int64_t runLength,
                           function_ref<void(bool)> emit) {
  // With one block for each SM, registers are plentiful.
  int64_t few = getTarget(op).card.smCount * kThreads;
  if (runLength == 1 || threads.getConstant().value_or(INT64_MAX) <= few)
    return emit(false);
  Int areWhole(b, 1, /*bits=*/1);
  for (Value array : arrays) {
    int64_t bytes = getStoredBytes(array.getType());
    Int starts = getAddress(b, array);
    for (int64_t dim : llvm::seq(getRank(array) - 1))
      if (getSize(b, array, dim).getConstant() != 1)
        starts = starts | getStride(b, array, dim) * bytes;
    areWhole = areWhole & (getStride(b, array, -1) == 1) &
               (starts % std::gcd(kVectorBytes, runLength * bytes) == 0) &
               (getSize(b, array, -1) % runLength == 0);
  }
  emitIf(b, areWhole, [&] { emit(true); }, [&] { emit(false); });
}

std::string simt::describeSize(Int size) {
  return size.getConstant() ? std::to_string(*size.getConstant()) : "?";
}

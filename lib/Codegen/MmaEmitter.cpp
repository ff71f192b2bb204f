//===- MmaEmitter.cpp - Issuing a schedule's MMAs -------------------------===//

#include "Codegen/MmaEmitter.h"
#include "Hardware/Sparsity.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::tile;

FragmentType MmaEmitter::getAccumulatorType(int64_t columns) const {
  return FragmentType::get(b.getContext(), schedule.tile.row, columns,
                           getType(b.getContext(), mma.accumulate),
                           schedule.warps.row, schedule.warps.column,
                           mma.getWarps());
}

OperandType MmaEmitter::getOperandType(bool isA, int64_t rows,
                                       Type element) const {
  return OperandType::get(b.getContext(), rows,
                          mma.getKBlock() / (isA && mma.sparse ? 2 : 1),
                          element, schedule.warps.row, schedule.warps.column,
                          isA, mma.usesTensorCores());
}

Value MmaEmitter::issue(const MmaOperands &in, Value accumulator,
                        Value accumulate) const {
  if (!mma.readsShared())
    return MmaOp::create(b, in.a[0], in.b, accumulator,
                         mma.sparse ? in.metadata[0] : Value(),
                         /*upper=*/mma.sparse && in.k % sparsity::kBlockK != 0);
  if (isa<BufferType>(in.a[0].getType()))
    return MmaAsyncOp::create(b, in.a[0], in.b, accumulator, accumulate,
                              in.metadata, in.aMNMajor, in.bMNMajor,
                              in.depth ? b.getI32IntegerAttr(int(in.depth))
                                       : IntegerAttr());
  return MmaAsyncRSOp::create(b, accumulator, in.a, in.b, in.k, accumulate,
                              in.bMNMajor);
}

Value MmaEmitter::wait(Value accumulator, int pending) const {
  return mma.isAsync() ? MmaWaitOp::create(b, accumulator, pending)
                       : accumulator;
}

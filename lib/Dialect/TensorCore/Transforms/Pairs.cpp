//===- Pairs.cpp - Two products of one left factor ------------------------===//

#include "tensorcore/Dialect/TensorCore/Transforms/Pairs.h"

#include "Matrices.h"
#include "tensorcore/Dialect/TensorCore/Transforms/Finish.h"
#include "tensorcore/Dialect/TensorCore/Transforms/Schedule.h"
#include "tensorcore/Dialect/TensorCore/Transforms/Structured.h"

using namespace mlir;
using namespace mlir::tensorcore;

bool tensorcore::runsPaired(GemmOp gemm, Value paired) {
  auto op = cast<ContractionOp>(*gemm);
  Pins pins(op);
  if (!op.hasPureBufferSemantics() || !multipliesIn16Bits(op) ||
      !getTarget(op).chip->has(Feature::Wgmma) ||
      pins.instruction.value_or(InstructionKind::Wgmma) !=
          InstructionKind::Wgmma ||
      pins.load.value_or(CopyKind::TMA) != CopyKind::TMA)
    return false;
  // Each fills half of the rows of one tile.
  MemRefType b = getBufferType(op.getB());
  SmallVector<int64_t> strides = b.getStridesAndOffset().first;
  auto isUsable = [&](Value factor) {
    Matrix matrix = describeFactor(factor, getBufferType(factor),
                                   op.getTransposeB(), /*mayTranspose=*/true,
                                   /*needsKMajor=*/false);
    return matrix.kMajor && matrix.aligned;
  };
  return strides == getBufferType(paired).getStridesAndOffset().first &&
         isUsable(op.getB()) && isUsable(paired);
}

bool tensorcore::affordsPair(Problem problem, int64_t workspaceLimit) {
  problem.matrices[int(Operand::B)].halves = 2;
  return problem.getRepackBytes(Operand::A) +
             problem.getRepackBytes(Operand::B) <=
         workspaceLimit;
}

void tensorcore::expandPair(GemmOp gemm) {
  auto op = cast<ContractionOp>(*gemm);
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Value sums =
      allocateLike(b, op.getC(), getSizes(b, op.getC()), op.getSumType());
  auto first = cast<GemmOp>(*copyOnto(b, op, sums));
  first.getBMutable().set(gemm.getPairedB());
  first.getCMutable().set(sums);
  first.getPairedBMutable().clear();
  cast<ContractionOp>(*first).dropFinish();

  // The epilogue's arguments stay in their order.
  SmallVector<ElementInput> extras = op.getElementInputs();
  extras.insert(
      extras.begin(),
      {getOutput(cast<ContractionOp>(*first)),
       b.getMultiDimIdentityMap(cast<ShapedType>(sums.getType()).getRank())});
  gemm.getPairedBMutable().clear();
  op.setFinish(op.getDestinations(), extras);
  b.setInsertionPointAfter(op);
  deallocate(b, sums);
}

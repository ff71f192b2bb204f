//===- CompressConstants.cpp - Sparse instructions for 2:4 weights --------===//

#include "Analysis/SparseConstants.h"
#include "Dialect/TensorCore/IR/Explain.h"
#include "Dialect/TensorCore/IR/Prologue.h"
#include "Dialect/TensorCore/Transforms/Passes.h"

namespace mlir::tensorcore {
#define GEN_PASS_DEF_COMPRESSCONSTANTSPASS
#include "Dialect/TensorCore/Transforms/Passes.h.inc"
} // namespace mlir::tensorcore

using namespace mlir;
using namespace mlir::tensorcore;

static bool hasSparseInstruction(GemmOp op) {
  ElementType kind =
      getTypeClass(*getHardwareType(getElementTypeOrSelf(op.getA())));
  return llvm::any_of(
      getInstructions(*getTarget(op).chip), [&](const Mma *instruction) {
        return instruction->sparse && instruction->multiply == kind;
      });
}

/// Whether `op` has no operand or attribute that requires dense operands.
static bool mayBecomeSparse(ContractionOp op) {
  return !op.isSparse() && !op.getScheduleAttr() && !Prologue::get(op) &&
         !op.hasBlockScales() && !op.getPairedB() &&
         op.getMmaType(op.getA()) == getElementTypeOrSelf(op.getA()) &&
         llvm::all_of(op.getLoops().back(),
                      [](OperandDim k) { return k.getSize() > 0; });
}

static void compressConstant(GemmOp op) {
  if (!mayBecomeSparse(op) || !hasSparseInstruction(op))
    return;
  for (bool isB : {true, false}) {
    OpOperand &operand = isB ? op.getBMutable() : op.getAMutable();
    Value dense = operand.get();
    auto constant = SparseConstant::get(dense, isB ? op.getTransposeB()
                                                   : !op.getTransposeA());
    if (!constant)
      continue;
    if (std::optional<Coord> at = constant->findDenseGroup()) {
      explain(op, "sparsity",
              "{0} stays dense: it is not 2:4 at {1} = {2}, K = {3}",
              isB ? "b" : "a", isB ? "N" : "M", at->row, at->column);
      continue;
    }
    explain(op, "sparsity", "{0} is a 2:4 constant, compressed when compiling",
            isB ? "b" : "a");
    ImplicitLocOpBuilder b(op.getLoc(), op);
    auto [values, metadata] = constant->compress(b);
    operand.set(values);
    (isB ? op.getSparseBMutable() : op.getSparseAMutable()).assign(metadata);
    isB ? op.setTransposeB(true) : op.setTransposeA(false);
    return ConstantArray::eraseIfUnused(dense);
  }
}

namespace {
struct CompressConstants
    : tensorcore::impl::CompressConstantsPassBase<CompressConstants> {
  void runOnOperation() override {
    SmallVector<GemmOp> ops;
    getOperation().walk([&](GemmOp op) { ops.push_back(op); });
    llvm::for_each(ops, compressConstant);
  }
};
} // namespace

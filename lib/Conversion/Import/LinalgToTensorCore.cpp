//===- LinalgToTensorCore.cpp - Raises what front ends emit ---------------===//

#include "Builder/SourceOps.h"
#include "Conversion/Import/SumOfProducts.h"
#include "Conversion/Passes.h"

namespace mlir::tensorcore {
#define GEN_PASS_DEF_LINALGTOTENSORCOREPASS
#include "Conversion/Passes.h.inc"
} // namespace mlir::tensorcore

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::raising;

/// Whether `op` reuses its inputs as a GEMM does. A matrix-vector product is
/// memory-bound, like any reduction.
static bool wantsTensorCores(linalg::LinalgOp op) {
  if (op.getNumDpsInputs() < 2 || op.getNumDpsInits() != 1)
    return false;
  if (isa<linalg::ConvolutionOpInterface>(*op) ||
      linalg::isaConvolutionOpInterface(op))
    return op.payloadUsesValueFromOperand(op.getDpsInputOperand(1));
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  FailureOr<linalg::ContractionDimensions> dims =
      linalg::inferContractionDims({maps[0], maps[1], maps.back()});
  return succeeded(dims) && !dims->m.empty() && !dims->n.empty() &&
         !dims->k.empty();
}

/// Raises `op` and returns an empty string, or returns why it cannot.
static std::string raiseToTensorCore(linalg::LinalgOp op) {
  std::optional<SumOfProducts> sum = SumOfProducts::match(op);
  if (!sum)
    return "its body is not a sum of products of two widened inputs";
  if (!sum->outputMap.isProjectedPermutation() ||
      sum->outputMap.getNumResults() == op.getNumLoops())
    return "its result is not indexed by some of its loops";
  if (llvm::is_contained(op.getDpsInputs(), sum->output) &&
      op.hasPureBufferSemantics())
    return "its result is one of its inputs";
  return llvm::all_of(sum->operands,
                      [](const Operand &operand) {
                        return operand.map.isProjectedPermutation(
                            /*allowZeroInResults=*/true);
                      })
             ? raiseContraction(*sum)
             : raiseConvolution(*sum);
}

namespace {
struct LinalgToTensorCore
    : tensorcore::impl::LinalgToTensorCorePassBase<LinalgToTensorCore> {
  using Base::Base;

  void runOnOperation() override {
    // Raising erases only the op and earlier ops, so the list stays valid.
    for (linalg::LinalgOp op : collectHostOps<linalg::LinalgOp>(
             getOperation(), [&](linalg::LinalgOp op) {
               return op.getNumReductionLoops() > 0 &&
                      isSelected(op, selectedOnly);
             })) {
      op = expandZeroPoints(op);
      std::string reason = raiseToTensorCore(op);
      if (!reason.empty() && wantsTensorCores(op))
        emitRemark(op.getLoc())
            << getSourceName(op) << " stays a SIMT reduction, which is "
            << "many times slower than tensor cores, as " << reason;
    }
  }
};
} // namespace

//===- Normalize.cpp - The first stage ------------------------------------===//

#include "Dialect/TensorCore/Transforms/Normalize/Normalize.h"
#include "Analysis/CarriedValues.h"
#include "Builder/ArrayTypes.h"
#include "Builder/SourceOps.h"
#include "Dialect/Host/IR/Host.h"
#include "Dialect/Simt/IR/Simt.h"
#include "Dialect/TensorCore/IR/TensorCore.h"
#include "Dialect/TensorCore/Transforms/Normalize/Simplify.h"
#include "Dialect/TensorCore/Transforms/Passes.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"

namespace mlir::tensorcore {
#define GEN_PASS_DEF_NORMALIZEPASS
#define GEN_PASS_DEF_SPLITCOMPLEXPASS
#include "Dialect/TensorCore/Transforms/Passes.h.inc"
} // namespace mlir::tensorcore

using namespace mlir;
using namespace mlir::tensorcore;

/// The work of most passes grows with the square of a rank, or faster.
static WalkResult checkRanks(Operation *op) {
  constexpr int64_t kMaxRank = 48;
  for (TypeRange types :
       {TypeRange(op->getOperands()), TypeRange(op->getResults())})
    for (Type type : types)
      if (auto array = dyn_cast<ShapedType>(type);
          array && array.hasRank() && array.getRank() > kMaxRank)
        return emitError(op->getLoc(), "an array has a rank of ")
               << array.getRank() << ", and the limit is " << kMaxRank;
  return WalkResult::advance();
}

void tensorcore::convertElementwiseOps(Operation *root) {
  // MLIR's pass folds first, which makes a dynamic constant of `x ^ x`.
  RewritePatternSet patterns(root->getContext());
  linalg::populateElementwiseToLinalgConversionPatterns(patterns);
  walkAndApplyPatterns(root, std::move(patterns));
}

/// Checks the scalars that the host passes on, before their types change.
static LogicalResult checkScalars(func::FuncOp function) {
  for (BlockArgument argument : function.getArguments())
    if (!isa<ShapedType>(argument.getType()) &&
        failed(checkArgumentType(argument.getLoc(), argument.getType())))
      return failure();
  for (Operation *op : listHostOps(function))
    if (isa<scf::ForOp, scf::WhileOp>(op) &&
        llvm::any_of(
            llvm::concat<Value>(ValueRange(op->getOperands()),
                                ValueRange(op->getResults())),
            [](Value each) { return isa<BaseMemRefType>(each.getType()); }))
      return emitRefusal(op) << "with a memref among the values that it "
                                "carries, which may be tensors and scalars";
  return success();
}

static LogicalResult checkElementTypes(Operation *op) {
  for (TypeRange types :
       {TypeRange(op->getOperands()), TypeRange(op->getResults())})
    for (Type type : types)
      if (isa<TensorType>(type) &&
          (!isa<RankedTensorType>(type) ||
           !getArrayElementType(getElementTypeOrSelf(type))))
        return emitRefusal(op)
               << "for " << type << "; an array has a rank, and holds "
               << kElementTypeNames;
  return success();
}

/// Leaves arrays of real numbers, and scalars that the host computes.
static LogicalResult reduceToArrays(func::FuncOp function) {
  decomposeTensorOps(function);
  convertElementwiseOps(function);
  splitRankReducingSlices(function);
  flattenBranches(function);
  evaluateOnHost(function);
  function.walk(decomposeFromElements);
  if (failed(splitComplexValues(function)))
    return failure();
  placeDeviceScalars(function);
  return success();
}

/// Lists the functions of one block. Bufferization refuses the others.
static SmallVector<func::FuncOp> listDefinitions(ModuleOp module) {
  return llvm::filter_to_vector(
      llvm::to_vector(module.getOps<func::FuncOp>()),
      [](func::FuncOp function) { return function.getBody().hasOneBlock(); });
}

namespace {
struct Normalize : tensorcore::impl::NormalizePassBase<Normalize> {
  void runOnOperation() override {
    if (getOperation().walk(checkRanks).wasInterrupted())
      return signalPassFailure();
    SmallVector<func::FuncOp> functions = listDefinitions(getOperation());
    if (failed(lowerGlobals(getOperation())) ||
        !llvm::all_of(functions,
                      [](func::FuncOp function) {
                        return succeeded(checkScalars(function)) &&
                               succeeded(reduceToArrays(function));
                      }) ||
        failed(convertElementTypes(getOperation())))
      return signalPassFailure();
    for (func::FuncOp function : functions) {
      resolveSizes(function);
      function.walk(splitNegativePad);
      function.walk(splitPartialWrites);
      simplify(function);
      if (!llvm::all_of(listHostOps(function), [](Operation *op) {
            return succeeded(checkElementTypes(op));
          }))
        return signalPassFailure();
    }
  }
};

struct SplitComplex : tensorcore::impl::SplitComplexPassBase<SplitComplex> {
  void runOnOperation() override {
    for (func::FuncOp function : listDefinitions(getOperation())) {
      decomposeTensorOps(function);
      function.walk(decomposeFromElements);
      if (failed(splitComplexValues(function)))
        return signalPassFailure();
    }
  }
};
} // namespace

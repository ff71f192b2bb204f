//===- HostFunction.cpp - What both forms of host functions share ---------===//

#include "Conversion/Host/HostFunction.h"

#include "Analysis/Aliases.h"
#include "Builder/ArrayTypes.h"
#include "Builder/Types.h"
#include "Dialect/Host/IR/Host.h"
#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Transforms/CSE.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;
using namespace mlir::tensorcore;

void tensorcore::simplifyHostCode(Operation *function,
                                  RewritePatternSet patterns) {
  (void)applyPatternsGreedily(function, std::move(patterns));
  IRRewriter rewriter(function->getContext());
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, function);
}

void tensorcore::expandArithmetic(Operation *function) {
  RewritePatternSet expansions(function->getContext());
  populateAffineToStdConversionPatterns(expansions);
  arith::populateCeilFloorDivExpandOpsPatterns(expansions);
  simplifyHostCode(function, std::move(expansions));
}

DenseSet<Value> tensorcore::findWrittenBuffers(func::FuncOp function) {
  DenseSet<Value> outputs, written;
  function.walk([&](host::LaunchOp launch) {
    outputs.insert_range(launch.getOutputs());
  });
  auto consider = [&](Value buffer) {
    if (isa<MemRefType>(buffer.getType()) &&
        llvm::any_of(getAliases(buffer),
                     [&](Value alias) { return outputs.contains(alias); }))
      written.insert(buffer);
  };
  llvm::for_each(function.getArguments(), consider);
  function.walk([&](memref::GetGlobalOp constant) { consider(constant); });
  return written;
}

FailureOr<ConstantData>
tensorcore::readConstant(memref::GetGlobalOp op, bool written,
                         SymbolTableCollection &symbols) {
  auto global =
      symbols.lookupNearestSymbolFrom<memref::GlobalOp>(op, op.getNameAttr());
  auto value = dyn_cast_if_present<ElementsAttr>(global.getInitialValueAttr());
  if (!value)
    return emitError(op.getLoc(), "a global needs an initial value; pass this "
                                  "as an argument");
  if (written && global.getConstant())
    return emitError(op.getLoc(), "a constant cannot be written");
  std::optional<std::string> bytes = serializeConstant(value);
  if (!bytes)
    return emitError(op.getLoc(),
                     "a constant must be dense, or a dense_resource whose "
                     "data is in the file and has the constant's size");
  auto size = int64_t(bytes->size());
  int64_t total = value.getNumElements() * getStoredBytes(op.getType());
  return ConstantData{std::move(*bytes), size ? total / size : 0,
                      !global.getConstant()};
}

void tensorcore::eraseUnusedGlobals(ModuleOp module) {
  SymbolTableCollection tables;
  SymbolUserMap users(tables, module);
  for (auto global :
       llvm::make_early_inc_range(module.getOps<memref::GlobalOp>()))
    if (users.useEmpty(global))
      global.erase();
}

//===- HostToLLVM.cpp - Host functions ------------------------------------===//

#include "Analysis/CarriedValues.h"
#include "Builder/Division.h"
#include "Builder/Real.h"
#include "Conversion/Host/ControlFlow.h"
#include "Conversion/Host/HostOps.h"
#include "Conversion/Passes.h"
#include "Dialect/Host/IR/Host.h"
#include "Dialect/Tile/IR/Tile.h"
#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/MemRefToLLVM/MemRefToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Rewrite/PatternApplicator.h"

namespace mlir::tensorcore {
#define GEN_PASS_DEF_HOSTTOLLVMPASS
#include "Conversion/Passes.h.inc"
} // namespace mlir::tensorcore

using namespace mlir;
using namespace mlir::tensorcore;

std::string tensorcore::getHostFunctionName(StringRef name) {
  // `$` escapes what a symbol cannot hold, so different names stay different.
  std::string symbol = "tensorcore_";
  for (char c : name)
    symbol += llvm::isAlnum(c) || c == '_'
                  ? std::string(1, c)
                  : "$" + llvm::toHex(StringRef(&c, 1));
  return symbol;
}

/// A CPU traps on a division by zero, and on one that overflows. This guard
/// refuses the call instead, and the function continues with a divisor of 1.
static void requireDivision(Operation *op) {
  ImplicitLocOpBuilder b(op->getLoc(), op);
  Int defined(b, guardDivision(b, op));
  if (defined.getConstant() != 1)
    host::RequireOp::create(b, defined, "a division is by zero, or overflows",
                            ValueRange());
}

/// Not every host can narrow an f64 to 16 bits directly. Going through f32
/// gives the same result if the f32 is rounded to odd.
static void narrowThroughF32(arith::TruncFOp op) {
  if (!op.getIn().getType().isF64() || op.getType().isF32())
    return;
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Real exact(b, op.getIn());
  Real nearest(b, arith::TruncFOp::create(b, b.getF32Type(), exact));
  Real back(b, arith::ExtFOp::create(b, b.getF64Type(), Value(nearest)));
  Int bits = nearest.getBits();
  Int odd = (bits - ((exact < back) ^ (exact < 0)).cast(32)) | 1;
  op.getInMutable().assign(
      nearest.fromBits(((exact < back) | (back < exact)).select(odd, bits)));
}

/// Lowers each branch and loop, from the last to the first. Lowering one moves
/// the rest of its block to a new block, so the forward order would be
/// quadratic.
static void lowerBranches(LLVM::LLVMFuncOp host) {
  RewritePatternSet patterns(host.getContext());
  populateSCFToControlFlowConversionPatterns(patterns);
  FrozenRewritePatternSet frozen(std::move(patterns));
  PatternApplicator applicator(frozen);
  applicator.applyDefaultCostModel();
  PatternRewriter rewriter(host.getContext());
  SmallVector<Operation *> branches;
  host.walk([&](Operation *op) {
    if (isControlFlow(op))
      branches.push_back(op);
  });
  for (Operation *branch : llvm::reverse(branches))
    (void)applicator.matchAndRewrite(branch, rewriter);
}

/// Lowers the arithmetic, the branches and the memref descriptors.
static LogicalResult lowerUpstreamOps(LLVM::LLVMFuncOp host,
                                      const LLVMTypeConverter &converter) {
  MLIRContext *context = host.getContext();
  simplifyHostCode(host, RewritePatternSet(context));
  host.walk(narrowThroughF32);

  lowerBranches(host);
  RewritePatternSet patterns(context);
  cf::populateControlFlowToLLVMConversionPatterns(converter, patterns);
  arith::populateArithToLLVMConversionPatterns(converter, patterns);
  populateFinalizeMemRefToLLVMConversionPatterns(converter, patterns);
  if (failed(applyFullConversion(host, LLVMConversionTarget(*context),
                                 std::move(patterns))))
    return failure();
  // Casts cancel, and descriptors dissolve into their fields.
  simplifyHostCode(host, RewritePatternSet(context));
  return success();
}

static LogicalResult lowerHostFunction(func::FuncOp source,
                                       SymbolTable &symbols,
                                       const LLVMTypeConverter &converter) {
  if (failed(checkHostFunction(source)))
    return failure();
  ImplicitLocOpBuilder b(source.getLoc(), source);
  std::string name = getHostFunctionName(source.getName());
  // Callers find the host function by name, so it cannot be renamed.
  if (symbols.lookup(name))
    return b.emitError("the host function's name, '") << name << "', is taken";
  auto host = LLVM::LLVMFuncOp::create(
      b, name,
      LLVM::LLVMFunctionType::get(LLVM::LLVMVoidType::get(b.getContext()),
                                  LLVM::LLVMPointerType::get(b.getContext())));
  symbols.insert(host);
  Block *body = host.addEntryBlock(b);

  RuntimeCalls runtime(b, symbols, host);
  expandViews(source);
  expandArithmetic(source);
  expandForLoops(source);
  source.walk([](Operation *op) {
    if (isIntegerDivision(op))
      requireDivision(op);
  });
  guardControlFlow(source, b, runtime);
  if (failed(lowerHostOps(source, b, runtime, converter))) {
    source.erase();
    return failure();
  }
  source.front().getTerminator()->erase();
  body->getOperations().splice(body->end(), source.front().getOperations());
  source.erase();
  b.setInsertionPointToEnd(body);
  LLVM::ReturnOp::create(b, ValueRange());
  return lowerUpstreamOps(host, converter);
}

namespace {
struct HostToLLVM : tensorcore::impl::HostToLLVMPassBase<HostToLLVM> {
  void runOnOperation() override {
    LLVMTypeConverter converter(&getContext());
    converter.addConversion([](tile::TensorMapType type) {
      return LLVM::LLVMPointerType::get(type.getContext());
    });
    // To the host, an address in global memory is only a number.
    converter.addTypeAttributeConversion([](BaseMemRefType type, Attribute) {
      return IntegerAttr::get(IntegerType::get(type.getContext(), 64), 0);
    });

    SymbolTable symbols(getOperation());
    // Remove all sources from the symbol table first, since one may have the
    // name that another's host function needs.
    auto sources = llvm::to_vector(getOperation().getOps<func::FuncOp>());
    for (func::FuncOp source : sources)
      symbols.remove(source);
    for (func::FuncOp source : sources)
      if (failed(lowerHostFunction(source, symbols, converter)))
        return signalPassFailure();
    eraseUnusedGlobals(getOperation());
  }
};
} // namespace

//===- Bufferize.cpp - The calling convention -----------------------------===//

#include "mlir/Dialect/Bufferization/IR/BufferizableOpInterface.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Bufferization/Transforms/Passes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"
#include "tensorcore/Dialect/TensorCore/Transforms/Passes.h"

namespace mlir::tensorcore {
#define GEN_PASS_DEF_BUFFERIZEPASS
#include "tensorcore/Dialect/TensorCore/Transforms/Passes.h.inc"
} // namespace mlir::tensorcore

using namespace mlir;
using namespace mlir::bufferization;
using namespace mlir::tensorcore;

/// Makes the op that computes `value` write straight into `buffer`.
static LogicalResult computeInto(Value value, Value buffer) {
  auto gemm = value.getDefiningOp<GemmOp>();
  if (!gemm || gemm.getC().getDefiningOp<ToTensorOp>())
    return failure();
  OpBuilder builder(gemm);
  gemm.getCMutable().set(ToTensorOp::create(builder, gemm.getLoc(),
                                            value.getType(), buffer,
                                            /*restrict=*/true,
                                            /*writable=*/true));
  return success();
}

static LogicalResult appendResultBuffers(func::FuncOp function) {
  OpBuilder builder(function);
  for (BlockArgument argument : function.getArguments())
    if (isa<TensorType>(argument.getType()))
      function.setArgAttr(argument.getArgNumber(),
                          BufferizationDialect::kWritableAttrName,
                          builder.getBoolAttr(false));

  Operation *terminator = function.front().getTerminator();
  builder.setInsertionPoint(terminator);
  for (Value value : terminator->getOperands()) {
    auto tensor = dyn_cast<RankedTensorType>(value.getType());
    if (!tensor || !MemRefType::isValidElementType(tensor.getElementType()))
      return emitError(terminator->getLoc(), "cannot return ")
             << value.getType() << "; a compiled function returns tensors";
    if (failed(function.insertArgument(
            function.getNumArguments(),
            MemRefType::get(tensor.getShape(), tensor.getElementType()), {},
            value.getLoc())))
      return failure();
    Value buffer = function.getArguments().back();
    // The copy folds away once the value is computed in place.
    (void)computeInto(value, buffer);
    MaterializeInDestinationOp::create(builder, terminator->getLoc(),
                                       TypeRange(), value, buffer,
                                       /*restrict=*/false, /*writable=*/true);
  }
  terminator->setOperands({});
  return function.eraseResults(BitVector(function.getNumResults(), true));
}

/// Rejects what `one-shot-bufferize` would drop in silence, or report without
/// naming it.
static LogicalResult checkTensors(Operation *op) {
  for (Type type : op->getOperandTypes()) {
    auto tensor = dyn_cast<RankedTensorType>(type);
    if (!tensor)
      continue;
    if (tensor.getEncoding())
      return emitError(op->getLoc())
             << type << " has an encoding, but tensors are dense and row-major";
    if (!isa<BufferizableOpInterface>(op))
      return emitError(op->getLoc())
             << "'" << op->getName() << "' cannot be compiled for the GPU";
  }
  return success();
}

namespace {
struct Bufferize : tensorcore::impl::BufferizePassBase<Bufferize> {
  LogicalResult prepare(func::FuncOp function) {
    if (function.isExternal())
      return emitError(function.getLoc(), "'")
             << function.getName() << "' has no body to compile";
    if (!llvm::hasSingleElement(function.getBody()))
      return emitError(function.getLoc(),
                       "a compiled function has a body of one block");
    if (!SymbolTable::symbolKnownUseEmpty(function, getOperation()))
      return emitError(function.getLoc(), "calls to '")
             << function.getName() << "' must be inlined first";
    if (function
            .walk([](Operation *op) { return WalkResult(checkTensors(op)); })
            .wasInterrupted())
      return failure();
    return appendResultBuffers(function);
  }

  WalkResult checkPlace(GemmOp op) {
    auto function = op->getParentOfType<func::FuncOp>();
    if (function && function->getParentOp() == getOperation())
      return WalkResult::advance();
    return emitError(op.getLoc(),
                     "the op must be in a func.func of the outermost module");
  }

  void runOnOperation() override {
    if (getOperation()
            .walk([&](GemmOp op) { return checkPlace(op); })
            .wasInterrupted())
      return signalPassFailure();
    for (auto function : getOperation().getOps<func::FuncOp>())
      if (failed(prepare(function)))
        return signalPassFailure();

    OneShotBufferizePassOptions options;
    options.bufferizeFunctionBoundaries = true;
    options.functionBoundaryTypeConversion = LayoutMapOption::IdentityLayoutMap;
    OpPassManager passes(ModuleOp::getOperationName());
    passes.addPass(createOneShotBufferizePass(options));
    passes.addPass(createCanonicalizerPass());
    if (failed(runPipeline(passes, getOperation())))
      signalPassFailure();
  }
};
} // namespace

//===- Bufferize.cpp - The calling convention -----------------------------===//

#include "Dialect/TensorCore/Transforms/Bufferization/Bufferize.h"
#include "Builder/Linalg.h"
#include "Builder/SourceOps.h"
#include "Dialect/Host/IR/Host.h"
#include "Dialect/TensorCore/Transforms/Normalize/Normalize.h"
#include "Dialect/TensorCore/Transforms/Normalize/Simplify.h"
#include "Dialect/TensorCore/Transforms/Passes.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Bufferization/IR/BufferizableOpInterface.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CSE.h"
#include "mlir/Transforms/RegionUtils.h"

namespace mlir::tensorcore {
#define GEN_PASS_DEF_BUFFERIZEPASS
#include "Dialect/TensorCore/Transforms/Passes.h.inc"
} // namespace mlir::tensorcore

using namespace mlir;
using namespace mlir::bufferization;
using namespace mlir::tensorcore;

static Value claimResult(ImplicitLocOpBuilder &b, BlockArgument buffer,
                         ArrayRef<OpFoldResult> sizes) {
  auto type = cast<MemRefType>(buffer.getType());
  if (type.hasStaticShape())
    return buffer;
  SmallVector<Value> dynamic;
  for (auto [dim, size] : llvm::enumerate(sizes))
    if (type.isDynamicDim(dim))
      dynamic.push_back(getValueOrCreateConstantIndexOp(b, b.getLoc(), size));
  return host::ResultOp::create(b, type, buffer, dynamic);
}

/// Applies `reshape` to `sizes`, at the builder's insertion point. That point
/// is before the reshape, so this fails if the new sizes cannot be computed
/// there.
static LogicalResult followReshape(ImplicitLocOpBuilder &b, Operation *reshape,
                                   SmallVector<OpFoldResult> &sizes) {
  if (auto collapse = dyn_cast<memref::CollapseShapeOp>(reshape)) {
    sizes = llvm::map_to_vector(
        collapse.getReassociationIndices(), [&](ArrayRef<int64_t> group) {
          return multiplySizes(b,
                               ArrayRef(sizes).slice(group[0], group.size()));
        });
  } else if (auto expand = dyn_cast<memref::ExpandShapeOp>(reshape)) {
    sizes = expand.getMixedOutputShape();
    IRRewriter rewriter(b.getContext());
    return moveValueDefinitions(rewriter, expand.getOutputShape(),
                                &*b.getInsertionPoint());
  }
  return success();
}

/// If `value` is a whole temporary or a reshape of one, replaces the temporary
/// with `buffer`, so that its producer writes the function's result directly.
static LogicalResult computeInto(Value value, BlockArgument buffer) {
  SmallVector<Operation *> reshapes;
  while (isa_and_present<memref::CastOp, memref::CollapseShapeOp,
                         memref::ExpandShapeOp>(value.getDefiningOp())) {
    reshapes.push_back(value.getDefiningOp());
    value = reshapes.back()->getOperand(0);
  }
  auto alloc = value.getDefiningOp<memref::AllocOp>();
  if (!alloc || !alloc.getType().getLayout().isIdentity() ||
      alloc.getType().getMemorySpace())
    return failure();

  ImplicitLocOpBuilder b(alloc.getLoc(), alloc);
  SmallVector<OpFoldResult> own = alloc.getMixedSizes(), sizes = own;
  for (Operation *reshape : llvm::reverse(reshapes))
    if (failed(followReshape(b, reshape, sizes)))
      return failure();
  Value result = claimResult(b, buffer, sizes);
  if (!reshapes.empty()) {
    SmallVector<OpFoldResult> strides;
    for (size_t dim : llvm::seq(own.size()))
      strides.push_back(multiplySizes(b, ArrayRef(own).drop_front(dim + 1)));
    result = memref::ReinterpretCastOp::create(b, alloc.getType(), result,
                                               b.getIndexAttr(0), own, strides);
  }
  alloc.replaceAllUsesWith(result);
  alloc.erase();
  return success();
}

static LogicalResult appendResultBuffers(func::FuncOp function) {
  Operation *terminator = function.front().getTerminator();
  for (OpOperand &returned : terminator->getOpOperands()) {
    Value value = returned.get();
    auto type = cast<MemRefType>(value.getType());
    NamedAttrList attributes;
    if (Attribute seen = function.getResultAttr(
            returned.getOperandNumber(), TensorCoreDialect::kElementTypeName))
      attributes.set(TensorCoreDialect::kElementTypeName, seen);
    if (failed(function.insertArgument(
            function.getNumArguments(),
            MemRefType::get(type.getShape(), type.getElementType()),
            DictionaryAttr::get(function.getContext(), attributes),
            value.getLoc())))
      return failure();
    BlockArgument buffer = function.getArguments().back();
    if (succeeded(computeInto(value, buffer)))
      continue;
    ImplicitLocOpBuilder b(terminator->getLoc(), terminator);
    memref::CopyOp::create(
        b, value,
        claimResult(b, buffer, memref::getMixedSizes(b, b.getLoc(), value)));
  }
  terminator->setOperands({});
  return function.eraseResults(BitVector(function.getNumResults(), true));
}

/// Rejects the tensors that `one-shot-bufferize` would mishandle silently, or
/// would report without naming the op.
static LogicalResult checkTensors(Operation *op) {
  for (Type type : op->getOperandTypes()) {
    auto tensor = dyn_cast<RankedTensorType>(type);
    if (!tensor)
      continue;
    if (tensor.getEncoding())
      return emitError(op->getLoc())
             << type << " has an encoding, but tensors are dense and row-major";
    if (!isa<BufferizableOpInterface>(op))
      return emitRefusal(op) << "for the GPU";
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
    for (Type type : function.getResultTypes())
      if (!isa<RankedTensorType>(type) ||
          !MemRefType::isValidElementType(getElementTypeOrSelf(type)))
        return emitError(function.front().getTerminator()->getLoc(),
                         "cannot return ")
               << type << "; a compiled function returns tensors";
    for (BlockArgument argument : function.getArguments())
      if (isa<TensorType>(argument.getType()))
        function.setArgAttr(argument.getArgNumber(),
                            BufferizationDialect::kWritableAttrName,
                            BoolAttr::get(&getContext(), false));
    return success();
  }

  WalkResult checkParent(ScheduledOp op) {
    auto function = op->getParentOfType<func::FuncOp>();
    if (function && function->getParentOp() == getOperation())
      return WalkResult::advance();
    return emitError(op.getLoc(),
                     "the op must be in a func.func of the outermost module");
  }

  LogicalResult bufferize() {
    if (getOperation()
            .walk([&](ScheduledOp op) { return checkParent(op); })
            .wasInterrupted())
      return failure();
    convertElementwiseOps(getOperation());
    auto functions = llvm::to_vector(getOperation().getOps<func::FuncOp>());
    for (func::FuncOp function : functions)
      if (failed(prepare(function)) || failed(insertOverlapGuards(function)))
        return failure();

    if (failed(bufferizeOneShot(getOperation())))
      return failure();
    for (func::FuncOp function : functions) {
      // Guards come first, because folding may remove a cast or a reshape that
      // needs a check.
      insertGuards(function);
      simplify(function);
      separateIterations(function);
      if (failed(appendResultBuffers(function)))
        return failure();
      // After CSE, an in-place update of a slice is visibly a copy onto itself,
      // which folds away.
      IRRewriter rewriter(function);
      DominanceInfo dominance;
      eliminateCommonSubExpressions(rewriter, dominance, function);
      simplify(function);
      eraseRepeatedGuards(function);
    }
    return success();
  }

  void runOnOperation() override {
    if (failed(bufferize()))
      signalPassFailure();
  }
};
} // namespace

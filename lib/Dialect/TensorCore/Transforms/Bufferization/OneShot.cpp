//===- OneShot.cpp - MLIR's bufferizer, within its limits -----------------===//

#include "Dialect/TensorCore/Transforms/Bufferization/Bufferize.h"

#include "Analysis/Aliases.h"
#include "Analysis/CarriedValues.h"
#include "Builder/Linalg.h"
#include "Dialect/TensorCore/IR/TensorCore.h"
#include "Dialect/TensorCore/Transforms/Fusion/Fusion.h"
#include "Dialect/TensorCore/Transforms/Normalize/Normalize.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Bufferization/Transforms/OneShotAnalysis.h"
#include "mlir/Dialect/Bufferization/Transforms/OneShotModuleBufferize.h"
#include "mlir/Dialect/Bufferization/Transforms/Transforms.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::bufferization;
using namespace mlir::tensorcore;

/// An op whose reduction loop is empty leaves its `outs` as it was, even if its
/// body ignores it. A dead use in the body makes the bufferizer keep it.
static void readOutsOfReduction(linalg::LinalgOp op) {
  auto b = ImplicitLocOpBuilder::atBlockBegin(op.getLoc(), op.getBlock());
  for (OpOperand &init : op.getDpsInitsMutable())
    if (!op.payloadUsesValueFromOperand(&init) &&
        getUnusedDimsBitVector(op.getMatchingIndexingMap(&init)).any()) {
      Value old = op.getMatchingBlockArgument(&init);
      UnrealizedConversionCastOp::create(b, old.getType(), old);
    }
}

/// The time of the bufferizer's analysis grows with the fourth power of the
/// number of tensors that may share a buffer. This cuts each chain of
/// destinations after a few links, and continues with a new tensor in the same
/// buffer. The bufferizer copies that buffer only if an older tensor in it is
/// still needed.
static void cutLongChains(func::FuncOp function) {
  constexpr int64_t kMaxLinks = 16;
  DenseMap<Value, int64_t> links;
  function.walk([&](DestinationStyleOpInterface op) {
    for (OpResult result : op->getResults()) {
      auto type = dyn_cast<RankedTensorType>(result.getType());
      int64_t count = links.lookup(op.getTiedOpOperand(result)->get()) + 1;
      links[result] = count;
      if (!type || count < kMaxLinks)
        continue;
      ImplicitLocOpBuilder b(op.getLoc(), op.getContext());
      b.setInsertionPointAfter(op);
      auto buffer = ToBufferOp::create(
          b, MemRefType::get(type.getShape(), type.getElementType()), result);
      result.replaceAllUsesExcept(ToTensorOp::create(b, type, buffer,
                                                     /*restrict=*/true,
                                                     /*writable=*/true),
                                  buffer);
    }
  });
}

/// Copies the tensors that may lie in the memref that `write` overwrites, and
/// that are read afterward. The bufferizer sees no conflict with a memref.
static void keepOldElements(MaterializeInDestinationOp write) {
  if (!isa<MemRefType>(write.getDest().getType()))
    return;
  SetVector<Value> aliases;
  for (Operation *user : write.getDest().getUsers())
    if (auto view = dyn_cast<ToTensorOp>(user))
      aliases.insert(view);
  BufferizationOptions options;
  AnalysisState state(options);
  Block *block = write->getBlock();
  auto isLater = [&](OpOperand &use) {
    Operation *user = block->findAncestorOpInBlock(*use.getOwner());
    return user && write->isBeforeInBlock(user);
  };
  for (size_t next = 0; next < aliases.size(); ++next) {
    Value tensor = aliases[next];
    Operation *maker = tensor.getDefiningOp();
    if (!maker || maker->getBlock() != block || write->isBeforeInBlock(maker))
      continue;
    for (OpOperand &use : tensor.getUses())
      if (!isLater(use))
        for (AliasingValue alias : state.getAliasingValues(use))
          aliases.insert(alias.value);
    if (tensor == write.getSource() || llvm::none_of(tensor.getUses(), isLater))
      continue;
    OpBuilder b(write);
    tensor.replaceUsesWithIf(
        AllocTensorOp::create(b, write.getLoc(),
                              cast<RankedTensorType>(tensor.getType()),
                              /*dynamicSizes=*/ValueRange(), /*copy=*/tensor),
        isLater);
  }
}

/// Whether `array` is what `write` overwrites, and nothing else reads that.
static bool isOnlyOld(Value array, MaterializeInDestinationOp write) {
  auto old = fusion::skipReshapes(array).getDefiningOp<ToTensorOp>();
  return old && old.getBuffer() == write.getDest() && old.getWritable() &&
         old->hasOneUse() && array.hasOneUse() &&
         llvm::hasNItems(write.getDest().getUses(), 2);
}

/// Makes an extra of `op` its destination, as for a gradient that accumulates.
static void accumulateInPlace(ContractionOp op,
                              MaterializeInDestinationOp write) {
  auto extras = zipMaps(op.getExtras(), op.getExtraMapsAttr());
  auto *old = llvm::find_if(extras, [&](ElementInput extra) {
    return isOnlyOld(extra.first, write) && extra.second.isIdentity() &&
           extra.first.getType() == op.getC().getType();
  });
  if (old == extras.end() || op->getNumResults() != 1 ||
      op.readsDestination() || op.getScheduleAttr())
    return;
  Block &body = op.getEpilogue().front();
  unsigned number = op.getRhsOperands().size() + (old - extras.begin());
  body.getArgument(number).replaceAllUsesWith(body.getArguments().back());
  body.eraseArgument(number);
  Value destination = old->first;
  extras.erase(old);
  op.setEpilogueOperands(destination, extras);
}

/// Lets an op write over its input, if `write` copies the result there. SIMT
/// ops fuse with that copy, unless later ops read their result.
static void updateInPlace(MaterializeInDestinationOp write) {
  Operation *maker = fusion::skipReshapes(write.getSource()).getDefiningOp();
  if (!maker || maker->getBlock() != write->getBlock())
    return;
  if (auto contraction = dyn_cast<ContractionOp>(maker))
    return accumulateInPlace(contraction, write);
  if (!isElementwise(maker) ||
      (maker->hasOneUse() && write.getSource().hasOneUse()))
    return;
  auto op = cast<linalg::LinalgOp>(maker);
  OpOperand *init = op.getDpsInitOperand(0);
  for (OpOperand *input : op.getDpsInputOperands())
    if (isOnlyOld(input->get(), write) &&
        input->get().getType() == init->get().getType() &&
        op.getMatchingIndexingMap(input).isIdentity() &&
        op.getMatchingIndexingMap(init).isIdentity())
      init->set(input->get());
}

static Value copyToTemporary(ImplicitLocOpBuilder &b, Value view, Type type) {
  Value copy =
      allocateLike(b, view, getSizes(b, view), getElementTypeOrSelf(view));
  memref::CopyOp::create(b, view, copy);
  return b.createOrFold<memref::CastOp>(type, copy);
}

/// Replaces a cast to a row-major buffer with a copy. The bufferizer casts a
/// slice whenever the types do not rule that layout out, and with dynamic sizes
/// they seldom do.
static void copyUnlessRowMajor(memref::CastOp op) {
  auto from = dyn_cast<MemRefType>(op.getSource().getType());
  auto to = dyn_cast<MemRefType>(op.getType());
  if (!from || !to || from.getLayout().isIdentity() ||
      !to.getLayout().isIdentity() || to.hasStaticShape())
    return;
  ImplicitLocOpBuilder b(op.getLoc(), op);
  replaceWithOutputs(op, copyToTemporary(b, op.getSource(), to));
}

/// Copies one operand of the block's terminator that may be a temporary of the
/// block's previous run. Returns false if there is none.
static bool copyOldTemporary(Block &block) {
  for (BlockArgument argument : block.getArguments()) {
    if (!isa<MemRefType>(argument.getType()) ||
        llvm::none_of(findBuffers(argument), [&](Value buffer) {
          return block.getParent()->isAncestor(buffer.getParentRegion());
        }))
      continue;
    SetVector<Value> aliases = getAliases(argument);
    for (OpOperand &passed : block.back().getOpOperands())
      if (aliases.contains(passed.get())) {
        ImplicitLocOpBuilder b(block.getParentOp()->getLoc(), &block.back());
        passed.set(copyToTemporary(b, passed.get(), passed.get().getType()));
        return true;
      }
  }
  return false;
}

void tensorcore::separateIterations(func::FuncOp function) {
  function.walk([](Block *block) {
    if (isControlFlow(block->getParentOp()))
      while (copyOldTemporary(*block))
        ;
  });
}

LogicalResult tensorcore::bufferizeOneShot(ModuleOp module) {
  auto functions = llvm::to_vector(module.getOps<func::FuncOp>());
  for (func::FuncOp function : functions) {
    joinRankReducingSlices(function);
    function.walk(readOutsOfReduction);
    function.walk(updateInPlace);
    function.walk(keepOldElements);
    cutLongChains(function);
  }
  DenseSet<Operation *> fromSource;
  module.walk([&](memref::CastOp op) { fromSource.insert(op); });

  OneShotBufferizationOptions options;
  options.bufferizeFunctionBoundaries = true;
  options.allowReturnAllocsFromLoops = true;
  options.setFunctionBoundaryTypeConversion(LayoutMapOption::IdentityLayoutMap);
  IRRewriter rewriter(module.getContext());
  BufferizationState state;
  if (failed(eliminateEmptyTensors(rewriter, module)) ||
      failed(runOneShotModuleBufferize(module, options, state)))
    return failure();

  for (func::FuncOp function : functions) {
    function.walk([&](memref::CastOp op) {
      if (!fromSource.contains(op))
        copyUnlessRowMajor(op);
    });
    splitRankReducingSlices(function);
  }
  return success();
}

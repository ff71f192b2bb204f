//===- AbsorbViews.cpp - Absorbing transposes into strides ----------------===//

#include "Dialect/Host/IR/Effects.h"
#include "Dialect/TensorCore/IR/Explain.h"
#include "Dialect/TensorCore/Transforms/Fusion/Fusion.h"
#include "Dialect/TensorCore/Transforms/Passes.h"
#include "Support/Source.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::tensorcore {
#define GEN_PASS_DEF_ABSORBVIEWSPASS
#include "Dialect/TensorCore/Transforms/Passes.h.inc"
} // namespace mlir::tensorcore

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::fusion;

/// If `temporary` is used only by `copy` and by a scheduled op in the same
/// block, returns that op's use.
static OpOperand *findOtherUse(Value temporary, Operation *copy) {
  if (!temporary.getDefiningOp<memref::AllocOp>() || !temporary.hasNUses(2))
    return nullptr;
  for (OpOperand &use : temporary.getUses())
    if (isa<ScheduledOp>(use.getOwner()) &&
        use.getOwner()->getBlock() == copy->getBlock())
      return &use;
  return nullptr;
}

/// Gives `use` the view of `array` whose dimensions `map` lists. It keeps the
/// operand's static sizes, which an op needs for its heads or its channels.
static void setView(OpOperand &use, Value array, AffineMap map) {
  ImplicitLocOpBuilder b(use.getOwner()->getLoc(), use.getOwner());
  Value view = permute(
      b, array,
      llvm::map_to_vector(llvm::seq(map.getNumResults()), [&](unsigned dim) {
        return int64_t(map.getDimPosition(dim));
      }));
  auto type = cast<MemRefType>(view.getType());
  SmallVector<int64_t> shape(type.getShape());
  for (auto [dim, size] : llvm::enumerate(shape))
    size = getStaticSize({{view, int64_t(dim)}, {use.get(), int64_t(dim)}});
  use.set(b.createOrFold<memref::CastOp>(
      MemRefType(MemRefType::Builder(type).setShape(shape)), view));
}

/// Makes the op that reads the result of `copy` read a view of its source, and
/// returns that op or null. This never adds work: repacking an operand whose
/// rows are not contiguous is the same copy.
static Operation *absorbIntoReader(linalg::LinalgOp copy, AffineMap map) {
  Value source = copy->getOperand(0);
  OpOperand *use = findOtherUse(copy->getOperand(1), copy);
  auto op = use ? cast<ScheduledOp>(use->getOwner()) : nullptr;
  if (!op || use->getOperandNumber() >= op.getNumMmaOperands() ||
      op->isBeforeInBlock(copy) || host::isWrittenBetween(source, copy, op) ||
      llvm::any_of(op.getDpsInits(),
                   [&](Value init) { return host::mayOverlap(init, source); }))
    return nullptr;
  setView(*use, source, inversePermutation(map));
  return op;
}

static Operation *absorbIntoWriter(linalg::LinalgOp copy, AffineMap map) {
  Value target = copy->getOperand(1);
  OpOperand *use = findOtherUse(copy->getOperand(0), copy);
  auto op = use ? cast<ScheduledOp>(use->getOwner()) : nullptr;
  if (!op || op.getNumDpsInits() > 1 || !op.isDpsInit(use) ||
      readsOperand(*use) || copy->isBeforeInBlock(op) ||
      host::isWrittenBetween(op->getOperands(), op, copy) ||
      llvm::any_of(op->getOperands(), [&](Value input) {
        return host::mayOverlap(input, target);
      }))
    return nullptr;
  AffineExpr contiguous =
      getAffineDimExpr(map.getNumDims() - 1, map.getContext());
  if (!op.writesAnyOrder() &&
      *map.getResultPosition(contiguous) + 2 < map.getNumDims())
    return nullptr;
  op->moveBefore(copy);
  setView(*use, target, map);
  return op;
}

namespace {
struct AbsorbViews : tensorcore::impl::AbsorbViewsPassBase<AbsorbViews> {
  void runOnOperation() override {
    for (auto copy : collectHostOps<linalg::LinalgOp>(getOperation(), isCopy)) {
      AffineMap map = getInputMap(copy, copy.getDpsInputOperand(0));
      if (!copy.hasPureBufferSemantics() || !map.isPermutation() ||
          map.isIdentity() ||
          !llvm::all_of(copy->getOperandTypes(), [](Type type) {
            return cast<MemRefType>(type).isStrided();
          }))
        continue;
      Operation *op = absorbIntoReader(copy, map);
      if (!op && !(op = absorbIntoWriter(copy, map)))
        continue;
      explain(op, "fused", "the transpose at {0}, as strides",
              formatLocation(copy.getLoc()));
      copy->erase();
    }
  }
};
} // namespace

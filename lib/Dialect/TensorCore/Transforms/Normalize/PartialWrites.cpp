//===- PartialWrites.cpp - Ops that write only part of `outs` -------------===//
//
// MLIR assumes that an op whose body ignores its `outs` overwrites all of it.
// That is false for an op that writes one row, every other element, or a
// diagonal.
//
//===----------------------------------------------------------------------===//

#include "Builder/Linalg.h"
#include "Dialect/TensorCore/Transforms/Normalize/Normalize.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::tensorcore;

namespace {
/// An index of the form `loop * step + offset`, where `loop` may be 0.
struct Progression {
  static std::optional<Progression> match(AffineExpr index) {
    if (auto constant = dyn_cast<AffineConstantExpr>(index))
      return Progression{getAffineConstantExpr(0, index.getContext()), 1,
                         constant.getValue()};
    int64_t offset = takeConstant(index, AffineExprKind::Add).value_or(0);
    int64_t step = takeConstant(index, AffineExprKind::Mul).value_or(1);
    if (!isa<AffineDimExpr>(index) || step < 1 || offset < 0)
      return std::nullopt;
    return Progression{index, step, offset};
  }

  AffineExpr loop;
  int64_t step, offset;

private:
  /// If `index` is `x <kind> constant`, sets it to `x` and returns the
  /// constant.
  static std::optional<int64_t> takeConstant(AffineExpr &index,
                                             AffineExprKind kind) {
    auto binary = dyn_cast<AffineBinaryOpExpr>(index);
    if (index.getKind() != kind || !isa<AffineConstantExpr>(binary.getRHS()))
      return std::nullopt;
    index = binary.getLHS();
    return cast<AffineConstantExpr>(binary.getRHS()).getValue();
  }
};
} // namespace

/// Makes `op` write `part` through `map`, instead of `init`. `restore` then
/// takes the written part and returns the whole array.
static void redirect(ImplicitLocOpBuilder &b, linalg::GenericOp op,
                     OpOperand &init, Value part, AffineMap map,
                     function_ref<Value(Value)> restore) {
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  maps[init.getOperandNumber()] = map;
  op.setIndexingMapsAttr(b.getAffineMapArrayAttr(maps));
  init.set(part);
  b.setInsertionPointAfter(op);
  if (isa<MemRefType>(part.getType()))
    return (void)restore(part);
  OpResult result = op.getTiedOpResult(&init);
  SmallVector<OpOperand *> uses(llvm::make_pointer_range(result.getUses()));
  result.setType(part.getType());
  Value whole = restore(result);
  for (OpOperand *use : uses)
    use->set(whole);
}

/// Makes `op` write a slice, so that the map of `init` has only loops, and
/// zeros for dimensions of size 1. Indices that no slice can express stay, and
/// lowering rejects them.
static void writeSlice(linalg::GenericOp op, OpOperand &init) {
  AffineMap map = op.getMatchingIndexingMap(&init);
  Value whole = init.get();
  ArrayRef<int64_t> shape = cast<ShapedType>(whole.getType()).getShape();
  if (llvm::equal(map.getResults(), shape, [](AffineExpr index, int64_t size) {
        return isa<AffineDimExpr>(index) || (index == 0 && size == 1);
      }))
    return;
  auto runs = llvm::map_to_vector(map.getResults(), Progression::match);
  if (!llvm::all_of(runs, [](auto run) { return run.has_value(); }))
    return;

  ImplicitLocOpBuilder b(op.getLoc(), op);
  SmallVector<OpFoldResult> offsets, sizes = getSizes(b, whole), steps;
  SmallVector<AffineExpr> indices;
  for (auto [run, index, size] :
       llvm::zip_equal(runs, map.getResults(), sizes)) {
    offsets.push_back(b.getIndexAttr(run->offset));
    steps.push_back(b.getIndexAttr(run->step));
    indices.push_back(run->loop);
    if (!isa<AffineDimExpr>(index))
      size = run->loop == 0 ? b.getIndexAttr(1) : getLoopSize(b, op, run->loop);
  }
  map = AffineMap::get(map.getNumDims(), 0, indices, b.getContext());
  if (isa<MemRefType>(whole.getType()))
    return redirect(b, op, init,
                    memref::SubViewOp::create(b, whole, offsets, sizes, steps),
                    map, [&](Value) { return whole; });
  redirect(b, op, init,
           tensor::ExtractSliceOp::create(b, whole, offsets, sizes, steps), map,
           [&](Value written) -> Value {
             return tensor::InsertSliceOp::create(b, written, whole, offsets,
                                                  sizes, steps);
           });
}

/// Makes `op` write a diagonal through a temporary, so that no loop occurs
/// twice in the map of `init`.
static void writeDiagonal(linalg::GenericOp op, OpOperand &init) {
  AffineMap map = op.getMatchingIndexingMap(&init);
  if (map.isProjectedPermutation(/*allowZeroInResults=*/true) ||
      !llvm::all_of(map.getResults(),
                    llvm::IsaPred<AffineDimExpr, AffineConstantExpr>))
    return;
  // The diagonal keeps the first dimension that each index occurs in.
  SmallVector<unsigned> kept, onDiagonal;
  for (auto [dim, index] : llvm::enumerate(map.getResults())) {
    unsigned first =
        llvm::find(map.getResults(), index) - map.getResults().begin();
    if (first == dim)
      kept.push_back(first);
    onDiagonal.push_back(llvm::find(kept, first) - kept.begin());
  }
  if (kept.size() == onDiagonal.size())
    return;

  ImplicitLocOpBuilder b(op.getLoc(), op);
  Value whole = init.get();
  AffineMap take = AffineMap::getMultiDimMapWithTargets(onDiagonal.size(), kept,
                                                        b.getContext());
  AffineMap spread = AffineMap::getMultiDimMapWithTargets(
      kept.size(), onDiagonal, b.getContext());
  Value part = allocateLike(
      b, whole, applyPermutationMap<OpFoldResult>(take, getSizes(b, whole)),
      getElementTypeOrSelf(whole));
  part = getOutput(buildGeneric(
      b, {{whole, spread}}, {part, b.getMultiDimIdentityMap(kept.size())},
      [](ImplicitLocOpBuilder &, ValueRange elements) { return elements[0]; }));

  auto choose = [&](ImplicitLocOpBuilder &b, ValueRange elements) -> Value {
    Int written(b, 1, /*bits=*/1);
    for (auto [dim, source] : llvm::enumerate(onDiagonal))
      if (dim != kept[source])
        written =
            written & (getLoopIndex(b, dim) == getLoopIndex(b, kept[source]));
    return arith::SelectOp::create(b, written, elements[0], elements[1]);
  };
  redirect(b, op, init, part, take.compose(map), [&](Value written) {
    AffineMap all = b.getMultiDimIdentityMap(onDiagonal.size());
    return getOutput(buildGeneric(b, {{written, take}}, {whole, all}, choose));
  });
}

void tensorcore::splitPartialWrites(linalg::GenericOp op) {
  for (OpOperand &init : op.getDpsInitsMutable()) {
    if (!isa<RankedTensorType, MemRefType>(init.get().getType()))
      continue;
    writeSlice(op, init);
    writeDiagonal(op, init);
  }
}

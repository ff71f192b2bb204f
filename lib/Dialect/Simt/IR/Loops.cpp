//===- Loops.cpp - The loops of an op that can share a kernel -------------===//

#include "Dialect/Simt/IR/Loops.h"

#include "Analysis/Aliases.h"
#include "Analysis/Alignment.h"
#include "Analysis/Combiner.h"
#include "Builder/Linalg.h"
#include "Dialect/Simt/IR/Simt.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::simt;

/// Adds a product to `sum`. It wraps only for an index that is out of bounds,
/// which the op's kernel refuses.
static void addProduct(int64_t &sum, int64_t x, int64_t y) {
  sum = int64_t(uint64_t(sum) + uint64_t(x) * uint64_t(y));
}

static bool addTerms(AffineExpr expr, int64_t scale,
                     MutableArrayRef<int64_t> terms) {
  if (auto loop = dyn_cast<AffineDimExpr>(expr)) {
    addProduct(terms[loop.getPosition()], scale, 1);
    return true;
  }
  if (auto constant = dyn_cast<AffineConstantExpr>(expr)) {
    addProduct(terms.back(), scale, constant.getValue());
    return true;
  }
  auto binary = dyn_cast<AffineBinaryOpExpr>(expr);
  if (expr.getKind() == AffineExprKind::Add)
    return addTerms(binary.getLHS(), scale, terms) &&
           addTerms(binary.getRHS(), scale, terms);
  if (expr.getKind() != AffineExprKind::Mul ||
      !isa<AffineConstantExpr>(binary.getRHS()))
    return false;
  int64_t product = 0;
  addProduct(product, scale,
             cast<AffineConstantExpr>(binary.getRHS()).getValue());
  return addTerms(binary.getLHS(), product, terms);
}

std::optional<SmallVector<int64_t>> simt::getLinearTerms(AffineExpr expr,
                                                         unsigned loops) {
  SmallVector<int64_t> terms(loops + 1);
  return addTerms(expr, 1, terms) ? std::optional(terms) : std::nullopt;
}

//===----------------------------------------------------------------------===//
// Accesses
//===----------------------------------------------------------------------===//

Access Access::through(AffineMap map, ArrayRef<int64_t> sizes) const {
  Access moved{base, isSymbolic, offset, SmallVector<int64_t>(sizes.size())};
  for (auto [expr, stride] : llvm::zip_equal(map.getResults(), strides)) {
    SmallVector<int64_t> terms = *getLinearTerms(expr, sizes.size());
    addProduct(moved.offset, stride, terms.back());
    for (auto [loop, size] : llvm::enumerate(sizes))
      addProduct(moved.strides[loop], stride, size == 1 ? 0 : terms[loop]);
  }
  return moved;
}

SmallVector<unsigned> Access::sortLoops() const {
  auto loops =
      llvm::filter_to_vector(llvm::seq<unsigned>(strides.size()),
                             [&](unsigned loop) { return strides[loop] != 0; });
  llvm::sort(loops, [&](unsigned x, unsigned y) {
    return std::pair(llvm::AbsoluteValue(strides[x]), x) <
           std::pair(llvm::AbsoluteValue(strides[y]), y);
  });
  return loops;
}

/// Whether each of `groups` has at most one dimension of `longer` whose size is
/// not 1.
static bool differByUnitDims(ArrayRef<ReassociationIndices> groups,
                             MemRefType longer) {
  return llvm::all_of(groups, [&](ArrayRef<int64_t> group) {
    return llvm::count_if(group, [&](int64_t dim) {
             return longer.getDimSize(dim) != 1;
           }) <= 1;
  });
}

/// Looks through the reshapes that only add or drop dimensions of size 1.
static Value skipUnitReshapes(Value view) {
  if (auto op = view.getDefiningOp<memref::CollapseShapeOp>();
      op && differByUnitDims(op.getReassociationIndices(), op.getSrcType()))
    return skipUnitReshapes(op.getSrc());
  if (auto op = view.getDefiningOp<memref::ExpandShapeOp>();
      op && differByUnitDims(op.getReassociationIndices(), op.getResultType()))
    return skipUnitReshapes(op.getSrc());
  return view;
}

/// The access of `view` by its own dimensions, if some stride is dynamic. The
/// made-up strides leave gaps, so that no two dimensions seem contiguous.
static std::optional<Access> getSymbolicAccess(Value view) {
  Access access{skipUnitReshapes(view), true, 0, {}};
  int64_t stride = 1;
  for (int64_t size :
       llvm::reverse(cast<MemRefType>(view.getType()).getShape())) {
    access.strides.insert(access.strides.begin(), size == 1 ? 0 : stride);
    if (size != 1 &&
        llvm::MulOverflow(stride, std::max<int64_t>(size, 1) + 1, stride))
      return std::nullopt;
  }
  return access;
}

static std::optional<Access> getAccess(Value view, AffineMap map,
                                       ArrayRef<int64_t> sizes) {
  auto type = cast<MemRefType>(view.getType());
  for (auto [expr, size] : llvm::zip_equal(map.getResults(), type.getShape())) {
    // A dynamic dimension must be one dynamic loop, which then has its size.
    auto loop = dyn_cast<AffineDimExpr>(expr);
    bool hasDynamicLoop = false;
    for (auto [index, count] : llvm::enumerate(sizes))
      hasDynamicLoop |=
          ShapedType::isDynamic(count) && expr.isFunctionOfDim(index);
    if (!getLinearTerms(expr, sizes.size()) ||
        hasDynamicLoop != ShapedType::isDynamic(size) ||
        (hasDynamicLoop && !loop))
      return std::nullopt;
  }

  ViewOrigin origin = getViewOrigin(view);
  // Two slices may differ in a dynamic size or offset, and in nothing else.
  if (!type.hasStaticShape() || ShapedType::isDynamic(origin.offset))
    origin = {skipWholeViews(view), 0};
  std::optional<Access> access = Access{origin.buffer, false, origin.offset,
                                        type.getStridesAndOffset().first};
  for (auto [stride, size] : llvm::zip_equal(access->strides, type.getShape()))
    stride = size == 1 ? 0 : stride;
  if (ShapedType::isDynamicShape(access->strides))
    access = getSymbolicAccess(view);
  return access ? std::optional(access->through(map, sizes)) : std::nullopt;
}

//===----------------------------------------------------------------------===//
// Ops
//===----------------------------------------------------------------------===//

static void addOperands(Loops &loops, linalg::LinalgOp op) {
  for (OpOperand &operand : op->getOpOperands())
    loops.operands.push_back(
        {operand.get(), op.getMatchingIndexingMap(&operand),
         op.payloadUsesValueFromOperand(&operand), op.isDpsInit(&operand)});
}

static void addOperands(Loops &loops, memref::CopyOp op) {
  auto all = AffineMap::getMultiDimIdentityMap(getRank(op.getSource()),
                                               op.getContext());
  loops.operands = {{op.getSource(), all, true, false},
                    {op.getTarget(), all, false, true}};
}

static void addOperands(Loops &loops, ScatterOp op) {
  if (op.getOrder() || op.getUpdates().size() != 1 ||
      !op.getBody()->getArgument(1).use_empty())
    return;
  Value updates = op.getUpdates()[0], output = op.getOutputs()[0];
  MLIRContext *context = op.getContext();
  auto all = AffineMap::getMultiDimIdentityMap(getRank(updates), context);
  SmallVector<AffineExpr> indices(getRank(output),
                                  getAffineConstantExpr(0, context));
  for (auto [own, dim] : getSliceDims(op))
    indices[dim] = all.getResult(own);
  loops.operands = {
      {updates, all, true, false},
      {op.getPlaces(),
       all.getSubMap(llvm::to_vector_of<unsigned>(op.getBatchDims())), true,
       false},
      {output, AffineMap::get(all.getNumDims(), 0, indices, context), false,
       true}};
}

/// The size of a dimension that `loop` indexes, preferring a static one.
static std::optional<int64_t> findSize(ArrayRef<LoopOperand> operands,
                                       unsigned loop) {
  std::optional<int64_t> size;
  for (const LoopOperand &operand : operands)
    for (auto [dim, expr] : llvm::enumerate(operand.map.getResults()))
      if (expr == getAffineDimExpr(loop, expr.getContext()) &&
          (!size || ShapedType::isDynamic(*size)))
        size = cast<MemRefType>(operand.value.getType()).getDimSize(dim);
  return size;
}

std::optional<Loops> Loops::get(Operation *op) {
  if (llvm::any_of(op->getOperandTypes(), [](Type type) {
        auto memref = dyn_cast<MemRefType>(type);
        return memref ? !memref.isStrided() : isa<ShapedType>(type);
      }))
    return std::nullopt;
  Loops loops{op};
  llvm::TypeSwitch<Operation *>(op)
      .Case<linalg::LinalgOp, memref::CopyOp, ScatterOp>(
          [&](auto typed) { addOperands(loops, typed); });
  if (loops.operands.empty() || !loops.operands.back().writes)
    return std::nullopt;

  // The result of a scatter is larger than its loops, and has no one access.
  bool scatters = isa<ScatterOp>(op);
  auto regular = MutableArrayRef(loops.operands).drop_back(scatters);
  AffineMap last = regular.back().map;
  for (unsigned loop : llvm::seq(last.getNumDims())) {
    std::optional<int64_t> size = findSize(regular, loop);
    if (!size || (size != 1 && llvm::any_of(regular, [&](LoopOperand &each) {
                    return each.writes && each.map.isFunctionOfDim(loop) !=
                                              last.isFunctionOfDim(loop);
                  })))
      return std::nullopt;
    loops.sizes.push_back(*size);
    loops.isReduced.push_back(!scatters && size != 1 &&
                              !last.isFunctionOfDim(loop));
  }
  if (loops.reduces() && matchCombiners(cast<linalg::LinalgOp>(op)).empty())
    return std::nullopt;
  for (LoopOperand &operand : regular)
    if (isa<MemRefType>(operand.value.getType()))
      operand.access = getAccess(operand.value, operand.map, loops.sizes);
  op->walk(
      [&](memref::LoadOp load) { loops.gathered.push_back(load.getMemRef()); });
  return loops;
}

//===- Epilogue.cpp - Epilogues that look beyond one element --------------===//

#include "Dialect/TensorCore/IR/Epilogue.h"
#include "Builder/Linalg.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::tensorcore;

#include "Dialect/TensorCore/IR/EpilogueEnums.cpp.inc"

#define GET_OP_CLASSES
#include "Dialect/TensorCore/IR/EpilogueOps.cpp.inc"

/// The accumulators of eight columns repeat their pattern of lanes, and no warp
/// holds more columns than one wgmma has.
static constexpr int64_t kColumnPeriod = 8, kMaxColumns = 256;

bool tensorcore::isNeighborDistance(int64_t distance) {
  return 0 < distance && distance <= kMaxColumns / 2 &&
         (distance % kColumnPeriod == 0 || kColumnPeriod % distance == 0);
}

bool tensorcore::isReducedWidth(int64_t columns) {
  return columns == 1 || (0 < columns && columns <= kMaxColumns &&
                          columns % kColumnPeriod == 0);
}

Value ReduceOp::getNeutral(ImplicitLocOpBuilder &b) {
  return arith::ConstantOp::create(
      b, b.getF32FloatAttr(getKind() == ReduceKind::Sum   ? -0.0F
                           : getKind() == ReduceKind::Max ? -HUGE_VALF
                                                          : HUGE_VALF));
}

Value ReduceOp::combine(ImplicitLocOpBuilder &b, Value x, Value y) {
  if (getKind() == ReduceKind::Sum)
    return arith::AddFOp::create(b, x, y);
  if (getKind() == ReduceKind::Max)
    return arith::MaximumFOp::create(b, x, y);
  return arith::MinimumFOp::create(b, x, y);
}

//===----------------------------------------------------------------------===//
// Structure
//===----------------------------------------------------------------------===//

SmallVector<Operation *> tensorcore::getExchanges(ContractionOp op) {
  return llvm::filter_to_vector(
      llvm::make_pointer_range(op.getEpilogue().getOps()),
      llvm::IsaPred<NeighborOp, ReduceOp>);
}

Coord tensorcore::getExchangeBlock(Operation *exchange) {
  if (auto neighbor = dyn_cast<NeighborOp>(exchange))
    return {1, 2 * int64_t(neighbor.getDistance())};
  return cast<ReduceOp>(exchange).getBlock();
}

/// What the epilogue yields. The verifier may ask before it has seen the yield.
static ValueRange getYielded(ContractionOp op) {
  Region &epilogue = op.getEpilogue();
  if (epilogue.empty() || epilogue.front().empty())
    return {};
  return epilogue.front().back().getOperands();
}

Value tensorcore::getScattered(ContractionOp op) {
  return isa<GemmOp>(op) && !op.getAlso().empty() &&
                 getYielded(op).size() > 1 + op.getAlso().size()
             ? op.getAlso().back()
             : Value();
}

ReduceOp tensorcore::getBlockReduce(ContractionOp op, size_t output) {
  if (output == 0 || output >= getYielded(op).size() ||
      (output == op.getAlso().size() && getScattered(op)))
    return nullptr;
  auto c = cast<ShapedType>(op.getC().getType());
  auto type = cast<ShapedType>(op.getAlso()[output - 1].getType());
  bool mayBeFull = getByteWidth(c.getElementType()) >= 4 &&
                   succeeded(verifyCompatibleShape(c, type));
  return mayBeFull ? nullptr : getYielded(op)[output].getDefiningOp<ReduceOp>();
}

ArrayRef<int64_t> tensorcore::getRowSizes(ContractionOp op) {
  ArrayRef<int64_t> leading = getShape(op.getC()).drop_back();
  return isa<ConvOp, ConvDataGradOp>(op) ? leading : leading.take_back();
}

SmallVector<int64_t> tensorcore::getBlocksShape(ContractionOp op, Coord block) {
  SmallVector<int64_t> shape(getShape(op.getC()));
  std::fill_n(shape.end() - 1 - getRowSizes(op).size(), getRowSizes(op).size(),
              1);
  shape.end()[-2] = llvm::divideCeilSigned(countMatrixRows(op), block.row);
  shape.back() = llvm::divideCeilSigned(shape.back(), block.column);
  return shape;
}

SmallVector<Value> tensorcore::selectFullOutputs(ContractionOp op,
                                                 ValueRange all) {
  SmallVector<Value> full;
  for (size_t output : llvm::seq(op.getAlso().size() + !getScattered(op)))
    if (!getBlockReduce(op, output))
      full.push_back(all[output]);
  return full;
}

SetVector<Operation *> tensorcore::sliceEpilogue(ContractionOp op,
                                                 ValueRange values) {
  DenseSet<Value> needed(values.begin(), values.end());
  SmallVector<Operation *> ops;
  for (Operation &inner : llvm::reverse(op.getEpilogue().front())) {
    if (llvm::none_of(inner.getResults(),
                      [&](Value result) { return needed.contains(result); }))
      continue;
    ops.push_back(&inner);
    if (!isa<NeighborOp, ReduceOp>(inner))
      needed.insert_range(inner.getOperands());
  }
  return {ops.rbegin(), ops.rend()};
}

/// Removes an outer `kind` of a positive constant from `expr`, and returns that
/// constant.
static std::optional<int64_t> peel(AffineExpr &expr, AffineExprKind kind) {
  auto outer = dyn_cast<AffineBinaryOpExpr>(expr);
  auto constant = outer && outer.getKind() == kind
                      ? dyn_cast<AffineConstantExpr>(outer.getRHS())
                      : nullptr;
  if (!constant || constant.getValue() <= 0 || constant.getValue() > kMaxSide)
    return std::nullopt;
  expr = outer.getLHS();
  return constant.getValue();
}

bool tensorcore::coversExtra(ContractionOp op, ElementInput extra) {
  ArrayRef<int64_t> shape = cast<ShapedType>(op.getC().getType()).getShape();
  auto covers = [&](AffineExpr expr, int64_t size) {
    if (expr == 0)
      return size == 1;
    std::optional<int64_t> period = peel(expr, AffineExprKind::Mod);
    std::optional<int64_t> divisor = peel(expr, AffineExprKind::FloorDiv);
    auto dim = dyn_cast<AffineDimExpr>(expr);
    if (!dim || period || !divisor)
      return dim && period.value_or(size) == size;
    int64_t whole = shape[dim.getPosition()];
    return ShapedType::isStatic(whole) &&
           size == llvm::divideCeilSigned(whole, *divisor);
  };
  auto [array, map] = extra;
  return isa<GemmOp>(op) && map.getNumDims() == shape.size() &&
         map.getNumSymbols() == 0 &&
         llvm::equal(map.getResults(),
                     cast<ShapedType>(array.getType()).getShape(), covers);
}

//===----------------------------------------------------------------------===//
// Evaluation
//===----------------------------------------------------------------------===//

Int tensorcore::evaluateIndex(AffineExpr expr, ArrayRef<Int> point) {
  if (expr == 0)
    return point.back().like(0);
  if (std::optional<int64_t> period = peel(expr, AffineExprKind::Mod))
    return evaluateIndex(expr, point) % *period;
  if (std::optional<int64_t> divisor = peel(expr, AffineExprKind::FloorDiv))
    return evaluateIndex(expr, point) / *divisor;
  return point[cast<AffineDimExpr>(expr).getPosition()];
}

void ElementEmitter::operator()(ImplicitLocOpBuilder &b, Operation &op,
                                IRMapping &values) const {
  if (auto index = dyn_cast<IndexOp>(op))
    values.map(index.getResult(), getIndex(index.getDim()));
  else if (isa<NeighborOp, ReduceOp>(op))
    values.map(op.getResult(0), getExchanged(&op));
  else if (emit)
    emit(b, op, values);
  else
    b.clone(op, values);
}

Value tensorcore::buildEpilogueValue(ImplicitLocOpBuilder &b, ContractionOp op,
                                     ValueRange arguments, Value wanted,
                                     ScalarEmitter emit) {
  IRMapping values;
  values.map(op.getEpilogue().getArguments(), arguments);
  for (Operation *inner : sliceEpilogue(op, wanted))
    emit(b, *inner, values);
  return values.lookupOrDefault(wanted);
}

//===----------------------------------------------------------------------===//
// Constraints
//===----------------------------------------------------------------------===//

/// Checks constraint 41, and gives the shape of the result.
static FailureOr<ArrayRef<int64_t>> getResultShape(Operation *op) {
  auto parent = cast<ContractionOp>(op->getParentOp());
  if (op->getParentRegion() != &parent.getEpilogue())
    return op->emitOpError("must be in an epilogue");
  return getShape(parent.getC());
}

LogicalResult IndexOp::verify() {
  auto shape = getResultShape(*this);
  if (failed(shape))
    return failure();
  // Constraint 42.
  if (getDim() >= shape->size())
    return emitOpError("needs a dimension below ") << shape->size();
  return success();
}

LogicalResult NeighborOp::verify() {
  auto shape = getResultShape(*this);
  if (failed(shape))
    return failure();
  // Constraint 44.
  auto distance = int64_t(getDistance());
  if (!isNeighborDistance(distance))
    return emitOpError("needs a distance of 1, 2, 4, or a multiple of 8 up to ")
           << kMaxColumns / 2;
  if (shape->empty() || ShapedType::isDynamic(shape->back()) ||
      shape->back() % (2 * distance) != 0)
    return emitOpError("needs an N that is a static multiple of ")
           << 2 * distance;
  return success();
}

LogicalResult ReduceOp::verify() {
  auto shape = getResultShape(*this);
  if (failed(shape))
    return failure();
  // Constraint 46.
  if (!isa<GemmOp>((*this)->getParentOp()) &&
      (!reducesRowsOnly() || !ShapedType::isStaticShape(*shape)))
    return emitOpError(
        "needs blocks of 16x1 and static sizes in a convolution");
  if ((getRows() != 1 && getRows() != kReducedRows) ||
      !isReducedWidth(getBlock().column))
    return emitOpError("needs blocks of 1 or 16 rows, and of 1 column or a "
                       "multiple of 8 up to ")
           << kMaxColumns;
  return success();
}

/// Whether only the extras and the element's indices decide `values`.
static bool dependsOnlyOnExtras(ContractionOp op, ValueRange values) {
  ValueRange arguments = op.getEpilogue().getArguments();
  ValueRange extras =
      arguments.drop_front(op.getRhsOperands().size()).drop_back();
  auto isAllowed = [&](Value value) {
    return !llvm::is_contained(arguments, value) ||
           llvm::is_contained(extras, value);
  };
  return llvm::all_of(values, isAllowed) &&
         llvm::all_of(sliceEpilogue(op, values), [&](Operation *inner) {
           return !isa<NeighborOp, ReduceOp>(inner) &&
                  llvm::all_of(inner->getOperands(), isAllowed);
         });
}

LogicalResult tensorcore::verifyIrregularOutputs(ContractionOp op) {
  // Constraint 43.
  if (!dependsOnlyOnExtras(op,
                           getYielded(op).drop_front(1 + op.getAlso().size())))
    return op.emitOpError("yields indices that depend on more than its extras");
  // Constraint 45.
  if (!getExchanges(op).empty() && (op.getAmax() || op.getScaleC()))
    return op.emitOpError(
        "takes a neighbor or a reduce with neither amax nor scale_c");
  // Constraint 47.
  for (auto [number, array] : llvm::enumerate(op.getAlso())) {
    ReduceOp reduce = getBlockReduce(op, 1 + number);
    if (!reduce)
      continue;
    auto type = cast<ShapedType>(array.getType());
    if (!isa<GemmOp>(op)) {
      if (!ShapedType::isStaticShape(getShape(op.getC())) ||
          !reduce.reducesRowsOnly() ||
          type.getShape() == ArrayRef(getBlocksShape(op, reduce.getBlock())))
        continue;
      return op.emitOpError("needs one element for each block of 16 pixels, "
                            "but got ")
             << type;
    }
    for (auto [dim, side] : {std::pair(type.getRank() - 2, reduce.getRows()),
                             {type.getRank() - 1, reduce.getColumns()}}) {
      int64_t whole = OperandDim{op.getC(), dim}.getSize();
      if (side > 1 && (ShapedType::isDynamic(whole) ||
                       type.getDimSize(dim) !=
                           llvm::divideCeilSigned(whole, int64_t(side))))
        return op.emitOpError("needs static sizes, and one element for each "
                              "block of ")
               << reduce.getRows() << "x" << reduce.getColumns() << ", but got "
               << type;
    }
  }
  return success();
}

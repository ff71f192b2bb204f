//===- Prologue.cpp - Computing B from stored weights ---------------------===//
//
// The constraints' numbers are those of the ops' descriptions.
//
//===----------------------------------------------------------------------===//

#include "Dialect/TensorCore/IR/Prologue.h"
#include "Hardware/Nibbles.h"

using namespace mlir;
using namespace mlir::tensorcore;

std::optional<Prologue> Prologue::get(Operation *op) {
  auto holder = dyn_cast<PrologueOp>(op);
  if (!holder || holder.getPrologue().empty())
    return std::nullopt;
  return Prologue{cast<ContractionOp>(op), &holder.getPrologue().front(),
                  zipMaps(holder.getPrologueExtrasMutable().getAsOperandRange(),
                          holder.getPrologueMapsAttr()),
                  holder.getPackedB()};
}

bool tensorcore::hasPackedB(Operation *op) {
  auto holder = dyn_cast<PrologueOp>(op);
  return holder && holder.getPackedB();
}

std::optional<std::pair<unsigned, int64_t>> Prologue::split(AffineExpr index) {
  int64_t divisor = 1;
  if (index.getKind() == AffineExprKind::FloorDiv) {
    auto quotient = cast<AffineBinaryOpExpr>(index);
    auto constant = dyn_cast<AffineConstantExpr>(quotient.getRHS());
    divisor = constant ? constant.getValue() : 0;
    index = quotient.getLHS();
  }
  auto loop = dyn_cast<AffineDimExpr>(index);
  if (!loop || divisor < 1 || divisor > kMaxSide)
    return std::nullopt;
  return std::pair(loop.getPosition(), divisor);
}

SmallVector<int64_t> Prologue::getShape() const {
  SmallVector<int64_t> shape(
      cast<ShapedType>(ContractionOp(op).getB().getType()).getShape());
  shape.back() *= packed ? nibbles::kPerWord : 1;
  return shape;
}

Value Prologue::build(ImplicitLocOpBuilder &b, ValueRange elements,
                      ScalarEmitter emit) const {
  return inlineScalars(b, *body, elements, emit)[0];
}

LogicalResult tensorcore::verifyWords(Operation *op, Value words) {
  auto type = cast<ShapedType>(words.getType());
  if (type.hasStaticShape() && type.getRank() > 0 &&
      type.getElementType().isSignlessInteger(32) &&
      type.getShape().back() <= kMaxSide &&
      type.getShape().back() * nibbles::kPerWord % nibbles::kRun == 0)
    return success();
  return op->emitOpError("needs packed weights of i32, in static rows of a "
                         "multiple of 4, but got ")
         << type;
}

/// Constraint 22.
static LogicalResult verifyPacking(Operation *op, Value codes, Value words) {
  if (failed(verifyOneKindOfArray(op)) || failed(verifyWords(op, words)))
    return failure();
  SmallVector<int64_t> shape(cast<ShapedType>(words.getType()).getShape());
  shape.back() *= nibbles::kPerWord;
  auto type = cast<ShapedType>(codes.getType());
  if (type.getShape() != ArrayRef(shape) ||
      !type.getElementType().isSignlessInteger(8))
    return op->emitOpError("needs ")
           << formatShape(shape) << " codes of i8, but got " << type;
  return success();
}

LogicalResult PackOp::verify() {
  return verifyPacking(*this, getInput(), getOutput());
}

LogicalResult UnpackOp::verify() {
  return verifyPacking(*this, getOutput(), getInput());
}

bool Prologue::covers(ElementInput extra, ArrayRef<int64_t> shape) {
  auto type = cast<ShapedType>(extra.first.getType());
  AffineMap map = extra.second;
  return map.getNumDims() == shape.size() && map.getNumSymbols() == 0 &&
         llvm::equal(map.getResults(), type.getShape(),
                     [&](AffineExpr index, int64_t size) {
                       auto parts = Prologue::split(index);
                       return parts &&
                              size == llvm::divideCeilSigned(
                                          shape[parts->first], parts->second);
                     });
}

LogicalResult tensorcore::verifyPrologue(PrologueOp holder) {
  auto op = cast<ContractionOp>(*holder);
  ArrayAttr maps = holder.getPrologueMapsAttr();
  size_t extras = holder.getPrologueExtrasMutable().size();
  if ((maps ? maps.size() : 0) != extras)
    return op.emitOpError("needs one map for each extra of its prologue");
  std::optional<Prologue> prologue = Prologue::get(op);
  if (!prologue && (holder.getPackedB() || extras > 0))
    return op.emitOpError("needs a prologue to make an MMA operand of its b");
  if (!prologue)
    return success();

  // Constraint 21.
  auto b = cast<ShapedType>(op.getB().getType());
  if (!b.hasStaticShape() || op.isSparse() || op.hasBlockScales())
    return op.emitOpError("takes a prologue only on a static b, with neither "
                          "sparsity nor block scales");
  if (prologue->packed && failed(verifyWords(op, op.getB())))
    return failure();
  SmallVector<int64_t> shape = prologue->getShape();
  if (prologue->packed && isa<GemmOp>(op) &&
      (!op.getTransposeB() ||
       getStaticSize(op.getLoops().back()) != shape.back()))
    return op.emitOpError("needs transpose_b, and an a with K = ")
           << shape.back() << ", for its packed b";
  SmallVector<Type> arguments{prologue->packed
                                  ? IntegerType::get(op.getContext(), 8)
                                  : b.getElementType()};
  for (ElementInput extra : prologue->extras) {
    if (!Prologue::covers(extra, shape))
      return op.emitOpError("needs a map that takes the indices of a ")
             << formatShape(shape) << " b, or their quotients, onto "
             << extra.first.getType() << ", but got "
             << AffineMapAttr::get(extra.second);
    arguments.push_back(getElementTypeOrSelf(extra.first));
  }
  return verifyScalarRegion(op, "a prologue", *prologue->body, arguments,
                            getElementTypeOrSelf(op.getA()));
}

std::optional<bool> GemmOp::reorderB(AffineMap order) {
  if (cast<ShapedType>(getB().getType()).getRank() != 2)
    return std::nullopt;
  setTransposeB(getTransposeB() == order.isIdentity());
  OperandDim k = cast<ContractionOp>(**this).getLoops().back().front();
  return getTransposeB() && ShapedType::isStatic(getStaticSize(k));
}

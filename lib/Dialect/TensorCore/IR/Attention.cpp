//===- Attention.cpp - What an attention computes -------------------------===//

#include "Dialect/TensorCore/IR/Attention.h"

#include "Builder/Real.h"
#include "Builder/Scalars.h"
#include "mlir/IR/Matchers.h"

#include <cmath>

using namespace mlir;
using namespace mlir::tensorcore;

Attention::Attention(AttentionOp op)
    : op(op), heads(OperandDim{op.getQuery(), 1}.getSize()),
      keyHeads(OperandDim{op.getKey(), 1}.getSize()),
      headSize(OperandDim{op.getQuery(), 3}.getSize()),
      valueSize(OperandDim{op.getValue(), 3}.getSize()), corner(op.getCausal()),
      window(std::min<int64_t>(op.getWindow().value_or(kMaxSide), kMaxSide)) {}

SmallVector<ElementInput> Attention::getScoreInputs() const {
  SmallVector<ElementInput> inputs;
  if (Value bias = op.getBias()) {
    Builder b(op);
    SmallVector<AffineExpr> indices;
    for (auto [dim, size] :
         llvm::enumerate(cast<ShapedType>(bias.getType()).getShape()))
      indices.push_back(size == 1 ? b.getAffineConstantExpr(0)
                                  : b.getAffineDimExpr(dim));
    inputs.emplace_back(bias, AffineMap::get(4, 0, indices, b.getContext()));
  }
  inputs.append(zipMaps(op.getExtras(), op.getExtraMapsAttr()));
  return inputs;
}

bool Attention::canRead(Value extra, AffineMap map) {
  return map.isProjectedPermutation(/*allowZeroInResults=*/true) &&
         llvm::equal(map.getResults(),
                     cast<ShapedType>(extra.getType()).getShape(),
                     [](AffineExpr index, int64_t size) {
                       return isa<AffineDimExpr>(index) || size > 0;
                     });
}

SharedSizes Attention::getLoops() const {
  SharedSizes loops(ValueChannel + 1);
  auto add = [&](Value array, ArrayRef<Loop> dims) {
    for (auto [dim, loop] : llvm::enumerate(dims))
      if (array)
        loops[loop].push_back({array, int64_t(dim)});
  };
  add(op.getQuery(), {Batch, Head, Query, Channel});
  add(op.getKey(), {Batch, KeyHead, Key, Channel});
  add(op.getValue(), {Batch, KeyHead, Key, ValueChannel});
  add(op.getOutput(), {Batch, Head, Query, ValueChannel});
  add(op.getLse(), {Batch, Head, Query});
  add(op.getQueryLengths(), Batch);
  add(op.getKeyLengths(), Batch);
  for (auto [array, map] : getScoreInputs())
    for (auto [dim, index] : llvm::enumerate(map.getResults()))
      if (auto loop = dyn_cast<AffineDimExpr>(index))
        loops[loop.getPosition()].push_back({array, int64_t(dim)});
  return loops;
}

SharedSizes AttentionOp::getSharedSizes() {
  return Attention(*this).getLoops();
}

OperandContents AttentionOp::getContents(Value operand) {
  if (operand == getKeyLengths())
    return {OperandContents::Lengths, {getKey(), 2}};
  if (operand == getQueryLengths())
    return {OperandContents::Lengths, {getQuery(), 2}};
  return {};
}

StringRef Attention::getName(Value operand) const {
  const std::pair<Value, StringRef> names[] = {
      {op.getQuery(), "query"},
      {op.getKey(), "key"},
      {op.getValue(), "value"},
      {op.getOutput(), "outs"},
      {op.getLse(), "lse"},
      {op.getBias(), "bias"},
      {op.getQueryLengths(), "query_lengths"},
      {op.getKeyLengths(), "key_lengths"}};
  for (auto [array, name] : names)
    if (array == operand)
      return name;
  return "an extra";
}

std::optional<double> Attention::getConstantScale() const {
  if (!op.getScale())
    return float(1 / std::sqrt(double(headSize)));
  APFloat scale(0.0F);
  if (matchPattern(op.getScale(), m_ConstantFloat(&scale)))
    return scale.convertToDouble();
  return std::nullopt;
}

Value Attention::buildScore(ImplicitLocOpBuilder &b, Value accumulator,
                            ValueRange at, ValueRange elements,
                            ScalarEmitter emit) const {
  Real score(b, accumulator);
  std::optional<double> scale = getConstantScale();
  if (scale != 1)
    score = scale ? score * *scale : score * Real(b, op.getScale());
  Value bias = op.getBias() ? elements.front() : Value();
  bool masks = bias && bias.getType().isInteger(1);
  if (bias && !masks)
    score = score + Real(b, convertFloat(b, bias, b.getF32Type()));
  if (!op.getScores().empty()) {
    SmallVector<Value> arguments{score};
    llvm::append_range(arguments, at);
    llvm::append_range(arguments, elements.take_back(op.getExtras().size()));
    score = {b, inlineScalars(b, op.getScores().front(), arguments, emit)[0]};
  }
  return masks ? score.like(-HUGE_VAL).unless({b, bias}, score) : score;
}

Attention::KeyRange Attention::findVisibleKeys(Int query, Int queries,
                                               Int keys) const {
  if (!corner)
    return {keys.like(0), keys};
  Int after =
      corner == Corner::UpperLeft ? query + 1 : query + 1 + keys - queries;
  return {window < kMaxSide ? clampLength(after - window, keys) : keys.like(0),
          clampLength(after, keys)};
}

//===----------------------------------------------------------------------===//
// Constraints
//===----------------------------------------------------------------------===//

/// Constraints 23 and 25, apart from the sizes.
static LogicalResult verifyTypes(AttentionOp op) {
  Builder b(op);
  Type f16 = b.getF16Type(), bf16 = b.getBF16Type(), f32 = b.getF32Type();
  auto require = [&](StringRef name, Value array, int64_t rank,
                     ArrayRef<Type> elements) {
    auto type = array ? cast<ShapedType>(array.getType()) : nullptr;
    if (!type || (type.getRank() == rank &&
                  llvm::is_contained(elements, type.getElementType())))
      return true;
    InFlightDiagnostic error = op.emitOpError("needs ")
                               << name << " of rank " << rank << " that holds ";
    llvm::interleave(
        elements, [&](Type each) { error << each; }, [&] { error << " or "; });
    error << ", but got " << type;
    return false;
  };
  Type own = getElementTypeOrSelf(op.getQuery());
  return success(
      require("a query", op.getQuery(), 4, {f16, bf16}) &&
      require("a key", op.getKey(), 4, own) &&
      require("a value", op.getValue(), 4, own) &&
      require("outs", op.getOutput(), 4, {f16, bf16, f32}) &&
      require("an lse", op.getLse(), 3, f32) &&
      require("a bias", op.getBias(), 4, {f16, bf16, f32, b.getI1Type()}) &&
      require("query_lengths", op.getQueryLengths(), 1, b.getI32Type()) &&
      require("key_lengths", op.getKeyLengths(), 1, b.getI32Type()));
}

/// Constraints 8 and 26, and the maps of 25.
static LogicalResult verifyScores(AttentionOp op) {
  if (op.getWindow() && !op.getCausal())
    return op.emitOpError("has a window, and so must be causal");
  if (op.getPlainSoftmax() &&
      (op.getCausal() || op.getQueryLengths() || op.getKeyLengths()))
    return op.emitOpError(
        "takes plain_softmax with neither causal nor lengths");
  ArrayAttr maps = op.getExtraMapsAttr();
  if (op.getExtras().size() != (maps ? maps.size() : 0) ||
      (maps && op.getScores().empty()))
    return op.emitOpError(
        "takes extras only with a map for each, and with scores");
  if (op.getScores().empty())
    return success();
  Builder b(op);
  SmallVector<Type> arguments{b.getF32Type()};
  arguments.append(4, b.getIndexType());
  for (auto [index, extra] : llvm::enumerate(op.getExtras())) {
    AffineMap map = cast<AffineMapAttr>(maps[index]).getValue();
    auto type = cast<ShapedType>(extra.getType());
    if (map.getNumDims() != 4 || !Attention::canRead(extra, map))
      return op.emitOpError("needs a map from (batch, head, query, key) to the "
                            "indices of ")
             << type << ", but got " << maps[index];
    arguments.push_back(type.getElementType());
  }
  return verifyScalarRegion(op, "a scores region", op.getScores().front(),
                            arguments, b.getF32Type());
}

/// Constraint 24, and the sizes of 25.
static LogicalResult verifySizes(const Attention &attention) {
  AttentionOp op = attention.op;
  if (std::min(attention.heads, attention.keyHeads) < 1 ||
      attention.heads > kMaxField || attention.heads % attention.keyHeads != 0)
    return op.emitOpError("needs a static number of heads, up to 65536, that "
                          "the keys' divides, but got ")
           << formatShape(attention.heads) << " and "
           << formatShape(attention.keyHeads);
  for (int64_t size : {attention.headSize, attention.valueSize})
    if (!Attention::isHeadSize(size))
      return op.emitOpError("needs head sizes that are static multiples of 8, "
                            "up to 256, but got ")
             << formatShape(size);
  for (ArrayRef<OperandDim> loop : attention.getLoops()) {
    int64_t size = getStaticSize(loop);
    for (OperandDim dim : loop)
      if (ShapedType::isStatic(dim.getSize()) && dim.getSize() != size)
        return op.emitOpError("needs dimension ")
               << dim.dim << " of " << attention.getName(dim.array) << " to be "
               << size << ", but it is " << dim.getSize();
  }
  return success();
}

LogicalResult AttentionOp::verifyRegions() {
  if (failed(verifyOneKindOfArray(*this)) || failed(verifyTypes(*this)) ||
      failed(verifyScores(*this)) || failed(verifySizes(Attention(*this))))
    return failure();
  // Constraint 27.
  for (Value result : getDpsInits())
    if (isa<MemRefType>(result.getType()) &&
        llvm::count(getOperands(), result) > 1)
      return emitOpError("cannot overwrite a buffer that it reads");
  return verifyKnownAttributes(*this);
}

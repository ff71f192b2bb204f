//===- AttentionVerifier.cpp - The constraints of an attention ------------===//

#include "Builder/Derivative.h"
#include "Dialect/TensorCore/IR/Attention.h"
#include "Dialect/TensorCore/IR/Ranges.h"

using namespace mlir;
using namespace mlir::tensorcore;

/// Whether `array` is absent, or has this rank and one of these types.
static bool hasType(Operation *op, StringRef name, Value array, int64_t rank,
                    ArrayRef<Type> elements) {
  auto type = array ? cast<ShapedType>(array.getType()) : nullptr;
  if (!type || (type.getRank() == rank &&
                llvm::is_contained(elements, type.getElementType())))
    return true;
  InFlightDiagnostic error = op->emitOpError("needs ")
                             << name << " of rank " << rank << " that holds ";
  llvm::interleave(
      elements, [&](Type each) { error << each; }, [&] { error << " or "; });
  error << ", but got " << type;
  return false;
}

/// The types of constraints 32 and 33.
static LogicalResult verifyGradientTypes(AttentionGradOp op) {
  Builder b(op);
  Type f32 = b.getF32Type(), own = getElementTypeOrSelf(op.getQuery()),
       result = getElementTypeOrSelf(op.getQueryGrad());
  Type floats[] = {b.getF16Type(), b.getBF16Type(), f32};
  return success(
      hasType(op, "a key", op.getKey(), 4, own) &&
      hasType(op, "an output_grad", op.getOutputGrad(), 4, own) &&
      hasType(op, "an lse_grad", op.getLseGrad(), 3, f32) &&
      hasType(op, "a query's gradient", op.getQueryGrad(), 4, floats) &&
      hasType(op, "a key's gradient", op.getKeyGrad(), 4, result) &&
      hasType(op, "a value's gradient", op.getValueGrad(), 4, result) &&
      hasType(op, "a bias_grad", op.getBiasGrad(), 4, floats));
}

/// Constraints 23, 25 and 31, apart from the sizes.
static LogicalResult verifyTypes(AttentionLikeOp op) {
  Builder b(op);
  Type f16 = b.getF16Type(), bf16 = b.getBF16Type(), f32 = b.getF32Type();
  auto require = [&](StringRef name, Value array, int64_t rank,
                     ArrayRef<Type> elements) {
    return hasType(op, name, array, rank, elements);
  };
  if (!op.getDropout() != !op.getSeed())
    return op->emitOpError("takes a rate of dropout together with a seed");
  auto gradient = dyn_cast<AttentionGradOp>(*op);
  Type own = getElementTypeOrSelf(op.getQuery()), i32 = b.getI32Type(),
       stored = getElementTypeOrSelf(op.getKey());
  if (isByteFloat(stored))
    own = stored;
  return success(
      require("a query", op.getQuery(), 4, {f16, bf16}) &&
      require("a key", op.getKey(), 4, own) &&
      require("a value", op.getValue(), 4, own) &&
      require(gradient ? "a forward result" : "outs", op.getOutput(), 4,
              {f16, bf16, f32}) &&
      require("an lse", op.getLse(), 3, f32) &&
      require("a bias", op.getBias(), 4, {f16, bf16, f32, b.getI1Type()}) &&
      require("query_lengths", op.getQueryLengths(), 1, i32) &&
      require("key_lengths", op.getKeyLengths(), 1, i32) &&
      require("query_offsets", op.getQueryOffsets(), 1, i32) &&
      require("key_offsets", op.getKeyOffsets(), 1, i32) &&
      require("a page_table", op.getPageTable(), 2, i32) &&
      require("key_scales", op.getKeyScales(), 2, f32) &&
      require("value_scales", op.getValueScales(), 2, f32) &&
      require("sinks", op.getSinks(), 1, {f16, bf16, f32}) &&
      require("a seed", op.getSeed(), 0, b.getI64Type()) &&
      (!gradient || succeeded(verifyGradientTypes(gradient))));
}

/// Constraints 8 and 26, and the maps of 25.
static LogicalResult verifyScores(AttentionLikeOp op) {
  if (op.getWindow() && !op.getCausal())
    return op->emitOpError("has a window, and so must be causal");
  if (op.getPlainSoftmax() && (op.getCausal() || Attention(op).isRagged()))
    return op->emitOpError("takes plain_softmax with neither causal nor "
                           "lengths or offsets");
  ArrayAttr maps = op.getExtraMapsAttr();
  if (op.getExtras().size() != (maps ? maps.size() : 0) ||
      (maps && op.getScores().empty()))
    return op->emitOpError(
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
      return op->emitOpError(
                 "needs a map from (batch, head, query, key) to the "
                 "indices of ")
             << type << ", but got " << maps[index];
    arguments.push_back(type.getElementType());
  }
  return verifyScalarRegion(op, "a scores region", op.getScores().front(),
                            arguments, b.getF32Type());
}

/// Constraint 24, and the sizes of 25.
static LogicalResult verifySizes(const Attention &attention) {
  AttentionLikeOp op = attention.op;
  if (std::min(attention.heads, attention.keyHeads) < 1 ||
      attention.heads > kMaxField || attention.heads % attention.keyHeads != 0)
    return op->emitOpError("needs a static number of heads, up to 65536, that "
                           "the keys' divides, but got ")
           << formatShape(attention.heads) << " and "
           << formatShape(attention.keyHeads);
  int64_t stored = OperandDim{op.getValue(), 3}.getSize(),
          unit = isByteFloat(getElementTypeOrSelf(op.getKey())) ? 16 : 8;
  for (int64_t size : {attention.headSize, stored})
    if (size < unit || size > Attention::kMaxHeadSize || size % unit != 0)
      return op->emitOpError("needs head sizes that are static multiples of ")
             << unit << ", up to " << Attention::kMaxHeadSize << ", but got "
             << formatShape(size);
  if (int64_t size = attention.valueSize;
      size < 8 || size > Attention::kMaxValueSize || size % 8 != 0)
    return op->emitOpError("needs the channels of outs to be a multiple of 8, "
                           "up to ")
           << Attention::kMaxValueSize << ", but got " << size;
  for (ArrayRef<OperandDim> loop : attention.getLoops()) {
    int64_t size = getStaticSize(loop);
    for (OperandDim dim : loop)
      if (ShapedType::isStatic(dim.getSize()) && dim.getSize() != size)
        return op->emitOpError("needs dimension ")
               << dim.dim << " of " << attention.getName(dim.array) << " to be "
               << size << ", but it is " << dim.getSize();
  }
  return success();
}

/// Constraint 29.
static LogicalResult verifyOffsets(const Attention &attention) {
  AttentionLikeOp op = attention.op;
  if (op.getMaxQueries() && !op.getQueryOffsets())
    return op->emitOpError("takes max_queries only with query_offsets");
  auto verify = [&](Value offsets, Attention::Loop loop,
                    ArrayRef<Value> arrays) -> LogicalResult {
    if (!offsets)
      return success();
    StringRef name = attention.getName(offsets);
    for (Value array : arrays)
      if (array && OperandDim{array, 0}.getSize() != 1)
        return op->emitOpError("has ")
               << name << ", and so needs a batch of 1 in "
               << attention.getName(array);
    for (auto [array, map] : attention.getScoreInputs())
      if (map.isFunctionOfDim(loop))
        return op->emitOpError("has ")
               << name << ", and so cannot index " << attention.getName(array)
               << " by the " << (loop == Attention::Key ? "key" : "query");
    int64_t count = OperandDim{offsets, 0}.getSize(),
            batch = getStaticSize(attention.getLoops()[Attention::Batch]);
    if (count == 0 || (ShapedType::isStatic(count) &&
                       ShapedType::isStatic(batch) && count != batch + 1))
      return op->emitOpError("needs one more of ")
             << name << " than it has sequences, but got " << count << " for "
             << formatShape(batch);
    return success();
  };
  return success(
      succeeded(verify(op.getQueryOffsets(), Attention::Query,
                       {op.getQuery(), op.getOutput(), op.getLse()})) &&
      succeeded(verify(op.getKeyOffsets(), Attention::Key,
                       {op.getKey(), op.getValue()})));
}

/// Constraint 30.
static LogicalResult verifyPages(const Attention &attention) {
  AttentionLikeOp op = attention.op;
  if (!op.getPageTable())
    return success();
  if (!op.getKeyLengths() || op.getKeyOffsets())
    return op->emitOpError(
        "takes a page_table with key_lengths, and without key_offsets");
  if (attention.pageSize < 1 || attention.pageSize > kMaxSide)
    return op->emitOpError("needs a static page size from 1 to 2^30, but got ")
           << formatShape(attention.pageSize);
  int64_t pages = OperandDim{op.getPageTable(), 1}.getSize(),
          keys = getStaticSize(attention.getLoops()[Attention::Key]);
  if (ShapedType::isStatic(pages) && ShapedType::isStatic(keys) &&
      keys != multiplySizes(pages, attention.pageSize))
    return op->emitOpError("has a bias or an extra of ")
           << keys << " keys, but " << pages << " pages of "
           << attention.pageSize;
  return success();
}

static LogicalResult verifyAttention(AttentionLikeOp op) {
  if (failed(verifyOneKindOfArray(op)) || failed(verifyTypes(op)) ||
      failed(verifyScores(op)) || failed(verifySizes(Attention(op))) ||
      failed(verifyOffsets(Attention(op))) ||
      failed(verifyPages(Attention(op))))
    return failure();
  // Constraint 27.
  for (Value result : op.getDpsInits())
    if (isa<MemRefType>(result.getType()) &&
        llvm::count(op->getOperands(), result) > 1)
      return op->emitOpError("cannot overwrite a buffer that it reads");
  return verifyKnownAttributes(op);
}

LogicalResult AttentionOp::verifyRegions() { return verifyAttention(*this); }

LogicalResult AttentionGradOp::verifyRegions() {
  if (failed(verifyAttention(*this)))
    return failure();
  // The sizes of constraint 32.
  Attention attention(*this);
  int64_t stored = OperandDim{getValue(), 3}.getSize();
  if (!Attention::isHeadSize(attention.headSize) ||
      !Attention::isHeadSize(stored) || stored != attention.valueSize)
    return emitOpError("needs head sizes of up to 256, and values with the "
                       "result's ")
           << attention.valueSize << " channels, but got " << attention.headSize
           << " and " << stored;
  // Constraint 33.
  if (getBiasGrad() &&
      (!getBias() || getElementTypeOrSelf(getBias()).isInteger() ||
       getQueryOffsets() || getKeyOffsets()))
    return emitOpError(
        "takes a bias_grad only with a bias of floats, and without offsets");
  // Constraint 34.
  if (Operation *obstacle =
          getScores().empty()
              ? nullptr
              : Derivative::findObstacle(getScores().getArgument(0)))
    return obstacle->emitOpError(
        "depends on the score, and has no known derivative");
  return success();
}

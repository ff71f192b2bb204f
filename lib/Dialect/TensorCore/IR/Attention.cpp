//===- Attention.cpp - What an attention computes -------------------------===//

#include "Dialect/TensorCore/IR/Attention.h"

#include "Builder/Derivative.h"
#include "Builder/Scalars.h"
#include "mlir/IR/Matchers.h"

#include <cmath>

using namespace mlir;
using namespace mlir::tensorcore;

/// Builds an op that has only its leading operands, which end with `outputs`.
template <typename Op>
static void buildWithoutClauses(OperationState &state, ValueRange inputs,
                                ValueRange outputs) {
  state.addOperands(inputs);
  state.addOperands(outputs);
  std::fill_n(state.getOrAddProperties<typename Op::Properties>()
                  .operandSegmentSizes.begin(),
              state.operands.size(), 1);
  state.addRegion();
  if (isa<TensorType>(outputs[0].getType()))
    state.addTypes(outputs.getTypes());
}

void AttentionOp::build(OpBuilder &, OperationState &state, Value query,
                        Value key, Value value, Value output, Value lse) {
  buildWithoutClauses<AttentionOp>(state, {query, key, value},
                                   ValueRange({output, lse}).drop_back(!lse));
}

void AttentionGradOp::build(OpBuilder &, OperationState &state,
                            ValueRange inputs, Value outputGrad, Value output,
                            Value lse, ValueRange gradients) {
  buildWithoutClauses<AttentionGradOp>(
      state, {inputs[0], inputs[1], inputs[2], outputGrad, output, lse},
      gradients);
}

Attention::Attention(AttentionLikeOp op)
    : op(op), heads(OperandDim{op.getQuery(), 1}.getSize()),
      keyHeads(OperandDim{op.getKey(), 1}.getSize()),
      headSize(OperandDim{op.getQuery(), 3}.getSize()),
      valueSize(getStaticSize({{op.getOutput(), 3}, {op.getValue(), 3}})),
      pageSize(op.getPageTable()
                   ? getStaticSize({{op.getKey(), 2}, {op.getValue(), 2}})
                   : 0),
      corner(op.getCausal()),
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
  SharedSizes loops(Offset + 1);
  using Dim = std::optional<Loop>;
  auto add = [&](Value array, ArrayRef<Dim> dims) {
    for (auto [dim, loop] : llvm::enumerate(dims))
      if (array && loop)
        loops[*loop].push_back({array, int64_t(dim)});
  };
  auto unless = [](bool absent, Loop loop) { return absent ? Dim() : loop; };
  Dim ofQueries = unless(op.getQueryOffsets() != nullptr, Batch),
      ofKeys = op.getPageTable() ? Page
                                 : unless(op.getKeyOffsets() != nullptr, Batch);
  Loop keyRow = op.getPageTable() ? PageRow : Key;
  add(op.getQuery(), {ofQueries, Head, Query, Channel});
  add(op.getKey(), {ofKeys, KeyHead, keyRow, Channel});
  add(op.getValue(), {ofKeys, KeyHead, keyRow,
                      unless(OperandDim{op.getValue(), 3}.getSize() > valueSize,
                             ValueChannel)});
  add(op.getOutput(), {ofQueries, Head, Query, ValueChannel});
  add(op.getLse(), {ofQueries, Head, Query});
  if (auto gradient = dyn_cast<AttentionGradOp>(*op)) {
    add(gradient.getOutputGrad(), {ofQueries, Head, Query, ValueChannel});
    add(gradient.getLseGrad(), {ofQueries, Head, Query});
    add(gradient.getQueryGrad(), {ofQueries, Head, Query, Channel});
    add(gradient.getKeyGrad(), {ofKeys, KeyHead, Key, Channel});
    add(gradient.getValueGrad(), {ofKeys, KeyHead, Key, ValueChannel});
    add(gradient.getBiasGrad(), {Batch, Head, Query, Key});
  }
  add(op.getSinks(), {Head});
  for (Value array :
       {op.getQueryLengths(), op.getKeyLengths(), op.getPageTable()})
    add(array, {Batch});
  for (Value offsets : {op.getQueryOffsets(), op.getKeyOffsets()})
    add(offsets, {Offset});
  for (Value scales : {op.getKeyScales(), op.getValueScales()})
    if (scales)
      add(scales, {unless(OperandDim{scales, 0}.getSize() == 1, Batch),
                   unless(OperandDim{scales, 1}.getSize() == 1, KeyHead)});
  for (auto [array, map] : getScoreInputs())
    for (auto [dim, index] : llvm::enumerate(map.getResults()))
      if (auto loop = dyn_cast<AffineDimExpr>(index))
        loops[loop.getPosition()].push_back({array, int64_t(dim)});
  return loops;
}

SharedSizes tensorcore::getAttentionSizes(Operation *op) {
  SharedSizes loops = Attention(cast<AttentionLikeOp>(op)).getLoops();
  llvm::erase_if(loops, std::mem_fn(&SharedSizes::value_type::empty));
  return loops;
}

OperandContents tensorcore::getAttentionContents(Operation *operation,
                                                 Value operand) {
  auto op = cast<AttentionLikeOp>(operation);
  if (operand == op.getPageTable())
    return {OperandContents::Indices, {op.getKey(), 0}};
  if (operand == op.getKeyLengths() && op.getPageTable())
    return {OperandContents::Lengths,
            {op.getPageTable(), 1},
            Attention(op).pageSize};
  for (auto [array, offsets, lengths] :
       {std::tuple(op.getKey(), op.getKeyOffsets(), op.getKeyLengths()),
        std::tuple(op.getQuery(), op.getQueryOffsets(),
                   op.getQueryLengths())}) {
    if (operand == offsets)
      return {lengths ? OperandContents::EvenOffsets : OperandContents::Offsets,
              {array, 2}};
    if (operand == lengths)
      return {offsets ? OperandContents::PartLengths : OperandContents::Lengths,
              {array, 2}};
  }
  return {};
}

StringRef Attention::getName(Value operand) const {
  auto gradient = dyn_cast<AttentionGradOp>(*op);
  SmallVector<std::pair<Value, StringRef>> names{
      {op.getQuery(), "query"},
      {op.getKey(), "key"},
      {op.getValue(), "value"},
      {op.getOutput(), gradient ? "the forward result" : "outs"},
      {op.getLse(), "lse"},
      {op.getBias(), "bias"},
      {op.getQueryLengths(), "query_lengths"},
      {op.getKeyLengths(), "key_lengths"},
      {op.getQueryOffsets(), "query_offsets"},
      {op.getKeyOffsets(), "key_offsets"},
      {op.getPageTable(), "page_table"},
      {op.getKeyScales(), "key_scales"},
      {op.getValueScales(), "value_scales"},
      {op.getSinks(), "sinks"}};
  if (gradient)
    names.append({{gradient.getOutputGrad(), "output_grad"},
                  {gradient.getLseGrad(), "lse_grad"},
                  {gradient.getQueryGrad(), "the query's gradient"},
                  {gradient.getKeyGrad(), "the key's gradient"},
                  {gradient.getValueGrad(), "the value's gradient"},
                  {gradient.getBiasGrad(), "bias_grad"}});
  for (auto [array, name] : names)
    if (array == operand)
      return name;
  return "an extra";
}

SmallVector<Int> Attention::locateScale(Value scales, Int batch, Int keyHead) {
  SmallVector<Int> at{batch, keyHead};
  for (auto [dim, index] : llvm::enumerate(at))
    if (OperandDim{scales, int64_t(dim)}.getSize() == 1)
      index = index.like(0);
  return at;
}

std::optional<double> Attention::getConstantScale() const {
  if (!op.getScale())
    return float(1 / std::sqrt(double(headSize)));
  APFloat scale(0.0F);
  if (matchPattern(op.getScale(), m_ConstantFloat(&scale)))
    return scale.convertToDouble();
  return std::nullopt;
}

Real Attention::buildScale(ImplicitLocOpBuilder &b) const {
  std::optional<double> scale = getConstantScale();
  return scale ? Real(b, emitZero(b, b.getF32Type())).like(*scale)
               : Real(b, op.getScale());
}

Attention::Score Attention::buildScore(ImplicitLocOpBuilder &b,
                                       Value accumulator, Value keyScale,
                                       ValueRange at, ValueRange elements,
                                       ScalarEmitter emit) const {
  Real score(b, accumulator);
  Real factor = buildScale(b);
  if (keyScale)
    factor = factor * Real(b, keyScale);
  // The scale and the bias may share one rounding.
  constexpr auto kFused = arith::FastMathFlags::contract;
  if (getConstantScale() != 1 || keyScale)
    score = score.make<arith::MulFOp>(Value(score), Value(factor), kFused);
  Value bias = op.getBias() ? elements.front() : Value();
  bool masks = bias && bias.getType().isInteger(1);
  if (bias && !masks)
    score = score.make<arith::AddFOp>(
        Value(score), convertFloat(b, bias, b.getF32Type()), kFused);
  Value slope;
  if (!op.getScores().empty()) {
    SmallVector<Value> arguments{score};
    llvm::append_range(arguments, at);
    llvm::append_range(arguments, elements.take_back(op.getExtras().size()));
    Block &body = op.getScores().front();
    Derivative derivative(b, body.getArgument(0));
    auto step = [&](ImplicitLocOpBuilder &, Operation &inner,
                    IRMapping &values) {
      emit ? emit(b, inner, values) : void(b.clone(inner, values));
      if (isa<AttentionGradOp>(*op))
        derivative.follow(inner, values);
    };
    score = {b, inlineScalars(b, body, arguments, step)[0]};
    if (isa<AttentionGradOp>(*op))
      slope = derivative.getUnlessOne(body.getTerminator()->getOperand(0));
  }
  return {masks ? score.like(-HUGE_VAL).unless({b, bias}, score) : score,
          slope};
}

Attention::Span Attention::findSpan(Value offsets, Value lengths, Int batch,
                                    Int rows, Reader read) {
  Int first = rows.like(0), room = rows;
  if (offsets) {
    first = clampLength(read(offsets, batch), rows);
    room = clampLength(read(offsets, batch + 1), rows).max(first) - first;
  }
  return {first, room,
          lengths ? clampLength(read(lengths, batch), room) : room};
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

Attention::KeyRange Attention::findSeeingQueries(Int key, Int queries,
                                                 Int keys) const {
  if (!corner)
    return {queries.like(0), queries};
  Int first = corner == Corner::UpperLeft ? key : key + queries - keys;
  return {clampLength(first, queries),
          window < kMaxSide ? clampLength(first + window, queries) : queries};
}

//===- Int.cpp - Integer arithmetic that emits IR -------------------------===//

#include "Builder/Int.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::tensorcore;

Int::Int(ImplicitLocOpBuilder &builder, int64_t constant, unsigned bits)
    : Int(builder, arith::ConstantOp::create(
                       builder, builder.getIntegerAttr(
                                    builder.getIntegerType(bits),
                                    APInt(64, constant).trunc(bits)))) {}

Int Int::fromIndex(ImplicitLocOpBuilder &builder, OpFoldResult index) {
  if (std::optional<int64_t> constant = getConstantIntValue(index))
    return {builder, *constant, 64};
  return {builder, builder.createOrFold<arith::IndexCastOp>(
                       builder.getI64Type(), llvm::cast<Value>(index))};
}

Value Int::toIndex() const {
  return builder->createOrFold<arith::IndexCastOp>(builder->getIndexType(),
                                                   Value(cast(64)));
}

std::optional<int64_t> Int::getConstant() const {
  APInt constant;
  if (!matchPattern(value, m_ConstantInt(&constant)))
    return std::nullopt;
  return constant.getZExtValue();
}

Int Int::like(int64_t constant) const {
  return {*builder, constant, value.getType().getIntOrFloatBitWidth()};
}

Int Int::cast(unsigned bits) const {
  Type type = builder->getIntegerType(bits);
  if (type == value.getType())
    return *this;
  if (bits > value.getType().getIntOrFloatBitWidth())
    return {*builder, builder->createOrFold<arith::ExtUIOp>(type, value)};
  return {*builder, builder->createOrFold<arith::TruncIOp>(type, value)};
}

Int Int::select(Int a, Int b) const {
  return {*builder,
          builder->createOrFold<arith::SelectOp>(value, a.value, b.value)};
}

void tensorcore::emitIf(ImplicitLocOpBuilder &builder, Value condition,
                        function_ref<void()> body,
                        function_ref<void()> otherwise) {
  if (std::optional<int64_t> known = Int(builder, condition).getConstant()) {
    if (function_ref<void()> taken = *known ? body : otherwise)
      taken();
    return;
  }
  auto branch = scf::IfOp::create(builder, condition, bool(otherwise));
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPoint(branch.thenYield());
  body();
  if (!otherwise)
    return;
  builder.setInsertionPoint(branch.elseYield());
  otherwise();
}

SmallVector<Value>
tensorcore::emitIfElse(ImplicitLocOpBuilder &builder, Value condition,
                       function_ref<SmallVector<Value>()> then,
                       function_ref<SmallVector<Value>()> otherwise) {
  if (std::optional<int64_t> known = Int(builder, condition).getConstant())
    return *known ? then() : otherwise();
  // The builder that the callbacks get is `builder` itself.
  return scf::IfOp::create(
             builder, condition,
             [&](OpBuilder &, Location) {
               scf::YieldOp::create(builder, then());
             },
             [&](OpBuilder &, Location) {
               scf::YieldOp::create(builder, otherwise());
             })
      .getResults();
}

void tensorcore::emitUpdateIf(ImplicitLocOpBuilder &builder, Value condition,
                              ArrayRef<MutableArrayRef<Value>> variables,
                              function_ref<void()> update) {
  auto gather = [&] {
    SmallVector<Value> all;
    for (ArrayRef<Value> variable : variables)
      llvm::append_range(all, variable);
    return all;
  };
  SmallVector<Value> before = gather();
  SmallVector<Value> after = emitIfElse(
      builder, condition,
      [&] {
        update();
        return gather();
      },
      [&] { return before; });
  for (MutableArrayRef<Value> variable : llvm::reverse(variables))
    for (Value &element : llvm::reverse(variable))
      element = after.pop_back_val();
}

SmallVector<Value>
tensorcore::emitWhile(ImplicitLocOpBuilder &builder, ValueRange state,
                      function_ref<Int(ValueRange)> condition,
                      function_ref<SmallVector<Value>(ValueRange)> body) {
  // The loop is in place before its body is emitted, which may add a kernel to
  // the module.
  auto loop =
      scf::WhileOp::create(builder, state.getTypes(), state,
                           /*beforeBuilder=*/nullptr, /*afterBuilder=*/nullptr);
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToEnd(loop.getBeforeBody());
  scf::ConditionOp::create(builder, condition(loop.getBeforeArguments()),
                           loop.getBeforeArguments());
  builder.setInsertionPointToEnd(loop.getAfterBody());
  scf::YieldOp::create(builder, body(loop.getAfterArguments()));
  return loop.getResults();
}

static Attribute getNoUnroll(Builder &b) {
  auto unroll = LLVM::LoopUnrollAttr::get(b.getContext(), b.getBoolAttr(true),
                                          {}, {}, {}, {}, {}, {});
  return LLVM::LoopAnnotationAttr::get(b.getContext(), {}, {}, {}, unroll, {},
                                       {}, {}, {}, {}, {}, {}, {}, {}, {}, {});
}

SmallVector<Value>
tensorcore::emitLoop(ImplicitLocOpBuilder &builder, Int begin, Int end,
                     int64_t step, ValueRange state,
                     function_ref<SmallVector<Value>(Int, ValueRange)> body) {
  auto loop =
      scf::ForOp::create(builder, begin, end, begin.like(step), state,
                         [](OpBuilder &, Location, Value, ValueRange) {});
  loop->setAttr("loop_annotation", getNoUnroll(builder));
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(loop.getBody());
  scf::YieldOp::create(builder, body(Int(builder, loop.getInductionVar()),
                                     loop.getRegionIterArgs()));
  return loop.getResults();
}

void tensorcore::emitLoop(ImplicitLocOpBuilder &builder, Int begin, Int end,
                          int64_t step, function_ref<void(Int)> body) {
  emitLoop(builder, begin, end, step, {}, [&](Int index, ValueRange) {
    body(index);
    return SmallVector<Value>();
  });
}

// The reciprocal is 2^63 / divisor, rounded up.
Divisor::Divisor(Int divisor)
    : divisor(divisor),
      reciprocal(divisor.cast(64).like(INT64_MAX) / divisor.cast(64) + 1) {}

std::pair<Int, Int> Divisor::divide(Int dividend) const {
  if (divisor.getConstant())
    return {dividend / divisor, dividend % divisor};
  Int wide = dividend.cast(64), low = reciprocal.cast(32).cast(64);
  Int quotient =
      ((((wide * low) >> 32) + wide * (reciprocal >> 32)) >> 31).cast(32);
  return {quotient, dividend - quotient * divisor};
}

Int Int::fromSigned(ImplicitLocOpBuilder &builder, Value integer) {
  if (integer.getType().isIndex())
    return fromIndex(builder, integer);
  if (integer.getType().isInteger(64))
    return {builder, integer};
  return {builder,
          builder.createOrFold<arith::ExtSIOp>(builder.getI64Type(), integer)};
}

//===- Int.cpp - Integer arithmetic that emits IR -------------------------===//

#include "tensorcore/Support/Int.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::tensorcore;

Int::Int(ImplicitLocOpBuilder &builder, int64_t constant, unsigned bits)
    : Int(builder, arith::ConstantOp::create(
                       builder, builder.getIntegerAttr(
                                    builder.getIntegerType(bits),
                                    APInt(64, constant).trunc(bits)))) {}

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
                        function_ref<void()> body) {
  auto branch = scf::IfOp::create(builder, condition, /*withElseRegion=*/false);
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPoint(branch.thenYield());
  body();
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

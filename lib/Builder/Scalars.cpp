//===- Scalars.cpp - Users' scalar code in kernels ------------------------===//

#include "Builder/Scalars.h"
#include "Builder/Division.h"
#include "Builder/Math.h"
#include "Builder/Real.h"
#include "Builder/SourceOps.h"
#include "Builder/Types.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::tensorcore;

bool tensorcore::isScalarType(Type type) {
  if (type.isSignlessInteger())
    return type.getIntOrFloatBitWidth() - 1 < 64;
  return type.isUnsignedInteger(8) || isByteFloat(type) ||
         isa<IndexType, Float16Type, BFloat16Type, Float32Type, Float64Type>(
             type);
}

static bool isFloatArithmetic(Operation *op) {
  using namespace arith;
  return isa<AddFOp, CmpFOp, DivFOp, MaximumFOp, MaxNumFOp, MinimumFOp,
             MinNumFOp, MulFOp, NegFOp, RemFOp, SubFOp>(op);
}

/// Whether kernels support `op`. The list is explicit, because LLVM aborts on
/// an op that it cannot select.
static bool isKnownOp(Operation *op) {
  using namespace arith;
  if (isa<UnrealizedConversionCastOp>(op))
    return op->getNumOperands() == 1 && op->getNumResults() == 1 &&
           op->getOperand(0).getType().isInteger(8) &&
           op->getResult(0).getType().isInteger(8);
  return isFloatArithmetic(op) ||
         isa_and_present<math::MathDialect>(op->getDialect()) ||
         isIntegerDivision(op) ||
         isa<AddIOp, AddUIExtendedOp, AndIOp, BitcastOp, CmpIOp,
             arith::ConstantOp, ExtFOp, ExtSIOp, ExtUIOp, FPToSIOp, FPToUIOp,
             IndexCastOp, IndexCastUIOp, MaxSIOp, MaxUIOp, MinSIOp, MinUIOp,
             MulIOp, MulSIExtendedOp, MulUIExtendedOp, OrIOp, SelectOp, ShLIOp,
             ShRSIOp, ShRUIOp, SIToFPOp, SubIOp, TruncFOp, TruncIOp, UIToFPOp,
             XOrIOp, linalg::IndexOp>(op);
}

static bool isKnownType(Operation *op, Type type) {
  return isScalarType(type) &&
         !(isByteFloat(type) && isa<arith::SIToFPOp, arith::UIToFPOp,
                                    arith::FPToSIOp, arith::FPToUIOp>(op)) &&
         !((type.isIndex() || type.isInteger(1)) &&
           isa<math::IPowIOp, math::FPowIOp>(op));
}

bool tensorcore::isScalarOp(Operation *op) {
  auto isKnown = [&](Type type) { return isKnownType(op, type); };
  auto narrow = dyn_cast<arith::TruncFOp>(op);
  return isKnownOp(op) && llvm::all_of(op->getOperandTypes(), isKnown) &&
         llvm::all_of(op->getResultTypes(), isKnown) &&
         !(narrow && narrow.getRoundingmode());
}

/// Whether host code can compute with `type`. Wider types would need library
/// calls.
static bool isHostNumber(Type type) {
  return type.isIndex() ||
         (type.isInteger() && type.getIntOrFloatBitWidth() <= 64) ||
         isa<Float16Type, BFloat16Type, Float32Type, Float64Type>(type);
}

bool tensorcore::isHostArithmetic(Operation *op) {
  if (auto constant = dyn_cast<arith::ConstantOp>(op))
    return constant.getType().isIntOrIndexOrFloat();
  return isa_and_present<arith::ArithDialect>(op->getDialect()) &&
         llvm::all_of(op->getOperandTypes(), isHostNumber) &&
         llvm::all_of(op->getResultTypes(), isHostNumber);
}

LogicalResult tensorcore::verifyScalarOps(Block &block) {
  for (Operation &op : block.without_terminator()) {
    // The verifier admits the dialect's own ops only where kernels take them.
    if (isScalarOp(&op) || isa<memref::LoadOp, cf::AssertOp>(op) ||
        op.getName().getDialectNamespace() == "tensorcore")
      continue;
    auto refuse = [&] { return emitRefusal(&op); };
    if (!isKnownOp(&op))
      return refuse() << "in the body of "
                      << getSourceName(block.getParentOp());
    for (TypeRange types :
         {TypeRange(op.getOperands()), TypeRange(op.getResults())})
      for (Type type : types)
        if (!isKnownType(&op, type))
          return refuse() << "for " << type;
    return refuse() << "with a rounding mode";
  }
  return success();
}

Value tensorcore::convertFloat(ImplicitLocOpBuilder &b, Value value,
                               Type type) {
  if (value.getType() == type)
    return value;
  // Two types of one width both widen to f32 exactly.
  if (value.getType().getIntOrFloatBitWidth() == type.getIntOrFloatBitWidth())
    value = arith::ExtFOp::create(b, b.getF32Type(), value);
  if (value.getType().getIntOrFloatBitWidth() < type.getIntOrFloatBitWidth())
    return arith::ExtFOp::create(b, type, value);
  return arith::TruncFOp::create(b, type, value);
}

Value tensorcore::saturateFloat(ImplicitLocOpBuilder &b, Value value,
                                Type type) {
  if (isByteFloat(type)) {
    double limit =
        APFloat::getLargest(cast<FloatType>(type).getFloatSemantics())
            .convertToDouble();
    value = Real(b, value).min(limit).max(-limit);
  }
  return convertFloat(b, value, type);
}

Value tensorcore::roundToTF32(ImplicitLocOpBuilder &b, Value value) {
  constexpr int64_t kDropped = 13, kUnit = 1 << kDropped, kQuiet = 1 << 22;
  Int bits(b, emitBitcast(b, value, b.getI32Type()));
  // A NaN could carry into the sign, or lose all of its payload.
  Int isNaN(b,
            arith::CmpFOp::create(b, arith::CmpFPredicate::UNO, value, value));
  bits = isNaN.select(bits | kQuiet,
                      bits + (kUnit / 2 - 1) + (bits >> kDropped & 1));
  return emitBitcast(b, bits & -kUnit, value.getType());
}

Value tensorcore::widenOperand(ImplicitLocOpBuilder &b, Value operand,
                               Type multiply, Type accumulator) {
  if (operand.getType().isUnsignedInteger())
    return arith::ExtUIOp::create(b, accumulator,
                                  emitBitcast(b, operand, b.getI8Type()));
  if (operand.getType().isInteger())
    return arith::ExtSIOp::create(b, accumulator, operand);
  operand = convertFloat(b, operand, getStorageType(multiply));
  return convertFloat(b, multiply.isTF32() ? roundToTF32(b, operand) : operand,
                      accumulator);
}

Value tensorcore::emitAdd(ImplicitLocOpBuilder &b, Value x, Value y) {
  return x.getType().isInteger() ? b.createOrFold<arith::AddIOp>(x, y)
                                 : b.createOrFold<arith::AddFOp>(x, y);
}

Value tensorcore::emitMultiply(ImplicitLocOpBuilder &b, Value x, Value y) {
  return x.getType().isInteger() ? b.createOrFold<arith::MulIOp>(x, y)
                                 : b.createOrFold<arith::MulFOp>(x, y);
}

Value tensorcore::emitZero(ImplicitLocOpBuilder &b, Type type) {
  if (type.isUnsignedInteger())
    return emitBitcast(b, emitZero(b, b.getI8Type()), type);
  return arith::ConstantOp::create(b, b.getZeroAttr(type));
}

Value tensorcore::emitBitcast(ImplicitLocOpBuilder &b, Value value, Type type) {
  if (value.getType() == type)
    return value;
  auto hasSign = [](Type each) {
    return each.isInteger() && !each.isSignlessInteger();
  };
  Type bits = b.getIntegerType(type.getIntOrFloatBitWidth());
  if (hasSign(type) || hasSign(value.getType()))
    return type == bits || value.getType() == bits
               ? UnrealizedConversionCastOp::create(b, type, value).getResult(0)
               : emitBitcast(b, emitBitcast(b, value, bits), type);
  return b.createOrFold<arith::BitcastOp>(type, value);
}

/// C's `fmod`, by long division, in which every step is exact. LLVM would give
/// `x - trunc(x / y) * y`, which is wrong for large quotients.
static Value emitRemainder(ImplicitLocOpBuilder &b, Real x, Real y) {
  int64_t magnitude = llvm::maxIntN(x.getWidth());
  Real dividend = x.fromBits(x.getBits() & magnitude);
  Real divisor = y.fromBits(y.getBits() & magnitude);

  auto divide = [&]() -> SmallVector<Value> {
    Value largest = emitWhile(
        b, Value(divisor),
        [&](ValueRange s) { return Real(b, s[0]) * 2 <= dividend; },
        [&](ValueRange s) { return SmallVector<Value>{Real(b, s[0]) * 2}; })[0];
    Value remainder = emitWhile(
        b, {dividend, largest},
        [&](ValueRange s) { return Real(b, s[0]) >= divisor; },
        [&](ValueRange s) -> SmallVector<Value> {
          Real rest(b, s[0]), multiple(b, s[1]);
          Int fits = rest >= multiple;
          return {rest.unless(fits, rest - multiple), multiple * 0.5};
        })[0];
    return {
        x.fromBits(Real(b, remainder).getBits() | (x.getBits() & ~magnitude))};
  };
  Int finite = dividend < HUGE_VAL;
  return emitIfElse(b, finite & (divisor > 0), divide,
                    [&] { return SmallVector<Value>{x.like(NAN)}; })[0];
}

static SmallVector<Value> widenOperands(ImplicitLocOpBuilder &b, Operation &op,
                                        const IRMapping &values) {
  return llvm::map_to_vector(op.getOperands(), [&](Value operand) {
    operand = values.lookupOrDefault(operand);
    auto type = dyn_cast<FloatType>(operand.getType());
    return type && type.getWidth() < 32
               ? b.createOrFold<arith::ExtFOp>(b.getF32Type(), operand)
               : operand;
  });
}

/// Emits a float op. Narrow floats are computed in f32, which has more than
/// twice their precision, so that rounding twice gives the same result as
/// rounding once.
static Value emitFloatArithmetic(ImplicitLocOpBuilder &b, Operation &op,
                                 const IRMapping &values) {
  Type type = op.getOperand(0).getType();
  SmallVector<Value> operands = widenOperands(b, op, values);
  if (isa<arith::RemFOp>(op))
    return convertFloat(b, emitRemainder(b, {b, operands[0]}, {b, operands[1]}),
                        type);
  Operation *copy = b.clone(op);
  copy->setOperands(operands);
  if (isa<arith::CmpFOp>(op))
    return copy->getResult(0);
  copy->getResult(0).setType(operands[0].getType());
  return convertFloat(b, copy->getResult(0), type);
}

void tensorcore::emitScalarOp(ImplicitLocOpBuilder &b, Operation &op,
                              IRMapping &values) {
  if (Operation *function = matchApproximatePlusOne(&op))
    values.map(op.getResult(0),
               emitPlusOne(b, function,
                           values.lookupOrDefault(function->getOperand(0))));
  else if (Value exponent = matchLogistic(&op))
    values.map(op.getResult(0),
               emitLogistic(b, values.lookupOrDefault(op.getOperand(0)),
                            values.lookupOrDefault(exponent)));
  else if (isReciprocalDivision(&op))
    values.map(op.getResult(0), emitReciprocalDivision(
                                    b, values.lookupOrDefault(op.getOperand(0)),
                                    values.lookupOrDefault(op.getOperand(1))));
  else if (isFloatArithmetic(&op))
    values.map(op.getResult(0), emitFloatArithmetic(b, op, values));
  else if (isa<math::MathDialect>(op.getDialect()))
    for (auto [result, wide] : llvm::zip_equal(
             op.getResults(), emitMath(b, &op, widenOperands(b, op, values))))
      values.map(result, convertFloat(b, wide, result.getType()));
  // Scalar code also runs on the padding of a tile, where a divisor may be 0.
  else if (Operation *copy = b.clone(op, values); isIntegerDivision(copy))
    guardDivision(b, copy);
}

SetVector<Value> tensorcore::collectOperands(Block *block, ValueRange roots) {
  SetVector<Value> values(roots.begin(), roots.end());
  for (size_t next = 0; next < values.size(); ++next)
    if (Operation *op = values[next].getDefiningOp();
        op && op->getBlock() == block)
      values.insert_range(op->getOperands());
  return values;
}

Value tensorcore::cloneComputation(ImplicitLocOpBuilder &b, Block *block,
                                   Value value, IRMapping &values) {
  if (value.getParentBlock() == block && !values.contains(value)) {
    for (Value operand : value.getDefiningOp()->getOperands())
      cloneComputation(b, block, operand, values);
    b.clone(*value.getDefiningOp(), values);
  }
  return values.lookupOrDefault(value);
}

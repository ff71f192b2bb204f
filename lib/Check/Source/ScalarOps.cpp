//===- ScalarOps.cpp - What arith and math ops compute --------------------===//

#include "Check/Source/ScalarOps.h"

#include "Builder/Math.h"
#include "Check/HostMath.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/APSInt.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::source;

static unsigned getWidth(Value value) {
  Type type = getElementTypeOrSelf(value);
  return type.isIndex() ? 64 : type.getIntOrFloatBitWidth();
}

static const FloatFormat *getElementFormat(Value value) {
  return getFormat(getElementTypeOrSelf(value));
}

static bool areKnown(ArrayRef<Estimate> operands) {
  return llvm::all_of(operands, std::mem_fn(&Estimate::isKnown));
}

Estimate source::getConstant(Attribute value) {
  if (auto real = dyn_cast<FloatAttr>(value))
    return {real.getValueAsDouble()};
  return Estimate::fromBits(
      cast<IntegerAttr>(value).getValue().zextOrTrunc(64).getZExtValue());
}

//===----------------------------------------------------------------------===//
// Integers
//===----------------------------------------------------------------------===//

/// The result of an integer op, or nothing where the op is undefined. Only the
/// low bits that fit the result type count.
using MaybeInt = std::optional<APInt>;
using IntegerFunction = MaybeInt (*)(const APInt &, const APInt &);

static bool dividesSigned(const APInt &x, const APInt &y) {
  return !y.isZero() && !(y.isAllOnes() && x.isMinSignedValue());
}

static MaybeInt raiseToPower(const APInt &x, const APInt &y) {
  if (x.isZero() && y.isNegative())
    return std::nullopt;
  if (y.isNegative() && !x.abs().isOne())
    return APInt::getZero(1);
  return llvm::APIntOps::pow(x, y.isNegative() ? y[0] : y.getSExtValue());
}

static IntegerFunction findIntegerFunction(OpResult result) {
  using namespace llvm::APIntOps;
  constexpr auto kUp = APInt::Rounding::UP, kDown = APInt::Rounding::DOWN;
  bool second = result.getResultNumber() == 1;
#define TENSORCORE_IF(DEFINED, VALUE)                                          \
  +[](const APInt &x, const APInt &y) -> MaybeInt {                            \
    return (DEFINED) ? MaybeInt(VALUE) : std::nullopt;                         \
  }
#define TENSORCORE_IS(VALUE) TENSORCORE_IF(true, VALUE)
  return llvm::StringSwitch<IntegerFunction>(
             result.getOwner()->getName().stripDialect())
      .Case("addi", TENSORCORE_IS(x + y))
      .Case("subi", TENSORCORE_IS(x - y))
      .Case("muli", TENSORCORE_IS(x * y))
      .Case("andi", TENSORCORE_IS(x & y))
      .Case("ori", TENSORCORE_IS(x | y))
      .Case("xori", TENSORCORE_IS(x ^ y))
      .Case("maxsi", TENSORCORE_IS(smax(x, y)))
      .Case("minsi", TENSORCORE_IS(smin(x, y)))
      .Case("maxui", TENSORCORE_IS(umax(x, y)))
      .Case("minui", TENSORCORE_IS(umin(x, y)))
      .Case("shli", TENSORCORE_IF(y.ult(x.getBitWidth()), x.shl(y)))
      .Case("shrsi", TENSORCORE_IF(y.ult(x.getBitWidth()), x.ashr(y)))
      .Case("shrui", TENSORCORE_IF(y.ult(x.getBitWidth()), x.lshr(y)))
      .Case("divsi", TENSORCORE_IF(dividesSigned(x, y), x.sdiv(y)))
      .Case("remsi", TENSORCORE_IF(dividesSigned(x, y), x.srem(y)))
      .Case("divui", TENSORCORE_IF(!y.isZero(), x.udiv(y)))
      .Case("remui", TENSORCORE_IF(!y.isZero(), x.urem(y)))
      .Case("ceildivui", TENSORCORE_IF(!y.isZero(), RoundingUDiv(x, y, kUp)))
      .Case("ceildivsi",
            TENSORCORE_IF(dividesSigned(x, y), RoundingSDiv(x, y, kUp)))
      .Case("floordivsi",
            TENSORCORE_IF(dividesSigned(x, y), RoundingSDiv(x, y, kDown)))
      .Case("addui_extended", second ? TENSORCORE_IS(APInt(1, (x + y).ult(x)))
                                     : TENSORCORE_IS(x + y))
      .Case("mulsi_extended",
            second ? TENSORCORE_IS(mulhs(x, y)) : TENSORCORE_IS(x * y))
      .Case("mului_extended",
            second ? TENSORCORE_IS(mulhu(x, y)) : TENSORCORE_IS(x * y))
      .Cases({"extsi", "index_cast"}, TENSORCORE_IS(x.sext(64)))
      .Cases({"extui", "index_castui", "trunci", "unrealized_conversion_cast"},
             TENSORCORE_IS(x))
      .Case("absi", TENSORCORE_IS(x.abs()))
      .Case("ctlz", TENSORCORE_IS(APInt(64, x.countl_zero())))
      .Case("cttz", TENSORCORE_IS(APInt(64, x.countr_zero())))
      .Case("ctpop", TENSORCORE_IS(APInt(64, x.popcount())))
      .Case("ipowi", raiseToPower)
      .Default(nullptr);
#undef TENSORCORE_IS
#undef TENSORCORE_IF
}

template <typename Function>
static ScalarFunction onIntegers(OpResult result, Function function) {
  unsigned from = getWidth(result.getOwner()->getOperand(0));
  uint64_t mask = llvm::maskTrailingOnes<uint64_t>(getWidth(result));
  return [=](ArrayRef<Estimate> x) {
    MaybeInt value = areKnown(x) ? function(APInt(from, x.front().getBits()),
                                            APInt(from, x.back().getBits()))
                                 : std::nullopt;
    return value ? Estimate::fromBits(value->getZExtValue() & mask)
                 : Estimate::getUnknown();
  };
}

/// Returns the function of an `affine.apply`, `affine.min` or `affine.max`.
static ScalarFunction onIndices(AffineMap map, bool takesMax) {
  return [=](ArrayRef<Estimate> x) {
    Builder b(map.getContext());
    auto operands = llvm::map_to_vector(x, [&](Estimate each) -> Attribute {
      return b.getIndexAttr(int64_t(each.getBits()));
    });
    SmallVector<int64_t> results;
    if (areKnown(x))
      map.partialConstantFold(operands, &results);
    if (results.empty())
      return Estimate::getUnknown();
    return Estimate::fromBits(takesMax ? *llvm::max_element(results)
                                       : *llvm::min_element(results));
  };
}

//===----------------------------------------------------------------------===//
// Floats
//===----------------------------------------------------------------------===//

using FloatFunction = double (*)(ArrayRef<double>);

static FloatFunction findFloatFunction(Operation *op) {
#define TENSORCORE_IS(VALUE)                                                   \
  +[](ArrayRef<double> at) -> double {                                         \
    [[maybe_unused]] double x = at.front(), y = at.back();                     \
    return VALUE;                                                              \
  }
  return llvm::StringSwitch<FloatFunction>(op->getName().getStringRef())
      .Case("arith.addf", TENSORCORE_IS(x + y))
      .Case("arith.subf", TENSORCORE_IS(x - y))
      .Case("arith.mulf", TENSORCORE_IS(x * y))
      .Case("arith.divf", TENSORCORE_IS(x / y))
      .Case("arith.remf", TENSORCORE_IS(std::fmod(x, y)))
      .Case("arith.negf", TENSORCORE_IS(-x))
      .Case("arith.maxnumf", TENSORCORE_IS(std::fmax(x, y)))
      .Case("arith.minnumf", TENSORCORE_IS(std::fmin(x, y)))
      .Case("arith.maximumf",
            TENSORCORE_IS(maximum(APFloat(x), APFloat(y)).convertToDouble()))
      .Case("arith.minimumf",
            TENSORCORE_IS(minimum(APFloat(x), APFloat(y)).convertToDouble()))
      .Cases({"arith.extf", "arith.truncf"}, TENSORCORE_IS(x))
      .Default(nullptr);
#undef TENSORCORE_IS
}

/// The relative error that docs/guides/fusion.md allows `op`, with or without
/// `afn`.
static double getAllowedError(Operation *op) {
  Type type = getElementTypeOrSelf(op->getResult(0));
  // The host's own `fma` and `sqrt` round twice.
  if (!isInexact(op) && !isa<arith::DivFOp, math::FmaOp, math::SqrtOp>(op))
    return 0;
  return type.isF64() ? kF64MathError
                      : std::max(getRelativeError(op), kMathError);
}

template <typename Function>
static ScalarFunction onFloats(OpResult result, bool mayReorder,
                               Function function) {
  Operation *op = result.getOwner();
  const FloatFormat *format = getElementFormat(result);
  double relative = getAllowedError(op), absolute = getAbsoluteError(op);
  bool rounds =
      !isa<arith::ExtFOp, arith::NegFOp, arith::MaximumFOp, arith::MinimumFOp,
           arith::MaxNumFOp, arith::MinNumFOp, math::AbsFOp>(op);
  bool divides = isa<arith::DivFOp, arith::RemFOp>(op);
  // Approximate instructions flush f32 subnormals to zero.
  double minNormal = format->bytes == sizeof(double) ? 0x1p-1022 : 0x1p-126;
  return [=](ArrayRef<Estimate> x) {
    if (divides && x[1].bound > 0 && x[1].bound >= std::abs(x[1].value))
      return Estimate::getUnknown();
    Estimate y = propagate(function, x);
    if (relative > 0)
      y.addBias(std::abs(y.value) * relative + absolute + minNormal);
    if (rounds && mayReorder)
      y.addBias(format->getHalfUlp(y.value));
    return rounds ? y.roundTo(*format) : y;
  };
}

static ScalarFunction onHostMath(OpResult result, bool mayReorder) {
  Operation *op = result.getOwner();
  int32_t function = findHostMath(result);
  // `isnormal` takes the smallest normal number as a second operand.
  double minNormal =
      std::ldexp(1.0, getElementFormat(op->getOperand(0))->minExponent);
  auto evaluate = [=](ArrayRef<double> x) {
    return evaluateHostMath(function, x[0], x.size() > 1 ? x[1] : minNormal,
                            x.back());
  };
  if (!getElementFormat(result))
    return [=](ArrayRef<Estimate> x) {
      Estimate truth = propagate(evaluate, x);
      return truth.bound == 0 ? Estimate::fromBits(truth.value != 0)
                              : Estimate::getUnknown();
    };
  ScalarFunction plain = onFloats(result, mayReorder, evaluate);
  if (!isa<math::FPowIOp>(op))
    return plain;
  return [=, bits = getWidth(op->getOperand(1))](ArrayRef<Estimate> x) {
    Estimate power = x[1];
    power.value = double(llvm::SignExtend64(power.getBits(), bits));
    return plain({x[0], power});
  };
}

static ScalarFunction compareFloats(arith::CmpFPredicate predicate) {
  return [=](ArrayRef<Estimate> x) {
    double reach = x[0].bound + x[1].bound;
    if (!areKnown(x) ||
        (reach > 0 && std::abs(x[0].value - x[1].value) <= reach))
      return Estimate::getUnknown();
    return Estimate::fromBits(arith::applyCmpPredicate(
        predicate, APFloat(x[0].value), APFloat(x[1].value)));
  };
}

//===----------------------------------------------------------------------===//
// Conversions
//===----------------------------------------------------------------------===//

static ScalarFunction convertToFloat(OpResult result, bool isSigned) {
  const llvm::fltSemantics *semantics =
      &cast<FloatType>(getElementTypeOrSelf(result)).getFloatSemantics();
  unsigned bits = getWidth(result.getOwner()->getOperand(0));
  return [=](ArrayRef<Estimate> x) {
    APFloat real(*semantics);
    real.convertFromAPInt(APInt(bits, x[0].getBits()), isSigned,
                          APFloat::rmNearestTiesToEven);
    return x[0].isKnown() ? Estimate{real.convertToDouble()} : x[0];
  };
}

static ScalarFunction convertToInteger(OpResult result, bool isSigned) {
  return [=, bits = getWidth(result)](ArrayRef<Estimate> x) {
    auto truncate = [](ArrayRef<double> at) { return std::trunc(at[0]); };
    Estimate whole = propagate(truncate, x);
    llvm::APSInt integer(bits, /*isUnsigned=*/!isSigned);
    bool isExact = false;
    APFloat(whole.value)
        .convertToInteger(integer, APFloat::rmTowardZero, &isExact);
    return whole.bound == 0 && (isExact || whole.value == 0)
               ? Estimate::fromBits(integer.getZExtValue())
               : Estimate::getUnknown();
  };
}

static ScalarFunction reinterpret(OpResult result) {
  const FloatFormat *from = getElementFormat(result.getOwner()->getOperand(0)),
                    *to = getElementFormat(result);
  return [=](ArrayRef<Estimate> x) {
    // An estimate does not keep the payload of a NaN.
    if (x[0].bound > 0 || (from && std::isnan(x[0].value)))
      return Estimate::getUnknown();
    return Estimate::decode(from ? from->encode(x[0].value) : x[0].getBits(),
                            to);
  };
}

ScalarFunction source::getSelect(Type type) {
  return [onFloats = isa<FloatType>(type)](ArrayRef<Estimate> x) {
    if (x[0].isKnown())
      return x[0].getBits() ? x[1] : x[2];
    if (onFloats)
      return getEither(x[1], x[2]);
    return x[1].getBits() == x[2].getBits() && x[2].isKnown()
               ? x[1]
               : Estimate::getUnknown();
  };
}

ScalarFunction source::getArrayAccess(Operation *op, const Array &array) {
  bool givesSize = op->getName().stripDialect() == "dim";
  return [=](ArrayRef<Estimate> x) {
    auto at = llvm::map_to_vector(
        x, [](Estimate index) { return int64_t(index.getBits()); });
    if (!areKnown(x) || (givesSize && size_t(at[0]) >= array.sizes.size()))
      return Estimate::getUnknown();
    return givesSize ? Estimate::fromBits(array.sizes[at[0]]) : array.get(at);
  };
}

static bool isSupportedType(Type type) {
  type = getElementTypeOrSelf(type);
  return getFormat(type) || type.isIndex() ||
         (type.isInteger() && type.getIntOrFloatBitWidth() <= 64);
}

ScalarFunction source::getScalarFunction(OpResult result, bool mayReorder) {
  using namespace arith;
  Operation *op = result.getOwner();
  if (!llvm::all_of(op->getOperandTypes(), isSupportedType) ||
      !isSupportedType(result.getType()))
    return nullptr;
  if (auto constant = dyn_cast<ConstantOp>(op))
    return [value = getConstant(constant.getValue())](auto) { return value; };
  if (isa<affine::AffineApplyOp, affine::AffineMinOp, affine::AffineMaxOp>(op))
    return onIndices(op->getAttrOfType<AffineMapAttr>("map").getValue(),
                     isa<affine::AffineMaxOp>(op));
  if (auto compare = dyn_cast<CmpIOp>(op))
    return onIntegers(result, [predicate = compare.getPredicate()](
                                  const APInt &x, const APInt &y) {
      return MaybeInt(APInt(1, applyCmpPredicate(predicate, x, y)));
    });
  if (auto compare = dyn_cast<CmpFOp>(op))
    return compareFloats(compare.getPredicate());
  if (isa<SelectOp>(op))
    return getSelect(getElementTypeOrSelf(result));
  if (isa<SIToFPOp, UIToFPOp>(op))
    return convertToFloat(result, isa<SIToFPOp>(op));
  if (isa<FPToSIOp, FPToUIOp>(op))
    return convertToInteger(result, isa<FPToSIOp>(op));
  if (isa<BitcastOp, tensor::BitcastOp, UnrealizedConversionCastOp>(op) &&
      op->getNumOperands() == 1)
    return reinterpret(result);
  if (FloatFunction function = findFloatFunction(op))
    return onFloats(result, mayReorder, function);
  if (isa_and_present<math::MathDialect>(op->getDialect()) &&
      getElementFormat(op->getOperand(0)))
    return onHostMath(result, mayReorder);
  if (IntegerFunction function = findIntegerFunction(result))
    return onIntegers(result, function);
  return nullptr;
}

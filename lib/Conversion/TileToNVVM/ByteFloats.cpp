//===- ByteFloats.cpp - Conversions of 8-bit floats -----------------------===//
//
// Roundings are done in integer arithmetic, because the fp8 `cvt` instructions
// of newer chips always saturate, and `arith.truncf` does not.
//
//===----------------------------------------------------------------------===//

#include "Builder/Scalars.h"
#include "Conversion/TileToNVVM/Lowerings.h"

#include <cmath>

using namespace mlir;
using namespace mlir::tensorcore;

namespace {
/// The fields of a float type.
struct Encoding {
  explicit Encoding(Type type)
      : semantics(cast<FloatType>(type).getFloatSemantics()),
        bits(type.getIntOrFloatBitWidth()),
        fraction(APFloat::semanticsPrecision(semantics) - 1),
        minExponent(APFloat::semanticsMinExponent(semantics)) {}

  static int64_t getBits(const APFloat &value) {
    return int64_t(value.bitcastToAPInt().getZExtValue());
  }
  int64_t getLargest() const { return getBits(APFloat::getLargest(semantics)); }

  const llvm::fltSemantics &semantics;
  int64_t bits, fraction, minExponent;
};
} // namespace

static Value getPowerOfTwo(ImplicitLocOpBuilder &b, Type type,
                           int64_t exponent) {
  return arith::ConstantOp::create(
      b, b.getFloatAttr(type, std::ldexp(1.0, int(exponent))));
}

static Value widenByte(ImplicitLocOpBuilder &b, Value value) {
  Type f32 = b.getF32Type();
  Encoding from(value.getType()), to(f32);
  Int byte = Int(b, emitBitcast(b, value, b.getI8Type())).cast(32);
  Int magnitude = byte & 0x7f;
  Int bits = (byte ^ magnitude) << 24 | magnitude
                                            << (to.fraction - from.fraction);
  // Scaling by the difference of the biases also normalizes subnormals.
  bits = (magnitude <= from.getLargest()).select(bits, bits | 0x7f800000);
  return arith::MulFOp::create(
      b, emitBitcast(b, bits, f32),
      getPowerOfTwo(b, f32, from.minExponent - to.minExponent));
}

static Value widenPairToF16(tile::Thread &t, Int bytes, Type from) {
  ImplicitLocOpBuilder &b = t.b;
  auto pair = VectorType::get(2, b.getF16Type());
  bool isE5M2 = isa<Float8E5M2Type>(from);
  if (t.chip.has(Feature::MmaSyncFP8) && !isE5M2) {
    t.ptxVersion = std::max(t.ptxVersion, 81);
    return NVVM::ConvertF8x2ToF16x2Op::create(
        b, pair,
        LLVM::BitcastOp::create(b, VectorType::get(2, b.getI8Type()), bytes),
        /*relu=*/false, from);
  }
  // An e5m2 is the high byte of an f16.
  Int word = bytes.cast(32), halves = (word << 8 | word << 16) & 0xff00ff00;
  if (isE5M2)
    return LLVM::BitcastOp::create(b, pair, halves);
  // Only a NaN's magnitude carries into the top bit of the exponent.
  Int magnitudes = halves >> 1 & 0x3f803f80;
  halves = (halves & 0x80008000) | magnitudes |
           ((magnitudes + 0x00800080) & 0x40004000);
  return arith::MulFOp::create(
      b, LLVM::BitcastOp::create(b, pair, halves),
      arith::ConstantOp::create(
          b, DenseElementsAttr::get(pair, b.getF16FloatAttr(0x1p8F))));
}

Value tile::widenBytePair(Thread &t, Int bytes, Type from, Type to) {
  Value pair = widenPairToF16(t, bytes, from);
  if (!to.isF16())
    pair = t.pack(llvm::map_to_vector(t.unpack(pair), [&](Value half) -> Value {
      return arith::TruncFOp::create(
          t.b, to, arith::ExtFOp::create(t.b, t.b.getF32Type(), half));
    }));
  return LLVM::BitcastOp::create(t.b, t.b.getI32Type(), pair);
}

/// Rounds an f32 or an f64 to nearest even.
static Value narrowToByte(ImplicitLocOpBuilder &b, Value value, Type type) {
  Type wide = value.getType(),
       integer = b.getIntegerType(wide.getIntOrFloatBitWidth());
  Encoding from(wide), to(type);
  Int bits(b, emitBitcast(b, value, integer));
  Int magnitude = bits & llvm::maxIntN(from.bits);
  int64_t dropped = from.fraction - to.fraction;
  int64_t rebias = (to.minExponent - from.minExponent) << from.fraction;
  Int normal = (magnitude + ((int64_t(1) << (dropped - 1)) - 1 - rebias) +
                (magnitude >> dropped & 1)) >>
               dropped;
  // Adding a number whose ulp is the smallest subnormal leaves the rounded
  // subnormal in the low bits.
  Value shifted =
      arith::AddFOp::create(b, emitBitcast(b, magnitude, wide),
                            getPowerOfTwo(b, wide, to.minExponent + dropped));
  Int subnormal = Int(b, emitBitcast(b, shifted, integer)) & 0xff;

  // The encoding after the largest value is infinity or, in a type that has
  // none, NaN.
  Int byte = (magnitude < rebias + (int64_t(1) << from.fraction))
                 .select(subnormal, normal.min(to.getLargest() + 1));
  byte = (magnitude <= from.getLargest() + 1).select(byte, byte.like(0x7f));
  return emitBitcast(b, (byte | (bits >> (from.bits - 8) & 0x80)).cast(8),
                     type);
}

void tile::expandByteFloats(Operation *kernel) {
  kernel->walk([](Operation *op) {
    if (!isa<arith::ExtFOp, arith::TruncFOp>(op))
      return;
    ImplicitLocOpBuilder b(op->getLoc(), op);
    Value value = op->getOperand(0);
    Type type = op->getResult(0).getType();
    if (isByteFloat(value.getType()))
      value = convertFloat(b, widenByte(b, value), type);
    else if (isByteFloat(type))
      value = narrowToByte(
          b, convertFloat(b, value, getAccumulatorType(value.getType())), type);
    else
      return;
    op->getResult(0).replaceAllUsesWith(value);
    op->erase();
  });
}

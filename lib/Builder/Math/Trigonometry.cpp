//===- Trigonometry.cpp - Sines, cosines and angles -----------------------===//

#include "Builder/Math/Functions.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::elementary;

/// A word of zeros, and then the bits of 2 / pi.
static constexpr uint64_t kTwoOverPi[] = {
    0x0000000000000000, 0xa2f9836e4e441529, 0xfc2757d1f534ddc0,
    0xdb6295993c439041, 0xfe5163abdebbc561, 0xb7246e3a424dd2e0,
    0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484,
    0xe99c7026b45f7e41, 0x3991d639835339f4, 0x9c845f8bbdf9283b,
    0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7,
    0x4f463f669e5fea2d, 0x7527bac7ebe5f17b, 0x3d0739f78a5292ea,
    0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab};

/// The 192 bits of `kTwoOverPi` that start at bit `first`, the highest word
/// first.
static SmallVector<Int> readTwoOverPi(Int first, size_t lastWord) {
  SmallVector<Int> words;
  for (size_t word : llvm::seq(4)) {
    Int chosen = first.like(int64_t(kTwoOverPi[word]));
    for (size_t start : llvm::seq_inclusive<size_t>(1, lastWord))
      chosen =
          ((first >> 6) == int64_t(start))
              .select(first.like(int64_t(kTwoOverPi[start + word])), chosen);
    words.push_back(chosen);
  }
  Int shift = first & 63;
  for (size_t word : llvm::seq(3))
    words[word] = words[word] << shift | words[word + 1] >> 1 >> (shift ^ 63);
  words.pop_back();
  return words;
}

/// Payne and Hanek's reduction of an f64 of at least 1, to an angle and a count
/// of quarter turns. Higher bits of 2 / pi would only add whole turns.
static SmallVector<Value> reduceLarge(Real x, int64_t maxExponent) {
  ImplicitLocOpBuilder &b = x.getBuilder();
  constexpr int64_t kLead = 64 - 52 - 2, kOne = int64_t(1) << 52;
  Int digits = (x.getBits() & (kOne - 1)) | kOne;
  SmallVector<Int> window = readTwoOverPi((x.getBits() >> 52) - (1023 - kLead),
                                          (maxExponent + kLead) / 64);
  auto getHigh = [&](Int word) {
    return Int(b, arith::MulUIExtendedOp::create(b, digits, word).getHigh());
  };
  // The product has 2 bits that count quarter turns, and 126 bits of fraction.
  Int middle = digits * window[1], low = middle + getHigh(window[2]);
  Int high = digits * window[0] + getHigh(window[1]) + (low < middle).cast(64);
  Int turns = (high + (int64_t(1) << 61)) >> 62;
  Real fraction = x.fromSigned(low >> 1).fma(
      0x1p-125, x.fromSigned(high - (turns << 62)) * 0x1p-62);
  return {fraction * double(kPi / 2), turns.cast(32)};
}

/// Reduces an f64 below 2^20 to an angle and a count of quarter turns, with pi
/// / 2 split into three parts.
static SmallVector<Value> reduceSmall(Real x) {
  Real turns = (x * double(2 / kPi)).roundEven();
  for (double part :
       {0x1.921fb54442d18p+0, 0x1.1a62633145c07p-54, -0x1.f1976b7ed8fbcp-110})
    x = turns.fma(-part, x);
  return {x, (turns + 0x1p52).getBits().cast(32)};
}

std::pair<Real, Real> elementary::sincos(Real x) {
  ImplicitLocOpBuilder &b = x.getBuilder();
  Real wide = widen(x.abs());
  SmallVector<Value> reduced = emitIfElse(
      b, (wide > 0x1p20) & (wide < HUGE_VAL),
      [&] { return reduceLarge(wide, x.getBias()); },
      [&] { return reduceSmall(wide); });
  Real angle = narrow({b, reduced[0]}, x), square = angle * angle;
  Int turns(b, reduced[1]);
  Real sine =
      angle * interpolate(square,
                          [](long double s) {
                            return std::sin(std::sqrt(s)) / std::sqrt(s);
                          },
                          0, 0.62, {5, 8});
  Real cosine =
      interpolate(square, [](long double s) { return std::cos(std::sqrt(s)); },
                  0, 0.62, {5, 9});
  auto turn = [&](Int quarters, Int negated) {
    Real value = sine.unless((quarters & 1) != 0, cosine);
    return value.unless(((quarters & 2) != 0) ^ negated, -value);
  };
  return {turn(turns, x.hasSignBit()), turn(turns + 1, Int(b, 0, /*bits=*/1))};
}

Real elementary::atan2(Real y, Real x) {
  Real across = x.abs(), up = y.abs();
  Real ratio = (across.min(up) / across.max(up))
                   .unless(across == up, x.like(1).unless(up == 0, 0));
  // Past an eighth of pi, the angle is taken from the diagonal.
  Int nearDiagonal = ratio > 0.4142;
  ratio = ratio.unless(nearDiagonal, (ratio - 1) / (ratio + 1));
  Real angle =
      ratio * interpolate(ratio * ratio,
                          [](long double s) {
                            return std::atan(std::sqrt(s)) / std::sqrt(s);
                          },
                          0, 0.1716, {6, 13});
  angle = angle.unless(nearDiagonal, angle + double(kPi / 4));
  angle = angle.unless(up > across, x.like(kPi / 2) - angle);
  return angle.unless(x.hasSignBit(), x.like(kPi) - angle).withSignOf(y);
}

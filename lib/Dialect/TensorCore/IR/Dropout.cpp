//===- Dropout.cpp - Which weights an attention drops ---------------------===//

#include "Dialect/TensorCore/IR/Dropout.h"

using namespace mlir;
using namespace mlir::tensorcore;

/// Philox-2x32, of Salmon et al., "Parallel Random Numbers: As Easy as 1, 2,
/// 3".
static Dropout::Draw emitPhilox(Dropout::Draw counter, Int key, int rounds) {
  constexpr int64_t kMultiplier = 0xD256D193;
  constexpr auto kWeyl = int32_t(0x9E3779B9);
  for (int round = 0; round < rounds; ++round, key = key + kWeyl) {
    Int product = counter.first.cast(64) * kMultiplier;
    counter = {(product >> 32).cast(32) ^ key ^ counter.second,
               product.cast(32)};
  }
  return counter;
}

static Int emitThreshold(Real rate) {
  ImplicitLocOpBuilder &b = rate.getBuilder();
  Real whole = rate.fma(0x1p16, 0.5);
  return Int(b, arith::FPToUIOp::create(b, b.getI32Type(), whole)).min(0xFFFF)
         << 16;
}

Dropout::Dropout(Real rate, Int seed, Int matrix)
    : stream(emitPhilox({seed.cast(32), (seed >> 32).cast(32)}, matrix,
                        /*rounds=*/10)),
      threshold(emitThreshold(rate)) {}

Real Dropout::getFactor(Real rate) {
  return (rate.like(1) / (rate.like(1) - rate)).unless(rate == 1, 0);
}

Dropout::Draw Dropout::draw(Int query, Int key) const {
  return emitPhilox({query + stream.first, key}, stream.second, /*rounds=*/7);
}

Int Dropout::keeps(Draw bits, Int isLaterQuery, Int isLaterKey) const {
  Int word = isLaterQuery.select(bits.second, bits.first);
  return threshold <= isLaterKey.select(word, word << 16);
}

Int Dropout::keeps(Int query, Int key) const {
  return keeps(draw(query & ~kDistance, key & ~kDistance),
               (query & kDistance) != 0, (key & kDistance) != 0);
}

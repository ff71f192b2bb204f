//===- Dropout.h - Which weights an attention drops -----------------------===//
//
// The forward kernel gives a thread rows of queries, and the gradient's gives
// it rows of keys. In both, a thread has all or none of the four weights of the
// queries q and q + 8 and the keys k and k + 8. So one draw of 64 bits serves
// those four.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_IR_DROPOUT_H
#define TENSORCORE_DIALECT_TENSORCORE_IR_DROPOUT_H

#include "Builder/Real.h"

namespace mlir::tensorcore {

/// The dropout of one head of one sequence. Indices are i32s.
class Dropout {
public:
  /// The distance between the weights of one draw.
  static constexpr int64_t kDistance = 8;

  /// `seed` is an i64, and `matrix` numbers the heads of the whole batch.
  Dropout(Real rate, Int seed, Int matrix);

  /// What the weights that are kept are multiplied by.
  static Real getFactor(Real rate);

  /// The bits of four weights, of which `query` and `key` are the first.
  using Draw = std::pair<Int, Int>;
  Draw draw(Int query, Int key) const;

  /// Whether one of those four is kept. The i1s say which.
  Int keeps(Draw bits, Int isLaterQuery, Int isLaterKey) const;

  /// Whether any one weight is kept.
  Int keeps(Int query, Int key) const;

private:
  Draw stream;
  /// The least bits that keep a weight, as the upper half of a word.
  Int threshold;
};

} // namespace mlir::tensorcore

#endif // TENSORCORE_DIALECT_TENSORCORE_IR_DROPOUT_H

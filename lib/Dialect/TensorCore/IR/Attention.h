//===- Attention.h - What an attention computes ---------------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_IR_ATTENTION_H
#define TENSORCORE_DIALECT_TENSORCORE_IR_ATTENTION_H

#include "Builder/Int.h"
#include "Dialect/TensorCore/IR/TensorCore.h"

namespace mlir::tensorcore {

/// The kernel, the reference and the checker all take their scores and masks
/// from here.
struct Attention {
  /// The dimensions of the scores, and then the channels of the two products.
  enum Loop : uint8_t {
    Batch,
    Head,
    Query,
    Key,
    KeyHead,
    Channel,
    ValueChannel
  };

  explicit Attention(AttentionOp op);

  static bool isHeadSize(int64_t size) {
    return size >= 8 && size <= 256 && size % 8 == 0;
  }

  /// For each `Loop`, the dimensions of operands that have its size.
  SmallVector<SmallVector<OperandDim>> getLoops() const;

  /// "query", "bias" and so on.
  StringRef getName(Value operand) const;

  /// Any bias and then the extras, with maps from the scores' dimensions.
  SmallVector<ElementInput> getScoreInputs() const;

  /// Nothing, if each call gives it.
  std::optional<double> getConstantScale() const;

  /// Emits the score for a sum of products. `at` is its four indices, and
  /// `elements` has one of each score input.
  Value buildScore(ImplicitLocOpBuilder &b, Value sum, ValueRange at,
                   ValueRange elements, ScalarEmitter emit = {}) const;

  /// An i32 element of the lengths, within `size`.
  static Int clampLength(Int length, Int size) {
    return length.maxSigned(0).min(size);
  }

  /// Neither end falls as the query rises.
  struct KeyRange {
    Int begin, end;
  };
  /// What a query before `queries` sees, given the batch's lengths. All are
  /// i32.
  KeyRange findVisibleKeys(Int query, Int queries, Int keys) const;

  /// How many scores of one head are visible, or with a window a few more. `T`
  /// is a 64-bit `Int` or integer.
  template <typename T>
  T countScores(T queries, T keys) const {
    if (!corner)
      return queries * keys;
    T side = min(queries, keys);
    T rest = (*corner == Corner::UpperLeft ? queries : keys) - side;
    return min(side * (side + 1) / 2 + rest * side, queries * window);
  }

  mutable AttentionOp op;
  int64_t heads, keyHeads, headSize, valueSize;
  std::optional<Corner> corner;
  /// `kMaxSide` if there is none.
  int64_t window;

private:
  static Int min(Int a, Int b) { return a.min(b); }
  static int64_t min(int64_t a, int64_t b) { return std::min(a, b); }
};

} // namespace mlir::tensorcore

#endif // TENSORCORE_DIALECT_TENSORCORE_IR_ATTENTION_H

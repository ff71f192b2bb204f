//===- Attention.h - What an attention computes ---------------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_IR_ATTENTION_H
#define TENSORCORE_DIALECT_TENSORCORE_IR_ATTENTION_H

#include "Builder/Int.h"
#include "Dialect/TensorCore/IR/TensorCore.h"

namespace mlir::tensorcore {

/// The semantics of an `attention`. The kernels, the reference and the checker
/// all take their scores and masks from here.
struct Attention {
  /// The four dimensions of the scores, and then the K/V head and the channels
  /// of QK^T and of PV.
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

  /// Whether `map` is a valid map for `extra`: it only permutes and drops
  /// loops, and indexes no empty or dynamic dimension by a constant.
  static bool canRead(Value extra, AffineMap map);

  /// For each `Loop`, the dimensions of operands that have its size.
  SharedSizes getLoops() const;

  /// The name of an operand in messages, such as "query" or "bias".
  StringRef getName(Value operand) const;

  /// The bias, if there is one, and then the extras. Each map takes the four
  /// indices of a score.
  SmallVector<ElementInput> getScoreInputs() const;

  /// The scale of the scores, or nothing if it is known only at run time.
  std::optional<double> getConstantScale() const;

  /// Emits the score for an accumulator of QK^T. `at` holds its four indices,
  /// and `elements` holds one element of each score input.
  Value buildScore(ImplicitLocOpBuilder &b, Value accumulator, ValueRange at,
                   ValueRange elements, ScalarEmitter emit = {}) const;

  /// Clamps an i32 sequence length to the range from 0 to `size`.
  static Int clampLength(Int length, Int size) {
    return length.maxSigned(0).min(size);
  }

  /// A half-open range of keys. Neither end decreases as the query index grows.
  struct KeyRange {
    Int begin, end;
  };
  /// The keys that are visible to `query`, which is below `queries`. `queries`
  /// and `keys` are the sequence lengths of its batch. All values are i32.
  KeyRange findVisibleKeys(Int query, Int queries, Int keys) const;

  /// The number of visible scores of one head, which is slightly overestimated
  /// with a window. `T` is a 64-bit `Int` or integer.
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
  /// The size of the sliding window, or `kMaxSide` if there is none.
  int64_t window;

private:
  static Int min(Int a, Int b) { return a.min(b); }
  static int64_t min(int64_t a, int64_t b) { return std::min(a, b); }
};

} // namespace mlir::tensorcore

#endif // TENSORCORE_DIALECT_TENSORCORE_IR_ATTENTION_H

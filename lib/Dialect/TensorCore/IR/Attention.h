//===- Attention.h - What an attention computes ---------------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_IR_ATTENTION_H
#define TENSORCORE_DIALECT_TENSORCORE_IR_ATTENTION_H

#include "Builder/Real.h"
#include "Dialect/TensorCore/IR/TensorCore.h"

namespace mlir::tensorcore {

/// The semantics of an `attention` or of its gradient. The kernels, the
/// reference and the checker all take their scores and masks from here.
struct Attention {
  /// The first four are the dimensions of the scores. A loop may be empty.
  enum Loop : uint8_t {
    Batch,
    Head,
    Query,
    Key,
    KeyHead,
    Channel,
    ValueChannel,
    Page,
    PageRow,
    Offset
  };

  static constexpr int64_t kMaxHeadSize = 576, kMaxValueSize = 512;

  /// A mask that lowers a score this far hides its key, if the query has a key
  /// that the mask lowers by less than `kSolidScore` does.
  static constexpr double kFaintScore = -0x1p126, kSolidScore = -0x1p14;

  /// An `lse` beyond this magnitude has lost the sum of its row to rounding.
  static constexpr double kLargeLse = 0x1p14;

  explicit Attention(AttentionLikeOp op);

  /// Whether every chip has a kernel for heads of this size.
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

  /// Whether the sequences' lengths are known only on the device.
  bool isRagged() const {
    return op.getQueryLengths() || op.getKeyLengths() || op.getQueryOffsets() ||
           op.getKeyOffsets();
  }

  /// The indices of the element of `scales` for a sequence and a K/V head.
  static SmallVector<Int> locateScale(Value scales, Int batch, Int keyHead);

  /// The scale of the scores, or nothing if it is known only at run time.
  std::optional<double> getConstantScale() const;

  /// Emits that scale, as an f32.
  Real buildScale(ImplicitLocOpBuilder &b) const;

  struct Score {
    Value value;
    /// The derivative of the `scores` region, or null if that is 1.
    Value slope;
  };
  /// Emits the score for an accumulator of QK^T. `at` holds its four indices,
  /// and `elements` holds one element of each score input. `keyScale` is null
  /// if the op has no `key_scales`. Only a gradient's score has a slope.
  Score buildScore(ImplicitLocOpBuilder &b, Value accumulator, Value keyScale,
                   ValueRange at, ValueRange elements,
                   ScalarEmitter emit = {}) const;

  /// Clamps an i32 sequence length to the range from 0 to `size`.
  static Int clampLength(Int length, Int size) {
    return length.maxSigned(0).min(size);
  }

  /// The queries or the keys of one sequence: its first row in the array, the
  /// rows that are its own, and how many of those count.
  struct Span {
    Int first, room, length;
  };
  /// Reads an element of an array of lengths or of offsets.
  using Reader = function_ref<Int(Value array, Int index)>;
  /// Emits a sequence's span among `rows`, in i32s. `offsets` and `lengths` may
  /// be null. Whatever they hold, the span is in bounds.
  static Span findSpan(Value offsets, Value lengths, Int batch, Int rows,
                       Reader read);

  /// A half-open range of the keys of a query, or of the queries of a key.
  /// Neither end decreases as that one's index grows.
  struct KeyRange {
    Int begin, end;
  };
  /// The keys that are visible to `query`, which is below `queries`. `queries`
  /// and `keys` are the sequence lengths of its batch. All values are i32.
  KeyRange findVisibleKeys(Int query, Int queries, Int keys) const;

  /// The inverse: the queries that see `key`, which is below `keys`.
  KeyRange findSeeingQueries(Int key, Int queries, Int keys) const;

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

  mutable AttentionLikeOp op;
  int64_t heads, keyHeads, headSize, valueSize;
  /// The keys in a page, or 0 if there is no page table.
  int64_t pageSize;
  std::optional<Corner> corner;
  /// The size of the sliding window, or `kMaxSide` if there is none.
  int64_t window;

private:
  static Int min(Int a, Int b) { return a.min(b); }
  static int64_t min(int64_t a, int64_t b) { return std::min(a, b); }
};

} // namespace mlir::tensorcore

#endif // TENSORCORE_DIALECT_TENSORCORE_IR_ATTENTION_H

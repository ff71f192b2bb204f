//===- Problem.h - An attention as its kernels see it ---------------------===//

#ifndef TENSORCORE_KERNELS_ATTENTION_PROBLEM_H
#define TENSORCORE_KERNELS_ATTENTION_PROBLEM_H

#include "Kernels/Attention/Mask.h"
#include "Schedule/Sizes.h"

namespace mlir::tensorcore::attention {

/// With more queries than this, a head fills tiles well enough by itself.
inline constexpr int64_t kMaxPackedQueries = 32;

/// A mask's effect is summarized for blocks of this many queries and keys.
inline constexpr int64_t kMaskBlock = 16;

// The cost models cannot see lengths or masks, and assume these typical ones.

/// The share of its room that a sequence fills.
inline constexpr double kFilledShare = 0.3;
/// The share of the tiles that a mask leaves visible. One that differs between
/// heads is more often a bias, which hides nothing.
inline constexpr double kVisibleShare = 0.6, kVisibleShareOfBias = 0.8;

/// A choice that must not depend on the batch assumes this batch size.
inline constexpr int64_t kUsualBatch = 32;

/// The sizes are those of QK^T: M counts the queries, N the keys, and K is the
/// head size. With `query_offsets`, M is an estimate of the longest sequence,
/// on which only the speed depends.
struct Problem : Attention {
  Problem(AttentionLikeOp op, Target target, SizeBounds sizes);

  /// The instructions to choose among, the fastest first. If one is pinned that
  /// the chip lacks, there is none.
  SmallVector<const Mma *, 2> findMmas() const;

  /// Why TMA and `wgmma` cannot take the keys, or nothing if they can.
  StringRef findWgmmaObstacle() const;

  /// The most that copies with aligned rows can take: of Q, K and V, and of the
  /// `stagedInputs`.
  int64_t getRepackBytes() const;
  int64_t getStagedBytes() const;

  /// Whether a value whose weight is zero may be read, and must not reach the
  /// result. In a plain softmax it does, as in the source.
  bool skipsMaskedValues() const {
    return !op.getPlainSoftmax() && (corner || op.getDropout() ||
                                     op.getBias() || !op.getScores().empty());
  }

  /// Whether PV can overflow. P is not yet normalized there, and bf16 spans the
  /// range of an f32.
  bool mayOverflow() const { return stored.isBF16(); }

  /// Whether the tiles of the mask can be classified before the kernel runs.
  bool canClassify() const {
    return mask && !op.getQueryOffsets() && !op.getKeyOffsets();
  }

  /// Whether each sequence, and each group of heads, has its own visible tiles.
  bool listsEachBatch() const { return mask->follows(Batch) || isRagged(); }
  bool listsEachHead() const { return mask && mask->follows(Head); }

  int64_t getHeadGroups() const { return heads / packedHeads; }

  Target target;
  SizeBounds sizes;
  /// The types of the queries, and of the keys and values in memory.
  Type element, stored;
  /// How many query heads share a tile. With few queries, grouped-query
  /// attention then reads its keys once.
  int64_t packedHeads;
  /// The head sizes, padded with zeros.
  int64_t paddedHeadSize, paddedValueSize;
  /// Whether scores need more than a bias of bools and a constant, positive
  /// scale. Such a scale is applied in the exponent.
  bool editsScores;
  std::optional<Mask> mask;
  SmallVector<ElementInput> scoreInputs;
  /// The numbers of the score inputs that can pass through shared memory.
  SmallVector<size_t> stagedInputs;
};

/// Whether the softmax can apply `scale`. Outside its limits, the scale or a
/// difference of scores would leave the range of an f32.
inline bool isFoldableScale(std::optional<double> scale) {
  return scale > 0x1p-64 && scale < 0x1p64;
}

} // namespace mlir::tensorcore::attention

#endif // TENSORCORE_KERNELS_ATTENTION_PROBLEM_H

//===- Scores.h - From a formula to an attention's scores and masks -------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_ATTENTION_SCORES_H
#define TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_ATTENTION_SCORES_H

#include "Dialect/TensorCore/IR/Attention.h"
#include "Dialect/TensorCore/Transforms/Formula/Emit.h"

namespace mlir::tensorcore::fusion {

/// A formula, and those of its loops that make up the four indices of a score.
struct ScoreSpace {
  /// Whether `node` depends on an index.
  bool follows(const Node *node, Attention::Loop index) const;

  /// Emits `node` as a tensor of rank 4, with a size of 1 along each index that
  /// it does not depend on.
  Value buildBias(ImplicitLocOpBuilder &b, const Node *node) const;

  /// Whether the kernel should compute `node`, which does not depend on QK^T.
  /// Otherwise it reads the node from an array.
  bool isComputed(const Node *node) const;

  /// If `index` is a sum of multiples of the four indices, returns the factors.
  std::optional<std::array<int64_t, 4>> decompose(const Linear &index) const;

  Formula &formula;
  std::array<Group, 4> dims;
};

/// Builds a `scores` region, and the extras that it reads.
class ScoreRegion {
public:
  /// The extras are emitted with `outer`.
  ScoreRegion(ImplicitLocOpBuilder &outer, const ScoreSpace &space);

  /// Emits a node that does not depend on QK^T.
  Value buildTerm(const Node *node);

  /// Emits `score`, in f32, where `product` stands for the region's first
  /// argument.
  Value buildScore(const Node *score, const Node *product);

  /// Yields `score`, and moves the region into `op`.
  void attach(AttentionLikeOp op, Value score);

  Value getScore() { return region.getArgument(0); }

  Region region;
  ImplicitLocOpBuilder b;

private:
  ImplicitLocOpBuilder &outer;
  const ScoreSpace &space;
  SmallVector<ElementInput> extras;
  DenseMap<const Node *, Value> made;
};

/// The nodes from `product` to `score` that depend on `product`, in order.
SetVector<const Node *> findScoreNodes(const Node *score, const Node *product);

/// Whether the scores go through more than scaling and masking. An addition may
/// absorb a score, and a comparison may flip, so a wider score would change the
/// result.
bool needsRoundings(const Node *score, const Node *product);

/// If `term` is 0 where a key is visible and minus infinity elsewhere, returns
/// the i1 that is true where it is visible.
const Node *matchAdditiveMask(const Node *term);

/// Makes `op`, which is complete but for a bias, hide the keys for which
/// `visible` is false. It uses `causal`, `window` and `key_lengths` where they
/// say the same, since the kernel then knows its work without reading a mask.
void applyMask(ImplicitLocOpBuilder &b, AttentionLikeOp op,
               const ScoreSpace &space, const Node *visible);

} // namespace mlir::tensorcore::fusion

#endif // TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_ATTENTION_SCORES_H

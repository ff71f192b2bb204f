//===- Raiser.h - What raising an attention and its gradient share --------===//
#ifndef TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_ATTENTION_RAISER_H
#define TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_ATTENTION_RAISER_H

#include "Dialect/TensorCore/Transforms/Attention/Chain.h"
#include "Dialect/TensorCore/Transforms/Attention/Scores.h"
#include "Dialect/TensorCore/Transforms/Attention/Softmax.h"

namespace mlir::tensorcore::fusion {

/// Matches the scores and the operands of an attention in one formula, and
/// emits the op.
class Raiser {
public:
  /// Why a near miss is not raised.
  StringRef obstacle;

protected:
  /// An element of a GEMM's operand, which is `node` times `scale`.
  struct Operand {
    const Node *node = nullptr;
    double scale = 1;
  };

  /// `ops` are the GEMM `first`, which is QK^T, and ops that depend on it.
  Raiser(Extents &extents, GemmOp first, const SetVector<Operation *> &ops);

  bool require(bool condition, StringRef otherwise);
  /// Requires that `gemm` only multiplies matrices.
  bool requireBare(GemmOp gemm);

  /// Whether two coordinates run through the same loops, in any order.
  bool isAlong(const Coordinate &x, const Coordinate &y) const;

  /// The elements that `root` reads of the results of `ops`.
  Nodes findChainReads(const Node *root) const;

  /// Finds `product` and `queryIndex`, from `softmax` and `keyIndex`.
  bool matchScores();

  /// Follows an element through copies, widenings and scalings. The node is
  /// null if `access` disagrees with its array.
  Operand readOperand(const Access &access);

  /// Finds Q and K, and takes V from `values`.
  bool matchOperands(const Access &values);

  /// Requires that `gemm` loses nothing if its weights are rounded to the
  /// query's type. `rounding` is the type that its result is rounded to.
  bool requirePrecision(GemmOp gemm, Type rounding);

  /// Gives each of the loops `all` to the batch, the heads or the queries. Only
  /// those of `mayShare` can make query heads that share a K/V head.
  void sortLoops(const Group &all, const Group &mayShare);

  /// Emits Q, K and V, and an attention of them without clauses.
  AttentionOp buildAttention(ImplicitLocOpBuilder &b, Type element,
                             bool hasLse);

  /// Sets the scale, the masks and the `scores` region, and returns the scale.
  /// A mask may become a bias of i1 only with `takesMask`.
  double setScores(AttentionLikeOp op, bool takesMask);

  /// Says that `op` stands for the source's ops, and what it rounds.
  void report(AttentionLikeOp op, StringRef what) const;

  /// Replaces the element `target` of its array with `factor` times `source`.
  /// `roundings` are the ops that round it back to the type of `source`.
  void replace(ImplicitLocOpBuilder &b, const Access &target,
               const Access &source, double factor,
               ArrayRef<linalg::LinalgOp> roundings);

  GemmOp first;
  const SetVector<Operation *> &ops;
  Formula formula;
  ScoreSpace space;
  Softmax softmax;
  Coordinate queryIndex, keyIndex, channel, valueChannel;
  Group keyHeads;
  /// The element of QK^T.
  const Node *product = nullptr;
  Operand query, key, value;

private:
  bool inlines(Operation *op) const;

  bool readsOperands = false;
  bool keepsRoundings = false;
};

/// Whether `op` only widens or scales, in f32.
bool isScaling(Operation *op);

/// If the users of the GEMM `first` are an attention's backward pass, raises
/// them along with the forward pass. It adds the GEMMs that need no other look
/// to `handled`, and the ops that it replaced to `replaced`.
void raiseGradient(Extents &extents, GemmOp first,
                   DenseSet<Operation *> &handled,
                   DenseSet<Operation *> &replaced);

} // namespace mlir::tensorcore::fusion

#endif // TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_ATTENTION_RAISER_H

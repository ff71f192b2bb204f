//===- Mask.h - What a mask does to the scores ----------------------------===//
//
// A mask is the last steps of a score that add a term to it, or select another
// value in its place, where neither depends on QK^T:
//
//   select(key <= query, tanh(s * scale) * cap + padding[key], -inf)
//   `----- mask -------'                       `---- mask ---------'
//
// So its effect on a tile can be found without reading the keys.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_KERNELS_ATTENTION_MASK_H
#define TENSORCORE_KERNELS_ATTENTION_MASK_H

#include "Builder/Real.h"
#include "Dialect/TensorCore/IR/Attention.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::tensorcore::attention {

class Mask {
public:
  /// The mask in an op's bias and its `scores` region, if they have one.
  static std::optional<Mask> find(const Attention &attention);

  /// Gives the element of a score input, by its number.
  using Load = function_ref<Value(size_t)>;

  struct Effect {
    /// What the mask adds to a score, or puts in its place.
    Real level;
    /// An i1: whether it leaves the score as it is.
    Int isPlain;
  };

  /// Emits the mask's effect at the four indices `at`.
  Effect evaluate(ImplicitLocOpBuilder &b, ValueRange at, Load load) const;

  /// Like `Attention::buildScore`, for a score that the mask leaves alone.
  Value buildPlainScore(ImplicitLocOpBuilder &b, Value accumulator,
                        Value keyScale, ValueRange at, Load load) const;

  /// Whether the effect depends on one of the scores' four indices.
  bool follows(Attention::Loop loop) const { return followed[loop]; }

  /// The numbers of the score inputs that the effect depends on.
  SmallVector<size_t> inputs;
  /// Whether it also computes with the key's index.
  bool readsKeyIndex = false;
  /// The constant that such a score is the accumulator times, if it is no more.
  std::optional<double> plainScale;
  /// Whether keys may be hidden by `Attention::kFaintScore`, and not only by
  /// minus infinity.
  bool mayBeFaint = false;

private:
  /// An op that takes the score as its operand `carried`, and whose other
  /// operands do not depend on that.
  struct Step {
    Operation *op;
    unsigned carried;
    bool masks;
  };

  explicit Mask(const Attention &attention);

  Value followSteps(const Attention &attention, const DenseSet<Value> &scores);
  SmallVector<Value> getTerms() const;
  DenseSet<Value> findNeeded(ValueRange wanted) const;
  void emit(ImplicitLocOpBuilder &b, ValueRange wanted, ValueRange at,
            Load load, IRMapping &values) const;

  /// The ops of one score. The arguments are the accumulator, the key's scale,
  /// the four indices, and an element of each score input.
  OwningOpRef<ModuleOp> holder;
  Block *body;
  Value result;
  /// The last step comes first.
  SmallVector<Step> steps;
  std::array<bool, 4> followed{};
};

} // namespace mlir::tensorcore::attention

#endif // TENSORCORE_KERNELS_ATTENTION_MASK_H

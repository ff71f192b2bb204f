//===- Formula.h - An element of a tensor as a formula of loops -----------===//
//
// A formula follows an element back through views, and through the elementwise
// ops that its user chooses, to the tensors that it is computed from. It
// changes no IR, so a fusion can be tried and priced before it is made. Equal
// subformulas are one node, so a pattern compares pointers, whichever way the
// source spelled its reshapes, transposes and broadcasts.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_FORMULA_FORMULA_H
#define TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_FORMULA_FORMULA_H

#include "Dialect/TensorCore/IR/TensorCore.h"
#include "Dialect/TensorCore/Transforms/Formula/Access.h"
#include "Dialect/TensorCore/Transforms/Formula/ScalarFolder.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

#include <deque>

namespace mlir::tensorcore::fusion {

struct Node {
  enum Kind : uint8_t {
    Constant,
    /// A `value` from outside the loops.
    Captured,
    /// The value that the formula's result `number` had before.
    Previous,
    /// The value of `linear`, as an `index`.
    Position,
    /// The element `access`.
    Read,
    /// The operand whose number is `selector`.
    Choice,
    /// The result `number` of a copy of the scalar `op`.
    Scalar
  };

  template <typename... Ops>
  bool is() const {
    return kind == Scalar && isa<Ops...>(op);
  }
  /// Whether this takes about one instruction, and cannot fail.
  bool isCheap() const;
  /// The value of a float constant.
  std::optional<double> getFloat() const;
  /// Whether this is the i1 constant `truth`.
  bool isBool(bool truth) const;

  Kind kind;
  Type type;
  TypedAttr constant = {};
  Value value = {};
  Access access = {};
  Linear selector = {};
  Operation *op = nullptr;
  unsigned number = 0;
  SmallVector<const Node *, 3> operands = {};
  /// What an integer is known to equal.
  std::optional<Linear> linear = {};
  std::optional<Extent> extent = {};
};

using Nodes = SmallVector<const Node *>;

/// Whether a formula can stand for `op`.
bool hasFormula(linalg::LinalgOp op);

/// Whether the body of `op` may make a call fail.
bool mayFail(linalg::LinalgOp op);

/// `roots` and all that they depend on, each node after its operands.
Nodes collectNodes(ArrayRef<const Node *> roots);

class Formula {
public:
  /// Whether to compute an elementwise op or a concat, or to read its result.
  using Policy = std::function<bool(Operation *)>;
  static bool never(Operation *) { return false; }

  Formula(Extents &extents, Policy inlines)
      : extents(extents), inlines(std::move(inlines)) {}

  /// Adds a loop for each dimension of `array`.
  SmallVector<Coordinate, 4> addLoops(Value array);
  /// Adds the loops of `op`.
  SmallVector<Coordinate, 4> addLoops(linalg::LinalgOp op);

  /// The element that `op` accesses of `operand`, at the point `at` of its
  /// loops.
  Access locate(linalg::LinalgOp op, OpOperand *operand,
                ArrayRef<Coordinate> at);

  const Node *getConstant(TypedAttr value);
  const Node *read(Access access);

  /// The element of an operand of `gemm` that the element `result` of its
  /// result takes at the index `k`.
  static Access locate(GemmOp gemm, unsigned side, ArrayRef<Coordinate> result,
                       const Coordinate &k);
  /// The dimension K of an operand of `gemm`.
  static OperandDim getInnerDim(GemmOp gemm, unsigned side);

  /// What the body of `op` yields, at the point `at` of its loops. With
  /// `isFirstTerm`, the results' previous values are those of the op's `outs`.
  Nodes evaluate(linalg::LinalgOp op, ArrayRef<Coordinate> at,
                 bool isFirstTerm = false);

  /// A copy of the scalar `op` with other operands, after folding.
  const Node *apply(Operation *op, ArrayRef<const Node *> operands,
                    unsigned result = 0);

  /// The loops of each coordinate.
  SmallVector<Group> getDims(ArrayRef<Coordinate> at) const;

  /// The loops that `root` depends on.
  DenseSet<unsigned> getLoops(const Node *root) const;

  Extents &extents;
  Loops loops;
  /// The assertions of the ops that were evaluated.
  SetVector<const Node *> checks;
  /// The ops whose results were computed and not read.
  SetVector<Operation *> inlined;

private:
  const Node *intern(Node node);
  const Node *capture(Value value);
  const Node *compute(const Access &access);
  const Node *compute(linalg::LinalgOp op, const Access &access);
  const Node *choose(tensor::ConcatOp op, const Access &access);

  // Folding.cpp has the next four.
  const Node *fold(const Node &node);
  const Node *foldExtract(const Node &node);
  std::optional<bool> compare(const Node &node) const;
  void inferInteger(Node &node) const;

  Policy inlines;
  std::deque<Node> nodes;
  DenseMap<unsigned, Nodes> buckets;
  DenseMap<Value, SmallVector<std::pair<Access, const Node *>, 1>> elements;
  ScalarFolder folder;
  unsigned depth = 0;
};

} // namespace mlir::tensorcore::fusion

#endif // TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_FORMULA_FORMULA_H

//===- Dependences.h - The order that ops on memrefs must keep ------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_FUSION_DEPENDENCES_H
#define TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_FUSION_DEPENDENCES_H

#include "mlir/IR/BuiltinOps.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"

#include <deque>

namespace mlir::tensorcore::fusion {

/// The graph of the kernels' ops in a stretch of a block that has no control
/// flow. Its ops have no results and only ever move down, so their operands
/// still dominate them.
class Dependences {
public:
  struct Node {
    /// Adjacent ops, which move together.
    SmallVector<Operation *, 1> ops;
    size_t position;
    /// The nodes that must stay before this one, and those that must stay
    /// after it. An edge that others imply may be missing.
    llvm::SmallSetVector<Node *, 4> before = {}, after = {};
  };

  /// Calls `visit` for each stretch of the module's host code.
  static void forEach(ModuleOp module, function_ref<void(Dependences &)> visit);

  /// The nodes by position. A position that `gather` has vacated is null.
  ArrayRef<Node *> getNodes() const { return order; }

  /// The other nodes that must run after one of `members` and before another,
  /// in order.
  SmallVector<Node *> findBetween(ArrayRef<Node *> members) const;

  /// Makes one node of `members`, which must have nothing between them.
  Node *gather(ArrayRef<Node *> members);

private:
  struct Use {
    Node *node;
    Value view;
    bool writes;
  };

  /// Appends `op`, unless nothing may move past it.
  bool add(Operation *op);
  void addUse(const Use &use);

  /// `members` and the nodes that depend on them, up to the last member, in
  /// order.
  SetVector<Node *> findDependents(ArrayRef<Node *> members) const;

  std::deque<Node> nodes;
  std::vector<Node *> order;
  /// The uses of each buffer. Those of unknown buffers have a null key.
  llvm::MapVector<Value, SmallVector<Use>> uses;
};

/// Moves the ops of `node` into the empty region of `holder`.
void moveInto(Operation *holder, Dependences::Node &node);

} // namespace mlir::tensorcore::fusion

#endif // TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_FUSION_DEPENDENCES_H

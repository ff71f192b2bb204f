//===- Group.h - Ops that share one loop nest -----------------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_FUSION_GROUP_H
#define TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_FUSION_GROUP_H

#include "Dialect/Simt/IR/Loops.h"
#include "Dialect/TensorCore/Transforms/Fusion/Dependences.h"
#include "Dialect/TensorCore/Transforms/Fusion/SimtCost.h"

namespace mlir::tensorcore::fusion {

/// An op that may join a group.
struct Candidate {
  Dependences::Node *node;
  /// The op does not count as reading a result whose fill is in `fills`.
  simt::Loops loops;
  SmallVector<Dependences::Node *> fills = {};
};

/// What becomes a `tc_host.fused`. Its loops start as those of one op, and are
/// split wherever another op sees a loop as two.
class SimtGroup {
public:
  struct Member {
    const Candidate *candidate;
    /// The map from the group's loops to the op's.
    AffineMap map;
  };

  explicit SimtGroup(const Candidate &seed);

  /// Adds `op`, if it shares an array with a member in a way that tells which
  /// of the group's loops are its own. The group may then be illegal.
  bool add(const Candidate &op);

  /// Whether one kernel can run the members.
  bool isLegal() const;

  /// Whether one kernel is no slower than several.
  bool pays(const SimtCost &cost, bool batchInvariant) const;

  /// Whether `op`, which is a member, would be computed many times over.
  bool isRepeated(const Candidate &op) const;

  /// The members, in the order of their ops.
  ArrayRef<Member> getMembers() const { return members; }
  ArrayRef<int64_t> getSizes() const { return sizes; }
  /// The nodes of the members and of their fills.
  SmallVector<Dependences::Node *> getNodes() const;

private:
  std::optional<simt::Access> place(const Member &member,
                                    const simt::LoopOperand &operand) const;
  std::optional<AffineMap> align(const simt::Loops &op, const simt::Access &own,
                                 simt::Access common);
  AffineMap split(unsigned loop, int64_t inner);

  /// Whether `member` loops over all the rows, or all the columns.
  bool covers(const Member &member, bool columns) const;
  bool coversAnyColumn(const Member &member) const;
  bool isRepeated(const Member &member) const;
  bool fitsLoops(const Member &member) const;
  bool canShare(const Member &first, const Member &second) const;
  bool needsSeveralPasses() const;

  SmallVector<int64_t> sizes;
  SmallVector<bool> isColumn;
  SmallVector<Member> members;
  const Candidate *seed;
};

} // namespace mlir::tensorcore::fusion

#endif // TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_FUSION_GROUP_H

//===- Dependences.cpp - The order that ops on memrefs must keep ----------===//

#include "Dialect/TensorCore/Transforms/Fusion/Dependences.h"

#include "Analysis/Aliases.h"
#include "Builder/Linalg.h"
#include "Dialect/Host/IR/Effects.h"
#include "Dialect/Host/IR/Host.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::fusion;

void Dependences::forEach(ModuleOp module,
                          function_ref<void(Dependences &)> visit) {
  SmallVector<Block *> blocks;
  for (Operation *op : collectHostOps<Operation *>(
           module, llvm::IsaPred<func::FuncOp, RegionBranchOpInterface>))
    for (Region &region : op->getRegions())
      llvm::append_range(blocks, llvm::make_pointer_range(region));
  for (Block *block : blocks) {
    Dependences stretch;
    for (Operation *op : llvm::to_vector(llvm::make_pointer_range(*block))) {
      if (host::leavesArraysAlone(op) || stretch.add(op))
        continue;
      visit(stretch);
      stretch = Dependences();
    }
    visit(stretch);
  }
}

bool Dependences::add(Operation *op) {
  if (op->getNumResults() || !isa<DestinationStyleOpInterface, host::FusedOp,
                                  host::MergedOp, memref::CopyOp>(op))
    return false;
  Node *node = &nodes.emplace_back(Node{{op}, order.size()});
  order.push_back(node);
  op->walk([&](Operation *inner) {
    auto effects = dyn_cast<MemoryEffectOpInterface>(inner);
    for (Value value : inner->getOperands())
      if (isa<BaseMemRefType>(value.getType()))
        addUse({node, value,
                !effects ||
                    effects.getEffectOnValue<MemoryEffects::Write>(value)});
  });
  return true;
}

void Dependences::addUse(const Use &use) {
  Value buffer = host::findBuffer(use.view);
  auto follow = [&](ArrayRef<Use> earlier) {
    for (const Use &other : llvm::reverse(earlier)) {
      if (other.node == use.node || !(other.writes || use.writes) ||
          !host::mayShareElements(other.view, use.view))
        continue;
      use.node->before.insert(other.node);
      other.node->after.insert(use.node);
      // An op that writes the whole buffer follows all its earlier users.
      if (other.writes && skipWholeViews(other.view) == buffer)
        break;
    }
  };
  if (buffer) {
    follow(uses[Value()]);
    follow(uses[buffer]);
  } else {
    llvm::for_each(llvm::make_second_range(uses), follow);
  }
  uses[buffer].push_back(use);
}

SetVector<Dependences::Node *>
Dependences::findDependents(ArrayRef<Node *> members) const {
  auto positions = llvm::map_range(members, std::mem_fn(&Node::position));
  SetVector<Node *> found;
  for (size_t position : llvm::seq_inclusive(*llvm::min_element(positions),
                                             *llvm::max_element(positions)))
    if (Node *node = order[position];
        node && (llvm::is_contained(members, node) ||
                 llvm::any_of(node->before,
                              [&](Node *x) { return found.contains(x); })))
      found.insert(node);
  return found;
}

SmallVector<Dependences::Node *>
Dependences::findBetween(ArrayRef<Node *> members) const {
  DenseSet<Node *> needed(members.begin(), members.end());
  SmallVector<Node *> between;
  SetVector<Node *> dependents = findDependents(members);
  for (Node *node : llvm::reverse(dependents))
    if (llvm::any_of(node->after,
                     [&](Node *x) { return needed.contains(x); }) &&
        needed.insert(node).second)
      between.push_back(node);
  std::reverse(between.begin(), between.end());
  return between;
}

Dependences::Node *Dependences::gather(ArrayRef<Node *> members) {
  SetVector<Node *> dependents = findDependents(members);
  size_t first = dependents.front()->position,
         last = dependents.back()->position;
  auto isMember = [&](Node *node) { return llvm::is_contained(members, node); };

  Node *joint = &nodes.emplace_back(Node{{}, first});
  SmallVector<Node *> placed, delayed;
  for (Node *node : ArrayRef(order).slice(first, last + 1 - first)) {
    if (node && isMember(node))
      joint->ops.append(node->ops);
    else if (node)
      (dependents.contains(node) ? delayed : placed).push_back(node);
  }
  Operation *anchor = joint->ops.back();
  for (Operation *op : llvm::drop_end(joint->ops))
    op->moveBefore(anchor);
  for (Node *node : llvm::reverse(delayed))
    for (Operation *op : llvm::reverse(node->ops))
      op->moveAfter(anchor);

  placed.push_back(joint);
  placed.append(delayed);
  placed.insert(placed.begin(), last + 1 - first - placed.size(), nullptr);
  for (auto [index, node] : llvm::enumerate(placed))
    if ((order[first + index] = node))
      node->position = first + index;

  for (Node *member : members)
    for (auto [own, back] : {std::pair(&Node::before, &Node::after),
                             std::pair(&Node::after, &Node::before)})
      for (Node *other : member->*own)
        if (!isMember(other)) {
          (other->*back).remove(member);
          (other->*back).insert(joint);
          (joint->*own).insert(other);
        }
  return joint;
}

void fusion::moveInto(Operation *holder, Dependences::Node &node) {
  Block &body = holder->getRegion(0).emplaceBlock();
  for (Operation *op : node.ops)
    op->moveBefore(&body, body.end());
  node.ops = {holder};
}

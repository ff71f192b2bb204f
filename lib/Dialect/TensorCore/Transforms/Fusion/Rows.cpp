//===- Rows.cpp - Groups of ops that work on the same rows ----------------===//

#include "Analysis/Aliases.h"
#include "Builder/Linalg.h"
#include "Builder/Scalars.h"
#include "Dialect/Host/IR/Effects.h"
#include "Dialect/Host/IR/Host.h"
#include "Dialect/TensorCore/IR/TensorCore.h"
#include "Dialect/TensorCore/Transforms/Fusion/Group.h"
#include "Dialect/TensorCore/Transforms/Passes.h"

namespace mlir::tensorcore {
#define GEN_PASS_DEF_FUSEROWSPASS
#include "Dialect/TensorCore/Transforms/Passes.h.inc"
} // namespace mlir::tensorcore

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::fusion;

namespace {
class Grouper {
public:
  Grouper(Dependences &graph, const SimtCost &cost, bool batchInvariant)
      : graph(graph), cost(cost), batchInvariant(batchInvariant) {}

  void run();

private:
  using Node = Dependences::Node;

  static std::optional<Candidate> describe(Node *node);
  SetVector<const Candidate *> findNeighbors(const SimtGroup &group) const;
  bool tryToAdd(SimtGroup &group, const Candidate &op) const;
  void fuse(const Candidate &seed);

  Dependences &graph;
  const SimtCost &cost;
  bool batchInvariant;
  /// The ops that are in no group yet.
  DenseMap<Node *, const Candidate *> ungrouped;
};
} // namespace

/// Whether `fill` gives `result` of the op of `node` all its initial values,
/// which no other op sees.
static bool initializes(Dependences::Node *fill, Dependences::Node *node,
                        const simt::LoopOperand &result) {
  auto op = dyn_cast<linalg::FillOp>(fill->ops[0]);
  return op && fill->before.empty() &&
         op.getInputs()[0].getType() == getElementTypeOrSelf(result.value) &&
         skipWholeViews(getOutput(op)) == skipWholeViews(result.value) &&
         result.map.isProjectedPermutation(/*allowZeroInResults=*/true) &&
         readsWhole(result.map,
                    cast<MemRefType>(result.value.getType()).getShape()) &&
         llvm::count_if(node->ops[0]->getOperands(),
                        [&](Value operand) {
                          return host::mayOverlap(operand, result.value);
                        }) == 1 &&
         llvm::all_of(fill->after, [&](Dependences::Node *other) {
           return other->position >= node->position;
         });
}

std::optional<Candidate> Grouper::describe(Node *node) {
  Operation *op = node->ops[0];
  std::optional<simt::Loops> loops = simt::Loops::get(op);
  if (!loops || isa<linalg::FillOp>(op) ||
      llvm::is_contained(loops->sizes, 0) ||
      !llvm::all_of(op->getOperands(), [](Value operand) {
        return isScalarType(getElementTypeOrSelf(operand));
      }))
    return std::nullopt;
  Candidate candidate{node, *loops};
  for (simt::LoopOperand &operand : candidate.loops.operands)
    for (Node *fill : node->before)
      if (operand.reads && operand.writes && initializes(fill, node, operand)) {
        candidate.fills.push_back(fill);
        operand.reads = false;
      }
  return candidate;
}

/// The producers and the consumers of the group, and then the ops near it,
/// which may have an input in common with it.
SetVector<const Candidate *>
Grouper::findNeighbors(const SimtGroup &group) const {
  // Ops that are far apart stay so, as their temporaries would live longer.
  constexpr size_t kMaxDistance = 256, kMaxSiblingDistance = 32;
  size_t first = group.getMembers().front().candidate->node->position,
         last = group.getMembers().back().candidate->node->position;
  SetVector<const Candidate *> found;
  auto consider = [&](Node *node, size_t distance) {
    if (const Candidate *op = ungrouped.lookup(node);
        op && node->position + distance >= last &&
        node->position <= first + distance)
      found.insert(op);
  };
  for (const SimtGroup::Member &member : group.getMembers())
    for (Node *node : llvm::concat<Node *const>(member.candidate->node->before,
                                                member.candidate->node->after))
      consider(node, kMaxDistance);
  for (Node *node :
       graph.getNodes()
           .take_front(last + kMaxSiblingDistance)
           .drop_front(first - std::min(first, kMaxSiblingDistance)))
    consider(node, kMaxDistance);
  return found;
}

bool Grouper::tryToAdd(SimtGroup &group, const Candidate &op) const {
  SimtGroup trial = group;
  if (llvm::is_contained(group.getNodes(), op.node) || !trial.add(op))
    return false;
  // A small op that others need too is better left to a merged launch.
  if (SmallVector<Node *> nodes = group.getNodes();
      trial.isRepeated(op) &&
      (op.node->after.empty() || llvm::any_of(op.node->after, [&](Node *user) {
         return !llvm::is_contained(nodes, user);
       })))
    return false;
  // Whatever leads from one member to another must join too.
  for (SmallVector<Node *> between;
       !(between = graph.findBetween(trial.getNodes())).empty();)
    if (!llvm::all_of(between,
                      [&](Node *node) { return ungrouped.contains(node); }) ||
        llvm::none_of(llvm::reverse(between), [&](Node *node) {
          return trial.add(*ungrouped.at(node));
        }))
      return false;
  if (!trial.pays(cost, batchInvariant) || !trial.isLegal())
    return false;
  group = std::move(trial);
  return true;
}

void Grouper::fuse(const Candidate &seed) {
  SimtGroup group(seed);
  if (!group.isLegal())
    return;
  for (bool grew = true; std::exchange(grew, false);)
    for (const Candidate *op : findNeighbors(group))
      grew |= tryToAdd(group, *op);
  SmallVector<Node *> nodes = group.getNodes();
  if (nodes.size() == 1)
    return;
  for (Node *node : nodes)
    ungrouped.erase(node);
  Location loc = group.getMembers().front().candidate->loops.op->getLoc();
  auto maps = llvm::map_to_vector(group.getMembers(),
                                  std::mem_fn(&SimtGroup::Member::map));
  Node *joint = graph.gather(nodes);
  OpBuilder b(joint->ops.back());
  moveInto(host::FusedOp::create(b, loc, group.getSizes(),
                                 b.getAffineMapArrayAttr(maps)),
           *joint);
}

void Grouper::run() {
  std::deque<Candidate> all;
  for (Node *node : graph.getNodes())
    if (std::optional<Candidate> candidate = describe(node))
      ungrouped[node] = &all.emplace_back(std::move(*candidate));
  // A group has no more loops than its first op. So reductions come first, and
  // then consumers come before their producers. Those along rows precede the
  // others, as only their kernel can keep what it has read for its consumers.
  for (bool alongRows : {true, false})
    for (const Candidate &op : all)
      if (op.loops.reduces() && op.loops.isReduced.back() == alongRows &&
          ungrouped.contains(op.node))
        fuse(op);
  for (const Candidate &op : llvm::reverse(all))
    if (!op.loops.reduces() && ungrouped.contains(op.node))
      fuse(op);
}

namespace {
struct FuseRows : tensorcore::impl::FuseRowsPassBase<FuseRows> {
  using Base::Base;

  void runOnOperation() override {
    SimtCost cost{getTarget(getOperation()).card};
    Dependences::forEach(getOperation(), [&](Dependences &graph) {
      Grouper(graph, cost, batchInvariant).run();
    });
  }
};
} // namespace

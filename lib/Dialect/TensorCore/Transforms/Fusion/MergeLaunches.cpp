//===- MergeLaunches.cpp - One launch for independent small ops -----------===//

#include "Builder/Scalars.h"
#include "Builder/Types.h"
#include "Dialect/Host/IR/Host.h"
#include "Dialect/Simt/IR/Loops.h"
#include "Dialect/TensorCore/IR/TensorCore.h"
#include "Dialect/TensorCore/Transforms/Fusion/Dependences.h"
#include "Dialect/TensorCore/Transforms/Fusion/SimtCost.h"
#include "Dialect/TensorCore/Transforms/Passes.h"

namespace mlir::tensorcore {
#define GEN_PASS_DEF_MERGELAUNCHESPASS
#include "Dialect/TensorCore/Transforms/Passes.h.inc"
} // namespace mlir::tensorcore

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::fusion;

/// The bytes that an op moves, at least. A reduction of dynamic sizes has no
/// estimate, as it chooses among kernels at run time.
static std::optional<double> estimateBytes(Operation *op) {
  if (isa<host::FusedOp>(op)) {
    double max = 0;
    for (Operation &member : op->getRegion(0).front()) {
      std::optional<double> bytes = estimateBytes(&member);
      if (!bytes)
        return std::nullopt;
      max = std::max(max, *bytes);
    }
    return max;
  }
  std::optional<simt::Loops> loops = simt::Loops::get(op);
  if (!loops || (loops->reduces() && ShapedType::isDynamicShape(loops->sizes)))
    return std::nullopt;
  double bytes = 0;
  for (const simt::LoopOperand &operand : loops->operands) {
    if (!isa<MemRefType>(operand.value.getType()) ||
        !isScalarType(getElementTypeOrSelf(operand.value)))
      continue;
    auto own = double(getStoredBytes(operand.value.getType()));
    for (auto [loop, size] : llvm::enumerate(loops->sizes))
      if (operand.map.isFunctionOfDim(loop))
        own *= double(std::max<int64_t>(size, 1));
    bytes += own;
  }
  return bytes;
}

static void mergeLaunches(Dependences &graph, const SimtCost &cost) {
  // Each part adds to the kernel's code, and its parameters are limited. Ops
  // that are far apart stay so, as their temporaries would live longer.
  constexpr size_t kMaxParts = 16, kMaxDistance = 64;
  using Node = Dependences::Node;
  struct Launch {
    Node *node;
    int64_t parameters;
  };
  SmallVector<Launch> launches;
  for (Node *node : llvm::to_vector(graph.getNodes())) {
    std::optional<double> bytes = estimateBytes(node->ops[0]);
    if (!bytes || !cost.isSmall(*bytes))
      continue;
    int64_t parameters = countParameters(node->ops[0]);
    // Launches that follow each other directly are tried from the first, so
    // that the op's own users may still join a later one.
    auto recent = llvm::to_vector(llvm::make_pointer_range(
        llvm::reverse(MutableArrayRef(launches).take_back(kMaxDistance))));
    size_t adjacent = 0;
    for (Node *other :
         llvm::reverse(graph.getNodes().take_front(node->position))) {
      if (other &&
          (adjacent == recent.size() || other != recent[adjacent]->node))
        break;
      adjacent += other != nullptr;
    }
    std::reverse(recent.begin(), recent.begin() + adjacent);
    auto *found = llvm::find_if(recent, [&](const Launch *launch) {
      const Launch &other = *launch;
      return node->position - other.node->position <= kMaxDistance &&
             other.node->ops.size() < kMaxParts &&
             other.parameters + parameters <= kMaxParameters &&
             !node->before.contains(other.node) &&
             graph.findBetween({other.node, node}).empty();
    });
    if (found == recent.end()) {
      launches.push_back({node, parameters});
      continue;
    }
    Launch *partner = *found;
    partner->node = graph.gather({partner->node, node});
    partner->parameters += parameters;
  }
  for (auto [node, parameters] : launches)
    if (node->ops.size() > 1) {
      OpBuilder b(node->ops.back());
      moveInto(host::MergedOp::create(b, node->ops[0]->getLoc()), *node);
    }
}

namespace {
struct MergeLaunches : tensorcore::impl::MergeLaunchesPassBase<MergeLaunches> {
  void runOnOperation() override {
    SimtCost cost{getTarget(getOperation()).card};
    Dependences::forEach(getOperation(), [&](Dependences &graph) {
      mergeLaunches(graph, cost);
    });
  }
};
} // namespace

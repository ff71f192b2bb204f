//===- Cost.cpp - The time of a formula's kernel --------------------------===//

#include "Dialect/TensorCore/Transforms/Formula/Cost.h"

#include "Builder/Linalg.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::fusion;

static double getBytes(Type type) {
  return type.isIntOrFloat() ? llvm::divideCeil(type.getIntOrFloatBitWidth(), 8)
                             : 8;
}

static double getBytes(Extents &extents, Value array) {
  double bytes = getBytes(getElementTypeOrSelf(array));
  for (int64_t dim : llvm::seq(getRank(array)))
    bytes *= extents.get({array, dim}).estimate();
  return bytes;
}

static double countElements(const Formula &formula, const Access &access) {
  return formula.loops.getSize(getLoops(formula.loops, access)).estimate();
}

CostModel::CostModel(const Card &card, bool batchInvariant) {
  constexpr double kLanesPerSM = 128, kLaunchCycles = 2800;
  // A thread of a small kernel works through one vector, with nothing to hide
  // its instructions behind.
  constexpr double kCyclesPerVector = 8;
  bytesPerCycle = 1e3 * double(card.memoryGBps) / double(card.clockMHz);
  instructionsPerCycle = kLanesPerSM * double(card.smCount);
  launch = batchInvariant ? 0 : kLaunchCycles;
  latency = batchInvariant ? 0 : kCyclesPerVector;
}

double CostModel::estimate(OpFormula &formula) const {
  constexpr double kInstructionsOfFunction = 16;
  double points = formula.loops.getSize(formula.getOrder()).estimate();
  double instructions = 0;
  llvm::MapVector<Value, double> traffic;
  for (const Node *node : formula.getLiveNodes()) {
    if (node->kind == Node::Read)
      traffic[node->access.array] +=
          countElements(formula, node->access) * getBytes(node->type);
    if (node->is<tensor::ExtractOp>())
      traffic[node->operands[0]->value] += points * getBytes(node->type);
    if (!node->operands.empty())
      instructions += node->isCheap() ? 1 : kInstructionsOfFunction;
  }
  // The caches serve an element that is read again.
  double bytes = 0;
  for (auto [array, read] : traffic)
    bytes += std::min(read, getBytes(formula.extents, array));
  for (Value result : formula.op->getResults())
    bytes += getBytes(formula.extents, result);
  return launch + bytes / bytesPerCycle +
         instructions * (points / instructionsPerCycle + latency);
}

double CostModel::estimate(Extents &extents, tensor::ConcatOp op) const {
  return launch + 2 * getBytes(extents, op) / bytesPerCycle;
}

bool CostModel::keepsPartsClose(ShapedType type, int64_t dim, int64_t parts) {
  constexpr int64_t kMaxParts = 4;
  constexpr double kMaxSpanBytes = 4096;
  double span = getBytes(type.getElementType());
  for (int64_t size : type.getShape().drop_front(dim))
    span *= ShapedType::isStatic(size) ? double(size) : kMaxSpanBytes + 1;
  return parts <= kMaxParts && span <= kMaxSpanBytes;
}

bool fusion::isWorthRepeating(OpFormula &formula) {
  constexpr size_t kMaxNodes = 16;
  Nodes nodes = formula.getLiveNodes();
  double points = formula.loops.getSize(formula.getOrder()).estimate();
  double bytes = 0;
  for (const Node *node : nodes)
    if (node->kind == Node::Read &&
        countElements(formula, node->access) == points)
      bytes += getBytes(node->type);
  return nodes.size() <= kMaxNodes &&
         llvm::all_of(nodes, std::mem_fn(&Node::isCheap)) &&
         bytes <= getBytes(formula.results[0]->type);
}

//===- Contraction.cpp - From any contraction to gemm ---------------------===//
//
// Loops are grouped by the operands that they index, and each group is
// collapsed into one dimension: M, N, K or a batch. Operands are permuted and
// reshaped to match.
//
//===----------------------------------------------------------------------===//

#include "Conversion/Import/SumOfProducts.h"
#include "Dialect/TensorCore/IR/Explain.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::raising;

static constexpr size_t kMaxBatchRank = 3;

namespace {

struct Groups {
  /// Groups the loops, or returns nothing if a loop indexes only one operand.
  static std::optional<Groups> find(const SumOfProducts &sum) {
    Groups groups;
    AffineMap x = sum.operands[0].map, y = sum.operands[1].map;
    Group batch;
    Group *previous = nullptr;
    for (unsigned dim : llvm::seq(sum.outputMap.getNumResults())) {
      unsigned loop = sum.outputMap.getDimPosition(dim);
      if (!x.isFunctionOfDim(loop) && !y.isFunctionOfDim(loop))
        return std::nullopt;
      Group &own = !y.isFunctionOfDim(loop)   ? groups.m
                   : !x.isFunctionOfDim(loop) ? groups.n
                                              : batch;
      // If other loops separate the M or the N loops in the result, the earlier
      // ones are better used as a batch that one operand broadcasts.
      if (std::exchange(previous, &own) != &own && &own != &batch &&
          sum.outputMap.getNumResults() <= kMaxBatchRank + 2 &&
          !groups.m.empty() && !groups.n.empty())
        batch.append(std::exchange(own, {}));
      own.push_back(loop);
    }
    auto findDim = [&](unsigned loop) {
      return sum.outputMap.getResultPosition(
          getAffineDimExpr(loop, x.getContext()));
    };
    llvm::sort(batch,
               [&](unsigned i, unsigned j) { return findDim(i) < findDim(j); });
    for (AffineExpr index : x.getResults())
      if (auto loop = dyn_cast<AffineDimExpr>(index);
          loop && !sum.outputMap.isFunctionOfDim(loop.getPosition()) &&
          y.isFunctionOfDim(loop.getPosition()))
        groups.k.push_back(loop.getPosition());
    if (sum.outputMap.getNumResults() + groups.k.size() != x.getNumDims())
      return std::nullopt;
    for (unsigned loop : batch)
      (groups.batch.size() < kMaxBatchRank ? groups.batch.emplace_back()
                                           : groups.batch.back())
          .push_back(loop);
    return groups;
  }

  SmallVector<Group> with(const Group &row, const Group &column) const {
    SmallVector<Group> all = batch;
    all.append({row, column});
    return all;
  }

  /// Whether an operand with `map` is indexed by every batch loop.
  bool isBatched(AffineMap map) const {
    return llvm::all_of(batch, [&](const Group &group) {
      return llvm::all_of(
          group, [&](unsigned loop) { return map.isFunctionOfDim(loop); });
    });
  }

  SmallVector<Group> batch;
  Group m, n, k;
};

} // namespace

/// Front ends collapse batch dimensions to suit `batch_matmul`, which would
/// force a copy of a transposed operand. Returns the batch sizes before such a
/// collapse, or nothing if there is none.
static SmallVector<OpFoldResult> findSplitBatch(ImplicitLocOpBuilder &b,
                                                ArrayRef<Value> operands) {
  for (Value operand : operands) {
    auto join = operand.getDefiningOp<tensor::CollapseShapeOp>();
    if (!join || join.getType().getRank() != 3 ||
        !isCopy(join.getSrc().getDefiningOp()))
      continue;
    size_t count = join.getReassociationIndices()[0].size();
    if (count > 1 && count <= kMaxBatchRank &&
        int64_t(count) + 2 == join.getSrcType().getRank())
      return SmallVector<OpFoldResult>(
          ArrayRef(getSizes(b, join.getSrc())).take_front(count));
  }
  return {};
}

static bool readsAll(const Operand &operand) {
  return !operand.reshapes.empty() ||
         readsWhole(operand.map,
                    cast<ShapedType>(operand.array.getType()).getShape());
}

std::string raising::raiseContraction(SumOfProducts sum) {
  if (!Groups::find(sum) || !llvm::all_of(sum.operands, readsAll))
    return "a loop indexes only one operand, or a part of one is left unread";
  sum.lookThrough([](const SumOfProducts &tried) {
    return tried.operands[0].before.empty() &&
           tried.operands[1].before.empty() && Groups::find(tried) &&
           llvm::all_of(tried.operands, readsAll);
  });
  Groups groups = *Groups::find(sum);
  // A matrix-vector product is memory-bound, and converting its operands would
  // double the traffic. A dot product has no use for tensor cores at all.
  bool converts = sum.getCommonType() ||
                  sum.operands[0].getType().getIntOrFloatBitWidth() > 16;
  if (groups.m.empty() + groups.n.empty() > !converts)
    return "";
  if (std::string obstacle = sum.findTypeObstacle(); !obstacle.empty())
    return obstacle;
  // Swap the operands if needed, so that the result's last dimension is N.
  if (!groups.m.empty() &&
      (groups.n.empty() ||
       sum.outputMap.getResults().back().isFunctionOfDim(groups.m.back()))) {
    std::swap(sum.operands[0], sum.operands[1]);
    groups = *Groups::find(sum);
  }

  SmallVector<Group> result = groups.with(groups.m, groups.n);
  bool possible = Arrangement(sum.outputMap, result).isPossible(sum.output);
  bool transposed[2];
  SmallVector<Arrangement, 2> arrangements;
  for (auto [index, operand] : llvm::enumerate(sum.operands)) {
    const Group &side = index ? groups.n : groups.m;
    Arrangement alongK(operand.map, groups.with(side, groups.k));
    Arrangement acrossK(operand.map, groups.with(groups.k, side));
    bool kIsLast = side.empty() || alongK.order.back() > acrossK.order.back();
    transposed[index] = kIsLast == bool(index);
    arrangements.push_back(kIsLast ? alongK : acrossK);
    possible &= arrangements.back().isPossible(operand.array);
  }
  if (!possible)
    return "the dimensions that make up M, N or K are not evenly spaced in "
           "memory";

  ImplicitLocOpBuilder b(sum.op.getLoc(), sum.op);
  SmallVector<Value, 2> operands;
  for (unsigned index : {0, 1})
    operands.push_back(arrangements[index].apply(b, sum.prepare(b, index)));
  SmallVector<OpFoldResult> batch;
  if (llvm::all_of(sum.operands, [&](const Operand &operand) {
        return groups.isBatched(operand.map);
      }))
    batch = findSplitBatch(b, operands);
  auto count = int64_t(batch.size());
  SmallVector<ReassociationIndices> join{
      llvm::to_vector<2>(llvm::seq(count)), {count}, {count + 1}};
  auto splitSizes = [&](Value array) {
    SmallVector<OpFoldResult> sizes = batch;
    llvm::append_range(sizes, llvm::drop_begin(getSizes(b, array)));
    return sizes;
  };

  explain(sum.op, "raised", "from {0}", sum.op->getName());
  sum.replace(b, result, [&](Value c) {
    if (!batch.empty()) {
      for (Value &operand : operands)
        operand = reshape(b, operand, join, splitSizes(operand));
      c = allocateLike(b, c, splitSizes(c), getElementTypeOrSelf(c));
    }
    auto gemm = create<GemmOp>(b, operands[0], operands[1], c);
    gemm.setTransposeA(transposed[0]);
    gemm.setTransposeB(transposed[1]);
    return batch.empty() ? getOutput(gemm) : reshape(b, getOutput(gemm), join);
  });
  return "";
}

//===- Contraction.cpp - From any contraction to gemm ---------------------===//
//
// Loops are sorted by which operands they index, and each sort joins into one
// dimension. Operands are permuted and reshaped to match.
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
  /// Nothing if a loop is in only one operand.
  static std::optional<Groups> find(const SumOfProducts &sum) {
    Groups groups;
    AffineMap x = sum.factors[0].map, y = sum.factors[1].map;
    Group batch;
    Group *previous = nullptr;
    for (unsigned dim : llvm::seq(sum.outputMap.getNumResults())) {
      unsigned loop = sum.outputMap.getDimPosition(dim);
      if (!x.isFunctionOfDim(loop) && !y.isFunctionOfDim(loop))
        return std::nullopt;
      Group &own = !y.isFunctionOfDim(loop)   ? groups.m
                   : !x.isFunctionOfDim(loop) ? groups.n
                                              : batch;
      // Where the result has other loops in between, the earlier ones do better
      // as a batch that one factor lacks.
      if (std::exchange(previous, &own) != &own && &own != &batch &&
          sum.outputMap.getNumResults() <= kMaxBatchRank + 2 &&
          !groups.m.empty() && !groups.n.empty())
        batch.append(std::exchange(own, {}));
      own.push_back(loop);
    }
    llvm::sort(batch, [&](unsigned first, unsigned second) {
      auto find = [&](unsigned loop) {
        return sum.outputMap.getResultPosition(
            getAffineDimExpr(loop, x.getContext()));
      };
      return find(first) < find(second);
    });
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

  /// Whether a factor with `map` is broadcast along no loop of the batch.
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

/// Front ends join batch dimensions to suit `batch_matmul`, which would force a
/// copy of a transposed operand. Gives the sizes before that, if so.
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

static bool readsAll(const Factor &factor) {
  return !factor.reshapes.empty() ||
         readsWhole(factor.map,
                    cast<ShapedType>(factor.array.getType()).getShape());
}

std::string raising::raiseContraction(SumOfProducts sum) {
  if (!Groups::find(sum) || !llvm::all_of(sum.factors, readsAll))
    return "a loop indexes only one operand, or a part of one is left unread";
  sum.lookThrough([](const SumOfProducts &tried) {
    return tried.factors[0].before.empty() && tried.factors[1].before.empty() &&
           Groups::find(tried) && llvm::all_of(tried.factors, readsAll);
  });
  Groups groups = *Groups::find(sum);
  // A product with a vector is bound by memory, and converting it would double
  // that. One of two vectors has no use for tensor cores at all.
  bool converts = sum.getCommonType() ||
                  sum.factors[0].getType().getIntOrFloatBitWidth() > 16;
  if (groups.m.empty() + groups.n.empty() > !converts)
    return "";
  if (std::string obstacle = sum.findTypeObstacle(); !obstacle.empty())
    return obstacle;
  // The result's rows run along N.
  if (!groups.m.empty() &&
      (groups.n.empty() ||
       sum.outputMap.getResults().back().isFunctionOfDim(groups.m.back()))) {
    std::swap(sum.factors[0], sum.factors[1]);
    groups = *Groups::find(sum);
  }

  SmallVector<Group> result = groups.with(groups.m, groups.n);
  bool possible = Arrangement(sum.outputMap, result).isPossible(sum.output);
  bool transposed[2];
  SmallVector<Arrangement, 2> arrangements;
  for (auto [index, factor] : llvm::enumerate(sum.factors)) {
    const Group &side = index ? groups.n : groups.m;
    Arrangement alongK(factor.map, groups.with(side, groups.k));
    Arrangement acrossK(factor.map, groups.with(groups.k, side));
    bool kIsLast = side.empty() || alongK.order.back() > acrossK.order.back();
    transposed[index] = kIsLast == bool(index);
    arrangements.push_back(kIsLast ? alongK : acrossK);
    possible &= arrangements.back().isPossible(factor.array);
  }
  if (!possible)
    return "the dimensions that make up M, N or K are not evenly spaced in "
           "memory";

  ImplicitLocOpBuilder b(sum.op.getLoc(), sum.op);
  SmallVector<Value, 2> operands;
  for (unsigned index : {0, 1})
    operands.push_back(arrangements[index].apply(b, sum.prepare(b, index)));
  SmallVector<OpFoldResult> batch;
  if (llvm::all_of(sum.factors, [&](const Factor &factor) {
        return groups.isBatched(factor.map);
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

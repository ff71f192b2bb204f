//===- Reference.cpp - What an element of an op's result should be --------===//

#include "Check/Reference.h"
#include "Analysis/Combiner.h"
#include "Dialect/TensorCore/IR/Expansions.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include <cmath>

using namespace mlir;
using namespace mlir::tensorcore;

namespace {
/// Of a contraction or a linalg op.
class SumReference : public Reference {
public:
  static llvm::Expected<SumReference> compile(Operation *op, unsigned output);

  Expectation evaluate(ArrayRef<Probe::Operand> operands,
                       ArrayRef<int64_t> point) const override;
  int64_t getCost(ArrayRef<Probe::Operand> operands) const override;

private:
  enum class Combiner : uint8_t { Exact, Sum, Product, TensorCores };

  Expectation evaluateSum(const Stage &stage, ArrayRef<Probe::Operand> operands,
                          ArrayRef<int64_t> point) const;

  /// The op, or each of a product's sums; and then any scaling and epilogue.
  SmallVector<Stage, 1> sums;
  std::optional<Stage> finish;
  Combiner combiner = Combiner::Exact;
  /// Of the type in which the terms are combined.
  double epsilon = 0x1p-23;
  /// Of a product: the type of its sums, and the bytes of an element of `b`.
  Type sumType;
  int64_t factorBytes = 0;
  /// Set for 8-bit floats: the K between folds, or 0 if there are none.
  std::optional<int64_t> coarseK;
  bool grouped = false;
  size_t rank = 0;
};
} // namespace

llvm::Expected<Reference::Stage>
Reference::Stage::compile(Operation *op, linalg::LinalgOp stage,
                          unsigned output) {
  llvm::Expected<Probe> probe = Probe::compile(stage, output);
  if (!probe)
    return probe.takeError();
  SmallVector<Value> ours = Probe::getOperands(op);
  return Stage{std::move(*probe),
               llvm::map_to_vector(Probe::getOperands(stage), [&](Value value) {
                 if (!llvm::is_contained(ours, value))
                   ours.push_back(value);
                 return size_t(llvm::find(ours, value) - ours.begin());
               })};
}

llvm::Expected<std::unique_ptr<Reference>> Reference::compile(Operation *op,
                                                              unsigned output) {
  op->getContext()
      ->loadDialect<arith::ArithDialect, linalg::LinalgDialect,
                    scf::SCFDialect>();
  if (auto attention = dyn_cast<AttentionOp>(op))
    return compileAttention(attention, output);
  llvm::Expected<SumReference> sum = SumReference::compile(op, output);
  if (!sum)
    return sum.takeError();
  return std::make_unique<SumReference>(std::move(*sum));
}

llvm::Expected<SumReference> SumReference::compile(Operation *op,
                                                   unsigned output) {
  SumReference reference;
  OwningOpRef<ModuleOp> scratch = ModuleOp::create(op->getLoc());
  auto b = ImplicitLocOpBuilder::atBlockEnd(op->getLoc(), scratch->getBody());
  auto stage = dyn_cast<linalg::LinalgOp>(op);
  SmallVector<linalg::LinalgOp> stages{stage};
  auto product = dyn_cast<ContractionOp>(op);
  auto makeSum = [&](Type type) {
    return scratch->getBody()->addArgument(
        cast<ShapedType>(product.getC().getType()).clone(type), op->getLoc());
  };

  if (product) {
    Type sum = reference.sumType = product.getExactAccumulatorType();
    Type factor = product.getMmaType(product.getA());
    reference.combiner = sum.isInteger() ? Combiner::Exact
                         : sum.isF64()   ? Combiner::Sum
                                         : Combiner::TensorCores;
    if (sum.isF64())
      reference.epsilon = 0x1p-52;
    if (PrecisionAttr precision = product.getPrecisionAttr();
        precision && isByteFloat(factor))
      reference.coarseK = precision.getFold();
    reference.factorBytes = getByteWidth(getElementTypeOrSelf(product.getA()));
    reference.grouped = product.getGroups() != nullptr;
    stages = llvm::map_to_vector(
        product.getRhsOperands(), [&](Value right) -> linalg::LinalgOp {
          return buildContraction(
              b, product, {product.getA(), right},
              makeSum(sum.isInteger() ? sum : b.getF64Type()));
        });
  } else if (!stage) {
    stages = {linalg::CopyOp::create(b, op->getOperand(0), op->getOperand(1))};
  } else if (OpOperand *init = stage.getDpsInitOperand(output);
             stage.getMatchingIndexingMap(init).getNumResults() <
             stage.getNumLoops()) {
    Value combined = stage.getMatchingYieldValue(init)->get();
    auto shared = matchCombiners(stage);
    if (auto type = dyn_cast<FloatType>(shared.empty() ? combined.getType()
                                                       : shared[output].type))
      reference.epsilon = std::ldexp(2.0, -int(type.getFPMantissaWidth()));
    if (isa_and_present<arith::AddFOp, arith::SubFOp>(combined.getDefiningOp()))
      reference.combiner = Combiner::Sum;
    else if (combined.getDefiningOp<arith::MulFOp>())
      reference.combiner = Combiner::Product;
  }
  unsigned own = product ? 0 : output;
  reference.rank = stages[0].getRank(stages[0].getDpsInitOperand(own));
  for (linalg::LinalgOp each : stages) {
    llvm::Expected<Stage> compiled = Stage::compile(op, each, own);
    if (!compiled)
      return compiled.takeError();
    reference.sums.push_back(std::move(*compiled));
  }
  // An 8-bit float saturates, which plain rounding does not.
  if (!product || (product.onlyRounds() &&
                   !isByteFloat(getElementTypeOrSelf(product.getC()))))
    return reference;
  auto arrays = llvm::map_to_vector(
      stages, [&](auto) -> Value { return makeSum(reference.sumType); });
  if (llvm::Error error =
          Stage::compile(op, buildEpilogue(b, product, arrays), output)
              .moveInto(reference.finish))
    return error;
  return reference;
}

Probe::Element Reference::Stage::evaluate(ArrayRef<Probe::Operand> operands,
                                          ArrayRef<int64_t> point,
                                          ArrayRef<const void *> sums) const {
  static constexpr int64_t kNoStrides[8] = {};
  SmallVector<Probe::Operand, 8> own;
  for (size_t source : sources)
    own.push_back(
        source < operands.size()
            ? operands[source]
            : Probe::Operand{
                  sums[std::min(source - operands.size(), sums.size() - 1)],
                  nullptr, kNoStrides});
  return probe.evaluate(own, point);
}

int64_t SumReference::getCost(ArrayRef<Probe::Operand> operands) const {
  constexpr int64_t kLeast = 32;
  // There may be no group, and so no matrix to try it on.
  if (grouped)
    return std::max(kLeast, operands[0].shape[1]);
  double zero = 0;
  SmallVector<int64_t> first(rank, 0);
  return std::max(kLeast,
                  int64_t(sums[0].evaluate(operands, first, {&zero}).terms)) *
         sums[0].probe.countPasses() * int64_t(sums.size());
}

/// Points `b` at the matrix for `row`, unless that lies after the last group.
static bool selectGroup(Probe::Operand &b, int64_t bytes, Probe::Operand groups,
                        int64_t row) {
  for (int64_t group : llvm::seq(groups.shape[0])) {
    row -= std::max(
        0, static_cast<const int32_t *>(groups.data)[group * *groups.strides]);
    if (row < 0) {
      b.data = static_cast<const char *>(b.data) + group * *b.strides * bytes;
      return true;
    }
  }
  return false;
}

Reference::Expectation
SumReference::evaluateSum(const Stage &stage, ArrayRef<Probe::Operand> operands,
                          ArrayRef<int64_t> point) const {
  SmallVector<Probe::Operand, 8> own(operands);
  if (grouped && !selectGroup(own[1], factorBytes, own[2], point[0]))
    return {0, 0};
  double zero = 0;
  Probe::Element sum = stage.evaluate(own, point, {&zero});
  if (sum.undefined > 0)
    return {sum.value, HUGE_VAL};
  if (combiner == Combiner::Exact || !std::isfinite(sum.value))
    return {sum.value, sum.spread, uint32_t(sum.lowBits)};
  if (combiner == Combiner::Product)
    return {sum.value, sum.spread + epsilon * sum.terms * std::abs(sum.value)};
  // Each term loses what lies 13 bits below the sum so far.
  if (coarseK)
    return {sum.value,
            0x1p-13 * (*coarseK ? double(*coarseK) / 2 * std::abs(sum.value) +
                                      4 * sum.termMagnitudes
                                : sum.sumMagnitudes + 4 * sum.termMagnitudes)};
  // Errors of rounding to nearest walk at random. The second part follows the
  // partial sums: tensor cores round those toward zero, and the reference of a
  // plain sum rounds every one.
  return {sum.value,
          sum.spread +
              epsilon * (0.5 * std::sqrt(sum.terms) * sum.termMagnitudes +
                         (combiner == Combiner::Sum ? 0.5 : 0.25) *
                             sum.sumMagnitudes)};
}

Reference::Expectation SumReference::evaluate(ArrayRef<Probe::Operand> operands,
                                              ArrayRef<int64_t> point) const {
  auto exact = llvm::map_to_vector<2>(sums, [&](const Stage &stage) {
    return evaluateSum(stage, operands, point);
  });
  if (!finish)
    return exact[0];
  // Each sum moves by its slack, up or down as its bit of `corner` says.
  auto finishAt = [&](std::optional<unsigned> corner) {
    struct {
      double wide;
      float single;
      int64_t exact;
      int32_t whole;
    } values[2];
    SmallVector<const void *, 2> pointers;
    for (auto [index, sum] : llvm::enumerate(exact)) {
      double value = sum.value;
      if (corner)
        value += *corner >> index & 1 ? sum.slack : -sum.slack;
      int64_t integer = sumType.isInteger() ? int64_t(value) : 0;
      auto &own =
          values[index] = {value, float(value), integer, int32_t(integer)};
      pointers.push_back(sumType.isInteger(64) ? static_cast<void *>(&own.exact)
                         : sumType.isInteger() ? static_cast<void *>(&own.whole)
                         : sumType.isF32() ? static_cast<void *>(&own.single)
                                           : &own.wide);
    }
    return finish->evaluate(operands, point, pointers);
  };
  Probe::Element middle = finishAt(std::nullopt);
  double slack = middle.undefined > 0 ? HUGE_VAL : 0;
  for (unsigned corner : llvm::seq(1U << exact.size())) {
    Probe::Element moved = finishAt(corner);
    double other = moved.value;
    middle.spread = std::max(middle.spread, moved.spread);
    if (std::isnan(other) != std::isnan(middle.value))
      slack = HUGE_VAL;
    else if (!std::isnan(other) && other != middle.value)
      slack = std::max(slack, std::abs(other - middle.value));
  }
  return {middle.value, slack + middle.spread};
}

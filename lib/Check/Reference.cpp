//===- Reference.cpp - What an element of an op's result should be --------===//

#include "Check/Reference.h"
#include "Analysis/Combiner.h"
#include "Dialect/TensorCore/IR/Expansions.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include <cmath>

using namespace mlir;
using namespace mlir::tensorcore;

namespace {
/// The reference for a linalg op, a copy or a contraction's accumulator.
class OpReference : public Reference {
public:
  static llvm::Expected<std::unique_ptr<Reference>> compile(Operation *op,
                                                            unsigned output);

  Expectation evaluate(ArrayRef<Probe::Operand> operands,
                       ArrayRef<int64_t> point) const override;
  int64_t getCost(ArrayRef<Probe::Operand> operands) const override;

private:
  enum class Combiner : uint8_t { Exact, Sum, Product, TensorCores };

  std::optional<SubProbe> part;
  Combiner combiner = Combiner::Exact;
  /// The machine epsilon of the type in which the terms are combined.
  double epsilon = 0x1p-23;
  /// The bytes per element of a contraction's operands.
  int64_t operandBytes = 0;
  /// With fp8 operands, the elements of K between accumulator promotions, or 0
  /// if the accumulator is never promoted.
  std::optional<int64_t> promotionK;
  bool grouped = false;
  size_t rank = 0;
};
} // namespace

llvm::Expected<Reference::SubProbe>
Reference::SubProbe::compile(Operation *op, linalg::LinalgOp linalgOp,
                             unsigned output) {
  llvm::Expected<Probe> probe = Probe::compile(linalgOp, output);
  if (!probe)
    return probe.takeError();
  SmallVector<Value> ours = Probe::getOperands(op);
  return SubProbe{
      std::move(*probe),
      llvm::map_to_vector(Probe::getOperands(linalgOp), [&](Value value) {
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
  if (auto gradient = dyn_cast<AttentionGradOp>(op))
    return compileAttention(gradient, output);
  if (isa<ScheduledOp>(op) && !isa<ContractionOp>(op))
    return llvm::createStringError(op->getName().getStringRef() +
                                   " has no reference");
  // Conversion to fp8 saturates, so it needs the epilogue even if the op only
  // rounds.
  if (auto gemm = dyn_cast<ContractionOp>(op);
      gemm &&
      (!gemm.onlyRounds() || isByteFloat(getElementTypeOrSelf(gemm.getC()))))
    return compileEpilogue(gemm, output);
  return OpReference::compile(op, output);
}

llvm::Expected<std::unique_ptr<Reference>>
tensorcore::compileAccumulator(ContractionOp op, unsigned number) {
  return OpReference::compile(op, number);
}

llvm::Expected<std::unique_ptr<Reference>>
OpReference::compile(Operation *op, unsigned output) {
  auto reference = std::make_unique<OpReference>();
  OwningOpRef<ModuleOp> scratch = ModuleOp::create(op->getLoc());
  auto b = ImplicitLocOpBuilder::atBlockEnd(op->getLoc(), scratch->getBody());
  auto linalgOp = dyn_cast<linalg::LinalgOp>(op);
  auto gemm = dyn_cast<ContractionOp>(op);

  if (gemm) {
    Type type = gemm.getExactAccumulatorType();
    Type operandType = gemm.getMmaType(gemm.getA());
    reference->combiner = type.isInteger() ? Combiner::Exact
                          : type.isF64()   ? Combiner::Sum
                                           : Combiner::TensorCores;
    if (type.isF64())
      reference->epsilon = 0x1p-52;
    if (PrecisionAttr precision = gemm.getPrecisionAttr();
        precision && isByteFloat(operandType))
      reference->promotionK = precision.getFold();
    reference->operandBytes = getByteWidth(getElementTypeOrSelf(gemm.getA()));
    reference->grouped = gemm.getGroups() != nullptr;
    Value accumulator = scratch->getBody()->addArgument(
        cast<ShapedType>(gemm.getC().getType())
            .clone(type.isInteger() ? type : b.getF64Type()),
        op->getLoc());
    linalgOp = buildContraction(
        b, gemm, {gemm.getA(), gemm.getRhsOperands()[output]}, accumulator);
  } else if (!linalgOp) {
    linalgOp = linalg::CopyOp::create(b, op->getOperand(0), op->getOperand(1));
  } else if (OpOperand *init = linalgOp.getDpsInitOperand(output);
             linalgOp.getMatchingIndexingMap(init).getNumResults() <
             linalgOp.getNumLoops()) {
    Value combined = linalgOp.getMatchingYieldValue(init)->get();
    auto shared = matchCombiners(linalgOp);
    if (auto type = dyn_cast<FloatType>(shared.empty() ? combined.getType()
                                                       : shared[output].type))
      reference->epsilon = std::ldexp(2.0, -int(type.getFPMantissaWidth()));
    if (isa_and_present<arith::AddFOp, arith::SubFOp>(combined.getDefiningOp()))
      reference->combiner = Combiner::Sum;
    else if (combined.getDefiningOp<arith::MulFOp>())
      reference->combiner = Combiner::Product;
  }
  unsigned own = gemm ? 0 : output;
  reference->rank = linalgOp.getRank(linalgOp.getDpsInitOperand(own));
  if (llvm::Error error =
          SubProbe::compile(op, linalgOp, own).moveInto(reference->part))
    return error;
  return reference;
}

Probe::Element
Reference::SubProbe::evaluate(ArrayRef<Probe::Operand> operands,
                              ArrayRef<int64_t> point,
                              ArrayRef<const void *> accs) const {
  static constexpr int64_t kNoStrides[8] = {};
  SmallVector<Probe::Operand, 8> own;
  for (size_t source : sources)
    own.push_back(
        source < operands.size()
            ? operands[source]
            : Probe::Operand{
                  accs[std::min(source - operands.size(), accs.size() - 1)],
                  nullptr, kNoStrides});
  return probe.evaluate(own, point);
}

int64_t OpReference::getCost(ArrayRef<Probe::Operand> operands) const {
  constexpr int64_t kMinCost = 32;
  // A grouped GEMM may have no groups, and so no B to evaluate an element on.
  if (grouped)
    return std::max(kMinCost, operands[0].shape[1]);
  double zero = 0;
  SmallVector<int64_t> first(rank, 0);
  return std::max(kMinCost,
                  int64_t(part->evaluate(operands, first, {&zero}).terms)) *
         part->probe.countPasses();
}

/// Points `b` at the matrix of the group that contains `row`. Returns false if
/// `row` lies after the last group.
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

Reference::Expectation OpReference::evaluate(ArrayRef<Probe::Operand> operands,
                                             ArrayRef<int64_t> point) const {
  SmallVector<Probe::Operand, 8> own(operands);
  if (grouped && !selectGroup(own[1], operandBytes, own[2], point[0]))
    return {0, 0};
  double zero = 0;
  Probe::Element sum = part->evaluate(own, point, {&zero});
  if (sum.undefined > 0)
    return {sum.value, HUGE_VAL};
  if (combiner == Combiner::Exact || !std::isfinite(sum.value))
    return {sum.value, sum.spread, uint32_t(sum.lowBits)};
  if (combiner == Combiner::Product)
    return {sum.value, sum.spread + epsilon * sum.terms * std::abs(sum.value)};
  // An fp8 MMA drops the bits of each term that lie 13 bits below the
  // accumulator.
  if (promotionK)
    return {sum.value,
            0x1p-13 * (*promotionK
                           ? double(*promotionK) / 2 * std::abs(sum.value) +
                                 4 * sum.termMagnitudes
                           : sum.sumMagnitudes + 4 * sum.termMagnitudes)};
  // Round-to-nearest errors add like a random walk. The second term grows with
  // the partial sums, because tensor cores round them toward zero, and the
  // reference of an ordinary sum rounds each of them.
  return {sum.value,
          sum.spread +
              epsilon * (0.5 * std::sqrt(sum.terms) * sum.termMagnitudes +
                         (combiner == Combiner::Sum ? 0.5 : 0.25) *
                             sum.sumMagnitudes)};
}

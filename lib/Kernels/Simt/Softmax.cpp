//===- Softmax.cpp - A maximum and a sum of exponentials in one pass ------===//

#include "Kernels/Simt/Softmax.h"

#include "Builder/Real.h"
#include "Builder/Scalars.h"
#include "mlir/IR/Matchers.h"

#include <cfloat>

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::simt;

/// Whether equal ops compute both values from the same arguments.
static bool areEqual(Value x, Value y, unsigned depth = 4) {
  Operation *first = x.getDefiningOp(), *second = y.getDefiningOp();
  auto matchOperands = [&](Value left, Value right) {
    return success(areEqual(left, right, depth - 1));
  };
  return x == y || (depth > 0 && first && second && isPure(first) &&
                    first->getNumResults() == 1 &&
                    OperationEquivalence::isEquivalentTo(
                        first, second, matchOperands, nullptr,
                        OperationEquivalence::IgnoreLocations));
}

/// Looks through each maximum with -inf, which is how a reduction starts.
static Value skipNeutral(Value value) {
  if (auto maximum = value.getDefiningOp<arith::MaximumFOp>())
    for (unsigned side : {0, 1})
      if (matchPattern(maximum->getOperand(side), m_NegInfFloat()))
        return skipNeutral(maximum->getOperand(1 - side));
  return value;
}

std::optional<RunningSoftmax> RunningSoftmax::match(ArrayRef<Work> passes) {
  if (passes.size() < 2 ||
      !llvm::all_of(passes.take_front(2), [](const Work &work) {
        return work.reductions.size() == 1 && work.outputs.empty() &&
               work.checks.empty() &&
               work.reductions[0].combiner.term.getType().isF32();
      }))
    return std::nullopt;
  const Reduction &maximum = passes[0].reductions[0],
                  &sum = passes[1].reductions[0];
  auto exponential = sum.combiner.term.getDefiningOp<math::ExpOp>();
  auto shift = exponential
                   ? exponential.getOperand().getDefiningOp<arith::SubFOp>()
                   : nullptr;
  if (!shift || !isa<arith::MaximumFOp>(maximum.combiner.op) ||
      !isa<arith::AddFOp>(sum.combiner.op) ||
      skipNeutral(shift.getRhs()) != maximum.total ||
      !areEqual(shift.getLhs(), maximum.combiner.term))
    return std::nullopt;
  return RunningSoftmax(exponential);
}

void RunningSoftmax::relax() const {
  auto op = cast<math::ExpOp>(exponential);
  if (op->hasOneUse() &&
      bitEnumContainsAll(op.getFastmath(), arith::FastMathFlags::arcp))
    op.setFastmath(op.getFastmath() | arith::FastMathFlags::afn);
}

Value RunningSoftmax::getPivot(ImplicitLocOpBuilder &b, Value maximum) {
  return Real(b, maximum).max(-FLT_MAX);
}

Value RunningSoftmax::rescale(ImplicitLocOpBuilder &b, Value sum, Value from,
                              Value to) const {
  IRMapping values;
  values.map(exponential->getOperand(0), Value(Real(b, from) - Real(b, to)));
  emitScalarOp(b, *exponential, values);
  return Real(b, sum) * Real(b, values.lookup(exponential->getResult(0)));
}

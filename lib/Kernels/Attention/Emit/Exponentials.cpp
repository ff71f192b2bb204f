//===- Exponentials.cpp - The scalar functions of a softmax ---------------===//

#include "Kernels/Attention/Emit/Exponentials.h"
#include "Builder/Math.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::attention;

/// The `math` op, with no approximate instruction.
template <typename Op>
static Real emitExact(Real x) {
  OwningOpRef<Op> pattern = Op::create(x.getBuilder(), Value(x));
  return {x.getBuilder(), emitMath(x.getBuilder(), *pattern, Value(x))[0]};
}

Real attention::raiseTwoExactly(Real x) { return emitExact<math::Exp2Op>(x); }

Real attention::raiseTwo(const Problem &problem, Real x) {
  return problem.op.getApproximate()
             ? x.make<math::Exp2Op>(Value(x), arith::FastMathFlags::afn)
             : raiseTwoExactly(x);
}

Real attention::invert(const Problem &problem, Real x) {
  return x.make<arith::DivFOp>(Value(x.like(1)), Value(x),
                               problem.op.getApproximate()
                                   ? arith::FastMathFlags::afn
                                   : arith::FastMathFlags::none);
}

Real attention::makeFinite(Real pivot) {
  return pivot.unless(pivot == -HUGE_VAL, 0);
}

Real attention::exponentiate(const Problem &problem, Real x, Real pivot) {
  return raiseTwo(problem, (x - makeFinite(pivot)) * kLog2E);
}

Real attention::getLogarithm(Real x) { return emitExact<math::LogOp>(x); }

Real attention::getLarger(Real x, Real y) {
  return x.make<arith::MaxNumFOp>(Value(x), Value(y));
}

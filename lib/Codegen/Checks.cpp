//===- Checks.cpp - Device-side checks of an op's body --------------------===//
//
// Front ends write a pad or a masked gather as an unguarded load and a `select`
// that discards it. A load or a division therefore fails only where its value
// is used.
//
//===----------------------------------------------------------------------===//

#include "Builder/Division.h"
#include "Builder/Linalg.h"
#include "Builder/Scalars.h"
#include "Builder/Views.h"
#include "Codegen/Kernel.h"
#include "Dialect/Host/IR/Host.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::tensorcore;

static bool isCheckedLoad(Operation &op) {
  return isa<memref::LoadOp>(op) && !op.hasAttr(kOrZeroName);
}

namespace {
/// Computes an i1 for each value that depends on a checked load or a division:
/// whether the value can change what the body yields or asserts.
class Demands {
public:
  Demands(ImplicitLocOpBuilder &b, ArrayRef<Operation *> ops,
          ValueRange accumulators)
      : b(b), accumulators(accumulators) {
    for (Operation *inner : ops)
      if (isCheckedLoad(*inner) || mayDivideByZero(inner) ||
          llvm::any_of(inner->getOperands(),
                       [&](Value value) { return demands.contains(value); }))
        for (Value result : inner->getResults())
          demands[result] = Int(b, 0, /*bits=*/1);
    for (Operation *inner : llvm::reverse(ops)) {
      Int runs(b, inner->getNumResults() == 0, /*bits=*/1);
      for (Value result : inner->getResults())
        if (demands.contains(result))
          runs = runs | get(result);
      for (OpOperand &use : inner->getOpOperands())
        if (demands.contains(use.get()))
          demands[use.get()] = get(use.get()) | (runs & matters(use));
    }
  }

  Int get(Value value) const { return {b, demands.at(value)}; }

private:
  /// Whether the operand can change the result of its op.
  Int matters(OpOperand &use) const {
    Operation *user = use.getOwner();
    unsigned index = use.getOperandNumber();
    if (isa<arith::SelectOp>(user) && index > 0)
      return Int(b, user->getOperand(0)) == (index == 1 ? 1 : 0);
    Int always(b, 1, /*bits=*/1);
    if (!isa<arith::AndIOp, arith::OrIOp>(user) ||
        !use.get().getType().isInteger(1))
      return always;
    // Two bad loads must not mask each other, and a reduction's accumulator
    // must keep its single use.
    Value other = user->getOperand(1 - index);
    if ((index == 0 && demands.contains(other)) ||
        llvm::is_contained(accumulators, other))
      return always;
    return Int(b, other) == (isa<arith::AndIOp>(user) ? 1 : 0);
  }

  ImplicitLocOpBuilder &b;
  ValueRange accumulators;
  DenseMap<Value, Value> demands;
};
} // namespace

void tensorcore::addChecks(ImplicitLocOpBuilder &host, Block &body,
                           ValueRange accumulators) {
  for (auto assertion :
       llvm::make_early_inc_range(body.getOps<cf::AssertOp>())) {
    ImplicitLocOpBuilder b(assertion.getLoc(), assertion);
    host::RequireOp::create(b, assertion.getArg(), assertion.getMsg(),
                            ValueRange());
    assertion.erase();
  }

  auto ops = llvm::to_vector(llvm::make_pointer_range(body));
  Location loc = body.getParentOp()->getLoc();
  ImplicitLocOpBuilder b(loc, body.getTerminator());
  Demands demands(b, ops, accumulators);
  for (Operation *inner : ops) {
    b.setLoc(isa<UnknownLoc>(inner->getLoc()) ? loc : inner->getLoc());
    if (mayDivideByZero(inner)) {
      Value divisor = inner->getOperand(1);
      Int nonzero(b, arith::CmpIOp::create(b, arith::CmpIPredicate::ne, divisor,
                                           emitZero(b, divisor.getType())));
      host::RequireOp::create(b,
                              nonzero | (demands.get(inner->getResult(0)) == 0),
                              "an integer is divided by zero", ValueRange());
    }
    if (!isCheckedLoad(*inner))
      continue;
    auto load = cast<memref::LoadOp>(inner);
    for (auto [dim, index] : llvm::enumerate(load.getIndices())) {
      Int at = Int::fromIndex(b, index);
      Value size = getSize(host, load.getMemRef(), int64_t(dim));
      std::string message = llvm::formatv(
          "index {0} is out of range for dimension {1} of size {0}", "{}", dim);
      host::RequireOp::create(b, (at < Int(b, size)) | (demands.get(load) == 0),
                              message, ValueRange{at, size});
    }
  }
}

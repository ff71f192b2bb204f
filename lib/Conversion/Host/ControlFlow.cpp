//===- ControlFlow.cpp - Loops, and what waits for the device -------------===//

#include "Conversion/Host/ControlFlow.h"
#include "Analysis/CarriedValues.h"
#include "Dialect/Host/IR/Host.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::tensorcore;

FetchDependents::FetchDependents(func::FuncOp function) {
  SmallVector<Operation *> ops = listHostOps(function);
  for (Operation *op : ops)
    if (auto fetch = dyn_cast<host::FetchOp>(op))
      values.insert(fetch);
  for (size_t before = 0; before != values.size();) {
    before = values.size();
    for (Operation *op : ops) {
      if (!isControlFlow(op) &&
          llvm::any_of(op->getOperands(), [&](Value x) { return contains(x); }))
        values.insert_range(op->getResults());
      if (auto loop = dyn_cast<scf::ForOp>(op); loop && isSteered(op))
        values.insert(loop.getInductionVar());
      for (const CarriedValue &carried : getCarriedValues(op))
        if (isSteered(op) ||
            llvm::any_of(carried.sources, [&](OpOperand *source) {
              return contains(source->get());
            }))
          values.insert_range(carried.receivers);
    }
  }
}

bool FetchDependents::isSteered(Operation *op) const {
  return llvm::any_of(getSteeringValues(op),
                      [&](Value x) { return contains(x); });
}

bool FetchDependents::contains(Operation *op) const {
  for (Operation *outer = op->getParentOp(); outer;
       outer = outer->getParentOp())
    if (isSteered(outer))
      return true;
  return llvm::any_of(op->getOperands(), [&](Value x) { return contains(x); });
}

static void expandForLoop(scf::ForOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  using Is = arith::CmpIPredicate;
  auto compare = [&](Is predicate, Value x, Value y) {
    return Int(b, b.createOrFold<arith::CmpIOp>(predicate, x, y));
  };
  Is less = op.getUnsignedCmp() ? Is::ult : Is::slt;
  Value step = op.getStep(), end = op.getUpperBound();
  Int advances = compare(
      less, arith::ConstantOp::create(b, b.getZeroAttr(step.getType())), step);
  if (advances.getConstant() != 1)
    host::RequireOp::create(b, advances,
                            "a loop's step is {}, and not positive",
                            Value(Int::fromSigned(b, step)));

  SmallVector<Value> inits{op.getLowerBound()};
  llvm::append_range(inits, op.getInitArgs());
  auto loop = scf::WhileOp::create(
      b, ValueRange(inits).getTypes(), inits,
      [&](OpBuilder &, Location, ValueRange state) {
        scf::ConditionOp::create(b, compare(less, state[0], end), state);
      },
      /*afterBuilder=*/nullptr);
  Value index = op.getInductionVar();
  loop.getAfter().takeBody(op.getRegion());
  b.setInsertionPoint(loop.getYieldOp());
  // The last step stops at the end, so that the index cannot wrap around.
  Value left = arith::SubIOp::create(b, end, index);
  Value next =
      arith::AddIOp::create(b, index, arith::MinUIOp::create(b, step, left));
  loop.getYieldOp()->insertOperands(0, next);
  op.replaceAllUsesWith(loop.getResults().drop_front());
  op.erase();
}

void tensorcore::expandForLoops(func::FuncOp function) {
  function.walk(expandForLoop);
}

/// Makes the measuring run take one side of `branch`, and then the other.
static void takeBothSides(ImplicitLocOpBuilder &b, scf::IfOp branch,
                          Int isMeasuring) {
  SmallVector<OpOperand *> uses(llvm::make_pointer_range(branch->getUses()));
  b.setInsertionPointAfter(branch);
  auto loop = scf::WhileOp::create(
      b, branch.getResultTypes(), Value(isMeasuring),
      [&](OpBuilder &, Location, ValueRange state) {
        Int isFirst(b, state[0]);
        branch.getConditionMutable().assign(
            isMeasuring.select(isFirst, {b, branch.getCondition()}));
        branch->moveBefore(b.getBlock(), b.getInsertionPoint());
        scf::ConditionOp::create(b, isFirst, branch.getResults());
      },
      [&](OpBuilder &, Location, ValueRange) {
        scf::YieldOp::create(b, Value(isMeasuring.like(0)));
      });
  for (OpOperand *use : uses)
    use->set(loop.getResult(cast<OpResult>(use->get()).getResultNumber()));
}

/// Makes the measuring run go through `loop` twice. From its second iteration
/// on, a loop holds the temporaries of two.
static void iterateTwice(ImplicitLocOpBuilder &b, RuntimeCalls &runtime,
                         scf::WhileOp loop, Int isMeasuring) {
  Value counter = runtime.onStack(runtime.getInteger(0));
  scf::ConditionOp test = loop.getConditionOp();
  b.setInsertionPoint(test);
  Int done(b, LLVM::LoadOp::create(b, b.getI64Type(), counter));
  LLVM::StoreOp::create(b, done + 1, counter);
  test.getConditionMutable().assign(
      isMeasuring.select(done < 2, {b, test.getCondition()}));
}

void tensorcore::guardControlFlow(func::FuncOp function,
                                  ImplicitLocOpBuilder &b,
                                  RuntimeCalls &runtime) {
  FetchDependents dependents(function);
  // The rewrites change what depends on what, so all is decided first.
  SmallVector<Operation *> guided;
  SmallVector<scf::WhileOp> loops;
  for (Operation *op : listHostOps(function)) {
    if (isa<host::RequireOp>(op) ? dependents.contains(op)
                                 : dependents.isSteered(op))
      guided.push_back(op);
    if (auto loop = dyn_cast<scf::WhileOp>(op))
      loops.push_back(loop);
  }
  auto ask = [&](StringRef name) {
    return Int(b, runtime.callForAddress(name, {})) != 0;
  };
  for (Operation *op : guided) {
    b.setInsertionPoint(op);
    Int isMeasuring = ask("tcrtIsMeasuring");
    if (auto check = dyn_cast<host::RequireOp>(op))
      check.getConditionMutable().assign(isMeasuring |
                                         Int(b, check.getCondition()));
    else if (auto branch = dyn_cast<scf::IfOp>(op))
      takeBothSides(b, branch, isMeasuring);
    else
      iterateTwice(b, runtime, cast<scf::WhileOp>(op), isMeasuring);
  }
  for (scf::WhileOp loop : loops) {
    scf::ConditionOp test = loop.getConditionOp();
    b.setInsertionPoint(test);
    test.getConditionMutable().assign(Int(b, test.getCondition()) &
                                      (ask("tcrtHasFailed") == 0));
  }
}

//===- Division.cpp - Integer divisions that cannot trap ------------------===//

#include "Builder/Division.h"

#include "Builder/Int.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::tensorcore;

bool tensorcore::isIntegerDivision(Operation *op) {
  using namespace arith;
  return isa<CeilDivSIOp, CeilDivUIOp, DivSIOp, DivUIOp, FloorDivSIOp, RemSIOp,
             RemUIOp>(op);
}

bool tensorcore::mayDivideByZero(Operation *op) {
  return isIntegerDivision(op) && !matchPattern(op->getOperand(1), m_NonZero());
}

bool tensorcore::mayDivideByZero(Region &region) {
  return llvm::any_of(region.getOps(),
                      [](Operation &op) { return mayDivideByZero(&op); });
}

Value tensorcore::guardDivision(ImplicitLocOpBuilder &b, Operation *division) {
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPoint(division);
  bool isIndex = division->getResult(0).getType().isIndex();
  auto read = [&](Value value) {
    return isIndex ? Int::fromIndex(b, value) : Int(b, value);
  };
  Int divisor = read(division->getOperand(1));
  Int defined = divisor != 0;
  if (!isa<arith::CeilDivUIOp, arith::DivUIOp, arith::RemUIOp>(division) &&
      (divisor != -1).getConstant() != 1) {
    int64_t minValue =
        llvm::minIntN(Value(divisor).getType().getIntOrFloatBitWidth());
    defined = defined &
              ((divisor != -1) | (read(division->getOperand(0)) != minValue));
  }
  if (defined.getConstant() != 1) {
    divisor = defined.select(divisor, divisor.like(1));
    division->setOperand(1, isIndex ? divisor.toIndex() : divisor);
  }
  return defined;
}

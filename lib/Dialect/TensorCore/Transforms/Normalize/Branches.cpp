//===- Branches.cpp - Branches on scalars as selects ----------------------===//

#include "Analysis/CarriedValues.h"
#include "Builder/Linalg.h"
#include "Dialect/TensorCore/Transforms/Normalize/Normalize.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::tensorcore;

static bool canFlatten(scf::IfOp branch, bool isOnHost) {
  auto isSafe = [&](Operation &op) {
    if (op.getNumRegions() > 0 ||
        llvm::any_of(op.getResultTypes(), llvm::IsaPred<ShapedType>))
      return false;
    if (isa<cf::AssertOp, memref::LoadOp, tensor::ExtractOp>(op))
      return !isOnHost;
    return isOnHost ? isPure(&op) : isMemoryEffectFree(&op);
  };
  return llvm::none_of(branch.getResultTypes(), llvm::IsaPred<ShapedType>) &&
         llvm::all_of(branch.getThenRegion().getOps(), isSafe) &&
         llvm::all_of(branch.getElseRegion().getOps(), isSafe);
}

static void flatten(scf::IfOp branch) {
  ImplicitLocOpBuilder b(branch.getLoc(), branch);
  Int condition(b, branch.getCondition());
  for (Region &region : branch->getRegions()) {
    int64_t skippedBy = region.getRegionNumber();
    for (Operation &op : llvm::make_early_inc_range(region.getOps())) {
      if (auto check = dyn_cast<cf::AssertOp>(op))
        check.getArgMutable().assign(Int(b, check.getArg()) |
                                     (condition == skippedBy));
      if (!isa<scf::YieldOp>(op))
        op.moveBefore(branch);
    }
  }
  for (const CarriedValue &carried : getCarriedValues(branch))
    Value(carried.receivers[0])
        .replaceAllUsesWith(arith::SelectOp::create(b, condition,
                                                    carried.sources[0]->get(),
                                                    carried.sources[1]->get()));
  branch.erase();
}

void tensorcore::flattenBranches(func::FuncOp function) {
  function.walk([&](scf::IfOp branch) {
    Operation *holder = branch->getParentOp();
    while (isControlFlow(holder))
      holder = holder->getParentOp();
    if (canFlatten(branch, /*isOnHost=*/holder == function))
      flatten(branch);
  });
}

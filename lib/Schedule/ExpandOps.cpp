//===- ExpandOps.cpp - Leaves only ops that have kernels ------------------===//

#include "Analysis/SparseConstants.h"
#include "Builder/Linalg.h"
#include "Dialect/Host/IR/Host.h"
#include "Dialect/TensorCore/IR/Expansions.h"
#include "Dialect/TensorCore/IR/Explain.h"
#include "Hardware/Sparsity.h"
#include "Schedule/KernelFamily.h"
#include "Schedule/Passes.h"

namespace mlir::tensorcore {
#define GEN_PASS_DEF_EXPANDOPSPASS
#include "Schedule/Passes.h.inc"
} // namespace mlir::tensorcore

using namespace mlir;
using namespace mlir::tensorcore;

/// Whether `matrix` is a temporary that holds what a `prune` gave.
static bool isPruned(Value matrix) {
  return matrix.getDefiningOp<memref::AllocOp>() &&
         llvm::all_of(matrix.getUses(), [&](OpOperand &use) {
           auto user = dyn_cast<DestinationStyleOpInterface>(use.getOwner());
           return user ? !user.isDpsInit(&use) || isa<PruneOp>(user)
                       : isa<memref::DeallocOp>(use.getOwner());
         });
}

static LogicalResult lowerCompress(CompressOp op) {
  constexpr const char *kMessage =
      "the matrix is not 2:4 sparse: row {0} has "
      "more than two elements in columns {1} to {2}";
  constexpr int64_t kGroup = sparsity::kGroup;
  auto type = cast<ShapedType>(op.getInput().getType());
  auto constant = SparseConstant::get(op.getInput(), /*kIsLast=*/true);
  if (auto at = constant ? constant->findDenseGroup() : std::nullopt)
    return emitError(op.getLoc(), llvm::formatv(kMessage, at->row, at->column,
                                                at->column + kGroup - 1));
  if (constant || isPruned(op.getInput()) || type.getNumElements() == 0) {
    expandCompress(op, /*check=*/{});
    return success();
  }
  expandCompress(op, [&](ImplicitLocOpBuilder &b, Value count) {
    Int rest(b, host::FetchOp::create(b, b.getI64Type(), count,
                                      "whether the matrix is 2:4 sparse"));
    Int first = rest.like(type.getNumElements()) - rest * kGroup;
    Int column = first % type.getDimSize(1);
    (void)emitRequire(
        b, rest == 0, llvm::formatv(kMessage, "{}", "{}", "{}"),
        {first / type.getDimSize(1), column, column + (kGroup - 1)});
  });
  return success();
}

namespace {
struct ExpandOps : tensorcore::impl::ExpandOpsPassBase<ExpandOps> {
  void runOnOperation() override {
    // Each `compress` goes first, while a `prune` can still be recognized.
    getOperation().walk([&](CompressOp op) {
      if (op->getNumResults())
        emitError(op.getLoc(), "the op is still on tensors; run "
                               "tensorcore-bufferize first");
      if (op->getNumResults() || failed(lowerCompress(op)))
        signalPassFailure();
    });
    getOperation().walk([](ExpandableOp op) {
      if (auto scheduled = dyn_cast<ScheduledOp>(*op))
        KernelFamily::get(scheduled)->legalize();
      else
        op.expandToLinalg();
    });
    getOperation().walk([](host::FetchOp op) {
      explain(op, "wait",
              "the call waits for the GPU, to learn {0}, so no CUDA graph can "
              "capture it",
              op.getPurpose());
    });
  }
};
} // namespace

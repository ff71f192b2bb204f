//===- Import.cpp - Translating front ends' ops ---------------------------===//

#include "Conversion/Frontend/Import.h"
#include "Conversion/Passes.h"
#include "Dialect/Host/IR/Host.h"
#include "Dialect/TensorCore/IR/TensorCore.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Math/IR/Math.h"

namespace mlir::tensorcore {
#define GEN_PASS_DEF_IMPORTPASS
#include "Conversion/Passes.h.inc"
} // namespace mlir::tensorcore

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::frontend;

InFlightDiagnostic frontend::emitNeeds(const FrontendOp &op) {
  return emitError(op.op->getLoc()) << getSourceName(op.op) << " needs ";
}

LogicalResult frontend::verifyBody(const FrontendOp &op, TypeRange arguments,
                                   Type result) {
  if (op.body && llvm::equal(op.body->getArgumentTypes(), arguments) &&
      op.body->back().getName().stripDialect() == "yield" &&
      llvm::equal(op.body->back().getOperandTypes(), ArrayRef(result)))
    return success();
  return emitNeeds(op) << "a region that takes " << arguments << " and yields "
                       << result;
}

FailureOr<int64_t> frontend::getDimension(const FrontendOp &op, Value array) {
  int64_t dim = op.getInteger("dimension", -1);
  if (dim < 0 || dim >= getRank(array))
    return emitNeeds(op) << "a dimension that " << array.getType() << " has";
  return dim;
}

bool frontend::hasShapeOf(Value array, Value like, int64_t dim,
                          std::optional<int64_t> size) {
  SmallVector<int64_t> shape(getShape(like));
  if (size)
    shape[dim] = *size;
  else
    shape.erase(shape.begin() + dim);
  return succeeded(verifyCompatibleShape(getShape(array), shape));
}

void frontend::requireSameSizes(ImplicitLocOpBuilder &b, Value x, Value y,
                                int64_t count) {
  for (int64_t dim : llvm::seq(count)) {
    Int one = getDimSize(b, x, dim), other = getDimSize(b, y, dim);
    host::RequireOp::create(
        b, one == other,
        "dimension " + std::to_string(dim) +
            " has size {} in one operand, but {} in another",
        ValueRange{one, other});
  }
}

/// MLIR's verifier takes the region of an unregistered op for a graph, in which
/// ops may come in any order.
static bool definesBeforeUse(Block &body) {
  return llvm::all_of(body, [&](Operation &op) {
    return llvm::all_of(op.getUsers(), [&](Operation *user) {
      return op.isBeforeInBlock(body.findAncestorOpInBlock(*user));
    });
  });
}

static LogicalResult import(const FrontendOp &op) {
  if (op.body && !definesBeforeUse(*op.body))
    return emitNeeds(op) << "a region that defines each value before its use";
  if (op.outputs.empty() ||
      !llvm::equal(op.op->getResultTypes(), ValueRange(op.outputs).getTypes()))
    return emitNeeds(op) << "tensors, and a result like each of its outs";
  ImplicitLocOpBuilder b(op.op->getLoc(), op.op);
  switch (op.kind) {
  case FrontendOp::ArgCompare:
    return importArgCompare(b, op);
  case FrontendOp::Attention:
    return importAttention(b, op);
  case FrontendOp::Gather:
    return importGather(b, op);
  case FrontendOp::Scan:
    return importScan(b, op);
  case FrontendOp::Scatter:
    return importScatter(b, op);
  case FrontendOp::Sort:
    return importSort(b, op);
  case FrontendOp::TopK:
  case FrontendOp::TopKV2:
    return importTopK(b, op);
  }
  llvm_unreachable("every kind has a case");
}

namespace {
struct Import : tensorcore::impl::ImportPassBase<Import> {
  void runOnOperation() override {
    getOperation().walk([&](Operation *op) {
      if (auto generic = dyn_cast<linalg::GenericOp>(op))
        importConstantGather(generic);
      else if (std::optional<FrontendOp> view = FrontendOp::match(op);
               view && failed(import(*view)))
        signalPassFailure();
    });
  }
};
} // namespace

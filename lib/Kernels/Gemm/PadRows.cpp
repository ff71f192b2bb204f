//===- PadRows.cpp - Temporaries with aligned rows ------------------------===//

#include "Builder/Linalg.h"
#include "Builder/Views.h"
#include "Dialect/Host/IR/Host.h"
#include "Dialect/TensorCore/IR/Explain.h"
#include "Kernels/Gemm/Problem.h"
#include "Kernels/Passes.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::tensorcore {
#define GEN_PASS_DEF_PADROWSPASS
#include "Kernels/Passes.h.inc"
} // namespace mlir::tensorcore

using namespace mlir;
using namespace mlir::tensorcore;

/// Padding would add too much to a shorter row.
static constexpr int64_t kMinRow = 64;

static bool keepsRows(Operation *op) {
  return isa<memref::CollapseShapeOp, memref::ExpandShapeOp>(op) &&
         getRank(op->getResult(0)) > 0 &&
         getShape(op->getResult(0)).back() ==
             getShape(op->getOperand(0)).back();
}

/// Whether all users of `array` take any stride between its rows. Adds the
/// GEMMs that multiply or write it to `gemms`.
static bool takesAnyPitch(Value array, SmallVector<GemmOp> &gemms) {
  return llvm::all_of(array.getUsers(), [&](Operation *user) {
    if (keepsRows(user))
      return takesAnyPitch(user->getResult(0), gemms);
    auto gemm = dyn_cast<GemmOp>(user);
    if (gemm &&
        llvm::is_contained({gemm.getA(), gemm.getB(), gemm.getC()}, array))
      gemms.push_back(gemm);
    // A pinned schedule may have been chosen for misaligned rows.
    return gemm ? !gemm.getScheduleAttr() &&
                      !cast<ContractionOp>(user).isSparse()
                : isa<linalg::LinalgOp, memref::CopyOp, memref::DeallocOp,
                      memref::DimOp, memref::LoadOp, host::ObserveOp>(user);
  });
}

/// Makes the users of `array` take `padded`, and repeats its reshapes for that.
static void replaceRows(Value array, Value padded) {
  for (Operation *user : llvm::to_vector(array.getUsers())) {
    if (!keepsRows(user))
      continue;
    ImplicitLocOpBuilder b(user->getLoc(), user);
    auto expand = dyn_cast<memref::ExpandShapeOp>(user);
    replaceRows(user->getResult(0),
                expand ? reshape(b, padded, expand.getReassociationIndices(),
                                 expand.getMixedOutputShape())
                       : reshape(b, padded,
                                 cast<memref::CollapseShapeOp>(user)
                                     .getReassociationIndices()));
    user->erase();
  }
  array.replaceAllUsesWith(padded);
}

static void padRows(memref::AllocOp alloc) {
  MemRefType type = alloc.getType();
  if (type.getRank() < 2 || !type.getLayout().isIdentity() ||
      !isa<FloatType>(type.getElementType()) ||
      type.getElementTypeBitWidth() < 8)
    return;
  int64_t row = type.getShape().back();
  int64_t unit = kVectorBytes * 8 / type.getElementTypeBitWidth();
  SmallVector<GemmOp> gemms;
  if (row < kMinRow || row % unit == 0 || !takesAnyPitch(alloc, gemms) ||
      gemms.empty())
    return;
  explain(gemms.front(), "padding",
          "a temporary's rows of {0} elements start at multiples of 16 bytes",
          row);
  ImplicitLocOpBuilder b(alloc.getLoc(), alloc);
  replaceRows(alloc,
              allocateRows(b, type, alloc.getMixedSizes(), Int(b, unit, 64)));
  alloc.erase();
}

namespace {
struct PadRows : tensorcore::impl::PadRowsPassBase<PadRows> {
  void runOnOperation() override {
    llvm::for_each(collectHostOps<memref::AllocOp>(getOperation()), padRows);
  }
};
} // namespace

//===- LayOutConvolutions.cpp - The arrays around convolutions ------------===//

#include "Analysis/Constants.h"
#include "Builder/Views.h"
#include "Dialect/Host/IR/Host.h"
#include "Dialect/TensorCore/IR/Explain.h"
#include "Kernels/Conv/Layout/Widening.h"
#include "Kernels/Passes.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace mlir::tensorcore {
#define GEN_PASS_DEF_LAYOUTCONVOLUTIONSPASS
#include "Kernels/Passes.h.inc"
} // namespace mlir::tensorcore

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::gemm;

/// Whether `array` is a temporary whose strides no user depends on.
static bool isFreeToLayOut(Value array) {
  auto alloc = array.getDefiningOp<memref::AllocOp>();
  return alloc && alloc.getType().getLayout().isIdentity() &&
         llvm::all_of(
             array.getUsers(),
             llvm::IsaPred<ContractionOp, linalg::LinalgOp, memref::CopyOp,
                           memref::DimOp, memref::DeallocOp, host::ObserveOp>);
}

/// The operands that `operation` indexes by the identity map.
static SmallVector<Value> getElementwiseOperands(Operation *operation) {
  SmallVector<Value> operands;
  if (auto op = dyn_cast<linalg::LinalgOp>(operation))
    for (OpOperand &operand : op->getOpOperands())
      if (op.getMatchingIndexingMap(&operand).isIdentity())
        operands.push_back(operand.get());
  if (auto op = dyn_cast<ContractionOp>(operation)) {
    operands = op.getDestinations();
    for (auto [array, map] : op.getElementInputs())
      if (map.isIdentity())
        operands.push_back(array);
  }
  return operands;
}

/// Returns `array`, and the temporaries that elementwise ops compute it from or
/// into. If all share one layout, none of those ops has to transpose.
static SetVector<Value> findChain(Value array) {
  SetVector<Value> chain;
  chain.insert(array);
  for (size_t next = 0; next < chain.size(); ++next) {
    for (OpOperand &use : chain[next].getUses()) {
      SmallVector<Value> operands = getElementwiseOperands(use.getOwner());
      if (llvm::is_contained(operands, use.get()))
        chain.insert_range(llvm::make_filter_range(operands, isFreeToLayOut));
    }
  }
  return chain;
}

/// Stores a temporary's dimensions in `order`, with rows of whole vectors.
static void layOut(memref::AllocOp alloc, ArrayRef<int64_t> order) {
  ImplicitLocOpBuilder b(alloc.getLoc(), alloc);
  MemRefType type = alloc.getType();
  SmallVector<OpFoldResult> sizes =
      applyPermutation(alloc.getMixedSizes(), order);
  int64_t bits = std::max(8U, type.getElementTypeBitWidth());
  Int unit(b, std::max<int64_t>(1, kVectorBytes * 8 / bits), 64);
  Value stored = allocateRows(b, type, sizes, unit);
  alloc.replaceAllUsesWith(
      permuteView(b, stored, invertPermutationVector(order)));
  alloc.erase();
}

/// Makes the producers of the op's data write it in the layout that the op
/// reads.
static void layOutData(ContractionOp op) {
  for (Operand operand : {Operand::A, Operand::B}) {
    // Laying out one operand may replace the other too, so both are read
    // afresh.
    ImplicitGemm conv = *ImplicitGemm::get(op);
    Convolution::Role role = conv.getRole(operand);
    Value array = conv.arrays[role];
    int64_t rowBits = conv.getDim(role, conv.getRank() - 1).getSize() *
                      getBufferType(array).getElementTypeBitWidth();
    if (role == Convolution::Filter || !isFreeToLayOut(array) ||
        (conv.dataOrder == DataOrder::ChannelsLast &&
         rowBits % (8 * kVectorBytes) == 0) ||
        conv.isAligned(operand))
      continue;
    explain(op, operand == Operand::A ? "layout a" : "layout b",
            "a temporary, kept with its channels last and padded to 16 bytes");
    for (Value member : findChain(array))
      layOut(member.getDefiningOp<memref::AllocOp>(), conv.getOrder(role));
  }
}

namespace {
struct LayOutConvolutions
    : tensorcore::impl::LayOutConvolutionsPassBase<LayOutConvolutions> {
  using Base::Base;

  void runOnOperation() override {
    SmallVector<ContractionOp> ops;
    getOperation().walk([&](ContractionOp op) {
      if (Convolution::get(op))
        ops.push_back(op);
    });
    SetVector<Value> replaced;
    for (ContractionOp &op : ops) {
      if (failed(requireBuffers(op)))
        return signalPassFailure();
      replaced.insert_range(op->getOperands());
      // Whether pixels are merged depends on the batch, and can change bits.
      FailureOr<ContractionOp> merged =
          batchInvariant ? op
                         : mergePixels(*ImplicitGemm::get(op), workspaceLimit);
      if (failed(merged))
        return signalPassFailure();
      op = *merged;
      replaced.insert(op.getB());
      if (failed(packConvolution(*ImplicitGemm::get(op), workspaceLimit)))
        return signalPassFailure();
    }
    llvm::for_each(replaced, ConstantArray::eraseIfUnused);
    llvm::for_each(ops, layOutData);
  }
};
} // namespace

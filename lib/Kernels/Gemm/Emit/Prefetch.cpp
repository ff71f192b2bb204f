//===- Prefetch.cpp - Asking early for what fused ops read ----------------===//

#include "Kernels/Gemm/Emit/Prefetch.h"

#include "Dialect/TensorCore/IR/Prologue.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::tile;

void tensorcore::warmExtras(const Product &product) {
  SmallVector<ElementInput> extras =
      ContractionOp(product.op).getElementInputs();
  if (std::optional<Prologue> prologue = Prologue::get(product.op))
    llvm::append_range(extras, prologue->extras);
  for (auto [array, map] : extras)
    // One as large as the result would hold the operands up.
    if (!map.isPermutation() &&
        PrefetchArrayOp::takes(cast<MemRefType>(array.getType())))
      PrefetchArrayOp::create(product.b, array);
}

void tensorcore::touchInputs(const Product &product, const Work &work) {
  ImplicitLocOpBuilder &b = product.b;
  const Schedule &s = product.schedule;
  if (!s.stagesInputs || s.splitK > 1)
    return;
  int64_t threads = s.getTeamWarps() * kWarpSize;
  for (const Product::Twin &input : product.inputs) {
    int64_t width = kLineBytes / getByteWidth(getElementTypeOrSelf(input.view));
    int64_t lines = llvm::divideCeilSigned(s.tile.column, width);
    for (int64_t first = 0; first < s.tile.row * lines; first += threads) {
      Int line = (Int(b, ThreadIdOp::create(b)) % threads + first) %
                 (s.tile.row * lines);
      BasicCoord<Int> at =
          work.origin + BasicCoord<Int>{line / lines, line % lines * width};
      PrefetchLineOp::create(
          b, input.view,
          product.getIndices(Operand::C, work.entry,
                             {at.row.min(work.end.row - 1),
                              at.column.min(work.end.column - 1)}));
    }
  }
}

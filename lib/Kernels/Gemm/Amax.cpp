//===- Amax.cpp - An amax that starts in the epilogue ---------------------===//

#include "Builder/Linalg.h"
#include "Builder/Scalars.h"
#include "Dialect/TensorCore/IR/Epilogue.h"
#include "Dialect/TensorCore/IR/EpilogueAdvisor.h"
#include "Dialect/TensorCore/IR/Explain.h"
#include "Kernels/Gemm/Contraction.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::tensorcore;

static constexpr Coord kBlock{kReducedRows, kPartialColumns};

/// Gives `op` an epilogue that applies `scale`, which may be null, and writes
/// the max magnitude of each block to `partials`.
static void extendEpilogue(ContractionOp op, Value scale, Value partials) {
  ImplicitLocOpBuilder b(op.getLoc(), op.getContext());
  Type stored = getElementTypeOrSelf(op.getC());
  Region &region = op.getEpilogue();
  Value value;
  if (region.empty()) {
    value = b.createBlock(&region, {}, {op.getScaledAccumulatorType(), stored},
                          {b.getLoc(), b.getLoc()})
                ->getArgument(0);
    value = roundAccumulator(b, value, b.getF32Type());
  } else {
    value = region.front().back().getOperand(0);
    region.front().back().erase();
    b.setInsertionPointToEnd(&region.front());
  }
  Value top =
      ReduceOp::create(b, ReduceKind::Max, math::AbsFOp::create(b, value),
                       kBlock.row, kBlock.column);
  auto extras = zipMaps(op.getExtras(), op.getExtraMapsAttr());
  if (scale) {
    extras.emplace_back(scale,
                        AffineMap::get(getRank(op.getC()), 0, b.getContext()));
    value = emitMultiply(b, value,
                         region.insertArgument(region.getNumArguments() - 1,
                                               b.getF32Type(), b.getLoc()));
  }
  YieldOp::create(b, ValueRange{roundAccumulator(b, value, stored), top});
  op.setEpilogueOperands({op.getC(), partials}, extras);
}

ContractionOp gemm::reduceAmaxInBlocks(ContractionOp op) {
  auto type = dyn_cast<MemRefType>(op.getC().getType());
  if (!isa<GemmOp>(op) || !type || !type.hasStaticShape() ||
      type.getNumElements() == 0 || op.getScheduleAttr() || op.isSparse() ||
      Prologue::get(op))
    return nullptr;
  ImplicitLocOpBuilder b(op.getLoc(), op);
  auto partials = memref::AllocOp::create(
      b, MemRefType::get(getBlocksShape(op, kBlock), b.getF32Type()));
  auto plain = cast<ContractionOp>(b.clone(*op));
  plain.dropQuantization();
  auto fused = cast<ContractionOp>(b.clone(*plain));
  extendEpilogue(fused, op.getScaleC(), partials);

  // The result would otherwise be written and read once more, as f32.
  bool pays = EpilogueAdvisor::create(op.getContext(), /*batchInvariant=*/false)
                  ->pays(fused, plain, {/*launches=*/0, 2 * sizeof(float)})
                  .value_or(false);
  plain.erase();
  if (!pays) {
    fused.erase();
    partials.erase();
    return nullptr;
  }
  explain(fused, "amax", "the epilogue reduces blocks of {0}x{1}", kBlock.row,
          kBlock.column);
  buildAmax(b, partials, op.getAmax());
  deallocate(b, partials);
  op.erase();
  return fused;
}

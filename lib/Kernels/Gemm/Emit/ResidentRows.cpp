//===- ResidentRows.cpp - Recomputed rows in shared memory ----------------===//

#include "Kernels/Gemm/Emit/ResidentRows.h"
#include "Builder/Scalars.h"
#include "Kernels/Simt/Recomputation.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::gemm;

ResidentRows::ResidentRows(const Launch &launch)
    : b(launch.b), launch(launch), config(launch.config),
      tile(config.streams.back().tile),
      element(getElementTypeOrSelf(launch.op.getA())),
      count(launch.problem.countKTiles(launch.problem.max.k, config.tileK)),
      threads(config.getConsumerWarps() * kWarpSize),
      kTiles(allocateBuffers(b, count, tile, element)),
      totals(b, config.getConsumerWarps()) {}

void ResidentRows::asConsumers(function_ref<void(Int)> body) const {
  Int thread(b, tile::ThreadIdOp::create(b));
  emitIf(b,
         config.isWarpSpecialized() ? thread < threads : Int(b, 1, /*bits=*/1),
         [&] { body(thread); });
}

void ResidentRows::clear() {
  int64_t width = kVectorBytes / tile.getElementBytes(),
          perRow = config.tileK / width, perTile = perRow * tile.shape.row;
  SmallVector<Value> zeros(width, emitZero(b, element));
  // The rows' first barrier orders these stores before theirs.
  asConsumers([&](Int thread) {
    emitLoop(b, thread, Int(b, count * perTile), threads, [&](Int vector) {
      tile::BufferPutOp::create(b, zeros, getKTile(vector / perTile),
                                vector % perTile / perRow,
                                vector % perRow * width);
    });
  });
}

void ResidentRows::fill() {
  int64_t length = config.getRunLength(), runs = config.countRuns(),
          k = launch.problem.max.k;
  asConsumers([&](Int thread) {
    SmallVector<Value> elements = launch.rows->compute(totals);
    for (int64_t run : llvm::seq(runs)) {
      Int column = (thread + run * threads) * length;
      bool isFull = (run + 1) * threads * length <= k;
      emitIf(b, isFull ? Int(b, 1, /*bits=*/1) : column < k, [&] {
        for (int64_t row : llvm::seq(launch.problem.getMaxRows()))
          tile::BufferPutOp::create(
              b, ArrayRef(elements).slice((row * runs + run) * length, length),
              getKTile(column / config.tileK), Int(b, row),
              column % config.tileK);
      });
    }
    if (config.mma->readsShared())
      tile::ProxyFenceOp::create(b);
    syncFirstWarps(b, totals.warps);
  });
}

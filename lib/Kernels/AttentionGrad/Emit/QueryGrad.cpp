//===- QueryGrad.cpp - From the sums of dQ^T to dQ ------------------------===//
//
// The sums lie in the order of the main kernel's registers. A vector there has
// two channels, 8 apart, of two queries. Eight lanes of that kernel, 4 apart,
// have 16 adjacent channels of those queries, which one thread here stores.
//
//===----------------------------------------------------------------------===//

#include "Builder/Scalars.h"
#include "Codegen/MmaEmitter.h"
#include "Kernels/AttentionGrad/Emit/Launch.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::attention_grad;
using namespace mlir::tensorcore::tile;

static constexpr int64_t kLanes = 8, kLaneDistance = kWarpSize / kLanes;

/// The vectors of the thread `own` of a slot, or zeros if no work tile adds to
/// it.
static SmallVector<Value> loadSums(const Launch &launch, Int slot, Int own) {
  ImplicitLocOpBuilder &b = launch.b;
  Int first = own / kLaneDistance * kWarpSize + own % kLaneDistance;
  auto places = llvm::map_to_vector(llvm::seq(kLanes), [&](int64_t lane) {
    return widenIndices({slot, (first + lane * kLaneDistance) * kVectorFloats});
  });
  SmallVector<Value> sums(kLanes * kVectorFloats, emitZero(b, b.getF32Type()));
  Int terms = loadInt(b, launch.words, slot + int64_t(Turns));
  emitUpdateIf(b, terms != 0, {sums}, [&] {
    for (auto [lane, at] : llvm::enumerate(places))
      llvm::copy(GetOp::create(b,
                               SmallVector<Type>(kVectorFloats, b.getF32Type()),
                               launch.sums, at, /*end=*/Value(), /*whole=*/true)
                     .getElements(),
                 &sums[lane * kVectorFloats]);
  });
  return sums;
}

static void convert(const Launch &launch, Int slot, Int own) {
  ImplicitLocOpBuilder &b = launch.b;
  const Config &c = launch.config;
  Schedule gemm = c.getQueryGemm();
  Layout layout =
      MmaEmitter(b, gemm).getAccumulatorType(c.tile.row).getLayout();
  Int warp = own / kLaneDistance;
  BasicCoord<Int> origin =
      layout.apply(Index::Register, warp / c.getTileWarps() * kVectorFloats) +
      layout.apply(Index::Warp, warp % c.getTileWarps()) +
      layout.apply(Index::Lane, own % kLaneDistance);
  SmallVector<Value> sums = loadSums(launch, slot, own);
  launch.flagIfSpoiled(sums);

  QueryTile tile = launch.tiles.getQueryTile(slot);
  Value result = launch.op.getQueryGrad();
  Real scale = launch.problem.buildScale(b);
  for (int64_t later : llvm::seq(2)) {
    SmallVector<Value> run;
    for (int64_t half : llvm::seq(2))
      for (int64_t lane : llvm::seq(kLanes))
        run.push_back(convertFloat(
            b, Real(b, sums[lane * kVectorFloats + 2 * half + later]) * scale,
            getElementTypeOrSelf(result)));
    Int query = tile.row + origin.column + later;
    SmallVector<Int> at =
        launch.geometry.locateQuery(tile.sequence, tile.head, query);
    at.push_back(origin.row);
    emitIf(b,
           (query < tile.sequence.queries.room) &
               (origin.row < launch.problem.headSize),
           [&] { storeElements(b, run, result, at); });
  }
}

void attention_grad::launchQueryGrad(const Launch &launch) {
  int64_t threads =
      launch.config.getSumsTile().getBytes() / (kLanes * kVectorBytes);
  emitForEachIndex(launch.b,
                   {"attention_grad_queries",
                    *launch.problem.target.chip,
                    {launch.op.getQueryGrad(), launch.words}},
                   /*warps=*/4, launch.tiles.slots * threads, [&](Int index) {
                     convert(launch, (index / threads).cast(32),
                             (index % threads).cast(32));
                   });
}

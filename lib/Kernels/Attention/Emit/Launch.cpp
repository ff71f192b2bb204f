//===- Launch.cpp - An attention's launches -------------------------------===//

#include "Kernels/Attention/Emit/Launch.h"
#include "Analysis/Alignment.h"
#include "Builder/Division.h"
#include "Builder/Linalg.h"
#include "Builder/Views.h"
#include "Codegen/Repack.h"
#include "Dialect/Host/IR/Host.h"
#include "Dialect/TensorCore/IR/Explain.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::attention;

/// Makes the sizes static that another operand's type tells.
static Value settleHeads(ImplicitLocOpBuilder &b, Value array, int64_t heads,
                         int64_t size) {
  auto type = cast<MemRefType>(array.getType());
  return b.createOrFold<memref::CastOp>(
      MemRefType(MemRefType::Builder(type).setShape(
          {type.getDimSize(0), heads, type.getDimSize(2), size})),
      array);
}

/// The view in which the queries of the heads that share a tile are its rows.
static Value packHeads(ImplicitLocOpBuilder &b, const Problem &problem,
                       Value query) {
  if (problem.packedHeads == 1)
    return query;
  Int queries = getSize(b, query, 2);
  bool isOne = queries.getConstant() == 1;
  bool areEven = cast<MemRefType>(query.getType()).getLayout().isIdentity() ||
                 (getStride(b, query, 1) == queries * getStride(b, query, 2))
                         .getConstant() == 1;
  if (!isOne && !areEven) {
    Value copy = allocateLike(b, query, getSizes(b, query), problem.element);
    setTopic(linalg::CopyOp::create(b, query, copy), "repack");
    query = copy;
  }
  auto metadata = memref::ExtractStridedMetadataOp::create(b, query);
  auto toIndices = [](ArrayRef<Int> values) {
    return llvm::map_to_vector(values, std::mem_fn(&Int::toMixedIndex));
  };
  return memref::ReinterpretCastOp::create(
      b, query, metadata.getConstifiedMixedOffset(),
      toIndices({getSize(b, query, 0), queries.like(problem.keyHeads),
                 queries * problem.packedHeads,
                 queries.like(problem.headSize)}),
      toIndices({getStride(b, query, 0),
                 getStride(b, query, 1) * problem.packedHeads,
                 getStride(b, query, isOne ? 1 : 2), getStride(b, query, 3)}));
}

static void launchKernels(Launch launch) {
  ImplicitLocOpBuilder &b = launch.b;
  const Problem &p = launch.problem;
  const Config &c = launch.config;
  AttentionOp op = p.op;
  bool splits = launch.grid.splits.getConstant() != 1;
  if (splits) {
    SmallVector<OpFoldResult> sizes = getSizes(b, op.getQuery());
    sizes.insert(sizes.begin(), launch.grid.splits.cast(64).toMixedIndex());
    sizes.back() = b.getIndexAttr(p.valueSize);
    launch.result.view = allocateLike(b, op.getOutput(), sizes, b.getF32Type());
    sizes.back() = b.getIndexAttr(2);
    launch.statistics = allocateLike(b, op.getOutput(), sizes, b.getF32Type());
  } else {
    // The resources are planned for partial results, which may be wider.
    Type element = getElementTypeOrSelf(op.getOutput());
    launch.resources.subtile = getSubtile(p, getBitWidth(element));
    launch.result.aligned = hasAlignedRows(b, op.getOutput());
    if (c.load == CopyKind::TMA && p.packedHeads == 1 &&
        launch.result.aligned.getConstant() != 0)
      launch.resultMap = emitTensorMap(
          b, op.getOutput(),
          tile::BufferType::get(launch.resources.subtile, element),
          launch.result.aligned);
  }

  KernelSpec spec{
      llvm::formatv("attention_{0}x{1}_{2}_tile{3}x{4}", p.heads, p.headSize,
                    getName(*getHardwareType(p.element)), c.tile.row,
                    c.tile.column),
      *p.target.chip,
      {launch.result.view, launch.resultMap, launch.statistics, op.getLse()}};
  Int queries = launch.queries.cast(64);
  spec.mmaWork = {
      getSize(b, op.getQuery(), 0) * p.heads, queries,
      p.countScores(queries, launch.keys.cast(64)).divideCeil(queries),
      queries.like(p.headSize + p.valueSize),
      queries.like(c.mma->getFlopsPerCycle(p.target))};
  spec.setSchedule(c, launch.resources, launch.grid.getBlocks(),
                   /*persistent=*/c.isWarpSpecialized());
  emitKernel(b, spec, [&] {
    c.isWarpSpecialized() ? emitWarpSpecializedLoop(launch)
                          : emitMultistageLoop(launch);
  });
  if (splits)
    launchCombine(launch);
}

static LogicalResult launchNonEmpty(ImplicitLocOpBuilder &b, const Config &c,
                                    Int tiles) {
  const Problem &p = c.problem;
  Value views[] = {packHeads(b, p, p.op.getQuery()),
                   settleHeads(b, p.op.getKey(), p.keyHeads, p.headSize),
                   settleHeads(b, p.op.getValue(), p.keyHeads, p.valueSize)};
  SmallVector<OperandLoader, 3> loaders;
  for (auto [view, stream] : llvm::zip_equal(views, c.streams)) {
    if (c.repack == Repack::Both)
      view = ensureAligned(b, view);
    else if (failed(emitRequire(
                 b, hasAlignedRows(b, view),
                 "the rows of query, key and value must be contiguous and "
                 "16-byte aligned, as none may be repacked")))
      return failure();
    loaders.emplace_back(b, stream, c.load, view, p.element);
  }

  // A dynamic op splits as far as fills the card, with two k-tiles in each
  // part.
  Int splits(b, c.splitK);
  if (c.splitK > 1 && !p.sizes.isStatic())
    splits = (tiles.like(c.getResidentBlocks()) / tiles)
                 .min(getSize(b, p.op.getKey(), 2) / (2 * c.tile.column))
                 .min(c.splitK)
                 .cast(32);
  emitIf(
      b, splits <= 1, [&] { launchKernels({b, c, views, loaders, Int(b, 1)}); },
      [&] { launchKernels({b, c, views, loaders, splits}); });
  return success();
}

LogicalResult attention::emitLaunches(ImplicitLocOpBuilder &b,
                                      const Config &c) {
  AttentionOp op = c.problem.op;
  Int tiles =
      c.countTiles(getSize(b, op.getQuery(), 2)) * getSize(b, op.getQuery(), 0);
  Int workTiles = tiles * c.splitK;
  if (failed(emitRequire(b, workTiles < kMaxSide,
                         "there are {} tiles, and the limit is 2^30",
                         workTiles)))
    return failure();

  if (mayDivideByZero(op.getScores()))
    addChecks(b, op.getScores().front());

  auto fillWithoutKeys = [&] {
    buildZeros(b, op.getOutput());
    if (Value lse = op.getLse())
      linalg::FillOp::create(
          b, Value(arith::ConstantOp::create(b, b.getF32FloatAttr(-HUGE_VALF))),
          lse);
  };
  LogicalResult result = success();
  Int hasQueries =
      (getSize(b, op.getQuery(), 0) != 0) & (getSize(b, op.getQuery(), 2) != 0);
  emitIf(b, hasQueries, [&] {
    emitIf(
        b, getSize(b, op.getKey(), 2) != 0,
        [&] { result = launchNonEmpty(b, c, tiles); }, fillWithoutKeys);
  });
  return result;
}

//===- Launch.cpp - An attention's checks and launches --------------------===//

#include "Kernels/Attention/Emit/Launch.h"

#include "Builder/Linalg.h"
#include "Builder/Scalars.h"
#include "Builder/Views.h"
#include "Codegen/Kernel.h"
#include "Codegen/Repack.h"
#include "Dialect/TensorCore/IR/Explain.h"
#include "Kernels/Attention/Emit/Tiles.h"
#include "Kernels/Gemm/Checks.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

#include <cmath>

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::attention;

static LogicalResult checkAttention(ImplicitLocOpBuilder &b,
                                    const AttentionSchedule &schedule) {
  const AttentionProblem &problem = *schedule.problem;
  AttentionOp op = problem.op;
  const StringRef names[] = {"the batch",
                             "the number of heads",
                             "the number of queries",
                             "the number of keys",
                             "the number of key heads",
                             "the head size",
                             "the values' head size"};
  bool ok = true;
  for (auto [loop, name] : llvm::zip_equal(problem.getLoops(), names)) {
    ok &= succeeded(checkSameSize(b, loop, name, [&](Value array) {
      return problem.getName(array).str();
    }));
    Int size = getLoopSize(b, loop);
    ok &= succeeded(emitRequire(b, size <= kMaxSide,
                                name + " is {}, and the limit is 2^30", size));
  }
  Int tiles = schedule.countTiles(getSize(b, op.getQuery(), 2)) *
              getSize(b, op.getQuery(), 0) * schedule.splitK;
  return success(
      ok && succeeded(emitRequire(b, tiles < kMaxSide,
                                  "there are {} tiles, and the limit is 2^30",
                                  tiles)));
}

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
static Value packHeads(ImplicitLocOpBuilder &b, const AttentionProblem &problem,
                       Value query) {
  if (problem.packing == 1)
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
  auto fold = [](ArrayRef<Int> values) {
    return llvm::map_to_vector(
        values, [](Int value) { return getAsOpFoldResult(value.toIndex()); });
  };
  return memref::ReinterpretCastOp::create(
      b, query, metadata.getConstifiedMixedOffset(),
      fold({getSize(b, query, 0), queries.like(problem.keyHeads),
            queries * problem.packing, queries.like(problem.headSize)}),
      fold({getStride(b, query, 0), getStride(b, query, 1) * problem.packing,
            getStride(b, query, isOne ? 1 : 2), getStride(b, query, 3)}));
}

static Value mapTiles(ImplicitLocOpBuilder &b, Value view, SharedTile shape,
                      Value usable = {}) {
  auto box = tile::BufferType::get(shape.getBox(/*sharers=*/1),
                                   getElementTypeOrSelf(view));
  return tile::TensorMapOp::create(
      b, tile::TensorMapType::get(b.getContext(), box), view, usable,
      ValueRange());
}

static void launchTiles(Tiles tiles) {
  ImplicitLocOpBuilder &b = tiles.b;
  const AttentionProblem &problem = tiles.problem;
  const AttentionSchedule &s = tiles.schedule;
  const Chip &chip = *problem.target.chip;
  AttentionOp op = problem.op;
  bool splits = tiles.parts.getConstant() != 1;
  tiles.result = op.getOutput();
  if (splits) {
    SmallVector<OpFoldResult> sizes = getSizes(b, op.getQuery());
    sizes.insert(sizes.begin(),
                 getAsOpFoldResult(tiles.parts.cast(64).toIndex()));
    sizes.back() = b.getIndexAttr(problem.valueSize);
    tiles.result = allocateLike(b, op.getOutput(), sizes, b.getF32Type());
    sizes.back() = b.getIndexAttr(2);
    tiles.statistics = allocateLike(b, op.getOutput(), sizes, b.getF32Type());
  } else {
    tiles.alignedResult = hasAlignedRows(b, tiles.result);
    if (s.load == CopyKind::TMA && problem.packing == 1 &&
        tiles.alignedResult.getConstant() != 0)
      tiles.resultMap =
          mapTiles(b, tiles.result,
                   s.getPiece(getByteWidth(getElementTypeOrSelf(tiles.result))),
                   tiles.alignedResult);
  }

  bool hasRoles = s.roles != Roles::Unified;
  auto attributes = tile::KernelAttr::get(
      b.getContext(), s.warps + s.getRegisters().producerWarps, /*cluster=*/1,
      /*shared_bytes=*/0, chip.has(Feature::DependentLaunch),
      s.getBlocksPerSM(),
      /*persistent=*/hasRoles);
  std::string name = llvm::formatv(
      "attention_{0}x{1}_{2}_tile{3}x{4}", problem.heads, problem.headSize,
      getName(*getHardwareType(problem.element)), s.tile.row, s.tile.column);
  Int queries = tiles.queries.cast(64);
  SmallVector<Value> work{
      getSize(b, op.getQuery(), 0) * problem.heads, queries,
      problem.countScores(queries, tiles.keys.cast(64)).divideCeil(queries),
      queries.like(problem.headSize + problem.valueSize),
      queries.like(s.instruction->getFlopsPerCycle(problem.target))};
  tile::emitKernel(
      b,
      {name,
       chip,
       attributes,
       tiles.count.divideCeil(tiles.run).cast(64),
       {tiles.result, tiles.resultMap, tiles.statistics, op.getLse()},
       work},
      [&] { hasRoles ? emitWarpRoles(tiles) : emitUnifiedWarps(tiles); });
  if (splits)
    launchJoin(tiles);
}

static LogicalResult launchAttention(ImplicitLocOpBuilder &b,
                                     const AttentionSchedule &s) {
  const AttentionProblem &problem = *s.problem;
  AttentionOp op = problem.op;
  SmallVector<Value> operands{
      packHeads(b, problem, op.getQuery()),
      settleHeads(b, op.getKey(), problem.keyHeads, problem.headSize),
      settleHeads(b, op.getValue(), problem.keyHeads, problem.valueSize)};
  for (auto [operand, shape] :
       llvm::zip_equal(operands, std::array{s.getQueryTile(), s.getKeyTile(),
                                            s.getValueTile()})) {
    if (s.repacks)
      operand = ensureAligned(b, operand);
    else if (failed(emitRequire(
                 b, hasAlignedRows(b, operand),
                 "the rows of query, key and value must be contiguous and "
                 "16-byte aligned, as none may be repacked")))
      return failure();
    if (s.load == CopyKind::TMA)
      operand = mapTiles(b, operand, shape);
  }

  Int parts(b, s.splitK);
  if (s.splitK > 1 && !problem.isStatic()) {
    // As many as fill the card, with two steps or more in each.
    Int tiles = s.countTiles(getSize(b, op.getQuery(), 2)) *
                getSize(b, op.getQuery(), 0);
    Int room = tiles.like(s.getResidentBlocks()) / tiles;
    parts = room.min(getSize(b, op.getKey(), 2) / (2 * s.tile.column))
                .min(s.splitK)
                .cast(32);
  }
  emitIf(
      b, parts <= 1, [&] { launchTiles({b, s, operands, Int(b, 1)}); },
      [&] { launchTiles({b, s, operands, parts}); });
  return success();
}

LogicalResult tensorcore::lowerAttention(AttentionOp op) {
  if (failed(requireBuffers(op)) ||
      (!op.getScores().empty() &&
       failed(verifyScalarOps(op.getScores().front()))))
    return failure();
  AttentionProblem problem(op);
  auto ranked = rankSchedules(problem, Policy());
  if (failed(ranked))
    return failure();
  const AttentionSchedule &schedule = ranked->front().schedule;
  if (schedule.getAttr() != op.getScheduleAttr())
    return emitError(
        op.getLoc(),
        "the schedule is not complete; run tensorcore-select-tiles first");
  ImplicitLocOpBuilder b(op.getLoc(), op);
  if (failed(checkAttention(b, schedule)))
    return failure();

  LogicalResult result = success();
  emitIf(
      b,
      (getSize(b, op.getQuery(), 0) != 0) & (getSize(b, op.getQuery(), 2) != 0),
      [&] {
        emitIf(
            b, getSize(b, op.getKey(), 2) != 0,
            [&] { result = launchAttention(b, schedule); },
            [&] {
              buildZeros(b, op.getOutput());
              if (Value lse = op.getLse())
                linalg::FillOp::create(b,
                                       Value(arith::ConstantOp::create(
                                           b, b.getF32FloatAttr(-HUGE_VALF))),
                                       lse);
            });
      });
  op.erase();
  return result;
}

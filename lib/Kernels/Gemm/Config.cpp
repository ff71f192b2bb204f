//===- Config.cpp - A schedule, and what follows from it ------------------===//

#include "Kernels/Gemm/Config.h"
#include "Dialect/Tile/IR/Tile.h"
#include "Hardware/Sparsity.h"
#include <cmath>
#include <numeric>

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::gemm;

Config::Config(const Problem &problem, const Schedule &schedule)
    : Schedule(schedule), problem(problem),
      rhsCount(problem[problem.getOwn(Operand::B)].count),
      rowBytes{int64_t(problem.getElementBytes(Operand::A) * double(tileK)),
               int64_t(problem.getElementBytes(Operand::B) * double(tileK))} {
  for (Operand operand : kInputs) {
    SharedTile both = getSharedTile(operand);
    both.shape.row *= problem[operand].count;
    bool isShort =
        operand == Operand::A && getFilledRows() < getLoadedTile().row;
    int64_t filledRows = isShort ? getFilledRows() : 0;
    for (int64_t term : llvm::seq(problem.arithmetic.terms))
      streams.push_back({kStreamNames[int(operand)], term, both, filledRows});
  }
  int64_t rows = llvm::alignTo(tile.row / sparsity::kBlockRows, kSwizzleRows);
  for (int64_t block : llvm::seq(mma->sparse ? tileK / sparsity::kBlockK : 0))
    streams.push_back(
        {kMetadataStream,
         block,
         {{rows, sparsity::kBlockWords}, /*elementBits=*/32, kSwizzles[0]}});
  // Recomputed rows come last, so the other streams keep the stage's numbers.
  if (problem.recomputed && !problem.swapped)
    std::swap(streams.front(), streams.back());
}

int64_t Config::getLiveWarps() const {
  if (warps.column > 1 || problem.max.m >= tile.row)
    return getTileWarps();
  Layout layout = getAccumulatorLayout(tile, warps, mma->getWarps());
  return llvm::count_if(llvm::seq(warps.row), [&](int64_t warp) {
    return layout.apply(Index::Warp, warp).row < problem.max.m;
  });
}

bool Config::streamsWeights() const {
  Coord whole = getClusterTile();
  const InputMatrix &weights = problem[problem.getOwn(Operand::B)];
  return problem.hasFewRows() &&
         problem.getMaxRows() <= (swap ? whole.column : whole.row) &&
         (problem.max.batch == 1 || !weights.broadcast) && !problem.groups &&
         !weights.im2col;
}

int64_t Config::getRunLength() const {
  ElementType rows = problem[problem.getOwn(Operand::A)].type;
  return std::min<int64_t>(8, 8 * kVectorBytes / getBitWidth(rows));
}

int64_t Config::countRuns() const {
  return llvm::divideCeilSigned(problem.max.k, getRunLength() * kWarpSize *
                                                   getConsumerWarps());
}

int64_t Config::getRegisterKBlocks() const {
  // A k-tile has at least two runs, whose registers alternate. Each run ends in
  // a wait, so runs are long where few accumulators leave room.
  if (!problem[Operand::A].viaRegisters)
    return 0;
  return std::clamp<int64_t>(tileK / mma->k / 2, 1,
                             getAccumulators() <= 16 ? 8 : 4);
}

Coord Config::getLoadedTile() const {
  const InputMatrix &a = problem[Operand::A];
  bool repeatsRows = mma->readsShared() && !mma->sparse &&
                     problem.max.m <= kSwizzleRows && tile.row == mma->m &&
                     getClusterSize() == 1 && a.kMajor && !a.im2col &&
                     !a.viaRegisters && a.count == 1;
  return {repeatsRows ? kSwizzleRows : tile.row, tile.column};
}

int64_t Config::getFilledRows() const {
  const InputMatrix &a = problem[Operand::A];
  int64_t rows = getLoadedTile().row;
  if (!mma->readsShared() || mma->sparse || cluster.row > 1 || !a.kMajor ||
      a.im2col || a.viaRegisters || problem.groups || problem.recomputed ||
      swap)
    return rows;
  // Each block of a multicast loads some rows.
  int64_t least = kSwizzleRows * cluster.column;
  return std::min(rows, std::max<int64_t>(
                            least, llvm::alignTo(problem.max.m, kSwizzleRows)));
}

Coord Config::getClusterGrid(Sizes sizes) const {
  for (int64_t width : problem.siblingWidths)
    (swap ? sizes.m : sizes.n) += padSibling(width) - width;
  auto count = [](int64_t size, int64_t side) {
    return std::max<int64_t>(1, llvm::divideCeilSigned(size, side));
  };
  return {count(sizes.m, getClusterTile().row),
          count(sizes.n, getClusterTile().column)};
}

int64_t Config::getWorkspaceBytes() const {
  Coord grid = getClusterGrid(problem.max);
  double tiles =
      double(problem.max.batch) * double(grid.row) * double(grid.column);
  if (streamK)
    tiles = problem.isStatic() ? std::fmod(tiles, streamK)
                               : std::min(tiles, double(streamK));
  // `SplitK` has a slot for each run, and one more for each tile.
  double slots = splitK > 1             ? tiles * double(splitK + 1)
                 : streamK && tiles > 0 ? tiles + double(streamK)
                                        : 0;
  Coord whole = getClusterTile();
  ElementType partial =
      problem.mayOverflow() ? ElementType::F64 : mma->accumulate;
  int64_t bytes = 0;
  if (reducer != Reducer::Cluster)
    bytes += alignWorkspace(slots * double(whole.row * whole.column * rhsCount *
                                           getByteWidth(partial)));
  if (reducer == Reducer::LastBlock && slots > 0)
    bytes += alignWorkspace(
        tiles * double(getClusterSize() * getTileWarps() * sizeof(int64_t)));
  for (Operand operand : kInputs)
    bytes += mayRepack(operand) ? problem.getRepackBytes(operand) : 0;
  return bytes + problem.packedBytes;
}

int64_t Config::getScaleGranule(Operand operand) const {
  // A tile starts on a multiple of its side. So does a warp's part of a row,
  // but down a column the warps of one MMA are interleaved.
  int64_t side = operand == Operand::A ? getWarpTile().row * mma->getWarps()
                                       : getWarpTile().column;
  return std::gcd(problem[operand].scaleBlock, side);
}

SharedTile Config::getSharedTile(Operand operand) const {
  int64_t bits = getBitWidth(problem.get(operand).type),
          swizzle = swizzles[int(operand)];
  if (operand == Operand::C)
    return {{Segments::kRows, 8 * swizzle / bits}, bits, swizzle};
  Coord shape{operand == Operand::A ? getLoadedTile().row : tile.column,
              tileK / problem[operand].kPerElement};
  return {problem[operand].kMajor ? shape : shape.transpose(), bits, swizzle};
}

int64_t Config::getSwizzleSpan(Operand operand) const {
  if (problem.get(operand).kMajor)
    return tileK / problem[operand].kPerElement;
  bool isA = operand == Operand::A;
  int64_t side = isA ? tile.row : tile.column;
  int64_t part = isA ? getWarpTile().row : getWarpTile().column;
  if (mma->readsShared())
    return isA ? side : part;
  // Threads compute their own addresses, so warps can share a panel.
  return operand != Operand::C && llvm::isPowerOf2_64(part) ? side : part;
}

// Shared memory

/// Everything but the registers.
Resources Config::describe(int64_t stagingDepth) const {
  int64_t others = 0;
  if (getReducingBlocks() > 1)
    others += getInbox(*this, getLiveWarps(), getAccumulators()).getBytes() +
              kBarrierBytes;
  if (problem.recomputed)
    others += problem.countKTiles(problem.max.k, tileK) *
                  streams.back().tile.getBytes() +
              getWarpTotalsTile(getConsumerWarps()).getBytes();
  return {{{stages, getLoadedStreams(), load}},
          getConsumerWarps(),
          getSharedTile(Operand::C),
          stagingDepth,
          getConsumers() > 1 ? getConsumers() : 0,
          /*registers=*/0,
          others};
}

Resources Config::getResources() const {
  Resources resources = describe(getStagingDepth());
  resources.registers = countRegisters();
  return resources;
}

/// The staging buffers that each warp has room for beside the pipeline.
int64_t Config::getStagingRoom() const {
  Resources others = describe(/*stagingDepth=*/0);
  return (getSharedBudget(*problem.target.chip, blocksPerSM) -
          others.getSharedBytes()) /
         (others.consumerWarps * others.subtile.getBytes());
}

/// Auxiliary outputs need one buffer beside those of the segments.
static int64_t countBuffers(const Config &c, Segments segments) {
  return llvm::divideCeilSigned(segments.getBytes(),
                                c.getSharedTile(Operand::C).getBytes()) +
         (c.problem.epilogue.auxOutputs > 0);
}

std::optional<Segments> Config::planSegments() const {
  if (problem.result.aligned || !problem.result.contiguous)
    return std::nullopt;
  SharedTile subtile = getSharedTile(Operand::C);
  int64_t room = getStagingRoom(), width = getWarpTile().column,
          narrowest = subtile.shape.column;
  if (Segments joined{problem.result.denseRow, subtile.getElementBytes(), true};
      0 < joined.columns && joined.columns <= width &&
      countBuffers(*this, joined) <= room)
    return joined;
  for (int64_t count = 1;; ++count) {
    Segments segments{llvm::divideCeilSigned(width, count * narrowest) *
                          narrowest,
                      subtile.getElementBytes(), false};
    if (segments.columns == narrowest || countBuffers(*this, segments) <= room)
      return segments;
  }
}

int64_t Config::getStagingDepth() const {
  if (leavesResultToKernel())
    return 0;
  if (std::optional<Segments> segments = planSegments())
    return countBuffers(*this, *segments);
  // A warp's own loads have emptied a buffer before it fills it again.
  if (store == CopyKind::Plain)
    return 1;
  Coord subtile = getSharedTile(Operand::C).shape;
  int64_t subtiles = getElements() * kWarpSize / (subtile.row * subtile.column);
  return std::max<int64_t>(1, std::min(subtiles, getStagingRoom()));
}

// Registers

/// What the epilogue holds beside the accumulators. ptxas interleaves the
/// elements of a long epilogue, and these counts are what avoided spills.
static int64_t countEpilogueRegisters(const Config &c) {
  const EpilogueWork &work = c.problem.epilogue;
  bool reads = work.stagedInputs + work.scatteredInputs > 0;
  bool isLong = work.isLong();
  int64_t usual = reads * tile::StoreOp::kFetchedRegisters + isLong * 40;
  if (!c.mma->isAsync())
    return usual;
  // A whole head is in flight at once, with all that it reads.
  if (work.span && c.getAccumulators() > 64)
    return usual + (reads ? std::max<int64_t>(16, work.span / 2) : 16);
  // Sums of columns keep their terms until the shuffles.
  if (c.getAccumulators() <= 64)
    return 16 * (reads + isLong + int64_t(work.span == 1));
  if (reads)
    return std::max<int64_t>(usual, 48);
  // Each element of a gated GEMM frees two accumulators.
  return c.rhsCount > 1 ? 0 : usual;
}

/// What a thread holds of block scales or of a prologue's extras. It has every
/// eighth row of its warp's part, and a quarter of each row.
static int64_t countScaleRegisters(const Config &c) {
  const InputMatrix &a = c.problem[Operand::A], &b = c.problem[Operand::B];
  Coord part = c.getWarpTile();
  int64_t count = a.scaleBlock || a.hasPrologue ? 2 * part.row / 8 : 0;
  if (b.hasPrologue)
    count += 2 * part.column / 8;
  if (b.scaleBlock)
    count +=
        2 * part.column / std::max<int64_t>(4, c.getScaleGranule(Operand::B));
  return count;
}

/// What a thread that both copies and multiplies holds beside its accumulators.
static int64_t countMultistageRegisters(const Config &c) {
  const Mma &mma = *c.mma;
  const Problem &p = c.problem;
  Coord part = c.getWarpTile();
  int64_t kBlock =
      mma.usesTensorCores()
          ? std::max(c.getKTileBytes(part),
                     p.hasPrologue() * (part.row + part.column) * c.tileK * 2) *
                mma.getKBlock() / c.tileK / 4 / kWarpSize
          : (part.row / 8 + part.column / 4) * mma.k *
                getBitWidth(mma.accumulate) / 32;
  // FMA reads scalars, which have many addresses and are widened.
  constexpr int64_t kAddressesAndCounters = 46, kScalarReads = 32;
  int64_t count = kBlock * (1 + c.readsAhead()) + kAddressesAndCounters +
                  (mma.usesTensorCores() ? 0 : kScalarReads);
  if (mma.sparse)
    count += 2 * part.row / sparsity::kBlockRows;
  if (c.load == CopyKind::TMA)
    return count;

  // A vector takes an address, and its data too unless it bypasses registers.
  // im2col without TMA keeps pixel coordinates: 3 more registers per vector.
  int64_t perVector = (c.load == CopyKind::Async   ? 1
                       : c.load == CopyKind::Plain ? 5
                                                   : 14) +
                      (p[Operand::A].im2col || p[Operand::B].im2col ? 3 : 0);
  int64_t vectors = llvm::divideCeilSigned(
      c.getKTileBytes(c.tile), kVectorBytes * kWarpSize * c.getTileWarps());
  auto divides = [&](Extent extent, int64_t side) {
    return p.isStatic(extent) && p.max.*extent % side == 0;
  };
  bool needsBounds = p.groups || !divides(&Sizes::m, c.tile.row) ||
                     !divides(&Sizes::n, c.tile.column) ||
                     !divides(&Sizes::k, c.tileK * p.taps);
  return count + vectors * perVector + (needsBounds ? 4 : 0);
}

/// What a thread holds of the rows that it recomputes: their inputs, widened,
/// and a norm's weights.
static int64_t countRecomputedRegisters(const Config &c) {
  return c.problem.recomputed ? c.countRuns() * c.getRunLength() *
                                    (2 * c.problem.getMaxRows() + 1) / 2
                              : 0;
}

int64_t Config::countRegisters() const {
  int64_t accumulators = getAccumulators() * getBitWidth(mma->accumulate) / 32;
  int64_t count =
      std::max({accumulators * (1 + promotes()) + countScaleRegisters(*this),
                accumulators + countEpilogueRegisters(*this),
                countRecomputedRegisters(*this)});
  if (splitsK() && reducer == Reducer::LastBlock) {
    int64_t loaded = accumulators * getPartsAtOnce(*this, getAccumulators());
    count =
        std::max(count, accumulators + std::min(kMaxLoadedPartials, loaded));
  }
  if (!isWarpSpecialized())
    return count + countMultistageRegisters(*this);
  // RS wgmma: A takes 4 registers per k-block, double-buffered. Dequantization
  // needs a third buffer.
  count += (2 + problem.hasPrologue()) * getRegisterKBlocks() * 4;
  if (mma->sparse)
    count +=
        getWarpTile().row / sparsity::kBlockRows * tileK / sparsity::kBlockK;
  // Addresses, descriptors and counters take 32. Plain stores also keep
  // pointers.
  return std::max(count + 32, store == CopyKind::Plain ? accumulators + 56 : 0);
}

int64_t gemm::planOccupancy(Config c) {
  // More blocks than this hide no more latency.
  constexpr int64_t kMaxBlocksPerSM = 4;
  return planBlocksPerSM(*c.problem.target.chip,
                         c.isWarpSpecialized() ? 1 : kMaxBlocksPerSM,
                         [&](int64_t blocks) {
                           c.blocksPerSM = blocks;
                           return c.getResources();
                         });
}

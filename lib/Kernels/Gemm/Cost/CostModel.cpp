//===- CostModel.cpp - Predicted times of schedules -----------------------===//
//
// A kernel takes as long as the slowest of three things: its busiest block, its
// traffic to memory, and the energy that it draws at the card's power limit.
// The last is why a large tile beats a small one that fills the waves better.
// Kernels that repack operands or add partials come on top. Times are in
// cycles.
//
//===----------------------------------------------------------------------===//

#include "Kernels/Gemm/Contraction.h"
#include "Kernels/Gemm/Cost/Call.h"
#include <cmath>

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::gemm;

Limit gemm::combineLimits(ArrayRef<Limit> limits, double order) {
  Limit largest = *llvm::max_element(limits);
  // These powers are most of the time of a search, and a float is exact enough.
  float sum = 0;
  for (Limit limit : limits)
    if (auto share = float(limit.cycles / largest.cycles); share > 0.0625F)
      sum += share == 1 ? 1 : std::pow(share, float(order));
  return {largest.cycles * std::pow(sum, float(1 / order)), largest.name};
}

double Call::countFlops() const {
  return double(2 * s.tile.row * s.tile.column * s.rhsCount * s.tileK) *
         double(problem.arithmetic.countMmas());
}

double gemm::countFetchedLines(const Call &call, Operand operand) {
  const InputMatrix &matrix = call.problem[operand];
  SharedTile tile = call.s.getFilledTile(operand);
  // A row that starts inside a line reaches into the next.
  auto reach = double(std::max<int64_t>(0, tile.swizzle - matrix.rowAlignment));
  return double(tile.getBytes() * matrix.count *
                call.problem.arithmetic.terms) /
         double(tile.swizzle * call.s.getMulticast(operand)) *
         (1 + reach / kLineBytes * call.c.straddle);
}

static double countRunElements(const Call &call, Segments segments) {
  segments.columns = std::min(segments.columns, call.sizes.n);
  return double(segments.getRunBytes()) / double(segments.elementBytes);
}

double Call::predictWrites() const {
  const ResultMatrix &result = problem.result;
  SharedTile subtile = s.getSharedTile(Operand::C);
  auto chunk = double(std::min(kWriteChunkBytes, subtile.swizzle)) /
               double(subtile.getElementBytes());
  // The chunks that one element accounts for.
  double share = 1 / chunk;
  if (std::optional<Segments> segments = s.planSegments())
    share = double(subtile.getElementBytes()) / kWriteChunkBytes +
            2 / countRunElements(*this, *segments);
  else if (!result.aligned)
    share = s.swap ? double(std::max<int64_t>(2, subtile.getElementBytes())) /
                         2 / double(subtile.shape.row) * c.transposedChunks
                   : 2 * share;
  // TMA takes its time over rows that are out of bounds too.
  Coord size = s.tile;
  if (s.store != CopyKind::TMA)
    size = {std::min(size.row, sizes.m), std::min(size.column, sizes.n)};
  double crowd = std::max(c.loneWriteShare, std::min(1.0, blocks / sms));
  return double(size.row * size.column) * share * c.writeChunk * crowd;
}

double Call::predictMisalignedStore() const {
  if (problem.result.aligned)
    return 0;
  Coord part = s.getWarpTile();
  if (std::optional<Segments> segments = s.planSegments())
    return double(part.row * std::min(part.column, sizes.n)) *
           (c.realign / kWarpSize +
            c.rowEnds / countRunElements(*this, *segments));
  return double(part.row * part.column) / kWarpSize * c.elementAccess;
}

double Call::countPrologue() const {
  Coord part = s.getWarpTile();
  return problem.prologueInstructions *
         double(problem[Operand::A].hasPrologue ? part.row : part.column) *
         double(s.tileK) / kWarpSize;
}

double Call::predictRecomputed() const {
  if (!problem.recomputed)
    return 0;
  int64_t ops = problem.getMaxRows() * s.countRuns() * s.getRunLength() *
                problem.recomputed->ops * s.getConsumerWarps();
  return double(problem.recomputed->passes) * c.recomputedPass +
         double(ops) * c.recomputedOp;
}

double Call::getMemoryRate() const {
  return double(card.memoryGBps) * 1e3 * c.memoryShare /
         (double(card.clockMHz) * c.clockShare);
}

double Call::predictEpilogue() const {
  const EpilogueWork &work = problem.epilogue;
  int64_t staged = problem.stagesInputs() ? work.stagedInputs : 0;
  // Each quarter of an SM issues for its own warps.
  double issue = std::max(1.0, double(s.getTileWarps()) / 4);
  if (s.mma->isAsync() && (s.getConsumers() > 1 || issue == 1))
    issue += c.issueStall;
  double cycles = double(s.getElements()) *
                  (work.instructions * issue +
                   double(work.scatteredInputs + work.stagedInputs - staged) *
                       c.scatteredInput +
                   double(work.scatteredOutputs) * c.elementAccess);
  // Exchanges take their subtiles together.
  Coord subtile = s.getSharedTile(Operand::C).shape;
  if (work.isLong() && s.mma->isAsync())
    cycles += double(s.getElements() * kWarpSize) * c.subtileStall /
              double(subtile.row * std::max(subtile.column, work.span));
  auto bytes =
      double(s.tile.row * s.tile.column * getByteWidth(problem.result.type));
  // The blocks run in lockstep, so they all read their inputs at once.
  double readRate = std::min(c.storeRate, getMemoryRate() / blocks);
  return cycles + (staged ? c.refill : 0) + double(staged) * bytes / readRate +
         double(work.auxOutputs) * bytes / c.storeRate;
}

static double getPartialBytes(const Config &s) {
  int64_t warps = s.addsPartials() ? s.getLiveWarps() : s.getTileWarps();
  return double(warps * kWarpSize * s.getAccumulators() *
                getByteWidth(s.mma->accumulate));
}

double Call::predictPartialStore() const {
  return c.drain +
         (s.getReducingBlocks() > 1 ? 0 : getPartialBytes(s) / c.spillRate);
}

/// The expected number of groups that have rows, if rows fall on them at
/// random.
static double countBusyGroups(const Call &call) {
  auto rows = double(call.s.swap ? call.sizes.n : call.sizes.m);
  auto groups = double(call.problem.groups);
  return std::max(1.0, groups * -std::expm1(-rows / groups));
}

/// The number of work tiles, with those of a cluster counted as one.
static double countTiles(const Call &call) {
  const Config &s = call.s;
  Coord grid = s.getClusterGrid(call.sizes);
  if (!call.problem.groups)
    return double(call.sizes.batch) * double(grid.row) * double(grid.column);
  // Each group ends, on average, in the middle of a tile.
  double full = s.swap
                    ? double(call.sizes.n) / double(s.getClusterTile().column)
                    : double(call.sizes.m) / double(s.getClusterTile().row);
  double groups = countBusyGroups(call);
  return std::max(groups, full + groups / 2) *
         double(s.swap ? grid.row : grid.column);
}

static double getOperandBytes(const Call &call, Operand operand) {
  const InputMatrix &matrix = call.problem[operand];
  double count = matrix.broadcast      ? 1
                 : call.problem.groups ? countBusyGroups(call)
                                       : double(call.sizes.batch);
  return count * double(operand == Operand::A ? call.sizes.m : call.sizes.n) *
         double(call.sizes.k) * call.problem.getElementBytes(operand) /
         matrix.reuse;
}

/// Operands that fit in half of L2, which keeps two copies, are read once.
/// Otherwise every wave reads its own rows and columns.
static double predictBytesRead(const Call &call) {
  const Config &s = call.s;
  auto m = double(call.sizes.m), n = double(call.sizes.n);
  // Windows that overlap are read close together.
  auto getLineBytes = [&](Operand operand) {
    return double(call.sizes.k) * call.problem.getElementBytes(operand) /
           call.problem[operand].reuse;
  };
  double lineA = getLineBytes(Operand::A), lineB = getLineBytes(Operand::B);
  Coord grid = s.getClusterGrid(call.sizes), tile = s.getClusterTile();
  double once =
      getOperandBytes(call, Operand::A) + getOperandBytes(call, Operand::B);
  if (2 * (m * lineA + n * lineB) < 1024 * double(call.card.l2KiB))
    return once;
  auto wave = double(s.getResidentClusters());
  auto rows = double(std::min(s.raster, grid.row));
  double columns = std::clamp(wave / rows, 1.0, double(grid.column));
  rows = std::max(rows, wave / columns);
  double perWave = std::min(m, rows * double(tile.row)) * lineA +
                   std::min(n, columns * double(tile.column)) * lineB;
  return std::max(once, perWave * countTiles(call) / wave);
}

/// Whether clusters with consecutive numbers read the same tile of `operand`.
static bool isSharedByNeighbors(const Call &call, Operand operand) {
  Coord grid = call.s.getClusterGrid(call.sizes);
  if (std::min(call.s.raster, grid.row) > 1)
    return operand == Operand::B;
  return operand == Operand::A && grid.column > 1;
}

double Call::predictFetches() const {
  double cycles = 0;
  for (Operand operand : kInputs) {
    // Other convolutions meet this rate too, but no schedule of theirs avoids
    // it, so it would only blur their ranking.
    bool alone = problem[operand].im2col && problem.reducesBatch &&
                 !isSharedByNeighbors(*this, operand);
    cycles += countFetchedLines(*this, operand) * blocks /
              (alone ? c.windowLinesPerCycle : c.l2LinesPerCycle);
  }
  return cycles;
}

/// L2 has two halves. A line that misses crosses to the other half if one of
/// its readers is there, and readers that miss together get in each other's
/// way.
static double predictCrossing(const Call &call) {
  Coord grid = call.s.getClusterGrid(call.sizes);
  double all = 0, shared = 0;
  for (auto [operand, readers] :
       {std::pair(Operand::A, grid.column), {Operand::B, grid.row}}) {
    double bytes = getOperandBytes(call, operand);
    all += bytes;
    shared +=
        bytes * (1 - 1 / double(readers)) *
        (isSharedByNeighbors(call, operand) ? call.c.neighbourMissShare : 1);
  }
  return call.bytesRead * (1 + shared / all * call.c.sharedMiss) /
         call.c.crossingRate / call.sms;
}

/// Deals the work to blocks as the tile scheduler does, and returns the time of
/// adding the partials.
static double assign(Call &call) {
  const Config &s = call.s;
  auto clusters = double(s.streamK ? s.streamK : s.getResidentClusters());
  auto size = double(s.getClusterSize());
  double tiles = countTiles(call);
  call.tiles = tiles * size;
  call.kTiles = double(call.problem.countKTiles(call.sizes.k, s.tileK));
  call.blocks = std::min(tiles, clusters) * size;
  call.bytesRead = predictBytesRead(call);
  // Where the groups end, and so how full the last wave is, is not known.
  call.wholeTiles = call.problem.groups && tiles > clusters
                        ? tiles / clusters + 0.5
                        : std::ceil(tiles / clusters);

  double cut = s.streamK ? std::fmod(tiles, clusters) : tiles;
  if (!s.splitsK() || cut == 0)
    return 0;
  double maxRuns = std::max(1.0, std::floor(call.kTiles / kMinStreamKTiles));
  double runs = s.streamK ? std::min(clusters, cut * maxRuns)
                          : cut * std::min(double(s.splitK), call.kTiles);
  double rounds = std::ceil(runs / clusters);
  bool straddles = std::fmod(runs, cut) != 0;
  call.blocks = std::min(clusters, tiles - cut + runs) * size;
  call.wholeTiles = (tiles - cut) / clusters;
  call.partialTiles = straddles ? 2 : rounds;
  call.partialKTiles = rounds * std::ceil(cut * call.kTiles / runs);

  const Constants &c = call.c;
  // Neighboring runs are at different offsets in K. What one reads is still in
  // L2 for the next only if little else is read in between.
  if (straddles) {
    double apart = cut * double(s.getKTileBytes(s.getClusterTile())) *
                   double(call.sizes.k) / double(s.tileK);
    double shared = call.bytesRead * cut / tiles;
    double between = std::min(shared, apart * std::min(cut, runs - cut) / runs);
    double l2 = 1024 * double(call.card.l2KiB) * c.l2Share;
    call.bytesRead += std::max(0.0, apart - shared) * between * between /
                      (between * between + l2 * l2);
  }
  double partials = runs + (straddles ? cut : 0);
  double parts = partials / cut, bytes = getPartialBytes(s);
  if (s.reducer == Reducer::Cluster)
    return c.clusterReduce + (parts - 1) * bytes / c.clusterReduceRate +
           call.predictEpilogue();
  // The links of a chain share the short kernel that clears their counters.
  if (s.reducer == Reducer::LastBlock)
    return (call.problem.isChained ? 0 : c.chainedRows) + c.arrival +
           parts * bytes / c.arrivalRate + call.predictEpilogue() +
           std::ceil(parts / double(getPartsAtOnce(s, s.getAccumulators()))) *
               c.arrivalRound;
  return (s.streamsWeights() ? c.streamReduce : 1) *
         (c.reduceLaunch + parts * c.reducePart +
          (partials + cut) * size * bytes / c.reduceRate / call.sms);
}

/// The result's traffic to memory while the MMAs run.
static double predictResultBytes(const Call &call) {
  const Constants &c = call.c;
  const ResultMatrix &result = call.problem.result;
  auto bytes = double(getByteWidth(result.type));
  // L2 reads a chunk from memory when it gets only a part of it.
  double partial = 0;
  if (std::optional<Segments> segments = call.s.planSegments())
    partial = kWriteChunkBytes / bytes / countRunElements(call, *segments);
  else if (!call.problem.hasAlignedResult)
    partial = 1;
  return double(call.sizes.batch) * double(call.sizes.m) *
         double(call.sizes.n) *
         (double(call.problem.epilogue.bytes) +
          bytes * (1 + std::min(1.0, partial) * c.partialReadShare -
                   c.lateWriteShare / std::max(1.0, call.wholeTiles)));
}

static double predictEnergy(const Call &call, double bytesMoved) {
  const Config &s = call.s;
  const Constants &c = call.c;
  double kTiles = call.tiles * call.kTiles;
  double issued = kTiles * double(s.tile.row * s.tile.column * s.tileK);
  // Past the edges the operands are zeros, but past a group they are not.
  double real = call.problem.groups
                    ? issued
                    : double(call.sizes.batch) * double(call.sizes.m) *
                          double(call.sizes.n) * double(call.sizes.k);
  // An MMA reads its operands from shared memory, so wide ones read less.
  double narrowness = double(s.mma->m) / double(s.getMmaWidth());
  double multiplied = (c.zeroShare + (1 - c.zeroShare) * real / issued) *
                      kTiles * call.countFlops() /
                      double(s.mma->getFlopsPerCycle(call.problem.target));
  double filled = kTiles * double(s.getKTileBytes(s.getLoadedTile()));
  if (s.mma->sparse)
    multiplied *= c.sparseEnergy;
  double lines =
      countFetchedLines(call, Operand::A) + countFetchedLines(call, Operand::B);
  return multiplied * (c.multiplyEnergy + narrowness * c.factorEnergy) +
         call.tiles * call.predictMisalignedStore() * double(s.getTileWarps()) /
             kWarpsPerWarpgroup * c.misalignedEnergy +
         kTiles * lines * c.lineEnergy +
         (filled * c.fillEnergy + bytesMoved * c.memoryEnergy) / kLineBytes;
}

static double predictLaunch(const Call &call) {
  const Constants &c = call.c;
  const Chip &chip = *call.problem.target.chip;
  double cycles =
      c.launch + (call.s.getLaunchClusterSize() > 1 ? c.clusterLaunch : 0);
  if (call.loadsEarly())
    return cycles - c.launch + predictChainedLaunch(call);
  bool leavesRoom = 2 * call.blocks <= call.sms || call.fitsTwice;
  if (leavesRoom && chip.has(Feature::DependentLaunch))
    cycles -= std::min(c.earlyStart, c.launch);
  return cycles;
}

static Prediction predict(Call call) {
  const Config &s = call.s;
  const Constants &c = call.c;
  const Problem &problem = call.problem;
  double others = assign(call) + call.predictRecomputed();

  double hertz = double(call.card.clockMHz) * 1e6 * c.clockShare;
  double memoryRate = call.getMemoryRate();
  for (Operand operand : kInputs) {
    const InputMatrix &matrix = problem[operand];
    // Repacking reads this much for each byte that it writes.
    double read = double(getBitWidth(matrix.source)) /
                  double(getBitWidth(matrix.type) * problem.arithmetic.terms);
    if (!matrix.aligned && s.load != CopyKind::Gather)
      others += c.repackLaunch + (1 + read) * getOperandBytes(call, operand) /
                                     memoryRate / c.repackShare;
  }

  double bytes = call.bytesRead + predictResultBytes(call);
  double memory = bytes / memoryRate;
  if (call.wholeTiles > 1 && !s.splitsK())
    memory *= 1 + c.idleMemoryShare *
                      (1 - call.tiles / (call.wholeTiles * call.blocks));
  BlockTime block = s.isWarpSpecialized() ? predictWarpSpecialized(call)
                                          : predictMultistage(call);
  // Two blocks that dequantize their weights fill each other's stalls.
  if (call.fitsTwice && !problem.hasPrologue())
    block.mainloop.cycles *= 1 + c.crowdingShare * call.blocks /
                                     double(call.card.smCount * s.blocksPerSM);
  double power = block.mainloop.cycles * c.idleEnergy +
                 predictEnergy(call, bytes) / call.sms;
  // A prologue, and not memory, sets the pace of quantized weights.
  bool streams =
      s.streamsWeights() && s.isWarpSpecialized() && !problem.hasPrologue();
  Limit total = streams
                    ? combineStreamingLimits(call, block.mainloop, bytes, power)
                    : combineLimits({block.mainloop,
                                     {memory, "memory"},
                                     {predictCrossing(call), "L2"},
                                     {power, "power"}},
                                    c.totalOrder);
  double cycles = total.cycles + block.tail + predictLaunch(call) + others;
  // Nothing beats the memory's peak rate. The norm is nearly a max, and still
  // tells the schedules below that floor apart.
  constexpr double kSharpOrder = 32;
  if (streams)
    cycles = combineLimits({{cycles + predictStreamingEnds(call), {}},
                            {bytes / memoryRate * c.memoryShare, {}}},
                           kSharpOrder)
                 .cycles;
  return {cycles / hertz, total.name,
          std::lround(call.wholeTiles + call.partialTiles)};
}

CostModel ContractionFamily::getCostModel(const Policy &policy) const {
  return [this, constants = Constants{&policy.calibration}](
             const Schedule &schedule, ArrayRef<Sizes> calls) {
    Config config = configure(schedule);
    bool fitsTwice = config.getResources().getSharedBytes() <=
                     getSharedBudget(*target.chip, 2 * config.blocksPerSM);
    return llvm::map_to_vector(calls, [&](Sizes call) {
      if (config.swap)
        std::swap(call.m, call.n);
      return predict({config, constants, call, fitsTwice});
    });
  };
}

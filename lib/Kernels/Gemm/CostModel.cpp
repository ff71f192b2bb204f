//===- CostModel.cpp - Predicted times of schedules -----------------------===//
//
// A kernel takes as long as the slowest of three things: its busiest block, its
// traffic to memory, and the energy that it draws at the card's power limit.
// The last is why a large tile beats a small one that fills the waves better.
// Kernels that repack operands or add parts come on top. Times are in cycles.
//
//===----------------------------------------------------------------------===//

#include "Kernels/Gemm/BlockModel.h"

#include <cmath>

using namespace mlir;
using namespace mlir::tensorcore;

Limit tensorcore::combineLimits(ArrayRef<Limit> limits, double order) {
  Limit largest = *llvm::max_element(
      limits, [](Limit a, Limit b) { return a.cycles < b.cycles; });
  double sum = 0;
  for (Limit limit : limits)
    sum += std::pow(limit.cycles / largest.cycles, order);
  return {largest.cycles * std::pow(sum, 1 / order), largest.name};
}

int64_t tensorcore::chooseRaster(const Problem &problem, const Schedule &s) {
  // A wave that is square in elements reads the fewest of them.
  Coord tile = s.getClusterTile();
  double ideal = std::sqrt(double(getResidentClusters(problem, s)) *
                           double(tile.column * s.halves) / double(tile.row));
  // Where a wave spans every column anyway, neighbouring blocks share the
  // larger operand, since L2 serves neighbours together.
  Coord grid = getClusterGrid(problem.most, s);
  if (!problem.groups && problem.most.n < problem.least.m &&
      ideal * double(grid.column) <= double(getResidentClusters(problem, s)))
    return 1;
  if (!problem.isStatic(&Sizes::m) || problem.groups)
    return std::lround(std::max(1.0, ideal));
  int64_t bands = std::max<int64_t>(1, std::lround(double(grid.row) / ideal));
  return llvm::divideCeilSigned(grid.row, bands);
}

double tensorcore::countFlops(const Assignment &call) {
  const Schedule &s = call.schedule;
  return double(2 * s.tile.row * s.tile.column * s.halves * s.tileK) *
         double(call.problem.arithmetic.countProducts());
}

static double countFetchedLines(const Assignment &call, Operand operand) {
  const Matrix &matrix = call.problem[operand];
  SharedTile tile = getSharedTile(call.problem, call.schedule, operand);
  // A row that starts inside a line reaches into the next.
  auto reach = double(std::max<int64_t>(0, tile.swizzle - matrix.rowAlignment));
  return double(tile.getBytes() * matrix.halves *
                call.problem.arithmetic.pieces) /
         double(tile.swizzle * call.schedule.getSharers(operand)) *
         (1 + reach / kLineBytes * call.constants.straddle);
}

static double countFetchedLines(const Assignment &call) {
  return countFetchedLines(call, Operand::A) +
         countFetchedLines(call, Operand::B);
}

static double countRunElements(const Assignment &call, Segments segments) {
  segments.columns = std::min(segments.columns, call.sizes.n);
  return double(segments.getRunBytes()) / double(segments.elementBytes);
}

double tensorcore::predictWrites(const Assignment &call) {
  const Schedule &s = call.schedule;
  const Matrix &result = call.problem[Operand::C];
  SharedTile piece = getSharedTile(call.problem, s, Operand::C);
  auto chunk = double(std::min(kWriteChunkBytes, piece.swizzle)) /
               double(piece.getElementBytes());
  // The chunks that one element accounts for.
  double share = 1 / chunk;
  if (std::optional<Segments> segments = planSegments(call.problem, s))
    share = double(piece.getElementBytes()) / kWriteChunkBytes +
            2 / countRunElements(call, *segments);
  else if (!result.aligned)
    share = s.swap
                ? double(std::max<int64_t>(2, piece.getElementBytes())) / 2 /
                      double(piece.shape.row) * call.constants.transposedChunks
                : 2 * share;
  // TMA takes its time over rows that are out of bounds too.
  Coord size = s.tile;
  if (s.store != CopyKind::TMA)
    size = {std::min(size.row, call.sizes.m),
            std::min(size.column, call.sizes.n)};
  double crowd = std::max(
      call.constants.loneWriteShare,
      std::min(1.0, call.blocks / double(call.problem.target.card.smCount)));
  return double(size.row * size.column) * share * call.constants.writeChunk *
         crowd;
}

double tensorcore::predictMisalignedStore(const Assignment &call) {
  const Schedule &s = call.schedule;
  if (call.problem[Operand::C].aligned)
    return 0;
  const Calibration &c = call.constants;
  Coord part = s.getWarpTile();
  if (std::optional<Segments> segments = planSegments(call.problem, s))
    return double(part.row * std::min(part.column, call.sizes.n)) *
           (c.realign / kWarpSize +
            c.rowEnds / countRunElements(call, *segments));
  return double(part.row * part.column) / kWarpSize * c.elementAccess;
}

double tensorcore::countWidening(const Assignment &call) {
  Coord part = call.schedule.getWarpTile();
  return (call.problem[Operand::A].prologueWork * double(part.row) +
          call.problem[Operand::B].prologueWork * double(part.column)) *
         double(call.schedule.tileK) / kWarpSize;
}

/// In bytes a cycle.
static double getMemoryRate(const Assignment &call) {
  const Card &card = call.problem.target.card;
  return double(card.memoryGBps) * 1e3 * call.constants.memoryShare /
         (double(card.clockMHz) * call.constants.clockShare);
}

double tensorcore::predictFinish(const Assignment &call) {
  const Schedule &s = call.schedule;
  const Calibration &c = call.constants;
  const FinishWork &work = call.problem.finish;
  int64_t staged = s.stagesInputs ? work.stagedInputs : 0;
  // Each quarter of an SM issues for its own warps.
  double cycles =
      double(s.getElements()) *
      (work.instructions * (std::max(1.0, double(s.getTeamWarps()) / 4) +
                            (s.instruction->isAsync() ? c.issueStall : 0)) +
       double(work.scatteredInputs + work.stagedInputs - staged) *
           c.scatteredInput);
  auto bytes = double(s.tile.row * s.tile.column *
                      getByteWidth(call.problem[Operand::C].type));
  // The blocks keep in step, so they all want their inputs from memory at once.
  double readRate = std::min(c.storeRate, getMemoryRate(call) / call.blocks);
  return cycles + (staged ? c.refill : 0) + double(staged) * bytes / readRate +
         double(work.others) * bytes / c.storeRate;
}

static double getPartBytes(const Schedule &s) {
  return double(s.tile.row * s.tile.column *
                getByteWidth(s.instruction->accumulate));
}

double tensorcore::predictSpill(const Assignment &call) {
  return call.constants.drain +
         getPartBytes(call.schedule) / call.constants.spillRate;
}

/// The groups that have rows, if rows fall on them at random.
static double countBusyGroups(const Assignment &call) {
  auto rows = double(call.schedule.swap ? call.sizes.n : call.sizes.m);
  auto groups = double(call.problem.groups);
  return std::max(1.0, groups * -std::expm1(-rows / groups));
}

/// In clusters' worth of tiles.
static double countTiles(const Assignment &call) {
  const Schedule &s = call.schedule;
  Coord grid = getClusterGrid(call.sizes, s);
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

static double getOperandBytes(const Assignment &call, Operand operand) {
  const Matrix &matrix = call.problem[operand];
  double count = matrix.shared         ? 1
                 : call.problem.groups ? countBusyGroups(call)
                                       : double(call.sizes.batch);
  return count * double(operand == Operand::A ? call.sizes.m : call.sizes.n) *
         double(call.sizes.k) * call.problem.getElementBytes(operand) /
         matrix.reuse;
}

/// Operands that fit in half of L2, which keeps two copies, are read once.
/// Otherwise every wave reads its own rows and columns.
static double predictBytesRead(const Assignment &call) {
  const Schedule &s = call.schedule;
  auto m = double(call.sizes.m), n = double(call.sizes.n);
  // Windows that overlap are read close together.
  auto getLineBytes = [&](Operand operand) {
    return double(call.sizes.k) * call.problem.getElementBytes(operand) /
           call.problem[operand].reuse;
  };
  double lineA = getLineBytes(Operand::A), lineB = getLineBytes(Operand::B);
  Coord grid = getClusterGrid(call.sizes, s), tile = s.getClusterTile();
  double once =
      getOperandBytes(call, Operand::A) + getOperandBytes(call, Operand::B);
  if (2 * (m * lineA + n * lineB) <
      1024 * double(call.problem.target.card.l2KiB))
    return once;
  auto wave = double(getResidentClusters(call.problem, s));
  auto rows = double(std::min(s.raster, grid.row));
  double columns = std::clamp(wave / rows, 1.0, double(grid.column));
  rows = std::max(rows, wave / columns);
  double perWave = std::min(m, rows * double(tile.row)) * lineA +
                   std::min(n, columns * double(tile.column)) * lineB;
  return std::max(once, perWave * countTiles(call) / wave);
}

/// Whether clusters with consecutive numbers read the same tile of `operand`.
static bool isSharedByNeighbours(const Assignment &call, Operand operand) {
  Coord grid = getClusterGrid(call.sizes, call.schedule);
  if (std::min(call.schedule.raster, grid.row) > 1)
    return operand == Operand::B;
  return operand == Operand::A && grid.column > 1;
}

double tensorcore::predictFetches(const Assignment &call) {
  const Calibration &c = call.constants;
  double cycles = 0;
  for (Operand operand : {Operand::A, Operand::B}) {
    // Other convolutions meet this rate too, but no schedule of theirs avoids
    // it, so it would only blur their ranking.
    bool alone = call.problem[operand].windowed &&
                 call.problem.pixels == &Sizes::k &&
                 !isSharedByNeighbours(call, operand);
    cycles += countFetchedLines(call, operand) * call.blocks /
              (alone ? c.windowLinesPerCycle : c.l2LinesPerCycle);
  }
  return cycles;
}

/// L2 has two halves. A line that misses crosses to the other half if one of
/// its readers is there, and readers that miss together get in each other's
/// way.
static double predictCrossing(const Assignment &call) {
  Coord grid = getClusterGrid(call.sizes, call.schedule);
  double all = 0, shared = 0;
  for (auto [operand, readers] :
       {std::pair(Operand::A, grid.column), {Operand::B, grid.row}}) {
    double bytes = getOperandBytes(call, operand);
    all += bytes;
    shared +=
        bytes * (1 - 1 / double(readers)) *
        (isSharedByNeighbours(call, operand) ? call.constants.neighbourMissShare
                                             : 1);
  }
  return call.bytesRead * (1 + shared / all * call.constants.sharedMiss) /
         call.constants.crossingRate / double(call.problem.target.card.smCount);
}

/// Deals the work to blocks as `TileOrder` does, and returns the time of the
/// kernel that adds the parts.
static double assign(Assignment &call) {
  const Schedule &s = call.schedule;
  auto clusters =
      double(s.streamK ? s.streamK : getResidentClusters(call.problem, s));
  auto size = double(s.getClusterSize());
  double tiles = countTiles(call);
  call.tiles = tiles * size;
  call.steps = double(call.problem.countSteps(call.sizes.k, s.tileK));
  call.blocks = std::min(tiles, clusters) * size;
  call.bytesRead = predictBytesRead(call);
  // Where the groups end, and so how full the last wave is, is not known.
  call.wholeTiles = call.problem.groups && tiles > clusters
                        ? tiles / clusters + 0.5
                        : std::ceil(tiles / clusters);

  double cut = s.streamK ? std::fmod(tiles, clusters) : tiles;
  if (!s.splitsK() || cut == 0)
    return 0;
  double runs =
      s.streamK
          ? std::min(clusters, cut * std::max(1.0, std::floor(call.steps /
                                                              kMinStreamSteps)))
          : cut * std::min(double(s.splitK), call.steps);
  double rounds = std::ceil(runs / clusters);
  bool straddles = std::fmod(runs, cut) != 0;
  call.blocks = std::min(clusters, tiles - cut + runs) * size;
  call.wholeTiles = (tiles - cut) / clusters;
  call.parts = straddles ? 2 : rounds;
  call.partSteps = rounds * std::ceil(cut * call.steps / runs);

  const Calibration &c = call.constants;
  // Neighbouring runs are at different places in K. What one reads is still in
  // L2 for the next only if little else is read in between.
  if (straddles) {
    double apart = cut * double(s.getStepBytes(s.getClusterTile())) *
                   double(call.sizes.k) / double(s.tileK);
    double shared = call.bytesRead * cut / tiles;
    double between = std::min(shared, apart * std::min(cut, runs - cut) / runs);
    double l2 = 1024 * double(call.problem.target.card.l2KiB) * c.l2Share;
    call.bytesRead += std::max(0.0, apart - shared) * between * between /
                      (between * between + l2 * l2);
  }
  double parts = runs + (straddles ? cut : 0);
  return c.reduceLaunch + parts / cut * c.reducePart +
         (parts + cut) * size * getPartBytes(s) / c.reduceRate /
             double(call.problem.target.card.smCount);
}

/// The result's traffic to memory while the products run.
static double predictResultBytes(const Assignment &call) {
  const Calibration &c = call.constants;
  const Matrix &result = call.problem[Operand::C];
  auto bytes = double(getByteWidth(result.type));
  // L2 reads a chunk from memory when it gets only a part of it.
  double partial = 0;
  if (std::optional<Segments> segments =
          planSegments(call.problem, call.schedule))
    partial = kWriteChunkBytes / bytes / countRunElements(call, *segments);
  else if (!(call.schedule.swap ? call.problem.otherMatrices[int(Operand::C)]
                                : result)
                .aligned)
    partial = 1;
  return double(call.sizes.batch) * double(call.sizes.m) *
         double(call.sizes.n) *
         (double(call.problem.finish.bytes) +
          bytes * (1 + std::min(1.0, partial) * c.partialReadShare -
                   c.lateWriteShare / std::max(1.0, call.wholeTiles)));
}

static double predictEnergy(const Assignment &call, double bytesMoved) {
  const Schedule &s = call.schedule;
  const Calibration &c = call.constants;
  double steps = call.tiles * call.steps;
  double issued = steps * double(s.tile.row * s.tile.column * s.tileK);
  // Past the edges the factors are zeros, but past a group they are not.
  double real = call.problem.groups
                    ? issued
                    : double(call.sizes.batch) * double(call.sizes.m) *
                          double(call.sizes.n) * double(call.sizes.k);
  // An instruction reads its factors from shared memory, so wide ones read
  // less.
  double narrowness =
      double(s.instruction->m) / double(s.getInstructionWidth());
  double multiplied =
      (c.zeroShare + (1 - c.zeroShare) * real / issued) * steps *
      countFlops(call) /
      double(s.instruction->getFlopsPerCycle(call.problem.target));
  double filled = steps * double(s.getStepBytes(s.tile));
  if (s.instruction->sparse)
    multiplied *= c.sparseEnergy;
  return multiplied * (c.multiplyEnergy + narrowness * c.factorEnergy) +
         call.tiles * predictMisalignedStore(call) * double(s.getTeamWarps()) /
             kWarpsPerWarpgroup * c.misalignedEnergy +
         steps * countFetchedLines(call) * c.lineEnergy +
         (filled * c.fillEnergy + bytesMoved * c.memoryEnergy) / kLineBytes;
}

/// Whether an SM has room for more blocks than the schedule plans, so that
/// those of the next kernel start early, and may land unevenly.
static bool fitsTwice(const Assignment &call) {
  const Schedule &s = call.schedule;
  return getSharedBytes(call.problem, s) <=
         getSharedBudget(*call.problem.target.chip, 2 * s.blocksPerSM);
}

static double predictLaunch(const Assignment &call) {
  const Calibration &c = call.constants;
  const Chip &chip = *call.problem.target.chip;
  double cycles =
      c.launch + (call.schedule.getClusterSize() > 1 ? c.clusterLaunch : 0);
  bool leavesRoom =
      2 * call.blocks <= double(call.problem.target.card.smCount) ||
      fitsTwice(call);
  if (leavesRoom && chip.has(Feature::DependentLaunch))
    cycles -= std::min(c.earlyStart, c.launch);
  return cycles;
}

Prediction tensorcore::predict(const Problem &own, Sizes sizes,
                               const Schedule &s, const Calibration &c) {
  Problem problem = own.orient(s.swap);
  if (s.swap)
    std::swap(sizes.m, sizes.n);
  Assignment call{problem, sizes, s, c};
  double others = assign(call);

  const Card &card = problem.target.card;
  double hertz = double(card.clockMHz) * 1e6 * c.clockShare;
  double memoryRate = getMemoryRate(call);
  for (Operand operand : {Operand::A, Operand::B}) {
    const Matrix &matrix = problem[operand];
    // What is read, for each byte that is written.
    double read = double(getByteWidth(matrix.source)) /
                  double(getByteWidth(matrix.type) * problem.arithmetic.pieces);
    if (!matrix.aligned && s.load != CopyKind::Gather)
      others += c.repackLaunch + (1 + read) * getOperandBytes(call, operand) /
                                     memoryRate / c.repackShare;
  }

  double bytes = call.bytesRead + predictResultBytes(call);
  BlockTime block = s.roles == Roles::Unified ? predictUnifiedWarps(call)
                                              : predictWarpRoles(call);
  // Two blocks that widen their weights fill each other's stalls.
  if (fitsTwice(call) && !problem.hasPrologue())
    block.products.cycles *= 1 + c.crowdingShare * call.blocks /
                                     double(card.smCount * s.blocksPerSM);
  double power = block.products.cycles * c.idleEnergy +
                 predictEnergy(call, bytes) / double(card.smCount);
  Limit total = combineLimits({block.products,
                               {bytes / memoryRate, "memory"},
                               {predictCrossing(call), "L2"},
                               {power, "power"}},
                              c.totalOrder);
  return {(total.cycles + block.tail + predictLaunch(call) + others) / hertz,
          total.name, std::lround(call.wholeTiles + call.parts)};
}

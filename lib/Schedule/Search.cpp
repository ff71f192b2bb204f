//===- Search.cpp - Finding a schedule ------------------------------------===//

#include "Schedule/Search.h"
#include "Dialect/Tile/IR/Tile.h"
#include "Kernels/Conv/ImplicitGemm.h"

#include "Kernels/Gemm/CostModel.h"
#include "Kernels/Gemm/Legality.h"

#include <map>
#include <numeric>

using namespace mlir;
using namespace mlir::tensorcore;

/// A deeper ring hides no more latency.
static constexpr int64_t kMaxStages = 12;
/// Where blocks can share an SM, that is a better use of its memory.
static constexpr int64_t kMaxUnifiedStages = 5;

static int64_t getWidestSwizzle(int64_t rowBytes) {
  return std::max(kVectorBytes, std::gcd(kSwizzles[0], rowBytes));
}

static CopyKind chooseLoad(const Problem &problem, const Mma &instruction) {
  if (instruction.isAsync() ||
      (problem.mayUseTMA() && instruction.kind != MmaKind::Fma))
    return CopyKind::TMA;
  return problem.target.chip->has(Feature::AsyncCopy) ? CopyKind::Async
                                                      : CopyKind::Plain;
}

static void chooseLayouts(Schedule &s, const Problem &problem,
                          const Pins &pins) {
  const Matrix &result = problem[Operand::C];
  s.load = pins.load.value_or(chooseLoad(problem, *s.instruction));
  s.repack = pins.repack.value_or(s.load == CopyKind::Gather ? Repack::None
                                                             : Repack::Both);
  s.store = pins.store.value_or(problem.mayUseTMA() && result.aligned &&
                                        !result.windowed
                                    ? CopyKind::TMA
                                    : CopyKind::Plain);
  for (Operand operand : {Operand::A, Operand::B, Operand::C})
    s.swizzles[int(operand)] =
        pins.swizzles.empty()
            ? getWidestSwizzle(getSwizzleSpan(problem, s, operand) *
                               getByteWidth(problem[operand].type))
            : pins.swizzles[int(operand)];
  // Eight lanes read a slice of two rows of f64, which must not share banks.
  if (pins.swizzles.empty() && s.instruction->kind == MmaKind::MmaSync &&
      s.instruction->multiply == ElementType::F64)
    for (Operand operand : {Operand::A, Operand::B})
      if (problem[operand].kMajor)
        s.swizzles[int(operand)] = kSwizzles[1];

  // A piece of a pair has twice the sums in flight, which would spill.
  if (pins.swizzles.empty() && s.halves > 1 && s.getAccumulators() > 160)
    s.swizzles[int(Operand::C)] =
        std::min(s.swizzles[int(Operand::C)], kSwizzles[1]);
  // Segments are cut between pieces, so narrow ones waste the least room.
  if (int64_t &swizzle = s.swizzles[int(Operand::C)];
      pins.swizzles.empty() && !result.aligned && result.contiguous &&
      problem.finish.others == 0)
    swizzle = std::min(swizzle, std::max(Segments::kSectorBytes,
                                         8 * getByteWidth(result.type)));

  // TMA stores narrow rows slowly, and loads nothing meanwhile. Rows that start
  // inside a sector are slow too, which shows where no next tile hides it.
  Coord grid = getClusterGrid(problem.most, s);
  bool endsSlowly =
      result.denseRow * getByteWidth(result.type) % Segments::kSectorBytes &&
      problem.most.batch == 1 &&
      grid.row * grid.column <= getResidentClusters(problem, s);
  Schedule plain = s;
  plain.store = CopyKind::Plain;
  if (!pins.store &&
      (s.swizzles[int(Operand::C)] < kWriteChunkBytes || endsSlowly) &&
      getNeededRegisters(plain) <= planRegisters(plain).consumer)
    s = plain;
}

/// ptxas interleaves the elements of a long epilogue. These are what it took
/// to avoid spills.
static int64_t getFinishRegisters(const Schedule &s, const FinishWork &work) {
  constexpr double kLongEpilogue = 12;
  bool reads = work.stagedInputs + work.scatteredInputs > 0;
  bool isLong = work.instructions > kLongEpilogue;
  int64_t usual = reads * tile::StoreOp::kFetchedRegisters + isLong * 40;
  if (!s.instruction->isAsync())
    return usual;
  if (s.getAccumulators() <= 64)
    return int64_t(16) * (reads + isLong);
  if (reads)
    return std::max<int64_t>(usual, 48);
  // An element of a pair frees two sums.
  return s.halves > 1 ? 0 : usual;
}

/// Fills in what follows from the problem and the tile.
static void deriveSizes(Schedule &s, const Problem &problem) {
  auto divides = [&](Extent extent, int64_t side) {
    return problem.isStatic(extent) && problem.most.*extent % side == 0;
  };
  s.ragged = problem.groups || !divides(&Sizes::m, s.tile.row) ||
             !divides(&Sizes::n, s.tile.column) ||
             !divides(&Sizes::k, s.tileK * problem.taps);
  s.windowed = problem[Operand::A].windowed || problem[Operand::B].windowed;
  s.rowBytes = {int64_t(problem.getElementBytes(Operand::A) * double(s.tileK)),
                int64_t(problem.getElementBytes(Operand::B) * double(s.tileK))};
  s.folds = problem.arithmetic.fold > 0;
  s.widensFactors = problem.hasPrologue();
  // A step has two runs at least, whose registers take turns. Each ends in a
  // wait, so they are long where few sums leave room.
  if (problem[Operand::A].held)
    s.heldSlices = std::clamp<int64_t>(s.tileK / s.instruction->k / 2, 1,
                                       s.getAccumulators() <= 16 ? 8 : 4);
  s.stagesInputs = problem.stagesInputs();
  s.finishRegisters = getFinishRegisters(s, problem.finish);
  // A thread has every eighth row of its warp's part, and a quarter of a row.
  Coord part = s.getWarpTile();
  if (problem[Operand::A].scaleBlock || problem[Operand::A].prologueWork > 0)
    s.scaleRegisters += 2 * part.row / 8;
  if (problem[Operand::B].prologueWork > 0)
    s.scaleRegisters += 2 * part.column / 8;
  if (problem[Operand::B].scaleBlock)
    s.scaleRegisters +=
        2 * part.column /
        std::max<int64_t>(4, getScaleGranule(problem, s, Operand::B));
}

namespace {
/// Enumerates schedules field by field. A pinned field has one candidate.
class Search {
public:
  Search(const Problem &problem, const Mma &instruction, const Pins &pins,
         const Policy &policy)
      : problem(problem), instruction(instruction), pins(pins), policy(policy) {
  }

  void run(bool swap) {
    problem = problem.orient(swap);
    Schedule s;
    s.instruction = &instruction;
    s.swap = swap;
    s.halves = problem[swap ? Operand::A : Operand::B].halves;
    for (Roles roles : getRoles())
      for (Coord warps : getWarps())
        for (auto [tile, tileK] : getTiles())
          for (Coord cluster : getClusters()) {
            std::tie(s.roles, s.warps, s.tile, s.tileK, s.cluster) =
                std::tie(roles, warps, tile, tileK, cluster);
            complete(s);
          }
  }

  SmallVector<Schedule> legal;
  std::optional<Rejection> closest;

private:
  static SmallVector<Coord> pinnedOr(ArrayRef<int64_t> pin,
                                     ArrayRef<Coord> candidates) {
    if (!pin.empty())
      return {Coord{pin[0], pin[1]}};
    return llvm::to_vector(candidates);
  }

  SmallVector<Roles> getRoles() const {
    if (pins.roles)
      return {*pins.roles};
    if (!instruction.isAsync())
      return {Roles::Unified};
    return {Roles::Cooperative, Roles::PingPong};
  }

  SmallVector<Coord> getWarps() const {
    // Warps that share weights would each widen them.
    if (problem.hasPrologue() && !instruction.isAsync())
      return pinnedOr(pins.warps,
                      {{8, 1}, {4, 1}, {2, 1}, {4, 2}, {1, 8}, {1, 4}, {1, 1}});
    if (!instruction.isAsync())
      return pinnedOr(pins.warps,
                      {{2, 2}, {2, 4}, {4, 2}, {1, 4}, {4, 1}, {1, 1}});
    return pinnedOr(pins.warps, {{8, 1}, {4, 1}, {4, 2}, {12, 1}});
  }

  SmallVector<Coord> getClusters() const {
    if (!instruction.isAsync())
      return pinnedOr(pins.cluster, {{1, 1}});
    // Larger clusters leave SMs idle, which pays only if loads cost double.
    if (std::min(problem[Operand::A].rowAlignment,
                 problem[Operand::B].rowAlignment) < kLineBytes &&
        problem.isStatic() && !problem.groups)
      return pinnedOr(pins.cluster, {{1, 1}, {2, 1}, {1, 2}, {4, 1}, {1, 4}});
    return pinnedOr(pins.cluster, {{1, 1}, {2, 1}, {1, 2}});
  }

  /// Whether every tap of a convolution would end in a step that is not full.
  bool wantsShorterStep(int64_t tileK) const {
    return (problem.taps > 1 || problem.wholeStepsOnly) &&
           tileK > std::max(kShortestStep, instruction.k) &&
           problem.most.k / problem.taps % tileK != 0;
  }

  /// Rows of 128 bytes take the widest swizzle.
  int64_t getUsualStep() const {
    return std::gcd(kSwizzles[0] / getByteWidth(instruction.multiply),
                    problem.arithmetic.fold);
  }

  /// Sums are folded after each step, so its length decides their bits.
  bool changesBits(int64_t tileK) const {
    if (!policy.keepsOrder(problem) || !problem.arithmetic.fold ||
        !pins.tile.empty() || instruction.kind == MmaKind::Fma)
      return false;
    int64_t fixed = getUsualStep();
    while (wantsShorterStep(fixed))
      fixed /= 2;
    return tileK != fixed;
  }

  SmallVector<std::pair<Coord, int64_t>> getTiles() const {
    if (!pins.tile.empty())
      return {{{pins.tile[0], pins.tile[1]}, pins.tile[2]}};
    if (!instruction.isAsync())
      return getUnifiedTiles();
    int64_t tileK = getUsualStep();
    SmallVector<std::pair<Coord, int64_t>> tiles;
    for (int64_t m = instruction.m; m <= 256; m += instruction.m)
      for (int64_t n = instruction.n; n <= 256; n += n < 64 ? 8 : 16) {
        tiles.push_back({{m, n}, tileK});
        // Small tiles take few, long steps, since each has a fixed cost.
        if (m + n <= 192 || instruction.sparse || problem.hasPrologue())
          tiles.push_back({{m, n}, 2 * tileK});
        if (problem.hasPrologue())
          tiles.push_back({{m, n}, 4 * tileK});
        for (int64_t k = tileK; wantsShorterStep(k); k /= 2)
          tiles.push_back({{m, n}, k / 2});
      }
    return tiles;
  }

  SmallVector<std::pair<Coord, int64_t>> getUnifiedTiles() const {
    // Every FMA is an instruction of its own, so small tiles keep code short.
    bool scalar = instruction.kind == MmaKind::Fma;
    int64_t side = scalar ? 64 : 256;
    // Otherwise rows have 64 or 128 bytes.
    int64_t longest = getUsualStep();
    int64_t shortest = longest / 2;
    while (wantsShorterStep(shortest))
      shortest /= 2;
    if (scalar)
      shortest = longest = kShortestStep;
    // So have the rows of quantised weights.
    for (Operand operand : {Operand::A, Operand::B})
      if (problem[operand].prologueWork > 0)
        longest =
            int64_t(double(kSwizzles[0]) / problem.getElementBytes(operand));
    SmallVector<std::pair<Coord, int64_t>> tiles;
    for (int64_t m = 16; m <= side; m *= 2)
      for (int64_t n = instruction.n; n <= side; n *= 2)
        for (int64_t k = shortest; k <= longest; k *= 2)
          tiles.push_back({{m, n}, k});
    return tiles;
  }

  /// Derives the remaining fields, and keeps the schedules that are legal.
  void complete(Schedule s) {
    // Warpgroups side by side each read all of A, which a narrow tile cannot
    // repay.
    if (instruction.isAsync() && pins.warps.empty() && pins.tile.empty() &&
        s.warps.column > 1 && s.tile.column < 2 * instruction.m)
      return;
    if (s.getClusterSize() > 2 && pins.cluster.empty() &&
        countFewestTiles(s) > getResidentClusters(problem, s))
      return;
    if (changesBits(s.tileK) || !accept(checkTiles(problem, s)))
      return;
    deriveSizes(s, problem);
    chooseLayouts(s, problem, pins);
    s.splitK = pins.splitK.value_or(1);
    for (int64_t stages : getStages(s)) {
      s.stages = stages;
      s.blocksPerSM = 1;
      if (!accept(checkResources(problem, s)))
        continue;
      s.blocksPerSM = planBlocksPerSM(problem, s);
      s.raster = pins.raster.value_or(chooseRaster(problem, s));
      Schedule split = s;
      for (auto parts : getSplits(s)) {
        std::tie(split.splitK, split.streamK) = parts;
        split.blocksPerSM = planBlocksPerSM(problem, split);
        if (!leavesTeamIdle(split) &&
            accept(checkPolicy(problem, split, policy)))
          legal.push_back(split);
      }
    }
  }

  /// Where no block has a second turn, a second team adds only its costs.
  bool leavesTeamIdle(const Schedule &s) const {
    return s.getTeams() > 1 && !pins.roles && problem.isStatic() &&
           !problem.groups && !s.streamK &&
           countFewestTiles(s) * s.splitK <= getResidentClusters(problem, s);
  }

  /// The tiles of the smallest call, in clusters' worth.
  int64_t countFewestTiles(const Schedule &s) const {
    Coord grid = getClusterGrid(problem.least, s);
    return std::min(grid.row * grid.column, kMaxSide) *
           std::max<int64_t>(1, problem.least.batch);
  }

  SmallVector<int64_t> getStages(Schedule s) const {
    if (pins.stages)
      return {*pins.stages};
    // Depth trades against blocks per SM. A copy through registers ends within
    // its step, so there a third slot would lie idle.
    if (s.roles == Roles::Unified)
      return llvm::to_vector(llvm::seq_inclusive<int64_t>(
          2, s.load == CopyKind::TMA || s.load == CopyKind::Async
                 ? kMaxUnifiedStages
                 : 2));

    auto fit = [&](int64_t blocks) {
      int64_t budget = getSharedBudget(*problem.target.chip, blocks);
      s.stages = kMaxStages;
      while (s.stages > 2 && getSharedBytes(problem, s) > budget)
        --s.stages;
      return s.stages;
    };
    // A short kernel may do better to leave room for the next one to start.
    int64_t whole = fit(1), half = fit(2);
    if (2 < half && half < whole &&
        countFewestTiles(s) <= getResidentClusters(problem, s))
      return {whole, half};
    // A ring that is deep anyway may do better to leave room for wider
    // segments.
    constexpr int64_t kDeep = 5;
    s.stages = whole;
    if (std::optional<Segments> segments = planSegments(problem, s);
        whole > kDeep && segments && !segments->joined &&
        segments->columns < s.getWarpTile().column)
      return {whole, whole - 1};
    return {whole};
  }

  /// Pairs of `split_k` and `stream_k`.
  SmallVector<std::pair<int64_t, int64_t>> getSplits(const Schedule &s) const {
    SmallVector<std::pair<int64_t, int64_t>> splits{
        {pins.splitK.value_or(1), pins.streamK.value_or(0)}};
    if (splits[0] != std::pair<int64_t, int64_t>(1, 0) || problem.groups ||
        s.halves > 1 || policy.keepsOrder(problem))
      return splits;

    int64_t clusters = getResidentClusters(problem, s),
            tiles = countFewestTiles(s);
    int64_t runs = problem.most.k / s.tileK / kMinStreamSteps;
    int64_t fill = std::min(clusters / tiles, runs);
    if (!pins.splitK)
      for (int64_t parts = fill; parts > 1; parts /= 2)
        splits.push_back({parts, 0});
    // Past a few waves, the last one is too small a share to be worth it.
    constexpr int64_t kMaxStreamWaves = 8;
    bool fillsWaves = problem.isStatic() && tiles % clusters == 0;
    if (!pins.streamK && runs > 1 && !fillsWaves &&
        tiles < kMaxStreamWaves * clusters)
      splits.push_back({1, clusters});
    return splits;
  }

  bool accept(std::optional<Rejection> rejection) {
    if (!rejection)
      return true;
    if (!closest || rejection->progress > closest->progress)
      closest = std::move(rejection);
    return false;
  }

  Problem problem;
  const Mma &instruction;
  const Pins &pins;
  const Policy &policy;
};
} // namespace

FailureOr<SmallVector<Schedule>>
tensorcore::findSchedules(ContractionOp op, const Problem &problem,
                          const Policy &policy) {
  Pins pins(op);
  if (problem[Operand::A].sparse || problem[Operand::B].sparse)
    pins.swap = pins.swap.value_or(problem[Operand::B].sparse);
  if (problem.hasPrologue() && problem.arithmetic.instruction->isAsync())
    pins.swap = pins.swap.value_or(true);
  Search search(problem, *problem.arithmetic.instruction, pins, policy);
  search.run(pins.swap.value_or(false));
  // Whoever pins a shape and no `swap` means the op's own M and N.
  if (!pins.swap && pins.tile.empty() && pins.warps.empty() &&
      pins.cluster.empty() && pins.swizzles.empty())
    search.run(/*swap=*/true);
  if (search.legal.empty())
    return emitError(op.getLoc(), "the schedule does not fit: ")
           << search.closest->reason;
  return std::move(search.legal);
}

std::vector<SmallVector<float>> tensorcore::compareSchedules(
    const Problem &problem, ArrayRef<Schedule> schedules,
    ArrayRef<Sizes> samples, const Calibration &calibration) {
  std::vector<SmallVector<float>> times(schedules.size());
  for (Sizes sizes : samples) {
    float best = HUGE_VALF;
    for (auto [schedule, row] : llvm::zip_equal(schedules, times))
      best = std::min(
          best, row.emplace_back(
                    predict(problem, sizes, schedule, calibration).seconds));
    for (SmallVector<float> &row : times)
      row.back() /= best;
  }
  return times;
}

FailureOr<SmallVector<Schedule>>
tensorcore::rankSchedules(ContractionOp op, const Problem &problem,
                          const Policy &policy) {
  FailureOr<SmallVector<Schedule>> legal = findSchedules(op, problem, policy);
  if (failed(legal))
    return failure();
  constexpr int64_t kSamples = 31;
  // Equal times keep the order of the search.
  std::multimap<float, Schedule> timed;
  for (auto [schedule, losses] : llvm::zip_equal(
           *legal, compareSchedules(problem, *legal, problem.sample(kSamples),
                                    policy.calibration)))
    timed.emplace(llvm::sum_of(losses), schedule);
  return llvm::to_vector(llvm::make_second_range(timed));
}

FailureOr<Schedule> tensorcore::readSchedule(ContractionOp op,
                                             const Problem &problem,
                                             Decision last) {
  Pins pins(op);
  if (pins.tile.empty() || pins.warps.empty() || !pins.roles || !pins.stages ||
      pins.cluster.empty() || !pins.raster)
    return emitError(op.getLoc(), "the tiles are not chosen; run "
                                  "tensorcore-select-tiles first");
  if (last == Decision::Layouts &&
      (!pins.load || !pins.store || pins.swizzles.empty()))
    return emitError(op.getLoc(), "the layouts are not chosen; run "
                                  "tensorcore-select-layouts first");
  // The first has no swap and no split, unless they are written.
  FailureOr<SmallVector<Schedule>> legal = findSchedules(op, problem, Policy());
  if (failed(legal))
    return failure();
  return legal->front();
}

bool tensorcore::takesSchedule(Operation *op) {
  auto product = dyn_cast<ContractionOp>(op);
  return product ? !runsPlain(product) : isa<ScheduledOp>(op);
}

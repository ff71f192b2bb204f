//===- Candidates.cpp - The schedules that are worth a look ---------------===//

#include "Kernels/Gemm/Contraction.h"
#include <cmath>
#include <numeric>
#include <set>

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::gemm;

/// A deeper pipeline hides no more latency.
static constexpr int64_t kMaxStages = 12;
/// But while the prior kernel ends, all of an SM's memory can fill with
/// weights.
static constexpr int64_t kMaxStreamingStages = 18;
/// Where blocks can share an SM, that is a better use of its memory.
static constexpr int64_t kMaxMultistageStages = 5;

/// The band height at which one wave of tiles reads the least.
static int64_t chooseRaster(const Config &c) {
  const Problem &p = c.problem;
  // A wave that is square in elements reads the fewest of them.
  Coord tile = c.getClusterTile(), grid = c.getClusterGrid(p.max);
  auto wave = double(c.getResidentClusters());
  double ideal =
      std::sqrt(wave * double(tile.column * c.rhsCount) / double(tile.row));
  // Where a wave spans every column anyway, neighboring blocks share the larger
  // operand, since L2 serves neighbors together.
  if (!p.groups && p.max.n < p.min.m && ideal * double(grid.column) <= wave)
    return 1;
  if (!p.isStatic(&Sizes::m) || p.groups)
    return std::lround(std::max(1.0, ideal));
  int64_t bands = std::max<int64_t>(1, std::lround(double(grid.row) / ideal));
  return llvm::divideCeilSigned(grid.row, bands);
}

namespace {
/// Enumerates one orientation field by field. A pinned field has one choice.
struct Enumerator {
  void run() {
    for (Roles roles : getRoles())
      for (Coord warps : getWarps())
        for (auto [tile, tileK] : getTiles())
          for (Coord cluster : getClusters())
            complete({problem,
                      {&mma, tile, tileK, warps, roles, /*stages=*/0, cluster,
                       /*raster=*/0, problem.swapped}});
  }

  static SmallVector<Coord> pinnedOr(ArrayRef<int64_t> field,
                                     ArrayRef<Coord> usual) {
    return field.empty() ? llvm::to_vector(usual)
                         : SmallVector<Coord>{{field[0], field[1]}};
  }

  SmallVector<Roles> getRoles() const {
    if (!mma.isAsync())
      return listChoices<Roles>(pinned.roles, Roles::Unified);
    return listChoices<Roles>(pinned.roles,
                              {Roles::Cooperative, Roles::PingPong});
  }

  SmallVector<Coord> getWarps() const {
    if (mma.issuer == Issuer::Warpgroup)
      return pinnedOr(pinned.warps, {{8, 1}, {4, 1}, {4, 2}, {12, 1}});
    // Warps that share weights would each dequantize them.
    if (problem.hasPrologue())
      return pinnedOr(pinned.warps,
                      {{8, 1}, {4, 1}, {2, 1}, {4, 2}, {1, 8}, {1, 4}, {1, 1}});
    return pinnedOr(pinned.warps,
                    {{2, 2}, {2, 4}, {4, 2}, {1, 4}, {4, 1}, {1, 1}});
  }

  SmallVector<Coord> getClusters() const {
    if (!mma.isAsync())
      return pinnedOr(pinned.cluster, {{1, 1}});
    // Larger clusters leave SMs idle, which pays only if loads cost double.
    if (std::min(problem[Operand::A].rowAlignment,
                 problem[Operand::B].rowAlignment) < kLineBytes &&
        problem.isStatic() && !problem.groups)
      return pinnedOr(pinned.cluster, {{1, 1}, {2, 1}, {1, 2}, {4, 1}, {1, 4}});
    SmallVector<Coord> usual{{1, 1}, {2, 1}, {1, 2}};
    // Weights that stream need fewer SMs than there are.
    if (problem.hasFewRows() && problem.getMaxRows() > mma.m / 2)
      usual.push_back(problem.swapped ? Coord{4, 1} : Coord{1, 4});
    return pinnedOr(pinned.cluster, usual);
  }

  /// Whether every tap would end in a k-tile that is not full.
  bool wantsShorterK(int64_t tileK) const {
    return (problem.taps > 1 || problem.needsWholeKTiles) &&
           tileK > std::max(kMinTileK, mma.k) &&
           problem.max.k / problem.taps % tileK != 0;
  }

  int64_t shorten(int64_t tileK) const {
    return wantsShorterK(tileK) ? shorten(tileK / 2) : tileK;
  }

  /// Rows of 128 bytes take the widest swizzle.
  int64_t getUsualK() const {
    return std::gcd(8 * kSwizzles[0] / getBitWidth(mma.multiply),
                    problem.arithmetic.promotionK);
  }

  /// Accumulators are promoted after each k-tile, so its K decides their bits.
  bool changesBits(int64_t tileK) const {
    return keepsOrder(problem, policy) && problem.arithmetic.promotionK &&
           pinned.tile.empty() && mma.usesTensorCores() &&
           tileK != shorten(getUsualK());
  }

  SmallVector<std::pair<Coord, int64_t>> getTiles() const {
    if (!pinned.tile.empty())
      return {{{pinned.tile[0], pinned.tile[1]}, pinned.tile[2]}};
    if (!mma.isAsync())
      return getMultistageTiles();
    int64_t tileK = getUsualK();
    SmallVector<std::pair<Coord, int64_t>> tiles;
    // For few rows, fine steps in width fit the rows, or spread one wave over
    // all SMs.
    int64_t fine = problem.hasFewRows() ? 160 : 64;
    for (int64_t m = mma.m; m <= 256; m += mma.m)
      for (int64_t n = mma.n; n <= 256; n += n < fine ? 8 : 16) {
        tiles.push_back({{m, n}, tileK});
        // Small tiles take few, long k-tiles, since each has a fixed cost.
        if (m + n <= 192 || mma.sparse || problem.hasPrologue())
          tiles.push_back({{m, n}, 2 * tileK});
        if (problem.hasPrologue() ||
            (problem.getMaxRows() <= kSwizzleRows && m + n <= 96))
          tiles.push_back({{m, n}, 4 * tileK});
        for (int64_t k = tileK; wantsShorterK(k); k /= 2)
          tiles.push_back({{m, n}, k / 2});
      }
    return tiles;
  }

  SmallVector<std::pair<Coord, int64_t>> getMultistageTiles() const {
    // Rows have 64 or 128 bytes, also those of quantized weights. Every FMA is
    // an instruction of its own, so there small tiles keep the code short.
    bool scalar = !mma.usesTensorCores();
    int64_t side = scalar ? 64 : 256;
    int64_t longest = scalar ? kMinTileK : getUsualK();
    int64_t shortest = scalar ? kMinTileK : shorten(longest / 2);
    for (Operand operand : kInputs)
      if (problem[operand].hasPrologue)
        longest =
            int64_t(double(kSwizzles[0]) / problem.getElementBytes(operand));
    SmallVector<std::pair<Coord, int64_t>> tiles;
    for (int64_t m = 16; m <= side; m *= 2)
      for (int64_t n = mma.n; n <= side; n *= 2)
        for (int64_t k = shortest; k <= longest; k *= 2)
          tiles.push_back({{m, n}, k});
    return tiles;
  }

  /// Chooses the remaining fields, and keeps the schedules that are legal.
  void complete(const Config &tiled) {
    // Warpgroups side by side each read all of A, which a narrow tile cannot
    // repay.
    if (mma.issuer == Issuer::Warpgroup && pinned.warps.empty() &&
        pinned.tile.empty() && tiled.warps.column > 1 &&
        tiled.tile.column < 2 * mma.m)
      return;
    if (tiled.getClusterSize() > 2 && pinned.cluster.empty() &&
        countMinTiles(tiled) > tiled.getResidentClusters())
      return;
    Rules tileRules;
    if (changesBits(tiled.tileK) || !checkTiles(tileRules, tiled))
      return void(found.accept(tileRules));

    Config c(problem, chooseLayouts(tiled, pinned));
    if (pinned.cluster.empty() && !c.streamsWeights() && splitsUnevenly(c))
      return;
    // A kernel that leaves its result to another needs the least memory.
    c.splitK = pinned.splitK.value_or(1);
    for (int64_t stages : getStages(c)) {
      c.stages = stages;
      c.blocksPerSM = 1;
      Rules rules = tileRules;
      checkResources(rules, c);
      if (!found.accept(rules))
        continue;
      c.blocksPerSM = planOccupancy(c);
      c.raster = pinned.raster.value_or(chooseRaster(c));
      int64_t sharedBytes = c.getResources().getSharedBytes();
      Config split = c;
      for (auto parts : getSplits(c)) {
        std::tie(split.splitK, split.streamK) = parts;
        for (Reducer reducer : getReducers(split)) {
          split.reducer = reducer;
          offer(split, sharedBytes, rules);
        }
      }
    }
  }

  /// The cost model has been fitted to such loads only beside streamed weights.
  static bool splitsUnevenly(const Config &c) {
    return llvm::any_of(kInputs, [&](Operand operand) {
      SharedTile tile = c.getFilledTile(operand);
      return tile.isValid() && tile.splitIntoBoxes(c.getMulticast(operand))
                                   .value_or(Boxes{})
                                   .alternate;
    });
  }

  /// Keeps `c` if it is legal. What its reducer needs comes out of the stages,
  /// where it would cost a block of `sharedBytes` its place on an SM.
  void offer(Config c, int64_t sharedBytes, Rules rules) {
    if (c.addsPartials()) {
      const Chip &chip = *problem.target.chip;
      int64_t budget = getSharedBudget(chip, 2);
      budget = sharedBytes <= budget ? budget : getSharedBudget(chip, 1);
      c.blocksPerSM = 1;
      while (!pinned.stages && c.isWarpSpecialized() && c.stages > 2 &&
             countLeastSharedBytes(c) > budget)
        --c.stages;
      checkResources(rules, c);
    }
    c.blocksPerSM = planOccupancy(c);
    if (!leavesConsumerIdle(c) && checkPolicy(rules, c, policy))
      found.legal.push_back(c);
    found.accept(rules);
  }

  /// The shared memory without the staging buffers that only fill spare room.
  static int64_t countLeastSharedBytes(const Config &c) {
    Resources resources = c.getResources();
    if (!c.planSegments())
      resources.stagingDepth = std::min<int64_t>(1, resources.stagingDepth);
    return resources.getSharedBytes();
  }

  bool mayReduceInCluster(const Config &c) const {
    return problem.target.chip->has(Feature::Clusters) && c.streamsWeights() &&
           c.getClusterSize() == 1 && c.getConsumers() == 1;
  }

  SmallVector<Reducer, 3> getReducers(const Config &c) const {
    if (!c.splitsK() || pinned.reducer)
      return {pinned.reducer.value_or(Reducer::Kernel)};
    // With many rows the partials are large, and all SMs should add them.
    SmallVector<Reducer, 3> all{Reducer::Kernel};
    if (c.streamsWeights())
      all.push_back(Reducer::LastBlock);
    if (c.splitK > 1 && c.splitK <= kMaxClusterSize && mayReduceInCluster(c))
      all.push_back(Reducer::Cluster);
    return all;
  }

  /// Where no block has a second tile, a second consumer adds only its costs.
  bool leavesConsumerIdle(const Config &c) const {
    return c.getConsumers() > 1 && !pinned.roles && problem.isStatic() &&
           !problem.groups && !c.streamK &&
           countMinTiles(c) * c.splitK <= c.getResidentClusters();
  }

  /// The tiles of the smallest call, in clusters' worth.
  int64_t countMinTiles(const Config &c) const {
    Coord grid = c.getClusterGrid(problem.min);
    return std::min(grid.row * grid.column, kMaxSide) *
           std::max<int64_t>(1, problem.min.batch);
  }

  SmallVector<int64_t> getStages(Config c) const {
    if (pinned.stages)
      return {*pinned.stages};
    // Depth trades against blocks per SM. A copy through registers ends within
    // its k-tile, so there a third stage would lie idle.
    if (!c.isWarpSpecialized())
      return llvm::to_vector(llvm::seq_inclusive<int64_t>(
          2, c.load == CopyKind::TMA || c.load == CopyKind::Async
                 ? kMaxMultistageStages
                 : 2));
    auto fit = [&](int64_t blocks) {
      c.stages = c.streamsWeights() && problem.isChained ? kMaxStreamingStages
                                                         : kMaxStages;
      while (c.stages > 2 && c.getResources().getSharedBytes() >
                                 getSharedBudget(*problem.target.chip, blocks))
        --c.stages;
      return c.stages;
    };
    // A short kernel may do better to leave room for the next one to start.
    int64_t whole = fit(1), half = fit(2);
    if (2 < half && half < whole && countMinTiles(c) <= c.getResidentClusters())
      return {whole, half};
    // A pipeline that is deep anyway may do better to leave room for wider
    // segments.
    constexpr int64_t kDeep = 5;
    c.stages = whole;
    if (std::optional<Segments> segments = c.planSegments();
        whole > kDeep && segments && !segments->joined &&
        segments->columns < c.getWarpTile().column)
      return {whole, whole - 1};
    return {whole};
  }

  /// Pairs of `split_k` and `stream_k`.
  SmallVector<std::pair<int64_t, int64_t>> getSplits(const Config &c) const {
    SmallVector<std::pair<int64_t, int64_t>> splits{
        {pinned.splitK.value_or(1), pinned.streamK.value_or(0)}};
    if (splits[0] != std::pair<int64_t, int64_t>(1, 0) || problem.groups ||
        keepsOrder(problem, policy))
      return splits;
    int64_t clusters = c.getResidentClusters(), tiles = countMinTiles(c);
    int64_t runs = problem.max.k / c.tileK / kMinStreamKTiles;
    if (!pinned.splitK)
      for (int64_t parts = std::min(clusters / tiles, runs); parts > 1;
           parts /= 2)
        splits.push_back({parts, 0});
    // Of the sizes that a cluster can have, the largest that fits in one wave.
    if (!pinned.splitK && mayReduceInCluster(c)) {
      Schedule s = c;
      s.reducer = Reducer::Cluster;
      s.splitK = std::min(kMaxClusterSize, runs);
      while (s.splitK > 1 &&
             tiles * s.splitK > s.getResidentClusters(problem.target.card))
        --s.splitK;
      if (s.splitK > 1 &&
          !llvm::is_contained(splits, std::pair(s.splitK, int64_t(0))))
        splits.push_back({s.splitK, 0});
    }
    // Past a few waves, the last one is too small a share to be worth it.
    constexpr int64_t kMaxStreamWaves = 8;
    bool fillsWaves = problem.isStatic() && tiles % clusters == 0;
    if (!pinned.streamK && runs > 1 && !fillsWaves &&
        tiles < kMaxStreamWaves * clusters)
      splits.push_back({1, clusters});
    return splits;
  }

  const Problem &problem;
  const Overrides &pinned;
  const Policy &policy;
  Candidates &found;
  const Mma &mma = *problem.arithmetic.mma;
};
} // namespace

Overrides ContractionFamily::getOverrides() const {
  // Only an MMA's A can be sparse, or come from registers when B does not.
  Overrides pinned(op);
  if (own.arithmetic.mma->sparse)
    pinned.swap = pinned.swap.value_or(own[Operand::B].sparse);
  if (own.hasPrologue() && own.arithmetic.mma->b == Home::Shared)
    pinned.swap = pinned.swap.value_or(true);
  return pinned;
}

void ContractionFamily::enumerate(const Policy &policy,
                                  Candidates &found) const {
  Overrides pinned = getOverrides();
  Enumerator{orient(pinned.swap.value_or(false)), pinned, policy, found}.run();
  // Whoever pins a shape and no `swap` means the op's own M and N.
  if (!pinned.swap && pinned.tile.empty() && pinned.warps.empty() &&
      pinned.cluster.empty() && pinned.swizzles.empty())
    Enumerator{swapped, pinned, policy, found}.run();
}

/// Changes to a schedule that the model cannot rank, as they act through what
/// stays in L2.
static SmallVector<Schedule> vary(const Config &best, const Overrides &pinned) {
  const Problem &p = best.problem;
  Coord grid = best.getClusterGrid(p.max);
  SmallVector<Schedule> others;
  if (!pinned.raster && p.isStatic() && best.raster > 1 &&
      grid.row * grid.column > 2 * best.getResidentClusters())
    for (int64_t raster :
         {best.raster / 2, std::min(2 * best.raster, grid.row)})
      if (raster != best.raster)
        others.emplace_back(best).raster = raster;
  // Where K is one k-tile, loads that run far ahead hold up the stores.
  if (!pinned.stages && best.getConsumers() > 1 && best.stages > 2 &&
      p.countKTiles(p.max.k, best.tileK) == 1)
    others.emplace_back(best).stages = 2;
  return others;
}

// The model's best are mostly one tile in different clusters, while its errors
// are mostly between tiles. So after the first few and their variations, each
// new kind of tile goes ahead of the rest.
SmallVector<Schedule> ContractionFamily::shortlist(ArrayRef<Schedule> ranked,
                                                   const Policy &) const {
  constexpr size_t kAsRanked = 3;
  std::set<std::tuple<int64_t, int64_t, int64_t, int64_t, bool, bool>> kinds;
  SmallVector<Schedule> first, later;
  for (const Schedule &s : ranked) {
    bool isNew = kinds
                     .emplace(s.tile.row * s.tile.column,
                              std::min(s.tile.row, s.tile.column), s.tileK,
                              configure(s).getConsumerWarps(), s.splitsK(),
                              s.swap && s.store == CopyKind::Plain)
                     .second;
    (isNew || first.size() < kAsRanked ? first : later).push_back(s);
  }
  SmallVector<Schedule> variations =
      vary(configure(ranked.front()), Overrides(op));
  first.insert(first.begin() + std::min(kAsRanked, first.size()),
               variations.begin(), variations.end());
  first.append(later);
  return first;
}

//===- Search.cpp - Finding a schedule ------------------------------------===//

#include "tensorcore/Dialect/TensorCore/Transforms/Search.h"

#include "tensorcore/Dialect/TensorCore/Transforms/CostModel.h"

#include <map>
#include <numeric>

using namespace mlir;
using namespace mlir::tensorcore;

/// A deeper ring hides no more latency.
static constexpr int64_t kMaxStages = 8;
/// Where blocks can share an SM, that is a better use of its memory.
static constexpr int64_t kMaxUnifiedStages = 5;

static int64_t getWidestSwizzle(int64_t rowBytes) {
  return std::gcd(kSwizzles[0], rowBytes);
}

static CopyKind chooseLoad(const Chip &chip, const Instruction &instruction) {
  if (chip.has(Feature::TMA) && instruction.family != Family::Fma)
    return CopyKind::TMA;
  return chip.has(Feature::AsyncCopy) ? CopyKind::Async : CopyKind::Plain;
}

static void chooseLayouts(Schedule &s, const Problem &problem,
                          ScheduleAttr pins) {
  const Chip &chip = *problem.target.chip;
  s.load = pins.getLoad().value_or(chooseLoad(chip, *s.instruction));
  s.store = pins.getStore().value_or(
      chip.has(Feature::TMA) && problem[Operand::C].hasWholeVectors()
          ? CopyKind::TMA
          : CopyKind::Plain);
  if (pins.getSwizzles()) {
    llvm::copy(pins.getSwizzles().asArrayRef(), s.swizzles.begin());
    return;
  }
  for (Operand operand : {Operand::A, Operand::B, Operand::C})
    s.swizzles[int(operand)] =
        getWidestSwizzle(getSwizzleSpan(problem, s, operand) *
                         getByteWidth(problem[operand].type));
}

namespace {
/// Enumerates schedules field by field. A pinned field has one candidate.
class Search {
public:
  Search(const Problem &problem, const Instruction &instruction,
         ScheduleAttr pins)
      : problem(problem), instruction(instruction), pins(pins) {}

  void run() {
    Schedule s;
    s.instruction = &instruction;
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
  static SmallVector<Coord> pinnedOr(DenseI64ArrayAttr pin,
                                     ArrayRef<Coord> candidates) {
    if (pin)
      return {Coord{pin[0], pin[1]}};
    return llvm::to_vector(candidates);
  }

  SmallVector<Roles> getRoles() const {
    if (pins.getRoles())
      return {*pins.getRoles()};
    if (!instruction.asynchronous)
      return {Roles::Unified};
    return {Roles::Cooperative, Roles::PingPong};
  }

  SmallVector<Coord> getWarps() const {
    if (!instruction.asynchronous)
      return pinnedOr(pins.getWarps(),
                      {{2, 2}, {2, 4}, {4, 2}, {1, 4}, {4, 1}, {1, 1}});
    return pinnedOr(pins.getWarps(), {{8, 1}, {4, 1}, {4, 2}, {12, 1}});
  }

  SmallVector<Coord> getClusters() const {
    if (!instruction.asynchronous)
      return pinnedOr(pins.getCluster(), {{1, 1}});
    return pinnedOr(pins.getCluster(), {{1, 1}, {2, 1}, {1, 2}});
  }

  SmallVector<std::pair<Coord, int64_t>> getTiles() const {
    if (DenseI64ArrayAttr tile = pins.getTile())
      return {{{tile[0], tile[1]}, tile[2]}};
    if (!instruction.asynchronous)
      return getUnifiedTiles();
    // Rows of 128 bytes take the widest swizzle.
    int64_t tileK = kSwizzles[0] / getByteWidth(instruction.multiply);
    SmallVector<std::pair<Coord, int64_t>> tiles;
    for (int64_t m = instruction.m; m <= 256; m += instruction.m)
      for (int64_t n = instruction.n; n <= 256; n += n < 16 ? 8 : 16)
        tiles.push_back({{m, n}, tileK});
    return tiles;
  }

  SmallVector<std::pair<Coord, int64_t>> getUnifiedTiles() const {
    // Every FMA is an instruction of its own, so small tiles keep code short.
    bool scalar = instruction.family == Family::Fma;
    int64_t side = scalar ? 64 : 256;
    SmallVector<std::pair<Coord, int64_t>> tiles;
    for (int64_t m = instruction.m; m <= side; m *= 2)
      for (int64_t n = instruction.n; n <= side; n *= 2)
        for (int64_t k = scalar ? 16 : 32; k <= (scalar ? 16 : 64); k *= 2)
          tiles.push_back({{m, n}, k});
    return tiles;
  }

  /// Tries every depth of the ring, since depth trades against blocks per SM.
  void completeUnified(Schedule s) {
    // A plain copy ends within its step, so a third slot would lie idle.
    int64_t deepest = s.load == CopyKind::Plain ? 2 : kMaxUnifiedStages;
    for (s.stages = pins.getStages().value_or(2);
         s.stages <= pins.getStages().value_or(deepest); ++s.stages) {
      if (!accept(checkResources(problem, s)))
        return;
      legal.push_back(s);
      legal.back().blocksPerSM = planBlocksPerSM(problem, s);
    }
  }

  /// Derives the remaining fields, and keeps the schedule if it is legal.
  void complete(Schedule s) {
    if (!accept(checkTiles(problem, s)))
      return;
    chooseLayouts(s, problem, pins);
    s.ragged = problem.m % s.tile.row || problem.n % s.tile.column ||
               problem.k % s.tileK;
    s.raster = pins.getRaster().value_or(chooseRaster(problem, s));
    if (s.roles == Roles::Unified)
      return completeUnified(s);
    s.stages = pins.getStages().value_or(kMaxStages);
    while (!pins.getStages() && s.stages > 2 &&
           getSharedBytes(problem, s) >
               problem.target.chip->sharedBytesPerBlock)
      --s.stages;
    if (accept(checkResources(problem, s)))
      legal.push_back(s);
  }

  bool accept(std::optional<Rejection> rejection) {
    if (!rejection)
      return true;
    if (!closest || rejection->progress > closest->progress)
      closest = std::move(rejection);
    return false;
  }

  const Problem &problem;
  const Instruction &instruction;
  ScheduleAttr pins;
};
} // namespace

FailureOr<SmallVector<Schedule>>
tensorcore::rankSchedules(GemmOp op, const Problem &problem) {
  FailureOr<const Instruction *> instruction = findInstruction(op);
  if (failed(instruction))
    return failure();
  Search search(problem, **instruction, getPins(op));
  search.run();
  if (search.legal.empty())
    return emitError(op.getLoc(), "the schedule does not fit: ")
           << search.closest->reason;

  // Equal times keep the order of the search.
  std::multimap<double, Schedule> timed;
  for (const Schedule &schedule : search.legal)
    timed.emplace(predict(problem, schedule).seconds, schedule);
  return llvm::to_vector(llvm::make_second_range(timed));
}

FailureOr<Schedule> tensorcore::readSchedule(GemmOp op, const Problem &problem,
                                             Decision last) {
  ScheduleAttr pins = getPins(op);
  if (!pins.getTile() || !pins.getWarps() || !pins.getRoles() ||
      !pins.getStages() || !pins.getCluster() || !pins.getRaster())
    return emitError(op.getLoc(), "the tiles are not chosen; run "
                                  "tensorcore-select-tiles first");
  if (last == Decision::Layouts &&
      (!pins.getLoad() || !pins.getStore() || !pins.getSwizzles()))
    return emitError(op.getLoc(), "the layouts are not chosen; run "
                                  "tensorcore-select-layouts first");
  FailureOr<SmallVector<Schedule>> only = rankSchedules(op, problem);
  if (failed(only))
    return failure();
  return only->front();
}

//===- Config.cpp - A schedule of an attention ----------------------------===//

#include "Kernels/Attention/Config.h"
#include "Builder/Types.h"
#include "Codegen/TileScheduler/Balanced.h"
#include <cmath>

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::attention;

/// A tile with the widest swizzle that divides its rows.
static SharedTile getSwizzledTile(int64_t rows, int64_t columns, int64_t bits) {
  return {{rows, columns}, bits, std::gcd(kSwizzles[0], columns * bits / 8)};
}

/// TMA is slow on rows of fewer bytes, so a tile is padded to a multiple.
static constexpr int64_t kBoxBytes = 64;

/// Pads the channels to a multiple of `unit`.
void Config::setOperandStreams(int64_t unit) {
  const Problem &p = problem;
  auto make = [&](int64_t rows, int64_t channels, Type type) {
    return getSwizzledTile(
        rows, channels > 16 ? int64_t(llvm::alignTo(channels, unit)) : channels,
        getBitWidth(type));
  };
  streams = {{"q", 0, make(tile.row, p.paddedHeadSize, p.element)},
             {"k", 0, make(tile.column, p.paddedHeadSize, p.stored)},
             {"v", 0, make(tile.column, p.paddedValueSize, p.stored)}};
  // One stage holds the values of a k-tile while the next one's keys load.
  // `wgmma` multiplies both of those meanwhile, and so needs a third.
  const SharedTile &keys = streams[K].tile;
  sharesKeys = p.op.getKey() == p.op.getValue() &&
               stages >= (isWarpSpecialized() ? 3 : 2) &&
               p.paddedValueSize <= keys.shape.column;
  if (sharesKeys)
    streams[V].tile = keys;
}

void Config::addInputStreams() {
  for (size_t number : problem.stagedInputs) {
    auto [array, map] = problem.scoreInputs[number];
    int64_t bytes = getStoredBytes(array.getType());
    streams.push_back(
        {"input", int64_t(number),
         getSwizzledTile(map.isFunctionOfDim(Attention::Query) ? tile.row
                                                               : kSwizzleRows,
                         int64_t(llvm::alignTo(tile.column, kBoxBytes / bytes)),
                         8 * bytes)});
  }
}

bool Config::fits() const {
  return getResources().getSharedBytes() <=
         problem.target.chip->sharedBytesPerBlock;
}

Config::Config(const Problem &p, const Schedule &schedule)
    : Schedule(schedule), problem(p) {
  // What the schedule leaves of shared memory goes where it gains the most.
  setOperandStreams(isWarpSpecialized() ? kBoxBytes / getByteWidth(p.element)
                                        : 1);
  if (!fits()) {
    setOperandStreams(1);
    isCramped = true;
  }
  auto grow = [&](int64_t &count) {
    ++count;
    bool fitted = fits();
    count -= !fitted;
    return fitted;
  };
  if (!p.stagedInputs.empty() && repack == Repack::Both &&
      (isWarpSpecialized() || (load == CopyKind::Async && !sharesKeys))) {
    addInputStreams();
    if (!grow(inputStages))
      streams.truncate(Staged);
    isCramped |= !inputStages;
  }
  if (!isWarpSpecialized())
    return;
  // Once a mask is classified, few k-tiles load it.
  if (inputStages && !classify)
    isCramped |= !grow(inputStages);
  // A persistent block loads the next tile's queries early.
  grow(queryStages);
  if (inputStages && classify)
    grow(inputStages);
  if (getWarpChannels() > getResources().subtile.shape.column)
    grow(stagingDepth);
}

static int64_t countRegisters(const Config &c) {
  const Problem &p = c.problem;
  int64_t warps = c.warps.row;
  auto hold = [&](int64_t columns) {
    return c.tile.row / warps * columns / kWarpSize;
  };
  int64_t scores = hold(c.tile.column),
          count = scores + hold(c.getWarpChannels());
  // The loads of a bias from global memory are in flight together.
  for (auto [number, input] : llvm::enumerate(p.scoreInputs))
    if (!c.inputStages || !llvm::is_contained(p.stagedInputs, number))
      count += 4 + input.second.isFunctionOfDim(Attention::Key) * scores / 2;
  if (!p.op.getScores().empty())
    count += 16;
  else if (p.editsScores)
    count += 8;
  // Dynamic sizes, lengths and the ends of each row's mask take registers too.
  if (!p.sizes.isStatic())
    count += 10;
  if (p.isRagged() || p.window < kMaxSide)
    count += 10;
  // P of the last k-tile stays while the scores of this one arrive.
  if (c.isWarpSpecialized())
    return count + scores / 2 + 32;
  // A synchronous copy waits in registers, beside the MMAs' operands.
  if (c.load == CopyKind::Plain)
    count +=
        c.streams[K].tile.getBytes() / (4 * kWarpSize * c.getTileWarps()) / 2;
  return count + (c.mma->usesTensorCores() ? 40 + 24 * c.tile.row / warps / 16
                                           : 96 + scores);
}

Resources Config::getResources() const {
  int64_t bits = getBitWidth(getElementTypeOrSelf(problem.op.getOutput()));
  SharedTile subtile = getSwizzledTile(16, getWarpChannels(), bits);
  subtile.shape.column = subtile.getPanelWidth();
  return {{{queryStages, streams[Q], load},
           {stages, streams[K], load},
           {sharesKeys ? 0 : stages, streams[V], load},
           {inputStages, ArrayRef(streams).drop_front(Staged), load}},
          getTileWarps(),
          subtile,
          stagingDepth,
          roles == Roles::PingPong ? getTileWarps() / kWarpsPerWarpgroup : 0,
          countRegisters(*this)};
}

int64_t Config::countEarlyExponentials() const {
  // They delay the release of V until the next keys have arrived. That would
  // stall a kernel of few queries, which memory bounds, and deadlock one stage.
  if (!isWarpSpecialized() || warps.row == kWarpsPerWarpgroup || stages == 1)
    return 0;
  // These last as long as the rest of PV. Each keeps its score in a register,
  // for the case of a large pivot.
  constexpr int64_t kEnough = 16;
  Resources resources = getResources();
  int64_t spare = resources.planRegisters(*this).consumer - resources.registers;
  return spare >= kEnough ? kEnough : kEnough / 2;
}

int64_t attention::planOccupancy(const Config &c) {
  constexpr int64_t kEnoughWarps = 16;
  return planBlocksPerSM(*c.problem.target.chip,
                         c.isWarpSpecialized()
                             ? 1
                             : kEnoughWarps /
                                   std::max<int64_t>(c.getTileWarps(), 1),
                         [block = c.getResources()](int64_t) { return block; });
}

int64_t Config::getSlotRows() const {
  return problem.op.getQueryOffsets()
             ? tile.row
             : std::clamp<int64_t>(problem.sizes.max.m * problem.packedHeads, 1,
                                   tile.row);
}

int64_t Config::getWorkspaceBytes() const {
  const Problem &p = problem;
  Sizes max = p.sizes.max;
  auto batch = double(max.batch), keys = double(max.n);
  double rowTiles = std::ceil(double(max.m * p.packedHeads) / double(tile.row));

  // A dynamic op splits only as far as there are blocks to fill.
  double slots = splitK == 1 ? double(2 * streamK)
                 : p.sizes.isStatic()
                     ? batch * double(countTiles(max.m)) * double(splitK)
                     : double(getResidentBlocks());
  double bytes = 0;
  if (slots > 0)
    bytes += slots * double(4 * getSlotRows() * (p.paddedValueSize + 2)) +
             2 * runtime::kWorkspaceAlignment;
  if (addsPartials())
    bytes += slots * double(getTileWarps() * sizeof(int64_t)) +
             runtime::kWorkspaceAlignment;
  if (isPlanned()) {
    double rows = double(
        std::min(getRange({p.op.getQuery(), 2}).max, kMaxSide) * p.packedHeads);
    bytes += BalancedGrid::getBytes(std::max(streamK, getResidentBlocks()),
                                    p.op.getQueryOffsets()
                                        ? rows / double(tile.row) + batch + 2
                                        : batch * rowTiles);
  }
  if (classify) {
    auto count = [&](Attention::Loop loop, double size) {
      return p.mask->follows(loop) ? size : 1;
    };
    bytes += 4 * count(Attention::Head, double(p.getHeadGroups())) *
                 (count(Attention::Batch, batch) *
                      count(Attention::Query, double(max.m) / kMaskBlock + 1) *
                      (keys / kMaskBlock + 1) +
                  (p.listsEachBatch() ? batch : 1) * rowTiles *
                      (keys / double(tile.column) + 2)) +
             2 * runtime::kWorkspaceAlignment;
  }
  return int64_t(std::min(bytes, 0x1p60));
}

int64_t Config::getRepackBytes() const {
  return (repack == Repack::None ? 0 : problem.getRepackBytes()) +
         (repack == Repack::Both ? problem.getStagedBytes() : 0);
}

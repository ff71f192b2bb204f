//===- Config.cpp - A schedule of an attention's gradient -----------------===//

#include "Kernels/AttentionGrad/Config.h"
#include "Builder/Types.h"
#include "Codegen/TileScheduler/Tickets.h"
#include <cmath>
#include <numeric>

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::attention_grad;

/// TMA is slow on rows of fewer bytes, so a tile is padded to a multiple.
static constexpr int64_t kBoxBytes = 64;
/// The rows of one `wgmma`.
static constexpr int64_t kWarpgroupRows = 16 * kWarpsPerWarpgroup;

/// A tile whose columns are divided among `parts` warps, in whole panels.
static SharedTile getTile(Coord shape, int64_t bits, int64_t parts = 1) {
  return {shape, bits, std::gcd(kSwizzles[0], shape.column / parts * bits / 8)};
}

Schedule Config::getKeyGemm() const {
  Schedule gemm = *this;
  gemm.tile = tile.transpose();
  return gemm;
}

Schedule Config::getQueryGemm() const {
  Schedule gemm = *this;
  gemm.warps = {getTileWarps() / 2, 2};
  gemm.tile = {int64_t(llvm::alignTo(problem.headSize, 16 * gemm.warps.row)),
               tile.row};
  if (mma->isAsync() && gemm.tile.row % (2 * kWarpgroupRows) == 0)
    gemm.warps = {getTileWarps(), 1};
  return gemm;
}

int64_t Config::getChannels(Input input) const {
  int64_t channels =
      input == Q ? problem.paddedHeadSize : problem.paddedValueSize;
  return int64_t(llvm::alignTo(channels, warps.column > 1 ? 64 : 1));
}

SharedTile Config::getWeightsTile() const {
  return getTile(tile.transpose(), getBitWidth(problem.element),
                 std::max(warps.column, getQueryGemm().warps.column));
}

SharedTile Config::getSumsTile() const {
  int64_t threads = getTileWarps() * kWarpSize;
  return {{threads, getQueryGemm().tile.row * tile.row / threads},
          /*elementBits=*/32,
          kVectorBytes};
}

Config::Config(const Problem &p, const Schedule &schedule)
    : Schedule(schedule), problem(p) {
  int64_t bits = getBitWidth(p.element);
  auto pad = [&](Input input) {
    int64_t channels = getChannels(input);
    return int64_t(llvm::alignTo(
        channels, mma->isAsync() && channels > 16 ? 8 * kBoxBytes / bits : 1));
  };
  Schedule sums = getQueryGemm();
  int64_t statistics = p.editsScores ? kStatistics : kStatistics / 2;
  streams = {
      {"k", 0,
       getTile({tile.column, sums.tile.row}, bits,
               sums.warps.row / mma->getWarps())},
      {"v", 0, getTile({tile.column, pad(DO)}, bits)},
      {"q", 0, getTile({tile.row, pad(Q)}, bits, warps.column)},
      {"do", 0, getTile({tile.row, pad(DO)}, bits, warps.column)},
      {"rows", 0,
       getTile({statistics * tile.row / kVectorFloats, kVectorFloats}, 32)}};
  if (!isWarpSpecialized())
    return;

  // What the schedule leaves of shared memory goes where it gains the most.
  auto grow = [&](int64_t &count) {
    ++count;
    count -=
        getResources().getSharedBytes() > p.target.chip->sharedBytesPerBlock;
  };
  // A thread loads what follows only the keys once for a work tile.
  for (size_t number : p.stagedInputs)
    if (auto [array, map] = p.scoreInputs[number];
        repack == Repack::Both && map.isFunctionOfDim(Attention::Query))
      streams.push_back({"input", int64_t(number),
                         getTile(tile, 8 * getStoredBytes(array.getType()))});
  if (streams.size() > Staged)
    grow(inputStages);
  if (!inputStages)
    streams.truncate(Staged);
  grow(keyStages);
}

static int64_t countRegisters(const Config &c) {
  const Problem &p = c.problem;
  int64_t threads = c.getTileWarps() * kWarpSize;
  int64_t scores = c.tile.row * c.tile.column / threads;
  int64_t gradients =
      c.tile.column * (c.getChannels(Q) + c.getChannels(DO)) / threads;
  // P and dS, which are half as wide, are operands while dQ is computed.
  int64_t count =
      gradients + std::max(2 * scores, (c.warps.column == 1) * scores +
                                           c.getSumsTile().shape.column);
  if (!c.inputStages && llvm::any_of(p.scoreInputs, [](ElementInput input) {
        return input.second.isFunctionOfDim(Attention::Query) &&
               input.second.isFunctionOfDim(Attention::Key);
      }))
    count += scores / 2;
  count += 4 * (p.editsScores + !p.sizes.isStatic()) +
           12 * (!p.op.getScores().empty() + bool(p.op.getDropout()));
  return count + (c.mma->isAsync() ? 32 : 48);
}

Resources Config::getResources() const {
  auto op = cast<AttentionGradOp>(*problem.op);
  int64_t bits =
      splitK > 1 ? 32 : getBitWidth(getElementTypeOrSelf(op.getKeyGrad()));
  SharedTile subtile = getTile(
      {16, std::gcd(getChannels(Q), getChannels(DO)) / warps.column}, bits);
  subtile.shape.column = subtile.getPanelWidth();
  ArrayRef<Stream> all = streams;
  Resources resources{
      {{keyStages, all.take_front(Q), load},
       {stages, all.take_front(Staged).drop_front(Q), load},
       {inputStages, all.drop_front(Staged), load}},
      getTileWarps(),
      subtile,
      /*stagingDepth=*/1,
      roles == Roles::PingPong ? getTileWarps() / kWarpsPerWarpgroup : 0,
      countRegisters(*this),
      countWeightsTiles() * getWeightsTile().getBytes() +
          TicketQueue::getBytes(isWarpSpecialized())};
  if (isWarpSpecialized()) {
    // Each of the warps that add dQ has a barrier, and the consumers have two.
    resources.helperWarps = 2;
    resources.otherBytes +=
        getSumsTile().getBytes() + (resources.helperWarps + 2) * kBarrierBytes;
  }
  return resources;
}

int64_t attention_grad::planOccupancy(const Config &c) {
  constexpr int64_t kEnoughWarps = 16;
  return planBlocksPerSM(
      *c.problem.target.chip,
      c.isWarpSpecialized() ? 1 : kEnoughWarps / c.getTileWarps(),
      [block = c.getResources()](int64_t) { return block; });
}

int64_t Config::getWorkspaceBytes() const {
  const Problem &p = problem;
  auto batch = double(p.sizes.max.batch);
  auto countTiles = [&](Value array, Value offsets, int64_t side) {
    double tiles = std::ceil(
        double(std::min(getRange({array, 2}).max, kMaxSide)) / double(side));
    return offsets ? tiles + batch + 1 : tiles * batch;
  };
  double rowTiles =
             countTiles(p.op.getQuery(), p.op.getQueryOffsets(), tile.row),
         keyTiles =
             countTiles(p.op.getKey(), p.op.getKeyOffsets(), tile.column);
  double slots = rowTiles * double(p.heads);
  int64_t bytes = alignWorkspace(slots * double(getSumsTile().getBytes())) +
                  alignWorkspace(slots * double(4 * kStatistics * tile.row)) +
                  alignWorkspace(8 * (slots + 2));
  if (splitK > 1)
    for (int64_t channels : {p.headSize, p.valueSize})
      bytes += alignWorkspace(
          keyTiles * double(4 * splitK * p.keyHeads * tile.column * channels));
  // The summaries of a mask take more than either of its lists.
  int64_t summaryBytes = 4 * tile.row * tile.column / attention::kMaskBlock /
                         attention::kMaskBlock;
  if (classify)
    bytes +=
        3 * alignWorkspace(
                (rowTiles + batch) * (keyTiles / batch + 2) *
                double(summaryBytes *
                       (p.listsEachHead() ? p.heads : getGroup() * splitK)));
  // The copy of dO takes as much as that of Q can, and that of O twice that.
  if (repack != Repack::None)
    bytes += 4 * std::min(p.getRepackBytes(), INT64_MAX / 64);
  return bytes + (inputStages ? p.getStagedBytes() : 0);
}

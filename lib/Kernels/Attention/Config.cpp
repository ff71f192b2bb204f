//===- Config.cpp - An attention's problem and schedule -------------------===//

#include "Kernels/Attention/Config.h"
#include <numeric>

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::attention;

/// A multiple of 32 keeps the boxes of a long row few.
static int64_t padHead(int64_t size) {
  return int64_t(llvm::alignTo(size, size > 128 ? 32 : 16));
}

Problem::Problem(AttentionOp op, Target target, SizeBounds sizes)
    : Attention(op), target(target), sizes(sizes),
      element(getElementTypeOrSelf(op.getQuery())),
      packedHeads(sizes.max.m <= kMaxPackedQueries ? heads / keyHeads : 1),
      paddedHeadSize(padHead(headSize)), paddedValueSize(padHead(valueSize)) {
  // Outside the limits below, the scale or a difference of scores would leave
  // the range of an f32.
  double scale = getConstantScale().value_or(0);
  editsScores = op.getBias() || !op.getScores().empty() ||
                !(scale > 0x1p-64 && scale < 0x1p64);
}

const Mma *Problem::findMma() const {
  std::optional<InstructionKind> pinned =
      Overrides(op.getScheduleAttr()).instruction;
  for (const Mma *row : getInstructions(*target.chip))
    if (!row->sparse && (!pinned || MmaKind(*pinned) == row->kind) &&
        row->multiply == (row->usesTensorCores() ? getHardwareType(element)
                                                 : ElementType::F32))
      return row;
  return nullptr;
}

int64_t Problem::getRepackBytes() const {
  // A raised op must take every call that its source takes. Its copies replace
  // the source's scores, which no limit covers either.
  if (op.getPlainSoftmax())
    return 0;
  int64_t rows = multiplySizes(sizes.max.batch, heads * sizes.max.m +
                                                    2 * keyHeads * sizes.max.n);
  int64_t rowBytes = int64_t(llvm::alignTo(std::max(headSize, valueSize), 64)) *
                     getBitWidth(element) / 8;
  return std::min(multiplySizes(rows, rowBytes), INT64_MAX / 4);
}

/// A tile with the widest swizzle that divides its rows.
static SharedTile getSwizzledTile(int64_t rows, int64_t columns, int64_t bits) {
  return {{rows, columns}, bits, std::gcd(kSwizzles[0], columns * bits / 8)};
}

SharedTile attention::getSubtile(const Problem &problem, int64_t bits) {
  return getSwizzledTile(
      16, getSwizzledTile(16, problem.paddedValueSize, bits).getPanelWidth(),
      bits);
}

Config::Config(const Problem &p, const Schedule &schedule)
    : Schedule(schedule), problem(p) {
  int64_t bits = getBitWidth(p.element);
  streams = {{{"q", 0, getSwizzledTile(tile.row, p.paddedHeadSize, bits)},
              {"k", 0, getSwizzledTile(tile.column, p.paddedHeadSize, bits)},
              {"v", 0, getSwizzledTile(tile.column, p.paddedValueSize, bits)}}};
}

static int64_t countRegisters(const Config &c) {
  const Problem &p = c.problem;
  int64_t warps = c.getTileWarps();
  auto hold = [&](int64_t columns) {
    return c.tile.row / warps * columns / kWarpSize;
  };
  int64_t scores = hold(c.tile.column),
          count = scores + hold(p.paddedValueSize);
  // The loads of a bias are in flight together.
  for (auto [array, map] : p.getScoreInputs())
    count += 4 + map.isFunctionOfDim(Attention::Key) * scores / 2;
  if (p.editsScores)
    count += 28;
  // Dynamic sizes, lengths and the ends of each row's mask take registers too.
  if (!p.sizes.isStatic())
    count += 10;
  if (p.op.getKeyLengths() || p.op.getQueryLengths() || p.window < kMaxSide)
    count += 10;
  // P of the last k-tile stays while the scores of this one arrive.
  if (c.isWarpSpecialized())
    return count + scores / 2 + 32;
  // A synchronous copy waits in registers, beside the MMAs' operands.
  if (c.load == CopyKind::Plain)
    count += c.streams[K].tile.getBytes() / (4 * kWarpSize * warps) / 2;
  return count + (c.mma->usesTensorCores() ? 40 + 24 * c.tile.row / warps / 16
                                           : 96 + scores);
}

Resources Config::getResources() const {
  // Partial results are f32.
  int64_t bits =
      splitK > 1 ? 32
                 : getBitWidth(getElementTypeOrSelf(problem.op.getOutput()));
  Resources all{{{1, streams[Q], load},
                 {stages, streams[K], load},
                 {stages, streams[V], load}},
                getTileWarps(),
                getSubtile(problem, bits),
                /*stagingDepth=*/1,
                roles == Roles::PingPong ? getTileWarps() / kWarpsPerWarpgroup
                                         : 0,
                countRegisters(*this)};
  // A persistent block loads the next tile's queries early if there is room.
  all.pipelines[Q].stages += isWarpSpecialized();
  if (all.getSharedBytes() > problem.target.chip->sharedBytesPerBlock)
    all.pipelines[Q].stages = 1;
  return all;
}

int64_t attention::planOccupancy(const Config &c) {
  constexpr int64_t kEnoughWarps = 16;
  return planBlocksPerSM(*c.problem.target.chip,
                         c.isWarpSpecialized()
                             ? 1
                             : kEnoughWarps /
                                   std::max<int64_t>(c.getTileWarps(), 2),
                         [block = c.getResources()](int64_t) { return block; });
}

int64_t Config::getPartialBytes() const {
  if (splitK == 1)
    return 0;
  Sizes max = problem.sizes.max;
  // A dynamic op splits only as far as there are blocks to fill.
  int64_t rows = problem.sizes.isStatic()
                     ? multiplySizes(max.batch * max.m, problem.heads * splitK)
                     : getResidentBlocks() *
                           std::min(tile.row, max.m * problem.packedHeads);
  return std::min(multiplySizes(rows, 4 * (problem.valueSize + 2)),
                  INT64_MAX / 2) +
         2 * int64_t(runtime::kWorkspaceAlignment);
}

//===- Problem.cpp - How a GPU computes an attention ----------------------===//

#include "Kernels/Attention/Problem.h"

#include "ABI/Limits.h"
#include "Dialect/TensorCore/IR/Ranges.h"

#include <numeric>

using namespace mlir;
using namespace mlir::tensorcore;

/// More rows than this fill tiles well enough by themselves.
static constexpr int64_t kMaxPackedQueries = 32;

/// A multiple of 32 keeps the boxes of a long row few.
static int64_t padHead(int64_t size) {
  return int64_t(llvm::alignTo(size, size > 128 ? 32 : 16));
}

AttentionProblem::AttentionProblem(AttentionOp op)
    : Attention(op), target(getTarget(op)),
      element(getElementTypeOrSelf(op.getQuery())),
      paddedHeadSize(padHead(headSize)), paddedValueSize(padHead(valueSize)) {
  SmallVector<SmallVector<OperandDim>> loops = getLoops();
  for (auto [loop, size] :
       {std::pair(Batch, &Sizes::batch), std::pair(Query, &Sizes::queries),
        std::pair(Key, &Sizes::keys)}) {
    SizeRange range;
    for (OperandDim dim : loops[loop])
      range = range.intersect(getRange(dim));
    most.*size = std::min(range.max, kMaxSide);
    least.*size = std::min(range.min, most.*size);
  }
  packing = most.queries <= kMaxPackedQueries ? heads / keyHeads : 1;
}

SmallVector<AttentionProblem::Sizes> AttentionProblem::sample() const {
  SmallVector<Sizes> samples;
  for (Sizes sizes :
       {Sizes{2, 2048, 2048}, Sizes{16, 512, 4096}, Sizes{1, 4096, 16384}}) {
    for (auto size : {&Sizes::batch, &Sizes::queries, &Sizes::keys})
      sizes.*size = std::max<int64_t>(
          1, std::clamp(sizes.*size, least.*size, most.*size));
    samples.push_back(sizes);
    if (isStatic())
      break;
  }
  return samples;
}

bool AttentionProblem::editsScores() const {
  // Beyond these, the factor or a difference of sums would leave an f32's
  // range.
  double scale = getConstantScale().value_or(0);
  return op.getBias() || !op.getScores().empty() ||
         !(scale > 0x1p-64 && scale < 0x1p64);
}

const Mma *AttentionProblem::findInstruction() const {
  std::optional<InstructionKind> pinned =
      Pins(op.getScheduleAttr()).instruction;
  for (const Mma *row : getInstructions(*target.chip))
    if (!row->sparse && (!pinned || MmaKind(*pinned) == row->kind) &&
        row->multiply == (row->kind == MmaKind::Fma ? ElementType::F32
                                                    : getHardwareType(element)))
      return row;
  return nullptr;
}

SharedTile AttentionSchedule::getTile(int64_t rows, int64_t columns,
                                      int64_t elementBytes) {
  return {{rows, columns},
          8 * elementBytes,
          std::gcd(kSwizzles[0], columns * elementBytes)};
}

SharedTile AttentionSchedule::getPiece(int64_t elementBytes) const {
  return getTile(
      16, getTile(16, problem->paddedValueSize, elementBytes).getPanelWidth(),
      elementBytes);
}

int64_t AttentionSchedule::getSharedBytes(int64_t queryStages) const {
  constexpr int64_t kAllBarriers = 512;
  int64_t resultBytes =
      splitK > 1 ? 4
                 : getByteWidth(getElementTypeOrSelf(problem->op.getOutput()));
  return queryStages * getQueryTile().getBytes() +
         stages * (getKeyTile().getBytes() + getValueTile().getBytes()) +
         warps * getPiece(resultBytes).getBytes() +
         (load == CopyKind::TMA ? kAllBarriers : 0);
}

int64_t AttentionSchedule::getQueryStages() const {
  return getSharedBytes(2) <= problem->target.chip->sharedBytesPerBlock ? 2 : 1;
}

int64_t AttentionSchedule::getNeededRegisters() const {
  auto hold = [&](int64_t columns) {
    return tile.row / warps * columns / kWarpSize;
  };
  int64_t scores = hold(tile.column);
  int64_t needed = scores + hold(problem->paddedValueSize);
  // Loads of a bias are in flight together.
  for (auto [array, map] : problem->getScoreInputs())
    needed += 4 + map.isFunctionOfDim(Attention::Key) * scores / 2;
  if (problem->editsScores())
    needed += 28;
  // Sizes, lengths and the ends of each row's mask.
  if (!problem->isStatic())
    needed += 10;
  if (problem->op.getKeyLengths() || problem->op.getQueryLengths() ||
      problem->window < kMaxSide)
    needed += 10;
  // The last step's weights stay while this one's scores arrive.
  if (roles != Roles::Unified)
    return needed + scores / 2 + 32;
  // Factors, and the vectors of a copy that waits in registers.
  if (load == CopyKind::Plain)
    needed += getKeyTile().getBytes() / (4 * kWarpSize * warps) / 2;
  return needed + (instruction->kind == MmaKind::Fma
                       ? 96 + scores
                       : 40 + 24 * tile.row / warps / 16);
}

RegisterPlan AttentionSchedule::getRegisters() const {
  if (roles != Roles::Unified)
    return planRoleRegisters(warps, getNeededRegisters());
  int64_t limit = std::min(getRegisterLimit(warps * getBlocksPerSM()),
                           kMaxRegistersPerThread);
  return {0, limit, limit, limit};
}

int64_t AttentionSchedule::getBlocksPerSM() const {
  constexpr int64_t kEnoughWarps = 16;
  int64_t blocks =
      roles == Roles::Unified
          ? std::max<int64_t>(1, kEnoughWarps / std::max<int64_t>(warps, 2))
          : 1;
  while (blocks > 1 &&
         (getNeededRegisters() > getRegisterLimit(warps * blocks) ||
          getSharedBytes() > getSharedBudget(*problem->target.chip, blocks)))
    --blocks;
  return blocks;
}

int64_t AttentionSchedule::getSplitBytes() const {
  if (splitK == 1)
    return 0;
  const AttentionProblem::Sizes &most = problem->most;
  // A dynamic op splits only as far as there are blocks to fill.
  int64_t rows =
      problem->isStatic()
          ? multiplySizes(most.batch * most.queries, problem->heads * splitK)
          : getResidentBlocks() *
                std::min(tile.row, most.queries * problem->packing);
  return std::min(multiplySizes(rows, 4 * (problem->valueSize + 2)),
                  INT64_MAX / 2) +
         2 * int64_t(runtime::kWorkspaceAlignment);
}

ScheduleAttr AttentionSchedule::getAttr() const {
  Pins pins;
  pins.instruction = InstructionKind(instruction->kind);
  pins.tile = {tile.row, tile.column, problem->paddedHeadSize};
  pins.warps = {warps, 1};
  pins.roles = roles;
  pins.stages = stages;
  pins.splitK = splitK;
  pins.load = load;
  pins.repack = repacks ? Repack::Both : Repack::None;
  return pins.getAttr(problem->op.getContext());
}

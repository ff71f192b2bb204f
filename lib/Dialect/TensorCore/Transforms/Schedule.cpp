//===- Schedule.cpp - A complete schedule ---------------------------------===//

#include "tensorcore/Dialect/TensorCore/Transforms/Schedule.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::tensorcore;

/// The height of the piece of the result that a warp stages at once.
static constexpr int64_t kStagingRows = 16;
/// The driver's own shared memory in each block.
static constexpr int64_t kReservedSharedBytes = 1024;
/// Registers are handed to a thread in multiples of this.
static constexpr int64_t kRegisterGranule = 8;

ScheduleAttr tensorcore::getPins(GemmOp op) {
  if (ScheduleAttr pins = op.getScheduleAttr())
    return pins;
  return ScheduleAttr::get(op.getContext(), {}, {}, {}, {}, {}, {}, {}, {}, {},
                           {}, {}, {}, {}, {});
}

void tensorcore::record(GemmOp op, const Schedule &s, Decision decision) {
  Builder b(op.getContext());
  auto pair = [&](Coord at) {
    return b.getDenseI64ArrayAttr({at.row, at.column});
  };
  ScheduleAttr old = getPins(op);
  bool tiles = decision == Decision::Tiles;
  bool layouts = decision == Decision::Layouts;
  op.setScheduleAttr(ScheduleAttr::get(
      op.getContext(), InstructionKind(s.instruction->family),
      tiles ? b.getDenseI64ArrayAttr({s.tile.row, s.tile.column, s.tileK})
            : old.getTile(),
      tiles ? pair(s.warps) : old.getWarps(), tiles ? s.roles : old.getRoles(),
      tiles ? s.stages : old.getStages(),
      tiles ? pair(s.cluster) : old.getCluster(),
      tiles ? s.raster : old.getRaster(), {}, {}, {},
      layouts ? s.load : old.getLoad(), {}, layouts ? s.store : old.getStore(),
      layouts ? b.getDenseI64ArrayAttr(s.swizzles) : old.getSwizzles()));
}

FailureOr<const Instruction *> tensorcore::findInstruction(GemmOp op) {
  PrecisionAttr precision = op.getPrecisionAttr();
  if (!precision || precision.getMode())
    return emitError(op.getLoc(), "the precision is not resolved; run "
                                  "tensorcore-resolve-precision first");
  Type operand = getElementTypeOrSelf(op.getA());
  if (precision.getMultiply() != operand)
    return emitError(op.getLoc(), "no kernel multiplies operands of ")
           << operand << " as " << precision.getMultiply();

  const Chip &chip = *getTarget(op).chip;
  std::optional<InstructionKind> pinned = getPins(op).getInstruction();
  for (const Instruction *instruction : getInstructions(chip))
    if (instruction->multiply == getHardwareType(operand) &&
        instruction->accumulate == getHardwareType(precision.getAccumulate()) &&
        (!pinned || instruction->family == Family(*pinned)))
      return instruction;
  return emitError(op.getLoc())
         << chip.name << " has no "
         << (pinned ? stringifyEnum(*pinned) : "instruction")
         << " that multiplies " << operand << " and accumulates in "
         << precision.getAccumulate();
}

Coord tensorcore::getClusterGrid(const Problem &problem, const Schedule &s) {
  return {llvm::divideCeilSigned(problem.m, s.tile.row * s.cluster.row),
          llvm::divideCeilSigned(problem.n, s.tile.column * s.cluster.column)};
}

SharedTile tensorcore::getSharedTile(const Problem &problem, const Schedule &s,
                                     Operand operand) {
  const Matrix &matrix = problem[operand];
  int64_t bytes = getByteWidth(matrix.type), swizzle = s.swizzles[int(operand)];
  if (operand == Operand::C)
    return {{kStagingRows, swizzle / bytes}, bytes, swizzle};
  Coord shape{operand == Operand::A ? s.tile.row : s.tile.column, s.tileK};
  return {matrix.kMajor ? shape : shape.transpose(), bytes, swizzle};
}

int64_t tensorcore::getSwizzleSpan(const Problem &problem, const Schedule &s,
                                   Operand operand) {
  if (problem[operand].kMajor)
    return s.tileK;
  bool isA = operand == Operand::A;
  int64_t side = isA ? s.tile.row : s.tile.column;
  int64_t part = isA ? s.getWarpTile().row : s.getWarpTile().column;
  if (s.instruction->asynchronous)
    return isA ? side : part;
  // Threads compute their own addresses, so warps can share a panel.
  return operand != Operand::C && llvm::isPowerOf2_64(part) ? side : part;
}

/// The ring, its two barriers for each slot, and those that order the teams.
static int64_t getRingBytes(const Problem &problem, const Schedule &s) {
  int64_t slot = getSharedTile(problem, s, Operand::A).getBytes() +
                 getSharedTile(problem, s, Operand::B).getBytes();
  if (s.load != CopyKind::TMA)
    return s.stages * slot;
  int64_t turns = s.getTeams() > 1 ? s.getTeams() : 0;
  return s.stages * slot + (2 * s.stages + turns) * kBarrierBytes;
}

int64_t tensorcore::getStagingDepth(const Problem &problem, const Schedule &s) {
  // A warp's own loads have emptied a buffer before it fills it again.
  if (s.store == CopyKind::Plain)
    return 1;
  SharedTile piece = getSharedTile(problem, s, Operand::C);
  int64_t pieces =
      s.getAccumulators() * kWarpSize / (piece.shape.row * piece.shape.column);
  const Chip &chip = *problem.target.chip;
  int64_t budget = s.blocksPerSM == 1 ? chip.sharedBytesPerBlock
                                      : chip.sharedBytesPerSM / s.blocksPerSM -
                                            kReservedSharedBytes;
  int64_t room = budget - getRingBytes(problem, s);
  return std::max<int64_t>(
      1, std::min(pieces, room / (s.getConsumerWarps() * piece.getBytes())));
}

int64_t tensorcore::getSharedBytes(const Problem &problem, const Schedule &s) {
  return getRingBytes(problem, s) +
         s.getConsumerWarps() * getStagingDepth(problem, s) *
             getSharedTile(problem, s, Operand::C).getBytes();
}

/// What a thread that both copies and multiplies holds beside its sums.
static int64_t getUnifiedRegisters(const Schedule &s) {
  const Instruction &mma = *s.instruction;
  int64_t bytes = getByteWidth(mma.multiply);
  Coord part = s.getWarpTile();
  // Two slices are live: one is read while the other is multiplied.
  int64_t slice =
      mma.family == Family::Fma
          ? (part.row / 8 + part.column / 4) * mma.k
          : (part.row + part.column) * mma.k * bytes / 4 / kWarpSize;
  int64_t vectors =
      llvm::divideCeilSigned((s.tile.row + s.tile.column) * s.tileK * bytes,
                             kVectorBytes * kWarpSize * s.getTeamWarps());
  // A vector takes an address, and its data too unless it bypasses registers.
  int64_t perVector = s.load == CopyKind::TMA     ? 0
                      : s.load == CopyKind::Async ? 1
                                                  : 5;
  constexpr int64_t kAddressesAndCounters = 46;
  int64_t bounds = s.ragged && s.load != CopyKind::TMA ? 4 : 0;
  // Scalar reads have many addresses, and their elements are widened.
  int64_t scalars = mma.family == Family::Fma ? 32 : 0;
  return 2 * slice + vectors * perVector + bounds + scalars +
         kAddressesAndCounters;
}

/// Each quarter of an SM has its own registers and takes every fourth warp.
static int64_t getRegisterLimit(int64_t residentWarps) {
  return llvm::alignDown(
      kRegistersPerSM / (kWarpSize * kWarpsPerWarpgroup) /
          llvm::divideCeilSigned(residentWarps, kWarpsPerWarpgroup),
      kRegisterGranule);
}

int64_t tensorcore::planBlocksPerSM(const Problem &problem, const Schedule &s) {
  // More blocks than this hide no more latency.
  constexpr int64_t kMaxBlocksPerSM = 4;
  if (s.roles != Roles::Unified)
    return 1;
  Schedule shared = s;
  for (shared.blocksPerSM = kMaxBlocksPerSM; shared.blocksPerSM > 1;
       --shared.blocksPerSM)
    if (getNeededRegisters(s) <= planRegisters(shared).consumer &&
        shared.blocksPerSM *
                (getSharedBytes(problem, shared) + kReservedSharedBytes) <=
            problem.target.chip->sharedBytesPerSM)
      break;
  return shared.blocksPerSM;
}

int64_t tensorcore::getNeededRegisters(const Schedule &s) {
  if (s.roles == Roles::Unified)
    return s.getAccumulators() + getUnifiedRegisters(s);
  // Addresses, descriptors and counters; plain stores also keep pointers.
  return s.getAccumulators() + (s.store == CopyKind::Plain ? 56 : 32);
}

RegisterPlan tensorcore::planRegisters(const Schedule &s) {
  if (s.roles == Roles::Unified) {
    int64_t limit = std::min(getRegisterLimit(s.blocksPerSM * s.getTeamWarps()),
                             kMaxRegistersPerThread);
    return {0, limit, limit, limit};
  }
  // A lone producer warp costs as much as a warpgroup.
  int64_t groups = s.getConsumerWarps() / kWarpsPerWarpgroup;
  int64_t atLaunch = getRegisterLimit(s.getConsumerWarps() + 1);
  if (groups == 1 || getNeededRegisters(s) <= atLaunch) {
    atLaunch = std::min(atLaunch, kMaxRegistersPerThread);
    return {1, atLaunch, atLaunch, atLaunch};
  }
  int64_t producer = groups == 2 ? 40 : 32;
  int64_t consumer = llvm::alignDown(
      (atLaunch * (groups + 1) - producer) / groups, kRegisterGranule);
  return {kWarpsPerWarpgroup, producer, consumer, atLaunch};
}

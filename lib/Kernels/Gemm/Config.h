//===- Config.h - A complete schedule -------------------------------------===//
//
// `#tensorcore.schedule` with every field known, and what follows from it. The
// search, the cost model and the kernel generator all take sizes from here, so
// they cannot disagree about what fits.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_KERNELS_GEMM_CONFIG_H
#define TENSORCORE_KERNELS_GEMM_CONFIG_H

#include "Hardware/SharedTile.h"
#include "Kernels/Gemm/Problem.h"

namespace mlir::tensorcore {

/// Stream-K makes no run shorter than this, unless a whole tile is.
inline constexpr int64_t kMinStreamSteps = 4;

struct Schedule {
  const Mma *instruction = nullptr;
  /// M and N.
  Coord tile{};
  int64_t tileK = 0;
  Coord warps{};
  Roles roles{};
  int64_t stages = 0;
  Coord cluster{};
  int64_t raster = 0;
  bool swap = false;
  int64_t splitK = 1;
  int64_t streamK = 0;
  CopyKind load{};
  Repack repack{};
  CopyKind store{};
  std::array<int64_t, 3> swizzles{};

  // These follow from the problem and the fields above.
  /// Whether some tiles of A or B hang over an edge.
  bool ragged = false;
  /// Whether the rows of A or B are looked up in an image.
  bool windowed = false;
  int64_t blocksPerSM = 1;
  /// The sums of one element of the result, which a pair has two of.
  int64_t halves = 1;
  /// What a ring slot holds of each row of A and of B, in all their pieces.
  Coord rowBytes{};
  /// Whether products go into partial sums, which then join the totals.
  bool folds = false;
  /// Whether a prologue makes 16-bit factors, and whether the epilogue's inputs
  /// are loaded ahead.
  bool widensFactors = false, stagesInputs = false;
  /// If A is held, the slices of it that go to the tensor cores together. The
  /// next ones are read meanwhile.
  int64_t heldSlices = 0;
  /// What a thread holds of block scales or of a prologue's extras, in
  /// registers.
  int64_t scaleRegisters = 0;
  /// What the epilogue holds beside the sums.
  int64_t finishRegisters = 0;

  /// Teams of consumer warps work on different tiles.
  int64_t getTeams() const { return roles == Roles::PingPong ? 2 : 1; }
  int64_t getTeamWarps() const { return warps.row * warps.column; }
  int64_t getConsumerWarps() const { return getTeams() * getTeamWarps(); }
  int64_t getClusterSize() const { return cluster.row * cluster.column; }

  Coord getClusterTile() const {
    return {tile.row * cluster.row, tile.column * cluster.column};
  }

  bool splitsK() const { return splitK > 1 || streamK > 0; }

  /// Whether A or B, as the schedule orients them, may be repacked.
  bool mayRepack(Operand operand) const {
    return uint32_t(repack) >> (int(operand) ^ int(swap)) & 1;
  }

  /// How many blocks of a cluster need the same tile of `operand`.
  int64_t getSharers(Operand operand) const {
    return operand == Operand::A ? cluster.column : cluster.row;
  }
  /// How much of the result one warp holds.
  Coord getWarpTile() const {
    return {tile.row / warps.row, tile.column / warps.column};
  }
  /// The elements of the result that one thread holds, and their sums.
  int64_t getElements() const {
    return getWarpTile().row * getWarpTile().column / kWarpSize;
  }
  int64_t getAccumulators() const { return getElements() * halves; }
  /// The N of one `wgmma`.
  int64_t getInstructionWidth() const { return getWarpTile().column * halves; }
  /// The bytes of A and B in `rows` and `columns` of one step.
  int64_t getStepBytes(Coord part) const {
    return part.row * rowBytes.row + part.column * rowBytes.column;
  }
  /// Whether a warp reads a slice while it multiplies the one before. Products
  /// of f64 lack the registers, and take so long that other warps fill the gap.
  bool readsAhead() const {
    return instruction->accumulate != ElementType::F64;
  }
  /// Whether a warp waits for each step's products before it starts the next.
  bool drainsSteps() const { return folds || instruction->sparse; }
};

/// The groups of fields, in the order in which passes choose them.
enum class Decision : uint8_t { Instruction, Tiles, Layouts };

/// The fields that are written on an op.
struct Pins {
  Pins() = default;
  explicit Pins(ScheduleAttr attr);
  explicit Pins(ContractionOp op) : Pins(op.getScheduleAttr()) {}

  /// Adds the fields of one decision.
  Pins &record(const Schedule &schedule, Decision decision);

  ScheduleAttr getAttr(MLIRContext *context) const;
  void writeTo(ContractionOp op) const {
    op.setScheduleAttr(getAttr(op.getContext()));
  }

  std::optional<InstructionKind> instruction;
  /// Empty where they are not written.
  SmallVector<int64_t, 3> tile, warps, cluster, swizzles;
  std::optional<Roles> roles;
  std::optional<int64_t> stages, raster, splitK, streamK;
  std::optional<bool> swap;
  std::optional<CopyKind> load, store;
  std::optional<Repack> repack;
};

// What follows takes the problem and its sizes as the schedule orients them.

/// One matrix of the result in clusters' worth of tiles, and at least one.
Coord getClusterGrid(Sizes sizes, const Schedule &schedule);

/// How many clusters the card holds at once, and at least one.
int64_t getResidentClusters(const Problem &problem, const Schedule &schedule);

/// The most that repacked operands and the parts of a split K can take.
int64_t getWorkspaceBytes(const Problem &problem, const Schedule &schedule);

/// The shared memory that each of `blocks` on one SM can have.
int64_t getSharedBudget(const Chip &chip, int64_t blocks);

/// One of the tiles of a sparse A's positions in a ring slot, which has one for
/// each block along K.
SharedTile getPositionsTile(const Schedule &schedule);

/// The extent along M or N, for A or B, over which a thread's block scale is
/// certain to be the same.
int64_t getScaleGranule(const Problem &problem, const Schedule &schedule,
                        Operand operand);

/// A ring slot's tile of one piece or half of A or B, or the piece of C that a
/// warp stages at once.
SharedTile getSharedTile(const Problem &problem, const Schedule &schedule,
                         Operand operand);

/// The elements that the swizzle of `operand` must divide, so that no warp's
/// part of a row straddles the start of a panel unevenly.
int64_t getSwizzleSpan(const Problem &problem, const Schedule &schedule,
                       Operand operand);

/// If the rows of C are contiguous but misaligned, the widest segments of them
/// that fit beside the ring.
std::optional<Segments> planSegments(const Problem &problem,
                                     const Schedule &schedule);

/// How many staging buffers each warp has: all that fit beside the ring and
/// are of use. That is at least one, unless every tile is split.
int64_t getStagingDepth(const Problem &problem, const Schedule &schedule);

int64_t getSharedBytes(const Problem &problem, const Schedule &schedule);

/// How many blocks an SM has registers and shared memory for, and at least one.
int64_t planBlocksPerSM(const Problem &problem, const Schedule &schedule);

/// How a block's registers are divided among its warps.
struct RegisterPlan {
  int64_t producerWarps;
  /// Registers of one thread.
  int64_t producer, consumer;
  int64_t atLaunch;

  /// Whether the producers hand registers to the consumers after the launch.
  bool reallocates() const { return consumer > atLaunch; }
};

RegisterPlan planRegisters(const Schedule &schedule);

/// For a producer beside consumers whose threads each need `needed`.
RegisterPlan planRoleRegisters(int64_t consumerWarps, int64_t needed);

/// The most registers that each thread can have, with so many warps on an SM.
int64_t getRegisterLimit(int64_t residentWarps);

/// The registers that a consumer thread needs so as not to spill.
int64_t getNeededRegisters(const Schedule &schedule);

} // namespace mlir::tensorcore

#endif // TENSORCORE_KERNELS_GEMM_CONFIG_H

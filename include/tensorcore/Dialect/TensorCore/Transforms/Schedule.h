//===- Schedule.h - A complete schedule -----------------------------------===//
//
// `#tensorcore.schedule` with every field known, and what follows from it. The
// search, the cost model and the kernel generator all take sizes from here, so
// they cannot disagree about what fits.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_SCHEDULE_H
#define TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_SCHEDULE_H

#include "tensorcore/Dialect/TensorCore/Transforms/Problem.h"
#include "tensorcore/Hardware/SharedTile.h"

namespace mlir::tensorcore {

struct Schedule {
  const Instruction *instruction = nullptr;
  /// M and N.
  Coord tile{};
  int64_t tileK = 0;
  Coord warps{};
  Roles roles{};
  int64_t stages = 0;
  Coord cluster{};
  int64_t raster = 0;
  CopyKind load{};
  CopyKind store{};
  std::array<int64_t, 3> swizzles{};

  // These follow from the problem and the fields above.
  /// Whether some tiles of A or B hang over an edge.
  bool ragged = false;
  int64_t blocksPerSM = 1;

  /// Teams of consumer warps work on different tiles.
  int64_t getTeams() const { return roles == Roles::PingPong ? 2 : 1; }
  int64_t getTeamWarps() const { return warps.row * warps.column; }
  int64_t getConsumerWarps() const { return getTeams() * getTeamWarps(); }
  int64_t getClusterSize() const { return cluster.row * cluster.column; }

  /// How many blocks of a cluster need the same tile of `operand`.
  int64_t getSharers(Operand operand) const {
    return operand == Operand::A ? cluster.column : cluster.row;
  }
  /// How much of the result one warp holds.
  Coord getWarpTile() const {
    return {tile.row / warps.row, tile.column / warps.column};
  }
  /// Accumulator registers of one thread.
  int64_t getAccumulators() const {
    return getWarpTile().row * getWarpTile().column / kWarpSize;
  }
};

/// The groups of fields, in the order in which passes choose them.
enum class Decision : uint8_t { Instruction, Tiles, Layouts };

/// The fields that are written on `op`. Never null.
ScheduleAttr getPins(GemmOp op);

/// Writes the fields of one decision on `op`.
void record(GemmOp op, const Schedule &schedule, Decision decision);

/// The best instruction for the op's chip, precision and pinned family.
FailureOr<const Instruction *> findInstruction(GemmOp op);

/// The result in clusters' worth of tiles.
Coord getClusterGrid(const Problem &problem, const Schedule &schedule);

/// A ring slot's tile of A or B, or the piece of C that a warp stages at once.
SharedTile getSharedTile(const Problem &problem, const Schedule &schedule,
                         Operand operand);

/// The elements that the swizzle of `operand` must divide, so that no warp's
/// part of a row straddles the start of a panel unevenly.
int64_t getSwizzleSpan(const Problem &problem, const Schedule &schedule,
                       Operand operand);

/// How many staging buffers each warp has: all that fit beside the ring and
/// are of use, and at least one.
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

/// The registers that a consumer thread needs so as not to spill.
int64_t getNeededRegisters(const Schedule &schedule);

} // namespace mlir::tensorcore

#endif // TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_SCHEDULE_H

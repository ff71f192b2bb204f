//===- Config.h - A schedule, and what follows from it --------------------===//

#ifndef TENSORCORE_KERNELS_GEMM_CONFIG_H
#define TENSORCORE_KERNELS_GEMM_CONFIG_H

#include "Kernels/Gemm/Problem.h"
#include "Schedule/Resources.h"
#include "Schedule/Search.h"

namespace mlir::tensorcore::gemm {

/// The names of a stage's streams. A and B have one for each term, and the
/// sparsity metadata has one for each block of K.
inline constexpr StringLiteral kStreamNames[] = {"a", "b"};
inline constexpr StringLiteral kMetadataStream = "metadata";

/// The operand of a stream that is not the metadata.
inline Operand getOperand(const Stream &stream) {
  return Operand(stream.name == kStreamNames[1]);
}

/// A schedule for one problem. The search, the cost model and the emitter all
/// take sizes from here.
struct Config : Schedule {
  /// `problem` is in the schedule's orientation.
  Config(const Problem &problem, const Schedule &schedule);

  /// Ping-pong has two consumers, which work on different tiles.
  int64_t getConsumers() const { return roles == Roles::PingPong ? 2 : 1; }
  int64_t getConsumerWarps() const { return getConsumers() * getTileWarps(); }

  /// The first warps of a tile, which hold all of its rows that can exist.
  int64_t getLiveWarps() const;

  /// Whether one cluster alone reads each tile of the weights of few rows.
  bool streamsWeights() const;

  /// The streams that the pipeline loads. Recomputed rows are the last stream.
  ArrayRef<Stream> getLoadedStreams() const {
    return ArrayRef(streams).drop_back(problem.recomputed.has_value());
  }

  /// The elements along K that a thread recomputes at a time, and how many such
  /// runs it has of each row.
  int64_t getRunLength() const;
  int64_t countRuns() const;

  bool mayRepack(Operand operand) const {
    return uint32_t(repack) >> int(problem.getOwn(operand)) & 1;
  }

  /// How many blocks of a cluster need the same tile of `operand`.
  int64_t getMulticast(Operand operand) const {
    return operand == Operand::A ? cluster.column : cluster.row;
  }

  /// The elements of the result that one thread holds, and their accumulators.
  int64_t getElements() const {
    return getWarpTile().row * getWarpTile().column / kWarpSize;
  }
  int64_t getAccumulators() const { return getElements() * rhsCount; }

  /// The N of one `wgmma`.
  int64_t getMmaWidth() const { return getWarpTile().column * rhsCount; }

  /// The bytes of A and B for so many rows and columns, in one k-tile.
  int64_t getKTileBytes(Coord part) const {
    return part.row * rowBytes.row + part.column * rowBytes.column;
  }

  /// Whether a warp reads a k-block while it multiplies the one before. MMAs of
  /// f64 lack the registers, and take so long that other warps fill the gap.
  bool readsAhead() const { return mma->accumulate != ElementType::F64; }

  bool promotes() const { return problem.arithmetic.promotionK > 0; }

  /// Whether a warp waits for each k-tile's MMAs before it starts the next.
  bool drainsKTiles() const { return promotes() || mma->sparse; }

  /// If A goes through registers, how many k-blocks of it are issued together.
  /// The next ones are read meanwhile. Otherwise zero.
  int64_t getRegisterKBlocks() const;

  /// The rows of A and the columns of B that a stage holds. If M is at most 8,
  /// wgmma reads the same eight rows of A for all of its 64.
  Coord getLoadedTile() const;

  /// The rows of that A which TMA fills. It is slow on rows that are out of
  /// bounds, so those that always are get their zeros once, from threads.
  int64_t getFilledRows() const;

  /// The columns of whole tiles that a sibling takes, along the op's N.
  int64_t padSibling(int64_t width) const {
    return llvm::alignTo(width, swap ? tile.row : tile.column);
  }

  /// One matrix of the result in clusters' worth of tiles, and at least one.
  Coord getClusterGrid(Sizes sizes) const;
  int64_t getResidentClusters() const {
    return Schedule::getResidentClusters(problem.target.card);
  }

  /// The most that repacked operands and split-K partials can take.
  int64_t getWorkspaceBytes() const;

  /// The extent along M or N, for A or B, over which a thread's block scale is
  /// certain to be the same.
  int64_t getScaleGranule(Operand operand) const;

  /// A stage's tile of one term of one matrix of A or B, or a subtile of C.
  SharedTile getSharedTile(Operand operand) const;

  /// The part of that tile of A or B which a load fills.
  SharedTile getFilledTile(Operand operand) const {
    SharedTile whole = getSharedTile(operand);
    if (operand == Operand::A && problem[operand].kMajor)
      whole.shape.row = getFilledRows();
    return whole;
  }

  /// The elements that the swizzle of `operand` must divide, so that no warp's
  /// part of a row straddles the start of a panel unevenly.
  int64_t getSwizzleSpan(Operand operand) const;

  /// If the rows of C are contiguous but misaligned, the widest segments of
  /// them that fit beside the pipeline.
  std::optional<Segments> planSegments() const;

  /// How many staging buffers each warp has: all that fit beside the pipeline
  /// and are of use. That is at least one, unless every tile's K is split.
  int64_t getStagingDepth() const;

  /// The registers that a consumer thread needs so as not to spill.
  int64_t countRegisters() const;

  Resources getResources() const;
  RegisterPlan planRegisters() const {
    return getResources().planRegisters(*this);
  }

  const Problem &problem;
  /// The accumulators of one element of the result: 2 in a gated GEMM.
  int64_t rhsCount;
  /// What a stage holds of each row of A and of B, in all their terms.
  Coord rowBytes;
  SmallVector<Stream, 2> streams;

private:
  Resources describe(int64_t stagingDepth) const;
  int64_t getStagingRoom() const;
};

/// Gives a schedule whose tiles are chosen its copies and its swizzles, where
/// those are not `pinned`.
Schedule chooseLayouts(Config config, const Overrides &pinned);

/// How many blocks an SM has registers and shared memory for.
int64_t planOccupancy(Config config);

// The rules of legality, in the order in which they apply. Each function takes
// a schedule that passed the ones before it, and returns whether it passes.

/// Checks the rules that need only `tile`, `warps`, `roles` and `cluster`.
bool checkTiles(Rules &rules, const Config &config);

/// Checks the copies, the layouts and the block's resources.
bool checkResources(Rules &rules, const Config &config);

/// Checks the split of K, its reducer and the workspace.
bool checkPolicy(Rules &rules, const Config &config, const Policy &policy);

/// Whether the order of accumulation must not depend on M.
inline bool keepsOrder(const Problem &problem, const Policy &policy) {
  return policy.batchInvariant && !problem.reducesBatch;
}

} // namespace mlir::tensorcore::gemm

#endif // TENSORCORE_KERNELS_GEMM_CONFIG_H

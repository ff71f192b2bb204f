//===- Config.cpp - A complete schedule -----------------------------------===//

#include "Kernels/Gemm/Config.h"

#include "Hardware/Sparsity.h"
#include "mlir/IR/Builders.h"

#include <cmath>

using namespace mlir;
using namespace mlir::tensorcore;

/// The driver's own shared memory in each block.
static constexpr int64_t kReservedSharedBytes = 1024;
/// Registers are handed to a thread in multiples of this.
static constexpr int64_t kRegisterGranule = 8;

Pins::Pins(ScheduleAttr attr) {
  if (!attr)
    return;
  auto list = [](DenseI64ArrayAttr values) {
    return values ? values.asArrayRef() : ArrayRef<int64_t>();
  };
  instruction = attr.getInstruction();
  tile.assign(list(attr.getTile()));
  warps.assign(list(attr.getWarps()));
  roles = attr.getRoles();
  stages = attr.getStages();
  cluster.assign(list(attr.getCluster()));
  raster = attr.getRaster();
  swap = attr.getSwap();
  splitK = attr.getSplitK();
  streamK = attr.getStreamK();
  load = attr.getLoad();
  repack = attr.getRepack();
  store = attr.getStore();
  swizzles.assign(list(attr.getSwizzles()));
}

Pins &Pins::record(const Schedule &s, Decision decision) {
  instruction = InstructionKind(s.instruction->kind);
  if (decision == Decision::Tiles) {
    tile = {s.tile.row, s.tile.column, s.tileK};
    warps = {s.warps.row, s.warps.column};
    cluster = {s.cluster.row, s.cluster.column};
    std::tie(roles, stages, raster, swap, splitK, streamK) =
        std::tie(s.roles, s.stages, s.raster, s.swap, s.splitK, s.streamK);
  } else if (decision == Decision::Layouts) {
    std::tie(load, repack, store) = std::tie(s.load, s.repack, s.store);
    swizzles.assign(s.swizzles.begin(), s.swizzles.end());
  }
  return *this;
}

ScheduleAttr Pins::getAttr(MLIRContext *context) const {
  auto list = [&](ArrayRef<int64_t> values) {
    return values.empty() ? DenseI64ArrayAttr()
                          : DenseI64ArrayAttr::get(context, values);
  };
  return ScheduleAttr::get(context, instruction, list(tile), list(warps), roles,
                           stages, list(cluster), raster, swap, splitK, streamK,
                           load, repack, store, list(swizzles));
}

Coord tensorcore::getClusterGrid(Sizes sizes, const Schedule &s) {
  auto count = [](int64_t size, int64_t side) {
    return std::max<int64_t>(1, llvm::divideCeilSigned(size, side));
  };
  return {count(sizes.m, s.getClusterTile().row),
          count(sizes.n, s.getClusterTile().column)};
}

int64_t tensorcore::getResidentClusters(const Problem &problem,
                                        const Schedule &s) {
  int64_t sms = problem.target.card.smCount;
  // A cluster lies in one group of SMs, and groups come in multiples of two.
  if (s.getClusterSize() > 2)
    sms -= sms / 8;
  return std::max<int64_t>(1, sms * s.blocksPerSM / s.getClusterSize());
}

int64_t tensorcore::getWorkspaceBytes(const Problem &problem,
                                      const Schedule &s) {
  Coord grid = getClusterGrid(problem.most, s);
  double tiles =
      double(problem.most.batch) * double(grid.row) * double(grid.column);
  if (s.streamK)
    tiles = problem.isStatic() ? std::fmod(tiles, s.streamK)
                               : std::min(tiles, double(s.streamK));
  // A slot for each run, and one more for each tile: see `KSplit`.
  double slots = s.splitK > 1             ? tiles * double(s.splitK + 1)
                 : s.streamK && tiles > 0 ? tiles + double(s.streamK)
                                          : 0;
  Coord tile = s.getClusterTile();
  ElementType partial =
      problem.mayOverflow() ? ElementType::F64 : s.instruction->accumulate;
  int64_t bytes = alignWorkspace(
      slots * double(tile.row * tile.column * getByteWidth(partial)));
  for (Operand operand : {Operand::A, Operand::B})
    bytes += s.mayRepack(operand) ? problem.getRepackBytes(operand) : 0;
  return bytes + problem.packedBytes;
}

int64_t tensorcore::getSharedBudget(const Chip &chip, int64_t blocks) {
  return blocks == 1 ? chip.sharedBytesPerBlock
                     : chip.sharedBytesPerSM / blocks - kReservedSharedBytes;
}

SharedTile tensorcore::getPositionsTile(const Schedule &s) {
  return {
      {int64_t(llvm::alignTo(s.tile.row / sparsity::kBlockRows, kSwizzleRows)),
       sparsity::kBlockWords},
      /*elementBits=*/32,
      kSwizzles[0]};
}

int64_t tensorcore::getScaleGranule(const Problem &problem, const Schedule &s,
                                    Operand operand) {
  // A tile starts on a multiple of its side. So does a warp's part of a row,
  // but down a column the warps of an instruction take turns.
  int64_t side = operand == Operand::A
                     ? s.getWarpTile().row * s.instruction->getWarps()
                     : s.getWarpTile().column;
  return std::gcd(problem[operand].scaleBlock, side);
}

static int64_t getStoredK(const Problem &problem, const Schedule &s,
                          Operand operand) {
  return s.tileK / problem[operand].packing;
}

SharedTile tensorcore::getSharedTile(const Problem &problem, const Schedule &s,
                                     Operand operand) {
  const Matrix &matrix = problem[operand];
  int64_t bytes = getByteWidth(matrix.type), swizzle = s.swizzles[int(operand)];
  if (operand == Operand::C)
    return {{Segments::kRows, swizzle / bytes}, 8 * bytes, swizzle};
  Coord shape{operand == Operand::A ? s.tile.row : s.tile.column,
              getStoredK(problem, s, operand)};
  return {matrix.kMajor ? shape : shape.transpose(), 8 * bytes, swizzle};
}

int64_t tensorcore::getSwizzleSpan(const Problem &problem, const Schedule &s,
                                   Operand operand) {
  if (problem[operand].kMajor)
    return getStoredK(problem, s, operand);
  bool isA = operand == Operand::A;
  int64_t side = isA ? s.tile.row : s.tile.column;
  int64_t part = isA ? s.getWarpTile().row : s.getWarpTile().column;
  if (s.instruction->isAsync())
    return isA ? side : part;
  // Threads compute their own addresses, so warps can share a panel.
  return operand != Operand::C && llvm::isPowerOf2_64(part) ? side : part;
}

/// The ring, its two barriers for each slot, and those that order the teams.
static int64_t getRingBytes(const Problem &problem, const Schedule &s) {
  int64_t slot = s.getStepBytes(s.tile);
  if (s.instruction->sparse)
    slot += s.tileK / sparsity::kBlockK * getPositionsTile(s).getBytes();
  if (s.load != CopyKind::TMA)
    return s.stages * slot;
  int64_t turns = s.getTeams() > 1 ? s.getTeams() : 0;
  return s.stages * slot + (2 * s.stages + turns) * kBarrierBytes;
}

/// The staging buffers that each warp has room for beside the ring.
static int64_t getStagingRoom(const Problem &problem, const Schedule &s) {
  return (getSharedBudget(*problem.target.chip, s.blocksPerSM) -
          getRingBytes(problem, s)) /
         (s.getConsumerWarps() *
          getSharedTile(problem, s, Operand::C).getBytes());
}

/// The other results need one of their own.
static int64_t countBuffers(const Problem &problem, const Schedule &s,
                            Segments segments) {
  return llvm::divideCeilSigned(
             segments.getBytes(),
             getSharedTile(problem, s, Operand::C).getBytes()) +
         (problem.finish.others > 0);
}

std::optional<Segments> tensorcore::planSegments(const Problem &problem,
                                                 const Schedule &s) {
  const Matrix &result = problem[Operand::C];
  if (result.aligned || !result.contiguous)
    return std::nullopt;
  SharedTile piece = getSharedTile(problem, s, Operand::C);
  auto fits = [&](Segments segments) {
    return countBuffers(problem, s, segments) <= getStagingRoom(problem, s);
  };
  int64_t width = s.getWarpTile().column;
  if (Segments joined{result.denseRow, piece.getElementBytes(), true};
      0 < joined.columns && joined.columns <= width && fits(joined))
    return joined;
  for (int64_t count = 1;; ++count) {
    Segments segments{
        llvm::divideCeilSigned(width, count * piece.shape.column) *
            piece.shape.column,
        piece.getElementBytes(), false};
    if (segments.columns == piece.shape.column || fits(segments))
      return segments;
  }
}

int64_t tensorcore::getStagingDepth(const Problem &problem, const Schedule &s) {
  if (s.splitK > 1)
    return 0;
  if (std::optional<Segments> segments = planSegments(problem, s))
    return countBuffers(problem, s, *segments);
  // A warp's own loads have emptied a buffer before it fills it again.
  if (s.store == CopyKind::Plain)
    return 1;
  Coord piece = getSharedTile(problem, s, Operand::C).shape;
  int64_t pieces = s.getElements() * kWarpSize / (piece.row * piece.column);
  return std::max<int64_t>(1, std::min(pieces, getStagingRoom(problem, s)));
}

int64_t tensorcore::getSharedBytes(const Problem &problem, const Schedule &s) {
  return getRingBytes(problem, s) +
         s.getConsumerWarps() * getStagingDepth(problem, s) *
             getSharedTile(problem, s, Operand::C).getBytes();
}

/// What a thread that both copies and multiplies holds beside its sums.
static int64_t getUnifiedRegisters(const Schedule &s) {
  const Mma &mma = *s.instruction;
  Coord part = s.getWarpTile();
  int64_t words = getByteWidth(mma.accumulate) / 4;
  int64_t slice =
      mma.kind == MmaKind::Fma
          ? (part.row / 8 + part.column / 4) * mma.k * words
          : std::max(s.getStepBytes(part),
                     s.widensFactors * (part.row + part.column) * s.tileK * 2) *
                mma.getKBlock() / s.tileK / 4 / kWarpSize;
  int64_t slices = slice * (1 + s.readsAhead());
  if (mma.sparse)
    slices += 2 * part.row / sparsity::kBlockRows;
  int64_t vectors = llvm::divideCeilSigned(
      s.getStepBytes(s.tile), kVectorBytes * kWarpSize * s.getTeamWarps());
  // A vector takes an address, and its data too unless it bypasses registers.
  int64_t perVector = s.load == CopyKind::TMA     ? 0
                      : s.load == CopyKind::Async ? 1
                      : s.load == CopyKind::Plain ? 5
                                                  : 14;
  // So does the place of its pixel.
  if (s.windowed && s.load != CopyKind::TMA)
    perVector += 3;
  constexpr int64_t kAddressesAndCounters = 46;
  int64_t bounds = s.ragged && s.load != CopyKind::TMA ? 4 : 0;
  // Scalar reads have many addresses, and their elements are widened.
  int64_t scalars = mma.kind == MmaKind::Fma ? 32 : 0;
  return slices + vectors * perVector + bounds + scalars +
         kAddressesAndCounters;
}

/// Each quarter of an SM has its own registers and takes every fourth warp.
int64_t tensorcore::getRegisterLimit(int64_t residentWarps) {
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
        getSharedBytes(problem, shared) <=
            getSharedBudget(*problem.target.chip, shared.blocksPerSM))
      break;
  return shared.blocksPerSM;
}

int64_t tensorcore::getNeededRegisters(const Schedule &s) {
  int64_t sums =
      s.getAccumulators() * getByteWidth(s.instruction->accumulate) / 4;
  int64_t inLoop = sums * (1 + s.folds) + s.scaleRegisters;
  inLoop = std::max(inLoop, sums + s.finishRegisters);
  if (s.roles == Roles::Unified)
    return inLoop + getUnifiedRegisters(s);
  // Two runs of slices of four words, and a third to make them in.
  inLoop += (2 + s.widensFactors) * s.heldSlices * 4;
  if (s.instruction->sparse)
    inLoop += s.getWarpTile().row / sparsity::kBlockRows * s.tileK /
              sparsity::kBlockK;
  // Addresses, descriptors and counters; plain stores also keep pointers.
  return std::max(inLoop + 32, s.store == CopyKind::Plain ? sums + 56 : 0);
}

RegisterPlan tensorcore::planRegisters(const Schedule &s) {
  if (s.roles == Roles::Unified) {
    int64_t limit = std::min(getRegisterLimit(s.blocksPerSM * s.getTeamWarps()),
                             kMaxRegistersPerThread);
    return {0, limit, limit, limit};
  }
  return planRoleRegisters(s.getConsumerWarps(), getNeededRegisters(s));
}

RegisterPlan tensorcore::planRoleRegisters(int64_t consumerWarps,
                                           int64_t needed) {
  // A lone producer warp costs as much as a warpgroup.
  int64_t groups = consumerWarps / kWarpsPerWarpgroup;
  int64_t atLaunch = getRegisterLimit(consumerWarps + 1);
  if (groups == 1 || needed <= atLaunch) {
    atLaunch = std::min(atLaunch, kMaxRegistersPerThread);
    return {1, atLaunch, atLaunch, atLaunch};
  }
  int64_t producer = groups == 2 ? 40 : 32;
  int64_t consumer = llvm::alignDown(
      (atLaunch * (groups + 1) - producer) / groups, kRegisterGranule);
  return {kWarpsPerWarpgroup, producer, consumer, atLaunch};
}

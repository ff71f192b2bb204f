//===- Chip.h - The table of chips ----------------------------------------===//
//
// Code asks a chip for features and limits. It never compares SM numbers,
// because newer chips lack instructions that older ones have.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_HARDWARE_CHIP_H
#define TENSORCORE_HARDWARE_CHIP_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

#include <cstdint>

namespace mlir::tensorcore {

inline constexpr int64_t kWarpSize = 32;
inline constexpr int64_t kWarpsPerWarpgroup = 4;
inline constexpr int64_t kMaxWarpsPerBlock = 32;
inline constexpr int64_t kRegistersPerSM = 65536;
inline constexpr int64_t kMaxRegistersPerThread = 255;
/// The widest access of one thread, and the alignment that TMA asks for.
inline constexpr int64_t kVectorBytes = 16;
/// The size of an L2 cache line.
inline constexpr int64_t kLineBytes = 128;
/// The granularity of writes to L2: a store costs the same for each aligned
/// chunk of this size that it touches, however little of it is written.
inline constexpr int64_t kWriteChunkBytes = 64;
/// The size of an mbarrier.
inline constexpr int64_t kBarrierBytes = 8;
/// The largest cluster that every chip with clusters can launch.
inline constexpr int64_t kMaxClusterSize = 8;

enum class Feature : uint32_t {
  None = 0,
  /// `cp.async.bulk.tensor`, with barriers that count bytes.
  TMA = 1 << 0,
  /// Clusters of blocks, with TMA multicast.
  Clusters = 1 << 1,
  /// `stmatrix`.
  StoreMatrix = 1 << 2,
  /// `griddepcontrol`: programmatic dependent launch.
  DependentLaunch = 1 << 3,
  /// `wgmma` and `setmaxnreg`.
  Wgmma = 1 << 4,
  /// `ldmatrix`, and `mma.sync` on 16 bytes of K of f16 or of 8-bit integers.
  MmaSync = 1 << 5,
  /// `mma.sync` on 32 bytes of K, on bf16, TF32 and f64, and with 2:4 sparsity.
  MmaSyncK16 = 1 << 6,
  /// `cp.async`.
  AsyncCopy = 1 << 7,
  /// `mma.sync` on e4m3 and e5m2.
  MmaSyncFP8 = 1 << 8,
  /// `mma.sync` on f64 with an M of 16.
  MmaSyncF64 = 1 << 9,
  /// `prefetch`, which LLVM cannot emit for older chips.
  Prefetch = 1 << 10,
  /// `mma.sync` on fp8 is one instruction. Elsewhere ptxas widens the operands
  /// and multiplies them as f16.
  NativeMmaSyncFP8 = 1 << 11,
};

constexpr Feature operator|(Feature a, Feature b) {
  return Feature(uint32_t(a) | uint32_t(b));
}

/// A device model, as the cost model sees it. Rates are nominal, as the driver
/// reports them.
struct Card {
  int64_t smCount = 0;
  int64_t clockMHz = 0;
  int64_t memoryGBps = 0;
  int64_t l2KiB = 0;
  /// Dense 16-bit flops per SM per cycle, accumulating in f32.
  int64_t flopsPerCycle = 0;
};

/// The fields of `Card` that the driver reports, with their names in files. The
/// matching options have hyphens in place of underscores.
inline constexpr std::pair<llvm::StringLiteral, int64_t Card::*>
    kCardFigures[] = {{"sm_count", &Card::smCount},
                      {"l2_kib", &Card::l2KiB},
                      {"clock_mhz", &Card::clockMHz},
                      {"memory_gbps", &Card::memoryGBps}};

struct Chip {
  /// The name that ptxas uses, such as "sm_90a".
  llvm::StringLiteral name;
  /// Compute capability times ten.
  int capability;
  /// The lowest PTX version, times ten, that supports the chip and its
  /// features. Some instructions need a later one.
  int ptxVersion;
  Feature features;
  int64_t sharedBytesPerBlock;
  int64_t sharedBytesPerSM;
  /// Dense 16-bit flops per SM per cycle, on the chip's fastest cards.
  int64_t flopsPerCycle;
  /// f64 flops per SM per cycle, on tensor cores or CUDA cores, whichever are
  /// faster.
  int64_t f64FlopsPerCycle;
  /// The chip's best-known card, which is assumed when no other is named.
  Card card;

  bool has(Feature wanted) const { return (features | wanted) == features; }

  /// Whether later chips can run this chip's PTX. Architecture-specific
  /// targets, whose names end in "a", are not forward compatible.
  bool isPortable() const { return !name.ends_with("a"); }
  bool runsOn(int device) const {
    return isPortable() ? device >= capability : device == capability;
  }

  /// `Card::flopsPerCycle` of the model that the driver calls `gpu`.
  int64_t getFlopsPerCycle(llvm::StringRef gpu) const;
};

/// The GPU that schedules are chosen for.
struct Target {
  const Chip *chip;
  Card card;
};

llvm::ArrayRef<Chip> getChips();

/// The chip that is compiled for when none is named and no GPU is present.
const Chip &getDefaultChip();

/// The chip called `name`, or an error that lists the known ones.
llvm::Expected<const Chip &> findChip(llvm::StringRef name);

/// The chip to compile for, given a GPU's compute capability times ten: the
/// newest whose code runs on it.
llvm::Expected<const Chip &> findChipForDevice(int capability);

} // namespace mlir::tensorcore

#endif // TENSORCORE_HARDWARE_CHIP_H

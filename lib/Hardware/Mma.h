//===- Mma.h - The table of MMA instructions ------------------------------===//

#ifndef TENSORCORE_HARDWARE_MMA_H
#define TENSORCORE_HARDWARE_MMA_H

#include "Hardware/Chip.h"
#include "Hardware/Layout.h"
#include <cassert>

namespace mlir::tensorcore {

enum class ElementType : uint8_t {
  F16,
  BF16,
  F32,
  F64,
  TF32,
  E4M3,
  E5M2,
  I8,
  U8,
  I32
};

/// The width of an element in memory, where TF32 takes 32 bits.
int64_t getBitWidth(ElementType type);

/// The width of an element in bytes, for code that addresses single elements.
inline int64_t getByteWidth(ElementType type) {
  assert(getBitWidth(type) % 8 == 0 && "an element has no address of its own");
  return getBitWidth(type) / 8;
}

llvm::StringRef getName(ElementType type);

/// The representative of the types that one instruction accepts in any mix:
/// e4m3 for e5m2, i8 for u8, and otherwise `type` itself.
ElementType getTypeClass(ElementType type);

/// The MMA instructions. The enumerators match those of `InstructionKind`.
enum class MmaKind : uint32_t { Wgmma, MmaSync, Fma };

/// Where an MMA finds an operand or its accumulator.
enum class Home : uint8_t { Registers, Shared, RegistersOrShared };

/// The threads that issue one instruction together.
enum class Issuer : uint8_t { Thread, Warp, Warpgroup };

/// How the issuer learns that an MMA is complete. After `InOrder` the next
/// instruction can use the result. `WaitGroup` is `wgmma.wait_group`.
enum class Completion : uint8_t { InOrder, WaitGroup };

/// The properties that all shapes and types of one instruction share.
struct MmaProtocol {
  MmaKind kind;
  Home a, b, accumulator;
  Issuer issuer;
  Completion completion;

  /// Whether the issuing warps keep running while the MMA is in flight.
  bool isAsync() const { return completion != Completion::InOrder; }

  /// Whether the MMA itself reads shared memory, through matrix descriptors.
  bool readsShared() const { return b != Home::Registers; }

  int64_t getWarps() const {
    return issuer == Issuer::Warpgroup ? kWarpsPerWarpgroup : 1;
  }
};

/// One row of the table: D[m x n] += A[m x k] * B[k x n].
struct Mma : MmaProtocol {
  /// The type class of A and B. `fma` accepts every type that widens to it.
  ElementType multiply;
  ElementType accumulate;
  /// The features that a chip needs for this instruction.
  Feature features;
  /// N is any multiple of `n` up to `maxN`.
  int64_t m, n, maxN, k;
  /// Whether A is 2:4 sparse along K. `k` is the dense extent.
  bool sparse = false;
  /// The PTX version, times ten, if the instruction needs a later one than its
  /// chip does.
  int ptxVersion = 0;

  bool usesTensorCores() const { return issuer != Issuer::Thread; }

  /// The K of a k-block, which a warp reads into registers at once.
  int64_t getKBlock() const {
    return usesTensorCores() ? std::max<int64_t>(k, 8) : k;
  }

  /// Peak flops per SM per cycle, counting the zeros of a sparse A.
  int64_t getFlopsPerCycle(const Target &target) const;
};

/// The instructions that `chip` has, the fastest first.
llvm::SmallVector<const Mma *> getInstructions(const Chip &chip);

/// The fastest dense instruction for each pair of types that tensor cores take.
llvm::SmallVector<const Mma *> getTensorCoreInstructions(const Chip &chip);

bool hasSparseInstructions(const Chip &chip);

/// The register layout of an accumulator tile of `shape` over a grid of
/// `warps`, where `together` warps issue each instruction. Registers are
/// numbered along N first, and warps along M first.
Layout getAccumulatorLayout(Coord shape, Coord warps, int64_t together);

/// The register layout of a k-block of A (M x K) or B (N x K) over a grid of
/// `warps`, to match `getAccumulatorLayout`. With `matrices`, the lanes hold
/// the fragments of `mma.sync`. Otherwise each lane holds every element that
/// its own accumulators need, for `fma`.
Layout getOperandLayout(Coord shape, Coord warps, bool isA, bool matrices,
                        int64_t elementBits);

} // namespace mlir::tensorcore

#endif // TENSORCORE_HARDWARE_MMA_H

//===- Instruction.h - The table of MMA instructions ----------------------===//

#ifndef TENSORCORE_HARDWARE_INSTRUCTION_H
#define TENSORCORE_HARDWARE_INSTRUCTION_H

#include "tensorcore/Hardware/Chip.h"
#include "tensorcore/Hardware/Layout.h"

namespace mlir::tensorcore {

enum class ElementType : uint8_t { F16, BF16, F32 };

int64_t getByteWidth(ElementType type);

/// The type's name, which MLIR and PTX spell alike.
llvm::StringRef getName(ElementType type);

/// Instructions of one family are issued and completed in the same way.
enum class Family : uint32_t { Wgmma, MmaSync, Fma };

/// One row of the table: D[m x n] += A[m x k] * B[k x n].
struct Instruction {
  Family family;
  ElementType multiply;
  ElementType accumulate;
  /// What a chip needs to run it.
  Feature features;
  /// N is any multiple of `n` up to `maxN`.
  int64_t m, n, maxN, k;
  /// How many warps issue one instruction together.
  int64_t warps;
  /// Whether it reads A and B from shared memory while its warps run on.
  bool asynchronous;
};

/// The instructions that `chip` has, the fastest first.
llvm::SmallVector<const Instruction *> getInstructions(const Chip &chip);

/// How a grid of `warps` holds an accumulator tile of `shape` in registers,
/// when `together` of them issue each instruction. Registers count along a row
/// of instructions first, warps down a column.
Layout getAccumulatorLayout(Coord shape, Coord warps, int64_t together);

/// How a grid of `warps` holds a slice of A, which is M x K, or of B, which is
/// N x K, to multiply it into that accumulator. With `matrices`, lanes share
/// the slice as `mma.sync` wants. Without, each has all that its own sums need.
Layout getFactorLayout(Coord shape, Coord warps, bool isA, bool matrices);

} // namespace mlir::tensorcore

#endif // TENSORCORE_HARDWARE_INSTRUCTION_H

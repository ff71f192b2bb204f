//===- MmaEmitter.h - Issuing a schedule's MMAs ---------------------------===//

#ifndef TENSORCORE_CODEGEN_MMAEMITTER_H
#define TENSORCORE_CODEGEN_MMAEMITTER_H

#include "Codegen/Fragment.h"
#include "Schedule/Schedule.h"

namespace mlir::tensorcore {

/// The operands of an MMA. Each is a buffer in shared memory or k-blocks in
/// registers, as the instruction allows.
struct MmaOperands {
  SmallVector<Value, 1> a;
  Value b;
  /// Where the k-blocks in registers start, within their k-tile.
  int64_t k = 0;
  /// Whether a buffer's rows run along M or N, and not along K.
  bool aMNMajor = false, bMNMajor = false;
  /// The sparsity metadata for each block of K that the operands cover.
  SmallVector<Value, 1> metadata = {};
  /// How much of K to multiply, if two buffers hold more, and otherwise 0.
  int64_t depth = 0;
};

/// Emits the MMAs of the warps that share a tile. The row of the instruction
/// table decides which ops those are.
class MmaEmitter {
public:
  MmaEmitter(ImplicitLocOpBuilder &b, const Schedule &schedule)
      : b(b), schedule(schedule), mma(*schedule.mma) {}

  tile::FragmentType getAccumulatorType(int64_t columns) const;

  /// The type of a k-block of A or of B in registers.
  tile::OperandType getOperandType(bool isA, int64_t rows, Type element) const;

  /// Starts to add the product to `accumulator`. An asynchronous MMA overwrites
  /// it instead, unless `accumulate` holds.
  Value issue(const MmaOperands &operands, Value accumulator,
              Value accumulate = {}) const;

  /// Waits for all but the latest `pending` MMAs.
  Value wait(Value accumulator, int pending) const;

  /// Unpacks an accumulator, which no MMA in flight may be writing.
  Fragment readAccumulator(Value accumulator) const {
    return Fragment::unpack(b, accumulator);
  }

private:
  ImplicitLocOpBuilder &b;
  const Schedule &schedule;
  const Mma &mma;
};

} // namespace mlir::tensorcore

#endif // TENSORCORE_CODEGEN_MMAEMITTER_H

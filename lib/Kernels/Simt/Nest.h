//===- Nest.h - An op as loops and strides --------------------------------===//
//
// Indexing maps and layouts both become one stride for each operand and loop.
// Loops can then be sorted and merged, whatever op they came from.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_KERNELS_SIMT_NEST_H
#define TENSORCORE_KERNELS_SIMT_NEST_H

#include "Kernels/Simt/Body.h"
#include "mlir/IR/AffineMap.h"

namespace mlir::tensorcore::plain {

struct Loop {
  /// An i64, like every size and stride.
  Int size;
  /// Whether some result stays in place along it.
  bool isReduction;
  /// Which of the op's loops it is, if its position is asked for.
  std::optional<unsigned> origin;
};

/// How an operand moves along one loop.
struct Step {
  /// In elements.
  Int stride;
  /// The last of the operand's dimensions that the loop indexes, or -1.
  int64_t dim = -1;
  /// Whether the loop is all of that dimension's index, and of no other's.
  bool isWhole = false;

  bool moves() const { return stride.getConstant() != 0; }
};

struct Stream {
  /// A memref, or a scalar.
  Value value;
  /// Where the first iteration's element is, from the memref's first.
  Int offset;
  SmallVector<Step> steps;
  /// A map that divides, and so has no strides: each element is found alone.
  AffineMap gather;

  int64_t getElementBytes() const;
};

struct Nest {
  /// Checks the operands, and requires that their sizes agree.
  static FailureOr<Nest> build(ImplicitLocOpBuilder &b, Operation *op,
                               ValueRange inputs, ValueRange outputs,
                               ArrayRef<AffineMap> maps, const Body &body);

  /// An i1: whether there is any iteration.
  Int hasWork(ImplicitLocOpBuilder &b) const;

  /// Keeps these loops, in this order.
  void select(ArrayRef<unsigned> order);

  /// Orders the loops as `stream` lies in memory, or else by its dimensions.
  void sortBy(unsigned stream, bool useStrides);

  /// Drops loops of one iteration. At least one loop is left.
  void dropUnitLoops(ImplicitLocOpBuilder &b, bool onlyReductions);

  void appendUnitLoop(ImplicitLocOpBuilder &b);
  /// Merges neighbours along which every operand is contiguous.
  void mergeLoops(bool keepReductions);

  /// The width that suffices to number the threads and their runs.
  unsigned getIndexBits() const;

  ArrayRef<Stream> getInputs() const {
    return ArrayRef(streams).take_front(inputCount);
  }
  ArrayRef<Stream> getOutputs() const {
    return ArrayRef(streams).drop_front(inputCount);
  }

  Operation *op;
  /// The slowest first.
  SmallVector<Loop> loops;
  /// The inputs, then the outputs.
  SmallVector<Stream, 4> streams;
  unsigned inputCount;
  Body body;
};

} // namespace mlir::tensorcore::plain

#endif // TENSORCORE_KERNELS_SIMT_NEST_H

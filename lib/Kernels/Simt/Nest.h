//===- Nest.h - An op as loops and strides --------------------------------===//
//
// Indexing maps and layouts both become one stride for each operand and loop.
// Loops can then be sorted and merged, whatever op they came from.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_KERNELS_SIMT_NEST_H
#define TENSORCORE_KERNELS_SIMT_NEST_H

#include "Builder/Types.h"
#include "Kernels/Simt/Body.h"

namespace mlir::tensorcore::simt {

struct Loop {
  /// The trip count. It is an i64, like every size and stride.
  Int size;
  /// Whether some result does not move along this loop.
  bool isReduction;
  /// The loop's number in the op, if the body or a gather needs its index.
  std::optional<unsigned> origin;
};

/// How an operand moves along one loop.
struct Step {
  /// The stride, in elements.
  Int stride;
  /// The last of the operand's dimensions that the loop indexes, or -1.
  int64_t dim = -1;
  /// Whether the loop alone indexes that dimension, and indexes no other.
  bool isWhole = false;
  /// Whether every iteration gives a result the same element, so that only the
  /// first one writes it.
  bool isShared = false;

  bool moves() const { return stride.getConstant() != 0; }
};

/// The part of a scatter's index that the nest's block computes.
struct Place {
  /// An i1 of the block: whether the element is written.
  Value isValid = {};
  /// For each dimension that the place gives, an i64 of the block.
  SmallVector<Value> indices = {};
  SmallVector<Int> sizes = {}, strides = {};
};

struct NestOperand {
  /// The operand that `map` makes of `value`.
  static NestOperand build(ImplicitLocOpBuilder &b, Value value, AffineMap map);

  /// A memref, or a scalar.
  Value value;
  /// The offset of the first iteration's element from the memref's start.
  Int offset;
  SmallVector<Step> steps;
  /// The indexing map, if it divides and so has no strides. Each element is
  /// then addressed separately.
  AffineMap gather;
  /// The value of the nest's block that is read from here, or written here.
  Value scalar = {};
  Place place = {};

  int64_t getElementBytes() const { return getStoredBytes(value.getType()); }
};

struct Reduction {
  /// Its term is a value of the nest's block.
  Combiner combiner;
  /// The argument of the block that stands for the combined terms of a row.
  Value total;
};

struct Nest {
  /// Checks the operands, and requires that their sizes agree.
  static FailureOr<Nest> build(ImplicitLocOpBuilder &b, Operation *op,
                               ValueRange inputs, ValueRange outputs,
                               ArrayRef<AffineMap> maps);

  /// Builds the nest of a `tc_host.fused`, or of an op that `Loops` describes.
  /// Only such a nest has a block.
  static FailureOr<Nest> compose(ImplicitLocOpBuilder &b, Operation *op);

  /// Emits an i1: whether there is any iteration.
  Int hasWork(ImplicitLocOpBuilder &b) const;

  /// Keeps only the loops in `order`, in that order.
  void select(ArrayRef<unsigned> order);

  /// Sorts the loops by the strides of `stream` if `useStrides`, and otherwise
  /// by its dimensions.
  void sortBy(unsigned stream, bool useStrides);

  /// Drops loops of one iteration. At least one loop is left.
  void dropUnitLoops(ImplicitLocOpBuilder &b, bool onlyReductions);

  void appendUnitLoop(ImplicitLocOpBuilder &b);
  /// Merges adjacent loops along which every operand is contiguous.
  void mergeLoops(bool keepReductions);

  /// Whether the operand has other elements for the other terms of a row.
  bool followsTerms(unsigned operand) const;

  /// The integer width that can index all the threads and their runs.
  unsigned getIndexBits() const;
  /// The same for the last loop alone.
  unsigned getRowBits() const;

  ArrayRef<NestOperand> getInputs() const {
    return ArrayRef(streams).take_front(inputCount);
  }
  ArrayRef<NestOperand> getOutputs() const {
    return ArrayRef(streams).drop_front(inputCount);
  }

  Operation *op;
  /// The loops, from the outermost to the innermost.
  SmallVector<Loop> loops;
  /// The inputs, then the outputs.
  SmallVector<NestOperand, 4> streams;
  unsigned inputCount;
  /// The scalar ops of an iteration, and the `tc_host.require` ops among them.
  std::shared_ptr<Block> block = {};
  SmallVector<Operation *> checks = {};
  SmallVector<Reduction> reductions = {};
};

/// Verifies the ops of `block`, and adds the checks that they need.
LogicalResult prepareBody(ImplicitLocOpBuilder &b, Block &block,
                          ValueRange accumulators = {});

/// Prepares the body of a linalg op, a copy or a scatter, and builds its nest.
/// That of a scatter lacks the result.
FailureOr<Nest> buildOwnNest(ImplicitLocOpBuilder &b, Operation *op);

} // namespace mlir::tensorcore::simt

#endif // TENSORCORE_KERNELS_SIMT_NEST_H

//===- Loops.h - The loops of an op that can share a kernel ---------------===//
//
// Fusion compares strides and not indexing maps, so reshapes, slices and
// transposes between two ops do not matter.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_DIALECT_SIMT_IR_LOOPS_H
#define TENSORCORE_DIALECT_SIMT_IR_LOOPS_H

#include "mlir/IR/AffineMap.h"
#include "mlir/IR/Operation.h"

namespace mlir::tensorcore::simt {

/// The coefficient of each of `loops` loops in `expr`, and then its constant.
/// Returns nothing if `expr` is not linear.
std::optional<SmallVector<int64_t>> getLinearTerms(AffineExpr expr,
                                                   unsigned loops);

/// The element that each iteration of some loops accesses. In equal accesses,
/// each iteration finds the same element.
struct Access {
  /// The same access from other loops, which `map` takes to the present ones.
  Access through(AffineMap map, ArrayRef<int64_t> sizes) const;

  /// The loops that move, from the shortest stride to the longest.
  SmallVector<unsigned> sortLoops() const;

  bool startsLike(const Access &other) const {
    return base == other.base && offset == other.offset &&
           isSymbolic == other.isSymbolic;
  }
  bool operator==(const Access &other) const {
    return startsLike(other) && strides == other.strides;
  }

  Value base;
  /// Whether the true strides are dynamic, and those here stand in for them.
  bool isSymbolic;
  int64_t offset;
  /// The stride of each loop, which is 0 for a loop of one iteration.
  SmallVector<int64_t> strides;
};

struct LoopOperand {
  /// A memref, or a scalar.
  Value value;
  AffineMap map;
  bool reads, writes;
  /// The access, unless it depends on data or its map divides.
  std::optional<Access> access = {};
};

/// An elementwise op, an associative reduction, a copy, or a scatter that only
/// overwrites distinct places.
struct Loops {
  /// Returns nothing for any other op, or for one on tensors.
  static std::optional<Loops> get(Operation *op);

  bool reduces() const { return llvm::is_contained(isReduced, true); }

  Operation *op;
  /// The trip counts, which may be dynamic.
  SmallVector<int64_t> sizes = {};
  SmallVector<bool> isReduced = {};
  /// The op's operands, in order. A scatter's result has an index of 0 along
  /// the dimensions that its places give.
  SmallVector<LoopOperand, 4> operands = {};
  /// The arrays that the op's body loads from.
  SmallVector<Value> gathered = {};
};

} // namespace mlir::tensorcore::simt

#endif // TENSORCORE_DIALECT_SIMT_IR_LOOPS_H

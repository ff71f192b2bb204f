//===- Fragment.h - One thread's share of a tile --------------------------===//
//
// Epilogues are built from these operations. An online softmax is a `map`, a
// reduction of each row, a `broadcast` and `toOperand`.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_CODEGEN_FRAGMENT_H
#define TENSORCORE_CODEGEN_FRAGMENT_H

#include "Builder/Real.h"
#include "Dialect/Tile/IR/Tile.h"

namespace mlir::tensorcore {

/// One thread's elements of a tile, in the order of its layout's registers. The
/// thread has every eighth row of its warp's part, and a quarter of each of
/// those rows. The three lanes beside it have the rest.
class Fragment {
public:
  using Combine = function_ref<Real(Real, Real)>;

  Fragment(ImplicitLocOpBuilder &b, tile::FragmentType type,
           ValueRange elements)
      : elements(elements), b(&b), type(type), layout(type.getLayout()) {}

  /// Takes a value of a fragment type apart.
  static Fragment unpack(ImplicitLocOpBuilder &b, Value value);

  /// Undoes `unpack`. The elements may have been converted to another type.
  Value pack() const;

  /// A fragment of the same layout, with other elements.
  Fragment with(ValueRange others) const { return {*b, type, others}; }

  Real operator[](size_t index) const { return {*b, elements[index]}; }

  Coord getShape() const { return {type.getRows(), type.getColumns()}; }

  /// The distance from the thread's first element to element `index`.
  Coord getOffset(size_t index) const {
    return layout.apply(Index::Register, int64_t(index));
  }

  /// Which of the thread's rows holds element `index`.
  size_t getRow(size_t index) const { return getOffset(index).row / 8; }

  /// The indices of the elements in one of the thread's rows.
  SmallVector<size_t> findRow(size_t row) const;

  /// Applies `function` to each element and its index.
  Fragment map(function_ref<Value(Value, size_t)> function) const;

  /// Applies `function` in place, to the elements of one of the thread's rows.
  void mapRow(size_t row, function_ref<Real(Real)> function);

  /// Combines the thread's own elements of one of its rows.
  Real reduceRow(size_t row, Combine combine) const;

  /// Combines a value with those of the other lanes that share its row.
  static Real reduceLanes(Real value, Combine combine);

  /// The tile as the k-blocks of an MMA's A. An accumulator's layout is that of
  /// a tensor core's A, so the elements stay in their registers. FMA needs the
  /// whole row in each lane. `firstColumn` is the thread's first in the tile.
  SmallVector<Value> toOperand(tile::OperandType operand,
                               Int firstColumn) const;

  SmallVector<Value> elements;

private:
  SmallVector<Value> gatherNeighbors(size_t row, int64_t column,
                                     Int firstColumn) const;

  ImplicitLocOpBuilder *b;
  tile::FragmentType type;
  Layout layout;
};

} // namespace mlir::tensorcore

#endif // TENSORCORE_CODEGEN_FRAGMENT_H

//===- Sorting.h - Sorts and top-k of the rows of matrices ----------------===//

#ifndef TENSORCORE_CONVERSION_FRONTEND_SORTING_H
#define TENSORCORE_CONVERSION_FRONTEND_SORTING_H

#include "Builder/Linalg.h"

namespace mlir::tensorcore::frontend {

/// The order of a sort, as the region of `tc_simt.sort` takes it.
struct Ordering {
  /// Recognizes a comparator that compares the same function of one element on
  /// both sides, and otherwise keeps it. The block takes two elements of the
  /// first array, then two of the second, and so on.
  static Ordering read(Block &comparator);

  /// Orders by an integer, whose low `bits` are taken as an unsigned number.
  static Ordering ascending(unsigned bits);

  /// The indices of the arrays that the order depends on.
  SmallVector<unsigned> compared;
  bool isKey;
  std::function<Value(ImplicitLocOpBuilder &, ValueRange)> emit;
};

/// Sorts the rows of `matrices`, which are the compared ones. Returns them, and
/// then the columns that the elements came from, as `indexType`.
SmallVector<Value> buildSort(ImplicitLocOpBuilder &b, ValueRange matrices,
                             const Ordering &order, Type indexType);

/// Returns the first `count` columns of what `buildSort` would.
SmallVector<Value> buildTopK(ImplicitLocOpBuilder &b, ValueRange matrices,
                             const Ordering &order, Type indexType,
                             OpFoldResult count);

/// Returns the elements of `matrix` at `columns`, row by row.
Value buildTakeAlongRows(ImplicitLocOpBuilder &b, Value matrix, Value columns);

} // namespace mlir::tensorcore::frontend

#endif // TENSORCORE_CONVERSION_FRONTEND_SORTING_H

//===- IndexColumns.h - Where the indices of single elements come from ----===//
//
// torch-mlir writes `cache[:, :, position] = new` as a scatter of single
// elements. It broadcasts an index array for each dimension to the shape of the
// updates, and concatenates them all.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_CONVERSION_FRONTEND_INDEXCOLUMNS_H
#define TENSORCORE_CONVERSION_FRONTEND_INDEXCOLUMNS_H

#include "mlir/IR/Value.h"

namespace mlir::tensorcore::frontend {

/// One column of a matrix of indices, as a broadcast of a smaller tensor.
struct IndexColumn {
  /// The dimension of `IndexColumns::shape` whose index the column is, if any.
  std::optional<int64_t> findCounted() const;

  /// Whether the column is the index along its only dimension.
  bool counts() const { return dims.size() == 1 && findCounted(); }

  Value source;
  /// The dimension of `IndexColumns::shape` for each of the source's whose size
  /// is not 1.
  SmallVector<int64_t> dims;
};

struct IndexColumns {
  /// Returns nothing unless `indices` is such a concatenation, of static sizes.
  static std::optional<IndexColumns> find(Value indices);

  /// The shape that was flattened into the rows, with no size of 1.
  SmallVector<int64_t> shape;
  SmallVector<IndexColumn> columns;
};

} // namespace mlir::tensorcore::frontend

#endif // TENSORCORE_CONVERSION_FRONTEND_INDEXCOLUMNS_H

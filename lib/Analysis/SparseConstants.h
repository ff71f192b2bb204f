//===- SparseConstants.h - 2:4 matrices when compiling --------------------===//

#ifndef TENSORCORE_ANALYSIS_SPARSECONSTANTS_H
#define TENSORCORE_ANALYSIS_SPARSECONSTANTS_H

#include "Analysis/Constants.h"
#include "Hardware/Layout.h"

namespace mlir::tensorcore {

/// A constant matrix, as rows that run along K.
class SparseConstant {
public:
  /// Nothing unless `matrix` is a constant whose K is whole groups of four.
  static std::optional<SparseConstant> get(Value matrix, bool kIsLast);

  /// The row and the first column of the first group that is not 2:4.
  std::optional<Coord> findDenseGroup() const;

  /// Emits the values and the positions, which are constants too.
  std::pair<Value, Value> compress(ImplicitLocOpBuilder &b) const;

private:
  StringRef getElement(int64_t row, int64_t k) const;
  /// The group's nibble of `kChoices`.
  int64_t choose(int64_t row, int64_t group) const;

  ConstantArray array;
  Type element;
  Coord shape{}, strides{};
};

} // namespace mlir::tensorcore

#endif // TENSORCORE_ANALYSIS_SPARSECONSTANTS_H

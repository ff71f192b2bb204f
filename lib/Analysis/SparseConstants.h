//===- SparseConstants.h - Compile-time 2:4 compression -------------------===//

#ifndef TENSORCORE_ANALYSIS_SPARSECONSTANTS_H
#define TENSORCORE_ANALYSIS_SPARSECONSTANTS_H

#include "Analysis/Constants.h"
#include "Hardware/Layout.h"

namespace mlir::tensorcore {

/// A constant matrix, viewed so that its rows run along K.
class SparseConstant {
public:
  /// Returns nothing unless `matrix` is a constant whose K is a multiple of 4.
  static std::optional<SparseConstant> get(Value matrix, bool kIsLast);

  /// The row and the first column of the first group that is not 2:4.
  std::optional<Coord> findDenseGroup() const;

  /// Emits the compressed values and the sparsity metadata, as new constants.
  std::pair<Value, Value> compress(ImplicitLocOpBuilder &b) const;

private:
  StringRef getElement(int64_t row, int64_t k) const;
  /// The nibble of `kChoices` that says which two elements of a group are kept,
  /// or 0 if the group is not 2:4.
  int64_t choose(int64_t row, int64_t group) const;

  ConstantArray array;
  Type element;
  Coord shape{}, strides{};
};

} // namespace mlir::tensorcore

#endif // TENSORCORE_ANALYSIS_SPARSECONSTANTS_H

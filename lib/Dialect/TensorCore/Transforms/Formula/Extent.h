//===- Extent.h - Sizes as products ---------------------------------------===//
//
// Reshapes only multiply and divide sizes, so a product of a constant and of
// symbols describes every size that they need to compare.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_FORMULA_EXTENT_H
#define TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_FORMULA_EXTENT_H

#include "Builder/Dims.h"
#include "mlir/IR/Builders.h"

namespace mlir::tensorcore::fusion {

struct Extent {
  Extent(int64_t factor = 1) : factor(factor) {}

  bool isStatic() const { return symbols.empty(); }
  /// The size as a type spells it.
  int64_t getStatic() const {
    return isStatic() ? factor : ShapedType::kDynamic;
  }
  /// A guess of the value, for comparing costs.
  double estimate() const;

  bool operator==(const Extent &other) const {
    return factor == other.factor && symbols == other.symbols;
  }
  bool operator!=(const Extent &other) const { return !(*this == other); }
  Extent operator*(const Extent &other) const;
  /// The quotient, if it is exact for all values of the symbols.
  std::optional<Extent> divide(const Extent &divisor) const;

  int64_t factor;
  /// The numbers that `Extents` gave to the symbols, in rising order.
  SmallVector<unsigned, 2> symbols;
};

/// The extents of a function's sizes. It sees through the arithmetic with which
/// front ends infer a dimension, and uses the equalities that they assert. No
/// scalar may be erased while it lives.
class Extents {
public:
  explicit Extents(Operation *function);

  Extent get(OpFoldResult size);
  Extent get(OperandDim dim);

  OpFoldResult build(ImplicitLocOpBuilder &b, const Extent &extent) const;

private:
  /// A dimension of a tensor, or a scalar with a dimension of -1.
  using Symbol = std::pair<Value, int64_t>;

  Extent getSymbol(Symbol symbol);
  std::optional<Extent> evaluate(Operation *op);
  bool isSize(const Extent &extent) const;
  void assumeEqual(const Extent &x, const Extent &y);
  Extent substitute(const Extent &extent) const;

  SmallVector<Symbol> symbols;
  DenseMap<Symbol, unsigned> numbers;
  DenseMap<Value, Extent> scalars;
  /// The symbols that equal a product of the arguments' sizes.
  DenseMap<unsigned, Extent> equalities;
};

} // namespace mlir::tensorcore::fusion

#endif // TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_FORMULA_EXTENT_H

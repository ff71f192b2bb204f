//===- SumOfProducts.h - What contractions and convolutions share ---------===//

#ifndef TENSORCORE_CONVERSION_IMPORT_SUMOFPRODUCTS_H
#define TENSORCORE_CONVERSION_IMPORT_SUMOFPRODUCTS_H

#include "Builder/Arrangement.h"
#include "Builder/Linalg.h"
#include "Dialect/TensorCore/IR/TensorCore.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::tensorcore::raising {

/// An array, as the loops of the op that is raised read it.
struct Factor {
  Value array;
  AffineMap map;
  /// Whether its integers have no sign.
  bool isUnsigned = false;
  /// The zeros that come before and after each of its dimensions, if any do.
  SmallVector<int64_t> before = {}, after = {};
  /// The reshapes that it has yet to go through, the last first.
  SmallVector<Operation *> reshapes = {};

  Type getType() const;
};

/// A linalg op that adds products of two inputs to its one output.
class SumOfProducts {
public:
  static std::optional<SumOfProducts> match(linalg::LinalgOp op);

  /// Replaces each factor by what it is made from, as far as that is exact.
  /// `allows` has the last word on the maps and pads.
  void lookThrough(function_ref<bool(const SumOfProducts &)> allows);

  /// Why no instruction serves its types. Empty if one does.
  std::string findTypeObstacle() const;

  /// The type that both factors go to, unless they can stay as they are.
  Type getCommonType() const;

  /// A factor in its reshaped form, and of a type that suits the other's.
  Value prepare(ImplicitLocOpBuilder &b, unsigned factor) const;

  /// The size of a loop, if any operand has it static.
  int64_t getStaticSize(unsigned loop) const;
  /// The product of loops that are static or that index the output.
  OpFoldResult getSize(ImplicitLocOpBuilder &b, const Group &loops) const;

  /// Replaces the op by the contraction that `build` makes into a destination
  /// with a dimension for each of `groups`. It returns where the result is.
  void replace(ImplicitLocOpBuilder &b, ArrayRef<Group> groups,
               function_ref<Value(Value)> build) const;

  linalg::LinalgOp op;
  std::array<Factor, 2> factors;
  Value output;
  AffineMap outputMap;
};

/// Makes an op of the dialect from its operands.
template <typename Op>
Op create(ImplicitLocOpBuilder &b, Value x, Value y, Value destination) {
  typename Op::Properties properties{};
  std::fill_n(properties.operandSegmentSizes.begin(), 3, 1);
  SmallVector<Type> results;
  if (isa<TensorType>(destination.getType()))
    results.push_back(destination.getType());
  return Op::create(b, results, ValueRange{x, y, destination}, properties);
}

// Each returns why it left the op as it was, or else nothing.
std::string raiseContraction(SumOfProducts sum);
std::string raiseConvolution(SumOfProducts sum);

} // namespace mlir::tensorcore::raising

#endif // TENSORCORE_CONVERSION_IMPORT_SUMOFPRODUCTS_H

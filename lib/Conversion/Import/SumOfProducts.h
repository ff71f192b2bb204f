//===- SumOfProducts.h - What contractions and convolutions share ---------===//

#ifndef TENSORCORE_CONVERSION_IMPORT_SUMOFPRODUCTS_H
#define TENSORCORE_CONVERSION_IMPORT_SUMOFPRODUCTS_H

#include "Builder/Arrangement.h"
#include "Builder/Linalg.h"
#include "Dialect/TensorCore/IR/TensorCore.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::tensorcore::raising {

/// An input array, as the loops of the linalg op read it.
struct Operand {
  Value array;
  AffineMap map;
  /// Whether the array's integers are unsigned.
  bool isUnsigned = false;
  /// The zero padding before and after each dimension. Both are empty if there
  /// is no padding.
  SmallVector<int64_t> before = {}, after = {};
  /// The reshapes still to be applied to the array, in reverse order.
  SmallVector<Operation *> reshapes = {};

  Type getType() const;
};

/// A linalg op that adds products of two inputs to its one output.
class SumOfProducts {
public:
  static std::optional<SumOfProducts> match(linalg::LinalgOp op);

  /// Replaces each operand by the array that it is made from, as far back as
  /// that is exact. `allows` can veto the resulting maps and pads.
  void lookThrough(function_ref<bool(const SumOfProducts &)> allows);

  /// Why no MMA supports the op's types, or an empty string if one does.
  std::string findTypeObstacle() const;

  /// The type to convert both operands to, or null if they need no conversion.
  Type getCommonType() const;

  /// Emits the conversion and the reshapes of one operand.
  Value prepare(ImplicitLocOpBuilder &b, unsigned index) const;

  /// The size of a loop, which is dynamic unless some operand has it static.
  int64_t getStaticSize(unsigned loop) const;
  /// The product of the sizes of `loops`, each of which is static or indexes
  /// the output.
  OpFoldResult getSize(ImplicitLocOpBuilder &b, const Group &loops) const;

  /// Replaces the op by the contraction that `build` creates. `build` takes a
  /// destination with a dimension for each of `groups`, and returns the result.
  void replace(ImplicitLocOpBuilder &b, ArrayRef<Group> groups,
               function_ref<Value(Value)> build) const;

  linalg::LinalgOp op;
  std::array<Operand, 2> operands;
  Value output;
  AffineMap outputMap;
};

/// Creates a `tensorcore` op from its two inputs and its destination.
template <typename Op>
Op create(ImplicitLocOpBuilder &b, Value x, Value y, Value destination) {
  typename Op::Properties properties{};
  std::fill_n(properties.operandSegmentSizes.begin(), 3, 1);
  SmallVector<Type> results;
  if (isa<TensorType>(destination.getType()))
    results.push_back(destination.getType());
  return Op::create(b, results, ValueRange{x, y, destination}, properties);
}

/// If `op` subtracts zero points from its factors, replaces it, and returns the
/// new op that sums plain products. Otherwise returns `op`.
linalg::LinalgOp expandZeroPoints(linalg::LinalgOp op);

// Each function raises the op and returns an empty string, or returns why it
// cannot.
std::string raiseContraction(SumOfProducts sum);
std::string raiseConvolution(SumOfProducts sum);

} // namespace mlir::tensorcore::raising

#endif // TENSORCORE_CONVERSION_IMPORT_SUMOFPRODUCTS_H

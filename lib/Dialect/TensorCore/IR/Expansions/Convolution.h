//===- Convolution.h - The reference of convolutions ----------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_IR_EXPANSIONS_CONVOLUTION_H
#define TENSORCORE_DIALECT_TENSORCORE_IR_EXPANSIONS_CONVOLUTION_H

#include "Dialect/TensorCore/IR/Convolution.h"

namespace mlir::tensorcore {

/// A convolution's loops: those of its result, and then those of the sum. An
/// indexing map cannot say that padding is zero, so one factor is an input of
/// the `linalg.generic`, and the body looks up the other.
class ConvolutionNest {
public:
  ConvolutionNest(ImplicitLocOpBuilder &b, const Convolution &conv);

  /// Emits, in the body, the factor that goes with the first of `inputs`, and
  /// an i1 that says whether the sum has that term.
  std::pair<Value, Value> lookUp(ImplicitLocOpBuilder &b) const;

  /// Any after the first only gives a loop its size.
  SmallVector<Value> inputs;
  /// Those of the inputs, and then the result's.
  SmallVector<AffineMap> maps;

private:
  Convolution conv;
  /// The array that is looked up, and its indices in the order of
  /// `Convolution`. Those of an output's pixel are still times the stride.
  Convolution::Role role;
  SmallVector<AffineExpr> indices;
};

} // namespace mlir::tensorcore

#endif // TENSORCORE_DIALECT_TENSORCORE_IR_EXPANSIONS_CONVOLUTION_H

//===- Convolution.h - The reference of convolutions ----------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_IR_EXPANSIONS_CONVOLUTION_H
#define TENSORCORE_DIALECT_TENSORCORE_IR_EXPANSIONS_CONVOLUTION_H

#include "Dialect/TensorCore/IR/Convolution.h"

namespace mlir::tensorcore {

/// A convolution's loop nest: the loops of its result, and then the reduction
/// loops. An indexing map cannot express zero padding, so one operand is an
/// input of the `linalg.generic`, and the body gathers the other.
class ConvolutionNest {
public:
  ConvolutionNest(ImplicitLocOpBuilder &b, const Convolution &conv);

  /// Emits, in the body, the element that multiplies the first of `inputs`, and
  /// an i1 that says whether their product is accumulated.
  std::pair<Value, Value> gather(ImplicitLocOpBuilder &b) const;

  /// The inputs of the `linalg.generic`. A second one only gives a loop its
  /// size.
  SmallVector<Value> inputs;
  /// The indexing maps of the inputs, and then of the result.
  SmallVector<AffineMap> maps;

private:
  Convolution conv;
  /// The array that is gathered, and its indices in the canonical order of
  /// `Convolution`. The indices of an output pixel are not yet divided by the
  /// stride.
  Convolution::Role role;
  SmallVector<AffineExpr> indices;
};

} // namespace mlir::tensorcore

#endif // TENSORCORE_DIALECT_TENSORCORE_IR_EXPANSIONS_CONVOLUTION_H

//===- Linalg.h - linalg ops on tensors or on memrefs ---------------------===//
//
// Each builder takes either kind of array, and says where its result is
// afterwards: in a new tensor, or in the memref that it was given.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_BUILDER_LINALG_H
#define TENSORCORE_BUILDER_LINALG_H

#include "Builder/Dims.h"
#include "Builder/Int.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::tensorcore {

SmallVector<OpFoldResult> getSizes(ImplicitLocOpBuilder &b, Value array);

/// A temporary of the same kind as `like`.
Value allocateLike(ImplicitLocOpBuilder &b, Value like,
                   ArrayRef<OpFoldResult> sizes, Type element);

/// Frees a temporary, if it is a memref.
void deallocate(ImplicitLocOpBuilder &b, Value temporary);

// These five are for the body of a linalg op.

/// The call fails if the body uses an element from outside the array.
Value readElement(ImplicitLocOpBuilder &b, Value array, ValueRange indices);

/// Gives zero outside the memref, which is no failure.
Value readOrZero(ImplicitLocOpBuilder &b, Value memref, ValueRange indices);
/// The unit attribute of such a `memref.load`.
inline constexpr StringLiteral kOrZeroName = "or_zero";

/// It does not fold, so that the body needs nothing from outside but the array.
Value readSize(ImplicitLocOpBuilder &b, Value array, int64_t dim);

/// As an i64.
Int getLoopIndex(ImplicitLocOpBuilder &b, unsigned loop);

/// Of the first `count` loops, as `index`es.
SmallVector<Value> getLoopIndices(ImplicitLocOpBuilder &b, unsigned count);

/// Writes each `affine.apply` in a linalg op under `root` with `arith` ops.
void expandAffineIndices(Operation *root);

/// Whether each 0 in `map` stands for the whole of a dimension of `shape`.
bool readsWhole(AffineMap map, ArrayRef<int64_t> shape);

/// Gives `array` the shape of `sizes`, which has as many elements. `groups`
/// lists the dimensions of the higher rank that make up each of the lower.
Value reshape(ImplicitLocOpBuilder &b, Value array,
              ArrayRef<ReassociationIndices> groups,
              ArrayRef<OpFoldResult> sizes = {});

/// The array whose dimension i is `order[i]` of `array`: a view of a memref,
/// and a copy of a tensor.
Value permute(ImplicitLocOpBuilder &b, Value array, ArrayRef<int64_t> order);

/// Whether `op` gives one array, element by element from its inputs, through a
/// map that at most permutes.
bool isElementwise(Operation *op);

/// Whether, beside that, each element is that of its only input.
bool isCopy(Operation *op);

/// The ops of a kind for which `wanted` holds, in order. Those in kernels and
/// in nested modules are somebody else's.
template <typename Op>
SmallVector<Op> collectHostOps(ModuleOp module,
                               function_ref<bool(Op)> wanted = {}) {
  SmallVector<Op> ops;
  module.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (op != module &&
        (op->hasTrait<OpTrait::SymbolTable>() || isa<gpu::LaunchOp>(op)))
      return WalkResult::skip();
    if (auto typed = llvm::dyn_cast<Op>(op);
        typed && (!wanted || wanted(typed)))
      ops.push_back(typed);
    return WalkResult::advance();
  });
  return ops;
}

/// Erases `op`, whose results, if it is on tensors, are the first `outputs`.
void replaceWithOutputs(Operation *op, ValueRange outputs);

/// Where the first output of an op is afterwards.
Value getOutput(Operation *op);

using ScalarBody = function_ref<Value(ImplicitLocOpBuilder &, ValueRange)>;

/// Runs `body` on an element of each input and of `output`. Loops that the
/// output's map lacks are reductions.
linalg::GenericOp buildGeneric(ImplicitLocOpBuilder &b,
                               ArrayRef<ElementInput> inputs,
                               ElementInput output, ScalarBody body);

/// The same with several outputs, which share one map.
linalg::GenericOp buildGeneric(
    ImplicitLocOpBuilder &b, ArrayRef<ElementInput> inputs, ValueRange outputs,
    AffineMap map,
    function_ref<SmallVector<Value>(ImplicitLocOpBuilder &, ValueRange)> body);

/// The same for inputs that have the output's shape, or a rank of 0.
linalg::GenericOp buildMap(ImplicitLocOpBuilder &b, ValueRange inputs,
                           Value output, ScalarBody body);

/// A temporary that `map` takes the indices of `whole` onto, filled.
Value buildFilled(ImplicitLocOpBuilder &b, Value whole, AffineMap map,
                  TypedAttr value);

linalg::LinalgOp buildZeros(ImplicitLocOpBuilder &b, Value output);

/// Puts the largest magnitude in `input`, or a NaN of it, in the f32 `output`.
Value buildAmax(ImplicitLocOpBuilder &b, Value input, Value output);

/// Gives `output` each element of `input`, times any `scale`, saturated.
Value buildQuantize(ImplicitLocOpBuilder &b, Value input, Value scale,
                    Value output);

} // namespace mlir::tensorcore

#endif // TENSORCORE_BUILDER_LINALG_H

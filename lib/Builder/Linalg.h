//===- Linalg.h - linalg ops on tensors or on memrefs ---------------------===//
//
// Each builder takes tensors or memrefs, and returns the array that holds its
// result: a new tensor, or the memref that it was given.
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

/// The size of one dimension, as an i64.
Int getDimSize(ImplicitLocOpBuilder &b, Value array, int64_t dim);

/// The trip count of one of the op's loops.
OpFoldResult getLoopSize(ImplicitLocOpBuilder &b, linalg::LinalgOp op,
                         AffineExpr loop);

OpFoldResult multiplySizes(ImplicitLocOpBuilder &b,
                           ArrayRef<OpFoldResult> sizes);

inline int64_t getRank(Value array) {
  return cast<ShapedType>(array.getType()).getRank();
}

inline ArrayRef<int64_t> getShape(Value array) {
  return cast<ShapedType>(array.getType()).getShape();
}

/// Allocates a temporary, which is a tensor if `like` is one and otherwise a
/// memref.
Value allocateLike(ImplicitLocOpBuilder &b, Value like,
                   ArrayRef<OpFoldResult> sizes, Type element);

/// A `tensor.empty` with the sizes of `like`.
Value makeEmptyLike(ImplicitLocOpBuilder &b, Value like, Type element);

/// Frees a temporary, if it is a memref.
void deallocate(ImplicitLocOpBuilder &b, Value temporary);

// The functions from here to `getLoopIndices` emit ops in the body of a linalg
// op.

/// Reads one element. The call fails if the body uses an element from outside
/// the array.
Value readElement(ImplicitLocOpBuilder &b, Value array, ValueRange indices);

/// Reads one element. Out of bounds, the result is zero and the call does not
/// fail.
Value readOrZero(ImplicitLocOpBuilder &b, Value memref, ValueRange indices);
/// The unit attribute that marks the `memref.load` of `readOrZero`.
inline constexpr StringLiteral kOrZeroName = "or_zero";

/// Reads the size of a dimension. The op is not folded, so that the body
/// captures nothing but the array.
Value readSize(ImplicitLocOpBuilder &b, Value array, int64_t dim);

/// The index of a loop, as an i64.
Int getLoopIndex(ImplicitLocOpBuilder &b, unsigned loop);

/// The indices of the first `count` loops, as `index` values.
SmallVector<Value> getLoopIndices(ImplicitLocOpBuilder &b, unsigned count);

/// Expands the `affine` ops in the linalg ops under `root` to `arith` ops.
void expandAffineIndices(Operation *root);

/// Whether every dimension of `shape` that `map` indexes by a constant has size
/// 1, so that the map reaches the whole array.
bool readsWhole(AffineMap map, ArrayRef<int64_t> shape);

/// Collapses `array`, or expands it to the shape `sizes`. For each dimension of
/// the lower-rank side, `groups` lists the dimensions of the higher-rank side
/// that form it.
Value reshape(ImplicitLocOpBuilder &b, Value array,
              ArrayRef<ReassociationIndices> groups,
              ArrayRef<OpFoldResult> sizes = {});

/// The array whose dimension i is `order[i]` of `array`: a view of a memref,
/// and a copy of a tensor.
Value permute(ImplicitLocOpBuilder &b, Value array, ArrayRef<int64_t> order);

/// Reshapes a tensor to any `sizes` that have as many elements.
Value reshapeTo(ImplicitLocOpBuilder &b, Value tensor,
                ArrayRef<OpFoldResult> sizes);

/// The slice of `array` that has `size` indices along `dim`, from `offset` on.
Value sliceAlong(ImplicitLocOpBuilder &b, Value array, int64_t dim,
                 OpFoldResult offset, OpFoldResult size);

/// Whether `op` is a linalg op that computes each element of its only output
/// once, from its inputs alone. The output's map may be a permutation.
bool isElementwise(Operation *op);

/// Whether `op` is elementwise and only forwards the elements of its one input.
bool isCopy(Operation *op);

/// Collects the ops of type `Op` for which `wanted` holds, in order. Kernel
/// bodies and nested modules are skipped.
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

/// Erases `op`. If it is on tensors, the leading `outputs` replace its results.
void replaceWithOutputs(Operation *op, ValueRange outputs);

/// Replaces `op`. A tensor is cast if its type differs from the result's in
/// which sizes are static.
void replaceWithCasts(ImplicitLocOpBuilder &b, Operation *op,
                      ValueRange values);

/// The array that holds the first output of `op`: its tensor result, or its
/// destination memref.
Value getOutput(Operation *op);

using ScalarBody = function_ref<Value(ImplicitLocOpBuilder &, ValueRange)>;

/// Runs `body` on an element of each input and of `output`. Loops that the
/// output's map lacks are reductions.
linalg::GenericOp buildGeneric(ImplicitLocOpBuilder &b,
                               ArrayRef<ElementInput> inputs,
                               ElementInput output, ScalarBody body);

/// Builds a `linalg.generic` with several outputs, which share one map.
linalg::GenericOp buildGeneric(
    ImplicitLocOpBuilder &b, ArrayRef<ElementInput> inputs, ValueRange outputs,
    AffineMap map,
    function_ref<SmallVector<Value>(ImplicitLocOpBuilder &, ValueRange)> body);

/// Builds an elementwise `linalg.generic`. Each input has the output's shape,
/// or rank 0.
linalg::GenericOp buildMap(ImplicitLocOpBuilder &b, ValueRange inputs,
                           Value output, ScalarBody body);

/// Builds a tensor of `sizes`. `element` takes an element's indices.
Value buildTensor(ImplicitLocOpBuilder &b, ArrayRef<OpFoldResult> sizes,
                  Type type, ScalarBody element);

/// Builds a tensor whose every element is `scalar`.
Value buildSplat(ImplicitLocOpBuilder &b, Value scalar,
                 ArrayRef<OpFoldResult> sizes = {});

/// Rewrites `op` as a `linalg.generic`, unless it is one.
linalg::GenericOp generalize(linalg::LinalgOp op);

/// Builds a temporary that is filled with `value`. Its shape is `map` applied
/// to the shape of `whole`.
Value buildFilled(ImplicitLocOpBuilder &b, Value whole, AffineMap map,
                  TypedAttr value);

linalg::LinalgOp buildZeros(ImplicitLocOpBuilder &b, Value output);

/// Writes the max magnitude of `input` to the f32 `output`. A NaN in the input
/// propagates.
Value buildAmax(ImplicitLocOpBuilder &b, Value input, Value output);

/// Converts `input` to the element type of `output`, with saturation. It is
/// first multiplied by `scale`, unless that is null.
Value buildQuantize(ImplicitLocOpBuilder &b, Value input, Value scale,
                    Value output);

} // namespace mlir::tensorcore

#endif // TENSORCORE_BUILDER_LINALG_H

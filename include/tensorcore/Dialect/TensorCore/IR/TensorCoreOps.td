//===- TensorCoreOps.td - Operations --------------------------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_IR_TENSORCOREOPS_TD
#define TENSORCORE_DIALECT_TENSORCORE_IR_TENSORCOREOPS_TD

include "mlir/Interfaces/ControlFlowInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
include "tensorcore/Dialect/TensorCore/IR/TensorCoreAttrs.td"
include "tensorcore/Dialect/TensorCore/IR/TensorCoreInterfaces.td"

def TensorCore_Shaped : AnyTypeOf<[AnyRankedTensor, AnyStridedMemRef]>;

class TensorCore_ContractionOp<string mnemonic, dag inputs, string inputFormat>
    : Op<TensorCore_Dialect, mnemonic, [
        AttrSizedOperandSegments, DestinationStyleOpInterface,
        TensorCore_ContractionOpInterface, ConditionallySpeculatable,
        MemoryEffectsOpInterface, ReifyRankedShapedTypeOpInterface]> {
  let arguments = !con(inputs, (ins
    TensorCore_Shaped:$c,
    Optional<F32>:$alpha,
    Optional<F32>:$beta,
    Variadic<TensorCore_Shaped>:$extras,
    OptionalAttr<AffineMapArrayAttr>:$extra_maps,
    UnitAttr:$transpose_a,
    UnitAttr:$transpose_b,
    OptionalAttr<TensorCore_PrecisionAttr>:$precision,
    OptionalAttr<TensorCore_ScheduleAttr>:$schedule,
    OptionalAttr<TensorCore_BoundsAttr>:$bounds
  ));
  let results = (outs Optional<AnyRankedTensor>:$result);
  let regions = (region MaxSizedRegion<1>:$epilogue);

  let assemblyFormat = "attr-dict `ins` `(` " # inputFormat # [{ `)`
    `outs` `(` $c `:` type($c) `)`
    (`alpha` `(` $alpha^ `)`)? (`beta` `(` $beta^ `)`)?
    (`extras` `(` $extras^ `:` type($extras) `)` `maps` $extra_maps)?
    (`epilogue` $epilogue^)? (`->` type($result)^)?
  }];

  let extraClassDeclaration = [{
    MutableOperandRange getDpsInitsMutable() { return getCMutable(); }

    Speculation::Speculatability getSpeculatability() {
      return getContractionSpeculatability(*this);
    }
    void getEffects(SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
      getContractionEffects(*this, effects);
    }
    LogicalResult reifyResultShapes(OpBuilder &builder,
                                    ReifiedRankedShapedTypeDims &shapes) {
      return reifyContractionShapes(*this, builder, shapes);
    }
  }];
}

def TensorCore_GemmOp : TensorCore_ContractionOp<"gemm",
    (ins TensorCore_Shaped:$a, TensorCore_Shaped:$b),
    "$a `,` $b `:` type($a) `,` type($b)"> {
  let summary = "Matrix product";
  let description = [{
    Computes `c[m, n] = sum over k of a[m, k] * b[k, n]`. With `transpose_a`,
    `a` is stored K x M. With `transpose_b`, `b` is stored N x K, as the weight
    of a linear layer is. The sum is rounded once, to the result's type. Any
    size may be dynamic, or zero.

    Dimensions before the last two are batch dimensions, matched from the right.
    Where `a` or `b` lacks one, or has a static size of 1, it is broadcast.

    Unlike `linalg.matmul`, the op overwrites `outs`. With `alpha` and `beta`,
    which are f32 values, it computes `alpha * sum + beta * c` in f32. As in
    BLAS, a term whose factor is zero counts as zero, even if it is a NaN.

    An `epilogue` replaces the rounding. Its arguments are that f32 value, an
    element of each of the `extras`, and the element that `c` held. Each of the
    `maps` takes the result's indices to those of an extra.

    Constraints:

    1. `c` has a rank from 2 to 5, and `a` and `b` from 2 to that of `c`.
    2. The arrays are all tensors or all memrefs. On tensors there is one
       result, of the type of `c`. On memrefs there is none.
    3. `a` and `b` have the same element type, f16 or bf16.
    4. The element type of `c` is f16, bf16 or f32.
    5. `a` and `b` agree on K, `c` is M x N, and all agree on batch sizes.
    6. A memref `c` is no other operand.
    7. Each map only drops and permutes dimensions, and its extra's sizes agree
       with those of `c`.
    8. An epilogue has the arguments above, holds only `arith` ops on scalars,
       and yields an element of `c`.

    ```mlir
    func.func @linear(%x: tensor<512x4096xbf16>, %w: tensor<6144x4096xbf16>)
        -> tensor<512x6144xbf16> {
      %empty = tensor.empty() : tensor<512x6144xbf16>
      %y = tensorcore.gemm {transpose_b}
             ins(%x, %w : tensor<512x4096xbf16>, tensor<6144x4096xbf16>)
             outs(%empty : tensor<512x6144xbf16>) -> tensor<512x6144xbf16>
      return %y : tensor<512x6144xbf16>
    }

    func.func @update(%a: memref<8x64x256xf16>, %b: memref<64x128xf16>,
                      %c: memref<8x256x128xf32>, %beta: f32) {
      tensorcore.gemm {transpose_a, schedule = #tensorcore.schedule<stages = 3>}
        ins(%a, %b : memref<8x64x256xf16>, memref<64x128xf16>)
        outs(%c : memref<8x256x128xf32>) beta(%beta)
      return
    }

    func.func @biased(%a: memref<?x64xf16>, %b: memref<64x128xf16>,
                      %bias: memref<128xf32>, %c: memref<?x128xf16>) {
      tensorcore.gemm ins(%a, %b : memref<?x64xf16>, memref<64x128xf16>)
        outs(%c : memref<?x128xf16>)
        extras(%bias : memref<128xf32>) maps [affine_map<(m, n) -> (n)>]
        epilogue {
        ^bb0(%sum: f32, %shift: f32, %old: f16):
          %wide = arith.addf %sum, %shift : f32
          %narrow = arith.truncf %wide : f32 to f16
          tensorcore.yield %narrow : f16
        }
      return
    }
    ```
  }];
}

def TensorCore_GroupedGemmOp : TensorCore_ContractionOp<"grouped_gemm",
    (ins TensorCore_Shaped:$a, TensorCore_Shaped:$b, TensorCore_Shaped:$groups),
    "$a `,` $b `,` $groups `:` type($a) `,` type($b) `,` type($groups)"> {
  let summary = "Matrix products of consecutive groups of rows";
  let description = [{
    The layer of a mixture of experts: the first `groups[0]` rows of `a` are
    multiplied by `b[0]`, the next `groups[1]` by `b[1]`, and so on. The sizes
    are read on the device, by the one kernel that computes all the groups.

    A group may be empty, and a negative size counts as zero. Groups end at the
    last row of `a` at the latest. Rows after the last group have a sum of zero.
    Everything else is as in `gemm`.

    Constraints, beside 2 to 8 of `gemm`:

    9. `a` and `c` are matrices, and `a` is not transposed.
    10. `b` has rank 3, and `groups` holds one i32 for each of its matrices.

    ```mlir
    func.func @experts(%x: memref<512x256xbf16>, %w: memref<8x128x256xbf16>,
                       %rows: memref<8xi32>, %y: memref<512x128xbf16>) {
      tensorcore.grouped_gemm {transpose_b}
        ins(%x, %w, %rows : memref<512x256xbf16>, memref<8x128x256xbf16>,
                            memref<8xi32>)
        outs(%y : memref<512x128xbf16>)
      return
    }
    ```
  }];
}

def TensorCore_YieldOp : Op<TensorCore_Dialect, "yield", [
    ParentOneOf<["GemmOp", "GroupedGemmOp"]>, Pure, ReturnLike, Terminator]> {
  let summary = "Gives the element that an epilogue computes";
  let arguments = (ins AnyType:$value);
  let assemblyFormat = "$value attr-dict `:` type($value)";
}

#endif // TENSORCORE_DIALECT_TENSORCORE_IR_TENSORCOREOPS_TD

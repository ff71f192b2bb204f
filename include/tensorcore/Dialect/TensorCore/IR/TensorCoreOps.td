//===- TensorCoreOps.td - Operations --------------------------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_IR_TENSORCOREOPS_TD
#define TENSORCORE_DIALECT_TENSORCORE_IR_TENSORCOREOPS_TD

include "mlir/Interfaces/ControlFlowInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
include "tensorcore/Dialect/TensorCore/IR/TensorCoreAttrs.td"
include "tensorcore/Dialect/TensorCore/IR/TensorCoreInterfaces.td"

def TensorCore_Shaped : AnyTypeOf<[AnyRankedTensor, AnyStridedMemRef]>;

class TensorCore_ContractionOp<string mnemonic, dag attributes,
    dag inputs = (ins TensorCore_Shaped:$a, TensorCore_Shaped:$b),
    string inputFormat = "$a `,` $b `:` type($a) `,` type($b)">
    : Op<TensorCore_Dialect, mnemonic, [
        AttrSizedOperandSegments, DestinationStyleOpInterface,
        TensorCore_ContractionOpInterface, ConditionallySpeculatable,
        MemoryEffectsOpInterface, ReifyRankedShapedTypeOpInterface]> {
  let arguments = !con(inputs, (ins
    TensorCore_Shaped:$c,
    Optional<F32>:$alpha,
    Optional<F32>:$beta,
    Variadic<TensorCore_Shaped>:$extras,
    OptionalAttr<AffineMapArrayAttr>:$extra_maps
  ), attributes, (ins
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

defvar kTransposes = (ins UnitAttr:$transpose_a, UnitAttr:$transpose_b);

def TensorCore_GemmOp : TensorCore_ContractionOp<"gemm", kTransposes> {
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
    kTransposes,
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

class TensorCore_ConvolutionOp<string mnemonic>
    : TensorCore_ContractionOp<mnemonic,
        (ins OptionalAttr<TensorCore_GeometryAttr>:$geometry)>;

def TensorCore_ConvOp : TensorCore_ConvolutionOp<"conv"> {
  let summary = "Convolution in one, two or three dimensions";
  let description = [{
    Takes an image `a` and a filter `b`, and gives the output `c`. Along each
    axis, tap `r` of output pixel `p` reads the image at
    `p * stride + r * dilation - padding`, and finds zero outside it. As in
    PyTorch, the filter is not flipped.

    With `groups`, the channels of the image and of the output are each cut into
    that many runs, and a run of the output reads only its own run of the image.
    A depthwise convolution has a group for each of the image's channels.

    `alpha`, `beta` and the epilogue are as in `gemm`.

    Constraints, beside 2 to 4 and 6 to 8 of `gemm`:

    11. The arrays have one rank, from 3 to 5, and each list in the `geometry`
        has two entries fewer.
    12. Only the batch and the spatial sizes of the image and the output may be
        dynamic. A dilated window spans 1 to 65536 pixels.
    13. `groups` divides both counts of channels, and the filter has the input
        channels of one group.
    14. The padded image holds a window. The output has the image's batch, the
        filter's output channels, and a pixel for each window that fits.

    ```mlir
    func.func @halve(%x: tensor<8x56x56x64xf16>, %w: tensor<128x3x3x64xf16>)
        -> tensor<8x28x28x128xf16> {
      %empty = tensor.empty() : tensor<8x28x28x128xf16>
      %y = tensorcore.conv
             {geometry = #tensorcore.geometry<strides = [2, 2], padding = [1, 1]>}
             ins(%x, %w : tensor<8x56x56x64xf16>, tensor<128x3x3x64xf16>)
             outs(%empty : tensor<8x28x28x128xf16>) -> tensor<8x28x28x128xf16>
      return %y : tensor<8x28x28x128xf16>
    }
    ```
  }];
}

def TensorCore_ConvDataGradOp : TensorCore_ConvolutionOp<"conv_data_grad"> {
  let summary = "Gradient of a convolution's image, or transposed convolution";
  let description = [{
    Takes the gradient `a` of a `conv`'s output and its filter `b`, and gives the
    gradient `c` of its image. The `geometry` and the constraints are those of
    that `conv`. A pixel that no window reads has a sum of zero.

    This is also the transposed convolution of `a`. Where a stride lets several
    sizes of image give the same output, `outs` says which is meant.

    ```mlir
    func.func @double(%x: memref<8x16x16x64xf16>, %w: memref<64x4x4x32xf16>,
                      %y: memref<8x32x32x32xf16>) {
      tensorcore.conv_data_grad
        {geometry = #tensorcore.geometry<strides = [2, 2], padding = [1, 1]>}
        ins(%x, %w : memref<8x16x16x64xf16>, memref<64x4x4x32xf16>)
        outs(%y : memref<8x32x32x32xf16>)
      return
    }
    ```
  }];
}

def TensorCore_ConvFilterGradOp : TensorCore_ConvolutionOp<"conv_filter_grad"> {
  let summary = "Gradient of a convolution's filter";
  let description = [{
    Takes the gradient `a` of a `conv`'s output and its image `b`, and gives the
    gradient `c` of its filter. The `geometry` and the constraints are those of
    that `conv`. The sum over the pixels has the same bits on every run.

    ```mlir
    func.func @learn(%dy: memref<8x28x28x128xf16>, %x: memref<8x28x28x64xf16>,
                     %dw: memref<128x3x3x64xf32>) {
      tensorcore.conv_filter_grad
        {geometry = #tensorcore.geometry<padding = [1, 1]>}
        ins(%dy, %x : memref<8x28x28x128xf16>, memref<8x28x28x64xf16>)
        outs(%dw : memref<128x3x3x64xf32>)
      return
    }
    ```
  }];
}

def TensorCore_YieldOp : Op<TensorCore_Dialect, "yield", [
    ParentOneOf<["GemmOp", "GroupedGemmOp", "ConvOp", "ConvDataGradOp",
                 "ConvFilterGradOp"]>,
    Pure, ReturnLike, Terminator]> {
  let summary = "Gives the element that an epilogue computes";
  let arguments = (ins AnyType:$value);
  let assemblyFormat = "$value attr-dict `:` type($value)";
}

#endif // TENSORCORE_DIALECT_TENSORCORE_IR_TENSORCOREOPS_TD

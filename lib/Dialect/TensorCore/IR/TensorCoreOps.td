//===- TensorCoreOps.td - Operations --------------------------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_IR_TENSORCOREOPS_TD
#define TENSORCORE_DIALECT_TENSORCORE_IR_TENSORCOREOPS_TD

include "mlir/Interfaces/ControlFlowInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
include "Dialect/TensorCore/IR/TensorCoreAttrs.td"
include "Dialect/TensorCore/IR/TensorCoreInterfaces.td"

def TensorCore_Shaped : AnyTypeOf<[AnyRankedTensor, AnyStridedMemRef]>;

def TensorCore_Scales : AnyTypeOf<[RankedTensorOf<[F32]>,
                                   StridedMemRefOf<[F32]>]>;

class TensorCore_DestinationOp<string mnemonic, list<Trait> traits = []>
    : Op<TensorCore_Dialect, mnemonic, !listconcat([DestinationStyleOpInterface,
        MemoryEffectsOpInterface, ReifyRankedShapedTypeOpInterface,
        DeclareOpInterfaceMethods<TensorCore_ExpandableOpInterface>], traits)> {
  let results = (outs Variadic<AnyRankedTensor>:$result_tensors);
  code destinationMethods = [{
    void getEffects(SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
      getDestinationEffects(*this, effects);
    }
    LogicalResult reifyResultShapes(OpBuilder &builder,
                                    ReifiedRankedShapedTypeDims &shapes) {
      return reifyDestinationShapes(*this, builder, shapes);
    }
  }];
}

class TensorCore_HasAccumulatorType<string scale>
    : OptionalTypesMatchWith<scale # " has the accumulator's type", "a", scale,
        "::mlir::tensorcore::getAccumulatorType(::mlir::getElementTypeOrSelf($_self))">;

// `attributes` may also hold operands, whose syntax is then in `format`.
class TensorCore_ContractionOp<string mnemonic, dag attributes,
    string format = "", string regionFormat = "", list<Trait> traits = [],
    dag inputs = (ins TensorCore_Shaped:$a, TensorCore_Shaped:$b),
    string inputFormat = "$a `,` $b `:` type($a) `,` type($b)">
    : TensorCore_DestinationOp<mnemonic, traits # [
        AttrSizedOperandSegments, TensorCore_ContractionOpInterface,
        ConditionallySpeculatable, TensorCore_HasAccumulatorType<"alpha">,
        TensorCore_HasAccumulatorType<"beta">]> {
  let arguments = !con(inputs, (ins
    TensorCore_Shaped:$c,
    Variadic<TensorCore_Shaped>:$also,
    Optional<TensorCore_Scales>:$amax,
    Optional<AnyTypeOf<[F32, F64, I32]>>:$alpha,
    Optional<AnyTypeOf<[F32, F64, I32]>>:$beta,
    Optional<TensorCore_Scales>:$scale_a,
    Optional<TensorCore_Scales>:$scale_b,
    Optional<TensorCore_Scales>:$scale_c,
    Variadic<TensorCore_Shaped>:$extras,
    OptionalAttr<AffineMapArrayAttr>:$extra_maps
  ), attributes, (ins
    OptionalAttr<TensorCore_PrecisionAttr>:$precision,
    OptionalAttr<TensorCore_ScheduleAttr>:$schedule,
    OptionalAttr<TensorCore_BoundsAttr>:$bounds
  ));
  let regions = (region MaxSizedRegion<1>:$epilogue);

  let assemblyFormat = "attr-dict `ins` `(` " # inputFormat # [{ `)`
    `outs` `(` $c `:` type($c) `)` (`also` `(` $also^ `:` type($also) `)`)?
    oilist(`amax` `(` $amax `:` type($amax) `)` }] # format # [{
      | `scale_a` `(` $scale_a `:` type($scale_a) `)`
      | `scale_b` `(` $scale_b `:` type($scale_b) `)`
      | `scale_c` `(` $scale_c `:` type($scale_c) `)`)
    (`alpha` `(` $alpha^ `)`)? (`beta` `(` $beta^ `)`)? }] # regionFormat # [{
    (`extras` `(` $extras^ `:` type($extras) `)` `maps` $extra_maps)?
    (`epilogue` $epilogue^)? (`->` type($result_tensors)^)?
  }];

  code ownMethods = "";
  let extraClassDeclaration = destinationMethods # ownMethods # [{
    MutableOperandRange getDpsInitsMutable() {
      return {*this, getCMutable().getOperandNumber(),
              unsigned(getAlso().size()) + (getAmax() ? 2 : 1)};
    }

    Speculation::Speculatability getSpeculatability() {
      return getContractionSpeculatability(*this);
    }
    SharedSizes getSharedSizes() { return getContractionSizes(*this); }
    OperandContents getContents(Value operand) {
      return getContractionContents(*this, operand);
    }
  }];
  let extraClassDefinition =
      "void $cppClass::expandToLinalg() { expandContraction(*this); }";
}

class TensorCore_OpWithPrologue<string mnemonic, dag attributes,
    string format = "">
    : TensorCore_ContractionOp<mnemonic, !con(attributes, (ins
        Variadic<TensorCore_Shaped>:$prologue_extras,
        OptionalAttr<AffineMapArrayAttr>:$prologue_maps,
        UnitAttr:$packed_b)), format, [{
      (`b_extras` `(` $prologue_extras^ `:` type($prologue_extras) `)`
       `maps` $prologue_maps)? (`prologue` $prologue^)? }],
      [TensorCore_PrologueOpInterface]> {
  let regions = (region MaxSizedRegion<1>:$epilogue,
                        MaxSizedRegion<1>:$prologue);
}

defvar kReorderB = "std::optional<bool> reorderB(AffineMap order);";
defvar kTransposes = (ins UnitAttr:$transpose_a, UnitAttr:$transpose_b);

def TensorCore_GemmOp : TensorCore_OpWithPrologue<"gemm",
    !con(kTransposes, (ins
      Optional<TensorCore_Shaped>:$sparse_a,
      Optional<TensorCore_Shaped>:$sparse_b,
      Optional<TensorCore_Shaped>:$paired_b,
      OptionalAttr<ConfinedAttr<DenseI64ArrayAttr,
                                [DenseArrayCount<2>]>>:$scale_blocks)), [{
      | `sparse_a` `(` $sparse_a `:` type($sparse_a) `)`
      | `sparse_b` `(` $sparse_b `:` type($sparse_b) `)`
      | `paired_b` `(` $paired_b `:` type($paired_b) `)` }]> {
  let ownMethods = kReorderB;
  let summary = "Matrix multiplication (GEMM)";
  let description = [{
    Computes `c[m, n] = sum over k of a[m, k] * b[k, n]`. With `transpose_a`,
    `a` is stored as K x M. With `transpose_b`, `b` is stored as N x K, like the
    weight of a linear layer. The accumulator is rounded once, to the element
    type of the result. Any size may be dynamic, or zero.

    Dimensions before the last two are batch dimensions, which are matched from
    the right. `a` or `b` is broadcast along a batch dimension that it lacks, or
    in which it has a static size of 1.

    The accumulator is i32 for integer operands, f64 for f64 operands, and
    otherwise f32. An integer accumulator wraps around only if the result or the
    epilogue takes it as an i32. It is exact if it is scaled or rounded to a
    float, or if the epilogue takes it as an i64. An 8-bit float result
    saturates at its largest finite value.

    Unlike `linalg.matmul`, the op overwrites `outs`. With `alpha` and `beta`,
    which have the accumulator's type, it computes
    `alpha * accumulator + beta * c`. As in BLAS, a term whose `alpha` or `beta`
    is zero counts as zero, even if it is a NaN.

    An `epilogue` region replaces the rounding. Its arguments are the value that
    would have been rounded, one element of each auxiliary input in `extras`,
    and the old element of `c`. Each of the `maps` takes the result's indices to
    the indices of one extra. The region yields the new element of `c`, and then
    one element for each auxiliary output in `also`. With
    [`index`](#tensorcoreindex), [`neighbor`](#tensorcoreneighbor) and
    [`reduce`](#tensorcorereduce), it can also read its indices and other
    elements, and write arrays of other shapes.

    A `prologue` region computes each element of the B operand, as
    dequantization does. Its arguments are the stored element of `b` and one
    element of each of the `b_extras`, such as a scale and a zero point. With
    `packed_b`, `b` holds int4 codes in the layout of `pack`, and the stored
    element is an i8 from 0 to 15.

    `scale_a` and `scale_b` multiply their operands, and make the scaled
    accumulator an f32 for every operand type. All matrices of a batch share the
    scales. The rank of a scale array gives its granularity:

    - Rank 0 holds one scale for the whole operand.
    - Rank 1 holds one scale for each row of the result (`scale_a`), or for each
      column (`scale_b`).
    - Rank 2 holds one scale for each block of 128 elements along K. K is its
      last dimension, whatever the transposes. `scale_blocks` gives a block's
      extent along M and along N, each of which is 1 or 128. The default is
      `array<i64: 1, 128>`.

    `scale_c` multiplies the value just before it is rounded. `amax` is a second
    destination, which receives the max magnitude of the values before
    `scale_c`. With either of the two, an epilogue yields the value as an f32,
    and the op rounds it.

    `sparse_a` or `sparse_b` holds the 2:4 sparsity metadata that `compress`
    returns as `positions`, and the matching operand then holds the compressed
    values. Metadata that `compress` cannot produce makes the call
    [fail](functions.md#failures-on-the-device).

    `paired_b` is the second weight of a gated (dual) GEMM, as in SwiGLU. The
    epilogue takes the accumulator of `a` times `paired_b` right after the first
    accumulator.

    Constraints:

    1. `c` has a rank from 2 to 5. `a` and `b` each have a rank from 2 to the
       rank of `c`.
    2. The arrays are all tensors or all memrefs. On tensors, the op has a
       result for each destination, of the same type. On memrefs, it has no
       results.
    3. `a` and `b` are both f16, bf16, f32 or f64; or any mix of f8E4M3FN and
       f8E5M2; or any mix of i8 and ui8. A `precision` must suit their type.
    4. `c` holds one of those float types or, for integer operands, i32. With an
       epilogue, it may hold i8, ui8 or i32 whatever the operands are. Integer
       operands take `alpha` and `beta` only with an i32 result.
    5. `a` and `b` agree on K, `c` is M x N, and all three agree on the batch
       sizes.
    6. A memref `c` is not also another operand of the op.
    7. Each map only drops and permutes dimensions, and the sizes of its extra
       agree with those of `c`. In a `gemm`, an index may also be 0,
       `d floordiv x`, `d mod y` or `(d floordiv x) mod y`, if the extra has the
       static size that the index covers.
    8. An epilogue has the arguments described above, holds only `arith` and
       `math` ops on scalars, and yields an element of `c`. In a `gemm`, it may
       also hold `index`, `neighbor`, `reduce` and `cf.assert`. It may take the
       accumulator as an i64 only if the op has no `alpha`, `beta`, `scale_a`,
       `scale_b` or `paired_b`.
    15. Scales and `amax` hold f32 and have the sizes described above. They are
        not allowed with f64 operands or with an integer result. Block scales
        need 8-bit float operands in a `gemm`. An op with `amax` does not read
        `c`.
    16. At most one operand is sparse. That operand is a static matrix with K
        last, K is static, and the op has no block scales.
    20. Each array in `also` has the shape of `c`, and an element type that `c`
        could have and that is no wider than that of `c`. `also` needs an
        epilogue, and excludes `amax` and `scale_c`. `index` and `reduce`
        describe the arrays that may have other shapes.
    21. A prologue is a scalar region as in constraint 8, which yields the
        element type of `a`. With a prologue, `b` is static and may have any
        element type, and the op has no sparse operand and no block scales. Each
        index of a prologue's extra is an index of `b`, or a `floordiv` of one.
        `packed_b` needs `transpose_b`, or in a `conv` an `ohwi` filter.
    28. `paired_b` has the shape and the element type of `b`. It needs an
        epilogue, and excludes `alpha`, `beta`, scales, `amax`, sparse operands
        and a prologue.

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

    func.func @gated(%a: memref<256x64xf16>, %gate: memref<512x64xf16>,
                     %up: memref<512x64xf16>, %c: memref<256x512xf16>) {
      tensorcore.gemm {transpose_b}
        ins(%a, %gate : memref<256x64xf16>, memref<512x64xf16>)
        outs(%c : memref<256x512xf16>) paired_b(%up : memref<512x64xf16>)
        epilogue {
        ^bb0(%first: f32, %second: f32, %old: f16):
          %wide = arith.mulf %first, %second : f32
          %narrow = arith.truncf %wide : f32 to f16
          tensorcore.yield %narrow : f16
        }
      return
    }

    func.func @int4(%a: memref<?x256xf16>, %b: memref<64x32xi32>,
                    %scales: memref<64x2xf16>, %c: memref<?x64xf16>) {
      tensorcore.gemm {transpose_b, packed_b}
        ins(%a, %b : memref<?x256xf16>, memref<64x32xi32>)
        outs(%c : memref<?x64xf16>)
        b_extras(%scales : memref<64x2xf16>)
        maps [affine_map<(n, k) -> (n, k floordiv 128)>]
        prologue {
        ^bb0(%code: i8, %scale: f16):
          %real = arith.uitofp %code : i8 to f16
          %weight = arith.mulf %real, %scale : f16
          tensorcore.yield %weight : f16
        }
      return
    }

    func.func @scaled(%a: memref<256x512xf8E4M3FN>, %b: memref<384x512xf8E4M3FN>,
                      %sa: memref<256x4xf32>, %sb: memref<3x4xf32>,
                      %sc: memref<f32>, %c: memref<256x384xf8E4M3FN>,
                      %amax: memref<f32>) {
      tensorcore.gemm {transpose_b}
        ins(%a, %b : memref<256x512xf8E4M3FN>, memref<384x512xf8E4M3FN>)
        outs(%c : memref<256x384xf8E4M3FN>) amax(%amax : memref<f32>)
        scale_a(%sa : memref<256x4xf32>) scale_b(%sb : memref<3x4xf32>)
        scale_c(%sc : memref<f32>)
      return
    }
    ```
  }];
}

def TensorCore_GroupedGemmOp : TensorCore_ContractionOp<"grouped_gemm",
    kTransposes, "", "", [],
    (ins TensorCore_Shaped:$a, TensorCore_Shaped:$b, TensorCore_Shaped:$groups),
    "$a `,` $b `,` $groups `:` type($a) `,` type($b) `,` type($groups)"> {
  let summary = "GEMMs on consecutive groups of rows";
  let description = [{
    Computes a layer of a mixture of experts. The first `groups[0]` rows of `a`
    are multiplied by `b[0]`, the next `groups[1]` rows by `b[1]`, and so on.
    One kernel computes all the groups, and reads their sizes on the device.

    A group may be empty, and rows after the last group have an accumulator of
    zero. A negative size, or sizes that add up to more than the rows of `a`,
    make the call [fail](functions.md#failures-on-the-device).

    Everything else is as in `gemm`.

    Constraints, in addition to 2 to 8, 15 and 20 of `gemm`:

    9. `a` and `c` are matrices, and `a` is not transposed.
    10. `b` has rank 3, and `groups` holds one i32 for each matrix of `b`.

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

defvar kGeometry = (ins OptionalAttr<TensorCore_GeometryAttr>:$geometry);

defvar kConvolutionMethods = [{
  bool writesAnyOrder() { return true; }
  bool takesMatrices() { return false; }
  bool isDepthwise() { return isDepthwiseConvolution(*this); }
}];
defvar kGradientMethods =
    kConvolutionMethods # "bool hasGradientA() { return true; }";

def TensorCore_ConvOp : TensorCore_OpWithPrologue<"conv", kGeometry> {
  let ownMethods = !strconcat(kConvolutionMethods, kReorderB);
  let summary = "Convolution in one, two or three dimensions";
  let description = [{
    Convolves the image `a` with the filter `b`, and writes the output `c`.
    Along each spatial axis, tap `r` of output pixel `p` reads the image at
    `p * stride + r * dilation - padding`. Positions outside the image read as
    zero. As in PyTorch, the filter is not flipped.

    With `groups`, the channels of the image and of the output are each divided
    into that many consecutive groups, and each group of the output reads only
    the matching group of the image. A depthwise convolution has one group for
    each channel of the image.

    The types, `alpha`, `beta`, the prologue, the epilogue and `amax` are as in
    `gemm`. Scales have rank 0, except that `scale_b` may instead hold one scale
    for each output channel.

    Constraints, in addition to 2 to 4, 6 to 8, 15, 20 and 21 of `gemm`:

    11. The arrays all have the same rank, from 3 to 5. Each list in the
        `geometry` has one entry for each spatial axis, which is two fewer than
        the rank.
    12. Only the batch and the spatial sizes of the image and the output may be
        dynamic. A dilated window spans 1 to 65536 pixels.
    13. `groups` divides the numbers of input and of output channels, and the
        filter has the input channels of one group.
    14. The padded image is large enough for one window. The output has the
        image's batch size, the filter's output channels, and one pixel for each
        window that fits.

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

def TensorCore_ConvDataGradOp
    : TensorCore_ContractionOp<"conv_data_grad", kGeometry> {
  let ownMethods = kGradientMethods;
  let summary = "Gradient of a convolution's image, or transposed convolution";
  let description = [{
    Computes the data gradient (dgrad) of a `conv`. `a` is the gradient of that
    convolution's output, `b` is its filter, and `c` receives the gradient of
    its image. The `geometry` and the constraints are those of the `conv`, but
    there is no prologue. A pixel that no window reads has an accumulator of
    zero, and no pixel depends on a tap that never reads it.

    The op is also the transposed convolution of `a`. With a stride, several
    image sizes can give the same output size, and the shape of `outs` says
    which one is meant.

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

def TensorCore_ConvFilterGradOp
    : TensorCore_ContractionOp<"conv_filter_grad", kGeometry> {
  let ownMethods = kGradientMethods;
  let summary = "Gradient of a convolution's filter";
  let description = [{
    Computes the filter gradient (wgrad) of a `conv`. `a` is the gradient of
    that convolution's output, `b` is its image, and `c` receives the gradient
    of its filter. The `geometry` and the constraints are those of the `conv`.
    The reduction over the pixels is deterministic: it gives the same bits on
    every run.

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

class TensorCore_UnaryOp<string mnemonic> : TensorCore_DestinationOp<mnemonic> {
  let arguments = (ins TensorCore_Shaped:$input, TensorCore_Shaped:$output);
  let assemblyFormat = [{
    attr-dict `ins` `(` $input `:` type($input) `)`
    `outs` `(` $output `:` type($output) `)` (`->` type($result_tensors)^)?
  }];
  let extraClassDeclaration = destinationMethods # [{
    MutableOperandRange getDpsInitsMutable() { return getOutputMutable(); }
  }];
  let hasVerifier = 1;
}

def TensorCore_PackOp : TensorCore_UnaryOp<"pack"> {
  let summary = "Packs 4-bit weights";
  let description = [{
    Packs int4 codes, eight to an i32 word. A code outside the range from 0 to
    15 makes the call [fail](functions.md#failures-on-the-device). Code `k` of a
    row is stored in word `k / 32 * 4 + k % 8 / 2`, starting at bit
    `k % 32 / 8 * 4 + k % 2 * 16`. The layout is the same for every chip and
    every M, so packed weights may be saved and reused.

    Constraints, in addition to 2 of `gemm`:

    22. The codes are a static array of i8, whose row length is a multiple
        of 32. The words have the same shape, except that their rows are an
        eighth as long.

    ```mlir
    func.func @once(%codes: memref<64x256xi8>, %words: memref<64x32xi32>) {
      tensorcore.pack ins(%codes : memref<64x256xi8>)
        outs(%words : memref<64x32xi32>)
      return
    }
    ```
  }];
}

def TensorCore_UnpackOp : TensorCore_UnaryOp<"unpack"> {
  let summary = "Unpacks 4-bit weights";
  let description = [{
    The op is the inverse of `pack`, and has the same constraints. Each code
    that it returns is from 0 to 15.

    If elementwise ops compute the `b` of a `gemm` or a `conv` from the codes,
    those ops and the `unpack` all fuse into its prologue, and the unpacked
    codes are never written to memory.

    ```mlir
    func.func @codes(%words: tensor<64x32xi32>) -> tensor<64x256xi8> {
      %empty = tensor.empty() : tensor<64x256xi8>
      %codes = tensorcore.unpack ins(%words : tensor<64x32xi32>)
        outs(%empty : tensor<64x256xi8>) -> tensor<64x256xi8>
      return %codes : tensor<64x256xi8>
    }
    ```
  }];
}

def TensorCore_PruneOp : TensorCore_UnaryOp<"prune"> {
  let summary = "Makes a matrix 2:4 sparse";
  let description = [{
    In each group of four elements along a row, the op keeps the two with the
    largest magnitude and sets the others to zero. Among equal magnitudes the
    earlier element is kept, and a NaN counts as larger than any number.

    Constraints, in addition to 2 of `gemm`:

    17. `input` is a static matrix of a 16-bit or 8-bit type that `gemm` takes,
        and its row length is a multiple of 4.
    18. `output` has the shape and the element type of `input`, and is a
        different array.

    ```mlir
    func.func @thin(%w: memref<128x256xf16>, %pruned: memref<128x256xf16>) {
      tensorcore.prune ins(%w : memref<128x256xf16>)
        outs(%pruned : memref<128x256xf16>)
      return
    }
    ```
  }];
}

def TensorCore_CompressOp : TensorCore_DestinationOp<"compress"> {
  let summary = "Compresses a 2:4 sparse matrix for `gemm`";
  let description = [{
    From each group of four elements along a row, the op writes two elements to
    `values`, and the sparsity metadata that locates them to `positions`. Both
    layouts are the same for every chip, so they may be saved and reused.

    A group with more than two nonzero elements is an error, whose message gives
    the first such group. To find that out, the call waits for the GPU, so it
    cannot be captured in a CUDA graph. It does not wait if the matrix is a
    constant, or a temporary that `prune` wrote.

    Constraints, in addition to 2 of `gemm` and 17 of `prune`:

    19. For an R x K `input`, `values` is R x K/2 with the same element type,
        and `positions` is ceil(K/64) x ceil(R/16) x 32 of i32.

    ```mlir
    func.func @layer(%x: tensor<64x256xf16>, %w: tensor<128x256xf16>)
        -> tensor<64x128xf16> {
      %0 = tensor.empty() : tensor<128x128xf16>
      %1 = tensor.empty() : tensor<4x8x32xi32>
      %values, %positions = tensorcore.compress ins(%w : tensor<128x256xf16>)
        outs(%0, %1 : tensor<128x128xf16>, tensor<4x8x32xi32>)
        -> tensor<128x128xf16>, tensor<4x8x32xi32>
      %2 = tensor.empty() : tensor<64x128xf16>
      %y = tensorcore.gemm {transpose_b}
        ins(%x, %values : tensor<64x256xf16>, tensor<128x128xf16>)
        outs(%2 : tensor<64x128xf16>) sparse_b(%positions : tensor<4x8x32xi32>)
        -> tensor<64x128xf16>
      return %y : tensor<64x128xf16>
    }
    ```
  }];
  let arguments = (ins TensorCore_Shaped:$input, TensorCore_Shaped:$values,
                       TensorCore_Shaped:$positions);
  let assemblyFormat = [{
    attr-dict `ins` `(` $input `:` type($input) `)`
    `outs` `(` $values `,` $positions `:` type($values) `,` type($positions) `)`
    (`->` type($result_tensors)^)?
  }];
  let extraClassDeclaration = destinationMethods # [{
    MutableOperandRange getDpsInitsMutable() { return {*this, 1, 2}; }
  }];
  let hasVerifier = 1;
}

include "Dialect/TensorCore/IR/AttentionOps.td"

def TensorCore_YieldOp : Op<TensorCore_Dialect, "yield", [
    PredOpTrait<"its parent is an op of the dialect",
                CPred<"isa_and_present<ScheduledOp>($_op.getParentOp())">>,
    Pure, ReturnLike, Terminator]> {
  let summary = "Returns the elements that a scalar region computes";
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "$values attr-dict `:` type($values)";
}

#endif // TENSORCORE_DIALECT_TENSORCORE_IR_TENSORCOREOPS_TD

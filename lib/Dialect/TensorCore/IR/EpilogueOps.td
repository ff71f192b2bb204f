//===- EpilogueOps.td - Ops inside an epilogue ----------------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_IR_EPILOGUEOPS_TD
#define TENSORCORE_DIALECT_TENSORCORE_IR_EPILOGUEOPS_TD

include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
include "Dialect/TensorCore/IR/EpilogueEnums.td"
include "Dialect/TensorCore/IR/TensorCoreAttrs.td"

class TensorCore_EpilogueOp<string mnemonic, list<string> parents = ["GemmOp"]>
    : Op<TensorCore_Dialect, mnemonic, [ParentOneOf<parents>, Pure]> {
  let hasVerifier = 1;
}

def TensorCore_IndexOp : TensorCore_EpilogueOp<"index"> {
  let summary = "One index of the element that an epilogue computes";
  let description = [{
    Gives the element's index along dimension `dim` of the result, as
    `linalg.index` does.

    An epilogue may also yield indices, after its elements. The last array of
    `also` may then have any shape, as a KV cache does. Its element is stored at
    those indices, and the rest of the array keeps its contents. An element
    whose indices are out of range is skipped. No two elements may have the same
    indices. A `cf.assert` in the epilogue makes the call
    [fail](functions.md#failures-on-the-device).

    Constraints:

    41. The op is in the epilogue of a `gemm`, as a `neighbor` is.
    42. `dim` is less than the rank of the result.
    43. An epilogue that yields indices yields one for each dimension of the
        last array of `also`. They depend on no accumulator, `neighbor` or
        `reduce`, and not on the old element of `c`.

    ```mlir
    func.func @append(%x: memref<4x256xf16>, %w: memref<64x256xf16>,
                      %lengths: memref<4xi32>, %v: memref<4x64xf16>,
                      %cache: memref<4x512x64xf16>) {
      tensorcore.gemm {transpose_b}
        ins(%x, %w : memref<4x256xf16>, memref<64x256xf16>)
        outs(%v : memref<4x64xf16>) also(%cache : memref<4x512x64xf16>)
        extras(%lengths : memref<4xi32>) maps [affine_map<(m, n) -> (m)>]
        epilogue {
        ^bb0(%sum: f32, %length: i32, %old: f16):
          %value = arith.truncf %sum : f32 to f16
          %m = tensorcore.index 0
          %n = tensorcore.index 1
          %slot = arith.index_cast %length : i32 to index
          tensorcore.yield %value, %value, %m, %slot, %n
            : f16, f16, index, index, index
        }
      return
    }
    ```
  }];
  let arguments = (ins I64Attr:$dim);
  let results = (outs Index:$result);
  let assemblyFormat = "$dim attr-dict";
}

def TensorCore_NeighborOp : TensorCore_EpilogueOp<"neighbor"> {
  let summary = "An epilogue's value in a neighboring column";
  let description = [{
    Divides each row of the result into runs of `2 * distance` columns, and
    gives what `input` is at the same place in the other half of the element's
    run. For RoPE, the distance is half of a head, or 1 if pairs are
    interleaved.

    A kernel for an op with a `neighbor` or a `reduce` has no `swap`, does not
    split K, and gives each warp whole runs and blocks. If there is no such
    kernel, or the op is sparse or has a prologue, the epilogue runs as SIMT
    kernels.

    Constraints, in addition to 41 of `index`:

    44. `distance` is 1, 2, 4, or a multiple of 8 up to 128. N is a static
        multiple of `2 * distance`.
    45. The contraction has no `amax` and no `scale_c`.

    ```mlir
    func.func @rope(%x: memref<8x256xf16>, %w: memref<512x256xf16>,
                    %cos: memref<8x64xf32>, %signed_sin: memref<8x64xf32>,
                    %q: memref<8x512xf16>) {
      tensorcore.gemm {transpose_b}
        ins(%x, %w : memref<8x256xf16>, memref<512x256xf16>)
        outs(%q : memref<8x512xf16>)
        extras(%cos, %signed_sin : memref<8x64xf32>, memref<8x64xf32>)
        maps [affine_map<(m, n) -> (m, n mod 64)>,
              affine_map<(m, n) -> (m, n mod 64)>]
        epilogue {
        ^bb0(%own: f32, %c: f32, %s: f32, %old: f16):
          %other = tensorcore.neighbor %own by 32
          %first = arith.mulf %own, %c : f32
          %wide = math.fma %other, %s, %first : f32
          %narrow = arith.truncf %wide : f32 to f16
          tensorcore.yield %narrow : f16
        }
      return
    }
    ```
  }];
  let arguments = (ins F32:$input, I64Attr:$distance);
  let results = (outs F32:$result);
  let assemblyFormat = "$input `by` $distance attr-dict";
}

def TensorCore_ReduceOp : TensorCore_EpilogueOp<
    "reduce", ["GemmOp", "ConvOp", "ConvDataGradOp"]> {
  let summary = "An epilogue's value, reduced over a block of the result";
  let description = [{
    Divides each matrix of the result into blocks of `rows` x `columns`, and
    gives the `sum`, the `max` or the `min` of `input` over the element's block.
    A block at an edge has fewer elements. A NaN propagates. The terms are
    combined in a fixed order, with no atomics.

    If the epilogue yields the op's result for an array of `also`, that array
    may have one element for each block. A small second reduction then gives the
    sums of whole rows or columns, or an amax.

    The result of a `conv` or a `conv_data_grad` counts as one matrix. Its last
    dimension has the columns, and the others have the rows, in row-major order.
    So 4x7x7x64 elements have 1x1x13x64 blocks. The convolution's own kernel
    reduces them if its channels are last, unless it is depthwise or a strided
    gradient.

    Constraints, in addition to 45 of `neighbor`:

    46. The op is in an epilogue. `rows` is 1 or 16, and `columns` is 1, or a
        multiple of 8 up to 256. In a convolution they are 16 and 1, and the
        result's sizes are static.
    47. An array of blocks holds f32. Along a dimension in which a block has
        several elements, its size and that of the result are static.

    ```mlir
    func.func @column_sums(%x: memref<100x256xf16>, %w: memref<256x512xf16>,
                           %y: memref<100x512xf32>, %sums: memref<7x512xf32>) {
      tensorcore.gemm ins(%x, %w : memref<100x256xf16>, memref<256x512xf16>)
        outs(%y : memref<100x512xf32>) also(%sums : memref<7x512xf32>)
        epilogue {
        ^bb0(%own: f32, %old: f32):
          %total = tensorcore.reduce sum %own over [16, 1]
          tensorcore.yield %own, %total : f32, f32
        }
      return
    }
    ```
  }];
  let arguments = (ins TensorCore_ReduceKind:$kind, F32:$input, I64Attr:$rows,
                       I64Attr:$columns);
  let results = (outs F32:$result);
  let assemblyFormat =
      "$kind $input `over` ` ` `[` $rows `,` $columns `]` attr-dict";
  let extraClassDeclaration = [{
    Coord getBlock() { return {int64_t(getRows()), int64_t(getColumns())}; }
    bool reducesRowsOnly() { return getRows() > 1 && getColumns() == 1; }

    /// Emits the value that changes no total.
    Value getNeutral(ImplicitLocOpBuilder &b);
    Value combine(ImplicitLocOpBuilder &b, Value x, Value y);
  }];
}

#endif // TENSORCORE_DIALECT_TENSORCORE_IR_EPILOGUEOPS_TD

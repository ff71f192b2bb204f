//===- TensorCoreOps.td - Operations --------------------------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_IR_TENSORCOREOPS_TD
#define TENSORCORE_DIALECT_TENSORCORE_IR_TENSORCOREOPS_TD

include "mlir/Interfaces/DestinationStyleOpInterface.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
include "tensorcore/Dialect/TensorCore/IR/TensorCoreAttrs.td"

def TensorCore_Shaped : AnyTypeOf<[AnyRankedTensor, AnyStridedMemRef]>;

def TensorCore_GemmOp : Op<TensorCore_Dialect, "gemm", [
    DestinationStyleOpInterface,
    DeclareOpInterfaceMethods<ConditionallySpeculatable>,
    DeclareOpInterfaceMethods<MemoryEffectsOpInterface>,
    DeclareOpInterfaceMethods<ReifyRankedShapedTypeOpInterface,
                              ["reifyResultShapes"]>]> {
  let summary = "Matrix product";
  let description = [{
    Computes `c[m, n] = sum over k of a[m, k] * b[k, n]`. With `transpose_a`,
    `a` is stored K x M. With `transpose_b`, `b` is stored N x K, as the weight
    of a linear layer is. The sum is rounded once, to the result's type.

    Unlike `linalg.matmul`, the op overwrites `outs` and never reads it.

    Constraints:

    1. The operands have rank 2.
    2. They are all tensors or all memrefs. On tensors there is one result, of
       the type of `c`. On memrefs there is none.
    3. `a` and `b` have the same element type, f16 or bf16.
    4. The element type of `c` is f16, bf16 or f32.
    5. `a` and `b` agree on K, and `c` is M x N.
    6. A memref `c` is neither `a` nor `b`.

    ```mlir
    func.func @linear(%x: tensor<512x4096xbf16>, %w: tensor<6144x4096xbf16>)
        -> tensor<512x6144xbf16> {
      %empty = tensor.empty() : tensor<512x6144xbf16>
      %y = tensorcore.gemm {transpose_b}
             ins(%x, %w : tensor<512x4096xbf16>, tensor<6144x4096xbf16>)
             outs(%empty : tensor<512x6144xbf16>) -> tensor<512x6144xbf16>
      return %y : tensor<512x6144xbf16>
    }

    func.func @pinned(%a: memref<64x256xf16>, %b: memref<64x128xf16>,
                      %c: memref<256x128xf32, strided<[512, 1]>>) {
      tensorcore.gemm {transpose_a, schedule = #tensorcore.schedule<stages = 3>}
        ins(%a, %b : memref<64x256xf16>, memref<64x128xf16>)
        outs(%c : memref<256x128xf32, strided<[512, 1]>>)
      return
    }
    ```
  }];

  let arguments = (ins
    TensorCore_Shaped:$a,
    TensorCore_Shaped:$b,
    TensorCore_Shaped:$c,
    UnitAttr:$transpose_a,
    UnitAttr:$transpose_b,
    OptionalAttr<TensorCore_PrecisionAttr>:$precision,
    OptionalAttr<TensorCore_ScheduleAttr>:$schedule
  );
  let results = (outs Optional<AnyRankedTensor>:$result);

  let assemblyFormat = [{
    attr-dict `ins` `(` $a `,` $b `:` type($a) `,` type($b) `)`
    `outs` `(` $c `:` type($c) `)` (`->` type($result)^)?
  }];
  let hasVerifier = 1;

  let extraClassDeclaration = [{
    MutableOperandRange getDpsInitsMutable() { return getCMutable(); }

    /// The sizes of the product, each of which may be dynamic.
    int64_t getM();
    int64_t getN();
    int64_t getK();

    /// Maps from (m, n, k) to the indices of `a`, `b` and `c`.
    SmallVector<AffineMap> getIndexingMaps();
  }];
}

#endif // TENSORCORE_DIALECT_TENSORCORE_IR_TENSORCOREOPS_TD

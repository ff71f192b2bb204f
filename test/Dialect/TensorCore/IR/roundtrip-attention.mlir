// RUN: tc-opt %s | tc-opt --mlir-print-local-scope | FileCheck %s
// RUN: tc-opt %s --mlir-print-op-generic | tc-opt --mlir-print-local-scope | FileCheck %s
// RUN: tc-opt %s --emit-bytecode | tc-opt --mlir-print-local-scope | FileCheck %s

!q = tensor<1x8x?x64xbf16>
!kv = tensor<1x2x?x64xbf16>

// CHECK-LABEL: @packed
// CHECK: query_offsets(%arg2 : tensor<?xi32>) key_offsets(%arg3 : tensor<?xi32>) max_queries(%arg4) -> tensor<1x8x?x64xbf16>
func.func @packed(%q: !q, %k: !kv, %queries: tensor<?xi32>, %keys: tensor<?xi32>, %longest: index) -> !q {
  %o = tensorcore.attention ins(%q, %k, %k : !q, !kv, !kv) outs(%q : !q)
    max_queries(%longest) key_offsets(%keys : tensor<?xi32>) query_offsets(%queries : tensor<?xi32>) -> !q
  return %o : !q
}

!step = memref<3x8x1x64xf16>
!pages = memref<?x2x16x64xf8E4M3FN>

// CHECK-LABEL: @paged
// CHECK: key_lengths(%arg4 : memref<3xi32>) page_table(%arg5 : memref<3x?xi32>)
// CHECK-SAME: key_scales(%arg6 : memref<3x2xf32>) value_scales(%arg7 : memref<1x1xf32>) sinks(%arg8 : memref<8xbf16>){{$}}
func.func @paged(%q: !step, %k: !pages, %v: !pages, %o: !step, %lengths: memref<3xi32>, %table: memref<3x?xi32>,
    %of_keys: memref<3x2xf32>, %of_values: memref<1x1xf32>, %sinks: memref<8xbf16>) {
  tensorcore.attention ins(%q, %k, %v : !step, !pages, !pages) outs(%o : !step)
    sinks(%sinks : memref<8xbf16>) value_scales(%of_values : memref<1x1xf32>) key_scales(%of_keys : memref<3x2xf32>)
    page_table(%table : memref<3x?xi32>) key_lengths(%lengths : memref<3xi32>)
  return
}

!latent = memref<1x1x?x576xbf16>

// The widest heads, with the values in the first channels of the keys.
// CHECK-LABEL: @latent
// CHECK: ins(%arg0, %arg1, %arg1 : {{.*}}x576xbf16>) outs(%arg2 : memref<1x16x1x512xbf16>){{$}}
func.func @latent(%q: memref<1x16x1x576xbf16>, %cache: !latent, %o: memref<1x16x1x512xbf16>) {
  tensorcore.attention ins(%q, %cache, %cache : memref<1x16x1x576xbf16>, !latent, !latent) outs(%o : memref<1x16x1x512xbf16>)
  return
}

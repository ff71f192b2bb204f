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
// CHECK: page_table(%arg5 : memref<3x?xi32>) key_scales(%arg6 : memref<3x2xf32>) value_scales(%arg7 : memref<1x1xf32>)
// CHECK-SAME: key_lengths(%arg4 : memref<3xi32>) sinks(%arg8 : memref<8xbf16>){{$}}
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

// CHECK-LABEL: @dropout
// CHECK: scale(%arg2) dropout(%arg3, %arg4 : tensor<i64>) -> tensor<1x8x?x64xbf16>
func.func @dropout(%q: !q, %k: !kv, %scale: f32, %rate: f32, %seed: tensor<i64>) -> !q {
  %o = tensorcore.attention ins(%q, %k, %k : !q, !kv, !kv) outs(%q : !q) scale(%scale) dropout(%rate, %seed : tensor<i64>) -> !q
  return %o : !q
}

!lse = tensor<1x8x?xf32>
!scores = tensor<1x8x?x?xf32>

// CHECK-LABEL: @gradient
// CHECK: tensorcore.attention_grad causal lower_right window 9 ins(%arg0, %arg1, %arg2 :
// CHECK-SAME: forward(%arg3, %arg4 : tensor<1x8x?x64xbf16>, tensor<1x8x?xf32>) output_grad(%arg5 : tensor<1x8x?x64xbf16>)
// CHECK-SAME: outs(%arg0, %arg1, %arg2 : {{.*}}) bias_grad(%arg8 : tensor<1x8x?x?xf32>) lse_grad(%arg6 : tensor<1x8x?xf32>)
// CHECK-SAME: bias(%arg7 : tensor<1x1x1x?xf16>) dropout(%arg9, %arg10 : tensor<i64>)
// CHECK-SAME: -> tensor<1x8x?x64xbf16>, tensor<1x2x?x64xbf16>, tensor<1x2x?x64xbf16>, tensor<1x8x?x?xf32>
func.func @gradient(%q: !q, %k: !kv, %v: !kv, %o: !q, %lse: !lse, %do: !q, %dlse: !lse, %bias: tensor<1x1x1x?xf16>,
    %dbias: !scores, %rate: f32, %seed: tensor<i64>) -> (!q, !kv, !kv, !scores) {
  %0:4 = tensorcore.attention_grad causal lower_right window 9 ins(%q, %k, %v : !q, !kv, !kv)
    forward(%o, %lse : !q, !lse) output_grad(%do : !q) outs(%q, %k, %v : !q, !kv, !kv)
    bias(%bias : tensor<1x1x1x?xf16>) lse_grad(%dlse : !lse) bias_grad(%dbias : !scores)
    dropout(%rate, %seed : tensor<i64>) -> !q, !kv, !kv, !scores
  return %0#0, %0#1, %0#2, %0#3 : !q, !kv, !kv, !scores
}

!rows = memref<1x2x?x256xf16>
!sums = memref<1x2x?x256xf32>

// A sine has no known derivative, but neither of these varies smoothly with the score.
// CHECK-LABEL: @packed_gradient
// CHECK: query_offsets(%arg5 : memref<?xi32>) key_offsets(%arg5 : memref<?xi32>) sinks(%arg6 : memref<2xf32>) max_queries(%arg7)
// CHECK-SAME: extras(%arg6 : memref<2xf32>) maps [affine_map<(d0, d1, d2, d3) -> (d1)>] scores {
// CHECK-COUNT-2: math.sin
func.func @packed_gradient(%x: !rows, %lse: memref<1x2x?xf32>, %dq: !sums, %dk: !sums, %dv: !sums,
    %offsets: memref<?xi32>, %heads: memref<2xf32>, %longest: index) {
  tensorcore.attention_grad ins(%x, %x, %x : !rows, !rows, !rows) forward(%x, %lse : !rows, memref<1x2x?xf32>)
    output_grad(%x : !rows) outs(%dq, %dk, %dv : !sums, !sums, !sums) max_queries(%longest) sinks(%heads : memref<2xf32>)
    key_offsets(%offsets : memref<?xi32>) query_offsets(%offsets : memref<?xi32>)
    extras(%heads : memref<2xf32>) maps [affine_map<(b, h, q, k) -> (h)>]
    scores {
    ^bb0(%score: f32, %batch: index, %head: index, %query: index, %key: index, %angle: f32):
      %factor = math.sin %angle : f32
      %step = math.floor %score : f32
      %shift = math.sin %step : f32
      %edited = math.fma %score, %factor, %shift : f32
      tensorcore.yield %edited : f32
    }
  return
}

// DEFINE: %{chip} = sm_90a
// DEFINE: %{pair} = tc-opt %s --tensorcore-set-target=chip=%{chip} \
// DEFINE:   --tensorcore-resolve-precision --tensorcore-pair-products
// RUN: %{pair} | FileCheck %s
// RUN: %{pair} --tensorcore-to-linalg | FileCheck %s --check-prefix=LINALG

// REDEFINE: %{chip} = sm_80
// RUN: %{pair} | FileCheck %s --check-prefix=APART

// APART: func.func
// APART-NOT: paired_b

!x = memref<512x64xf16>
!w = memref<2048x64xf16>
!y = memref<512x2048xf16>

// CHECK-LABEL: @gate
// CHECK-NOT: memref.alloc
// CHECK: tensorcore.gemm {{.*}} ins(%arg0, %arg2 : {{.*}}) outs(%arg4 : {{.*}}) paired_b(%arg1 : {{.*}}) extras(%arg3 :
// CHECK-NEXT: ^bb0(%[[UP:.*]]: f32, %[[GATE:.*]]: f32, %[[BIAS:.*]]: f32, %{{.*}}: f16):
// CHECK-NEXT: %[[SHIFTED:.*]] = arith.addf %[[GATE]], %[[BIAS]]
// CHECK-NEXT: %[[FIRST:.*]] = arith.truncf %[[SHIFTED]]
// CHECK-NEXT: %[[SECOND:.*]] = arith.truncf %[[UP]]
// CHECK-NEXT: arith.mulf %[[SECOND]], %[[FIRST]]
// CHECK-NOT: memref.dealloc

// LINALG-LABEL: @gate
// LINALG: ins(%arg0, %arg1 : {{.*}}) outs(%[[GATE:.*]] : memref<512x2048xf32>)
// LINALG: ins(%arg0, %arg2 : {{.*}}) outs(%[[UP:.*]] : memref<512x2048xf32>)
// LINALG: ins(%[[UP]], %[[GATE]], %arg3 : {{.*}}) outs(%arg4 :
func.func @gate(%x: !x, %g: !w, %u: !w, %bias: memref<2048xf32>, %y: !y) {
  %gate = memref.alloc() : !y
  tensorcore.gemm {transpose_b} ins(%x, %g : !x, !w) outs(%gate : !y)
    extras(%bias : memref<2048xf32>) maps [affine_map<(m, n) -> (n)>] epilogue {
  ^bb0(%acc: f32, %shift: f32, %old: f16):
    %shifted = arith.addf %acc, %shift : f32
    %narrow = arith.truncf %shifted : f32 to f16
    tensorcore.yield %narrow : f16
  }
  tensorcore.gemm {transpose_b} ins(%x, %u : !x, !w) outs(%y : !y)
    extras(%gate : !y) maps [affine_map<(m, n) -> (m, n)>] epilogue {
  ^bb0(%acc: f32, %other: f16, %old: f16):
    %narrow = arith.truncf %acc : f32 to f16
    %product = arith.mulf %narrow, %other : f16
    tensorcore.yield %product : f16
  }
  memref.dealloc %gate : !y
  return
}

!row = memref<1x2048xf16>
!tall = memref<8192x2048xf16>
!out = memref<1x8192xf16>

// One row is enough, since narrow tiles fill the card.
// CHECK-LABEL: @one_row
// CHECK: paired_b
func.func @one_row(%x: !row, %g: !tall, %u: !tall, %y: !out) {
  %gate = memref.alloc() : !out
  tensorcore.gemm {transpose_b} ins(%x, %g : !row, !tall) outs(%gate : !out)
  tensorcore.gemm {transpose_b} ins(%x, %u : !row, !tall) outs(%y : !out)
    extras(%gate : !out) maps [affine_map<(m, n) -> (m, n)>] epilogue {
  ^bb0(%acc: f32, %other: f16, %old: f16):
    %narrow = arith.truncf %acc : f32 to f16
    %product = arith.mulf %narrow, %other : f16
    tensorcore.yield %product : f16
  }
  return
}

!long = memref<136x262144xf16>
!small = memref<136x136xf16>

// With many rows, only two GEMMs have a second kernel add their many partials.
// CHECK-LABEL: @long_k
// CHECK-COUNT-2: tensorcore.gemm
func.func @long_k(%x: !long, %g: !long, %u: !long, %y: !small) {
  %gate = memref.alloc() : !small
  tensorcore.gemm {transpose_b} ins(%x, %g : !long, !long) outs(%gate : !small)
  tensorcore.gemm {transpose_b} ins(%x, %u : !long, !long) outs(%y : !small)
    extras(%gate : !small) maps [affine_map<(m, n) -> (m, n)>] epilogue {
  ^bb0(%acc: f32, %other: f16, %old: f16):
    %narrow = arith.truncf %acc : f32 to f16
    %product = arith.mulf %narrow, %other : f16
    tensorcore.yield %product : f16
  }
  return
}

// The two GEMMs share no operand.
// CHECK-LABEL: @other_input
// CHECK-COUNT-2: tensorcore.gemm
func.func @other_input(%x: !x, %g: !w, %u: !w, %y: !y, %z: !x) {
  %gate = memref.alloc() : !y
  tensorcore.gemm {transpose_b} ins(%z, %g : !x, !w) outs(%gate : !y)
  tensorcore.gemm {transpose_b} ins(%x, %u : !x, !w) outs(%y : !y)
    extras(%gate : !y) maps [affine_map<(m, n) -> (m, n)>] epilogue {
  ^bb0(%acc: f32, %other: f16, %old: f16):
    %narrow = arith.truncf %acc : f32 to f16
    %product = arith.mulf %narrow, %other : f16
    tensorcore.yield %product : f16
  }
  return
}

// Another op needs the first result.
// CHECK-LABEL: @read_again
// CHECK-COUNT-2: tensorcore.gemm
func.func @read_again(%x: !x, %g: !w, %u: !w, %y: !y, %z: !y) {
  %gate = memref.alloc() : !y
  tensorcore.gemm {transpose_b} ins(%x, %g : !x, !w) outs(%gate : !y)
  tensorcore.gemm {transpose_b} ins(%x, %u : !x, !w) outs(%y : !y)
    extras(%gate : !y) maps [affine_map<(m, n) -> (m, n)>] epilogue {
  ^bb0(%acc: f32, %other: f16, %old: f16):
    %narrow = arith.truncf %acc : f32 to f16
    %product = arith.mulf %narrow, %other : f16
    tensorcore.yield %product : f16
  }
  memref.copy %gate, %z : !y to !y
  return
}

// The first GEMM must see its weights as they were.
// CHECK-LABEL: @changed
// CHECK-COUNT-2: tensorcore.gemm
func.func @changed(%x: !x, %g: !w, %u: !w, %y: !y) {
  %gate = memref.alloc() : !y
  tensorcore.gemm {transpose_b} ins(%x, %g : !x, !w) outs(%gate : !y)
  memref.copy %u, %g : !w to !w
  tensorcore.gemm {transpose_b} ins(%x, %u : !x, !w) outs(%y : !y)
    extras(%gate : !y) maps [affine_map<(m, n) -> (m, n)>] epilogue {
  ^bb0(%acc: f32, %other: f16, %old: f16):
    %narrow = arith.truncf %acc : f32 to f16
    %product = arith.mulf %narrow, %other : f16
    tensorcore.yield %product : f16
  }
  return
}

// A pinned schedule is meant for one GEMM.
// CHECK-LABEL: @pinned
// CHECK-COUNT-2: tensorcore.gemm
func.func @pinned(%x: !x, %g: !w, %u: !w, %y: !y) {
  %gate = memref.alloc() : !y
  tensorcore.gemm {transpose_b, schedule = #tensorcore.schedule<stages = 3>} ins(%x, %g : !x, !w) outs(%gate : !y)
  tensorcore.gemm {transpose_b} ins(%x, %u : !x, !w) outs(%y : !y)
    extras(%gate : !y) maps [affine_map<(m, n) -> (m, n)>] epilogue {
  ^bb0(%acc: f32, %other: f16, %old: f16):
    %narrow = arith.truncf %acc : f32 to f16
    %product = arith.mulf %narrow, %other : f16
    tensorcore.yield %product : f16
  }
  return
}

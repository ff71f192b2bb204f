// RUN: tc-opt %s | tc-opt --mlir-print-local-scope | FileCheck %s
// RUN: tc-opt %s --mlir-print-op-generic | tc-opt --mlir-print-local-scope | FileCheck %s
// RUN: tc-opt %s --emit-bytecode | tc-opt --mlir-print-local-scope | FileCheck %s

!tile = !tc_tile.buffer<64x64xf16, swizzle 128>
!subtile = !tc_tile.buffer<16x64xf16, swizzle 128>
!pipeline = !tc_tile.pipeline<3, !tile>
!acc = !tc_tile.fragment<64x64xf32, warps [4, 1] by 4>
!result = !tc_tile.fragment<16x64xf16, warps [1, 1] by 1>

// CHECK: #tc_tile.kernel<warps = 8, cluster = 2, dependent_launch = false>
func.func @kernel(%map: !tc_tile.tensor_map<!tile>, %c: memref<64x64xf16>, %i: i32, %add: i1)
    attributes {tc_tile.kernel = #tc_tile.kernel<warps = 8, cluster = 2, dependent_launch = false>} {
  // CHECK: tc_tile.pipeline : !tc_tile.pipeline<3, {{.*}}<64x64xf16, swizzle 128>>
  %pipeline = tc_tile.pipeline : !pipeline
  // CHECK: tc_tile.alloc at 1024 : !tc_tile.array<4, {{.*}}<16x64xf16, swizzle 128>>
  %staging = tc_tile.alloc at 1024 : !tc_tile.array<4, !subtile>
  // CHECK: tc_tile.barriers arrivals 4 at 64 : !tc_tile.barriers<2>
  %barriers = tc_tile.barriers arrivals 4 at 64 : !tc_tile.barriers<2>
  // CHECK: tc_tile.sync cluster
  tc_tile.sync cluster
  // CHECK: tc_tile.warp_specialize warps [4, 4] groups [1, 1] registers [232, 40] {
  tc_tile.warp_specialize warps [4, 4] groups [1, 1] registers [232, 40] {
  ^bb0(%group: i32):
    %stage = tc_tile.wait %pipeline[%i] : !pipeline
    // CHECK: tc_tile.undefined : !tc_tile.fragment<64x64xf32, warps [4, 1] by 4>
    %none = tc_tile.undefined : !acc
    // CHECK: tc_tile.mma_async {{.*}}, %arg3 {n_major}
    %started = tc_tile.mma_async %stage, %stage, %none, %add {n_major} : !tile, !tile -> !acc
    // CHECK: tc_tile.mma_wait %{{.*}} pending 0
    %acc = tc_tile.mma_wait %started pending 0 : !acc
    // CHECK: tc_tile.store %{{.*}} to %arg1[%arg2, %arg2] until[%arg2, %arg2] aligned %arg3 through %1 {depth = 1 : i32}
    tc_tile.store %acc to %c[%i, %i] until [%i, %i] aligned %add through %staging {depth = 1 : i32}
        : !acc, memref<64x64xf16>, !tc_tile.array<4, !subtile> {
    // CHECK-NEXT: ^bb0(%{{.*}}: i32, %{{.*}}: i32, %{{.*}}: i32, %{{.*}}: !tc_tile.fragment<16x64xf32, warps [1, 1] by 1>):
    ^bb0(%row: i32, %column: i32, %lane: i32, %subtile: !tc_tile.fragment<16x64xf32, warps [1, 1] by 1>):
      %zeros = tc_tile.zeros : !result
      // CHECK: tc_tile.yield %{{.*}} : !tc_tile.fragment<16x64xf16, warps [1, 1] by 1>
      tc_tile.yield %zeros : !result
    }
  }, {
  ^bb0(%group: i32):
    %stage = tc_tile.acquire %pipeline[%i] : !pipeline
    // CHECK: tc_tile.load %arg0[%arg2, %arg2] into %{{.*}} signal(%2[%arg2] :
    tc_tile.load %map[%i, %i] into %stage signal(%barriers[%i] : !tc_tile.barriers<2>)
      : !tc_tile.tensor_map<!tile>, !tile
  }
  return
}

!wide = !tc_tile.buffer<64x128xf16, swizzle 128>
!row = !tc_tile.buffer<8x64xf32, swizzle 128>

// CHECK-LABEL: @parts_of_tiles
func.func @parts_of_tiles(%map: !tc_tile.tensor_map<!subtile>, %wide: !wide, %row: !row, %slots: memref<4x8x64xf32>, %i: i32, %add: i1) {
  // CHECK: %[[PANEL:.*]] = tc_tile.slice %arg1 at %arg4 : <64x128xf16, swizzle 128> -> <64x64xf16, swizzle 128>
  %panel = tc_tile.slice %wide at %i : !wide -> !tile
  // CHECK: tc_tile.load %arg0[%arg4, %arg4] into %[[PANEL]] {rows = array<i64: 48, 16>}
  tc_tile.load %map[%i, %i] into %panel {rows = array<i64: 48, 16>} : !tc_tile.tensor_map<!subtile>, !tile
  // CHECK: %[[BIAS:.*]] = tc_tile.read_fragment %arg2 : <8x64xf32, swizzle 128> -> <64x64xf32, warps [4, 1] by 4>
  %bias = tc_tile.read_fragment %row : !row -> !acc
  // CHECK: tc_tile.mma_async %[[PANEL]], %arg1, %[[BIAS]], %arg5 {depth = 48 : i32}
  %started = tc_tile.mma_async %panel, %wide, %bias, %add {depth = 48 : i32} : !tile, !wide -> !acc
  %acc = tc_tile.mma_wait %started pending 0 : !acc
  // CHECK: tc_tile.store_partials %{{.*}} to %arg3[%arg4] until %arg4 : {{.*}}, memref<4x8x64xf32>
  tc_tile.store_partials %acc to %slots[%i] until %i : !acc, memref<4x8x64xf32>
  return
}

!half = !tc_tile.fragment<64x64xf16, warps [4, 1] by 4>

// CHECK-LABEL: @ordered_sums
func.func @ordered_sums(%value: !half, %tile: !tile, %row: !row, %slots: memref<?x512xf32>, %words: memref<?xi64>, %i: i64, %add: i1) {
  // CHECK: tc_tile.write_fragment %arg0 to %arg1 : <64x64xf16, warps [4, 1] by 4> to <64x64xf16, swizzle 128>
  tc_tile.write_fragment %value to %tile : !half to !tile
  // CHECK: tc_tile.read_fragment %arg2 {transposed} : <8x64xf32, swizzle 128> -> <64x64xf32, warps [4, 1] by 4>
  %columns = tc_tile.read_fragment %row {transposed} : !row -> !acc
  // CHECK: %[[TURN:.*]] = tc_tile.atomic_get %arg4[%arg5] {acquire} : memref<?xi64>
  %turn = tc_tile.atomic_get %words[%i] {acquire} : memref<?xi64>
  // CHECK: tc_tile.proxy_fence {global}
  tc_tile.proxy_fence {global}
  // CHECK: tc_tile.store_buffer %arg2 to %arg3[%arg5] add %arg6 : <8x64xf32, swizzle 128>, memref<?x512xf32>
  tc_tile.store_buffer %row to %slots[%i] add %add : !row, memref<?x512xf32>
  // CHECK: tc_tile.store_wait {written}
  tc_tile.store_wait {written}
  // CHECK: tc_tile.atomic_put %[[TURN]] to %arg4[%arg5] {release} : memref<?xi64>
  tc_tile.atomic_put %turn to %words[%i] {release} : memref<?xi64>
  return
}

// CHECK-LABEL: @bulk_stores
func.func @bulk_stores(%from: !llvm.ptr<3>, %to: !llvm.ptr<1>) {
  // CHECK: tc_tile.bulk_store %arg0 to %arg1 {bytes = 2048 : i32}
  tc_tile.bulk_store %from to %to {bytes = 2048 : i32}
  // CHECK: tc_tile.bulk_store %arg0 to %arg1 {add, bytes = 16 : i32}
  tc_tile.bulk_store %from to %to {add, bytes = 16 : i32}
  return
}

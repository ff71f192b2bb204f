// RUN: tc-opt %s | tc-opt --mlir-print-local-scope | FileCheck %s
// RUN: tc-opt %s --mlir-print-op-generic | tc-opt --mlir-print-local-scope | FileCheck %s
// RUN: tc-opt %s --emit-bytecode | tc-opt --mlir-print-local-scope | FileCheck %s

!tile = !tc_tile.buffer<64x64xf16, swizzle 128>
!piece = !tc_tile.buffer<16x64xf16, swizzle 128>
!pipeline = !tc_tile.pipeline<3, !tile>
!sum = !tc_tile.fragment<64x64xf32, warps [4, 1] by 4>

// CHECK: #tc_tile.kernel<warps = 8, cluster = 2, dependent_launch = false>
func.func @kernel(%map: !tc_tile.tensor_map<!tile>, %c: memref<64x64xf16>, %i: i32, %add: i1)
    attributes {tc_tile.kernel = #tc_tile.kernel<warps = 8, cluster = 2, dependent_launch = false>} {
  // CHECK: tc_tile.pipeline : !tc_tile.pipeline<3, {{.*}}<64x64xf16, swizzle 128>>
  %ring = tc_tile.pipeline : !pipeline
  // CHECK: tc_tile.alloc at 1024 : !tc_tile.array<4, {{.*}}<16x64xf16, swizzle 128>>
  %staging = tc_tile.alloc at 1024 : !tc_tile.array<4, !piece>
  // CHECK: tc_tile.barriers arrivals 4 at 64 : !tc_tile.barriers<2>
  %barriers = tc_tile.barriers arrivals 4 at 64 : !tc_tile.barriers<2>
  // CHECK: tc_tile.sync cluster
  tc_tile.sync cluster
  // CHECK: tc_tile.warp_specialize warps [4, 4] groups [1, 1] registers [232, 40] {
  tc_tile.warp_specialize warps [4, 4] groups [1, 1] registers [232, 40] {
  ^bb0(%team: i32):
    %slot = tc_tile.wait %ring[%i] : !pipeline
    // CHECK: tc_tile.undefined : !tc_tile.fragment<64x64xf32, warps [4, 1] by 4>
    %none = tc_tile.undefined : !sum
    // CHECK: tc_tile.mma_async {{.*}}, %arg3 {n_major}
    %started = tc_tile.mma_async %slot, %slot, %none, %add {n_major} : !tile, !tile -> !sum
    // CHECK: tc_tile.mma_wait %{{.*}} pending 0
    %sum = tc_tile.mma_wait %started pending 0 : !sum
    // CHECK: tc_tile.store %{{.*}} to %arg1[%arg2, %arg2] until[%arg2, %arg2] aligned %arg3 through %1 {depth = 1 : i32}
    tc_tile.store %sum to %c[%i, %i] until [%i, %i] aligned %add through %staging {depth = 1 : i32}
        : !sum, memref<64x64xf16>, !tc_tile.array<4, !piece> {
    ^bb0(%element: f32, %row: i32, %column: i32):
      %half = arith.truncf %element : f32 to f16
      // CHECK: tc_tile.yield %{{.*}} : f16
      tc_tile.yield %half : f16
    }
  }, {
  ^bb0(%team: i32):
    %slot = tc_tile.acquire %ring[%i] : !pipeline
    // CHECK: tc_tile.load %arg0[%arg2, %arg2] into %{{.*}} signal(%2[%arg2] :
    tc_tile.load %map[%i, %i] into %slot signal(%barriers[%i] : !tc_tile.barriers<2>)
      : !tc_tile.tensor_map<!tile>, !tile
  }
  return
}

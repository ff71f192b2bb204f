// RUN: tc-opt %s --tensorcore-set-target=chip=sm_90a --tensorcore-resolve-precision \
// RUN:   --tensorcore-select-tiles --tensorcore-select-layouts --tensorcore-to-tile \
// RUN:   --tensorcore-share-launches --split-input-file --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not=tc_host.launch

!x = memref<8x512xf16>
#pins = #tensorcore.schedule<split_k = 4, reducer = cluster, repack = none>

// CHECK: #tc_tile.kernel<warps = {{[0-9]+}}, cluster = 4
// CHECK: tc_tile.send
// CHECK-LABEL: func.func @cluster
// CHECK-NOT: memref.alloc
// CHECK: tc_host.launch
func.func @cluster(%x: !x, %w: !x, %y: memref<8x8xf32>) {
  tensorcore.gemm {transpose_b, schedule = #pins} ins(%x, %w : !x, !x) outs(%y : memref<8x8xf32>)
  return
}

// -----

!x = memref<8x512xf16>
#pins = #tensorcore.schedule<tile = [64, 8, 64], split_k = 4, reducer = last_block, repack = none>

// Two GEMMs share their counters, and the launch that clears them.
// CHECK: tc_tile.store_partials
// CHECK: tc_tile.arrive
// CHECK-LABEL: func.func @last_block
// CHECK: tc_host.launch {{.*}}@clear_counters {{.*}} outs(%[[COUNTERS:[a-z_0-9]+]] :
// CHECK-COUNT-2: tc_host.launch {{.*}}@gemm{{.*}} outs({{.*}}%[[COUNTERS]]{{[ ,]}}
func.func @last_block(%x: !x, %w: !x, %y: memref<8x8xf32>, %z: memref<8x8xf32>) {
  tensorcore.gemm {transpose_b, schedule = #pins} ins(%w, %x : !x, !x) outs(%z : memref<8x8xf32>)
  tensorcore.gemm {transpose_b, schedule = #pins} ins(%x, %w : !x, !x) outs(%y : memref<8x8xf32>)
  return
}

// -----

!x = memref<8x1024xf16>
#pins = #tensorcore.schedule<split_k = 9, reducer = cluster>

func.func @large_cluster(%x: !x, %w: !x, %y: memref<8x8xf32>) {
  // expected-error @below {{a cluster adds the parts of a split_k, of which sm_90a allows 8}}
  tensorcore.gemm {transpose_b, schedule = #pins} ins(%x, %w : !x, !x) outs(%y : memref<8x8xf32>)
  return
}

// -----

!x = memref<8x16xf16>
#pins = #tensorcore.schedule<tile = [64, 8, 64], split_k = 2, reducer = cluster>

func.func @short_k(%x: !x, %w: !x, %y: memref<8x8xf32>) {
  // expected-error @below {{each block of a cluster needs a k-tile}}
  tensorcore.gemm {transpose_b, schedule = #pins} ins(%x, %w : !x, !x) outs(%y : memref<8x8xf32>)
  return
}

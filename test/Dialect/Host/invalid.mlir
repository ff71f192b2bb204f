// RUN: tc-opt %s --split-input-file --verify-diagnostics

func.func @launch(%blocks: i64) {
  // expected-error @below {{@launch is not a kernel}}
  tc_host.launch @launch blocks %blocks
  return
}

// -----

func.func @checks() {
  // expected-error @below {{needs a location for each message}}
  %record, %first = tc_host.checks ["one", "two"] at ["here"]
  return
}

// -----

func.func @missing_kernel(%blocks: i64) {
  // expected-error @below {{@kernels::@missing is not a kernel}}
  tc_host.launch @kernels::@missing blocks %blocks
  return
}

// -----

func.func private @kernel() attributes {tc_tile.kernel = #tc_tile.kernel<warps = 4, cluster = 1, dependent_launch = false>}
func.func @tensor(%blocks: i64, %x: tensor<8xf32>) {
  // expected-error @below {{cannot pass 'tensor<8xf32>'}}
  tc_host.launch @kernel blocks %blocks ins(%x : tensor<8xf32>)
  return
}

// -----

func.func private @kernel() attributes {tc_tile.kernel = #tc_tile.kernel<warps = 4, cluster = 1, dependent_launch = false>}
func.func @unranked_output(%blocks: i64, %x: memref<*xf32>) {
  // expected-error @below {{cannot pass 'memref<*xf32>'}}
  tc_host.launch @kernel blocks %blocks outs(%x : memref<*xf32>)
  return
}

// -----

func.func private @kernel() attributes {tc_tile.kernel = #tc_tile.kernel<warps = 4, cluster = 1, dependent_launch = false>}
func.func @not_strided(%blocks: i64, %x: memref<8xf32, affine_map<(d0) -> (d0 floordiv 2)>>) {
  // expected-error @below {{cannot pass 'memref<8xf32, affine_map<(d0) -> (d0 floordiv 2)>>'}}
  tc_host.launch @kernel blocks %blocks ins(%x : memref<8xf32, affine_map<(d0) -> (d0 floordiv 2)>>)
  return
}

// -----

func.func private @kernel() attributes {tc_tile.kernel = #tc_tile.kernel<warps = 4, cluster = 1, dependent_launch = false>}
func.func @shared_memory(%blocks: i64, %x: !tc_tile.barriers<2>) {
  // expected-error @below {{cannot pass '!tc_tile.barriers<2>'}}
  tc_host.launch @kernel blocks %blocks ins(%x : !tc_tile.barriers<2>)
  return
}

// -----

// A kernel takes strided arrays, scalars and tensor maps.
!view = memref<?x8xf16, strided<[?, 1], offset: ?>>
!map = !tc_tile.tensor_map<!tc_tile.buffer<8x16xf16, swizzle 32>>
func.func private @kernel() attributes {tc_tile.kernel = #tc_tile.kernel<warps = 4, cluster = 1, dependent_launch = false>}
func.func @valid(%blocks: i64, %n: index, %x: f32, %map: !map, %view: !view) {
  tc_host.launch @kernel blocks %blocks ins(%n, %x, %map : index, f32, !map) outs(%view : !view)
  return
}

// -----

func.func @nothing_to_recompute() {
  // expected-error @below {{must hold a tc_host.fused and the op that reads it}}
  tc_host.recomputed {
    %zero = arith.constant 0 : i32
  }
  return
}

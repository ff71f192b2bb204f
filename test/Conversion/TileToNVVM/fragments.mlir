// RUN: tc-opt %s --tensorcore-allocate-shared-memory --tensorcore-tile-to-nvvm \
// RUN:   | FileCheck %s --implicit-check-not=llvm.load --implicit-check-not=llvm.store

!tile = !tc_tile.buffer<16x16xf16, swizzle 32>
!half = !tc_tile.fragment<16x16xf16, warps [1, 1] by 1>
!row = !tc_tile.buffer<8x16xf32, swizzle 64>
!sums = !tc_tile.buffer<16x8xf32, swizzle 32>
!acc = !tc_tile.fragment<16x8xf32, warps [1, 1] by 1>
#kernel = #tc_tile.kernel<warps = 1, cluster = 1, dependent_launch = false>

gpu.module @hopper [#nvvm.target<chip = "sm_90a">] {
  // The four 8x8 matrices take one instruction each way.
  // CHECK-LABEL: llvm.func @transpose
  // CHECK: nvvm.ldmatrix {{.*}}layout = #nvvm.mma_layout<col>, num = 4
  // CHECK: nvvm.stmatrix {{.*}}layout = #nvvm.mma_layout<row>{{.*}} : !llvm.ptr<3>, i32, i32, i32, i32
  gpu.func @transpose() kernel attributes {tc_tile.kernel = #kernel} {
    %zero = arith.constant 0 : i32
    %from_array = tc_tile.alloc : !tc_tile.array<1, !tile>
    %from = tc_tile.index %from_array[%zero] : !tc_tile.array<1, !tile>
    %to_array = tc_tile.alloc : !tc_tile.array<1, !tile>
    %to = tc_tile.index %to_array[%zero] : !tc_tile.array<1, !tile>
    %value = tc_tile.read_fragment %from {transposed} : !tile -> !half
    tc_tile.write_fragment %value to %to : !half to !tile
    gpu.return
  }

  // The tile's first row becomes every column, so no two elements of a thread are read as a vector.
  // CHECK-LABEL: llvm.func @spread_a_row
  // CHECK-COUNT-4: llvm.load {{.*}} : !llvm.ptr<3> -> vector<1xi32>
  // CHECK-COUNT-2: llvm.store {{.*}} : vector<2xf32>, !llvm.ptr<3>
  gpu.func @spread_a_row() kernel attributes {tc_tile.kernel = #kernel} {
    %zero = arith.constant 0 : i32
    %from_array = tc_tile.alloc : !tc_tile.array<1, !row>
    %from = tc_tile.index %from_array[%zero] : !tc_tile.array<1, !row>
    %to_array = tc_tile.alloc : !tc_tile.array<1, !sums>
    %to = tc_tile.index %to_array[%zero] : !tc_tile.array<1, !sums>
    %value = tc_tile.read_fragment %from {transposed} : !row -> !acc
    tc_tile.write_fragment %value to %to : !acc to !sums
    gpu.return
  }
}

gpu.module @ampere [#nvvm.target<chip = "sm_80">] {
  // There is no stmatrix before sm_90, so a thread stores its four pairs of columns.
  // CHECK-LABEL: llvm.func @copy
  // CHECK: nvvm.ldmatrix {{.*}}layout = #nvvm.mma_layout<row>, num = 4
  // CHECK-COUNT-4: llvm.store {{.*}} : vector<2xf16>, !llvm.ptr<3>
  gpu.func @copy() kernel attributes {tc_tile.kernel = #kernel} {
    %zero = arith.constant 0 : i32
    %from_array = tc_tile.alloc : !tc_tile.array<1, !tile>
    %from = tc_tile.index %from_array[%zero] : !tc_tile.array<1, !tile>
    %to_array = tc_tile.alloc : !tc_tile.array<1, !tile>
    %to = tc_tile.index %to_array[%zero] : !tc_tile.array<1, !tile>
    %value = tc_tile.read_fragment %from : !tile -> !half
    tc_tile.write_fragment %value to %to : !half to !tile
    gpu.return
  }
}

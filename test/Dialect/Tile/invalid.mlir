// RUN: tc-opt %s --split-input-file --verify-diagnostics

// expected-error @below {{not a whole number of swizzle patterns}}
!t = !tc_tile.buffer<64x32xf16, swizzle 128>

// -----

// expected-error @below {{a tile cannot hold 'index'}}
!t = !tc_tile.buffer<64x64xindex, swizzle 128>

// -----

// expected-error @below {{the size must be positive}}
!t = !tc_tile.barriers<0>

// -----

// expected-error @below {{each warp must hold a whole number of 16x8 blocks}}
!t = !tc_tile.fragment<64x64xf32, warps [8, 1] by 4>

// -----

// expected-error @below {{no chip runs clusters of 1 blocks of 33 warps}}
#k = #tc_tile.kernel<warps = 33, cluster = 1, dependent_launch = false>

// -----

func.func @idle_warps() attributes {tc_tile.kernel = #tc_tile.kernel<warps = 5, cluster = 1, dependent_launch = false>} {
  // expected-error @below {{must divide all the warps of a kernel}}
  tc_tile.warp_specialize warps [4] groups [1] {
  ^bb0(%group: i32):
  }
  return
}

// -----

func.func @groups() attributes {tc_tile.kernel = #tc_tile.kernel<warps = 5, cluster = 1, dependent_launch = false>} {
  // expected-error @below {{5 warps do not form 2 equal groups}}
  tc_tile.warp_specialize warps [5] groups [2] {
  ^bb0(%group: i32):
  }
  return
}

// -----

func.func @registers() attributes {tc_tile.kernel = #tc_tile.kernel<warps = 5, cluster = 1, dependent_launch = false>} {
  // expected-error @below {{can only move registers between whole warpgroups}}
  tc_tile.warp_specialize warps [5] groups [1] registers [40] {
  ^bb0(%group: i32):
  }
  return
}

// -----

!tile = !tc_tile.buffer<64x64xf16, swizzle 128>
!acc = !tc_tile.fragment<64x32xf32, warps [4, 1] by 4>
func.func @multiply(%a: !tile, %c: !acc, %add: i1) {
  // expected-error @below {{has shapes that do not agree}}
  %0 = tc_tile.mma_async %a, %a, %c, %add : !tile, !tile -> !acc
  return
}

// -----

!tile = !tc_tile.buffer<64x64xf16, swizzle 128>
func.func @load(%map: !tc_tile.tensor_map<!tile>, %to: !tile, %i: i32) {
  // expected-error @below {{needs a tensor map of '!tc_tile.buffer<32x64xf16, swizzle 128>'}}
  tc_tile.load %map[%i, %i] into %to {multicast = 2 : i32} : !tc_tile.tensor_map<!tile>, !tile
  return
}

// -----

func.func @prefetch(%scales: memref<64xf16, strided<[2]>>) {
  // expected-error @below {{needs a static, contiguous memref}}
  tc_tile.prefetch_array %scales : memref<64xf16, strided<[2]>>
  return
}

// -----

func.func @report(%x: i64) {
  // expected-error @below {{has room for only 3 values}}
  tc_tile.report %x of %x, %x, %x (%x, %x, %x, %x)
  return
}

// -----

!tile = !tc_tile.buffer<64x64xf16, swizzle 128>
func.func @slice_rows(%whole: !tile, %i: i32) {
  // expected-error @below {{can only leave out columns}}
  %0 = tc_tile.slice %whole at %i : !tile -> !tc_tile.buffer<32x64xf16, swizzle 128>
  return
}

// -----

!tile = !tc_tile.buffer<64x64xf16, swizzle 128>
func.func @slice_wider(%whole: !tile, %i: i32) {
  // expected-error @below {{can only leave out columns}}
  %0 = tc_tile.slice %whole at %i : !tile -> !tc_tile.buffer<64x128xf16, swizzle 128>
  return
}

// -----

!tile = !tc_tile.buffer<64x64xf16, swizzle 128>
func.func @slice_swizzle(%whole: !tile, %i: i32) {
  // expected-error @below {{can only leave out columns}}
  %0 = tc_tile.slice %whole at %i : !tile -> !tc_tile.buffer<64x32xf16, swizzle 64>
  return
}

// -----

!tile = !tc_tile.buffer<64x64xf16, swizzle 128>
func.func @slice_type(%whole: !tile, %i: i32) {
  // expected-error @below {{can only leave out columns}}
  %0 = tc_tile.slice %whole at %i : !tile -> !tc_tile.buffer<64x64xbf16, swizzle 128>
  return
}

// -----

!tile = !tc_tile.buffer<16x64xf32, swizzle 128>
!acc = !tc_tile.fragment<64x64xf32, warps [4, 1] by 4>
func.func @fragment_rows(%from: !tile) {
  // expected-error @below {{needs a tile that holds the fragment}}
  %0 = tc_tile.read_fragment %from : !tile -> !acc
  return
}

// -----

!tile = !tc_tile.buffer<64x32xf32, swizzle 128>
!acc = !tc_tile.fragment<64x64xf32, warps [4, 1] by 4>
func.func @fragment_columns(%from: !tile) {
  // expected-error @below {{needs a tile that holds the fragment}}
  %0 = tc_tile.read_fragment %from : !tile -> !acc
  return
}

// -----

!tile = !tc_tile.buffer<64x64xf16, swizzle 128>
!acc = !tc_tile.fragment<64x64xf32, warps [4, 1] by 4>
func.func @fragment_type(%from: !tile) {
  // expected-error @below {{needs a tile that holds the fragment}}
  %0 = tc_tile.read_fragment %from : !tile -> !acc
  return
}

// -----

!tile = !tc_tile.buffer<64x64xf16, swizzle 128>
!map = !tc_tile.tensor_map<!tc_tile.buffer<16x64xf16, swizzle 128>>
func.func @rows_misaligned(%map: !map, %to: !tile, %i: i32) {
  // expected-error @below {{needs rows that are whole swizzles of the buffer}}
  tc_tile.load %map[%i, %i] into %to {rows = array<i64: 4, 16>} : !map, !tile
  return
}

// -----

!tile = !tc_tile.buffer<64x64xf16, swizzle 128>
!map = !tc_tile.tensor_map<!tc_tile.buffer<16x64xf16, swizzle 128>>
func.func @rows_negative(%map: !map, %to: !tile, %i: i32) {
  // expected-error @below {{needs rows that are whole swizzles of the buffer}}
  tc_tile.load %map[%i, %i] into %to {rows = array<i64: -8, 16>} : !map, !tile
  return
}

// -----

!tile = !tc_tile.buffer<64x64xf16, swizzle 128>
!map = !tc_tile.tensor_map<!tc_tile.buffer<16x64xf16, swizzle 128>>
func.func @rows_past_the_end(%map: !map, %to: !tile, %i: i32) {
  // expected-error @below {{needs rows that are whole swizzles of the buffer}}
  tc_tile.load %map[%i, %i] into %to {rows = array<i64: 56, 16>} : !map, !tile
  return
}

// -----

!tile = !tc_tile.buffer<64x64xf16, swizzle 128>
!map = !tc_tile.tensor_map<!tc_tile.buffer<16x64xf16, swizzle 128>>
func.func @rows_none(%map: !map, %to: !tile, %i: i32) {
  // expected-error @below {{needs rows that are whole swizzles of the buffer}}
  tc_tile.load %map[%i, %i] into %to {rows = array<i64: 0, 0>} : !map, !tile
  return
}

// -----

!tile = !tc_tile.buffer<64x64xf16, swizzle 128>
!acc = !tc_tile.fragment<64x64xf32, warps [4, 1] by 4>
func.func @too_deep(%a: !tile, %c: !acc, %add: i1) {
  // expected-error @below {{has shapes that do not agree}}
  %0 = tc_tile.mma_async %a, %a, %c, %add {depth = 80 : i32} : !tile, !tile -> !acc
  return
}

// -----

!acc = !tc_tile.fragment<64x64xf32, warps [4, 1] by 4>
func.func @short_slots(%c: !acc, %slots: memref<4x8x64xf32>, %i: i32) {
  // expected-error @below {{needs contiguous slots of the fragment's shape}}
  tc_tile.store_partials %c to %slots[%i] : !acc, memref<4x8x64xf32>
  return
}

// -----

!acc = !tc_tile.fragment<64x64xf32, warps [4, 1] by 4>
func.func @narrow_slots(%c: !acc, %slots: memref<4x8x32xf32>, %i: i32) {
  // expected-error @below {{needs contiguous slots of the fragment's shape}}
  tc_tile.store_partials %c to %slots[%i] until %i : !acc, memref<4x8x32xf32>
  return
}

// -----

!tile = !tc_tile.buffer<8x32xf32, swizzle 128>
func.func @odd_run(%tile: !tile, %i: i32) {
  // expected-error @below {{cannot move 12 bytes at once}}
  %0:3 = tc_tile.buffer_get %tile[%i, %i] : !tile -> f32, f32, f32
  return
}

// -----

!tile = !tc_tile.buffer<8x32xf32, swizzle 128>
func.func @other_type(%tile: !tile, %i: i32) {
  // expected-error @below {{moves elements of the buffer's type}}
  tc_tile.buffer_put %i to %tile[%i, %i] : i32 to !tile
  return
}

// -----

!tile = !tc_tile.buffer<8x32xf32, swizzle 128>
func.func @short_message(%tile: !tile, %i: i32, %x: f32, %barriers: !tc_tile.barriers<1>) {
  // expected-error @below {{cannot move 4 bytes at once}}
  tc_tile.send %x to %tile[%i, %i] signal %barriers : f32 to !tile, !tc_tile.barriers<1>
  return
}

// -----

!tile = !tc_tile.buffer<64x32xf32, swizzle 128>
!acc = !tc_tile.fragment<64x32xf32, warps [4, 1] by 4>
func.func @transposed_fragment(%from: !tile) {
  // expected-error @below {{needs a tile that holds the fragment}}
  %0 = tc_tile.read_fragment %from {transposed} : !tile -> !acc
  return
}

// -----

!tile = !tc_tile.buffer<128x64xf16, swizzle 128>
!acc = !tc_tile.fragment<64x64xf16, warps [4, 1] by 4>
func.func @written_rows(%value: !acc, %to: !tile) {
  // expected-error @below {{needs a tile of the fragment's shape and type}}
  tc_tile.write_fragment %value to %to : !acc to !tile
  return
}

// -----

!tile = !tc_tile.buffer<64x128xf16, swizzle 128>
!acc = !tc_tile.fragment<64x64xf16, warps [4, 1] by 4>
func.func @written_columns(%value: !acc, %to: !tile) {
  // expected-error @below {{needs a tile of the fragment's shape and type}}
  tc_tile.write_fragment %value to %to : !acc to !tile
  return
}

// -----

!tile = !tc_tile.buffer<64x64xbf16, swizzle 128>
!acc = !tc_tile.fragment<64x64xf16, warps [4, 1] by 4>
func.func @written_type(%value: !acc, %to: !tile) {
  // expected-error @below {{needs a tile of the fragment's shape and type}}
  tc_tile.write_fragment %value to %to : !acc to !tile
  return
}

// -----

!tile = !tc_tile.buffer<8x64xf16, swizzle 128>
!slots = memref<4x512xf32>
func.func @stored_type(%tile: !tile, %slots: !slots, %slot: i64, %add: i1) {
  // expected-error @below {{needs contiguous slots that each hold the buffer}}
  tc_tile.store_buffer %tile to %slots[%slot] add %add : !tile, !slots
  return
}

// -----

!tile = !tc_tile.buffer<8x32xf32, swizzle 128>
!slots = memref<4x128xf32>
func.func @slot_size(%tile: !tile, %slots: !slots, %slot: i64, %add: i1) {
  // expected-error @below {{needs contiguous slots that each hold the buffer}}
  tc_tile.store_buffer %tile to %slots[%slot] add %add : !tile, !slots
  return
}

// -----

!tile = !tc_tile.buffer<8x32xf32, swizzle 128>
!slots = memref<4x256xf32, strided<[512, 1]>>
func.func @strided_slots(%tile: !tile, %slots: !slots, %slot: i64, %add: i1) {
  // expected-error @below {{needs contiguous slots that each hold the buffer}}
  tc_tile.store_buffer %tile to %slots[%slot] add %add : !tile, !slots
  return
}

// -----

func.func @negative_bytes(%from: !llvm.ptr<3>, %to: !llvm.ptr<1>) {
  // expected-error @below {{attribute 'bytes' failed to satisfy constraint}}
  tc_tile.bulk_store %from to %to {bytes = -16 : i32}
  return
}

// DEFINE: %{lower} = tc-opt --tensorcore-resolve-precision --tensorcore-select-instruction \
// DEFINE:   --tensorcore-select-tiles --tensorcore-select-layouts --tensorcore-to-tile
// RUN: %{lower} %s | tc-opt | FileCheck %s
// RUN: tc-opt %s --tensorcore-set-target=chip=sm_80 | %{lower} | tc-opt | FileCheck %s --check-prefix=CP-ASYNC
// RUN: tc-compile %s --emit ptx -o - | FileCheck %s --check-prefix=PTX

// Each chip's kernels assemble, and none spills registers.
// RUN: %if ptxas %{ tc-compile %s --emit cubin -o %t 2>&1 | count 0 %}
// RUN: %if ptxas %{ tc-compile %s --emit cubin --chip sm_75 -o %t 2>&1 | count 0 %}
// RUN: %if ptxas %{ tc-compile %s --emit cubin --chip sm_80 -o %t 2>&1 | count 0 %}
// RUN: %if ptxas %{ tc-compile %s --emit cubin --chip sm_120 -o %t 2>&1 | count 0 %}

// CHECK: tc_tile.load {{.*}} indexing
// CP-ASYNC: tc_tile.copy {{.*}} indexing
// PTX: cp.async.bulk.tensor.4d{{.*}}.im2col

#halving = #tensorcore.geometry<strides = [2, 2], padding = [1, 1]>
!image = memref<32x56x56x128xf16>
!filter = memref<128x3x3x128xf16>
!output = memref<32x28x28x128xf16>

// The first window starts at -1, and the last at 53, which is 2 before the end.
// CHECK-LABEL: func.func @forward
// CHECK: tc_tile.tensor_map %{{.*}} window(%c-1_i64{{.*}}, %c-2_i64{{.*}}, %c2_i64{{.*}}, %c-1_i64
// CHECK: tc_host.launch @kernels::@conv_25088x128x1152_
func.func @forward(%x: !image, %w: !filter, %y: !output) {
  tensorcore.conv {geometry = #halving} ins(%x, %w : !image, !filter) outs(%y : !output)
  return
}

// The four phases have 4, 2, 2 and 1 taps.
// CHECK-LABEL: func.func @data_gradient
// CHECK-COUNT-4: tc_host.launch @kernels::@conv_data_grad_
// CHECK-NOT: tc_host.launch
func.func @data_gradient(%dy: !output, %w: !filter, %dx: !image) {
  tensorcore.conv_data_grad {geometry = #halving} ins(%dy, %w : !output, !filter) outs(%dx : !image)
  return
}

// 256 phases of one tap each are one launch.
// CHECK-LABEL: func.func @patches
// CHECK: tc_host.launch
// CHECK-NOT: tc_host.launch
func.func @patches(%dy: memref<8x14x14x64xf16>, %w: memref<64x16x16x64xf16>, %dx: memref<8x224x224x64xf16>) {
  tensorcore.conv_data_grad {geometry = #tensorcore.geometry<strides = [16, 16]>}
    ins(%dy, %w : memref<8x14x14x64xf16>, memref<64x16x16x64xf16>) outs(%dx : memref<8x224x224x64xf16>)
  return
}

// CHECK-LABEL: func.func @filter_gradient
// CHECK: tc_host.launch @kernels::@conv_filter_grad_128x1152x25088_
// CHECK: tc_host.launch @kernels::@add_parts_
func.func @filter_gradient(%dy: !output, %x: !image, %dw: !filter) {
  tensorcore.conv_filter_grad {geometry = #halving} ins(%dy, %x : !output, !image) outs(%dw : !filter)
  return
}

// A filter of one tap needs no im2col, even with the channels first.
// CHECK-LABEL: func.func @pointwise
// CHECK-NOT: window(
// CHECK: return
func.func @pointwise(%x: memref<8x64x16x16xf16>, %w: memref<64x1x1x64xf16>, %y: memref<8x64x16x16xf16>) {
  tensorcore.conv {geometry = #tensorcore.geometry<data = channels_first>}
    ins(%x, %w : memref<8x64x16x16xf16>, memref<64x1x1x64xf16>) outs(%y : memref<8x64x16x16xf16>)
  return
}

// CHECK-LABEL: func.func @depthwise
// CHECK: tc_host.launch @kernels::@depthwise
func.func @depthwise(%x: memref<8x56x56x96xf16>, %w: memref<7x7x1x96xf16>, %y: memref<8x56x56x96xf16>) {
  tensorcore.conv {geometry = #tensorcore.geometry<padding = [3, 3], groups = 96, filter = hwio>}
    ins(%x, %w : memref<8x56x56x96xf16>, memref<7x7x1x96xf16>) outs(%y : memref<8x56x56x96xf16>)
  return
}

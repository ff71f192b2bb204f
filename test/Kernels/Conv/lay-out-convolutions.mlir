// DEFINE: %{lay-out} = tc-opt --mlir-print-local-scope --tensorcore-resolve-precision --tensorcore-lay-out-convolutions
// RUN: %{lay-out} %s -o %t
// RUN: FileCheck %s < %t
// RUN: %{lay-out} %t | diff %t -
// RUN: %{lay-out}=workspace-limit=0 %s | FileCheck %s --check-prefix=LIMIT
// RUN: %{lay-out}=batch-invariant %s | FileCheck %s --check-prefix=ORDER

// CHECK-NOT: @weights :
// CHECK: @weights_packed : memref<2x1x8xf16> = dense<{{\[+}}1.000000e+00, 0.{{.*}}, {{\[+}}0.000000e+00, 2.000000e+00, 0.
memref.global "private" constant @weights : memref<2x1x1xf16> = dense<[[[1.0]], [[2.0]]]>

// A constant filter costs no workspace.
// CHECK-LABEL: @constant
// CHECK-NOT: linalg
// CHECK: groups = 1
// LIMIT-LABEL: @constant
// LIMIT: groups = 1
func.func @constant(%x: memref<4x9x2xf16>, %y: memref<4x9x2xf16>) {
  %w = memref.get_global @weights : memref<2x1x1xf16>
  tensorcore.conv {geometry = #tensorcore.geometry<groups = 2>, schedule = #tensorcore.schedule<stages = 2>}
    ins(%x, %w : memref<4x9x2xf16>, memref<2x1x1xf16>) outs(%y : memref<4x9x2xf16>)
  return
}

// CHECK-LABEL: @narrow_groups
// CHECK: groups = 4{{.*}}filter_support = affine_set<(d0, d1, d2) : (d0 floordiv 8 - d2 floordiv 8 == 0)>{{.*}} memref<256x3x64xf16>
// LIMIT-LABEL: @narrow_groups
// LIMIT: groups = 32
func.func @narrow_groups(%x: memref<4x9x256xf16>, %w: memref<256x3x8xf16>, %y: memref<4x7x256xf16>) {
  tensorcore.conv {geometry = #tensorcore.geometry<groups = 32>}
    ins(%x, %w : memref<4x9x256xf16>, memref<256x3x8xf16>) outs(%y : memref<4x7x256xf16>)
  return
}

// The depthwise SIMT kernel reads a vector of channels at once.
// CHECK-LABEL: @depthwise
// CHECK: groups = 32, data = channels_last, filter = hwio{{.*}} memref<3x1x32xf16>
func.func @depthwise(%x: memref<4x9x32xf16>, %w: memref<32x3x1xf16>, %y: memref<4x7x32xf16>) {
  tensorcore.conv {geometry = #tensorcore.geometry<groups = 32>}
    ins(%x, %w : memref<4x9x32xf16>, memref<32x3x1xf16>) outs(%y : memref<4x7x32xf16>)
  return
}

// The windows overlap in a copy that is about as large as the image.
// CHECK-LABEL: @few_channels
// CHECK: memref.alloc() {{.*}} memref<2x224x230x4xf16>
// CHECK: tensorcore.conv {{.*}}strides = [2, 1]{{.*}} memref<2x224x112x28xf16, strided<[206080, 920, 8, 1]>>, memref<64x7x1x28xf16,
// LIMIT-LABEL: @few_channels
// LIMIT-NEXT: tensorcore.conv
func.func @few_channels(%x: memref<2x224x224x3xf16>, %w: memref<64x7x7x3xf16>, %y: memref<2x112x112x64xf16>) {
  tensorcore.conv {geometry = #tensorcore.geometry<strides = [2, 2], padding = [3, 3]>}
    ins(%x, %w : memref<2x224x224x3xf16>, memref<64x7x7x3xf16>) outs(%y : memref<2x112x112x64xf16>)
  return
}

#first = #tensorcore.geometry<padding = [1], data = channels_first>
!data = memref<2x20x9xf16>

// Both temporaries become channels-last, so that the op between them does not transpose.
// CHECK-LABEL: @chain
// CHECK-COUNT-2: memref.alloc() : memref<2x9x24xf16>
// CHECK-NOT: linalg.copy
// CHECK: linalg.add ins({{.*}} strided<[216, 1, 24]>>) outs({{.*}} strided<[216, 1, 24]>>)
// CHECK-NEXT: tensorcore.conv
func.func @chain(%x: !data, %w: memref<20x3x20xf16>, %y: !data) {
  %h = memref.alloc() : !data
  %twice = memref.alloc() : !data
  tensorcore.conv {geometry = #first} ins(%x, %w : !data, memref<20x3x20xf16>) outs(%h : !data)
  linalg.add ins(%h, %h : !data, !data) outs(%twice : !data)
  tensorcore.conv {geometry = #first} ins(%twice, %w : !data, memref<20x3x20xf16>) outs(%y : !data)
  return
}

// A reshape depends on the order in memory, so its temporary keeps its layout.
// CHECK-LABEL: @reshaped
// CHECK: memref.alloc() : memref<2x20x9xf16>
func.func @reshaped(%x: memref<360xf16>, %w: memref<20x3x20xf16>, %y: !data) {
  %h = memref.alloc() : !data
  %flat = memref.collapse_shape %h [[0, 1, 2]] : !data into memref<360xf16>
  memref.copy %x, %flat : memref<360xf16> to memref<360xf16>
  tensorcore.conv {geometry = #first} ins(%h, %w : !data, memref<20x3x20xf16>) outs(%y : !data)
  return
}

// ORDER-NOT: memref.collapse_shape {{.*}} into memref<?x28x128xf16>
!pixels = memref<?x56x64xf16>
#same = #tensorcore.geometry<padding = [1]>

// CHECK-LABEL: @few_outputs
// CHECK: tensorcore.conv {{.*}}strides = [2]{{.*}} memref<?x56x64xf16>, memref<128x4x64xf16>) outs({{.*}} memref<?x28x128xf16>)
// LIMIT-LABEL: @few_outputs
// LIMIT-NEXT: tensorcore.conv
func.func @few_outputs(%x: !pixels, %w: memref<64x3x64xf16>, %y: !pixels) {
  tensorcore.conv {geometry = #same} ins(%x, %w : !pixels, memref<64x3x64xf16>) outs(%y : !pixels)
  return
}

// Rearranging the filter would cost more than it saves.
// CHECK-LABEL: @few_pixels
// CHECK-NEXT: tensorcore.conv
func.func @few_pixels(%x: memref<4x56x64xf16>, %w: memref<64x3x64xf16>, %y: memref<4x56x64xf16>) {
  tensorcore.conv {geometry = #same} ins(%x, %w : memref<4x56x64xf16>, memref<64x3x64xf16>) outs(%y : memref<4x56x64xf16>)
  return
}

// CHECK-LABEL: @flipped
// CHECK: tensorcore.conv {{.*}}strides = [2]{{.*}}filter_support{{.*}}skips_padding{{.*}} memref<128x4x64xf16>) outs({{.*}} memref<?x28x128xf16>)
func.func @flipped(%y: !pixels, %w: memref<64x3x64xf16>, %x: !pixels) {
  tensorcore.conv_data_grad {geometry = #same} ins(%y, %w : !pixels, memref<64x3x64xf16>) outs(%x : !pixels)
  return
}

// CHECK-LABEL: @two_phases
// CHECK: tensorcore.conv_data_grad {{.*}}strides = [1]{{.*}} memref<64x2x128xf16>) outs({{.*}} memref<?x28x128xf16>)
func.func @two_phases(%y: memref<?x28x64xf16>, %w: memref<64x3x64xf16>, %x: !pixels) {
  tensorcore.conv_data_grad {geometry = #tensorcore.geometry<strides = [2], padding = [1]>}
    ins(%y, %w : memref<?x28x64xf16>, memref<64x3x64xf16>) outs(%x : !pixels)
  return
}

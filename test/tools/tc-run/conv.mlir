// DEFINE: %{run} = tc-run %s --device sim
// RUN: tc-run %docs/examples/conv.mlir --device sim --shape 0:1x3x64x64 --check | FileCheck %s
// RUN: %{run} --entry any --shape 0:2x9x3 --shape 2:2x4x8 --check | FileCheck %s
// RUN: %{run} --entry twice --check | FileCheck %s
// RUN: not %{run} --entry any --shape 0:2x9x3 --shape 2:2x5x8 2>&1 | FileCheck %s --check-prefix=OUTPUT
// RUN: not %{run} --entry any --shape 0:2x2x3 --shape 2:2x0x8 2>&1 | FileCheck %s --check-prefix=SMALL
// RUN: not %{run} --entry any --shape 0:2x9x3 --shape 2:3x4x8 2>&1 | FileCheck %s --check-prefix=BATCH

// CHECK: check passed

// OUTPUT: conv.mlir:[[#@LINE+4]]:3: along spatial axis 0 an image of 9 pixels gives an output of 4, not 5
// SMALL: along spatial axis 0 the image has 2 pixels, but must have from 3 to 2^30
// BATCH: the batch is 2 in a, but 3 in outs
func.func @any(%x: memref<?x?x3xf16>, %w: memref<8x3x3xf16>, %y: memref<?x?x8xf16>) {
  tensorcore.conv {geometry = #tensorcore.geometry<strides = [2]>}
    ins(%x, %w : memref<?x?x3xf16>, memref<8x3x3xf16>) outs(%y : memref<?x?x8xf16>)
  return
}

// One temporary is both factors.
func.func @twice(%x: memref<2x4x9xf16>, %dw: memref<4x3x4xf32>) {
  %copy = memref.alloc() : memref<2x4x9xf16>
  memref.copy %x, %copy : memref<2x4x9xf16> to memref<2x4x9xf16>
  tensorcore.conv_filter_grad {geometry = #tensorcore.geometry<padding = [1], data = channels_first>}
    ins(%copy, %copy : memref<2x4x9xf16>, memref<2x4x9xf16>) outs(%dw : memref<4x3x4xf32>)
  return
}

// Everything that an epilogue reads or writes must follow the merged pixels.
// DEFINE: %{run} = tc-run %s --device sim --chip sm_90a --sm-count 2 --check --explain
// RUN: %{run} --entry scaled --shape 0:3,4,6,32 --shape 4:3,4,6,32 | FileCheck %s
// RUN: %{run} --entry residual --shape 0:3,4,6,32 --shape 2:3,4,6,32 --shape 3:3,4,6,32 | FileCheck %s
// CHECK: two at a time
// CHECK: check passed

#same = #tensorcore.geometry<padding = [1, 1]>

func.func @scaled(%x: memref<?x4x6x32xi8>, %w: memref<32x3x3x32xi8>, %all: memref<f32>, %each: memref<32xf32>,
                  %y: memref<?x4x6x32xf32>) {
  tensorcore.conv {geometry = #same} ins(%x, %w : memref<?x4x6x32xi8>, memref<32x3x3x32xi8>)
    outs(%y : memref<?x4x6x32xf32>) scale_a(%all : memref<f32>) scale_b(%each : memref<32xf32>)
  return
}

!image = memref<?x4x6x32xf16>
memref.global "private" constant @bias : memref<32xf16> = dense<[
  0., 1., 2., 3., 4., 5., 6., 7., 8., 9., 10., 11., 12., 13., 14., 15.,
  16., 17., 18., 19., 20., 21., 22., 23., 24., 25., 26., 27., 28., 29., 30., 31.]>

func.func @residual(%y: !image, %w: memref<32x3x3x32xf16>, %x: !image, %plain: !image) {
  %bias = memref.get_global @bias : memref<32xf16>
  tensorcore.conv_data_grad {geometry = #same} ins(%y, %w : !image, memref<32x3x3x32xf16>)
    outs(%x : !image) also(%plain : !image)
    extras(%y, %bias : !image, memref<32xf16>)
    maps [affine_map<(n, h, w, c) -> (n, h, w, c)>, affine_map<(n, h, w, c) -> (c)>]
    epilogue {
    ^bb0(%sum: f32, %skip: f16, %shift: f16, %old: f16):
      %narrow = arith.truncf %sum : f32 to f16
      %both = arith.addf %skip, %shift : f16
      %total = arith.addf %narrow, %both : f16
      tensorcore.yield %total, %narrow : f16, f16
  }
  return
}

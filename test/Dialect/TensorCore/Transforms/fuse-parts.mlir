// RUN: tc-opt %s --tensorcore-normalize --tensorcore-fuse | FileCheck %s
// RUN: tc-run %s --device sim --check

!half = tensor<64x32xf32>
!whole = tensor<64x64xf32>

// The gradient of swapping two halves, with one spelling for each of them.
// CHECK-LABEL: func @swap
// CHECK-NOT: {{tensor.pad|insert_slice|concat}}
// CHECK: linalg.generic
// CHECK-NOT: {{linalg.generic|tensor.pad|insert_slice|concat}}
// CHECK: return
func.func @swap(%x: !whole) -> !whole {
  %zero = arith.constant 0.0 : f32
  %left = tensor.extract_slice %x[0, 0] [64, 32] [1, 1] : !whole to !half
  %right = tensor.extract_slice %x[0, 32] [64, 32] [1, 1] : !whole to !half
  %empty = tensor.empty() : !whole
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : !whole) -> !whole
  %inserted = tensor.insert_slice %left into %zeros[0, 32] [64, 32] [1, 1] : !half into !whole
  %padded = tensor.pad %right low[0, 0] high[0, 32] {
  ^bb0(%i: index, %j: index):
    tensor.yield %zero : f32
  } : !half to !whole
  %y = linalg.sub ins(%padded, %inserted : !whole, !whole) outs(%empty : !whole) -> !whole
  return %y : !whole
}

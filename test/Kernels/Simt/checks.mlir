// RUN: tc-opt %s --tensorcore-linalg-to-tile --split-input-file | FileCheck %s

// The checks of all four elements share a branch, behind the loads and the store.
// CHECK-LABEL: gpu.func @elementwise_f32
// CHECK-COUNT-4: tc_tile.get {{.*}} {checked}
// CHECK: tc_tile.put
// CHECK: scf.if
// CHECK: tc_tile.report
// CHECK-NOT: tc_tile.report
// CHECK: func.func @gather
// CHECK: %[[RECORD:.*]], %[[FIRST:.*]] = tc_host.checks
// CHECK-SAME: ["no id is 0", "index {} is out of range for dimension 0 of size {}"]
// CHECK-SAME: at ["{{.*}}checks.mlir:[[#@LINE+5]]:7", "{{.*}}checks.mlir:[[#@LINE+7]]:12"]
// CHECK: tc_host.launch {{.*}} %[[RECORD]], %[[FIRST]] :
func.func @gather(%table: memref<9xf32>, %ids: memref<64xi32>, %y: memref<64xf32>, %zero: i32) {
  linalg.map ins(%ids : memref<64xi32>) outs(%y : memref<64xf32>) (%id: i32, %old: f32) {
      %ok = arith.cmpi ne, %id, %zero : i32
      cf.assert %ok, "no id is 0"
      %at = arith.index_cast %id : i32 to index
      %x = memref.load %table[%at] : memref<9xf32>
      linalg.yield %x : f32
  }
  return
}

// -----

// A kernel whose only read is meant to fall outside has no record.
// CHECK-LABEL: gpu.func @elementwise_f32
// CHECK-NOT: tc_tile.{{report|checks}}
// CHECK: tc_host.launch
func.func @padded(%x: memref<9xf32>, %y: memref<64xf32>) {
  linalg.map outs(%y : memref<64xf32>) (%old: f32) {
    %at = linalg.index 0 : index
    %0 = memref.load %x[%at] {or_zero} : memref<9xf32>
    linalg.yield %0 : f32
  }
  return
}

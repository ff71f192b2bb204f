// RUN: tc-opt %s --tensorcore-plan-temporaries --split-input-file --verify-diagnostics | FileCheck %s

// A temporary lives from its first use to its last.
// CHECK-LABEL: @chain
// CHECK-NEXT: %[[X:.*]] = memref.alloc
// CHECK-NEXT: memref.copy
// CHECK-NEXT: %[[Y:.*]] = memref.alloc
// CHECK-NEXT: memref.copy
// CHECK-NEXT: memref.dealloc %[[X]]
// CHECK-NEXT: memref.copy
// CHECK-NEXT: memref.dealloc %[[Y]]
func.func @chain(%a: memref<8xf32>) {
  %x = memref.alloc() : memref<8xf32>
  %y = memref.alloc() : memref<8xf32>
  %unused = memref.alloc() : memref<8xf32>
  memref.copy %a, %x : memref<8xf32> to memref<8xf32>
  memref.copy %x, %y : memref<8xf32> to memref<8xf32>
  memref.copy %y, %a : memref<8xf32> to memref<8xf32>
  return
}

// -----

// One that may leave a branch is freed outside it, and an argument never is.
// CHECK-LABEL: @branch
// CHECK: %[[CHOSEN:.*]]:2 = scf.if
// CHECK: memref.copy %[[CHOSEN]]#0
// CHECK-NEXT: memref.dealloc %[[CHOSEN]]#1
func.func @branch(%a: memref<8xf32>, %b: memref<8xf32>, %keep: i1) {
  %chosen = scf.if %keep -> memref<8xf32> {
    scf.yield %a : memref<8xf32>
  } else {
    %x = memref.alloc() : memref<8xf32>
    memref.copy %a, %x : memref<8xf32> to memref<8xf32>
    scf.yield %x : memref<8xf32>
  }
  memref.copy %chosen, %b : memref<8xf32> to memref<8xf32>
  return
}

// -----

func.func @argument(%a: memref<8xf32>) {
  // expected-error @below {{only a temporary can be freed}}
  memref.dealloc %a : memref<8xf32>
  return
}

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

// A temporary that may leave a branch is freed outside it, and an argument never is.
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

// -----

// A temporary that a loop carries lives until the last use of its own result.
// CHECK-LABEL: @carried
// CHECK-NEXT: %[[X:.*]] = memref.alloc
// CHECK-NEXT: %[[LAST:.*]]:2 = scf.for
// CHECK-NOT: memref.dealloc
// CHECK: memref.copy %[[LAST]]#0
// CHECK-NEXT: memref.dealloc %[[X]]
// CHECK-NEXT: memref.copy %[[LAST]]#1
func.func @carried(%a: memref<8xf32>, %b: memref<8xf32>, %from: index, %to: index, %step: index) {
  %x = memref.alloc() : memref<8xf32>
  %last:2 = scf.for %i = %from to %to step %step iter_args(%p = %x, %q = %a) -> (memref<8xf32>, memref<8xf32>) {
    memref.copy %q, %p : memref<8xf32> to memref<8xf32>
    scf.yield %p, %q : memref<8xf32>, memref<8xf32>
  }
  memref.copy %last#0, %b : memref<8xf32> to memref<8xf32>
  memref.copy %last#1, %b : memref<8xf32> to memref<8xf32>
  return
}

// -----

// A loop that swaps two buffers may return either one in each result.
// CHECK-LABEL: @swapped
// CHECK-NEXT: %[[X:.*]] = memref.alloc
// CHECK-NEXT: %[[LAST:.*]]:2 = scf.for
// CHECK-NOT: memref.dealloc
// CHECK: memref.copy %[[LAST]]#1
// CHECK-NEXT: memref.dealloc %[[X]]
func.func @swapped(%a: memref<8xf32>, %b: memref<8xf32>, %from: index, %to: index, %step: index) {
  %x = memref.alloc() : memref<8xf32>
  %last:2 = scf.for %i = %from to %to step %step iter_args(%p = %x, %q = %a) -> (memref<8xf32>, memref<8xf32>) {
    memref.copy %q, %p : memref<8xf32> to memref<8xf32>
    scf.yield %q, %p : memref<8xf32>, memref<8xf32>
  }
  memref.copy %last#1, %b : memref<8xf32> to memref<8xf32>
  return
}

// -----

// The temporary is not an operand of the loop: only scf.condition forwards it.
// CHECK-LABEL: @forwarded
// CHECK-NEXT: %[[X:.*]] = memref.alloc
// CHECK-NEXT: %[[LAST:.*]] = scf.while
// CHECK-NOT: memref.dealloc
// CHECK: memref.copy %[[LAST]],
// CHECK-NEXT: memref.dealloc %[[X]]
func.func @forwarded(%a: memref<8xf32>, %b: memref<8xf32>, %again: i1) {
  %x = memref.alloc() : memref<8xf32>
  %last = scf.while (%p = %a) : (memref<8xf32>) -> memref<8xf32> {
    memref.copy %p, %x : memref<8xf32> to memref<8xf32>
    scf.condition(%again) %x : memref<8xf32>
  } do {
  ^bb0(%q: memref<8xf32>):
    scf.yield %a : memref<8xf32>
  }
  memref.copy %last, %b : memref<8xf32> to memref<8xf32>
  return
}

// -----

// A temporary passes out through nested branches.
// CHECK-LABEL: @nested
// CHECK: %[[CHOSEN:.*]]:2 = scf.if
// CHECK: %{{.*}}:2 = scf.if
// CHECK-NOT: memref.dealloc
// CHECK: memref.copy %[[CHOSEN]]#0
// CHECK-NEXT: memref.dealloc %[[CHOSEN]]#1
func.func @nested(%a: memref<8xf32>, %b: memref<8xf32>, %outer: i1, %inner: i1) {
  %chosen = scf.if %outer -> memref<8xf32> {
    %own = scf.if %inner -> memref<8xf32> {
      %x = memref.alloc() : memref<8xf32>
      memref.copy %a, %x : memref<8xf32> to memref<8xf32>
      scf.yield %x : memref<8xf32>
    } else {
      scf.yield %a : memref<8xf32>
    }
    scf.yield %own : memref<8xf32>
  } else {
    scf.yield %a : memref<8xf32>
  }
  memref.copy %chosen, %b : memref<8xf32> to memref<8xf32>
  return
}

// -----

// An iteration frees the temporary of the one before, once it has read it.
// CHECK-LABEL: @leaves_loop
// CHECK: %[[LAST:.*]]:2 = scf.for {{.*}} iter_args(%[[READ:.*]] = %{{.*}}, %[[OWNED:.*]] = %{{.*}})
// CHECK:   memref.copy %[[READ]]
// CHECK-NEXT: memref.dealloc %[[OWNED]]
// CHECK: memref.dealloc %[[LAST]]#1
func.func @leaves_loop(%a: memref<8xf32>, %from: index, %to: index, %step: index) {
  %last = scf.for %i = %from to %to step %step iter_args(%p = %a) -> memref<8xf32> {
    %x = memref.alloc() : memref<8xf32>
    memref.copy %p, %x : memref<8xf32> to memref<8xf32>
    scf.yield %x : memref<8xf32>
  }
  return
}

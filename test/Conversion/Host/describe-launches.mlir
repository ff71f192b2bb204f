// RUN: tc-opt %s --tensorcore-describe-launches --split-input-file --verify-diagnostics -o %t
// RUN: sed 's/\\22/"/g' %t | FileCheck %s --implicit-check-not=func.func

llvm.func @kernel(%c: !llvm.ptr<1>, %size: i64)
    attributes {tc_tile.kernel = #tc_tile.kernel<warps = 4, cluster = 1, shared_bytes = 512, dependent_launch = false>} {
  llvm.return
}

// The description replaces the function. An array is passed as its address and its dynamic size.
// CHECK: tensorcore.launches =
// CHECK-SAME: "address":"[[ADDRESS:v[0-9]+]]",{{.*}}"sizes":["[[SIZE:v[0-9]+]]"],"type":"f32","written":true
// CHECK-SAME: "type":"i64","value":"[[BLOCKS:v[0-9]+]]"
// CHECK-SAME: "op":"cmpi","operands":["[[BLOCKS]]",100],"predicate":"ult","step":"compute","to":"[[FITS:v[0-9]+]]"
// CHECK-SAME: "condition":"[[FITS]]","message":"{} blocks are too many"
// CHECK-SAME: "blocks":"[[BLOCKS]]",{{.*}}"kernel":"kernel"
// CHECK-SAME: "value":"[[ADDRESS]]"},{"type":"i64","value":"[[SIZE]]"}]
// CHECK-SAME: "shared_bytes":512,"step":"launch","threads":128
func.func @launch(%c: memref<?xf32>, %blocks: i64) {
  %limit = arith.constant 100 : i64
  %fits = arith.cmpi ult, %blocks, %limit : i64
  tc_host.require %fits, "{} blocks are too many"(%blocks)
  tc_host.launch @kernel blocks %blocks outs(%c : memref<?xf32>)
  return
}

// -----

func.func @parallel(%from: index, %to: index, %step: index) {
  // expected-error @below {{'scf.parallel' cannot be compiled for the GPU}}
  scf.parallel (%i) = (%from) to (%to) step (%step) {
    %ok = arith.cmpi ne, %i, %to : index
    tc_host.require %ok, "refused"
  }
  return
}

// DEFINE: %{chip} = sm_70
// DEFINE: %{select} = tc-opt %s --tensorcore-set-target=chip=%{chip} \
// DEFINE:   --tensorcore-resolve-precision --tensorcore-select-instruction \
// DEFINE:   --tensorcore-select-tiles --tensorcore-select-layouts \
// DEFINE:   --mlir-print-local-scope | FileCheck %s
// RUN: %{select} -DMMA=fma -DLOAD=plain -DSTORE=plain
// REDEFINE: %{chip} = sm_75
// RUN: %{select} -DMMA=mma_sync -DLOAD=plain -DSTORE=plain
// REDEFINE: %{chip} = sm_80
// RUN: %{select} -DMMA=mma_sync -DLOAD=async -DSTORE=plain
// REDEFINE: %{chip} = sm_89
// RUN: %{select} -DMMA=mma_sync -DLOAD=async -DSTORE=plain
// REDEFINE: %{chip} = sm_90
// RUN: %{select} -DMMA=mma_sync -DLOAD=tma -DSTORE=tma
// REDEFINE: %{chip} = sm_120
// RUN: %{select} -DMMA=mma_sync -DLOAD=tma -DSTORE=tma

// CHECK: instruction = [[MMA]],
// CHECK-SAME: roles = unified,
// CHECK-SAME: load = [[LOAD]], repack = both, store = [[STORE]],
func.func @f(%a: memref<2048x512xf16>, %b: memref<512x2048xf16>, %c: memref<2048x2048xf16>) {
  tensorcore.gemm ins(%a, %b : memref<2048x512xf16>, memref<512x2048xf16>) outs(%c : memref<2048x2048xf16>)
  return
}

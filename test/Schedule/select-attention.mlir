// RUN: tc-opt %s --tensorcore-select-tiles | FileCheck %s --check-prefixes=CHECK,HOPPER
// RUN: tc-opt %s --tensorcore-set-target=chip=sm_80 --tensorcore-select-tiles | FileCheck %s --check-prefixes=CHECK,AMPERE
// RUN: tc-opt %s --tensorcore-select-tiles=workspace-limit=0 | FileCheck %s --check-prefix=LIMIT
// RUN: tc-opt %s --tensorcore-select-tiles=batch-invariant | FileCheck %s --check-prefix=INVARIANT
// RUN: not tc-opt %s --tensorcore-pipeline="chip=sm_75 require-tensor-cores" 2>&1 | FileCheck %s --check-prefix=TURING

// TURING: error: require-tensor-cores is set, but no tensor-core kernel multiplies bf16 on sm_75
// LIMIT-COUNT-2: split_k = 1, load = tma, repack = none
// INVARIANT-COUNT-2: split_k = 1,

// CHECK-LABEL: @prefill
// HOPPER: instruction = wgmma, tile = [128, 128, 128], {{.*}} roles = ping_pong, stages = {{[23]}}, {{.*}}split_k = 1, load = tma
// AMPERE: instruction = mma_sync, {{.*}} roles = unified, stages = 1, split_k = 1, load = async
!long = memref<4x32x4096x128xbf16>
func.func @prefill(%q: !long, %k: !long, %v: !long, %o: !long) {
  tensorcore.attention causal upper_left ins(%q, %k, %v : !long, !long, !long) outs(%o : !long)
  return
}

// Eight work tiles cannot fill a card.
// CHECK-LABEL: @decode
// CHECK: {{split_k = ([2-9]|[1-9][0-9])|stream_k = [0-9]+}},
!one = memref<1x32x1x128xbf16>
!cache = memref<1x8x32768x128xbf16>
func.func @decode(%q: !one, %k: !cache, %v: !cache, %o: !one) {
  tensorcore.attention ins(%q, %k, %v : !one, !cache, !cache) outs(%o : !one)
  return
}

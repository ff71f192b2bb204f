// RUN: tc-opt %s --split-input-file --tensorcore-pipeline --verify-diagnostics

module attributes {tensorcore.target = #tensorcore.target<chip = "sm_80">} {
  func.func @f(%a: memref<512x512xf16>, %c: memref<512x512xf16>) {
    // expected-error @below {{sm_80 has no wgmma that multiplies 'f16'}}
    tensorcore.gemm {schedule = #tensorcore.schedule<instruction = wgmma>}
      ins(%a, %a : memref<512x512xf16>, memref<512x512xf16>) outs(%c : memref<512x512xf16>)
    return
  }
}

// -----

module attributes {tensorcore.target = #tensorcore.target<chip = "sm_70">} {
  func.func @f(%a: memref<512x512xf16>, %c: memref<512x512xf16>) {
    // expected-error @below {{sm_70 has no mma_sync}}
    tensorcore.gemm {schedule = #tensorcore.schedule<instruction = mma_sync>}
      ins(%a, %a : memref<512x512xf16>, memref<512x512xf16>) outs(%c : memref<512x512xf16>)
    return
  }
}

// -----

module attributes {tensorcore.target = #tensorcore.target<chip = "sm_86">} {
  func.func @f(%a: memref<512x512xf16>, %c: memref<512x512xf16>) {
    // expected-error @below {{4 stages of a 256x256x128 tile need 532480 bytes of shared memory, and sm_86 has 101376}}
    tensorcore.gemm {schedule = #tensorcore.schedule<tile = [256, 256, 128], stages = 4>}
      ins(%a, %a : memref<512x512xf16>, memref<512x512xf16>) outs(%c : memref<512x512xf16>)
    return
  }
}

// -----

module attributes {tensorcore.target = #tensorcore.target<chip = "sm_80">} {
  func.func @f(%a: memref<512x512xf16>, %c: memref<512x512xf16>) {
    // expected-error @below {{registers a thread, and the limit is 255}}
    tensorcore.gemm {schedule = #tensorcore.schedule<tile = [256, 128, 32], warps = [2, 2]>}
      ins(%a, %a : memref<512x512xf16>, memref<512x512xf16>) outs(%c : memref<512x512xf16>)
    return
  }
}

// -----

module attributes {tensorcore.target = #tensorcore.target<chip = "sm_80">} {
  func.func @f(%a: memref<512x512xf16>, %c: memref<512x512xf16>) {
    // expected-error @below {{sm_80 has no tma}}
    tensorcore.gemm {schedule = #tensorcore.schedule<load = tma>}
      ins(%a, %a : memref<512x512xf16>, memref<512x512xf16>) outs(%c : memref<512x512xf16>)
    return
  }
}

// -----

module attributes {tensorcore.target = #tensorcore.target<chip = "sm_75">} {
  func.func @f(%a: memref<512x512xf16>, %c: memref<512x512xf16>) {
    // expected-error @below {{sm_75 has no async copies}}
    tensorcore.gemm {schedule = #tensorcore.schedule<load = async>}
      ins(%a, %a : memref<512x512xf16>, memref<512x512xf16>) outs(%c : memref<512x512xf16>)
    return
  }
}

// -----

module attributes {tensorcore.target = #tensorcore.target<chip = "sm_80">} {
  func.func @f(%a: memref<512x512xf16>, %c: memref<512x512xf16>) {
    // expected-error @below {{a store is tma or plain, not async}}
    tensorcore.gemm {schedule = #tensorcore.schedule<store = async>}
      ins(%a, %a : memref<512x512xf16>, memref<512x512xf16>) outs(%c : memref<512x512xf16>)
    return
  }
}

// -----

module attributes {tensorcore.target = #tensorcore.target<chip = "sm_80">} {
  func.func @f(%a: memref<512x512xf16>, %c: memref<512x512xf16>) {
    // expected-error @below {{mma_sync cannot run with ping_pong roles}}
    tensorcore.gemm {schedule = #tensorcore.schedule<roles = ping_pong>}
      ins(%a, %a : memref<512x512xf16>, memref<512x512xf16>) outs(%c : memref<512x512xf16>)
    return
  }
}

// -----

module attributes {tensorcore.target = #tensorcore.target<chip = "sm_90a">} {
  func.func @f(%a: memref<512x512xf16>, %c: memref<512x512xf16>) {
    // expected-error @below {{wgmma cannot run with unified roles}}
    tensorcore.gemm {schedule = #tensorcore.schedule<roles = unified>}
      ins(%a, %a : memref<512x512xf16>, memref<512x512xf16>) outs(%c : memref<512x512xf16>)
    return
  }
}

// -----

module attributes {tensorcore.target = #tensorcore.target<chip = "sm_90">} {
  func.func @f(%a: memref<512x512xf16>, %c: memref<512x512xf16>) {
    // expected-error @below {{fma needs async or plain loads}}
    tensorcore.gemm {schedule = #tensorcore.schedule<instruction = fma, load = tma>}
      ins(%a, %a : memref<512x512xf16>, memref<512x512xf16>) outs(%c : memref<512x512xf16>)
    return
  }
}

// -----

module attributes {tensorcore.target = #tensorcore.target<chip = "sm_90">} {
  func.func @f(%a: memref<512x512xf16>, %c: memref<512x512xf16>) {
    // expected-error @below {{the blocks of a cluster share loads only by tma}}
    tensorcore.gemm {schedule = #tensorcore.schedule<cluster = [2, 1], load = async>}
      ins(%a, %a : memref<512x512xf16>, memref<512x512xf16>) outs(%c : memref<512x512xf16>)
    return
  }
}

// -----

module attributes {tensorcore.target = #tensorcore.target<chip = "sm_120">} {
  func.func @f(%a: memref<512x512xf16>, %c: memref<512x512xf16>) {
    // expected-error @below {{a cluster has 2 blocks, and sm_120 allows 1}}
    tensorcore.gemm {schedule = #tensorcore.schedule<cluster = [2, 1]>}
      ins(%a, %a : memref<512x512xf16>, memref<512x512xf16>) outs(%c : memref<512x512xf16>)
    return
  }
}

//===- Unsupported.cpp - What the mock driver leaves out ------------------===//
//
// The runtime requires every driver function to exist. These weak stubs fail,
// and the definitions in the other files override them.
//
//===----------------------------------------------------------------------===//

#include "CudaDriver.h"

using namespace mlir::tensorcore::runtime::cuda;

static constexpr int kNotSupported = 801;

#define TENSORCORE_REFUSE(NAME, ...)                                           \
  extern "C" [[gnu::weak]] int NAME(__VA_ARGS__) { return kNotSupported; }
TENSORCORE_CUDA_FUNCTIONS(TENSORCORE_REFUSE)

//===- Profile.h - Each kernel's time, in three forms ---------------------===//

#ifndef TENSORCORE_TOOLS_TC_RUN_PROFILE_H
#define TENSORCORE_TOOLS_TC_RUN_PROFILE_H

#include "Bench/Benchmark.h"
#include "llvm/Support/JSON.h"

namespace mlir::tensorcore {

void printProfile(ArrayRef<KernelTiming> kernels, raw_ostream &os);
llvm::json::Array describeProfile(ArrayRef<KernelTiming> kernels);

/// Formats one call in Chrome's trace format, which Perfetto opens.
std::string formatTrace(ArrayRef<KernelTiming> kernels, StringRef entry,
                        StringRef device);

} // namespace mlir::tensorcore

#endif // TENSORCORE_TOOLS_TC_RUN_PROFILE_H

//===- SourceCheck.h - Comparing a call with its source -------------------===//

#ifndef TENSORCORE_CHECK_SOURCECHECK_H
#define TENSORCORE_CHECK_SOURCECHECK_H

#include "Check/Checker.h"
#include "Pipeline/Options.h"

namespace mlir::tensorcore {

/// One call of a compiled function.
struct ObservedCall {
  llvm::MemoryBufferRef source;
  StringRef entry;
  /// They say what precision the user gave up.
  const PipelineOptions &options;
  /// The arguments and then the results, from either side of the call.
  ArrayRef<HostArray> before, after;
};

/// Interprets the source as it is written, and compares what the call wrote.
/// It runs none of the compiler's passes, so it finds the faults of all. Errors
/// add up along the function, so its bounds are wider than those of `Checker`.
/// An element is not counted as checked if its bound says nothing.
llvm::Expected<CheckResult> checkAgainstSource(const ObservedCall &call,
                                               uint64_t seed);

} // namespace mlir::tensorcore

#endif // TENSORCORE_CHECK_SOURCECHECK_H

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
  /// The options say which losses of precision the user allowed.
  const PipelineOptions &options;
  /// The arguments followed by the results, from before and after the call.
  ArrayRef<HostArray> before, after;
};

/// Interprets the source as written, and compares the result with what the call
/// wrote. The interpreter runs none of the compiler's passes, so it can find a
/// bug in any of them. Errors add up along the function, so the bounds are
/// wider than those of `Checker`. An element with an infinite bound does not
/// count as checked.
llvm::Expected<CheckResult> checkAgainstSource(const ObservedCall &call,
                                               uint64_t seed);

} // namespace mlir::tensorcore

#endif // TENSORCORE_CHECK_SOURCECHECK_H

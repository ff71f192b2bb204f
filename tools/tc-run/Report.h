//===- Report.h - What tc-run prints --------------------------------------===//

#ifndef TENSORCORE_TOOLS_TC_RUN_REPORT_H
#define TENSORCORE_TOOLS_TC_RUN_REPORT_H

#include "Bench/Benchmark.h"
#include "Check/Checker.h"

namespace mlir::tensorcore {

struct RunReport {
  /// As `--device` spells it, and as the device calls itself.
  std::string device, deviceName;
  /// Empty on the simulator.
  StringRef assembler;
  size_t workspaceBytes = 0;
  /// Of each kernel against its op, and of the call against its source.
  std::optional<CheckResult> check, sourceCheck;
  std::optional<Timing> timing;
  std::optional<std::vector<KernelTiming>> profile;

  SmallVector<std::string> getFailures() const;
  bool passed() const { return getFailures().empty(); }

  void print(const Program &program, raw_ostream &os) const;
  void printJSON(const Program &program, raw_ostream &os) const;
};

} // namespace mlir::tensorcore

#endif // TENSORCORE_TOOLS_TC_RUN_REPORT_H

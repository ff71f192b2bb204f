//===- Report.h - What tc-run prints --------------------------------------===//

#ifndef TENSORCORE_TOOLS_TC_RUN_REPORT_H
#define TENSORCORE_TOOLS_TC_RUN_REPORT_H

#include "Bench/Benchmark.h"
#include "Check/Checker.h"

namespace mlir::tensorcore {

struct RunReport {
  /// The device as `--device` spells it, and its model name.
  std::string device, deviceName;
  /// "ptxas" or "driver", or empty on the simulator.
  StringRef assembler;
  size_t workspaceBytes = 0;
  /// The checks of each kernel against its op, and of the whole call against
  /// its source.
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

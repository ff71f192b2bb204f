//===- Driver.h - What the tools share ------------------------------------===//
//
// Each tool's `main` lives in the one shared library, so that the wheel holds
// LLVM once. Options are locals of those functions for the same reason.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_TOOLS_DRIVER_DRIVER_H
#define TENSORCORE_TOOLS_DRIVER_DRIVER_H

#include "tensorcore/Engine/Program.h"
#include "llvm/Support/CommandLine.h"

extern "C" {
int tcOptMain(int argc, char **argv);
int tcCompileMain(int argc, char **argv);
int tcRunMain(int argc, char **argv);
int tcCacheMain(int argc, char **argv);
int tcCalibrateMain(int argc, char **argv);
int tcLSPMain(int argc, char **argv);
}

namespace mlir::tensorcore {

/// A flag for every pipeline option within a scope.
class OptionFlags {
public:
  OptionFlags(llvm::cl::OptionCategory &category, OptionScope scope);

  /// Sets the options that were given.
  llvm::Error apply(PipelineOptions &options) const;

  /// Gives a flag's value, and keeps it from `apply`.
  std::string take(StringRef name);

private:
  std::vector<std::unique_ptr<llvm::cl::opt<std::string>>> flags;
};

/// `--entry`, and the pipeline's options.
class CompileFlags {
public:
  CompileFlags(llvm::cl::OptionCategory &category, OptionScope scope);

  llvm::Expected<CompileRequest> getRequest() const;

  llvm::cl::opt<std::string> entry;
  OptionFlags options;
};

/// Prints any warnings and remarks.
llvm::Expected<std::unique_ptr<Program>>
compileAndReport(std::unique_ptr<llvm::MemoryBuffer> source,
                 const CompileRequest &request);

/// Parses the command line, whose help shows only `category`, and runs `body`.
/// Returns the exit status, having printed any error.
int runTool(int argc, char **argv, llvm::cl::OptionCategory &category,
            StringRef overview, function_ref<llvm::Error()> body);

} // namespace mlir::tensorcore

#endif // TENSORCORE_TOOLS_DRIVER_DRIVER_H

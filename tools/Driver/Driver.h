//===- Driver.h - What the tools share ------------------------------------===//
//
// Each tool's `main` lives in the one shared library, so that the wheel holds
// LLVM once. Options are locals of those functions for the same reason.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_TOOLS_DRIVER_DRIVER_H
#define TENSORCORE_TOOLS_DRIVER_DRIVER_H

#include "Engine/Program.h"
#include "Support/OutputFile.h"
#include "llvm/Support/CommandLine.h"

extern "C" {
int tensorcoreOptMain(int argc, char **argv);
int tensorcoreCompileMain(int argc, char **argv);
int tensorcoreRunMain(int argc, char **argv);
int tensorcoreCacheMain(int argc, char **argv);
int tensorcoreCalibrateMain(int argc, char **argv);
int tensorcoreLSPMain(int argc, char **argv);
}

namespace mlir::tensorcore {

/// A flag for every pipeline option within a scope.
class OptionFlags {
public:
  OptionFlags(llvm::cl::OptionCategory &category, OptionScope scope);

  /// Sets the options that were given.
  llvm::Error apply(PipelineOptions &options) const;

  /// Returns a flag's value and resets the flag, so that `apply` skips it.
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

/// Compiles `source`, and prints any warnings and remarks.
llvm::Expected<std::unique_ptr<Program>>
compileAndReport(std::unique_ptr<llvm::MemoryBuffer> source,
                 const CompileRequest &request);

/// Returns a context with the tensorcore dialects registered.
std::unique_ptr<MLIRContext> makeContext();

/// Parses `source` and runs `body` on it. If either fails, the error's text is
/// the diagnostics.
llvm::Error withModule(MLIRContext &context,
                       std::unique_ptr<llvm::MemoryBuffer> source,
                       function_ref<LogicalResult(ModuleOp)> body);

/// Parses the command line, whose help shows only `category`, and runs `body`.
/// Returns the exit status, having printed any error.
int runTool(int argc, char **argv, llvm::cl::OptionCategory &category,
            StringRef overview, function_ref<llvm::Error()> body);

} // namespace mlir::tensorcore

#endif // TENSORCORE_TOOLS_DRIVER_DRIVER_H

//===- Compiler.h - From source text to an artifact -----------------------===//

#ifndef TENSORCORE_ENGINE_COMPILER_H
#define TENSORCORE_ENGINE_COMPILER_H

#include "Engine/Program.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/Support/SourceMgr.h"

namespace mlir::tensorcore {

/// Runs one compilation. The text of an error that it returns is the
/// diagnostics.
class Compiler {
public:
  Compiler(std::unique_ptr<llvm::MemoryBuffer> source, CompileRequest request);

  /// Parses, bufferizes and instruments the source, and returns the entry's IR
  /// as text. `finish` runs these steps itself if `start` was not called.
  llvm::Expected<std::string> start();
  llvm::Expected<Artifact> finish();

  /// Restores the kernels from a cached artifact, instead of running `finish`.
  void restoreKernels(StringRef code);

  func::FuncOp getBufferized() const { return *bufferized; }
  gpu::GPUModuleOp getKernels() const { return *kernels; }

private:
  LogicalResult bufferize();
  LogicalResult schedule();
  LogicalResult lower();
  LogicalResult lowerHost();
  llvm::Error saveHost();
  LogicalResult runStage(void (*build)(OpPassManager &,
                                       const PipelineOptions &));
  llvm::Error getError() const;

  CompileRequest request;
  Artifact artifact;
  llvm::raw_string_ostream log{artifact.diagnostics};
  llvm::SourceMgr sources;
  MLIRContext context{MLIRContext::Threading::DISABLED};
  SourceMgrDiagnosticHandler handler{sources, &context, log};
  OwningOpRef<ModuleOp> module;
  OwningOpRef<func::FuncOp> bufferized;
  OwningOpRef<gpu::GPUModuleOp> kernels;
};

/// Returns a file's contents or a folder's listing, or an empty string if the
/// path cannot be read.
std::string readDependency(const std::string &path);

} // namespace mlir::tensorcore

#endif // TENSORCORE_ENGINE_COMPILER_H

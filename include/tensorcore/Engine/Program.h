//===- Program.h - A compiled function ------------------------------------===//

#ifndef TENSORCORE_ENGINE_PROGRAM_H
#define TENSORCORE_ENGINE_PROGRAM_H

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/IR/BuiltinOps.h"
#include "tensorcore-c/Array.h"
#include "tensorcore/Pipeline/Options.h"
#include "tensorcore/Runtime/Call.h"
#include "tensorcore/Support/HostJIT.h"
#include "llvm/Support/MemoryBuffer.h"

namespace mlir::tensorcore {

/// One decision of the compiler, with its reason.
struct Explanation {
  /// "file:line:column" of the op.
  std::string location;
  std::string topic;
  std::string text;
};

/// The decisions as lines for people, under a heading for each op.
std::string formatExplanation(ArrayRef<Explanation> decisions);

struct Argument {
  TcElementType type;
  SmallVector<int64_t> shape;
  /// In elements.
  SmallVector<int64_t> strides;
  bool written;
};

struct CompileRequest {
  /// The function to compile. Empty means the only public one.
  std::string entry;
  /// With no `entry`, compile every public function. They cannot be run.
  bool allFunctions = false;
  PipelineOptions options;
  /// The device that will run it, if known. It decides what neither the
  /// options nor the module do.
  const runtime::DeviceInfo *device = nullptr;
};

class Program {
public:
  /// An error's text is the diagnostics, each with its place and source line.
  static llvm::Expected<std::unique_ptr<Program>>
  compile(std::unique_ptr<llvm::MemoryBuffer> source,
          const CompileRequest &request);

  StringRef getEntry() const { return entry; }
  const Chip &getChip() const { return *getTarget(*scheduled).chip; }

  /// The function's own arguments, then a buffer for each of its results.
  ArrayRef<Argument> getArguments() const { return arguments; }
  size_t getResultCount() const { return resultCount; }

  ArrayRef<Explanation> getExplanation() const { return explanation; }
  /// Warnings and remarks, ready to print.
  const std::string &getDiagnostics() const { return diagnostics; }

  /// The function on memrefs, with every decision written on its ops.
  ModuleOp getScheduled() const { return *scheduled; }
  /// The kernels as NVVM ops, before any became inline PTX.
  gpu::GPUModuleOp getKernels() const { return *kernels; }
  const std::string &getPTX() const { return ptx; }

  /// Runs the host function, which checks `arrays` and launches from `module`.
  llvm::Error launch(runtime::Device &device, runtime::Module &module,
                     ArrayRef<TcArray> arrays, void *stream) const;

private:
  Program();
  LogicalResult build(OwningOpRef<ModuleOp> module,
                      const CompileRequest &request);
  llvm::Error compileHost(ModuleOp module);

  MLIRContext context;
  std::string entry, diagnostics, ptx;
  SmallVector<Argument> arguments;
  size_t resultCount = 0;
  SmallVector<Explanation> explanation;
  OwningOpRef<ModuleOp> scheduled;
  OwningOpRef<gpu::GPUModuleOp> kernels;
  std::unique_ptr<HostJIT> jit;
  runtime::HostFunction *host = nullptr;
};

inline llvm::Error toError(const runtime::Status &status) {
  return status.failed() ? llvm::createStringError(status.getMessage())
                         : llvm::Error::success();
}

} // namespace mlir::tensorcore

#endif // TENSORCORE_ENGINE_PROGRAM_H

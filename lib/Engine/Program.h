//===- Program.h - A compiled function ------------------------------------===//

#ifndef TENSORCORE_ENGINE_PROGRAM_H
#define TENSORCORE_ENGINE_PROGRAM_H

#include "Conversion/Host/Signature.h"
#include "Pipeline/Options.h"
#include "Runtime/Call.h"
#include "Support/HostJIT.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "llvm/Support/MemoryBuffer.h"

namespace mlir::tensorcore {

/// One decision of the compiler, with its reason.
struct Explanation {
  /// "file:line:column" of the op.
  std::string location;
  /// The variant, such as "M 1 to 16", if the op has several.
  std::string variant;
  std::string topic;
  std::string text;
};

/// Formats the decisions for people, under a heading for each op.
std::string formatExplanation(ArrayRef<Explanation> decisions);

/// The form in which the host function is emitted.
enum class HostForm : uint8_t {
  /// Code that this process runs.
  Linked,
  /// The LLVM dialect, as MLIR bytecode.
  Bytecode,
  /// The launch description.
  Launches,
};

/// A model of GPU that has tuning results for a chip.
struct TunedGPU {
  std::string name;
  const Chip *chip;
  Card card;
};

struct CompileRequest {
  /// The function to compile. Empty means the only public one.
  std::string entry;
  /// Whether to compile every public function if `entry` is empty. Such a
  /// program cannot be run.
  bool allFunctions = false;
  PipelineOptions options;
  HostForm hostForm = HostForm::Linked;
  /// The device that will run the program, if known. It supplies the parts of
  /// the target that neither the options nor the module give.
  const runtime::DeviceInfo *device = nullptr;
  /// The tuned GPUs that may stand in for a missing `device`.
  /// `Program::compile` fills them in.
  std::vector<TunedGPU> tunedGPUs;
  /// Called on the entry after bufferization and before scheduling. It may
  /// insert `tc_host.observe` ops.
  std::function<void(func::FuncOp)> instrument;
  /// Whether to keep the IR for `Program::getKernels`, which the simulator
  /// needs.
  bool keepsKernels = false;
  /// Whether the source has been through the variant stage already.
  bool hasVariants = false;
  /// Called on the module after the variant stage if the option `tune` is set.
  /// Returns whether tuning ran to completion.
  std::function<bool(ModuleOp, const PipelineOptions &)> tune;
};

/// A file that a compilation tried to read, and its contents at that time.
struct Dependency {
  std::string path, contents;
};

/// The output of a compilation, with no live IR. The cache stores artifacts.
struct Artifact {
  std::string entry, chip;
  Card card;
  std::vector<Argument> arguments;
  size_t resultCount = 0;
  std::vector<Explanation> explanation;
  std::string diagnostics, ptx;
  std::vector<std::string> kernelNames;
  int64_t sharedBytes = 0;
  /// The host code, in the requested `HostForm`. With `allFunctions` there is
  /// no code to link.
  std::string hostCode;
  /// The kernels as MLIR bytecode, if the request sets `keepsKernels`.
  std::string kernelCode;
  std::vector<Dependency> dependencies;
  bool isTuningUnfinished = false;
};

class Compiler;

class Program {
public:
  /// Compiles, or finds the result in the cache. An error's text is the
  /// diagnostics, each with its location and source line.
  static llvm::Expected<std::unique_ptr<Program>>
  compile(std::unique_ptr<llvm::MemoryBuffer> source,
          const CompileRequest &request);
  ~Program();

  StringRef getEntry() const { return artifact.entry; }
  const Chip &getChip() const { return cantFail(findChip(artifact.chip)); }
  const Card &getCard() const { return artifact.card; }

  /// The function's own arguments, then a buffer for each of its results.
  ArrayRef<Argument> getArguments() const { return artifact.arguments; }
  size_t getResultCount() const { return artifact.resultCount; }

  ArrayRef<Explanation> getExplanation() const { return artifact.explanation; }
  /// Warnings and remarks, ready to print.
  const std::string &getDiagnostics() const { return artifact.diagnostics; }

  /// The entry as it was before `CompileRequest::instrument` changed it.
  func::FuncOp getBufferized() const;
  /// The kernels as NVVM ops, before any became inline PTX.
  gpu::GPUModuleOp getKernels() const;
  const std::string &getPTX() const { return artifact.ptx; }
  const std::vector<std::string> &getKernelNames() const {
    return artifact.kernelNames;
  }
  /// The maximum shared memory per CTA over all kernels.
  int64_t getSharedBytes() const { return artifact.sharedBytes; }

  /// The program's name in the log and in the cache.
  const std::string &getLabel() const { return label; }
  bool usesCache() const { return cached; }

  /// The host code, which is empty once it has been linked.
  const std::string &getHostCode() const { return artifact.hostCode; }
  runtime::HostFunction *getHostFunction() const { return host; }

  /// Checks `arrays`, and finds the results' shapes and the workspace's size.
  /// The results may be left out, and the data of any array may be null.
  llvm::Expected<runtime::Measurement> measure(ArrayRef<TcArray> arrays) const;

  /// Runs the host function, which checks `arrays` and launches from `module`.
  llvm::Error launch(runtime::Device &device, runtime::Module &module,
                     ArrayRef<TcArray> arrays, void *stream,
                     const runtime::LaunchOptions &options = {}) const;

private:
  Program();
  llvm::Error obtain(std::unique_ptr<llvm::MemoryBuffer> source,
                     const CompileRequest &request);
  llvm::Error link();

  Artifact artifact;
  std::string label;
  bool cached = false;
  /// Owns the IR that the request asked for, and is otherwise null.
  std::unique_ptr<Compiler> compiler;
  std::unique_ptr<HostJIT> jit;
  runtime::HostFunction *host = nullptr;
};

/// Logs `error` if it is a failure, and returns it.
llvm::Error logFailure(llvm::Error error);

inline llvm::Error toError(const runtime::Status &status) {
  return status.failed() ? llvm::createStringError(status.getMessage())
                         : llvm::Error::success();
}

} // namespace mlir::tensorcore

#endif // TENSORCORE_ENGINE_PROGRAM_H

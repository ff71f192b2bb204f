//===- Program.h - A compiled function ------------------------------------===//

#ifndef TENSORCORE_ENGINE_PROGRAM_H
#define TENSORCORE_ENGINE_PROGRAM_H

#include "Conversion/Host/Signature.h"
#include "Pipeline/Options.h"
#include "Runtime/Call.h"
#include "Support/HostJIT.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/IR/BuiltinOps.h"
#include "llvm/Support/MemoryBuffer.h"

namespace mlir::tensorcore {

/// One decision of the compiler, with its reason.
struct Explanation {
  /// "file:line:column" of the op.
  std::string location;
  /// Such as "M 1 to 16", if the op has several.
  std::string variant;
  std::string topic;
  std::string text;
};

/// The decisions as lines for people, under a heading for each op.
std::string formatExplanation(ArrayRef<Explanation> decisions);

/// What the host function becomes.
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
  /// With no `entry`, compile every public function. They cannot be run.
  bool allFunctions = false;
  PipelineOptions options;
  HostForm hostForm = HostForm::Linked;
  /// The device that will run it, if known. It decides what neither the
  /// options nor the module do.
  const runtime::DeviceInfo *device = nullptr;
  /// What may stand in for one. `Program::compile` fills this in.
  std::vector<TunedGPU> tunedGPUs;
  /// Gets the entry after bufferization and before scheduling, and may insert
  /// `tc_host.observe` ops.
  std::function<void(func::FuncOp)> instrument;
  /// Whether `getKernels` is wanted, as the simulator does.
  bool keepsKernels = false;
  /// Whether the source has been through the variant stage already.
  bool hasVariants = false;
  /// With the option `tune`, gets the module after that stage. Returns whether
  /// it left nothing undone.
  std::function<bool(ModuleOp, const PipelineOptions &)> tune;
};

/// A file that a compilation looked for, and what it held.
struct Dependency {
  std::string path, contents;
};

/// All that a compilation gives, with no IR. The cache holds these.
struct Artifact {
  std::string entry, chip;
  Card card;
  std::vector<Argument> arguments;
  size_t resultCount = 0;
  std::vector<Explanation> explanation;
  std::string diagnostics, ptx;
  std::vector<std::string> kernelNames;
  int64_t sharedBytes = 0;
  /// In the form that was asked for. There is no code to link for
  /// `allFunctions`.
  std::string hostCode;
  /// MLIR bytecode, if the request `keepsKernels`.
  std::string kernelCode;
  std::vector<Dependency> dependencies;
  bool isTuningUnfinished = false;
};

class Compiler;

class Program {
public:
  /// Compiles, or finds the result in the cache. An error's text is the
  /// diagnostics, each with its place and source line.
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

  /// What `instrument` got, as it was then.
  func::FuncOp getBufferized() const;
  /// The kernels as NVVM ops, before any became inline PTX.
  gpu::GPUModuleOp getKernels() const;
  const std::string &getPTX() const { return artifact.ptx; }
  const std::vector<std::string> &getKernelNames() const {
    return artifact.kernelNames;
  }
  /// The most shared memory that a block of any kernel takes.
  int64_t getSharedBytes() const { return artifact.sharedBytes; }

  /// What the log and the cache call it.
  const std::string &getLabel() const { return label; }
  bool usesCache() const { return cached; }

  /// Empty once it is linked.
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

/// Writes `error`, if it is one, to the log, and hands it on.
llvm::Error logFailure(llvm::Error error);

inline llvm::Error toError(const runtime::Status &status) {
  return status.failed() ? llvm::createStringError(status.getMessage())
                         : llvm::Error::success();
}

} // namespace mlir::tensorcore

#endif // TENSORCORE_ENGINE_PROGRAM_H

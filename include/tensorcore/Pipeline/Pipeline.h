//===- Pipeline.h - tensorcore inside another compiler --------------------===//
//
// This is the one C++ header that is installed, and that later releases keep.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_PIPELINE_PIPELINE_H
#define TENSORCORE_PIPELINE_PIPELINE_H

#include "mlir/Pass/PassManager.h"
#include "llvm/Support/Error.h"

namespace mlir::tensorcore {

/// Adds our dialects, and those that their passes read and write.
void registerDialects(DialectRegistry &registry);

/// Registers every `tensorcore-` pass, and the two pipelines, by their names.
/// `buildPipeline` does not need it.
void registerPasses();

struct PipelineConfig {
  enum class Scope : uint8_t {
    /// Every function, whole.
    Functions,
    /// The contractions, with what fuses into them. Each becomes a call, whose
    /// callee is lowered in a new nested module.
    Contractions,
    /// The same, but linalg ops are taken if they have `tensorcore.select`.
    Selected,
  };

  enum class Output : uint8_t {
    /// Kernels in a `gpu.module`, and host functions in the LLVM dialect.
    NVVM,
    /// Only the LLVM dialect: function `f` is the constant
    /// `tensorcore_f_object`, which `tcFunctionLoad` takes.
    Object,
    /// A `gpu.binary` of PTX, and the attribute `tensorcore.launches`.
    Launches,
  };

  Scope scope = Scope::Functions;
  Output output = Output::NVVM;
  /// Under the names that they have as flags: {"chip", "sm_90a"}.
  std::vector<std::pair<std::string, std::string>> options;
};

/// Adds the lowering to the passes of a module. A bad option is an error, and
/// adds nothing.
llvm::Error buildPipeline(OpPassManager &passes, const PipelineConfig &config);

} // namespace mlir::tensorcore

#endif // TENSORCORE_PIPELINE_PIPELINE_H

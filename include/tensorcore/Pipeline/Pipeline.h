//===- Pipeline.h - tensorcore inside another compiler --------------------===//
//
// This is the only C++ header that is installed, and later releases keep its
// interface.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_PIPELINE_PIPELINE_H
#define TENSORCORE_PIPELINE_PIPELINE_H

#include "mlir/Pass/PassManager.h"
#include "llvm/Support/Error.h"

namespace mlir::tensorcore {

/// Adds the tensorcore dialects, and the dialects that their passes read and
/// write.
void registerDialects(DialectRegistry &registry);

/// Registers every `tensorcore-` pass and both pipelines by name.
/// `buildPipeline` works without this call.
void registerPasses();

struct PipelineConfig {
  enum class Scope : uint8_t {
    /// Lowers every function entirely.
    Functions,
    /// Lowers the contractions and the ops that fuse into them. Each becomes a
    /// call, whose callee is lowered in a new nested module.
    Contractions,
    /// Like `Contractions`, but takes a linalg op only if it has the attribute
    /// `tensorcore.select`.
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
  /// Pipeline options, under the names of their flags: {"chip", "sm_90a"}.
  std::vector<std::pair<std::string, std::string>> options;
};

/// Adds the lowering to a module's pass manager. A bad option is an error, and
/// then no pass is added.
llvm::Error buildPipeline(OpPassManager &passes, const PipelineConfig &config);

} // namespace mlir::tensorcore

#endif // TENSORCORE_PIPELINE_PIPELINE_H

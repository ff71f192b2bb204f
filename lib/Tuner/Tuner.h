//===- Tuner.h - Choosing schedules by measuring them ---------------------===//

#ifndef TENSORCORE_TUNER_TUNER_H
#define TENSORCORE_TUNER_TUNER_H

#include "Engine/Program.h"
#include "Runtime/Cuda.h"

namespace mlir::tensorcore {

/// What candidates run on.
struct Testbed {
  static Testbed get(runtime::CudaDevice &device, int ordinal);

  runtime::Device &device;
  int ordinal;
  /// Several threads call it at once.
  std::function<llvm::Expected<std::unique_ptr<runtime::Module>>(
      const Program &)>
      load;
  /// Whether that needs `Program::getKernels`.
  bool needsKernels = false;
};

/// Gets how many candidates are done, and how many there are, on the thread
/// that compiles. Returning false cancels the tuning.
using TuningProgress = std::function<bool(size_t done, size_t total)>;

/// Tunes the ops that lack a result, and stores the results. What goes wrong is
/// a warning on its op. Returns whether it left nothing undone. This is for
/// `CompileRequest::tune`.
bool tune(ModuleOp module, const PipelineOptions &options,
          const Testbed &testbed, const TuningProgress &progress);

} // namespace mlir::tensorcore

#endif // TENSORCORE_TUNER_TUNER_H

//===- Tuner.h - Choosing schedules by measuring them ---------------------===//

#ifndef TENSORCORE_TUNER_TUNER_H
#define TENSORCORE_TUNER_TUNER_H

#include "Engine/Program.h"
#include "Runtime/Cuda.h"

namespace mlir::tensorcore {

/// The device that candidates run on.
struct Testbed {
  static Testbed get(runtime::CudaDevice &device, int ordinal);

  runtime::Device &device;
  int ordinal;
  /// Loads a program's kernels. Several threads call it at once.
  std::function<llvm::Expected<std::unique_ptr<runtime::Module>>(
      const Program &)>
      load;
  /// Whether `load` needs `Program::getKernels`.
  bool needsKernels = false;
};

/// Called on the compiling thread with the number of finished candidates and
/// their total. Returning false cancels the tuning.
using TuningProgress = std::function<bool(size_t done, size_t total)>;

/// Implements `CompileRequest::tune`: tunes the ops that have no result, and
/// stores the results. A failure is a warning on its op. Returns whether tuning
/// ran to completion.
bool tune(ModuleOp module, const PipelineOptions &options,
          const Testbed &testbed, const TuningProgress &progress);

} // namespace mlir::tensorcore

#endif // TENSORCORE_TUNER_TUNER_H

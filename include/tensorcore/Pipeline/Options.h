//===- Options.h - The pipeline's options ---------------------------------===//

#ifndef TENSORCORE_PIPELINE_OPTIONS_H
#define TENSORCORE_PIPELINE_OPTIONS_H

#include "tensorcore/Dialect/TensorCore/IR/TensorCore.h"
#include "tensorcore/Dialect/TensorCore/Transforms/Passes.h"

namespace mlir::tensorcore {

enum class Preset : uint8_t { Default, AI, HPC };

struct PipelineOptions {
  /// Null leaves the chip to the module, and then to the default.
  const Chip *chip = nullptr;
  /// Zeros stand for the figures of the chip's best-known card.
  Card card;
  Preset preset = Preset::Default;
  /// The preset decides those of these three that are not set.
  std::optional<PrecisionMode> precision;
  std::optional<bool> autoMixedPrecision, sparsity;
  PreferredType preferredType = PreferredType::Auto;
  /// Whether 16-bit products run in fp8. A history, in calls, implies that.
  bool fp8 = false;
  int64_t fp8History = 0;
  /// Whether ops share kernels.
  bool fuse = true;
  /// A product whose M, N and K are all below this runs on the FMA kernel.
  int64_t minMatrixSize = 0;
  /// Whether a fallback to the FMA kernel is an error.
  bool requireTensorCores = false;
  /// The most bytes of workspace that an op's schedule may need.
  int64_t workspaceLimit = INT64_MAX;
  /// Whether a row's bits must not depend on how many rows there are.
  bool batchInvariant = false;
  /// A file of the cost model's constants. Empty means the built-in ones.
  std::string calibration;

  /// Sets an option by the name that it has everywhere.
  llvm::Error set(StringRef name, StringRef value);
};

/// One row of the table from which tools, `tc-opt` and the C API all take their
/// options.
struct OptionInfo {
  llvm::StringLiteral name;
  llvm::StringLiteral help;
  llvm::Error (*parse)(PipelineOptions &options, StringRef value);
  /// Whether its name alone turns it on.
  bool isFlag = false;
};

ArrayRef<OptionInfo> getOptionTable();

} // namespace mlir::tensorcore

#endif // TENSORCORE_PIPELINE_OPTIONS_H

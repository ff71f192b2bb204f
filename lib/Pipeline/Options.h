//===- Options.h - The pipeline's options ---------------------------------===//

#ifndef TENSORCORE_PIPELINE_OPTIONS_H
#define TENSORCORE_PIPELINE_OPTIONS_H

#include "Dialect/TensorCore/IR/TensorCore.h"
#include "Dialect/TensorCore/Transforms/Passes.h"
#include "Schedule/Passes.h"
#include "Schedule/Search.h"

namespace mlir::tensorcore {

enum class Preset : uint8_t { Default, AI, HPC };

/// What a tool must be able to do, to take an option. Each includes the last.
enum class OptionScope : uint8_t { Passes, Compiling, Running };

struct TunerOptions {
  /// How many schedules to time for each kind of op. "" stands for the others.
  llvm::StringMap<int64_t> candidates{{"", 8}};
  /// For all of a function's ops together.
  double seconds = 120;
  /// By how many percent of the least time the energy objective may be slower.
  double energyTolerance = 10;
  double energyWindowMs = 300;
};

struct PipelineOptions {
  /// Null leaves the chip to the module, and then to the default.
  const Chip *chip = nullptr;
  /// Zeros stand for the figures of the chip's best-known card.
  Card card;
  Preset preset = Preset::Default;
  /// The preset decides those of these four that are not set.
  std::optional<PrecisionMode> precision;
  std::optional<bool> autoMixedPrecision, sparsity, deterministic;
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
  /// Whose results to use. The passes use none unless both are given.
  std::string tuningDatabase, gpu;
  Objective objective = Objective::Time;

  // No pass reads these.
  bool cache = true, tune = false;
  TunerOptions tuner;

  bool isDeterministic() const {
    return deterministic.value_or(preset == Preset::HPC);
  }

  Policy getPolicy(const Calibration &constants = {}) const {
    return {workspaceLimit, batchInvariant, constants};
  }

  /// Sets an option by the name that it has everywhere.
  llvm::Error set(StringRef name, StringRef value,
                  OptionScope scope = OptionScope::Running);
};

/// One row of the table from which tools, `tc-opt` and the C API all take their
/// options.
struct OptionInfo {
  llvm::StringLiteral name;
  llvm::StringLiteral help;
  llvm::Error (*parse)(PipelineOptions &options, StringRef value);
  /// Whether its name alone turns it on.
  bool isFlag = false;
  OptionScope scope = OptionScope::Passes;
};

ArrayRef<OptionInfo> getOptionTable();

} // namespace mlir::tensorcore

#endif // TENSORCORE_PIPELINE_OPTIONS_H

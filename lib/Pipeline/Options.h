//===- Options.h - The pipeline's options ---------------------------------===//

#ifndef TENSORCORE_PIPELINE_OPTIONS_H
#define TENSORCORE_PIPELINE_OPTIONS_H

#include "Dialect/TensorCore/Transforms/Passes.h"
#include "Schedule/Passes.h"
#include "Schedule/Search.h"

namespace mlir::tensorcore {

enum class Preset : uint8_t { Default, AI, HPC };

/// What a tool must be able to do to accept an option. Each scope includes the
/// ones before it.
enum class OptionScope : uint8_t { Passes, Compiling, Running };

struct TunerOptions {
  /// How many schedules to time for each kind of op. The key "" is the default.
  llvm::StringMap<int64_t> candidates{{"", 8}};
  /// The time budget for all of a function's ops together.
  double seconds = 120;
  /// How much slower than the fastest schedule the energy objective's choice
  /// may be, in percent.
  double energyTolerance = 10;
  double energyWindowMs = 300;
};

struct PipelineOptions {
  /// If the chip is null, the module's target decides, and then the default.
  const Chip *chip = nullptr;
  /// A figure that is zero defaults to that of the chip's best-known card.
  Card card;
  Preset preset = Preset::Default;
  /// The preset supplies the defaults of the next four options.
  std::optional<PrecisionMode> precision;
  std::optional<bool> autoMixedPrecision, sparsity, deterministic;
  PreferredType preferredType = PreferredType::Auto;
  /// Whether 16-bit GEMMs run in fp8. A nonzero amax history, counted in calls,
  /// implies fp8.
  bool fp8 = false;
  int64_t fp8History = 0;
  /// Whether ops share kernels.
  bool fuse = true;
  /// A GEMM whose M, N and K are all below this size runs on the FMA kernel.
  int64_t minMatrixSize = 0;
  /// Whether a fallback to the FMA kernel is an error.
  bool requireTensorCores = false;
  /// The maximum bytes of workspace that an op's schedule may need.
  int64_t workspaceLimit = INT64_MAX;
  /// Whether a row's bits must not depend on how many rows there are.
  bool batchInvariant = false;
  /// A file of the cost model's constants. Empty means the built-in ones.
  std::string calibration;
  /// The tuning database, and the GPU model whose results to use. The passes
  /// use no results unless both are given.
  std::string tuningDatabase, gpu;
  Objective objective = Objective::Time;

  // The remaining options are for the engine and the tuner. No pass reads them.
  bool cache = true, tune = false;
  TunerOptions tuner;

  PrecisionMode getPrecision() const {
    return precision.value_or(preset == Preset::AI ? PrecisionMode::Fast
                                                   : PrecisionMode::High);
  }
  bool mixesPrecision() const {
    return autoMixedPrecision.value_or(preset == Preset::AI);
  }
  bool isDeterministic() const {
    return deterministic.value_or(preset == Preset::HPC);
  }

  Policy getPolicy(const Calibration &constants = {}) const {
    return {workspaceLimit, batchInvariant, constants};
  }

  /// Sets an option by its name, which is the same as a flag, in C and in
  /// Python.
  llvm::Error set(StringRef name, StringRef value,
                  OptionScope scope = OptionScope::Running);
};

/// One row of the table from which tools, `tc-opt` and the C API all take their
/// options.
struct OptionInfo {
  llvm::StringLiteral name;
  llvm::StringLiteral help;
  llvm::Error (*parse)(PipelineOptions &options, StringRef value);
  /// Whether the option's name alone, with no value, turns it on.
  bool isFlag = false;
  OptionScope scope = OptionScope::Passes;
};

ArrayRef<OptionInfo> getOptionTable();

} // namespace mlir::tensorcore

#endif // TENSORCORE_PIPELINE_OPTIONS_H

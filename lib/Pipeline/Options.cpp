//===- Options.cpp - The pipeline's options -------------------------------===//

#include "Pipeline/Options.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::tensorcore;

static llvm::Error refuse(const Twine &expected, StringRef value) {
  return llvm::createStringError("expected " + expected + ", but got '" +
                                 value + "'");
}

static llvm::Error parseChip(PipelineOptions &options, StringRef value) {
  llvm::Expected<const Chip &> chip = findChip(value);
  if (!chip)
    return chip.takeError();
  options.chip = &*chip;
  return llvm::Error::success();
}

template <int64_t Card::*Figure, int64_t Max = 65535>
static llvm::Error parseFigure(PipelineOptions &options, StringRef value) {
  int64_t &figure = options.card.*Figure;
  if (value.getAsInteger(10, figure) || figure < 1 || figure > Max)
    return refuse("a number from 1 to " + Twine(Max), value);
  return llvm::Error::success();
}

static llvm::Error parsePrecision(PipelineOptions &options, StringRef value) {
  std::optional<PrecisionMode> mode = symbolizePrecisionMode(value);
  if (!mode)
    return refuse("high, medium or fast", value);
  options.precision = *mode;
  return llvm::Error::success();
}

static llvm::Error parsePreset(PipelineOptions &options, StringRef value) {
  if (value != "default" && value != "ai" && value != "hpc")
    return refuse("default, ai or hpc", value);
  options.preset = value == "ai"    ? Preset::AI
                   : value == "hpc" ? Preset::HPC
                                    : Preset::Default;
  return llvm::Error::success();
}

static llvm::Error parsePreferredType(PipelineOptions &options,
                                      StringRef value) {
  if (value != "bf16" && value != "f16")
    return refuse("bf16 or f16", value);
  options.preferredType =
      value == "f16" ? PreferredType::F16 : PreferredType::BF16;
  return llvm::Error::success();
}

template <int64_t PipelineOptions::*Size>
static llvm::Error parseSize(PipelineOptions &options, StringRef value) {
  if (value.getAsInteger(10, options.*Size) || options.*Size < 0)
    return refuse("a size", value);
  return llvm::Error::success();
}

template <auto Flag>
static llvm::Error parseFlag(PipelineOptions &options, StringRef value) {
  // A flag that is given without a value is on.
  bool on = value.empty() || value == "1" || value.equals_insensitive("true");
  if (!on && value != "0" && !value.equals_insensitive("false"))
    return refuse("true or false", value);
  options.*Flag = on;
  return llvm::Error::success();
}

template <std::string PipelineOptions::*Text>
static llvm::Error parseText(PipelineOptions &options, StringRef value) {
  options.*Text = value;
  return llvm::Error::success();
}

static llvm::Error parseObjective(PipelineOptions &options, StringRef value) {
  if (value != "time" && value != "energy")
    return refuse("time or energy", value);
  options.objective = value == "time" ? Objective::Time : Objective::Energy;
  return llvm::Error::success();
}

template <double TunerOptions::*Amount>
static llvm::Error parseAmount(PipelineOptions &options, StringRef value) {
  double &amount = options.tuner.*Amount;
  if (value.getAsDouble(amount) || !(amount >= 0 && amount <= 1e6))
    return refuse("a number from 0 to a million", value);
  return llvm::Error::success();
}

/// The names of those of `Ops` that have a schedule, without the dialect's.
template <typename... Ops>
static SmallVector<StringRef> listScheduledOps() {
  SmallVector<StringRef> names;
  for (auto [name, isScheduled] :
       {std::pair(StringRef(Ops::getOperationName()),
                  Ops::template hasTrait<ScheduledOp::Trait>())...})
    if (isScheduled)
      names.push_back(name.split('.').second);
  return names;
}

static llvm::Error parseCandidates(PipelineOptions &options, StringRef value) {
  SmallVector<StringRef> kinds = listScheduledOps<
#define GET_OP_LIST
#include "Dialect/TensorCore/IR/TensorCoreOps.cpp.inc"
      >();
  for (StringRef item : llvm::split(value, ',')) {
    StringRef kind, count = item;
    if (item.contains(':'))
      std::tie(kind, count) = item.trim().split(':');
    int64_t limit = INT64_MAX;
    if ((!kind.empty() && !llvm::is_contained(kinds, kind)) ||
        (count.trim() != "all" && count.trim().getAsInteger(10, limit)) ||
        limit < 0)
      return refuse("a count, all, or a list such as 4,gemm:16 that names " +
                        llvm::join(kinds, ", "),
                    item);
    options.tuner.candidates[kind] = limit;
  }
  return llvm::Error::success();
}

static constexpr OptionInfo kOptions[] = {
    {"chip", "The chip to compile for, such as sm_90a", parseChip},
    {"sm-count", "The number of SMs that the cost model plans for",
     parseFigure<&Card::smCount>},
    {"l2-kib", "The size of L2 that it plans for",
     parseFigure<&Card::l2KiB, 1 << 24>},
    {"clock-mhz", "The highest clock of the SMs that it plans for",
     parseFigure<&Card::clockMHz>},
    {"memory-gbps", "The nominal rate of memory that it plans for, in GB/s",
     parseFigure<&Card::memoryGBps>},
    {"flops-per-cycle",
     "The 16-bit operations of one SM in a cycle that it plans for",
     parseFigure<&Card::flopsPerCycle>},
    {"calibration", "A file of the cost model's constants, from tc-calibrate",
     parseText<&PipelineOptions::calibration>},
    {"preset", "default, ai or hpc, for the next four options", parsePreset},
    {"precision", "high, medium or fast, for ops that name no precision",
     parsePrecision},
    {"auto-mixed-precision",
     "Move f32 contractions, and what lies between them, to 16 bits",
     parseFlag<&PipelineOptions::autoMixedPrecision>, /*isFlag=*/true},
    {"sparsity", "Use sparse instructions on constant matrices that are 2:4",
     parseFlag<&PipelineOptions::sparsity>, /*isFlag=*/true},
    {"deterministic",
     "Choose schedules by the cost model alone, never by timing",
     parseFlag<&PipelineOptions::deterministic>, /*isFlag=*/true},
    {"preferred-type", "bf16 or f16, for f32 data that goes to 16 bits",
     parsePreferredType},
    {"fp8",
     "Run 16-bit contractions in fp8, scaled by their largest magnitudes",
     parseFlag<&PipelineOptions::fp8>, /*isFlag=*/true},
    {"fp8-history",
     "As fp8, with the magnitudes of this many calls in a new first argument",
     parseSize<&PipelineOptions::fp8History>},
    {"fuse", "Let ops share kernels, as they do by default",
     parseFlag<&PipelineOptions::fuse>, /*isFlag=*/true},
    {"min-matrix-size",
     "Use the FMA kernel where M, N and K are all below this",
     parseSize<&PipelineOptions::minMatrixSize>},
    {"require-tensor-cores", "Make a fallback to the FMA kernel an error",
     parseFlag<&PipelineOptions::requireTensorCores>, /*isFlag=*/true},
    {"workspace-limit", "The most bytes of workspace that a schedule may need",
     parseSize<&PipelineOptions::workspaceLimit>},
    {"batch-invariant", "Keep each row's bits independent of M",
     parseFlag<&PipelineOptions::batchInvariant>, /*isFlag=*/true},
    {"tuning-db", "The folder of the tuning database",
     parseText<&PipelineOptions::tuningDatabase>},
    {"gpu", "The GPU model whose tuning results to use",
     parseText<&PipelineOptions::gpu>},
    {"objective", "time or energy, for tuning and for the results to use",
     parseObjective},
    {"cache", "Keep and reuse compiled code, as is done by default",
     parseFlag<&PipelineOptions::cache>, /*isFlag=*/true,
     OptionScope::Compiling},
    {"tune", "Time schedules for the ops that have no tuning result",
     parseFlag<&PipelineOptions::tune>, /*isFlag=*/true, OptionScope::Running},
    {"tune-candidates", "How many to time: 8, all, or by op as in 4,gemm:16",
     parseCandidates, /*isFlag=*/false, OptionScope::Running},
    {"tune-seconds", "The time after which tuning stops; 120 by default",
     parseAmount<&TunerOptions::seconds>, /*isFlag=*/false,
     OptionScope::Running},
    {"energy-tolerance",
     "The percent of time that saving energy may cost; 10 by default",
     parseAmount<&TunerOptions::energyTolerance>, /*isFlag=*/false,
     OptionScope::Running},
    {"energy-window-ms", "How long each energy is measured; 300 by default",
     parseAmount<&TunerOptions::energyWindowMs>, /*isFlag=*/false,
     OptionScope::Running},
};

ArrayRef<OptionInfo> tensorcore::getOptionTable() { return kOptions; }

llvm::Error PipelineOptions::set(StringRef name, StringRef value,
                                 OptionScope scope) {
  auto known = llvm::make_filter_range(kOptions, [&](const OptionInfo &option) {
    return option.scope <= scope;
  });
  for (const OptionInfo &option : known) {
    if (option.name != name)
      continue;
    if (llvm::Error error = option.parse(*this, value))
      return llvm::createStringError("option '" + name +
                                     "': " + llvm::toString(std::move(error)));
    return llvm::Error::success();
  }
  auto names = llvm::map_range(known, [](OptionInfo o) { return o.name; });
  return llvm::createStringError("unknown option '" + name +
                                 "'; the options are " +
                                 llvm::join(names, ", "));
}

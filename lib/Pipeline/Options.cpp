//===- Options.cpp - The pipeline's options -------------------------------===//

#include "tensorcore/Pipeline/Options.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::tensorcore;

static llvm::Error parseChip(PipelineOptions &options, StringRef value) {
  llvm::Expected<const Chip &> chip = findChip(value);
  if (!chip)
    return chip.takeError();
  options.chip = &*chip;
  return llvm::Error::success();
}

static llvm::Error parseSMCount(PipelineOptions &options, StringRef value) {
  uint16_t count = 0;
  if (value.getAsInteger(10, count) || count == 0)
    return llvm::createStringError(
        "expected a number from 1 to 65535, but got '" + value + "'");
  options.smCount = count;
  return llvm::Error::success();
}

static llvm::Error parsePrecision(PipelineOptions &options, StringRef value) {
  std::optional<PrecisionMode> mode = symbolizePrecisionMode(value);
  if (!mode)
    return llvm::createStringError("expected high, medium or fast, but got '" +
                                   value + "'");
  options.precision = *mode;
  return llvm::Error::success();
}

static llvm::Error parseMinMatrixSize(PipelineOptions &options,
                                      StringRef value) {
  uint32_t size = 0;
  if (value.getAsInteger(10, size))
    return llvm::createStringError("expected a size, but got '" + value + "'");
  options.minMatrixSize = size;
  return llvm::Error::success();
}

static llvm::Error parseRequireTensorCores(PipelineOptions &options,
                                           StringRef value) {
  // A flag that is given without a value is on.
  bool on = value.empty() || value == "1" || value.equals_insensitive("true");
  if (!on && value != "0" && !value.equals_insensitive("false"))
    return llvm::createStringError("expected true or false, but got '" + value +
                                   "'");
  options.requireTensorCores = on;
  return llvm::Error::success();
}

static constexpr OptionInfo kOptions[] = {
    {"chip", "The chip to compile for, such as sm_90a", parseChip},
    {"sm-count", "The number of SMs that the cost model plans for",
     parseSMCount},
    {"precision", "high, medium or fast, for ops that name no precision",
     parsePrecision},
    {"min-matrix-size",
     "Use the FMA kernel where M, N and K are all below this",
     parseMinMatrixSize},
    {"require-tensor-cores", "true makes a fallback to the FMA kernel an error",
     parseRequireTensorCores},
};

ArrayRef<OptionInfo> tensorcore::getOptionTable() { return kOptions; }

llvm::Error PipelineOptions::set(StringRef name, StringRef value) {
  for (const OptionInfo &option : kOptions) {
    if (option.name != name)
      continue;
    if (llvm::Error error = option.parse(*this, value))
      return llvm::createStringError("option '" + name +
                                     "': " + llvm::toString(std::move(error)));
    return llvm::Error::success();
  }
  auto names = llvm::map_range(kOptions, [](OptionInfo o) { return o.name; });
  return llvm::createStringError("unknown option '" + name +
                                 "'; the options are " +
                                 llvm::join(names, ", "));
}

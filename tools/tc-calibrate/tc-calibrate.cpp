//===- tc-calibrate.cpp - Fits the cost model to a card -------------------===//

#include "Driver.h"
#include "Fit.h"
#include "Support/Source.h"

using namespace mlir;
using namespace mlir::tensorcore;
namespace cl = llvm::cl;

static llvm::Error printCandidates(MLIRContext &context, StringRef path,
                                   size_t count, const PipelineOptions &options,
                                   const Calibration &calibration) {
  auto source = readSource(path);
  if (!source)
    return source.takeError();
  auto ranked = rankOp(context, std::move(*source), options, calibration);
  if (!ranked)
    return ranked.takeError();
  for (StringRef fields : pickCandidates(*ranked, count))
    llvm::outs() << fields << '\n';
  return llvm::Error::success();
}

static llvm::Error calibrate(MLIRContext &context, ArrayRef<std::string> paths,
                             StringRef output, Calibration calibration) {
  std::vector<SweptOp> ops;
  for (StringRef path : paths)
    if (llvm::Error error = readSweep(context, path, ops))
      return error;
  if (!output.empty()) {
    calibration = fit(ops, calibration);
    if (llvm::Error error = writeFile(
            output, llvm::formatv("{0:2}\n", calibration.toJSON()).str()))
      return error;
  }
  printJudgment(ops, calibration, output == "-" ? llvm::errs() : llvm::outs());
  return llvm::Error::success();
}

int tensorcoreCalibrateMain(int argc, char **argv) {
  cl::OptionCategory category("tc-calibrate options");
  cl::list<std::string> inputs(cl::Positional, cl::OneOrMore,
                               cl::desc("SWEEP.jsonl..."), cl::cat(category));
  cl::opt<std::string> output(
      "o", cl::value_desc("file"), cl::cat(category),
      cl::desc("Fit the constants and write them here; else only judge them"));
  cl::opt<unsigned> candidates(
      "candidates", cl::Hidden, cl::value_desc("N"), cl::cat(category),
      cl::desc("Internal: print up to N schedules to sweep, for a .mlir"));
  OptionFlags flags(category, OptionScope::Passes);

  auto run = [&]() -> llvm::Error {
    PipelineOptions options;
    if (llvm::Error error = flags.apply(options))
      return error;
    std::unique_ptr<MLIRContext> context = makeContext();
    llvm::Expected<Calibration> calibration =
        Calibration::read(context.get(), options.calibration);
    if (!calibration)
      return calibration.takeError();
    std::vector<std::string> read(inputs.begin(), inputs.end());
    read.push_back(options.calibration);
    if (llvm::Error error = checkOutputs(read, {output}))
      return error;

    if (!candidates.getNumOccurrences())
      return calibrate(*context, inputs, output, *calibration);
    if (inputs.size() != 1 || !output.empty())
      return llvm::createStringError("--candidates takes one file, and no -o");
    return printCandidates(*context, inputs[0], candidates, options,
                           *calibration);
  };
  return runTool(argc, argv, category,
                 "Fits the cost model to a sweep of schedules, and judges it\n",
                 run);
}

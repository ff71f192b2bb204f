//===- tc-opt.cpp - Runs passes on a .mlir file ---------------------------===//

#include "Driver.h"
#include "Pipeline/Stages.h"
#include "Support/Source.h"
#include "mlir/Dialect/Bufferization/Transforms/Passes.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/Regex.h"

using namespace mlir;

/// Returns the files that `calibration=` pass options name in any argument.
static std::vector<std::string> findCalibrations(ArrayRef<char *> arguments) {
  llvm::Regex option(R"-(calibration=('([^']*)'|"([^"]*)"|([^ }]*))(.*))-");
  std::vector<std::string> paths;
  SmallVector<StringRef> parts;
  for (StringRef rest : arguments)
    for (; option.match(rest, &parts); rest = parts[5])
      paths.push_back((parts[2] + parts[3] + parts[4]).str());
  return paths;
}

int tensorcoreOptMain(int argc, char **argv) {
  llvm::InitLLVM init(argc, argv);
  DialectRegistry registry = tensorcore::getToolDialects();
  tensorcore::registerPasses();
  bufferization::registerOneShotBufferizePass();
  registerCanonicalizer();
  registerCSE();
  registerStripDebugInfo();
  registerInliner();
  registerSymbolDCE();

  auto [input, output] = registerAndParseCLIOptions(
      argc, argv, "The tensorcore optimizer\n", registry);
  MlirOptMainConfig config = MlirOptMainConfig::createFromCLOptions();
  if (config.shouldShowDialects() || config.shouldListPasses())
    return asMainReturnCode(MlirOptMain(argc, argv, input, output, registry));

  llvm::ExitOnError orExit("error: ");
  std::vector<std::string> inputs = findCalibrations(ArrayRef(argv, argc));
  inputs.insert(inputs.end(), {input, config.getIrdlFile().str()});
  orExit(tensorcore::checkOutputs(inputs,
                                  {output, config.getReproducerFilename().str(),
                                   config.getRemarksOutputFile()}));

  // Unlike MLIR's own driver, tc-opt accepts a byte-order mark, and leaves an
  // existing output unchanged after a failure.
  auto source = tensorcore::readSource(input);
  std::string text;
  llvm::raw_string_ostream stream(text);
  bool ok = succeeded(
      MlirOptMain(stream, orExit(std::move(source)), registry, config));
  if (ok || output == "-")
    orExit(tensorcore::writeFile(output, text));
  return ok ? 0 : 1;
}

// A compiler that gives its contractions to tensorcore, and keeps the rest.

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Transforms/Passes.h"
#include "tensorcore/Pipeline/Pipeline.h"

using namespace mlir;

int main(int argc, char **argv) {
  if (argc != 3) {
    llvm::errs() << "usage: compiler FILE CHIP\n";
    return 1;
  }
  DialectRegistry registry;
  tensorcore::registerDialects(registry);
  MLIRContext context(registry);
  auto module = parseSourceFile<ModuleOp>(argv[1], &context);
  if (!module)
    return 1;

  tensorcore::PipelineConfig config;
  config.scope = tensorcore::PipelineConfig::Scope::Contractions;
  config.output = tensorcore::PipelineConfig::Output::Object;
  config.options = {{"chip", argv[2]}};

  PassManager passes(&context);
  passes.addPass(createCanonicalizerPass());
  if (llvm::Error error = tensorcore::buildPipeline(passes, config)) {
    llvm::errs() << "error: " << llvm::toString(std::move(error)) << '\n';
    return 1;
  }
  passes.addPass(createCSEPass());
  if (failed(passes.run(*module)))
    return 1;
  module->print(llvm::outs());
}

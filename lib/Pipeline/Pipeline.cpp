//===- Pipeline.cpp - tensorcore inside another compiler ------------------===//

#include "tensorcore/Pipeline/Pipeline.h"

#include "Conversion/Host/Objects.h"
#include "Conversion/NVVMToPTX/PTX.h"
#include "Conversion/Passes.h"
#include "Pipeline/Stages.h"

using namespace mlir;
using namespace mlir::tensorcore;
using Output = PipelineConfig::Output;
using Scope = PipelineConfig::Scope;

static void finishStages(OpPassManager &passes, Output output) {
  passes.addPass(output == Output::Launches ? createDescribeLaunchesPass()
                                            : createHostToLLVMPass());
  passes.addPass(createExpandPTXPass());
  if (output == Output::Launches)
    passes.addPass(createNVVMToPTXPass());
}

namespace {
/// Lowers each function to an object. An object holds its function's signature,
/// which is visible only between bufferization and lowering, so this pass runs
/// both itself.
struct LowerToObjects : PassWrapper<LowerToObjects, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(LowerToObjects)

  explicit LowerToObjects(const PipelineOptions &options) {
    buildBufferizationStage(bufferization, options);
    buildVariantStage(lowering, options);
    buildSchedulingStage(lowering, options);
    buildLoweringStage(lowering, options);
    finishStages(lowering, Output::NVVM);
  }

  void getDependentDialects(DialectRegistry &registry) const override {
    bufferization.getDependentDialects(registry);
    lowering.getDependentDialects(registry);
  }

  void runOnOperation() override {
    if (failed(lower(getOperation())))
      signalPassFailure();
  }

  LogicalResult lower(ModuleOp module) {
    llvm::StringMap<size_t> resultCounts;
    for (auto function : module.getOps<func::FuncOp>())
      resultCounts[function.getName()] = function.getNumResults();
    if (failed(runPipeline(bufferization, module)))
      return failure();
    std::vector<ObjectContents> objects;
    for (auto function : module.getOps<func::FuncOp>()) {
      std::string name = function.getName().str();
      auto arguments = describeArguments(function, resultCounts[name]);
      if (failed(arguments))
        return failure();
      objects.push_back({getHostFunctionName(name) + "_object",
                         name,
                         "",
                         *arguments,
                         resultCounts[name],
                         {}});
    }
    if (objects.empty())
      return success();
    if (failed(runPipeline(lowering, module)))
      return failure();

    OwningOpRef<gpu::GPUModuleOp> kernels = takeKernels(module);
    const Chip *chip = getTarget(module).chip;
    llvm::Expected<std::string> ptx = emitPTX(*kernels, *chip);
    if (!ptx)
      return emitError(module.getLoc(), llvm::toString(ptx.takeError()));
    SymbolTable symbols(module);
    for (ObjectContents &object : objects) {
      auto host =
          symbols.lookup<LLVM::LLVMFuncOp>(getHostFunctionName(object.name));
      object.codes = {{chip, host, *ptx, "", getKernelNames(*kernels),
                       getSharedBytes(*kernels)}};
      if (failed(buildObject(symbols, std::move(object))))
        return failure();
    }
    module->removeAttr(TensorCoreDialect::kTargetName);
    return success();
  }

  OpPassManager bufferization{ModuleOp::getOperationName()};
  OpPassManager lowering{ModuleOp::getOperationName()};
};
} // namespace

static void buildWholePipeline(OpPassManager &passes,
                               const PipelineOptions &options, Output output) {
  if (output == Output::Object)
    return passes.addPass(std::make_unique<LowerToObjects>(options));
  buildStages(passes, options);
  finishStages(passes, output);
}

namespace {
/// Runs the pipeline on the modules that `tensorcore-outline` created. A nested
/// pass manager would also run on the embedder's own modules.
struct LowerOutlined : PassWrapper<LowerOutlined, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(LowerOutlined)

  LowerOutlined(const PipelineOptions &options, Output output) {
    buildWholePipeline(passes, options, output);
  }

  void getDependentDialects(DialectRegistry &registry) const override {
    passes.getDependentDialects(registry);
  }

  void runOnOperation() override {
    for (ModuleOp module : getOperation().getOps<ModuleOp>())
      if (module->removeAttr(TensorCoreDialect::kSelectName) &&
          failed(runPipeline(passes, module)))
        return signalPassFailure();
  }

  OpPassManager passes{ModuleOp::getOperationName()};
};
} // namespace

llvm::Error tensorcore::buildPipeline(OpPassManager &passes,
                                      const PipelineConfig &config) {
  PipelineOptions options;
  for (const auto &[name, value] : config.options)
    if (llvm::Error error = options.set(name, value, OptionScope::Passes))
      return error;
  if (config.scope == Scope::Functions) {
    buildWholePipeline(passes, options, config.output);
    return llvm::Error::success();
  }
  bool selectedOnly = config.scope == Scope::Selected;
  passes.addPass(createLinalgToTensorCorePass({selectedOnly}));
  if (options.fuse)
    passes.addPass(
        createFusePass({/*contractionsOnly=*/true, selectedOnly,
                        /*attention=*/options.preset != Preset::HPC}));
  passes.addPass(createOutlinePass());
  passes.addPass(std::make_unique<LowerOutlined>(options, config.output));
  return llvm::Error::success();
}

//===- Registration.cpp - Dialects and passes by name ---------------------===//

#include "Conversion/Passes.h"
#include "Dialect/Frontend/Frontend.h"
#include "Dialect/Host/IR/Host.h"
#include "Dialect/Host/Transforms/Passes.h"
#include "Dialect/Simt/IR/Simt.h"
#include "Dialect/TensorCore/Transforms/Passes.h"
#include "Dialect/Tile/IR/Tile.h"
#include "Dialect/Tile/Transforms/Passes.h"
#include "Kernels/Families.h"
#include "Kernels/Gemm/Cost/Advisor.h"
#include "Kernels/Passes.h"
#include "Pipeline/Stages.h"
#include "Schedule/Passes.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/Transforms/BufferizableOpInterfaceImpl.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Bufferization/Transforms/FuncBufferizableOpInterfaceImpl.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/ControlFlow/Transforms/BufferizableOpInterfaceImpl.h"
#include "mlir/Dialect/Func/Extensions/InlinerExtension.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Index/IR/IndexDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/LLVMIR/Transforms/InlinerInterfaceImpl.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Linalg/Transforms/BufferizableOpInterfaceImpl.h"
#include "mlir/Dialect/Linalg/Transforms/SubsetInsertionOpInterfaceImpl.h"
#include "mlir/Dialect/MLProgram/IR/MLProgram.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/MemRef/Transforms/AllocationOpInterfaceImpl.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SCF/Transforms/BufferizableOpInterfaceImpl.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Tensor/IR/TensorInferTypeOpInterfaceImpl.h"
#include "mlir/Dialect/Tensor/Transforms/BufferizableOpInterfaceImpl.h"
#include "mlir/Dialect/Tensor/Transforms/SubsetInsertionOpInterfaceImpl.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "mlir/Pass/PassRegistry.h"
#include "mlir/Target/LLVM/NVVM/Target.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/GPU/GPUToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"

using namespace mlir;
using namespace mlir::tensorcore;

void tensorcore::registerDialects(DialectRegistry &registry) {
  registry
      .insert<affine::AffineDialect, arith::ArithDialect,
              bufferization::BufferizationDialect, cf::ControlFlowDialect,
              func::FuncDialect, gpu::GPUDialect, linalg::LinalgDialect,
              LLVM::LLVMDialect, math::MathDialect, memref::MemRefDialect,
              NVVM::NVVMDialect, scf::SCFDialect, tensor::TensorDialect,
              TensorCoreDialect, host::HostDialect, tile::TileDialect,
              simt::SimtDialect, complex::ComplexDialect, index::IndexDialect,
              ml_program::MLProgramDialect, tosa::TosaDialect>();

  registerKernelFamilies(registry, getAllFamilies());
  gemm::registerEpilogueAdvisor(registry);
  registerBufferizationModels(registry);
  simt::registerBufferizationModels(registry);
  arith::registerBufferizableOpInterfaceExternalModels(registry);
  bufferization::func_ext::registerBufferizableOpInterfaceExternalModels(
      registry);
  cf::registerBufferizableOpInterfaceExternalModels(registry);
  linalg::registerBufferizableOpInterfaceExternalModels(registry);
  linalg::registerSubsetOpInterfaceExternalModels(registry);
  memref::registerAllocationOpInterfaceExternalModels(registry);
  scf::registerBufferizableOpInterfaceExternalModels(registry);
  tensor::registerBufferizableOpInterfaceExternalModels(registry);
  tensor::registerInferTypeOpInterfaceExternalModels(registry);
  tensor::registerSubsetOpInterfaceExternalModels(registry);

  func::registerInlinerExtension(registry);
  LLVM::registerInlinerInterface(registry);

  NVVM::registerNVVMTargetInterfaceExternalModels(registry);
  registerBuiltinDialectTranslation(registry);
  registerGPUDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
  registerNVVMDialectTranslation(registry);
}

DialectRegistry tensorcore::getToolDialects() {
  DialectRegistry registry;
  registerDialects(registry);
  registerFrontendDialects(registry);
  return registry;
}

namespace {
/// The option table, in the syntax of MLIR's pass pipelines.
struct TextOptions : PassPipelineOptions<TextOptions> {
  TextOptions() {
    for (const OptionInfo &info : getOptionTable())
      if (info.scope == OptionScope::Passes)
        values.push_back(std::make_unique<Option<std::string>>(
            *this, info.name, llvm::cl::desc(info.help),
            info.isFlag ? llvm::cl::ValueOptional : llvm::cl::ValueRequired));
  }

  using Output = PipelineConfig::Output;

  SmallVector<std::unique_ptr<Option<std::string>>> values;
  Option<Output> output{
      *this, "output", llvm::cl::desc("What functions become"),
      llvm::cl::init(Output::NVVM),
      llvm::cl::values(
          clEnumValN(Output::NVVM, "nvvm", "Kernels and host functions"),
          clEnumValN(Output::Object, "object", "Constants for tcFunctionLoad"),
          clEnumValN(Output::Launches, "launches",
                     "PTX and a launch description"))};
};

struct PartialTextOptions : TextOptions {
  Option<bool> selectedOnly{
      *this, "selected-only",
      llvm::cl::desc("Take only the linalg ops that have tensorcore.select")};
};
} // namespace

template <typename Parsed>
static LogicalResult
buildFromText(OpPassManager &passes, StringRef text,
              function_ref<LogicalResult(const Twine &)> onError) {
  Parsed parsed;
  std::string message;
  llvm::raw_string_ostream errors(message);
  if (failed(parsed.parseFromString(text, errors)))
    return onError(message);
  PipelineConfig config;
  config.output = parsed.output;
  for (const auto &value : parsed.values)
    if (value->hasValue())
      config.options.emplace_back(value->getArgStr(), value->getValue());
  if constexpr (std::is_same_v<Parsed, PartialTextOptions>)
    config.scope = parsed.selectedOnly ? PipelineConfig::Scope::Selected
                                       : PipelineConfig::Scope::Contractions;
  if (llvm::Error error = buildPipeline(passes, config))
    return onError(llvm::toString(std::move(error)));
  return success();
}

template <typename Parsed>
static void registerPipeline(StringRef name, StringRef summary) {
  registerPassPipeline(
      name, summary, buildFromText<Parsed>,
      [](function_ref<void(const mlir::detail::PassOptions &)> describe) {
        describe(Parsed());
      });
}

void tensorcore::registerPasses() {
  registerTensorCorePasses();
  registerSchedulePasses();
  registerKernelsPasses();
  host::registerHostPasses();
  tile::registerTilePasses();
  registerConversionPasses();
  registerPipeline<TextOptions>("tensorcore-pipeline",
                                "Lowers to NVVM kernels and host functions");
  registerPipeline<PartialTextOptions>(
      "tensorcore-partial-pipeline",
      "Lowers the contractions, and leaves the other ops as they are");
}

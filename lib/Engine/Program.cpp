//===- Program.cpp - A compiled function ----------------------------------===//

#include "tensorcore/Engine/Program.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Remarks.h"
#include "mlir/Parser/Parser.h"
#include "tensorcore/Conversion/Passes.h"
#include "tensorcore/Dialect/TensorCore/Transforms/Passes.h"
#include "tensorcore/Dialect/TensorCore/Transforms/Problem.h"
#include "tensorcore/Dialect/Tile/IR/Tile.h"
#include "tensorcore/Dialect/Tile/Transforms/Passes.h"
#include "tensorcore/Engine/Assembler.h"
#include "tensorcore/Pipeline/Pipeline.h"
#include "tensorcore/Support/Arrays.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;
using namespace mlir::tensorcore;

namespace {
struct ExplanationCollector : remark::detail::MLIRRemarkStreamerBase {
  explicit ExplanationCollector(SmallVectorImpl<Explanation> &decisions)
      : decisions(decisions) {}

  void streamOptimizationRemark(const remark::detail::Remark &made) override {
    std::string place = "unknown";
    if (auto at = made.getLocation()->findInstanceOf<FileLineColLoc>())
      place = llvm::formatv("{0}:{1}:{2}", at.getFilename().strref(),
                            at.getLine(), at.getColumn());
    decisions.push_back(
        {place, made.getRemarkName().str(), made.getArgs().front().val});
  }

  SmallVectorImpl<Explanation> &decisions;
};
} // namespace

std::string tensorcore::formatExplanation(ArrayRef<Explanation> decisions) {
  llvm::MapVector<StringRef, std::string> byOp;
  for (const Explanation &decision : decisions)
    byOp[decision.location] +=
        llvm::formatv("  {0,-12} {1}\n", decision.topic, decision.text);
  std::string text;
  for (auto &[location, lines] : byOp)
    text += (location + ":\n" + lines).str();
  return text;
}

/// Finds the entry, and makes the others private so that they are dropped.
static FailureOr<func::FuncOp> chooseEntry(ModuleOp module, StringRef name) {
  SmallVector<func::FuncOp> matches;
  SmallVector<StringRef> names;
  for (auto function : module.getOps<func::FuncOp>()) {
    names.push_back(function.getName());
    if (name.empty() ? function.isPublic() : function.getName() == name)
      matches.push_back(function);
    function.setPrivate();
  }
  if (matches.size() == 1 && !matches[0].isExternal()) {
    matches[0].setPublic();
    return matches[0];
  }
  InFlightDiagnostic error = emitError(module.getLoc());
  if (names.empty())
    return error << "there is no function to compile";
  if (name.empty())
    error << "there are " << matches.size()
          << " public functions, so the entry must be named";
  else
    error << "there is no function '" << name << "' with a body";
  return error << "; the functions are " << llvm::join(names, ", ");
}

static FailureOr<PipelineOptions>
completeOptions(ModuleOp module, const CompileRequest &request) {
  PipelineOptions options = request.options;
  if (!request.device)
    return options;
  const Chip *chip = options.chip;
  if (!chip && module->hasAttr(TensorCoreDialect::kTargetName))
    chip = getTarget(module).chip;
  if (!chip) {
    llvm::Expected<const Chip &> found =
        findChipForDevice(request.device->capability);
    if (!found)
      return emitError(module.getLoc(), llvm::toString(found.takeError()));
    chip = options.chip = &*found;
  }
  const runtime::DeviceInfo &device = *request.device;
  if (!chip->runsOn(device.capability))
    return options;
  auto supply = [](int64_t &figure, double measured) {
    figure = figure ? figure : std::lround(measured);
  };
  supply(options.card.smCount, double(device.smCount));
  supply(options.card.l2KiB, double(device.l2Bytes) / 1024);
  supply(options.card.clockMHz, device.hertz / 1e6);
  supply(options.card.memoryGBps, device.memoryBytesPerSecond / 1e9);
  return options;
}

static LogicalResult runStage(ModuleOp module,
                              function_ref<void(PassManager &)> build) {
  PassManager passes(module.getContext());
  build(passes);
  return passes.run(module);
}

static bool isOverwritten(func::FuncOp function, Value argument) {
  return function
      .walk([&](GemmOp op) {
        return WalkResult(failure(getViewOrigin(op.getC()).buffer == argument));
      })
      .wasInterrupted();
}

static SmallVector<Argument> describeArguments(func::FuncOp function) {
  SmallVector<Argument> arguments;
  for (Value argument : function.getArguments()) {
    auto type = cast<MemRefType>(argument.getType());
    arguments.push_back({*getArrayElementType(type.getElementType()),
                         llvm::to_vector(type.getShape()),
                         type.getStridesAndOffset().first,
                         isOverwritten(function, argument)});
  }
  return arguments;
}

/// Takes our kernels out of `module`.
static OwningOpRef<gpu::GPUModuleOp> extractKernels(ModuleOp module) {
  for (auto kernels : module.getOps<gpu::GPUModuleOp>()) {
    if (llvm::any_of(*kernels.getBody(),
                     [](Operation &op) { return tile::getKernelAttr(&op); })) {
      kernels->remove();
      return kernels;
    }
  }
  return nullptr;
}

Program::Program() : context(MLIRContext::Threading::DISABLED) {
  DialectRegistry registry;
  registerDialects(registry);
  context.appendDialectRegistry(registry);
  context.printOpOnDiagnostic(false);
  remark::RemarkCategories categories;
  categories.analysis = kRemarkCategory.str();
  (void)remark::enableOptimizationRemarks(
      context, std::make_unique<ExplanationCollector>(explanation),
      std::make_unique<remark::RemarkEmittingPolicyAll>(), categories);
}

llvm::Expected<std::unique_ptr<Program>>
Program::compile(std::unique_ptr<llvm::MemoryBuffer> source,
                 const CompileRequest &request) {
  std::unique_ptr<Program> program(new Program);
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(std::move(source), SMLoc());
  llvm::raw_string_ostream log(program->diagnostics);
  SourceMgrDiagnosticHandler handler(sources, &program->context, log);
  auto module = parseSourceFile<ModuleOp>(sources, &program->context);
  if (!module || failed(program->build(std::move(module), request)))
    return llvm::createStringError(StringRef(program->diagnostics).rtrim());
  return program;
}

LogicalResult Program::build(OwningOpRef<ModuleOp> module,
                             const CompileRequest &request) {
  bool runnable = !request.allFunctions || !request.entry.empty();
  if (runnable) {
    FailureOr<func::FuncOp> function = chooseEntry(*module, request.entry);
    if (failed(function))
      return failure();
    entry = function->getName();
    resultCount = function->getNumResults();
  }
  FailureOr<PipelineOptions> options = completeOptions(*module, request);
  if (failed(options) || failed(runStage(*module, [&](PassManager &passes) {
        buildSchedulingStage(passes, *options);
      })))
    return failure();
  scheduled = module->clone();

  if (failed(runStage(*module, buildLoweringStage)))
    return failure();
  kernels = extractKernels(*module);
  if (!kernels)
    return emitError(
        module->getLoc(),
        "there is no tensorcore op to compile in a public function");
  OwningOpRef<ModuleOp> expanded = ModuleOp::create(module->getLoc());
  gpu::GPUModuleOp copy = kernels->clone();
  expanded->push_back(copy);
  if (failed(runStage(*expanded, [](PassManager &passes) {
        passes.addPass(tile::createExpandPTXPass());
      })))
    return failure();
  llvm::Expected<std::string> text = emitPTX(copy, getChip());
  if (!text)
    return emitError(module->getLoc(), llvm::toString(text.takeError()));
  ptx = std::move(*text);

  if (!runnable)
    return success();
  arguments = describeArguments(scheduled->lookupSymbol<func::FuncOp>(entry));
  if (llvm::Error error = compileHost(*module))
    return emitError(module->getLoc(), llvm::toString(std::move(error)));
  return success();
}

llvm::Error Program::compileHost(ModuleOp module) {
  auto address = [](auto *function) {
    return reinterpret_cast<void *>(function);
  };
  using namespace runtime;
  // It is straight-line code of a few calls, with nothing to optimise.
  if (llvm::Error error =
          HostJIT::create(
              module,
              {{"tcrtExpectArguments", address(tcrtExpectArguments)},
               {"tcrtBindArgument", address(tcrtBindArgument)},
               {"tcrtEncodeTensorMap", address(tcrtEncodeTensorMap)},
               {"tcrtLaunch", address(tcrtLaunch)}},
              /*optLevel=*/0)
              .moveInto(jit))
    return error;
  return jit->lookup<HostFunction>(getHostFunctionName(entry)).moveInto(host);
}

llvm::Error Program::launch(runtime::Device &device, runtime::Module &module,
                            ArrayRef<TcArray> arrays, void *stream) const {
  assert(host && "compiled with allFunctions");
  runtime::Call call{device, module, arrays.data(), arrays.size(), stream};
  host(&call);
  return toError(call.status);
}

//===- Program.cpp - A compiled function ----------------------------------===//

#include "tensorcore/Engine/Program.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Remarks.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Parser/Parser.h"
#include "tensorcore/Conversion/Passes.h"
#include "tensorcore/Dialect/TensorCore/Transforms/Passes.h"
#include "tensorcore/Dialect/TensorCore/Transforms/Problem.h"
#include "tensorcore/Dialect/Tile/IR/Tile.h"
#include "tensorcore/Dialect/Tile/Transforms/Passes.h"
#include "tensorcore/Engine/Assembler.h"
#include "tensorcore/Pipeline/Pipeline.h"
#include "tensorcore/Runtime/HostABI.h"
#include "tensorcore/Support/Aliases.h"
#include "tensorcore/Support/Arrays.h"
#include "tensorcore/Support/Source.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;
using namespace mlir::tensorcore;

namespace {
struct ExplanationCollector : remark::detail::MLIRRemarkStreamerBase {
  explicit ExplanationCollector(SmallVectorImpl<Explanation> &decisions)
      : decisions(decisions) {}

  void streamOptimizationRemark(const remark::detail::Remark &made) override {
    // It has a placeholder for no function.
    StringRef variant = made.getFunction();
    Explanation decision{formatPlace(made.getLocation()),
                         variant.starts_with("<") ? "" : variant.str(),
                         made.getRemarkName().str(),
                         made.getArgs().front().val};
    // Variants repack alike.
    if (llvm::none_of(decisions, [&](const Explanation &other) {
          return std::tie(other.location, other.variant, other.topic,
                          other.text) ==
                 std::tie(decision.location, decision.variant, decision.topic,
                          decision.text);
        }))
      decisions.push_back(std::move(decision));
  }

  SmallVectorImpl<Explanation> &decisions;
};
} // namespace

std::string tensorcore::formatExplanation(ArrayRef<Explanation> decisions) {
  llvm::MapVector<StringRef, llvm::MapVector<StringRef, std::string>> byOp;
  for (const Explanation &decision : decisions)
    byOp[decision.location][decision.variant] +=
        llvm::formatv("  {0,-12} {1}\n", decision.topic, decision.text);
  std::string text;
  for (auto &[location, variants] : byOp)
    for (auto &[variant, lines] : variants)
      text += (location + (variant.empty() ? "" : ", for ") + variant + ":\n" +
               lines)
                  .str();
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

static Argument describeArgument(BlockArgument value, bool isResult) {
  Argument argument{*getArrayElementType(getElementTypeOrSelf(value)),
                    {},
                    {},
                    /*written=*/false};
  auto type = dyn_cast<MemRefType>(value.getType());
  if (!type) {
    argument.scalar = argument.read = argument.contiguous = true;
    return argument;
  }
  argument.shape = llvm::to_vector(type.getShape());
  argument.strides = type.getStridesAndOffset().first;
  argument.contiguous = type.getLayout().isIdentity();
  BufferUse use = getBufferUse(value);
  argument.written = use.written || isResult;
  argument.read = use.read && !isResult;
  for (RangeAttr range : getDeclaredRanges(value))
    argument.ranges.push_back({range.getDim(), range.getMin(), range.getMax()});
  return argument;
}

LogicalResult Program::describeArguments(func::FuncOp function) {
  for (BlockArgument value : function.getArguments()) {
    if (failed(checkArgumentType(value.getLoc(), value.getType())))
      return failure();
    arguments.push_back(
        describeArgument(value, value.getArgNumber() >=
                                    function.getNumArguments() - resultCount));
  }
  return success();
}

/// Takes our kernels, of which there may be none, out of `module`.
static OwningOpRef<gpu::GPUModuleOp> extractKernels(ModuleOp module) {
  for (auto kernels : module.getOps<gpu::GPUModuleOp>()) {
    if (llvm::any_of(*kernels.getBody(),
                     [](Operation &op) { return tile::getKernelAttr(&op); })) {
      kernels->remove();
      return kernels;
    }
  }
  OpBuilder b(module.getContext());
  return gpu::GPUModuleOp::create(b, module.getLoc(), "kernels");
}

Program::Program() : context(MLIRContext::Threading::DISABLED) {
  DialectRegistry registry;
  registerDialects(registry);
  context.appendDialectRegistry(registry);
  context.loadDialect<gpu::GPUDialect, tile::TileDialect>();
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
        buildBufferizationStage(passes, *options);
      })))
    return failure();
  if (module->getOps<func::FuncOp>().empty())
    return emitError(module->getLoc(),
                     "there is no public function to compile");
  if (runnable) {
    auto function = module->lookupSymbol<func::FuncOp>(entry);
    if (failed(describeArguments(function)))
      return failure();
    if (request.instrument) {
      bufferized = function.clone();
      request.instrument(function);
    }
  }
  if (failed(runStage(*module, [&](PassManager &passes) {
        buildSchedulingStage(passes, *options);
      })))
    return failure();
  scheduled = module->clone();

  if (failed(runStage(*module, [&](PassManager &passes) {
        buildLoweringStage(passes, *options);
      })))
    return failure();
  kernels = extractKernels(*module);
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
  if (llvm::Error error = compileHost(*module))
    return emitError(module->getLoc(), llvm::toString(std::move(error)));
  return success();
}

llvm::Error Program::compileHost(ModuleOp module) {
#define TENSORCORE_SYMBOL(NAME)                                                \
  {                                                                            \
    #NAME, reinterpret_cast<void *>(runtime::NAME)                             \
  }
  const std::pair<StringRef, void *> symbols[] = {
      TENSORCORE_SYMBOL(tcrtExpectArguments),
      TENSORCORE_SYMBOL(tcrtBindArray),
      TENSORCORE_SYMBOL(tcrtBindScalar),
      TENSORCORE_SYMBOL(tcrtFetch),
      TENSORCORE_SYMBOL(tcrtRequire),
      TENSORCORE_SYMBOL(tcrtAllocate),
      TENSORCORE_SYMBOL(tcrtFree),
      TENSORCORE_SYMBOL(tcrtGetConstant),
      TENSORCORE_SYMBOL(tcrtEncodeTensorMap),
      TENSORCORE_SYMBOL(tcrtLaunch),
      TENSORCORE_SYMBOL(tcrtObserve)};
#undef TENSORCORE_SYMBOL
  // It is a few calls and no loop, with little to optimise.
  if (llvm::Error error =
          HostJIT::create(module, symbols, /*optLevel=*/0).moveInto(jit))
    return error;
  return jit->lookup<runtime::HostFunction>(getHostFunctionName(entry))
      .moveInto(host);
}

llvm::Expected<runtime::Measurement>
Program::measure(ArrayRef<TcArray> arrays) const {
  assert(host && "compiled with allFunctions");
  runtime::Measurement measurement;
  bool resultsGiven = arrays.size() + resultCount != arguments.size();
  if (llvm::Error error =
          toError(runtime::measure(host, arrays.data(), arrays.size(),
                                   resultCount, resultsGiven, measurement)))
    return error;
  return measurement;
}

llvm::Error Program::launch(runtime::Device &device, runtime::Module &module,
                            ArrayRef<TcArray> arrays, void *stream,
                            const runtime::LaunchOptions &options) const {
  assert(host && "compiled with allFunctions");
  return toError(runtime::launch(host, device, module, arrays.data(),
                                 arrays.size(), stream, options));
}

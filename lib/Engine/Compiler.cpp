//===- Compiler.cpp - From source text to an artifact ---------------------===//

#include "Engine/Compiler.h"

#include "Conversion/NVVMToPTX/PTX.h"
#include "Conversion/Passes.h"
#include "Dialect/Tile/IR/Tile.h"
#include "Engine/Targets.h"
#include "Pipeline/Stages.h"
#include "Schedule/Tuning.h"
#include "Support/Source.h"
#include "mlir/Bytecode/BytecodeWriter.h"
#include "mlir/Parser/Parser.h"

#include "Dialect/Host/IR/Host.h"
#include "Dialect/TensorCore/IR/Explain.h"
#include "llvm/Support/FileSystem.h"
#include <set>

using namespace mlir;
using namespace mlir::tensorcore;

namespace {
struct ExplanationCollector : remark::detail::MLIRRemarkStreamerBase {
  explicit ExplanationCollector(std::vector<Explanation> &decisions)
      : decisions(decisions) {}

  void streamOptimizationRemark(const remark::detail::Remark &made) override {
    // A remark with no variant has a placeholder in angle brackets as its
    // function name.
    StringRef variant = made.getFunction();
    Explanation decision{formatLocation(made.getLocation()),
                         variant.starts_with("<") ? "" : variant.str(),
                         made.getRemarkName().str(),
                         made.getArgs().front().val};
    // The variants of an op repeat the same repacking remarks.
    if (seen.emplace(decision.location, decision.variant, decision.topic,
                     decision.text)
            .second)
      decisions.push_back(std::move(decision));
  }

  std::vector<Explanation> &decisions;
  std::set<std::tuple<std::string, std::string, std::string, std::string>> seen;
};
} // namespace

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

Compiler::Compiler(std::unique_ptr<llvm::MemoryBuffer> source,
                   CompileRequest request)
    : request(std::move(request)) {
  sources.AddNewSourceBuffer(std::move(source), SMLoc());
  DialectRegistry registry = getToolDialects();
  context.appendDialectRegistry(registry);
  context.loadDialect<gpu::GPUDialect, host::HostDialect, tile::TileDialect>();
  context.printOpOnDiagnostic(false);
  remark::RemarkCategories categories;
  categories.analysis = kRemarkCategory.str();
  (void)remark::enableOptimizationRemarks(
      context, std::make_unique<ExplanationCollector>(artifact.explanation),
      std::make_unique<remark::RemarkEmittingPolicyAll>(), categories);
}

llvm::Error Compiler::getError() const {
  return llvm::createStringError(StringRef(artifact.diagnostics).rtrim());
}

LogicalResult Compiler::runStage(void (*build)(OpPassManager &,
                                               const PipelineOptions &)) {
  PassManager passes(&context);
  build(passes, request.options);
  return passes.run(*module);
}

LogicalResult Compiler::bufferize() {
  module = parseSourceFile<ModuleOp>(sources, &context);
  if (!module)
    return failure();
  bool runnable = !request.allFunctions || !request.entry.empty();
  if (runnable) {
    FailureOr<func::FuncOp> function = chooseEntry(*module, request.entry);
    if (failed(function))
      return failure();
    artifact.entry = function->getName();
    artifact.resultCount = function->getNumResults();
  }
  if (failed(completeTarget(*module, request)) ||
      (!request.hasVariants && failed(runStage(buildBufferizationStage))))
    return failure();
  if (module->getOps<func::FuncOp>().empty())
    return emitError(module->getLoc(),
                     "there is no public function to compile");
  if (!runnable)
    return success();

  auto function = module->lookupSymbol<func::FuncOp>(artifact.entry);
  FailureOr<std::vector<Argument>> arguments =
      describeArguments(function, artifact.resultCount);
  if (failed(arguments))
    return failure();
  artifact.arguments = std::move(*arguments);
  if (request.instrument) {
    bufferized = function.clone();
    request.instrument(function);
  }
  return success();
}

std::string tensorcore::readDependency(const std::string &path) {
  if (llvm::sys::fs::is_directory(path))
    return llvm::join(llvm::expectedToOptional(TuningDatabase(path).listFiles())
                          .value_or(std::vector<std::string>()),
                      "\n");
  auto file = llvm::MemoryBuffer::getFile(path);
  return file ? (*file)->getBuffer().str() : "";
}

/// The files that hold, or would hold, the tuning results for the module's ops.
static std::vector<Dependency> findTuningFiles(ModuleOp module,
                                               const PipelineOptions &options) {
  TuningDatabase database(options.tuningDatabase);
  Policy policy = options.getPolicy();
  std::set<std::string> paths;
  (void)forEachScheduledOp(module, [&](KernelFamily &family) {
    for (const TuningKey &key :
         listTuningKeys(family, policy, options.gpu, options.objective))
      paths.insert(database.getPath(key));
    // Any new result may move the ranges of a dynamic op's variants.
    if (!family.sizes.isStatic())
      paths.insert(options.tuningDatabase);
    return success();
  });
  std::vector<Dependency> files;
  for (const std::string &path : paths)
    files.push_back({path, readDependency(path)});
  return files;
}

LogicalResult Compiler::schedule() {
  if (!request.hasVariants && failed(runStage(buildVariantStage)))
    return failure();
  const PipelineOptions &options = request.options;
  if (options.tune && options.isDeterministic())
    emitRemark(module->getLoc(), "not tuning, as deterministic is set");
  else if (options.tune && failed(checkTunedTarget(*module, request)))
    return failure();
  else if (options.tune)
    artifact.isTuningUnfinished = !request.tune(*module, options);
  if (!options.isDeterministic() && !options.gpu.empty())
    artifact.dependencies = findTuningFiles(*module, options);
  Target target = getTarget(*module);
  artifact.chip = target.chip->name;
  artifact.card = target.card;
  return runStage(buildSchedulingStage);
}

LogicalResult Compiler::lowerHost() {
  PassManager passes(&context);
  passes.addPass(request.hostForm == HostForm::Launches
                     ? createDescribeLaunchesPass()
                     : createHostToLLVMPass());
  return passes.run(*module);
}

llvm::Error Compiler::saveHost() {
  llvm::raw_string_ostream code(artifact.hostCode);
  if (request.hostForm == HostForm::Launches)
    code << (*module)
                ->getAttrOfType<StringAttr>(TensorCoreDialect::kLaunchesName)
                .getValue();
  else if (request.hostForm == HostForm::Bytecode)
    (void)writeBytecodeToFile(*module, code);
  // The host function is a few calls and no loop, with little to optimize.
  else if (!artifact.entry.empty())
    return compileForThisCPU(*module, /*optLevel=*/0)
        .moveInto(artifact.hostCode);
  return llvm::Error::success();
}

LogicalResult Compiler::lower() {
  if (failed(runStage(buildLoweringStage)) || failed(lowerHost()))
    return failure();
  kernels = takeKernels(*module);
  artifact.kernelNames = getKernelNames(*kernels);
  artifact.sharedBytes = getSharedBytes(*kernels);
  llvm::raw_string_ostream code(artifact.kernelCode);
  if (request.keepsKernels && request.options.cache &&
      failed(writeBytecodeToFile(*kernels, code)))
    return failure();

  OwningOpRef<ModuleOp> expanded = ModuleOp::create(module->getLoc());
  gpu::GPUModuleOp copy =
      request.keepsKernels ? kernels->clone() : kernels.release();
  expanded->push_back(copy);
  PassManager passes(&context);
  passes.addPass(createExpandPTXPass());
  if (failed(passes.run(*expanded)))
    return failure();
  llvm::Error error =
      emitPTX(copy, *getTarget(*module).chip).moveInto(artifact.ptx);
  if (!error)
    error = saveHost();
  if (error)
    return emitError(module->getLoc(), llvm::toString(std::move(error)));
  return success();
}

llvm::Expected<std::string> Compiler::start() {
  if (failed(bufferize()))
    return getError();
  std::string text;
  llvm::raw_string_ostream os(text);
  module->lookupSymbol(artifact.entry)
      ->print(os, OpPrintingFlags().useLocalScope().assumeVerified());
  return text;
}

llvm::Expected<Artifact> Compiler::finish() {
  if ((!module && failed(bufferize())) || failed(schedule()) || failed(lower()))
    return getError();
  module = nullptr;
  return std::move(artifact);
}

void Compiler::restoreKernels(StringRef code) {
  Block block;
  if (failed(parseSourceString(code, &block,
                               {&context, /*verifyAfterParse=*/false})))
    llvm::reportFatalInternalError(getError());
  kernels = cast<gpu::GPUModuleOp>(block.front());
  kernels->getOperation()->remove();
}

//===- Program.cpp - A compiled function ----------------------------------===//

#include "Engine/Program.h"

#include "Conversion/Passes.h"
#include "Engine/Archive.h"
#include "Engine/Cache.h"
#include "Engine/Compiler.h"
#include "Engine/Targets.h"
#include "Pipeline/Stages.h"
#include "Runtime/Activity.h"
#include "Runtime/HostABI.h"

using namespace mlir;
using namespace mlir::tensorcore;
using runtime::LogLevel;

namespace mlir::tensorcore {
template <typename Visitor>
static void visitFields(Explanation &x, Visitor &visit) {
  visit(x.location, x.variant, x.topic, x.text);
}

template <typename Visitor>
static void visitFields(Argument &x, Visitor &visit) {
  visit(x.type, x.shape, x.strides, x.written, x.read, x.scalar, x.contiguous,
        x.ranges, x.order, x.alignment);
}

template <typename Visitor>
static void visitFields(Dependency &x, Visitor &visit) {
  visit(x.path, x.contents);
}

template <typename Visitor>
static void visitFields(Artifact &x, Visitor &visit) {
  visit(x.entry, x.chip, x.card, x.arguments, x.resultCount, x.explanation,
        x.diagnostics, x.ptx, x.kernelNames, x.sharedBytes, x.hostCode,
        x.kernelCode, x.dependencies, x.isTuningUnfinished);
}
} // namespace mlir::tensorcore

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

static CompileRequest completeRequest(CompileRequest request) {
  PipelineOptions &options = request.options;
  if (options.isDeterministic() || request.hasVariants)
    return request;
  if (options.tuningDatabase.empty())
    options.tuningDatabase = getTuningFolder();
  if (!request.device)
    request.tunedGPUs = listTunedGPUs(options);
  else if (options.gpu.empty())
    options.gpu = request.device->name;
  return request;
}

static Digest makeKey(const llvm::MemoryBuffer &source,
                      const CompileRequest &request) {
  const PipelineOptions &options = request.options;
  // Every option that changes the code is an option of some pass, so hashing
  // the printed pipeline cannot miss one.
  OpPassManager passes(ModuleOp::getOperationName());
  buildStages(passes, options);
  std::string settings;
  llvm::raw_string_ostream os(settings);
  passes.printAsTextualPipeline(os);
  os << request.allFunctions << request.keepsKernels << request.hasVariants
     << int(request.hostForm);
  if (const runtime::DeviceInfo *device = request.device)
    os << llvm::formatv(" '{0}' {1} {2} {3} {4} {5}", device->name,
                        device->capability, device->smCount, device->l2Bytes,
                        device->hertz, device->memoryBytesPerSecond);
  for (const auto &[name, chip, card] : request.tunedGPUs)
    os << llvm::formatv(" '{0}' {1} {2} {3} {4} {5}", name, chip->name,
                        card.smCount, card.l2KiB, card.clockMHz,
                        card.memoryGBps);
  // A larger tuning search must not hit the entry of a smaller one.
  if (options.tune)
    for (const auto &limit : options.tuner.candidates)
      os << " tune " << limit.first() << limit.second;
  Digest key;
  key.add(source.getBuffer()).add(source.getBufferIdentifier());
  key.add(request.entry).add(settings).add(describeThisCPU());
  return key.add(readDependency(options.calibration));
}

Program::Program() = default;
Program::~Program() = default;

llvm::Error Program::obtain(std::unique_ptr<llvm::MemoryBuffer> source,
                            const CompileRequest &request) {
  Digest key = cached ? makeKey(*source, request) : Digest();
  auto getCompiler = [&]() -> Compiler & {
    if (!compiler)
      compiler = std::make_unique<Compiler>(std::move(source), request);
    return *compiler;
  };
  if (request.instrument) {
    llvm::Expected<std::string> instrumented = getCompiler().start();
    if (!instrumented)
      return instrumented.takeError();
    key.add(*instrumented);
  }
  auto compile = [&] {
    runtime::addToTotal(runtime::Total::Compiles);
    runtime::log(LogLevel::Info, "compiling " + label);
    runtime::ProfilerRange range("tensorcore compiles");
    return getCompiler().finish().moveInto(artifact);
  };
  if (!cached)
    return compile();

  auto build = [&]() -> llvm::Expected<std::string> {
    if (llvm::Error error = compile())
      return error;
    return toBytes(artifact);
  };
  auto isFresh = [&](StringRef bytes) {
    artifact = fromBytes<Artifact>(bytes);
    return !artifact.isTuningUnfinished &&
           llvm::all_of(artifact.dependencies, [](const Dependency &file) {
             return readDependency(file.path) == file.contents;
           });
  };
  std::string warnings;
  if (llvm::Error error =
          obtainCached({key, label, build, isFresh}, warnings).takeError())
    return error;
  artifact.diagnostics += warnings;
  if (request.keepsKernels && !getCompiler().getKernels())
    compiler->restoreKernels(artifact.kernelCode);
  return llvm::Error::success();
}

llvm::Expected<std::unique_ptr<Program>>
Program::compile(std::unique_ptr<llvm::MemoryBuffer> source,
                 const CompileRequest &request) {
  assert((request.tune || !request.options.tune) && "nothing can tune");
  std::unique_ptr<Program> program(new Program);
  program->cached = request.options.cache;
  program->label = (request.entry.empty() ? "" : "@" + request.entry + " of ") +
                   source->getBufferIdentifier().str();
  llvm::Error error =
      program->obtain(std::move(source), completeRequest(request));
  if (!error && request.hostForm == HostForm::Linked &&
      !program->artifact.hostCode.empty())
    error = program->link();
  if (error)
    return logFailure(std::move(error));
  runtime::log(LogLevel::Warning, program->getDiagnostics());
  if (!request.instrument && !request.keepsKernels)
    program->compiler = nullptr;
  return program;
}

func::FuncOp Program::getBufferized() const {
  return compiler->getBufferized();
}

gpu::GPUModuleOp Program::getKernels() const { return compiler->getKernels(); }

llvm::Error tensorcore::logFailure(llvm::Error error) {
  if (error && runtime::isLogged(LogLevel::Error))
    runtime::log(LogLevel::Error, llvm::toStringWithoutConsuming(error));
  return error;
}

llvm::Error Program::link() {
#define TENSORCORE_SYMBOL(NAME)                                                \
  {                                                                            \
    #NAME, reinterpret_cast<void *>(runtime::NAME)                             \
  }
  const std::pair<StringRef, void *> symbols[] = {
      TENSORCORE_SYMBOL(tcrtExpectArguments),
      TENSORCORE_SYMBOL(tcrtBindArray),
      TENSORCORE_SYMBOL(tcrtBindScalar),
      TENSORCORE_SYMBOL(tcrtFetch),
      TENSORCORE_SYMBOL(tcrtIsMeasuring),
      TENSORCORE_SYMBOL(tcrtHasFailed),
      TENSORCORE_SYMBOL(tcrtRequire),
      TENSORCORE_SYMBOL(tcrtGetFailureRecord),
      TENSORCORE_SYMBOL(tcrtDeclareChecks),
      TENSORCORE_SYMBOL(tcrtAllocate),
      TENSORCORE_SYMBOL(tcrtFree),
      TENSORCORE_SYMBOL(tcrtGetConstant),
      TENSORCORE_SYMBOL(tcrtEncodeTensorMap),
      TENSORCORE_SYMBOL(tcrtLaunchKernel),
      TENSORCORE_SYMBOL(tcrtObserve)};
#undef TENSORCORE_SYMBOL
  // The object code may hold a model's weights, so it is freed after linking.
  std::string code = std::exchange(artifact.hostCode, {});
  if (llvm::Error error = HostJIT::link(code, symbols).moveInto(jit))
    return error;
  return jit->lookup<runtime::HostFunction>(getHostFunctionName(getEntry()))
      .moveInto(host);
}

llvm::Expected<runtime::Measurement>
Program::measure(ArrayRef<TcArray> arrays) const {
  assert(host && "compiled with allFunctions");
  runtime::Measurement measurement;
  bool resultsGiven = arrays.size() + getResultCount() != getArguments().size();
  if (llvm::Error error = toError(runtime::measure(
          host, {arrays.data(), arrays.size(), getResultCount(), resultsGiven},
          measurement)))
    return error;
  return measurement;
}

llvm::Error Program::launch(runtime::Device &device, runtime::Module &module,
                            ArrayRef<TcArray> arrays, void *stream,
                            const runtime::LaunchOptions &options) const {
  assert(host && "compiled with allFunctions");
  runtime::ProfilerRange range(artifact.entry.c_str());
  return logFailure(toError(runtime::launch(host, device, module, arrays.data(),
                                            arrays.size(), stream, options)));
}

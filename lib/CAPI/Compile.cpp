//===- Compile.cpp - Compiling through the C API --------------------------===//

#include "CAPI/CompiledFunction.h"
#include "Engine/Assembler.h"
#include "Engine/Cache.h"
#include "Support/Source.h"
#include "Tuner/Tuner.h"

using namespace mlir;
using namespace mlir::tensorcore;

CompiledFunction::CompiledFunction(std::unique_ptr<Program> compiled,
                                   std::optional<DeviceChoice> device)
    : program(std::move(compiled)), home(std::move(device)) {
  hasProgram = true;
  name = program->getEntry();
  explanation = formatExplanation(program->getExplanation());
  resultCount = program->getResultCount();
  for (const Argument &x : program->getArguments())
    parameters.push_back(
        {{nullptr, x.scalar ? TC_DEVICE_CPU : TC_DEVICE_CUDA, 0,
          int32_t(x.shape.size()), x.type, x.shape.data(), x.strides.data(), 0},
         {x.order.data(), x.alignment},
         x.written});
}

CompiledFunction *CompiledFunction::get(const TcFunction *function) {
  return function->hasProgram ? static_cast<CompiledFunction *>(
                                    const_cast<TcFunction *>(function))
                              : nullptr;
}

llvm::Expected<const DeviceChoice &> CompiledFunction::getHome() {
  std::lock_guard lock(homeMutex);
  if (!home)
    if (llvm::Error error = DeviceChoice::get("").moveInto(home))
      return error;
  return *home;
}

runtime::Status CompiledFunction::load(CudaDevice &device,
                                       std::unique_ptr<Module> &module) {
  llvm::Expected<LoadedKernels> kernels = loadKernels(*program, device);
  if (!kernels)
    return Status(llvm::toString(kernels.takeError()));
  module = std::move(kernels->module);
  return {};
}

TcError *tcFunctionCompile(const char *source, size_t sourceBytes,
                           const char *entry, const TcOption *options,
                           size_t optionCount, TcFunction **function) {
  return tcFunctionCompileWithProgress(source, sourceBytes, entry, options,
                                       optionCount, nullptr, nullptr, function);
}

TcError *tcFunctionCompileWithProgress(const char *source, size_t sourceBytes,
                                       const char *entry,
                                       const TcOption *options,
                                       size_t optionCount, TcProgress *progress,
                                       void *context, TcFunction **function) {
  *function = nullptr;
  CompileRequest request;
  request.entry = entry ? entry : "";
  StringRef name;
  for (const TcOption &option : ArrayRef(options, optionCount))
    if (StringRef(option.name) == "device")
      name = option.value;
    else if (llvm::Error error = request.options.set(option.name, option.value))
      return toC(std::move(error));
  // A process that has started the driver cannot fork workers that use it.
  std::optional<DeviceChoice> device;
  if (!name.empty() || !request.options.chip || request.options.tune)
    if (llvm::Error error = DeviceChoice::get(name).moveInto(device))
      return toC(std::move(error));
  if (device && device->gpu)
    request.device = &device->gpu->getInfo();
  else if (request.options.tune)
    return toC(device->refuse("tuning"));
  request.keepsKernels = !request.device;
  request.tune = [&](ModuleOp module, const PipelineOptions &settled) {
    return tune(module, settled, Testbed::get(*device->gpu, device->ordinal),
                [&](size_t done, size_t total) {
                  return !progress || progress(context, done, total);
                });
  };

  auto text = makeSource({source, sourceBytes}, "<source>");
  if (!text)
    return toC(text.takeError());
  auto program = Program::compile(std::move(*text), request);
  if (!program)
    return toC(program.takeError());
  *function = new CompiledFunction(std::move(*program), std::move(device));
  return nullptr;
}

const char *tcFunctionGetPTX(const TcFunction *function) {
  CompiledFunction *compiled = CompiledFunction::get(function);
  return compiled ? compiled->program->getPTX().c_str() : "";
}

const char *tcFunctionGetDiagnostics(const TcFunction *function) {
  CompiledFunction *compiled = CompiledFunction::get(function);
  return compiled ? compiled->program->getDiagnostics().c_str() : "";
}

void tcTrimCache(void) { clearMemoryCache(); }

//===- TensorCore.cpp - The C API -----------------------------------------===//

#include "tensorcore-c/TensorCore.h"

#include "tensorcore/Engine/Assembler.h"
#include "tensorcore/Runtime/Activity.h"
#include "tensorcore/Support/Source.h"
#include "tensorcore/Tuner/Tuner.h"
#include "tensorcore/Version.h"

#include <map>
#include <mutex>

using namespace mlir;
using namespace mlir::tensorcore;

struct TcError {
  std::string message;
};

struct TcFunction {
  std::unique_ptr<Program> program;
  std::string explanation;
  SmallVector<TcArray> arguments;

  std::mutex mutex;
  std::map<runtime::CudaDevice *, LoadedKernels> loaded;
};

static TcError *toC(llvm::Error error) {
  return error ? new TcError{llvm::toString(std::move(error))} : nullptr;
}

const char *tcErrorGetMessage(const TcError *error) {
  return error->message.c_str();
}

void tcErrorDestroy(TcError *error) { delete error; }

const char *tcGetVersion(void) { return TENSORCORE_VERSION; }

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
  for (const TcOption &option : ArrayRef(options, optionCount))
    if (llvm::Error error = request.options.set(option.name, option.value))
      return toC(std::move(error));
  runtime::CudaDevice *first = nullptr;
  runtime::Status status = runtime::CudaDevice::get(0, first);
  if (!status.failed())
    request.device = &first->getInfo();
  else if (request.options.tune)
    return new TcError{"tuning needs a GPU: " + status.getMessage()};
  request.tune = [&](ModuleOp module, const PipelineOptions &settled) {
    return tune(module, settled, Testbed::get(*first, 0),
                [&](size_t done, size_t total) {
                  return !progress || progress(context, done, total);
                });
  };

  auto text = makeSource({source, sourceBytes}, "<source>");
  if (!text)
    return toC(text.takeError());
  auto result = std::make_unique<TcFunction>();
  if (llvm::Error error =
          Program::compile(std::move(*text), request).moveInto(result->program))
    return toC(std::move(error));
  result->explanation = formatExplanation(result->program->getExplanation());
  for (const Argument &argument : result->program->getArguments())
    result->arguments.push_back(
        {nullptr, argument.scalar ? TC_DEVICE_CPU : TC_DEVICE_CUDA, 0,
         int32_t(argument.shape.size()), argument.type, argument.shape.data(),
         argument.strides.data(), 0});
  *function = result.release();
  return nullptr;
}

void tcFunctionDestroy(TcFunction *function) { delete function; }

size_t tcFunctionGetArgumentCount(const TcFunction *function) {
  return function->arguments.size();
}

size_t tcFunctionGetResultCount(const TcFunction *function) {
  return function->program->getResultCount();
}

const TcArray *tcFunctionGetArgument(const TcFunction *function, size_t index) {
  return index < function->arguments.size() ? &function->arguments[index]
                                            : nullptr;
}

const char *tcFunctionGetPTX(const TcFunction *function) {
  return function->program->getPTX().c_str();
}

const char *tcFunctionGetExplanation(const TcFunction *function) {
  return function->explanation.c_str();
}

const char *tcFunctionGetDiagnostics(const TcFunction *function) {
  return function->program->getDiagnostics().c_str();
}

bool tcFunctionWritesArgument(const TcFunction *function, size_t index) {
  return index < function->arguments.size() &&
         function->program->getArguments()[index].written;
}

TcError *tcFunctionMeasure(const TcFunction *function, const TcArray *arguments,
                           size_t argumentCount, size_t *workspaceBytes,
                           int64_t *resultSizes) {
  auto found = function->program->measure({arguments, argumentCount});
  if (!found)
    return toC(found.takeError());
  if (workspaceBytes)
    *workspaceBytes = found->workspaceBytes;
  if (resultSizes)
    for (ArrayRef<int64_t> shape : found->resultShapes)
      resultSizes = llvm::copy(shape, resultSizes);
  return nullptr;
}

/// The GPU that holds the arrays, or the first if there are only scalars.
static llvm::Expected<runtime::CudaDevice *>
findDevice(const TcFunction &function, ArrayRef<TcArray> arrays) {
  const TcArray *first = nullptr;
  for (auto [index, array, wanted] :
       llvm::zip(llvm::seq(arrays.size()), arrays, function.arguments)) {
    if (wanted.deviceType != TC_DEVICE_CUDA)
      continue;
    if (array.deviceType != TC_DEVICE_CUDA)
      return llvm::createStringError("argument " + Twine(index) +
                                     " is not on a CUDA GPU");
    first = first ? first : &array;
    if (array.deviceId != first->deviceId)
      return llvm::createStringError(
          "argument " + Twine(index) + " is on cuda:" + Twine(array.deviceId) +
          ", but argument " + Twine(first - arrays.data()) +
          " is on cuda:" + Twine(first->deviceId));
  }
  runtime::CudaDevice *device = nullptr;
  if (llvm::Error error = toError(
          runtime::CudaDevice::get(first ? first->deviceId : 0, device)))
    return error;
  return device;
}

static TcError *launch(TcFunction *function, ArrayRef<TcArray> arrays,
                       void *stream, const runtime::LaunchOptions &options) {
  llvm::Expected<runtime::CudaDevice *> device = findDevice(*function, arrays);
  if (!device)
    return toC(logFailure(device.takeError()));
  std::unique_lock lock(function->mutex);
  LoadedKernels &kernels = function->loaded[*device];
  if (!kernels.module)
    if (llvm::Error error =
            loadKernels(*function->program, **device).moveInto(kernels))
      return toC(std::move(error));
  lock.unlock();
  return toC(function->program->launch(**device, *kernels.module, arrays,
                                       stream, options));
}

TcError *tcFunctionLaunch(TcFunction *function, const TcArray *arguments,
                          size_t argumentCount, void *stream) {
  return launch(function, {arguments, argumentCount}, stream, {});
}

TcError *tcFunctionLaunchWithWorkspace(TcFunction *function,
                                       const TcArray *arguments,
                                       size_t argumentCount, void *workspace,
                                       size_t workspaceBytes, void *stream) {
  return launch(function, {arguments, argumentCount}, stream,
                {runtime::Workspace{workspace, workspaceBytes}, {}});
}

void tcSetLog(TcLogLevel level, TcLogWriter *writer, void *context) {
  runtime::LogWriter forward;
  if (writer)
    forward = [=](runtime::LogLevel own, const char *message) {
      writer(context, TcLogLevel(own), message);
    };
  runtime::setLog(runtime::LogLevel(level), forward);
}

double tcGetTotal(TcTotal total) {
  return unsigned(total) < unsigned(runtime::Total::Count)
             ? runtime::getTotal(runtime::Total(total))
             : 0;
}

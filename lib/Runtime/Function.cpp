//===- Function.cpp - Launching through the C API -------------------------===//

#include "Runtime/Function.h"

#include "Runtime/Activity.h"

using namespace mlir::tensorcore::runtime;
using std::to_string;

TcFunction::~TcFunction() = default;

Status TcFunction::findDevice(const TcArray *arrays, size_t count,
                              CudaDevice *&device) const {
  const TcArray *first = nullptr;
  for (size_t index = 0; index < count; ++index) {
    const TcArray &array = arrays[index];
    if (index >= parameters.size() ||
        parameters[index].array.deviceType != TC_DEVICE_CUDA)
      continue;
    if (array.deviceType != TC_DEVICE_CUDA)
      return Status("argument " + to_string(index) + " is not on a CUDA GPU");
    first = first ? first : &array;
    if (array.deviceId != first->deviceId)
      return Status("argument " + to_string(index) +
                    " is on cuda:" + to_string(array.deviceId) +
                    ", but argument " + to_string(first - arrays) +
                    " is on cuda:" + to_string(first->deviceId));
  }
  return CudaDevice::get(first ? first->deviceId : 0, device);
}

Status TcFunction::getModule(CudaDevice &device, Module *&module) {
  std::lock_guard lock(mutex);
  std::shared_ptr<Module> &loaded = modules[&device].module;
  if (!loaded) {
    std::unique_ptr<Module> fresh;
    TENSORCORE_TRY(load(device, fresh));
    loaded = std::move(fresh);
  }
  module = loaded.get();
  return {};
}

Status TcFunction::shareWithGraph(const CudaCaller &caller) {
  std::lock_guard lock(mutex);
  Loaded &loaded = modules[&caller.getDevice()];
  if (loaded.capture != caller.getCapture())
    TENSORCORE_TRY(caller.keepForGraph(loaded.module));
  loaded.capture = caller.getCapture();
  return {};
}

void tcFunctionDestroy(TcFunction *function) {
  delete function;
  for (CudaDevice *device : CudaDevice::getUsed())
    device->unloadRetired();
}

size_t tcFunctionGetArgumentCount(const TcFunction *function) {
  return function->parameters.size();
}

size_t tcFunctionGetResultCount(const TcFunction *function) {
  return function->resultCount;
}

const TcArray *tcFunctionGetArgument(const TcFunction *function, size_t index) {
  return index < function->parameters.size()
             ? &function->parameters[index].array
             : nullptr;
}

bool tcFunctionWritesArgument(const TcFunction *function, size_t index) {
  return index < function->parameters.size() &&
         function->parameters[index].written;
}

const TcLayout *tcFunctionGetPreferredLayout(const TcFunction *function,
                                             size_t index) {
  const TcArray *array = tcFunctionGetArgument(function, index);
  return array && array->deviceType == TC_DEVICE_CUDA
             ? &function->parameters[index].layout
             : nullptr;
}

const char *tcFunctionGetExplanation(const TcFunction *function) {
  return function->explanation.c_str();
}

static Query makeQuery(const TcFunction &function, const TcArray *arguments,
                       size_t count) {
  return {arguments, count, function.resultCount,
          count + function.resultCount != function.parameters.size()};
}

TcError *tcFunctionMeasure(const TcFunction *function, const TcArray *arguments,
                           size_t argumentCount, size_t *workspaceBytes,
                           int64_t *resultSizes) {
  // Only the workspace differs between chips.
  CudaDevice *device = nullptr;
  if (workspaceBytes)
    (void)function->findDevice(arguments, argumentCount, device);
  Measurement found;
  if (TcError *error =
          toC(measure(function->getHost(device),
                      makeQuery(*function, arguments, argumentCount), found)))
    return error;
  if (workspaceBytes)
    *workspaceBytes = found.workspaceBytes;
  if (resultSizes)
    for (const std::vector<int64_t> &shape : found.resultShapes)
      resultSizes = std::copy(shape.begin(), shape.end(), resultSizes);
  return nullptr;
}

/// Runs `body` in the context of `stream`, after loading the kernels there.
template <typename Body>
static TcError *withKernels(TcFunction &function, const TcArray *arguments,
                            size_t count, void *stream, Body body) {
  auto run = [&]() -> Status {
    CudaDevice *gpu = nullptr;
    CudaCaller caller;
    Module *module = nullptr;
    TENSORCORE_TRY(function.findDevice(arguments, count, gpu));
    TENSORCORE_TRY(caller.enter(*gpu, stream));
    TENSORCORE_TRY(function.getModule(caller.getDevice(), module));
    return body(caller, *module);
  };
  Status status = run();
  if (status.failed())
    log(LogLevel::Error, status.getMessage());
  return toC(status);
}

namespace {
/// The caller's allocator, if it has one.
struct Allocator {
  Status lend(size_t bytes, const CudaCaller &caller, void *&memory) const {
    if (!allocate || allocate(context, bytes, caller.getCapture(), &memory))
      return {};
    return Status("the allocator failed to give a workspace of " +
                  to_string(bytes) + " bytes");
  }

  TcAllocator *allocate = nullptr;
  void *context = nullptr;
};
} // namespace

TcError *tcFunctionPrepareWithAllocator(TcFunction *function,
                                        const TcArray *arguments,
                                        size_t argumentCount,
                                        TcAllocator *allocate, void *context,
                                        void *stream) {
  auto body = [&](const CudaCaller &caller, Module &module) -> Status {
    CudaDevice &device = caller.getDevice();
    Measurement found;
    TENSORCORE_TRY(measure(function->getHost(&device),
                           makeQuery(*function, arguments, argumentCount),
                           found, &module));
    if (found.waits)
      return Status("the function cannot be prepared, as one of its ops waits "
                    "for the GPU");
    void *record = nullptr, *memory = nullptr;
    if (found.hasChecks)
      TENSORCORE_TRY(device.getFailures().getRecord(record));
    if (found.workspaceBytes == 0)
      return {};
    TENSORCORE_TRY((Allocator{allocate, context}.lend(found.workspaceBytes,
                                                      caller, memory)));
    return memory ? Status()
                  : device.reserveWorkspace(found.workspaceBytes, stream);
  };
  return withKernels(*function, arguments, argumentCount, stream, body);
}

TcError *tcFunctionPrepare(TcFunction *function, const TcArray *arguments,
                           size_t argumentCount, void *stream) {
  return tcFunctionPrepareWithAllocator(function, arguments, argumentCount,
                                        nullptr, nullptr, stream);
}

static TcError *launchWith(TcFunction &function, const TcArray *arguments,
                           size_t count, void *stream,
                           std::optional<Workspace> workspace,
                           Allocator allocator) {
  auto body = [&](const CudaCaller &caller, Module &module) -> Status {
    CudaDevice &device = caller.getDevice();
    LaunchOptions options{workspace, {}};
    options.failures = &device.getFailures();
    options.allocate = [&](size_t bytes, void *&memory) {
      return allocator.lend(bytes, caller, memory);
    };
    // A capture cannot wait, so a failure is left for a later call.
    if (caller.getCapture()) {
      TENSORCORE_TRY(function.shareWithGraph(caller));
    } else if (options.failures->isFlagged()) {
      TENSORCORE_TRY(options.failures->take(stream));
    }
    ProfilerRange range(function.name.c_str());
    return launch(function.getHost(&device), device, module, arguments, count,
                  stream, options);
  };
  return withKernels(function, arguments, count, stream, body);
}

TcError *tcFunctionLaunch(TcFunction *function, const TcArray *arguments,
                          size_t argumentCount, void *stream) {
  return launchWith(*function, arguments, argumentCount, stream, {}, {});
}

TcError *tcFunctionLaunchWithWorkspace(TcFunction *function,
                                       const TcArray *arguments,
                                       size_t argumentCount, void *workspace,
                                       size_t workspaceBytes, void *stream) {
  return launchWith(*function, arguments, argumentCount, stream,
                    Workspace{workspace, workspaceBytes}, {});
}

TcError *tcFunctionLaunchWithAllocator(TcFunction *function,
                                       const TcArray *arguments,
                                       size_t argumentCount,
                                       TcAllocator *allocate, void *context,
                                       void *stream) {
  return launchWith(*function, arguments, argumentCount, stream, {},
                    {allocate, context});
}

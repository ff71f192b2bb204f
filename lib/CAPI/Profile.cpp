//===- Profile.cpp - Each kernel's time, through the C API ----------------===//

#include "Bench/Benchmark.h"
#include "CAPI/CompiledFunction.h"

using namespace mlir;
using namespace mlir::tensorcore;

static llvm::Expected<std::vector<KernelTiming>>
profileCopies(CompiledFunction &function, ArrayRef<TcArray> arrays,
              void *stream) {
  const Program &program = *function.program;
  if (llvm::Error error = program.measure(arrays).takeError())
    return error;
  runtime::CudaDevice *device = nullptr;
  runtime::Module *module = nullptr;
  auto start = [&]() -> runtime::Status {
    using runtime::Status;
    TENSORCORE_TRY(function.findDevice(arrays.data(), arrays.size(), device));
    runtime::CudaCaller caller;
    TENSORCORE_TRY(caller.enter(*device, stream));
    device = &caller.getDevice();
    TENSORCORE_TRY(function.getModule(*device, module));
    return device->wait(stream);
  };
  if (llvm::Error error = toError(start()))
    return error;

  std::vector<HostArray> copies;
  std::vector<ArrayLayout> layouts;
  int64_t bytes = 0, ordinal = 0;
  for (auto [index, array] : llvm::enumerate(arrays)) {
    ArrayLayout &layout = layouts.emplace_back(getLayout(array));
    layout.scalar = array.deviceType == TC_DEVICE_CPU;
    if (!array.data && layout.getElementCount() > 0)
      return llvm::createStringError("argument " + Twine(index) + " is null");
    // The copy keeps the array's alignment, which selects the kernel variant.
    layout.skew = int64_t((uintptr_t(array.data) + array.byteOffset) % 256) /
                  layout.getElementBytes();
    llvm::Expected<HostArray> copy = download(*device, array, layout);
    if (!copy)
      return copy.takeError();
    copies.push_back(std::move(*copy));
    bytes += layout.getBufferBytes();
    ordinal = layout.scalar ? ordinal : array.deviceId;
  }
  auto first = DeviceArrays::allocate(*device, int(ordinal), layouts);
  if (!first)
    return first.takeError();
  if (llvm::Error error = first->upload(copies))
    return error;
  auto rotation = Rotation::create(*device, int(ordinal), copies,
                                   std::move(*first), bytes, kProfiledCopies);
  if (!rotation)
    return rotation.takeError();
  return profile(program, *module, *rotation, device->getInfo());
}

TcError *tcFunctionProfile(TcFunction *function, const TcArray *arguments,
                           size_t argumentCount, void *stream,
                           TcKernelVisitor *visit, void *context) {
  CompiledFunction *compiled = CompiledFunction::get(function);
  if (!compiled)
    return refuseForeignFunction();
  auto kernels = profileCopies(*compiled, {arguments, argumentCount}, stream);
  if (!kernels)
    return toC(kernels.takeError());
  for (const auto &[launch, seconds, roofline] : *kernels) {
    TcKernelTime kernel{launch.name.c_str(),
                        launch.location.c_str(),
                        launch.blocks,
                        launch.threads,
                        seconds,
                        launch.work.countOperations(),
                        double(launch.work.bytes),
                        roofline};
    visit(context, &kernel);
  }
  return nullptr;
}

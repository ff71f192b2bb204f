//===- HostArrays.cpp - Running on arrays in the host's memory ------------===//

#include "CAPI/CompiledFunction.h"
#include "Engine/DeviceArrays.h"
#include "Runtime/Activity.h"
#include "Runtime/Footprint.h"

using namespace mlir;
using namespace mlir::tensorcore;

/// Returns layouts with the caller's shapes and the strides that the function
/// requires.
static llvm::Expected<SmallVector<ArrayLayout>>
planLayouts(const Program &program, ArrayRef<TcArray> given) {
  ArrayRef<Argument> wanted = program.getArguments();
  if (given.size() != wanted.size())
    return llvm::createStringError(
        "the function takes " + Twine(wanted.size()) +
        " arguments, results included, but got " + Twine(given.size()));
  SmallVector<ArrayLayout> layouts(given.size());
  SmallVector<TcArray> planned(given);
  for (auto [array, argument, layout] : llvm::zip(planned, wanted, layouts)) {
    layout.type = argument.type;
    layout.scalar = argument.scalar;
    // `measure` reports an array of the wrong rank below.
    if (argument.scalar || size_t(array.rank) != argument.shape.size() ||
        (array.rank > 0 && !array.shape))
      continue;
    layout.shape.assign(array.shape, array.shape + array.rank);
    layout.strides = argument.strides;
    layout.completeStrides();
    array.strides = layout.strides.data();
    array.data = nullptr;
    array.byteOffset = 0;
  }
  if (llvm::Error error = program.measure(planned).takeError())
    return error;
  return layouts;
}

static bool overlapsItself(const ArrayLayout &layout) {
  return runtime::Footprint{0, layout.getElementBytes(),
                            int64_t(layout.shape.size()), layout.shape.data(),
                            layout.strides.data()}
      .overlapsItself();
}

static StringRef findFault(const TcArray &array, const Argument &argument,
                           const ArrayLayout &copy) {
  if (array.deviceType != TC_DEVICE_CPU)
    return "is not in the host's memory";
  ArrayLayout layout = getLayout(array);
  if (layout.getElementCount() == 0)
    return {};
  if (!array.data)
    return "is null";
  if (argument.written && overlapsItself(layout))
    return "is written, but overlaps itself";
  // A device copy that overlaps itself cannot hold distinct elements.
  if (overlapsItself(copy))
    for (auto [size, given, wanted] :
         llvm::zip(layout.shape, layout.strides, argument.strides))
      if (size > 1 && wanted != TC_DYNAMIC && given != wanted)
        return "must have the function's strides, as they make it overlap "
               "itself";
  return {};
}

/// Copies between two host arrays of the same shape.
static void copyElements(const TcArray &from, const TcArray &to) {
  ArrayLayout layouts[] = {getLayout(from), getLayout(to)};
  if (layouts[0].getElementCount() == 0)
    return;
  int64_t bytes = layouts[0].getElementBytes(), length = 1, steps[] = {1, 1};
  std::vector<int64_t> rows[2];
  for (auto [layout, step, starts] : llvm::zip(layouts, steps, rows)) {
    if (!layout.shape.empty()) {
      length = layout.shape.pop_back_val();
      step = layout.strides.pop_back_val();
    }
    layout.walk([&list = starts](int64_t offset) { list.push_back(offset); });
  }
  const char *source = static_cast<char *>(from.data) + from.byteOffset;
  char *target = static_cast<char *>(to.data) + to.byteOffset;
  int64_t run = steps[0] == 1 && steps[1] == 1 ? length : 1;
  for (auto [read, written] : llvm::zip(rows[0], rows[1]))
    for (int64_t i = 0; i < length; i += run)
      std::memcpy(target + (written + i * steps[1]) * bytes,
                  source + (read + i * steps[0]) * bytes, run * bytes);
}

static llvm::Error runOn(runtime::Device &device, int ordinal,
                         runtime::Module &module, const Program &program,
                         ArrayRef<TcArray> given,
                         ArrayRef<ArrayLayout> layouts) {
  auto onDevice = DeviceArrays::allocate(device, ordinal, layouts);
  if (!onDevice)
    return onDevice.takeError();
  std::vector<HostArray> staged;
  for (auto [index, array] : llvm::enumerate(given)) {
    llvm::Expected<HostArray> copy = HostArray::create(layouts[index]);
    if (!copy)
      return copy.takeError();
    if (index < given.size() - program.getResultCount())
      copyElements(array, copy->describe());
    staged.push_back(std::move(*copy));
  }
  if (llvm::Error error = onDevice->upload(staged))
    return error;
  if (llvm::Error error = program.launch(device, module, onDevice->getArrays(),
                                         /*stream=*/nullptr))
    return error;
  for (auto [index, argument] : llvm::enumerate(program.getArguments())) {
    if (!argument.written)
      continue;
    if (llvm::Error error = onDevice->download(index, staged[index]))
      return error;
    copyElements(staged[index].describe(), given[index]);
  }
  return llvm::Error::success();
}

static llvm::Error run(CompiledFunction &function, ArrayRef<TcArray> given) {
  const Program &program = *function.program;
  auto layouts = planLayouts(program, given);
  if (!layouts)
    return layouts.takeError();
  for (auto [index, array, argument, copy] :
       llvm::enumerate(given, program.getArguments(), *layouts))
    if (StringRef fault = findFault(array, argument, copy); !fault.empty())
      return llvm::createStringError("argument " + Twine(index) + " " + fault);

  llvm::Expected<const DeviceChoice &> home = function.getHome();
  if (!home)
    return home.takeError();
  if (runtime::CudaDevice *gpu = home->gpu) {
    runtime::Module *module = nullptr;
    if (llvm::Error error = toError(function.getModule(*gpu, module)))
      return logFailure(std::move(error));
    return runOn(*gpu, home->ordinal, *module, program, given, *layouts);
  }
  auto &[mutex, device, module] = function.simulation;
  std::lock_guard lock(mutex);
  if (!module) {
    if (!home->whyNoGpu.empty())
      runtime::log(runtime::LogLevel::Warning,
                   "using the simulator, as there is no GPU: " +
                       home->whyNoGpu);
    const Chip &chip = program.getChip();
    device = std::make_unique<sim::Simulator>(sim::SimulatorOptions{
        chip.capability, program.getCard().smCount, chip.sharedBytesPerBlock});
    if (llvm::Error error = device->load(program.getKernels()).moveInto(module))
      return error;
  }
  return runOn(*device, /*ordinal=*/0, *module, program, given, *layouts);
}

TcError *tcFunctionRunOnHostArrays(TcFunction *function,
                                   const TcArray *arguments,
                                   size_t argumentCount) {
  CompiledFunction *compiled = CompiledFunction::get(function);
  return compiled ? toC(run(*compiled, {arguments, argumentCount}))
                  : refuseForeignFunction();
}

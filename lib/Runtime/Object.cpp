//===- Object.cpp - Functions that were compiled ahead of time ------------===//

#include "Runtime/Object.h"

#include "Runtime/Activity.h"
#include "Runtime/Function.h"

using namespace mlir::tensorcore::runtime;

/// The shared memory per block of the code's chip, for the chips that existed
/// in format 1.
static int64_t getChipSharedBytes(const ObjectCode &code) {
  constexpr std::pair<int64_t, int64_t> kKiBFromCapability[] = {
      {120, 99}, {90, 227}, {89, 99}, {87, 163},
      {86, 99},  {80, 163}, {75, 64}, {70, 96}};
  for (auto [capability, kib] : kKiBFromCapability)
    if (code.minCapability >= capability)
      return kib << 10;
  return 48 << 10;
}

namespace {
class ObjectFunction : public TcFunction {
public:
  explicit ObjectFunction(const TcObject &object) : object(object) {
    name = object.name;
    explanation = object.explanation;
    resultCount = object.resultCount;
    for (int64_t index = 0; index < object.argumentCount; ++index) {
      const ObjectArgument &x = object.arguments[index];
      TcElementType type{uint8_t(x.typeCode), uint8_t(x.typeBits), 1};
      parameters.push_back({{nullptr, x.scalar ? TC_DEVICE_CPU : TC_DEVICE_CUDA,
                             0, int32_t(x.rank), type, x.shape, x.strides, 0},
                            {x.order, x.alignment},
                            x.written != 0});
    }
    for (int64_t index = 0; index < object.codeCount; ++index)
      sharedBytes.push_back(object.format > 1
                                ? object.sharedBytes[index]
                                : findSharedBytes(object.codes[index]));
  }

  HostFunction *getHost(const CudaDevice *device) const override {
    const ObjectCode *code = device ? findCode(device->getInfo()) : nullptr;
    return (code ? code : object.codes)->host;
  }

private:
  /// Format 1 does not say how much shared memory a code takes. With static
  /// sizes, measuring a call finds out. Otherwise the chip's limit is assumed.
  int64_t findSharedBytes(const ObjectCode &code) const {
    int64_t zero = 0;
    std::vector<TcArray> arrays;
    for (const Parameter &parameter : parameters) {
      arrays.push_back(parameter.array);
      if (parameter.array.deviceType == TC_DEVICE_CPU)
        arrays.back().data = &zero;
    }
    Query query{arrays.data(), arrays.size(), resultCount,
                /*resultsGiven=*/true};
    Measurement found;
    return measure(code.host, query, found).failed() ? getChipSharedBytes(code)
                                                     : found.sharedBytes;
  }

  /// Finds the first code that runs on the GPU and fits its shared memory. If
  /// none is sure to fit, returns the first that runs, as the kernels that a
  /// call picks may still fit.
  const ObjectCode *findCode(const DeviceInfo &info) const {
    const ObjectCode *first = nullptr;
    for (int64_t index = 0; index < object.codeCount; ++index) {
      const ObjectCode &code = object.codes[index];
      if (info.capability < code.minCapability ||
          info.capability > code.maxCapability)
        continue;
      if (sharedBytes[index] <= info.sharedBytesPerBlock)
        return &code;
      first = first ? first : &code;
    }
    return first;
  }

  Status load(CudaDevice &device, std::unique_ptr<Module> &module) override {
    const ObjectCode *code = findCode(device.getInfo());
    if (!code) {
      std::string chips = object.codes->chip;
      for (int64_t index = 1; index < object.codeCount; ++index)
        chips.append(", ").append(object.codes[index].chip);
      return device.refuseChips(chips);
    }
    std::vector<std::string> kernels(code->kernels,
                                     code->kernels + code->kernelCount);
    if (code->cubin && code->minCapability == device.getInfo().capability) {
      Status loaded = device.load(code->cubin, kernels, module);
      if (!loaded.failed())
        return loaded;
      log(LogLevel::Warning, "note: using the driver's JIT instead of the "
                             "cubin: " +
                                 loaded.getMessage());
    }
    TENSORCORE_TRY(requirePTXVersion(
        int(code->ptxVersion), "these kernels on " + std::string(code->chip)));
    return device.load(code->ptx, kernels, module);
  }

  const TcObject &object;
  /// The max shared memory per block of each code.
  std::vector<int64_t> sharedBytes;
};
} // namespace

TcError *tcFunctionLoad(const TcObject *object, TcFunction **function) {
  *function = nullptr;
  if (object->format < 1 || object->format > kObjectFormat)
    return new TcError{"the object has format " +
                       std::to_string(object->format) +
                       ", which needs a later runtime than " + tcGetVersion()};
  *function = new ObjectFunction(*object);
  return nullptr;
}

//===- Devices.cpp - What the GPUs can do, through the C API --------------===//

#include "Bench/Benchmark.h"
#include "CAPI/CompiledFunction.h"

using namespace mlir::tensorcore;

namespace {
struct Description {
  explicit Description(const runtime::DeviceInfo &info);

  TcDevice device = {};
  std::vector<TcTensorCoreType> types;
};
} // namespace

Description::Description(const runtime::DeviceInfo &info) {
  device.name = info.name.c_str();
  device.capability = info.capability;
  device.smCount = info.smCount;
  device.sharedBytesPerBlock = info.sharedBytesPerBlock;
  device.l2Bytes = info.l2Bytes;
  device.memoryBytes = info.memoryBytes;
  device.hertz = info.hertz;
  device.memoryBytesPerSecond = info.memoryBytesPerSecond;
  llvm::Expected<const Chip &> chip = findChipForDevice(info.capability);
  if (!chip) {
    llvm::consumeError(chip.takeError());
    return;
  }
  device.chip = chip->name.data();
  device.sparsity = hasSparseInstructions(*chip);
  for (const Mma *instruction : getTensorCoreInstructions(*chip))
    types.push_back({getName(instruction->multiply).data(),
                     getName(instruction->accumulate).data(),
                     getPeakFlops(info, *chip, *instruction)});
  device.types = types.data();
  device.typeCount = types.size();
}

int32_t tcGetDeviceCount(void) {
  int version = 0, count = 0;
  return runtime::queryDriver(version, count).failed() ? 0 : count;
}

TcError *tcGetDevice(int32_t ordinal, const TcDevice **device) {
  *device = nullptr;
  runtime::CudaDevice *gpu = nullptr;
  if (TcError *error = runtime::toC(runtime::CudaDevice::get(ordinal, gpu)))
    return error;
  static std::mutex mutex;
  static auto *known = new std::map<int32_t, Description>;
  std::lock_guard lock(mutex);
  *device = &known->try_emplace(ordinal, gpu->getInfo()).first->second.device;
  return nullptr;
}

//===- DeviceArrays.cpp - A call's arguments on a device ------------------===//

#include "tensorcore/Check/DeviceArrays.h"

using namespace mlir;
using namespace mlir::tensorcore;

llvm::Expected<DeviceArrays>
DeviceArrays::allocate(runtime::Device &device, int ordinal,
                       ArrayRef<Argument> arguments) {
  DeviceArrays result(device);
  for (auto [index, argument] : llvm::enumerate(arguments)) {
    void *data = nullptr;
    runtime::Status status = device.allocate(getSpanBytes(argument), data);
    if (status.failed())
      return llvm::createStringError(
          "no device memory for argument " + Twine(index) + ", " +
          formatArrayType(argument) + ": " + status.getMessage());
    result.memory.emplace_back(data, Release{&device});
    result.arrays.push_back(
        {data, TC_DEVICE_CUDA, ordinal, int32_t(argument.shape.size()),
         argument.type, argument.shape.data(), argument.strides.data(), 0});
  }
  return result;
}

llvm::Error DeviceArrays::upload(ArrayRef<HostArray> from) {
  for (auto [array, host] : llvm::zip_equal(arrays, from))
    if (llvm::Error error = toError(device->copyToDevice(
            array.data, host.getBytes().data(), host.getBytes().size())))
      return error;
  return llvm::Error::success();
}

llvm::Error DeviceArrays::download(size_t index, HostArray &to) const {
  return toError(device->copyToHost(to.getBytes().data(), arrays[index].data,
                                    to.getBytes().size()));
}

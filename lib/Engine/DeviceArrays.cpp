//===- DeviceArrays.cpp - A call's arguments on a device ------------------===//

#include "Engine/DeviceArrays.h"
#include "Engine/Program.h"

using namespace mlir;
using namespace mlir::tensorcore;

llvm::Expected<DeviceArrays>
DeviceArrays::allocate(runtime::Device &device, int ordinal,
                       ArrayRef<ArrayLayout> layouts) {
  DeviceArrays result(device);
  for (auto [index, layout] : llvm::enumerate(layouts)) {
    void *data = nullptr;
    if (!layout.scalar && layout.getBufferBytes() > 0) {
      runtime::Status status = device.allocate(layout.getBufferBytes(), data);
      if (status.failed())
        return llvm::createStringError("no device memory for argument " +
                                       Twine(index) + ", " + layout.format() +
                                       ": " + status.getMessage());
      result.memory.emplace_back(data, Release{&device});
    }
    result.arrays.push_back(layout.describe(data, TC_DEVICE_CUDA, ordinal));
  }
  return result;
}

llvm::Error DeviceArrays::upload(ArrayRef<HostArray> from) {
  for (auto [array, host] : llvm::zip_equal(arrays, from)) {
    if (host.getLayout().scalar)
      array = host.describe();
    else if (array.data)
      if (llvm::Error error = toError(device->copyToDevice(
              array.data, host.getBytes().data(), host.getBytes().size())))
        return error;
  }
  return llvm::Error::success();
}

static llvm::Error copyToHost(runtime::Device &device, MutableArrayRef<char> to,
                              const void *from, int32_t deviceType) {
  if (deviceType == TC_DEVICE_CUDA && !to.empty())
    return toError(device.copyToHost(to.data(), from, to.size()));
  std::copy_n(static_cast<const char *>(from), to.size(), to.data());
  return llvm::Error::success();
}

llvm::Error DeviceArrays::download(size_t index, HostArray &to) const {
  return copyToHost(*device, to.getBytes(), arrays[index].data,
                    arrays[index].deviceType);
}

ArrayLayout tensorcore::getLayout(const TcArray &array) {
  ArrayLayout layout{array.type, {array.shape, array.shape + array.rank}, {}};
  if (array.strides) {
    layout.strides.assign(array.strides, array.strides + array.rank);
  } else {
    layout.strides.assign(array.rank, TC_DYNAMIC);
    layout.completeStrides();
  }
  return layout;
}

llvm::Expected<HostArray> tensorcore::download(runtime::Device &device,
                                               const TcArray &array,
                                               const ArrayLayout &layout) {
  llvm::Expected<HostArray> copy = HostArray::create(layout);
  if (!copy)
    return copy;
  int64_t lowest = layout.getSpan().first * layout.getElementBytes();
  if (llvm::Error error = copyToHost(
          device, copy->getBytes().drop_front(layout.getLeadBytes() + lowest),
          static_cast<char *>(array.data) + array.byteOffset + lowest,
          array.deviceType))
    return error;
  return copy;
}

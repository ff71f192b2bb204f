//===- DeviceArrays.h - A call's arguments on a device --------------------===//

#ifndef TENSORCORE_CHECK_DEVICEARRAYS_H
#define TENSORCORE_CHECK_DEVICEARRAYS_H

#include "tensorcore/Check/HostArray.h"

namespace mlir::tensorcore {

class DeviceArrays {
public:
  /// `arguments` must outlive the result. `ordinal` is the device's number.
  static llvm::Expected<DeviceArrays>
  allocate(runtime::Device &device, int ordinal, ArrayRef<Argument> arguments);

  /// Copies take whole spans, gaps included.
  llvm::Error upload(ArrayRef<HostArray> from);
  llvm::Error download(size_t index, HostArray &to) const;

  ArrayRef<TcArray> getArrays() const { return arrays; }

private:
  struct Release {
    runtime::Device *device;
    void operator()(void *memory) const { device->release(memory); }
  };

  explicit DeviceArrays(runtime::Device &device) : device(&device) {}

  runtime::Device *device;
  SmallVector<std::unique_ptr<void, Release>> memory;
  SmallVector<TcArray> arrays;
};

} // namespace mlir::tensorcore

#endif // TENSORCORE_CHECK_DEVICEARRAYS_H

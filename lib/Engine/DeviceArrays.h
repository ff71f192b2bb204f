//===- DeviceArrays.h - A call's arguments on a device --------------------===//

#ifndef TENSORCORE_ENGINE_DEVICEARRAYS_H
#define TENSORCORE_ENGINE_DEVICEARRAYS_H

#include "Arrays/HostArray.h"
#include "Runtime/Device.h"

namespace mlir::tensorcore {

class DeviceArrays {
public:
  /// `layouts` must outlive the result. `ordinal` is the device's number.
  static llvm::Expected<DeviceArrays>
  allocate(runtime::Device &device, int ordinal, ArrayRef<ArrayLayout> layouts);

  DeviceArrays(DeviceArrays &&) = default;
  DeviceArrays &operator=(DeviceArrays &&) = default;

  /// Copies take whole buffers, gaps included. Scalars stay where they are, so
  /// `from` must outlive the calls.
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

/// The layout of an array, with nothing around it.
ArrayLayout getLayout(const TcArray &array);

/// A copy of any array, or of a scalar.
llvm::Expected<HostArray> download(runtime::Device &device,
                                   const TcArray &array);

/// The same, where `layout` differs from the array's only in what is around it.
llvm::Expected<HostArray> download(runtime::Device &device,
                                   const TcArray &array,
                                   const ArrayLayout &layout);

} // namespace mlir::tensorcore

#endif // TENSORCORE_ENGINE_DEVICEARRAYS_H

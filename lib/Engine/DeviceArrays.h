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

  /// Uploads and downloads copy whole buffers, gaps included. Scalars stay on
  /// the host, so `from` must outlive the calls.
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

/// The layout of an array, with no skew and no margin.
ArrayLayout getLayout(const TcArray &array);

/// Copies an array or a scalar to the host in `layout`, which may differ from
/// the array's own layout only in its skew and margin.
llvm::Expected<HostArray> download(runtime::Device &device,
                                   const TcArray &array,
                                   const ArrayLayout &layout);

} // namespace mlir::tensorcore

#endif // TENSORCORE_ENGINE_DEVICEARRAYS_H

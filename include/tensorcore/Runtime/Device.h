//===- Device.h - What kernels run on -------------------------------------===//

#ifndef TENSORCORE_RUNTIME_DEVICE_H
#define TENSORCORE_RUNTIME_DEVICE_H

#include "tensorcore/Runtime/Status.h"

#include <array>
#include <cstddef>
#include <cstdint>

namespace mlir::tensorcore::runtime {

struct DeviceInfo {
  std::string name;
  /// Compute capability times ten.
  int capability = 0;
  int64_t smCount = 0;
  int64_t sharedBytesPerBlock = 0;
  int64_t l2Bytes = 0;
  int64_t memoryBytes = 0;
  /// The highest clock of the SMs, and the memory's nominal rate.
  double hertz = 0;
  double memoryBytesPerSecond = 0;
};

/// The arguments of `cuTensorMapEncodeTiled`, the innermost dimension first.
/// Loads fill what is out of bounds with zeros.
struct TensorMapSpec {
  static constexpr int kMaxRank = 5;

  void *base;
  int elementBytes;
  int rank;
  std::array<uint64_t, kMaxRank> sizes;
  /// In bytes, of dimension 1 onwards.
  std::array<uint64_t, kMaxRank - 1> strides;
  std::array<uint32_t, kMaxRank> box;
  /// 32, 64 or 128 bytes, or 16 for none.
  int swizzle;
};

/// An encoded tensor map. Only the device that made it knows what is inside.
struct alignas(64) TensorMap {
  std::array<std::byte, 128> bytes;
};

/// How a kernel is launched. Host functions hold these as constants, so the
/// layout is fixed. Blocks, grids and clusters have one dimension.
struct KernelInfo {
  const char *name;
  int32_t threads;
  int32_t clusterSize;
  int32_t sharedBytes;
  /// Nonzero if it may start before the kernel ahead of it has ended.
  int32_t dependentLaunch;
};

/// Kernels that are loaded on a device.
class Module {
public:
  virtual ~Module() = default;

  /// Launches as many whole clusters as the device holds at once, up to
  /// `maxBlocks` blocks: kernels are persistent. `parameters` points to each
  /// parameter's value.
  virtual Status launch(const KernelInfo &kernel, int64_t maxBlocks,
                        void **parameters, void *stream) = 0;
};

class Device {
public:
  virtual ~Device() = default;

  virtual const DeviceInfo &getInfo() const = 0;

  /// The memory is aligned to 256 bytes.
  virtual Status allocate(size_t bytes, void *&memory) = 0;
  virtual void release(void *memory) = 0;

  /// Copies wait for the launches on the default stream, and report any fault
  /// of theirs.
  virtual Status copyToDevice(void *to, const void *from, size_t bytes) = 0;
  virtual Status copyToHost(void *to, const void *from, size_t bytes) = 0;

  virtual Status encodeTensorMap(const TensorMapSpec &spec, TensorMap &map) = 0;
};

} // namespace mlir::tensorcore::runtime

#endif // TENSORCORE_RUNTIME_DEVICE_H

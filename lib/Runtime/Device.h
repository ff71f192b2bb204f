//===- Device.h - What kernels run on -------------------------------------===//

#ifndef TENSORCORE_RUNTIME_DEVICE_H
#define TENSORCORE_RUNTIME_DEVICE_H

#include "Runtime/Status.h"

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

namespace mlir::tensorcore::runtime {

struct DeviceInfo {
  std::string name;
  /// Compute capability times ten.
  int capability = 0;
  int64_t smCount = 0;
  int64_t sharedBytesPerBlock = 0;
  int64_t l2Bytes = 0;
  int64_t memoryBytes = 0;
  /// The max SM clock, and the nominal memory bandwidth.
  double hertz = 0;
  double memoryBytesPerSecond = 0;
};

/// The pixels that im2col visits along one axis. It starts at the corner
/// `lower`, advances by `stride`, and ends at the last pixel plus the corner
/// `upper`.
struct PixelWalk {
  int lower, upper, stride;
};

/// The arguments of `cuTensorMapEncodeTiled` or `cuTensorMapEncodeIm2col`, the
/// innermost dimension first. Loads fill what is out of bounds with zeros.
struct TensorMapSpec {
  static constexpr int kMaxRank = 5;

  void *base;
  int elementBytes;
  int rank;
  std::array<uint64_t, kMaxRank> sizes;
  /// The strides in bytes, from dimension 1 on.
  std::array<uint64_t, kMaxRank - 1> strides;
  std::array<uint32_t, kMaxRank> box;
  /// The swizzle width: 32, 64 or 128 bytes, or 16 for none.
  int swizzle;
  /// In im2col mode, `box` has only channels and pixels, and `walks` describes
  /// dimensions 1 to `rank - 2`.
  bool im2col = false;
  std::array<PixelWalk, kMaxRank - 2> walks = {};
  /// Whether loads round f32 elements to TF32, to nearest even.
  bool roundsToTF32 = false;
};

/// An encoded tensor map. Only the device that made it knows what is inside.
struct alignas(64) TensorMap {
  std::array<std::byte, 128> bytes;
};

/// How a kernel is launched. Host functions embed this struct as a constant, so
/// its layout is fixed. Blocks, grids and clusters have one dimension.
struct KernelInfo {
  const char *name;
  int32_t threads;
  int32_t clusterSize;
  int32_t sharedBytes;
  /// Nonzero for programmatic dependent launch: the kernel may start before the
  /// previous one has ended.
  int32_t dependentLaunch;
  /// Nonzero if the kernel does all its work with any number of clusters.
  int32_t persistent = 1;
};

/// A constant array of a host function: `data`, repeated `repeats` times.
struct Constant {
  const void *data;
  int64_t bytes, repeats;
};

class Device;

/// Collects the launches of one call, in order to enqueue them together.
class LaunchBatch {
public:
  virtual ~LaunchBatch() = default;

  /// Takes what `Module::launch` takes. Each character of `parameterBytes` is
  /// the size of one parameter.
  virtual Status add(const KernelInfo &kernel, int64_t blocks,
                     void **parameters, const char *parameterBytes) = 0;

  virtual Status submit(void *stream) = 0;
};

/// Kernels and constants that are loaded on a device, which must outlive them.
class Module {
public:
  explicit Module(Device &device) : device(device) {}
  virtual ~Module();

  /// Launches `blocks` blocks. A persistent kernel gets no more clusters than
  /// can be resident at once. `parameters` points to each parameter's value.
  virtual Status launch(const KernelInfo &kernel, int64_t blocks,
                        void **parameters, void *stream) = 0;

  /// Returns null unless a batch may cost the host less than single launches.
  virtual std::unique_ptr<LaunchBatch> startBatch() { return nullptr; }

  /// Does the setup of the kernel's first launch in advance.
  virtual Status prepare(const KernelInfo &kernel) { return {}; }

  /// The number of blocks that `launch` starts for these arguments.
  virtual int64_t getGrid(const KernelInfo &kernel, int64_t blocks) {
    return blocks;
  }

  /// Gets the device's copy of `constant`, which is uploaded on first use.
  Status getConstant(const Constant &constant, void *&memory);

private:
  Device &device;
  std::mutex constantsMutex;
  /// The key includes the repeat count, as splats of different sizes share
  /// their data.
  std::map<std::pair<const void *, int64_t>, void *> constants;
};

/// Launches that were captured, to be timed.
class Graph {
public:
  /// Enqueues the launches on `stream`. Calling `mark` records a timestamp
  /// between them.
  using Enqueue =
      std::function<Status(void *stream, const std::function<Status()> &mark)>;

  virtual ~Graph() = default;

  /// Measures the total time of `count` replays, after one untimed replay.
  virtual Status replay(int64_t count, double &seconds) = 0;

  /// Gets the time of each mark in the last replay, relative to the first mark.
  virtual Status readMarks(std::vector<double> &seconds) = 0;
};

class Device {
public:
  virtual ~Device() = default;

  virtual const DeviceInfo &getInfo() const = 0;

  /// The memory is aligned to 256 bytes.
  virtual Status allocate(size_t bytes, void *&memory) = 0;
  virtual void release(void *memory) = 0;

  /// Copies wait for the launches on the default stream, and report their
  /// faults.
  virtual Status copyToDevice(void *to, const void *from, size_t bytes) = 0;
  virtual Status copyToHost(void *to, const void *from, size_t bytes) = 0;

  /// Copies to the host after the launches on `stream`, which must not be
  /// capturing a graph.
  virtual Status fetch(void *to, const void *from, size_t bytes, void *stream) {
    return copyToHost(to, from, bytes);
  }

  /// Fills new memory for every stream to read. It waits for no launch, and
  /// harms no graph capture.
  virtual Status initialize(void *to, const void *from, size_t bytes) {
    return copyToDevice(to, from, bytes);
  }

  /// Runs `enqueue` with a workspace that stays reserved for as long as its
  /// work on `stream` may run. This waits for no launch, and harms no graph
  /// capture.
  virtual Status
  withWorkspace(size_t bytes, void *stream,
                const std::function<Status(void *memory)> &enqueue);

  /// Allocates a word of host memory that kernels can write. It starts as 0,
  /// and is never freed.
  virtual Status allocateFlag(int64_t *&flag) {
    return Status("the device cannot write the host's memory");
  }

  /// Whether a launch runs at once and faults outside allocations. Each
  /// temporary then gets its own allocation, so that overruns are caught.
  virtual bool checksAccesses() const { return false; }

  virtual Status encodeTensorMap(const TensorMapSpec &spec, TensorMap &map) = 0;

  virtual Status capture(const Graph::Enqueue &enqueue,
                         std::unique_ptr<Graph> &graph) {
    return Status("the device keeps no time");
  }

  /// Reads the energy counter, which advances in coarse steps. Any thread may
  /// call this, even during a replay.
  virtual Status readEnergy(double &joules) {
    return Status("the device has no energy counter");
  }
};

} // namespace mlir::tensorcore::runtime

#endif // TENSORCORE_RUNTIME_DEVICE_H

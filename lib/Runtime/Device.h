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
  /// The highest clock of the SMs, and the memory's nominal rate.
  double hertz = 0;
  double memoryBytesPerSecond = 0;
};

/// The pixels that im2col visits along one axis: from `lower`, by `stride`, up
/// to `upper` after the last.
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
  /// In bytes, of dimension 1 onwards.
  std::array<uint64_t, kMaxRank - 1> strides;
  std::array<uint32_t, kMaxRank> box;
  /// 32, 64 or 128 bytes, or 16 for none.
  int swizzle;
  /// With im2col a box is only channels and pixels, and dimensions 1 to
  /// `rank - 2` have a walk each.
  bool im2col = false;
  std::array<PixelWalk, kMaxRank - 2> walks = {};
  /// Whether loads round f32 elements to TF32, to nearest even.
  bool roundsToTF32 = false;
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
  /// Nonzero if any number of clusters does all the work.
  int32_t persistent = 1;
};

/// An array that a host function holds: `data`, `repeats` times over.
struct Constant {
  const void *data;
  int64_t bytes, repeats;
};

class Device;

/// Kernels and constants that are loaded on a device, which must outlive them.
class Module {
public:
  explicit Module(Device &device) : device(device) {}
  virtual ~Module();

  /// Launches `blocks` blocks, but of a persistent kernel no more clusters than
  /// the device holds at once. `parameters` points to each parameter's value.
  virtual Status launch(const KernelInfo &kernel, int64_t blocks,
                        void **parameters, void *stream) = 0;

  /// Does what the kernel's first launch would have to.
  virtual Status prepare(const KernelInfo &kernel) { return {}; }

  /// How many blocks such a launch starts.
  virtual int64_t getGrid(const KernelInfo &kernel, int64_t blocks) {
    return blocks;
  }

  /// The device's copy of `constant`, which is made when first asked for.
  Status getConstant(const Constant &constant, void *&memory);

private:
  Device &device;
  std::mutex constantsMutex;
  /// Splats of different sizes share their data.
  std::map<std::pair<const void *, int64_t>, void *> constants;
};

/// Launches that were captured, to be timed.
class Graph {
public:
  /// Puts the launches on `stream`. `mark` notes the time at a place among
  /// them.
  using Enqueue =
      std::function<Status(void *stream, const std::function<Status()> &mark)>;

  virtual ~Graph() = default;

  /// Gives the time of `count` replays together, behind an untimed one.
  virtual Status replay(int64_t count, double &seconds) = 0;

  /// When the last replay passed each mark, counted from the first.
  virtual Status readMarks(std::vector<double> &seconds) = 0;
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

  /// Waits for the launches on `stream`, which must not be capturing a graph.
  virtual Status fetch(void *to, const void *from, size_t bytes, void *stream) {
    return copyToHost(to, from, bytes);
  }

  /// Fills new memory for every stream to read. It waits for no launch, and
  /// harms no graph capture.
  virtual Status initialize(void *to, const void *from, size_t bytes) {
    return copyToDevice(to, from, bytes);
  }

  /// Runs `enqueue` with memory that is its own for as long as what it puts on
  /// `stream` may run. It waits for no launch, and harms no graph capture.
  virtual Status
  withWorkspace(size_t bytes, void *stream,
                const std::function<Status(void *memory)> &enqueue);

  /// A word of the host's memory that kernels can write. It starts as 0, and is
  /// never freed.
  virtual Status allocateFlag(int64_t *&flag) {
    return Status("the device cannot write the host's memory");
  }

  /// Whether a launch runs at once and faults outside allocations. Each
  /// temporary is then better off with an allocation of its own.
  virtual bool checksAccesses() const { return false; }

  virtual Status encodeTensorMap(const TensorMapSpec &spec, TensorMap &map) = 0;

  virtual Status capture(const Graph::Enqueue &enqueue,
                         std::unique_ptr<Graph> &graph) {
    return Status("the device keeps no time");
  }

  /// Reads a counter that moves in steps. Any thread may, during a replay.
  virtual Status readEnergy(double &joules) {
    return Status("the device has no energy counter");
  }
};

} // namespace mlir::tensorcore::runtime

#endif // TENSORCORE_RUNTIME_DEVICE_H

//===- Cuda.h - NVIDIA GPUs -----------------------------------------------===//
//
// The driver is loaded on first use, so a process can start without a driver.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_RUNTIME_CUDA_H
#define TENSORCORE_RUNTIME_CUDA_H

#include "Runtime/Failures.h"

#include <set>

namespace mlir::tensorcore::runtime {

/// Gets the newest CUDA version that the driver supports, as 1000 * major + 10
/// * minor, and the number of GPUs. Fails, with the cause, if there is none.
Status queryDriver(int &version, int &deviceCount);

/// "12.8" for 12080.
std::string formatCudaVersion(int version);

/// Fails unless the driver accepts the PTX version that `chip` needs.
/// `ptxVersion` is 80 for PTX 8.0.
Status requirePTXVersion(int ptxVersion, const std::string &chip);

/// Finds the GPU on which device memory or managed memory was allocated.
Status findOrdinal(const void *address, int &ordinal);

class CudaWorkspaces;

/// A GPU together with one context that owns modules and memory: either the
/// primary context, which green contexts share, or a context that a caller
/// created.
class CudaDevice : public Device {
public:
  /// Gets the device for a GPU's primary context. Devices live as long as the
  /// process.
  static Status get(int ordinal, CudaDevice *&device);

  /// The devices that `get` has returned, and those of callers' live contexts.
  static std::vector<CudaDevice *> getUsed();

  ~CudaDevice() override;

  /// Loads a cubin, or has the driver compile PTX. The `kernels` are loaded
  /// eagerly, as lazy loading at a launch might wait for the GPU.
  Status load(const void *image, const std::vector<std::string> &kernels,
              std::unique_ptr<Module> &module);

  /// The error for kernels that were compiled only for other `chips`.
  Status refuseChips(const std::string &chips) const;

  /// Reserves memory, so that `withWorkspace` allocates nothing for up to
  /// `bytes` on `stream` or in the next capture.
  Status reserveWorkspace(size_t bytes, void *stream);

  /// Frees cached workspaces, and the resources of destroyed graphs.
  Status trim();

  /// Unloads the modules whose last owners were graphs that have been
  /// destroyed.
  void unloadRetired();

  /// Waits for the launches on `stream`, or for all in the context.
  Status wait(void *stream);
  Status waitForAll();

  /// The failure record that asynchronous calls share.
  Failures &getFailures() { return failures; }
  /// Returns and clears a recorded failure, without waiting for any launch.
  Status pollFailures();

  /// Gets the context, which is created on first use, since it takes time and
  /// memory. Fails if a caller's context has been destroyed.
  Status getContext(void *&result);

  /// Gets the context to make current for work on a stream. The result is null
  /// within a `CudaCaller`, whose context is already current.
  Status getStreamContext(void *&result);

  const DeviceInfo &getInfo() const override { return info; }
  Status allocate(size_t bytes, void *&memory) override;
  void release(void *memory) override;
  Status copyToDevice(void *to, const void *from, size_t bytes) override;
  Status copyToHost(void *to, const void *from, size_t bytes) override;
  Status fetch(void *to, const void *from, size_t bytes, void *stream) override;
  Status initialize(void *to, const void *from, size_t bytes) override;
  Status withWorkspace(size_t bytes, void *stream,
                       const std::function<Status(void *)> &enqueue) override;
  Status allocateFlag(int64_t *&flag) override;
  Status encodeTensorMap(const TensorMapSpec &spec, TensorMap &map) override;
  Status capture(const Graph::Enqueue &enqueue,
                 std::unique_ptr<Graph> &graph) override;
  Status readEnergy(double &joules) override;

private:
  friend class CudaCaller;

  explicit CudaDevice(int ordinal);
  Status describe();

  /// The primary context, or null if the process has not made it.
  void *findPrimaryContext();
  /// Gets the device for the caller's context `own`, which must be current and
  /// be neither a primary nor a green context.
  Status getForContext(void *own, CudaDevice *&device);
  bool isAlive() const;

  template <typename Body>
  Status inContext(const char *action, Body body);
  template <typename Body>
  Status onStream(const char *action, Body body);

  int ordinal;
  std::mutex contextMutex;
  std::atomic<void *> context = nullptr;
  /// A small allocation in a caller's context, and its unique ID. It is freed
  /// with the context, which lets `isAlive` keep a destroyed context's handle
  /// from reaching the driver.
  void *sentinel = nullptr;
  uint64_t sentinelId = 0;
  DeviceInfo info;
  std::unique_ptr<CudaWorkspaces> workspaces;
  Failures failures{*this, /*polled=*/true};

  /// The driver's own thread takes this mutex, so it must not be held during a
  /// driver call.
  std::mutex retiredMutex;
  std::set<std::shared_ptr<Module>> retired;
};

/// Makes the context of a caller's stream current for a scope. A default stream
/// belongs to the thread's current context if that is on the GPU, and otherwise
/// to the primary context.
class CudaCaller {
public:
  CudaCaller() = default;
  CudaCaller(const CudaCaller &) = delete;
  ~CudaCaller();

  Status enter(CudaDevice &gpu, void *stream);

  /// This thread's innermost `CudaCaller` if it is on `device`, or else null.
  static const CudaCaller *find(const Device &device);

  /// The device that owns the modules and the memory of the stream's context.
  CudaDevice &getDevice() const { return *device; }
  /// The context's SM count. A green context has only some of the GPU's SMs.
  int64_t getSMCount() const { return smCount; }
  /// Whether the context is the GPU's primary one.
  bool isPrimary() const { return primary; }
  /// A unique ID of the current graph capture, or 0 outside a capture.
  uint64_t getCapture() const { return capture; }

  /// Keeps `module` for as long as the graph that is being captured may run.
  Status keepForGraph(std::shared_ptr<Module> module) const;

private:
  Status adopt(CudaDevice &gpu, void *context, void *stream);

  CudaDevice *device = nullptr;
  int64_t smCount = 0;
  uint64_t capture = 0;
  void *graph = nullptr;
  bool primary = false, pushed = false, entered = false;
  const CudaCaller *outer = nullptr;
};

} // namespace mlir::tensorcore::runtime

#endif // TENSORCORE_RUNTIME_CUDA_H

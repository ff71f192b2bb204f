//===- Cuda.h - NVIDIA GPUs -----------------------------------------------===//
//
// The driver is loaded on first use, so everything starts without one.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_RUNTIME_CUDA_H
#define TENSORCORE_RUNTIME_CUDA_H

#include "Runtime/Failures.h"

#include <functional>
#include <memory>
#include <mutex>
#include <set>
#include <vector>

namespace mlir::tensorcore::runtime {

/// The newest CUDA version that the driver supports, as 1000 * major + 10 *
/// minor, and the number of GPUs. Fails, with the cause, if there is none.
Status queryDriver(int &version, int &deviceCount);

/// "12.8" for 12080.
std::string formatCudaVersion(int version);

/// Fails unless the driver reads `chip`'s PTX version, which is times ten.
Status requirePTXVersion(int ptxVersion, const std::string &chip);

/// The GPU on which device memory or managed memory was allocated.
Status findOrdinal(const void *address, int &ordinal);

class CudaWorkspaces;

/// A GPU, through one context that owns modules and memory. That is the primary
/// context, which its green contexts share, or else one that a caller made.
class CudaDevice : public Device {
public:
  /// Through the primary context. Devices live as long as the process.
  static Status get(int ordinal, CudaDevice *&device);

  /// Those that `get` has given, and those of callers' contexts that are alive.
  static std::vector<CudaDevice *> getUsed();

  ~CudaDevice() override;

  /// Loads a cubin, or has the driver compile PTX. The driver would put off
  /// loading each of the `kernels` until its launch, and might then wait for
  /// the GPU.
  Status load(const void *image, const std::vector<std::string> &kernels,
              std::unique_ptr<Module> &module);

  /// The failure to load kernels that are for other chips.
  Status refuseChips(const std::string &chips) const;

  /// Sets memory aside, so that `withWorkspace` takes no more for up to `bytes`
  /// on `stream`, or in the next capture.
  Status reserveWorkspace(size_t bytes, void *stream);

  /// Frees what is kept for later workspaces, and what graphs have left.
  Status trim();

  /// Unloads the modules that only graphs had kept, which are now gone.
  void unloadRetired();

  /// Waits for the launches on `stream`, or for all in the context.
  Status wait(void *stream);
  Status waitForAll();

  /// Of the calls that do not wait.
  Failures &getFailures() { return failures; }
  /// Takes one that has been recorded, and waits for no launch.
  Status pollFailures();

  /// The context is made on first need, since it takes time and memory. Fails
  /// if a caller's context has been destroyed.
  Status getContext(void *&result);

  /// The context to make current for work on a stream. It is null within a
  /// `CudaCaller`, whose context is current already.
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
  /// This GPU through `own`, which is current and no primary or green context.
  Status getGuest(void *own, CudaDevice *&guest);
  bool isAlive() const;

  template <typename Body>
  Status inContext(const char *action, Body body);
  template <typename Body>
  Status onStream(const char *action, Body body);

  int ordinal;
  std::mutex contextMutex;
  std::atomic<void *> context = nullptr;
  /// An allocation that ends with a caller's context, and its unique ID. The
  /// handle of a context that was destroyed must not reach the driver.
  void *witness = nullptr;
  uint64_t witnessId = 0;
  DeviceInfo info;
  std::unique_ptr<CudaWorkspaces> workspaces;
  Failures failures{*this, /*polled=*/true};

  /// Never held in a call to the driver, whose own thread takes it.
  std::mutex retiredMutex;
  std::set<std::shared_ptr<Module>> retired;
};

/// Makes the context of a caller's stream current for a scope. A default stream
/// is that of the thread's context if that is on the GPU, or else the
/// primary's.
class CudaCaller {
public:
  CudaCaller() = default;
  CudaCaller(const CudaCaller &) = delete;
  ~CudaCaller();

  Status enter(CudaDevice &gpu, void *stream);

  /// This thread's innermost one, if that is on `device`.
  static const CudaCaller *find(const Device &device);

  /// What owns the modules and the memory of that context.
  CudaDevice &getDevice() const { return *device; }
  /// A green context has only some of the GPU's.
  int64_t getSMCount() const { return smCount; }
  /// Differs from one graph capture to the next, and is 0 outside them.
  uint64_t getCapture() const { return capture; }

  /// Keeps `module` for as long as the graph that is being captured may run.
  Status keepForGraph(std::shared_ptr<Module> module) const;

private:
  Status adopt(CudaDevice &gpu, void *context, void *stream);

  CudaDevice *device = nullptr;
  int64_t smCount = 0;
  uint64_t capture = 0;
  void *graph = nullptr;
  bool pushed = false, entered = false;
  const CudaCaller *outer = nullptr;
};

} // namespace mlir::tensorcore::runtime

#endif // TENSORCORE_RUNTIME_CUDA_H

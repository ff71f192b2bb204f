//===- Cuda.h - NVIDIA GPUs -----------------------------------------------===//
//
// The driver is loaded on first use, so everything starts without one.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_RUNTIME_CUDA_H
#define TENSORCORE_RUNTIME_CUDA_H

#include "tensorcore/Runtime/Device.h"

#include <functional>
#include <memory>
#include <mutex>
#include <vector>

namespace mlir::tensorcore::runtime {

/// The newest CUDA version that the driver supports, as 1000 * major + 10 *
/// minor, and the number of GPUs. Fails, with the cause, if there is none.
Status queryDriver(int &version, int &deviceCount);

/// "12.8" for 12080.
std::string formatCudaVersion(int version);

/// Fails unless the driver reads `chip`'s PTX version, which is times ten.
Status requirePTXVersion(int ptxVersion, const std::string &chip);

class CudaWorkspaces;

/// A GPU, used through its primary context as the CUDA runtime does.
class CudaDevice : public Device {
public:
  /// Devices live as long as the process.
  static Status get(int ordinal, CudaDevice *&device);

  /// Those that `get` has given.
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

  /// Frees what is kept for later workspaces.
  Status trim();

  /// Waits for the launches on `stream`.
  Status wait(void *stream);

  const DeviceInfo &getInfo() const override { return info; }
  Status allocate(size_t bytes, void *&memory) override;
  void release(void *memory) override;
  Status copyToDevice(void *to, const void *from, size_t bytes) override;
  Status copyToHost(void *to, const void *from, size_t bytes) override;
  Status fetch(void *to, const void *from, size_t bytes, void *stream) override;
  Status initialize(void *to, const void *from, size_t bytes) override;
  Status withWorkspace(size_t bytes, void *stream,
                       const std::function<Status(void *)> &enqueue) override;
  Status encodeTensorMap(const TensorMapSpec &spec, TensorMap &map) override;
  Status capture(const Graph::Enqueue &enqueue,
                 std::unique_ptr<Graph> &graph) override;
  Status readEnergy(double &joules) override;

private:
  explicit CudaDevice(int ordinal);
  Status describe();

  /// The context is made on first need, since it takes time and memory.
  Status getContext(void *&result);

  template <typename Body>
  Status inContext(const char *action, Body body);

  int ordinal;
  std::mutex contextMutex;
  void *context = nullptr;
  DeviceInfo info;
  std::unique_ptr<CudaWorkspaces> workspaces;
};

} // namespace mlir::tensorcore::runtime

#endif // TENSORCORE_RUNTIME_CUDA_H

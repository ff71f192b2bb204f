//===- CudaModule.cpp - Kernels on a GPU ----------------------------------===//

#include "Runtime/Cuda.h"
#include "Runtime/CudaReplay.h"

#include <algorithm>

using namespace mlir::tensorcore::runtime;
using namespace mlir::tensorcore::runtime::cuda;

namespace {
class CudaModule : public Module {
public:
  CudaModule(CudaDevice &gpu, void *handle)
      : Module(gpu), gpu(gpu), handle(handle) {}

  /// The driver waits for the context's launches before it unloads a module or
  /// frees memory. Unlike `cuCtxSynchronize`, that ends no graph capture.
  ~CudaModule() override {
    void *context = nullptr;
    if (gpu.getContext(context).failed())
      return;
    ContextScope scope(context);
    RelaxedCapture relaxed;
    replays.clear();
    getDriver().cuModuleUnload(handle);
  }

  Status launch(const KernelInfo &kernel, int64_t blocks, void **parameters,
                void *stream) override {
    CudaLaunch launch;
    TENSORCORE_TRY(configure(kernel, blocks, launch));
    void *context = nullptr;
    TENSORCORE_TRY(gpu.getStreamContext(context));
    ContextScope scope(context);
    return launch.enqueue(parameters, stream);
  }

  /// Graphs are kept only for the primary context, as a caller may destroy any
  /// other before them.
  std::unique_ptr<LaunchBatch> startBatch() override {
    const CudaCaller *caller = CudaCaller::find(gpu);
    if (!caller || !caller->isPrimary() || caller->getCapture() ||
        !CudaReplays::isSupported())
      return nullptr;
    return std::make_unique<Batch>(*this);
  }

  Status prepare(const KernelInfo &kernel) override {
    Function function;
    return find(kernel, function);
  }

  int64_t getGrid(const KernelInfo &kernel, int64_t blocks) override {
    Function function;
    return kernel.persistent && !find(kernel, function).failed()
               ? std::min(blocks, function.residentBlocks)
               : blocks;
  }

private:
  struct Function {
    void *handle = nullptr;
    int64_t residentBlocks = 0;
  };

  class Batch : public LaunchBatch {
  public:
    explicit Batch(CudaModule &module) : module(module) {}

    Status add(const KernelInfo &kernel, int64_t blocks, void **parameters,
               const char *parameterBytes) override {
      CudaLaunch launch;
      TENSORCORE_TRY(module.configure(kernel, blocks, launch));
      launches.add(launch, parameters, parameterBytes);
      return {};
    }

    Status submit(void *stream) override {
      return module.replays.submit(std::move(launches), stream);
    }

  private:
    CudaModule &module;
    CudaLaunchList launches;
  };

  Status configure(const KernelInfo &kernel, int64_t blocks,
                   CudaLaunch &launch) {
    Function function;
    TENSORCORE_TRY(find(kernel, function));
    if (kernel.persistent)
      blocks = std::min(blocks, function.residentBlocks);
    launch = {function.handle, unsigned(blocks), unsigned(kernel.threads),
              unsigned(kernel.sharedBytes), kernel.dependentLaunch != 0};
    return {};
  }

  Status find(const KernelInfo &kernel, Function &function) {
    const CudaCaller *caller = CudaCaller::find(gpu);
    int64_t smCount = caller ? caller->getSMCount() : gpu.getInfo().smCount;
    std::lock_guard lock(mutex);
    auto &functions = functionsBySMCount[smCount];
    if (auto known = functions.find(kernel.name); known != functions.end()) {
      function = known->second;
      return {};
    }
    if (const DeviceInfo &info = gpu.getInfo();
        kernel.sharedBytes > info.sharedBytesPerBlock)
      return Status("a kernel needs " +
                    std::to_string((kernel.sharedBytes + 1023) >> 10) +
                    " KiB of shared memory, and the " + info.name + " has " +
                    std::to_string(info.sharedBytesPerBlock >> 10) +
                    "; compile for sm_" + std::to_string(info.capability));
    void *context = nullptr;
    TENSORCORE_TRY(gpu.getStreamContext(context));
    ContextScope scope(context);
    RelaxedCapture relaxed;
    const Driver &driver = getDriver();
    constexpr int kMaxDynamicSharedBytes = 8;
    TENSORCORE_TRY(
        check(driver.cuModuleGetFunction(&function.handle, handle, kernel.name),
              "find a kernel"));
    TENSORCORE_TRY(
        check(driver.cuFuncSetAttribute(function.handle, kMaxDynamicSharedBytes,
                                        kernel.sharedBytes),
              "give a kernel its shared memory on this GPU"));
    TENSORCORE_TRY(countResidentBlocks(kernel, smCount, function));
    functions.emplace(kernel.name, function);
    return {};
  }

  static Status countResidentBlocks(const KernelInfo &kernel, int64_t smCount,
                                    Function &function) {
    const Driver &driver = getDriver();
    int count = 0;
    int result = driver.cuOccupancyMaxActiveBlocksPerMultiprocessor(
        &count, function.handle, kernel.threads, kernel.sharedBytes);
    function.residentBlocks = count * smCount;
    // A cluster must fit in one GPC, so only the driver knows how many are
    // resident at once.
    if (result == 0 && kernel.clusterSize > 1) {
      LaunchAttribute cluster{LaunchAttribute::ClusterDimension,
                              {unsigned(kernel.clusterSize), 1, 1}};
      LaunchConfig config{{unsigned(smCount * kernel.clusterSize), 1, 1},
                          {unsigned(kernel.threads), 1, 1},
                          unsigned(kernel.sharedBytes),
                          nullptr,
                          &cluster,
                          1};
      result =
          driver.cuOccupancyMaxActiveClusters(&count, function.handle, &config);
      function.residentBlocks =
          std::min<int64_t>(count,
                            function.residentBlocks / kernel.clusterSize) *
          kernel.clusterSize;
    }
    if (result == 0 && function.residentBlocks == 0)
      return Status(std::string(kernel.name) + " does not fit this GPU");
    return check(result, "size a kernel's grid");
  }

  CudaDevice &gpu;
  void *handle;
  std::mutex mutex;
  std::map<int64_t, std::map<std::string, Function, std::less<>>>
      functionsBySMCount;
  CudaReplays replays;
};
} // namespace

Status CudaDevice::load(const void *image,
                        const std::vector<std::string> &kernels,
                        std::unique_ptr<Module> &module) {
  unloadRetired();
  RelaxedCapture relaxed;
  void *current = nullptr, *handle = nullptr;
  TENSORCORE_TRY(getContext(current));
  ContextScope scope(current);

  char log[4096] = {};
  enum : uint8_t { ErrorLog = 5, ErrorLogBytes = 6 };
  int options[] = {ErrorLog, ErrorLogBytes};
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver requires it.
  void *values[] = {log, reinterpret_cast<void *>(sizeof(log) - 1)};
  Status loaded =
      check(getDriver().cuModuleLoadDataEx(&handle, image, 2, options, values),
            "load the kernels");
  if (loaded.failed())
    return Status(loaded.getMessage() + (*log ? "\n" : "") + log);
  auto result = std::make_unique<CudaModule>(*this, handle);
  for (const std::string &name : kernels) {
    void *function = nullptr;
    TENSORCORE_TRY(
        check(getDriver().cuModuleGetFunction(&function, handle, name.c_str()),
              "load a kernel"));
  }
  module = std::move(result);
  return {};
}

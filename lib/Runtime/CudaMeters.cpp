//===- CudaMeters.cpp - Graph timing and the energy counter ---------------===//

#include "Runtime/Cuda.h"
#include "Runtime/CudaDriver.h"

#include <dlfcn.h>
#include <list>

using namespace mlir::tensorcore::runtime;
using namespace mlir::tensorcore::runtime::cuda;

static Status step(int result) { return check(result, "time a CUDA graph"); }

namespace {
class CudaGraph : public Graph {
public:
  explicit CudaGraph(void *context) : context(context) {}

  Status capture(const Enqueue &enqueue) {
    ContextScope scope(context);
    // Replays must follow the uploads on the default stream, so they use a
    // blocking stream. Capturing a blocking stream would fail every thread that
    // uses the default one, so the capture uses a non-blocking stream.
    TENSORCORE_TRY(step(d.cuStreamCreate(&stream.value, 0)));
    TENSORCORE_TRY(step(d.cuStreamCreate(&source.value, kNonBlocking)));
    TENSORCORE_TRY(step(d.cuEventCreate(&start.value, 0)));
    TENSORCORE_TRY(step(d.cuEventCreate(&end.value, 0)));
    constexpr int kThreadLocal = 1;
    TENSORCORE_TRY(step(d.cuStreamBeginCapture_v2(source.value, kThreadLocal)));
    Status enqueued = enqueue(source.value, [&] { return mark(); });
    int captured = d.cuStreamEndCapture(source.value, &graph.value);
    TENSORCORE_TRY(enqueued);
    TENSORCORE_TRY(step(captured));
    return step(d.cuGraphInstantiateWithFlags(&exec.value, graph.value, 0));
  }

  Status replay(int64_t count, double &seconds) override {
    ContextScope scope(context);
    TENSORCORE_TRY(step(d.cuGraphLaunch(exec.value, stream.value)));
    TENSORCORE_TRY(step(d.cuEventRecord(start.value, stream.value)));
    for (int64_t done = 0; done < count; ++done)
      TENSORCORE_TRY(step(d.cuGraphLaunch(exec.value, stream.value)));
    TENSORCORE_TRY(step(d.cuEventRecord(end.value, stream.value)));
    TENSORCORE_TRY(step(d.cuEventSynchronize(end.value)));
    return subtract(start, end, seconds);
  }

  Status readMarks(std::vector<double> &seconds) override {
    ContextScope scope(context);
    seconds.clear();
    for (const Handle &event : marks)
      TENSORCORE_TRY(subtract(marks.front(), event, seconds.emplace_back()));
    return {};
  }

private:
  Status mark() {
    // Without this flag, a captured event only orders streams and has no
    // timestamp.
    constexpr unsigned kExternal = 1;
    Handle &event = marks.emplace_back(d.cuEventDestroy_v2);
    TENSORCORE_TRY(step(d.cuEventCreate(&event.value, 0)));
    return step(d.cuEventRecordWithFlags(event.value, source.value, kExternal));
  }

  Status subtract(const Handle &first, const Handle &last, double &seconds) {
    float milliseconds = 0;
    int result = d.cuEventElapsedTime(&milliseconds, first.value, last.value);
    seconds = milliseconds * 1e-3;
    return step(result);
  }

  void *context;
  const Driver &d = getDriver();
  Handle stream{d.cuStreamDestroy_v2}, source{d.cuStreamDestroy_v2};
  Handle start{d.cuEventDestroy_v2}, end{d.cuEventDestroy_v2};
  std::list<Handle> marks;
  Handle graph{d.cuGraphDestroy}, exec{d.cuGraphExecDestroy};
};
} // namespace

Status CudaDevice::capture(const Graph::Enqueue &enqueue,
                           std::unique_ptr<Graph> &graph) {
  void *current = nullptr;
  TENSORCORE_TRY(getContext(current));
  auto made = std::make_unique<CudaGraph>(current);
  TENSORCORE_TRY(made->capture(enqueue));
  graph = std::move(made);
  return {};
}

Status CudaDevice::readEnergy(double &joules) {
  static void *const nvml = dlopen("libnvidia-ml.so.1", RTLD_NOW);
  if (!nvml)
    return Status("there is no NVML");
  auto call = [](const char *name, auto... arguments) {
    auto *function =
        reinterpret_cast<int (*)(decltype(arguments)...)>(dlsym(nvml, name));
    int result = function ? function(arguments...) : -1;
    return result ? Status(std::string(name) + " fails with error " +
                           std::to_string(result))
                  : Status();
  };
  static const Status started = call("nvmlInit_v2");
  TENSORCORE_TRY(started);

  // NVML numbers the GPUs in its own way.
  char bus[32] = {};
  TENSORCORE_TRY(
      check(getDriver().cuDeviceGetPCIBusId(bus, sizeof(bus), ordinal),
            "find the GPU's bus"));
  void *device = nullptr;
  uint64_t millijoules = 0;
  TENSORCORE_TRY(call("nvmlDeviceGetHandleByPciBusId_v2", bus, &device));
  TENSORCORE_TRY(
      call("nvmlDeviceGetTotalEnergyConsumption", device, &millijoules));
  joules = double(millijoules) * 1e-3;
  return {};
}

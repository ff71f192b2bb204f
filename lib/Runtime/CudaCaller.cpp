//===- CudaCaller.cpp - The context and the graph of a call ---------------===//

#include "Runtime/Cuda.h"
#include "Runtime/CudaDriver.h"

using namespace mlir::tensorcore::runtime;
using namespace mlir::tensorcore::runtime::cuda;

static thread_local const CudaCaller *innermostCaller = nullptr;

/// Null, `CU_STREAM_LEGACY` and `CU_STREAM_PER_THREAD` exist in every context.
static bool isDefaultStream(void *stream) { return uintptr_t(stream) <= 2; }

CudaCaller::~CudaCaller() {
  if (entered)
    innermostCaller = outer;
  void *context = nullptr;
  if (pushed)
    getDriver().cuCtxPopCurrent_v2(&context);
}

const CudaCaller *CudaCaller::find(const Device &device) {
  return innermostCaller && innermostCaller->device == &device ? innermostCaller
                                                               : nullptr;
}

/// Finds the device and the SM count for a `context` that is not the GPU's
/// primary one. Leaves `device` null if a default stream's context is on
/// another GPU.
Status CudaCaller::adopt(CudaDevice &gpu, void *context, void *stream) {
  const Driver &driver = getDriver();
  ContextScope scope(context);
  int ordinal = -1;
  int result = driver.cuCtxGetDevice(&ordinal);
  if (ordinal != gpu.ordinal && isDefaultStream(stream))
    return {};
  TENSORCORE_TRY(check(result, "find the stream's GPU"));
  if (ordinal != gpu.ordinal)
    return Status(
        "the stream is on cuda:" + std::to_string(ordinal) +
        ", but the arrays are on cuda:" + std::to_string(gpu.ordinal));

  void *green = nullptr;
  if (driver.cuStreamGetGreenCtx)
    TENSORCORE_TRY(
        check(driver.cuStreamGetGreenCtx(stream, &green), "query the stream"));
  if (!green)
    return gpu.getForContext(context, device);
  SMResource share = {};
  TENSORCORE_TRY(
      check(driver.cuCtxGetDevResource(context, &share, SMResource::kType),
            "count the green context's SMs"));
  smCount = share.smCount;
  device = &gpu;
  return {};
}

Status CudaCaller::enter(CudaDevice &gpu, void *stream) {
  const Driver &driver = getDriver();
  void *current = nullptr;
  TENSORCORE_TRY(
      check(driver.cuCtxGetCurrent(&current), "find the current context"));
  void *context = current;
  if (!isDefaultStream(stream))
    TENSORCORE_TRY(check(driver.cuStreamGetCtx(stream, &context),
                         "find the stream's context"));
  smCount = gpu.info.smCount;
  if (context && context != gpu.findPrimaryContext())
    TENSORCORE_TRY(adopt(gpu, context, stream));
  if (!device) {
    device = &gpu;
    primary = true;
    TENSORCORE_TRY(gpu.getContext(context));
  }
  if (context != current) {
    TENSORCORE_TRY(check(driver.cuCtxPushCurrent_v2(context),
                         "enter the stream's context"));
    pushed = true;
  }
  outer = std::exchange(innermostCaller, this);
  entered = true;

  // The legacy stream cannot be captured.
  if (uintptr_t(stream) <= 1)
    return {};
  int state = NotCapturing;
  uint64_t id = 0;
  TENSORCORE_TRY(check(driver.cuStreamGetCaptureInfo_v2(
                           stream, &state, &id, &graph, nullptr, nullptr),
                       "query the stream"));
  if (state == CaptureInvalidated)
    return Status("the stream's graph capture has already failed");
  capture = state == Capturing ? id + 1 : 0;
  return {};
}

Status CudaCaller::keepForGraph(std::shared_ptr<Module> module) const {
  using Kept = std::pair<CudaDevice *, std::shared_ptr<Module>>;
  auto retire = [](void *owned) {
    std::unique_ptr<Kept> kept(static_cast<Kept *>(owned));
    std::lock_guard lock(kept->first->retiredMutex);
    // This thread must not call the driver, so it must not drop the last
    // reference. The set's reference outlives the temporary.
    kept->first->retired.insert(std::exchange(kept->second, nullptr));
  };
  RelaxedCapture relaxed;
  return check(giveToGraph(graph, new Kept(device, std::move(module)), retire),
               "give the kernels to the graph");
}

void CudaDevice::unloadRetired() {
  std::set<std::shared_ptr<Module>> taken;
  std::lock_guard lock(retiredMutex);
  taken.swap(retired);
}

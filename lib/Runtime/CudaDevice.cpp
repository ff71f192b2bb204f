//===- CudaDevice.cpp - A GPU's memory and tensor maps --------------------===//

#include "Runtime/Activity.h"
#include "Runtime/Cuda.h"
#include "Runtime/CudaDriver.h"
#include "Runtime/CudaWorkspaces.h"

using namespace mlir::tensorcore::runtime;
using namespace mlir::tensorcore::runtime::cuda;

CudaDevice::CudaDevice(int ordinal) : ordinal(ordinal) {}

CudaDevice::~CudaDevice() = default;

namespace {
struct Devices {
  std::mutex mutex;
  std::map<int, std::unique_ptr<CudaDevice>> byOrdinal;
  /// The devices of callers' contexts. The key is the context's ID, as the
  /// driver may reuse its handle.
  std::map<uint64_t, std::unique_ptr<CudaDevice>> byContext;
};
} // namespace

/// The devices are never destroyed, as threads may outlive static objects.
static Devices &getDevices() {
  static auto *devices = new Devices;
  return *devices;
}

std::vector<CudaDevice *> CudaDevice::getUsed() {
  std::lock_guard lock(getDevices().mutex);
  std::vector<CudaDevice *> used;
  for (auto &[ordinal, device] : getDevices().byOrdinal)
    if (device)
      used.push_back(device.get());
  for (auto &[id, device] : getDevices().byContext)
    if (device->isAlive())
      used.push_back(device.get());
  return used;
}

Status CudaDevice::get(int ordinal, CudaDevice *&device) {
  const Driver &driver = getDriver();
  TENSORCORE_TRY(driver.status);
  if (ordinal < 0 || ordinal >= driver.deviceCount)
    return Status(
        "there is no cuda:" + std::to_string(ordinal) +
        "; the last GPU is cuda:" + std::to_string(driver.deviceCount - 1));
  std::unique_lock lock(getDevices().mutex);
  std::unique_ptr<CudaDevice> &entry = getDevices().byOrdinal[ordinal];
  if (!entry) {
    std::unique_ptr<CudaDevice> found(new CudaDevice(ordinal));
    TENSORCORE_TRY(found->describe());
    entry = std::move(found);
    // The log writer may call back into the runtime, so the lock is released.
    const DeviceInfo &info = (device = entry.get())->info;
    lock.unlock();
    log(LogLevel::Info, "cuda:" + std::to_string(ordinal) + " is the " +
                            info.name + ": sm_" +
                            std::to_string(info.capability) + ", " +
                            std::to_string(info.smCount) + " SMs, " +
                            std::to_string(info.sharedBytesPerBlock >> 10) +
                            " KiB of shared memory a block, " +
                            std::to_string(info.memoryBytes >> 20) +
                            " MiB, CUDA " + formatCudaVersion(driver.version));
    return {};
  }
  device = entry.get();
  return {};
}

Status CudaDevice::describe() {
  enum Attribute : uint8_t {
    Kilohertz = 13,
    SMCount = 16,
    MemoryKilohertz = 36,
    MemoryBusBits = 37,
    L2Bytes = 38,
    Major = 75,
    Minor = 76,
    SharedBytesPerBlock = 97,
    HasMemoryPools = 115,
  };
  const Driver &driver = getDriver();
  char name[256] = {};
  size_t memory = 0;
  int result = driver.cuDeviceGetName(name, sizeof(name) - 1, ordinal);
  result = result ? result : driver.cuDeviceTotalMem_v2(&memory, ordinal);
  auto get = [&](Attribute attribute) {
    int value = 0;
    if (result == 0)
      result = driver.cuDeviceGetAttribute(&value, attribute, ordinal);
    return value;
  };
  info.name = name;
  info.capability = 10 * get(Major) + get(Minor);
  info.smCount = get(SMCount);
  info.sharedBytesPerBlock = get(SharedBytesPerBlock);
  info.l2Bytes = get(L2Bytes);
  info.memoryBytes = int64_t(memory);
  info.hertz = 1e3 * get(Kilohertz);
  // The memory makes two transfers per clock cycle.
  info.memoryBytesPerSecond =
      2e3 * get(MemoryKilohertz) * get(MemoryBusBits) / 8;
  workspaces = std::make_unique<CudaWorkspaces>(ordinal, get(HasMemoryPools));
  return check(result, "query the GPU");
}

Status CudaDevice::getForContext(void *own, CudaDevice *&device) {
  const Driver &driver = getDriver();
  uint64_t id = 0;
  TENSORCORE_TRY(check(driver.cuCtxGetId(own, &id), "identify the context"));
  Devices &devices = getDevices();
  std::lock_guard lock(devices.mutex);
  if (auto known = devices.byContext.find(id);
      known != devices.byContext.end()) {
    device = known->second.get();
    return {};
  }
  std::unique_ptr<CudaDevice> made(new CudaDevice(ordinal));
  made->info = info;
  made->context = own;
  // A memory pool would outlive the context.
  made->workspaces =
      std::make_unique<CudaWorkspaces>(ordinal, /*usesMemoryPool=*/false);
  RelaxedCapture relaxed;
  int result = driver.cuMemAlloc_v2(&made->sentinel, 1);
  if (result == 0)
    result = driver.cuPointerGetAttribute(&made->sentinelId, BufferId,
                                          made->sentinel);
  TENSORCORE_TRY(check(result, "allocate in the stream's context"));
  device = devices.byContext.emplace(id, std::move(made)).first->second.get();
  return {};
}

bool CudaDevice::isAlive() const {
  uint64_t id = 0;
  return !sentinel ||
         (getDriver().cuPointerGetAttribute(&id, BufferId, sentinel) == 0 &&
          id == sentinelId);
}

Status CudaDevice::refuseChips(const std::string &chips) const {
  return Status("kernels for " + chips + " do not run on the " + info.name +
                ", an sm_" + std::to_string(info.capability));
}

Status CudaDevice::getContext(void *&result) {
  if ((result = context))
    return isAlive() ? Status() : Status("the context has been destroyed");
  std::lock_guard lock(contextMutex);
  if ((result = context))
    return {};
  TENSORCORE_TRY(check(getDriver().cuDevicePrimaryCtxRetain(&result, ordinal),
                       "make a context on the GPU"));
  context = result;
  return {};
}

void *CudaDevice::findPrimaryContext() {
  void *found = context;
  unsigned flags = 0;
  int isActive = 0;
  if (!found &&
      getDriver().cuDevicePrimaryCtxGetState(ordinal, &flags, &isActive) == 0 &&
      isActive)
    (void)getContext(found);
  return found;
}

Status CudaDevice::getStreamContext(void *&result) {
  result = nullptr;
  return CudaCaller::find(*this) ? Status() : getContext(result);
}

/// Runs `body` in the context that `find` gives.
template <typename Body>
static Status runIn(CudaDevice &device, Status (CudaDevice::*find)(void *&),
                    const char *action, Body body) {
  void *current = nullptr;
  TENSORCORE_TRY((device.*find)(current));
  ContextScope scope(current);
  return check(body(getDriver()), action);
}

template <typename Body>
Status CudaDevice::onStream(const char *action, Body body) {
  return runIn(*this, &CudaDevice::getStreamContext, action, body);
}

template <typename Body>
Status CudaDevice::inContext(const char *action, Body body) {
  return runIn(*this, &CudaDevice::getContext, action, body);
}

Status CudaDevice::allocate(size_t bytes, void *&memory) {
  std::string action = "allocate " + std::to_string(bytes) +
                       " bytes on cuda:" + std::to_string(ordinal);
  return inContext(action.c_str(), [&](const Driver &driver) {
    RelaxedCapture relaxed;
    return driver.cuMemAlloc_v2(&memory, bytes);
  });
}

void CudaDevice::release(void *memory) {
  (void)inContext("free memory", [&](const Driver &driver) {
    RelaxedCapture relaxed;
    return driver.cuMemFree_v2(memory);
  });
}

Status CudaDevice::allocateFlag(int64_t *&flag) {
  void *memory = nullptr;
  TENSORCORE_TRY(inContext("map the host's memory", [&](const Driver &driver) {
    constexpr unsigned kPortable = 1, kMapped = 2;
    RelaxedCapture relaxed;
    return driver.cuMemHostAlloc(&memory, sizeof(*flag), kPortable | kMapped);
  }));
  flag = new (memory) int64_t(0);
  return {};
}

Status CudaDevice::copyToDevice(void *to, const void *from, size_t bytes) {
  return inContext("copy to the GPU", [&](const Driver &driver) {
    return driver.cuMemcpyHtoD_v2(to, from, bytes);
  });
}

Status CudaDevice::copyToHost(void *to, const void *from, size_t bytes) {
  return inContext("get results from the GPU", [&](const Driver &driver) {
    return driver.cuMemcpyDtoH_v2(to, from, bytes);
  });
}

Status CudaDevice::wait(void *stream) {
  return onStream("wait for the stream", [&](const Driver &driver) {
    return driver.cuStreamSynchronize(stream);
  });
}

Status CudaDevice::waitForAll() {
  if (!context)
    return {};
  TENSORCORE_TRY(inContext("wait for the GPU", [](const Driver &driver) {
    return driver.cuCtxSynchronize();
  }));
  unloadRetired();
  return {};
}

Status CudaDevice::pollFailures() {
  if (!failures.isFlagged())
    return {};
  const Driver &driver = getDriver();
  ContextScope scope(context);
  RelaxedCapture relaxed;
  Handle stream(driver.cuStreamDestroy_v2);
  TENSORCORE_TRY(check(driver.cuStreamCreate(&stream.value, kNonBlocking),
                       "get a failure from the GPU"));
  return failures.take(stream.value);
}

Status CudaDevice::fetch(void *to, const void *from, size_t bytes,
                         void *stream) {
  int state = NotCapturing;
  TENSORCORE_TRY(onStream("get a result from the GPU", [&](const Driver &d) {
    RelaxedCapture relaxed;
    int result = d.cuStreamGetCaptureInfo_v2(stream, &state, nullptr, nullptr,
                                             nullptr, nullptr);
    if (result || state != NotCapturing)
      return result;
    result = d.cuMemcpyDtoHAsync_v2(to, from, bytes, stream);
    return result ? result : d.cuStreamSynchronize(stream);
  }));
  if (state != NotCapturing)
    return Status("the op waits for the GPU, and so cannot be captured in a "
                  "graph");
  return {};
}

/// Drivers up to CUDA 13.1 set a bit that Blackwell allows only for arrays that
/// span 128 KiB. CUTLASS and Triton clear it too.
static void patchForBlackwell(const TensorMapSpec &spec, TensorMap &map) {
  constexpr int kLastFaultyDriver = 13010, kBit = 85;
  uint64_t span = spec.sizes[0] * spec.elementBytes;
  for (int dim = 1; dim < spec.rank; ++dim)
    span += (spec.sizes[dim] - 1) * spec.strides[dim - 1];
  if (getDriver().version <= kLastFaultyDriver && span < (128 << 10))
    map.bytes[kBit / 8] &= ~std::byte(1 << kBit % 8);
}

Status CudaDevice::encodeTensorMap(const TensorMapSpec &spec, TensorMap &map) {
  // Unless it rounds to TF32, TMA only moves bits, so the unsigned type of each
  // width is enough.
  constexpr int kTFloat32 = 11;
  int type = spec.roundsToTF32 ? kTFloat32 : spec.elementBytes / 2;
  int swizzle = spec.swizzle == 128 ? 3 : spec.swizzle / 32;
  // An L2 miss fetches one 128-byte line. Fetching two costs up to 9% when a
  // box requests the second line soon after.
  constexpr int kL2Promotion = 2;
  uint32_t steps[TensorMapSpec::kMaxRank] = {1, 1, 1, 1, 1};
  int lower[TensorMapSpec::kMaxRank] = {}, upper[TensorMapSpec::kMaxRank] = {};
  for (int axis = 0; spec.im2col && axis < spec.rank - 2; ++axis) {
    lower[axis] = spec.walks[axis].lower;
    upper[axis] = spec.walks[axis].upper;
    steps[axis + 1] = spec.walks[axis].stride;
  }
  auto encode = [&](const Driver &driver) {
    if (spec.im2col)
      return driver.cuTensorMapEncodeIm2col(
          &map, type, spec.rank, spec.base, spec.sizes.data(),
          spec.strides.data(), lower, upper, spec.box[0], spec.box[1], steps,
          /*interleave=*/0, swizzle, kL2Promotion, /*fillWithNaN=*/0);
    return driver.cuTensorMapEncodeTiled(
        &map, type, spec.rank, spec.base, spec.sizes.data(),
        spec.strides.data(), spec.box.data(), steps, /*interleave=*/0, swizzle,
        kL2Promotion, /*fillWithNaN=*/0);
  };
  TENSORCORE_TRY(onStream("encode a tensor map", encode));
  if (info.capability >= 100)
    patchForBlackwell(spec, map);
  return {};
}

Status CudaDevice::initialize(void *to, const void *from, size_t bytes) {
  return inContext("copy a constant to the GPU", [&](const Driver &driver) {
    RelaxedCapture relaxed;
    // The default stream would wait for the others, and end their captures.
    Handle stream(driver.cuStreamDestroy_v2);
    if (int result = driver.cuStreamCreate(&stream.value, kNonBlocking))
      return result;
    if (int result = driver.cuMemcpyHtoDAsync_v2(to, from, bytes, stream.value))
      return result;
    return driver.cuStreamSynchronize(stream.value);
  });
}

Status CudaDevice::withWorkspace(size_t bytes, void *stream,
                                 const std::function<Status(void *)> &enqueue) {
  void *current = nullptr;
  TENSORCORE_TRY(getStreamContext(current));
  ContextScope scope(current);
  return workspaces->lend(bytes, stream, enqueue);
}

Status CudaDevice::reserveWorkspace(size_t bytes, void *stream) {
  if (bytes == 0)
    return {};
  void *current = nullptr;
  TENSORCORE_TRY(getStreamContext(current));
  ContextScope scope(current);
  return workspaces->reserve(bytes, stream);
}

Status CudaDevice::trim() {
  if (!context)
    return {};
  unloadRetired();
  ContextScope scope(context);
  return workspaces->trim();
}

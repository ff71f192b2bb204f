//===- CudaDriver.cpp - Loads the CUDA driver -----------------------------===//

#include "Runtime/CudaDriver.h"

#include "Runtime/Cuda.h"

#include <dlfcn.h>

using namespace mlir::tensorcore;
using namespace mlir::tensorcore::runtime;
using namespace mlir::tensorcore::runtime::cuda;

/// CUDA 12.0 is the first version with tensor maps.
static constexpr int kMinimumVersion = 12000;

std::string runtime::formatCudaVersion(int version) {
  return std::to_string(version / 1000) + "." +
         std::to_string(version % 1000 / 10);
}

static Status describe(const Driver &driver, int result, const char *action) {
  if (result == 0)
    return {};
  const char *text = nullptr;
  driver.cuGetErrorString(result, &text);
  return Status(std::string("cannot ") + action + ": " +
                (text ? text : "CUDA error " + std::to_string(result)));
}

static Status start(Driver &driver) {
  void *library = dlopen("libcuda.so.1", RTLD_NOW);
  if (!library)
    return Status(std::string("no NVIDIA driver: ") + dlerror());
  if (auto *getVersion = reinterpret_cast<int (*)(int *)>(
          dlsym(library, "cuDriverGetVersion")))
    getVersion(&driver.version);
  if (driver.version < kMinimumVersion)
    return Status("the NVIDIA driver supports CUDA " +
                  formatCudaVersion(driver.version) + ", and the minimum is " +
                  formatCudaVersion(kMinimumVersion) + " (driver 525)");

#define TENSORCORE_LOAD(NAME, ...)                                             \
  driver.NAME = reinterpret_cast<decltype(driver.NAME)>(dlsym(library, #NAME));
#define TENSORCORE_REQUIRE(NAME, ...)                                          \
  TENSORCORE_LOAD(NAME, )                                                      \
  if (!driver.NAME)                                                            \
    return Status("the NVIDIA driver lacks " #NAME);
  TENSORCORE_CUDA_FUNCTIONS(TENSORCORE_REQUIRE)
  TENSORCORE_CUDA_LATER_FUNCTIONS(TENSORCORE_LOAD)
#undef TENSORCORE_REQUIRE
#undef TENSORCORE_LOAD

  TENSORCORE_TRY(describe(driver, driver.cuInit(0), "start the NVIDIA driver"));
  TENSORCORE_TRY(describe(driver, driver.cuDeviceGetCount(&driver.deviceCount),
                          "count the GPUs"));
  return driver.deviceCount ? Status() : Status("the driver finds no GPU");
}

const Driver &cuda::getDriver() {
  // The driver is never destroyed, as functions may outlive static objects.
  static const Driver *driver = [] {
    auto *loaded = new Driver;
    loaded->status = start(*loaded);
    return loaded;
  }();
  return *driver;
}

Status cuda::check(int result, const char *action) {
  return describe(getDriver(), result, action);
}

int cuda::giveToGraph(void *graph, void *owned, void (*release)(void *)) {
  const Driver &driver = getDriver();
  constexpr unsigned kNoDestructorSync = 1;
  void *object = nullptr;
  if (int result = driver.cuUserObjectCreate(&object, owned, release, 1,
                                             kNoDestructorSync)) {
    release(owned);
    return result;
  }
  int result = driver.cuGraphRetainUserObject(graph, object, 1, 0);
  driver.cuUserObjectRelease(object, 1);
  return result;
}

Status runtime::findOrdinal(const void *address, int &ordinal) {
  TENSORCORE_TRY(getDriver().status);
  return check(
      getDriver().cuPointerGetAttribute(&ordinal, DeviceOrdinal, address),
      "find the GPU that holds the memory");
}

Status runtime::queryDriver(int &version, int &deviceCount) {
  version = getDriver().version;
  deviceCount = getDriver().deviceCount;
  return getDriver().status;
}

/// The first CUDA version whose driver reads a PTX version. Every driver that
/// the runtime accepts reads 8.0.
static int getCudaVersionForPTX(int ptxVersion) {
  // PTX 8.5 served both CUDA 12.5 and 12.6.
  return 12000 + 10 * std::max(0, ptxVersion - 80 + (ptxVersion > 85));
}

Status runtime::requirePTXVersion(int ptxVersion, const std::string &chip) {
  int version = 0, count = 0, needed = getCudaVersionForPTX(ptxVersion);
  TENSORCORE_TRY(queryDriver(version, count));
  if (version >= needed)
    return {};
  return Status("the NVIDIA driver supports CUDA " +
                formatCudaVersion(version) + ", and the minimum for " + chip +
                " is " + formatCudaVersion(needed));
}

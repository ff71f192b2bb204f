//===- Call.cpp - Running a host function ---------------------------------===//

#include "ABI/FailureRecord.h"
#include "Runtime/Activity.h"
#include "Runtime/CallState.h"
#include "Runtime/Failures.h"

#include <algorithm>

using namespace mlir::tensorcore;
using namespace mlir::tensorcore::runtime;
using std::to_string;

/// This limit exceeds any GPU's memory, yet sums of such sizes cannot overflow.
static constexpr size_t kMaxWorkspaceBytes = size_t{1} << 56;

void *runtime::getPlaceholder(int64_t which) {
  // An array extends at most this many bytes on either side of its first
  // element.
  constexpr size_t kReach = 8 * kMaxElements;
  size_t offset =
      which == AllTemporaries ? 0 : kMaxWorkspaceBytes + 2 * kReach * which;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): never dereferenced.
  return reinterpret_cast<void *>(kMaxWorkspaceBytes + kWorkspaceAlignment +
                                  offset);
}

static Status runMeasuring(HostFunction *function, Call &call,
                           size_t &workspaceBytes) {
  Temporaries temporaries({getPlaceholder(AllTemporaries), kMaxWorkspaceBytes});
  call.temporaries = &temporaries;
  function(&call);
  call.temporaries = nullptr;
  workspaceBytes = temporaries.getPeakBytes();
  return call.status;
}

Status runtime::measure(HostFunction *function, const Query &query,
                        Measurement &measurement, Module *toPrepare) {
  Call call{query.arguments, query.argumentCount, /*query=*/true,
            query.resultsGiven ? 0 : query.resultCount, toPrepare};
  TENSORCORE_TRY(runMeasuring(function, call, measurement.workspaceBytes));
  measurement.waits = call.waits;
  measurement.hasChecks = call.hasChecks;
  measurement.sharedBytes = call.sharedBytes;
  measurement.resultShapes.clear();
  for (auto result = call.bindings.end() - ptrdiff_t(query.resultCount);
       result != call.bindings.end(); ++result) {
    Footprint array = result->getFootprint();
    measurement.resultShapes.emplace_back(array.sizes,
                                          array.sizes + array.rank);
  }
  return {};
}

static Status checkWorkspace(const Call &call, Workspace workspace,
                             size_t needed) {
  if (workspace.bytes < needed)
    return Status("the workspace has " + to_string(workspace.bytes) +
                  " bytes, but the call needs " + to_string(needed));
  if (workspace.bytes == 0)
    return {};
  if (!workspace.data)
    return Status("the workspace is null");
  if (uintptr_t(workspace.data) % kWorkspaceAlignment != 0)
    return Status("the workspace does not start on a " +
                  to_string(kWorkspaceAlignment) + "-byte boundary");
  auto size = int64_t(std::min(workspace.bytes, kMaxWorkspaceBytes));
  int64_t stride = 1;
  Footprint whole{uintptr_t(workspace.data), 1, 1, &size, &stride};
  for (size_t index = 0; index < call.bindings.size(); ++index)
    if (call.bindings[index].data &&
        whole.overlaps(call.bindings[index].getFootprint()))
      return Status("the workspace overlaps argument " + to_string(index));
  return {};
}

/// Whether anything sees each launch when it is enqueued.
static bool isWatched(const LaunchOptions &options) {
  return options.observer || options.afterLaunch || isLogged(LogLevel::Debug) ||
         hasProfiler();
}

/// Whether the GPU may finish the kernels faster than the host can launch them.
/// Otherwise a batch would only delay the first kernel.
static bool isBoundByLaunches(const TotalWork &work, const DeviceInfo &info) {
  // A graph's launch costs as much as a few kernels', and it needs memory for
  // each of its nodes.
  constexpr int64_t kMinLaunches = 8, kMaxLaunches = 8192;
  constexpr double kHostSecondsPerLaunch = 10e-6;
  double deviceSeconds = work.bytes / info.memoryBytesPerSecond +
                         work.cycles / (double(info.smCount) * info.hertz);
  return work.launches >= kMinLaunches && work.launches <= kMaxLaunches &&
         deviceSeconds < double(work.launches) * kHostSecondsPerLaunch;
}

Status runtime::launch(HostFunction *function, Device &device, Module &module,
                       const TcArray *arguments, size_t argumentCount,
                       void *stream, const LaunchOptions &options) {
  Call call{arguments, argumentCount};
  size_t bytes = 0;
  TENSORCORE_TRY(runMeasuring(function, call, bytes));

  Failures own(device, /*polled=*/false);
  LaunchTarget target{device, module, stream, options,
                      options.failures ? *options.failures : own};
  if (!call.waits && !isWatched(options) &&
      isBoundByLaunches(call.work, device.getInfo()))
    target.batch = module.startBatch();
  call.target = &target;
  addToTotal(Total::Calls);
  auto run = [&](Temporaries &&temporaries) {
    call.temporaries = &temporaries;
    // Sizes that come from the device cannot have been measured.
    if (call.waits)
      temporaries.overflowTo(device);
    function(&call);
    TENSORCORE_TRY(call.status);
    if (target.batch)
      TENSORCORE_TRY(target.batch->submit(stream));
    return own.take(stream);
  };
  std::optional<Workspace> workspace = options.workspace;
  if (!workspace && bytes > 0 && options.allocate) {
    void *memory = nullptr;
    TENSORCORE_TRY(options.allocate(bytes, memory));
    if (memory)
      workspace = {memory, bytes};
  }
  if (workspace) {
    TENSORCORE_TRY(checkWorkspace(call, *workspace, bytes));
    return run(Temporaries(*workspace));
  }
  if (bytes == 0)
    return run(Temporaries(Workspace{nullptr, 0}));
  if (device.checksAccesses())
    return run(Temporaries(device));
  return device.withWorkspace(bytes, stream, [&](void *memory) {
    return run(Temporaries({memory, bytes}));
  });
}

static void refuse(Call &call, const char *location,
                   const std::string &message) {
  // After a fetch, the measuring run has only guesses at sizes.
  if (call.target || !call.waits)
    call.status = Status(std::string(location) + ": " + message);
}

void runtime::tcrtRequire(Call *call, const char *location, int64_t condition,
                          const char *message, int64_t count,
                          const int64_t *values) {
  if (!condition && !call->status.failed())
    call->status = Status(formatFailure(location, message, values, count));
}

void *runtime::tcrtGetFailureRecord(Call *call) {
  call->hasChecks = true;
  void *record = nullptr;
  if (call->status.failed() || !call->target)
    return record;
  static constexpr FailureRecord kUnread;
  call->status = call->target->options.dropsFailures
                     ? call->target->module.getConstant(
                           {&kUnread, sizeof(kUnread), 1}, record)
                     : call->target->failures.getRecord(record);
  return record;
}

int64_t runtime::tcrtDeclareChecks(Call *call, const char *texts,
                                   int64_t bytes) {
  return call->target ? declareChecks({texts, size_t(bytes)}) : 0;
}

void *runtime::tcrtAllocate(Call *call, const char *location,
                            int64_t elementBytes, int64_t rank,
                            const int64_t *sizes) {
  if (call->status.failed())
    return nullptr;
  void *memory = nullptr;
  if (std::optional<int64_t> elements = countElements(sizes, rank))
    call->status =
        call->temporaries->allocate(*elements * elementBytes, memory);
  else
    refuse(*call, location,
           "a temporary has shape " + formatList(sizes, rank) +
               ", which is negative or has 2^40 elements or more");
  return memory;
}

void runtime::tcrtFree(Call *call, void *temporary) {
  call->temporaries->release(temporary);
}

void *runtime::tcrtGetConstant(Call *call, const Constant *constant) {
  void *memory = getPlaceholder(AllConstants);
  Module *module = call->target ? &call->target->module : call->toPrepare;
  if (module && !call->status.failed())
    call->status = module->getConstant(*constant, memory);
  return memory;
}

/// Checks TMA's limits while measuring. The driver checks them too, but only
/// after the call's earlier kernels have been launched.
static bool isEncodable(const TensorMapSpec &spec) {
  return uintptr_t(spec.base) % 16 == 0 &&
         std::all_of(spec.sizes.begin(), spec.sizes.end(),
                     [](uint64_t size) { return size <= uint64_t{1} << 32; }) &&
         std::all_of(spec.strides.begin(), spec.strides.end(),
                     [](uint64_t stride) {
                       return stride % 16 == 0 && stride >> 40 == 0;
                     });
}

void runtime::tcrtEncodeTensorMap(Call *call, const char *location,
                                  TensorMap *map, int64_t usable, void *base,
                                  int64_t elementBytes, int64_t rank,
                                  int64_t im2col, const int64_t *layout,
                                  int64_t boxRows, int64_t boxColumns,
                                  int64_t swizzle, int64_t roundsToTF32) {
  *map = {};
  const int64_t *sizes = layout, *strides = layout + rank;
  if (call->status.failed() || !usable || std::count(sizes, strides, 0))
    return;
  TensorMapSpec spec{
      base,        int(elementBytes),
      int(rank),   {uint64_t(sizes[rank - 1])},
      {},          {uint32_t(boxColumns), uint32_t(boxRows), 1, 1, 1},
      int(swizzle)};
  // The stride of a dimension of size 1 is never used, but must be legal.
  uint64_t legal = (spec.sizes[0] * elementBytes + 15) / 16 * 16;
  for (int64_t dim = 1; dim < rank; ++dim) {
    int64_t own = rank - 1 - dim;
    spec.sizes[dim] = sizes[own];
    spec.strides[dim - 1] =
        sizes[own] == 1 ? legal : uint64_t(strides[own]) * elementBytes;
    if (uint64_t next = spec.strides[dim - 1] * sizes[own]; next >> 40 == 0)
      legal = std::max(legal, next);
  }
  spec.roundsToTF32 = roundsToTF32;
  spec.im2col = im2col;
  for (int64_t axis = 0; im2col && axis < rank - 2; ++axis) {
    const int64_t *walk = strides + rank + 3 * (rank - 3 - axis);
    spec.walks[axis] = {int(walk[0]), int(walk[1]), int(walk[2])};
  }
  if (!isEncodable(spec))
    refuse(*call, location,
           "TMA cannot take an array of shape " + formatList(sizes, rank) +
               " and strides " + formatList(strides, rank) + " that starts " +
               to_string(uintptr_t(base) % 16) +
               " bytes after a 16-byte boundary");
  else if (call->target)
    call->status = call->target->device.encodeTensorMap(spec, *map);
}

static std::string describe(const Launch &launch) {
  const KernelWork &work = launch.work;
  std::string text =
      "launched " + launch.name + " for " + launch.location + ": ";
  if (work.batch)
    text += to_string(work.batch) + " of " + to_string(work.m) + "x" +
            to_string(work.n) + "x" + to_string(work.k) + ", ";
  return text + to_string(work.bytes) + " bytes, grid " +
         to_string(launch.blocks) + ", block " + to_string(launch.threads) +
         ", cluster " + to_string(launch.clusterSize);
}

static Status enqueue(const LaunchTarget &target, const char *location,
                      const KernelInfo &kernel, const KernelWork &work,
                      int64_t blocks, void **parameters,
                      const char *parameterBytes) {
  ProfilerRange range(location);
  TENSORCORE_TRY(
      target.batch
          ? target.batch->add(kernel, blocks, parameters, parameterBytes)
          : target.module.launch(kernel, blocks, parameters, target.stream));
  addToTotal(Total::Launches);
  addToTotal(Total::Operations, work.countOperations());
  if (!target.options.afterLaunch && !isLogged(LogLevel::Debug))
    return {};
  Launch launch{
      kernel.name,    location,           target.module.getGrid(kernel, blocks),
      kernel.threads, kernel.clusterSize, work};
  log(LogLevel::Debug, describe(launch));
  return target.options.afterLaunch ? target.options.afterLaunch(launch)
                                    : Status();
}

void runtime::tcrtLaunchKernel(Call *call, const char *location,
                               const KernelInfo *kernel, const KernelWork *work,
                               int64_t blocks, void **parameters,
                               const char *parameterBytes) {
  if (call->status.failed() || blocks == 0)
    return;
  if (!call->target && parameterBytes)
    call->work.add(*work);
  call->sharedBytes = std::max<int64_t>(call->sharedBytes, kernel->sharedBytes);
  if (blocks < 0 || (!kernel->persistent && blocks > INT32_MAX))
    refuse(*call, location,
           "the kernel needs " + to_string(uint64_t(blocks)) +
               " blocks, and a launch has at most " + to_string(INT32_MAX));
  else if (call->target)
    call->status = enqueue(*call->target, location, *kernel, *work, blocks,
                           parameters, parameterBytes);
  else if (call->toPrepare)
    call->status = call->toPrepare->prepare(*kernel);
}

void runtime::tcrtLaunch(Call *call, const char *location,
                         const KernelInfo *kernel, const KernelWork *work,
                         int64_t blocks, void **parameters) {
  tcrtLaunchKernel(call, location, kernel, work, blocks, parameters, nullptr);
}

int64_t runtime::tcrtFetch(Call *call, const char *location,
                           const int64_t *number) {
  int64_t value = 0;
  call->waits = true;
  if (call->status.failed() || !call->target)
    return 0;
  Status status = call->target->device.fetch(&value, number, sizeof(value),
                                             call->target->stream);
  if (status.failed())
    refuse(*call, location, status.getMessage());
  else if (call->hasChecks)
    call->status = call->target->failures.take(call->target->stream);
  return call->status.failed() ? 0 : value;
}

int64_t runtime::tcrtIsMeasuring(Call *call) { return !call->target; }

int64_t runtime::tcrtHasFailed(Call *call) { return call->status.failed(); }

void runtime::tcrtObserve(Call *call, int64_t id, int64_t count,
                          const ObservedValue *const *values) {
  if (call->status.failed() || !call->target || !call->target->options.observer)
    return;
  int32_t ordinal = 0;
  for (size_t index = 0; index < call->argumentCount; ++index)
    if (call->arguments[index].deviceType == TC_DEVICE_CUDA)
      ordinal = call->arguments[index].deviceId;
  std::vector<TcArray> arrays(count);
  for (int64_t index = 0; index < count; ++index) {
    const ObservedValue &value = *values[index];
    const auto *layout = reinterpret_cast<const int64_t *>(&value + 1);
    // NOLINTNEXTLINE(performance-no-int-to-ptr): host code computes addresses.
    arrays[index] = {reinterpret_cast<void *>(value.data),
                     int32_t(value.deviceType),
                     value.deviceType == TC_DEVICE_CUDA ? ordinal : 0,
                     int32_t(value.rank),
                     {uint8_t(value.typeCode), uint8_t(value.typeBits), 1},
                     layout,
                     layout + value.rank,
                     0};
  }
  call->status = call->target->options.observer(id, arrays);
}

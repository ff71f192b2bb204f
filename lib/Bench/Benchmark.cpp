//===- Benchmark.cpp - Times a program on a GPU ---------------------------===//

#include "Bench/Benchmark.h"

using namespace mlir;
using namespace mlir::tensorcore;

/// A graph holds enough calls to amortize its own launch.
static constexpr int64_t kMinCallsPerGraph = 8;
static constexpr int kTimedRounds = 15;

llvm::Expected<Rotation> Rotation::create(runtime::Device &device, int ordinal,
                                          ArrayRef<HostArray> arguments,
                                          DeviceArrays first, int64_t usedBytes,
                                          int64_t maxCopies) {
  if (usedBytes == 0)
    return llvm::createStringError("the function launches nothing to time");
  Rotation rotation(device);
  int64_t spanned = 1;
  for (const HostArray &argument : arguments) {
    spanned += argument.getBytes().size();
    rotation.layouts.push_back(argument.getLayout());
  }

  // L2 is not strictly LRU, so the copies together are three times its size.
  const runtime::DeviceInfo &info = device.getInfo();
  int64_t wanted = std::min<int64_t>(
      {maxCopies,
       llvm::divideCeilSigned(3 * info.l2Bytes, std::min(usedBytes, spanned)),
       info.memoryBytes / 4 / spanned});
  rotation.copies.push_back(std::move(first));
  while (int64_t(rotation.copies.size()) < wanted) {
    auto copy = DeviceArrays::allocate(device, ordinal, rotation.layouts);
    if (!copy)
      return copy.takeError();
    if (llvm::Error error = copy->upload(arguments))
      return error;
    rotation.copies.push_back(std::move(*copy));
  }
  return rotation;
}

size_t Rotation::countCalls() const {
  return llvm::alignTo(kMinCallsPerGraph, copies.size());
}

llvm::Expected<std::unique_ptr<runtime::Graph>>
Rotation::capture(const Program &program, runtime::Module &module,
                  std::vector<runtime::Launch> *launches) const {
  using runtime::Status;
  auto enqueue = [&](void *stream, const std::function<Status()> &mark) {
    runtime::LaunchOptions options;
    options.dropsFailures = true;
    if (launches) {
      TENSORCORE_TRY(mark());
      options.afterLaunch = [&](const runtime::Launch &launch) {
        launches->push_back(launch);
        return mark();
      };
    }
    for (size_t call : llvm::seq(countCalls()))
      if (llvm::Error error = program.launch(
              *device, module, copies[call % copies.size()].getArrays(), stream,
              options))
        return Status(llvm::toString(std::move(error)));
    return Status();
  };
  std::unique_ptr<runtime::Graph> graph;
  if (llvm::Error error = toError(device->capture(enqueue, graph)))
    return error;
  return graph;
}

double tensorcore::getMedian(std::vector<double> values) {
  llvm::sort(values);
  return values[values.size() / 2];
}

llvm::Expected<Timing>
tensorcore::benchmark(const Program &program, runtime::Module &module,
                      const Rotation &rotation, const OperationCount &work,
                      const runtime::DeviceInfo &device) {
  auto graph = rotation.capture(program, module);
  if (!graph)
    return graph.takeError();
  std::vector<double> rounds(kTimedRounds);
  for (double &round : rounds)
    if (llvm::Error error = toError((*graph)->replay(1, round)))
      return error;
  double seconds = getMedian(rounds) / double(rotation.countCalls());
  return Timing{seconds, work.flops / seconds,
                work.cycles / seconds / double(device.smCount) / device.hertz};
}

static double getRoofline(const runtime::KernelWork &work,
                          const runtime::DeviceInfo &device) {
  double moving = double(work.bytes) / device.memoryBytesPerSecond;
  if (!work.operationsPerCycle)
    return moving;
  return std::max(moving, work.countOperations() / device.hertz /
                              double(work.operationsPerCycle * device.smCount));
}

llvm::Expected<std::vector<KernelTiming>>
tensorcore::profile(const Program &program, runtime::Module &module,
                    const Rotation &rotation,
                    const runtime::DeviceInfo &device) {
  std::vector<runtime::Launch> launches;
  auto graph = rotation.capture(program, module, &launches);
  if (!graph)
    return graph.takeError();
  // The copies are identical, so every call launches the same kernels.
  size_t kernels = launches.size() / rotation.countCalls();
  std::vector<std::vector<double>> times(kernels);
  for (int round = 0; round < kTimedRounds; ++round) {
    double whole = 0;
    std::vector<double> marks;
    if (llvm::Error error = toError((*graph)->replay(1, whole)))
      return error;
    if (llvm::Error error = toError((*graph)->readMarks(marks)))
      return error;
    for (size_t index : llvm::seq(launches.size()))
      times[index % kernels].push_back(marks[index + 1] - marks[index]);
  }
  std::vector<KernelTiming> timings;
  for (auto [launch, seconds] : llvm::zip(launches, times))
    timings.push_back(
        {launch, getMedian(seconds), getRoofline(launch.work, device)});
  return timings;
}

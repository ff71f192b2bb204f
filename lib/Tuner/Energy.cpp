//===- Energy.cpp - Measuring with the GPU's energy counter ---------------===//
//
// An H100 updates its energy counter about ten times a second. A window with
// arbitrary ends would be off by up to one update, so a measurement starts and
// ends on an update.
//
//===----------------------------------------------------------------------===//

#include "Tuner/Energy.h"

#include "Bench/Benchmark.h"

#include <future>
#include <thread>

using namespace mlir::tensorcore;
using namespace std::chrono_literals;
using runtime::Status;

namespace {
struct Reading {
  double joules;
  std::chrono::steady_clock::time_point time;
};
} // namespace

static Status awaitUpdate(runtime::Device &device, Reading &reading) {
  auto deadline = std::chrono::steady_clock::now() + 2s;
  for (double before = reading.joules; reading.joules == before;) {
    std::this_thread::sleep_for(200us);
    TENSORCORE_TRY(device.readEnergy(reading.joules));
    reading.time = std::chrono::steady_clock::now();
    if (reading.time > deadline)
      return Status("the energy counter does not move");
  }
  return {};
}

static Status measurePower(runtime::Device &device, double window,
                           double &watts) {
  Reading first{};
  TENSORCORE_TRY(device.readEnergy(first.joules));
  // The GPU's clock takes a while to settle under a new load.
  TENSORCORE_TRY(awaitUpdate(device, first));
  TENSORCORE_TRY(awaitUpdate(device, first));
  Reading last = first;
  std::chrono::duration<double> elapsed{};
  do {
    TENSORCORE_TRY(awaitUpdate(device, last));
    elapsed = last.time - first.time;
  } while (elapsed.count() < window);
  watts = (last.joules - first.joules) / elapsed.count();
  return {};
}

llvm::Expected<double> tuner::measureEnergy(runtime::Device &device,
                                            runtime::Graph &graph,
                                            double replaySeconds,
                                            double window) {
  double watts = 0;
  std::future<Status> meter = std::async(
      std::launch::async, [&] { return measurePower(device, window, watts); });
  // The GPU idles between bursts, so each burst is long.
  constexpr double kBurstSeconds = 0.02;
  auto count = int64_t(kBurstSeconds / replaySeconds) + 1;
  std::vector<double> bursts;
  do {
    if (llvm::Error error = toError(graph.replay(count, bursts.emplace_back())))
      return error;
  } while (meter.wait_for(0s) != std::future_status::ready);
  if (llvm::Error error = toError(meter.get()))
    return error;
  return watts * getMedian(bursts) / double(count);
}

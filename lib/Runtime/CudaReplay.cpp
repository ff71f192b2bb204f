//===- CudaReplay.cpp - Repeated calls as CUDA graphs ---------------------===//

#include "Runtime/CudaReplay.h"

#include <algorithm>
#include <cstring>
#include <thread>

using namespace mlir::tensorcore::runtime;
using namespace mlir::tensorcore::runtime::cuda;

Status CudaLaunch::enqueue(void **parameters, void *stream) const {
  LaunchAttribute overlap{LaunchAttribute::StreamSerialization, {1}};
  LaunchConfig config{{blocks, 1, 1}, {threads, 1, 1}, sharedBytes,
                      stream,         &overlap,        isDependent ? 1U : 0U};
  return check(
      getDriver().cuLaunchKernelEx(&config, function, parameters, nullptr),
      "launch a kernel");
}

void CudaLaunchList::add(const CudaLaunch &launch, void **parameters,
                         const char *parameterBytes) {
  size_t begin = values.size();
  for (const char *bytes = parameterBytes; *bytes; ++bytes) {
    const auto *value = static_cast<const char *>(*parameters++);
    values.insert(values.end(), value, value + uint8_t(*bytes));
  }
  entries.push_back({launch, parameterBytes, begin, values.size()});
}

std::vector<void *> CudaLaunchList::getParameters(size_t index) {
  std::vector<void *> parameters;
  char *value = values.data() + entries[index].begin;
  for (const char *bytes = entries[index].parameterBytes; *bytes; ++bytes) {
    parameters.push_back(value);
    value += uint8_t(*bytes);
  }
  return parameters;
}

bool CudaLaunchList::hasSameKernels(const CudaLaunchList &other) const {
  return std::equal(entries.begin(), entries.end(), other.entries.begin(),
                    other.entries.end(), [](const Entry &a, const Entry &b) {
                      return a.launch.function == b.launch.function;
                    });
}

std::vector<size_t>
CudaLaunchList::findChanges(const CudaLaunchList &other) const {
  std::vector<size_t> changes;
  for (size_t index = 0; index < size(); ++index) {
    const Entry &entry = entries[index];
    if (entry.launch.blocks != other[index].blocks ||
        !std::equal(values.data() + entry.begin, values.data() + entry.end,
                    other.values.data() + entry.begin))
      changes.push_back(index);
  }
  return changes;
}

Status CudaLaunchList::enqueue(void *stream) {
  for (size_t index = 0; index < size(); ++index)
    TENSORCORE_TRY((*this)[index].enqueue(getParameters(index).data(), stream));
  return {};
}

/// The calls on one stream that launch one sequence of kernels. Streams do not
/// share a graph, because the driver runs the launches of a graph in order.
class CudaReplays::Replay {
public:
  explicit Replay(void *stream) : stream(stream), thread(getOwner(stream)) {}

  bool serves(const CudaLaunchList &launches, void *other) const {
    return stream == other && thread == getOwner(other) &&
           previous.hasSameKernels(launches);
  }

  Status submit(CudaLaunchList launches) {
    // Updating a node costs about as much as launching its kernel, and building
    // the graph as much as a few calls.
    constexpr size_t kMaxChangedShare = 4, kMinRepeats = 2;
    bool isRepeat = previous.size() > 0 &&
                    launches.findChanges(previous).size() * kMaxChangedShare <=
                        launches.size();
    previous = std::move(launches);
    repeats += isRepeat;
    if (!isRepeat || repeats < kMinRepeats)
      return previous.enqueue(stream);
    // The call does not need the graph, so it survives a lack of memory for it.
    if (executable.value ? update() : build()) {
      executable.reset();
      repeats = 0;
      return previous.enqueue(stream);
    }
    return check(getDriver().cuGraphLaunch(executable.value, stream),
                 "launch the kernels");
  }

private:
  /// `CU_STREAM_PER_THREAD` names another stream on each thread.
  static std::thread::id getOwner(void *stream) {
    return uintptr_t(stream) == 2 ? std::this_thread::get_id()
                                  : std::thread::id();
  }

  static KernelNode describe(const CudaLaunch &launch, void **parameters) {
    return {launch.function,
            {launch.blocks, 1, 1},
            {launch.threads, 1, 1},
            launch.sharedBytes,
            parameters};
  }

  /// Builds a chain of the `previous` launches, and returns the driver's
  /// result.
  int build() {
    const Driver &driver = getDriver();
    RelaxedCapture relaxed;
    graph.reset();
    nodes.assign(previous.size(), nullptr);
    int result = driver.cuGraphCreate(&graph.value, 0);
    for (size_t index = 0; result == 0 && index < nodes.size(); ++index) {
      std::vector<void *> parameters = previous.getParameters(index);
      KernelNode node = describe(previous[index], parameters.data());
      result = driver.cuGraphAddKernelNode_v2(&nodes[index], graph.value,
                                              nullptr, 0, &node);
      GraphEdge edge =
          previous[index].isDependent ? kProgrammaticEdge : GraphEdge();
      if (result == 0 && index > 0)
        result = driver.cuGraphAddDependencies_v2(
            graph.value, &nodes[index - 1], &nodes[index], &edge, 1);
    }
    held = previous;
    return result ? result
                  : driver.cuGraphInstantiateWithFlags(&executable.value,
                                                       graph.value, 0);
  }

  /// Makes the graph hold the `previous` launches. That does not affect its
  /// launches that are in flight.
  int update() {
    std::vector<size_t> changes = previous.findChanges(held);
    for (size_t index : changes) {
      std::vector<void *> parameters = previous.getParameters(index);
      KernelNode node = describe(previous[index], parameters.data());
      if (int result = getDriver().cuGraphExecKernelNodeSetParams_v2(
              executable.value, nodes[index], &node))
        return result;
    }
    if (!changes.empty())
      held = previous;
    return 0;
  }

  void *stream;
  std::thread::id thread;
  /// The launches of the last call, and those that `executable` holds.
  CudaLaunchList previous, held;
  /// The number of calls that resembled the call before them.
  size_t repeats = 0;
  /// The graph is kept because its nodes name those of `executable`.
  Handle graph{getDriver().cuGraphDestroy};
  Handle executable{getDriver().cuGraphExecDestroy};
  std::vector<void *> nodes;
};

CudaReplays::CudaReplays() = default;

CudaReplays::~CudaReplays() = default;

bool CudaReplays::isSupported() {
  return getDriver().cuGraphAddDependencies_v2 != nullptr;
}

Status CudaReplays::submit(CudaLaunchList launches, void *stream) {
  constexpr size_t kMaxReplays = 16;
  std::list<Replay> taken;
  std::unique_lock lock(mutex);
  auto found =
      std::find_if(replays.begin(), replays.end(), [&](const Replay &replay) {
        return replay.serves(launches, stream);
      });
  if (found != replays.end())
    taken.splice(taken.end(), replays, found);
  else
    taken.emplace_back(stream);
  lock.unlock();

  Status status = taken.front().submit(std::move(launches));

  lock.lock();
  replays.splice(replays.begin(), taken);
  if (replays.size() > kMaxReplays)
    taken.splice(taken.end(), replays, std::prev(replays.end()));
  lock.unlock();
  if (!taken.empty()) {
    RelaxedCapture relaxed;
    taken.clear();
  }
  return status;
}

void CudaReplays::clear() { replays.clear(); }

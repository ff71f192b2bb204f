//===- Grid.cpp - The cluster scheduler -----------------------------------===//
//
// Resident clusters take turns, and a turn ends only after an atomic or a
// fence. A cluster gets its stacks at its first turn, so a kernel that has
// neither runs its clusters one after another, on one set of stacks.
//
//===----------------------------------------------------------------------===//

#include "Simulator/Machine.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"

using namespace mlir::tensorcore;
using namespace mlir::tensorcore::sim;
using runtime::Status;

/// Each thread's stack takes two of the host's mappings, of which Linux allows
/// a process about 65,000.
static constexpr int64_t kMaxResidentThreads = 8192;

namespace {
/// A place for one cluster. It is empty until its cluster first runs.
struct Slot {
  std::unique_ptr<Cluster> cluster;
  StackPool stacks;
};

class Grid {
public:
  explicit Grid(const Launch &launch);

  Status run();

private:
  Status startCluster(Slot &slot);

  const Launch &launch;
  std::mt19937_64 random;
  /// The indices of the clusters that have not started.
  llvm::SmallVector<unsigned> unstarted;
  /// Under a greedy seed, the first slot runs.
  std::deque<Slot> slots;
  std::vector<StackPool> spareStacks;
};
} // namespace

Grid::Grid(const Launch &launch) : launch(launch), random(launch.seed) {
  unsigned size = launch.kernel.clusterSize;
  unstarted = llvm::to_vector(llvm::seq(launch.blocks / size));
  llvm::shuffle(unstarted.begin(), unstarted.end(), random);
  int64_t blocks =
      std::min(launch.smCount, kMaxResidentThreads / launch.kernel.threads);
  slots.resize(std::min(unstarted.size(), std::max<size_t>(blocks / size, 2)));
}

Status Grid::startCluster(Slot &slot) {
  if (spareStacks.empty())
    if (std::error_code error = spareStacks.emplace_back().allocate(
            size_t(launch.kernel.clusterSize) * launch.kernel.threads))
      return Status("cannot allocate stacks: " + error.message());
  slot.stacks = std::move(spareStacks.back());
  spareStacks.pop_back();
  slot.cluster = std::make_unique<Cluster>(launch, unstarted.pop_back_val(),
                                           random, slot.stacks);
  return {};
}

Status Grid::run() {
  while (!slots.empty()) {
    if (!launch.isGreedy() && slots.size() > 1)
      std::swap(slots.front(), slots[random() % slots.size()]);
    Slot &slot = slots.front();
    if (!slot.cluster) {
      if (unstarted.empty()) {
        slots.pop_front();
        continue;
      }
      TENSORCORE_TRY(startCluster(slot));
    }
    TENSORCORE_TRY(slot.cluster->run());
    if (slot.cluster->hasEnded()) {
      slot.cluster.reset();
      spareStacks.push_back(std::move(slot.stacks));
    } else {
      slots.push_back(std::move(slot));
      slots.pop_front();
    }
  }
  return {};
}

Status sim::runGrid(const Launch &launch) {
  TENSORCORE_TRY(Grid(launch).run());
  if (launch.kernel.dependentLaunch && !launch.stream.hasWaited)
    return Status("no thread of a dependent launch runs griddepcontrol.wait, "
                  "so the launch may end before earlier work does");
  return {};
}

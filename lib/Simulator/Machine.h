//===- Machine.h - Threads, warps, blocks and clusters --------------------===//
//
// The state of one running cluster. Each thread is a fiber, which runs until it
// has to wait. A fault abandons every fiber, so a frame that can wait or fault
// must own no memory.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_SIMULATOR_MACHINE_H
#define TENSORCORE_SIMULATOR_MACHINE_H

#include "Simulator/Fiber.h"
#include "Simulator/GlobalMemory.h"
#include "Simulator/SharedMemory.h"
#include "Simulator/Stream.h"
#include "Simulator/Visibility.h"

#include "Runtime/Device.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/FormatVariadic.h"

#include <cstring>
#include <deque>
#include <random>

namespace mlir::tensorcore::sim {

constexpr unsigned kWarpLanes = 32;
constexpr unsigned kWarpgroupLanes = 128;
constexpr uint32_t kAllLanes = ~0U;

struct ThreadBlock;
class Cluster;
struct Warp;
struct Warpgroup;

/// What a thread does on reaching an op.
using Behavior = std::function<void(Thread &)>;

struct DecodedOp {
  Behavior behavior;
  /// The op's name and location.
  std::string description;
};

/// Says what a thread is waiting for, should that turn out to be a deadlock.
using Explanation = llvm::function_ref<std::string()>;

/// What an op does to global memory. An atomic that writes is a `Write`.
enum class Access : uint8_t { Read, AtomicRead, Write };

/// Threads that wait for something to change.
class WaitList {
public:
  /// Suspends `thread` until it finds `isDone` true after a `wake`.
  void waitUntil(Thread &thread, llvm::function_ref<bool()> isDone,
                 Explanation explanation);
  void wake();
  bool empty() const { return threads.empty(); }

private:
  std::vector<Thread *> threads;
};

struct Thread {
  /// A frame is large enough for the widest wgmma accumulator.
  static constexpr size_t kFrameBytes = 512;

  unsigned getLane() const { return id % kWarpLanes; }
  uint32_t getLaneBit() const { return 1U << getLane(); }

  Warpgroup &getWarpgroup() const;

  /// Word `index` of the operands that start at `offset`.
  uint32_t getWord(uint32_t offset, size_t index) const {
    uint32_t word;
    std::memcpy(&word, &operands[offset + index * sizeof(word)], sizeof(word));
    return word;
  }

  template <typename T>
  void setResult(const T &value, size_t index = 0) {
    std::memcpy(&results[index * sizeof(T)], &value, sizeof(T));
  }

  /// Ends the launch with a message in the syntax of `formatv`.
  template <typename... Args>
  [[noreturn]] void fault(const char *format, const Args &...args) {
    stop(llvm::formatv(format, args...));
  }

  /// Waits until the lanes of `mask` that have not exited are at this same
  /// instruction. One of them then runs `action` for all.
  void convergeLanes(uint32_t mask, llvm::function_ref<void()> action);
  /// Like `convergeLanes`, for instructions that need every thread of the warp
  /// or warpgroup to be alive.
  void convergeWarp(llvm::function_ref<void()> action);
  void convergeWarpgroup(llvm::function_ref<void()> action);

  /// Checks an access to global memory.
  std::byte *accessGlobal(Access access, uint64_t address, uint64_t bytes,
                          uint64_t alignment);
  /// Makes a plain write to bytes that `accessGlobal` returned.
  void writeGlobal(std::byte *to, const std::byte *from, uint64_t bytes) const;
  /// Turns an address in this block's shared memory into an offset.
  uint32_t getSharedOffset(uint64_t address, uint32_t alignment);
  void checkSharedAlignment(uint32_t offset, uint32_t alignment);
  /// Finds the block that an address in the cluster's shared memory belongs to.
  ThreadBlock &getOwner(uint64_t address);
  /// Finds a block of the cluster, which must still be running.
  ThreadBlock &getPeer(uint64_t rank);

  [[noreturn]] void exit();

  Fiber fiber;
  ThreadBlock *block = nullptr;
  Warp *warp = nullptr;
  const DecodedOp *instruction = nullptr;
  /// The reason for the current wait, if the thread is waiting.
  Explanation explanation;
  unsigned id = 0;
  /// Whether the launch is dependent, and this thread has not waited yet.
  bool isEarly = false;

  /// Compiled code leaves an instruction's operands here, and collects its
  /// result.
  alignas(16) std::array<std::byte, kFrameBytes> operands, results;

  CommitGroups asyncCopies, bulkStores;
  uint64_t proxyFenceTime = 0;
  uint64_t clusterArrivals = 0, clusterWaits = 0;

private:
  [[noreturn]] void stop(const llvm::formatv_object_base &cause);
};

struct Warp {
  llvm::MutableArrayRef<Thread> lanes;
  /// Masks of the lanes that have not exited, that can run, and that wait for
  /// others to converge.
  uint32_t live = 0, ready = 0, gathered = 0;
  /// The lane that last ran an action for others.
  Thread *executor = nullptr;
};

/// The registers of a wgmma accumulator, as a row-major matrix. An i32 is kept
/// as its bits.
struct Accumulator {
  const DecodedOp *origin = nullptr;
  std::vector<float> values;
  uint32_t version = 0;
  /// The commit group of the last wgmma that wrote the accumulator.
  uint64_t group = 0;
  bool isFenced = false;
};

struct Warpgroup {
  /// The instruction at which `arrivals` warps are waiting for the rest.
  const DecodedOp *instruction = nullptr;
  unsigned arrivals = 0;
  uint64_t generation = 0;
  WaitList waiters;

  CommitGroups wgmmas;
  std::vector<Accumulator> accumulators;
  /// The registers per thread that `setmaxnreg` asked for.
  unsigned registers = 0;
};

/// One of the barriers of `bar.sync`.
struct NamedBarrier {
  /// Both counts are in threads. If `expected` is zero, the barrier waits for
  /// every warp that has not exited.
  uint32_t expected = 0, arrived = 0;
  uint64_t generation = 0;
  WaitList waiters;
};

struct MBarrier;

/// A TMA load or an `st.async` into one block.
struct BulkLoad {
  MBarrier *barrier;
  Proxy proxy;
  std::vector<Span> spans;
};

struct MBarrier {
  /// Counts the load's bytes as complete.
  void land(BulkLoad &load);
  void completePhaseIfDue();

  uint32_t expected = 0, pending = 0;
  int64_t pendingBytes = 0;
  uint64_t phase = 0;
  /// Whether a wait has seen the last phase end.
  bool isObserved = true;
  /// The spans that loads wrote in this phase, and in earlier phases that no
  /// wait has seen.
  std::vector<std::pair<Span, Proxy>> landed, unobserved;
  WaitList waiters;
};

struct ThreadBlock {
  ThreadBlock(Cluster &cluster, unsigned index, unsigned rank);

  /// Faults in `thread` if no mbarrier was initialized at `offset`.
  MBarrier &getMBarrier(Thread &thread, uint32_t offset);

  Cluster &cluster;
  /// The block's index in the grid, and its rank in the cluster.
  unsigned index, rank;
  std::vector<Thread> threads;
  std::vector<Warp> warps;
  std::vector<Warpgroup> warpgroups;
  unsigned liveWarps;

  SharedMemory shared;
  std::array<NamedBarrier, 16> namedBarriers;
  std::map<uint32_t, MBarrier> mbarriers;
  /// The number of chunks with a `BulkLoad` in flight, and the last such load.
  size_t loadingChunks = 0;
  const DecodedOp *lastLoad = nullptr;
  /// Counts accesses to shared memory, to order them against fences.
  uint64_t time = 0;
  /// Whether a thread has run `launch_dependents`, or has exited.
  bool hasReleasedDependents = false;
};

/// The barrier of `barrier.cluster`.
struct ClusterBarrier {
  /// Counts a thread that has arrived, or has exited without arriving.
  void countDown();

  unsigned liveThreads = 0, pending = 0;
  uint64_t generation = 0;
  WaitList waiters;
};

/// A kernel as compiled for the host.
using KernelFunction = void(Thread *thread, std::byte *operands,
                            std::byte *results, void **parameters);

/// What the clusters of a grid have in common.
struct Launch {
  /// Whether warps and clusters have priorities, which drive them as far apart
  /// as their barriers allow. Otherwise they interleave.
  bool isGreedy() const { return seed % 2 == 0; }

  const runtime::KernelInfo &kernel;
  KernelFunction *function;
  void **parameters;
  /// The addresses of the parameters that are tensor maps.
  std::vector<const void *> tensorMaps;
  unsigned blocks;
  int64_t smCount;
  GlobalMemory &global;
  Stream &stream;
  /// This is null unless the kernel's clusters communicate.
  Visibility *visibility;
  uint64_t seed;
};

/// Runs the clusters of a launch, and returns the first fault.
runtime::Status runGrid(const Launch &launch);

/// The blocks that run together, and their scheduler.
class Cluster {
public:
  Cluster(const Launch &launch, unsigned index, std::mt19937_64 &random,
          const StackPool &stacks);

  /// Runs until the cluster ends, faults or gives other clusters a turn.
  runtime::Status run();
  bool hasEnded() const { return !barrier.liveThreads; }

  /// Runs other threads until `thread` has been made ready and is chosen.
  void suspend(Thread &thread);
  /// Lets other lanes run, and then perhaps other warps and clusters.
  void yield(Thread &thread);
  /// Makes `run` return `message`.
  [[noreturn]] void stop(Thread &thread, std::string message);

  /// Returns a load to fill in. Once issued, it lands on `mbarrier` at a time
  /// that the seed decides.
  BulkLoad &prepareLoad(MBarrier &mbarrier, Proxy proxy);
  void issueLoad();

  /// Suspends `thread` until the work before the launch ends, at a time that
  /// the seed decides.
  void waitForEarlierWork(Thread &thread);

  /// The lane of a nonempty mask that runs first.
  unsigned getFirstLane(uint32_t mask) const;

  const Launch &launch;
  std::deque<ThreadBlock> blocks;
  ClusterBarrier barrier;

private:
  enum class Timing : uint8_t { Late, Early, Random };

  Fiber &chooseFiber();
  Warp *chooseWarp();
  /// Decides whether the turn ends, after a round in which a lane yielded.
  bool decideToPause();
  /// Ends one thing that threads may wait for. Returns false if there is none.
  bool completeAsyncWork();
  void landOneLoad();
  std::string describeDeadlock();

  std::mt19937_64 &random;
  Timing timing;
  bool lanesDescend;
  /// Under a greedy seed, the first warp that can run does.
  std::vector<Warp *> order;
  Warp *current = nullptr;
  /// The lanes of `current` that run before another warp is considered.
  uint32_t roundLanes = 0;
  bool hasYielded = false, isPaused = false;
  uint64_t yieldedRounds = 0;
  std::vector<BulkLoad> loads;
  bool hasEarlierWorkEnded;
  WaitList earlyThreads;
  Fiber host;
  std::string fault;
};

} // namespace mlir::tensorcore::sim

#endif // TENSORCORE_SIMULATOR_MACHINE_H

//===- Cluster.cpp - The warp scheduler -----------------------------------===//

#include "Simulator/Machine.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/bit.h"

using namespace mlir::tensorcore;
using namespace mlir::tensorcore::sim;

ThreadBlock::ThreadBlock(Cluster &cluster, unsigned index, unsigned rank)
    : cluster(cluster), index(index), rank(rank),
      threads(cluster.launch.kernel.threads),
      warps(llvm::divideCeil(threads.size(), kWarpLanes)),
      warpgroups(llvm::divideCeil(threads.size(), kWarpgroupLanes)),
      liveWarps(warps.size()), shared(cluster.launch.kernel.sharedBytes) {
  for (auto [number, warp] : llvm::enumerate(warps)) {
    warp.lanes = llvm::MutableArrayRef(threads)
                     .drop_front(number * kWarpLanes)
                     .take_front(kWarpLanes);
    warp.live = warp.ready = kAllLanes >> (kWarpLanes - warp.lanes.size());
  }
  for (auto [id, thread] : llvm::enumerate(threads)) {
    thread.id = id;
    thread.isEarly = cluster.launch.kernel.dependentLaunch != 0;
    thread.block = this;
    thread.warp = &warps[id / kWarpLanes];
  }
}

static void runThread(void *argument) {
  auto &thread = *static_cast<Thread *>(argument);
  const Launch &launch = thread.block->cluster.launch;
  launch.function(&thread, thread.operands.data(), thread.results.data(),
                  launch.parameters);
  thread.exit();
}

Cluster::Cluster(const Launch &launch, unsigned index, std::mt19937_64 &random,
                 const StackPool &stacks)
    : launch(launch), random(random),
      timing(static_cast<Timing>(launch.seed % 3)),
      lanesDescend(random() % 2 != 0),
      hasEarlierWorkEnded(timing == Timing::Early) {
  unsigned size = launch.kernel.clusterSize;
  for (unsigned rank = 0; rank < size; ++rank)
    for (Warp &warp :
         blocks.emplace_back(*this, index * size + rank, rank).warps)
      order.push_back(&warp);
  llvm::shuffle(order.begin(), order.end(), random);
  barrier.pending = barrier.liveThreads = size * launch.kernel.threads;
  size_t count = 0;
  for (ThreadBlock &block : blocks)
    for (Thread &thread : block.threads)
      thread.fiber.start(stacks[count++], runThread, &thread);
}

runtime::Status Cluster::run() {
  isPaused = false;
  host.switchTo(chooseFiber());
  if (fault.empty() && !isPaused && !hasEnded())
    fault = describeDeadlock();
  return runtime::Status(fault);
}

void Cluster::suspend(Thread &thread) {
  Fiber &next = chooseFiber();
  if (&next != &thread.fiber)
    thread.fiber.switchTo(next);
}

void Cluster::yield(Thread &thread) {
  hasYielded = true;
  thread.warp->ready |= thread.getLaneBit();
  suspend(thread);
}

bool Cluster::decideToPause() {
  // A warp that spins can always run, and would put asynchronous work off
  // forever.
  if (++yieldedRounds % 64 == 0)
    completeAsyncWork();
  if (launch.isGreedy()) {
    // Losing priority only now and then keeps the drift, and still ends a spin.
    if (random() % 4 != 0)
      return false;
    llvm::erase(order, current);
    order.push_back(current);
  }
  current = nullptr;
  return true;
}

void Cluster::stop(Thread &thread, std::string message) {
  fault = std::move(message);
  thread.fiber.switchTo(host);
  llvm_unreachable("a thread ran after a fault");
}

unsigned Cluster::getFirstLane(uint32_t mask) const {
  return lanesDescend ? llvm::Log2_32(mask) : llvm::countr_zero(mask);
}

Fiber &Cluster::chooseFiber() {
  if (!current || !(roundLanes & current->ready)) {
    isPaused = std::exchange(hasYielded, false) && decideToPause();
    if (isPaused)
      return host;
    current = chooseWarp();
    if (!current)
      return host;
    roundLanes = current->ready;
  }
  Thread &thread = current->lanes[getFirstLane(roundLanes & current->ready)];
  roundLanes &= ~thread.getLaneBit();
  current->ready &= ~thread.getLaneBit();
  return thread.fiber;
}

Warp *Cluster::chooseWarp() {
  if (timing == Timing::Random && !loads.empty() && random() % 8 == 0)
    landOneLoad();
  // Staying with a warp for a few rounds keeps its stacks in the cache.
  if (!launch.isGreedy() && current && current->ready && random() % 8 != 0)
    return current;
  while (true) {
    size_t start = launch.isGreedy() ? 0 : random() % order.size();
    for (size_t step = 0; step < order.size(); ++step)
      if (Warp *warp = order[(start + step) % order.size()]; warp->ready)
        return warp;
    if (!completeAsyncWork())
      return nullptr;
  }
}

bool Cluster::completeAsyncWork() {
  if (!loads.empty()) {
    landOneLoad();
    return true;
  }
  if (earlyThreads.empty())
    return false;
  hasEarlierWorkEnded = true;
  earlyThreads.wake();
  return true;
}

void Cluster::waitForEarlierWork(Thread &thread) {
  earlyThreads.waitUntil(
      thread, [&] { return hasEarlierWorkEnded; },
      [] { return "the work before the launch"; });
}

BulkLoad &Cluster::prepareLoad(MBarrier &mbarrier, Proxy proxy) {
  return loads.emplace_back(BulkLoad{&mbarrier, proxy, {}});
}

void Cluster::issueLoad() {
  if (timing == Timing::Early)
    landOneLoad();
}

void Cluster::landOneLoad() {
  std::swap(loads[random() % loads.size()], loads.back());
  loads.back().barrier->land(loads.back());
  loads.pop_back();
}

std::string Cluster::describeDeadlock() {
  std::string message = "deadlock";
  for (ThreadBlock &block : blocks) {
    std::vector<std::string> waits;
    for (Thread &thread : block.threads)
      waits.push_back(thread.warp->live & thread.getLaneBit()
                          ? thread.instruction->description + " waits for " +
                                thread.explanation()
                          : "");
    for (size_t first = 0, last = 0; first < waits.size(); first = ++last) {
      while (last + 1 < waits.size() && waits[last + 1] == waits[first])
        ++last;
      if (waits[first].empty())
        continue;
      message += llvm::formatv("\n  in block {0}, ", block.index);
      message += first == last
                     ? llvm::formatv("thread {0}: ", first).str()
                     : llvm::formatv("threads {0}-{1}: ", first, last).str();
      message += waits[first];
    }
  }
  return message;
}

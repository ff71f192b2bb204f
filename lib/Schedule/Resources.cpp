//===- Resources.cpp - What a kernel needs of an SM -----------------------===//

#include "Schedule/Resources.h"

using namespace mlir;
using namespace mlir::tensorcore;

/// The driver's own shared memory in each block.
static constexpr int64_t kReservedSharedBytes = 1024;
/// A thread gets registers in multiples of this.
static constexpr int64_t kRegisterGranule = 8;

size_t tensorcore::findStream(ArrayRef<Stream> streams, StringRef name,
                              int64_t index) {
  const Stream *found = llvm::find_if(streams, [&](const Stream &stream) {
    return stream.name == name && stream.index == index;
  });
  assert(found != streams.end() && "no such stream");
  return found - streams.begin();
}

int64_t PipelinePlan::getBytes() const {
  int64_t stage = load == CopyKind::TMA ? 2 * kBarrierBytes : 0;
  for (const Stream &stream : streams)
    stage += stream.tile.getBytes();
  return stages * stage;
}

int64_t Resources::getSharedBytes() const {
  int64_t bytes =
      consumerWarps * stagingDepth * subtile.getBytes() + otherBytes;
  for (const PipelinePlan &pipeline : pipelines)
    bytes += pipeline.getBytes();
  return bytes;
}

/// The most registers that each thread can have, with so many warps on an SM.
/// Each quarter of an SM has its own registers and takes every fourth warp.
static int64_t getRegisterLimit(int64_t residentWarps) {
  return llvm::alignDown(
      kRegistersPerSM / (kWarpSize * kWarpsPerWarpgroup) /
          llvm::divideCeilSigned(residentWarps, kWarpsPerWarpgroup),
      kRegisterGranule);
}

RegisterPlan Resources::planRegisters(const Schedule &schedule) const {
  // A lone producer warp takes as many registers as a warpgroup.
  int64_t producers = schedule.isWarpSpecialized() + helperWarps;
  int64_t groups = consumerWarps / kWarpsPerWarpgroup;
  int64_t atLaunch =
      getRegisterLimit(schedule.blocksPerSM * consumerWarps + producers);
  if (!producers || groups <= 1 || registers <= atLaunch) {
    atLaunch = std::min(atLaunch, kMaxRegistersPerThread);
    return {producers, atLaunch, atLaunch, atLaunch};
  }
  int64_t producer = groups == 2 ? 40 : 32;
  auto getRest = [&] {
    return int64_t(llvm::alignDown(
        (atLaunch * (groups + 1) - producer) / groups, kRegisterGranule));
  };
  // Helpers mostly wait, so they can afford to spill.
  if (helperWarps && registers > getRest())
    producer = 24;
  int64_t consumer = getRest();
  return {kWarpsPerWarpgroup, producer, consumer, atLaunch};
}

int64_t tensorcore::getSharedBudget(const Chip &chip, int64_t blocks) {
  return blocks == 1 ? chip.sharedBytesPerBlock
                     : chip.sharedBytesPerSM / blocks - kReservedSharedBytes;
}

int64_t tensorcore::planBlocksPerSM(const Chip &chip, int64_t max,
                                    function_ref<Resources(int64_t)> describe) {
  for (int64_t blocks = max; blocks > 1; --blocks)
    if (Resources block = describe(blocks);
        block.registers <= getRegisterLimit(blocks * block.consumerWarps) &&
        block.getSharedBytes() <= getSharedBudget(chip, blocks))
      return blocks;
  return 1;
}

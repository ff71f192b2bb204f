//===- Warp.cpp - Shuffles, votes and registers ---------------------------===//

#include "Simulator/Decoder.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::sim;

/// The lane that `lane` reads, or nothing if that is out of range. `control`
/// holds the clamp in bits 0 to 4 and the mask of segments in bits 8 to 12.
static std::optional<int> getShuffleSource(NVVM::ShflKind kind, int lane,
                                           int operand, int control) {
  int segment = control >> 8 & 31;
  int first = lane & segment, bound = first | (control & 31 & ~segment);
  operand &= 31;
  if (kind == NVVM::ShflKind::up)
    return lane - operand >= bound ? std::optional(lane - operand)
                                   : std::nullopt;
  int source = first | (operand & ~segment);
  if (kind == NVVM::ShflKind::down)
    source = lane + operand;
  else if (kind == NVVM::ShflKind::bfly)
    source = lane ^ operand;
  return source <= bound ? std::optional(source) : std::nullopt;
}

static Behavior decodeShuffle(NVVM::ShflOp op, Decoder &decoder) {
  auto mask = decoder.read<uint32_t>(op.getThreadMask());
  auto value = decoder.read<uint32_t>(op.getVal());
  auto operand = decoder.read<int32_t>(op.getOffset());
  auto control = decoder.read<int32_t>(op.getMaskAndClamp());
  return [=, kind = op.getKind()](Thread &thread) {
    thread.convergeLanes(mask(thread), [&] {
      uint32_t members = mask(thread) & thread.warp->live;
      for (Thread &lane : thread.warp->lanes) {
        if (!(members & lane.getLaneBit()))
          continue;
        int self = static_cast<int>(lane.getLane());
        std::optional<int> source =
            getShuffleSource(kind, self, operand(lane), control(lane));
        int from = source.value_or(self);
        if (!(members >> from & 1))
          lane.fault("read of lane {0}, which takes no part", from);
        lane.setResult(value(thread.warp->lanes[from]));
        lane.setResult<uint32_t>(source.has_value(), 1);
      }
    });
  };
}

static Behavior decodeVote(NVVM::VoteSyncOp op, Decoder &decoder) {
  if (op.getKind() != NVVM::VoteSyncKind::ballot)
    return decoder.refuse("only a ballot is modeled");
  auto mask = decoder.read<uint32_t>(op.getMask());
  auto predicate = decoder.read<uint8_t>(op.getPred());
  return [=](Thread &thread) {
    thread.convergeLanes(mask(thread), [&] {
      uint32_t members = mask(thread) & thread.warp->live, votes = 0;
      for (Thread &lane : thread.warp->lanes)
        if ((members & lane.getLaneBit()) && (predicate(lane) & 1))
          votes |= lane.getLaneBit();
      for (Thread &lane : thread.warp->lanes)
        if (members & lane.getLaneBit())
          lane.setResult(votes);
    });
  };
}

static Behavior decodeElect(NVVM::ElectSyncOp op, Decoder &decoder) {
  auto mask = decoder.read(op.getMembermask(), kAllLanes);
  return [=](Thread &thread) {
    thread.convergeLanes(mask(thread), [&] {
      // The PTX manual promises the same lane every time, but not which.
      uint32_t members = mask(thread) & thread.warp->live;
      unsigned elected = thread.block->cluster.getFirstLane(members);
      for (Thread &lane : thread.warp->lanes)
        if (members & lane.getLaneBit())
          lane.setResult<uint8_t>(lane.getLane() == elected);
    });
  };
}

static Behavior decodeWarpSync(NVVM::SyncWarpOp op, Decoder &decoder) {
  auto mask = decoder.read<uint32_t>(op.getMask());
  return [=](Thread &thread) { thread.convergeLanes(mask(thread), [] {}); };
}

static Behavior decodeRegisterLimit(NVVM::SetMaxRegisterOp op,
                                    Decoder &decoder) {
  static constexpr unsigned kRegistersPerSm = 65536;
  return [count = op.getRegCount()](Thread &thread) {
    thread.convergeWarpgroup([&] {
      thread.getWarpgroup().registers = count;
      unsigned total = 0;
      for (const Warpgroup &group : thread.block->warpgroups)
        total += group.registers * kWarpgroupLanes;
      if (total > kRegistersPerSm)
        thread.fault("the block asks for {0} registers, and an SM has {1}",
                     total, kRegistersPerSm);
    });
  };
}

void sim::addWarpInstructions(InstructionSet &set) {
  set.add(0, decodeShuffle);
  set.add(0, decodeVote);
  set.add(0, decodeWarpSync);
  set.add(90, decodeElect);
  set.add(90, decodeRegisterLimit);
}

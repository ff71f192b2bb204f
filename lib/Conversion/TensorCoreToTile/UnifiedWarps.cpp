//===- UnifiedWarps.cpp - Warps that copy and multiply --------------------===//
//
// A step is unrolled over slices, each one instruction deep. While a slice is
// multiplied the next is read into registers, and a part of a later step is
// copied. With three stages and four slices:
//
//   slice      0         1         2         3
//   copy       s+2, 1/3  s+2, 2/3  s+2, 3/3  commit s+2, wait for s+1
//   read       s, 1      s, 2      s, 3      s+1, 0
//   multiply   s, 0      s, 1      s, 2      s, 3
//
// Positions run on from tile to tile, and the producer stays `stages - 1`
// ahead. So the slot that it fills was last read before the latest wait, also
// at the start of a tile.
//
//===----------------------------------------------------------------------===//

#include "MainLoop.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::tile;

namespace {
class UnifiedWarps {
public:
  explicit UnifiedWarps(MainLoop &loop)
      : loop(loop), b(loop.b), schedule(loop.schedule),
        order(b, loop.problem, schedule),
        slices(schedule.tileK / schedule.instruction->k),
        lead(std::min(schedule.stages - 1, loop.getSteps())) {}

  void run() {
    Int zero(b, 0), tiles = order.getCount();
    loop.start();
    fillRing(zero);
    emitLoop(b, zero, tiles, 1, [&](Int turn) {
      BasicCoord<Int> origin = order.locate(turn);
      Value sum = multiplyTile(turn, origin);
      // The next tile's loads are in flight while this one is stored.
      emitIf(b, turn + 1 < tiles, [&] { fillRing(turn + 1); });
      loop.store(sum, origin);
    });
    loop.finishStores();
    if (schedule.getClusterSize() > 1)
      asProducer([&] { loop.drain(loop.getPosition(tiles, zero)); });
  }

private:
  /// What one slice hands to the next.
  struct State {
    /// For A and B: the buffers being read, and the slice that is read already.
    SmallVector<Value> slot, factors;
    Value sum;

    static State from(ValueRange v) {
      return {{v[0], v[1]}, {v[2], v[3]}, v[4]};
    }
    SmallVector<Value> flatten() const {
      return {slot[0], slot[1], factors[0], factors[1], sum};
    }
  };

  bool usesTMA() const { return schedule.load == CopyKind::TMA; }

  void asProducer(function_ref<void()> body) {
    usesTMA() ? emitIf(b, LeaderOp::create(b), body) : body();
  }

  void fillRing(Int turn) {
    BasicCoord<Int> origin = order.locate(turn);
    asProducer([&] {
      emitLoop(b, Int(b, 0), Int(b, lead), 1, [&](Int step) {
        loop.produce(loop.getPosition(turn, step), origin, step);
      });
    });
  }

  /// Emits the share of producing `step` that goes before `slice`'s product.
  void produceShare(Int turn, BasicCoord<Int> origin, Int step, int64_t slice) {
    Int position = loop.getPosition(turn, step);
    // Copies are spread out only if they have a further step in which to land.
    int64_t early = lead > 1 ? std::max<int64_t>(1, slices - 1) : 1;
    if (usesTMA()) {
      // The later the leader acquires, the less it waits for other warps.
      if (slice == early - 1)
        asProducer([&] { loop.produce(position, origin, step); });
      return;
    }
    int64_t parts = schedule.load == CopyKind::Async ? early : 1;
    if (slice == 0)
      filling = AcquireOp::create(b, loop.ring, position).getBuffers();
    if (slice < parts)
      loop.load(filling, origin, step, slice, parts);
    if (slice == slices - 1)
      CommitOp::create(b, loop.ring, position);
  }

  SmallVector<Value> read(ValueRange slot, int64_t slice) {
    const Instruction &mma = *schedule.instruction;
    SmallVector<Value> factors;
    for (Operand operand : {Operand::A, Operand::B}) {
      bool isA = operand == Operand::A;
      Value buffer = slot[int(operand)];
      auto type = FactorType::get(
          b.getContext(), isA ? schedule.tile.row : schedule.tile.column, mma.k,
          cast<BufferType>(buffer.getType()).getElementType(),
          schedule.warps.row, schedule.warps.column, isA,
          mma.family == Family::MmaSync);
      factors.push_back(ReadOp::create(b, type, buffer, slice * mma.k,
                                       !loop.problem[operand].kMajor));
    }
    return factors;
  }

  /// Waits for a position, and puts its slot and its first slice in `state`.
  void enter(State &state, Int position, int64_t ahead) {
    state.slot = WaitOp::create(b, loop.ring, position, ahead).getBuffers();
    state.factors = read(state.slot, 0);
  }

  State multiplyStep(State state, Int turn, BasicCoord<Int> origin, Int step,
                     bool produces) {
    for (int64_t slice : llvm::seq(slices)) {
      SmallVector<Value> factors = state.factors;
      if (slice + 1 < slices)
        state.factors = read(state.slot, slice + 1);
      if (produces)
        produceShare(turn, origin, step + lead, slice);
      if (slice + 1 == slices) {
        // The last step reads its own slot again, in place of a branch.
        Int next = produces ? step + 1 : (step + 1).min(loop.getSteps() - 1);
        enter(state, loop.getPosition(turn, next), produces ? lead - 1 : 0);
      }
      state.sum = MultiplyOp::create(b, factors[0], factors[1], state.sum);
    }
    ReleaseOp::create(b, loop.ring, loop.getPosition(turn, step));
    return state;
  }

  Value multiplyTile(Int turn, BasicCoord<Int> origin) {
    State state;
    state.sum = ZerosOp::create(b, loop.getAccumulatorType());
    enter(state, loop.getPosition(turn, Int(b, 0)), lead - 1);
    auto emitSteps = [&](int64_t begin, int64_t end, bool produces) {
      if (begin < end)
        state = State::from(
            emitLoop(b, Int(b, begin), Int(b, end), 1, state.flatten(),
                     [&](Int step, ValueRange carried) {
                       return multiplyStep(State::from(carried), turn, origin,
                                           step, produces)
                           .flatten();
                     }));
    };
    // Two loops, so that neither asks whether there is more to load.
    int64_t steady = loop.getSteps() - lead;
    emitSteps(0, steady, /*produces=*/true);
    emitSteps(steady, loop.getSteps(), /*produces=*/false);
    return state.sum;
  }

  MainLoop &loop;
  ImplicitLocOpBuilder &b;
  const Schedule &schedule;
  TileOrder order;
  int64_t slices;
  /// How many steps the producer is ahead.
  int64_t lead;
  /// The buffers that the current step's copies go to.
  SmallVector<Value> filling;
};
} // namespace

void tensorcore::emitUnifiedWarps(MainLoop &loop) { UnifiedWarps(loop).run(); }

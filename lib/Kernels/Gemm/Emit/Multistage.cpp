//===- Multistage.cpp - Warps that copy and multiply ----------------------===//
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

#include "Kernels/Gemm/Emit/MainLoop.h"

#include "Hardware/Sparsity.h"
#include "Kernels/Gemm/Emit/Prefetch.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::tile;

namespace {
class UnifiedWarps {
public:
  explicit UnifiedWarps(MainLoop &loop)
      : loop(loop), b(loop.b), schedule(loop.schedule),
        slices(schedule.tileK / schedule.instruction->getKBlock()),
        lead(std::min(schedule.stages - 1,
                      loop.order.steps.getConstant().value_or(INT64_MAX))) {}

  void run() {
    BlockWork all = loop.start();
    auto prepare = [&](Int turn, BlockWork::Cursor cursor) {
      emitIf(b, turn < all.getCount(),
             [&] { fillRing(all.get(turn, cursor)); });
    };
    Int zero(b, 0);
    prepare(zero, all.getCursor());
    all.forEach(zero, 1, [&](Int turn, const Work &work, ValueRange cursor) {
      touchInputs(loop.product, work);
      Value sum = loop.accumulate(work, [&](const MainLoop::Run &run) {
        emitIf(b, run.isFirst == 0, [&] { fillRing(run); });
        return multiplyTile(run);
      });
      // The next tile's loads are in flight while this one is stored.
      prepare(turn + 1, cursor);
      loop.store(sum, work);
    });
    all.checkGroups();
    loop.finishStores();
    if (schedule.getClusterSize() > 1)
      asProducer([&] { loop.drain(all.getEnd()); });
  }

private:
  /// What one slice hands to the next.
  struct State {
    /// The buffers being read; and the slice that is read already, of each
    /// piece and then of any positions.
    SmallVector<Value> slot, factors;
    Value sum;

    State with(ValueRange values) const {
      return {values.take_front(slot.size()),
              values.slice(slot.size(), factors.size()), values.back()};
    }
    SmallVector<Value> flatten() const {
      SmallVector<Value> values = slot;
      values.append(factors);
      values.push_back(sum);
      return values;
    }
  };

  bool usesTMA() const { return schedule.load == CopyKind::TMA; }

  void asProducer(function_ref<void()> body) {
    usesTMA() ? emitIf(b, ElectOp::create(b), body) : body();
  }

  void fillRing(const Work &work) {
    Int filled = work.steps.min(lead);
    asProducer([&] {
      emitLoop(b, Int(b, 0), filled, 1,
               [&](Int step) { loop.produce(work, step); });
    });
    // The first wait counts on `lead` commits, so a short tile adds empty ones.
    if (schedule.load == CopyKind::Async && filled.getConstant() != lead)
      emitLoop(b, filled, Int(b, lead), 1, [&](Int step) {
        CommitOp::create(b, loop.ring, work.position + step);
      });
  }

  /// Emits the share of producing `step` that goes before `slice`'s product.
  void produceShare(const Work &work, Int step, int64_t slice) {
    Int position = work.position + step;
    // Copies are spread out only if they have a further step in which to land.
    int64_t early = lead > 1 ? std::max<int64_t>(1, slices - 1) : 1;
    if (usesTMA()) {
      // The later the leader acquires, the less it waits for other warps.
      // A warp that always led would fall behind, and hold the others up.
      if (slice == early - 1)
        emitIf(b, ElectOp::create(b, position),
               [&] { loop.produce(work, step); });
      return;
    }
    int64_t parts = schedule.load == CopyKind::Async ? early : 1;
    if (slice == 0)
      filling = AcquireOp::create(b, loop.ring, position).getBuffers();
    if (slice < parts)
      loop.load(filling, work, step, slice, parts);
    if (slice == slices - 1)
      CommitOp::create(b, loop.ring, position);
  }

  SmallVector<Value> read(ValueRange slot, const Work &work, Int step,
                          int64_t slice) {
    const Mma &mma = *schedule.instruction;
    SmallVector<Value> factors;
    for (auto [stream, buffer] : llvm::zip_equal(loop.product.streams, slot))
      if (stream.operand)
        factors.push_back(
            loop.readSlice(buffer, *stream.operand, work, step, slice));
    if (mma.sparse)
      factors.push_back(
          loop.readPositions(slot, slice * mma.k / sparsity::kBlockK));
    return factors;
  }

  Value multiply(ValueRange factors, int64_t slice, Arithmetic::Round round,
                 Value sum) {
    const Mma &mma = *schedule.instruction;
    for (std::pair<int, int> pieces : round)
      sum = MmaOp::create(b, loop.getPiece(factors, Operand::A, pieces),
                          loop.getPiece(factors, Operand::B, pieces), sum,
                          mma.sparse ? factors.back() : Value(),
                          mma.sparse && slice * mma.k % sparsity::kBlockK != 0);
    return sum;
  }

  /// Waits for a step, and puts its slot and any first slice in `state`.
  void enter(State &state, const Work &work, Int step, int64_t ahead) {
    state.slot =
        WaitOp::create(b, loop.ring, work.position + step, ahead).getBuffers();
    if (schedule.readsAhead())
      state.factors = read(state.slot, work, step, 0);
  }

  State multiplyStep(State state, const Work &work, Int step, bool produces) {
    loop.checkPositions(state.slot, work, step);
    SmallVector<Value> scales = loop.readScales(work, step);
    // Rounds take turns in one set of partial sums, so several fold each slice.
    auto rounds = loop.problem.arithmetic.getRounds();
    int64_t period = rounds.size() > 1 ? 1 : slices;
    Value total;
    for (int64_t slice : llvm::seq(slices)) {
      SmallVector<Value> factors = state.factors;
      if (!schedule.readsAhead())
        factors = read(state.slot, work, step, slice);
      else if (slice + 1 < slices)
        state.factors = read(state.slot, work, step, slice + 1);
      if (produces)
        produceShare(work, step + lead, slice);
      if (slice + 1 == slices) {
        // The last step reads its own slot again, in place of a branch.
        Int next = produces ? step + 1 : (step + 1).min(work.steps - 1);
        enter(state, work, next, produces ? lead - 1 : 0);
      }
      for (Arithmetic::Round round : rounds) {
        if (schedule.folds && slice % period == 0)
          total = std::exchange(state.sum,
                                ZerosOp::create(b, loop.getAccumulatorType()));
        state.sum = multiply(factors, slice, round, state.sum);
        if (schedule.folds && (slice + 1) % period == 0)
          state.sum =
              PromoteOp::create(b, total.getType(), total, state.sum, scales);
      }
    }
    ReleaseOp::create(b, loop.ring, work.position + step);
    return state;
  }

  Value multiplyTile(const Work &work) {
    State state;
    state.sum = ZerosOp::create(b, loop.getAccumulatorType());
    enter(state, work, Int(b, 0), lead - 1);

    auto emitSteps = [&](Int begin, Int end, bool produces) {
      if ((begin < end).getConstant() != 0)
        state = state.with(emitLoop(b, begin, end, 1, state.flatten(),
                                    [&](Int step, ValueRange carried) {
                                      return multiplyStep(state.with(carried),
                                                          work, step, produces)
                                          .flatten();
                                    }));
    };
    // Two loops, so that neither asks whether there is more to load.
    Int steady = work.steps - work.steps.min(lead);
    emitSteps(Int(b, 0), steady, /*produces=*/true);
    emitSteps(steady, work.steps, /*produces=*/false);
    return state.sum;
  }

  MainLoop &loop;
  ImplicitLocOpBuilder &b;
  const Schedule &schedule;
  int64_t slices;
  /// How many steps the producer is ahead.
  int64_t lead;
  /// The buffers that the current step's copies go to.
  SmallVector<Value> filling;
};
} // namespace

void tensorcore::emitUnifiedWarps(MainLoop &loop) { UnifiedWarps(loop).run(); }

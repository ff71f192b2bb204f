//===- Multistage.cpp - The K loop of mma.sync and FMA --------------------===//
//
// A k-tile is unrolled over k-blocks, each one instruction deep. While a
// k-block is multiplied, the next is read into registers and a part of a later
// k-tile is copied. With three stages and four k-blocks, in k-tile t:
//
//   k-block    0         1         2         3
//   copy       t+2, 1/3  t+2, 2/3  t+2, 3/3  commit t+2, wait for t+1
//   read       t, 1      t, 2      t, 3      t+1, 0
//   multiply   t, 0      t, 1      t, 2      t, 3
//
// Pipeline positions run on from tile to tile, and the loads stay `stages - 1`
// ahead. So the stage that they fill was last read before the latest wait, also
// at the start of a tile.
//
//===----------------------------------------------------------------------===//

#include "Hardware/Sparsity.h"
#include "Kernels/Gemm/Emit/MainLoop.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::gemm;
using namespace mlir::tensorcore::tile;

namespace {
class Multistage {
public:
  explicit Multistage(MainLoop &loop)
      : loop(loop), b(loop.b), config(loop.config),
        kBlocks(config.tileK / config.mma->getKBlock()),
        lead(std::min(config.stages - 1,
                      loop.grid.kTiles.getConstant().value_or(INT64_MAX))) {}

  void run() {
    std::unique_ptr<RasterScheduler> scheduler = loop.start();
    auto prepare = [&](Int iteration, TileScheduler::State state) {
      emitIf(b, scheduler->hasWork(iteration),
             [&] { fillPipeline(scheduler->getWork(iteration, state)); });
    };
    Int zero(b, 0);
    prepare(zero, scheduler->getInitialState());
    scheduler->forEach(
        zero, 1, [&](Int iteration, const WorkTile &work, ValueRange state) {
          loop.prefetchAuxInputs(work);
          Value accumulator =
              loop.accumulate(work, [&](const MainLoop::Run &run) {
                emitIf(b, run.isFirst == 0, [&] { fillPipeline(run); });
                return multiplyTile(run);
              });
          // The next tile's loads are in flight while this one is stored.
          prepare(iteration + 1, state);
          loop.store(accumulator, work);
        });
    scheduler->check();
    loop.epilogue.finish();
    if (config.getClusterSize() > 1)
      asProducer([&] { loop.drain(scheduler->getEndPosition()); });
  }

private:
  /// What one k-block hands to the next.
  struct State {
    /// The buffers being read. Then the k-block that is read already: each term
    /// of A and B, and any sparsity metadata.
    SmallVector<Value> stage, operands;
    Value accumulator;

    State with(ValueRange values) const {
      return {values.take_front(stage.size()),
              values.slice(stage.size(), operands.size()), values.back()};
    }

    SmallVector<Value> flatten() const {
      SmallVector<Value> values = stage;
      values.append(operands);
      values.push_back(accumulator);
      return values;
    }
  };

  bool usesTMA() const { return config.load == CopyKind::TMA; }

  void asProducer(function_ref<void()> body) {
    usesTMA() ? emitIf(b, ElectOp::create(b), body) : body();
  }

  void fillPipeline(const WorkTile &work) {
    Int filled = work.kTiles.min(lead);
    asProducer([&] {
      emitLoop(b, Int(b, 0), filled, 1,
               [&](Int kTile) { loop.produce(work, kTile); });
    });
    // The first wait counts on `lead` commits, so a short tile adds empty ones.
    if (config.load == CopyKind::Async && filled.getConstant() != lead)
      emitLoop(b, filled, Int(b, lead), 1, [&](Int kTile) {
        CommitOp::create(b, loop.pipeline, work.position + kTile);
      });
  }

  /// Emits the share of producing `kTile` that goes before the MMAs of
  /// `kBlock`.
  void produceShare(const WorkTile &work, Int kTile, int64_t kBlock) {
    Int position = work.position + kTile;
    // Copies are spread out only if they have a further k-tile in which to
    // land.
    int64_t early = lead > 1 ? std::max<int64_t>(1, kBlocks - 1) : 1;
    if (usesTMA()) {
      // The later the elected thread acquires, the less it waits for other
      // warps. A warp that was always elected would fall behind.
      if (kBlock == early - 1)
        emitIf(b, ElectOp::create(b, position),
               [&] { loop.produce(work, kTile); });
      return;
    }
    int64_t parts = config.load == CopyKind::Async ? early : 1;
    if (kBlock == 0)
      filling = AcquireOp::create(b, loop.pipeline, position).getBuffers();
    if (kBlock < parts)
      loop.load(filling, work, kTile, kBlock, parts);
    if (kBlock == kBlocks - 1)
      CommitOp::create(b, loop.pipeline, position);
  }

  SmallVector<Value> read(ValueRange stage, const WorkTile &work, Int kTile,
                          int64_t kBlock) {
    SmallVector<Value> operands;
    for (auto [stream, buffer] : llvm::zip_equal(config.streams, stage))
      if (stream.name != kMetadataStream)
        operands.push_back(
            loop.readKBlock(buffer, getOperand(stream), work, kTile, kBlock));
    if (config.mma->sparse)
      operands.push_back(
          loop.readMetadata(stage, kBlock * config.mma->k / sparsity::kBlockK));
    return operands;
  }

  Value multiply(ArrayRef<Value> operands, int64_t kBlock,
                 Arithmetic::Round round, Value accumulator) {
    MmaOperands in{{}, {}, kBlock * config.mma->k};
    in.metadata.assign(operands.take_back(config.mma->sparse));
    for (std::pair<int, int> terms : round) {
      in.a = {loop.getTerm(operands, Operand::A, terms)};
      in.b = loop.getTerm(operands, Operand::B, terms);
      accumulator = loop.mma.issue(in, accumulator);
    }
    return accumulator;
  }

  /// Waits for a k-tile, and puts its stage and any first k-block in `state`.
  void enter(State &state, const WorkTile &work, Int kTile, int64_t ahead) {
    state.stage = loop.wait(work, kTile, ahead);
    if (config.readsAhead())
      state.operands = read(state.stage, work, kTile, 0);
  }

  State multiplyKTile(State state, const WorkTile &work, Int kTile,
                      bool produces) {
    loop.checkMetadata(state.stage, work, kTile);
    SmallVector<Value> scales = loop.readScales(work, kTile);
    // Rounds share one partial accumulator, so with several, each k-block is
    // promoted.
    auto rounds = loop.problem.arithmetic.getRounds();
    int64_t period = rounds.size() > 1 ? 1 : kBlocks;
    Value total;
    for (int64_t kBlock : llvm::seq(kBlocks)) {
      SmallVector<Value> operands = state.operands;
      if (!config.readsAhead())
        operands = read(state.stage, work, kTile, kBlock);
      else if (kBlock + 1 < kBlocks)
        state.operands = read(state.stage, work, kTile, kBlock + 1);
      if (produces)
        produceShare(work, kTile + lead, kBlock);
      if (kBlock + 1 == kBlocks) {
        // The last k-tile reads its own stage again, in place of a branch.
        Int next = produces ? kTile + 1 : (kTile + 1).min(work.kTiles - 1);
        enter(state, work, next, produces ? lead - 1 : 0);
      }
      for (Arithmetic::Round round : rounds) {
        if (config.promotes() && kBlock % period == 0)
          total = std::exchange(state.accumulator,
                                ZerosOp::create(b, loop.accumulatorType));
        state.accumulator =
            multiply(operands, kBlock, round, state.accumulator);
        if (config.promotes() && (kBlock + 1) % period == 0)
          state.accumulator = PromoteOp::create(b, total.getType(), total,
                                                state.accumulator, scales);
      }
    }
    ReleaseOp::create(b, loop.pipeline, work.position + kTile);
    return state;
  }

  Value multiplyTile(const WorkTile &work) {
    State state;
    state.accumulator = ZerosOp::create(b, loop.accumulatorType);
    enter(state, work, Int(b, 0), lead - 1);
    auto emitKTiles = [&](Int begin, Int end, bool produces) {
      auto body = [&](Int kTile, ValueRange carried) {
        return multiplyKTile(state.with(carried), work, kTile, produces)
            .flatten();
      };
      if ((begin < end).getConstant() != 0)
        state = state.with(emitLoop(b, begin, end, 1, state.flatten(), body));
    };
    // With two loops, neither asks whether there is more to load.
    Int steady = work.kTiles - work.kTiles.min(lead);
    emitKTiles(Int(b, 0), steady, /*produces=*/true);
    emitKTiles(steady, work.kTiles, /*produces=*/false);
    return state.accumulator;
  }

  MainLoop &loop;
  ImplicitLocOpBuilder &b;
  const Config &config;
  int64_t kBlocks;
  /// How many k-tiles the loads are ahead.
  int64_t lead;
  /// The stage that the current k-tile's copies go to.
  SmallVector<Value> filling;
};
} // namespace

void gemm::emitMultistageLoop(MainLoop &loop) { Multistage(loop).run(); }

//===- WarpSpecialized.cpp - The K loops of wgmma -------------------------===//

#include "Codegen/WarpSpecialization.h"
#include "Kernels/Gemm/Emit/MainLoop.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::gemm;
using namespace mlir::tensorcore::tile;

/// Issues the MMAs of one round, with both operands in shared memory.
static Value issueRound(MainLoop &loop, ValueRange stage,
                        Arithmetic::Round round, Value accumulator,
                        Int accumulate) {
  SmallVector<Value, 1> metadata;
  for (int64_t block : llvm::seq(loop.countMetadataBlocks()))
    metadata.push_back(loop.readMetadata(stage, block));
  for (std::pair<int, int> terms : round)
    accumulator = loop.mma.issue({{loop.getTerm(stage, Operand::A, terms)},
                                  loop.getTerm(stage, Operand::B, terms),
                                  /*k=*/0,
                                  !loop.problem[Operand::A].kMajor,
                                  !loop.problem[Operand::B].kMajor,
                                  metadata},
                                 accumulator,
                                 std::exchange(accumulate, accumulate.like(1)));
  return accumulator;
}

/// Reads the run of A's k-blocks that starts with `first`, and issues its MMAs.
static Value issueFromRegisters(MainLoop &loop, ValueRange stage,
                                const WorkTile &work, Int kTile, int64_t first,
                                Value accumulator) {
  const Config &c = loop.config;
  MmaOperands operands{{},
                       loop.getTerm(stage, Operand::B, {}),
                       first * c.mma->k,
                       /*aMNMajor=*/false,
                       !loop.problem[Operand::B].kMajor};
  for (int64_t kBlock : llvm::seq(
           first, std::min(first + c.getRegisterKBlocks(), c.tileK / c.mma->k)))
    operands.a.push_back(loop.readKBlock(loop.getTerm(stage, Operand::A, {}),
                                         Operand::A, work, kTile, kBlock));
  return loop.mma.issue(operands, accumulator,
                        first ? Int(loop.b, 1, /*bits=*/1) : kTile != 0);
}

/// One group of MMAs stays in flight, so the tensor cores never go idle.
static Value multiplyOverlapped(MainLoop &loop, const WorkTile &work,
                                function_ref<void()> afterLastIssue) {
  ImplicitLocOpBuilder &b = loop.b;
  int64_t kBlocks = loop.config.tileK / loop.config.mma->k,
          run = loop.config.getRegisterKBlocks();
  auto body = [&](Int kTile, ValueRange state) -> SmallVector<Value> {
    Int position = work.position + kTile, later = kTile != 0;
    SmallVector<Value> stage = loop.wait(work, kTile);
    Value accumulator =
        run ? issueFromRegisters(loop, stage, work, kTile, 0, state[0])
            : issueRound(loop, stage, loop.problem.arithmetic.getRounds()[0],
                         state[0], later);
    // The next k-tile would overwrite the registers of a lone run.
    accumulator = loop.mma.wait(accumulator, /*pending=*/run != kBlocks);
    emitIf(b, later,
           [&] { ReleaseOp::create(b, loop.pipeline, position - 1); });
    for (int64_t first = run; 0 < first && first < kBlocks; first += run)
      accumulator = loop.mma.wait(
          issueFromRegisters(loop, stage, work, kTile, first, accumulator),
          /*pending=*/1);
    return {accumulator};
  };
  Value accumulator = UndefinedOp::create(b, loop.accumulatorType);
  accumulator = emitLoop(b, Int(b, 0), work.kTiles, 1, accumulator, body)[0];
  afterLastIssue();
  accumulator = loop.mma.wait(accumulator, /*pending=*/0);
  ReleaseOp::create(b, loop.pipeline, work.position + work.kTiles - 1);
  return accumulator;
}

/// Waits for all wgmmas after each k-tile, to promote the partial accumulators
/// or to reuse the sparsity metadata registers. Other warpgroups fill the gap.
static Value multiplyDrained(MainLoop &loop, const WorkTile &work) {
  ImplicitLocOpBuilder &b = loop.b;
  FragmentType type = loop.accumulatorType;
  bool promotes = loop.config.promotes();
  auto body = [&](Int kTile, ValueRange state) -> SmallVector<Value> {
    Int position = work.position + kTile;
    SmallVector<Value> stage = loop.wait(work, kTile);
    auto rounds = loop.problem.arithmetic.getRounds();
    Value total = state[0];
    for (auto [index, round] : llvm::enumerate(rounds)) {
      Value partial =
          promotes
              ? issueRound(loop, stage, round, UndefinedOp::create(b, type),
                           Int(b, 0, /*bits=*/1))
              : issueRound(loop, stage, round, total, kTile != 0);
      SmallVector<Value> scales = loop.readScales(work, kTile);
      if (index == 0)
        loop.checkMetadata(stage, work, kTile);
      partial = loop.mma.wait(partial, /*pending=*/0);
      if (index + 1 == rounds.size())
        ReleaseOp::create(b, loop.pipeline, position);
      total = promotes ? PromoteOp::create(b, type, total, partial, scales)
                       : partial;
    }
    return {total};
  };
  Value first = promotes ? Value(ZerosOp::create(b, type))
                         : Value(UndefinedOp::create(b, type));
  return emitLoop(b, Int(b, 0), work.kTiles, 1, first, body)[0];
}

void gemm::emitWarpSpecializedLoop(MainLoop &loop) {
  ImplicitLocOpBuilder &b = loop.b;
  int64_t consumers = loop.config.getConsumers();
  std::unique_ptr<RasterScheduler> scheduler = loop.start();

  auto compute = [&](const OrderBarrier &order, const WorkTile &work) {
    order.wait();
    loop.prefetchAuxInputs(work);
    auto multiply = [&](const MainLoop::Run &run) {
      auto handOver = [&] { emitIf(b, run.isLast, [&] { order.arrive(); }); };
      if (!loop.config.drainsKTiles())
        return multiplyOverlapped(loop, run, handOver);
      Value accumulator = multiplyDrained(loop, run);
      handOver();
      return accumulator;
    };
    loop.store(loop.accumulate(work, multiply), work);
  };
  auto consume = [&](Int consumer) {
    // The barrier also keeps a consumer from waiting on the pipeline too early:
    // an mbarrier's parity cannot tell one lap from the lap after next.
    OrderBarrier order(b, loop.resources, consumer);
    scheduler->forEach(
        consumer, consumers,
        [&](Int, const WorkTile &work, ValueRange) { compute(order, work); });
    loop.epilogue.finish();
  };
  auto produce = [&] {
    Int zero(b, 0);
    scheduler->forEach(zero, 1, [&](Int, const WorkTile &work, ValueRange) {
      emitLoop(b, zero, work.kTiles, 1,
               [&](Int kTile) { loop.produce(work, kTile); });
    });
    scheduler->check();
    loop.drain(scheduler->getEndPosition());
  };
  emitWarpSpecialized(b, loop.config, loop.resources, consumers, consume,
                      produce);
}

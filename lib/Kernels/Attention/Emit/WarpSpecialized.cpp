//===- WarpSpecialized.cpp - Attention on wgmma ---------------------------===//
//
// A k-tile issues its QK^T together with the PV of the k-tile before. It finds
// its maxima while the tensor cores finish that, and makes its exponentials
// while they serve the other warpgroups:
//
//   tensor cores   QK j   PV j-1                    QK j+1   PV j
//   threads               maxima j   exponentials j          maxima j+1
//
//===----------------------------------------------------------------------===//

#include "Codegen/WarpSpecialization.h"
#include "Kernels/Attention/Emit/Results.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::attention;
using namespace mlir::tensorcore::tile;

namespace {
class WarpSpecializedAttention {
public:
  explicit WarpSpecializedAttention(const Launch &launch)
      : launch(launch), b(launch.b), mma(launch.mma), config(launch.config),
        pipelines{allocate(Q), allocate(K), allocate(V), allocate(Staged)},
        epilogue(b, launch.resources, launch.result, launch.resultMap),
        order(b, launch.resources) {
    epilogue.clipped = launch.problem.op.getQueryOffsets() != nullptr;
  }

  void run() {
    emitIf(b, ElectOp::create(b), [&] {
      for (const OperandLoader &loader : launch.loads.loaders)
        loader.prefetch();
    });
    SyncOp::create(b, /*cluster=*/config.getClusterSize() > 1);
    AwaitPriorKernelOp::create(b);
    // A work tile hands on its position in the pipeline of the staged inputs,
    // which only masked k-tiles pass through.
    using Role = Int (WarpSpecializedAttention::*)(Int, const QueryTile &, Int);
    auto forEachTile = [&](Role role) {
      auto step = [&](Int iteration, const QueryTile &tile, ValueRange staged) {
        return SmallVector<Value>{
            (this->*role)(iteration, tile, {b, staged[0]})};
      };
      return Int(b, launch.tiles.forEach(Value(Int(b, 0)), step)[0]);
    };
    emitWarpSpecialized(
        b, config, launch.resources, /*consumers=*/1,
        [&](Int) {
          forEachTile(&WarpSpecializedAttention::consume);
          epilogue.finish();
        },
        [&] { drain(forEachTile(&WarpSpecializedAttention::produce)); });
  }

private:
  Value allocate(Input input) {
    const PipelinePlan &plan = launch.resources.pipelines[input];
    return plan.stages
               ? allocatePipeline(b, plan, launch.loads.getLoaders(input))
               : Value();
  }

  /// A block must not exit while another may still signal its barriers.
  void drain(Int end) {
    for (Input input : {K, V})
      if (config.getClusterSize() > 1 && pipelines[input])
        for (int64_t stage : llvm::seq(config.stages))
          AcquireOp::create(b, pipelines[input], end + stage);
  }

  void fill(Input input, Int position, function_ref<void(ValueRange)> load) {
    load(AcquireOp::create(b, pipelines[input], position).getBuffers());
    CommitOp::create(b, pipelines[input], position);
  }

  Int passInputs(Int position, const KTile &kTile) const {
    return config.inputStages ? position + kTile.isMasked.cast(32) : position;
  }

  /// The pipeline position of Q is the iteration.
  Int produce(Int iteration, const QueryTile &tile, Int staged) {
    auto loadKeys = [&](Input input, Int index, Int firstKey) {
      if (pipelines[input])
        fill(input, tile.position + index, [&](ValueRange buffers) {
          launch.loads.loadKeys(input, buffers[0], tile, firstKey);
        });
    };
    auto loadInputs = [&](const KTile &kTile, Int position) {
      emitIf(b, kTile.isMasked & int64_t(config.inputStages > 0), [&] {
        fill(Staged, position, [&](ValueRange buffers) {
          launch.loads.loadInputs(buffers, tile, kTile.firstKey);
        });
      });
      return passInputs(position, kTile);
    };
    // Loads go in the order in which their stages are released.
    Int zero(b, 0);
    KTile opening = launch.tiles.getKTile(tile, zero);
    loadKeys(K, zero, opening.firstKey);
    fill(Q, iteration, [&](ValueRange buffers) {
      launch.loads.loadQueries(buffers[0], tile);
    });
    auto step = [&](Int index, ValueRange carried) -> SmallVector<Value> {
      KTile next = launch.tiles.getKTile(tile, index.min(tile.kTiles - 1));
      Int exists = index < tile.kTiles;
      emitIf(b, exists, [&] { loadKeys(K, index, next.firstKey); });
      loadKeys(V, index - 1, {b, carried[0]});
      return {next.firstKey, loadInputs({next.firstKey, next.isMasked & exists},
                                        {b, carried[1]})};
    };
    return {b,
            emitLoop(b, zero + 1, tile.kTiles + 1, 1,
                     {opening.firstKey, loadInputs(opening, staged)}, step)[1]};
  }

  /// With ping-pong, the warpgroups `issue` their MMAs one after another.
  void inOrder(Int position, function_ref<void()> issue) {
    if (!launch.resources.orderedConsumers)
      return issue();
    Int group =
        Int(b, ThreadIdOp::create(b)) / (kWarpsPerWarpgroup * kWarpSize);
    order.wait(group, position);
    issue();
    order.arrive(group);
  }

  Int consume(Int iteration, const QueryTile &tile, Int staged) {
    launch.tiles.check(tile, config.getTileWarps() * kWarpSize);
    ScoreReader reader(launch, tile);
    Softmax softmax(reader);
    Int first = tile.position, no(b, 0, /*bits=*/1), yes(b, 1, /*bits=*/1);
    Input values = config.sharesKeys ? K : V;
    auto wait = [&](Input input, Int position) {
      return WaitOp::create(b, pipelines[input], position).getBuffers();
    };
    Value query, scores;
    auto issueQK = [&](Value key) {
      MmaOperands operands{{query}, key};
      operands.depth = launch.problem.paddedHeadSize;
      scores = mma.issue(
          operands,
          UndefinedOp::create(b, mma.getAccumulatorType(config.tile.column)),
          no);
    };
    auto issuePV = [&](Value output, ValueRange p, Int index) {
      return mma.issue({p, launch.sliceValues(wait(values, first + index)[0]),
                        /*k=*/0, /*aMNMajor=*/false, /*bMNMajor=*/true},
                       output, yes);
    };
    auto finishQK = [&](Int index, const KTile &kTile, Int position,
                        int pending) {
      scores = mma.wait(scores, pending);
      if (!config.sharesKeys)
        ReleaseOp::create(b, pipelines[K], first + index);
      return reader.read(
          scores, kTile,
          {[&]() -> SmallVector<Value> { return wait(Staged, position); },
           [&] {
             SyncWarpOp::create(b);
             ReleaseOp::create(b, pipelines[Staged], position);
           }});
    };
    auto finishPV = [&](Value output, Int index) {
      output = mma.wait(output, /*pending=*/0);
      ReleaseOp::create(b, pipelines[values], first + index);
      return output;
    };
    // A k-tile hands on the output accumulator, the position of the staged
    // inputs, the softmax's state and P.
    auto carry = [&](Value output, Int position,
                     const Softmax::Update &update) {
      SmallVector<Value> carried{output, position};
      carried.append(update.state);
      carried.append(update.p);
      return carried;
    };

    Int zero(b, 0);
    KTile kTile = launch.tiles.getKTile(tile, zero);
    query = wait(Q, iteration)[0];
    Value key = wait(K, first)[0];
    inOrder(first, [&] { issueQK(key); });
    Softmax::Update opening =
        softmax.advance(finishQK(zero, kTile, staged, /*pending=*/0),
                        softmax.getInitialState(), /*getOutput=*/{});
    size_t stateSize = opening.state.size();
    auto body = [&](Int index, ValueRange carried) {
      KTile own = launch.tiles.getKTile(tile, index);
      Value output, next = wait(K, first + index)[0];
      inOrder(first + index, [&] {
        issueQK(next);
        output =
            issuePV(carried[0], carried.drop_front(2 + stateSize), index - 1);
      });
      Int position(b, carried[1]);
      Softmax::Update update =
          softmax.advance(finishQK(index, own, position, /*pending=*/1),
                          carried.slice(2, stateSize),
                          [&] { return finishPV(output, index - 1); });
      return carry(update.output, passInputs(position, own), update);
    };
    Value zeros =
        ZerosOp::create(b, mma.getAccumulatorType(config.getWarpChannels()));
    SmallVector<Value> last =
        emitLoop(b, zero + 1, tile.kTiles, 1,
                 carry(zeros, passInputs(staged, kTile), opening), body);

    ReleaseOp::create(b, pipelines[Q], iteration);
    Value output = issuePV(last[0], ArrayRef(last).drop_front(2 + stateSize),
                           tile.kTiles - 1);
    writeResults(reader, softmax, finishPV(output, tile.kTiles - 1),
                 ArrayRef(last).slice(2, stateSize), epilogue);
    return {b, last[1]};
  }

  const Launch &launch;
  ImplicitLocOpBuilder &b;
  const MmaEmitter &mma;
  const Config &config;
  std::array<Value, 4> pipelines;
  Epilogue epilogue;
  OrderBarrier order;
};
} // namespace

void attention::emitWarpSpecializedLoop(const Launch &launch) {
  WarpSpecializedAttention(launch).run();
}

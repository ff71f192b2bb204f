//===- WarpSpecialized.cpp - Attention on wgmma ---------------------------===//
//
// A k-tile issues its QK^T together with the PV of the k-tile before. It finds
// its maxima and its first exponentials while the tensor cores finish that, and
// makes the others while they serve the other warpgroups:
//
//   tensor cores   QK j   PV j-1                          QK j+1   PV j
//   threads               maxima j, first exps j   exps j          maxima j+1
//
// A work tile's last PV goes with the first QK^T of the next work tile, which
// runs while the results are written.
//
//===----------------------------------------------------------------------===//

#include "Codegen/WarpSpecialization.h"
#include "Kernels/Attention/Emit/Results.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::attention;
using namespace mlir::tensorcore::tile;

namespace {
/// The pipelines of Q, K, V and the staged inputs. The position in that of Q is
/// the iteration, and only masked k-tiles pass through the last.
class Pipelines {
public:
  explicit Pipelines(const Launch &launch)
      : b(launch.b), config(launch.config) {
    for (Input input : {Q, K, V, Staged})
      if (const PipelinePlan &plan = launch.resources.pipelines[input];
          plan.stages)
        all[input] = allocatePipeline(b, plan, launch.loads.getLoaders(input));
  }

  /// Does nothing for an input that has no pipeline.
  void fill(Input input, Int position,
            function_ref<void(ValueRange)> load) const {
    if (!all[input])
      return;
    load(AcquireOp::create(b, all[input], position).getBuffers());
    CommitOp::create(b, all[input], position);
  }

  SmallVector<Value> wait(Input input, Int position) const {
    return WaitOp::create(b, all[input], position).getBuffers();
  }

  void release(Input input, Int position) const {
    ReleaseOp::create(b, all[input], position);
  }

  /// The position of the staged inputs after a k-tile.
  Int passInputs(Int position, const KTile &kTile) const {
    return config.inputStages ? position + kTile.isMasked.cast(32) : position;
  }

  /// A block must not exit while another may still signal its barriers.
  void drain(Int end) const {
    for (Input input : {K, V})
      if (config.getClusterSize() > 1 && all[input])
        for (int64_t stage : llvm::seq(config.stages))
          AcquireOp::create(b, all[input], end + stage);
  }

private:
  ImplicitLocOpBuilder &b;
  const Config &config;
  std::array<Value, 4> all;
};

/// One consumer warpgroup.
class Consumer {
public:
  Consumer(const Launch &launch, const Pipelines &pipelines,
           const Epilogue &epilogue)
      : launch(launch), b(launch.b), mma(launch.mma), config(launch.config),
        pipelines(pipelines), epilogue(epilogue),
        values(config.sharesKeys ? K : V),
        order(b, launch.resources,
              Int(b, ThreadIdOp::create(b)) /
                  (kWarpsPerWarpgroup * kWarpSize)) {}

  void run() const {
    Int zero(b, 0);
    Value query = pipelines.wait(Q, zero)[0], key = pipelines.wait(K, zero)[0];
    order.wait();
    Value scores = issueQK(query, key);
    order.arrive();
    auto step = [&](Int iteration, const QueryTile &tile, ValueRange given) {
      Opening next = compute(iteration, tile, {given[0], given[1], given[2]});
      return SmallVector<Value>{next.query, next.scores, next.staged};
    };
    launch.tiles.forEach({query, mma.wait(scores, /*pending=*/0), zero}, step);
    epilogue.finish();
  }

private:
  /// What a work tile starts with: its queries, the scores of its first k-tile,
  /// and the position of the staged inputs.
  struct Opening {
    Value query, scores, staged;
  };

  /// What a k-tile hands on to the next, whose keys are `key`.
  struct Progress {
    SmallVector<Value> flatten() const {
      SmallVector<Value> all{key, staged, update.output};
      all.append(update.state);
      all.append(update.p);
      return all;
    }

    /// Undoes `flatten`, for other values.
    Progress with(ValueRange all) const {
      return {all[0],
              all[1],
              {all.take_back(update.p.size()), all[2],
               all.slice(3, update.state.size())}};
    }

    Value key, staged;
    Softmax::Update update;
  };

  Value issueQK(Value query, Value key) const {
    MmaOperands operands{{query}, key};
    operands.depth = launch.problem.paddedHeadSize;
    return mma.issue(
        operands,
        UndefinedOp::create(b, mma.getAccumulatorType(config.tile.column)),
        Int(b, 0, /*bits=*/1));
  }

  Value issuePV(const Softmax::Update &update, Value value) const {
    return mma.issue({ValueRange(update.p), launch.sliceValues(value), /*k=*/0,
                      /*aMNMajor=*/false, /*bMNMajor=*/true},
                     update.output, Int(b, 1, /*bits=*/1));
  }

  Value finishPV(Value output, Int position, int pending) const {
    output = mma.wait(output, pending);
    pipelines.release(values, position);
    return output;
  }

  /// Runs a work tile up to its last PV. No keys come after `lastPosition`.
  Progress walk(const ScoreReader &reader, const Softmax &softmax,
                const Opening &opening, Int lastPosition) const {
    const QueryTile &tile = reader.tile;
    auto advance = [&](Int position, const KTile &kTile, Value scores,
                       Int staged, ValueRange state,
                       function_ref<Value()> getOutput) {
      if (!config.sharesKeys)
        pipelines.release(K, position);
      Scores read = reader.read(scores, kTile,
                                {[&] { return pipelines.wait(Staged, staged); },
                                 [&] {
                                   SyncWarpOp::create(b);
                                   pipelines.release(Staged, staged);
                                 }});
      Progress next{{}, pipelines.passInputs(staged, kTile), {}};
      auto awaitKeys = [&] {
        next.key = pipelines.wait(K, (position + 1).min(lastPosition))[0];
      };
      // Among the early exponentials, that wait's latency is hidden. It also
      // ends a basic block, out of which ptxas cannot hoist the wait for PV.
      next.update = softmax.advance(read, state, getOutput, [&] {
        if (config.countEarlyExponentials())
          awaitKeys();
      });
      if (!next.key)
        awaitKeys();
      return next;
    };
    Int zero(b, 0);
    Progress first = advance(tile.position, launch.tiles.getKTile(tile, zero),
                             opening.scores, {b, opening.staged},
                             softmax.getInitialState(), /*getOutput=*/{});
    first.update.output =
        ZerosOp::create(b, mma.getAccumulatorType(config.getWarpChannels()));

    auto body = [&](Int index, ValueRange carried) {
      auto [key, staged, earlier] = first.with(carried);
      KTile kTile = launch.tiles.getKTile(tile, index, /*isLater=*/true);
      Int position = tile.position + index;
      order.wait();
      Value scores = issueQK(opening.query, key);
      Value output = issuePV(earlier, pipelines.wait(values, position - 1)[0]);
      order.arrive();
      return advance(
                 position, kTile, mma.wait(scores, /*pending=*/1), {b, staged},
                 earlier.state,
                 [&] { return finishPV(output, position - 1, /*pending=*/0); })
          .flatten();
    };
    return first.with(
        emitLoop(b, zero + 1, tile.kTiles, 1, first.flatten(), body));
  }

  Opening compute(Int iteration, const QueryTile &tile,
                  const Opening &opening) const {
    launch.tiles.check(tile, config.getTileWarps() * kWarpSize);
    ScoreReader reader(launch, tile);
    Softmax softmax(reader);
    // A block's last work tile multiplies its last keys again, and drops those
    // scores. A branch around MMAs could make ptxas serialize them.
    Int more = launch.tiles.hasWork(iteration + 1).cast(32),
        last = tile.position + tile.kTiles - 1;
    Progress done = walk(reader, softmax, opening, last + more);
    pipelines.release(Q, iteration);

    Opening next{{}, {}, done.staged};
    auto open = [&] {
      next.query = pipelines.wait(Q, iteration + more)[0];
      next.scores = issueQK(next.query, done.key);
      order.arrive();
    };
    bool overlaps = config.overlapsWorkTiles();
    Value value = pipelines.wait(values, last)[0];
    if (overlaps)
      order.wait();
    Value output = issuePV(done.update, value);
    if (overlaps)
      open();
    writeResults(reader, softmax, finishPV(output, last, /*pending=*/overlaps),
                 done.update.state, epilogue);
    if (!overlaps) {
      order.wait();
      open();
    }
    next.scores = mma.wait(next.scores, /*pending=*/0);
    return next;
  }

  const Launch &launch;
  ImplicitLocOpBuilder &b;
  const MmaEmitter &mma;
  const Config &config;
  const Pipelines &pipelines;
  const Epilogue &epilogue;
  /// The pipeline that holds the values.
  Input values;
  OrderBarrier order;
};
} // namespace

/// Loads a work tile. Takes and returns the position of the staged inputs.
static Int produce(const Launch &launch, const Pipelines &pipelines,
                   Int iteration, const QueryTile &tile, Int staged) {
  ImplicitLocOpBuilder &b = launch.b;
  auto loadKeys = [&](Input input, Int index, Int firstKey) {
    pipelines.fill(input, tile.position + index, [&](ValueRange buffers) {
      launch.loads.loadKeys(input, buffers[0], tile, firstKey);
    });
  };
  auto loadInputs = [&](const KTile &kTile, Int position) {
    emitIf(b, kTile.isMasked & int64_t(launch.config.inputStages > 0), [&] {
      pipelines.fill(Staged, position, [&](ValueRange buffers) {
        launch.loads.loadInputs(buffers, tile, kTile.firstKey);
      });
    });
    return pipelines.passInputs(position, kTile);
  };
  // Loads go in the order in which their stages are released.
  Int zero(b, 0);
  KTile opening = launch.tiles.getKTile(tile, zero);
  loadKeys(K, zero, opening.firstKey);
  pipelines.fill(Q, iteration, [&](ValueRange buffers) {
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

void attention::emitWarpSpecializedLoop(const Launch &launch) {
  ImplicitLocOpBuilder &b = launch.b;
  Pipelines pipelines(launch);
  Epilogue epilogue(b, launch.resources, launch.result, launch.resultMap);
  epilogue.clipped = launch.problem.op.getQueryOffsets() != nullptr;
  emitIf(b, ElectOp::create(b), [&] {
    for (const OperandLoader &loader : launch.loads.loaders)
      loader.prefetch();
  });
  SyncOp::create(b, /*cluster=*/launch.config.getClusterSize() > 1);
  AwaitPriorKernelOp::create(b);

  Int zero(b, 0);
  auto consumeAll = [&](Int) {
    emitIf(b, launch.tiles.hasWork(zero),
           [&] { Consumer(launch, pipelines, epilogue).run(); });
  };
  auto produceAll = [&] {
    auto step = [&](Int iteration, const QueryTile &tile, ValueRange staged) {
      return SmallVector<Value>{
          produce(launch, pipelines, iteration, tile, {b, staged[0]})};
    };
    pipelines.drain({b, launch.tiles.forEach(Value(zero), step)[0]});
  };
  emitWarpSpecialized(b, launch.config, launch.resources, /*consumers=*/1,
                      consumeAll, produceAll);
}

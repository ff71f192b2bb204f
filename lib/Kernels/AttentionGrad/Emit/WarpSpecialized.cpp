//===- WarpSpecialized.cpp - An attention's gradient on wgmma -------------===//
//
// A producer warp draws the tickets and loads. Two warpgroups compute, and
// leave each step's dQ^T in shared memory. Two more warps take those in turn:
// each waits for the block before it, has TMA add the tile to its sum, and lets
// the next block go on. That takes longer than a step, and so would not fit in
// one.
//
//===----------------------------------------------------------------------===//

#include "Codegen/WarpSpecialization.h"
#include "Kernels/AttentionGrad/Emit/Products.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::attention_grad;
using namespace mlir::tensorcore::tile;

namespace {
class WarpSpecializedGradient {
public:
  explicit WarpSpecializedGradient(const Launch &launch)
      : launch(launch), b(launch.b), config(launch.config),
        consumers(config.getTileWarps()), adders(launch.resources.helperWarps),
        products(launch),
        queue(b, launch.words, launch.tiles.count.cast(32), consumers + adders),
        keys(allocate(0, K)), queries(allocate(1, Q)),
        inputs(allocate(2, Staged)),
        sums(IndexOp::create(
            b, allocateBuffers(b, 1, config.getSumsTile(), b.getF32Type()),
            Int(b, 0))),
        weightsFull(allocateBarriers(b, 1, consumers)),
        sumsFull(allocateBarriers(b, adders, consumers)),
        sumsEmpty(allocateBarriers(b, 1, /*arrivals=*/1)) {}

  void run() const {
    emitIf(b, ElectOp::create(b), [&] {
      for (const OperandLoader &loader : launch.loaders)
        loader.prefetch();
    });
    SyncOp::create(b, /*cluster=*/false);
    AwaitPriorKernelOp::create(b);
    emitWarpSpecialized(
        b, config, launch.resources, /*consumers=*/1, [&](Int) { consume(); },
        [&] { produce(); }, [&](Int adder) { add(adder); });
  }

private:
  Value allocate(size_t pipeline, Input first) const {
    const PipelinePlan &plan = launch.resources.pipelines[pipeline];
    return plan.stages
               ? allocatePipeline(
                     b, plan,
                     ArrayRef(launch.loaders).slice(first, plan.streams.size()))
               : Value();
  }

  void fill(Value pipeline, Int position,
            function_ref<void(ValueRange)> load) const {
    load(AcquireOp::create(b, pipeline, position).getBuffers());
    CommitOp::create(b, pipeline, position);
  }

  /// The positions of the steps and of the staged inputs, after one step.
  SmallVector<Value> advance(ValueRange positions, const Step &step) const {
    return {Int(b, positions[0]) + 1,
            inputs ? Int(b, positions[1]) + step.isMasked.cast(32)
                   : positions[1]};
  }

  void produce() const {
    Int zero(b, 0);
    queue.draw({zero, zero}, [&](Int iteration, Int ticket, ValueRange start) {
      KeyTile tile = launch.tiles.getKeyTile(ticket);
      auto load = [&](Int index, ValueRange positions) {
        Step step = launch.tiles.getStep(tile, index);
        fill(queries, {b, positions[0]}, [&](ValueRange buffers) {
          launch.loadQueries(buffers, tile, step);
        });
        emitIf(b, step.isMasked & int64_t(inputs != nullptr), [&] {
          fill(inputs, {b, positions[1]}, [&](ValueRange buffers) {
            launch.loadInputs(buffers, tile, step);
          });
        });
        return advance(positions, step);
      };
      // A single stage of keys is free only after the stage of the first step.
      Int early = config.keyStages == 1 ? tile.steps.min(1) : zero;
      SmallVector<Value> positions = start;
      emitUpdateIf(b, early != 0, {positions}, [&] {
        llvm::copy(load(zero, positions), positions.begin());
      });
      fill(keys, iteration,
           [&](ValueRange buffers) { launch.loadKeys(buffers, tile); });
      return emitLoop(b, early, tile.steps, 1, positions, load);
    });
  }

  void awaitSums(Int position) const {
    BarrierWaitOp::create(b, sumsFull, position % adders,
                          position / adders & 1);
  }

  /// Signals `barriers` once TMA and `wgmma` can see what the warp has written.
  void publish(Value barriers, Int index) const {
    ProxyFenceOp::create(b);
    SyncWarpOp::create(b);
    BarrierArriveOp::create(b, barriers, index, /*cluster=*/false);
  }

  void add(Int adder) const {
    Int zero(b, 0), lane = Int(b, ThreadIdOp::create(b)) % kWarpSize;
    queue.read(Value(zero), [&](Int, Int ticket, ValueRange start) {
      KeyTile tile = launch.tiles.getKeyTile(ticket);
      Int first(b, start[0]);
      auto addStep = [&](Int index) {
        Step step = launch.tiles.getStep(tile, index);
        Turn turn = launch.getTurn(step);
        turn.await(b);
        ProxyFenceOp::create(b, /*global=*/true);
        awaitSums(first + index);
        StoreBufferOp::create(b, sums, launch.sums, step.slot.cast(64),
                              step.turn != 0);
        StoreWaitOp::create(b);
        BarrierArriveOp::create(b, sumsEmpty, zero, /*cluster=*/false);
        StoreWaitOp::create(b, /*written=*/true);
        ProxyFenceOp::create(b, /*global=*/true);
        turn.pass(b);
      };
      emitIf(b, lane == 0, [&] {
        emitLoop(b, (adder - first) % adders, tile.steps, adders, addStep);
      });
      return SmallVector<Value>{first + tile.steps};
    });
  }

  void stageSums(Value accumulator, Int position) const {
    Int zero(b, 0), thread(b, ThreadIdOp::create(b));
    SmallVector<Value> elements = Fragment::unpack(b, accumulator).elements;
    BarrierWaitOp::create(b, sumsEmpty, zero, (position & 1) ^ 1);
    for (size_t first = 0; first < elements.size(); first += kVectorFloats)
      BufferPutOp::create(b, ArrayRef(elements).slice(first, kVectorFloats),
                          sums, thread, zero.like(int64_t(first)));
    publish(sumsFull, position % adders);
  }

  /// Takes and returns the two positions, dK and dV.
  SmallVector<Value> compute(const KeyTile &tile, ValueRange keyBuffers,
                             const OrderBarrier &order, Int index,
                             ValueRange carried) const {
    Step step = launch.tiles.getStep(tile, index);
    Int zero(b, 0), position(b, carried[0]);
    ValueRange buffers = WaitOp::create(b, queries, position).getBuffers();
    Value query = buffers[0], gradient = buffers[DO - Q];
    order.wait();
    Value scores = products.issueScores(Q, keyBuffers[K], query),
          dP = products.issueScores(DO, keyBuffers[V], gradient);
    order.arrive();
    Weights weights = computeWeights(
        launch, tile, step,
        {products.wait(scores, /*pending=*/1), buffers[Rows - Q],
         [&] {
           // The last step's weights are in use until all warps have staged its
           // sums. This wait also ends a basic block, to the top of which ptxas
           // would hoist the next one.
           awaitSums(position - 1);
           return products.wait(dP, /*pending=*/0);
         },
         [&]() -> SmallVector<Value> {
           return WaitOp::create(b, inputs, carried[1]).getBuffers();
         },
         [&] {
           SyncWarpOp::create(b);
           ReleaseOp::create(b, inputs, carried[1]);
         }});
    SmallVector<Value, 1> p = products.getOperand(DO, weights),
                          dS = products.getOperand(Q, weights);
    products.share(weights);
    publish(weightsFull, zero);

    // dV hides the wait for the other warpgroup, and dK hides the staging of
    // dQ. That frees the shared weights, so a dK that reads them comes first.
    Value dK = carried[2], dV = carried[3];
    bool hidesStaging = !products.readsShared();
    if (hidesStaging)
      dV = products.issueGradient(p, gradient, dV);
    BarrierWaitOp::create(b, weightsFull, zero, position & 1);
    if (!hidesStaging) {
      dV = products.issueGradient(p, gradient, dV);
      dK = products.issueGradient(dS, query, dK);
    }
    Value dQ = products.issueSums(keyBuffers[K]);
    if (hidesStaging)
      dK = products.issueGradient(dS, query, dK);
    stageSums(products.wait(dQ, /*pending=*/hidesStaging), position);
    dV = products.wait(dV, /*pending=*/0);
    dK = products.wait(dK, /*pending=*/0);
    ReleaseOp::create(b, queries, position);

    SmallVector<Value> next = advance(carried, step);
    next.append({dK, dV});
    return next;
  }

  void consume() const {
    Int zero(b, 0);
    OrderBarrier order(b, launch.resources,
                       Int(b, ThreadIdOp::create(b)) /
                           (kWarpsPerWarpgroup * kWarpSize));
    queue.read({zero, zero}, [&](Int iteration, Int ticket, ValueRange start) {
      KeyTile tile = launch.tiles.getKeyTile(ticket);
      ValueRange buffers = WaitOp::create(b, keys, iteration).getBuffers();
      SmallVector<Value> state =
          emitLoop(b, zero, tile.steps, 1,
                   {start[0], start[1], products.clearGradient(Q),
                    products.clearGradient(DO)},
                   [&](Int index, ValueRange carried) {
                     return compute(tile, buffers, order, index, carried);
                   });
      ReleaseOp::create(b, keys, iteration);
      products.store(tile, state[2], state[3]);
      state.truncate(2);
      return state;
    });
    products.finish();
  }

  const Launch &launch;
  ImplicitLocOpBuilder &b;
  const Config &config;
  /// The warps of each kind. The adders are a power of two.
  int64_t consumers, adders;
  Products products;
  TicketQueue queue;
  /// The pipelines, of which the last may be null.
  Value keys, queries, inputs;
  Value sums, weightsFull, sumsFull, sumsEmpty;
};
} // namespace

void attention_grad::emitWarpSpecializedLoop(const Launch &launch) {
  WarpSpecializedGradient(launch).run();
}

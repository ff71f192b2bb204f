//===- WarpSpecialized.cpp - Attention on wgmma ---------------------------===//
//
// A k-tile issues its QK^T together with the PV of the k-tile before, so its
// softmax runs while the tensor cores finish that:
//
//   tensor cores   QK j   PV j-1                QK j+1   PV j
//   threads               softmax j   rescale            softmax j+1
//
//===----------------------------------------------------------------------===//

#include "Codegen/WarpSpecialization.h"
#include "Kernels/Attention/Emit/Softmax.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::attention;
using namespace mlir::tensorcore::tile;

namespace {
class WarpSpecializedAttention {
public:
  explicit WarpSpecializedAttention(const Launch &launch)
      : launch(launch), b(launch.b), mma(launch.mma),
        pipelines{allocate(Q), allocate(K), allocate(V)},
        epilogue(b, launch.resources, launch.result, launch.resultMap),
        order(b, launch.resources) {}

  void run() {
    emitIf(b, ElectOp::create(b), [&] {
      for (const OperandLoader &loader : launch.loaders)
        loader.prefetch();
    });
    SyncOp::create(b, /*cluster=*/false);
    AwaitPriorKernelOp::create(b);
    emitWarpSpecialized(
        b, launch.config, launch.resources, /*consumers=*/1,
        [&](Int) {
          launch.forEachTile([&](Int iteration, const QueryTile &tile) {
            consume(iteration, tile);
          });
          epilogue.finish();
        },
        [&] {
          launch.forEachTile([&](Int iteration, const QueryTile &tile) {
            produce(iteration, tile);
          });
        });
  }

private:
  Value allocate(Input input) {
    return allocatePipeline(b, launch.resources.pipelines[input],
                            launch.loaders[input]);
  }

  /// The pipeline position of Q is the iteration.
  void produce(Int iteration, const QueryTile &tile) {
    auto load = [&](Input input, Int position, Int head, Int row) {
      Value buffer =
          AcquireOp::create(b, pipelines[input], position).getResult(0);
      launch.loaders[input].load(buffer,
                                 {{tile.getBatch(), head, row, Int(b, 0)}});
      CommitOp::create(b, pipelines[input], position);
    };
    auto loadKTile = [&](Input input, Int kTile) {
      load(input, tile.position + kTile, tile.keyHead, tile.getFirstKey(kTile));
    };
    // Loads go in the order of their use, but the stage of Q is the last to be
    // released.
    loadKTile(K, Int(b, 0));
    load(Q, iteration, tile.getHead(), tile.origin.row);
    emitLoop(b, Int(b, 0), tile.kTiles, 1, [&](Int kTile) {
      emitIf(b, kTile + 1 < tile.kTiles, [&] { loadKTile(K, kTile + 1); });
      loadKTile(V, kTile);
    });
    launch.checkLengths(tile);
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

  void consume(Int iteration, const QueryTile &tile) {
    Softmax softmax(launch, tile);
    Int first = tile.position, no(b, 0, /*bits=*/1), yes(b, 1, /*bits=*/1);
    auto wait = [&](Input input, Int position) {
      return WaitOp::create(b, pipelines[input], position).getResult(0);
    };
    Value query = wait(Q, iteration), scores;
    auto issueQK = [&](Value key) {
      scores = mma.issue(
          {{query}, key},
          UndefinedOp::create(b, mma.getAccumulatorType(tile.tileKeys)), no);
    };
    auto issuePV = [&](Value output, ValueRange p, Int kTile) {
      return mma.issue({p, wait(V, first + kTile), /*k=*/0, /*aMNMajor=*/false,
                        /*bMNMajor=*/true},
                       output, yes);
    };
    auto finishQK = [&](Int kTile, int pending, ValueRange state) {
      scores = mma.wait(scores, pending);
      ReleaseOp::create(b, pipelines[K], first + kTile);
      return softmax.advance(scores, kTile, state);
    };
    auto finishPV = [&](Value output, Int kTile) {
      output = mma.wait(output, /*pending=*/0);
      ReleaseOp::create(b, pipelines[V], first + kTile);
      return output;
    };
    // A k-tile hands on the output accumulator, the softmax's state and P.
    auto carry = [&](Value output, const Softmax::Update &update) {
      SmallVector<Value> carried{output};
      carried.append(update.state);
      carried.append(softmax.toOperand(update));
      return carried;
    };

    Value key = wait(K, first);
    inOrder(first, [&] { issueQK(key); });
    Softmax::Update opening =
        finishQK(Int(b, 0), /*pending=*/0, softmax.getInitialState());
    size_t stateSize = opening.state.size();
    auto body = [&](Int kTile, ValueRange carried) {
      Value output, next = wait(K, first + kTile);
      inOrder(first + kTile, [&] {
        issueQK(next);
        output =
            issuePV(carried[0], carried.drop_front(1 + stateSize), kTile - 1);
      });
      Softmax::Update update =
          finishQK(kTile, /*pending=*/1, carried.slice(1, stateSize));
      // The repeated wait passes at once. Its branch keeps ptxas from moving
      // the wait for PV above the softmax.
      wait(V, first + kTile - 1);
      return carry(softmax.rescale(finishPV(output, kTile - 1), update.scales),
                   update);
    };
    Value zeros = ZerosOp::create(
        b, mma.getAccumulatorType(launch.problem.paddedValueSize));
    SmallVector<Value> last =
        emitLoop(b, Int(b, 1), tile.kTiles, 1, carry(zeros, opening), body);

    ReleaseOp::create(b, pipelines[Q], iteration);
    Value output = issuePV(last[0], ArrayRef(last).drop_front(1 + stateSize),
                           tile.kTiles - 1);
    softmax.finish(finishPV(output, tile.kTiles - 1),
                   ArrayRef(last).slice(1, stateSize), epilogue);
  }

  const Launch &launch;
  ImplicitLocOpBuilder &b;
  const MmaEmitter &mma;
  std::array<Value, 3> pipelines;
  Epilogue epilogue;
  OrderBarrier order;
};
} // namespace

void attention::emitWarpSpecializedLoop(const Launch &launch) {
  WarpSpecializedAttention(launch).run();
}

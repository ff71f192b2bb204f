//===- Multistage.cpp - An attention's gradient on mma.sync ---------------===//
//
// In its turn, a block loads a sum of dQ^T, adds its own term, and stores it.
//
//===----------------------------------------------------------------------===//

#include "Builder/Scalars.h"
#include "Kernels/AttentionGrad/Emit/Products.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::attention_grad;
using namespace mlir::tensorcore::tile;

namespace {
class MultistageGradient {
public:
  explicit MultistageGradient(const Launch &launch)
      : launch(launch), b(launch.b), config(launch.config), products(launch),
        queue(b, launch.words, launch.tiles.count.cast(32)),
        thread(b, ThreadIdOp::create(b)) {
    for (auto [input, loader] : llvm::enumerate(launch.loaders))
      arrays.push_back(allocateBuffers(b, input < Q ? 1 : config.stages,
                                       loader.bufferType.getTile(),
                                       loader.bufferType.getElementType()));
  }

  void run() const {
    awaitPriorKernel(b, *launch.problem.target.chip);
    queue.share([&](Int, Int ticket, ValueRange) {
      Int zero(b, 0);
      KeyTile tile = launch.tiles.getKeyTile(ticket);
      launch.loadKeys(getBuffers(K, Q, zero), tile);
      copyQueries(tile, zero);
      awaitCopies();
      SmallVector<Value> gradients =
          emitLoop(b, zero, tile.steps, 1,
                   {products.clearGradient(Q), products.clearGradient(DO)},
                   [&](Int index, ValueRange carried) {
                     return compute(tile, index, carried[0], carried[1]);
                   });
      products.store(tile, gradients[0], gradients[1]);
      return SmallVector<Value>();
    });
  }

private:
  SmallVector<Value> getBuffers(Input begin, Input end, Int stage) const {
    return llvm::map_to_vector(
        ArrayRef(arrays).take_front(end).drop_front(begin),
        [&](Value array) -> Value { return IndexOp::create(b, array, stage); });
  }

  /// Starts to copy the queries of a step, if the work tile has that one.
  void copyQueries(const KeyTile &tile, Int index) const {
    emitIf(b, index < tile.steps, [&] {
      launch.loadQueries(getBuffers(Q, Staged, index % config.stages), tile,
                         launch.tiles.getStep(tile, index));
    });
    CopyCommitOp::create(b, /*asynchronous=*/true);
  }

  void sync() const { SyncOp::create(b, /*cluster=*/false); }

  void awaitCopies() const {
    CopyWaitOp::create(b, /*pending=*/0);
    sync();
  }

  void addSums(const Step &step, Value accumulator) const {
    SmallVector<Value> own = Fragment::unpack(b, accumulator).elements;
    int64_t threads = config.getTileWarps() * kWarpSize;
    auto locate = [&](size_t first) {
      return SmallVector<Int>{step.slot, thread * kVectorFloats +
                                             int64_t(first) * threads};
    };
    emitUpdateIf(b, step.turn != 0, {own}, [&] {
      // Consecutive `get`s are in flight together.
      SmallVector<SmallVector<Value>> places;
      for (size_t first = 0; first < own.size(); first += kVectorFloats)
        places.push_back(widenIndices(locate(first)));
      SmallVector<Value> earlier;
      for (ValueRange at : places)
        llvm::append_range(
            earlier,
            GetOp::create(b, SmallVector<Type>(kVectorFloats, b.getF32Type()),
                          launch.sums, at, /*end=*/Value(), /*whole=*/true)
                .getElements());
      for (auto [sum, term] : llvm::zip_equal(own, earlier))
        sum = emitAdd(b, sum, term);
    });
    for (size_t first = 0; first < own.size(); first += kVectorFloats)
      storeElements(b, ArrayRef(own).slice(first, kVectorFloats), launch.sums,
                    locate(first));
  }

  SmallVector<Value> compute(const KeyTile &tile, Int index, Value dK,
                             Value dV) const {
    Step step = launch.tiles.getStep(tile, index);
    Turn turn = launch.getTurn(step);
    SmallVector<Value> buffers = getBuffers(K, Q, Int(b, 0));
    buffers.append(getBuffers(Q, Staged, index % config.stages));
    if (config.stages > 1)
      copyQueries(tile, index + 1);

    Weights weights = computeWeights(
        launch, tile, step,
        {products.issueScores(Q, buffers[K], buffers[Q]), buffers[Rows],
         [&] { return products.issueScores(DO, buffers[V], buffers[DO]); }});
    products.share(weights);
    if (products.readsShared())
      sync();
    dV = products.issueGradient(products.getOperand(DO, weights), buffers[DO],
                                dV);
    dK =
        products.issueGradient(products.getOperand(Q, weights), buffers[Q], dK);
    emitIf(b, thread == 0, [&] { turn.await(b); });
    sync();
    if (config.stages == 1)
      copyQueries(tile, index + 1);

    addSums(step, products.issueSums(buffers[K]));
    awaitCopies();
    emitIf(b, thread == 0, [&] { turn.pass(b); });
    return {dK, dV};
  }

  const Launch &launch;
  ImplicitLocOpBuilder &b;
  const Config &config;
  Products products;
  TicketQueue queue;
  Int thread;
  /// The buffers of each stream.
  SmallVector<Value> arrays;
};
} // namespace

void attention_grad::emitMultistageLoop(const Launch &launch) {
  MultistageGradient(launch).run();
}

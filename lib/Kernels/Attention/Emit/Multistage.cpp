//===- Multistage.cpp - Attention on mma.sync and FMA ---------------------===//
//
// K and V have one buffer each. The values of a k-tile load during its QK^T,
// and the keys of the next one load during its softmax and its PV. Keys that
// are also the values go through a ring of buffers instead.
//
//===----------------------------------------------------------------------===//

#include "Kernels/Attention/Emit/Results.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::attention;
using namespace mlir::tensorcore::tile;

namespace {
class MultistageAttention {
public:
  explicit MultistageAttention(const Launch &launch)
      : launch(launch), b(launch.b), mma(launch.mma), config(launch.config),
        asynchronous(config.load == CopyKind::Async),
        epilogue(b, launch.resources, launch.result, launch.resultMap) {
    epilogue.clipped = launch.problem.op.getQueryOffsets() != nullptr;
    for (auto [index, loader] : llvm::enumerate(launch.loads.loaders)) {
      int64_t stages =
          launch.resources.pipelines[std::min<size_t>(index, Staged)].stages;
      arrays.push_back(
          stages ? AllocOp::create(b,
                                   ArrayType::get(b.getContext(), stages,
                                                  loader.bufferType),
                                   IntegerAttr())
                 : arrays[K]);
    }
  }

  void run() {
    awaitPriorKernel(b, *launch.problem.target.chip);
    launch.tiles.forEach({}, [&](Int, const QueryTile &tile, ValueRange) {
      compute(tile);
      return SmallVector<Value>();
    });
  }

private:
  Value getBuffer(size_t stream, Int index) {
    Value array = arrays[stream];
    return IndexOp::create(b, array,
                           index % cast<ArrayType>(array.getType()).getSize());
  }

  SmallVector<Value> getInputBuffers() {
    return llvm::map_to_vector(
        llvm::seq<size_t>(Staged, arrays.size()),
        [&](size_t stream) { return getBuffer(stream, Int(b, 0)); });
  }

  void commit() {
    if (asynchronous)
      CopyCommitOp::create(b, asynchronous);
  }

  /// Waits for all but the `pending` latest groups of copies, and until every
  /// warp is done with the buffer that is filled next.
  void awaitCopies(int64_t pending = 0) {
    if (asynchronous)
      CopyWaitOp::create(b, pending);
    SyncOp::create(b, /*cluster=*/false);
  }

  /// Starts to copy the keys of a k-tile, if the work has that one.
  void copyKeys(const QueryTile &tile, Int index) {
    emitIf(b,
           index.getConstant() == 0 ? Int(b, 1, /*bits=*/1)
                                    : index < tile.kTiles,
           [&] {
             launch.loads.loadKeys(K, getBuffer(K, index), tile,
                                   launch.tiles.getKTile(tile, index).firstKey);
           });
    commit();
  }

  Value read(Input input, Value buffer, int64_t rows, int64_t k) {
    return ReadOp::create(
        b, mma.getOperandType(input == Q, rows, launch.problem.element), buffer,
        k, /*transposed=*/input == V);
  }

  Value multiplyKeys(Int index) {
    Value queries = getBuffer(Q, Int(b, 0)), keys = getBuffer(K, index);
    Value scores =
        ZerosOp::create(b, mma.getAccumulatorType(config.tile.column));
    for (int64_t k = 0; k < launch.problem.headSize;
         k += config.mma->getKBlock())
      scores = mma.issue({{read(Q, queries, config.tile.row, k)},
                          read(K, keys, config.tile.column, k)},
                         scores);
    return scores;
  }

  Value multiplyValues(Int index, ArrayRef<Value> kBlocks, Value output) {
    Value values = launch.sliceValues(getBuffer(V, index));
    for (auto [block, p] : llvm::enumerate(kBlocks))
      output = mma.issue({{p},
                          read(V, values, config.getWarpChannels(),
                               int64_t(block) * config.mma->getKBlock())},
                         output);
    return output;
  }

  void compute(const QueryTile &tile) {
    Int zero(b, 0);
    // The work tile before may still be reading its values there.
    if (config.sharesKeys && config.isPlanned())
      SyncOp::create(b, /*cluster=*/false);
    launch.loads.loadQueries(getBuffer(Q, zero), tile);
    int64_t ahead = std::max<int64_t>(1, config.stages - 1);
    for (int64_t index : llvm::seq(ahead))
      copyKeys(tile, zero + index);
    launch.tiles.check(tile, config.getTileWarps() * kWarpSize);

    ScoreReader reader(launch, tile);
    Softmax softmax(reader);
    auto body = [&](Int index, ValueRange carried) {
      KTile kTile = launch.tiles.getKTile(tile, index);
      awaitCopies(ahead - 1);
      if (config.sharesKeys) {
        copyKeys(tile, index + ahead);
      } else {
        launch.loads.loadKeys(V, getBuffer(V, index), tile, kTile.firstKey);
        emitIf(b, kTile.isMasked & int64_t(config.inputStages > 0), [&] {
          launch.loads.loadInputs(getInputBuffers(), tile, kTile.firstKey);
        });
        commit();
      }
      Value scores = multiplyKeys(index);
      if (!config.sharesKeys) {
        awaitCopies();
        copyKeys(tile, index + 1);
      }

      Softmax::Update update = softmax.advance(
          reader.read(scores, kTile,
                      {[&] { return getInputBuffers(); }, [] {}}),
          carried.drop_back(), [&] { return carried.back(); });
      update.state.push_back(multiplyValues(index, update.p, update.output));
      return update.state;
    };
    SmallVector<Value> state = softmax.getInitialState();
    state.push_back(
        ZerosOp::create(b, mma.getAccumulatorType(config.getWarpChannels())));
    state = emitLoop(b, zero, tile.kTiles, 1, state, body);
    writeResults(reader, softmax, state.back(), ArrayRef(state).drop_back(),
                 epilogue);
  }

  const Launch &launch;
  ImplicitLocOpBuilder &b;
  const MmaEmitter &mma;
  const Config &config;
  bool asynchronous;
  /// The buffers of each stream.
  SmallVector<Value> arrays;
  Epilogue epilogue;
};
} // namespace

void attention::emitMultistageLoop(const Launch &launch) {
  MultistageAttention(launch).run();
}

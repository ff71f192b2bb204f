//===- Multistage.cpp - Attention on mma.sync and FMA ---------------------===//
//
// K and V have one buffer each. The values of a k-tile load during its QK^T,
// and the keys of the next one load during its softmax and its PV.
//
//===----------------------------------------------------------------------===//

#include "Kernels/Attention/Emit/Softmax.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::attention;
using namespace mlir::tensorcore::tile;

namespace {
class MultistageAttention {
public:
  explicit MultistageAttention(const Launch &launch)
      : launch(launch), b(launch.b), mma(launch.mma),
        asynchronous(launch.config.load == CopyKind::Async),
        buffers{allocate(Q), allocate(K), allocate(V)},
        epilogue(b, launch.resources, launch.result, launch.resultMap) {}

  void run() {
    awaitPriorKernel(b, *launch.problem.target.chip);
    launch.forEachTile([&](Int, const QueryTile &tile) { compute(tile); });
  }

private:
  Value allocate(Input input) {
    auto type =
        ArrayType::get(b.getContext(), 1, launch.loaders[input].bufferType);
    return IndexOp::create(b, AllocOp::create(b, type, IntegerAttr()),
                           Int(b, 0));
  }

  /// A synchronous copy goes in parts, each of which waits in few registers.
  void copy(Input input, TileAddress address) {
    constexpr int64_t kBytesAtOnce = 4 * kVectorBytes;
    const OperandLoader &loader = launch.loaders[input];
    SharedTile shape = loader.bufferType.getTile();
    int64_t perPart = kBytesAtOnce * kWarpSize * launch.config.getTileWarps();
    int64_t parts =
        asynchronous ? 1 : llvm::divideCeilSigned(shape.getBytes(), perPart);
    address.columnsInside =
        cast<MemRefType>(loader.sources[0].getType()).getShape().back() ==
        shape.shape.column;
    for (int64_t part : llvm::seq(parts)) {
      loader.load(buffers[input], address, part, parts);
      CopyCommitOp::create(b, asynchronous);
    }
  }

  void copyKTile(Input input, const QueryTile &tile, Int kTile) {
    Int start = tile.getFirstKey(kTile), zero(b, 0);
    auto locate = [&](BasicCoord<Int> at) {
      return SmallVector<Value>{tile.getBatch(), tile.keyHead, at.row,
                                at.column};
    };
    // Only a copy with an `indexing` region can start before row 0.
    emitIf(
        b, start <= INT32_MAX,
        [&] { copy(input, {locate({start, zero}), {}, /*rowsInside=*/true}); },
        [&] { copy(input, {{start, zero}, locate}); });
  }

  /// Waits for the copies, and until every warp is done with the other buffer.
  void awaitCopies() {
    if (asynchronous)
      CopyWaitOp::create(b, /*pending=*/0);
    SyncOp::create(b, /*cluster=*/false);
  }

  Value read(Input input, int64_t rows, int64_t k) {
    return ReadOp::create(
        b, mma.getOperandType(input == Q, rows, launch.problem.element),
        buffers[input], k, /*transposed=*/input == V);
  }

  void compute(const QueryTile &tile) {
    const Problem &problem = launch.problem;
    Int zero(b, 0);
    copy(Q, {{tile.getBatch(), tile.getHead(), tile.origin.row, zero}});
    copyKTile(K, tile, zero);
    launch.checkLengths(tile);

    Softmax softmax(launch, tile);
    int64_t kBlock = launch.config.mma->getKBlock();
    auto body = [&](Int kTile, ValueRange carried) {
      awaitCopies();
      copyKTile(V, tile, kTile);
      Value scores = ZerosOp::create(b, mma.getAccumulatorType(tile.tileKeys));
      for (int64_t k = 0; k < problem.headSize; k += kBlock)
        scores = mma.issue(
            {{read(Q, launch.config.tile.row, k)}, read(K, tile.tileKeys, k)},
            scores);

      awaitCopies();
      emitIf(b, kTile + 1 < tile.kTiles,
             [&] { copyKTile(K, tile, kTile + 1); });
      Softmax::Update update =
          softmax.advance(scores, kTile, carried.drop_back());
      Value output = softmax.rescale(carried.back(), update.scales);
      for (auto [index, p] : llvm::enumerate(softmax.toOperand(update)))
        output = mma.issue(
            {{p}, read(V, problem.paddedValueSize, int64_t(index) * kBlock)},
            output);
      update.state.push_back(output);
      return update.state;
    };
    SmallVector<Value> state = softmax.getInitialState();
    state.push_back(
        ZerosOp::create(b, mma.getAccumulatorType(problem.paddedValueSize)));
    state = emitLoop(b, zero, tile.kTiles, 1, state, body);
    softmax.finish(state.back(), ArrayRef(state).drop_back(), epilogue);
  }

  const Launch &launch;
  ImplicitLocOpBuilder &b;
  const MmaEmitter &mma;
  bool asynchronous;
  std::array<Value, 3> buffers;
  Epilogue epilogue;
};
} // namespace

void attention::emitMultistageLoop(const Launch &launch) {
  MultistageAttention(launch).run();
}

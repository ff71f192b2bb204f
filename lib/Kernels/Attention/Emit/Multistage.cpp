//===- Multistage.cpp - Attention on mma.sync and fma ---------------------===//
//
// Keys and values have one buffer each. A step's values load during its scores,
// and the next step's keys during its softmax and its weighted values.
//
//===----------------------------------------------------------------------===//

#include "Codegen/Kernel.h"
#include "Codegen/LookUp.h"
#include "Kernels/Attention/Emit/Softmax.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::attention;
using namespace mlir::tensorcore::tile;

namespace {
class UnifiedAttention {
public:
  explicit UnifiedAttention(const Tiles &tiles)
      : tiles(tiles), b(tiles.b), schedule(tiles.schedule),
        asynchronous(schedule.load == CopyKind::Async),
        query(allocate(schedule.getQueryTile())),
        keys(allocate(schedule.getKeyTile())),
        values(allocate(schedule.getValueTile())),
        staging(Softmax::allocateStaging(tiles)) {}

  void run() {
    awaitPriorKernel(b, *tiles.problem.target.chip);
    tiles.forEach({}, [&](Int, const Task &task, ValueRange) {
      compute(task);
      return SmallVector<Value>();
    });
  }

private:
  Value allocate(const SharedTile &shape) {
    Value array = AllocOp::create(
        b, ArrayType::get(b.getContext(), 1, tiles.getBufferType(shape)),
        IntegerAttr());
    return IndexOp::create(b, array, Int(b, 0));
  }

  /// Plain copies go in parts, each of which waits in few registers.
  void copy(Value source, ValueRange indices, Value buffer, bool rowsInside,
            function_ref<void(Region &)> lookUp = {}) {
    auto type = cast<BufferType>(buffer.getType());
    constexpr int64_t kBytesAtOnce = 4 * kVectorBytes;
    int64_t parts =
        asynchronous
            ? 1
            : llvm::divideCeilSigned(type.getTile().getBytes(),
                                     kBytesAtOnce * kWarpSize * schedule.warps);
    for (int64_t part : llvm::seq(parts)) {
      auto op =
          CopyOp::create(b, source, indices, buffer, part, parts, asynchronous,
                         /*gather=*/false, rowsInside,
                         cast<MemRefType>(source.getType()).getShape().back() ==
                             type.getColumns());
      if (lookUp)
        lookUp(op.getIndexing());
      CopyCommitOp::create(b, asynchronous);
    }
  }

  void copyStep(Value source, Value buffer, const Task &task, Int step) {
    Int start = task.getStart(step), zero(b, 0);
    auto lookUp = [&](Region &region) {
      emitLookUp(b, region, [&](BasicCoord<Int> at) {
        return SmallVector<Value>{task.batch, task.keyHead, at.row, at.column};
      });
    };
    // Only a copy that looks its rows up can start before the first.
    emitIf(
        b, start <= INT32_MAX,
        [&] {
          copy(source, {task.batch, task.keyHead, start, zero}, buffer,
               /*rowsInside=*/true);
        },
        [&] {
          copy(source, {start, zero}, buffer, /*rowsInside=*/false, lookUp);
        });
  }

  /// It also shows that every warp is done with the other buffer.
  void awaitCopies() {
    if (asynchronous)
      CopyWaitOp::create(b, /*pending=*/0);
    SyncOp::create(b, /*cluster=*/false);
  }

  Value multiply(Value left, Value right, Value sums) {
    return MmaOp::create(b, left, right, sums, /*positions=*/Value(),
                         /*upper=*/false);
  }

  void compute(const Task &task) {
    const AttentionProblem &problem = tiles.problem;
    Int zero(b, 0);
    copy(tiles.operands[0], {task.batch, task.head, task.firstRow, zero}, query,
         /*rowsInside=*/false);
    copyStep(tiles.operands[1], keys, task, zero);
    tiles.checkLengths(task);

    Softmax softmax(tiles, task);
    int64_t depth = schedule.instruction->getKBlock();
    auto read = [&](Value buffer, int64_t rows, int64_t k) -> Value {
      return ReadOp::create(b, tiles.getMmaType(rows, /*left=*/buffer == query),
                            buffer, k, /*transposed=*/buffer == values);
    };
    SmallVector<Value> state = softmax.getFirstState();
    state.push_back(
        ZerosOp::create(b, tiles.getFragmentType(problem.paddedValueSize)));
    state = emitLoop(
        b, zero, task.steps, 1, state, [&](Int step, ValueRange carried) {
          awaitCopies();
          copyStep(tiles.operands[2], values, task, step);
          Value scores =
              ZerosOp::create(b, tiles.getFragmentType(task.stepKeys));
          for (int64_t k = 0; k < problem.headSize; k += depth) {
            Value left = read(query, schedule.tile.row, k);
            scores = multiply(left, read(keys, task.stepKeys, k), scores);
          }

          awaitCopies();
          emitIf(b, step + 1 < task.steps,
                 [&] { copyStep(tiles.operands[1], keys, task, step + 1); });
          Softmax::Step weighed =
              softmax.advance(scores, step, carried.drop_back());
          Value sums = softmax.rescale(carried.back(), weighed.factors);
          for (auto [index, weights] : llvm::enumerate(softmax.slice(weighed)))
            sums = multiply(
                weights,
                read(values, problem.paddedValueSize, int64_t(index) * depth),
                sums);
          weighed.state.push_back(sums);
          return weighed.state;
        });
    softmax.finish(state.back(), ArrayRef(state).drop_back(), staging);
  }

  const Tiles &tiles;
  ImplicitLocOpBuilder &b;
  const AttentionSchedule &schedule;
  bool asynchronous;
  Value query, keys, values, staging;
};
} // namespace

void attention::emitUnifiedWarps(const Tiles &tiles) {
  UnifiedAttention(tiles).run();
}

//===- Merge.cpp - Long rows with any comparator --------------------------===//

#include "Builder/SourceOps.h"
#include "Builder/Views.h"
#include "Dialect/TensorCore/IR/Explain.h"
#include "Kernels/Simt/Sort/Sort.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::simt;

/// The results that one thread merges. This divides the network's capacity.
static constexpr int64_t kPerThread = 8;

/// Merges each two neighboring runs of `width`. A thread searches for the point
/// of the merge path at which its results start.
static void emitMerge(ImplicitLocOpBuilder &b, SortOp op, ValueRange from,
                      ValueRange to, Int width) {
  Int length = getSize(b, from[0], 1);
  Grid grid(b,
            {{1, length.divideCeil(kPerThread), kPerThread},
             {0, getSize(b, from[0], 0)}},
            64);
  auto merge = [&](Int row, Int first) {
    auto get = [&](ValueRange arrays, Int column) {
      return llvm::map_to_vector(arrays, [&](Value array) {
        return getRun(b, array, {row, column.min(length - 1)}, 1)[0];
      });
    };
    auto takesLeft = [&](Int left, Int right) {
      return emitComesFirst(b, op, get(from.drop_back(), left),
                            get(from.drop_back(), right),
                            Int(b, 1, /*bits=*/1));
    };
    Int begin = first & (width * -2), middle = (begin + width).min(length),
        end = (middle + width).min(length);
    // The path is at `left` and `right` where they add up to `diagonal`.
    Int diagonal = first + middle;
    SmallVector<Value> range{(diagonal - end).maxSigned(begin),
                             first.min(middle)};
    range = emitWhile(
        b, range,
        [&](ValueRange now) { return Int(b, now[0]) < Int(b, now[1]); },
        [&](ValueRange now) -> SmallVector<Value> {
          Int low(b, now[0]), high(b, now[1]), left = (low + high) / 2;
          Int isPast = takesLeft(left, diagonal - left - 1);
          return {isPast.select(left + 1, low), isPast.select(high, left)};
        });
    emitLoop(b, first, (first + kPerThread).min(end), 1, range[0],
             [&](Int column, ValueRange now) -> SmallVector<Value> {
               Int left(b, now[0]), right = column + middle - left;
               Int isLeft =
                   (left < middle) & ((end <= right) | takesLeft(left, right));
               for (auto [value, array] :
                    llvm::zip_equal(get(from, isLeft.select(left, right)), to))
                 putRun(b, value, array, {row, column});
               return {left + isLeft.cast(64)};
             });
  };
  launch(b, op, {"merge", llvm::to_vector(llvm::reverse(to)), grid.getCount()},
         [&](Int block, Int thread) {
           Int number = block * kThreads + thread;
           emitIf(b, number < grid.getCount(), [&] {
             Position at = grid.locate(number, Position(2, number.like(0)));
             merge(at[0], at[1]);
           });
         });
}

void simt::emitMergeSort(ImplicitLocOpBuilder &b, SortOp op) {
  Int length = getSize(b, op.getInputs()[0], 1);
  Int capacity = length.like(getNetworkCapacity(op));
  emitRemark(op.getLoc())
      << getSourceName(op) << " merges rows of more than "
      << getNetworkCapacity(op)
      << " elements, which is several times slower than a radix sort, as its "
         "order is not that of one key";
  explain(op, "kernel",
          "merges of the sorted tiles, each doubling their length");
  emitSortingNetwork(b, op, op.getOutputs(), capacity);
  SortArrays spare = allocateSortArrays(b, op.getOutputs());
  // A merge of runs that are as long as their row only copies.
  emitWhile(
      b, Value(capacity),
      [&](ValueRange now) { return Int(b, now[0]) < length; },
      [&](ValueRange now) {
        Int width(b, now[0]);
        emitMerge(b, op, op.getOutputs(), spare, width);
        emitMerge(b, op, spare, op.getOutputs(), width * 2);
        return SmallVector<Value>{width * 4};
      });
}

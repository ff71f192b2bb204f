//===- Sort.h - Kernels that sort -----------------------------------------===//

#ifndef TENSORCORE_KERNELS_SIMT_SORT_SORT_H
#define TENSORCORE_KERNELS_SIMT_SORT_SORT_H

#include "Kernels/Simt/ArrayOps.h"

namespace mlir::tensorcore::simt {

/// The sorted arrays, and then the columns that their elements came from.
using SortArrays = SmallVector<Value>;

/// The most elements that `emitSortingNetwork` sorts at once.
int64_t getNetworkCapacity(SortOp op);

/// Sorts each row in tiles of the network's capacity. `maxLength` bounds the
/// length of a tile.
void emitSortingNetwork(ImplicitLocOpBuilder &b, SortOp op, ValueRange outputs,
                        Int maxLength);

/// These two functions sort rows of any length, by a key and by a comparator.
void emitRadixSort(ImplicitLocOpBuilder &b, SortOp op);
void emitMergeSort(ImplicitLocOpBuilder &b, SortOp op);

/// Allocates temporaries like `arrays`, which have the shape of the op's.
SortArrays allocateSortArrays(ImplicitLocOpBuilder &b, ValueRange arrays);

/// Emits the op's comparator both ways. Returns whether `x` comes before `y`,
/// given whether it `isEarlier` in its row.
Int emitComesFirst(ImplicitLocOpBuilder &b, SortOp op, ValueRange x,
                   ValueRange y, Int isEarlier);

} // namespace mlir::tensorcore::simt

#endif // TENSORCORE_KERNELS_SIMT_SORT_SORT_H

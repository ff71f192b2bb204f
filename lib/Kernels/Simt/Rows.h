//===- Rows.h - Groups of threads that share a row ------------------------===//
//
// A row is the terms of one result, wherever they lie in memory. Each member of
// a group accumulates a strided subset of the runs, and the group then combines
// its totals with butterfly shuffles. The order depends only on the sizes, the
// static strides and the card, never on addresses or timing.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_KERNELS_SIMT_ROWS_H
#define TENSORCORE_KERNELS_SIMT_ROWS_H

#include "Kernels/Simt/Evaluator.h"

namespace mlir::tensorcore::simt {

/// The work of a nest, in runs along its last loop.
struct Runs {
  Runs(ImplicitLocOpBuilder &b, const Nest &nest, int64_t length);

  int64_t length;
  Grid results, terms;
};

/// The work of a nest with reductions, in the order in which it can be done.
struct RowPasses {
  explicit RowPasses(const Nest &nest);

  /// The passes over the terms. Each needs a total of the one before it.
  SmallVector<Work, 2> overTerms;
  /// What is then done once for each row.
  Work last;
};

/// How the threads of a block share rows.
struct Sharing {
  /// The log2 of the threads in a group, and in a block.
  Int logGroup;
  int64_t logThreads = kLogThreads;
  /// How many runs a thread reads in one step of a loop.
  int64_t inFlight = 1;
  /// Whether a thread reads all its runs once, and keeps them in registers.
  bool holdsRuns = false;
  /// Whether the first loop counts the parts into which each row is split.
  bool isPartial = false;
};

void emitRows(ImplicitLocOpBuilder &b, const Nest &nest, const Runs &runs,
              const Sharing &sharing);

} // namespace mlir::tensorcore::simt

#endif // TENSORCORE_KERNELS_SIMT_ROWS_H

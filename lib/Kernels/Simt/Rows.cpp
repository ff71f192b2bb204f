//===- Rows.cpp - One kernel for the ops of a row -------------------------===//
//
// A group of threads keeps a row in its registers, each member a strided subset
// of its runs. The fused ops run one after another on those registers. A
// reduction leaves its result in every member, and only results that are used
// outside the group go to memory.
//
//===----------------------------------------------------------------------===//

#include "Dialect/Host/IR/Host.h"
#include "Dialect/TensorCore/IR/Explain.h"
#include "Kernels/Simt/Kernel.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::simt;

/// With more elements per thread, few blocks fit on an SM. With fewer, the
/// shuffles dominate.
static constexpr int64_t kElementsPerThread = 32;

namespace {

struct RowOp {
  Nest nest;
  /// Whether the op also loops over the columns.
  bool isWide;
  SmallVector<Combiner> combiners;
};

class RowKernel {
public:
  RowKernel(ImplicitLocOpBuilder &b, ArrayRef<RowOp> rowOps, const RowOp &lead,
            const RowBuffers &buffers)
      : b(b), rowOps(rowOps), buffers(buffers), lead(lead),
        columns(*lead.nest.loops.back().size.getConstant()) {
    // Arrays that stay in registers do not affect the width of an access.
    SmallVector<NestOperand> moved;
    for (const RowOp &rowOp : rowOps)
      for (const NestOperand &stream : rowOp.nest.streams)
        if (rowOp.isWide && !buffers.inner.contains(stream.value))
          moved.push_back(stream);
    length = getRunLength(lead.nest, moved);
    runs = llvm::divideCeilSigned(columns, length);
    // Eight adjacent threads read a whole cache line.
    group = std::min<int64_t>(
        {kThreads, int64_t(llvm::PowerOf2Ceil(runs)),
         std::max<int64_t>(8, llvm::PowerOf2Ceil(llvm::divideCeil(
                                  columns, kElementsPerThread)))});
    iters = llvm::divideCeilSigned(runs, group);
  }

  void emit(Operation *op) {
    SmallVector<Grid::Digit> digits;
    for (unsigned loop :
         llvm::reverse(llvm::seq<unsigned>(lead.nest.loops.size() - 1)))
      digits.push_back({loop, lead.nest.loops[loop].size});
    Grid rows(b, digits, lead.nest.getIndexBits());

    SmallVector<PatchAccess, 0> accesses;
    SmallVector<Value> written;
    int64_t sharedBytes = 0;
    for (const RowOp &rowOp : rowOps) {
      accesses.emplace_back(b, rowOp.nest,
                            PatchShape{rowOp.isWide ? length : 1});
      written.append(accesses.back().getOutputs());
      if (group > kWarpSize)
        sharedBytes =
            std::max(sharedBytes, getShuffleBytes(rowOp.combiners, 1));
    }
    explain(op, "kernel",
            "{0} ops on each of {1} rows of {2}, held by {3} threads in {4} "
            "runs of {5}",
            rowOps.size(), describeLoops(lead.nest, false), columns, group,
            iters, length);

    auto emitKernel = [&](bool promised) {
      for (PatchAccess &access : accesses)
        access.promised = promised;
      launch(b, lead.nest, "rows", rows.getCount() * group, sharedBytes,
             written, [&](Int block, Int thread) {
               cached.clear();
               computed.clear();
               Share share = findShare(rows, block, thread);
               for (auto [rowOp, access] : llvm::zip_equal(rowOps, accesses))
                 run(rowOp, access, share);
             });
    };
    // Realigning a whole row takes so many registers that fewer blocks fit on
    // an SM, so aligned rows get a kernel of their own.
    Int aligned(b, length > 1 && columns % length == 0, /*bits=*/1);
    for (auto [rowOp, access] : llvm::zip_equal(rowOps, accesses))
      aligned = aligned &
                access.areAligned([&, &nest = rowOp.nest](unsigned operand) {
                  return operand < nest.inputCount &&
                         !buffers.inner.contains(nest.streams[operand].value);
                });
    emitIf(b, aligned, [&] { emitKernel(true); }, [&] { emitKernel(false); });
  }

private:
  /// One thread's part of its row.
  struct Share {
    Patch row;
    SmallVector<Patch> patches;
    SmallVector<Int> inside;
    Int hasRow, isFirst;
  };

  Share findShare(const Grid &rows, Int block, Int thread) const {
    Int number = block * (kThreads / group) + thread / group;
    Int count = rows.getCount().cast(lead.nest.getIndexBits()),
        member = thread % group;
    Patch row{rows.locate(number.min(count - 1),
                          Position(lead.nest.loops.size(), Int(b, 0, 64)))};
    Share share{row, {}, {}, number < count, member == 0};
    for (int64_t iter : llvm::seq(iters)) {
      Int run = member + iter * group;
      bool isFull = (iter + 1) * group <= runs;
      share.patches.push_back(row);
      share.patches.back().at.back() =
          ((isFull ? run : run.min(runs - 1)) * length).cast(64);
      share.inside.push_back(isFull ? Int(b, 1, /*bits=*/1) : run < runs);
    }
    return share;
  }

  /// Whether other ops that use the operand find the same elements.
  static bool isWholeRow(const RowOp &rowOp, unsigned operand) {
    auto op = cast<linalg::LinalgOp>(rowOp.nest.op);
    return rowOp.isWide && op.getIndexingMapsArray()[operand].isIdentity();
  }

  /// For each of the thread's elements, a scalar of each input.
  PatchValues gather(const RowOp &rowOp, const PatchAccess &access,
                     ArrayRef<Patch> patches) {
    const Nest &nest = rowOp.nest;
    auto isCached = [&](unsigned operand) {
      Value array = nest.streams[operand].value;
      return cached.contains(array) &&
             (computed.contains(array) || isWholeRow(rowOp, operand));
    };
    PatchValues all;
    for (const PatchValues &patch : access.read(patches, [&](unsigned operand) {
           return operand < nest.inputCount && nest.body.reads(operand) &&
                  !isCached(operand);
         }))
      all.append(patch);
    for (unsigned operand : llvm::seq(nest.inputCount)) {
      Value array = nest.streams[operand].value;
      if (isCached(operand))
        for (auto [index, scalars] : llvm::enumerate(all))
          scalars[operand] = cached[array][index % cached[array].size()];
      else if (nest.body.reads(operand) && isWholeRow(rowOp, operand))
        cached[array] = llvm::map_to_vector(
            all, [&](ArrayRef<Value> scalars) { return scalars[operand]; });
    }
    return all;
  }

  void run(const RowOp &rowOp, const PatchAccess &access, const Share &share) {
    const Nest &nest = rowOp.nest;
    ArrayRef<Patch> patches =
        rowOp.isWide ? ArrayRef(share.patches) : share.row;
    int64_t width = rowOp.isWide ? length : 1;
    SmallVector<SmallVector<Value>> results(nest.getOutputs().size());
    for (auto [index, operands] :
         llvm::enumerate(gather(rowOp, access, patches)))
      for (auto [all, result] : llvm::zip_equal(
               results, access.evaluate(patches[index / width],
                                        int64_t(index) % width, operands)))
        all.push_back(result);
    if (!rowOp.combiners.empty())
      reduce(rowOp, access, share, results);

    for (auto [index, elements] : llvm::enumerate(results)) {
      unsigned operand = nest.inputCount + index;
      Value array = nest.streams[operand].value;
      cached[array] = elements;
      computed.insert(array);
      if (buffers.inner.contains(array))
        continue;
      if (!isWholeRow(rowOp, operand)) {
        emitIf(b, share.hasRow & share.isFirst, [&, &elements = elements] {
          access.write(share.row, operand, elements);
        });
        continue;
      }
      for (int64_t iter : llvm::seq(iters))
        emitIf(b, share.hasRow & share.inside[iter], [&, &elements = elements] {
          access.write(patches[iter], operand,
                       ArrayRef(elements).slice(iter * length, length));
        });
    }
  }

  /// Replaces the terms of each result by its total.
  void reduce(const RowOp &rowOp, const PatchAccess &access, const Share &share,
              MutableArrayRef<SmallVector<Value>> results) {
    const Nest &nest = rowOp.nest;
    auto getFill = [&](unsigned operand) {
      return buffers.fills.lookup(nest.streams[operand].value);
    };
    // Read the initial values before the shuffles, after which the first member
    // overwrites them.
    SmallVector<Value> old = access.read(share.row, [&](unsigned operand) {
      return operand >= nest.inputCount && !getFill(operand);
    })[0][0];

    SmallVector<Value> totals;
    for (auto [combiner, terms] : llvm::zip_equal(rowOp.combiners, results)) {
      Value neutral = combiner.getNeutral(b), total = neutral;
      for (auto [index, term] : llvm::enumerate(terms)) {
        int64_t iter = int64_t(index) / length,
                element = int64_t(index) % length;
        Int counts = share.inside[iter] &
                     isBeforeEnd(nest, length, share.patches[iter], element);
        total = combiner.combine(
            b, total,
            b.createOrFold<arith::SelectOp>(
                counts, convertFloat(b, term, combiner.type), neutral));
      }
      totals.push_back(total);
    }
    totals = shuffleReduce(b, rowOp.combiners, totals, Int(b, group - 1, 64));
    for (auto [index, combiner] : llvm::enumerate(rowOp.combiners)) {
      unsigned operand = nest.inputCount + index;
      results[index] = {combiner.finalize(
          b, old[operand] ? old[operand] : getFill(operand), totals[index])};
    }
  }

  ImplicitLocOpBuilder &b;
  ArrayRef<RowOp> rowOps;
  const RowBuffers &buffers;
  /// The first reduction, whose nest has every loop.
  const RowOp &lead;
  /// A row is `runs` runs of `length`. Each of `group` threads takes `iters`
  /// runs.
  int64_t columns, length, runs, group, iters;
  /// The arrays that are in registers: the thread's elements of each, or the
  /// single element that its row has.
  DenseMap<Value, SmallVector<Value>> cached;
  DenseSet<Value> computed;
};

} // namespace

LogicalResult simt::emitRows(ImplicitLocOpBuilder &b, Operation *op,
                             ArrayRef<Nest> nests, const RowBuffers &buffers) {
  size_t loops = 0;
  for (const Nest &nest : nests)
    loops = std::max(loops, nest.loops.size());
  SmallVector<RowOp, 0> rowOps;
  for (const Nest &nest : nests) {
    RowOp &rowOp =
        rowOps.emplace_back(RowOp{nest, nest.loops.size() == loops, {}});
    if (!rowOp.isWide) {
      rowOp.nest.appendUnitLoop(b);
    } else if (loops > 0 && nest.loops.back().isReduction) {
      rowOp.combiners = matchCombiners(cast<linalg::LinalgOp>(nest.op));
      if (!rowOp.combiners.empty())
        rowOp.nest.body = Body(rowOp.combiners);
    }
  }
  const RowOp *lead = llvm::find_if(
      rowOps, [](const RowOp &s) { return !s.combiners.empty(); });
  if (lead == rowOps.end() ||
      lead->nest.loops.back().size.getConstant().value_or(INT64_MAX) > 16384)
    return op->emitOpError("needs a reduction along short, static rows");
  emitIf(b, lead->nest.hasWork(b),
         [&] { RowKernel(b, rowOps, *lead, buffers).emit(op); });
  return success();
}

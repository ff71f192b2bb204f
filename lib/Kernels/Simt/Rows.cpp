//===- Rows.cpp - One kernel for the ops of a row -------------------------===//
//
// A group of threads holds a row in its registers, each member every so many
// runs of it. The ops run one after another on those. A reduction leaves its
// result with every member, and only what others read goes to memory.
//
//===----------------------------------------------------------------------===//

#include "Builder/Scalars.h"
#include "Dialect/Host/IR/Host.h"
#include "Dialect/TensorCore/IR/Explain.h"
#include "Kernels/Simt/Kernel.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::plain;

/// With more, few blocks fit an SM. With fewer, the exchanges take over.
static constexpr int64_t kElementsPerThread = 32;

namespace {

struct Stage {
  Nest nest;
  /// Whether it runs over the columns too.
  bool isWide;
  SmallVector<Combiner> combiners;
};

class RowKernel {
public:
  RowKernel(ImplicitLocOpBuilder &b, ArrayRef<Stage> stages,
            const RowBuffers &buffers)
      : b(b), stages(stages), buffers(buffers),
        lead(*llvm::find_if(
            stages, [](const Stage &s) { return !s.combiners.empty(); })),
        columns(*lead.nest.loops.back().size.getConstant()) {
    // What stays in registers has no say in the width of an access.
    SmallVector<Stream> moved;
    for (const Stage &stage : stages)
      for (const Stream &stream : stage.nest.streams)
        if (stage.isWide && !buffers.inner.contains(stream.value))
          moved.push_back(stream);
    length = getRunLength(lead.nest, moved);
    runs = llvm::divideCeilSigned(columns, length);
    // Eight neighbours read a whole line of the cache.
    group = std::min<int64_t>(
        {kThreads, int64_t(llvm::PowerOf2Ceil(runs)),
         std::max<int64_t>(8, llvm::PowerOf2Ceil(llvm::divideCeil(
                                  columns, kElementsPerThread)))});
    turns = llvm::divideCeilSigned(runs, group);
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
    for (const Stage &stage : stages) {
      written.append(accesses
                         .emplace_back(b, stage.nest,
                                       PatchShape{stage.isWide ? length : 1})
                         .getOutputs());
      if (group > kWarpSize)
        sharedBytes =
            std::max(sharedBytes, getExchangeBytes(stage.combiners, 1));
    }
    explain(op, "kernel",
            "{0} ops on each of {1} rows of {2}, held by {3} threads in {4} "
            "runs of {5}",
            stages.size(), describeLoops(lead.nest, false), columns, group,
            turns, length);

    auto emitKernel = [&](bool promised) {
      for (PatchAccess &access : accesses)
        access.promised = promised;
      launch(b, lead.nest, "rows", rows.getCount() * group, sharedBytes,
             written, [&](Int block, Int thread) {
               held.clear();
               computed.clear();
               Share share = findShare(rows, block, thread);
               for (auto [stage, access] : llvm::zip_equal(stages, accesses))
                 run(stage, access, share);
             });
    };
    // Realigning a whole row takes so many registers that fewer blocks fit an
    // SM, so aligned rows get a kernel of their own.
    Int aligned(b, length > 1 && columns % length == 0, /*bits=*/1);
    for (auto [stage, access] : llvm::zip_equal(stages, accesses))
      aligned = aligned &
                access.areAligned([&, &nest = stage.nest](unsigned operand) {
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
    for (int64_t turn : llvm::seq(turns)) {
      Int run = member + turn * group;
      bool isFull = (turn + 1) * group <= runs;
      share.patches.push_back(row);
      share.patches.back().at.back() =
          ((isFull ? run : run.min(runs - 1)) * length).cast(64);
      share.inside.push_back(isFull ? Int(b, 1, /*bits=*/1) : run < runs);
    }
    return share;
  }

  /// Whether other ops that use the operand find the same elements.
  static bool isWholeRow(const Stage &stage, unsigned operand) {
    auto op = cast<linalg::LinalgOp>(stage.nest.op);
    return stage.isWide && op.getIndexingMapsArray()[operand].isIdentity();
  }

  /// For each of the thread's elements, a scalar of each input.
  PatchValues gather(const Stage &stage, const PatchAccess &access,
                     ArrayRef<Patch> patches) {
    const Nest &nest = stage.nest;
    auto isHeld = [&](unsigned operand) {
      Value array = nest.streams[operand].value;
      return held.contains(array) &&
             (computed.contains(array) || isWholeRow(stage, operand));
    };
    PatchValues all;
    for (const PatchValues &patch : access.read(patches, [&](unsigned operand) {
           return operand < nest.inputCount && nest.body.reads(operand) &&
                  !isHeld(operand);
         }))
      all.append(patch);
    for (unsigned operand : llvm::seq(nest.inputCount)) {
      Value array = nest.streams[operand].value;
      if (isHeld(operand))
        for (auto [index, scalars] : llvm::enumerate(all))
          scalars[operand] = held[array][index % held[array].size()];
      else if (nest.body.reads(operand) && isWholeRow(stage, operand))
        held[array] = llvm::map_to_vector(
            all, [&](ArrayRef<Value> scalars) { return scalars[operand]; });
    }
    return all;
  }

  void run(const Stage &stage, const PatchAccess &access, const Share &share) {
    const Nest &nest = stage.nest;
    ArrayRef<Patch> patches =
        stage.isWide ? ArrayRef(share.patches) : share.row;
    int64_t width = stage.isWide ? length : 1;
    SmallVector<SmallVector<Value>> results(nest.getOutputs().size());
    for (auto [index, operands] :
         llvm::enumerate(gather(stage, access, patches)))
      for (auto [all, result] : llvm::zip_equal(
               results, access.evaluate(patches[index / width],
                                        int64_t(index) % width, operands)))
        all.push_back(result);
    if (!stage.combiners.empty())
      reduce(stage, access, share, results);

    for (auto [index, elements] : llvm::enumerate(results)) {
      unsigned operand = nest.inputCount + index;
      Value array = nest.streams[operand].value;
      held[array] = elements;
      computed.insert(array);
      if (buffers.inner.contains(array))
        continue;
      if (!isWholeRow(stage, operand)) {
        emitIf(b, share.hasRow & share.isFirst, [&, &elements = elements] {
          access.write(share.row, operand, elements);
        });
        continue;
      }
      for (int64_t turn : llvm::seq(turns))
        emitIf(b, share.hasRow & share.inside[turn], [&, &elements = elements] {
          access.write(patches[turn], operand,
                       ArrayRef(elements).slice(turn * length, length));
        });
    }
  }

  /// Replaces the terms of each result by its total.
  void reduce(const Stage &stage, const PatchAccess &access, const Share &share,
              MutableArrayRef<SmallVector<Value>> results) {
    const Nest &nest = stage.nest;
    auto getFill = [&](unsigned operand) {
      return buffers.fills.lookup(nest.streams[operand].value);
    };
    // This comes before the exchange, after which the first member writes.
    SmallVector<Value> old = access.read(share.row, [&](unsigned operand) {
      return operand >= nest.inputCount && !getFill(operand);
    })[0][0];

    SmallVector<Value> totals;
    for (auto [combiner, terms] : llvm::zip_equal(stage.combiners, results)) {
      Value neutral = combiner.getNeutral(b), total = neutral;
      for (auto [index, term] : llvm::enumerate(terms)) {
        int64_t turn = int64_t(index) / length,
                element = int64_t(index) % length;
        Int counts = share.inside[turn] &
                     isBeforeEnd(nest, length, share.patches[turn], element);
        total = combiner.combine(
            b, total,
            b.createOrFold<arith::SelectOp>(
                counts, convertFloat(b, term, combiner.type), neutral));
      }
      totals.push_back(total);
    }
    totals = exchangeTotals(b, stage.combiners, totals, Int(b, group - 1, 64));
    for (auto [index, combiner] : llvm::enumerate(stage.combiners)) {
      unsigned operand = nest.inputCount + index;
      results[index] = {combiner.finish(
          b, old[operand] ? old[operand] : getFill(operand), totals[index])};
    }
  }

  ImplicitLocOpBuilder &b;
  ArrayRef<Stage> stages;
  const RowBuffers &buffers;
  /// A reduction, which has every loop.
  const Stage &lead;
  /// A row is `runs` runs of `length`. Each of `group` threads takes `turns`.
  int64_t columns, length, runs, group, turns;
  /// The thread's elements of arrays, or the one that its row has.
  DenseMap<Value, SmallVector<Value>> held;
  DenseSet<Value> computed;
};

} // namespace

LogicalResult plain::emitRows(ImplicitLocOpBuilder &b, Operation *op,
                              ArrayRef<Nest> nests, const RowBuffers &buffers) {
  size_t loops = 0;
  for (const Nest &nest : nests)
    loops = std::max(loops, nest.loops.size());
  SmallVector<Stage, 0> stages;
  for (const Nest &nest : nests) {
    Stage &stage =
        stages.emplace_back(Stage{nest, nest.loops.size() == loops, {}});
    if (!stage.isWide) {
      stage.nest.appendUnitLoop(b);
    } else if (loops > 0 && nest.loops.back().isReduction) {
      stage.combiners = matchCombiners(cast<linalg::LinalgOp>(nest.op));
      if (!stage.combiners.empty())
        stage.nest.body = Body(stage.combiners);
    }
  }
  const Stage *lead = llvm::find_if(
      stages, [](const Stage &s) { return !s.combiners.empty(); });
  if (lead == stages.end() ||
      lead->nest.loops.back().size.getConstant().value_or(INT64_MAX) >
          host::FusedOp::kMaxColumns)
    return op->emitOpError("needs a reduction along short, static rows");
  emitIf(b, lead->nest.hasWork(b),
         [&] { RowKernel(b, stages, buffers).emit(op); });
  return success();
}

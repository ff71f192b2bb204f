//===- Reduction.cpp - How threads and kernels share a reduction ----------===//

#include "Dialect/TensorCore/IR/Explain.h"
#include "Kernels/Simt/Rows.h"
#include "Kernels/Simt/Softmax.h"

#include <numeric>

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::simt;

/// A long row gets a larger block, so that the rows in progress fit in L2.
static constexpr int64_t kLogLargeBlock = 9;

static Runs chooseRuns(ImplicitLocOpBuilder &b, const Nest &nest) {
  SmallVector<NestOperand, 4> moved;
  for (auto [operand, stream] : llvm::enumerate(nest.streams))
    if (nest.followsTerms(operand))
      moved.push_back(stream);
  // The block may load the terms itself, as a padded window does.
  if (llvm::none_of(moved, [](const NestOperand &stream) {
        return stream.steps.back().moves();
      }))
    moved.assign(nest.getOutputs());
  int64_t length = getRunLength(nest, moved);
  // Realigning a short row costs more than reading it in shorter runs.
  constexpr int64_t kShortRow = 64;
  std::optional<int64_t> size = nest.loops.back().size.getConstant();
  if (nest.loops.back().isReduction && size && *size < kShortRow * length &&
      llvm::count_if(nest.loops, std::mem_fn(&Loop::isReduction)) == 1)
    length = std::gcd(length, *size);
  return {b, nest, length};
}

/// The bytes in a run of the inputs that no two rows have in common. A
/// batch-invariant order cannot use them, as with one row they are all inputs.
static int64_t countRunBytes(const Nest &nest, int64_t length, bool invariant) {
  int64_t bytes = 0;
  for (const NestOperand &input : nest.getInputs())
    if (llvm::all_of(llvm::zip_equal(nest.loops, input.steps), [](auto pair) {
          return std::get<1>(pair).moves() ||
                 std::get<0>(pair).size.getConstant() == 1;
        }))
      bytes += length * input.getElementBytes();
  return bytes && !invariant ? bytes : kVectorBytes;
}

/// Chooses a group whose threads keep a whole row in registers, if it fits.
static std::optional<Sharing> chooseHolding(const Nest &nest, const Runs &runs,
                                            bool invariant) {
  std::optional<int64_t> count = runs.terms.getCount().getConstant();
  if (!count || !nest.loops.back().isReduction)
    return std::nullopt;
  // With more elements per thread, few blocks fit on an SM. With fewer, the
  // shuffles dominate. Eight adjacent threads read a whole cache line.
  int64_t all = llvm::Log2_64_Ceil(*count);
  int64_t bytes = countRunBytes(nest, runs.length, invariant);
  auto findLog = [&](int64_t maxBytes) {
    int64_t maxRuns =
        std::clamp<int64_t>(std::min(maxBytes / bytes, 32 / runs.length), 1, 8);
    return std::min<int64_t>(
        all,
        std::max(3U, llvm::Log2_64_Ceil(llvm::divideCeil(*count, maxRuns))));
  };
  if (findLog(8 * kVectorBytes) > kLogThreads)
    return std::nullopt;
  int64_t log = std::min(findLog(4 * kVectorBytes), kLogThreads);
  // Few rows take as long as one thread's runs do.
  std::optional<int64_t> rows = runs.results.getCount().getConstant();
  while (!invariant && rows && log < std::min(all, kLogThreads) &&
         *rows <= getThreadsToFill(nest) >> (log + 2))
    ++log;
  return Sharing{runs.terms.getCount().like(log), kLogThreads,
                 /*inFlight=*/1, /*holdsRuns=*/true};
}

/// How often threads that loop over a row read it.
static size_t countReads(const Nest &nest) {
  RowPasses passes(nest);
  return passes.overTerms.size() - (nest.loops.back().isReduction &&
                                    RunningSoftmax::match(passes.overTerms));
}

/// Chooses a group whose threads loop over their row.
static Sharing chooseLooping(const Nest &nest, const Runs &runs,
                             bool invariant) {
  Int terms = runs.terms.getCount(), results = runs.results.getCount();
  // Four vectors in flight in each thread cover the latency of memory.
  int64_t inFlight = std::clamp<int64_t>(
      4 * kVectorBytes / countRunBytes(nest, runs.length, invariant), 1, 8);
  // Eight adjacent threads read a whole cache line.
  if (nest.loops.back().isReduction) {
    bool isLarge = countReads(nest) > 1 &&
                   terms.getConstant() >= inFlight << kLogLargeBlock;
    int64_t max = isLarge ? kLogLargeBlock : kLogThreads;
    return {getLog(terms / inFlight, max).max(3).min(getLogCeil(terms, max)),
            max, inFlight};
  }
  Int busy = getLog(terms / inFlight);
  if (invariant)
    return {busy.min(3), kLogThreads, inFlight};
  Int wanted = getLog(results.like(getThreadsToFill(nest)) / results);
  return {busy.min(wanted).min(results.like(kLogThreads) -
                               getLogCeil(results).min(3)),
          kLogThreads, inFlight};
}

/// Emits two kernels: the first reduces each of `parts` parts into temporaries,
/// and the second reduces those and does the work of each row.
static void emitTwoKernels(ImplicitLocOpBuilder &b, const Nest &nest,
                           int64_t length, Sharing sharing, Int parts,
                           bool invariant) {
  Int zero(b, 0, 64);
  Nest whole = nest;
  whole.loops.insert(whole.loops.begin(), {parts, false, {}});
  for (NestOperand &stream : whole.streams)
    stream.steps.insert(stream.steps.begin(), {zero});
  RowPasses passes(whole);

  // The parts take the place of the reduction, in the loops and in memory.
  auto order = llvm::filter_to_vector(
      llvm::seq<unsigned>(1, whole.loops.size()),
      [&](unsigned loop) { return !whole.loops[loop].isReduction; });
  order.insert(nest.loops.back().isReduction ? order.end() : order.begin(), 0);
  SmallVector<Step> steps(whole.loops.size(), {zero, -1, false, true});
  Int count(b, 1, 64);
  for (unsigned loop : llvm::reverse(order))
    steps[loop] = {std::exchange(count, count * whole.loops[loop].size)};

  Nest first = whole, second = whole;
  first.streams.truncate(first.inputCount);
  first.checks = passes.overTerms[0].checks;
  for (unsigned operand : passes.overTerms[0].outputs)
    first.streams.push_back(whole.streams[operand]);
  second.streams.clear();
  second.checks = passes.last.checks;
  SmallVector<Value> temporaries;
  for (Reduction &reduction : second.reductions) {
    Combiner &combiner = reduction.combiner;
    temporaries.push_back(
        memref::AllocOp::create(b, count.toMixedIndex(), combiner.type));
    combiner.term = nest.block->addArgument(combiner.type, b.getLoc());
    first.streams.push_back(
        {temporaries.back(), zero, steps, {}, reduction.total});
    second.streams.push_back(
        {temporaries.back(), zero, steps, {}, combiner.term});
  }
  for (unsigned operand : llvm::seq(whole.inputCount))
    if (!whole.followsTerms(operand))
      second.streams.push_back(whole.streams[operand]);
  second.inputCount = second.streams.size();
  for (unsigned operand : passes.last.outputs) {
    second.streams.push_back(whole.streams[operand]);
    second.streams.back().steps.front().isShared = true;
  }
  second.loops.front().isReduction = true;
  second.select(order);

  sharing.isPartial = true;
  emitRows(b, first, Runs(b, first, length), sharing);
  Runs runs = chooseRuns(b, second);
  emitRows(b, second, runs, chooseLooping(second, runs, invariant));
  for (Value temporary : temporaries)
    memref::DeallocOp::create(b, temporary);
}

/// Chooses into how many parts the terms of each result are split.
static Int chooseParts(const Nest &nest, const Runs &runs,
                       const Sharing &sharing,
                       const LinalgToTilePassOptions &options) {
  Int steps = (runs.terms.getCount() >> sharing.logGroup) / sharing.inFlight;
  bool limited = options.workspaceLimit != INT64_MAX;
  RowPasses passes(nest);
  if (sharing.holdsRuns || passes.overTerms.size() > 1 ||
      passes.last.outputs.empty())
    return steps.like(1);
  // Batch invariance forbids a split under a workspace limit, because whether
  // the parts fit would depend on the number of results.
  if (options.batchInvariant)
    return limited ? steps.like(1) : (steps / 16).min(1024).max(1);

  // A second kernel takes about as long as four steps.
  Int parts = (steps / 4).min(steps.like(getThreadsToFill(nest)) /
                              (runs.results.getCount() << sharing.logGroup));
  if (!limited)
    return parts.max(1);
  constexpr int64_t kAlignment = 256;
  int64_t share = options.workspaceLimit / int64_t(nest.reductions.size());
  Int bytes = steps.like(4);
  for (const Reduction &reduction : nest.reductions)
    bytes = bytes.max(getStoredBytes(reduction.combiner.type));
  for (const Loop &loop : nest.loops)
    bytes = loop.isReduction ? bytes : bytes * loop.size;
  return parts.min(steps.like(share / kAlignment * kAlignment) / bytes).max(1);
}

static void explainSharing(const Nest &nest, const Runs &runs,
                           const Sharing &sharing, Int parts) {
  auto describe = [](Int value) {
    std::optional<int64_t> known = value.getConstant();
    return known ? std::to_string(*known) : "chosen at run time";
  };
  size_t passes = RowPasses(nest).overTerms.size();
  std::string rest =
      passes == 1 ? "parts for a second kernel to combine: " +
                        (parts.getConstant() == 1 ? "none" : describe(parts))
                  : llvm::formatv("{0} passes over each row, which {1}", passes,
                                  sharing.holdsRuns ? "stays in registers"
                                                    : "is read again")
                        .str();
  if (!sharing.holdsRuns && countReads(nest) < passes)
    rest = llvm::formatv("{0} passes over each row, of which the first two "
                         "share one read",
                         passes);
  explain(nest.op, "kernel",
          "reduction over {0} for each of {1}, in runs of {2} {3}; threads "
          "for each result: {4}; {5}",
          describeLoops(nest, true), describeLoops(nest, false), runs.length,
          nest.loops.back().isReduction ? "terms" : "results",
          describe(parts.like(1) << sharing.logGroup), rest);
}

void simt::emitReduction(ImplicitLocOpBuilder &b, Nest nest,
                         const LinalgToTilePassOptions &options) {
  // Threads follow the largest array through memory. Strides and unit loops
  // depend on the parallel sizes, so a batch-invariant order ignores them.
  bool invariant = options.batchInvariant;
  nest.dropUnitLoops(b, /*onlyReductions=*/invariant);
  auto measure = [&](unsigned operand) {
    // A dynamic size is taken to be large.
    double elements = 1;
    for (auto [loop, step] :
         llvm::zip_equal(nest.loops, nest.streams[operand].steps))
      if (step.moves())
        elements *=
            invariant ? 2 : double(loop.size.getConstant().value_or(1024));
    return std::pair(elements, operand < nest.inputCount);
  };
  unsigned largest = 0;
  for (unsigned operand : llvm::seq<unsigned>(nest.streams.size()))
    largest = measure(operand) >= measure(largest) ? operand : largest;
  nest.sortBy(largest, /*useStrides=*/!invariant);
  nest.mergeLoops(/*keepReductions=*/invariant);

  // An empty row still has results.
  Int hasRows(b, 1, /*bits=*/1);
  for (const Loop &loop : nest.loops)
    hasRows = loop.isReduction ? hasRows : hasRows & (loop.size != 0);
  emitIf(b, hasRows, [&] {
    Runs runs = chooseRuns(b, nest);
    std::optional<Sharing> held = chooseHolding(nest, runs, invariant);
    Sharing sharing = held ? *held : chooseLooping(nest, runs, invariant);
    Int parts = chooseParts(nest, runs, sharing, options);
    explainSharing(nest, runs, sharing, parts);
    emitIf(b, parts == 1, [&] { emitRows(b, nest, runs, sharing); });
    emitIf(b, parts != 1, [&] {
      emitTwoKernels(b, nest, runs.length, sharing, parts, invariant);
    });
  });
}

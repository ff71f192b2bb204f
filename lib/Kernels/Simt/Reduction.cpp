//===- Reduction.cpp - Kernels that reduce --------------------------------===//
//
// A group of threads shares each result. Each member accumulates a strided
// subset of the runs, and the group then combines its totals with butterfly
// shuffles. The order depends only on the sizes, the static strides and the
// card, never on addresses or timing.
//
//===----------------------------------------------------------------------===//

#include "Builder/SourceOps.h"
#include "Dialect/TensorCore/IR/Explain.h"
#include "Dialect/Tile/IR/Tile.h"
#include "Kernels/Simt/Kernel.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::simt;

namespace {
/// The work of a nest, in runs along its last loop.
struct Runs {
  Runs(ImplicitLocOpBuilder &b, const Nest &nest)
      : length(getRunLength(nest, nest.getInputs())),
        results(buildGrid(b, nest, false)), terms(buildGrid(b, nest, true)) {
    int64_t streams =
        llvm::count_if(nest.getInputs(), [](const NestOperand &input) {
          return input.steps.back().moves();
        });
    inFlight = std::max<int64_t>(1, 4 / std::max<int64_t>(streams, 1));
  }

  Grid buildGrid(ImplicitLocOpBuilder &b, const Nest &nest,
                 bool reductions) const {
    SmallVector<Grid::Digit> digits;
    for (unsigned loop :
         llvm::reverse(llvm::seq<unsigned>(nest.loops.size()))) {
      int64_t weight = loop + 1 == nest.loops.size() ? length : 1;
      if (nest.loops[loop].isReduction == reductions)
        digits.push_back(
            {loop, nest.loops[loop].size.divideCeil(weight), weight});
    }
    return {b, digits, nest.getIndexBits()};
  }

  int64_t length;
  Grid results, terms;
  /// How many runs a thread reads in one step.
  int64_t inFlight;
};

/// What a thread reads in one step.
struct Batch {
  SmallVector<Patch> patches;
  SmallVector<Int> inside;
  SmallVector<PatchValues> values;
};
} // namespace

/// Reads `count` runs of terms: `first`, and those every `pitch` after it.
static Batch readBatch(const Nest &nest, const PatchAccess &access,
                       const Runs &runs, const Position &result, Int first,
                       Int pitch, int64_t count) {
  Batch batch;
  Int end = runs.terms.getCount().cast(nest.getIndexBits());
  for (int64_t iter : llvm::seq(count)) {
    Int run = first + pitch * iter;
    batch.patches.push_back({runs.terms.locate(run.min(end - 1), result)});
    batch.inside.push_back(run < end);
  }
  batch.values = access.read(batch.patches, [&](unsigned operand) {
    return operand < nest.inputCount && nest.body.reads(operand);
  });
  return batch;
}

//===----------------------------------------------------------------------===//
// Any body, in order
//===----------------------------------------------------------------------===//

static void emitInOrder(ImplicitLocOpBuilder &b, Nest nest) {
  nest.dropUnitLoops(b, /*onlyReductions=*/false);
  auto order = llvm::to_vector(llvm::seq<unsigned>(nest.loops.size()));
  llvm::sort(order, [&](unsigned x, unsigned y) {
    return std::pair(nest.loops[x].isReduction, x) <
           std::pair(nest.loops[y].isReduction, y);
  });
  nest.select(order);
  nest.mergeLoops(/*keepReductions=*/false);
  explain(nest.op, "kernel",
          "reduction over {0} for each of {1}, in order in one thread, since "
          "the body is not one associative op for each result",
          describeLoops(nest, true), describeLoops(nest, false));

  Int terms(b, 1, 64);
  for (const Loop &loop : nest.loops)
    terms = loop.isReduction ? terms * loop.size : terms;
  if (terms.getConstant().value_or(INT64_MAX) > kMaxTermsInOrder)
    emitRemark(nest.op->getLoc())
        << getSourceName(nest.op) << " reduces " << describeLoops(nest, true)
        << " terms in one thread, which is slow if it has few results, as its "
           "body is not one associative op for each";

  // A result that moves along a reduction loop cannot stay in a register.
  auto isCarried = [&](unsigned operand) {
    return operand >= nest.inputCount &&
           llvm::none_of(llvm::seq(nest.loops.size()), [&](size_t loop) {
             return nest.loops[loop].isReduction &&
                    nest.streams[operand].steps[loop].moves();
           });
  };
  auto outputs = llvm::seq<unsigned>(nest.inputCount, nest.streams.size());
  auto carried = llvm::filter_to_vector(outputs, isCarried);
  Runs runs(b, nest);
  PatchAccess access(b, nest, {runs.length}), single(b, nest, {1});
  auto update = [&](const Patch &element, SmallVector<Value> operands,
                    ValueRange state) {
    SmallVector<Value> old = single.read(element, [&](unsigned operand) {
      return operand >= nest.inputCount && !isCarried(operand) &&
             nest.body.reads(operand);
    })[0][0];
    llvm::copy(ArrayRef(old).drop_front(nest.inputCount),
               &operands[nest.inputCount]);
    for (auto [operand, value] : llvm::zip_equal(carried, state))
      operands[operand] = value;
    SmallVector<Value> next;
    for (auto [operand, value] :
         llvm::zip_equal(outputs, single.evaluate(element, 0, operands)))
      isCarried(operand) ? next.push_back(value)
                         : single.write(element, operand, value);
    return next;
  };

  unsigned bits = nest.getIndexBits();
  auto reduce = [&](Int number) {
    Patch result{runs.results.locate(
        number, Position(nest.loops.size(), Int(b, 0, 64)))};
    SmallVector<Value> old = single.read(result, isCarried)[0][0];
    auto step = [&](Int run, ValueRange before) {
      SmallVector<Value> state(before);
      Batch batch = readBatch(nest, access, runs, result.at, run, run, 1);
      const Patch &patch = batch.patches[0];
      for (int64_t i : llvm::seq(runs.length))
        state = emitIfElse(
            b, isBeforeEnd(nest, runs.length, patch, i),
            [&] {
              return update({access.getPosition(patch, i)}, batch.values[0][i],
                            state);
            },
            [&] { return state; });
      return state;
    };
    SmallVector<Value> state = emitLoop(
        b, Int(b, 0, bits), runs.terms.getCount().cast(bits), 1,
        llvm::map_to_vector(carried, [&](unsigned i) { return old[i]; }), step);
    for (auto [operand, value] : llvm::zip_equal(carried, state))
      single.write(result, operand, value);
  };
  Int count = runs.results.getCount();
  single.launch("reduce_in_order", count, 0, [&](Int block, Int thread) {
    Int number = block * kThreads + thread;
    emitIf(b, number < count.cast(bits), [&] { reduce(number); });
  });
}

//===----------------------------------------------------------------------===//
// Associative bodies, by groups of threads
//===----------------------------------------------------------------------===//

/// The combiner of each result, or none if a result moves along a reduction.
static SmallVector<Combiner> findCombiners(const Nest &nest) {
  for (const NestOperand &output : nest.getOutputs())
    for (auto [loop, step] : llvm::zip_equal(nest.loops, output.steps))
      if (loop.isReduction && step.moves() && loop.size.getConstant() != 1)
        return {};
  return matchCombiners(cast<linalg::LinalgOp>(nest.op));
}

/// Chooses log2 of the number of threads that share a run of results.
static Int chooseGroup(const Nest &nest, const Runs &runs, bool invariant) {
  Int terms = runs.terms.getCount(), results = runs.results.getCount();
  Int busy = getLog(terms / runs.inFlight);
  // Eight adjacent threads read a whole cache line.
  if (nest.loops.back().isReduction)
    return busy.max(3).min(getLogCeil(terms));
  if (invariant)
    return busy.min(3);
  Int wanted = getLog(results.like(getThreadsToFill(nest)) / results);
  return busy.min(wanted).min(results.like(kLogThreads) -
                              getLogCeil(results).min(3));
}

/// Emits a kernel in which groups of 2^`logGroup` threads share results. With
/// `isPartial`, the first loop counts the parts of a split reduction, and the
/// results are overwritten.
static void emitGroups(ImplicitLocOpBuilder &b, const Nest &nest,
                       ArrayRef<Combiner> combiners, Int logGroup,
                       bool isPartial) {
  Runs runs(b, nest);
  bool alongRows = nest.loops.back().isReduction;
  // `width` is how many results of each output a thread works on.
  int64_t width = alongRows ? 1 : runs.length;
  unsigned bits = nest.getIndexBits();
  Int one(b, 1, 64), group = one << logGroup;
  Int iters = runs.terms.getCount().divideCeil(
      group * (isPartial ? nest.loops.front().size : one));
  int64_t inFlight =
      std::min(runs.inFlight, iters.getConstant().value_or(INT64_MAX));
  Int steps = iters.divideCeil(inFlight);
  // Adjacent threads read adjacent runs, of terms or of results.
  Int logResults = one.like(kLogThreads) - logGroup;
  Int memberBits = (group - 1) << (alongRows ? one.like(0) : logResults);

  int64_t sharedBytes = (memberBits < kWarpSize).getConstant() == 1
                            ? 0
                            : getShuffleBytes(combiners, width);
  PatchAccess access(b, nest, {runs.length});

  auto update = [&](const Batch &batch, size_t iter, SmallVector<Value> state) {
    const Patch &patch = batch.patches[iter];
    for (int64_t i : llvm::seq(runs.length)) {
      SmallVector<Value> terms =
          access.evaluate(patch, i, batch.values[iter][i]);
      for (auto [index, combiner] : llvm::enumerate(combiners)) {
        Value &total = state[index * width + i % width];
        Value next = combiner.combine(
            b, total, convertFloat(b, terms[index], combiner.type));
        total = alongRows
                    ? b.createOrFold<arith::SelectOp>(
                          isBeforeEnd(nest, runs.length, patch, i), next, total)
                    : next;
      }
    }
    return state;
  };

  auto kernel = [&](Int block, Int thread) {
    Int pitch = group.cast(bits), shift = logResults.cast(bits);
    Int member = alongRows ? thread & (pitch - 1) : thread >> shift;
    Int number = (block << shift) +
                 (alongRows ? thread >> logGroup.cast(bits)
                            : thread & ((pitch.like(1) << shift) - 1));
    Int count = runs.results.getCount().cast(bits);
    Patch result{runs.results.locate(
        number.min(count - 1), Position(nest.loops.size(), Int(b, 0, 64)))};
    Int firstStep =
        isPartial ? (result.at.front() * steps).cast(bits) : Int(b, 0, bits);

    SmallVector<Value> state;
    for (const Combiner &combiner : combiners)
      state.append(width, combiner.getNeutral(b));
    auto addBatch = [&](Int step, ValueRange before) {
      Batch batch = readBatch(nest, access, runs, result.at,
                              (firstStep + step) * inFlight * pitch + member,
                              pitch, inFlight);
      SmallVector<Value> now(before);
      for (size_t iter : llvm::seq(batch.patches.size()))
        now = emitIfElse(
            b, batch.inside[iter], [&] { return update(batch, iter, now); },
            [&] { return now; });
      return now;
    };
    state = emitLoop(b, Int(b, 0, bits), steps.cast(bits), 1, state, addBatch);

    state = shuffleReduce(b, combiners, state, memberBits);

    emitIf(b, (member == 0) & (number < count), [&] {
      PatchValues old = access.read(result, [&](unsigned operand) {
        return operand >= nest.inputCount && !isPartial;
      })[0];
      for (auto [index, combiner] : llvm::enumerate(combiners)) {
        unsigned operand = nest.inputCount + index;
        auto totals = MutableArrayRef(state).slice(index * width, width);
        for (auto [total, scalars] : llvm::zip(totals, old))
          if (Value init = scalars[operand])
            total = combiner.finalize(b, init, total);
        access.write(result, operand, totals);
      }
    });
  };
  access.launch(alongRows ? "reduce_rows" : "reduce_columns",
                runs.results.getCount() << logGroup, sharedBytes, kernel);
}

/// Emits two kernels: the first reduces each of `parts` parts into a temporary,
/// and the second reduces the temporary.
static void emitTwoKernels(ImplicitLocOpBuilder &b, const Nest &nest,
                           ArrayRef<Combiner> combiners, Int logGroup,
                           Int parts, bool invariant) {
  Int zero(b, 0, 64);
  Nest first = nest;
  first.loops.insert(first.loops.begin(), {parts, false, {}});
  for (NestOperand &stream : first.streams)
    stream.steps.insert(stream.steps.begin(), {zero});

  // The parts take the place of the reduction, in the loops and in memory.
  auto order = llvm::filter_to_vector(
      llvm::seq<unsigned>(1, first.loops.size()),
      [&](unsigned loop) { return !first.loops[loop].isReduction; });
  order.insert(nest.loops.back().isReduction ? order.end() : order.begin(), 0);
  SmallVector<Step> steps(first.loops.size(), {zero});
  Int count(b, 1, 64);
  for (unsigned loop : llvm::reverse(order))
    steps[loop].stride = std::exchange(count, count * first.loops[loop].size);

  auto results = unsigned(combiners.size());
  Nest second{nest.op, first.loops, {}, results, Body(results)};
  second.loops.front().isReduction = true;
  for (const Combiner &combiner : combiners) {
    Value buffer =
        memref::AllocOp::create(b, count.toMixedIndex(), combiner.type);
    second.streams.push_back({buffer, zero, steps, {}});
  }
  llvm::append_range(second.streams, first.getOutputs());
  llvm::copy(second.getInputs(), &first.streams[first.inputCount]);
  second.select(order);

  emitGroups(b, first, combiners, logGroup, /*isPartial=*/true);
  emitGroups(b, second, combiners,
             chooseGroup(second, Runs(b, second), invariant),
             /*isPartial=*/false);
  for (const NestOperand &temporary : second.getInputs())
    memref::DeallocOp::create(b, temporary.value);
}

/// Chooses into how many parts the terms of each result are split.
static Int chooseParts(const Nest &nest, const Runs &runs, Int logGroup,
                       const LinalgToTilePassOptions &options) {
  Int steps = (runs.terms.getCount() >> logGroup) / runs.inFlight;
  bool limited = options.workspaceLimit != INT64_MAX;
  // Batch invariance forbids a split under a workspace limit, because whether
  // the parts fit would depend on the number of results.
  if (options.batchInvariant)
    return limited ? steps.like(1) : (steps / 16).min(1024).max(1);

  // A second kernel takes about as long as four steps.
  Int parts = (steps / 4).min(steps.like(getThreadsToFill(nest)) /
                              (runs.results.getCount() << logGroup));
  if (!limited)
    return parts.max(1);
  constexpr int64_t kAlignment = 256;
  int64_t share = options.workspaceLimit / int64_t(nest.getOutputs().size());
  Int bytes = steps.like(4);
  for (const NestOperand &output : nest.getOutputs())
    bytes = bytes.max(output.getElementBytes());
  for (const Loop &loop : nest.loops)
    bytes = loop.isReduction ? bytes : bytes * loop.size;
  return parts.min(steps.like(share / kAlignment * kAlignment) / bytes).max(1);
}

void simt::emitReduction(ImplicitLocOpBuilder &b, Nest nest,
                         const LinalgToTilePassOptions &options) {
  SmallVector<Combiner> combiners = findCombiners(nest);
  if (combiners.empty())
    return emitInOrder(b, nest);
  nest.body = Body(combiners);

  // Threads follow the largest input through memory. Strides and unit loops
  // depend on the parallel sizes, so a batch-invariant order ignores them.
  bool invariant = options.batchInvariant;
  nest.dropUnitLoops(b, /*onlyReductions=*/invariant);
  auto getRank = [&](unsigned operand) {
    return llvm::count_if(nest.streams[operand].steps,
                          [](const Step &step) { return step.moves(); });
  };
  unsigned largest = 0;
  for (unsigned operand : llvm::seq(nest.inputCount))
    largest = getRank(operand) >= getRank(largest) ? operand : largest;
  nest.sortBy(largest, /*useStrides=*/!invariant);
  nest.mergeLoops(/*keepReductions=*/invariant);

  Runs runs(b, nest);
  Int logGroup = chooseGroup(nest, runs, invariant);
  Int parts = chooseParts(nest, runs, logGroup, options);
  auto describe = [](Int value) {
    std::optional<int64_t> known = value.getConstant();
    return known ? std::to_string(*known) : "chosen at run time";
  };
  explain(nest.op, "kernel",
          "reduction over {0} for each of {1}, in runs of {2} {3}; threads "
          "for each result: {4}; parts for a second kernel to combine: {5}",
          describeLoops(nest, true), describeLoops(nest, false), runs.length,
          nest.loops.back().isReduction ? "terms" : "results",
          describe(logGroup.like(1) << logGroup),
          parts.getConstant() == 1 ? "none" : describe(parts));
  emitIf(b, parts == 1, [&] {
    emitGroups(b, nest, combiners, logGroup, /*isPartial=*/false);
  });
  emitIf(b, parts != 1, [&] {
    emitTwoKernels(b, nest, combiners, logGroup, parts, invariant);
  });
}

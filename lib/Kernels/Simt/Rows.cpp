//===- Rows.cpp - Groups of threads that share a row ----------------------===//

#include "Kernels/Simt/Rows.h"

#include "Kernels/Simt/Softmax.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::simt;

/// The digits of the reduction loops or of the others, in runs of `length`.
static SmallVector<Grid::Digit> listDigits(const Nest &nest, bool reductions,
                                           int64_t length) {
  SmallVector<Grid::Digit> digits;
  for (unsigned loop : llvm::reverse(llvm::seq<unsigned>(nest.loops.size()))) {
    int64_t weight = loop + 1 == nest.loops.size() ? length : 1;
    if (nest.loops[loop].isReduction == reductions)
      digits.push_back(
          {loop, nest.loops[loop].size.divideCeil(weight), weight});
  }
  return digits;
}

Runs::Runs(ImplicitLocOpBuilder &b, const Nest &nest, int64_t length)
    : length(length),
      results(b, listDigits(nest, false, length), nest.getIndexBits()),
      terms(b, listDigits(nest, true, length), nest.getIndexBits()) {}

//===----------------------------------------------------------------------===//
// Passes
//===----------------------------------------------------------------------===//

namespace {
/// When a value of a nest's block can be computed.
struct Readiness {
  void waitFor(Readiness other) {
    pass = std::max(pass, other.pass);
    followsTerms |= other.followsTerms;
  }

  size_t pass = 0;
  bool followsTerms = false;
};

class ReadinessAnalysis {
public:
  explicit ReadinessAnalysis(const Nest &nest) : nest(nest) {
    for (unsigned operand : llvm::seq(nest.inputCount))
      known[nest.streams[operand].scalar] = {0, nest.followsTerms(operand)};
  }

  Readiness get(ValueRange values) {
    Readiness all;
    for (Value value : values)
      all.waitFor(getOne(value));
    return all;
  }

private:
  Readiness getOne(Value value) {
    if (!value || value.getParentBlock() != nest.block.get())
      return {};
    if (auto found = known.find(value); found != known.end())
      return found->second;
    Readiness own;
    if (Operation *op = value.getDefiningOp())
      own = get(op->getOperands());
    if (auto index = value.getDefiningOp<linalg::IndexOp>())
      own.followsTerms = llvm::any_of(nest.loops, [&](const Loop &loop) {
        return loop.isReduction && loop.origin == index.getDim();
      });
    for (const Reduction &reduction : nest.reductions)
      if (reduction.total == value)
        own.pass = getOne(reduction.combiner.term).pass + 1;
    return known[value] = own;
  }

  const Nest &nest;
  DenseMap<Value, Readiness> known;
};
} // namespace

RowPasses::RowPasses(const Nest &nest) {
  ReadinessAnalysis analysis(nest);
  auto getWork = [&](Readiness ready, bool followsTerms) -> Work & {
    if (!followsTerms)
      return last;
    overTerms.resize(std::max(overTerms.size(), ready.pass + 1));
    return overTerms[ready.pass];
  };
  for (const Reduction &reduction : nest.reductions)
    getWork(analysis.get(reduction.combiner.term), true)
        .reductions.push_back(reduction);
  for (Operation *check : nest.checks) {
    Readiness ready = analysis.get(check->getOperands());
    getWork(ready, ready.followsTerms).checks.push_back(check);
  }
  for (unsigned operand :
       llvm::seq<unsigned>(nest.inputCount, nest.streams.size())) {
    const NestOperand &output = nest.streams[operand];
    SmallVector<Value> roots = output.place.indices;
    roots.append({output.scalar, output.place.isValid});
    getWork(analysis.get(roots), nest.followsTerms(operand))
        .outputs.push_back(operand);
  }
}

//===----------------------------------------------------------------------===//
// The kernel
//===----------------------------------------------------------------------===//

static SmallVector<Combiner> getCombiners(ArrayRef<Reduction> reductions) {
  return llvm::map_to_vector(reductions, std::mem_fn(&Reduction::combiner));
}

namespace {
class RowKernel {
public:
  RowKernel(ImplicitLocOpBuilder &b, const Nest &nest, const Runs &runs,
            const Sharing &sharing);

  void emit();

private:
  /// Some of a thread's runs, and whether each is in its row.
  struct Batch {
    SmallVector<Patch> patches;
    SmallVector<Int> inside;
  };

  /// One thread's place, and the values that its row has once.
  struct Member {
    Int number, hasRow;
    Patch row;
    SmallVector<std::pair<Value, SmallVector<Value>>> known = {};
  };

  bool hasWholeRuns() const {
    return nest.loops.back().size.getConstant().value_or(1) % runs.length == 0;
  }

  /// Whether the tests for the end of a row would take much of the time, so
  /// that inner runs get code of their own. Such rows have no aligned kernel,
  /// whose bits would have to be the same.
  bool hasLongRaggedRows() const {
    return alongRows && !hasWholeRuns() &&
           sharing.logGroup.getConstant() >= kLogThreads &&
           nest.loops.back().size.getConstant() >= kMinLongRow &&
           llvm::count_if(nest.loops, std::mem_fn(&Loop::isReduction)) == 1;
  }

  void launch(bool holdsRuns);
  Member findMember(Int block, Int thread) const;
  Batch findBatch(const Member &member, const Grid &grid, Int firstIter,
                  int64_t count, std::optional<InnerRuns> inner = {}) const;
  Evaluator startEvaluator(const Member &member, const Batch &batch) const;
  SmallVector<Value> visit(Evaluator &evaluator, const Batch &batch,
                           const Work &work, SmallVector<Value> totals) const;
  using Visitor = function_ref<SmallVector<Value>(Evaluator &, const Batch &,
                                                  ValueRange totals)>;
  SmallVector<Value> loop(const Member &member, const Work &work,
                          ValueRange totals, Visitor visitBatch) const;
  SmallVector<Value> loopForSoftmax(const Member &member) const;
  void run(Int block, Int thread, bool holdsRuns) const;

  ImplicitLocOpBuilder &b;
  const Nest &nest;
  const Runs &runs;
  const Sharing &sharing;
  RowPasses passes;
  PatchAccess access;
  bool alongRows;
  /// How many results of each reduction a thread works on.
  int64_t width;
  unsigned bits;
  /// The threads in a group, the log2 of the groups in a block, and the bits of
  /// a thread's index that tell the members of a group apart.
  Int group, logGroups, memberBits;
  /// The runs that a member takes of its row, or of its part of the row.
  Int iters;
  /// A last pass that only writes may choose runs that are aligned for stores.
  std::optional<Skew> skew;
  std::optional<Grid> skewed;
  std::optional<RunningSoftmax> softmax;
};
} // namespace

RowKernel::RowKernel(ImplicitLocOpBuilder &b, const Nest &nest,
                     const Runs &runs, const Sharing &sharing)
    : b(b), nest(nest), runs(runs), sharing(sharing), passes(nest),
      access(b, nest, {runs.length}), alongRows(nest.loops.back().isReduction),
      width(alongRows ? 1 : runs.length), bits(nest.getIndexBits()),
      group(Int(b, 1, 64) << sharing.logGroup),
      logGroups(group.like(sharing.logThreads) - sharing.logGroup),
      // Adjacent threads read adjacent runs, of terms or of results.
      memberBits((group - 1) << (alongRows ? group.like(0) : logGroups)),
      iters(runs.terms.getCount().divideCeil(
          sharing.isPartial ? group * nest.loops.front().size : group)) {
  if (alongRows && !sharing.holdsRuns)
    softmax = RunningSoftmax::match(passes.overTerms);
  if (softmax)
    softmax->relax();
  const Work &writing = passes.overTerms.back();
  if (!alongRows || hasWholeRuns() || !writing.reductions.empty() ||
      writing.outputs.empty())
    return;
  skew.emplace(b, nest, nest.streams[writing.outputs.front()], runs.length);
  SmallVector<Grid::Digit> digits = listDigits(nest, true, runs.length);
  digits.front().radix = skew->countRuns();
  skewed.emplace(b, digits, bits);
}

RowKernel::Member RowKernel::findMember(Int block, Int thread) const {
  Int shift = logGroups.cast(bits), count = runs.results.getCount().cast(bits);
  Int row =
      (block << shift) + (alongRows ? thread >> sharing.logGroup.cast(bits)
                                    : thread & ((shift.like(1) << shift) - 1));
  return {alongRows ? thread & (group.cast(bits) - 1) : thread >> shift,
          row < count,
          {runs.results.locate(row.min(count - 1),
                               Position(nest.loops.size(), Int(b, 0, 64)))}};
}

RowKernel::Batch RowKernel::findBatch(const Member &member, const Grid &grid,
                                      Int firstIter, int64_t count,
                                      std::optional<InnerRuns> inner) const {
  Batch batch;
  Int end = inner ? inner->count : grid.getCount().cast(bits),
      pitch = group.cast(bits);
  for (int64_t iter : llvm::seq(count)) {
    Int start = (firstIter + iter) * pitch, run = start + member.number;
    Int isFull = start + pitch <= end;
    Int own = isFull.getConstant() == 1 ? run : run.min(end - 1);
    batch.patches.push_back(
        {grid.locate(own + (inner ? inner->first : 0), member.row.at),
         {},
         inner.has_value()});
    batch.inside.push_back(isFull.getConstant() == 1 ? isFull : run < end);
  }
  return batch;
}

Evaluator RowKernel::startEvaluator(const Member &member,
                                    const Batch &batch) const {
  Evaluator evaluator(b, access, batch.patches,
                      llvm::map_to_vector(batch.inside, [&](Int inside) {
                        return inside & member.hasRow;
                      }));
  for (const auto &[scalar, elements] : member.known)
    evaluator.bind(scalar, elements);
  return evaluator;
}

/// Does `work` on a batch, and adds its terms to `totals`.
SmallVector<Value> RowKernel::visit(Evaluator &evaluator, const Batch &batch,
                                    const Work &work,
                                    SmallVector<Value> totals) const {
  evaluator.run(work);
  for (auto [index, reduction] : llvm::enumerate(work.reductions)) {
    const Combiner &combiner = reduction.combiner;
    auto addIf = [&](Int counts, Value &total, Value term) {
      total = b.createOrFold<arith::SelectOp>(
          counts, combiner.combine(b, total, term), total);
    };
    SmallVector<Value> terms = evaluator.get(combiner.term);
    for (auto [number, patch, inside] :
         llvm::enumerate(batch.patches, batch.inside)) {
      auto run = llvm::map_to_vector(
          ArrayRef(terms).slice(number * runs.length, runs.length),
          [&](Value term) { return convertFloat(b, term, combiner.type); });
      for (int64_t i = width; i < runs.length; ++i)
        addIf(isBeforeEnd(nest, runs.length, patch, i), run[0], run[i]);
      for (int64_t i : llvm::seq(width))
        addIf(inside, totals[index * width + i], run[i]);
    }
  }
  return totals;
}

/// Visits all of a member's runs for the pass `work`, a few at a time.
SmallVector<Value> RowKernel::loop(const Member &member, const Work &work,
                                   ValueRange totals,
                                   Visitor visitBatch) const {
  bool skews = skew && &work == &passes.overTerms.back();
  const Grid &grid = skews ? *skewed : runs.terms;
  std::optional<InnerRuns> inner;
  if (hasLongRaggedRows())
    inner.emplace(grid.getCount().cast(bits), runs.length);
  Int count =
      skews || (inner && !sharing.isPartial)
          ? ((inner ? inner->count.cast(64) : grid.getCount()) + (group - 1)) >>
                sharing.logGroup
          : iters;
  // Two large blocks fit on an SM only if they realign few runs at a time. The
  // bits of a running sum depend on its steps, which addresses must not decide.
  bool isRunning = softmax && &work == passes.overTerms.begin();
  int64_t inFlight =
      sharing.logThreads > kLogThreads && (!access.promised || isRunning)
          ? (sharing.inFlight + 1) / 2
          : sharing.inFlight;
  // Equal steps waste the fewest loads.
  if (std::optional<int64_t> known = count.getConstant())
    inFlight = llvm::divideCeilSigned(*known,
                                      llvm::divideCeilSigned(*known, inFlight));
  Int steps = count.divideCeil(inFlight).cast(bits);
  Int first = sharing.isPartial ? member.row.at.front().cast(bits) * steps
                                : steps.like(0);
  auto visitAll = [&](Batch batch, ValueRange before) {
    for (auto [patch, inside] : llvm::zip_equal(batch.patches, batch.inside))
      inside = skews ? inside & skew->apply(patch) : inside;
    Evaluator evaluator = startEvaluator(member, batch);
    return visitBatch(evaluator, batch, before);
  };
  SmallVector<Value> results = emitLoop(
      b, steps.like(0), steps, 1, totals, [&](Int step, ValueRange before) {
        return visitAll(
            findBatch(member, grid, (first + step) * inFlight, inFlight, inner),
            before);
      });
  if (!inner)
    return results;
  Int hasOuter = inner->hasOuter(member.number) & (first == 0);
  return emitIfElse(
      b, hasOuter,
      [&] {
        Patch patch{
            grid.locate(inner->locateOuter(member.number), member.row.at)};
        return visitAll({{patch}, {hasOuter}}, results);
      },
      [&] { return results; });
}

/// Does the first two passes at once. Returns the member's maximum, and its sum
/// about the pivot of that.
SmallVector<Value> RowKernel::loopForSoftmax(const Member &member) const {
  const Work &first = passes.overTerms[0], &second = passes.overTerms[1];
  auto visitBoth = [&](Evaluator &evaluator, const Batch &batch,
                       ValueRange before) -> SmallVector<Value> {
    Value maximum = visit(evaluator, batch, first, {before[0]})[0];
    Value pivot = RunningSoftmax::getPivot(b, maximum);
    evaluator.bind(first.reductions[0].total, pivot);
    Value sum = softmax->rescale(b, before[1],
                                 RunningSoftmax::getPivot(b, before[0]), pivot);
    return {maximum, visit(evaluator, batch, second, {sum})[0]};
  };
  return loop(member, first,
              {first.reductions[0].combiner.getNeutral(b),
               second.reductions[0].combiner.getNeutral(b)},
              visitBoth);
}

void RowKernel::run(Int block, Int thread, bool holdsRuns) const {
  Member member = findMember(block, thread);
  // These reads come before the shuffles, after which the first member may
  // overwrite what they read.
  Evaluator row(b, access, member.row, Int(b, 1, /*bits=*/1));
  row.load([&](unsigned operand) { return !nest.followsTerms(operand); });
  for (auto [operand, input] : llvm::enumerate(nest.getInputs()))
    if (!nest.followsTerms(operand))
      member.known.emplace_back(input.scalar, row.get(input.scalar));

  Batch all;
  std::optional<Evaluator> held;
  if (holdsRuns) {
    all = findBatch(member, runs.terms, Int(b, 0, bits), *iters.getConstant());
    held.emplace(startEvaluator(member, all));
    // With registers to spare, a later pass need not wait for its loads.
    if (all.patches.size() <= 2)
      held->load([](unsigned) { return true; });
  }
  SmallVector<Value> running;
  for (auto [pass, work] : llvm::enumerate(passes.overTerms)) {
    SmallVector<Combiner> combiners = getCombiners(work.reductions);
    SmallVector<Value> totals;
    for (const Combiner &combiner : combiners)
      totals.append(width, combiner.getNeutral(b));
    if (softmax && pass == 0) {
      running = loopForSoftmax(member);
      totals = {running[0]};
    } else if (softmax && pass == 1) {
      totals = {softmax->rescale(b, running[1],
                                 RunningSoftmax::getPivot(b, running[0]),
                                 member.known.back().second[0])};
    } else if (held) {
      totals = visit(*held, all, work, totals);
    } else {
      totals = loop(member, work, totals,
                    [&, &work = work](Evaluator &evaluator, const Batch &batch,
                                      ValueRange before) {
                      return visit(evaluator, batch, work, before);
                    });
    }
    if (combiners.empty())
      continue;
    totals = shuffleReduce(b, combiners, totals, memberBits,
                           int64_t(1) << sharing.logThreads);
    for (auto [index, reduction] : llvm::enumerate(work.reductions)) {
      ArrayRef<Value> own = ArrayRef(totals).slice(index * width, width);
      member.known.emplace_back(reduction.total, own);
      row.bind(reduction.total, own);
      if (held)
        held->bind(reduction.total, own);
    }
  }
  if (!passes.last.outputs.empty() || !passes.last.checks.empty())
    emitIf(b, member.hasRow & (member.number == 0),
           [&] { row.run(passes.last); });
}

void RowKernel::launch(bool holdsRuns) {
  int64_t threads = int64_t(1) << sharing.logThreads;
  int64_t sharedBytes =
      (memberBits < kWarpSize).getConstant() == 1
          ? 0
          : getShuffleBytes(getCombiners(nest.reductions), width, threads);
  access.launch(
      passes.overTerms.size() > 1 ? "rows"
      : alongRows                 ? "reduce_rows"
                                  : "reduce_columns",
      runs.results.getCount() << sharing.logGroup,
      [&](Int block, Int thread) { run(block, thread, holdsRuns); },
      sharedBytes, threads);
}

void RowKernel::emit() {
  // Realigning takes so many registers that fewer blocks fit on an SM, so a
  // large launch has a kernel for aligned rows. The one for the rare others has
  // loops, which compile faster and keep the order of the terms.
  std::optional<int64_t> threads =
      (runs.results.getCount() << sharing.logGroup).getConstant();
  bool isSmall = threads && *threads <= getThreadsToFill(nest) / 4 &&
                 sharing.logThreads == kLogThreads &&
                 !(sharing.holdsRuns && iters.getConstant() > 2);
  if (isSmall || runs.length == 1 || !hasWholeRuns())
    return launch(sharing.holdsRuns);
  access.emitByAlignment(access.areInputsAligned(),
                         [&] { launch(access.promised && sharing.holdsRuns); });
}

void simt::emitRows(ImplicitLocOpBuilder &b, const Nest &nest, const Runs &runs,
                    const Sharing &sharing) {
  RowKernel(b, nest, runs, sharing).emit();
}

//===- Repair.cpp - Gradients that masked pairs have spoiled --------------===//
//
// The GEMMs multiply the rows of a masked pair by zero, which makes a NaN of an
// Inf or a NaN. If any gradient is not finite, a last kernel recomputes those
// elements one pair at a time, without the masked ones. Otherwise it ends at
// once.
//
//===----------------------------------------------------------------------===//

#include "Builder/Scalars.h"
#include "Builder/Views.h"
#include "Kernels/Attention/Emit/Exponentials.h"
#include "Kernels/Attention/Emit/Pairs.h"
#include "Kernels/AttentionGrad/Emit/Launch.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::attention_grad;
using namespace mlir::tensorcore::tile;
using attention::kChannelsAtOnce;

static Int isFinite(Real x) { return x.abs() < HUGE_VAL; }

namespace {
/// Repairs the gradient whose rows are sums of the rows of `input`: dQ for `K`,
/// dK for `Q` and dV for `DO`.
class Repairer {
public:
  /// Emits the host's code.
  Repairer(const Launch &launch, Input input, Value gradient)
      : launch(launch), b(launch.b), problem(launch.problem),
        geometry(launch.geometry), input(input), gradient(gradient),
        sizes(llvm::map_to_vector(
            llvm::seq(4), [&](int dim) { return getSize(b, gradient, dim); })) {
    sizes[3] = sizes[3] / kChannelsAtOnce;
  }

  /// Takes every `stride`th run of channels, from `first` on. Both are i64s.
  void run(Int first, Int stride) const {
    Int count = sizes[0] * sizes[1] * sizes[2] * sizes[3];
    emitWhile(
        b, Value(first), [&](ValueRange now) { return Int(b, now[0]) < count; },
        [&](ValueRange now) -> SmallVector<Value> {
          Int index(b, now[0]);
          SmallVector<Int> at = sizes;
          for (Int &each : llvm::reverse(at))
            std::tie(each, index) =
                std::pair((index % each).cast(32), index / each);
          at[3] = at[3] * kChannelsAtOnce;
          repair(at);
          return {Int(b, now[0]) + stride};
        });
  }

private:
  /// A query of a head, and a key.
  struct Pair {
    const Sequence &sequence;
    Int head, query, key;
  };

  Real read(const Pair &pair, Statistic which) const {
    return {b, loadElement(b, launch.rows,
                           widenIndices(launch.locateStatistic(
                               launch.tiles.findSlot(pair.sequence, pair.head,
                                                     pair.query),
                               pair.query % launch.config.tile.row, which)))};
  }

  /// The pair's element of P or of dS, with all its factors.
  Real weigh(const Pair &pair, ArrayRef<Int> ofQuery,
             ArrayRef<Int> ofKey) const {
    auto [score, slope] =
        launch.recomputeScore(pair.sequence, pair.head, pair.query, pair.key);
    Real pivot = read(pair, Pivot);
    Real p =
        attention::raiseTwo(
            problem,
            (Real(b, score) - pivot).fma(attention::kLog2E, read(pair, LogSum)))
            .unless((Real(b, score) == -HUGE_VAL) | (pivot == HUGE_VAL), 0);
    auto drop = [&](Real x) {
      Value rate = problem.op.getDropout();
      if (!rate)
        return x;
      Int isKept =
          attention::loadDropout(b, problem, pair.sequence.batch, pair.head)
              .keeps(pair.query, pair.key);
      return (x * Dropout::getFactor({b, rate})).unless(isKept == 0, 0);
    };
    if (input == DO)
      return drop(p);
    Real dS = drop(attention::multiplyRows(b, launch.views[DO], ofQuery,
                                           launch.views[V], ofKey,
                                           problem.valueSize)) -
              read(pair, Delta);
    if (slope)
      dS = dS * Real(b, slope);
    return (p * dS * problem.buildScale(b)).unless(p == 0, 0);
  }

  void add(const Pair &pair, Int channel, MutableArrayRef<Value> sums) const {
    SmallVector<Int> ofQuery = geometry.locateQuery(pair.sequence, pair.head,
                                                    pair.query),
                     ofKey = geometry.locateKey(pair.sequence,
                                                geometry.findKeyHead(pair.head),
                                                pair.key);
    Real weight = weigh(pair, ofQuery, ofKey);
    for (auto [sum, x] : llvm::zip_equal(
             sums,
             attention::loadChannels(b, launch.views[input],
                                     input == K ? ofKey : ofQuery, channel)))
      sum = weight.fma(x.unless(weight == 0, 0), Real(b, sum));
  }

  /// Adds `count` terms to `sums`, but stops once none of them is finite.
  SmallVector<Value>
  accumulate(Int count, ValueRange sums,
             function_ref<void(Int, MutableArrayRef<Value>)> addTerm) const {
    SmallVector<Value> state = sums;
    state.push_back(count.like(0));
    state = emitWhile(
        b, state,
        [&](ValueRange now) {
          Int open(b, 0, /*bits=*/1);
          for (Value sum : now.drop_back())
            open = open | isFinite({b, sum});
          return open & (Int(b, now.back()) < count);
        },
        [&](ValueRange now) {
          SmallVector<Value> next = now.drop_back();
          addTerm({b, now.back()}, next);
          next.push_back(Int(b, now.back()) + 1);
          return next;
        });
    state.pop_back();
    return state;
  }

  SmallVector<Value> sumKeys(ArrayRef<Int> at, ValueRange zeros) const {
    Position query = launch.tiles.findQuery(at[0], at[2]);
    const Sequence &sequence = query.sequence;
    Attention::KeyRange keys = problem.findVisibleKeys(
        query.index, sequence.queries.length, sequence.keys.length);
    Int count = (query.index < sequence.queries.length)
                    .select(keys.end - keys.begin, Int(b, 0));
    return accumulate(
        count, zeros, [&](Int index, MutableArrayRef<Value> sums) {
          add({sequence, at[1], query.index, keys.begin + index}, at[3], sums);
        });
  }

  /// A first pass takes the queries that are spoiled themselves, as one of
  /// those usually ends the sum.
  SmallVector<Value> sumQueries(ArrayRef<Int> at, ValueRange zeros) const {
    Position key = launch.tiles.findKey(at[0], at[2]);
    const Sequence &sequence = key.sequence;
    Attention::KeyRange queries = problem.findSeeingQueries(
        key.index, sequence.queries.length, sequence.keys.length);
    int64_t group = launch.config.getGroup();
    Int pairs = (key.index < sequence.keys.length)
                    .select(queries.end - queries.begin, Int(b, 0))
                    .cast(64) *
                group;
    return accumulate(
        pairs * 2, zeros, [&](Int index, MutableArrayRef<Value> sums) {
          Int isFirst = index < pairs,
              own = isFirst.select(index, index - pairs);
          Pair pair{sequence, at[1] * group + (own % group).cast(32),
                    queries.begin + (own / group).cast(32), key.index};
          Int isSpoiled = isFinite(read(pair, Delta)) == 0;
          emitUpdateIf(b, isSpoiled == isFirst, {sums},
                       [&] { add(pair, at[3], sums); });
        });
  }

  void repair(ArrayRef<Int> at) const {
    Type type = getElementTypeOrSelf(gradient);
    SmallVector<Value> run =
        GetOp::create(b, SmallVector<Type>(kChannelsAtOnce, type), gradient,
                      widenIndices(at))
            .getElements();
    // An element that is finite takes no part in the sums.
    SmallVector<Value> sums;
    Real zero(b, emitZero(b, b.getF32Type()));
    Int any(b, 0, /*bits=*/1);
    auto isRight = [&](Value x) {
      return isFinite({b, convertFloat(b, x, b.getF32Type())});
    };
    for (Value element : run) {
      sums.push_back(zero.unless(isRight(element), NAN));
      any = any | (isRight(element) == 0);
    }
    emitIf(b, any, [&] {
      sums = input == K ? sumKeys(at, sums) : sumQueries(at, sums);
      for (auto [element, sum] : llvm::zip_equal(run, sums))
        element = arith::SelectOp::create(b, isRight(element), element,
                                          convertFloat(b, sum, type));
      storeElements(b, run, gradient, at);
    });
  }

  const Launch &launch;
  ImplicitLocOpBuilder &b;
  const Problem &problem;
  const Geometry &geometry;
  Input input;
  Value gradient;
  /// The gradient's shape, in runs of channels.
  SmallVector<Int> sizes;
};
} // namespace

void attention_grad::launchRepair(const Launch &launch) {
  constexpr int64_t kWarps = 8, kThreads = kWarps * kWarpSize;
  ImplicitLocOpBuilder &b = launch.b;
  ValueRange gradients = launch.op.getDpsInits().take_front(3);
  KernelSpec spec{"attention_grad_repair", *launch.problem.target.chip,
                  gradients};
  spec.rarelyRead = gradients;
  llvm::append_range(spec.rarelyRead, launch.views);
  Int threads = (launch.tiles.slots * kThreads)
                    .min(2 * launch.problem.target.card.smCount * kThreads);
  spec.setThreads(kWarps, threads);
  Repairer repairers[] = {{launch, K, gradients[0]},
                          {launch, Q, gradients[1]},
                          {launch, DO, gradients[2]}};
  emitKernel(b, spec, [&] {
    awaitPriorKernel(b, spec.chip);
    emitIf(b, loadInt(b, launch.words, Int(b, Spoiled)) != 0, [&] {
      Int first = Int(b, BlockIdOp::create(b).getId()) * kThreads +
                  Int(b, ThreadIdOp::create(b));
      for (const Repairer &repairer : repairers)
        repairer.run(first.cast(64), threads);
    });
  });
}

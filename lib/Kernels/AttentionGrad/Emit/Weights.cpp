//===- Weights.cpp - From the accumulators of a step to P and dS ----------===//

#include "Kernels/AttentionGrad/Emit/Weights.h"
#include "Builder/Scalars.h"
#include "Kernels/Attention/Emit/Exponentials.h"
#include "Kernels/Attention/Emit/Pairs.h"
#include "Kernels/Attention/Emit/ScoreInputs.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::attention_grad;

namespace {
/// In its fragments, rows are keys and columns are queries.
class Weigher {
public:
  Weigher(const Launch &launch, const KeyTile &tile, const Step &step,
          const WeightSources &sources)
      : launch(launch), b(launch.b), problem(launch.problem), tile(tile),
        step(step), sources(sources),
        type(cast<tile::FragmentType>(sources.scores.getType())),
        origin(attention::findOrigin(b, type)),
        first{tile.firstKey + origin.row, step.row + origin.column},
        scores(Fragment::unpack(b, sources.scores)) {}

  Weights run() {
    // The slope of a region goes straight into this, so it takes no registers.
    if (!problem.op.getScores().empty())
      subtractDeltas();
    Real factor = edit();
    emitUpdateIf(b, step.crossesEdge, {scores.elements}, [&] { hide(); });
    Fragment p = exponentiate(factor);
    if (differences.empty())
      subtractDeltas();
    Fragment dS = p.map([&](Value weight, size_t index) -> Value {
      return Real(b, weight) * Real(b, differences[index]);
    });
    if (launch.op.getBiasGrad())
      storeBiasGrad(p, dS);
    for (auto [index, isKept] : llvm::enumerate(kept))
      p.elements[index] = p[index].unless(isKept == 0, 0);
    return {p, dS};
  }

private:
  /// A statistic of the query of each element.
  Fragment read(Statistic which) const {
    Int row = launch.locateStatistic(origin.column, origin.column, which)[1];
    SmallVector<Value> all;
    for (int64_t query = 0; query < type.getColumns() / type.getWarpColumns();
         query += 16)
      llvm::append_range(
          all, tile::BufferGetOp::create(
                   b, SmallVector<Type>(kVectorFloats, b.getF32Type()),
                   sources.rows, row + query / 4, row.like(0))
                   .getElements());
    return scores.map([&](Value, size_t index) {
      int64_t column = scores.getOffset(index).column;
      return all[column / 8 * 2 + column % 2];
    });
  }

  void subtractDeltas() {
    Value rate = problem.op.getDropout();
    if (rate)
      kept = attention::findKept(
          attention::loadDropout(b, problem, tile.sequence.batch, step.head),
          scores, first, /*transposed=*/true);
    Fragment dP = Fragment::unpack(b, sources.getProducts()),
             deltas = read(Delta);
    Real factor = rate ? Dropout::getFactor({b, rate}) : dP[0];
    for (size_t index : llvm::seq(dP.elements.size()))
      differences.push_back(rate ? dP[index]
                                       .unless(kept[index] == 0, 0)
                                       .fma(factor, -deltas[index])
                                 : dP[index] - deltas[index]);
  }

  /// The four indices of a score. Places outside the arrays move inside.
  SmallVector<Int> locate(size_t index) const {
    Coord at = scores.getOffset(index);
    auto clamp = [](Int own, Int room, int64_t side) {
      return room.getConstant().value_or(1) % side == 0 ? own
                                                        : own.min(room - 1);
    };
    return {tile.sequence.batch, step.head,
            clamp(first.column + at.column, launch.geometry.queries,
                  type.getColumns()),
            clamp(first.row + at.row, launch.geometry.keys, type.getRows())};
  }

  /// Each element of a score input that the thread needs is loaded once.
  SmallVector<Value> load(size_t number) const {
    ElementInput input = problem.scoreInputs[number];
    DenseMap<std::pair<int64_t, int64_t>, Value> loaded;
    return scores
        .map([&](Value, size_t index) {
          Coord at = scores.getOffset(index);
          Value &element = loaded[{
              input.second.isFunctionOfDim(Attention::Key) * at.row,
              input.second.isFunctionOfDim(Attention::Query) * at.column}];
          if (!element)
            element =
                loadElement(b, input.first,
                            attention::locateInput(b, input, locate(index)));
          return element;
        })
        .elements;
  }

  SmallVector<SmallVector<Value>> readInputs() const {
    SmallVector<SmallVector<Value>> inputs(problem.scoreInputs.size());
    if (launch.config.inputStages) {
      for (auto [stream, buffer] :
           llvm::zip_equal(llvm::drop_begin(launch.config.streams, Staged),
                           sources.acquire()))
        inputs[stream.index] =
            attention::readInputTile(b, problem.scoreInputs[stream.index],
                                     buffer, type, /*transposed=*/true);
    }
    for (auto [number, elements] : llvm::enumerate(inputs))
      if (elements.empty())
        elements = load(number);
    return inputs;
  }

  void editAll(Value &factor) {
    SmallVector<SmallVector<Value>> inputs = readInputs();
    auto emit = [&](ImplicitLocOpBuilder &, Operation &op, IRMapping &values) {
      emitScalarOp(b, op, values);
    };
    for (auto [index, score] : llvm::enumerate(scores.elements)) {
      if (!problem.editsScores) {
        score = scores[index].unless(Int(b, inputs[0][index]) == 0, -HUGE_VAL);
        continue;
      }
      Attention::Score edited = problem.buildScore(
          b, score, /*keyScale=*/{}, attention::toIndices(locate(index)),
          llvm::map_to_vector(
              inputs,
              [&, index = index](ArrayRef<Value> all) { return all[index]; }),
          emit);
      score = edited.value;
      if (edited.slope)
        differences[index] =
            Real(b, differences[index]) * Real(b, edited.slope);
    }
    if (problem.editsScores)
      factor = Real(b, factor).like(1);
    if (launch.config.inputStages)
      sources.release();
  }

  /// Applies the bias and the region. Returns the factor that the scores lack,
  /// which is positive.
  Real edit() {
    Value factor = problem.buildScale(b);
    if (!problem.editsScores && !problem.op.getBias())
      return {b, factor};
    emitUpdateIf(b, step.isMasked, {scores.elements, differences, factor},
                 [&] { editAll(factor); });
    return {b, factor};
  }

  void hide() {
    const Sequence &sequence = tile.sequence;
    Int query = attention::conceal(b, first.column);
    for (size_t row :
         llvm::seq(scores.getRow(scores.elements.size() - 1) + 1)) {
      Int key = first.row + int64_t(8 * row);
      Attention::KeyRange seeing = problem.findSeeingQueries(
          key, sequence.queries.length, sequence.keys.length);
      seeing.end = (key < sequence.keys.length).select(seeing.end, key.like(0));
      attention::hideColumns(scores, row, query, seeing);
    }
  }

  Fragment exponentiate(Real factor) const {
    using attention::kLog2E;
    if (!problem.editsScores) {
      Fragment offsets = read(Offset);
      Real multiplier = factor * kLog2E;
      return scores.map([&](Value, size_t index) -> Value {
        return attention::raiseTwo(
            problem, scores[index].fma(multiplier, offsets[index]));
      });
    }
    Fragment pivots = read(Pivot), logSums = read(LogSum);
    return scores.map([&](Value, size_t index) -> Value {
      Real weight(
          b, attention::raiseTwo(problem, scores[index]
                                              .fma(factor, -pivots[index])
                                              .fma(kLog2E, logSums[index])));
      // A query that sees no key may be a NaN. The repair mends the other
      // gradients, but not that of the bias.
      return launch.op.getBiasGrad()
                 ? weight.unless(pivots[index] == HUGE_VAL, 0)
                 : weight;
    });
  }

  void storeBiasGrad(const Fragment &p, const Fragment &dS) const {
    Value array = launch.op.getBiasGrad();
    for (size_t index : llvm::seq(p.elements.size())) {
      Coord at = p.getOffset(index);
      Int query = first.column + at.column, key = first.row + at.row;
      Value element = convertFloat(b, dS[index].unless(p[index] == 0, 0),
                                   getElementTypeOrSelf(array));
      emitIf(b,
             (query < launch.geometry.queries) & (key < launch.geometry.keys),
             [&] {
               storeElements(b, element, array,
                             {tile.sequence.batch, step.head, query, key});
             });
    }
  }

  const Launch &launch;
  ImplicitLocOpBuilder &b;
  const Problem &problem;
  const KeyTile &tile;
  const Step &step;
  const WeightSources &sources;
  tile::FragmentType type;
  /// The place of the thread's first element, in the tile and in the sequence.
  BasicCoord<Int> origin, first;
  Fragment scores;
  /// dP less delta, times any slope.
  SmallVector<Value> differences;
  SmallVector<Int> kept;
};
} // namespace

Weights attention_grad::computeWeights(const Launch &launch,
                                       const KeyTile &tile, const Step &step,
                                       const WeightSources &sources) {
  return Weigher(launch, tile, step, sources).run();
}

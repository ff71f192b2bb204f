//===- Scores.cpp - From the accumulator of QK^T to scores ----------------===//

#include "Kernels/Attention/Emit/Scores.h"
#include "Builder/Scalars.h"
#include "Dialect/Host/IR/Host.h"
#include "Kernels/Attention/Emit/ScoreInputs.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::attention;

Value attention::loadScale(ImplicitLocOpBuilder &b, Value scales, Int batch,
                           Int keyHead) {
  if (!scales)
    return {};
  return loadElement(
      b, scales, widenIndices(Attention::locateScale(scales, batch, keyHead)));
}

ScoreReader::ScoreReader(const Launch &launch, const QueryTile &tile)
    : launch(launch), tile(tile),
      origin(findOrigin(
          launch.b, launch.mma.getAccumulatorType(launch.config.tile.column))),
      b(launch.b), problem(launch.problem), geometry(launch.geometry),
      keyScale(loadScale(b, problem.op.getKeyScales(), tile.sequence.batch,
                         tile.keyHead)) {
  for (int64_t row = 0; row < launch.config.getWarpTile().row; row += 8)
    rows.push_back(tile.origin.row + origin.row + row);
  if (problem.op.getDropout())
    dropout = loadDropout(b, problem, tile.sequence.batch, tile.getHead());
}

/// Edits the scores of one k-tile.
class ScoreReader::Editor {
public:
  Editor(const ScoreReader &reader, const Fragment &scores, Int firstKey)
      : reader(reader), b(reader.b), problem(reader.problem), scores(scores),
        firstKey(firstKey) {
    const Sequence &sequence = reader.tile.sequence;
    // Places outside the arrays move inside, and are masked afterward.
    Int last = reader.geometry.countRows(sequence) - 1;
    for (Int row : reader.rows)
      coords.push_back(reader.geometry.locate(sequence, reader.tile.getHead(),
                                              row.min(last)));
  }

  void readStage(ValueRange buffers) {
    auto shape = reader.launch.mma.getAccumulatorType(scores.getShape().column);
    for (auto [stream, buffer] : llvm::zip_equal(
             llvm::drop_begin(reader.launch.config.streams, Staged), buffers))
      staged[stream.index] = readInputTile(b, problem.scoreInputs[stream.index],
                                           buffer, shape, /*transposed=*/false);
  }

  /// Computes each score in full.
  Fragment edit() {
    return scores.map([&](Value score, size_t index) {
      auto read = llvm::map_to_vector(
          llvm::seq(problem.scoreInputs.size()),
          [&](size_t number) { return load(number, index); });
      auto emit = [&](ImplicitLocOpBuilder &, Operation &op,
                      IRMapping &values) {
        if (!isa<host::RequireOp>(op))
          return emitScalarOp(b, op, values);
        // A check counts only for a score that the query sees.
        Int holds = Int(b, values.lookupOrDefault(op.getOperand(0))) |
                    (isSeen(index, read) == 0);
        b.clone(op, values)->setOperand(0, holds);
      };
      return problem
          .buildScore(b, score, reader.keyScale, toIndices(locate(index)), read,
                      emit)
          .value;
    });
  }

  /// Applies only a bias of bools.
  Fragment select() {
    return scores.map([&](Value score, size_t index) -> Value {
      return Real(b, score).unless(Int(b, load(0, index)) == 0, -HUGE_VAL);
    });
  }

  /// Computes each score as if there were no mask.
  Fragment editPlain() {
    return scores.map([&](Value score, size_t index) {
      return problem.mask->buildPlainScore(
          b, score, reader.keyScale, toIndices(locate(index)),
          [&](size_t number) { return load(number, index); });
    });
  }

private:
  SmallVector<Int> locate(size_t index) {
    int64_t column = scores.getOffset(index).column;
    Value &key = keys[column];
    if (!key) {
      Int room = reader.geometry.keys, own = firstKey + column;
      bool fills =
          room.getConstant().value_or(1) % scores.getShape().column == 0;
      key = fills ? own : own.min(room - 1);
    }
    auto [head, query] = coords[scores.getRow(index)];
    return {reader.tile.sequence.batch, head, query, {b, key}};
  }

  /// Each element is loaded once for the input, row and column that it follows.
  Value load(size_t number, size_t index) {
    auto [array, map] = problem.scoreInputs[number];
    if (auto found = staged.find(number); found != staged.end())
      return found->second[index];
    bool followsRow =
        map.isFunctionOfDim(Attention::Query) ||
        (map.isFunctionOfDim(Attention::Head) && problem.packedHeads > 1);
    Value &element = elements[{number, followsRow * scores.getRow(index),
                               map.isFunctionOfDim(Attention::Key) *
                                   scores.getOffset(index).column}];
    if (!element)
      element =
          loadElement(b, array, locateInput(b, {array, map}, locate(index)));
    return element;
  }

  Int isSeen(size_t index, ArrayRef<Value> read) const {
    const Sequence &sequence = reader.tile.sequence;
    Int row = reader.rows[scores.getRow(index)];
    Int query = coords[scores.getRow(index)].second;
    auto [begin, end] = problem.findVisibleKeys(query, sequence.queries.length,
                                                sequence.keys.length);
    Int seen =
        (row < reader.geometry.countRows(sequence)) &
        (query < sequence.queries.length) &
        (firstKey + scores.getOffset(index).column - begin < end - begin);
    if (problem.op.getBias() && read.front().getType().isInteger(1))
      seen = seen & Int(b, read.front());
    return seen;
  }

  const ScoreReader &reader;
  ImplicitLocOpBuilder &b;
  const Problem &problem;
  const Fragment &scores;
  Int firstKey;
  SmallVector<std::pair<Int, Int>> coords;
  DenseMap<int64_t, Value> keys;
  DenseMap<size_t, SmallVector<Value>> staged;
  DenseMap<std::tuple<size_t, size_t, int64_t>, Value> elements;
};

void ScoreReader::hideKeys(Fragment &scores, Int firstKey) const {
  const Sequence &sequence = tile.sequence;
  // If only a static end hides keys, most columns need no test.
  std::optional<int64_t> fixedEnd = tile.range.common.end.getConstant();
  int64_t firstHidden = 0;
  if (fixedEnd && !problem.corner)
    firstHidden = *fixedEnd % scores.getShape().column / 8 * 8;
  firstKey = conceal(b, firstKey);
  for (auto [row, own] : llvm::enumerate(rows))
    hideColumns(scores, row, firstKey,
                problem.findVisibleKeys(
                    geometry.locate(sequence, tile.getHead(), own).second,
                    sequence.queries.length, sequence.keys.length),
                firstHidden);
}

Scores ScoreReader::read(Value accumulator, const KTile &kTile,
                         Stage stage) const {
  Int firstKey = kTile.firstKey + origin.column;
  Fragment scores = launch.mma.readAccumulator(accumulator);
  auto withFactor = [&](const Fragment &values, double factor) {
    SmallVector<Value> all = values.elements;
    all.push_back(Real(b, all[0]).like(factor));
    return all;
  };
  auto edit = [&] {
    double scale = problem.editsScores ? 1 : *problem.getConstantScale();
    if (!problem.editsScores && !problem.op.getBias())
      return withFactor(scores, scale);
    Editor editor(*this, scores, firstKey);
    if (launch.config.inputStages)
      editor.readStage(stage.acquire());
    Fragment edited = problem.editsScores ? editor.edit() : editor.select();
    if (launch.config.inputStages)
      stage.release();
    return withFactor(edited, scale);
  };
  auto editPlain = [&] {
    std::optional<double> scale = problem.mask->plainScale;
    return isFoldableScale(scale)
               ? withFactor(scores, *scale)
               : withFactor(Editor(*this, scores, firstKey).editPlain(), 1);
  };
  scores.elements = emitIfElse(b, kTile.isMasked, edit, editPlain);
  Real factor(b, scores.elements.pop_back_val());
  emitUpdateIf(b, kTile.crossesEdge, {scores.elements},
               [&] { hideKeys(scores, firstKey); });
  return {scores, factor, firstKey};
}

Real ScoreReader::recompute(Int row, Int key) const {
  auto [head, query] = geometry.locate(tile.sequence, tile.getHead(), row);
  SmallVector<Int> ofQuery = launch.loads.locateQuery(tile, row),
                   ofKey = geometry.locateKey(tile.sequence, tile.keyHead, key);
  ofKey[0] = ofKey[0].min(geometry.pages - 1);
  Real product = multiplyRows(b, launch.loads.views[Q], ofQuery,
                              launch.loads.views[K], ofKey, problem.headSize);
  return {b, recomputeScore(b, problem, product, keyScale,
                            {tile.sequence.batch, head, query, key})
                 .value};
}

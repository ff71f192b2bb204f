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

static BasicCoord<Int> findOrigin(const Launch &launch) {
  Layout layout =
      launch.mma.getAccumulatorType(launch.config.tile.column).getLayout();
  Int thread(launch.b, tile::ThreadIdOp::create(launch.b));
  return layout.apply(Index::Warp, thread / kWarpSize) +
         layout.apply(Index::Lane, thread % kWarpSize);
}

ScoreReader::ScoreReader(const Launch &launch, const QueryTile &tile)
    : launch(launch), tile(tile), origin(findOrigin(launch)), b(launch.b),
      problem(launch.problem), geometry(launch.geometry),
      keyScale(loadScale(b, problem.op.getKeyScales(), tile.sequence.batch,
                         tile.keyHead)) {
  for (int64_t row = 0; row < launch.config.getWarpTile().row; row += 8)
    rows.push_back(tile.origin.row + origin.row + row);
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
             llvm::drop_begin(reader.launch.config.streams, Staged), buffers)) {
      auto type = tile::FragmentType::get(
          b.getContext(), shape.getRows(), shape.getColumns(),
          cast<tile::BufferType>(buffer.getType()).getElementType(),
          shape.getWarpRows(), shape.getWarpColumns(), shape.getTogether());
      staged[stream.index] =
          Fragment::unpack(b, tile::ReadFragmentOp::create(b, type, buffer))
              .elements;
    }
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
      return problem.buildScore(b, score, reader.keyScale,
                                toIndices(locate(index)), read, emit);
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
    if (auto found = staged.find(number); found != staged.end()) {
      Value element = found->second[index];
      return getElementTypeOrSelf(array).isInteger(1) ? Int(b, element) != 0
                                                      : element;
    }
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

/// Has a bit for each of a thread's next 32 elements of a row, which is set if
/// the element is less than `columns` from the first. That may be negative.
static Int markColumns(Int columns) {
  // A thread has two of every eight columns.
  columns = columns.maxSigned(0).min(128);
  Int count = (columns / 8 * 2 + (columns % 8).min(2)).cast(64);
  return ((count.like(1) << count) - 1).cast(32);
}

void ScoreReader::hideKeys(Fragment &scores, Int firstKey) const {
  const Sequence &sequence = tile.sequence;
  // If only a static end hides keys, most columns need no test.
  std::optional<int64_t> fixedEnd = tile.range.common.end.getConstant();
  int64_t firstHidden = 0;
  if (fixedEnd && !problem.corner)
    firstHidden = *fixedEnd % scores.getShape().column / 8 * 8;
  // The shuffle keeps LLVM from proving that some scores are never used. ptxas
  // would reuse their registers, and then serialize the MMAs that write them.
  firstKey = {b, tile::ShuffleXorOp::create(b, b.getI32Type(), Value(firstKey),
                                            /*distance=*/0)
                     .getResult(0)};
  for (auto [row, own] : llvm::enumerate(rows)) {
    auto [begin, end] = problem.findVisibleKeys(
        geometry.locate(sequence, tile.getHead(), own).second,
        sequence.queries.length, sequence.keys.length);
    // One instruction, `R2P`, turns up to eight bits into predicates.
    Int visible = firstKey;
    for (auto [place, index] : llvm::enumerate(scores.findRow(row))) {
      int64_t column = scores.getOffset(index).column;
      if (place % 32 == 0) {
        visible = markColumns(end - firstKey - column);
        if (begin.getConstant() != 0)
          visible = visible & (markColumns(begin - firstKey - column) ^ -1);
      }
      if (column >= firstHidden)
        scores.elements[index] =
            Real(b, scores.elements[index])
                .unless((visible & (int64_t(1) << place % 32)) == 0, -HUGE_VAL);
    }
  }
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
  return {scores, factor};
}

/// The dot product of a query and a key.
Real ScoreReader::multiply(Int row, Int key) const {
  int64_t count = 8 * kVectorBytes / getBitWidth(problem.element);
  SmallVector<Int> ofQuery = launch.loads.locateQuery(tile, row),
                   ofKey = geometry.locateKey(tile.sequence, tile.keyHead, key);
  ofKey[0] = ofKey[0].min(geometry.pages - 1);
  auto addVector = [&](Int channel, ValueRange state) -> SmallVector<Value> {
    auto read = [&](Input input, ArrayRef<Int> at) {
      Value view = launch.loads.views[input];
      auto run = tile::GetOp::create(
          b, SmallVector<Type>(count, getElementTypeOrSelf(view)), view,
          widenIndices({at[0], at[1], at[2], channel}), /*end=*/Value(),
          /*whole=*/true);
      return llvm::map_to_vector(run.getElements(), [&](Value element) {
        return Real(b, convertFloat(b, element, b.getF32Type()));
      });
    };
    SmallVector<Real> query = read(Q, ofQuery);
    Real sum(b, state[0]);
    for (auto [q, k] : llvm::zip_equal(query, read(K, ofKey)))
      sum = q.fma(k, sum);
    return {sum};
  };
  return {b, emitLoop(b, Int(b, 0), Int(b, problem.headSize), count,
                      emitZero(b, b.getF32Type()), addVector)[0]};
}

Real ScoreReader::recompute(Int row, Int key) const {
  auto [head, query] = geometry.locate(tile.sequence, tile.getHead(), row);
  Int at[] = {tile.sequence.batch, head, query, key};
  Real product = multiply(row, key);
  auto read = llvm::map_to_vector(problem.scoreInputs, [&](ElementInput input) {
    return loadElement(b, input.first, locateInput(b, input, at));
  });
  // The mainloop has made the checks.
  auto emit = [&](ImplicitLocOpBuilder &, Operation &op, IRMapping &values) {
    if (!isa<host::RequireOp>(op))
      emitScalarOp(b, op, values);
  };
  return {b,
          problem.buildScore(b, product, keyScale, toIndices(at), read, emit)};
}

//===- Softmax.cpp - One thread's part of an online softmax ---------------===//

#include "Kernels/Attention/Emit/Softmax.h"

#include "Builder/Math.h"
#include "Builder/Scalars.h"
#include "Codegen/LookUp.h"

#include <cmath>

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::attention;
using namespace mlir::tensorcore::tile;

static constexpr int64_t kLanesPerRow = 4;

/// The `math` op, with no approximate instruction.
template <typename Op>
static Real emitExact(Real x) {
  OwningOpRef<Op> pattern = Op::create(x.getBuilder(), Value(x));
  return {x.getBuilder(), emitMath(x.getBuilder(), *pattern, Value(x))[0]};
}

/// What the kernel's scores still lack.
static double getPendingScale(const AttentionProblem &problem) {
  return problem.editsScores() ? 1 : *problem.getConstantScale();
}

/// Weights meet the values before they are normalized, and bf16 values span the
/// range of an f32. So their weights are scaled by a power of two, until a
/// row's add up to less than 1. This gives its exponent, and null for f16.
static Value getWeightShift(const Tiles &tiles) {
  ImplicitLocOpBuilder &b = tiles.b;
  if (!getElementTypeOrSelf(tiles.problem.op.getValue()).isBF16())
    return {};
  Value zeros = b.createOrFold<math::CountLeadingZerosOp>(Value(tiles.keys));
  return b.createOrFold<arith::SIToFPOp>(b.getF32Type(),
                                         Value(Int(b, zeros) - 33));
}

// One `fma` could scale and subtract, but its error grows with the scores,
// until a row's largest weight overflows.
Real attention::weigh(const AttentionProblem &problem, Real difference,
                      Value shift) {
  double scale = getPendingScale(problem) * llvm::numbers::log2e;
  Real exponent =
      shift ? difference.fma(scale, Real(difference.getBuilder(), shift))
            : difference * scale;
  if (!problem.op.getApproximate())
    return emitExact<math::Exp2Op>(exponent);
  return exponent.make<math::Exp2Op>(Value(exponent),
                                     arith::FastMathFlags::afn);
}

Real attention::getPivot(Real most) {
  return most.unless(most == -HUGE_VAL, 0);
}

Real attention::getLogSum(const Tiles &tiles, Real most, Real sum) {
  if (Value shift = getWeightShift(tiles))
    sum = sum * emitExact<math::Exp2Op>(-Real(tiles.b, shift));
  return most.fma(getPendingScale(tiles.problem), emitExact<math::LogOp>(sum));
}

/// It skips a NaN, which reaches the result through its own weight.
static Real getLarger(Real x, Real y) {
  return x.make<arith::MaxNumFOp>(Value(x), Value(y));
}

static Real getSum(Real x, Real y) { return x + y; }

Value Softmax::allocateStaging(const Tiles &tiles) {
  Type element = getElementTypeOrSelf(tiles.result);
  auto piece =
      BufferType::get(tiles.schedule.getPiece(getByteWidth(element)), element);
  return AllocOp::create(
      tiles.b,
      ArrayType::get(element.getContext(), tiles.schedule.warps, piece),
      IntegerAttr());
}

static BasicCoord<Int> findOrigin(ImplicitLocOpBuilder &b,
                                  const Layout &layout) {
  Int thread(b, ThreadIdOp::create(b));
  return layout.apply(Index::Warp, thread / kWarpSize) +
         layout.apply(Index::Lane, thread % kWarpSize);
}

Softmax::Softmax(const Tiles &tiles, const Task &task)
    : tiles(tiles), shift(getWeightShift(tiles)), task(task), b(tiles.b),
      problem(tiles.problem),
      layout(tiles.getFragmentType(task.stepKeys).getLayout()),
      origin(findOrigin(b, layout)) {
  for (int64_t row = 0; row < tiles.schedule.tile.row / tiles.schedule.warps;
       row += 8)
    rows.push_back(task.firstRow + origin.row + row);
}

size_t Softmax::findRow(const Layout &layout, size_t index) {
  return layout.apply(Index::Register, int64_t(index)).row / 8;
}

SmallVector<Value> Softmax::getElements(Value fragment) const {
  int64_t count = cast<FragmentType>(fragment.getType())
                      .getLayout()
                      .getSize(Index::Register);
  return ElementsOp::create(b, SmallVector<Type>(count, b.getF32Type()),
                            fragment)
      .getElements();
}

SmallVector<Value> Softmax::getFirstState() const {
  Real zero(b, emitZero(b, b.getF32Type()));
  SmallVector<Value> state(rows.size(), zero.like(-HUGE_VAL));
  state.append(rows.size(), zero);
  return state;
}

Real Softmax::combine(Real value, function_ref<Real(Real, Real)> how) const {
  for (int64_t distance = 1; distance < kLanesPerRow; distance *= 2)
    value =
        how(value,
            {b, ShuffleXorOp::create(b, b.getF32Type(), Value(value), distance)
                    .getResult(0)});
  return value;
}

void Softmax::edit(MutableArrayRef<Value> scores, Int firstKey) const {
  // Places outside the arrays move inside, and are hidden afterwards.
  auto places = llvm::map_to_vector(rows, [&](Int row) {
    return tiles.locate(task, row.min(tiles.rows - 1));
  });
  DenseMap<int64_t, Value> keys;
  SmallVector<ElementInput> inputs = problem.getScoreInputs();
  // By the input, the row and the column that an element depends on.
  DenseMap<std::tuple<size_t, size_t, int64_t>, Value> elements;
  for (auto [index, score] : llvm::enumerate(scores)) {
    size_t row = findRow(layout, index);
    int64_t column = layout.apply(Index::Register, int64_t(index)).column;
    Value &key = keys[column];
    key = key ? key : (firstKey + column).maxSigned(0);
    Int at[] = {task.batch, places[row].first, places[row].second, {b, key}};

    SmallVector<Value> read;
    for (auto [number, input] : llvm::enumerate(inputs)) {
      auto [array, map] = input;
      bool followsRow =
          map.isFunctionOfDim(Attention::Query) ||
          (map.isFunctionOfDim(Attention::Head) && problem.packing > 1);
      Value &element = elements[{number, followsRow * row,
                                 map.isFunctionOfDim(Attention::Key) * column}];
      if (!element) {
        SmallVector<Value> indices;
        for (AffineExpr expr : map.getResults()) {
          auto loop = dyn_cast<AffineDimExpr>(expr);
          indices.push_back(loop ? at[loop.getPosition()].cast(64)
                                 : Int(b, 0, 64));
        }
        element = GetOp::create(b, getElementTypeOrSelf(array), array, indices)
                      .getResult(0);
      }
      read.push_back(element);
    }
    auto indices = llvm::map_to_vector(
        at, [](Int each) { return each.cast(64).toIndex(); });
    score = problem.buildScore(b, score, indices, read, emitScalarOp);
  }
}

SmallVector<Value> Softmax::mask(ArrayRef<Value> scores, Int firstKey) const {
  // One unsigned comparison tests both ends.
  auto spans = llvm::map_to_vector(rows, [&](Int row) {
    auto [begin, end] = problem.findVisibleKeys(tiles.locate(task, row).second,
                                                task.queries, task.keys);
    return std::pair(firstKey - begin, end - begin);
  });
  Real hidden = Real(b, scores[0]).like(-HUGE_VAL);
  SmallVector<Value> masked;
  for (auto [index, score] : llvm::enumerate(scores)) {
    auto [first, length] = spans[findRow(layout, index)];
    masked.push_back(hidden.unless(
        first + layout.apply(Index::Register, int64_t(index)).column < length,
        Real(b, score)));
  }
  return masked;
}

Softmax::Step Softmax::advance(Value products, Int step,
                               ValueRange state) const {
  Int start = task.getStart(step), firstKey = start + origin.column;
  SmallVector<Value> scores = getElements(products);
  if (problem.editsScores())
    edit(scores, firstKey);
  auto [begin, end] = task.common;
  Int crosses =
      ((begin - start).maxSigned(start + task.stepKeys - end)).maxSigned(0) !=
      0;
  scores = emitIfElse(
      b, crosses, [&] { return mask(scores, firstKey); },
      [&] { return scores; });

  Step result{scores, {}, state};
  for (size_t row : llvm::seq(rows.size())) {
    auto own =
        llvm::filter_to_vector(llvm::seq(scores.size()), [&](size_t index) {
          return findRow(layout, index) == row;
        });
    // Two chains, so that no instruction waits for the one before.
    auto reduce = [&](Real first, ArrayRef<Value> values,
                      Real (*how)(Real, Real)) {
      Real chains[] = {first, {b, values[own[0]]}};
      for (size_t turn : llvm::seq<size_t>(1, own.size()))
        chains[1 - turn % 2] =
            how(chains[1 - turn % 2], {b, values[own[turn]]});
      return how(chains[0], chains[1]);
    };
    Real before(b, state[row]);
    Real most = combine(reduce(before, scores, getLarger), getLarger),
         pivot = getPivot(most);
    Real factor = weigh(problem, before - pivot);
    for (size_t index : own)
      result.weights[index] =
          weigh(problem, Real(b, scores[index]) - pivot, shift);
    result.factors.push_back(factor);
    result.state[row] = most;
    result.state[rows.size() + row] = reduce(
        factor * Real(b, state[rows.size() + row]), result.weights, getSum);
  }
  return result;
}

/// The weights of a row for eight keys, from the four threads that hold them.
SmallVector<Value> Softmax::gather(const Step &step, size_t row,
                                   int64_t firstKey) const {
  SmallVector<Value> held;
  for (auto [index, weight] : llvm::enumerate(step.weights))
    if (findRow(layout, index) == row &&
        layout.apply(Index::Register, int64_t(index)).column / 8 ==
            firstKey / 8)
      held.push_back(weight);
  for (int64_t distance = 1; distance < kLanesPerRow; distance *= 2) {
    ValueRange others =
        ShuffleXorOp::create(b, ValueRange(held).getTypes(), held, distance)
            .getOthers();
    Int isLater = (origin.column & 2 * distance) != 0;
    SmallVector<Value> earlier, later;
    for (auto [own, other] : llvm::zip_equal(held, others)) {
      earlier.push_back(arith::SelectOp::create(b, isLater, other, own));
      later.push_back(arith::SelectOp::create(b, isLater, own, other));
    }
    held = earlier;
    held.append(later);
  }
  return held;
}

SmallVector<Value> Softmax::slice(const Step &step) const {
  OperandType type = tiles.getMmaType(tiles.schedule.tile.row, /*left=*/true);
  DenseMap<std::pair<size_t, int64_t>, Value> weights;
  if (type.getMatrices())
    for (auto [index, weight] : llvm::enumerate(step.weights))
      weights[{findRow(layout, index),
               layout.apply(Index::Register, int64_t(index)).column}] = weight;
  else
    for (size_t row : llvm::seq(rows.size()))
      for (int64_t first = 0; first < task.stepKeys; first += 8)
        for (auto [key, weight] : llvm::enumerate(gather(step, row, first)))
          weights[{row, first + key}] = weight;

  Layout own = type.getLayout();
  SmallVector<Value> slices;
  for (int64_t first = 0; first < task.stepKeys; first += type.getDepth()) {
    SmallVector<Value> elements;
    for (int64_t index : llvm::seq(own.getSize(Index::Register)))
      elements.push_back(
          weights.at({findRow(own, index),
                      first + own.apply(Index::Register, index).column}));
    slices.push_back(tile::FromElementsOp::create(b, type, elements));
  }
  return slices;
}

Value Softmax::rescale(Value sums, ValueRange factors) const {
  Layout own = cast<FragmentType>(sums.getType()).getLayout();
  SmallVector<Value> elements = getElements(sums);
  for (auto [index, element] : llvm::enumerate(elements))
    element = emitMultiply(b, element, factors[findRow(own, index)]);
  return tile::FromElementsOp::create(b, sums.getType(), elements);
}

void Softmax::finish(Value sums, ValueRange state, Value staging) const {
  SmallVector<Value> outer{task.batch};
  if (tiles.statistics)
    outer.insert(outer.begin(), task.part);

  SmallVector<Value> factors;
  SmallVector<Int> empty;
  for (auto [index, row] : llvm::enumerate(rows)) {
    auto [head, query] = tiles.locate(task, row);
    Real most(b, state[index]),
        sum = combine({b, state[rows.size() + index]}, getSum);
    if (problem.op.getQueryLengths()) {
      most = most.unless(task.queries <= query, -HUGE_VAL);
      sum = sum.unless(task.queries <= query, 0);
    }
    // Zero over zero is the NaN of a plain softmax, but not of one part of it.
    empty.push_back(problem.op.getPlainSoftmax() && !tiles.statistics
                        ? Int(b, 0, /*bits=*/1)
                        : sum == 0);
    factors.push_back(sum.like(1) / sum);
    if (!tiles.statistics && !problem.op.getLse())
      continue;
    SmallVector<Value> at;
    for (Value each : outer)
      at.push_back(Int(b, each).cast(64));
    at.append({head.cast(64), query.cast(64)});
    emitIf(b, (origin.column == 0) & (row < tiles.rows), [&] {
      if (!tiles.statistics)
        return void(PutOp::create(b, Value(getLogSum(tiles, most, sum)),
                                  problem.op.getLse(), at));
      at.push_back(Int(b, 0, 64));
      PutOp::create(b, ValueRange{most, sum}, tiles.statistics, at);
    });
  }

  Layout own = cast<FragmentType>(sums.getType()).getLayout();
  SmallVector<Value> elements = getElements(rescale(sums, factors));
  for (auto [index, element] : llvm::enumerate(elements))
    element = Real(b, element).unless(empty[findRow(own, index)], 0);

  bool packed = problem.packing > 1;
  SmallVector<Value> indices;
  if (!packed) {
    indices = outer;
    indices.push_back(task.head);
  }
  indices.append({task.firstRow, Int(b, 0)});
  auto store = StoreOp::create(
      b, tile::FromElementsOp::create(b, sums.getType(), elements),
      tiles.result, indices, tiles.rows, Int(b, problem.valueSize),
      tiles.alignedResult, tiles.resultMap, staging,
      /*depth=*/1, /*clipped=*/false, /*down=*/false, /*segment=*/0,
      /*joined=*/false, /*paired=*/false, {}, {}, {});
  OpBuilder::InsertionGuard guard(b);
  Type i32 = b.getI32Type();
  Location loc = b.getLoc();
  Value sum = b.createBlock(&store.getBody(), {}, {b.getF32Type(), i32, i32},
                            {loc, loc, loc})
                  ->getArgument(0);
  tile::YieldOp::create(
      b, convertFloat(b, sum, getElementTypeOrSelf(tiles.result)));
  if (!packed)
    return;
  emitLookUp(b, store.getIndexing(), [&](BasicCoord<Int> at) {
    auto [head, query] = tiles.locate(task, at.row);
    outer.append({head, query, at.column});
    return outer;
  });
}

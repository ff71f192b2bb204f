//===- Softmax.cpp - One thread's part of an online softmax ---------------===//

#include "Kernels/Attention/Emit/Softmax.h"
#include "Builder/Math.h"
#include "Builder/Scalars.h"
#include "Dialect/Host/IR/Host.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::attention;

/// The `math` op, with no approximate instruction.
template <typename Op>
static Real emitExact(Real x) {
  OwningOpRef<Op> pattern = Op::create(x.getBuilder(), Value(x));
  return {x.getBuilder(), emitMath(x.getBuilder(), *pattern, Value(x))[0]};
}

/// The scale that the kernel's scores still lack.
static double getPendingScale(const Problem &problem) {
  return problem.editsScores ? 1 : *problem.getConstantScale();
}

/// The exponent of the power of two that scales P, or null for f16. P
/// multiplies V before it is normalized, and bf16 spans the range of an f32, so
/// a row of P must add up to less than 1.
static Value getShift(const Launch &launch) {
  ImplicitLocOpBuilder &b = launch.b;
  if (!launch.problem.element.isBF16())
    return {};
  Value zeros = b.createOrFold<math::CountLeadingZerosOp>(Value(launch.keys));
  return b.createOrFold<arith::SIToFPOp>(b.getF32Type(),
                                         Value(Int(b, zeros) - 33));
}

// One `fma` could scale and subtract, but its error grows with the scores,
// until a row's largest exponential overflows.
Real attention::exponentiate(const Problem &problem, Real difference,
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

Real attention::getPivot(Real rowMax) {
  return rowMax.unless(rowMax == -HUGE_VAL, 0);
}

Real attention::getLogSum(const Launch &launch, Real rowMax, Real rowSum) {
  if (Value shift = getShift(launch))
    rowSum = rowSum * emitExact<math::Exp2Op>(-Real(launch.b, shift));
  return rowMax.fma(getPendingScale(launch.problem),
                    emitExact<math::LogOp>(rowSum));
}

/// Skips a NaN, which reaches the result through its own exponential.
static Real getLarger(Real x, Real y) {
  return x.make<arith::MaxNumFOp>(Value(x), Value(y));
}

static Real getSum(Real x, Real y) { return x + y; }

static BasicCoord<Int> findOrigin(ImplicitLocOpBuilder &b,
                                  const Layout &layout) {
  Int thread(b, tile::ThreadIdOp::create(b));
  return layout.apply(Index::Warp, thread / kWarpSize) +
         layout.apply(Index::Lane, thread % kWarpSize);
}

Softmax::Softmax(const Launch &launch, const QueryTile &tile)
    : launch(launch), shift(getShift(launch)), tile(tile), b(launch.b),
      problem(launch.problem),
      origin(findOrigin(
          b, launch.mma.getAccumulatorType(tile.tileKeys).getLayout())) {
  for (int64_t row = 0; row < launch.config.getWarpTile().row; row += 8)
    rows.push_back(tile.origin.row + origin.row + row);
}

SmallVector<Value> Softmax::getInitialState() const {
  Real zero(b, emitZero(b, b.getF32Type()));
  SmallVector<Value> state(rows.size(), zero.like(-HUGE_VAL));
  state.append(rows.size(), zero);
  return state;
}

Value Softmax::loadScoreInput(ElementInput input, ArrayRef<Int> at) const {
  SmallVector<Value> indices;
  for (AffineExpr expr : input.second.getResults()) {
    auto loop = dyn_cast<AffineDimExpr>(expr);
    indices.push_back(loop ? at[loop.getPosition()].cast(64) : Int(b, 0, 64));
  }
  return loadElement(b, input.first, indices);
}

/// Applies the scale, the bias and the `scores` region.
Fragment Softmax::edit(const Fragment &scores, Int firstKey) const {
  // Places outside the arrays move inside, and are masked afterward.
  auto coords = llvm::map_to_vector(rows, [&](Int row) {
    return launch.locate(tile, row.min(launch.grid.rows - 1));
  });
  DenseMap<int64_t, Value> keys;
  SmallVector<ElementInput> inputs = problem.getScoreInputs();
  // Each element is loaded once for the input, row and column that it follows.
  DenseMap<std::tuple<size_t, size_t, int64_t>, Value> elements;
  return scores.map([&](Value score, size_t index) {
    size_t row = scores.getRow(index);
    int64_t column = scores.getOffset(index).column;
    Value &key = keys[column];
    key = key ? key : (firstKey + column).maxSigned(0);
    Int at[] = {
        tile.getBatch(), coords[row].first, coords[row].second, {b, key}};

    SmallVector<Value> read;
    for (auto [number, input] : llvm::enumerate(inputs)) {
      AffineMap map = input.second;
      bool followsRow =
          map.isFunctionOfDim(Attention::Query) ||
          (map.isFunctionOfDim(Attention::Head) && problem.packedHeads > 1);
      Value &element = elements[{number, followsRow * row,
                                 map.isFunctionOfDim(Attention::Key) * column}];
      if (!element)
        element = loadScoreInput(input, at);
      read.push_back(element);
    }
    auto indices = llvm::map_to_vector(
        at, [](Int each) { return each.cast(64).toIndex(); });
    // A check counts only for a score that the query sees.
    auto emit = [&](ImplicitLocOpBuilder &, Operation &op, IRMapping &values) {
      if (!isa<host::RequireOp>(op))
        return emitScalarOp(b, op, values);
      Int query = launch.locate(tile, rows[row]).second;
      auto [begin, end] =
          problem.findVisibleKeys(query, tile.queries, tile.keys);
      Int seen = (rows[row] < launch.grid.rows) & (query < tile.queries) &
                 (firstKey + column - begin < end - begin);
      if (problem.op.getBias() && read.front().getType().isInteger(1))
        seen = seen & Int(b, read.front());
      Int holds =
          Int(b, values.lookupOrDefault(op.getOperand(0))) | (seen == 0);
      b.clone(op, values)->setOperand(0, holds);
    };
    return problem.buildScore(b, score, indices, read, emit);
  });
}

Fragment Softmax::mask(const Fragment &scores, Int firstKey) const {
  // One unsigned comparison tests both ends.
  auto spans = llvm::map_to_vector(rows, [&](Int row) {
    auto [begin, end] = problem.findVisibleKeys(launch.locate(tile, row).second,
                                                tile.queries, tile.keys);
    return std::pair(firstKey - begin, end - begin);
  });
  Real hidden = Real(b, scores.elements[0]).like(-HUGE_VAL);
  return scores.map([&](Value score, size_t index) -> Value {
    auto [first, length] = spans[scores.getRow(index)];
    return hidden.unless(first + scores.getOffset(index).column < length,
                         Real(b, score));
  });
}

Softmax::Update Softmax::advance(Value accumulator, Int kTile,
                                 ValueRange state) const {
  Int start = tile.getFirstKey(kTile), firstKey = start + origin.column;
  Fragment scores = launch.mma.readAccumulator(accumulator);
  if (problem.editsScores)
    scores = edit(scores, firstKey);
  auto [begin, end] = tile.common;
  Int crosses =
      ((begin - start).maxSigned(start + tile.tileKeys - end)).maxSigned(0) !=
      0;
  scores.elements = emitIfElse(
      b, crosses, [&] { return mask(scores, firstKey).elements; },
      [&] { return scores.elements; });

  Update update{scores, {}, state};
  for (size_t row : llvm::seq(rows.size())) {
    Real before(b, state[row]);
    Real rowMax = Fragment::reduceLanes(
        scores.reduceRow(row, before, getLarger), getLarger);
    Real pivot = getPivot(rowMax),
         scale = exponentiate(problem, before - pivot);
    update.p.mapRow(row, [&](Real score) {
      return exponentiate(problem, score - pivot, shift);
    });
    update.scales.push_back(scale);
    update.state[row] = rowMax;
    update.state[rows.size() + row] = update.p.reduceRow(
        row, scale * Real(b, state[rows.size() + row]), getSum);
  }
  return update;
}

SmallVector<Value> Softmax::toOperand(const Update &update) const {
  tile::OperandType type = launch.mma.getOperandType(
      /*isA=*/true, launch.config.tile.row, problem.element);
  return update.p.toOperand(type, origin.column);
}

Value Softmax::rescale(Value output, ValueRange scales) const {
  return launch.mma.readAccumulator(output)
      .broadcast(scales, [](Real x, Real scale) { return x * scale; })
      .pack();
}

void Softmax::finish(Value output, ValueRange state,
                     const Epilogue &epilogue) const {
  SmallVector<Value> outer{tile.getBatch()};
  if (launch.statistics)
    outer.insert(outer.begin(), tile.slot);

  SmallVector<Value> scales;
  SmallVector<Int> empty;
  SmallVector<Real> sums;
  for (auto [index, row] : llvm::enumerate(rows)) {
    auto [head, query] = launch.locate(tile, row);
    Real rowMax(b, state[index]),
        rowSum = Fragment::reduceLanes({b, state[rows.size() + index]}, getSum);
    if (problem.op.getQueryLengths()) {
      rowMax = rowMax.unless(tile.queries <= query, -HUGE_VAL);
      rowSum = rowSum.unless(tile.queries <= query, 0);
    }
    // Zero over zero is the NaN of a plain softmax, but not of one split of it.
    empty.push_back(problem.op.getPlainSoftmax() && !launch.statistics
                        ? Int(b, 0, /*bits=*/1)
                        : rowSum == 0);
    sums.push_back(rowSum);
    scales.push_back(rowSum.like(1) / rowSum);
    if (!launch.statistics && !problem.op.getLse())
      continue;

    SmallVector<Value> at;
    for (Value each : outer)
      at.push_back(Int(b, each).cast(64));
    at.append({head.cast(64), query.cast(64)});
    emitIf(b, (origin.column == 0) & (row < launch.grid.rows), [&] {
      if (!launch.statistics)
        return void(
            tile::PutOp::create(b, Value(getLogSum(launch, rowMax, rowSum)),
                                problem.op.getLse(), at));
      at.push_back(Int(b, 0, 64));
      tile::PutOp::create(b, ValueRange{rowMax, rowSum}, launch.statistics, at);
    });
  }

  Fragment normalized = launch.mma.readAccumulator(rescale(output, scales));
  normalized = normalized.map([&](Value element, size_t index) -> Value {
    return Real(b, element).unless(empty[normalized.getRow(index)], 0);
  });

  if (problem.skipsMaskedValues())
    for (size_t row : llvm::seq(rows.size()))
      repair(normalized, row, getPivot({b, state[row]}), sums[row]);

  // Packed heads need an `indexing` region, which finds each row's head.
  TileAddress address;
  if (problem.packedHeads == 1) {
    address.indices = outer;
    address.indices.push_back(tile.getHead());
  } else {
    address.indexing = [&](BasicCoord<Int> at) {
      auto [head, query] = launch.locate(tile, at.row);
      outer.append({head, query, at.column});
      return outer;
    };
  }
  address.indices.append({tile.origin.row, tile.origin.column});
  Type stored = getElementTypeOrSelf(launch.result.view);
  auto round = [&](const Subtile &subtile) -> SmallVector<Fragment, 1> {
    return {subtile.accumulators[0].map(
        [&](Value x, size_t) { return convertFloat(b, x, stored); })};
  };
  epilogue.store(normalized.pack(), address,
                 {launch.grid.rows, Int(b, problem.valueSize)}, round);
}

//===- EpilogueReference.cpp - What a contraction's epilogue should give --===//
//
// Each accumulator is known only within a slack. The epilogue is evaluated at
// the corners of that box. An exchange is a further input with a slack of its
// own, which follows from those of its operand.
//
//===----------------------------------------------------------------------===//

#include "Builder/Linalg.h"
#include "Check/Reference.h"
#include "Dialect/TensorCore/IR/Expansions.h"
#include "Dialect/TensorCore/IR/Expansions/Exchanges.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include <cmath>
#include <map>

using namespace mlir;
using namespace mlir::tensorcore;

/// Beyond so many inputs, some move together.
static constexpr size_t kMaxCornerBits = 6;

namespace {
class EpilogueReference : public Reference {
public:
  llvm::Error compile(ContractionOp op, unsigned output);

  void prepare(ArrayRef<Probe::Operand> operands) override;
  Expectation evaluate(ArrayRef<Probe::Operand> operands,
                       ArrayRef<int64_t> point) const override;
  int64_t getCost(ArrayRef<Probe::Operand> operands) const override;

private:
  /// A value of the epilogue, with the numbers of the inputs that it needs.
  struct Formula {
    SubProbe probe;
    SmallVector<size_t> inputs;
  };

  struct Exchange {
    Formula operand;
    Coord block;
    /// A neighbor has none.
    std::optional<ReduceKind> kind;
  };

  /// The evaluation of one element, which may need many others of its matrix.
  struct Walk {
    Expectation apply(const Formula &formula, Coord at);
    Expectation getInput(size_t number, Coord at);
    Expectation reduce(const Exchange &exchange, Coord first);
    SmallVector<int64_t> getPoint(Coord at) const;

    const EpilogueReference &owner;
    ArrayRef<Probe::Operand> operands;
    ArrayRef<int64_t> point;
    std::map<std::tuple<size_t, int64_t, int64_t>, Expectation> known = {};
  };

  ArrayRef<int64_t> getShape(ArrayRef<Probe::Operand> operands) const {
    return {operands[resultNumber].shape, rank};
  }

  ArrayRef<int64_t> getRowSizes(ArrayRef<Probe::Operand> operands) const {
    return getShape(operands).drop_back().take_back(rowDims);
  }

  /// The inputs of formulas are the accumulators, and then the exchanges.
  SmallVector<std::unique_ptr<Reference>, 2> accumulators;
  std::vector<Exchange> exchanges;
  std::optional<Formula> result;
  Type accType;
  size_t resultNumber = 0, rank = 0;
  /// How many dimensions of the result make up the rows of one matrix.
  size_t rowDims = 1;
  /// The elements of the op's result for each element of the output.
  Coord block{1, 1};

  /// A scattered output has a probe for each index, and one for its old value.
  std::vector<SubProbe> indices;
  std::optional<SubProbe> old;
  /// The element that is stored at some indices. It is empty if several are.
  std::map<SmallVector<int64_t>, SmallVector<int64_t>> writers;
};
} // namespace

llvm::Error EpilogueReference::compile(ContractionOp op, unsigned output) {
  OwningOpRef<ModuleOp> scratch = ModuleOp::create(op.getLoc());
  auto b = ImplicitLocOpBuilder::atBlockEnd(op.getLoc(), scratch->getBody());
  auto makeArray = [&](Type element, Value like = {}) {
    return scratch->getBody()->addArgument(
        cast<ShapedType>((like ? like : op.getC()).getType()).clone(element),
        op.getLoc());
  };
  accType = op.getExactAccumulatorType();
  resultNumber = op.getDpsInitOperand(0)->getOperandNumber();
  rank = getRank(op.getC());
  rowDims = tensorcore::getRowSizes(op).size();
  EpilogueArrays arrays{op, {}};
  for (unsigned number : llvm::seq<unsigned>(op.getRhsOperands().size())) {
    if (llvm::Error error = compileAccumulator(op, number)
                                .moveInto(accumulators.emplace_back()))
      return error;
    arrays.accumulators.push_back(makeArray(accType));
  }

  SmallVector<Operation *> ops = getExchanges(op);
  auto describe = [&](linalg::LinalgOp generic, unsigned number,
                      Value value) -> llvm::Expected<Formula> {
    llvm::Expected<SubProbe> probe = SubProbe::compile(op, generic, number);
    if (!probe)
      return probe.takeError();
    auto inputs = llvm::to_vector(llvm::seq(accumulators.size()));
    for (auto [index, exchange] : llvm::enumerate(ops))
      if (sliceEpilogue(op, value).contains(exchange))
        inputs.push_back(accumulators.size() + index);
    return Formula{std::move(*probe), inputs};
  };
  auto describeValue = [&](Value value) {
    Type type = value.getType().isIndex() ? b.getI64Type() : value.getType();
    return describe(arrays.buildValue(b, value, makeArray(type)), 0, value);
  };
  Value scattered = getScattered(op);
  if (ops.empty() && !scattered)
    return describe(buildEpilogue(b, op, arrays.accumulators), output, {})
        .moveInto(result);

  for (Operation *exchange : ops) {
    llvm::Expected<Formula> operand = describeValue(exchange->getOperand(0));
    if (!operand)
      return operand.takeError();
    auto reduce = dyn_cast<ReduceOp>(exchange);
    exchanges.push_back(
        {std::move(*operand), getExchangeBlock(exchange),
         reduce ? std::optional(reduce.getKind()) : std::nullopt});
    arrays.exchanged.emplace_back(makeArray(b.getF32Type()),
                                  b.getMultiDimIdentityMap(rank));
  }
  if (ReduceOp reduce = getBlockReduce(op, output))
    block = reduce.getBlock();
  ValueRange yielded = op.getEpilogue().front().back().getOperands();
  if (scattered && output == op.getAlso().size()) {
    for (Value index : yielded.drop_front(output + 1)) {
      llvm::Expected<Formula> formula = describeValue(index);
      if (!formula)
        return formula.takeError();
      indices.push_back(std::move(formula->probe));
    }
    auto copy = linalg::CopyOp::create(
        b, scattered, makeArray(getElementTypeOrSelf(scattered), scattered));
    if (llvm::Error error = SubProbe::compile(op, copy, 0).moveInto(old))
      return error;
  }
  return describeValue(yielded[output]).moveInto(result);
}

void EpilogueReference::prepare(ArrayRef<Probe::Operand> operands) {
  writers.clear();
  ArrayRef<int64_t> shape = getShape(operands);
  if (!old || llvm::is_contained(shape, 0))
    return;
  double zero = 0;
  SmallVector<int64_t> strides = computeStrides(shape);
  for (int64_t number : llvm::seq(llvm::product_of(shape))) {
    SmallVector<int64_t> point = delinearize(number, strides), place;
    for (const SubProbe &index : indices)
      place.push_back(int64_t(std::clamp(
          index.evaluate(operands, point, {&zero}).value, -1.0, 0x1p62)));
    if (auto [found, isNew] = writers.try_emplace(place, point); !isNew)
      found->second.clear();
  }
}

SmallVector<int64_t> EpilogueReference::Walk::getPoint(Coord at) const {
  SmallVector<int64_t> all(point);
  llvm::copy(delinearize(at.row, computeStrides(owner.getRowSizes(operands))),
             all.end() - 1 - owner.rowDims);
  all.back() = at.column;
  return all;
}

Reference::Expectation EpilogueReference::Walk::reduce(const Exchange &exchange,
                                                       Coord first) {
  ArrayRef<int64_t> shape = owner.getShape(operands);
  bool isSum = exchange.kind == ReduceKind::Sum;
  std::optional<double> total;
  double slack = 0, magnitudes = 0;
  for (int64_t row : llvm::seq(
           first.row, std::min(first.row + exchange.block.row,
                               llvm::product_of(owner.getRowSizes(operands)))))
    for (int64_t column :
         llvm::seq(first.column, std::min(first.column + exchange.block.column,
                                          shape.back()))) {
      Expectation term = apply(exchange.operand, {row, column});
      if (!total || std::isnan(term.value))
        total = term.value;
      else if (isSum)
        *total += term.value;
      else if (exchange.kind == ReduceKind::Max ? term.value > *total
                                                : term.value < *total)
        total = term.value;
      slack = isSum ? slack + term.slack : std::max(slack, term.slack);
      magnitudes += std::isfinite(term.value) ? std::abs(term.value) : 0;
    }
  // The additions' roundings add like a random walk.
  auto terms = double(exchange.block.row * exchange.block.column);
  return {*total,
          slack + (isSum ? 0x1p-23 * std::sqrt(terms) * magnitudes : 0)};
}

Reference::Expectation EpilogueReference::Walk::getInput(size_t number,
                                                         Coord at) {
  const Exchange *exchange =
      number < owner.accumulators.size()
          ? nullptr
          : &owner.exchanges[number - owner.accumulators.size()];
  if (exchange && !exchange->kind) {
    int64_t distance = exchange->block.column / 2;
    at.column += at.column / distance % 2 ? -distance : distance;
    return apply(exchange->operand, at);
  }
  if (exchange)
    at = {at.row - at.row % exchange->block.row,
          at.column - at.column % exchange->block.column};
  auto [found, isNew] = known.try_emplace({number, at.row, at.column});
  if (isNew)
    found->second =
        exchange ? reduce(*exchange, at)
                 : owner.accumulators[number]->evaluate(operands, getPoint(at));
  return found->second;
}

Reference::Expectation EpilogueReference::Walk::apply(const Formula &formula,
                                                      Coord at) {
  auto exact = llvm::map_to_vector<2>(
      formula.inputs, [&](size_t number) { return getInput(number, at); });
  SmallVector<int64_t> own = getPoint(at);
  // Each input moves by its slack, up or down according to its bit of `corner`.
  auto evaluateCorner = [&](std::optional<unsigned> corner) {
    struct Scalar {
      double wide;
      float single;
      int64_t exact;
      int32_t whole;
    };
    SmallVector<Scalar, 4> values(owner.accumulators.size() +
                                  owner.exchanges.size());
    for (auto [bit, number, input] : llvm::enumerate(formula.inputs, exact)) {
      double value = input.value;
      if (corner)
        value +=
            *corner >> bit % kMaxCornerBits & 1 ? input.slack : -input.slack;
      int64_t integer =
          number < owner.accumulators.size() && owner.accType.isInteger()
              ? int64_t(value)
              : 0;
      values[number] = {value, float(value), integer, int32_t(integer)};
    }
    SmallVector<const void *, 4> pointers;
    for (auto [number, value] : llvm::enumerate(values)) {
      Type type = owner.accType;
      pointers.push_back(number >= owner.accumulators.size() || type.isF32()
                             ? static_cast<void *>(&value.single)
                         : type.isInteger(64)
                             ? static_cast<void *>(&value.exact)
                         : type.isInteger() ? static_cast<void *>(&value.whole)
                                            : &value.wide);
    }
    return formula.probe.evaluate(operands, own, pointers);
  };
  Probe::Element middle = evaluateCorner(std::nullopt);
  double slack = middle.undefined > 0 ? HUGE_VAL : 0;
  for (unsigned corner :
       llvm::seq(1U << std::min(exact.size(), kMaxCornerBits))) {
    Probe::Element moved = evaluateCorner(corner);
    double other = moved.value;
    middle.spread = std::max(middle.spread, moved.spread);
    if (std::isnan(other) != std::isnan(middle.value))
      slack = HUGE_VAL;
    else if (!std::isnan(other) && other != middle.value)
      slack = std::max(slack, std::abs(other - middle.value));
  }
  return {middle.value, slack + middle.spread};
}

Reference::Expectation
EpilogueReference::evaluate(ArrayRef<Probe::Operand> operands,
                            ArrayRef<int64_t> point) const {
  if (old) {
    auto found = writers.find(SmallVector<int64_t>(point));
    if (double zero = 0; found == writers.end())
      return {old->evaluate(operands, point, {&zero}).value, 0};
    if (found->second.empty())
      return {0, HUGE_VAL};
    point = found->second;
  }
  int64_t row = linearize(point.drop_back().take_back(rowDims),
                          computeStrides(getRowSizes(operands)));
  return Walk{*this, operands, point}.apply(
      *result, {row * block.row, point.back() * block.column});
}

int64_t EpilogueReference::getCost(ArrayRef<Probe::Operand> operands) const {
  int64_t elements = 1;
  for (size_t number : llvm::drop_begin(result->inputs, accumulators.size())) {
    const Exchange &exchange = exchanges[number - accumulators.size()];
    elements += exchange.kind ? exchange.block.row * exchange.block.column : 1;
  }
  return accumulators[0]->getCost(operands) * int64_t(accumulators.size()) *
         elements;
}

llvm::Expected<std::unique_ptr<Reference>>
tensorcore::compileEpilogue(ContractionOp op, unsigned output) {
  auto reference = std::make_unique<EpilogueReference>();
  if (llvm::Error error = reference->compile(op, output))
    return error;
  return reference;
}

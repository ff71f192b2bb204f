//===- ZeroPoints.cpp - Quantized ops as plain ones -----------------------===//
//
// Integer sums wrap around, so this identity is exact:
//
//   sum (x - p) (y - q) = sum x y - q sum x - p sum (y - q)
//
// The first sum runs on tensor cores, and the rest joins it in its epilogue.
//
//===----------------------------------------------------------------------===//

#include "Builder/Scalars.h"
#include "Conversion/Import/SumOfProducts.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::raising;

namespace {
/// A factor of the form `extend(element) - zeroPoint`, or with no zero point.
struct Factor {
  OpOperand *input;
  Value widened, zeroPoint;
};
} // namespace

/// Skips the casts that widen an integer.
static Value skipExtensions(Value value) {
  while (isa_and_present<arith::ExtSIOp, arith::ExtUIOp,
                         UnrealizedConversionCastOp>(value.getDefiningOp()) &&
         isScalarOp(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  return value;
}

/// The input of `op` that `value` is an element of, or null.
static OpOperand *findInput(linalg::LinalgOp op, Value value) {
  auto argument = dyn_cast<BlockArgument>(value);
  if (!argument || argument.getOwner() != op.getBlock() ||
      argument.getArgNumber() >= op.getNumDpsInputs())
    return nullptr;
  return op.getMatchingOpOperand(argument);
}

static std::optional<Factor> matchFactor(linalg::LinalgOp op, Value value) {
  Factor factor{nullptr, value, nullptr};
  if (auto difference = value.getDefiningOp<arith::SubIOp>()) {
    factor = {nullptr, difference.getLhs(), difference.getRhs()};
    Value point = skipExtensions(factor.zeroPoint);
    OpOperand *input = findInput(op, point);
    if (input ? op.getRank(input) > 0
              : point.getParentBlock() == op.getBlock() &&
                    !matchPattern(point, m_Constant()))
      return std::nullopt;
    if (matchPattern(input ? input->get() : point, m_Zero()))
      factor.zeroPoint = nullptr;
  }
  factor.input = findInput(op, skipExtensions(factor.widened));
  if (!factor.input || op.getRank(factor.input) == 0)
    return std::nullopt;
  return factor;
}

namespace {
class Expansion {
public:
  Expansion(linalg::LinalgOp op, Factor x, Factor y)
      : b(op.getLoc(), op), op(op), x(x), y(y), output(op.getDpsInits()[0]),
        outputMap(op.getIndexingMapsArray().back()) {
    for (OpOperand *input : op.getDpsInputOperands())
      if (op.getRank(input) == 0)
        points.push_back(input);
  }

  linalg::LinalgOp run();

private:
  /// Builds an op that also reads the zero points. `body` gets a function that
  /// repeats a value of the original body.
  using Repeat = function_ref<Int(Value)>;
  linalg::GenericOp
  build(ArrayRef<const Factor *> factors, ArrayRef<ElementInput> others,
        ElementInput result, bool readsPoints,
        function_ref<Value(ImplicitLocOpBuilder &, Repeat, ValueRange)> body);
  ElementInput buildSums(const Factor &factor, bool isShifted);
  Value allocate(AffineMap map);

  ImplicitLocOpBuilder b;
  linalg::LinalgOp op;
  Factor x, y;
  Value output;
  AffineMap outputMap;
  SmallVector<OpOperand *> points;
};
} // namespace

linalg::GenericOp Expansion::build(
    ArrayRef<const Factor *> factors, ArrayRef<ElementInput> others,
    ElementInput result, bool readsPoints,
    function_ref<Value(ImplicitLocOpBuilder &, Repeat, ValueRange)> body) {
  auto kept = llvm::map_to_vector(
      factors, [](const Factor *each) { return each->input; });
  if (readsPoints)
    kept.append(points);
  auto inputs = llvm::map_to_vector(kept, [&](OpOperand *input) {
    return ElementInput(input->get(), op.getMatchingIndexingMap(input));
  });
  llvm::append_range(inputs, others);
  inputs.push_back(result);
  SmallVector<AffineMap> maps =
      compressUnusedDims(llvm::to_vector(llvm::make_second_range(inputs)));
  for (auto [input, map] : llvm::zip_equal(inputs, maps))
    input.second = map;
  linalg::GenericOp made = buildGeneric(
      b, ArrayRef(inputs).drop_back(), inputs.back(),
      [&](ImplicitLocOpBuilder &b, ValueRange elements) {
        IRMapping values;
        for (auto [input, element] : llvm::zip(kept, elements))
          values.map(op.getMatchingBlockArgument(input), element);
        auto repeat = [&](Value value) {
          return Int(b, cloneComputation(b, op.getBlock(), value, values));
        };
        return body(b, repeat, elements.drop_front(kept.size()));
      });
  if (Attribute mark = op->getAttr(TensorCoreDialect::kSelectName))
    made->setDiscardableAttr(TensorCoreDialect::kSelectName, mark);
  return made;
}

/// Allocates an array of the output's type, for the loops that `map` gives.
Value Expansion::allocate(AffineMap map) {
  auto sizes = llvm::map_to_vector(map.getResults(), [&](AffineExpr loop) {
    return getLoopSize(b, op, loop);
  });
  return allocateLike(b, output, sizes, getElementTypeOrSelf(output));
}

/// Sums one factor over the reduction, less its zero point if `isShifted`.
ElementInput Expansion::buildSums(const Factor &factor, bool isShifted) {
  AffineMap map = op.getMatchingIndexingMap(factor.input);
  AffineMap kept = outputMap, reduced = kept.getSliceMap(0, 0);
  for (unsigned loop : llvm::seq(map.getNumDims())) {
    AffineExpr index = b.getAffineDimExpr(loop);
    bool isReduced = !outputMap.isFunctionOfDim(loop);
    if (isReduced && !map.getResultPosition(index))
      reduced = reduced.insertResult(index, reduced.getNumResults());
    else if (!isReduced && !map.isFunctionOfDim(loop))
      kept = kept.dropResult(*kept.getResultPosition(index));
  }
  // Like a pooling's window, an unread array gives a filter's taps their sizes.
  SmallVector<ElementInput> window;
  if (reduced.getNumResults() > 0)
    window.emplace_back(allocate(reduced), reduced);
  auto add = [&](ImplicitLocOpBuilder &b, Repeat repeat,
                 ValueRange e) -> Value {
    Int term = repeat(factor.widened);
    return Int(b, e.back()) +
           (isShifted ? term - repeat(factor.zeroPoint) : term);
  };
  Value zeros = getOutput(buildZeros(b, allocate(kept)));
  return {getOutput(build(&factor, window, {zeros, kept}, isShifted, add)),
          kept};
}

linalg::LinalgOp Expansion::run() {
  Value zeros = getOutput(buildZeros(b, allocate(outputMap)));
  linalg::GenericOp products =
      build({&x, &y}, {}, {zeros, outputMap}, /*readsPoints=*/false,
            [&](ImplicitLocOpBuilder &b, Repeat repeat, ValueRange e) -> Value {
              return Int(b, e[0]) + repeat(x.widened) * repeat(y.widened);
            });
  SmallVector<ElementInput> terms{{output, outputMap},
                                  {getOutput(products), outputMap}};
  SmallVector<Value> multipliers;
  if (y.zeroPoint) {
    terms.push_back(buildSums(x, /*isShifted=*/false));
    multipliers.push_back(y.zeroPoint);
  }
  if (x.zeroPoint) {
    terms.push_back(buildSums(y, /*isShifted=*/bool(y.zeroPoint)));
    multipliers.push_back(x.zeroPoint);
  }
  auto combine = [&](ImplicitLocOpBuilder &b, Repeat repeat,
                     ValueRange e) -> Value {
    Int total = Int(b, e[0]) + Int(b, e[1]);
    for (auto [point, sum] : llvm::zip(multipliers, e.drop_front(2)))
      total = total - repeat(point) * Int(b, sum);
    return total;
  };
  Value result = op.hasPureTensorSemantics() ? allocate(outputMap) : output;
  result = getOutput(
      build({}, terms, {result, outputMap}, /*readsPoints=*/true, combine));
  replaceWithCasts(b, op, ValueRange(result).take_front(op->getNumResults()));
  return products;
}

linalg::LinalgOp raising::expandZeroPoints(linalg::LinalgOp op) {
  Block &body = *op.getBlock();
  auto sum = op.getNumDpsInits() == 1
                 ? body.back().getOperand(0).getDefiningOp<arith::AddIOp>()
                 : nullptr;
  Value old = sum ? body.getArguments().back() : Value();
  if (!sum || !old.getType().isInteger() ||
      !llvm::is_contained(sum->getOperands(), old) ||
      !op.getIndexingMapsArray().back().isProjectedPermutation() ||
      !(op.hasPureTensorSemantics() || op.hasPureBufferSemantics()) ||
      !llvm::all_of(
          body, [](Operation &inner) { return isMemoryEffectFree(&inner); }))
    return op;
  auto product =
      sum->getOperand(sum.getLhs() == old).getDefiningOp<arith::MulIOp>();
  if (!product || !(product.getLhs().getDefiningOp<arith::SubIOp>() ||
                    product.getRhs().getDefiningOp<arith::SubIOp>()))
    return op;
  std::optional<Factor> x = matchFactor(op, product.getLhs()),
                        y = matchFactor(op, product.getRhs());
  if (!x || !y || x->input == y->input ||
      llvm::count_if(op.getDpsInputOperands(), [&](OpOperand *input) {
        return op.getRank(input) > 0;
      }) != 2)
    return op;
  return Expansion(op, *x, *y).run();
}

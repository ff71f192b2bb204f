//===- Extent.cpp - Sizes as products -------------------------------------===//

#include "Dialect/TensorCore/Transforms/Formula/Extent.h"

#include "Builder/Linalg.h"
#include "Dialect/Host/IR/Host.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/IR/Matchers.h"

#include <cmath>

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::fusion;

/// Arithmetic on larger factors, or on more symbols, is not followed.
static constexpr int64_t kMaxFactor = int64_t(1) << 31;
static constexpr size_t kMaxSymbols = 8;

double Extent::estimate() const {
  constexpr double kTypicalSize = 256;
  return double(factor) * std::pow(kTypicalSize, symbols.size());
}

Extent Extent::operator*(const Extent &other) const {
  Extent product;
  if (llvm::MulOverflow(factor, other.factor, product.factor))
    product.factor = INT64_MAX;
  if (product.factor != 0)
    std::merge(symbols.begin(), symbols.end(), other.symbols.begin(),
               other.symbols.end(), std::back_inserter(product.symbols));
  return product;
}

std::optional<Extent> Extent::divide(const Extent &divisor) const {
  if (divisor.factor <= 0 || factor % divisor.factor != 0 ||
      !llvm::includes(symbols, divisor.symbols))
    return std::nullopt;
  Extent quotient(factor / divisor.factor);
  std::set_difference(symbols.begin(), symbols.end(), divisor.symbols.begin(),
                      divisor.symbols.end(),
                      std::back_inserter(quotient.symbols));
  return quotient;
}

/// Whether `value` is as wide as a size, so that a cast does not change it.
static bool isWide(Value value) {
  return value.getType().isIndex() || value.getType().isSignlessInteger(64);
}

Extents::Extents(Operation *function) {
  // Visiting the ops in order bounds the recursion of `get`.
  function->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (isa<linalg::LinalgOp>(op))
      return WalkResult::skip();
    if (op->getNumResults() == 1 && op->getResult(0).getType().isIntOrIndex())
      get(op->getResult(0));
    auto equal =
        isa<cf::AssertOp, host::RequireOp>(op) && op->getParentOp() == function
            ? op->getOperand(0).getDefiningOp<arith::CmpIOp>()
            : nullptr;
    if (equal && equal.getPredicate() == arith::CmpIPredicate::eq &&
        isWide(equal.getLhs()))
      assumeEqual(get(equal.getLhs()), get(equal.getRhs()));
    return WalkResult::advance();
  });
}

void Extents::assumeEqual(const Extent &x, const Extent &y) {
  // The sizes of arguments can be read anywhere. A constant is never put in a
  // symbol's place, since the types of an invalid program would then disagree.
  auto isOfArguments = [&](const Extent &extent) {
    return !extent.isStatic() && isSize(extent) &&
           llvm::all_of(extent.symbols, [&](unsigned symbol) {
             auto argument = dyn_cast<BlockArgument>(symbols[symbol].first);
             return argument &&
                    isa<func::FuncOp>(argument.getOwner()->getParentOp());
           });
  };
  for (auto [from, to] : {std::pair(&y, &x), std::pair(&x, &y)})
    if (from->factor == 1 && from->symbols.size() == 1 && isOfArguments(*to) &&
        !llvm::is_contained(to->symbols, from->symbols[0])) {
      equalities[from->symbols[0]] = *to;
      return;
    }
}

Extent Extents::substitute(const Extent &extent) const {
  Extent product(extent.factor);
  for (unsigned symbol : extent.symbols) {
    Extent own;
    own.symbols = {symbol};
    auto found = equalities.find(symbol);
    bool follows =
        found != equalities.end() && product.symbols.size() < kMaxSymbols;
    product = product * (follows ? substitute(found->second) : own);
  }
  return product;
}

Extent Extents::getSymbol(Symbol symbol) {
  auto [entry, isNew] = numbers.try_emplace(symbol, symbols.size());
  if (isNew)
    symbols.push_back(symbol);
  Extent extent;
  extent.symbols = {entry->second};
  return substitute(extent);
}

bool Extents::isSize(const Extent &extent) const {
  return extent.factor >= 0 &&
         llvm::all_of(extent.symbols, [&](unsigned symbol) {
           return symbols[symbol].second >= 0;
         });
}

std::optional<Extent> Extents::evaluate(Operation *op) {
  if (auto dim = dyn_cast<tensor::DimOp>(op)) {
    auto type = dyn_cast<RankedTensorType>(dim.getSource().getType());
    std::optional<int64_t> index = dim.getConstantIndex();
    if (type && index && *index >= 0 && *index < type.getRank())
      return get({dim.getSource(), *index});
  }
  if (!isa_and_present<arith::ArithDialect>(op->getDialect()) ||
      op->getNumResults() != 1 || op->getNumOperands() == 0 ||
      !llvm::all_of(op->getOperandTypes(), std::mem_fn(&Type::isIntOrIndex)))
    return std::nullopt;
  auto x = llvm::map_to_vector(op->getOperands(),
                               [&](Value operand) { return get(operand); });
  if (isa<arith::SelectOp>(op) && x[0].isStatic())
    return x[x[0].factor ? 1 : 2];
  if (isa<arith::ExtUIOp>(op) && x[0].isStatic() &&
      op->getOperand(0).getType().isInteger(1))
    return x[0].factor != 0;
  if (!llvm::all_of(op->getOperands(), isWide) ||
      llvm::any_of(x, [](const Extent &each) {
        return each.factor > kMaxFactor || each.factor < -kMaxFactor ||
               each.symbols.size() > kMaxSymbols;
      }))
    return std::nullopt;

  bool areStatic = llvm::all_of(x, std::mem_fn(&Extent::isStatic));
  bool sizeAndZero = isSize(x[0]) && x.back() == 0;
  if (auto compare = dyn_cast<arith::CmpIOp>(op)) {
    using arith::CmpIPredicate;
    if (areStatic || x[0] == x[1])
      return arith::applyCmpPredicate(compare.getPredicate(),
                                      APInt(64, x[0].factor),
                                      APInt(64, x[1].factor));
    if (sizeAndZero &&
        llvm::is_contained({CmpIPredicate::slt, CmpIPredicate::sge},
                           compare.getPredicate()))
      return compare.getPredicate() == CmpIPredicate::sge;
  }
  if (!isWide(op->getResult(0)))
    return std::nullopt;
  if (isa<arith::IndexCastOp, arith::IndexCastUIOp>(op))
    return x[0];
  if (isa<arith::MulIOp>(op))
    return x[0] * x[1];
  if (isa<arith::DivSIOp, arith::DivUIOp, arith::FloorDivSIOp>(op) &&
      isSize(x[0]))
    return x[0].divide(x[1]);
  if (isa<arith::AddIOp, arith::SubIOp>(op) && (areStatic || x[1] == 0)) {
    x[0].factor += isa<arith::AddIOp>(op) ? x[1].factor : -x[1].factor;
    return x[0];
  }
  if (isa<arith::MaxSIOp, arith::MinSIOp>(op) && (sizeAndZero || x[0] == x[1]))
    return x[isa<arith::MinSIOp>(op)];
  return std::nullopt;
}

Extent Extents::get(OpFoldResult size) {
  if (std::optional<int64_t> constant = getConstantIntValue(size))
    return *constant;
  auto value = cast<Value>(size);
  if (auto found = scalars.find(value); found != scalars.end())
    return substitute(found->second);
  Operation *op = value.getDefiningOp();
  std::optional<Extent> extent = op ? evaluate(op) : std::nullopt;
  return scalars[value] = extent ? *extent : getSymbol({value, -1});
}

Extent Extents::get(OperandDim dim) {
  while (ShapedType::isDynamic(dim.getSize())) {
    Operation *op = dim.array.getDefiningOp();
    if (auto empty = dyn_cast_if_present<tensor::EmptyOp>(op))
      return get(empty.getMixedSizes()[dim.dim]);
    if (auto expand = dyn_cast_if_present<tensor::ExpandShapeOp>(op))
      return get(expand.getMixedOutputShape()[dim.dim]);
    if (auto slice = dyn_cast_if_present<tensor::ExtractSliceOp>(op);
        slice && slice.getDroppedDims().none())
      return get(slice.getMixedSizes()[dim.dim]);
    if (auto collapse = dyn_cast_if_present<tensor::CollapseShapeOp>(op)) {
      Extent product;
      ReassociationIndices parts = collapse.getReassociationIndices()[dim.dim];
      for (int64_t part : parts)
        product = product * get({collapse.getSrc(), part});
      return product;
    }
    auto concat = dyn_cast_if_present<tensor::ConcatOp>(op);
    if (auto passing = dyn_cast_if_present<DestinationStyleOpInterface>(op))
      dim.array = passing.getTiedOpOperand(cast<OpResult>(dim.array))->get();
    else if ((concat && int64_t(concat.getDim()) != dim.dim) ||
             (isa_and_present<tensor::CastOp>(op) &&
              isa<RankedTensorType>(op->getOperand(0).getType())))
      dim.array = op->getOperand(0);
    else
      return getSymbol({dim.array, dim.dim});
  }
  return dim.getSize();
}

OpFoldResult Extents::build(ImplicitLocOpBuilder &b,
                            const Extent &extent) const {
  if (extent.isStatic())
    return b.getIndexAttr(extent.factor);
  Value product = arith::ConstantIndexOp::create(b, extent.factor);
  for (unsigned symbol : extent.symbols) {
    auto [value, dim] = symbols[symbol];
    product = b.createOrFold<arith::MulIOp>(
        dim < 0 ? getValueOrCreateCastToIndexLike(b, b.getLoc(),
                                                  b.getIndexType(), value)
                : tensor::DimOp::create(b, value, dim),
        product);
  }
  return product;
}

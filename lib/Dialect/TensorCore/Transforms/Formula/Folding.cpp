//===- Folding.cpp - What is known of a formula's scalars -----------------===//
//
// Front ends spell many broadcasts and slices as gathers, whose indices they
// wrap and check. Knowing which integers are linear in the loops removes all of
// that, and leaves a plain read.
//
//===----------------------------------------------------------------------===//

#include "Dialect/TensorCore/Transforms/Formula/Formula.h"

#include <cmath>

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::fusion;
using arith::CmpIPredicate;

static unsigned getBits(Type type) {
  return type.isIndex() ? 64 : type.getIntOrFloatBitWidth();
}

/// A bound on the magnitude of `index`, which is a guess if it is dynamic.
static double estimateMagnitude(const Loops &loops, const Linear &index) {
  double sum = std::abs(double(index.offset));
  for (const Term &term : loops.resolve(index).terms)
    sum += std::abs((term.step * loops.getSize(term.loop)).estimate());
  return sum;
}

void Formula::inferInteger(Node &node) const {
  if (!node.type || !node.type.isIntOrIndex() || getBits(node.type) < 32 ||
      getBits(node.type) > 64)
    return;
  const auto &x = node.operands;
  bool areLinear = llvm::all_of(x, [](auto *each) { return each->linear; });
  bool isCast = node.is<arith::IndexCastOp, arith::ExtSIOp, arith::TruncIOp>();
  if (node.constant)
    node.linear = cast<IntegerAttr>(node.constant).getValue().getSExtValue();
  else if (node.value && getBits(node.type) == 64)
    node.extent = extents.get(node.value);
  else if (isCast && getBits(node.type) == 64)
    node.extent = x[0]->extent;
  else if (node.is<tensor::DimOp>() && x[1]->linear &&
           x[1]->linear->terms.empty())
    if (auto type = dyn_cast<RankedTensorType>(x[0]->type);
        type && uint64_t(x[1]->linear->offset) < uint64_t(type.getRank()))
      node.extent = extents.get({x[0]->value, x[1]->linear->offset});

  constexpr double kMaxMagnitude = 0x1p52;
  if (areLinear && isCast)
    node.linear = x[0]->linear;
  if (areLinear && node.is<arith::AddIOp>())
    node.linear = *x[0]->linear + *x[1]->linear;
  if (areLinear && node.is<arith::SubIOp>())
    node.linear = *x[0]->linear - *x[1]->linear;
  if (areLinear && node.is<arith::MulIOp>() && x[1]->constant &&
      estimateMagnitude(loops, *x[0]->linear) *
              estimateMagnitude(loops, *x[1]->linear) <
          kMaxMagnitude)
    node.linear = *x[0]->linear * x[1]->linear->offset;
  // An integer that may wrap is not linear.
  if (node.linear && node.kind != Node::Position &&
      (getBits(node.type) == 64
           ? estimateMagnitude(loops, *node.linear) >= kMaxMagnitude
           : !loops.getRange(*node.linear) ||
                 estimateMagnitude(loops, *node.linear) >= 0x1p31))
    node.linear.reset();
}

/// Whether `index` is at least 0, if that is the same at every point.
static std::optional<bool> isNotNegative(const Loops &loops,
                                         const Linear &index) {
  if (auto range = loops.getRange(index))
    return range->first >= 0   ? std::optional(true)
           : range->second < 0 ? std::optional(false)
                               : std::nullopt;
  // A dynamic index is extreme where its loops start, if they all agree.
  bool startsBelow = index.offset < 0;
  if (llvm::all_of(loops.resolve(index).terms, [&](const Term &term) {
        return (term.step.factor < 0) == startsBelow;
      }))
    return !startsBelow;
  return std::nullopt;
}

std::optional<bool> Formula::compare(const Node &node) const {
  const Node *x = node.operands[0], *y = node.operands[1];
  CmpIPredicate predicate = cast<arith::CmpIOp>(node.op).getPredicate();
  if (x->linear && y->extent && predicate == CmpIPredicate::slt &&
      loops.isWithin(*x->linear, *y->extent))
    return true;
  if (!x->linear || !y->linear)
    return std::nullopt;
  Linear difference = loops.resolve(*x->linear - *y->linear);
  switch (predicate) {
  case CmpIPredicate::slt:
    return isNotNegative(loops, difference * -1 - 1);
  case CmpIPredicate::sle:
    return isNotNegative(loops, difference * -1);
  case CmpIPredicate::sgt:
    return isNotNegative(loops, difference - 1);
  case CmpIPredicate::sge:
    return isNotNegative(loops, difference);
  case CmpIPredicate::eq:
  case CmpIPredicate::ne:
    if (difference.terms.empty())
      return (difference.offset == 0) == (predicate == CmpIPredicate::eq);
    return std::nullopt;
  default:
    return std::nullopt;
  }
}

const Node *Formula::foldExtract(const Node &node) {
  Access access{node.operands[0]->value, {}};
  if (!isIndexable(node.operands[0]->type) || !access.array)
    return nullptr;
  for (auto [dim, index] : llvm::enumerate(llvm::drop_begin(node.operands))) {
    Extent size = extents.get({access.array, int64_t(dim)});
    if (!index->linear || !loops.isWithin(*index->linear, size) ||
        llvm::any_of(loops.resolve(*index->linear).terms,
                     [](const Term &term) { return term.step.factor < 0; }))
      return nullptr;
    access.at.push_back({*index->linear, size});
  }
  return isExpressible(loops, access) ? read(access) : nullptr;
}

const Node *Formula::fold(const Node &node) {
  const auto &x = node.operands;
  if (node.is<arith::ConstantOp>() && node.type.isIntOrIndexOrFloat())
    return getConstant(cast<arith::ConstantOp>(node.op).getValue());
  if (node.op->getNumResults() == 1 && !x.empty() &&
      node.type.isSignlessIntOrIndexOrFloat() &&
      llvm::all_of(x, [](const Node *each) { return each->constant; }))
    if (TypedAttr value = folder.fold(
            node.op, llvm::map_to_vector(x, [](const Node *each) -> Attribute {
              return each->constant;
            })))
      return getConstant(value);

  if (node.is<tensor::ExtractOp>())
    return foldExtract(node);
  if (node.is<arith::CmpIOp>())
    if (std::optional<bool> truth = compare(node))
      return getConstant(BoolAttr::get(node.op->getContext(), *truth));
  if (node.is<arith::TruncFOp>() && x[0]->is<arith::ExtFOp>() &&
      x[0]->operands[0]->type == node.type &&
      node.type.getIntOrFloatBitWidth() >= 16)
    return x[0]->operands[0];
  if (node.is<arith::AndIOp, arith::OrIOp>())
    for (unsigned side : {0, 1})
      if (x[side]->isBool(node.is<arith::AndIOp>()))
        return x[1 - side];
  if (!node.is<arith::SelectOp>())
    return nullptr;
  if (x[0]->constant || x[1] == x[2])
    return x[x[0]->isBool(true) ? 1 : 2];
  // This is a broadcast of a size that may be 1: `size == 1 ? 0 : index`.
  auto isConstant = [](const Node *each, int64_t value) {
    return each->linear == Linear(value);
  };
  if (x[0]->is<arith::CmpIOp>() &&
      cast<arith::CmpIOp>(x[0]->op).getPredicate() == CmpIPredicate::eq &&
      x[0]->operands[0]->extent && isConstant(x[0]->operands[1], 1) &&
      isConstant(x[1], 0) && x[2]->linear &&
      loops.isWithin(*x[2]->linear, *x[0]->operands[0]->extent))
    return x[2];
  return nullptr;
}

//===- Combiner.cpp - Reductions that can run in parallel -----------------===//

#include "Analysis/Combiner.h"
#include "Builder/Scalars.h"

using namespace mlir;
using namespace mlir::tensorcore;

Value Combiner::combine(ImplicitLocOpBuilder &b, Value x, Value y) const {
  // The op's flags are dropped, because a new order of the terms may overflow
  // where the original order did not.
  return b.create(OperationState(b.getLoc(), op->getName(), {x, y}, type))
      ->getResult(0);
}

Value Combiner::getNeutral(ImplicitLocOpBuilder &b) const {
  // +0 would turn a sum of -0 into +0.
  if (isa<arith::AddFOp>(op))
    return arith::ConstantOp::create(b, b.getFloatAttr(type, -0.0));
  // The op's own type may have no infinity.
  OwningOpRef<Operation *> wide = op->clone();
  wide->getResult(0).setType(type);
  return arith::ConstantOp::create(b, *arith::getNeutralElement(*wide));
}

Value Combiner::finalize(ImplicitLocOpBuilder &b, Value init,
                         Value total) const {
  return convertFloat(b, combine(b, convertFloat(b, init, type), total),
                      init.getType());
}

std::optional<Combiner> tensorcore::matchCombiner(BlockArgument old,
                                                  Value yielded) {
  Operation *last = yielded.getDefiningOp();
  Type type = old.getType();
  if (!last || !last->hasOneUse() || !old.hasOneUse() ||
      *old.user_begin() != last || type.isIndex() ||
      !arith::getNeutralElement(last))
    return std::nullopt;
  return Combiner{last, last->getOperand(last->getOperand(0) == old),
                  isa<FloatType>(type) && type.getIntOrFloatBitWidth() < 32
                      ? Float32Type::get(type.getContext())
                      : type};
}

SmallVector<Combiner> tensorcore::matchCombiners(linalg::LinalgOp op) {
  Block &body = *op.getBlock();
  if (body.getNumArguments() != op->getNumOperands())
    return {};
  SmallVector<Combiner> combiners;
  for (auto [old, yielded] :
       llvm::zip_equal(op.getRegionOutputArgs(), body.back().getOperands())) {
    std::optional<Combiner> combiner = matchCombiner(old, yielded);
    if (!combiner)
      return {};
    combiners.push_back(*combiner);
  }
  return combiners;
}

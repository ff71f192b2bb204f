//===- OuterProducts.cpp - GEMMs with nothing to sum ----------------------===//
//
// Models compute their rotary angles as such a GEMM. On tensor cores it would
// first split its operands into narrow pieces.
//
//===----------------------------------------------------------------------===//

#include "Dialect/TensorCore/Transforms/Formula/Emit.h"
#include "Dialect/TensorCore/Transforms/Fusion/Fusion.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::fusion;

static void expandOuterProduct(GemmOp op) {
  Type type = getElementTypeOrSelf(op.getC());
  if (!isPlainGemm(op) || !op.getEpilogue().empty() ||
      Formula::getInnerDim(op, 0).getSize() != 1 ||
      !isa<Float32Type, Float64Type>(type) ||
      llvm::any_of(op->getOperands(), [&](Value operand) {
        return getElementTypeOrSelf(operand) != type;
      }))
    return;
  ImplicitLocOpBuilder b(op.getLoc(), op);
  int64_t rank = getRank(op.getC());
  SmallVector<ElementInput> inputs;
  for (unsigned side : {0, 1}) {
    Value operand = op->getOperand(side);
    int64_t own = getRank(operand);
    auto indices = llvm::map_to_vector(llvm::seq(own), [&](int64_t dim) {
      if (dim == Formula::getInnerDim(op, side).dim ||
          (dim < own - 2 && OperandDim{operand, dim}.getSize() == 1))
        return b.getAffineConstantExpr(0);
      return b.getAffineDimExpr(dim < own - 2 ? rank - own + dim
                                              : rank - 2 + side);
    });
    inputs.emplace_back(operand,
                        AffineMap::get(rank, 0, indices, b.getContext()));
  }
  // The accumulator starts at +0, which absorbs a product of -0.
  auto body = [&](ImplicitLocOpBuilder &b, ValueRange e) -> Value {
    return arith::AddFOp::create(
        b, arith::MulFOp::create(b, e[0], e[1]),
        arith::ConstantOp::create(b, b.getZeroAttr(type)));
  };
  replaceWithOutputs(
      op, getOutput(buildGeneric(
              b, inputs, {op.getC(), b.getMultiDimIdentityMap(rank)}, body)));
}

void fusion::expandOuterProducts(Operation *function) {
  function->walk(expandOuterProduct);
}

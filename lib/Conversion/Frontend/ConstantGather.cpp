//===- ConstantGather.cpp - Reshapes that are written as gathers ----------===//
//
// torch-mlir writes `as_strided` as a gather by constant indices. A group norm
// reshapes its scales that way, which would split it into three kernels.
//
//===----------------------------------------------------------------------===//

#include "Conversion/Frontend/Import.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::frontend;

/// The elements of a constant tensor of i64s, or none.
static SmallVector<int64_t> readConstant(Value tensor) {
  Attribute value;
  if (!matchPattern(tensor, m_Constant(&value)) ||
      !getElementTypeOrSelf(tensor).isSignlessInteger(64))
    return {};
  if (auto dense = dyn_cast<DenseIntElementsAttr>(value))
    return llvm::to_vector(dense.getValues<int64_t>());
  auto resource = dyn_cast<DenseResourceElementsAttr>(value);
  ArrayRef<char> bytes = resource ? resource.getData() : ArrayRef<char>();
  SmallVector<int64_t> elements(bytes.size() / sizeof(int64_t));
  llvm::copy(bytes.take_front(elements.size_in_bytes()),
             reinterpret_cast<char *>(elements.data()));
  return elements;
}

/// The value of `index` in each iteration of `op`, if it is a constant input
/// that is at most changed where it is negative.
static SmallVector<int64_t> readIndex(linalg::GenericOp op, Value index) {
  if (auto cast = index.getDefiningOp<arith::IndexCastOp>())
    index = cast.getIn();
  if (auto wrap = index.getDefiningOp<arith::SelectOp>()) {
    auto test = wrap.getCondition().getDefiningOp<arith::CmpIOp>();
    index = wrap.getFalseValue();
    if (!test || test.getPredicate() != arith::CmpIPredicate::slt ||
        test.getLhs() != index || !matchPattern(test.getRhs(), m_Zero()))
      return {};
  }
  auto argument = dyn_cast<BlockArgument>(index);
  if (!argument || argument.getOwner() != op.getBody())
    return {};
  Value input = op.getMatchingOpOperand(argument)->get();
  ArrayRef<int64_t> shape = getShape(op.getResult(0));
  if (!isa<RankedTensorType>(input.getType()) || getShape(input) != shape)
    return {};
  for (auto [dim, expr] : llvm::enumerate(
           op.getIndexingMapsArray()[argument.getArgNumber()].getResults()))
    if (shape[dim] != 1 && expr != getAffineDimExpr(dim, op.getContext()))
      return {};
  return readConstant(input);
}

void frontend::importConstantGather(linalg::GenericOp op) {
  if (op->getNumResults() != 1 || !isElementwise(op) ||
      !op.getIndexingMapsArray().back().isIdentity() || !isMemoryEffectFree(op))
    return;
  auto read =
      op.getBody()->back().getOperand(0).getDefiningOp<tensor::ExtractOp>();
  auto type = cast<RankedTensorType>(op.getType(0));
  // Larger constants would take longer to read than their kernel does.
  constexpr int64_t kMaxElements = 1 << 20;
  if (!read || read.getTensor().getParentBlock() == op.getBody() ||
      !type.hasStaticShape() || !read.getTensor().getType().hasStaticShape() ||
      type.getNumElements() != read.getTensor().getType().getNumElements() ||
      type.getNumElements() == 0 || type.getNumElements() > kMaxElements)
    return;
  SmallVector<int64_t> places(type.getNumElements());
  for (auto [index, size] :
       llvm::zip_equal(read.getIndices(), getShape(read.getTensor()))) {
    SmallVector<int64_t> values = readIndex(op, index);
    if (values.size() != places.size())
      return;
    for (auto [place, value] : llvm::zip_equal(places, values)) {
      if (value < 0 || value >= size)
        return;
      place = place * size + value;
    }
  }
  if (!llvm::equal(places, llvm::seq(type.getNumElements())))
    return;
  ImplicitLocOpBuilder b(op.getLoc(), op);
  replaceWithCasts(
      b, op,
      reshapeTo(b, read.getTensor(),
                getAsIndexOpFoldResult(b.getContext(), type.getShape())));
}

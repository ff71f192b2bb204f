//===- IndexColumns.cpp - Where the indices of single elements come from --===//

#include "Conversion/Frontend/IndexColumns.h"

#include "Conversion/Frontend/Import.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::frontend;

static SmallVector<int64_t> getLongSizes(Value tensor) {
  return llvm::filter_to_vector(getShape(tensor),
                                [](int64_t size) { return size != 1; });
}

/// The source of the reshape that gives `tensor`, or null.
static Value getReshaped(Value tensor) {
  Operation *op = tensor.getDefiningOp();
  return isa_and_present<tensor::CollapseShapeOp, tensor::ExpandShapeOp>(op)
             ? op->getOperand(0)
             : Value();
}

bool IndexColumn::counts() const {
  // In a narrower type, the count could wrap.
  if (dims.size() != 1 || !getElementTypeOrSelf(source).isSignlessInteger(64))
    return false;
  if (DenseIntElementsAttr all; matchPattern(source, m_Constant(&all)))
    return llvm::equal(all.getValues<int64_t>(), llvm::seq(all.size()));
  auto op = source.getDefiningOp<linalg::GenericOp>();
  if (!isElementwise(op) || op.getNumLoops() != 1)
    return false;
  auto cast =
      op.getBody()->back().getOperand(0).getDefiningOp<arith::IndexCastOp>();
  return cast && cast.getIn().getDefiningOp<linalg::IndexOp>() &&
         cast.getIn().getParentBlock() == op.getBody();
}

/// Replaces the column's source by what it is a broadcast of, if it is one.
static bool skipBroadcast(IndexColumn &column) {
  if (Value before = getReshaped(column.source);
      before && getLongSizes(before) == getLongSizes(column.source)) {
    column.source = before;
    return true;
  }
  auto op = column.source.getDefiningOp<linalg::LinalgOp>();
  if (!op || !isCopy(op) ||
      !isa<RankedTensorType>(op->getOperand(0).getType()) ||
      !op.getIndexingMapsArray().back().isIdentity())
    return false;
  ArrayRef<int64_t> loops = getShape(column.source);
  IndexColumn inner{op->getOperand(0), {}};
  for (auto [index, size] : llvm::zip_equal(
           op.getIndexingMapsArray()[0].getResults(), getShape(inner.source))) {
    if (size == 1)
      continue;
    auto loop = dyn_cast<AffineDimExpr>(index);
    if (!loop || loops[loop.getPosition()] != size)
      return false;
    inner.dims.push_back(
        column.dims[llvm::count_if(loops.take_front(loop.getPosition()),
                                   [](int64_t each) { return each != 1; })]);
  }
  column = inner;
  return true;
}

std::optional<IndexColumns> IndexColumns::find(Value indices) {
  auto concat = indices.getDefiningOp<tensor::ConcatOp>();
  if (!concat || getRank(indices) != 2 || concat.getDim() != 1)
    return std::nullopt;
  IndexColumns found;
  for (Value source : concat.getInputs()) {
    if (getShape(source)[1] != 1)
      return std::nullopt;
    while (Value before = getReshaped(source))
      source = before;
    if (found.columns.empty())
      found.shape = getLongSizes(source);
    if (getLongSizes(source) != found.shape ||
        llvm::any_of(found.shape, [](int64_t size) { return size <= 0; }))
      return std::nullopt;
    IndexColumn &column = found.columns.emplace_back(IndexColumn{
        source, llvm::to_vector(llvm::seq<int64_t>(found.shape.size()))});
    while (skipBroadcast(column))
      ;
  }
  return found;
}

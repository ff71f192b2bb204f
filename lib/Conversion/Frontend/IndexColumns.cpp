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

std::optional<int64_t> IndexColumn::findCounted() const {
  // In a narrower type, the count could wrap.
  Type type = getElementTypeOrSelf(source);
  if (!type.isSignlessInteger(64) &&
      !(type.isSignlessInteger(32) &&
        llvm::product_of(getShape(source)) <= INT32_MAX))
    return std::nullopt;
  if (DenseIntElementsAttr all; matchPattern(source, m_Constant(&all)))
    return dims.size() == 1 &&
                   llvm::equal(all.getValues<APInt>(), llvm::seq(all.size()))
               ? std::optional(dims[0])
               : std::nullopt;
  auto op = source.getDefiningOp<linalg::GenericOp>();
  if (!isElementwise(op) || !op.getIndexingMapsArray().back().isIdentity())
    return std::nullopt;
  auto cast =
      op.getBody()->back().getOperand(0).getDefiningOp<arith::IndexCastOp>();
  auto index = cast ? cast.getIn().getDefiningOp<linalg::IndexOp>() : nullptr;
  if (!index || index->getBlock() != op.getBody() ||
      getShape(source)[index.getDim()] == 1)
    return std::nullopt;
  return dims[llvm::count_if(getShape(source).take_front(index.getDim()),
                             [](int64_t size) { return size != 1; })];
}

/// The tensors that lie side by side along the last dimension of `indices`, if
/// each is one column. IREE spells that with an insertion for each.
static SmallVector<Value> findSources(Value indices) {
  int64_t count = getShape(indices).back();
  if (auto concat = indices.getDefiningOp<tensor::ConcatOp>())
    return concat.getDim() == 1 && llvm::size(concat.getInputs()) == count &&
                   llvm::all_of(
                       concat.getInputs(),
                       [](Value each) { return getShape(each)[1] == 1; })
               ? SmallVector<Value>(concat.getInputs())
               : SmallVector<Value>();
  if (Value before = getReshaped(indices);
      before && getRank(before) > 0 && getShape(before).back() == count)
    indices = before;
  SmallVector<int64_t> sizes(getShape(indices)), offsets(sizes.size());
  sizes.back() = 1;
  SmallVector<Value> sources;
  for (offsets.back() = count - 1; count > 0 && offsets.back() >= 0;
       --offsets.back()) {
    auto insert = indices.getDefiningOp<tensor::InsertSliceOp>();
    if (!insert || insert.getStaticOffsets() != ArrayRef(offsets) ||
        insert.getStaticSizes() != ArrayRef(sizes) || !insert.hasUnitStride())
      return {};
    sources.insert(sources.begin(), insert.getSource());
    indices = insert.getDest();
  }
  return sources;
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
  if (getRank(indices) != 2)
    return std::nullopt;
  IndexColumns found;
  for (Value source : findSources(indices)) {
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
  return found.columns.empty() ? std::nullopt : std::optional(found);
}

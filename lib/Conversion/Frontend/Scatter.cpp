//===- Scatter.cpp - Importing scatters and gathers -----------------------===//

#include "Builder/Arrangement.h"
#include "Builder/Scalars.h"
#include "Conversion/Frontend/Import.h"
#include "Conversion/Frontend/IndexColumns.h"
#include "Conversion/Frontend/Sorting.h"
#include "Dialect/TensorCore/IR/TensorCore.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::frontend;

/// An array has fewer than 2^40 elements.
static constexpr unsigned kMaxPlaceBits = 40;

namespace {
/// How a scatter or a gather pairs a batch of slices with parts of a whole. A
/// slice's dimensions are the last ones of the whole.
struct Indexing {
  static FailureOr<Indexing> read(const FrontendOp &op, Value slices,
                                  Value whole);

  /// The index arrays and the mask, for `loops` loops that start with those of
  /// the batch.
  SmallVector<ElementInput> getInputs(unsigned loops) const;

  /// Emits the index along `dim` of the whole at which a slice starts. The
  /// `elements` are those of `getInputs`.
  Int emitStart(ImplicitLocOpBuilder &b, ValueRange elements,
                int64_t dim) const;

  Int emitMask(ImplicitLocOpBuilder &b, ValueRange elements) const {
    return mask ? Int(b, elements[dims.size()]) != 0 : Int(b, 1, /*bits=*/1);
  }

  /// The dimension of the slices that runs along `dim` of the whole, if any.
  std::optional<int64_t> getSliceDim(int64_t dim) const {
    return dim + shift >= batchRank ? std::optional(dim + shift) : std::nullopt;
  }

  Value indices, mask;
  /// The dimension of the whole that each index of a slice is for.
  SmallVector<int64_t> dims;
  int64_t batchRank, shift;
  /// The index for each of `dims`, if they are not taken from `indices`.
  SmallVector<ElementInput> columns = {};
};
} // namespace

FailureOr<Indexing> Indexing::read(const FrontendOp &op, Value slices,
                                   Value whole) {
  Indexing found{op.inputs[1], op.inputs.size() > 2 ? op.inputs[2] : Value(),
                 llvm::to_vector(op.getDimensionMap()), 0,
                 getRank(slices) - getRank(whole)};
  int64_t depth = llvm::size(found.dims), rank = getRank(found.indices);
  // IREE has any number of batch dimensions, and may leave out the indices'
  // last one. torch-mlir has one, and its slices may extend along indexed
  // dimensions.
  found.batchRank = found.shift + depth;
  if (isFromTorch(op.op) ||
      (rank != found.batchRank + 1 && (rank != found.batchRank || depth != 1)))
    found.batchRank = rank - 1;

  bool fits = found.batchRank >= std::max<int64_t>(0, found.shift) &&
              found.batchRank <= getRank(slices) &&
              getElementTypeOrSelf(slices) == getElementTypeOrSelf(whole) &&
              getElementTypeOrSelf(found.indices).isIntOrIndex();
  SmallVector<int64_t> batch(getShape(slices).take_front(found.batchRank));
  fits =
      fits && (!found.mask ||
               (getElementTypeOrSelf(found.mask).isSignlessInteger() &&
                succeeded(verifyCompatibleShape(getShape(found.mask), batch))));
  if (rank > found.batchRank)
    batch.push_back(depth);
  int64_t indexed = 0;
  for (int64_t dim : llvm::seq(getRank(whole))) {
    indexed += llvm::is_contained(found.dims, dim);
    fits &= llvm::is_contained(found.dims, dim) || found.getSliceDim(dim);
  }
  if (!fits || indexed != depth ||
      failed(verifyCompatibleShape(getShape(found.indices), batch)))
    return emitNeeds(op) << "indices, slices and a dimension_map that fit "
                         << whole.getType();
  return found;
}

SmallVector<ElementInput> Indexing::getInputs(unsigned loops) const {
  if (!columns.empty())
    return columns;
  MLIRContext *context = indices.getContext();
  AffineMap batch = AffineMap::getMultiDimIdentityMap(loops, context)
                        .getSliceMap(0, batchRank);
  SmallVector<ElementInput> inputs;
  for (size_t index : llvm::seq(dims.size()))
    inputs.emplace_back(
        indices,
        getRank(indices) == batchRank
            ? batch
            : batch.insertResult(getAffineConstantExpr(int64_t(index), context),
                                 batchRank));
  if (mask)
    inputs.emplace_back(mask, batch);
  return inputs;
}

Int Indexing::emitStart(ImplicitLocOpBuilder &b, ValueRange elements,
                        int64_t dim) const {
  if (!llvm::is_contained(dims, dim))
    return {b, 0, 64};
  Value index = elements[llvm::find(dims, dim) - dims.begin()];
  Type type = index.getType();
  if (type.isInteger())
    index =
        emitBitcast(b, index, b.getIntegerType(type.getIntOrFloatBitWidth()));
  return type.isUnsignedInteger() ? Int(b, index).cast(64)
                                  : Int::fromSigned(b, index);
}

LogicalResult frontend::importGather(ImplicitLocOpBuilder &b,
                                     const FrontendOp &op) {
  if (op.inputs.size() < 2 || op.inputs.size() > 3 || op.outputs.size() != 1)
    return emitNeeds(op) << "a source, indices, perhaps a mask, and one outs";
  Value source = op.inputs[0], output = op.outputs[0];
  FailureOr<Indexing> indexing = Indexing::read(op, output, source);
  if (failed(indexing))
    return failure();
  auto body = [&](ImplicitLocOpBuilder &b, ValueRange elements) {
    SmallVector<Value> at;
    for (int64_t dim : llvm::seq(getRank(source))) {
      Int index = indexing->emitStart(b, elements, dim);
      if (std::optional<int64_t> own = indexing->getSliceDim(dim))
        index = index + getLoopIndex(b, *own);
      at.push_back(index.toIndex());
    }
    return b.createOrFold<arith::SelectOp>(indexing->emitMask(b, elements),
                                           readElement(b, source, at),
                                           elements.back());
  };
  AffineMap all = b.getMultiDimIdentityMap(getRank(output));
  replaceWithCasts(
      b, op.op,
      getOutput(buildGeneric(b, indexing->getInputs(getRank(output)),
                             {output, all}, body)));
  return success();
}

/// Computes the places of `tc_simt.scatter`, for `dims` of `whole`.
static Value buildPlaces(ImplicitLocOpBuilder &b, const Indexing &indexing,
                         Value updates, Value whole,
                         ArrayRef<int64_t> batchDims, ArrayRef<int64_t> dims,
                         unsigned bits) {
  SmallVector<OpFoldResult> sizes = getSizes(b, updates),
                            limits = getSizes(b, whole);
  auto body = [&](ImplicitLocOpBuilder &b, ValueRange elements) -> Value {
    auto getIndex = [&](int64_t dim) {
      Int start = indexing.emitStart(b, elements, dim);
      std::optional<int64_t> own = indexing.getSliceDim(dim);
      return own ? start + getLoopIndex(b, llvm::find(batchDims, *own) -
                                               batchDims.begin())
                 : start;
    };
    return simt::emitPlace(b, dims, limits, getIndex,
                           indexing.emitMask(b, elements))
        .cast(bits);
  };
  Value empty = tensor::EmptyOp::create(
      b,
      llvm::map_to_vector(batchDims, [&](int64_t dim) { return sizes[dim]; }),
      b.getIntegerType(bits));
  return getOutput(
      buildGeneric(b, indexing.getInputs(batchDims.size()),
                   {empty, b.getMultiDimIdentityMap(batchDims.size())}, body));
}

/// The columns of the indices, if the scatter has an index for each dimension
/// of `whole` and updates single elements.
static std::optional<IndexColumns>
findElementIndices(const Indexing &indexing, Value updates, Value whole) {
  std::optional<IndexColumns> found = IndexColumns::find(indexing.indices);
  if (!found || indexing.mask || indexing.batchRank != 1 ||
      !llvm::equal(indexing.dims, llvm::seq(getRank(whole))) ||
      found->columns.size() != indexing.dims.size() ||
      getShape(updates)[0] != llvm::product_of(found->shape) ||
      llvm::any_of(getShape(updates).drop_front(),
                   [](int64_t size) { return size != 1; }))
    return std::nullopt;
  return found;
}

/// The map to a column's source, where `getLoop` gives the loop of each
/// dimension of `IndexColumns::shape`.
static AffineMap mapColumn(ImplicitLocOpBuilder &b, const IndexColumn &column,
                           unsigned loops,
                           function_ref<int64_t(int64_t)> getLoop) {
  const int64_t *next = column.dims.begin();
  auto indices =
      llvm::map_to_vector(getShape(column.source), [&](int64_t size) {
        return size == 1 ? b.getAffineConstantExpr(0)
                         : b.getAffineDimExpr(getLoop(*next++));
      });
  return AffineMap::get(loops, 0, indices, b.getContext());
}

/// Rewrites a scatter of one element into each row of a constant as an
/// elementwise op, which can fuse. The gradient of taking each row's label is
/// such a scatter.
static LogicalResult selectLabels(ImplicitLocOpBuilder &b, const FrontendOp &op,
                                  const Indexing &indexing) {
  Value updates = op.inputs[0], whole = op.outputs[0];
  std::optional<IndexColumns> found =
      findElementIndices(indexing, updates, whole);
  if (!found ||
      !(matchPattern(whole, m_Constant()) ||
        whole.getDefiningOp<linalg::FillOp>()) ||
      getShape(whole).drop_back() != ArrayRef(found->shape))
    return failure();
  for (auto [dim, column] : llvm::enumerate(llvm::drop_end(found->columns)))
    if (column.findCounted() != int64_t(dim))
      return failure();

  int64_t rank = getRank(whole);
  AffineMap all = b.getMultiDimIdentityMap(rank);
  const IndexColumn &labels = found->columns.back();
  Indexing last{{}, {}, {rank - 1}, 0, 0};
  auto body = [&](ImplicitLocOpBuilder &b, ValueRange elements) -> Value {
    return arith::SelectOp::create(
        b, last.emitStart(b, elements, rank - 1) == getLoopIndex(b, rank - 1),
        inlineScalars(b, *op.body, elements.slice(1, 2))[0], elements[2]);
  };
  SmallVector<ElementInput> inputs{
      {labels.source,
       mapColumn(b, labels, rank, [](int64_t dim) { return dim; })},
      {reshapeTo(b, updates,
                 getAsIndexOpFoldResult(b.getContext(), found->shape)),
       all.dropResult(rank - 1)},
      {whole, all}};
  Value result = makeEmptyLike(b, whole, getElementTypeOrSelf(whole));
  replaceWithCasts(b, op.op,
                   getOutput(buildGeneric(b, inputs, {result, all}, body)));
  return success();
}

/// If a scatter of single elements covers whole slices, gives `updates` their
/// shape, keeps only the indices that place them, and returns the dimensions of
/// the batch.
static std::optional<SmallVector<int64_t>>
raiseToSlices(ImplicitLocOpBuilder &b, Indexing &indexing, Value &updates,
              Value whole) {
  std::optional<IndexColumns> found =
      findElementIndices(indexing, updates, whole);
  if (!found)
    return std::nullopt;

  // A column that counts along a dimension of its own makes that a slice's.
  SmallVector<int64_t> sliceDims, dims;
  for (auto [dim, column] : llvm::enumerate(found->columns)) {
    int64_t own = column.counts() ? column.dims[0] : -1;
    if (own > (sliceDims.empty() ? -1 : sliceDims.back()) &&
        found->shape[own] <= getShape(whole)[dim] &&
        llvm::count_if(found->columns, [&](const IndexColumn &other) {
          return llvm::is_contained(other.dims, own);
        }) == 1)
      sliceDims.push_back(own);
    else
      dims.push_back(int64_t(dim));
  }
  if (sliceDims.empty() || dims.empty())
    return std::nullopt;

  auto batchDims = llvm::filter_to_vector(
      llvm::seq<int64_t>(found->shape.size()),
      [&](int64_t dim) { return !llvm::is_contained(sliceDims, dim); });
  indexing = {{}, {}, dims, llvm::size(batchDims), /*shift=*/-getRank(whole)};
  for (int64_t dim : dims) {
    const IndexColumn &column = found->columns[dim];
    indexing.columns.emplace_back(
        column.source, mapColumn(b, column, batchDims.size(), [&](int64_t own) {
          return llvm::find(batchDims, own) - batchDims.begin();
        }));
  }
  updates = reshapeTo(b, updates,
                      getAsIndexOpFoldResult(b.getContext(), found->shape));
  return batchDims;
}

LogicalResult frontend::importScatter(ImplicitLocOpBuilder &b,
                                      const FrontendOp &op) {
  if (op.inputs.size() < 2 || op.inputs.size() > 3 || op.outputs.size() != 1)
    return emitNeeds(op) << "updates, indices, perhaps a mask, and one outs";
  Value updates = op.inputs[0], whole = op.outputs[0];
  Type type = getElementTypeOrSelf(whole);
  FailureOr<Indexing> indexing = Indexing::read(op, updates, whole);
  if (failed(indexing) || failed(verifyBody(op, {type, type}, type)))
    return failure();
  if (succeeded(selectLabels(b, op, *indexing)))
    return success();

  SmallVector<int64_t> batchDims =
      raiseToSlices(b, *indexing, updates, whole)
          .value_or(llvm::to_vector(llvm::seq(indexing->batchRank)));
  // Slices that extend along an indexed dimension could overlap in part. With
  // that dimension in the batch, any two are disjoint or have the same place.
  SmallVector<int64_t> dims(indexing->dims);
  llvm::sort(dims);
  uint64_t count = 1;
  for (int64_t dim : dims) {
    if (std::optional<int64_t> own = indexing->getSliceDim(dim))
      batchDims.push_back(*own);
    count = llvm::SaturatingMultiply<uint64_t>(count, getShape(whole)[dim]);
  }
  // These bits tell all places and -1 apart. A dynamic size counts as 2^63.
  auto bits = unsigned(llvm::bit_width(count | 1));
  Value places = buildPlaces(b, *indexing, updates, whole, batchDims, dims,
                             bits < 32 ? 32 : 64);

  Value order;
  bool isSingle = llvm::all_of(getShape(places).take_front(indexing->batchRank),
                               [](int64_t size) { return size == 1; });
  // torch-mlir calls indices unique wherever PyTorch lets repeated ones race.
  bool isUnique = !isFromTorch(op.op) && op.getInteger("unique_indices", 1);
  if (!isUnique && !isSingle) {
    SmallVector<Group> groups{Group(batchDims.begin(), batchDims.end())};
    for (unsigned dim : llvm::seq<unsigned>(getRank(updates)))
      if (!llvm::is_contained(batchDims, dim))
        groups.push_back({dim});
    updates = Arrangement(b.getMultiDimIdentityMap(getRank(updates)), groups)
                  .apply(b, updates);
    batchDims = {0};
    OpFoldResult length = getSizes(b, updates)[0];
    SmallVector<Value> sorted = buildSort(
        b, reshapeTo(b, places, {b.getIndexAttr(1), length}),
        Ordering::ascending(std::min(bits, kMaxPlaceBits)), b.getI32Type());
    places = reshapeTo(b, sorted[0], length);
    order = reshapeTo(b, sorted[1], length);
  }
  auto scatter = simt::ScatterOp::create(b, whole.getType(), updates, places,
                                         order, whole, batchDims, dims);
  simt::buildBody(scatter, {type, type},
                  [&](ImplicitLocOpBuilder &b, ValueRange elements) {
                    return inlineScalars(b, *op.body, elements);
                  });
  replaceWithCasts(b, op.op, scatter.getResults());
  return success();
}

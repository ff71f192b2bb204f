//===- Sort.cpp - Importing sorts and top-k -------------------------------===//

#include "Builder/Arrangement.h"
#include "Builder/Scalars.h"
#include "Conversion/Frontend/Import.h"
#include "Conversion/Frontend/Sorting.h"
#include "Dialect/TensorCore/IR/TensorCore.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::frontend;

static bool isIndexType(Type type) {
  return type.isSignlessInteger(32) || type.isSignlessInteger(64);
}

/// Whether each element of `array` is its own index along `dim`.
static bool isIota(Value array, int64_t dim) {
  auto op = array.getDefiningOp<linalg::LinalgOp>();
  if (!isElementwise(op) || !isIndexType(getElementTypeOrSelf(array)))
    return false;
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  AffineExpr loop = maps.back().getResult(dim);
  if (isCopy(op)) {
    std::optional<unsigned> own = maps[0].getResultPosition(loop);
    return own && isIota(op->getOperand(0), *own);
  }
  auto cast =
      op.getBlock()->back().getOperand(0).getDefiningOp<arith::IndexCastOp>();
  auto index = cast ? cast.getIn().getDefiningOp<linalg::IndexOp>() : nullptr;
  return index && loop.isFunctionOfDim(index.getDim());
}

/// Sorts `arrays` along `dim`, and keeps the first `count` indices of it, or
/// all if `count` is null.
static SmallVector<Value> sortAlong(ImplicitLocOpBuilder &b, ValueRange arrays,
                                    int64_t dim, const Ordering &order,
                                    OpFoldResult count) {
  auto rank = unsigned(getRank(arrays[0]));
  Group rows = llvm::to_vector<2>(llvm::seq(rank));
  rows.erase(rows.begin() + dim);
  Arrangement arrangement(b.getMultiDimIdentityMap(rank),
                          {rows, {unsigned(dim)}});
  // The columns that the sort gives are already the sorted form of an iota.
  auto iota =
      llvm::find_if(arrays, [&](Value array) { return isIota(array, dim); });
  Type indexType =
      iota == arrays.end() ? b.getI32Type() : getElementTypeOrSelf(*iota);
  auto compared = llvm::map_to_vector(order.compared, [&](unsigned index) {
    return arrangement.apply(b, arrays[index]);
  });
  SmallVector<Value> sorted =
      count ? buildTopK(b, compared, order, indexType, count)
            : buildSort(b, compared, order, indexType);

  SmallVector<OpFoldResult> sizes = getSizes(b, arrays[0]);
  if (count)
    sizes[dim] = count;
  SmallVector<Value> results;
  for (auto [index, array] : llvm::enumerate(arrays)) {
    requireSameSizes(b, arrays[0], array, rank);
    // An array that is not compared finds the columns, which come last.
    Value rows =
        sorted[llvm::find(order.compared, index) - order.compared.begin()];
    if (rows == sorted.back() && (iota == arrays.end() || array != *iota))
      rows = buildTakeAlongRows(b, arrangement.apply(b, array), rows);
    results.push_back(arrangement.undo(b, rows, sizes));
  }
  return results;
}

/// If only slices at the start of `dim` use the op's results, returns how far
/// they reach. torch-mlir writes a top-k so.
static OpFoldResult findUsedPrefix(Operation *op, int64_t dim) {
  int64_t reach = 0;
  for (Operation *user : op->getUsers()) {
    auto slice = dyn_cast<tensor::ExtractSliceOp>(user);
    if (!slice || slice.getStaticOffsets()[dim] != 0 ||
        slice.getStaticStrides()[dim] != 1 || slice.isDynamicSize(dim))
      return nullptr;
    reach = std::max(reach, slice.getStaticSize(dim));
  }
  return Builder(op).getIndexAttr(reach);
}

LogicalResult frontend::importSort(ImplicitLocOpBuilder &b,
                                   const FrontendOp &op) {
  // Newer versions of IREE sort `ins`, and the others sort `outs` in place.
  ArrayRef<Value> arrays = op.inputs.empty() ? op.outputs : op.inputs;
  if (!llvm::equal(arrays, op.outputs, [&](Value array, Value output) {
        return tensor::CastOp::areCastCompatible(array.getType(),
                                                 output.getType()) &&
               succeeded(verifyCompatibleShapes(
                   {arrays[0].getType(), array.getType(), output.getType()}));
      }))
    return emitNeeds(op) << "arrays of one shape, with outs like any ins";
  SmallVector<Type> arguments;
  for (Value array : arrays)
    arguments.append(2, getElementTypeOrSelf(array));
  FailureOr<int64_t> dim = getDimension(op, arrays[0]);
  if (failed(dim) || failed(verifyBody(op, arguments, b.getI1Type())))
    return failure();
  OpFoldResult count = findUsedPrefix(op.op, *dim);
  SmallVector<Value> sorted =
      sortAlong(b, arrays, *dim, Ordering::read(*op.body), count);
  if (count)
    replaceWithOutputs(op.op, sorted);
  else
    replaceWithCasts(b, op.op, sorted);
  return success();
}

//===----------------------------------------------------------------------===//
// Top-k
//===----------------------------------------------------------------------===//

/// Orders values by the op's comparator, and tied ones by their indices.
static Ordering orderWithIndices(const FrontendOp &op) {
  auto emit = [&op](ImplicitLocOpBuilder &b, ValueRange e) -> Value {
    Int forward(b, inlineScalars(b, *op.body, {e[0], e[2]})[0]);
    Int backward(b, inlineScalars(b, *op.body, {e[2], e[0]})[0]);
    Int earlier(
        b, arith::CmpIOp::create(b, arith::CmpIPredicate::slt, e[1], e[3]));
    return (forward == backward).select(earlier, forward);
  };
  return {{0, 1}, /*isKey=*/false, emit};
}

static bool isUniform(Value array) {
  DenseElementsAttr constant;
  return array.getDefiningOp<linalg::FillOp>() ||
         (matchPattern(array, m_Constant(&constant)) && constant.isSplat());
}

/// The values in the `outs` of a `topk` compete with its input's, of which
/// `best` has the first.
static SmallVector<Value> mergeWithOutputs(ImplicitLocOpBuilder &b,
                                           const FrontendOp &op, int64_t dim,
                                           SmallVector<Value> best) {
  if (op.outputs[0].getDefiningOp<tensor::EmptyOp>())
    return best;
  Ordering order = orderWithIndices(op);
  if (!llvm::all_of(op.outputs, isUniform)) {
    for (auto [own, old] : llvm::zip_equal(best, op.outputs))
      own = tensor::ConcatOp::create(b, dim, ValueRange{old, own});
    best = sortAlong(b, best, dim, order, /*count=*/{});
    for (Value &own : best)
      own = sliceAlong(b, own, dim, b.getIndexAttr(0),
                       getSizes(b, op.outputs[0])[dim]);
    return best;
  }
  AffineMap all = b.getMultiDimIdentityMap(getRank(best[0]));
  auto choose = [&](ImplicitLocOpBuilder &b, ValueRange e) {
    Int keeps(b, order.emit(b, e.take_front(4)));
    // A NaN is not tied with the initial value, whatever the comparator says.
    if (isa<FloatType>(e[2].getType()))
      keeps = keeps & Int(b, arith::CmpFOp::create(b, arith::CmpFPredicate::ORD,
                                                   e[2], e[2]));
    return SmallVector<Value>{arith::SelectOp::create(b, keeps, e[0], e[2]),
                              arith::SelectOp::create(b, keeps, e[1], e[3])};
  };
  return buildGeneric(b,
                      {{op.outputs[0], all},
                       {op.outputs[1], all},
                       {best[0], all},
                       {best[1], all}},
                      llvm::map_to_vector(best,
                                          [&](Value like) {
                                            return makeEmptyLike(
                                                b, like,
                                                getElementTypeOrSelf(like));
                                          }),
                      all, choose)
      .getResults();
}

static Value emitIndex(ImplicitLocOpBuilder &b, Value index, Type type) {
  return getValueOrCreateCastToIndexLike(b, b.getLoc(), type, index);
}

/// Checks an op that takes values and perhaps their indices, and gives some of
/// the values with their indices. Returns its dimension.
static FailureOr<int64_t> verifySelection(const FrontendOp &op) {
  size_t outputs = op.outputs.size();
  if (op.inputs.empty() || op.inputs.size() > outputs || outputs > 2 ||
      (outputs == 1 && op.kind != FrontendOp::TopKV2))
    return emitNeeds(op) << "values and perhaps indices, and outs for both";
  Type type = getElementTypeOrSelf(op.inputs[0]);
  FailureOr<int64_t> dim = getDimension(op, op.inputs[0]);
  if (failed(dim) || failed(verifyBody(op, {type, type},
                                       IntegerType::get(type.getContext(), 1))))
    return failure();
  std::optional<int64_t> size;
  if (op.kind != FrontendOp::ArgCompare)
    size = ShapedType::kDynamic;
  bool fits = hasShapeOf(op.outputs[0], op.inputs[0], *dim, size) &&
              (outputs == 1 ||
               getElementTypeOrSelf(op.outputs[1]).isSignlessIntOrIndex());
  for (auto [input, output] : llvm::zip(op.inputs, op.outputs))
    fits &= getElementTypeOrSelf(input) == getElementTypeOrSelf(output);
  for (ValueRange arrays : {ValueRange(op.inputs), ValueRange(op.outputs)})
    fits &= succeeded(verifyCompatibleShapes(arrays.getTypes()));
  if (!fits)
    return emitNeeds(op) << "outs that are like its ins, apart from dimension "
                         << *dim << ", and indices that are integers";
  return dim;
}

LogicalResult frontend::importTopK(ImplicitLocOpBuilder &b,
                                   const FrontendOp &op) {
  FailureOr<int64_t> dim = verifySelection(op);
  if (failed(dim))
    return failure();
  SmallVector<Value> arrays = op.inputs;
  if (arrays.size() < op.outputs.size()) {
    Type type = getElementTypeOrSelf(op.outputs[1]);
    arrays.push_back(buildTensor(b, getSizes(b, arrays[0]), type,
                                 [&](ImplicitLocOpBuilder &b, ValueRange at) {
                                   return emitIndex(b, at[*dim], type);
                                 }));
  }
  bool isFirstForm = op.kind == FrontendOp::TopK;
  Ordering order =
      isFirstForm && op.inputs.size() == 2 && !isIota(arrays[1], *dim)
          ? orderWithIndices(op)
          : Ordering::read(*op.body);
  SmallVector<Value> best =
      sortAlong(b, arrays, *dim, order, getSizes(b, op.outputs[0])[*dim]);
  replaceWithCasts(b, op.op,
                   isFirstForm ? mergeWithOutputs(b, op, *dim, best) : best);
  return success();
}

LogicalResult frontend::importArgCompare(ImplicitLocOpBuilder &b,
                                         const FrontendOp &op) {
  FailureOr<int64_t> dim = verifySelection(op);
  if (failed(dim))
    return failure();
  if (op.scalars.size() > 1 ||
      (!op.scalars.empty() && !op.scalars[0].getType().isIndex()))
    return emitNeeds(op) << "an index as its index_base";
  AffineMap all = b.getMultiDimIdentityMap(getRank(op.inputs[0]));
  auto choose = [&](ImplicitLocOpBuilder &b, ValueRange e) {
    Value best = e.take_back(2)[0], place = e.back(), index = e[1];
    if (op.inputs.size() == 1) {
      index = linalg::IndexOp::create(b, *dim);
      for (Value base : op.scalars)
        index = arith::AddIOp::create(b, index, base);
      index = emitIndex(b, index, place.getType());
    }
    Value wins = inlineScalars(b, *op.body, {e[0], best})[0];
    return SmallVector<Value>{arith::SelectOp::create(b, wins, e[0], best),
                              arith::SelectOp::create(b, wins, index, place)};
  };
  auto inputs = llvm::map_to_vector(
      op.inputs, [&](Value input) { return ElementInput(input, all); });
  replaceWithCasts(
      b, op.op,
      buildGeneric(b, inputs, op.outputs, all.dropResult(*dim), choose)
          .getResults());
  return success();
}

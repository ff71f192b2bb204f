//===- HostValues.cpp - Elements that the host can compute ----------------===//

#include "Analysis/CarriedValues.h"
#include "Builder/Linalg.h"
#include "Builder/Scalars.h"
#include "Dialect/TensorCore/Transforms/Normalize/Normalize.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::tensorcore;

using Indices = SmallVector<int64_t>;

/// Replaces a scalar op by what it folds to, and returns its first result.
static Value fold(Operation *op) {
  OpBuilder b(op);
  SmallVector<Value> results;
  if (!isScalarOp(op) || failed(b.tryFold(op, results)) || results.empty())
    return op->getResult(0);
  replaceWithOutputs(op, results);
  return results[0];
}

namespace {
/// Follows one element back through the ops that made it. Each function returns
/// null if the element depends on an array that only the device has.
class Evaluator {
public:
  explicit Evaluator(Operation *user) : b(user->getLoc(), user) {}

  Value extract(Value tensor, ValueRange indices) {
    auto at = getConstantIntValues(getAsOpFoldResult(indices));
    return at ? read(tensor, *at) : nullptr;
  }

private:
  Value read(Value tensor, const Indices &at) {
    auto type = dyn_cast<RankedTensorType>(tensor.getType());
    if (--steps < 0 || !tensor.getDefiningOp() || !type ||
        !llvm::equal(
            at, type.getShape(),
            [](int64_t index, int64_t size) {
              return 0 <= index && index < size;
            }))
      return nullptr;
    int64_t number = linearize(at, computeStrides(type.getShape()));
    if (Value earlier = known.lookup({tensor, number}))
      return earlier;
    Value element =
        llvm::TypeSwitch<Operation *, Value>(tensor.getDefiningOp())
            .Case([&](arith::ConstantOp op) { return evaluate(op, number); })
            .Case([&](tensor::FromElementsOp op) {
              return op.getOperand(number);
            })
            .Case<tensor::CastOp, tensor::CollapseShapeOp,
                  tensor::ExpandShapeOp>([&](auto op) {
              return readReshaped(op->getOperand(0), number);
            })
            .Case<tensor::ConcatOp, tensor::ExtractSliceOp,
                  tensor::InsertSliceOp, linalg::LinalgOp>(
                [&](auto op) { return evaluate(op, at); })
            .Default(Value());
    return known[{tensor, number}] = element;
  }

  Value readReshaped(Value source, int64_t number) {
    auto type = cast<ShapedType>(source.getType());
    if (!type.hasStaticShape())
      return nullptr;
    return read(source, delinearize(number, computeStrides(type.getShape())));
  }

  Value evaluate(arith::ConstantOp op, int64_t number) {
    auto dense = dyn_cast<DenseElementsAttr>(op.getValue());
    if (!dense || !dense.getElementType().isSignlessIntOrIndexOrFloat())
      return nullptr;
    return arith::ConstantOp::create(
        b, cast<TypedAttr>(dense.getValues<Attribute>()[number]));
  }

  Value evaluate(tensor::ConcatOp op, Indices at) {
    for (Value part : op.getInputs()) {
      int64_t size = cast<ShapedType>(part.getType()).getDimSize(op.getDim());
      if (ShapedType::isDynamic(size) || at[op.getDim()] < size)
        return read(part, at);
      at[op.getDim()] -= size;
    }
    return nullptr;
  }

  Value evaluate(tensor::ExtractSliceOp op, Indices at) {
    auto offsets = getConstantIntValues(op.getMixedOffsets());
    if (!offsets || !op.hasUnitStride())
      return nullptr;
    for (auto [index, offset] : llvm::zip_equal(at, *offsets))
      index += offset;
    return read(op.getSource(), at);
  }

  Value evaluate(tensor::InsertSliceOp op, const Indices &at) {
    auto offsets = getConstantIntValues(op.getMixedOffsets());
    if (!offsets || !op.hasUnitStride() || !op.getSourceType().hasStaticShape())
      return nullptr;
    Indices inner = at;
    for (auto [index, offset, size] :
         llvm::zip_equal(inner, *offsets, op.getSourceType().getShape()))
      if (index -= offset; index < 0 || index >= size)
        return read(op.getDest(), at);
    return read(op.getSource(), inner);
  }

  Value evaluate(linalg::LinalgOp op, const Indices &at) {
    if (!isElementwise(op))
      return nullptr;
    SmallVector<AffineMap> maps = op.getIndexingMapsArray();
    Indices loops =
        applyPermutationMap<int64_t>(inversePermutation(maps.back()), at);
    IRMapping values;
    for (OpOperand *input : op.getDpsInputOperands()) {
      AffineMap map = op.getMatchingIndexingMap(input);
      if (!map.isProjectedPermutation(/*allowZeroInResults=*/true))
        return nullptr;
      Value element = op.isScalar(input)
                          ? input->get()
                          : read(input->get(), map.compose(loops));
      if (!element)
        return nullptr;
      values.map(op.getMatchingBlockArgument(input), element);
    }
    for (Operation &inner : op.getBlock()->without_terminator()) {
      Value result;
      if (auto index = dyn_cast<linalg::IndexOp>(inner))
        result = arith::ConstantIndexOp::create(b, loops[index.getDim()]);
      else if (auto load = dyn_cast<tensor::ExtractOp>(inner))
        result =
            extract(load.getTensor(),
                    llvm::map_to_vector(load.getIndices(), [&](Value each) {
                      return values.lookupOrDefault(each);
                    }));
      else if (isHostArithmetic(&inner) && inner.getNumResults() == 1)
        result = fold(b.clone(inner, values));
      if (!result)
        return nullptr;
      values.map(inner.getResult(0), result);
    }
    return values.lookupOrDefault(op.getBlock()->back().getOperand(0));
  }

  ImplicitLocOpBuilder b;
  DenseMap<std::pair<Value, int64_t>, Value> known;
  /// An element that takes more steps than this is left to the device.
  int64_t steps = 512;
};
} // namespace

void tensorcore::evaluateOnHost(func::FuncOp function) {
  for (Operation *op : listHostOps(function)) {
    ImplicitLocOpBuilder b(op->getLoc(), op);
    if (auto extract = dyn_cast<tensor::ExtractOp>(op)) {
      if (Value element =
              Evaluator(op).extract(extract.getTensor(), extract.getIndices()))
        replaceWithOutputs(op, element);
    } else if (auto size = dyn_cast<tensor::DimOp>(op)) {
      auto type = dyn_cast<RankedTensorType>(size.getSource().getType());
      auto dim = uint64_t(size.getConstantIndex().value_or(-1));
      if (type && dim < uint64_t(type.getRank()) && !type.isDynamicDim(dim))
        replaceWithOutputs(
            op, Value(arith::ConstantIndexOp::create(b, type.getDimSize(dim))));
    } else if (op->getNumResults() > 0 && !isa<arith::ConstantOp>(op)) {
      // The host has no `math` ops, so one on constants must not remain.
      fold(op);
    }
  }
}

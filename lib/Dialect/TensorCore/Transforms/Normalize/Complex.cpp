//===- Complex.cpp - Complex values as pairs of real ones -----------------===//
//
// Inside a function, a complex tensor is two real ones. Its arguments and
// results keep their layout in memory, as tensors with a last dimension of 2.
//
//===----------------------------------------------------------------------===//

#include "Analysis/CarriedValues.h"
#include "Builder/ArrayTypes.h"
#include "Builder/Linalg.h"
#include "Builder/Scalars.h"
#include "Builder/SourceOps.h"
#include "Dialect/Simt/IR/Simt.h"
#include "Dialect/TensorCore/IR/TensorCore.h"
#include "Dialect/TensorCore/Transforms/Normalize/Normalize.h"
#include "mlir/Conversion/ComplexToStandard/ComplexToStandard.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/Transforms/DialectConversion.h"

using namespace mlir;
using namespace mlir::tensorcore;

using Parts = std::array<Value, 2>;

static bool isComplex(Type type) {
  return isa<ComplexType>(type) ||
         (isa<RankedTensorType>(type) &&
          isa<ComplexType>(getElementTypeOrSelf(type)));
}

static bool usesComplex(Operation *op) {
  return llvm::any_of(op->getOperandTypes(), isComplex) ||
         llvm::any_of(op->getResultTypes(), isComplex);
}

static Type getPartType(Type type) {
  Type real = cast<ComplexType>(getElementTypeOrSelf(type)).getElementType();
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor ? tensor.clone(real) : real;
}

/// The type of a complex tensor's memory, in which the parts alternate.
static RankedTensorType getPairsType(Type type) {
  auto part = cast<RankedTensorType>(getPartType(type));
  return RankedTensorType::Builder(part).insertDim(2, part.getRank());
}

static Parts separate(ImplicitLocOpBuilder &b, Value pairs) {
  int64_t last = getRank(pairs) - 1;
  SmallVector<ReassociationIndices> groups;
  for (int64_t dim : llvm::seq(last))
    groups.push_back({dim});
  if (last > 0)
    groups.back().push_back(last);
  auto take = [&](int64_t index) {
    return reshape(
        b, sliceAlong(b, pairs, last, b.getIndexAttr(index), b.getIndexAttr(1)),
        groups);
  };
  return {take(0), take(1)};
}

static Value interleave(ImplicitLocOpBuilder &b, Parts parts) {
  SmallVector<OpFoldResult> sizes = getSizes(b, parts[0]);
  unsigned last = sizes.size();
  sizes.push_back(b.getIndexAttr(2));
  AffineMap all = b.getMultiDimIdentityMap(last + 1),
            each = all.dropResult(last);
  return getOutput(buildGeneric(
      b, {{parts[0], each}, {parts[1], each}},
      {tensor::EmptyOp::create(b, sizes, getElementTypeOrSelf(parts[0])), all},
      [&](ImplicitLocOpBuilder &b, ValueRange e) -> Value {
        return arith::SelectOp::create(b, getLoopIndex(b, last) == 0, e[0],
                                       e[1]);
      }));
}

/// Whether `op` adds the products of its two inputs to its output.
static bool isSumOfProducts(linalg::LinalgOp op) {
  Block &body = *op.getBlock();
  if (op.getNumDpsInputs() != 2 || op.getNumDpsInits() != 1 ||
      op.getNumReductionLoops() == 0 || body.getOperations().size() != 3)
    return false;
  auto takes = [](Operation *inner, Value x, Value y) {
    return std::is_permutation(inner->operand_begin(), inner->operand_end(),
                               Parts{x, y}.begin());
  };
  auto product = dyn_cast<complex::MulOp>(body.front());
  auto sum = body.back().getOperand(0).getDefiningOp<complex::AddOp>();
  return product && sum &&
         takes(product, body.getArgument(0), body.getArgument(1)) &&
         takes(sum, product, body.getArgument(2));
}

namespace {
/// Visits the ops in order, and builds their real forms beside them.
class Splitter {
public:
  explicit Splitter(func::FuncOp function)
      : function(function), b(function.getLoc(), function.getContext()) {}

  LogicalResult run();

  DenseSet<Operation *> contractions;

private:
  LogicalResult visit(Operation *op);
  LogicalResult splitArguments();
  LogicalResult splitResults(func::ReturnOp op);
  LogicalResult splitConstant(arith::ConstantOp op);
  void splitContraction(linalg::LinalgOp op);
  void cloneForEachPart(Operation *op);
  void doubleValues(Operation *op);

  func::FuncOp function;
  ImplicitLocOpBuilder b;
  DenseMap<Value, Parts> parts;
  SmallVector<Operation *> replaced;
};
} // namespace

static LogicalResult checkPassable(Location loc, Type type) {
  if (isa<TensorType>(type) && getArrayElementType(getElementTypeOrSelf(type)))
    return success();
  return emitError(loc, "a function cannot take or return ")
         << type << "; complex numbers are f32 or f64, in a tensor";
}

LogicalResult Splitter::splitArguments() {
  b.setInsertionPointToStart(&function.front());
  for (BlockArgument argument : function.getArguments()) {
    Type type = argument.getType();
    if (!isComplex(type))
      continue;
    if (failed(checkPassable(argument.getLoc(), type)))
      return failure();
    function.setArgAttr(argument.getArgNumber(),
                        TensorCoreDialect::kElementTypeName,
                        TypeAttr::get(getElementTypeOrSelf(type)));
    auto standIn = UnrealizedConversionCastOp::create(b, type, ValueRange());
    replaced.push_back(standIn);
    argument.replaceAllUsesWith(standIn.getResult(0));
    argument.setType(getPairsType(type));
    parts[standIn.getResult(0)] = separate(b, argument);
  }
  return success();
}

LogicalResult Splitter::splitResults(func::ReturnOp op) {
  for (OpOperand &result : op->getOpOperands()) {
    Type type = result.get().getType();
    if (!isComplex(type))
      continue;
    if (failed(checkPassable(op.getLoc(), type)))
      return failure();
    function.setResultAttr(result.getOperandNumber(),
                           TensorCoreDialect::kElementTypeName,
                           TypeAttr::get(getElementTypeOrSelf(type)));
    result.set(interleave(b, parts.at(result.get())));
  }
  return success();
}

LogicalResult Splitter::splitConstant(arith::ConstantOp op) {
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(op.getValue())) {
    parts[op] =
        separate(b, arith::ConstantOp::create(b, DenseResourceElementsAttr::get(
                                                     getPairsType(op.getType()),
                                                     resource.getRawHandle())));
    return success();
  }
  auto dense = dyn_cast<DenseElementsAttr>(op.getValue());
  auto type = cast<ShapedType>(getPartType(op.getType()));
  if (!dense || !isa<FloatType>(type.getElementType()))
    return emitRefusal(op) << "for " << op.getType();
  std::array<SmallVector<APFloat>, 2> numbers;
  for (const std::complex<APFloat> &each :
       dense.getValues<std::complex<APFloat>>()) {
    numbers[0].push_back(each.real());
    numbers[1].push_back(each.imag());
    if (dense.isSplat())
      break;
  }
  for (auto [part, values] : llvm::zip_equal(parts[op], numbers))
    part = arith::ConstantOp::create(b, DenseElementsAttr::get(type, values));
  return success();
}

/// Builds four real sums of products, which can run on tensor cores.
void Splitter::splitContraction(linalg::LinalgOp op) {
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  auto add = [&](Value sum, Value x, Value y) {
    return getOutput(
        buildGeneric(b, {{x, maps[0]}, {y, maps[1]}}, {sum, maps[2]},
                     [](ImplicitLocOpBuilder &b, ValueRange e) {
                       return emitAdd(b, e[2], emitMultiply(b, e[0], e[1]));
                     }));
  };
  Parts x = parts.at(op->getOperand(0)), y = parts.at(op->getOperand(1)),
        sum = parts.at(op->getOperand(2));
  Value negated = getOutput(
      buildMap(b, y[1], makeEmptyLike(b, y[1], getElementTypeOrSelf(y[1])),
               [](ImplicitLocOpBuilder &b, ValueRange e) -> Value {
                 return arith::NegFOp::create(b, e[0]);
               }));
  parts[op->getResult(0)] = {add(add(sum[0], x[0], y[0]), x[1], negated),
                             add(add(sum[1], x[0], y[1]), x[1], y[0])};
}

/// Splits an op that only moves elements.
void Splitter::cloneForEachPart(Operation *op) {
  Value result = op->getResult(0);
  for (size_t index : {0, 1}) {
    Operation *copy = b.clone(*op);
    for (OpOperand &operand : copy->getOpOperands())
      if (isComplex(operand.get().getType()))
        operand.set(parts.at(operand.get())[index]);
    if (!isComplex(result.getType()))
      return result.replaceAllUsesWith(copy->getResult(0));
    copy->getResult(0).setType(getPartType(result.getType()));
    parts[result][index] = copy->getResult(0);
  }
}

/// Rebuilds an op with two operands, results or block arguments in the place of
/// each complex one. The new op takes over the regions.
void Splitter::doubleValues(Operation *op) {
  auto count = [](Value value) { return isComplex(value.getType()) ? 2 : 1; };
  OperationState state(op->getLoc(), op->getName(), {}, {}, op->getAttrs());
  for (Value operand : op->getOperands())
    state.addOperands(count(operand) == 2 ? ValueRange(parts.at(operand))
                                          : ValueRange(operand));
  for (Value result : op->getResults())
    state.types.append(count(result), count(result) == 2
                                          ? getPartType(result.getType())
                                          : result.getType());
  constexpr StringLiteral kSegments = "operandSegmentSizes";
  if (auto segments = op->getAttrOfType<DenseI32ArrayAttr>(kSegments)) {
    SmallVector<int32_t> sizes(segments.asArrayRef());
    auto next = op->operand_begin();
    for (int32_t &size : sizes)
      for (int32_t left = std::exchange(size, 0); left > 0; --left)
        size += count(*next++);
    state.attributes.set(kSegments, b.getDenseI32ArrayAttr(sizes));
  }
  if (auto generic = dyn_cast<linalg::GenericOp>(op)) {
    SmallVector<AffineMap> maps;
    for (OpOperand &operand : op->getOpOperands())
      maps.append(count(operand.get()),
                  generic.getMatchingIndexingMap(&operand));
    state.attributes.set(generic.getIndexingMapsAttrName(),
                         b.getAffineMapArrayAttr(maps));
  }
  for (Region &region : op->getRegions()) {
    for (BlockArgument old : llvm::to_vector(region.getArguments()))
      if (isComplex(old.getType()))
        for (size_t index : {0, 1})
          parts[old][index] = region.insertArgument(
              old.getArgNumber(), getPartType(old.getType()), old.getLoc());
    state.addRegion()->takeBody(region);
  }
  auto next = b.create(state)->result_begin();
  for (Value result : op->getResults())
    if (isComplex(result.getType()))
      parts[result] = {*next++, *next++};
    else
      result.replaceAllUsesWith(*next++);
}

LogicalResult Splitter::visit(Operation *op) {
  b.setLoc(op->getLoc());
  b.setInsertionPoint(op);
  if (auto results = dyn_cast<func::ReturnOp>(op))
    return splitResults(results);
  replaced.push_back(op);
  if (auto constant = dyn_cast<arith::ConstantOp>(op))
    return splitConstant(constant);
  if (auto constant = dyn_cast<complex::ConstantOp>(op)) {
    for (auto [part, value] : llvm::zip(parts[constant], constant.getValue()))
      part = arith::ConstantOp::create(b, cast<TypedAttr>(value));
  } else if (auto create = dyn_cast<complex::CreateOp>(op)) {
    parts[create] = {create.getReal(), create.getImaginary()};
  } else if (isa<complex::ReOp, complex::ImOp>(op)) {
    op->getResult(0).replaceAllUsesWith(
        parts.at(op->getOperand(0))[isa<complex::ImOp>(op)]);
  } else if (contractions.contains(op)) {
    splitContraction(cast<linalg::LinalgOp>(op));
  } else if (isa<arith::SelectOp, tensor::CastOp, tensor::CollapseShapeOp,
                 tensor::ConcatOp, tensor::DimOp, tensor::EmptyOp,
                 tensor::ExpandShapeOp, tensor::ExtractOp,
                 tensor::ExtractSliceOp, tensor::GatherOp,
                 tensor::InsertSliceOp>(op)) {
    cloneForEachPart(op);
  } else if (isa<linalg::GenericOp>(op) || isControlFlow(op) ||
             simt::isArrayOp(op) || op->hasTrait<OpTrait::IsTerminator>()) {
    doubleValues(op);
  } else {
    return emitRefusal(op) << "for complex numbers";
  }
  return success();
}

LogicalResult Splitter::run() {
  SmallVector<Operation *> ops;
  function.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (usesComplex(op))
      ops.push_back(op);
    return contractions.contains(op) ? WalkResult::skip()
                                     : WalkResult::advance();
  });
  if (failed(splitArguments()) ||
      !llvm::all_of(ops, [&](Operation *op) { return succeeded(visit(op)); }))
    return failure();
  for (Operation *op : llvm::reverse(replaced))
    op->erase();
  function.walk([](Block *block) {
    block->eraseArguments(
        [](BlockArgument argument) { return isComplex(argument.getType()); });
  });
  function.setType(
      b.getFunctionType(function.front().getArgumentTypes(),
                        function.front().back().getOperandTypes()));
  return success();
}

LogicalResult tensorcore::splitComplexValues(func::FuncOp function) {
  SmallVector<Operation *> ops;
  function.walk([&](Operation *op) {
    if (usesComplex(op))
      ops.push_back(op);
  });
  if (ops.empty() && llvm::none_of(function.getArgumentTypes(), isComplex))
    return success();

  Splitter splitter(function);
  for (Operation *op : ops) {
    auto structured = dyn_cast<linalg::LinalgOp>(op);
    if (auto pad = dyn_cast<tensor::PadOp>(op))
      decomposePad(pad);
    else if (structured && structured.hasPureTensorSemantics() &&
             isSumOfProducts(structured))
      splitter.contractions.insert(op);
    else if (structured)
      generalize(structured);
  }

  // MLIR's patterns leave only the ops that take a number apart, or make one.
  MLIRContext *context = function.getContext();
  RewritePatternSet patterns(context);
  populateComplexToStandardConversionPatterns(patterns);
  ConversionTarget target(*context);
  target.addLegalDialect<arith::ArithDialect, math::MathDialect>();
  target.addLegalOp<complex::CreateOp, complex::ImOp, complex::ReOp>();
  return success(succeeded(applyPartialConversion(function, target,
                                                  std::move(patterns))) &&
                 succeeded(splitter.run()));
}

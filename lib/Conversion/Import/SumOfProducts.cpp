//===- SumOfProducts.cpp - What contractions and convolutions share -------===//

#include "Conversion/Import/SumOfProducts.h"
#include "Builder/Scalars.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::raising;

Type Operand::getType() const {
  Type type = getElementTypeOrSelf(array);
  return isUnsigned && type.isInteger()
             ? IntegerType::get(type.getContext(), type.getIntOrFloatBitWidth(),
                                IntegerType::Unsigned)
             : type;
}

/// Looks through exact widenings of `scalar`. Behind a zero extension, only
/// other zero extensions preserve the value.
static Value skipWidenings(Value scalar, bool &isUnsigned) {
  while (Operation *op = scalar.getDefiningOp()) {
    if (!isa<arith::ExtFOp, arith::ExtUIOp>(op) &&
        (isUnsigned || !isa<arith::ExtSIOp>(op)) &&
        !(isUnsigned && isa<UnrealizedConversionCastOp>(op) && isScalarOp(op)))
      break;
    isUnsigned |= isa<arith::ExtUIOp>(op);
    scalar = op->getOperand(0);
  }
  return scalar;
}

std::optional<SumOfProducts> SumOfProducts::match(linalg::LinalgOp op) {
  if (op.getNumDpsInputs() != 2 || op.getNumDpsInits() != 1 ||
      op.getNumReductionLoops() == 0 ||
      !llvm::all_of(op->getOperandTypes(), llvm::IsaPred<ShapedType>) ||
      !(op.hasPureTensorSemantics() || op.hasPureBufferSemantics()))
    return std::nullopt;
  Block &body = *op.getBlock();
  Value old = body.getArguments().back();
  Operation *add = body.back().getOperand(0).getDefiningOp();
  if (!isa_and_present<arith::AddFOp, arith::AddIOp>(add) ||
      !llvm::is_contained(add->getOperands(), old) ||
      !llvm::all_of(
          body, [](Operation &inner) { return isMemoryEffectFree(&inner); }))
    return std::nullopt;
  Operation *product =
      add->getOperand(add->getOperand(0) == old).getDefiningOp();
  if (!isa_and_present<arith::MulFOp, arith::MulIOp>(product))
    return std::nullopt;

  SumOfProducts sum{op, {}, op.getDpsInits()[0], op.getIndexingMapsArray()[2]};
  for (Value scalar : product->getOperands()) {
    bool isUnsigned = false;
    const auto *input =
        llvm::find(body.getArguments(), skipWidenings(scalar, isUnsigned));
    auto index = unsigned(input - body.args_begin());
    if (index > 1 || sum.operands[index].array)
      return std::nullopt;
    sum.operands[index] = {op->getOperand(index),
                           op.getIndexingMapsArray()[index], isUnsigned};
  }
  return sum;
}

//===----------------------------------------------------------------------===//
// Operands
//===----------------------------------------------------------------------===//

static bool isZero(Value scalar) {
  return matchPattern(scalar, m_AnyZeroFloat()) ||
         matchPattern(scalar, m_Zero());
}

static std::optional<Operand> undoPad(const Operand &operand,
                                      tensor::PadOp pad) {
  Value padding = pad.getConstantPaddingValue();
  auto before = getConstantIntValues(pad.getMixedLowPad());
  auto after = getConstantIntValues(pad.getMixedHighPad());
  if (!padding || !isZero(padding) || !before || !after ||
      !operand.before.empty() || !operand.reshapes.empty())
    return std::nullopt;
  return Operand{pad.getSource(), operand.map, operand.isUnsigned, *before,
                 *after};
}

/// Looks through an op that copies or widens its input, with any transpose or
/// broadcast.
static std::optional<Operand> undoCopy(Operand operand, linalg::LinalgOp copy) {
  Block &body = *copy.getBlock();
  if (copy.getNumDpsInputs() != 1 || !isMemoryEffectFree(copy) ||
      !isa<RankedTensorType>(copy->getOperand(0).getType()) ||
      skipWidenings(body.back().getOperand(0), operand.isUnsigned) !=
          body.getArgument(0))
    return std::nullopt;
  SmallVector<AffineMap> maps = copy.getIndexingMapsArray();
  AffineMap map = maps[0].compose(inversePermutation(maps[1]));
  operand.array = copy->getOperand(0);
  if (map.isIdentity())
    return operand;
  if (!operand.reshapes.empty() || !operand.before.empty() ||
      !map.isProjectedPermutation(/*allowZeroInResults=*/true))
    return std::nullopt;
  operand.map = map.compose(operand.map);
  return operand;
}

static std::optional<Operand> undo(Operand operand) {
  Operation *op = operand.array.getDefiningOp();
  if (auto pad = dyn_cast_if_present<tensor::PadOp>(op))
    return undoPad(operand, pad);
  if (isElementwise(op))
    return undoCopy(operand, cast<linalg::LinalgOp>(op));
  if (!isa_and_present<tensor::CollapseShapeOp, tensor::ExpandShapeOp,
                       tensor::CastOp>(op) ||
      !isa<RankedTensorType>(op->getOperand(0).getType()))
    return std::nullopt;
  operand.reshapes.push_back(op);
  operand.array = op->getOperand(0);
  return operand;
}

void SumOfProducts::lookThrough(
    function_ref<bool(const SumOfProducts &)> allows) {
  for (unsigned index : {0, 1}) {
    SumOfProducts tried = *this;
    while (std::optional<Operand> source = undo(tried.operands[index])) {
      tried.operands[index] = *source;
      if (!allows(tried) ||
          (findTypeObstacle().empty() && !tried.findTypeObstacle().empty()))
        break;
      // Looking through a reshape gains nothing by itself.
      if (source->reshapes.empty() ||
          source->getType() != operands[index].getType())
        *this = tried;
    }
  }
}

Type SumOfProducts::getCommonType() const {
  Type x = operands[0].getType(), y = operands[1].getType();
  if (areMmaCompatible(x, y) || x.isInteger())
    return nullptr;
  unsigned widths[] = {x.getIntOrFloatBitWidth(), y.getIntOrFloatBitWidth()};
  return widths[0] == widths[1]  ? Float32Type::get(x.getContext())
         : widths[0] > widths[1] ? x
                                 : y;
}

std::string SumOfProducts::findTypeObstacle() const {
  for (const Operand &operand : operands)
    if (!isOperandType(operand.getType()))
      return llvm::formatv("no tensor core multiplies {0}", operand.getType());
  Type common = getCommonType(), result = getElementTypeOrSelf(output);
  Type acc = getAccumulatorType(common ? common : operands[0].getType());
  if (!isResultType(result) ||
      result.getIntOrFloatBitWidth() > acc.getIntOrFloatBitWidth())
    return llvm::formatv("its products would be summed in {0}, not {1}", acc,
                         result);
  return "";
}

Value SumOfProducts::prepare(ImplicitLocOpBuilder &b, unsigned index) const {
  const Operand &operand = operands[index];
  Value array = operand.array;
  Type element = getCommonType() ? getCommonType() : operand.getType();
  if (element != getElementTypeOrSelf(array))
    array = getOutput(buildMap(
        b, array, allocateLike(b, array, getSizes(b, array), element),
        [&](ImplicitLocOpBuilder &b, ValueRange elements) {
          return element.isInteger() ? emitBitcast(b, elements[0], element)
                                     : convertFloat(b, elements[0], element);
        }));
  for (Operation *original : llvm::reverse(operand.reshapes)) {
    Operation *copy = b.clone(*original);
    copy->setOperand(0, array);
    array = copy->getResult(0);
    array.setType(cast<ShapedType>(array.getType()).clone(element));
  }
  return array;
}

int64_t SumOfProducts::getStaticSize(unsigned loop) const {
  linalg::LinalgOp own = op;
  SmallVector<OperandDim> dims;
  for (OpOperand &operand : own->getOpOperands())
    if (auto dim = own.getMatchingIndexingMap(&operand).getResultPosition(
            getAffineDimExpr(loop, own.getContext())))
      dims.push_back({operand.get(), *dim});
  return tensorcore::getStaticSize(dims);
}

OpFoldResult SumOfProducts::getSize(ImplicitLocOpBuilder &b,
                                    const Group &loops) const {
  // Take the sizes from the destination of a fill, not from the fill itself.
  Value sized = output;
  while (auto op = sized.getDefiningOp<linalg::LinalgOp>())
    sized = op.getDpsInits()[cast<OpResult>(sized).getResultNumber()];
  OpFoldResult product = b.getIndexAttr(1);
  for (unsigned loop : loops) {
    OpFoldResult size = b.getIndexAttr(getStaticSize(loop));
    if (ShapedType::isDynamic(getStaticSize(loop)))
      size = getSizes(
          b, sized)[*outputMap.getResultPosition(b.getAffineDimExpr(loop))];
    product = getAsOpFoldResult(b.createOrFold<arith::MulIOp>(
        getValueOrCreateConstantIndexOp(b, b.getLoc(), size),
        getValueOrCreateConstantIndexOp(b, b.getLoc(), product)));
  }
  return product;
}

//===----------------------------------------------------------------------===//
// The result
//===----------------------------------------------------------------------===//

static bool fillsWithZeros(Operation *op) {
  if (auto fill = dyn_cast_if_present<linalg::FillOp>(op))
    return isZero(fill.getInputs()[0]);
  return isElementwise(op) &&
         isZero(op->getRegion(0).front().back().getOperand(0));
}

/// Finds the op that zeroes the memref `output`. It must be the last op before
/// `user` that touches memory, other than by allocating it.
static Operation *findZeroFill(Value output, Operation *user) {
  Operation *fill = user->getPrevNode();
  while (fill && (isMemoryEffectFree(fill) || isa<memref::AllocOp>(fill)))
    fill = fill->getPrevNode();
  return fillsWithZeros(fill) && getOutput(fill) == output ? fill : nullptr;
}

static Value addTo(ImplicitLocOpBuilder &b, Value old, Value sum) {
  auto convert = [&](Value value, Type type) {
    return type.isInteger() ? convertScalarToDtype(b, b.getLoc(), value, type,
                                                   /*isUnsignedCast=*/false)
                            : convertFloat(b, value, type);
  };
  return convert(emitAdd(b, sum, convert(old, sum.getType())), old.getType());
}

void SumOfProducts::replace(ImplicitLocOpBuilder &b, ArrayRef<Group> groups,
                            function_ref<Value(Value)> build) const {
  Arrangement arrangement(outputMap, groups);
  Type result = getElementTypeOrSelf(output);
  Type acc = getAccumulatorType(getCommonType() ? getCommonType()
                                                : operands[0].getType());
  bool onTensors = isa<TensorType>(output.getType());
  Operation *fill = onTensors ? nullptr : findZeroFill(output, op);
  // Only an epilogue can narrow an integer accumulator.
  bool overwrites =
      (fill || isZero(output) || fillsWithZeros(output.getDefiningOp())) &&
      (result == acc || !result.isInteger());

  if (onTensors) {
    Value empty = tensor::EmptyOp::create(
        b,
        llvm::map_to_vector(
            groups, [&](const Group &group) { return getSize(b, group); }),
        overwrites ? result : acc);
    Value made = arrangement.undo(
        b, build(empty),
        llvm::map_to_vector(
            llvm::seq(outputMap.getNumResults()), [&](unsigned dim) {
              return getSize(b, {outputMap.getDimPosition(dim)});
            }));
    made = b.createOrFold<tensor::CastOp>(
        cast<ShapedType>(output.getType()).clone(getElementTypeOrSelf(made)),
        made);
    if (!overwrites) {
      empty = tensor::EmptyOp::create(b, getSizes(b, made), result);
      linalg::GenericOp add =
          buildMap(b, {output, made}, empty,
                   [](ImplicitLocOpBuilder &b, ValueRange elements) {
                     return addTo(b, elements[0], elements[1]);
                   });
      if (Attribute mark = op->getAttr(TensorCoreDialect::kSelectName))
        add->setDiscardableAttr(TensorCoreDialect::kSelectName, mark);
      made = b.createOrFold<tensor::CastOp>(output.getType(), getOutput(add));
    }
    op->getResult(0).replaceAllUsesWith(made);
    return eraseIfDead(op);
  }

  build(arrangement.apply(b, output));
  auto made = cast<ContractionOp>(op->getPrevNode());
  if (!overwrites) {
    Block *body = b.createBlock(&made.getEpilogue(), {}, {acc, result},
                                {b.getLoc(), b.getLoc()});
    YieldOp::create(b, addTo(b, body->getArgument(1), body->getArgument(0)));
  } else if (fill) {
    fill->erase();
  }
  op->erase();
}

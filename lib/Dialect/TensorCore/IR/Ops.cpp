//===- Ops.cpp - What contractions compute --------------------------------===//

#include "Builder/ArrayTypes.h"
#include "Builder/Linalg.h"
#include "Builder/Scalars.h"
#include "Dialect/TensorCore/IR/Convolution.h"
#include "Dialect/TensorCore/IR/Epilogue.h"
#include "Dialect/TensorCore/IR/Prologue.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::tensorcore;

#include "Dialect/TensorCore/IR/TensorCoreInterfaces.cpp.inc"

namespace mlir::tensorcore {
/// The generated code reads `operandSegmentSizes` through this overload. A
/// stored op in the generic form lacks the optional operands that later
/// releases appended.
template <size_t N>
static LogicalResult
convertFromAttribute(std::array<int32_t, N> &sizes, Attribute attr,
                     function_ref<InFlightDiagnostic()> emitError) {
  auto given = dyn_cast<DenseI32ArrayAttr>(attr);
  sizes.fill(0);
  return mlir::convertFromAttribute(
      MutableArrayRef(sizes).take_front(given ? given.size() : N), attr,
      emitError);
}
} // namespace mlir::tensorcore

#define GET_OP_CLASSES
#include "Dialect/TensorCore/IR/TensorCoreOps.cpp.inc"

std::string tensorcore::formatShape(ArrayRef<int64_t> shape) {
  auto format = [](int64_t size) {
    return ShapedType::isDynamic(size) ? "?" : std::to_string(size);
  };
  return llvm::join(llvm::map_range(shape, format), "x");
}

Type ContractionOp::getMmaType(Value operand) {
  Type own = getElementTypeOrSelf(operand);
  PrecisionAttr precision = getPrecisionAttr();
  if (!precision || precision.getMode() || precision.getPieces() > 1 ||
      areMmaCompatible(own, precision.getMultiply()))
    return own;
  return precision.getMultiply();
}

bool ContractionOp::accumulatesExactly() {
  if (!getAccumulatorType().isInteger() || getAlpha() || getBeta() ||
      getPairedB())
    return false;
  if (getScaleA() || getScaleB())
    return true;
  Region &epilogue = getEpilogue();
  if (epilogue.empty())
    return isa<FloatType>(getElementTypeOrSelf(getC()));
  return epilogue.getNumArguments() > 0 &&
         epilogue.getArgument(0).getType().isInteger(64);
}

SmallVector<Value, 2> ContractionOp::getRhsOperands() {
  if (Value paired = getPairedB())
    return {getB(), paired};
  return {getB()};
}

std::pair<Value, int64_t> ContractionOp::getBlockScales(unsigned operand) {
  Value scales = operand ? getScaleB() : getScaleA();
  if (!scales || getRank(scales) != 2)
    return {};
  if (DenseI64ArrayAttr extents = getScaleBlocksAttr())
    return {scales, extents[operand]};
  return {scales, operand ? kScaleBlockK : 1};
}

/// The map of a scale of rank 0 or 1.
static AffineMap getScaleMap(ContractionOp op, Value scale, bool ofRows) {
  int64_t rank = getRank(op.getC()), dim = rank - 1 - ofRows;
  if (std::optional<Convolution> conv = Convolution::get(op))
    dim = conv->getOrder(Convolution::Output).back();
  return AffineMap::getMultiDimIdentityMap(rank, op.getContext())
      .getSliceMap(dim, getRank(scale));
}

SmallVector<ElementInput> tensorcore::zipMaps(ValueRange arrays,
                                              ArrayAttr maps) {
  SmallVector<ElementInput> inputs;
  for (auto [index, array] : llvm::enumerate(arrays))
    inputs.emplace_back(array, cast<AffineMapAttr>(maps[index]).getValue());
  return inputs;
}

SmallVector<ElementInput> ContractionOp::getElementInputs() {
  SmallVector<ElementInput> inputs = zipMaps(getExtras(), getExtraMapsAttr());
  for (auto [index, scale] :
       llvm::enumerate(std::array{getScaleA(), getScaleB(), getScaleC()}))
    if (scale && getRank(scale) < 2)
      inputs.emplace_back(scale, getScaleMap(*this, scale, index == 0));
  return inputs;
}

/// Adds the dimensions of the destinations and of the element inputs to the
/// leading entries of `loops`, which are the result's dimensions.
static void addResult(ContractionOp op,
                      MutableArrayRef<SmallVector<OperandDim>> loops) {
  SmallVector<Value> destinations = op.getDestinations();
  destinations.pop_back_n(getScattered(op) ? 1 : 0);
  for (auto [output, destination] : llvm::enumerate(destinations)) {
    SmallVector<int64_t> block(getRank(destination), 1);
    if (ReduceOp reduce = getBlockReduce(op, output)) {
      size_t rowDims = getRowSizes(op).size();
      std::fill_n(block.end() - 1 - rowDims, rowDims, reduce.getRows());
      block.back() = int64_t(reduce.getColumns());
    }
    for (int64_t dim : llvm::seq(getRank(destination)))
      if (block[dim] == 1)
        loops[dim].push_back({destination, dim});
  }
  for (auto [array, map] : op.getElementInputs())
    for (int64_t dim : llvm::seq(getRank(array)))
      if (auto loop = dyn_cast<AffineDimExpr>(map.getResult(dim)))
        loops[loop.getPosition()].push_back({array, dim});
}

SharedSizes ContractionOp::getLoops() {
  int64_t batches = getRank(getC()) - 2;
  int64_t m = batches, n = m + 1, k = n + 1;
  SharedSizes loops(k + 1);

  auto addOperand = [&](Value operand, int64_t row, int64_t column) {
    int64_t own = getRank(operand) - 2;
    for (int64_t dim : llvm::seq(getGroups() ? 0 : own))
      if (OperandDim batch{operand, dim}; batch.getSize() != 1)
        loops[batches - own + dim].push_back(batch);
    loops[row].push_back({operand, own});
    loops[column].push_back({operand, own + 1});
  };
  getTransposeA() ? addOperand(getA(), k, m) : addOperand(getA(), m, k);
  for (Value operand : getRhsOperands())
    getTransposeB() ? addOperand(operand, n, k) : addOperand(operand, k, n);
  // A sparse operand holds only half of K, and a packed one an eighth.
  if (isSparse() || hasPackedB(*this))
    loops[k].erase(loops[k].begin() + !getSparseA());
  addResult(*this, loops);
  for (unsigned operand : {0, 1})
    if (auto [scales, extent] = getBlockScales(operand); extent == 1)
      loops[m + operand].push_back({scales, 0});
  return loops;
}

SharedSizes tensorcore::getContractionSizes(Operation *operation) {
  auto op = cast<ContractionOp>(operation);
  if (std::optional<Convolution> conv = Convolution::get(op)) {
    SharedSizes sets(conv->getRank());
    addResult(op, sets);
    sets.push_back({conv->getDim(Convolution::Image, 0),
                    conv->getDim(Convolution::Output, 0)});
    return sets;
  }
  SharedSizes sets = op.getLoops();
  if (Value groups = op.getGroups())
    sets.push_back({{op.getB(), 0}, {groups, 0}});
  return sets;
}

OperandContents tensorcore::getContractionContents(Operation *operation,
                                                   Value operand) {
  auto op = cast<ContractionOp>(operation);
  if (operand == op.getSparseA() || operand == op.getSparseB())
    return {OperandContents::SparsityMetadata};
  if (operand == op.getGroups())
    return {OperandContents::GroupSizes, {op.getA(), 0}};
  return {};
}

static bool addsDestination(ContractionOp op) {
  return op.getBeta() && !matchPattern(op.getBeta(), m_AnyZeroFloat()) &&
         !matchPattern(op.getBeta(), m_Zero());
}

bool ContractionOp::readsDestination() {
  return addsDestination(*this) ||
         (!getEpilogue().empty() &&
          !getEpilogue().getArguments().back().use_empty());
}

/// Emits `factor * term`. A factor of zero gives zero, even if the term is not
/// finite.
static Value scale(ImplicitLocOpBuilder &b, Value factor, Value term) {
  if (term.getType().isInteger())
    return emitMultiply(b, term, factor);
  Value zero = emitZero(b, term.getType());
  return b.createOrFold<arith::SelectOp>(
      b.createOrFold<arith::CmpFOp>(arith::CmpFPredicate::OEQ, factor, zero),
      zero, b.createOrFold<arith::MulFOp>(term, factor));
}

SmallVector<Value> tensorcore::inlineScalars(ImplicitLocOpBuilder &b,
                                             Block &body, ValueRange arguments,
                                             ScalarEmitter emit) {
  IRMapping values;
  values.map(body.getArguments(), arguments);
  // The yield of a front end's stand-in dialect is no registered terminator.
  for (Operation &op : llvm::drop_end(body))
    emit ? emit(b, op, values) : (void)b.clone(op, values);
  return llvm::map_to_vector(
      body.getTerminator()->getOperands(),
      [&](Value value) { return values.lookupOrDefault(value); });
}

Value tensorcore::roundAccumulator(ImplicitLocOpBuilder &b, Value accumulator,
                                   Type type) {
  if (accumulator.getType().isInteger() && isByteFloat(type))
    accumulator = arith::SIToFPOp::create(b, b.getF32Type(), accumulator);
  if (isa<FloatType>(accumulator.getType()))
    return saturateFloat(b, accumulator, type);
  return convertScalarToDtype(b, b.getLoc(), accumulator, type,
                              /*isUnsignedCast=*/false);
}

SmallVector<Value> ContractionOp::getDestinations() {
  SmallVector<Value> all{getC()};
  llvm::append_range(all, getAlso());
  return all;
}

SmallVector<Value>
tensorcore::buildEpilogueArguments(ImplicitLocOpBuilder &b, ContractionOp op,
                                   ValueRange accumulators,
                                   function_ref<Value(Value, AffineMap)> read) {
  // An exact accumulator arrives as an i32 if it fits one, or as an f64.
  Value acc = convertScalarToDtype(b, b.getLoc(), accumulators[0],
                                   op.getExactAccumulatorType(),
                                   /*isUnsignedCast=*/false);
  Value old;
  if (op.readsDestination())
    old = read(op.getC(), b.getMultiDimIdentityMap(getRank(op.getC())));
  SmallVector<ElementInput> arrays = op.getElementInputs();
  SmallVector<Value> inputs;
  for (auto [array, map] : llvm::drop_end(arrays, op.getScaleC() ? 1 : 0))
    inputs.push_back(read(array, map));

  for (Value factor : llvm::drop_begin(inputs, op.getExtras().size()))
    acc = emitMultiply(b, roundAccumulator(b, acc, b.getF32Type()), factor);
  if (op.getAlpha())
    acc = scale(b, op.getAlpha(), acc);
  if (addsDestination(op))
    acc = emitAdd(
        b, acc,
        scale(b, op.getBeta(), roundAccumulator(b, old, acc.getType())));

  inputs.truncate(op.getExtras().size());
  inputs.insert(inputs.begin(), accumulators.begin(), accumulators.end());
  inputs[0] = acc;
  inputs.push_back(old);
  return inputs;
}

SmallVector<Value>
ContractionOp::buildElements(ImplicitLocOpBuilder &b, ValueRange accumulators,
                             function_ref<Value(Value, AffineMap)> read,
                             ScalarEmitter emit) {
  SmallVector<Value> values =
      buildEpilogueArguments(b, *this, accumulators, read);
  Value last =
      getScaleC() ? std::apply(read, getElementInputs().back()) : Value();
  if (!getEpilogue().empty()) {
    values = inlineScalars(b, getEpilogue().front(), values, emit);
    if (!last)
      return values;
  }
  Value acc = values[0];
  if (last)
    acc = emitMultiply(b, roundAccumulator(b, acc, b.getF32Type()), last);
  return {roundAccumulator(b, acc, getElementTypeOrSelf(getC()))};
}

Speculation::Speculatability
tensorcore::getContractionSpeculatability(Operation *op) {
  return cast<ContractionOp>(op).hasPureTensorSemantics()
             ? Speculation::RecursivelySpeculatable
             : Speculation::NotSpeculatable;
}

/// Whether `operand` is a destination that keeps the elements that its op does
/// not write.
static bool isScattered(OpOperand &operand) {
  auto op = dyn_cast<ContractionOp>(operand.getOwner());
  return op && getScattered(op) &&
         &operand == op.getDpsInitOperand(int64_t(op.getAlso().size()));
}

bool tensorcore::readsOperand(OpOperand &operand) {
  if (!cast<DestinationStyleOpInterface>(operand.getOwner())
           .isDpsInit(&operand))
    return true;
  auto op = dyn_cast<ContractionOp>(operand.getOwner());
  return op && (&operand == op.getDpsInitOperand(0) ? op.readsDestination()
                                                    : isScattered(operand));
}

void tensorcore::getDestinationEffects(
    Operation *op, SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  for (OpOperand &operand : op->getOpOperands()) {
    if (!isa<MemRefType>(operand.get().getType()))
      continue;
    if (readsOperand(operand))
      effects.emplace_back(MemoryEffects::Read::get(), &operand);
    if (cast<DestinationStyleOpInterface>(op).isDpsInit(&operand))
      effects.emplace_back(MemoryEffects::Write::get(), &operand, /*stage=*/1,
                           /*effectOnFullRegion=*/!isScattered(operand));
  }
}

LogicalResult
tensorcore::reifyDestinationShapes(Operation *op, OpBuilder &builder,
                                   ReifiedRankedShapedTypeDims &shapes) {
  if (op->getNumResults())
    for (Value init : cast<DestinationStyleOpInterface>(op).getDpsInits())
      shapes.push_back(tensor::getMixedSizes(builder, op->getLoc(), init));
  return success();
}

LogicalResult tensorcore::requireBuffers(ScheduledOp op) {
  if (!op.hasPureBufferSemantics())
    return emitError(
        op.getLoc(),
        "the op is still on tensors; run tensorcore-bufferize first");
  for (Type type : op->getOperandTypes())
    if (auto array = dyn_cast<MemRefType>(type))
      if (failed(checkArrayType(op.getLoc(), "an operand", array)))
        return failure();
  return success();
}

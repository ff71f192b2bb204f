//===- Ops.cpp - What contractions compute --------------------------------===//

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "tensorcore/Dialect/TensorCore/IR/Convolution.h"

using namespace mlir;
using namespace mlir::tensorcore;

#include "tensorcore/Dialect/TensorCore/IR/TensorCoreInterfaces.cpp.inc"

#define GET_OP_CLASSES
#include "tensorcore/Dialect/TensorCore/IR/TensorCoreOps.cpp.inc"

int64_t tensorcore::getStaticSize(ArrayRef<OperandDim> dims) {
  for (OperandDim dim : dims)
    if (ShapedType::isStatic(dim.getSize()))
      return dim.getSize();
  return ShapedType::kDynamic;
}

std::string tensorcore::formatShape(ArrayRef<int64_t> shape) {
  return llvm::join(llvm::map_range(shape,
                                    [](int64_t size) {
                                      return ShapedType::isDynamic(size)
                                                 ? "?"
                                                 : std::to_string(size);
                                    }),
                    "x");
}

static int64_t getRank(Value array) {
  return cast<ShapedType>(array.getType()).getRank();
}

/// Adds the dimensions of `c` and of the extras to the first of `loops`.
static void addResult(ContractionOp op,
                      MutableArrayRef<SmallVector<OperandDim>> loops) {
  for (int64_t dim : llvm::seq(getRank(op.getC())))
    loops[dim].push_back({op.getC(), dim});
  for (auto [index, extra] : llvm::enumerate(op.getExtras())) {
    auto map = cast<AffineMapAttr>(op.getExtraMapsAttr()[index]).getValue();
    for (int64_t dim : llvm::seq(getRank(extra)))
      loops[map.getDimPosition(dim)].push_back({extra, dim});
  }
}

SmallVector<SmallVector<OperandDim>> ContractionOp::getLoops() {
  int64_t batches = getRank(getC()) - 2;
  int64_t m = batches, n = m + 1, k = n + 1;
  SmallVector<SmallVector<OperandDim>> loops(k + 1);

  auto addFactor = [&](Value factor, int64_t row, int64_t column) {
    int64_t own = getRank(factor) - 2;
    for (int64_t dim : llvm::seq(getGroups() ? 0 : own))
      if (OperandDim batch{factor, dim}; batch.getSize() != 1)
        loops[batches - own + dim].push_back(batch);
    loops[row].push_back({factor, own});
    loops[column].push_back({factor, own + 1});
  };
  getTransposeA() ? addFactor(getA(), k, m) : addFactor(getA(), m, k);
  getTransposeB() ? addFactor(getB(), n, k) : addFactor(getB(), k, n);
  addResult(*this, loops);
  return loops;
}

SmallVector<SmallVector<OperandDim>> ContractionOp::getSharedSizes() {
  if (std::optional<Convolution> conv = Convolution::get(*this)) {
    SmallVector<SmallVector<OperandDim>> sets(conv->getRank());
    addResult(*this, sets);
    sets.push_back({conv->getDim(Convolution::Image, 0),
                    conv->getDim(Convolution::Output, 0)});
    return sets;
  }
  SmallVector<SmallVector<OperandDim>> sets = getLoops();
  if (Value groups = getGroups())
    sets.push_back({{getB(), 0}, {groups, 0}});
  return sets;
}

static bool addsDestination(ContractionOp op) {
  return op.getBeta() && !matchPattern(op.getBeta(), m_AnyZeroFloat());
}

bool ContractionOp::readsDestination() {
  return addsDestination(*this) ||
         (!getEpilogue().empty() &&
          !getEpilogue().getArguments().back().use_empty());
}

/// `factor * term`, or zero for a factor of zero, whatever the term.
static Value scale(ImplicitLocOpBuilder &b, Value factor, Value term) {
  Value zero = arith::ConstantOp::create(b, b.getF32FloatAttr(0));
  return b.createOrFold<arith::SelectOp>(
      b.createOrFold<arith::CmpFOp>(arith::CmpFPredicate::OEQ, factor, zero),
      zero, b.createOrFold<arith::MulFOp>(term, factor));
}

Value ContractionOp::buildElement(
    ImplicitLocOpBuilder &b, Value sum,
    function_ref<Value(Value, AffineMap)> read,
    function_ref<void(ImplicitLocOpBuilder &, Operation &, IRMapping &)> emit) {
  auto convert = [&](Value value, Type type) {
    return convertScalarToDtype(b, b.getLoc(), value, type,
                                /*isUnsignedCast=*/false);
  };
  auto result = cast<ShapedType>(getC().getType());
  Value old;
  if (readsDestination())
    old = read(getC(), b.getMultiDimIdentityMap(result.getRank()));
  if (getAlpha())
    sum = scale(b, getAlpha(), sum);
  if (addsDestination(*this))
    sum = arith::AddFOp::create(
        b, sum, scale(b, getBeta(), convert(old, sum.getType())));
  if (getEpilogue().empty())
    return convert(sum, result.getElementType());

  Block &body = getEpilogue().front();
  IRMapping mapping;
  mapping.map(body.getArgument(0), sum);
  mapping.map(body.getArguments().back(), old);
  for (auto [index, extra] : llvm::enumerate(getExtras()))
    mapping.map(
        body.getArgument(1 + index),
        read(extra, cast<AffineMapAttr>(getExtraMapsAttr()[index]).getValue()));
  for (Operation &op : body.without_terminator())
    emit ? emit(b, op, mapping) : (void)b.clone(op, mapping);
  return mapping.lookupOrDefault(body.getTerminator()->getOperand(0));
}

Speculation::Speculatability
tensorcore::getContractionSpeculatability(Operation *op) {
  return cast<ContractionOp>(op).hasPureTensorSemantics()
             ? Speculation::RecursivelySpeculatable
             : Speculation::NotSpeculatable;
}

void tensorcore::getContractionEffects(
    Operation *op, SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  auto contraction = cast<ContractionOp>(op);
  for (OpOperand &operand : op->getOpOperands()) {
    if (!isa<MemRefType>(operand.get().getType()))
      continue;
    bool written = contraction.isDpsInit(&operand);
    if (!written || contraction.readsDestination())
      effects.emplace_back(MemoryEffects::Read::get(), &operand);
    if (written)
      effects.emplace_back(MemoryEffects::Write::get(), &operand, /*stage=*/1,
                           /*effectOnFullRegion=*/true);
  }
}

LogicalResult
tensorcore::reifyContractionShapes(Operation *op, OpBuilder &builder,
                                   ReifiedRankedShapedTypeDims &shapes) {
  if (op->getNumResults())
    shapes.push_back(tensor::getMixedSizes(builder, op->getLoc(),
                                           cast<ContractionOp>(op).getC()));
  return success();
}

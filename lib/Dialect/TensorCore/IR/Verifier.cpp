//===- Verifier.cpp - The constraints of contractions ---------------------===//
//
// The constraints' numbers are those of the ops' descriptions.
//
//===----------------------------------------------------------------------===//

#include "Dialect/TensorCore/IR/Convolution.h"
#include "Dialect/TensorCore/IR/Epilogue.h"
#include "Dialect/TensorCore/IR/Prologue.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::tensorcore;

/// The max rank of a TMA tensor map.
static constexpr int64_t kMaxRank = 5;

static ShapedType getShaped(Value array) {
  return cast<ShapedType>(array.getType());
}

static bool isGemm(ContractionOp op) { return isa<GemmOp, GroupedGemmOp>(op); }

static LogicalResult verifyRanks(ContractionOp op) {
  ShapedType a = getShaped(op.getA()), b = getShaped(op.getB()),
             c = getShaped(op.getC());
  if (Value groups = op.getGroups()) {
    // Constraint 9.
    if (a.getRank() != 2 || c.getRank() != 2 || op.getTransposeA())
      return op.emitOpError("takes matrices a and c whose rows are grouped");
    // Constraint 10.
    ShapedType sizes = getShaped(groups);
    if (b.getRank() != 3 || !sizes.getElementType().isSignlessInteger(32) ||
        failed(verifyCompatibleShape(sizes.getShape(), b.getDimSize(0))))
      return op.emitOpError("takes a stack of matrices and an i32 for each, "
                            "but got ")
             << b << " and " << sizes;
    return success();
  }
  // Constraint 1.
  if (c.getRank() < 2 || c.getRank() > kMaxRank)
    return op.emitOpError("gives a matrix with up to three batch dimensions, "
                          "but outs is ")
           << c;
  for (ShapedType operand : {a, b})
    if (operand.getRank() < 2 || operand.getRank() > c.getRank())
      return op.emitOpError("takes matrices with no more batch dimensions than "
                            "outs, but got ")
             << operand;
  return success();
}

LogicalResult tensorcore::verifyOneKindOfArray(Operation *op) {
  // The destination-style interface checks the results.
  if (llvm::any_of(op->getOperandTypes(), llvm::IsaPred<TensorType>) &&
      llvm::any_of(op->getOperandTypes(), llvm::IsaPred<MemRefType>))
    return op->emitOpError("takes either all tensors or all memrefs");
  return success();
}

/// Constraint 3.
static LogicalResult verifyOperandTypes(ContractionOp op) {
  Type a = getElementTypeOrSelf(op.getA()), b = getElementTypeOrSelf(op.getB());
  if (!isOperandType(a))
    return op.emitOpError("multiplies f16, bf16, f32, f64, f8E4M3FN, f8E5M2, "
                          "i8 or ui8, but got ")
           << a;
  auto holder = dyn_cast<PrologueOp>(*op);
  if (!areMmaCompatible(a, b) && (!holder || holder.getPrologue().empty()))
    return op.emitOpError("multiplies operands of one element type, or two "
                          "8-bit floats or integers, but got ")
           << a << " and " << b;
  PrecisionAttr precision = op.getPrecisionAttr();
  if (!precision || precision.getMode())
    return success();
  if (precision.getAccumulate() != op.getAccumulatorType() ||
      (precision.getPieces() > 1 && !a.isF32()) ||
      (!areMmaCompatible(a, precision.getMultiply()) &&
       (isByteFloat(precision.getMultiply()) || op.isSparse())))
    return op.emitOpError("cannot multiply operands of ")
           << a << " with " << precision;
  return success();
}

/// Constraint 4.
static LogicalResult verifyResult(ContractionOp op) {
  Type output = getElementTypeOrSelf(op.getC());
  if (!isResultType(output))
    return op.emitOpError("gives f16, bf16, f32, f64, f8E4M3FN, f8E5M2, i8, "
                          "ui8 or i32, but got ")
           << output;
  bool integers = op.getAccumulatorType().isInteger();
  bool exact = integers && output.isInteger(32);
  if (output.isInteger() && !exact && op.getEpilogue().empty())
    return op.emitOpError("needs an epilogue to turn accumulators of ")
           << op.getAccumulatorType() << " into " << output;
  if (integers && !exact && (op.getAlpha() || op.getBeta()))
    return op.emitOpError("takes alpha and beta on integers only with an i32 "
                          "result");
  if (!integers && output.isInteger() && op.getBeta())
    return op.emitOpError(
        "cannot add an integer result to float accumulators by beta");
  return success();
}

static bool hasScales(ContractionOp op) {
  return op.getScaleA() || op.getScaleB() || op.getScaleC() || op.getAmax();
}

/// Constraint 15, apart from the sizes.
static LogicalResult verifyScales(ContractionOp op) {
  DenseI64ArrayAttr blocks = op.getScaleBlocksAttr();
  if (blocks && !llvm::all_of(blocks.asArrayRef(), [](int64_t extent) {
        return extent == 1 || extent == kScaleBlockK;
      }))
    return op.emitOpError("needs scale_blocks of 1 or 128");
  if (!hasScales(op))
    return success();
  if (op.getAccumulatorType().isF64() ||
      getElementTypeOrSelf(op.getC()).isInteger())
    return op.emitOpError("takes no scale and no amax with f64 operands or an "
                          "integer result");
  int64_t maxRank = isGemm(op);
  if (isa<GemmOp>(op) && isByteFloat(getElementTypeOrSelf(op.getA())) &&
      !op.isSparse())
    maxRank = 2;
  for (auto [name, array, rank] :
       {std::tuple("scale_a", op.getScaleA(), maxRank),
        {"scale_b", op.getScaleB(), isa<ConvOp>(op) ? 1 : maxRank},
        {"scale_c", op.getScaleC(), 0},
        {"amax", op.getAmax(), 0}})
    if (array && getShaped(array).getRank() > rank)
      return op.emitOpError("takes a ")
             << name << " of rank " << rank << " at most, but got "
             << array.getType();
  return success();
}

/// The rest of constraints 15 and 16.
static LogicalResult verifyBlocks(ContractionOp op) {
  if (!isa<GemmOp>(op))
    return success();
  SmallVector<int64_t> sides =
      llvm::map_to_vector(ArrayRef(op.getLoops()).take_back(3), getStaticSize);
  auto count = [](int64_t size, int64_t extent) {
    return ShapedType::isDynamic(size) ? size
                                       : llvm::divideCeilSigned(size, extent);
  };
  for (unsigned operand : {0, 1}) {
    auto [scales, extent] = op.getBlockScales(operand);
    if (!scales)
      continue;
    int64_t shape[] = {count(sides[operand], extent),
                       count(sides[2], kScaleBlockK)};
    if (failed(verifyCompatibleShape(shape, getShaped(scales).getShape())))
      return op.emitOpError("needs ")
             << formatShape(shape) << " scales for blocks of " << extent << "x"
             << kScaleBlockK << ", but got " << scales.getType();
  }

  bool isA = op.getSparseA() != nullptr;
  if (!isA && !op.getSparseB())
    return success();
  if (isA ? op.getSparseB() || op.getTransposeA() : !op.getTransposeB())
    return op.emitOpError("takes one sparse operand, whose rows run along K: "
                          "a as it is, or b with transpose_b");
  Value values = isA ? op.getA() : op.getB();
  if (failed(verifyCompressed(op, values,
                              isA ? op.getSparseA() : op.getSparseB())))
    return failure();
  if (int64_t k = 2 * getShaped(values).getDimSize(1); sides[2] != k)
    return op.emitOpError("has K = ")
           << k << " in its sparse operand, but K = " << formatShape(sides[2])
           << " in the other";
  return success();
}

/// Constraint 7, apart from the sizes.
static LogicalResult verifyMaps(ContractionOp op) {
  ArrayAttr maps = op.getExtraMapsAttr();
  if ((maps ? maps.size() : 0) != op.getExtras().size())
    return op.emitOpError("needs one map for each extra");
  if (!op.getExtras().empty() && op.getEpilogue().empty())
    return op.emitOpError("has extras, but no epilogue to read them");
  for (auto [index, extra] : llvm::enumerate(op.getExtras())) {
    AffineMap map = cast<AffineMapAttr>(maps[index]).getValue();
    if (coversExtra(op, {extra, map}))
      continue;
    if (!map.isProjectedPermutation() ||
        map.getNumDims() != getShaped(op.getC()).getRank() ||
        map.getNumResults() != getShaped(extra).getRank())
      return op.emitOpError("needs a map that picks a dimension of outs for "
                            "each dimension of ")
             << extra.getType() << ", but got " << maps[index];
  }
  return success();
}

/// Constraints 5 and 7.
static LogicalResult verifySizes(ContractionOp op) {
  SharedSizes sets = op.getSharedSizes();
  size_t rank = getShaped(op.getC()).getRank();
  for (auto [index, dims] : llvm::enumerate(sets)) {
    int64_t size = getStaticSize(dims);
    for (OperandDim other : dims) {
      if (succeeded(verifyCompatibleDims({size, other.getSize()})))
        continue;
      // The only set after the result's that can still disagree is K, since the
      // others were checked with the ranks.
      if (index >= rank)
        return op.emitOpError("has K = ")
               << size << " in a, but K = " << other.getSize()
               << " in b, which is read as "
               << (op.getTransposeB() ? "N x K" : "K x N");
      return op.emitOpError("gives a ")
             << formatShape(llvm::map_to_vector(ArrayRef(sets).take_front(rank),
                                                getStaticSize))
             << " result, but "
             << (other.array == op.getC() ? "outs" : "an input") << " is "
             << other.array.getType();
    }
  }
  return success();
}

LogicalResult tensorcore::verifyScalarRegion(Operation *op, StringRef name,
                                             Block &body, TypeRange arguments,
                                             TypeRange results) {
  if (!llvm::equal(body.getArgumentTypes(), arguments))
    return op->emitOpError("needs ")
           << name << " with arguments of types " << arguments;
  auto yield = dyn_cast<YieldOp>(body.back());
  if (!yield || !llvm::equal(yield.getOperandTypes(), results))
    return op->emitOpError("needs ") << name << " that yields " << results;

  auto isScalar = [](Type type) { return type.isIntOrIndexOrFloat(); };
  auto gemm = dyn_cast<GemmOp>(op);
  bool isOfGemm = gemm && body.getParent() == &gemm.getEpilogue();
  for (Operation &inner : body.without_terminator())
    if (!((isOfGemm &&
           isa<IndexOp, NeighborOp, ReduceOp, cf::AssertOp>(inner)) ||
          (isa<ConvOp, ConvDataGradOp>(op) && isa<ReduceOp>(inner)) ||
          isa_and_present<arith::ArithDialect, math::MathDialect>(
              inner.getDialect()) ||
          isa<UnrealizedConversionCastOp>(inner)) ||
        !llvm::all_of(inner.getOperandTypes(), isScalar) ||
        !llvm::all_of(inner.getResultTypes(), isScalar))
      return inner.emitOpError("is in ")
             << name << ", which holds only arith and math ops on scalars";
  return success();
}

/// Constraint 8.
static LogicalResult verifyEpilogue(ContractionOp op) {
  Type f32 = Float32Type::get(op.getContext());
  SmallVector<Type> arguments(op.getRhsOperands().size(),
                              op.getScaledAccumulatorType());
  for (Value extra : op.getExtras())
    arguments.push_back(getElementTypeOrSelf(extra));
  arguments.push_back(getElementTypeOrSelf(op.getC()));
  SmallVector<Type> results{op.getScaleC() || op.getAmax() ? f32
                                                           : arguments.back()};
  for (Value other : op.getAlso())
    results.push_back(getElementTypeOrSelf(other));
  if (Value scattered = getScattered(op))
    results.append(getShaped(scattered).getRank(),
                   IndexType::get(op.getContext()));
  return success(
      succeeded(verifyScalarRegion(op, "an epilogue", op.getEpilogue().front(),
                                   arguments, results)) &&
      succeeded(verifyIrregularOutputs(op)));
}

/// Constraint 20, apart from the sizes.
static LogicalResult verifyAlso(ContractionOp op) {
  ShapedType c = getShaped(op.getC());
  for (auto [number, other] : llvm::enumerate(op.getAlso())) {
    if (op.getEpilogue().empty() || op.getAmax() || op.getScaleC())
      return op.emitOpError("takes also only with an epilogue, and with "
                            "neither amax nor scale_c");
    ShapedType type = getShaped(other);
    bool isScattered = number + 1 == op.getAlso().size() && getScattered(op);
    bool isFull = !isScattered && !getBlockReduce(op, 1 + number);
    if ((!isScattered && type.getRank() != c.getRank()) ||
        !isResultType(type.getElementType()) ||
        (isFull && type.getElementTypeBitWidth() > c.getElementTypeBitWidth()))
      return op.emitOpError("needs also to be like outs, with elements no "
                            "wider, but got ")
             << type;
  }
  return success();
}

/// Constraint 28.
static LogicalResult verifyPairedB(ContractionOp op) {
  Value paired = op.getPairedB();
  if (!paired)
    return success();
  if (getShaped(paired).getShape() != getShaped(op.getB()).getShape() ||
      getElementTypeOrSelf(paired) != getElementTypeOrSelf(op.getB()))
    return op.emitOpError("needs paired_b to be like b, but got ")
           << paired.getType();
  if (op.getEpilogue().empty() || op.getAlpha() || op.getBeta() ||
      hasScales(op) || op.isSparse() || !cast<GemmOp>(op).getPrologue().empty())
    return op.emitOpError(
        "takes paired_b only with an epilogue, and with no "
        "alpha, beta, scale, amax, sparse operand or prologue");
  return success();
}

LogicalResult tensorcore::verifyContraction(Operation *operation) {
  auto op = cast<ContractionOp>(operation);
  if (failed(isGemm(op) ? verifyRanks(op) : verifyConvolution(op)) ||
      failed(verifyOneKindOfArray(op)) || failed(verifyOperandTypes(op)) ||
      failed(verifyResult(op)) || failed(verifyScales(op)) ||
      failed(verifyMaps(op)) || failed(verifyAlso(op)) ||
      failed(verifyPairedB(op)) || failed(verifySizes(op)) ||
      (isa<PrologueOp>(operation) &&
       failed(verifyPrologue(cast<PrologueOp>(operation)))) ||
      failed(verifyBlocks(op)) ||
      (!op.getEpilogue().empty() && failed(verifyEpilogue(op))))
    return failure();

  // Constraint 6.
  if (op.hasPureBufferSemantics() &&
      llvm::any_of(op.getDpsInits(), [&](Value init) {
        return llvm::count(op->getOperands(), init) > 1;
      }))
    return op.emitOpError("cannot overwrite a buffer that it reads");
  if (op.getAmax() && op.readsDestination())
    return op.emitOpError("cannot read outs and give an amax");
  return verifyKnownAttributes(op);
}

LogicalResult tensorcore::verifyKnownAttributes(Operation *op) {
  for (NamedAttribute attribute : op->getDiscardableAttrs()) {
    if (attribute.getName().strref().contains('.'))
      continue;
    auto known =
        llvm::to_vector_of<StringRef>(op->getName().getAttributeNames());
    llvm::erase(known, "operandSegmentSizes");
    return op->emitOpError("has no attribute ")
           << attribute.getName() << "; it takes " << llvm::join(known, ", ");
  }
  return success();
}

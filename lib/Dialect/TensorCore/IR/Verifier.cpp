//===- Verifier.cpp - The constraints of contractions ---------------------===//
//
// The numbers are those of the ops' descriptions.
//
//===----------------------------------------------------------------------===//

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/TypeUtilities.h"
#include "tensorcore/Dialect/TensorCore/IR/Convolution.h"

using namespace mlir;
using namespace mlir::tensorcore;

/// The most dimensions that a tensor map has.
static constexpr int64_t kMaxRank = 5;

static ShapedType getShaped(Value array) {
  return cast<ShapedType>(array.getType());
}

static bool isMatrixProduct(ContractionOp op) {
  return isa<GemmOp, GroupedGemmOp>(op);
}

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
  for (ShapedType factor : {a, b})
    if (factor.getRank() < 2 || factor.getRank() > c.getRank())
      return op.emitOpError("takes matrices with no more batch dimensions than "
                            "outs, but got ")
             << factor;
  return success();
}

static LogicalResult verifyTypes(ContractionOp op) {
  // Constraint 2. The destination-style interface checks the result.
  if (llvm::any_of(op->getOperandTypes(), llvm::IsaPred<TensorType>) &&
      llvm::any_of(op->getOperandTypes(), llvm::IsaPred<MemRefType>))
    return op.emitOpError("takes either all tensors or all memrefs");

  // Constraint 3.
  Type input = getElementTypeOrSelf(op.getA());
  if (input != getElementTypeOrSelf(op.getB()))
    return op.emitOpError("multiplies operands of one element type, but got ")
           << input << " and " << getElementTypeOrSelf(op.getB());
  if (!input.isF16() && !input.isBF16())
    return op.emitOpError("multiplies f16 or bf16, but got ") << input;

  // Constraint 4.
  Type output = getElementTypeOrSelf(op.getC());
  if (!getHardwareType(output))
    return op.emitOpError("gives f16, bf16 or f32, but got ") << output;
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
  SmallVector<SmallVector<OperandDim>> sets = op.getSharedSizes();
  size_t rank = getShaped(op.getC()).getRank();
  for (auto [index, dims] : llvm::enumerate(sets)) {
    int64_t size = getStaticSize(dims);
    for (OperandDim other : dims) {
      if (succeeded(verifyCompatibleDims({size, other.getSize()})))
        continue;
      // Any other set past the result's has been checked with the ranks.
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

/// Constraint 8.
static LogicalResult verifyEpilogue(ContractionOp op) {
  Block &body = op.getEpilogue().front();
  SmallVector<Type> expected{Float32Type::get(op.getContext())};
  for (Value extra : op.getExtras())
    expected.push_back(getElementTypeOrSelf(extra));
  expected.push_back(getElementTypeOrSelf(op.getC()));
  if (!llvm::equal(body.getArgumentTypes(), expected))
    return op.emitOpError("needs an epilogue with arguments of types ")
           << expected;

  auto yield = dyn_cast<YieldOp>(body.back());
  if (!yield || yield.getValue().getType() != expected.back())
    return op.emitOpError("needs an epilogue that yields ") << expected.back();
  auto isScalar = [](Type type) { return type.isIntOrIndexOrFloat(); };
  for (Operation &inner : body.without_terminator())
    if (!isa_and_present<arith::ArithDialect>(inner.getDialect()) ||
        !llvm::all_of(inner.getOperandTypes(), isScalar) ||
        !llvm::all_of(inner.getResultTypes(), isScalar))
      return inner.emitOpError("is in an epilogue, which holds only arith ops "
                               "on scalars");
  return success();
}

LogicalResult tensorcore::verifyContraction(Operation *operation) {
  auto op = cast<ContractionOp>(operation);
  if (failed(isMatrixProduct(op) ? verifyRanks(op) : verifyConvolution(op)) ||
      failed(verifyTypes(op)) || failed(verifyMaps(op)) ||
      failed(verifySizes(op)) ||
      (!op.getEpilogue().empty() && failed(verifyEpilogue(op))))
    return failure();

  // Constraint 6.
  if (op.hasPureBufferSemantics() &&
      llvm::count(op->getOperands(), op.getC()) > 1)
    return op.emitOpError("cannot overwrite a buffer that it reads");

  // A misspelt attribute, such as `transposeB`, would silently change a square
  // product.
  for (NamedAttribute attribute : op->getDiscardableAttrs())
    if (!attribute.getName().strref().contains('.'))
      return op.emitOpError("has no attribute ")
             << attribute.getName() << "; it takes bounds, precision, schedule"
             << (isMatrixProduct(op) ? ", transpose_a and transpose_b"
                                     : " and geometry");
  return success();
}

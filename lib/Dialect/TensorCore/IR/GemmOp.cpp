//===- GemmOp.cpp - The matrix product ------------------------------------===//

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/TypeUtilities.h"
#include "tensorcore/Dialect/TensorCore/IR/TensorCore.h"

using namespace mlir;
using namespace mlir::tensorcore;

#define GET_OP_CLASSES
#include "tensorcore/Dialect/TensorCore/IR/TensorCoreOps.cpp.inc"

static int64_t getSize(Value matrix, unsigned dim) {
  return cast<ShapedType>(matrix.getType()).getDimSize(dim);
}

static std::string formatSize(int64_t size) {
  return ShapedType::isDynamic(size) ? "?" : std::to_string(size);
}

int64_t GemmOp::getM() { return getSize(getA(), getTransposeA()); }
int64_t GemmOp::getN() { return getSize(getB(), !getTransposeB()); }
int64_t GemmOp::getK() { return getSize(getA(), !getTransposeA()); }

SmallVector<AffineMap> GemmOp::getIndexingMaps() {
  enum : uint8_t { M, N, K };
  auto map = [&](unsigned row, unsigned column, bool transposed) {
    if (transposed)
      std::swap(row, column);
    return AffineMap::getMultiDimMapWithTargets(3, {row, column}, getContext());
  };
  return {map(M, K, getTransposeA()), map(K, N, getTransposeB()),
          map(M, N, false)};
}

LogicalResult GemmOp::verify() {
  // Constraint 1.
  for (Type type : getOperandTypes())
    if (cast<ShapedType>(type).getRank() != 2)
      return emitOpError("takes matrices, but got ") << type;

  // Constraint 2. The destination-style interface checks the result.
  if (!llvm::all_of(getOperandTypes(), llvm::IsaPred<TensorType>) &&
      !llvm::all_of(getOperandTypes(), llvm::IsaPred<MemRefType>))
    return emitOpError("takes either all tensors or all memrefs");

  // Constraint 3.
  Type input = getElementTypeOrSelf(getA());
  if (input != getElementTypeOrSelf(getB()))
    return emitOpError("multiplies operands of one element type, but got ")
           << input << " and " << getElementTypeOrSelf(getB());
  if (!input.isF16() && !input.isBF16())
    return emitOpError("multiplies f16 or bf16, but got ") << input;

  // Constraint 4.
  Type output = getElementTypeOrSelf(getC());
  if (!getHardwareType(output))
    return emitOpError("gives f16, bf16 or f32, but got ") << output;

  // Constraint 5.
  int64_t kOfB = getSize(getB(), getTransposeB());
  if (failed(verifyCompatibleDims({getK(), kOfB})))
    return emitOpError("has K = ")
           << getK() << " in a, but K = " << kOfB << " in b, which is read as "
           << (getTransposeB() ? "N x K" : "K x N");
  if (failed(verifyCompatibleShape(
          cast<ShapedType>(getC().getType()).getShape(), {getM(), getN()})))
    return emitOpError("gives a ")
           << formatSize(getM()) << "x" << formatSize(getN())
           << " result, but outs is " << getC().getType();

  // Constraint 6.
  if (hasPureBufferSemantics() && (getC() == getA() || getC() == getB()))
    return emitOpError("cannot overwrite a buffer that it reads");

  // A misspelt attribute, such as `transposeB`, would silently change a square
  // product.
  for (NamedAttribute attribute : (*this)->getDiscardableAttrs())
    if (!attribute.getName().strref().contains('.'))
      return emitOpError("has no attribute ")
             << attribute.getName() << "; it takes "
             << llvm::join(getAttributeNames(), ", ");
  return success();
}

Speculation::Speculatability GemmOp::getSpeculatability() {
  return hasPureTensorSemantics() ? Speculation::Speculatable
                                  : Speculation::NotSpeculatable;
}

void GemmOp::getEffects(
    SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  if (hasPureTensorSemantics())
    return;
  effects.emplace_back(MemoryEffects::Read::get(), &getAMutable());
  effects.emplace_back(MemoryEffects::Read::get(), &getBMutable());
  effects.emplace_back(MemoryEffects::Write::get(), &getCMutable(), /*stage=*/0,
                       /*effectOnFullRegion=*/true);
}

LogicalResult GemmOp::reifyResultShapes(OpBuilder &builder,
                                        ReifiedRankedShapedTypeDims &shapes) {
  if (getResult())
    shapes.push_back(tensor::getMixedSizes(builder, getLoc(), getC()));
  return success();
}

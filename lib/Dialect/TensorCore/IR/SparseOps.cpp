//===- SparseOps.cpp - The constraints of 2:4 matrices --------------------===//

#include "Dialect/TensorCore/IR/TensorCore.h"
#include "Hardware/Sparsity.h"

using namespace mlir;
using namespace mlir::tensorcore;

/// Verifies constraint 17 for a matrix that stores `perGroup` elements of each
/// group of four.
static LogicalResult verifyMatrix(Operation *op, Value matrix,
                                  int64_t perGroup) {
  auto type = cast<ShapedType>(matrix.getType());
  std::optional<ElementType> element = getHardwareType(type.getElementType());
  if (!element || getByteWidth(*element) > 2)
    return op->emitOpError("has 2:4 matrices of 16-bit and 8-bit types, not ")
           << type.getElementType();
  if (type.getRank() != 2 || !type.hasStaticShape() ||
      type.getDimSize(1) % perGroup != 0 ||
      *llvm::max_element(type.getShape()) > kMaxSide)
    return op->emitOpError("needs a static matrix, with sides up to 2^30 and "
                           "rows that are a multiple of ")
           << perGroup << " long, but got " << type;
  return success();
}

static LogicalResult requireArray(Operation *op, StringRef what, Value array,
                                  ArrayRef<int64_t> shape, Type element) {
  auto type = cast<ShapedType>(array.getType());
  if (type.getShape() == shape && type.getElementType() == element)
    return success();
  return op->emitOpError("needs ") << what << " of " << formatShape(shape)
                                   << " " << element << ", but got " << type;
}

LogicalResult tensorcore::verifyCompressed(Operation *op, Value values,
                                           Value metadata) {
  if (failed(verifyMatrix(op, values, 2)))
    return failure();
  ArrayRef<int64_t> shape = cast<ShapedType>(values.getType()).getShape();
  return requireArray(op, "positions", metadata,
                      sparsity::getMetadataShape(shape[0], 2 * shape[1]),
                      IntegerType::get(op->getContext(), 32));
}

LogicalResult PruneOp::verify() {
  if (failed(verifyOneKindOfArray(*this)) ||
      failed(verifyMatrix(*this, getInput(), sparsity::kGroup)))
    return failure();
  // Constraint 18.
  auto input = cast<ShapedType>(getInput().getType());
  if (isa<MemRefType>(input) && getInput() == getOutput())
    return emitOpError("cannot overwrite a buffer that it reads");
  return requireArray(*this, "outs", getOutput(), input.getShape(),
                      input.getElementType());
}

LogicalResult CompressOp::verify() {
  if (failed(verifyOneKindOfArray(*this)) ||
      failed(verifyMatrix(*this, getInput(), sparsity::kGroup)))
    return failure();
  // Constraint 19.
  auto input = cast<ShapedType>(getInput().getType());
  if (failed(requireArray(*this, "values", getValues(),
                          {input.getDimSize(0), input.getDimSize(1) / 2},
                          input.getElementType())))
    return failure();
  return verifyCompressed(*this, getValues(), getPositions());
}

//===- ElementOps.cpp - Ops on one thread's elements ----------------------===//

#include "Dialect/Tile/IR/Tile.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::tile;

static LogicalResult verifyRun(Operation *op, MemRefType memref,
                               ValueRange indices, TypeRange elements) {
  if (int64_t(indices.size()) != memref.getRank())
    return op->emitOpError("needs an index for each dimension");
  if (elements.empty() || (indices.empty() && elements.size() > 1))
    return op->emitOpError("needs one element, or a dimension for several");
  if (!memref.getElementType().isIntOrFloat() ||
      llvm::count(elements, memref.getElementType()) != llvm::size(elements))
    return op->emitOpError("moves integers or floats of the memref's type");
  return success();
}

LogicalResult GetOp::verify() {
  MemRefType source = getSource().getType();
  if (readsWords() && !getChecked() && source.getRank() > 0)
    source = cast<MemRefType>(ShapedType(source).clone(getType(0)));
  return verifyRun(*this, source, getIndices(), getElements().getTypes());
}

LogicalResult PutOp::verify() {
  return verifyRun(*this, getDestination().getType(), getIndices(),
                   getElements().getTypes());
}

/// Verifies a run in shared memory, of `minBytes` or more.
static LogicalResult verifySharedRun(Operation *op, BufferType buffer,
                                     TypeRange elements, int64_t minBytes = 1) {
  if (llvm::count(elements, getStorageType(buffer.getElementType())) !=
      llvm::size(elements))
    return op->emitOpError("moves elements of the buffer's type");
  int64_t bytes = llvm::size(elements) * buffer.getTile().getElementBytes();
  if (!llvm::isPowerOf2_64(bytes) || bytes < minBytes || bytes > kVectorBytes)
    return op->emitOpError("cannot move ") << bytes << " bytes at once";
  return success();
}

LogicalResult BufferGetOp::verify() {
  return verifySharedRun(*this, getBuffer().getType(), getResultTypes());
}

LogicalResult BufferPutOp::verify() {
  return verifySharedRun(*this, getBuffer().getType(),
                         getElements().getTypes());
}

LogicalResult SendOp::verify() {
  return verifySharedRun(*this, getBuffer().getType(), getElements().getTypes(),
                         kVectorBytes);
}

LogicalResult StoreAsyncOp::verify() {
  return getWords().size() == 4 ? success() : emitOpError("needs four words");
}

LogicalResult ShuffleXorOp::verify() {
  if (llvm::popcount(getDistance()) > 1)
    return emitOpError("needs a distance that is zero or a power of two");
  if (!llvm::equal(getValues().getTypes(), getResultTypes()))
    return emitOpError("returns the types that it takes");
  return success();
}

LogicalResult ElementsOp::verify() {
  FragmentType type = getValue().getType();
  if (!llvm::equal(getResultTypes(),
                   SmallVector<Type>(type.getLayout().getSize(Index::Register),
                                     type.getElementType())))
    return emitOpError("must give each of a thread's elements");
  return success();
}

LogicalResult FromElementsOp::verify() {
  auto acc = dyn_cast<FragmentType>(getType());
  auto operand = dyn_cast<OperandType>(getType());
  Type taken = acc ? acc.getElementType() : Float32Type::get(getContext());
  if (llvm::count(getOperandTypes(), taken) != getNumOperands() ||
      (operand && getByteWidth(operand.getElementType()) != 2))
    return emitOpError(
        "makes a fragment of the elements' type, or a 16-bit operand of f32");
  if (getNumOperands() !=
      (acc ? acc.getLayout() : operand.getLayout()).getSize(Index::Register))
    return emitOpError("must take each of a thread's elements");
  return success();
}

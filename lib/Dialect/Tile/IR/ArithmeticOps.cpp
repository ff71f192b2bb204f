//===- ArithmeticOps.cpp - Verifiers of the MMA ops -----------------------===//

#include "Dialect/Tile/IR/Tile.h"
#include "Hardware/Sparsity.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::tile;

static LogicalResult verifyMmaTypes(Operation *op, Type a, Type b, Type acc,
                                    bool sparse) {
  if (!areMmaCompatible(a, b) || acc != getAccumulatorType(a) ||
      (sparse && getByteWidth(a) > 2))
    return op->emitOpError("cannot multiply ")
           << (sparse ? "sparse " : "") << a << " by " << b << " into " << acc;
  return success();
}

static bool matchesAccumulator(ValueRange metadata, FragmentType acc) {
  return llvm::all_of(metadata.getTypes(), [&](Type type) {
    return cast<MetadataType>(type).getAccumulator() == acc;
  });
}

LogicalResult MmaAsyncOp::verify() {
  Coord a = getA().getType().getTile().shape;
  Coord b = getB().getType().getTile().shape;
  a = getMMajor() ? a.transpose() : a;
  b = getNMajor() ? b.transpose() : b;
  FragmentType acc = getType();
  auto blocks = int64_t(getMetadata().size());
  bool repeatsRows = a.row == kSwizzleRows && !getMMajor() &&
                     acc.getRows() == 16 * kWarpsPerWarpgroup;
  if ((a.row != acc.getRows() && !repeatsRows) || b.row != acc.getColumns() ||
      (getDepth() ? getDepth() > std::min(a.column, b.column)
                  : a.column * (blocks ? 2 : 1) != b.column) ||
      (blocks && blocks * sparsity::kBlockK != b.column) ||
      !matchesAccumulator(getMetadata(), acc))
    return emitOpError("has shapes that do not agree");
  if (acc.getTogether() != kWarpsPerWarpgroup)
    return emitOpError("needs an accumulator that warpgroups hold");
  return verifyMmaTypes(*this, getA().getType().getElementType(),
                        getB().getType().getElementType(), acc.getElementType(),
                        blocks > 0);
}

LogicalResult MmaAsyncRSOp::verify() {
  Coord b = getB().getType().getTile().shape;
  b = getNMajor() ? b.transpose() : b;
  FragmentType acc = getType();
  Type element = getB().getType().getElementType();
  constexpr int64_t kRows = 16;
  int64_t bytes = getByteWidth(element), depth = 32 / bytes;
  auto isKBlock = [&](Type type) {
    auto kBlock = cast<OperandType>(type);
    return kBlock.getRows() == acc.getRows() && kBlock.getDepth() == depth &&
           kBlock.getElementType() == element &&
           kBlock.getWarpRows() == acc.getWarpRows() && kBlock.getLeft() &&
           kBlock.getMatrices();
  };
  if ((bytes != 2 && !element.isTF32()) ||
      acc.getTogether() != kWarpsPerWarpgroup || acc.getWarpColumns() != 1 ||
      acc.getRows() != kRows * acc.getWarpRows() || b.row < acc.getColumns() ||
      getA().empty() || getK() % depth != 0 ||
      getK() + depth * int64_t(getA().size()) > b.column ||
      !llvm::all_of(getA().getTypes(), isKBlock))
    return emitOpError(
        "needs k-blocks of 16-bit floats or TF32 that lie within "
        "b's K, of 16 rows for each warp");
  return verifyMmaTypes(*this, element, element, acc.getElementType(),
                        /*sparse=*/false);
}

LogicalResult MmaOp::verify() {
  OperandType a = getA().getType();
  FragmentType acc = getType();
  bool sparse = getMetadata() != nullptr;
  auto fits = [&](OperandType operand, bool left) {
    return operand.getLeft() == left &&
           operand.getRows() == (left ? acc.getRows() : acc.getColumns()) &&
           operand.getWarpRows() == acc.getWarpRows() &&
           operand.getWarpColumns() == acc.getWarpColumns() &&
           operand.getDepth() == a.getDepth() * (sparse && !left ? 2 : 1) &&
           operand.getMatrices() == a.getMatrices();
  };
  if (!fits(a, true) || !fits(getB().getType(), false) ||
      (sparse && (!a.getMatrices() || !matchesAccumulator(getMetadata(), acc))))
    return emitOpError("has operands that do not agree with its accumulator");
  if (acc.getTogether() != 1)
    return emitOpError("needs an accumulator that single warps hold");
  return verifyMmaTypes(*this, a.getElementType(),
                        getB().getType().getElementType(), acc.getElementType(),
                        sparse);
}

LogicalResult PromoteOp::verify() {
  if (!getType().getElementType().isF32())
    return emitOpError("promotes only f32 accumulators");
  return success();
}

LogicalResult MmaSyncOp::verify() {
  constexpr size_t kAccumulators = 4;
  if (getC().size() != kAccumulators || getA().size() != 4 ||
      getB().size() != (getMetadata() ? 4 : 2) ||
      !llvm::equal(getC().getTypes(),
                   cast<LLVM::LLVMStructType>(getType()).getBody()))
    return emitOpError("has the registers of no instruction");
  return verifyMmaTypes(*this, getTypeA(), getTypeB(), getC()[0].getType(),
                        getMetadata() != nullptr);
}

LogicalResult WgmmaOp::verify() {
  if (failed(verifyMmaTypes(*this, getTypeA(), getTypeB(),
                            getResult().getType().getBody()[0],
                            getMetadata() != nullptr)))
    return failure();
  if (getWords().size() != (getA() ? 0 : 4) ||
      (!getA() && (getTransposeA() || getMetadata())))
    return emitOpError("needs a descriptor of a, or four words of a dense one");
  if ((getTransposeA() || getTransposeB()) && getByteWidth(getTypeA()) != 2)
    return emitOpError("transposes only 16-bit operands");
  return success();
}

//===- ArithmeticOps.cpp - Ops that multiply and add ----------------------===//

#include "Dialect/Tile/IR/Tile.h"
#include "Hardware/Sparsity.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::tile;

static LogicalResult verifyFactorTypes(Operation *op, Type a, Type b, Type sum,
                                       bool sparse) {
  if (!areMmaCompatible(a, b) || sum != getAccumulatorType(a) ||
      (sparse && getByteWidth(a) > 2))
    return op->emitOpError("cannot multiply ")
           << (sparse ? "sparse " : "") << a << " by " << b << " into " << sum;
  return success();
}

static bool areForSums(ValueRange positions, FragmentType sums) {
  return llvm::all_of(positions.getTypes(), [&](Type type) {
    return cast<MetadataType>(type).getSums() == sums;
  });
}

LogicalResult MmaAsyncOp::verify() {
  Coord a = getA().getType().getTile().shape;
  Coord b = getB().getType().getTile().shape;
  a = getMMajor() ? a.transpose() : a;
  b = getNMajor() ? b.transpose() : b;
  FragmentType sum = getType();
  auto blocks = int64_t(getMetadata().size());
  if (a.row != sum.getRows() || b.row != sum.getColumns() ||
      a.column * (blocks ? 2 : 1) != b.column ||
      (blocks && blocks * sparsity::kBlockK != b.column) ||
      !areForSums(getMetadata(), sum))
    return emitOpError("has shapes that do not agree");
  if (sum.getTogether() != kWarpsPerWarpgroup)
    return emitOpError("needs an accumulator that warpgroups hold");
  return verifyFactorTypes(*this, getA().getType().getElementType(),
                           getB().getType().getElementType(),
                           sum.getElementType(), blocks > 0);
}

LogicalResult MmaAsyncRSOp::verify() {
  Coord b = getB().getType().getTile().shape;
  b = getNMajor() ? b.transpose() : b;
  FragmentType sum = getType();
  Type element = getB().getType().getElementType();
  constexpr int64_t kRows = 16;
  int64_t bytes = getByteWidth(element), depth = 32 / bytes;
  auto isSlice = [&](Type type) {
    auto slice = cast<OperandType>(type);
    return slice.getRows() == sum.getRows() && slice.getDepth() == depth &&
           slice.getElementType() == element &&
           slice.getWarpRows() == sum.getWarpRows() && slice.getLeft() &&
           slice.getMatrices();
  };
  if ((bytes != 2 && !element.isTF32()) ||
      sum.getTogether() != kWarpsPerWarpgroup || sum.getWarpColumns() != 1 ||
      sum.getRows() != kRows * sum.getWarpRows() || b.row != sum.getColumns() ||
      getA().empty() || getK() % depth != 0 ||
      getK() + depth * int64_t(getA().size()) > b.column ||
      !llvm::all_of(getA().getTypes(), isSlice))
    return emitOpError("needs slices of 16-bit floats or TF32 that lie within "
                       "b's K, of 16 rows for each warp");
  return verifyFactorTypes(*this, element, element, sum.getElementType(),
                           /*sparse=*/false);
}

LogicalResult MmaOp::verify() {
  OperandType a = getA().getType();
  FragmentType sum = getType();
  bool sparse = getMetadata() != nullptr;
  auto fits = [&](OperandType factor, bool left) {
    return factor.getLeft() == left &&
           factor.getRows() == (left ? sum.getRows() : sum.getColumns()) &&
           factor.getWarpRows() == sum.getWarpRows() &&
           factor.getWarpColumns() == sum.getWarpColumns() &&
           factor.getDepth() == a.getDepth() * (sparse && !left ? 2 : 1) &&
           factor.getMatrices() == a.getMatrices();
  };
  if (!fits(a, true) || !fits(getB().getType(), false) ||
      (sparse && (!a.getMatrices() || !areForSums(getMetadata(), sum))))
    return emitOpError("has factors that do not agree with its accumulator");
  if (sum.getTogether() != 1)
    return emitOpError("needs an accumulator that single warps hold");
  return verifyFactorTypes(*this, a.getElementType(),
                           getB().getType().getElementType(),
                           sum.getElementType(), sparse);
}

LogicalResult TabulateOp::verifyRegions() {
  Block &body = getBody().front();
  auto yield = body.empty() ? nullptr : dyn_cast<YieldOp>(body.back());
  if (body.getNumArguments() != 1 ||
      !body.getArgument(0).getType().isInteger(32) || !yield ||
      !llvm::equal(yield.getOperandTypes(),
                   ArrayRef<Type>(getType().getElementType())))
    return emitOpError("needs a region from an i32 to an element");
  return success();
}

LogicalResult PromoteOp::verify() {
  if (!getType().getElementType().isF32())
    return emitOpError("folds sums of f32");
  return success();
}

LogicalResult MmaSyncOp::verify() {
  constexpr size_t kSums = 4;
  if (getC().size() != kSums || getA().size() != 4 ||
      getB().size() != (getMetadata() ? 4 : 2) ||
      !llvm::equal(getC().getTypes(),
                   cast<LLVM::LLVMStructType>(getType()).getBody()))
    return emitOpError("has the registers of no instruction");
  return verifyFactorTypes(*this, getTypeA(), getTypeB(), getC()[0].getType(),
                           getMetadata() != nullptr);
}

LogicalResult WgmmaOp::verify() {
  if (failed(verifyFactorTypes(*this, getTypeA(), getTypeB(),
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

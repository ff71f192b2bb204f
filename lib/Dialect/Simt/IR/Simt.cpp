//===- Simt.cpp - Scans, scatters and sorts -------------------------------===//

#include "Dialect/Simt/IR/Simt.h"
#include "Builder/DestinationModel.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::simt;

#include "Dialect/Simt/IR/SimtDialect.cpp.inc"

#define GET_OP_CLASSES
#include "Dialect/Simt/IR/SimtOps.cpp.inc"

void SimtDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "Dialect/Simt/IR/SimtOps.cpp.inc"
      >();
}

SmallVector<std::pair<int64_t, int64_t>> simt::getSliceDims(ScatterOp op) {
  SmallVector<std::pair<int64_t, int64_t>> pairs;
  int64_t own = 0;
  for (int64_t dim :
       llvm::seq(cast<ShapedType>(op.getOutputs()[0].getType()).getRank())) {
    while (llvm::is_contained(op.getBatchDims(), own))
      ++own;
    if (!llvm::is_contained(op.getDims(), dim))
      pairs.emplace_back(own++, dim);
  }
  return pairs;
}

void simt::buildBody(
    Operation *op, TypeRange arguments,
    function_ref<SmallVector<Value>(ImplicitLocOpBuilder &, ValueRange)> body) {
  ImplicitLocOpBuilder b(op->getLoc(), op->getContext());
  Block *block =
      b.createBlock(&op->getRegion(0), {}, arguments,
                    SmallVector<Location>(arguments.size(), op->getLoc()));
  simt::YieldOp::create(b, body(b, block->getArguments()));
}

Int simt::emitPlace(ImplicitLocOpBuilder &b, ArrayRef<int64_t> dims,
                    ArrayRef<OpFoldResult> sizes,
                    function_ref<Int(int64_t)> getIndex, Int isWanted) {
  Int place(b, 0, 64), isValid = isWanted;
  for (int64_t dim : dims) {
    Int index = getIndex(dim), size = Int::fromIndex(b, sizes[dim]);
    Int inside = index < size;
    cf::AssertOp::create(b, inside | (isWanted == 0),
                         "an update's index is out of range for dimension " +
                             std::to_string(dim));
    isValid = isValid & inside;
    place = place * size + index;
  }
  return isValid.select(place, place.like(-1));
}

//===----------------------------------------------------------------------===//
// Effects
//===----------------------------------------------------------------------===//

static bool isRead(OpOperand &operand) {
  auto op = cast<DestinationStyleOpInterface>(operand.getOwner());
  return isa<ScatterOp>(op) || !op.isDpsInit(&operand);
}

using Effects = SmallVectorImpl<MemoryEffects::EffectInstance>;

static void getArrayEffects(DestinationStyleOpInterface op, Effects &effects) {
  for (OpOperand &operand : op->getOpOperands()) {
    if (!isa<MemRefType>(operand.get().getType()))
      continue;
    if (isRead(operand))
      effects.emplace_back(MemoryEffects::Read::get(), &operand);
    if (op.isDpsInit(&operand))
      effects.emplace_back(MemoryEffects::Write::get(), &operand, /*stage=*/1,
                           /*effectOnFullRegion=*/!isRead(operand));
  }
}

void ScanOp::getEffects(Effects &effects) { getArrayEffects(*this, effects); }
void SortOp::getEffects(Effects &effects) { getArrayEffects(*this, effects); }
void ScatterOp::getEffects(Effects &effects) {
  getArrayEffects(*this, effects);
}

void simt::registerBufferizationModels(DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, SimtDialect *) {
    attachDestinationModels<isRead, ScanOp, ScatterOp, SortOp>(*context);
  });
}

//===----------------------------------------------------------------------===//
// Verifiers
//===----------------------------------------------------------------------===//

static SmallVector<Type> getElementTypes(ValueRange arrays) {
  return llvm::map_to_vector(
      arrays, [](Value array) { return getElementTypeOrSelf(array); });
}

static bool haveRank(ValueRange arrays, size_t rank) {
  return llvm::all_of(arrays.getTypes(), [&](Type type) {
    return size_t(cast<ShapedType>(type).getRank()) == rank;
  });
}

static bool holdsIndices(Value array) {
  Type type = getElementTypeOrSelf(array);
  return type.isSignlessInteger(32) || type.isSignlessInteger(64);
}

/// Verifies a region that takes two elements of each of `arrays`.
static LogicalResult verifyBinary(Operation *op, ValueRange arrays,
                                  TypeRange results) {
  Block &body = op->getRegion(0).front();
  SmallVector<Type> arguments = getElementTypes(arrays);
  arguments.append(getElementTypes(arrays));
  if (arrays.empty() || !llvm::equal(body.getArgumentTypes(), arguments) ||
      !isa<simt::YieldOp>(body.back()) ||
      !llvm::equal(body.back().getOperandTypes(), results))
    return op->emitOpError("needs a region that takes ")
           << arguments << " and yields " << results;
  return success();
}

LogicalResult ScanOp::verifyRegions() {
  SmallVector<Type> types = getElementTypes(getInputs());
  if (!haveRank(getInputs(), 3) || !haveRank(getOutputs(), 3) ||
      !haveRank(getInitial(), 2) || getElementTypes(getOutputs()) != types ||
      (!getInitial().empty() && getElementTypes(getInitial()) != types))
    return emitOpError("needs like ins and outs of rank 3, and any initial "
                       "totals of rank 2");
  return verifyBinary(*this, getInputs(), types);
}

/// Whether `dims` ascend, and are dimensions of an array of `rank`.
static bool areDims(ArrayRef<int64_t> dims, int64_t rank) {
  return llvm::is_sorted(dims, std::less_equal<>()) &&
         (dims.empty() || (dims.front() >= 0 && dims.back() < rank));
}

LogicalResult ScatterOp::verifyRegions() {
  SmallVector<Type> types = getElementTypes(getUpdates());
  if (types.empty() || getElementTypes(getOutputs()) != types)
    return emitOpError("needs an output like each update");
  int64_t rank = cast<ShapedType>(getUpdates()[0].getType()).getRank();
  int64_t outputRank =
      rank - llvm::size(getBatchDims()) + llvm::size(getDims());
  if (!areDims(getBatchDims(), rank) || !areDims(getDims(), outputRank) ||
      !haveRank(getUpdates(), rank) || !haveRank(getOutputs(), outputRank) ||
      !haveRank(getPlaces(), getBatchDims().size()) ||
      !holdsIndices(getPlaces()) ||
      (getOrder() && !(haveRank(ValueRange{getPlaces(), getOrder()}, 1) &&
                       holdsIndices(getOrder()))))
    return emitOpError("has dimensions or places that do not fit its arrays");
  return verifyBinary(*this, getUpdates(), types);
}

LogicalResult SortOp::verifyRegions() {
  SmallVector<Type> types = getElementTypes(getInputs());
  if (!haveRank(getOperands(), 2) || getOutputs().empty() ||
      getElementTypes(getOutputs().drop_back()) != types ||
      !holdsIndices(getOutputs().back()))
    return emitOpError("needs matrices, with an output like each input and "
                       "then one of i32 or i64");
  if (!hasKey(*this))
    return verifyBinary(*this, getInputs(), IntegerType::get(getContext(), 1));
  auto yield = dyn_cast<simt::YieldOp>(getBody()->back());
  Type key = yield && yield.getNumOperands() == 1
                 ? yield.getOperand(0).getType()
                 : NoneType::get(getContext());
  if (!llvm::equal(getBody()->getArgumentTypes(), types) ||
      !key.isSignlessInteger() || key.getIntOrFloatBitWidth() % 8 != 0 ||
      key.getIntOrFloatBitWidth() == 0)
    return emitOpError("needs a key that yields an integer of whole bytes");
  return success();
}

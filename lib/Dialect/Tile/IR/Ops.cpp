//===- Ops.cpp - The tile dialect's ops -----------------------------------===//

#include "ABI/FailureRecord.h"
#include "Builder/Scalars.h"
#include "Dialect/Tile/IR/Tile.h"
#include "Hardware/Nibbles.h"
#include "Hardware/Sparsity.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::tile;

#define GET_OP_CLASSES
#include "Dialect/Tile/IR/TileOps.cpp.inc"

Role tile::getRole(Operation *op) {
  for (; !getKernelAttr(op); op = op->getParentOp()) {
    if (auto parent = dyn_cast<WarpSpecializeOp>(op->getParentOp())) {
      unsigned index = op->getParentRegion()->getRegionNumber();
      return {llvm::sum_of(parent.getWarps().take_front(index)),
              parent.getWarps()[index], parent.getGroups()[index]};
    }
  }
  return {0, getKernelAttr(op).getWarps(), 1};
}

SmallVector<size_t> tile::getPassedFields(MemRefType type) {
  SmallVector<int64_t> known(type.getShape());
  known.append(type.getStridesAndOffset().first);
  return llvm::filter_to_vector(llvm::seq(known.size()), [&](size_t field) {
    return ShapedType::isDynamic(known[field]);
  });
}

LogicalResult WarpSpecializeOp::verify() {
  size_t count = getNumRegions();
  if (count == 0 || getWarps().size() != count || getGroups().size() != count ||
      (getRegisters() && getRegisters()->size() != count))
    return emitOpError("needs one entry of each list for each region");
  KernelAttr kernel = getKernelAttr((*this)->getParentOp());
  if (!kernel || kernel.getWarps() != llvm::sum_of(getWarps()))
    return emitOpError("must divide all the warps of a kernel");
  for (auto [role, warps, groups] :
       llvm::zip_equal(getRoles(), getWarps(), getGroups())) {
    if (groups < 1 || warps < groups || warps % groups != 0)
      return emitOpError() << warps << " warps do not form " << groups
                           << " equal groups";
    if (role.getNumArguments() != 1 ||
        !role.getArgument(0).getType().isInteger(32))
      return emitOpError("passes each region its group as one i32");
    if (getRegisters() && warps % kWarpsPerWarpgroup != 0)
      return emitOpError("can only move registers between whole warpgroups");
  }
  return success();
}

/// Whether `region` takes `arguments`, and ends by yielding `results`.
static bool hasSignature(Region &region, TypeRange arguments,
                         TypeRange results) {
  auto yield = dyn_cast<YieldOp>(region.front().back());
  return yield && llvm::equal(region.getArgumentTypes(), arguments) &&
         llvm::equal(yield.getOperandTypes(), results);
}

LogicalResult TabulateOp::verifyRegions() {
  if (!hasSignature(getBody(), IntegerType::get(getContext(), 32),
                    getType().getElementType()))
    return emitOpError("needs a region from an i32 to an element");
  return success();
}

LogicalResult ReadOp::verifyRegions() {
  BufferType buffer = getBuffer().getType();
  Coord shape = buffer.getTile().shape;
  shape = getTransposed() ? shape.transpose() : shape;
  OperandType kBlock = getType();
  Type from = buffer.getElementType(), to = kBlock.getElementType();
  if (!getBody().empty()) {
    Builder b(getContext());
    bool packed = from.isInteger(32);
    Type code = packed ? b.getI8Type() : from, i32 = b.getI32Type();
    if (getTransposed() || !kBlock.getMatrices() || getByteWidth(to) != 2 ||
        !code.isInteger(8) || !hasSignature(getBody(), {code, i32, i32}, to))
      return emitOpError("needs a region from a code along K, its row and its "
                         "K to a 16-bit element");
    shape.column *= packed ? nibbles::kPerWord : 1;
    from = to;
  }
  if ((kBlock.getMatrices()
           ? getStorageType(from) != getStorageType(to) &&
                 !(isByteFloat(from) && getByteWidth(to) == 2)
           : getAccumulatorType(from) != getAccumulatorType(to)) ||
      shape.row < kBlock.getRows() || getK() % kBlock.getDepth() != 0 ||
      getK() + kBlock.getDepth() > shape.column)
    return emitOpError("must read a whole k-block of the tile");
  return success();
}

LogicalResult ReadFragmentOp::verify() {
  BufferType buffer = getBuffer().getType();
  Coord shape{getType().getRows(), getType().getColumns()};
  shape = getTransposed() ? shape.transpose() : shape;
  if (buffer.getElementType() != getType().getElementType() ||
      (buffer.getRows() < shape.row && buffer.getRows() != kSwizzleRows) ||
      buffer.getColumns() < shape.column)
    return emitOpError("needs a tile that holds the fragment");
  return success();
}

LogicalResult WriteFragmentOp::verify() {
  BufferType buffer = getBuffer().getType();
  FragmentType value = getValue().getType();
  if (buffer.getElementType() != value.getElementType() ||
      buffer.getRows() != value.getRows() ||
      buffer.getColumns() != value.getColumns())
    return emitOpError("needs a tile of the fragment's shape and type");
  return success();
}

LogicalResult StoreBufferOp::verify() {
  BufferType buffer = getBuffer().getType();
  MemRefType slots = getSlots().getType();
  if (!buffer.getElementType().isF32() || !slots.getLayout().isIdentity() ||
      slots.getDimSize(1) != buffer.getRows() * buffer.getColumns())
    return emitOpError("needs contiguous slots that each hold the buffer");
  return success();
}

LogicalResult SliceOp::verify() {
  BufferType whole = getBuffer().getType(), part = getType();
  if (part.getRows() != whole.getRows() ||
      part.getColumns() > whole.getColumns() ||
      part.getElementType() != whole.getElementType() ||
      part.getSwizzle() != whole.getSwizzle())
    return emitOpError("can only leave out columns");
  return success();
}

LogicalResult ReadMetadataOp::verify() {
  BufferType buffer = getBuffer().getType();
  if (!buffer.getElementType().isInteger(32) ||
      buffer.getColumns() != sparsity::kBlockWords ||
      buffer.getRows() * sparsity::kBlockRows <
          getType().getAccumulator().getRows())
    return emitOpError("needs 32 words for each 16 rows of the accumulator");
  return success();
}

LogicalResult TensorMapOp::verify() {
  int64_t rank = getMatrix().getType().getRank();
  if (getWindow().empty() ? rank > 5
                          : int64_t(getWindow().size()) != 3 * (rank - 3))
    return emitOpError(
        "takes up to five dimensions, or images and three values "
        "for each of their axes");
  return success();
}

/// The number of memref indices that an op has, or that its `indexing` region
/// yields. Fails if the region is malformed.
static FailureOr<size_t> countIndices(Operation *op, ValueRange indices,
                                      Region &indexing) {
  if (indexing.empty())
    return indices.size();
  Block &body = indexing.front();
  auto isIndex = [](Type type) { return type.isSignlessInteger(32); };
  if (indices.size() != 2 || body.getNumArguments() != 2 ||
      !llvm::all_of(body.getArgumentTypes(), isIndex) ||
      !isa<YieldOp>(body.back()) ||
      !llvm::all_of(body.back().getOperandTypes(), isIndex) ||
      !llvm::all_of(body.without_terminator(), [](Operation &inner) {
        return inner.getName().getDialectNamespace() == "arith" ||
               (isa<GetOp>(inner) && inner.getNumResults() == 1);
      }))
    return op->emitOpError("needs arith ops that index a row and a column");
  return size_t(body.back().getNumOperands());
}

static LogicalResult verifyIndices(Operation *op, MemRefType matrices,
                                   ValueRange indices, Region &indexing,
                                   Type element) {
  FailureOr<size_t> count = countIndices(op, indices, indexing);
  if (failed(count))
    return failure();
  if (!matrices.isStrided() ||
      (matrices.getElementType().isInteger(1)
           ? !element.isInteger(8)
           : matrices.getElementType() != element) ||
      matrices.getRank() != int64_t(*count))
    return op->emitOpError("needs a strided memref of the tile's type, and an "
                           "index for each of its dimensions");
  return success();
}

LogicalResult CopyOp::verifyRegions() {
  if (getPart() >= getParts())
    return emitOpError("has no such part");
  if (getGather() && getAsynchronous())
    return emitOpError("cannot gather asynchronously");
  return verifyIndices(*this, getSource().getType(), getIndices(),
                       getIndexing(), getBuffer().getType().getElementType());
}

bool PrefetchArrayOp::takes(MemRefType type) {
  return type.hasStaticShape() &&
         type.areTrailingDimsContiguous(type.getRank());
}

LogicalResult PrefetchArrayOp::verify() {
  if (!takes(getSource().getType()))
    return emitOpError("needs a static, contiguous memref");
  return success();
}

LogicalResult PrefetchLineOp::verify() {
  if (int64_t(getIndices().size()) != getSource().getType().getRank())
    return emitOpError("needs an index for each dimension");
  return success();
}

LogicalResult LoadOp::verifyRegions() {
  BufferType buffer = getBuffer().getType();
  FailureOr<size_t> count = countIndices(*this, getIndices(), getIndexing());
  if (failed(count))
    return failure();
  if (getIndexing().empty() && (*count < 2 || *count > 5))
    return emitOpError("takes 2 to 5 indices");
  if (!getIndexing().empty() && *count != 4 && *count != 6 && *count != 8)
    return emitOpError("looks up a pixel and offsets along 1 to 3 axes");
  if (std::optional<ArrayRef<int64_t>> rows = getRows();
      rows && (!getTile().isValid() || rows->front() < 0 ||
               rows->front() % kSwizzleRows != 0 ||
               rows->front() > buffer.getRows() - rows->back()))
    return emitOpError("needs rows that are whole swizzles of the buffer");
  if (!getTile().splitIntoBoxes(getMulticast()))
    return emitOpError(
        "cannot split the tile among the blocks of its multicast");
  auto expected = BufferType::get(getTile().getBox(getMulticast()),
                                  buffer.getElementType());
  if (getSource().getType().getBox() != expected)
    return emitOpError("needs a tensor map of ") << expected;
  return success();
}

FragmentType StoreOp::getElementsType() {
  FragmentType all = getValue().getType();
  return FragmentType::get(getContext(), all.getRows(),
                           all.getColumns() / (getGated() ? 2 : 1),
                           all.getElementType(), all.getWarpRows(),
                           all.getWarpColumns(), all.getTogether());
}

FragmentType StoreOp::getSubtileType(Value array) {
  auto fragment = dyn_cast<FragmentType>(array.getType());
  Type element =
      fragment ? fragment.getElementType() : getElementTypeOrSelf(array);
  int64_t columns = getStaging().getType().getBuffer().getColumns();
  // The region may take several subtiles as one.
  if (!getBody().empty() && getBody().getNumArguments() > 3)
    if (auto taken = dyn_cast<FragmentType>(getBody().getArgument(3).getType()))
      columns = taken.getColumns();
  return FragmentType::get(getContext(), 16, columns, element, 1, 1, 1);
}

SmallVector<Type> StoreOp::getRegionArgumentTypes() {
  SmallVector<Type> types(3, getRows().getType());
  types.append(getGated() ? 2 : 1, getSubtileType(getValue()));
  for (Value input : getAuxInputs())
    types.push_back(getSubtileType(input));
  return types;
}

static LogicalResult verifySegments(StoreOp op) {
  FragmentType value = op.getElementsType();
  SharedTile subtile = op.getStaging().getType().getBuffer().getTile();
  MemRefType destination = op.getDestination().getType();
  Segments segments = op.getSegments();
  if (op.getMap() || !op.getIndexing().empty() || !op.getAuxInputs().empty() ||
      !destination.isLastDimUnitStride())
    return op.emitOpError("takes a segment only of contiguous rows, with no "
                          "map, indexing or auxiliary input");
  SmallVector<int64_t> strides = destination.getStridesAndOffset().first;
  if (segments.joined
          ? destination.getShape().back() != segments.columns ||
                strides.end()[-2] != segments.columns ||
                segments.columns > value.getColumns() / value.getWarpColumns()
          : segments.columns % subtile.shape.column != 0)
    return op.emitOpError(
        "needs a segment of whole subtiles, or of joined rows "
        "that one warp holds");
  if (segments.getBytes() >
      (int64_t(op.getDepth()) - !op.getAuxOutputs().empty()) *
          subtile.getBytes())
    return op.emitOpError("has too few buffers for its segment");
  return success();
}

LogicalResult StoreOp::verifyRegions() {
  if (FragmentType both = getValue().getType();
      getGated() && (both.getWarpColumns() != 1 || both.getColumns() % 16 != 0))
    return emitOpError("needs both halves of a gated tile in each warp");
  FragmentType value = getElementsType();
  BufferType subtile = getStaging().getType().getBuffer();
  if (subtile.getRows() != 16 || subtile.getColumns() % 8 != 0 ||
      subtile.getColumns() != subtile.getTile().getPanelWidth() ||
      value.getColumns() / value.getWarpColumns() % subtile.getColumns() != 0)
    return emitOpError("needs staging panels that tile each warp's part");
  if (int64_t taken = getSubtileType(getValue()).getColumns();
      taken % subtile.getColumns() != 0 ||
      value.getColumns() / value.getWarpColumns() % taken != 0)
    return emitOpError("needs a region that takes whole subtiles of one warp");
  if (getMap() && getMap().getType().getBox() != subtile)
    return emitOpError("needs a tensor map of ") << subtile;
  if ((getMap() || !getAuxInputs().empty()) && !getIndexing().empty())
    return emitOpError(
        "takes no indexing with a tensor map or auxiliary input");
  if (getSegment() && failed(verifySegments(*this)))
    return failure();
  for (Value aux : llvm::concat<Value>(getAuxInputs(), getAuxOutputs())) {
    auto type = cast<MemRefType>(aux.getType());
    int64_t bytes = type.getElementTypeBitWidth() / 8;
    if (!type.isStrided() || !isScalarType(type.getElementType()) ||
        type.getRank() != getDestination().getType().getRank() ||
        bytes > subtile.getTile().getElementBytes() ||
        bytes * subtile.getColumns() < kVectorBytes)
      return emitOpError("cannot stage ") << type << " in " << subtile;
  }
  if (getAuxAligned().size() != getAuxInputs().size() + getAuxOutputs().size())
    return emitOpError("needs the alignment of each auxiliary array");
  if (failed(verifyIndices(*this, getDestination().getType(), getIndices(),
                           getIndexing(), subtile.getElementType())))
    return failure();

  SmallVector<Type> results{getSubtileType(getDestination())};
  for (Value output : getAuxOutputs())
    results.push_back(getSubtileType(output));
  if (!hasSignature(getBody(), getRegionArgumentTypes(), results))
    return emitOpError("needs a region of type ") << FunctionType::get(
               getContext(), getRegionArgumentTypes(), results);
  return success();
}

LogicalResult StorePartialsOp::verify() {
  FragmentType value = getValue().getType();
  MemRefType slots = getSlots().getType();
  if (!slots.getLayout().isIdentity() ||
      slots.getElementType() != value.getElementType() ||
      (!getRows() && slots.getDimSize(1) != value.getRows()) ||
      slots.getDimSize(2) != value.getColumns())
    return emitOpError("needs contiguous slots of the fragment's shape");
  return success();
}

LogicalResult ReportOp::verify() {
  constexpr int64_t kMaxValues = runtime::FailureRecord::kMaxValues;
  if (llvm::size(getValues()) > kMaxValues)
    return emitOpError("has room for only ") << kMaxValues << " values";
  return success();
}

//===- Read.cpp - From shared memory to registers -------------------------===//

#include "Builder/Scalars.h"
#include "Conversion/TileToNVVM/Lowerings.h"
#include "Hardware/Sparsity.h"

#include <numeric>

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::tile;

namespace {
/// Reads one thread's elements of a tile. Coordinates are in storage order.
class TileReader {
public:
  TileReader(Thread &t, ReadOp op)
      : t(t), op(op), buffer(op.getBuffer()), tile(buffer.getType().getTile()),
        layout(op.getType().getLayout()), start{0, op.getK()},
        transposed(op.getTransposed()) {
    if (transposed) {
      layout = layout.transpose();
      start = start.transpose();
    }
  }

  TileReader(Thread &t, ReadFragmentOp op)
      : t(t), op(op), buffer(op.getBuffer()), tile(buffer.getType().getTile()),
        layout(op.getType().getLayout()), transposed(op.getTransposed()) {
    if (transposed)
      layout = layout.transpose();
    broadcasts = tile.shape.row < layout.getShape().row;
  }

  bool isBroadcast() const { return broadcasts; }

  SmallVector<Value> readMatrices() {
    int64_t perWord = 4 / tile.getElementBytes();
    int64_t words = layout.getSize(Index::Register) / perWord;
    int64_t count = std::gcd<int64_t>(4, words);
    // Lane i gives the address of row i % 8 of matrix i / 8.
    BasicCoord<Int> corner =
        getWarpOrigin() +
        layout.apply(Index::Register, t.lane / 8 % count * perWord);
    SharedAddresses addresses(t, tile,
                              {corner.row + t.lane % 8, corner.column});
    Type word = t.b.getI32Type(), type = word;
    if (count > 1)
      type = LLVM::LLVMStructType::getLiteral(op->getContext(),
                                              SmallVector<Type>(count, word));

    SmallVector<Value> elements;
    for (int64_t first = 0; first < words; first += count) {
      Value loaded = NVVM::LdMatrixOp::create(
          t.b, type, getAddress(addresses, first * perWord), count,
          transposed ? NVVM::MMALayout::col : NVVM::MMALayout::row,
          NVVM::LdStMatrixShapeAttr::get(op->getContext(), 8, 8),
          NVVM::LdStMatrixEltType::B16);
      elements.append(count > 1 ? unpackRegisters(t.b, loaded)
                                : SmallVector<Value>{loaded});
    }
    return elements;
  }

  /// Reads with `ld.shared`, and returns the bits of each `group` of elements
  /// as an integer.
  SmallVector<Value> readScalars(int64_t group = 1) {
    BasicCoord<Int> origin =
        getWarpOrigin() + layout.apply(Index::Lane, t.lane);
    if (broadcasts)
      origin.row = origin.row.like(0);
    SharedAddresses addresses(t, tile, origin);
    int64_t width =
        std::min(getVectorWidth(layout), kVectorBytes / tile.getElementBytes());
    Type type =
        VectorType::get(width, t.b.getIntegerType(8 * tile.getElementBytes()));
    SmallVector<Value> elements;
    for (int64_t first = 0; first < layout.getSize(Index::Register);
         first += width) {
      Value loaded =
          LLVM::LoadOp::create(t.b, type, getAddress(addresses, first),
                               width * tile.getElementBytes());
      elements.append(t.unpack(loaded));
    }
    if (group == 1)
      return elements;
    SmallVector<Value> groups;
    for (size_t first = 0; first < elements.size(); first += group)
      groups.push_back(LLVM::BitcastOp::create(
          t.b, t.b.getIntegerType(group * tile.elementBits),
          t.pack(ArrayRef(elements).slice(first, group))));
    return groups;
  }

private:
  BasicCoord<Int> getWarpOrigin() const {
    return layout.apply(Index::Warp, t.getGroupWarp(op));
  }

  Value getAddress(const SharedAddresses &addresses, int64_t element) {
    Coord at = start + layout.apply(Index::Register, element);
    return addresses.get(t.get(buffer), {broadcasts ? 0 : at.row, at.column});
  }

  Thread &t;
  Operation *op;
  TypedValue<BufferType> buffer;
  SharedTile tile;
  Layout layout;
  Coord start = {};
  bool transposed = false, broadcasts = false;
};
} // namespace

/// Reads the registers that `mma.sync` takes, which are words or f64s.
static SmallVector<Value> readForMatrices(Thread &t, ReadOp op) {
  Type from = op.getBuffer().getType().getElementType();
  int64_t bytes = getByteWidth(from);
  TileReader reader(t, op);
  if (Type to = op.getType().getElementType(); bytes < getByteWidth(to))
    return llvm::map_to_vector(reader.readScalars(2), [&](Value pair) {
      return widenBytePair(t, {t.b, pair}, from, to);
    });
  // `ldmatrix` moves 32-bit words, and can transpose only 16-bit elements.
  bool byMatrix = bytes == 2 || (bytes <= kWordBytes && !op.getTransposed());
  SmallVector<Value> words =
      byMatrix ? reader.readMatrices() : reader.readScalars();
  if (!byMatrix && bytes == 1)
    words = t.unpack(LLVM::BitcastOp::create(
        t.b, VectorType::get(words.size() / kWordBytes, t.b.getI32Type()),
        t.pack(words)));
  // The f64 MMA takes row + 8 of A before the second element of a pair along K.
  if (from.isF64() && op.getType().getLeft())
    for (size_t first = 0; first < words.size(); first += 4)
      std::swap(words[first + 1], words[first + 2]);
  for (Value &word : words) {
    if (from.isF64())
      word = t.fromStored(word, from);
    else if (from.isF32())
      word = t.toStored(roundToTF32(t.b, t.fromStored(word, from)));
  }
  return words;
}

LogicalResult tile::lower(Thread &t, ReadOp op,
                          function_ref<LogicalResult(Block &)> lowerBody) {
  if (op.getType().getMatrices()) {
    if (!t.chip.has(Feature::MmaSync))
      return op.emitOpError("needs ldmatrix, which ")
             << t.chip.name << " lacks";
    if (!op.getBody().empty())
      return readThroughRegion(t, op, lowerBody);
    t.setRegisters(op, readForMatrices(t, op));
    return success();
  }
  Type from = getStorageType(op.getBuffer().getType().getElementType());
  SmallVector<Value> elements = TileReader(t, op).readScalars();
  for (Value &element : elements)
    element =
        widenOperand(t.b, t.fromStored(element, from),
                     op.getType().getElementType(), getAccumulatorType(from));
  t.setRegisters(op, elements);
  return success();
}

LogicalResult tile::lower(Thread &t, ReadFragmentOp op) {
  Type element = op.getType().getElementType();
  TileReader reader(t, op);
  SmallVector<Value> elements;
  if (getByteWidth(element) == 2 && t.chip.has(Feature::MmaSync) &&
      !reader.isBroadcast())
    for (Value word : reader.readMatrices())
      elements.append(t.unpack(
          LLVM::BitcastOp::create(t.b, VectorType::get(2, element), word)));
  else
    for (Value bits : reader.readScalars())
      elements.push_back(t.fromStored(bits, element));
  t.setRegisters(op, elements);
  return success();
}

LogicalResult tile::lower(Thread &t, ReadMetadataOp op) {
  FragmentType acc = op.getType().getAccumulator();
  Layout layout = acc.getLayout();
  Int first = layout.apply(Index::Warp, t.getGroupWarp(op)).row;
  int64_t perBlock = acc.getColumns() / acc.getWarpColumns() / 2;
  SmallVector<Value> words;
  for (int64_t index = 0; index < layout.getSize(Index::Register);
       index += perBlock) {
    Int row = first + layout.apply(Index::Register, index).row;
    SharedAddresses address(t, op.getBuffer().getType().getTile(),
                            {row / sparsity::kBlockRows, t.lane});
    Int word(t.b,
             t.load(address.get(t.get(op.getBuffer()), {0, 0}), kWordBytes));
    words.push_back(word ^ sparsity::kFirstTwo * 0x11111111);
  }
  t.setRegisters(op, words);
  return success();
}

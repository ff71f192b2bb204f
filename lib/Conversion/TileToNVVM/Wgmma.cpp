//===- Wgmma.cpp - Warpgroup MMAs -----------------------------------------===//

#include "Conversion/TileToNVVM/Lowerings.h"
#include "Hardware/Sparsity.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::tile;

/// The bytes of a row of A in one k-block, which is one instruction's K.
static constexpr int64_t kBlockBytes = 32;

namespace {
/// The matrix descriptors of one warpgroup's part of an operand. Coordinates
/// are (M or N, K), whichever way the tile is stored.
class Descriptors {
public:
  Descriptors(Thread &t, TypedValue<BufferType> buffer, bool kMajor, Int first)
      : tile(buffer.getType().getTile()), layout(tile.getLayout()),
        kMajor(kMajor), low(t.b, 0), high(tile.getDescriptor(kMajor) >> 32) {
    auto toInt = [&](Value pointer) {
      return Int(t.b, LLVM::PtrToIntOp::create(t.b, t.b.getI32Type(), pointer));
    };
    Int address =
        toInt(t.get(buffer)) + getBytes(BasicCoord<Int>{first, first.like(0)});
    // In a cluster, the bits above these hold the block's rank. Subtracting it
    // folds into the base, whereas a mask would delay each k-tile's first MMA.
    constexpr int64_t kAddressMask = 0x3FFFF;
    if (t.kernel.getCluster() > 1)
      address = address - (toInt(t.sharedMemory) & ~kAddressMask);
    low =
        address / kVectorBytes + int64_t(uint32_t(tile.getDescriptor(kMajor)));
  }

  Int get(Coord at) const {
    return (low + getBytes(at) / kVectorBytes).cast(64) | int64_t(high << 32);
  }

  /// Makes every group of eight rows read the first, by a stride of zero.
  void repeatRows() { high &= ~uint64_t(0x3FFF); }

  int64_t getK() const { return kMajor ? tile.shape.column : tile.shape.row; }
  int64_t getKBlock() const { return kBlockBytes / tile.getElementBytes(); }

private:
  template <typename T>
  T getBytes(BasicCoord<T> at) const {
    return layout.offsetOf(kMajor ? at : at.transpose()) *
           tile.getElementBytes();
  }

  SharedTile tile;
  Layout layout;
  bool kMajor;
  Int low;
  uint64_t high;
};
} // namespace

/// Splits an accumulator along M into one register struct for each wgmma.
static SmallVector<Value> splitRows(Thread &t, TypedValue<FragmentType> value) {
  FragmentType type = value.getType();
  SmallVector<Value> registers = t.getRegisters(value), rows;
  size_t count = type.getColumns() / type.getWarpColumns() / 2;
  for (size_t first = 0; first < registers.size(); first += count)
    rows.push_back(packRegisters(t.b, ArrayRef(registers).slice(first, count)));
  return rows;
}

static Value joinRows(Thread &t, ArrayRef<Value> rows) {
  SmallVector<Value> registers;
  for (Value row : rows)
    registers.append(unpackRegisters(t.b, row));
  return packRegisters(t.b, registers);
}

LogicalResult tile::lower(Thread &t, MmaAsyncOp op) {
  Layout layout = op.getType().getLayout();
  Int firstWarp = t.getGroupWarp(op) / kWarpsPerWarpgroup * kWarpsPerWarpgroup;
  BasicCoord<Int> origin = layout.apply(Index::Warp, firstWarp);
  Descriptors a(t, op.getA(), !op.getMMajor(), origin.row);
  Descriptors b(t, op.getB(), !op.getNMajor(), origin.column);
  if (!op.getMMajor() && op.getA().getType().getRows() == kSwizzleRows)
    a.repeatRows();

  bool sparse = !op.getMetadata().empty();
  int64_t spread = sparse ? 2 : 1;
  Type typeA = op.getA().getType().getElementType();
  Type typeB = op.getB().getType().getElementType();
  if (failed(t.useInstruction(op, MmaKind::Wgmma, typeA, spread * a.getKBlock(),
                              sparse)))
    return failure();
  // Mixing s8 and u8 operands needs PTX 8.4.
  if (typeA.isInteger() && typeA != typeB)
    t.ptxVersion = std::max(t.ptxVersion, 84);
  auto metadata = llvm::map_to_vector(
      op.getMetadata(), [&](Value block) { return t.getRegisters(block); });

  SmallVector<Value> rows = splitRows(t, op.getAccumulator());
  int64_t perRow = layout.getSize(Index::Register) / int64_t(rows.size());
  for (Value &acc : rows)
    acc = WgmmaFenceOp::create(t.b, acc, ValueRange());
  int64_t depth = op.getDepth().value_or(a.getK());
  for (int64_t stored = 0; stored < depth; stored += a.getKBlock()) {
    int64_t k = stored * spread;
    Int accumulate = k ? Int(t.b, 1, /*bits=*/1) : t.getInt(op.getAccumulate());
    for (auto [index, acc] : llvm::enumerate(rows)) {
      int64_t m = layout.apply(Index::Register, int64_t(index) * perRow).row;
      acc = WgmmaOp::create(
          t.b, acc, a.get({m, stored}), ValueRange(), b.get({0, k}), accumulate,
          sparse ? metadata[k / sparsity::kBlockK][index] : Value(), typeA,
          typeB,
          /*selector=*/sparse && k % sparsity::kBlockK != 0, op.getMMajor(),
          op.getNMajor());
    }
  }
  NVVM::WgmmaGroupSyncAlignedOp::create(t.b);
  t.set(op, joinRows(t, rows));
  return success();
}

LogicalResult tile::lower(Thread &t, MmaAsyncRSOp op) {
  Descriptors b(t, op.getB(), !op.getNMajor(), Int(t.b, 0));
  Type type = op.getB().getType().getElementType();
  if (failed(t.useInstruction(op, MmaKind::Wgmma, type, b.getKBlock(),
                              /*sparse=*/false)))
    return failure();
  SmallVector<Value> words;
  for (Value block : op.getA())
    words.append(t.getRegisters(block));
  size_t perBlock = words.size() / op.getA().size();

  Value acc =
      WgmmaFenceOp::create(t.b, splitRows(t, op.getAccumulator())[0], words);
  for (size_t block : llvm::seq(op.getA().size()))
    acc = WgmmaOp::create(
        t.b, acc, /*a=*/Value(),
        ArrayRef(words).slice(block * perBlock, perBlock),
        b.get({0, op.getK() + int64_t(block) * b.getKBlock()}),
        block ? Int(t.b, 1, /*bits=*/1) : t.getInt(op.getAccumulate()),
        /*metadata=*/Value(), type, type, /*selector=*/0,
        /*transpose_a=*/false, op.getNMajor());
  NVVM::WgmmaGroupSyncAlignedOp::create(t.b);
  t.set(op, joinRows(t, acc));
  return success();
}

LogicalResult tile::lower(Thread &t, MmaWaitOp op) {
  SmallVector<Value> rows = splitRows(t, op.getAccumulator());
  for (Value &acc : rows)
    acc = WgmmaWaitOp::create(t.b, acc, op.getPending());
  t.set(op, joinRows(t, rows));
  return success();
}

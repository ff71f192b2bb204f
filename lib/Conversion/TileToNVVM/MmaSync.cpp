//===- MmaSync.cpp - MMAs on registers: mma.sync and fma ------------------===//

#include "Builder/Scalars.h"
#include "Conversion/TileToNVVM/Lowerings.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::tile;

/// NVVM's name for `type`, or nothing if `nvvm.mma.sync` does not take it.
static std::optional<NVVM::MMATypes> getMMAType(Type type) {
  if (isByteFloat(type))
    return std::nullopt;
  if (type.isSignlessInteger())
    return NVVM::MMATypes::s8;
  return NVVM::symbolizeMMATypes(getName(*getHardwareType(type)));
}

/// Emits one `mma.sync`, which updates `acc`.
static void issue(Thread &t, MmaOp op, const Mma &mma, SmallVector<Value> a,
                  SmallVector<Value> b, MutableArrayRef<Value> acc,
                  Value metadata) {
  Type typeA = op.getA().getType().getElementType();
  Type typeB = op.getB().getType().getElementType();
  Type result = LLVM::LLVMStructType::getLiteral(
      t.b.getContext(), SmallVector<Type>(acc.size(), acc[0].getType()));
  Value packed;
  if (metadata || !getMMAType(typeA) || (typeA.isF64() && mma.m == 16)) {
    packed =
        MmaSyncOp::create(t.b, result, a, b, ArrayRef<Value>(acc), metadata,
                          typeA, typeB, /*selector=*/op.getUpper());
  } else {
    // NVVM takes f16 in pairs.
    if (typeA.isF16())
      for (Value &word : llvm::concat<Value>(a, b))
        word = LLVM::BitcastOp::create(t.b, VectorType::get(2, typeA), word);
    packed = NVVM::MmaOp::create(
        t.b, result, a, b, ArrayRef<Value>(acc),
        ArrayRef<int64_t>{mma.m, mma.n, mma.k}, std::nullopt,
        typeA.isInteger() ? std::optional(NVVM::MMAIntOverflow::wrapped)
                          : std::nullopt,
        std::array{*getMMAType(typeA), *getMMAType(typeB)},
        std::array{NVVM::MMALayout::row, NVVM::MMALayout::col});
  }
  llvm::copy(unpackRegisters(t.b, packed), acc.begin());
}

/// Emits the MMAs for each 16x8 block of the warp's accumulator.
static void multiplyMatrices(Thread &t, MmaOp op, const Mma &mma,
                             MutableArrayRef<Value> acc) {
  constexpr size_t kPerBlock = 4;
  SmallVector<Value> a = t.getRegisters(op.getA()),
                     b = t.getRegisters(op.getB());
  FragmentType type = op.getType();
  size_t rows = type.getRows() / type.getWarpRows() / 16;
  size_t columns = acc.size() / kPerBlock / rows;
  size_t perA = a.size() / rows, perB = b.size() / columns;
  SmallVector<Value> metadata =
      mma.sparse ? t.getRegisters(op.getMetadata()) : SmallVector<Value>(rows);
  for (size_t column : llvm::seq(columns)) {
    for (size_t i : llvm::seq(rows)) {
      // Serpentine order lets each MMA reuse an operand of the previous one.
      size_t row = column % 2 ? rows - 1 - i : i;
      MutableArrayRef<Value> block =
          acc.slice((row * columns + column) * kPerBlock, kPerBlock);
      SmallVector<Value> left(ArrayRef<Value>(a).slice(row * perA, perA)),
          right(ArrayRef<Value>(b).slice(column * perB, perB));
      if (mma.m == 16) {
        issue(t, op, mma, left, right, block, metadata[row]);
        continue;
      }
      // An m8 instruction takes one register of each operand.
      for (auto [index, word] : llvm::enumerate(left))
        issue(t, op, mma, {word}, {right[index / 2]},
              block.slice(index % 2 * 2, 2), /*metadata=*/{});
    }
  }
}

/// A thread's elements of a k-block, keyed by their offset from its first.
static DenseMap<std::pair<int64_t, int64_t>, Value>
indexOperand(Thread &t, TypedValue<OperandType> operand) {
  Layout layout = operand.getType().getLayout();
  DenseMap<std::pair<int64_t, int64_t>, Value> elements;
  for (auto [index, element] : llvm::enumerate(t.getRegisters(operand))) {
    Coord at = layout.apply(Index::Register, int64_t(index));
    elements[{at.row, at.column}] = element;
  }
  return elements;
}

static void multiplyScalars(Thread &t, MmaOp op, MutableArrayRef<Value> acc) {
  auto a = indexOperand(t, op.getA()), b = indexOperand(t, op.getB());
  Layout layout = op.getType().getLayout();
  for (int64_t k : llvm::seq(op.getA().getType().getDepth())) {
    for (auto [index, element] : llvm::enumerate(acc)) {
      Coord at = layout.apply(Index::Register, int64_t(index));
      Value x = a.at({at.row, k}), y = b.at({at.column, k});
      element = element.getType().isInteger()
                    ? emitAdd(t.b, element, emitMultiply(t.b, x, y))
                    : LLVM::FMAOp::create(t.b, x, y, element);
    }
  }
}

LogicalResult tile::lower(Thread &t, MmaOp op) {
  OperandType type = op.getB().getType();
  SmallVector<Value> acc = t.getRegisters(op.getAccumulator());
  if (type.getMatrices()) {
    FailureOr<const Mma *> mma =
        t.useInstruction(op, MmaKind::MmaSync, type.getElementType(),
                         type.getDepth(), op.getMetadata() != nullptr);
    if (failed(mma))
      return failure();
    multiplyMatrices(t, op, **mma, acc);
  } else {
    multiplyScalars(t, op, acc);
  }
  t.setRegisters(op, acc);
  return success();
}

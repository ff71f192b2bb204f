//===- MmaSync.cpp - Products of registers --------------------------------===//

#include "Builder/Scalars.h"
#include "Conversion/TileToNVVM/Lowerings.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::tile;

/// Nothing for a type that NVVM's op does not take.
static std::optional<NVVM::MMATypes> getMMAType(Type type) {
  if (isByteFloat(type))
    return std::nullopt;
  if (type.isSignlessInteger())
    return NVVM::MMATypes::s8;
  return NVVM::symbolizeMMATypes(getName(*getHardwareType(type)));
}

/// One instruction, which updates `sums`.
static void issue(Thread &t, MmaOp op, const Mma &mma, SmallVector<Value> a,
                  SmallVector<Value> b, MutableArrayRef<Value> sums,
                  Value positions) {
  Type typeA = op.getA().getType().getElementType();
  Type typeB = op.getB().getType().getElementType();
  Type result = LLVM::LLVMStructType::getLiteral(
      t.b.getContext(), SmallVector<Type>(sums.size(), sums[0].getType()));
  Value packed;
  if (positions || !getMMAType(typeA) || (typeA.isF64() && mma.m == 16)) {
    packed =
        MmaSyncOp::create(t.b, result, a, b, ArrayRef<Value>(sums), positions,
                          typeA, typeB, /*selector=*/op.getUpper());
  } else {
    // NVVM takes f16 in pairs.
    if (typeA.isF16())
      for (Value &word : llvm::concat<Value>(a, b))
        word = LLVM::BitcastOp::create(t.b, VectorType::get(2, typeA), word);
    packed = NVVM::MmaOp::create(
        t.b, result, a, b, ArrayRef<Value>(sums),
        ArrayRef<int64_t>{mma.m, mma.n, mma.k}, std::nullopt,
        typeA.isInteger() ? std::optional(NVVM::MMAIntOverflow::wrapped)
                          : std::nullopt,
        std::array{*getMMAType(typeA), *getMMAType(typeB)},
        std::array{NVVM::MMALayout::row, NVVM::MMALayout::col});
  }
  llvm::copy(unpackRegisters(t.b, packed), sums.begin());
}

/// Multiplies each 16x8 block of the warp's sums.
static void multiplyMatrices(Thread &t, MmaOp op, const Mma &mma,
                             MutableArrayRef<Value> sums) {
  constexpr size_t kSums = 4;
  SmallVector<Value> a = unpackRegisters(t.b, t.get(op.getA())),
                     b = unpackRegisters(t.b, t.get(op.getB())), positions;
  FragmentType type = op.getType();
  size_t rows = type.getRows() / type.getWarpRows() / 16;
  size_t columns = sums.size() / kSums / rows;
  size_t perA = a.size() / rows, perB = b.size() / columns;
  positions = mma.sparse ? unpackRegisters(t.b, t.get(op.getMetadata()))
                         : SmallVector<Value>(rows);
  for (size_t column : llvm::seq(columns)) {
    for (size_t turn : llvm::seq(rows)) {
      // Up and down, so that each instruction reuses an operand of the last.
      size_t row = column % 2 ? rows - 1 - turn : turn;
      MutableArrayRef<Value> block =
          sums.slice((row * columns + column) * kSums, kSums);
      SmallVector<Value> left(ArrayRef<Value>(a).slice(row * perA, perA)),
          right(ArrayRef<Value>(b).slice(column * perB, perB));
      if (mma.m == 16) {
        issue(t, op, mma, left, right, block, positions[row]);
        continue;
      }
      // An instruction of 8 rows takes one register of each factor.
      for (auto [index, word] : llvm::enumerate(left))
        issue(t, op, mma, {word}, {right[index / 2]},
              block.slice(index % 2 * 2, 2), /*positions=*/{});
    }
  }
}

/// A thread's elements of a slice, by their distance from its first.
static DenseMap<std::pair<int64_t, int64_t>, Value>
indexFactor(Thread &t, TypedValue<OperandType> factor) {
  Layout layout = factor.getType().getLayout();
  DenseMap<std::pair<int64_t, int64_t>, Value> elements;
  for (auto [index, element] :
       llvm::enumerate(unpackRegisters(t.b, t.get(factor)))) {
    Coord at = layout.apply(Index::Register, int64_t(index));
    elements[{at.row, at.column}] = element;
  }
  return elements;
}

static void multiplyScalars(Thread &t, MmaOp op, MutableArrayRef<Value> sums) {
  auto a = indexFactor(t, op.getA()), b = indexFactor(t, op.getB());
  Layout layout = op.getType().getLayout();
  for (int64_t k : llvm::seq(op.getA().getType().getDepth())) {
    for (auto [index, sum] : llvm::enumerate(sums)) {
      Coord at = layout.apply(Index::Register, int64_t(index));
      Value x = a.at({at.row, k}), y = b.at({at.column, k});
      sum = sum.getType().isInteger()
                ? emitAdd(t.b, sum, emitMultiply(t.b, x, y))
                : LLVM::FMAOp::create(t.b, x, y, sum);
    }
  }
}

LogicalResult tile::lower(Thread &t, MmaOp op) {
  OperandType type = op.getB().getType();
  SmallVector<Value> sums = unpackRegisters(t.b, t.get(op.getAccumulator()));
  if (type.getMatrices()) {
    FailureOr<const Mma *> mma =
        t.useInstruction(op, MmaKind::MmaSync, type.getElementType(),
                         type.getDepth(), op.getMetadata() != nullptr);
    if (failed(mma))
      return failure();
    multiplyMatrices(t, op, **mma, sums);
  } else {
    multiplyScalars(t, op, sums);
  }
  t.set(op, packRegisters(t.b, sums));
  return success();
}

//===- Multiply.cpp - Products of registers -------------------------------===//

#include "Thread.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::tile;

/// One `mma.sync` for each 16x8 block of the warp's sums.
static void multiplyMatrices(Thread &t, FactorType type, SmallVector<Value> a,
                             SmallVector<Value> b,
                             MutableArrayRef<Value> sums) {
  constexpr size_t kSums = 4;
  bool isF16 = type.getElementType().isF16();
  // NVVM takes f16 in pairs, and every other type as words.
  if (isF16)
    for (Value &word : llvm::concat<Value>(a, b))
      word = LLVM::BitcastOp::create(
          t.b, VectorType::get(2, type.getElementType()), word);
  NVVM::MMATypes ptxType = isF16 ? NVVM::MMATypes::f16 : NVVM::MMATypes::bf16;
  Type result = LLVM::LLVMStructType::getLiteral(
      t.b.getContext(), SmallVector<Type>(kSums, t.b.getF32Type()));
  size_t perB = type.getDepth() / 8, perA = 2 * perB;
  size_t rows = a.size() / perA, columns = b.size() / perB;
  for (size_t column : llvm::seq(columns)) {
    for (size_t turn : llvm::seq(rows)) {
      // Up and down, so that each instruction reuses an operand of the last.
      size_t row = column % 2 ? rows - 1 - turn : turn;
      MutableArrayRef<Value> block =
          sums.slice((row * columns + column) * kSums, kSums);
      Value sum = NVVM::MmaOp::create(
          t.b, result, ArrayRef(a).slice(row * perA, perA),
          ArrayRef(b).slice(column * perB, perB), ArrayRef<Value>(block),
          ArrayRef<int64_t>{16, 8, type.getDepth()}, std::nullopt, std::nullopt,
          std::array{ptxType, ptxType},
          std::array{NVVM::MMALayout::row, NVVM::MMALayout::col});
      llvm::copy(unpackRegisters(t.b, sum), block.begin());
    }
  }
}

/// A thread's elements of a slice as f32, by their distance from its first.
static DenseMap<std::pair<int64_t, int64_t>, Value>
widenFactor(Thread &t, TypedValue<FactorType> factor) {
  Layout layout = factor.getType().getLayout();
  DenseMap<std::pair<int64_t, int64_t>, Value> wide;
  for (auto [index, element] :
       llvm::enumerate(unpackRegisters(t.b, t.get(factor)))) {
    Coord at = layout.apply(Index::Register, int64_t(index));
    wide[{at.row, at.column}] =
        LLVM::FPExtOp::create(t.b, t.b.getF32Type(), element);
  }
  return wide;
}

static void multiplyScalars(Thread &t, MultiplyOp op,
                            MutableArrayRef<Value> sums) {
  auto a = widenFactor(t, op.getA()), b = widenFactor(t, op.getB());
  Layout layout = op.getType().getLayout();
  for (int64_t k : llvm::seq(op.getA().getType().getDepth())) {
    for (auto [index, sum] : llvm::enumerate(sums)) {
      Coord at = layout.apply(Index::Register, int64_t(index));
      sum = LLVM::FMAOp::create(t.b, a.at({at.row, k}), b.at({at.column, k}),
                                sum);
    }
  }
}

LogicalResult tile::lower(Thread &t, MultiplyOp op) {
  FactorType type = op.getA().getType();
  SmallVector<Value> sums = unpackRegisters(t.b, t.get(op.getAccumulator()));
  if (type.getMatrices()) {
    if (llvm::none_of(getInstructions(t.chip), [&](const Instruction *mma) {
          return mma->family == Family::MmaSync && mma->k == type.getDepth() &&
                 (mma->multiply == ElementType::F16) ==
                     type.getElementType().isF16();
        }))
      return op.emitOpError("needs an mma.sync that ")
             << t.chip.name << " lacks";
    multiplyMatrices(t, type, unpackRegisters(t.b, t.get(op.getA())),
                     unpackRegisters(t.b, t.get(op.getB())), sums);
  } else {
    multiplyScalars(t, op, sums);
  }
  t.set(op, packRegisters(t.b, sums));
  return success();
}

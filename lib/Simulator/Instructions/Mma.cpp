//===- Mma.cpp - mma.sync -------------------------------------------------===//
//
// Fragments of the m16n8 shapes have one form whatever the type, if K is
// counted in 32-bit words. For lane 4g + t, register r holds:
//
//   of A   row g + 8 (r % 2)     word t + 4 (r / 2)
//   of B   column g              word t + 4 r
//   of C   row g + 8 (r / 2)     column 2t + r % 2
//
//===----------------------------------------------------------------------===//

#include "../Decoder.h"
#include "../Numerics.h"

#include "llvm/ADT/bit.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::sim;

namespace {
/// An m16n8 instruction with f32 accumulators.
struct MmaVariant {
  NVVM::MMATypes type;
  size_t k;
  /// K in 32-bit words.
  size_t words;
  int capability;
  Widen widen;
};

/// Where each operand's registers start in a thread's frame.
struct MmaOperands {
  uint32_t a, b, c;
};
} // namespace

static constexpr MmaVariant kMmaVariants[] = {
    {NVVM::MMATypes::f16, 8, 4, 75, widenF16},
    {NVVM::MMATypes::f16, 16, 8, 80, widenF16},
    {NVVM::MMATypes::bf16, 8, 4, 80, widenBF16},
    {NVVM::MMATypes::bf16, 16, 8, 80, widenBF16},
};

static void multiplyFragments(MutableArrayRef<Thread> lanes,
                              const MmaVariant &variant, MmaOperands operands) {
  constexpr size_t m = 16, n = 8, maxWords = 8, maxK = 32;
  size_t words = variant.words, k = variant.k;
  std::array<uint32_t, m * maxWords> packedA;
  std::array<uint32_t, n * maxWords> packedB;
  std::array<float, m * n> d;
  auto getSum = [&](size_t lane, size_t r) -> float & {
    return d[(lane / 4 + 8 * (r / 2)) * n + lane % 4 * 2 + r % 2];
  };

  for (size_t lane = 0; lane < kWarpLanes; ++lane) {
    const Thread &thread = lanes[lane];
    for (size_t r = 0; r < words / 4; ++r) {
      size_t word = lane / 4 * words + lane % 4 + 4 * r;
      packedA[word] = thread.getWord(operands.a, 2 * r);
      packedA[word + 8 * words] = thread.getWord(operands.a, 2 * r + 1);
      packedB[word] = thread.getWord(operands.b, r);
    }
    for (size_t r = 0; r < 4; ++r)
      getSum(lane, r) = llvm::bit_cast<float>(thread.getWord(operands.c, r));
  }

  std::array<float, m * maxK> a;
  std::array<float, n * maxK> columns, b;
  variant.widen(packedA.data(), a.data(), m * k);
  variant.widen(packedB.data(), columns.data(), n * k);
  for (size_t step = 0; step < k; ++step)
    for (size_t column = 0; column < n; ++column)
      b[step * n + column] = columns[column * k + step];
  multiplyAdd(a.data(), b.data(), d.data(), m, n, k);

  for (size_t lane = 0; lane < kWarpLanes; ++lane)
    for (size_t r = 0; r < 4; ++r)
      lanes[lane].setResult(getSum(lane, r), r);
}

static Behavior decodeMma(NVVM::MmaOp op, Decoder &decoder) {
  // The attributes may be left out where the registers are vectors of f16.
  auto getType = [](std::optional<NVVM::MMATypes> type, ValueRange registers) {
    return type ? type
                : NVVM::MmaOp::inferOperandMMAType(registers[0].getType(),
                                                   /*isAccumulator=*/false);
  };
  auto typeA = getType(op.getMultiplicandAPtxType(), op.getOperandA());
  auto typeB = getType(op.getMultiplicandBPtxType(), op.getOperandB());
  NVVM::MMAShapeAttr shape = op.getShape();
  const MmaVariant *variant =
      llvm::find_if(kMmaVariants, [&](const MmaVariant &row) {
        return row.type == typeA && row.type == typeB &&
               static_cast<int>(row.k) == shape.getK();
      });
  if (variant == std::end(kMmaVariants) || shape.getM() != 16 ||
      shape.getN() != 8 || op.getLayoutA() != NVVM::MMALayout::row ||
      op.getLayoutB() != NVVM::MMALayout::col ||
      op.accumPtxType() != NVVM::MMATypes::f32 ||
      op.resultPtxType() != NVVM::MMATypes::f32)
    return decoder.refuse("its shape, types or layouts are not modelled");
  if (decoder.capability < variant->capability)
    return decoder.refuseCapability(variant->capability);

  MmaOperands operands{decoder.pass(op.getOperandA()),
                       decoder.pass(op.getOperandB()),
                       decoder.pass(op.getOperandC())};
  return [=](Thread &thread) {
    thread.convergeWarp(
        [&] { multiplyFragments(thread.warp->lanes, *variant, operands); });
  };
}

void sim::addMmaInstructions(InstructionSet &set) { set.add(0, decodeMma); }

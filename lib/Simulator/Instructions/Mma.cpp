//===- Mma.cpp - mma.sync -------------------------------------------------===//
//
// Fragments have the same layout for every type if K is counted in registers,
// which are 32-bit words or f64s. For lane 4g + t, register r holds:
//
//   of A   row g + 8 (r % 2)     register t + 4 (r / 2)
//   of B   column g              register t + 4 r
//   of C   row g + 8 (r / 2)     column 2t + r % 2
//
// With 8 rows, A has only register 0, and C only 0 and 1.
//
//===----------------------------------------------------------------------===//

#include "Simulator/Decoder.h"
#include "Simulator/Numerics.h"

#include "Dialect/Tile/IR/Tile.h"

#include <cmath>

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::sim;

namespace {
/// An MMA instruction with N = 8. Either operand may be U8 in place of S8, or
/// E5M2 in place of E4M3.
struct MmaVariant {
  Format format;
  size_t m, k;
  bool isSparse;
  int capability;
};

/// An instruction, and where its operands start in a thread's frame.
struct MmaCall {
  size_t m, k;
  Format formatA, formatB;
  uint32_t a, b, c;
  std::optional<Operand<uint32_t>> metadata;
  unsigned selector;
};
} // namespace

static constexpr size_t kMmaN = 8, kMmaMaxM = 16, kMmaMaxK = 64;

static constexpr MmaVariant kMmaVariants[] = {
    {Format::F16, 16, 8, false, 75},  {Format::F16, 16, 16, false, 80},
    {Format::BF16, 16, 8, false, 80}, {Format::BF16, 16, 16, false, 80},
    {Format::TF32, 16, 8, false, 80}, {Format::S8, 8, 16, false, 75},
    {Format::S8, 16, 32, false, 80},  {Format::E4M3, 16, 32, false, 89},
    {Format::F64, 8, 4, false, 80},   {Format::F64, 16, 8, false, 90},
    {Format::F16, 16, 32, true, 80},  {Format::BF16, 16, 32, true, 80},
    {Format::S8, 16, 64, true, 80},   {Format::E4M3, 16, 64, true, 89},
};

/// Copies the fragments of A or B into `rows` rows of `depth` registers.
template <typename Register>
static void gatherFragments(ArrayRef<Thread> lanes, uint32_t offset,
                            size_t rows, size_t depth, Register *matrix) {
  size_t rowGroups = rows / 8;
  for (size_t lane = 0; lane < kWarpLanes; ++lane)
    for (size_t r = 0; r < rowGroups * depth / 4; ++r)
      std::memcpy(&matrix[(lane / 4 + 8 * (r % rowGroups)) * depth + lane % 4 +
                          4 * (r / rowGroups)],
                  &lanes[lane].operands[offset + r * sizeof(Register)],
                  sizeof(Register));
}

/// Has `add` update the accumulators, as a row-major matrix.
template <typename Acc, typename Add>
static void updateAccumulators(MutableArrayRef<Thread> lanes,
                               const MmaCall &call, Add add) {
  std::array<Acc, kMmaMaxM * kMmaN> d;
  auto getAcc = [&](size_t lane, size_t r) -> Acc & {
    return d[(lane / 4 + 8 * (r / 2)) * kMmaN + lane % 4 * 2 + r % 2];
  };
  for (size_t lane = 0; lane < kWarpLanes; ++lane)
    for (size_t r = 0; r < call.m / 4; ++r)
      std::memcpy(&getAcc(lane, r),
                  &lanes[lane].operands[call.c + r * sizeof(Acc)], sizeof(Acc));
  add(d.data());
  for (size_t lane = 0; lane < kWarpLanes; ++lane)
    for (size_t r = 0; r < call.m / 4; ++r)
      lanes[lane].setResult(getAcc(lane, r), r);
}

static void multiplyDoubles(MutableArrayRef<Thread> lanes,
                            const MmaCall &call) {
  std::array<double, kMmaMaxM * 8> a, b;
  gatherFragments(lanes, call.a, call.m, call.k, a.data());
  gatherFragments(lanes, call.b, kMmaN, call.k, b.data());
  updateAccumulators<double>(lanes, call, [&](double *d) {
    for (size_t index = 0; index < call.m * kMmaN; ++index)
      for (size_t k = 0; k < call.k; ++k)
        d[index] = std::fma(a[index / kMmaN * call.k + k],
                            b[index % kMmaN * call.k + k], d[index]);
  });
}

static void multiplyWords(MutableArrayRef<Thread> lanes, const MmaCall &call) {
  size_t perWord = 4 / getBytes(call.formatA);
  size_t stored = call.metadata ? call.k / 2 : call.k;
  std::array<uint32_t, kMmaMaxM * 8> packed;
  std::array<float, kMmaN * kMmaMaxK> a, columns, b;
  gatherFragments(lanes, call.a, call.m, stored / perWord, packed.data());
  widen(call.formatA, packed.data(), a.data(), call.m * stored);
  gatherFragments(lanes, call.b, kMmaN, call.k / perWord, packed.data());
  widen(call.formatB, packed.data(), columns.data(), kMmaN * call.k);
  for (size_t k = 0; k < call.k; ++k)
    for (size_t column = 0; column < kMmaN; ++column)
      b[k * kMmaN + column] = columns[column * call.k + k];

  std::array<uint8_t, kMmaMaxM * kMmaMaxK / 2> bRows;
  if (call.metadata &&
      !decodeMetadata(call.formatA, llvm::map_to_vector(lanes, *call.metadata),
                      call.selector, bRows.data()))
    lanes[0].fault("the metadata of a sparse operand is not in rising order");
  updateAccumulators<float>(lanes, call, [&](float *d) {
    multiplyAdd({call.formatA, a.data(), b.data(), d, call.m, kMmaN, stored,
                 call.metadata ? bRows.data() : nullptr});
  });
}

static Format getBaseFormat(Format format) {
  return format == Format::U8     ? Format::S8
         : format == Format::E5M2 ? Format::E4M3
                                  : format;
}

static Behavior decodeCall(const MmaCall &call, Decoder &decoder) {
  const MmaVariant *variant =
      llvm::find_if(kMmaVariants, [&](const MmaVariant &row) {
        return row.format == getBaseFormat(call.formatA) &&
               row.format == getBaseFormat(call.formatB) && row.m == call.m &&
               row.k == call.k && row.isSparse == call.metadata.has_value();
      });
  if (variant == std::end(kMmaVariants) ||
      call.selector > (variant->isSparse && getBytes(call.formatA) == 2))
    return decoder.refuse("its shape, types or layouts are not modeled");
  if (decoder.capability < variant->capability)
    return decoder.refuseCapability(variant->capability);
  return [=](Thread &thread) {
    thread.convergeWarp([&] {
      call.formatA == Format::F64 ? multiplyDoubles(thread.warp->lanes, call)
                                  : multiplyWords(thread.warp->lanes, call);
    });
  };
}

static Behavior decodeMma(NVVM::MmaOp op, Decoder &decoder) {
  // The attributes may be left out where the register types imply them.
  auto getFormat = [](std::optional<NVVM::MMATypes> type,
                      ValueRange registers) -> std::optional<Format> {
    using Is = NVVM::MMATypes;
    if (!type)
      type = NVVM::MmaOp::inferOperandMMAType(registers[0].getType(),
                                              /*isAccumulator=*/false);
    for (auto [name, format] : {std::pair(Is::f16, Format::F16),
                                {Is::bf16, Format::BF16},
                                {Is::tf32, Format::TF32},
                                {Is::f64, Format::F64},
                                {Is::s8, Format::S8},
                                {Is::u8, Format::U8}})
      if (type == name)
        return format;
    return std::nullopt;
  };
  auto formatA = getFormat(op.getMultiplicandAPtxType(), op.getOperandA());
  auto formatB = getFormat(op.getMultiplicandBPtxType(), op.getOperandB());
  NVVM::MMAShapeAttr shape = op.getShape();
  if (!formatA || !formatB || shape.getN() != kMmaN ||
      op.getLayoutA() != NVVM::MMALayout::row ||
      op.getLayoutB() != NVVM::MMALayout::col ||
      op.getIntOverflowBehavior() == NVVM::MMAIntOverflow::satfinite ||
      op.accumPtxType() == NVVM::MMATypes::f16 ||
      op.resultPtxType() == NVVM::MMATypes::f16)
    return decoder.refuse("its shape, types or layouts are not modeled");
  return decodeCall({size_t(shape.getM()), size_t(shape.getK()), *formatA,
                     *formatB, decoder.pass(op.getOperandA()),
                     decoder.pass(op.getOperandB()),
                     decoder.pass(op.getOperandC()), std::nullopt, 0},
                    decoder);
}

static Behavior decodeTileMma(tile::MmaSyncOp op, Decoder &decoder) {
  std::optional<Format> formatA = getFormat(op.getTypeA()),
                        formatB = getFormat(op.getTypeB());
  if (!formatA || !formatB)
    return decoder.refuse("its types are not modeled");
  MmaCall call{kMmaMaxM,
               4 * op.getB().size() *
                   std::max<size_t>(1, 4 / getBytes(*formatA)),
               *formatA,
               *formatB,
               decoder.pass(op.getA()),
               decoder.pass(op.getB()),
               decoder.pass(op.getC()),
               std::nullopt,
               op.getSelector()};
  if (op.getMetadata())
    call.metadata = decoder.read<uint32_t>(op.getMetadata());
  return decodeCall(call, decoder);
}

void sim::addMmaInstructions(InstructionSet &set) {
  set.add(0, decodeMma);
  set.add(0, decodeTileMma);
}

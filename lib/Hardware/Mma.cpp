//===- Mma.cpp - The table of MMA instructions ----------------------------===//

#include "Hardware/Mma.h"

#include <set>

using namespace mlir::tensorcore;

namespace {
struct TypeRow {
  llvm::StringLiteral name;
  int64_t bits;
  ElementType typeClass;
};
} // namespace

using T = ElementType;
using F = Feature;

/// One row for each `ElementType`, in the order of the enumerators.
static constexpr TypeRow kTypes[] = {
    {"f16", 16, T::F16},  {"bf16", 16, T::BF16}, {"f32", 32, T::F32},
    {"f64", 64, T::F64},  {"tf32", 32, T::TF32}, {"e4m3", 8, T::E4M3},
    {"e5m2", 8, T::E4M3}, {"i8", 8, T::I8},      {"u8", 8, T::I8},
    {"i32", 32, T::I32}};

// clang-format off
//                                       kind              A                        B                accumulator      issuer             completion
static constexpr MmaProtocol kWgmma   = {MmaKind::Wgmma,   Home::RegistersOrShared, Home::Shared,    Home::Registers, Issuer::Warpgroup, Completion::WaitGroup};
static constexpr MmaProtocol kMmaSync = {MmaKind::MmaSync, Home::Registers,         Home::Registers, Home::Registers, Issuer::Warp,      Completion::InOrder};
static constexpr MmaProtocol kFma     = {MmaKind::Fma,     Home::Registers,         Home::Registers, Home::Registers, Issuer::Thread,    Completion::InOrder};

static constexpr Mma kInstructions[] = {
  //         multiply accumulate  needs     m   n   maxN k   sparse PTX
  {kWgmma,   T::F16,  T::F32, F::Wgmma,      64, 8,  256, 16},
  {kWgmma,   T::BF16, T::F32, F::Wgmma,      64, 8,  256, 16},
  {kWgmma,   T::TF32, T::F32, F::Wgmma,      64, 8,  256, 8},
  {kWgmma,   T::E4M3, T::F32, F::Wgmma,      64, 8,  256, 32},
  {kWgmma,   T::I8,   T::I32, F::Wgmma,      64, 16, 256, 32},
  {kWgmma,   T::F16,  T::F32, F::Wgmma,      64, 8,  256, 32, true,  82},
  {kWgmma,   T::BF16, T::F32, F::Wgmma,      64, 8,  256, 32, true,  82},
  {kWgmma,   T::E4M3, T::F32, F::Wgmma,      64, 8,  256, 64, true,  82},
  {kWgmma,   T::I8,   T::I32, F::Wgmma,      64, 16, 256, 64, true,  82},
  {kMmaSync, T::F16,  T::F32, F::MmaSyncK16, 16, 8,  8,   16},
  {kMmaSync, T::BF16, T::F32, F::MmaSyncK16, 16, 8,  8,   16},
  {kMmaSync, T::TF32, T::F32, F::MmaSyncK16, 16, 8,  8,   8},
  {kMmaSync, T::E4M3, T::F32, F::MmaSyncFP8, 16, 8,  8,   32, false, 84},
  {kMmaSync, T::I8,   T::I32, F::MmaSyncK16, 16, 8,  8,   32},
  {kMmaSync, T::F64,  T::F64, F::MmaSyncF64, 16, 8,  8,   8},
  {kMmaSync, T::F16,  T::F32, F::MmaSyncK16, 16, 8,  8,   32, true,  85},
  {kMmaSync, T::BF16, T::F32, F::MmaSyncK16, 16, 8,  8,   32, true,  85},
  {kMmaSync, T::E4M3, T::F32, F::MmaSyncFP8, 16, 8,  8,   64, true,  85},
  {kMmaSync, T::I8,   T::I32, F::MmaSyncK16, 16, 8,  8,   64, true,  85},
  {kMmaSync, T::F64,  T::F64, F::MmaSyncK16, 8,  8,  8,   4},
  {kMmaSync, T::F16,  T::F32, F::MmaSync,    16, 8,  8,   8},
  {kMmaSync, T::I8,   T::I32, F::MmaSync,    8,  8,  8,   16},
  {kFma,     T::F32,  T::F32, F::None,       16, 8,  8,   2},
  {kFma,     T::F64,  T::F64, F::None,       16, 8,  8,   2},
  {kFma,     T::I32,  T::I32, F::None,       16, 8,  8,   2},
};
// clang-format on

int64_t mlir::tensorcore::getBitWidth(ElementType type) {
  return kTypes[int(type)].bits;
}

llvm::StringRef mlir::tensorcore::getName(ElementType type) {
  return kTypes[int(type)].name;
}

ElementType mlir::tensorcore::getTypeClass(ElementType type) {
  return kTypes[int(type)].typeClass;
}

int64_t Mma::getFlopsPerCycle(const Target &target) const {
  const Chip &chip = *target.chip;
  if (multiply == T::F64)
    return chip.f64FlopsPerCycle;
  if (!usesTensorCores())
    return target.card.flopsPerCycle;
  int64_t rate =
      accumulate == T::I32 ? chip.flopsPerCycle : target.card.flopsPerCycle;
  bool isEmulated = kind == MmaKind::MmaSync && multiply == T::E4M3 &&
                    !chip.has(F::NativeMmaSyncFP8);
  // Tensor cores consume the same number of bits of A per cycle for all types.
  return rate * (sparse ? 32 : 16) /
         getBitWidth(isEmulated ? T::F16 : multiply);
}

llvm::SmallVector<const Mma *>
mlir::tensorcore::getInstructions(const Chip &chip) {
  llvm::SmallVector<const Mma *> found;
  for (const Mma &instruction : kInstructions)
    if (chip.has(instruction.features))
      found.push_back(&instruction);
  return found;
}

Layout mlir::tensorcore::getAccumulatorLayout(Coord shape, Coord warps,
                                              int64_t together) {
  Layout atom = Layout()
                    .extend(Index::Register, Axis::Column, 2)
                    .extend(Index::Lane, Axis::Column, 4)
                    .extend(Index::Lane, Axis::Row, 8)
                    .extend(Index::Register, Axis::Row, 2);
  Coord size = atom.getShape();
  return atom
      .repeat(Index::Register, Axis::Column,
              shape.column / warps.column / size.column)
      .repeat(Index::Warp, Axis::Row, together)
      .repeat(Index::Register, Axis::Row, shape.row / warps.row / size.row)
      .repeat(Index::Warp, Axis::Row, warps.row / together)
      .repeat(Index::Warp, Axis::Column, warps.column);
}

/// The register layout of one instruction's fragment of A or B.
static Layout getOperandAtom(int64_t k, bool isA, bool matrices,
                             int64_t elementBits) {
  // K may be permuted in any way that A and B share. Giving each lane a pair of
  // f64 avoids bank conflicts in both K-major and MN-major tiles.
  int64_t adjacent = elementBits == 64 ? 2 : 32 / elementBits;
  if (matrices)
    return Layout()
        .extend(Index::Register, Axis::Column, adjacent)
        .extend(Index::Lane, Axis::Column, 4)
        .extend(Index::Lane, Axis::Row, 8)
        .extend(Index::Register, Axis::Row, isA ? 2 : 1)
        .extend(Index::Register, Axis::Column, k / (4 * adjacent));
  Layout row = Layout().extend(Index::Register, Axis::Column, k);
  if (isA)
    return row.broadcast(Index::Lane, 4).repeat(Index::Lane, Axis::Row, 8);
  return row.extend(Index::Register, Axis::Row, 2)
      .extend(Index::Lane, Axis::Row, 4)
      .broadcast(Index::Lane, 8);
}

Layout mlir::tensorcore::getOperandLayout(Coord shape, Coord warps, bool isA,
                                          bool matrices, int64_t elementBits) {
  Layout atom = getOperandAtom(shape.column, isA, matrices, elementBits);
  int64_t rows = shape.row / (isA ? warps.row : warps.column);
  Layout warp =
      atom.repeat(Index::Register, Axis::Row, rows / atom.getShape().row);
  if (isA)
    return warp.repeat(Index::Warp, Axis::Row, warps.row)
        .broadcast(Index::Warp, warps.column);
  return warp.broadcast(Index::Warp, warps.row)
      .repeat(Index::Warp, Axis::Row, warps.column);
}

llvm::SmallVector<const Mma *>
mlir::tensorcore::getTensorCoreInstructions(const Chip &chip) {
  std::set<std::pair<ElementType, ElementType>> listed;
  llvm::SmallVector<const Mma *> found;
  for (const Mma *mma : getInstructions(chip))
    if (mma->usesTensorCores() && !mma->sparse &&
        listed.emplace(mma->multiply, mma->accumulate).second)
      found.push_back(mma);
  return found;
}

bool mlir::tensorcore::hasSparseInstructions(const Chip &chip) {
  return llvm::any_of(getInstructions(chip),
                      [](const Mma *mma) { return mma->sparse; });
}

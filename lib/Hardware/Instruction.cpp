//===- Instruction.cpp - The table of MMA instructions --------------------===//

#include "tensorcore/Hardware/Instruction.h"

using namespace mlir::tensorcore;

namespace {
struct TypeRow {
  llvm::StringLiteral name;
  int64_t bytes;
};
} // namespace

/// In the order of `ElementType`.
static constexpr TypeRow kTypes[] = {{"f16", 2}, {"bf16", 2}, {"f32", 4}};

using T = ElementType;

// clang-format off
static constexpr Instruction kInstructions[] = {
  // family         multiply sum     needs                m   n  maxN k   warps async
  {Family::Wgmma,   T::F16,  T::F32, Feature::Wgmma,      64, 8, 256, 16, 4,    true},
  {Family::Wgmma,   T::BF16, T::F32, Feature::Wgmma,      64, 8, 256, 16, 4,    true},
  {Family::MmaSync, T::F16,  T::F32, Feature::MmaSyncK16, 16, 8, 8,   16, 1,    false},
  {Family::MmaSync, T::BF16, T::F32, Feature::MmaSyncK16, 16, 8, 8,   16, 1,    false},
  {Family::MmaSync, T::F16,  T::F32, Feature::MmaSync,    16, 8, 8,   8,  1,    false},
  {Family::Fma,     T::F16,  T::F32, Feature::None,       16, 8, 8,   2,  1,    false},
  {Family::Fma,     T::BF16, T::F32, Feature::None,       16, 8, 8,   2,  1,    false},
};
// clang-format on

int64_t mlir::tensorcore::getByteWidth(ElementType type) {
  return kTypes[int(type)].bytes;
}

llvm::StringRef mlir::tensorcore::getName(ElementType type) {
  return kTypes[int(type)].name;
}

llvm::SmallVector<const Instruction *>
mlir::tensorcore::getInstructions(const Chip &chip) {
  llvm::SmallVector<const Instruction *> found;
  for (const Instruction &instruction : kInstructions)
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

/// One instruction's part of A or B.
static Layout getFactorAtom(int64_t k, bool isA, bool matrices) {
  if (matrices)
    return Layout()
        .extend(Index::Register, Axis::Column, 2)
        .extend(Index::Lane, Axis::Column, 4)
        .extend(Index::Lane, Axis::Row, 8)
        .extend(Index::Register, Axis::Row, isA ? 2 : 1)
        .extend(Index::Register, Axis::Column, k / 8);
  Layout row = Layout().extend(Index::Register, Axis::Column, k);
  if (isA)
    return row.broadcast(Index::Lane, 4).repeat(Index::Lane, Axis::Row, 8);
  return row.extend(Index::Register, Axis::Row, 2)
      .extend(Index::Lane, Axis::Row, 4)
      .broadcast(Index::Lane, 8);
}

Layout mlir::tensorcore::getFactorLayout(Coord shape, Coord warps, bool isA,
                                         bool matrices) {
  Layout atom = getFactorAtom(shape.column, isA, matrices);
  int64_t rows = shape.row / (isA ? warps.row : warps.column);
  Layout warp =
      atom.repeat(Index::Register, Axis::Row, rows / atom.getShape().row);
  if (isA)
    return warp.repeat(Index::Warp, Axis::Row, warps.row)
        .broadcast(Index::Warp, warps.column);
  return warp.broadcast(Index::Warp, warps.row)
      .repeat(Index::Warp, Axis::Row, warps.column);
}

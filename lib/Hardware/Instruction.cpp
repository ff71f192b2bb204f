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
  // family      multiply accumulate needs        m   n  maxN k   warps async
  {Family::Wgmma, T::F16,  T::F32, Feature::Wgmma, 64, 8, 256, 16, 4,    true},
  {Family::Wgmma, T::BF16, T::F32, Feature::Wgmma, 64, 8, 256, 16, 4,    true},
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

//===- Chip.cpp - The table of chips --------------------------------------===//

#include "tensorcore/Hardware/Chip.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir::tensorcore;

static constexpr int64_t kKiB = 1024;
static constexpr int64_t kMiB = 1024 * kKiB;

static constexpr Feature kHopper = Feature::TMA | Feature::Clusters |
                                   Feature::StoreMatrix |
                                   Feature::DependentLaunch;

// clang-format off
static constexpr Chip kChips[] = {
  // name   cc  PTX features                  shared      flops card
  {"sm_90a", 90, 80, kHopper | Feature::Wgmma, 227 * kKiB, 4096, {"H100 SXM", 132, 1.755, 3.0e12, 50 * kMiB}},
};
// clang-format on

static std::string listChips() {
  return llvm::join(
      llvm::map_range(kChips, [](const Chip &chip) { return chip.name; }),
      ", ");
}

llvm::ArrayRef<Chip> mlir::tensorcore::getChips() { return kChips; }

const Chip &mlir::tensorcore::getDefaultChip() {
  return llvm::cantFail(findChip("sm_90a"));
}

llvm::Expected<const Chip &> mlir::tensorcore::findChip(llvm::StringRef name) {
  for (const Chip &chip : kChips)
    if (chip.name == name)
      return chip;
  return llvm::createStringError("unknown chip '" + name +
                                 "'; the known chips are " + listChips());
}

llvm::Expected<const Chip &>
mlir::tensorcore::findChipForDevice(int capability) {
  for (const Chip &chip : kChips)
    if (chip.capability == capability)
      return chip;
  return llvm::createStringError("the GPU is an sm_" + llvm::Twine(capability) +
                                 "; the known chips are " + listChips());
}

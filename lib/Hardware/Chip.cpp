//===- Chip.cpp - The table of chips --------------------------------------===//

#include "tensorcore/Hardware/Chip.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir::tensorcore;

static constexpr int64_t kKiB = 1024;
static constexpr int64_t kMiB = 1024 * kKiB;

static constexpr Feature kAmpere =
    Feature::MmaSync | Feature::MmaSyncK16 | Feature::AsyncCopy;
static constexpr Feature kBulk =
    kAmpere | Feature::TMA | Feature::StoreMatrix | Feature::DependentLaunch;
static constexpr Feature kHopper = kBulk | Feature::Clusters;

/// The oldest first.
// clang-format off
static constexpr Chip kChips[] = {
  // name    cc   PTX features                 shared: block, SM       flops card
  {"sm_50",  50,  60, Feature::None,             48 * kKiB,  64 * kKiB, 256,  {"GTX 750 Ti", 5, 1.085, 0.086e12, 2 * kMiB}},
  {"sm_52",  52,  60, Feature::None,             48 * kKiB,  96 * kKiB, 256,  {"Tesla M40", 24, 1.114, 0.288e12, 3 * kMiB}},
  {"sm_60",  60,  60, Feature::None,             48 * kKiB,  64 * kKiB, 128,  {"Tesla P100", 56, 1.48, 0.732e12, 4 * kMiB}},
  {"sm_61",  61,  60, Feature::None,             48 * kKiB,  96 * kKiB, 256,  {"Tesla P40", 30, 1.531, 0.346e12, 3 * kMiB}},
  {"sm_70",  70,  60, Feature::None,             96 * kKiB,  96 * kKiB, 1024, {"V100 SXM", 80, 1.53, 0.9e12, 6 * kMiB}},
  {"sm_72",  72,  61, Feature::None,             96 * kKiB,  96 * kKiB, 1024, {"Jetson AGX Xavier", 8, 1.377, 0.137e12, 512 * kKiB}},
  {"sm_75",  75,  65, Feature::MmaSync,          64 * kKiB,  64 * kKiB, 1024, {"T4", 40, 1.59, 0.32e12, 4 * kMiB}},
  {"sm_80",  80,  70, kAmpere,                  163 * kKiB, 164 * kKiB, 2048, {"A100 SXM", 108, 1.41, 1.9e12, 40 * kMiB}},
  {"sm_86",  86,  71, kAmpere,                   99 * kKiB, 100 * kKiB, 512,  {"RTX 3090", 82, 1.695, 0.936e12, 6 * kMiB}},
  {"sm_87",  87,  74, kAmpere,                  163 * kKiB, 164 * kKiB, 2048, {"Jetson AGX Orin", 16, 1.3, 0.205e12, 4 * kMiB}},
  {"sm_89",  89,  78, kAmpere,                   99 * kKiB, 100 * kKiB, 512,  {"RTX 4090", 128, 2.52, 1.008e12, 72 * kMiB}},
  {"sm_90",  90,  80, kHopper,                  227 * kKiB, 228 * kKiB, 4096, {"H100 SXM", 132, 1.755, 3.0e12, 50 * kMiB}},
  {"sm_90a", 90,  80, kHopper | Feature::Wgmma, 227 * kKiB, 228 * kKiB, 4096, {"H100 SXM", 132, 1.755, 3.0e12, 50 * kMiB}},
  {"sm_100", 100, 86, kHopper,                  227 * kKiB, 228 * kKiB, 8192, {"B200", 148, 1.86, 7.7e12, 126 * kMiB}},
  {"sm_120", 120, 87, kBulk,                     99 * kKiB, 100 * kKiB, 512,  {"RTX 5090", 170, 2.407, 1.792e12, 96 * kMiB}},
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
  for (const Chip &chip : llvm::reverse(kChips))
    if (chip.runsOn(capability))
      return chip;
  return llvm::createStringError("the GPU is an sm_" + llvm::Twine(capability) +
                                 "; the known chips are " + listChips());
}

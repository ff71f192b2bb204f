//===- Chip.cpp - The table of chips --------------------------------------===//

#include "Hardware/Chip.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir::tensorcore;

static constexpr int64_t kKiB = 1024;

static constexpr Feature kAmpere =
    Feature::MmaSync | Feature::MmaSyncK16 | Feature::AsyncCopy;
static constexpr Feature kAda = kAmpere | Feature::MmaSyncFP8;
static constexpr Feature kBulk = kAda | Feature::MmaSyncF64 | Feature::TMA |
                                 Feature::StoreMatrix |
                                 Feature::DependentLaunch | Feature::Prefetch;
static constexpr Feature kHopper = kBulk | Feature::Clusters;
static constexpr Feature kNativeFP8 = Feature::NativeMmaSyncFP8;

/// Every known chip, from the oldest to the newest.
// clang-format off
static constexpr Chip kChips[] = {
  // name    cc   PTX features                 shared: block, SM       flops f64   SMs   MHz  GB/s  L2 KiB flops
  {"sm_50",  50,  60, Feature::None,             48 * kKiB,  64 * kKiB, 256,  8,   {  5, 1085,   86,   2048,  256}}, // GTX 750 Ti
  {"sm_52",  52,  60, Feature::None,             48 * kKiB,  96 * kKiB, 256,  8,   { 24, 1114,  288,   3072,  256}}, // Tesla M40
  {"sm_60",  60,  60, Feature::None,             48 * kKiB,  64 * kKiB, 128,  64,  { 56, 1480,  732,   4096,  128}}, // Tesla P100
  {"sm_61",  61,  60, Feature::None,             48 * kKiB,  96 * kKiB, 256,  8,   { 30, 1531,  346,   3072,  256}}, // Tesla P40
  {"sm_70",  70,  60, Feature::None,             96 * kKiB,  96 * kKiB, 1024, 64,  { 80, 1530,  900,   6144, 1024}}, // V100 SXM
  {"sm_72",  72,  61, Feature::None,             96 * kKiB,  96 * kKiB, 1024, 4,   {  8, 1377,  137,    512, 1024}}, // Jetson AGX Xavier
  {"sm_75",  75,  65, Feature::MmaSync,          64 * kKiB,  64 * kKiB, 1024, 4,   { 40, 1590,  320,   4096, 1024}}, // T4
  {"sm_80",  80,  70, kAmpere,                  163 * kKiB, 164 * kKiB, 2048, 128, {108, 1410, 2039,  40960, 2048}}, // A100 SXM
  {"sm_86",  86,  71, kAmpere,                   99 * kKiB, 100 * kKiB, 1024, 4,   { 82, 1695,  936,   6144,  512}}, // RTX 3090
  {"sm_87",  87,  74, kAmpere,                  163 * kKiB, 164 * kKiB, 2048, 4,   { 16, 1300,  205,   4096, 2048}}, // Jetson AGX Orin
  {"sm_89",  89,  78, kAda | kNativeFP8,         99 * kKiB, 100 * kKiB, 1024, 4,   {128, 2520, 1008,  73728,  512}}, // RTX 4090
  {"sm_90",  90,  80, kHopper,                  227 * kKiB, 228 * kKiB, 4096, 256, {132, 1980, 3352,  51200, 4096}}, // H100 SXM
  {"sm_90a", 90,  80, kHopper | Feature::Wgmma, 227 * kKiB, 228 * kKiB, 4096, 256, {132, 1980, 3352,  51200, 4096}}, // H100 SXM
  {"sm_100", 100, 86, kHopper,                  227 * kKiB, 228 * kKiB, 8192, 128, {148, 1965, 7700, 129024, 8192}}, // B200
  {"sm_120", 120, 87, kBulk | kNativeFP8,        99 * kKiB, 100 * kKiB, 1024, 4,   {170, 2407, 1792,  98304,  512}}, // RTX 5090
};
// clang-format on

int64_t Chip::getFlopsPerCycle(llvm::StringRef gpu) const {
  // The tensor cores of a GeForce card accumulate in f32 at half their rate.
  bool isHalved = has(Feature::MmaSync) && gpu.contains("GeForce");
  return flopsPerCycle / (isHalved ? 2 : 1);
}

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

//===- Targets.cpp - Which GPU a compile is for ---------------------------===//

#include "Engine/Targets.h"

#include "Schedule/TuningDatabase.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::tensorcore;

std::vector<TunedGPU>
tensorcore::listTunedGPUs(const PipelineOptions &options) {
  // The map follows the order of the table of chips, which has the oldest
  // first.
  std::map<std::pair<const Chip *, std::string>, Card> cards;
  // A file that cannot be read is reported if an op needs it.
  llvm::consumeError(
      TuningDatabase(options.tuningDatabase)
          .walk([&](const TuningResult &result) {
            llvm::Expected<const Chip &> chip = findChip(result.chip);
            if (!chip)
              llvm::consumeError(chip.takeError());
            else if (options.gpu.empty() || options.gpu == result.key.gpu)
              cards.try_emplace({&*chip, result.key.gpu}, result.card);
          }));
  std::vector<TunedGPU> gpus;
  for (const auto &[key, card] : cards)
    gpus.push_back({key.second, key.first, card});
  return gpus;
}

static Card getCard(const runtime::DeviceInfo &device) {
  return {device.smCount, std::lround(device.hertz / 1e6),
          std::lround(device.memoryBytesPerSecond / 1e9),
          std::lround(double(device.l2Bytes) / 1024)};
}

static void supply(Card &card, const Card &known) {
  for (auto [name, figure] : kCardFigures)
    if (!(card.*figure))
      card.*figure = known.*figure;
}

/// The driver does not report the tensor-core rate, so it is looked up by the
/// GPU's name.
static void supplyRate(Card &card, const Chip &chip, StringRef gpu) {
  if (!card.flopsPerCycle)
    card.flopsPerCycle = chip.getFlopsPerCycle(gpu);
}

/// Targets the GPU that the options name, with the newest chip that it has
/// results for. If they name none, targets the only GPU that has results for
/// the chip.
static void adoptTunedGPU(PipelineOptions &options, const Chip *chip,
                          ArrayRef<TunedGPU> gpus) {
  bool isNamed = !options.gpu.empty();
  if (!chip && !isNamed)
    chip = &getDefaultChip();
  auto matches = llvm::filter_to_vector<1>(
      gpus, [&](const TunedGPU &gpu) { return !chip || gpu.chip == chip; });
  if (matches.empty() || (!isNamed && matches.size() > 1))
    return;
  options.gpu = matches.back().name;
  options.chip = matches.back().chip;
  supply(options.card, matches.back().card);
  supplyRate(options.card, *options.chip, options.gpu);
}

LogicalResult tensorcore::completeTarget(ModuleOp module,
                                         CompileRequest &request) {
  PipelineOptions &options = request.options;
  const Chip *chip = options.chip;
  if (!chip && findTargetAttr(module))
    chip = getTarget(module).chip;
  const runtime::DeviceInfo *device = request.device;
  if (!device) {
    adoptTunedGPU(options, chip, request.tunedGPUs);
    return success();
  }
  if (!chip) {
    llvm::Expected<const Chip &> found = findChipForDevice(device->capability);
    if (!found)
      return emitError(module.getLoc(), llvm::toString(found.takeError()));
    chip = options.chip = &*found;
  }
  if (chip->runsOn(device->capability))
    supply(options.card, getCard(*device));
  if (chip->capability == device->capability)
    supplyRate(options.card, *chip, device->name);
  return success();
}

LogicalResult tensorcore::checkTunedTarget(ModuleOp module,
                                           const CompileRequest &request) {
  const runtime::DeviceInfo &device = *request.device;
  auto refuse = [&] {
    return emitError(module.getLoc(), "cannot tune on the ") << device.name;
  };
  auto [chip, card] = getTarget(module);
  if (request.options.gpu != device.name)
    return refuse() << " for the " << request.options.gpu;
  if (!chip->runsOn(device.capability))
    return refuse() << " for " << chip->name;
  Card own = getCard(device);
  for (auto [name, figure] : kCardFigures)
    if (own.*figure && card.*figure != own.*figure)
      return refuse() << " with " << llvm::join(llvm::split(name, '_'), "-")
                      << " at " << card.*figure << ", as its own is "
                      << own.*figure;
  return success();
}

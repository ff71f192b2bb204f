//===- Info.cpp - The devices that tc-run can use -------------------------===//

#include "Info.h"

#include "Bench/Benchmark.h"
#include "Engine/Assembler.h"
#include "Support/Source.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

#include <climits>

using namespace mlir;
using namespace mlir::tensorcore;
using llvm::formatv;
namespace json = llvm::json;

namespace {
struct Generation {
  /// The generation's highest compute capability, times ten.
  int lastCapability;
  llvm::StringLiteral name;
};
} // namespace

static constexpr Generation kGenerations[] = {{49, "before Maxwell"},
                                              {59, "Maxwell"},
                                              {69, "Pascal"},
                                              {74, "Volta"},
                                              {79, "Turing"},
                                              {88, "Ampere"},
                                              {89, "Ada"},
                                              {99, "Hopper"},
                                              {129, "Blackwell"},
                                              {INT_MAX, "after Blackwell"}};

static const Generation &getGeneration(int capability) {
  return *llvm::find_if(kGenerations, [&](const Generation &generation) {
    return capability <= generation.lastCapability;
  });
}

/// Each `describe` function prints to `os`, and returns the same facts as JSON.
static json::Array describeTypes(const runtime::DeviceInfo &info,
                                 const Chip &chip, raw_ostream &os) {
  json::Array types;
  std::string caveat = chip.capability == info.capability
                           ? ""
                           : (", if as fast as " + chip.name).str();
  for (const Mma *instruction : getTensorCoreInstructions(chip)) {
    StringRef multiply = getName(instruction->multiply);
    StringRef accumulate = getName(instruction->accumulate);
    double tflops = getPeakFlops(info, chip, *instruction) / 1e12;
    os << formatv("  tensor cores   {0} into {1}, {2:F0} TFLOP/s at peak{3}\n",
                  multiply, accumulate, tflops, caveat);
    types.push_back(json::Object{{"multiply", multiply},
                                 {"accumulate", accumulate},
                                 {"peak_tflops", tflops}});
  }
  if (types.empty())
    os << "  tensor cores   not used; kernels multiply with fma\n";
  return types;
}

static json::Object describeGpu(int ordinal, raw_ostream &os) {
  std::string id = "cuda:" + std::to_string(ordinal);
  json::Object facts{{"device", id}};
  runtime::CudaDevice *device = nullptr;
  runtime::Status status = runtime::CudaDevice::get(ordinal, device);
  if (status.failed()) {
    os << id << "  unusable: " << status.getMessage() << "\n";
    facts["error"] = toValidUTF8(status.getMessage());
    return facts;
  }

  const runtime::DeviceInfo &info = device->getInfo();
  const Generation &generation = getGeneration(info.capability);
  llvm::Expected<const Chip &> chip = findChipForDevice(info.capability);
  bool sparse = chip && hasSparseInstructions(*chip);
  os << id << "  " << info.name << "\n"
     << formatv("  generation     {0}, compute capability {1}.{2}\n",
                generation.name, info.capability / 10, info.capability % 10)
     << formatv("  SMs            {0}, at up to {1:F0} MHz\n", info.smCount,
                info.hertz / 1e6)
     << formatv("  memory         {0} MiB, at {1:F0} GB/s\n",
                info.memoryBytes >> 20, info.memoryBytesPerSecond / 1e9)
     << formatv("  L2             {0} MiB\n", info.l2Bytes >> 20)
     << formatv("  shared memory  {0} KiB a block\n",
                info.sharedBytesPerBlock >> 10)
     << formatv("  threads        {0} a block, with up to {1} registers each\n",
                kMaxWarpsPerBlock * kWarpSize, kMaxRegistersPerThread)
     << "  sparsity       " << (sparse ? "2:4" : "none") << "\n";
  facts["name"] = toValidUTF8(info.name);
  facts["generation"] = generation.name;
  facts["capability"] = info.capability;
  facts["sparsity"] = sparse ? json::Value("2:4") : nullptr;
  facts["threads_per_block"] = kMaxWarpsPerBlock * kWarpSize;
  facts["registers_per_thread"] = kMaxRegistersPerThread;
  facts["sm_count"] = info.smCount;
  facts["hertz"] = info.hertz;
  facts["memory_bytes"] = info.memoryBytes;
  facts["memory_bytes_per_second"] = info.memoryBytesPerSecond;
  facts["l2_bytes"] = info.l2Bytes;
  facts["shared_bytes_per_block"] = info.sharedBytesPerBlock;

  if (!chip) {
    std::string cause = llvm::toString(chip.takeError());
    os << "  chip           unsupported: " << cause << "\n";
    facts["error"] = cause;
    return facts;
  }
  os << "  chip           " << chip->name << "\n";
  facts["chip"] = chip->name;
  facts["types"] = describeTypes(info, *chip, os);
  return facts;
}

static json::Object describeSimulator(raw_ostream &os) {
  auto names = llvm::map_to_vector(
      getChips(), [](const Chip &chip) -> StringRef { return chip.name; });
  os << "sim  the simulator, on the CPU\n"
     << "  chips          " << llvm::join(names, ", ") << "\n";
  return json::Object{{"device", "sim"}, {"chips", json::Array(names)}};
}

static json::Object describeMachine(raw_ostream &os) {
  json::Object facts{{"driver", nullptr}, {"ptxas", nullptr}};
  json::Array devices;
  int version = 0, count = 0;
  runtime::Status status = runtime::queryDriver(version, count);
  if (status.failed()) {
    os << "no GPU: " << status.getMessage() << "\n";
    facts["no_gpu"] = toValidUTF8(status.getMessage());
  } else {
    for (int ordinal = 0; ordinal < count; ++ordinal)
      devices.push_back(describeGpu(ordinal, os));
    std::string cuda = formatv("{0}.{1}", version / 1000, version % 1000 / 10);
    os << "driver: CUDA " << cuda << "\n";
    facts["driver"] = cuda;
  }
  std::optional<std::string> ptxas = findPtxas();
  os << "ptxas: " << ptxas.value_or("none, so the driver assembles") << "\n";
  if (ptxas)
    facts["ptxas"] = toValidUTF8(*ptxas);
  devices.push_back(describeSimulator(os));
  facts["devices"] = std::move(devices);
  return facts;
}

void tensorcore::printDevices(bool asJSON) {
  json::Value facts = describeMachine(asJSON ? llvm::nulls() : llvm::outs());
  if (asJSON)
    llvm::outs() << formatv("{0:2}\n", facts);
}

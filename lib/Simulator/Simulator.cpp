//===- Simulator.cpp - A GPU on the CPU -----------------------------------===//

#include "Simulator/Simulator.h"

#include "Simulator/Program.h"
#include "Simulator/TensorMap.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::sim;
using runtime::Status;

static constexpr int kMaxThreadsPerBlock = 1024;
/// Larger clusters are not portable, and need an opt-in.
static constexpr int kMaxPortableCluster = 8;
static constexpr int kFirstWithClustersAndTma = 90;

namespace {
class SimulatedModule : public runtime::Module {
public:
  SimulatedModule(Simulator &device, std::unique_ptr<Program> program,
                  const SimulatorOptions &options, GlobalMemory &global,
                  Stream &stream)
      : Module(device), program(std::move(program)), options(options),
        global(global), stream(stream) {}

  Status launch(const runtime::KernelInfo &kernel, int64_t maxBlocks,
                void **parameters, void *stream) override;

private:
  Status run(const runtime::KernelInfo &kernel, int64_t maxBlocks,
             void **parameters);
  std::string findExceededLimit(const runtime::KernelInfo &kernel,
                                const CompiledKernel &compiled) const;

  std::unique_ptr<Program> program;
  SimulatorOptions options;
  GlobalMemory &global;
  Stream &stream;
};
} // namespace

std::string
SimulatedModule::findExceededLimit(const runtime::KernelInfo &kernel,
                                   const CompiledKernel &compiled) const {
  using llvm::formatv;
  int64_t maxThreads = std::min<int64_t>(
      kMaxThreadsPerBlock, compiled.maxThreads.value_or(kMaxThreadsPerBlock));
  if (kernel.threads < 1 || kernel.threads > maxThreads)
    return formatv("{0} threads, where a block may have 1 to {1}",
                   kernel.threads, maxThreads);
  if (compiled.exactThreads && kernel.threads != *compiled.exactThreads)
    return formatv("{0} threads, where the kernel requires {1}", kernel.threads,
                   *compiled.exactThreads);
  if (kernel.sharedBytes < 0 ||
      kernel.sharedBytes > options.sharedBytesPerBlock)
    return formatv("{0} bytes of shared memory, where a block may have {1}",
                   kernel.sharedBytes, options.sharedBytesPerBlock);
  int maxCluster =
      options.capability < kFirstWithClustersAndTma ? 1 : kMaxPortableCluster;
  if (kernel.clusterSize < 1 || kernel.clusterSize > maxCluster)
    return formatv("clusters of {0} blocks, where sm_{1} allows up to {2}",
                   kernel.clusterSize, options.capability, maxCluster);
  if (compiled.clusterSize && kernel.clusterSize != *compiled.clusterSize)
    return formatv("clusters of {0} blocks, where the kernel requires {1}",
                   kernel.clusterSize, *compiled.clusterSize);
  return "";
}

Status SimulatedModule::run(const runtime::KernelInfo &kernel,
                            int64_t maxBlocks, void **parameters) {
  auto found = program->kernels.find(kernel.name);
  if (found == program->kernels.end())
    return Status("the module has no such kernel");
  const CompiledKernel &compiled = found->second;
  if (std::string limit = findExceededLimit(kernel, compiled); !limit.empty())
    return Status("cannot launch with " + limit);

  int64_t blocks = maxBlocks;
  if (kernel.persistent) {
    // However few SMs there are, they hold one cluster.
    blocks = std::min(blocks,
                      std::max<int64_t>(options.smCount, kernel.clusterSize));
    blocks -= blocks % kernel.clusterSize;
  } else if (blocks % kernel.clusterSize != 0) {
    return Status(llvm::formatv(
        "cannot launch with {0} blocks, which are not whole clusters", blocks));
  }
  if (blocks < 1)
    return Status(llvm::formatv(
        "cannot launch with {0} blocks, which is less than one cluster",
        maxBlocks));

  std::vector<const void *> tensorMaps;
  for (unsigned index : compiled.tensorMaps)
    tensorMaps.push_back(parameters[index]);
  std::optional<Visibility> visibility;
  if (compiled.communicates)
    visibility.emplace(blocks, kernel.clusterSize);
  stream.beginLaunch(kernel.name, kernel.dependentLaunch != 0);
  Status status =
      runGrid({kernel, compiled.function, parameters, std::move(tensorMaps),
               static_cast<unsigned>(blocks), options.smCount, global, stream,
               visibility ? &*visibility : nullptr, options.seed});
  stream.endLaunch();
  return status;
}

Status SimulatedModule::launch(const runtime::KernelInfo &kernel,
                               int64_t maxBlocks, void **parameters,
                               void * /*stream*/) {
  Status status = run(kernel, maxBlocks, parameters);
  if (!status.failed())
    return status;
  return Status(
      llvm::formatv("kernel '{0}': {1}", kernel.name, status.getMessage()));
}

Simulator::Simulator(const SimulatorOptions &options) : options(options) {
  info.name = llvm::formatv("simulated sm_{0}", options.capability);
  info.capability = options.capability;
  info.smCount = options.smCount;
  info.sharedBytesPerBlock = options.sharedBytesPerBlock;
}

llvm::Expected<std::unique_ptr<runtime::Module>>
Simulator::load(gpu::GPUModuleOp module) {
  auto program = compileProgram(module, options.capability);
  if (!program)
    return program.takeError();
  return std::make_unique<SimulatedModule>(*this, std::move(*program), options,
                                           global, stream);
}

Status Simulator::allocate(size_t bytes, void *&memory) {
  if (std::error_code error = global.allocate(bytes, memory))
    return Status(llvm::formatv("cannot allocate {0} bytes: {1}", bytes,
                                error.message()));
  stream.addCallerWrite(memory, bytes);
  return {};
}

void Simulator::release(void *memory) {
  stream.forget(memory, global.release(memory));
}

/// Copies if the range at `device`, which is either `to` or `from`, lies in an
/// allocation.
static Status copyIfAllocated(const GlobalMemory &global, const void *device,
                              void *to, const void *from, size_t bytes) {
  if (bytes == 0)
    return {};
  auto address = reinterpret_cast<uint64_t>(device);
  if (!global.find(address, bytes))
    return Status(llvm::formatv("out-of-bounds copy of {0} bytes {1}", bytes,
                                global.describe(address)));
  std::memcpy(to, from, bytes);
  return {};
}

Status Simulator::copyToDevice(void *to, const void *from, size_t bytes) {
  TENSORCORE_TRY(copyIfAllocated(global, to, to, from, bytes));
  stream.addCallerWrite(to, bytes);
  return {};
}

Status Simulator::initialize(void *to, const void *from, size_t bytes) {
  TENSORCORE_TRY(copyIfAllocated(global, to, to, from, bytes));
  stream.forget(to, bytes);
  return {};
}

Status Simulator::copyToHost(void *to, const void *from, size_t bytes) {
  stream.synchronize();
  return copyIfAllocated(global, from, to, from, bytes);
}

Status Simulator::encodeTensorMap(const runtime::TensorMapSpec &spec,
                                  runtime::TensorMap &map) {
  if (options.capability < kFirstWithClustersAndTma)
    return Status(
        llvm::formatv("sm_{0} has no tensor maps", options.capability));
  return packTensorMap(spec, map);
}

//===- Simulator.h - A GPU on the CPU -------------------------------------===//
//
// Runs NVVM-level kernels thread by thread, and reports what a GPU would leave
// undefined. It follows the PTX manual and uses nothing from Hardware/, so it
// cannot agree with the compiler on a mistake. See docs/internals/simulator.md.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_SIMULATOR_SIMULATOR_H
#define TENSORCORE_SIMULATOR_SIMULATOR_H

#include "Runtime/Device.h"
#include "Simulator/GlobalMemory.h"
#include "Simulator/Stream.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "llvm/Support/Error.h"

namespace mlir::tensorcore::sim {

struct SimulatorOptions {
  /// Compute capability times ten.
  int capability = 90;
  /// Each SM holds one block, so few SMs make a persistent kernel loop.
  int64_t smCount = 4;
  int64_t sharedBytesPerBlock = int64_t{227} * 1024;
  /// Decides the order of blocks, warps and lanes, and when TMA loads land. Any
  /// six consecutive seeds cover every pairing of order and timing.
  uint64_t seed = 0;
};

/// One host thread at a time may use a simulator and its modules.
class Simulator : public runtime::Device {
public:
  explicit Simulator(const SimulatorOptions &options);

  /// Compiles the kernels of `module` for the host, and leaves it unchanged.
  /// The result needs this simulator, but neither `module` nor its context.
  /// Its launches run to completion and return the first fault.
  llvm::Expected<std::unique_ptr<runtime::Module>>
  load(gpu::GPUModuleOp module);

  const runtime::DeviceInfo &getInfo() const override { return info; }

  /// New memory has every bit set, which is NaN in the floating-point types.
  runtime::Status allocate(size_t bytes, void *&memory) override;
  void release(void *memory) override;

  /// Like `allocate`, this stands for a write by the caller's own kernels,
  /// which a dependent launch may overlap.
  runtime::Status copyToDevice(void *to, const void *from,
                               size_t bytes) override;
  runtime::Status copyToHost(void *to, const void *from, size_t bytes) override;
  runtime::Status initialize(void *to, const void *from, size_t bytes) override;

  bool checksAccesses() const override { return true; }

  runtime::Status encodeTensorMap(const runtime::TensorMapSpec &spec,
                                  runtime::TensorMap &map) override;

private:
  SimulatorOptions options;
  runtime::DeviceInfo info;
  GlobalMemory global;
  Stream stream;
};

} // namespace mlir::tensorcore::sim

#endif // TENSORCORE_SIMULATOR_SIMULATOR_H

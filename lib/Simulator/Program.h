//===- Program.h - Kernels compiled for the host --------------------------===//

#ifndef TENSORCORE_SIMULATOR_PROGRAM_H
#define TENSORCORE_SIMULATOR_PROGRAM_H

#include "Simulator/Machine.h"

#include "Support/HostJIT.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "llvm/ADT/StringMap.h"

namespace mlir::tensorcore::sim {

struct CompiledKernel {
  KernelFunction *function = nullptr;
  /// The indices of the parameters that are passed `byval`.
  SmallVector<unsigned> tensorMaps;
  /// The launch bounds that the kernel's attributes require.
  std::optional<int64_t> maxThreads, exactThreads, clusterSize;
  /// Whether any op has `Decoder::communicates`.
  bool communicates = false;
};

struct Program {
  /// Compiled code holds the addresses of these instructions.
  std::deque<DecodedOp> instructions;
  llvm::StringMap<CompiledKernel> kernels;
  std::unique_ptr<HostJIT> jit;
};

llvm::Expected<std::unique_ptr<Program>> compileProgram(gpu::GPUModuleOp module,
                                                        int capability);

} // namespace mlir::tensorcore::sim

#endif // TENSORCORE_SIMULATOR_PROGRAM_H

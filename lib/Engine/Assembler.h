//===- Assembler.h - From PTX to code on a GPU ----------------------------===//

#ifndef TENSORCORE_ENGINE_ASSEMBLER_H
#define TENSORCORE_ENGINE_ASSEMBLER_H

#include "Engine/Program.h"
#include "Runtime/Cuda.h"

namespace mlir::tensorcore {

/// Returns `$TENSORCORE_PTXAS`, or else the ptxas on the path or in the CUDA
/// Toolkit. Returns nothing if there is none, or if the variable is empty.
std::optional<std::string> findPtxas();

struct Cubin {
  std::string bytes;
  /// Warnings that ptxas spilled registers, serialized wgmma or ignored
  /// `setmaxnreg`.
  std::string warnings;
};

llvm::Expected<Cubin> assemble(StringRef ptxas, const Program &program);

struct LoadedKernels {
  std::unique_ptr<runtime::Module> module;
  /// "ptxas" or "driver".
  StringRef assembler;
  std::string warnings;
};

/// Assembles with ptxas where there is one, and else with the driver's JIT.
llvm::Expected<LoadedKernels> loadKernels(const Program &program,
                                          runtime::CudaDevice &device);

} // namespace mlir::tensorcore

#endif // TENSORCORE_ENGINE_ASSEMBLER_H

//===- PTX.h - From kernels to PTX ----------------------------------------===//

#ifndef TENSORCORE_CONVERSION_NVVMTOPTX_PTX_H
#define TENSORCORE_CONVERSION_NVVMTOPTX_PTX_H

#include "Hardware/Chip.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::tensorcore {

/// Detaches the `gpu.module` of our kernels from `module`. The result is empty
/// if there are no kernels.
OwningOpRef<gpu::GPUModuleOp> takeKernels(ModuleOp module);

std::vector<std::string> getKernelNames(gpu::GPUModuleOp kernels);

/// The max shared memory per block, over all the kernels.
int64_t getSharedBytes(gpu::GPUModuleOp kernels);

/// Compiles a module of kernels, in which only NVVM and LLVM ops are left.
llvm::Expected<std::string> emitPTX(gpu::GPUModuleOp kernels, const Chip &chip);

/// The PTX version, times ten, of the output of `emitPTX`. Some instructions
/// need a later one than their chip does.
int readPTXVersion(StringRef ptx);

} // namespace mlir::tensorcore

#endif // TENSORCORE_CONVERSION_NVVMTOPTX_PTX_H

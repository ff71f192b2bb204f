//===- PTX.h - From kernels to PTX ----------------------------------------===//

#ifndef TENSORCORE_CONVERSION_NVVMTOPTX_PTX_H
#define TENSORCORE_CONVERSION_NVVMTOPTX_PTX_H

#include "Hardware/Chip.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::tensorcore {

/// Takes our kernels, of which there may be none, out of `module`.
OwningOpRef<gpu::GPUModuleOp> takeKernels(ModuleOp module);

std::vector<std::string> getKernelNames(gpu::GPUModuleOp kernels);

/// The most shared memory that a block of any kernel takes.
int64_t getSharedBytes(gpu::GPUModuleOp kernels);

/// Compiles a module of kernels, in which only NVVM and LLVM ops are left.
llvm::Expected<std::string> emitPTX(gpu::GPUModuleOp kernels, const Chip &chip);

/// The version, times ten, of what `emitPTX` gave. Some instructions ask for a
/// later one than their chip does.
int readPTXVersion(StringRef ptx);

} // namespace mlir::tensorcore

#endif // TENSORCORE_CONVERSION_NVVMTOPTX_PTX_H

//===- Optimize.h - From MLIR to optimized LLVM IR ------------------------===//

#ifndef TENSORCORE_SUPPORT_OPTIMIZE_H
#define TENSORCORE_SUPPORT_OPTIMIZE_H

#include "mlir/IR/Operation.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/Error.h"

namespace llvm {
class TargetMachine;
} // namespace llvm

namespace mlir::tensorcore {

/// Registers LLVM's back ends for this CPU and for NVPTX, once.
void initializeBackEnds();

/// Optimizes `module` for `machine`. A level of 0 changes nothing.
void optimize(llvm::Module &module, llvm::TargetMachine &machine,
              unsigned optLevel);

/// Translates a module of the LLVM dialect and optimizes it for `machine`.
llvm::Expected<std::unique_ptr<llvm::Module>>
translateAndOptimize(Operation *module, llvm::LLVMContext &context,
                     llvm::TargetMachine &machine, unsigned optLevel);

} // namespace mlir::tensorcore

#endif // TENSORCORE_SUPPORT_OPTIMIZE_H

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

/// Translates a module of the LLVM dialect and optimizes it for `machine`.
/// `prepare` runs on the LLVM module between the two steps.
llvm::Expected<std::unique_ptr<llvm::Module>>
translateAndOptimize(Operation *module, llvm::LLVMContext &context,
                     llvm::TargetMachine &machine, unsigned optLevel,
                     function_ref<void(llvm::Module &)> prepare = {});

} // namespace mlir::tensorcore

#endif // TENSORCORE_SUPPORT_OPTIMIZE_H

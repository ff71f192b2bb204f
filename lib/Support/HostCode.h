//===- HostCode.h - Object files of LLVM-dialect code ---------------------===//

#ifndef TENSORCORE_SUPPORT_HOSTCODE_H
#define TENSORCORE_SUPPORT_HOSTCODE_H

#include "mlir/IR/Operation.h"
#include "llvm/Support/Error.h"

namespace mlir::tensorcore {

llvm::Expected<std::string> compileForThisCPU(Operation *module,
                                              unsigned optLevel);

/// Returns a string that differs between CPUs that cannot share the object
/// files of `compileForThisCPU`.
std::string describeThisCPU();

/// Compiles an object file that runs on every CPU of this machine's
/// architecture.
llvm::Expected<std::string> compileForAnyCPU(Operation *module);

} // namespace mlir::tensorcore

#endif // TENSORCORE_SUPPORT_HOSTCODE_H

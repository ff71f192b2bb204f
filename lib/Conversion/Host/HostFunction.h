//===- HostFunction.h - What both forms of host functions share -----------===//

#ifndef TENSORCORE_CONVERSION_HOST_HOSTFUNCTION_H
#define TENSORCORE_CONVERSION_HOST_HOSTFUNCTION_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::tensorcore {

/// Reports the first op or type that the host cannot take.
LogicalResult checkHostFunction(func::FuncOp source);

/// Writes each slice and reshape as a `memref.reinterpret_cast`. The stock
/// `expand-strided-metadata` crashes on two dynamic sizes in one group, and
/// trusts the stride of a dynamic size of 1.
void expandViews(Operation *function);

/// Writes `affine` ops and rounding divisions with the plainer `arith` ops.
void expandArithmetic(Operation *function);

void simplifyHostCode(Operation *function, RewritePatternSet patterns);

/// The arguments and the constants that a launch may write.
DenseSet<Value> findWrittenBuffers(func::FuncOp function);

/// `bytes`, `repeats` times over.
struct ConstantData {
  std::string bytes;
  int64_t repeats;
};

/// Reports a global that is no constant, or one that is `written`.
FailureOr<ConstantData> readConstant(memref::GetGlobalOp op, bool written,
                                     SymbolTableCollection &symbols);

/// Once the functions are gone.
void eraseUnusedGlobals(ModuleOp module);

} // namespace mlir::tensorcore

#endif // TENSORCORE_CONVERSION_HOST_HOSTFUNCTION_H

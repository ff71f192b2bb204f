//===- HostFunction.h - What both forms of host functions share -----------===//

#ifndef TENSORCORE_CONVERSION_HOST_HOSTFUNCTION_H
#define TENSORCORE_CONVERSION_HOST_HOSTFUNCTION_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::tensorcore {

/// Reports the first op or type that host code does not support.
LogicalResult checkHostFunction(func::FuncOp source);

/// Rewrites each slice and reshape as a `memref.reinterpret_cast`. Upstream's
/// `expand-strided-metadata` crashes on two dynamic sizes in one group, and
/// trusts the stride of a dynamic size of 1.
void expandViews(Operation *function);

/// Expands `affine` ops and rounding divisions into simpler `arith` ops.
void expandArithmetic(Operation *function);

void simplifyHostCode(Operation *function, RewritePatternSet patterns);

/// The arguments and the constants that a launch may write.
DenseSet<Value> findWrittenBuffers(func::FuncOp function);

/// A constant's data, which is `bytes` repeated `repeats` times.
struct ConstantData {
  std::string bytes;
  int64_t repeats;
  /// Whether this is only the initial value of memory that kernels may write.
  bool isVariable;
};

/// Reads the data of a global. Emits an error if it has none, or is a
/// constant that is `written`.
FailureOr<ConstantData> readConstant(memref::GetGlobalOp op, bool written,
                                     SymbolTableCollection &symbols);

/// Erases the globals that have no users. Call it after erasing the functions.
void eraseUnusedGlobals(ModuleOp module);

} // namespace mlir::tensorcore

#endif // TENSORCORE_CONVERSION_HOST_HOSTFUNCTION_H

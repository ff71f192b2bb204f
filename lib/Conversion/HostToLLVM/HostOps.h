//===- HostOps.h - The steps of lowering a host function ------------------===//

#ifndef TENSORCORE_LIB_CONVERSION_HOSTTOLLVM_HOSTOPS_H
#define TENSORCORE_LIB_CONVERSION_HOSTTOLLVM_HOSTOPS_H

#include "RuntimeCalls.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::tensorcore {

/// Writes each slice and reshape as a `memref.reinterpret_cast`. The stock
/// `expand-strided-metadata` crashes on two dynamic sizes in one group, and
/// trusts the stride of a dynamic size of 1.
void expandViews(Operation *function);

/// Replaces the arguments of `source`, and its ops that need the runtime, by
/// calls. What is left is upstream's to lower.
LogicalResult lowerHostOps(func::FuncOp source, ImplicitLocOpBuilder &b,
                           RuntimeCalls &runtime,
                           const LLVMTypeConverter &converter);

} // namespace mlir::tensorcore

#endif // TENSORCORE_LIB_CONVERSION_HOSTTOLLVM_HOSTOPS_H

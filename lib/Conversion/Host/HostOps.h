//===- HostOps.h - Host ops as runtime calls ------------------------------===//

#ifndef TENSORCORE_CONVERSION_HOST_HOSTOPS_H
#define TENSORCORE_CONVERSION_HOST_HOSTOPS_H

#include "Conversion/Host/HostFunction.h"
#include "Conversion/Host/RuntimeCalls.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"

namespace mlir::tensorcore {

/// Replaces the arguments of `source`, and its ops that need the runtime, by
/// calls. Upstream's patterns can lower the ops that remain.
LogicalResult lowerHostOps(func::FuncOp source, ImplicitLocOpBuilder &b,
                           RuntimeCalls &runtime,
                           const LLVMTypeConverter &converter);

} // namespace mlir::tensorcore

#endif // TENSORCORE_CONVERSION_HOST_HOSTOPS_H

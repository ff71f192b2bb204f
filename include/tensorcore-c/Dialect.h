//===- Dialect.h - tensorcore in MLIR's C API -----------------------------===//

#ifndef TENSORCORE_C_DIALECT_H
#define TENSORCORE_C_DIALECT_H

#include "mlir-c/IR.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Registering the dialect also registers the dialects that its passes read and
/// write.
MLIR_DECLARE_CAPI_DIALECT_REGISTRATION(TensorCore, tensorcore);

/// Lets `mlirParsePassPipeline` find our passes and pipelines.
void tcRegisterPasses(void);

#ifdef __cplusplus
}
#endif

#endif // TENSORCORE_C_DIALECT_H

//===- Dialect.cpp - tensorcore in MLIR's C API ---------------------------===//

#include "tensorcore-c/Dialect.h"

#include "Dialect/TensorCore/IR/TensorCore.h"
#include "mlir/CAPI/Registration.h"
#include "tensorcore/Pipeline/Pipeline.h"

using namespace mlir::tensorcore;

// MLIR's registration macro would omit the dependent dialects and the
// interfaces.
MlirDialectHandle mlirGetDialectHandle__tensorcore__() {
  static const MlirDialectRegistrationHooks hooks{
      [](MlirDialectRegistry registry) { registerDialects(*unwrap(registry)); },
      [](MlirContext context) {
        return wrap(unwrap(context)->getOrLoadDialect<TensorCoreDialect>());
      },
      [] { return wrap(TensorCoreDialect::getDialectNamespace()); }};
  return {&hooks};
}

void tcRegisterPasses(void) { registerPasses(); }

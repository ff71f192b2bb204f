//===- Bufferization.cpp - Models for one-shot-bufferize ------------------===//

#include "Builder/DestinationModel.h"
#include "Dialect/TensorCore/IR/TensorCore.h"

using namespace mlir;
using namespace mlir::tensorcore;

void tensorcore::registerBufferizationModels(DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, TensorCoreDialect *) {
    attachDestinationModels<readsOperand,
#define GET_OP_LIST
#include "Dialect/TensorCore/IR/TensorCoreOps.cpp.inc"
                            >(*context);
  });
}

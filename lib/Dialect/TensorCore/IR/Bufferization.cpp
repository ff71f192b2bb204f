//===- Bufferization.cpp - Models for one-shot-bufferize ------------------===//

#include "mlir/Dialect/Bufferization/IR/DstBufferizableOpInterfaceImpl.h"
#include "tensorcore/Dialect/TensorCore/IR/TensorCore.h"

using namespace mlir;
using namespace mlir::bufferization;
using namespace mlir::tensorcore;

namespace {
struct GemmModel : DstBufferizableOpInterfaceExternalModel<GemmModel, GemmOp> {
  /// `outs` is overwritten, so a new buffer for it needs no copy.
  bool bufferizesToMemoryRead(Operation *op, OpOperand &operand,
                              const AnalysisState &) const {
    return !cast<GemmOp>(op).isDpsInit(&operand);
  }

  LogicalResult bufferize(Operation *op, RewriterBase &rewriter,
                          const BufferizationOptions &options,
                          BufferizationState &state) const {
    SmallVector<Value> buffers;
    for (Value operand : op->getOperands()) {
      FailureOr<Value> buffer = getBuffer(rewriter, operand, options, state);
      if (failed(buffer))
        return failure();
      buffers.push_back(*buffer);
    }
    auto gemm = GemmOp::create(rewriter, op->getLoc(), TypeRange(), buffers,
                               op->getAttrs());
    replaceOpWithBufferizedValues(rewriter, op, gemm.getC());
    return success();
  }
};
} // namespace

void tensorcore::registerBufferizationModels(DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, TensorCoreDialect *) {
    GemmOp::attachInterface<GemmModel>(*context);
  });
}

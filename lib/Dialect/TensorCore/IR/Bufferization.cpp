//===- Bufferization.cpp - Models for one-shot-bufferize ------------------===//

#include "mlir/Dialect/Bufferization/IR/DstBufferizableOpInterfaceImpl.h"
#include "tensorcore/Dialect/TensorCore/IR/TensorCore.h"

using namespace mlir;
using namespace mlir::bufferization;
using namespace mlir::tensorcore;

namespace {
template <typename OpType>
struct DestinationModel
    : DstBufferizableOpInterfaceExternalModel<DestinationModel<OpType>,
                                              OpType> {
  /// Where `outs` is only overwritten, a new buffer for it needs no copy.
  bool bufferizesToMemoryRead(Operation *, OpOperand &operand,
                              const AnalysisState &) const {
    return readsOperand(operand);
  }

  LogicalResult bufferize(Operation *op, RewriterBase &rewriter,
                          const BufferizationOptions &options,
                          BufferizationState &state) const {
    SmallVector<Value> operands(op->getOperands());
    for (Value &operand : operands) {
      if (!isa<TensorType>(operand.getType()))
        continue;
      FailureOr<Value> buffer = getBuffer(rewriter, operand, options, state);
      if (failed(buffer))
        return failure();
      operand = *buffer;
    }
    auto onBuffers = OpType::create(rewriter, op->getLoc(), TypeRange(),
                                    operands, op->getAttrs());
    for (auto [from, to] :
         llvm::zip_equal(op->getRegions(), onBuffers->getRegions()))
      rewriter.inlineRegionBefore(from, to, to.end());
    replaceOpWithBufferizedValues(
        rewriter, op,
        cast<DestinationStyleOpInterface>(*onBuffers).getDpsInits());
    return success();
  }
};
} // namespace

template <typename... Ops>
static void attachModels(MLIRContext &context) {
  (Ops::template attachInterface<DestinationModel<Ops>>(context), ...);
}

void tensorcore::registerBufferizationModels(DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, TensorCoreDialect *) {
    attachModels<GemmOp, GroupedGemmOp, ConvOp, ConvDataGradOp,
                 ConvFilterGradOp, PackOp, UnpackOp, PruneOp, CompressOp,
                 AttentionOp>(*context);
  });
}

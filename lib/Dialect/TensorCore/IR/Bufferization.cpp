//===- Bufferization.cpp - Models for one-shot-bufferize ------------------===//

#include "Dialect/TensorCore/IR/TensorCore.h"
#include "mlir/Dialect/Bufferization/IR/DstBufferizableOpInterfaceImpl.h"

using namespace mlir;
using namespace mlir::bufferization;
using namespace mlir::tensorcore;

namespace {
template <typename OpType>
struct DestinationModel
    : DstBufferizableOpInterfaceExternalModel<DestinationModel<OpType>,
                                              OpType> {
  /// An `outs` that is only overwritten is not read, so a new buffer for it
  /// needs no copy.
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
  auto attach = [&](auto op) {
    using Op = decltype(op);
    if constexpr (std::is_base_of_v<DestinationStyleOpInterface::Trait<Op>, Op>)
      Op::template attachInterface<DestinationModel<Op>>(context);
  };
  (attach(Ops()), ...);
}

void tensorcore::registerBufferizationModels(DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, TensorCoreDialect *) {
    attachModels<
#define GET_OP_LIST
#include "Dialect/TensorCore/IR/TensorCoreOps.cpp.inc"
        >(*context);
  });
}

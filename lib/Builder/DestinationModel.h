//===- DestinationModel.h - Bufferizing ops with `outs` -------------------===//

#ifndef TENSORCORE_BUILDER_DESTINATIONMODEL_H
#define TENSORCORE_BUILDER_DESTINATIONMODEL_H

#include "mlir/Dialect/Bufferization/IR/DstBufferizableOpInterfaceImpl.h"

namespace mlir::tensorcore {

/// The model of a destination-passing op that becomes the same op on memrefs.
template <bool (&IsRead)(OpOperand &), typename OpType>
struct DestinationModel
    : bufferization::DstBufferizableOpInterfaceExternalModel<
          DestinationModel<IsRead, OpType>, OpType> {
  /// An `outs` that is only overwritten is not read, so a new buffer for it
  /// needs no copy.
  bool bufferizesToMemoryRead(Operation *, OpOperand &operand,
                              const bufferization::AnalysisState &) const {
    return IsRead(operand);
  }

  LogicalResult bufferize(Operation *op, RewriterBase &rewriter,
                          const bufferization::BufferizationOptions &options,
                          bufferization::BufferizationState &state) const {
    SmallVector<Value> operands(op->getOperands());
    for (Value &operand : operands) {
      if (!isa<TensorType>(operand.getType()))
        continue;
      FailureOr<Value> buffer =
          bufferization::getBuffer(rewriter, operand, options, state);
      if (failed(buffer))
        return failure();
      operand = *buffer;
    }
    auto onBuffers = OpType::create(rewriter, op->getLoc(), TypeRange(),
                                    operands, op->getAttrs());
    for (auto [from, to] :
         llvm::zip_equal(op->getRegions(), onBuffers->getRegions()))
      rewriter.inlineRegionBefore(from, to, to.end());
    bufferization::replaceOpWithBufferizedValues(
        rewriter, op,
        cast<DestinationStyleOpInterface>(*onBuffers).getDpsInits());
    return success();
  }
};

/// Attaches the model to each of `Ops` that is destination-passing.
template <bool (&IsRead)(OpOperand &), typename... Ops>
void attachDestinationModels(MLIRContext &context) {
  auto attach = [&](auto op) {
    using Op = decltype(op);
    if constexpr (std::is_base_of_v<DestinationStyleOpInterface::Trait<Op>, Op>)
      Op::template attachInterface<DestinationModel<IsRead, Op>>(context);
  };
  (attach(Ops()), ...);
}

} // namespace mlir::tensorcore

#endif // TENSORCORE_BUILDER_DESTINATIONMODEL_H

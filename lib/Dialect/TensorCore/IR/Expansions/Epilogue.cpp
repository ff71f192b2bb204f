//===- Epilogue.cpp - From accumulators to a contraction's result ---------===//

#include "Dialect/TensorCore/IR/Expansions.h"

#include "Builder/Linalg.h"
#include "Dialect/TensorCore/IR/Expansions/Exchanges.h"

using namespace mlir;
using namespace mlir::tensorcore;

linalg::GenericOp
tensorcore::buildEpilogue(ImplicitLocOpBuilder &outer, ContractionOp op,
                          ValueRange accumulators,
                          function_ref<Value(ImplicitLocOpBuilder &)> only) {
  SmallVector<Value> destinations = op.getDestinations();
  auto body = [&](ImplicitLocOpBuilder &b, ValueRange own, auto read,
                  ScalarEmitter emit) {
    SmallVector<Value> results = op.buildElements(b, own, read, emit);
    if (only)
      for (auto [result, old] : llvm::zip_equal(
               results, b.getBlock()->getArguments().take_back(results.size())))
        result = arith::SelectOp::create(b, only(b), result, old);
    return results;
  };
  return EpilogueArrays{op, accumulators}.build(outer, destinations, body);
}

ContractionOp tensorcore::copyOnto(ImplicitLocOpBuilder &b, ContractionOp op,
                                   ValueRange destinations) {
  OperationState state(op.getLoc(), op->getName(), op->getOperands(), {},
                       op->getAttrs());
  if (op->getNumResults())
    state.addTypes(destinations.getTypes());
  while (state.regions.size() < op->getNumRegions())
    state.addRegion();
  return cast<ContractionOp>(b.create(state));
}

ContractionOp tensorcore::expandAmax(ContractionOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Value wide =
      allocateLike(b, op.getC(), getSizes(b, op.getC()), b.getF32Type());
  ContractionOp contraction = copyOnto(b, op, wide);
  for (auto [to, from] :
       llvm::zip_equal(contraction->getRegions(), op->getRegions()))
    to.takeBody(from);
  contraction.dropQuantization();
  contraction.getDpsInitOperand(0)->set(wide);
  if (Region &epilogue = contraction.getEpilogue(); !epilogue.empty())
    epilogue.getArguments().back().setType(b.getF32Type());

  wide = getOutput(contraction);
  Value outputs[] = {buildQuantize(b, wide, op.getScaleC(), op.getC()),
                     buildAmax(b, wide, op.getAmax())};
  deallocate(b, wide);
  replaceWithOutputs(op, outputs);
  return contraction;
}

ContractionOp tensorcore::expandGatedGemm(ContractionOp op) {
  auto gemm = cast<GemmOp>(op);
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Value accumulators = allocateLike(b, op.getC(), getSizes(b, op.getC()),
                                    op.getAccumulatorType());
  auto first = cast<GemmOp>(*copyOnto(b, op, accumulators));
  first.getBMutable().set(gemm.getPairedB());
  first.getCMutable().set(accumulators);
  first.getPairedBMutable().clear();
  cast<ContractionOp>(*first).dropEpilogue();

  // The epilogue's arguments stay in their order.
  SmallVector<ElementInput> extras = op.getElementInputs();
  int64_t rank = cast<ShapedType>(accumulators.getType()).getRank();
  extras.insert(extras.begin(),
                {getOutput(first), b.getMultiDimIdentityMap(rank)});
  gemm.getPairedBMutable().clear();
  op.setEpilogueOperands(op.getDestinations(), extras);
  b.setInsertionPointAfter(op);
  deallocate(b, accumulators);
  return first;
}

//===- Epilogue.cpp - From accumulators to global memory ------------------===//

#include "Codegen/Epilogue.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::tile;

Epilogue::Epilogue(ImplicitLocOpBuilder &b, const Resources &resources,
                   StagedArray result, Value map)
    : b(b), result(result), map(map), depth(resources.stagingDepth) {
  auto subtile =
      BufferType::get(resources.subtile, getElementTypeOrSelf(result.view));
  if (depth)
    staging = AllocOp::create(b,
                              ArrayType::get(b.getContext(),
                                             resources.consumerWarps * depth,
                                             subtile),
                              IntegerAttr());
}

void Epilogue::store(
    Value accumulator, const TileAddress &address, BasicCoord<Int> end,
    function_ref<SmallVector<Value>(const Element &)> compute) const {
  SmallVector<Value> views, aligned;
  for (const StagedArray &array :
       llvm::concat<const StagedArray>(auxInputs, auxOutputs)) {
    views.push_back(array.view);
    aligned.push_back(array.aligned);
  }
  ArrayRef<Value> inputs = ArrayRef(views).take_front(auxInputs.size());
  auto store =
      StoreOp::create(b, accumulator, result.view, address.indices, end.row,
                      end.column, result.aligned, map, staging, depth, clipped,
                      down, segments.columns, segments.joined, gated, inputs,
                      ArrayRef(views).drop_front(inputs.size()), aligned);
  address.emitIndexing(b, store.getIndexing());

  OpBuilder::InsertionGuard guard(b);
  Block *body = b.createBlock(&store.getBody());
  auto add = [&](Type type) { return body->addArgument(type, b.getLoc()); };
  Type type = cast<FragmentType>(accumulator.getType()).getElementType();
  Element element{
      {add(type)}, {{b, add(b.getI32Type())}, {b, add(b.getI32Type())}}, {}};
  for (Value input : inputs)
    add(getElementTypeOrSelf(input));
  if (gated)
    element.accumulators.push_back(add(type));
  element.inputs = body->getArguments().slice(3, inputs.size());
  tile::YieldOp::create(b, compute(element));
}

void Epilogue::finish() const {
  if (map)
    StoreWaitOp::create(b);
}

//===- Epilogue.cpp - From accumulators to global memory ------------------===//

#include "Codegen/Epilogue.h"
#include "Codegen/Kernel.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::tile;

BasicCoord<Int> Subtile::locate(size_t index) const {
  // Where subtiles lie wholly inside or outside, one bound serves all elements.
  auto bound = [&](Int start, Int end, int64_t side, Int lane,
                   int64_t distance) -> Int {
    if (end.getConstant().value_or(1) % side != 0)
      return (start + lane + distance).min(end - 1);
    return {b, arith::AddIOp::create(b, start.min(end - side) + lane,
                                     lane.like(distance),
                                     arith::IntegerOverflowFlags::nuw)};
  };
  Coord shape = accumulators[0].getShape(),
        at = accumulators[0].getOffset(index);
  return {
      bound(origin.row, end.row, shape.row, lane.row, at.row),
      bound(origin.column, end.column, shape.column, lane.column, at.column)};
}

Epilogue::Epilogue(ImplicitLocOpBuilder &b, const Resources &resources,
                   StagedArray result, Value map)
    : b(b), result(result), map(map), depth(resources.stagingDepth) {
  if (depth)
    staging =
        allocateBuffers(b, resources.consumerWarps * depth, resources.subtile,
                        getElementTypeOrSelf(result.view));
}

void Epilogue::store(Value accumulator, const TileAddress &address,
                     BasicCoord<Int> end, Compute compute) const {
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
  SmallVector<Type> types = store.getRegionArgumentTypes();
  for (Type &type : llvm::drop_begin(types, 3)) {
    auto one = cast<FragmentType>(type);
    type = FragmentType::get(b.getContext(), one.getRows(),
                             one.getColumns() * together, one.getElementType(),
                             1, 1, 1);
  }
  ValueRange arguments =
      b.createBlock(&store.getBody(), {}, types,
                    SmallVector<Location>(types.size(), b.getLoc()))
          ->getArguments();
  Layout layout = store.getSubtileType(accumulator).getLayout();
  Subtile subtile{b,
                  {{b, arguments[0]}, {b, arguments[1]}},
                  layout.apply(Index::Lane, Int(b, arguments[2])),
                  end};
  for (Value fragment : arguments.drop_front(3).drop_back(inputs.size()))
    subtile.accumulators.push_back(Fragment::unpack(b, fragment));
  for (Value fragment : arguments.take_back(inputs.size()))
    subtile.auxInputs.push_back(Fragment::unpack(b, fragment));
  tile::YieldOp::create(
      b, llvm::map_to_vector(compute(subtile), std::mem_fn(&Fragment::pack)));
}

void Epilogue::finish() const {
  if (map)
    StoreWaitOp::create(b);
}

//===- OperandLoader.cpp - Moving streams of tiles to shared memory -------===//

#include "Codegen/OperandLoader.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::tile;

void TileAddress::emitIndexing(ImplicitLocOpBuilder &b, Region &region) const {
  if (!indexing)
    return;
  OpBuilder::InsertionGuard guard(b);
  Block *body = b.createBlock(&region, {}, {b.getI32Type(), b.getI32Type()},
                              {b.getLoc(), b.getLoc()});
  tile::YieldOp::create(
      b, indexing({{b, body->getArgument(0)}, {b, body->getArgument(1)}}));
}

Value tensorcore::emitTensorMap(ImplicitLocOpBuilder &b, Value view,
                                BufferType box, Value usable,
                                ValueRange window) {
  return TensorMapOp::create(b, TensorMapType::get(b.getContext(), box), view,
                             usable, window);
}

OperandLoader::OperandLoader(ImplicitLocOpBuilder &b, const Stream &stream,
                             CopyKind engine, ArrayRef<Value> views,
                             Type element, int64_t multicast, ValueRange window,
                             int64_t bands)
    : bufferType(BufferType::get(stream.tile, element)), sources(views), b(&b),
      engine(engine), multicast(multicast),
      filledRows(stream.filledRows ? stream.filledRows
                                   : stream.tile.shape.row) {
  if (engine != CopyKind::TMA)
    return;
  SharedTile part = stream.tile;
  part.shape.row = filledRows / (int64_t(views.size()) * bands);
  for (Value &source : sources)
    source = emitTensorMap(b, source,
                           BufferType::get(part.getBox(multicast), element),
                           /*usable=*/{}, window);
}

void OperandLoader::prefetch() const {
  if (engine == CopyKind::TMA)
    for (Value map : sources)
      PrefetchMapOp::create(*b, map);
}

void OperandLoader::load(Value buffer, const TileAddress &address, int64_t part,
                         int64_t parts) const {
  int64_t rows = filledRows / (int64_t(sources.size()) * parts);
  for (size_t half : llvm::reverse(llvm::seq(sources.size()))) {
    Operation *copy;
    if (engine == CopyKind::TMA)
      copy = LoadOp::create(
          *b, sources[half], address.indices, buffer, Value(), Value(),
          multicast,
          rows < bufferType.getRows()
              ? b->getDenseI64ArrayAttr(
                    {(int64_t(half) * parts + part) * rows, rows})
              : DenseI64ArrayAttr());
    else
      copy = CopyOp::create(*b, sources[half], address.indices, buffer, part,
                            parts, engine == CopyKind::Async,
                            engine == CopyKind::Gather, address.rowsInside,
                            address.columnsInside);
    address.emitIndexing(*b, copy->getRegion(0));
  }
}

Value tensorcore::allocatePipeline(ImplicitLocOpBuilder &b,
                                   const PipelinePlan &plan,
                                   ArrayRef<OperandLoader> loaders) {
  auto buffers = llvm::map_to_vector(
      loaders, [](const OperandLoader &loader) { return loader.bufferType; });
  return PipelineOp::create(
      b, PipelineType::get(b.getContext(), plan.stages, buffers));
}

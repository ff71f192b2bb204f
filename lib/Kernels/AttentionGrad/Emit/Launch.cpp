//===- Launch.cpp - The launches of an attention's gradient ---------------===//

#include "Kernels/AttentionGrad/Emit/Launch.h"
#include "Analysis/Alignment.h"
#include "Builder/Linalg.h"
#include "Builder/Scalars.h"
#include "Builder/Views.h"
#include "Codegen/Repack.h"
#include "Dialect/Host/IR/Host.h"
#include "Kernels/Attention/Emit/Pairs.h"
#include "Kernels/Attention/Emit/ScoreInputs.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::attention_grad;

Launch::Launch(const Config &config, const Geometry &geometry,
               const WorkTiles &tiles, ArrayRef<Value> views)
    : b(geometry.b), op(cast<AttentionGradOp>(*config.problem.op)),
      problem(config.problem), config(config), geometry(geometry), tiles(tiles),
      resources(config.getResources()), views(views) {
  Type f32 = b.getF32Type();
  Int slots = tiles.slots;
  rows = allocateWorkspace(
      b,
      {slots, slots.like(kStatistics * config.tile.row / kVectorFloats),
       slots.like(kVectorFloats)},
      f32);
  sums = allocateWorkspace(
      b, {slots, slots.like(config.getSumsTile().getBytes() / 4)}, f32);
  words = allocateWorkspace(b, slots + int64_t(Turns), b.getI64Type());

  for (auto [input, array] : llvm::enumerate(views)) {
    const Stream &stream = config.streams[input];
    bool isRagged = input < Q ? op.getKeyLengths() || op.getKeyOffsets()
                              : op.getQueryLengths() || op.getQueryOffsets();
    Value view = array;
    if (isRagged && config.load == CopyKind::TMA)
      view = aliases.emplace_back(
          clipped[input].emplace(b, array, stream.tile.shape.row).view);
    loaders.emplace_back(b, stream, config.load, view, problem.element);
  }
  loaders.emplace_back(b, config.streams[Rows], config.load, rows, f32);
  for (const Stream &stream : llvm::drop_begin(config.streams, Staged))
    loaders.push_back(attention::makeInputLoader(
        b, stream, config.load, problem.scoreInputs[stream.index], aliases));

  for (Value view : {op.getKeyGrad(), op.getValueGrad()}) {
    if (config.splitK > 1)
      view = allocateWorkspace(b,
                               {getSize(b, view, 0) * config.splitK,
                                getSize(b, view, 1), getSize(b, view, 2),
                                getSize(b, view, 3)},
                               f32);
    Result &result =
        results.emplace_back(Result{{view, hasAlignedRows(b, view)}, {}});
    if (config.load == CopyKind::TMA && result.array.aligned.getConstant() != 0)
      result.map = emitTensorMap(
          b, view,
          tile::BufferType::get(resources.subtile, getElementTypeOrSelf(view)),
          result.array.aligned);
  }
}

void Launch::load(Input input, Value buffer, ArrayRef<Int> at,
                  Int count) const {
  Int zero(b, 0);
  const OperandLoader &loader = loaders[input];
  count = Attention::clampLength(count, zero.like(loader.bufferType.getRows()));
  if (clipped[input])
    return loader.load(buffer, {clipped[input]->locate(at, count)});
  if (config.load == CopyKind::TMA || !problem.isRagged())
    return loader.load(buffer, {{at[0], at[1], at[2], zero}});
  auto locate = [&](BasicCoord<Int> own) -> SmallVector<Value> {
    return {(own.row < count).select(at[0], zero.like(-1)), at[1],
            at[2] + own.row, own.column};
  };
  loader.load(buffer, {{zero, zero}, locate});
}

void Launch::loadKeys(ValueRange buffers, const KeyTile &tile) const {
  for (Input input : {K, V})
    load(input, buffers[input],
         geometry.locateKey(tile.sequence, tile.keyHead, tile.firstKey),
         tile.sequence.keys.length - tile.firstKey);
}

void Launch::loadQueries(ValueRange buffers, const KeyTile &tile,
                         const Step &step) const {
  Int zero(b, 0);
  for (Input input : {Q, DO})
    load(input, buffers[input - Q],
         geometry.locateQuery(tile.sequence, step.head, step.row),
         tile.sequence.queries.length - step.row);
  loaders[Rows].load(buffers[Rows - Q], {{step.slot, zero, zero},
                                         /*indexing=*/{},
                                         /*rowsInside=*/true,
                                         /*columnsInside=*/true});
}

void Launch::loadInputs(ValueRange buffers, const KeyTile &tile,
                        const Step &step) const {
  for (auto [stream, loader, buffer] :
       llvm::zip_equal(llvm::drop_begin(config.streams, Staged),
                       llvm::drop_begin(loaders, Staged), buffers))
    loader.load(buffer,
                {attention::locateInputTile(problem.scoreInputs[stream.index],
                                            {tile.sequence.batch, step.head,
                                             step.row, tile.firstKey})});
}

SmallVector<Int> Launch::locateStatistic(Int slot, Int row,
                                         Statistic which) const {
  return {slot,
          row / 16 * 4 + row % 8 / 2 + which * config.tile.row / kVectorFloats,
          row / 8 % 2 * 2 + row % 2};
}

Attention::Score Launch::recomputeScore(const Sequence &sequence, Int head,
                                        Int query, Int key) const {
  Real product = attention::multiplyRows(
      b, views[Q], geometry.locateQuery(sequence, head, query), views[K],
      geometry.locateKey(sequence, geometry.findKeyHead(head), key),
      problem.headSize);
  return attention::recomputeScore(b, problem, product, /*keyScale=*/{},
                                   {sequence.batch, head, query, key});
}

void Launch::flagIfSpoiled(ArrayRef<Value> elements) const {
  emitIf(b, (attention::sumProducts(b, elements).abs() < HUGE_VAL) == 0, [&] {
    tile::AtomicPutOp::create(b, Int(b, 1, 64), words, Int(b, Spoiled, 64));
  });
}

static void launchMainKernel(const Launch &launch) {
  ImplicitLocOpBuilder &b = launch.b;
  const Problem &p = launch.problem;
  const Config &c = launch.config;
  KernelSpec spec{llvm::formatv("attention_grad_{0}x{1}_{2}_tile{3}x{4}",
                                p.heads, p.headSize,
                                getName(*getHardwareType(p.element)),
                                c.tile.row, c.tile.column),
                  *p.target.chip,
                  {launch.sums, launch.words, launch.op.getBiasGrad()}};
  for (const Result &result : launch.results)
    spec.outputs.append({result.array.view, result.map});
  llvm::append_range(spec.alsoRead, launch.views);
  llvm::append_range(spec.rarelyRead, launch.aliases);
  spec.mmaWork =
      launch.geometry.describeWork(3 * p.headSize + 2 * p.valueSize, *c.mma);
  spec.setSchedule(c, launch.resources, launch.tiles.count,
                   /*persistent=*/true);
  emitKernel(b, spec, [&] {
    c.isWarpSpecialized() ? emitWarpSpecializedLoop(launch)
                          : emitMultistageLoop(launch);
  });
}

static void addPartials(ImplicitLocOpBuilder &outer, Value partials,
                        int64_t count, Value result) {
  Int batch = getSize(outer, result, 0);
  auto parts = llvm::map_to_vector(llvm::seq(count), [&](int64_t part) {
    return sliceAlong(outer, partials, 0, (batch * part).toMixedIndex(),
                      batch.toMixedIndex());
  });
  buildMap(outer, parts, result, [](ImplicitLocOpBuilder &b, ValueRange e) {
    Value sum = e.front();
    for (Value term : e.drop_front().drop_back())
      sum = emitAdd(b, sum, term);
    return convertFloat(b, sum, e.back().getType());
  });
}

static LogicalResult launchNonEmpty(const Config &c, const Geometry &geometry,
                                    WorkTiles &tiles) {
  ImplicitLocOpBuilder &b = geometry.b;
  auto op = cast<AttentionGradOp>(*c.problem.op);
  SmallVector<Value> views{op.getKey(), op.getValue(), op.getQuery(),
                           op.getOutputGrad(), op.getOutput()};
  for (Value &view : views) {
    if (c.repack != Repack::None)
      view = ensureAligned(b, view);
    else if (failed(emitRequire(
                 b, hasAlignedRows(b, view),
                 "the rows of an attention's inputs, result and output_grad "
                 "must "
                 "be contiguous and 16-byte aligned, as none may be repacked")))
      return failure();
  }
  if (c.classify)
    tiles.classify();
  Launch launch(c, geometry, tiles, ArrayRef(views).drop_back());
  launchRows(launch, views.back());
  launchMainKernel(launch);
  launchQueryGrad(launch);
  if (c.splitK > 1)
    for (auto [partials, result] :
         llvm::zip_equal(launch.results, op.getDpsInits().slice(1, 2)))
      addPartials(b, partials.array.view, c.splitK, result);
  launchRepair(launch);
  return success();
}

LogicalResult attention_grad::emitLaunches(ImplicitLocOpBuilder &b,
                                           const Config &c, Int batch,
                                           Int keys) {
  const Problem &p = c.problem;
  auto op = cast<AttentionGradOp>(*p.op);
  Geometry geometry(b, p, c.tile, c.tile.row, batch, keys);
  WorkTiles tiles(c, geometry);
  for (Int count : {tiles.slots, tiles.count})
    if (failed(emitRequire(b, count < kMaxSide,
                           "there are {} tiles, and the limit is 2^30", count)))
      return failure();

  // Only the steps that a mask leaves write their part of this.
  if (op.getBiasGrad() && (p.corner || p.isRagged() || c.classify))
    buildZeros(b, op.getBiasGrad());
  LogicalResult result = success();
  emitIf(
      b, (geometry.queries != 0) & (keys != 0) & (batch != 0),
      [&] { result = launchNonEmpty(c, geometry, tiles); },
      [&] {
        for (Value gradient : op.getDpsInits().take_front(3))
          buildZeros(b, gradient);
      });
  return result;
}

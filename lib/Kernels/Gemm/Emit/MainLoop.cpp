//===- MainLoop.cpp - The parts of every GEMM kernel ----------------------===//

#include "Kernels/Gemm/Emit/MainLoop.h"
#include "Builder/Scalars.h"
#include "Dialect/Host/IR/Host.h"
#include "Hardware/Sparsity.h"
#include "Kernels/Gemm/Emit/Exchange.h"
#include "Kernels/Simt/Recomputation.h"
#include <numeric>

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::gemm;
using namespace mlir::tensorcore::tile;

MainLoop::MainLoop(const Launch &launch, const TileGrid &grid,
                   bool widensTotals)
    : b(launch.b), launch(launch), grid(grid), problem(launch.problem),
      config(launch.config), resources(config.getResources()), mma(b, config),
      accumulatorType(
          mma.getAccumulatorType(config.tile.column * config.rhsCount)),
      pipeline(allocatePipeline(b, resources.pipelines[0], launch.loaders)),
      epilogue(b, resources,
               {launch.views[int(Operand::C)], launch.alignedResult},
               launch.resultMap),
      widensTotals(widensTotals),
      partials(grid, accumulatorType, config.getLiveWarps()),
      earlyStages(b, 0) {
  if (launch.rows)
    rows.emplace(launch);
  auto result = cast<MemRefType>(launch.views[int(Operand::C)].getType());
  bool channelsLast = result.getStridesAndOffset().first.back() == 1;
  epilogue.segments = config.planSegments().value_or(Segments());
  epilogue.clipped = problem.groups > 0;
  epilogue.down = problem.result.im2col && channelsLast == config.swap;
  epilogue.gated = config.rhsCount > 1;
}

void MainLoop::forOwner(
    const WorkTile &work,
    function_ref<void(const Launch &, const WorkTile &)> body) {
  launch.forOwner(work, [&](const Launch &owner, const TileCoord &tile) {
    WorkTile own = work;
    static_cast<TileCoord &>(own) = tile;
    body(owner, own);
  });
}

/// Only rows of whole vectors pass through the staging buffers.
bool MainLoop::isStaged(const Launch::Aux &input) const {
  return problem.stagesInputs() &&
         resources.subtile.shape.column *
                 getStoredBytes(input.view.getType()) >=
             kVectorBytes;
}

// Biases and scales are prefetched before the operands' tiles queue up for
// memory. An array as large as the result would hold the operands up.
void MainLoop::prefetchExtras() {
  SmallVector<ElementInput> extras;
  for (const Launch *each = &launch; each; each = each->next)
    llvm::append_range(extras, each->op.getElementInputs());
  if (std::optional<Prologue> prologue = Prologue::get(launch.op))
    llvm::append_range(extras, prologue->extras);
  for (auto [array, map] : extras)
    if (!map.isPermutation() &&
        PrefetchArrayOp::takes(cast<MemRefType>(array.getType())))
      PrefetchArrayOp::create(b, array);
  if (launch.rows)
    launch.rows->prefetch();
}

std::unique_ptr<RasterScheduler> MainLoop::start() {
  prefetchExtras();
  // The sizes of groups cannot be read yet.
  auto scheduler = problem.groups ? nullptr : RasterScheduler::create(grid);
  // The first warp is busy with the barriers.
  if (config.load == CopyKind::TMA || launch.resultMap)
    emitIf(b, ElectOp::create(b, /*warp=*/Int(b, 1)), [&] {
      for (const Launch *each = &launch; each; each = each->next) {
        for (auto [index, loader] : llvm::enumerate(each->loaders))
          if (each == &launch || isWeights(index))
            loader.prefetch();
        if (Value map = each->resultMap)
          emitIf(b, each->alignedResult,
                 [&] { PrefetchMapOp::create(b, map); });
      }
    });
  if (config.load == CopyKind::TMA)
    SyncOp::create(b, /*cluster=*/config.getLaunchClusterSize() > 1);
  partials.start();
  if (config.streamsWeights() && config.load == CopyKind::TMA)
    loadWeightsEarly(*scheduler);
  clearUnfilledRows();
  if (rows)
    rows->clear();
  awaitPriorKernel(b, *problem.target.chip);
  if (rows)
    rows->fill();
  return scheduler ? std::move(scheduler) : RasterScheduler::create(grid);
}

void MainLoop::clearUnfilledRows() {
  if (config.getFilledRows() == config.getLoadedTile().row)
    return;
  int64_t warps = config.getConsumerWarps();
  emitIf(b, Int(b, ThreadIdOp::create(b)) < warps * kWarpSize, [&] {
    emitLoop(b, Int(b, 0), Int(b, config.stages), 1, [&](Int stage) {
      for (auto [stream, buffer] :
           llvm::zip_equal(config.streams,
                           AcquireOp::create(b, pipeline, stage).getBuffers()))
        if (stream.filledRows)
          clearRows(b, buffer, stream.filledRows, warps);
    });
    ProxyFenceOp::create(b);
    syncFirstWarps(b, warps);
  });
}

// Memory would otherwise idle from the prior kernel's last load until this
// kernel's wait is over. A stage is full once its other streams follow.
void MainLoop::loadWeightsEarly(const RasterScheduler &scheduler) {
  SmallVector<Value> weights;
  for (const Launch *each = &launch; each; each = each->next)
    for (auto [index, loader] : llvm::enumerate(each->loaders))
      if (isWeights(index))
        weights.append(loader.sources);
  Int zero(b, 0);
  TileScheduler::State state = scheduler.getInitialState();
  WorkTile work = scheduler.getWork(zero, state);
  earlyStages =
      (areSettled(b, *problem.target.chip, weights) & scheduler.hasWork(zero))
          .select(work.kTiles.min(config.stages), zero);
  // The warp after the consumers is the producer, if there is one.
  emitIf(b, ElectOp::create(b, Int(b, config.getConsumerWarps())), [&] {
    emitLoop(b, zero, earlyStages, 1, [&](Int kTile) {
      loadWeights(AcquireOp::create(b, pipeline, kTile).getBuffers(), work,
                  kTile);
    });
  });
}

SmallVector<Value> MainLoop::wait(const WorkTile &work, Int kTile,
                                  int64_t ahead) {
  SmallVector<Value> buffers =
      WaitOp::create(b, pipeline, work.position + kTile, ahead).getBuffers();
  if (rows)
    buffers.push_back(rows->getKTile(work.firstKTile + kTile));
  return buffers;
}

void MainLoop::produce(const WorkTile &work, Int kTile) {
  Int position = work.position + kTile;
  load(AcquireOp::create(b, pipeline, position).getBuffers(), work, kTile);
  CommitOp::create(b, pipeline, position);
}

bool MainLoop::isWeights(size_t stream) const {
  return config.streams[stream].name ==
         kStreamNames[int(problem.getOwn(Operand::B))];
}

TileAddress MainLoop::locate(const Launch &owner, size_t index,
                             const WorkTile &work, Int kTile) const {
  const Stream &stream = config.streams[index];
  kTile = work.firstKTile + kTile;
  if (stream.name == kMetadataStream) {
    // Past the end of K the values are zeros, so any metadata will do.
    int64_t blocks = cast<MemRefType>(launch.metadata.getType()).getDimSize(0);
    Int block = kTile * countMetadataBlocks() + stream.index;
    return {{block.min(blocks - 1), work.origin.row / sparsity::kBlockRows,
             Int(b, 0)}};
  }

  Operand operand = getOperand(stream);
  const InputMatrix &matrix = problem[operand];
  BasicCoord<Int> at{operand == Operand::A ? work.origin.row
                                           : work.origin.column,
                     kTile * (config.tileK / matrix.kPerElement)};
  TileAddress address = owner.getTileAddress(
      operand, work.batch, matrix.kMajor ? at : at.transpose());
  auto view = cast<MemRefType>(owner.views[int(operand)].getType());
  auto divides = [&](int64_t side, int64_t dim) {
    int64_t size = view.getShape().end()[dim];
    return !problem.groups && !matrix.im2col && ShapedType::isStatic(size) &&
           size % side == 0;
  };
  address.rowsInside = divides(stream.tile.shape.row, -2);
  address.columnsInside = divides(stream.tile.shape.column, -1);
  return address;
}

void MainLoop::load(ValueRange stage, const WorkTile &work, Int kTile,
                    int64_t part, int64_t parts) {
  for (auto [index, loader] : llvm::enumerate(launch.loaders))
    if (!isWeights(index))
      loader.load(stage[index], locate(launch, index, work, kTile), part,
                  parts);
  emitIf(b,
         earlyStages.getConstant() == 0 ? Int(b, 1, /*bits=*/1)
                                        : earlyStages <= work.position + kTile,
         [&] { loadWeights(stage, work, kTile, part, parts); });
}

void MainLoop::loadWeights(ValueRange stage, const WorkTile &work, Int kTile,
                           int64_t part, int64_t parts) {
  forOwner(work, [&](const Launch &owner, const WorkTile &own) {
    for (auto [index, loader] : llvm::enumerate(owner.loaders))
      if (isWeights(index))
        loader.load(stage[index], locate(owner, index, own, kTile), part,
                    parts);
  });
}

int64_t MainLoop::countMetadataBlocks() const {
  return config.mma->sparse ? config.tileK / sparsity::kBlockK : 0;
}

Value MainLoop::readMetadata(ValueRange stage, int64_t block) {
  return ReadMetadataOp::create(
      b, MetadataType::get(b.getContext(), accumulatorType),
      stage[findStream(config.streams, kMetadataStream, block)]);
}

void MainLoop::checkMetadata(ValueRange stage, const WorkTile &work,
                             Int kTile) {
  if (!config.mma->sparse)
    return;
  // The tiles of a row read the same words, so eight of them share the checks.
  constexpr int64_t kCheckers = 8;
  Int zero(b, 0), tile = work.origin.column / config.tile.column;
  Int mask = (launch.shape.size.column <= (kCheckers - 1) * config.tile.column)
                 .select(zero, zero + (kCheckers - 1));
  emitIf(b, (((work.firstKTile + kTile) ^ tile) & mask) == 0, [&] {
    for (int64_t block : llvm::seq(countMetadataBlocks()))
      host::RequireOp::create(
          b,
          IsValidMetadataOp::create(b, b.getI1Type(),
                                    readMetadata(stage, block)),
          "the metadata of the sparse operand is not that of "
          "a 2:4 matrix",
          ValueRange());
  });
}

SmallVector<Value> MainLoop::readScales(const WorkTile &work, Int kTile) {
  SmallVector<Value> tables;
  for (Operand operand : kInputs) {
    auto [scales, extent] =
        launch.op.getBlockScales(unsigned(problem.getOwn(operand)));
    if (!scales)
      continue;
    bool columns = operand == Operand::B;
    Int block = (work.firstKTile + kTile) / (kScaleBlockK / config.tileK);
    auto table = TabulateOp::create(b, accumulatorType, columns,
                                    config.getScaleGranule(operand));
    tables.push_back(table);

    OpBuilder::InsertionGuard guard(b);
    Int index(b, b.createBlock(&table.getBody(), {}, b.getI32Type(), b.getLoc())
                     ->getArgument(0));
    index = columns ? (work.origin.column + index).min(work.end.column - 1)
                    : (work.origin.row + index).min(work.end.row - 1);
    tile::YieldOp::create(
        b, GetOp::create(b, b.getF32Type(), scales,
                         ValueRange{(index / extent).cast(64), block.cast(64)})
               .getElements());
  }
  return tables;
}

Value MainLoop::readKBlock(Value buffer, Operand operand, const WorkTile &work,
                           Int kTile, int64_t kBlock) {
  const InputMatrix &matrix = problem[operand];
  bool isA = operand == Operand::A;
  OperandType type =
      mma.getOperandType(isA, isA ? config.tile.row : config.tile.column,
                         getType(b.getContext(), matrix.mmaType));
  auto read =
      ReadOp::create(b, type, buffer, kBlock * type.getDepth(), !matrix.kMajor);
  if (matrix.hasPrologue)
    buildPrologue(read, operand, work, kTile);
  return read;
}

void MainLoop::buildPrologue(ReadOp read, Operand operand, const WorkTile &work,
                             Int kTile) {
  Prologue prologue = *Prologue::get(launch.op);
  bool isA = operand == Operand::A;
  OpBuilder::InsertionGuard guard(b);
  Type stored = prologue.body->getArgument(0).getType(), index = b.getI32Type();
  ValueRange arguments =
      b.createBlock(&read.getBody(), {}, {stored, index, index},
                    SmallVector<Location>(3, b.getLoc()))
          ->getArguments();

  Int row =
      ((isA ? work.origin.row : work.origin.column) + Int(b, arguments[1]))
          .min((isA ? work.end.row : work.end.column) - 1);
  auto [point, kDim, k] = launch.findWeights(
      work.batch, row, (work.firstKTile + kTile) * config.tileK);
  Int start = point[kDim];
  Int exactK = start + int64_t(read.getK()) + Int(b, arguments[2]);
  SmallVector<Value> elements{arguments[0]};
  for (auto [extra, map] : prologue.extras) {
    SmallVector<Value> indices;
    for (AffineExpr expr : map.getResults()) {
      auto [dim, divisor] = *Prologue::split(expr);
      // K-blocks that share a group's scale get the same index, and so one
      // load.
      int64_t run = std::gcd(divisor, config.tileK);
      Int along = run % read.getType().getDepth()
                      ? exactK
                      : start + int64_t(read.getK()) / run * run;
      indices.push_back(
          ((dim == kDim ? along.min(k - 1) : point[dim]) / divisor).cast(64));
    }
    elements.push_back(loadElement(b, extra, indices));
  }
  Value weight = prologue.build(b, elements, emitScalarOp);
  // The other operand is zero past the end, but this one might be infinite.
  if (k % config.tileK != 0)
    weight = arith::SelectOp::create(b, exactK < k, weight,
                                     emitZero(b, weight.getType()));
  tile::YieldOp::create(b, weight);
}

Value MainLoop::accumulate(const WorkTile &work,
                           function_ref<Value(const Run &)> multiply) {
  Int yes(b, 1, /*bits=*/1);
  if (!widensTotals)
    return multiply({work, yes, yes});

  // The totals are touched once in a run, so ptxas can spill them at no cost.
  int64_t length = problem.arithmetic.exactK / config.tileK;
  Type f64 = b.getF64Type();
  auto addRun = [&](Int first, ValueRange totals) {
    Run run{work, first == 0, work.kTiles <= first + length};
    run.firstKTile = work.firstKTile + first;
    run.position = work.position + first;
    run.kTiles = (work.kTiles - first).min(length);
    auto promote = [&](Value partial, size_t index) {
      return emitAdd(b, totals[index],
                     arith::SIToFPOp::create(b, f64, partial));
    };
    return mma.readAccumulator(multiply(run)).map(promote).elements;
  };
  SmallVector<Value> zeros(config.getAccumulators(), emitZero(b, f64));
  return Fragment(b, accumulatorType,
                  emitLoop(b, Int(b, 0), work.kTiles, length, zeros, addRun))
      .pack();
}

void MainLoop::prefetchAuxInputs(const WorkTile &work) {
  if (problem.stagesInputs() && !config.leavesResultToKernel())
    forOwner(work, [&](const Launch &owner, const WorkTile &own) {
      prefetchLines(owner, own);
    });
}

void MainLoop::prefetchLines(const Launch &owner, const WorkTile &work) {
  int64_t threads = config.getTileWarps() * kWarpSize;
  for (const Launch::Aux &input : owner.auxInputs) {
    int64_t width = kLineBytes / getStoredBytes(input.view.getType());
    int64_t lines = llvm::divideCeilSigned(config.tile.column, width);
    for (int64_t first = 0; first < config.tile.row * lines; first += threads) {
      Int line = (Int(b, ThreadIdOp::create(b)) % threads + first) %
                 (config.tile.row * lines);
      BasicCoord<Int> at =
          work.origin + BasicCoord<Int>{line / lines, line % lines * width};
      PrefetchLineOp::create(
          b, input.view,
          owner.getIndices(Operand::C, work.batch,
                           {at.row.min(work.end.row - 1),
                            at.column.min(work.end.column - 1)}));
    }
  }
}

void MainLoop::storeResult(const Launch &owner, Value accumulator,
                           const WorkTile &work) {
  if (owner.needsRepair()) {
    Layout layout = accumulatorType.getLayout();
    auto locate = [&](Int index) {
      // The consumers are the block's first warps.
      Int thread(b, tile::ThreadIdOp::create(b));
      return layout.apply(Index::Warp,
                          thread / kWarpSize % config.getTileWarps()) +
             layout.apply(Index::Lane, thread % kWarpSize) +
             layout.apply(Index::Register, index);
    };
    Fragment fragment = mma.readAccumulator(accumulator);
    accumulator =
        fragment.with(owner.repair(work, fragment.elements, locate)).pack();
  }

  Epilogue stores = epilogue.withResult(
      {owner.views[int(Operand::C)], owner.alignedResult}, owner.resultMap);
  for (const Launch::Aux &input : owner.auxInputs)
    if (isStaged(input))
      stores.auxInputs.push_back(input);
  llvm::append_range(stores.auxOutputs, owner.auxOutputs);

  SmallVector<Operation *> exchanges = getExchanges(owner.op);
  if (!exchanges.empty()) {
    int64_t columns = resources.subtile.shape.column;
    stores.together = std::lcm(problem.epilogue.span, columns) / columns;
  }

  auto compute = [&](const Subtile &subtile) {
    const Fragment &first = subtile.accumulators[0];
    SmallVector<Launch::Element, 0> elements;
    auto describe = [&](size_t index) -> Launch::Element & {
      if (index < elements.size())
        return elements[index];
      Launch::Element &element = elements.emplace_back(Launch::Element{
          {}, work.batch, subtile.locate(index), [&subtile, index] {
            return isInside(subtile, index);
          }});
      for (const Launch::Aux &input : owner.auxInputs)
        if (isStaged(input))
          element.given.try_emplace(
              input.array,
              subtile.auxInputs[element.given.size()].elements[index]);
      for (const Fragment &each : subtile.accumulators)
        element.accumulators.push_back(each.elements[index]);
      Value &own = element.accumulators[0];
      own = b.createOrFold<arith::SelectOp>(work.isPadding,
                                            emitZero(b, own.getType()), own);
      return element;
    };
    DenseMap<Operation *, SmallVector<BlockTotal>> totals;
    for (Operation *exchange : exchanges) {
      Fragment operand = first.map([&](Value, size_t index) {
        return owner.buildElements(describe(index), exchange->getOperand(0))[0];
      });
      auto reduce = dyn_cast<ReduceOp>(exchange);
      // No element uses the result of a reduce that is only stored.
      Fragment result = operand;
      if (reduce && isOnlyStored(owner.op, reduce)) {
        totals[reduce] = reduceToOwners(reduce, subtile, operand);
      } else {
        result = emitExchange(exchange, subtile, operand);
        if (reduce)
          totals[reduce] = shareTotals(reduce, subtile, result);
      }
      for (auto [element, value] : llvm::zip_equal(elements, result.elements))
        element.given[exchange->getResult(0)] = value;
    }

    SmallVector<Fragment, 1> results(1 + stores.auxOutputs.size(),
                                     first.with({}));
    SmallVector<SmallVector<Value>> yielded;
    for (size_t index : llvm::seq(first.elements.size())) {
      yielded.push_back(owner.buildElements(describe(index)));
      for (auto [result, value] : llvm::zip_equal(
               results, selectFullOutputs(owner.op, yielded.back())))
        result.elements.push_back(value);
    }
    // These stores come last, because no load moves up past one.
    for (size_t index : llvm::seq(elements.size()))
      owner.storeScattered(elements[index], yielded[index]);
    for (size_t output : llvm::seq(1 + owner.op.getAlso().size()))
      for (const BlockTotal &own :
           totals.lookup(getBlockReduce(owner.op, output)))
        emitIf(b, own.isOwn, [&] {
          owner.storeTotal(output, own.total, work.batch, own.at);
        });
    return results;
  };
  stores.store(accumulator,
               owner.getTileAddress(Operand::C, work.batch, work.origin),
               work.end, compute);
}

void MainLoop::store(Value accumulator, const WorkTile &work) {
  auto [total, isWhole] = partials.add(accumulator, work);
  accumulator = total;
  emitIf(b, isWhole, [&] {
    forOwner(work, [&](const Launch &owner, const WorkTile &own) {
      // LLVM would hoist what the siblings' epilogues have in common, for
      // the whole tile at once, which spills. A wait hides that from it.
      bool hides = launch.next && accumulator.getType() == accumulatorType &&
                   partials.keepsWarpsTogether();
      storeResult(owner,
                  hides ? mma.wait(accumulator, /*pending=*/0) : accumulator,
                  own);
    });
  });
}

void MainLoop::drain(Int end) {
  if (config.getClusterSize() > 1)
    emitLoop(b, end, end + config.stages, 1,
             [&](Int position) { AcquireOp::create(b, pipeline, position); });
}

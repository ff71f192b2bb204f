//===- MainLoop.cpp - The steps that every product kernel is made of ------===//

#include "Kernels/Gemm/Emit/MainLoop.h"
#include "Dialect/TensorCore/IR/Prologue.h"

#include "Builder/Scalars.h"
#include "Codegen/Kernel.h"
#include "Codegen/LookUp.h"
#include "Dialect/Host/IR/Host.h"
#include "Hardware/Sparsity.h"
#include "Kernels/Gemm/Emit/Prefetch.h"
#include "Kernels/Gemm/Emit/Repair.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::tile;

MainLoop::MainLoop(const TileOrder &order)
    : b(order.product.b), order(order), product(order.product),
      problem(product.problem), schedule(product.schedule) {
  auto buffers =
      llvm::map_to_vector(product.streams, [](const Product::Stream &stream) {
        return stream.buffer;
      });
  ring = PipelineOp::create(
      b, PipelineType::get(b.getContext(), schedule.stages, buffers));
  auto piece =
      BufferType::get(getSharedTile(problem, schedule, Operand::C),
                      getElementTypeOrSelf(product.views[int(Operand::C)]));
  if (int64_t count =
          schedule.getConsumerWarps() * getStagingDepth(problem, schedule))
    staging = AllocOp::create(b, ArrayType::get(b.getContext(), count, piece),
                              IntegerAttr());
}

BlockWork MainLoop::start() {
  warmExtras(product);
  // Groups cannot be read yet.
  std::optional<BlockWork> turns;
  if (!problem.groups)
    turns.emplace(order);

  // The first warp is busy with the barriers.
  if (schedule.load == CopyKind::TMA || product.resultMap)
    emitIf(b, ElectOp::create(b, /*turn=*/Int(b, 1)), [&] {
      for (const Product::Stream &stream : product.streams)
        for (Value map : {stream.map, stream.pairedMap})
          if (map)
            PrefetchMapOp::create(b, map);
      if (Value map = product.resultMap)
        emitIf(b, product.alignedResult,
               [&] { PrefetchMapOp::create(b, map); });
    });
  if (schedule.load == CopyKind::TMA)
    SyncOp::create(b, /*cluster=*/schedule.getClusterSize() > 1);
  awaitPriorKernel(b, *problem.target.chip);
  return turns ? *turns : BlockWork(order);
}

/// The indices that an op takes for a tile that starts at `at`.
SmallVector<Value> MainLoop::getIndices(Operand operand, const Work &work,
                                        BasicCoord<Int> at) const {
  if (problem[operand].windowed)
    return {at.row, at.column};
  return product.getIndices(operand, work.entry, at);
}

void MainLoop::buildLookUp(Region &region, Operand operand, const Work &work) {
  if (!problem[operand].windowed)
    return;
  emitLookUp(b, region, [&](BasicCoord<Int> at) {
    return operand != Operand::C && schedule.load == CopyKind::TMA
               ? product.getCoordinates(operand, work.entry, at)
               : product.getIndices(operand, work.entry, at);
  });
}

void MainLoop::produce(const Work &work, Int step) {
  Int position = work.position + step;
  load(AcquireOp::create(b, ring, position).getBuffers(), work, step);
  CommitOp::create(b, ring, position);
}

/// The indices of a stream's tile in one of the work's steps.
SmallVector<Value> MainLoop::locate(size_t stream, const Work &work,
                                    Int step) const {
  step = work.firstStep + step;
  if (std::optional<Operand> operand = product.streams[stream].operand) {
    const Matrix &matrix = problem[*operand];
    BasicCoord<Int> at{operand == Operand::A ? work.origin.row
                                             : work.origin.column,
                       step * (schedule.tileK / matrix.packing)};
    return getIndices(*operand, work, matrix.kMajor ? at : at.transpose());
  }
  // Past the end of K the values are zeros, so any positions will do.
  int64_t blocks = cast<MemRefType>(product.positions.getType()).getDimSize(0);
  Int block = step * (schedule.tileK / sparsity::kBlockK) +
              (int64_t(stream) - 2 * problem.arithmetic.pieces);
  return {block.min(blocks - 1), work.origin.row / sparsity::kBlockRows,
          Int(b, 0)};
}

void MainLoop::load(ValueRange buffers, const Work &work, Int step,
                    int64_t part, int64_t parts) {
  for (auto [index, stream] : llvm::enumerate(product.streams)) {
    SmallVector<Value> indices = locate(index, work, step);
    std::optional<Operand> operand = stream.operand;
    auto isInside = [&, view = stream.view](int64_t dim, int64_t side) {
      int64_t size = cast<MemRefType>(view.getType()).getShape().end()[dim];
      return operand && !problem.groups && !problem[*operand].windowed &&
             ShapedType::isStatic(size) && size % side == 0;
    };
    auto loadBy = [&, buffer = buffers[index], paired = stream.pairedMap](
                      Value map, int half) -> Operation * {
      return LoadOp::create(b, map, indices, buffer, Value(), Value(),
                            operand ? schedule.getSharers(*operand) : 1,
                            paired ? b.getI32IntegerAttr(half) : IntegerAttr());
    };
    if (stream.pairedMap)
      loadBy(stream.pairedMap, 1);
    Operation *copy =
        stream.map
            ? loadBy(stream.map, 0)
            : CopyOp::create(b, stream.view, indices, buffers[index], part,
                             parts, schedule.load == CopyKind::Async,
                             schedule.load == CopyKind::Gather,
                             isInside(-2, stream.buffer.getRows()),
                             isInside(-1, stream.buffer.getColumns()));
    if (operand)
      buildLookUp(copy->getRegion(0), *operand, work);
  }
}

Value MainLoop::readPositions(ValueRange slot, int64_t block) {
  return ReadMetadataOp::create(
      b, MetadataType::get(b.getContext(), getAccumulatorType()),
      slot[2 * problem.arithmetic.pieces + block]);
}

void MainLoop::checkPositions(ValueRange slot, const Work &work, Int step) {
  if (!schedule.instruction->sparse)
    return;
  // The tiles of a row read the same words, so eight of them share the checks.
  constexpr int64_t kSharers = 8;
  Int zero(b, 0), tile = work.origin.column / schedule.tile.column;
  Int mask = (product.shape.column <= (kSharers - 1) * schedule.tile.column)
                 .select(zero, zero + (kSharers - 1));
  emitIf(b, (((work.firstStep + step) ^ tile) & mask) == 0, [&] {
    for (int64_t block :
         llvm::seq(int64_t(slot.size()) - 2 * problem.arithmetic.pieces)) {
      Value valid = IsValidMetadataOp::create(b, b.getI1Type(),
                                              readPositions(slot, block));
      host::RequireOp::create(
          b, valid,
          "the positions of the sparse operand are not those of "
          "a 2:4 matrix",
          ValueRange());
    }
  });
}

SmallVector<Value> MainLoop::readScales(const Work &work, Int step) {
  SmallVector<Value> tables;
  for (Operand operand : {Operand::A, Operand::B}) {
    auto [scales, extent] =
        ContractionOp(product.op)
            .getBlockScales(unsigned(problem.getOwn(operand)));
    if (!scales)
      continue;
    bool columns = operand == Operand::B;
    Int block = (work.firstStep + step) / (kScaleBlockK / schedule.tileK);
    auto table =
        TabulateOp::create(b, getAccumulatorType(), columns,
                           getScaleGranule(problem, schedule, operand));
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

Value MainLoop::readSlice(Value buffer, Operand operand, const Work &work,
                          Int step, int64_t slice) {
  const Mma &mma = *schedule.instruction;
  const Matrix &matrix = problem[operand];
  bool isA = operand == Operand::A;
  int64_t depth = mma.getKBlock() / (matrix.sparse ? 2 : 1);
  auto type = OperandType::get(
      b.getContext(), isA ? schedule.tile.row : schedule.tile.column, depth,
      getType(b.getContext(), matrix.factor), schedule.warps.row,
      schedule.warps.column, isA, mma.kind != MmaKind::Fma);
  auto read = ReadOp::create(b, type, buffer, slice * depth, !matrix.kMajor);
  if (matrix.prologueWork > 0)
    buildPrologue(read, operand, work, step);
  return read;
}

void MainLoop::buildPrologue(ReadOp read, Operand operand, const Work &work,
                             Int step) {
  Prologue prologue = *Prologue::get(product.op);
  int64_t depth = read.getType().getDepth();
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
  auto [point, kDim, k] = product.findFactor(
      work.entry, row, (work.firstStep + step) * schedule.tileK);
  Int stepStart = point[kDim];
  Int exactK = stepStart + int64_t(read.getK()) + Int(b, arguments[2]);
  SmallVector<Value> elements{arguments[0]};
  for (auto [extra, map] : prologue.extras) {
    SmallVector<Value> indices;
    for (AffineExpr expr : map.getResults()) {
      auto [dim, divisor] = *Prologue::split(expr);
      // Slices that share a group's scale get the same index, and so one load.
      int64_t run = std::gcd(divisor, schedule.tileK);
      Int along =
          run % depth ? exactK : stepStart + int64_t(read.getK()) / run * run;
      indices.push_back(
          ((dim == kDim ? along.min(k - 1) : point[dim]) / divisor).cast(64));
    }
    elements.push_back(
        GetOp::create(b, getElementTypeOrSelf(extra), extra, indices)
            .getResult(0));
  }
  Value factor = prologue.build(b, elements, emitScalarOp);
  // The other factor is zero past the end, but this one might be infinite.
  if (k % schedule.tileK != 0)
    factor = arith::SelectOp::create(b, exactK < k, factor,
                                     emitZero(b, factor.getType()));
  tile::YieldOp::create(b, factor);
}

FragmentType MainLoop::getAccumulatorType() const {
  return FragmentType::get(
      b.getContext(), schedule.tile.row, schedule.tile.column * schedule.halves,
      getType(b.getContext(), schedule.instruction->accumulate),
      schedule.warps.row, schedule.warps.column,
      schedule.instruction->getWarps());
}

static ValueRange getOwnSums(ImplicitLocOpBuilder &b, Value fragment) {
  auto type = cast<FragmentType>(fragment.getType());
  return ElementsOp::create(
             b,
             SmallVector<Type>(type.getLayout().getSize(Index::Register),
                               type.getElementType()),
             fragment)
      .getElements();
}

Value MainLoop::accumulate(const Work &work,
                           function_ref<Value(const Run &)> multiply) {
  Int yes(b, 1, /*bits=*/1);
  if (!order.promotes)
    return multiply({work, yes, yes});
  // The totals are touched once in a run, so ptxas can spill them at no cost.
  int64_t length = problem.arithmetic.exactK / schedule.tileK;
  Type f64 = b.getF64Type();
  auto addRun = [&](Int first, ValueRange before) {
    Run run{work, first == 0, work.steps <= first + length};
    run.firstStep = work.firstStep + first;
    run.position = work.position + first;
    run.steps = (work.steps - first).min(length);
    SmallVector<Value> totals = getOwnSums(b, multiply(run));
    for (auto [total, old] : llvm::zip_equal(totals, before))
      total = emitAdd(b, old, arith::SIToFPOp::create(b, f64, total));
    return totals;
  };
  FragmentType own = getAccumulatorType();
  SmallVector<Value> zeros(own.getLayout().getSize(Index::Register),
                           emitZero(b, f64));
  return tile::FromElementsOp::create(
      b,
      FragmentType::get(b.getContext(), own.getRows(), own.getColumns(), f64,
                        own.getWarpRows(), own.getWarpColumns(),
                        own.getTogether()),
      emitLoop(b, Int(b, 0), work.steps, length, zeros, addRun));
}

Value MainLoop::repair(Value sums, const Work &work) {
  if (!needsRepair(product.op, problem))
    return sums;
  Layout layout = getAccumulatorType().getLayout();
  auto locate = [&](Int index) {
    // The consumers are the block's first warps.
    Int thread(b, tile::ThreadIdOp::create(b));
    return layout.apply(Index::Warp,
                        thread / kWarpSize % schedule.getTeamWarps()) +
           layout.apply(Index::Lane, thread % kWarpSize) +
           layout.apply(Index::Register, index);
  };
  return tile::FromElementsOp::create(
      b, sums.getType(),
      repairSums(product, work, getOwnSums(b, sums), locate));
}

void MainLoop::storeResult(Value sums, const Work &work) {
  Value view = product.views[int(Operand::C)];
  bool channelsLast =
      cast<MemRefType>(view.getType()).getStridesAndOffset().first.back() == 1;
  SmallVector<Value> arrays, inputs, others, aligned;
  SmallVector<Type> types{cast<FragmentType>(sums.getType()).getElementType(),
                          b.getI32Type(), b.getI32Type()};
  int64_t columns = getSharedTile(problem, schedule, Operand::C).shape.column;
  for (const Product::Twin &input : product.inputs) {
    Type type = getElementTypeOrSelf(input.view);
    if (!schedule.stagesInputs || columns * getByteWidth(type) < kVectorBytes)
      continue;
    arrays.push_back(input.array);
    inputs.push_back(input.view);
    aligned.push_back(input.aligned);
    types.push_back(type);
  }
  for (const Product::Twin &other : product.others) {
    others.push_back(other.view);
    aligned.push_back(other.aligned);
  }
  if (schedule.halves > 1)
    types.push_back(types.front());
  Segments segments = planSegments(problem, schedule).value_or(Segments());
  auto store = StoreOp::create(
      b, sums, view, getIndices(Operand::C, work, work.origin), work.end.row,
      work.end.column, product.alignedResult, product.resultMap, staging,
      getStagingDepth(problem, schedule), problem.groups > 0,
      problem[Operand::C].windowed && channelsLast == schedule.swap,
      segments.columns, segments.joined, schedule.halves > 1, inputs, others,
      aligned);
  buildLookUp(store.getIndexing(), Operand::C, work);

  OpBuilder::InsertionGuard guard(b);
  ValueRange arguments =
      b.createBlock(&store.getBody(), {}, types,
                    SmallVector<Location>(types.size(), b.getLoc()))
          ->getArguments();
  DenseMap<Value, Value> given;
  for (auto [array, element] : llvm::zip(arrays, arguments.drop_front(3)))
    given[array] = element;
  SmallVector<Value> own{b.createOrFold<arith::SelectOp>(
      work.isPadding, emitZero(b, arguments[0].getType()), arguments[0])};
  if (store.getPaired())
    own.push_back(arguments.back());
  tile::YieldOp::create(
      b, product.buildElements(own, work.entry,
                               {Int(b, arguments[1]), Int(b, arguments[2])},
                               given));
}

void MainLoop::store(Value sums, const Work &work) {
  emitIf(
      b, work.isPart,
      [&] { StorePartialsOp::create(b, sums, order.split->slots, work.slot); },
      [&] { storeResult(repair(sums, work), work); });
}

void MainLoop::finishStores() {
  if (product.resultMap)
    StoreWaitOp::create(b);
}

void MainLoop::drain(Int end) {
  if (schedule.getClusterSize() > 1)
    emitLoop(b, end, end + schedule.stages, 1,
             [&](Int position) { AcquireOp::create(b, ring, position); });
}

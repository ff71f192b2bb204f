//===- Launch.cpp - A contraction's checks and launches -------------------===//

#include "Dialect/TensorCore/IR/Epilogue.h"
#include "Kernels/Gemm/Emit/MainLoop.h"
#include "Kernels/Simt/Recomputation.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::gemm;

LogicalResult ContractionFamily::emit(ImplicitLocOpBuilder &b) const {
  if (contraction.getAmax())
    return emitError(op.getLoc(),
                     "amax has no kernel; run tensorcore-expand-ops first");
  FailureOr<Schedule> schedule =
      needsSchedule() ? resolve(Decision::Layouts) : Schedule();
  if (failed(schedule) || failed(checkSizes(b)))
    return failure();

  auto launchKernels = [&] {
    if (!needsSchedule())
      return launch(b, nullptr);
    Config config = configure(*schedule);
    FailureOr<Operands> operands = Operands::prepare(b, *this, config);
    return failed(operands) ? failure() : launch(b, &*operands);
  };
  LogicalResult result = success();
  std::pair<Int, Int> nonEmpty = emitNonEmpty(b);
  emitIf(b, nonEmpty.first, [&] {
    emitIf(
        b, nonEmpty.second, [&] { result = launchKernels(); },
        [&] { buildSimtEpilogue(b, contraction, /*accumulators=*/{}); });
  });
  return result;
}

KernelSpec Launch::getSpec(StringRef kind) const {
  auto spell = [&](Extent extent, StringRef letter) {
    return problem.isStatic(extent) ? std::to_string(problem.max.*extent)
                                    : letter.str();
  };
  KernelSpec spec{
      llvm::formatv("{0}_{1}x{2}x{3}_{4}_tile{5}x{6}x{7}", kind,
                    spell(config.swap ? &Sizes::n : &Sizes::m, "M"),
                    spell(config.swap ? &Sizes::m : &Sizes::n, "N"),
                    spell(&Sizes::k, "K"),
                    getName(problem[problem.getOwn(Operand::A)].source),
                    config.tile.row, config.tile.column, config.tileK),
      *problem.target.chip,
      /*outputs=*/{}};
  for (const Launch *each = this; each; each = each->next) {
    spec.outputs.append({each->views[int(Operand::C)], each->resultMap});
    for (const Aux &output : each->auxOutputs)
      spec.outputs.push_back(output.view);
    llvm::append_range(spec.outputs, each->op.getAlso());
    // Few of its elements are written, so it does not count as traffic.
    if (Value scattered = getScattered(each->op))
      spec.rarelyRead.push_back(scattered);
    // Only a repair reads an operand whose copy the loads take.
    for (Value source : each->sources)
      if (!llvm::is_contained(each->views, source))
        spec.rarelyRead.push_back(source);
  }
  if (rows)
    spec.outputs.append(rows->getOutputs());
  return spec;
}

int64_t Launch::getPaddedWidth() const {
  return config.padSibling(
      *(config.swap ? shape.size.row : shape.size.column).getConstant());
}

void Launch::forOwner(
    const TileCoord &tile,
    function_ref<void(const Launch &, const TileCoord &)> body) const {
  if (problem.siblingWidths.empty())
    return body(*this, tile);
  TileCoord own{tile.batch, tile.origin, shape.size};
  if (!next)
    return body(*this, own);
  Int &column = config.swap ? own.origin.row : own.origin.column;
  emitIf(
      b, column < getPaddedWidth(), [&] { body(*this, own); },
      [&] {
        column = column - getPaddedWidth();
        next->forOwner(own, body);
      });
}

void Launch::emitMainKernel(const TileGrid &grid, bool widensTotals) const {
  KernelSpec spec = getSpec(op->getName().stripDialect());
  // Which cluster has which run of a split K must not depend on the device.
  spec.setSchedule(config, config.getResources(), grid.blocks,
                   /*persistent=*/!grid.split);
  if (grid.split)
    spec.outputs.append({grid.split->partials, grid.split->counters});

  Int batch(b, 1, 64);
  for (Int size : shape.batch)
    batch = batch * size.cast(64);
  BasicCoord<Int> own = config.swap ? shape.size.transpose() : shape.size;
  if (next)
    own.column = own.column.like(llvm::sum_of(problem.siblingWidths));
  spec.mmaWork = {batch, own.row.cast(64),
                  own.column.cast(64) * config.rhsCount, shape.k.cast(64),
                  batch.like(config.mma->getFlopsPerCycle(problem.target) /
                             problem.arithmetic.countMmas())};
  emitKernel(b, spec, [&] {
    MainLoop loop(*this, grid, widensTotals);
    config.isWarpSpecialized() ? emitWarpSpecializedLoop(loop)
                               : emitMultistageLoop(loop);
  });
}

/// Runs the epilogue on the sums of split-K partials, and stores its results.
void Launch::finishReduction(const ReducedVector &vector) const {
  const TileCoord &tile = vector.tile;
  BasicCoord<Int> at = vector.at;
  SmallVector<Value> totals = vector.accumulators;
  if (needsRepair())
    totals = repair(tile, totals, [&](Int index) {
      return BasicCoord<Int>{vector.local.row, vector.local.column + index};
    });
  SmallVector<SmallVector<Value>> results(1 + auxOutputs.size());
  SmallVector<std::pair<Element, SmallVector<Value>>, 4> computed;
  for (auto [index, total] : llvm::enumerate(totals)) {
    Int column = at.column + int64_t(index);
    Element element{{total},
                    tile.batch,
                    {at.row, column.min(tile.end.column - 1)},
                    [&tile, column] { return column < tile.end.column; }};
    computed.emplace_back(element, buildElements(element));
    for (auto [all, value] : llvm::zip_equal(
             results, selectFullOutputs(op, computed.back().second)))
      all.push_back(value);
  }
  for (const auto &each : computed)
    storeScattered(each.first, each.second);

  // Pixels that are adjacent in a swapped tile need not be so in the image.
  size_t run = problem.result.im2col && config.swap ? 1 : totals.size();
  Value c = views[int(Operand::C)];
  for (size_t output : llvm::seq(results.size())) {
    for (size_t first = 0; first < totals.size(); first += run) {
      Int inside(b, 1, /*bits=*/1);
      SmallVector<Value> indices = getIndices(
          Operand::C, tile.batch, {at.row, at.column + int64_t(first)});
      for (auto [dim, index] : llvm::enumerate(indices)) {
        index = Int(b, index).cast(64);
        if (problem.result.im2col)
          inside = inside & (Int(b, index) <= lastIndices.at(c)[dim]);
      }
      emitIf(b, inside, [&] {
        tile::PutOp::create(b, ArrayRef(results[output]).slice(first, run),
                            output ? auxOutputs[output - 1].view : c, indices);
      });
    }
  }
}

LogicalResult Launch::emit() const {
  GemmShape whole = shape;
  if (next) {
    Int &width = config.swap ? whole.size.row : whole.size.column;
    width = width.like(0);
    for (const Launch *each = this; each; each = each->next)
      width = width + each->getPaddedWidth();
  }
  auto finish = [&](const ReducedVector &vector) {
    forOwner(vector.tile, [&](const Launch &owner, const TileCoord &tile) {
      BasicCoord<Int> at = next ? tile.origin + vector.local : vector.at;
      emitIf(b,
             next ? (at.row < tile.end.row) & (at.column < tile.end.column)
                  : Int(b, 1, /*bits=*/1),
             [&] {
               owner.finishReduction(
                   {tile, vector.local, at, vector.accumulators});
             });
    });
  };

  bool ok = true;
  auto launchWith = [&](bool widensTotals) {
    FailureOr<TileGrid> grid = TileGrid::plan(
        b, config, whole,
        {getType(b.getContext(),
                 widensTotals ? ElementType::F64 : config.mma->accumulate),
         {config.tile.row, config.tile.column * config.rhsCount}});
    ok &= succeeded(grid);
    if (failed(grid))
      return;
    if (grid->split && grid->split->counters)
      clearCounters(b, *problem.target.chip, grid->split->counters);
    emitMainKernel(*grid, widensTotals);
    if (!grid->split || config.addsPartials())
      return;
    KernelSpec spec = getSpec("add_parts");
    llvm::append_range(spec.rarelyRead, sources);
    launchReduction(*grid, spec, problem.result.contiguous || !config.swap,
                    finish);
  };
  emitIf(
      b,
      problem.mayOverflow() ? shape.k <= problem.arithmetic.exactK
                            : Int(b, 1, /*bits=*/1),
      [&] { launchWith(/*widensTotals=*/false); },
      [&] { launchWith(/*widensTotals=*/true); });
  return success(ok);
}

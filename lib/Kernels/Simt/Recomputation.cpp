//===- Recomputation.cpp - Rows that every block of a GEMM computes -------===//

#include "Kernels/Simt/Recomputation.h"
#include "Analysis/Aliases.h"
#include "Analysis/Alignment.h"
#include "Builder/Linalg.h"
#include "Builder/Scalars.h"
#include "Codegen/Kernel.h"
#include "Codegen/Repack.h"
#include "Dialect/Host/IR/Effects.h"
#include "Dialect/Simt/IR/Loops.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::simt;

/// Calls `visit` on each op of `group` but its fills, with the map from the
/// group's loops to the op's.
static void forEachMember(host::FusedOp group,
                          function_ref<void(Operation *, AffineMap)> visit) {
  ArrayRef<Attribute> maps = group.getMaps().getValue();
  for (Operation &op : *group.getBody())
    if (!isa<linalg::FillOp>(op) && !maps.empty())
      visit(&op, cast<AffineMapAttr>(maps.consume_front()).getValue());
}

static bool followsColumns(AffineMap map) {
  return map.isFunctionOfDim(map.getNumDims() - 1);
}

/// Whether `operand` has the group's columns side by side in its last
/// dimension.
static bool holdsRows(const LoopOperand &operand, AffineMap map,
                      ArrayRef<int64_t> sizes) {
  map = operand.map.compose(map);
  return map.isProjectedPermutation(/*allowZeroInResults=*/true) &&
         map.getNumResults() > 0 &&
         map.getResults().back().isFunctionOfDim(map.getNumDims() - 1) &&
         getBufferType(operand.value).hasStaticShape() &&
         getBufferType(operand.value).getShape().back() == sizes.back();
}

/// Whether `operand` is the temporary `result`, in the order of the loops.
static bool fills(const LoopOperand &operand, AffineMap map,
                  ArrayRef<int64_t> sizes, Value result) {
  if (!operand.access ||
      skipWholeViews(operand.value) != skipWholeViews(result))
    return false;
  int64_t count = 1;
  Access access = operand.access->through(map, sizes);
  for (auto [size, stride] : llvm::reverse(llvm::zip(sizes, access.strides)))
    if (size > 1 && stride != std::exchange(count, count * size))
      return false;
  return count == getBufferType(result).getNumElements();
}

std::optional<Recomputation::Summary>
Recomputation::describe(host::FusedOp group, Value result) {
  ArrayRef<int64_t> sizes = group.getSizes();
  MemRefType type = getBufferType(result);
  if (sizes.empty() || !ShapedType::isStaticShape(sizes) ||
      !type.hasStaticShape() || !type.getLayout().isIdentity() ||
      type.getShape().back() != sizes.back() ||
      !skipWholeViews(result).getDefiningOp<memref::AllocOp>())
    return std::nullopt;

  Summary summary{0, 0, 0};
  bool isLegal = true;
  int64_t writers = 0;
  SmallVector<Value> read, written, filled;
  for (auto fill : group.getOps().getOps<linalg::FillOp>())
    filled.push_back(getOutput(fill));
  auto isAmong = [](Value value, ArrayRef<Value> others) {
    return llvm::any_of(
        others, [&](Value other) { return host::mayOverlap(value, other); });
  };
  forEachMember(group, [&](Operation *op, AffineMap map) {
    std::optional<Loops> loops = Loops::get(op);
    isLegal &= loops && isa<linalg::LinalgOp>(op);
    if (!isLegal)
      return;
    for (auto [index, isReduced] :
         llvm::zip(map.getResults(), loops->isReduced))
      isLegal &= !isReduced ||
                 index == getAffineDimExpr(sizes.size() - 1, op->getContext());
    if (loops->reduces()) {
      ++summary.passes;
      for (const Combiner &each : matchCombiners(cast<linalg::LinalgOp>(op))) {
        isLegal &= each.type.isF32();
        ++summary.reductions;
      }
    }
    summary.ops += llvm::range_size(op->getRegion(0).front()) - 1;
    read.append(loops->gathered);
    for (const LoopOperand &operand : loops->operands) {
      if (!isa<MemRefType>(operand.value.getType()))
        continue;
      isLegal &= !followsColumns(operand.map.compose(map)) ||
                 holdsRows(operand, map, sizes);
      if (operand.reads &&
          !isAmong(operand.value, operand.writes ? filled : written))
        read.push_back(operand.value);
      if (!operand.writes)
        continue;
      written.push_back(operand.value);
      if (host::mayOverlap(operand.value, result))
        writers += fills(operand, map, sizes, result) ? 1 : 2;
    }
  });
  // One block would overwrite what another has yet to read.
  isLegal &= llvm::none_of(read, [&](Value x) { return isAmong(x, written); });
  return isLegal && writers == 1 && summary.passes > 0 ? std::optional(summary)
                                                       : std::nullopt;
}

/// The uses of the elements of `array` outside `group`.
static SmallVector<OpOperand *> findOtherUses(Value array, Operation *group) {
  SmallVector<OpOperand *> uses;
  for (Value buffer : findBuffers(array))
    for (Value alias : getAliases(buffer))
      for (OpOperand &use : alias.getUses())
        if (!group->isAncestor(use.getOwner()) &&
            !host::leavesArraysAlone(use.getOwner()) &&
            !isa<memref::DeallocOp>(use.getOwner()))
          uses.push_back(&use);
  return uses;
}

FailureOr<std::unique_ptr<Recomputation>>
Recomputation::prepare(ImplicitLocOpBuilder &b, host::RecomputedOp both,
                       Value result, int64_t length) {
  host::FusedOp group = both.getRows();
  // Realigning in registers would cost every block of the GEMM its occupancy.
  SmallVector<Value> shared;
  DenseMap<Value, Value> aligned;
  forEachMember(group, [&](Operation *op, AffineMap map) {
    Loops loops = *Loops::get(op);
    for (auto [use, operand] : llvm::zip(op->getOpOperands(), loops.operands)) {
      if (!isa<MemRefType>(operand.value.getType()) ||
          !followsColumns(operand.map.compose(map)) ||
          host::mayWrite(group, operand.value))
        continue;
      auto [found, isNew] = aligned.try_emplace(operand.value);
      if (isNew)
        found->second = ensureAligned(b, operand.value);
      use.set(found->second);
      if (isNew &&
          !skipWholeViews(operand.value).getDefiningOp<memref::AllocOp>() &&
          tile::PrefetchArrayOp::takes(getBufferType(operand.value)))
        shared.push_back(operand.value);
    }
  });
  Location loc = b.getLoc();
  FailureOr<Nest> nest = Nest::compose(b, group);
  b.setLoc(loc);
  if (failed(nest))
    return failure();

  std::unique_ptr<Recomputation> rows(new Recomputation(b, std::move(*nest)));
  rows->shared = shared;
  Nest &own = rows->nest;
  own.dropUnitLoops(b, /*onlyReductions=*/false);
  rows->access.emplace(b, own, PatchShape{length});
  rows->access->promised = true;
  rows->runs.emplace(b, own, length);
  for (unsigned operand :
       llvm::seq<unsigned>(own.inputCount, own.streams.size())) {
    Value array = own.streams[operand].value;
    SmallVector<OpOperand *> uses = findOtherUses(array, group);
    auto isInGemm = [&](OpOperand *use) {
      return both->isAncestor(use->getOwner());
    };
    if (host::mayOverlap(array, result)) {
      rows->element = own.streams[operand].scalar;
      llvm::erase_if(uses, [&](OpOperand *use) {
        return isInGemm(use) && use->getOperandNumber() == 0;
      });
    }
    Value buffer = host::findBuffer(array);
    if (llvm::any_of(uses, isInGemm))
      rows->ownOutputs.push_back(operand);
    else if (!uses.empty() || !buffer ||
             !buffer.getDefiningOp<memref::AllocOp>())
      rows->laterOutputs.push_back(operand);
  }
  return rows;
}

void Recomputation::prefetch() const {
  for (Value array : shared)
    tile::PrefetchArrayOp::create(b, array);
}

/// Gives `evaluator` each row's totals of `reductions`.
void Recomputation::reduce(Evaluator &evaluator, ArrayRef<Reduction> reductions,
                           ArrayRef<Int> inside, WarpTotals &totals) const {
  int64_t rows = *runs->results.getCount().getConstant();
  int64_t first = totals.reserve(rows * llvm::size(reductions)), column = first;
  Int isLeader = Int(b, tile::ThreadIdOp::create(b)) % kWarpSize == 0;
  SmallVector<Value> ofWarp;
  for (const Reduction &reduction : reductions) {
    const Combiner &combiner = reduction.combiner;
    SmallVector<Value> terms = evaluator.get(combiner.term);
    SmallVector<Value> sums(rows, combiner.getNeutral(b));
    for (auto [run, counts] : llvm::enumerate(inside)) {
      Value own;
      for (Value term :
           ArrayRef(terms).slice(run * runs->length, runs->length)) {
        term = convertFloat(b, term, combiner.type);
        own = own ? combiner.combine(b, own, term) : term;
      }
      Value &sum = sums[run * rows / inside.size()];
      sum = b.createOrFold<arith::SelectOp>(counts,
                                            combiner.combine(b, sum, own), sum);
    }
    ofWarp.append(
        shuffleReduce(b, combiner, sums, Int(b, kWarpSize - 1, 64), kWarpSize));
  }
  emitIf(b, isLeader, [&] {
    for (Value sum : ofWarp)
      totals.put(sum, Int(b, column++));
  });
  syncFirstWarps(b, totals.warps);
  for (const Reduction &reduction : reductions) {
    SmallVector<Value> elements;
    for ([[maybe_unused]] int64_t row : llvm::seq(rows))
      elements.append(inside.size() / rows * runs->length,
                      totals.combine(Int(b, first++), [&](Value x, Value y) {
                        return reduction.combiner.combine(b, x, y);
                      }));
    evaluator.bind(reduction.total, elements);
  }
}

SmallVector<Value> Recomputation::compute(WarpTotals &totals) const {
  int64_t threads = totals.warps * kWarpSize,
          count = *runs->terms.getCount().getConstant();
  unsigned bits = nest.getIndexBits();
  Int thread = Int(b, tile::ThreadIdOp::create(b)).cast(bits);
  SmallVector<Patch> patches;
  SmallVector<Int> inside;
  for (int64_t row : llvm::seq(*runs->results.getCount().getConstant())) {
    Position start = runs->results.locate(
        Int(b, row, bits), Position(nest.loops.size(), Int(b, 0, 64)));
    for (int64_t first = 0; first < count; first += threads) {
      bool isFull = first + threads <= count;
      Int run = thread + first;
      patches.push_back(
          {runs->terms.locate(isFull ? run : run.min(count - 1), start)});
      inside.push_back(isFull ? Int(b, 1, /*bits=*/1) : run < count);
    }
  }

  Evaluator evaluator(b, *access, patches, inside);
  evaluator.load([](unsigned) { return true; });
  for (const Work &work : RowPasses(nest).overTerms) {
    evaluator.run({{}, {}, work.reductions});
    if (!work.reductions.empty())
      reduce(evaluator, work.reductions, inside, totals);
  }
  evaluator.compute(element, nest.checks);
  evaluator.run({ownOutputs});
  if (!ownOutputs.empty())
    syncFirstWarps(b, totals.warps);
  if (!laterOutputs.empty())
    emitIf(b, Int(b, tile::BlockIdOp::create(b).getId()) == 0,
           [&] { Evaluator(evaluator).run({laterOutputs}); });
  return evaluator.get(element);
}

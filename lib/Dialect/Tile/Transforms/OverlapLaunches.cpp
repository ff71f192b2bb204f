//===- OverlapLaunches.cpp - Loads ahead of the prior kernel's end --------===//
//
// A dependent launch starts once every block of the kernel before it has let
// it. If that one has not waited yet, any number of earlier kernels may still
// run:
//
//   caller   =========|
//   first        wait |=====|             It waits, and then starts the next.
//   norm               wait |==|          It starts the next, and then waits.
//   GEMM                 weights, wait |=======|
//
// Every kernel waits before it ends, so a wait covers all the earlier kernels.
//
//===----------------------------------------------------------------------===//

#include "Analysis/Aliases.h"
#include "Builder/Int.h"
#include "Dialect/Host/IR/Effects.h"
#include "Dialect/Host/IR/Host.h"
#include "Dialect/TensorCore/IR/TensorCore.h"
#include "Dialect/Tile/IR/Tile.h"
#include "Dialect/Tile/Transforms/Passes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::tensorcore::tile {
#define GEN_PASS_DEF_OVERLAPLAUNCHESPASS
#include "Dialect/Tile/Transforms/Passes.h.inc"
} // namespace mlir::tensorcore::tile

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::tile;

namespace {
/// The arguments and the globals that a function may have written so far.
class Writes {
public:
  /// Adds what `root`, or an op in its regions, may write.
  void add(Operation *root) {
    root->walk([&](Operation *op) {
      if (auto launch = dyn_cast<host::LaunchOp>(op)) {
        for (Value output : launch.getOutputs())
          for (Value buffer : findBuffers(getArray(output)))
            written.insert(identify(buffer));
      } else if (!host::leavesArraysAlone(op) &&
                 !isa<host::FetchOp, host::ObserveOp, memref::DeallocOp>(op) &&
                 !isa<scf::SCFDialect>(op->getDialect())) {
        written.insert(nullptr);
      }
    });
  }

  /// Whether `view` has what it had at the start of the call. A temporary
  /// shares its memory with earlier ones, so it never does.
  bool spare(Value view) const {
    return !written.contains(nullptr) &&
           llvm::all_of(findBuffers(view), [&](Value buffer) {
             const void *identity = identify(buffer);
             return identity && !written.contains(identity) &&
                    !buffer.getDefiningOp<memref::AllocOp>();
           });
  }

  static Value getArray(Value operand) {
    auto map = operand.getDefiningOp<TensorMapOp>();
    return map ? map.getMatrix() : operand;
  }

private:
  /// Null stands for any buffer.
  static const void *identify(Value buffer) {
    if (auto global = buffer.getDefiningOp<memref::GetGlobalOp>())
      return global.getNameAttr().getAsOpaquePointer();
    return host::findBuffer(buffer).getAsOpaquePointer();
  }

  DenseSet<const void *> written;
};

/// A launch, and the i1s that its kernel gets. A null one is false.
struct Launch {
  host::LaunchOp op;
  gpu::GPUFuncOp kernel;
  /// Whether the call has launched a kernel before this one.
  Value follows;
  Value isSettled = {}, startsNext = {};
};

/// Goes through a function in order, and emits the answers for its launches.
class Planner {
public:
  Planner(func::FuncOp function, SymbolTableCollection &symbols)
      : b(function.getLoc(), function.getBody()), symbols(symbols) {
    visit(function.getBody(), Int(b, 0, /*bits=*/1));
  }

  SmallVector<Launch> launches;

private:
  /// Returns whether a kernel has been launched by the end of `region`.
  Int visit(Region &region, Int launched) {
    for (Operation &op : llvm::make_early_inc_range(region.getOps())) {
      if (auto branch = dyn_cast<scf::IfOp>(op)) {
        launched = visit(branch, launched);
        continue;
      }
      if (auto launch = dyn_cast<host::LaunchOp>(op))
        launched = visit(launch, launched);
      // A loop's later ops precede its next iteration, and it may have none.
      if (!op.hasTrait<OpTrait::IsTerminator>())
        writes.add(&op);
      for (Region &body : op.getRegions())
        visit(body, launched);
    }
    return launched;
  }

  Int visit(scf::IfOp branch, Int before) {
    Int ends[] = {visit(branch.getThenRegion(), before),
                  visit(branch.getElseRegion(), before)};
    if (Value(ends[0]) == before && Value(ends[1]) == before)
      return before;
    b.setInsertionPoint(branch);
    auto wider = scf::IfOp::create(
        b,
        llvm::to_vector(
            llvm::concat<const Type>(llvm::to_vector(branch.getResultTypes()),
                                     SmallVector<Type>{b.getI1Type()})),
        branch.getCondition(), /*addThenBlock=*/false, /*addElseBlock=*/false);
    for (auto [from, to, end] :
         llvm::zip_equal(branch->getRegions(), wider->getRegions(), ends)) {
      to.takeBody(from);
      scf::IfOp::ensureTerminator(to, b, b.getLoc());
      Operation *yield = to.front().getTerminator();
      yield->insertOperands(yield->getNumOperands(), Value(end));
    }
    branch.replaceAllUsesWith(wider.getResults().drop_back());
    branch.erase();
    return {b, wider.getResults().back()};
  }

  Int visit(host::LaunchOp op, Int launched) {
    b.setInsertionPoint(op);
    Launch &launch = launches.emplace_back(Launch{
        op, symbols.lookupNearestSymbolFrom<gpu::GPUFuncOp>(op, op.getKernel()),
        launched});
    for (IsSettledOp query : launch.kernel.getOps<IsSettledOp>()) {
      Int all = launch.isSettled ? Int(b, launch.isSettled) : launched;
      for (Value array : query.getArrays()) {
        size_t number = cast<BlockArgument>(array).getArgNumber();
        all = all & (number < op.getInputs().size()
                         ? isSpared(Writes::getArray(op.getInputs()[number]))
                         : all.like(0));
      }
      launch.isSettled = all;
    }
    return launched | (Int(b, op.getBlocks()) != 0);
  }

  /// An array that is repacked if it is misaligned is spared if it is not.
  Int isSpared(Value view) {
    auto branch = view.getDefiningOp<scf::IfOp>();
    if (!branch)
      return {b, writes.spare(view), /*bits=*/1};
    unsigned number = cast<OpResult>(view).getResultNumber();
    auto isYieldSpared = [&](scf::YieldOp yield) {
      return Int(b, writes.spare(yield.getOperand(number)), /*bits=*/1);
    };
    return Int(b, branch.getCondition())
        .select(isYieldSpared(branch.thenYield()),
                isYieldSpared(branch.elseYield()));
  }

  ImplicitLocOpBuilder b;
  SymbolTableCollection &symbols;
  Writes writes;
};
} // namespace

static bool mayHold(Value flag) {
  return flag && getConstantIntValue(flag) != 0;
}

/// Short kernels pass the start on at once, up to a kernel that loads early.
static void chooseEarlyStarts(MutableArrayRef<Launch> launches) {
  bool isWanted = false;
  for (Launch &launch : llvm::reverse(launches)) {
    if (isWanted)
      launch.startsNext = launch.follows;
    bool multiplies = launch.op.getWork().size() > 1;
    isWanted = mayHold(launch.isSettled) || (isWanted && !multiplies);
  }
}

/// Weights that cannot stay in L2 until the next call should not displace the
/// activations of a chain. A lone GEMM has none to keep, and under the hint its
/// result would reach memory line by line, between the reads.
static void evictWeights(ArrayRef<Launch> launches, const Card &card) {
  double bytes = 0;
  int64_t links = 0;
  SetVector<gpu::GPUFuncOp> kernels;
  for (Launch launch : launches) {
    if (launch.kernel.getOps<IsSettledOp>().empty() ||
        launch.op.getWork().empty() ||
        launch.op->getParentOfType<LoopLikeOpInterface>())
      continue;
    kernels.insert(launch.kernel);
    ++links;
    bytes += double(getConstantIntValue(launch.op.getWork()[0]).value_or(0));
  }
  if (links < 2 || bytes < 1024 * double(card.l2KiB))
    return;
  for (gpu::GPUFuncOp kernel : kernels)
    for (IsSettledOp query : kernel.getOps<IsSettledOp>())
      for (Value array : query.getArrays())
        for (Operation *user : array.getUsers())
          if (auto load = dyn_cast<LoadOp>(user))
            load.setEvictFirst(true);
}

/// Gives the kernel of `launches` the `flag` of each, at `b`. That takes a
/// parameter only if the launches may differ.
static Int pass(ImplicitLocOpBuilder &b, ArrayRef<Launch *> launches,
                Value Launch::*flag) {
  if (llvm::none_of(launches, [&](Launch *x) { return mayHold(x->*flag); }))
    return {b, 0, /*bits=*/1};
  if (llvm::all_of(launches, [&](Launch *x) {
        return x->*flag && getConstantIntValue(x->*flag).value_or(0) != 0;
      }))
    return {b, 1, /*bits=*/1};
  gpu::GPUFuncOp kernel = launches[0]->kernel;
  unsigned number = launches[0]->op.getInputs().size();
  for (Launch *launch : launches) {
    ImplicitLocOpBuilder host(launch->op.getLoc(), launch->op);
    launch->op.getInputsMutable().append(Value(
        launch->*flag ? Int(host, launch->*flag).cast(32) : Int(host, 0)));
  }
  (void)kernel.insertArgument(number, b.getI32Type(), {}, kernel.getLoc());
  return Int(b, kernel.getArgument(number)) != 0;
}

static void answer(gpu::GPUFuncOp kernel, ArrayRef<Launch *> launches) {
  ImplicitLocOpBuilder b(kernel.getLoc(), kernel.getBody());
  emitIf(b, pass(b, launches, &Launch::startsNext),
         [&] { StartNextKernelOp::create(b); });
  Int isSettled = pass(b, launches, &Launch::isSettled);
  for (auto query : llvm::make_early_inc_range(kernel.getOps<IsSettledOp>())) {
    query.replaceAllUsesWith(Value(isSettled));
    query.erase();
  }
}

namespace {
struct OverlapLaunches : tile::impl::OverlapLaunchesPassBase<OverlapLaunches> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (!module.walk([](IsSettledOp) { return WalkResult::interrupt(); })
             .wasInterrupted())
      return markAllAnalysesPreserved();

    SymbolTableCollection symbols;
    SmallVector<Launch> all;
    for (auto function : module.getOps<func::FuncOp>()) {
      if (function.isExternal())
        continue;
      Planner planner(function, symbols);
      chooseEarlyStarts(planner.launches);
      evictWeights(planner.launches, getTarget(function).card);
      all.append(planner.launches);
    }
    llvm::MapVector<gpu::GPUFuncOp, SmallVector<Launch *>> byKernel;
    for (Launch &launch : all)
      byKernel[launch.kernel].push_back(&launch);
    for (auto &[kernel, launches] : byKernel)
      answer(kernel, launches);
  }
};
} // namespace

//===- ToTile.cpp - Kernels and launches ----------------------------------===//

#include "Builder/Scalars.h"
#include "Builder/Views.h"
#include "Codegen/Kernel.h"
#include "Conversion/Passes.h"
#include "Dialect/TensorCore/IR/Expansions.h"
#include "Dialect/TensorCore/IR/Explain.h"
#include "Kernels/Attention/Emit/Launch.h"
#include "Kernels/Conv/ConvLaunch.h"
#include "Kernels/Conv/Depthwise.h"
#include "Kernels/Gemm/Checks.h"
#include "Kernels/Gemm/Emit/MainLoop.h"
#include "Schedule/Search.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Transforms/RegionUtils.h"

namespace mlir::tensorcore {
#define GEN_PASS_DEF_TENSORCORETOTILEPASS
#include "Conversion/Passes.h.inc"
} // namespace mlir::tensorcore

using namespace mlir;
using namespace mlir::tensorcore;

/// As `tc_host.launch` takes it.
static SmallVector<Value> describeWork(const Product &product) {
  const Problem &problem = product.problem;
  Int batch(product.b, 1, 64);
  for (Int size : product.batch)
    batch = batch * size.cast(64);
  BasicCoord<Int> shape =
      problem.swapped ? product.shape.transpose() : product.shape;
  int64_t rate =
      product.schedule.instruction->getFlopsPerCycle(problem.target) /
      problem.arithmetic.countProducts();
  return {batch, shape.row.cast(64),
          shape.column.cast(64) * product.schedule.halves, product.k.cast(64),
          Int(product.b, rate, 64)};
}

static void emitProductKernel(const TileOrder &order) {
  const Product &product = order.product;
  const Schedule &s = product.schedule;
  const Chip &chip = *product.problem.target.chip;
  // Which cluster has which run of a split K must not depend on the device.
  auto attributes = tile::KernelAttr::get(
      product.b.getContext(),
      s.getConsumerWarps() + planRegisters(s).producerWarps, s.getClusterSize(),
      /*shared_bytes=*/0, chip.has(Feature::DependentLaunch), s.blocksPerSM,
      /*persistent=*/!order.split);
  SmallVector<Value> outputs = product.getResultViews();
  outputs.append(
      {product.resultMap, order.split ? order.split->slots : Value()});
  // Only a repair reads an operand whose copy the loads take.
  auto repacked = llvm::filter_to_vector(product.sources, [&](Value source) {
    return !llvm::is_contained(product.views, source);
  });
  tile::emitKernel(product.b,
                   {product.getName(product.op->getName().stripDialect()), chip,
                    attributes, order.blocks, outputs, describeWork(product),
                    repacked},
                   [&] {
                     MainLoop loop(order);
                     s.roles == Roles::Unified ? emitUnifiedWarps(loop)
                                               : emitWarpRoles(loop);
                   });
}

static LogicalResult launch(const Product &product) {
  bool ok = true;
  auto launchOne = [&](bool promotes) {
    FailureOr<TileOrder> order = TileOrder::plan(product, promotes);
    ok &= succeeded(order);
    if (failed(order))
      return;
    emitProductKernel(*order);
    if (order->split)
      emitReduction(product, *order);
  };
  const Problem &problem = product.problem;
  emitIf(
      product.b,
      problem.mayOverflow() ? product.k <= problem.arithmetic.exactK
                            : Int(product.b, 1, /*bits=*/1),
      [&] { launchOne(/*promotes=*/false); },
      [&] { launchOne(/*promotes=*/true); });
  return success(ok);
}

static LogicalResult launchParts(
    ImplicitLocOpBuilder &b, const ImplicitGemm &gemm,
    function_ref<LogicalResult(const ImplicitGemm::Part &)> launchPart) {
  ContractionOp op = gemm.op;
  // The parts overwrite what is no gap, so it matters only if they read it.
  if (gemm.hasGaps() && op.readsDestination())
    buildEpilogue(b, op, /*sums=*/{},
                  [&](ImplicitLocOpBuilder &inner) -> Value {
                    return isInGap(inner, gemm);
                  });
  else if (gemm.hasGaps())
    buildEpilogue(b, op, /*sums=*/{});
  bool ok = true;
  for (const ImplicitGemm::Part &part : gemm.getParts())
    emitIf(b, gemm.getExtent(b, part, gemm.getPixelExtent()) != 0,
           [&] { ok &= succeeded(launchPart(part)); });
  return success(ok);
}

/// An op that runs plain has no `schedule`.
static LogicalResult emitProducts(ImplicitLocOpBuilder &b, ContractionOp op,
                                  const Problem &own,
                                  const std::optional<Schedule> &schedule) {
  std::optional<ImplicitGemm> gemm = ImplicitGemm::get(op);
  if (!schedule)
    return launchParts(b, *gemm, [&](const ImplicitGemm::Part &part) {
      return launchDepthwise(b, *gemm, part);
    });
  Problem problem = own.orient(schedule->swap);
  FailureOr<Operands> operands = Operands::prepare(b, op, problem, *schedule);
  if (failed(operands))
    return failure();
  if (!gemm)
    return launch(MatrixProduct(*operands));
  return launchParts(b, *gemm, [&](const ImplicitGemm::Part &part) {
    return launch(ConvolutionProduct(*operands, *gemm, part));
  });
}

static LogicalResult lowerToLaunches(ContractionOp op) {
  if (op.getAmax())
    return emitError(op.getLoc(),
                     "amax has no kernel; run tensorcore-expand-ops first");
  if (failed(requireBuffers(op)))
    return failure();
  for (Region &region : op->getRegions())
    if (!region.empty() && failed(verifyScalarOps(region.front())))
      return failure();
  FailureOr<Problem> problem = getProblem(op);
  if (failed(problem))
    return failure();
  std::optional<Schedule> schedule;
  bool plain = runsPlain(op);
  if (!plain)
    schedule = readSchedule(op, *problem, Decision::Layouts);
  if (!plain && !schedule)
    return failure();
  if (plain)
    explain(op, "kernel",
            "plain, as a depthwise filter has no channels to sum");
  ImplicitLocOpBuilder b(op.getLoc(), op);
  if (failed(checkSizes(b, op, *problem)))
    return failure();

  // A declared range can settle what the types leave open.
  auto isPositive = [&](Extent extent) {
    return problem->least.*extent > 0 ? Int(b, 1, /*bits=*/1)
                                      : getExtent(b, op, *problem, extent) != 0;
  };
  Int hasResult = problem->pixels
                      ? hasElements(b, op.getC())
                      : isPositive(&Sizes::batch) & isPositive(&Sizes::m) &
                            isPositive(&Sizes::n);
  Int hasTerms = problem->pixels
                     ? hasElements(b, op.getA()) & hasElements(b, op.getB())
                     : isPositive(&Sizes::k);
  if (Value groups = op.getGroups())
    hasTerms = hasTerms & hasElements(b, groups);

  LogicalResult result = success();
  emitIf(b, hasResult, [&] {
    emitIf(
        b, hasTerms, [&] { result = emitProducts(b, op, *problem, schedule); },
        [&] { buildEpilogue(b, op, /*sums=*/{}); });
  });
  op.erase();
  return result;
}

namespace {
struct TensorCoreToTile
    : tensorcore::impl::TensorCoreToTilePassBase<TensorCoreToTile> {
  void runOnOperation() override {
    SmallVector<ScheduledOp> ops;
    getOperation().walk([&](ScheduledOp op) { ops.push_back(op); });
    for (Operation *op : ops) {
      auto attention = dyn_cast<AttentionOp>(op);
      if (failed(attention ? lowerAttention(attention)
                           : lowerToLaunches(cast<ContractionOp>(op))))
        return signalPassFailure();
    }
    // Folding leaves many constants behind.
    IRRewriter rewriter(&getContext());
    if (!ops.empty())
      (void)runRegionDCE(rewriter, getOperation()->getRegions());
  }
};
} // namespace

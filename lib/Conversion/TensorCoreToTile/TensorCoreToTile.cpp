//===- TensorCoreToTile.cpp - Kernels and launches ------------------------===//

#include "Checks.h"
#include "MainLoop.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Transforms/RegionUtils.h"
#include "tensorcore/Conversion/Passes.h"
#include "tensorcore/Dialect/TensorCore/Transforms/Search.h"
#include "tensorcore/Dialect/Tile/Transforms/Outline.h"
#include "tensorcore/Support/Arrays.h"
#include "tensorcore/Support/Scalars.h"
#include "tensorcore/Support/Views.h"

namespace mlir::tensorcore {
#define GEN_PASS_DEF_TENSORCORETOTILEPASS
#include "tensorcore/Conversion/Passes.h.inc"
} // namespace mlir::tensorcore

using namespace mlir;
using namespace mlir::tensorcore;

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
  SmallVector<Value> outputs{product.views[int(Operand::C)],
                             product.maps[int(Operand::C)],
                             order.split ? order.split->slots : Value()};
  tile::emitKernel(
      product.b,
      {product.getName("gemm"), chip, attributes, order.blocks, outputs}, [&] {
        MainLoop loop(order);
        s.roles == Roles::Unified ? emitUnifiedWarps(loop)
                                  : emitWarpRoles(loop);
      });
}

static LogicalResult emitProducts(ImplicitLocOpBuilder &b, ContractionOp op,
                                  const Problem &problem,
                                  const Schedule &schedule) {
  if (failed(checkOverlap(b, op)))
    return failure();
  FailureOr<Product> product = Product::prepare(b, op, problem, schedule);
  if (failed(product))
    return failure();
  FailureOr<TileOrder> order = TileOrder::plan(*product);
  if (failed(order))
    return failure();
  emitProductKernel(*order);
  if (order->split)
    emitReduction(*product, *order);
  return success();
}

/// With nothing to multiply, what is left of the op is elementwise.
static void emitEmptySums(ImplicitLocOpBuilder &b, ContractionOp op) {
  int64_t rank = cast<MemRefType>(op.getC().getType()).getRank();
  SmallVector<AffineMap> maps;
  if (ArrayAttr extras = op.getExtraMapsAttr())
    llvm::append_range(maps, extras.getAsValueRange<AffineMapAttr>());
  maps.push_back(b.getMultiDimIdentityMap(rank));
  SmallVector<Value> arrays(op.getExtras());
  arrays.push_back(op.getC());

  linalg::GenericOp::create(
      b, op.getExtras(), op.getC(), maps,
      SmallVector<utils::IteratorType>(rank, utils::IteratorType::parallel),
      [&](OpBuilder &, Location, ValueRange elements) {
        auto read = [&](Value array, AffineMap map) -> Value {
          auto all = llvm::zip_equal(arrays, maps, elements);
          return std::get<2>(*llvm::find_if(all, [&](auto each) {
            return std::get<0>(each) == array && std::get<1>(each) == map;
          }));
        };
        Value zero = arith::ConstantOp::create(b, b.getF32FloatAttr(0));
        linalg::YieldOp::create(b, op.buildElement(b, zero, read));
      });
}

static LogicalResult lowerToLaunches(ContractionOp op) {
  if (failed(requireBuffers(op)) ||
      (!op.getEpilogue().empty() &&
       failed(verifyScalarOps(op.getEpilogue().front()))))
    return failure();
  for (Type type : op->getOperandTypes())
    if (auto array = dyn_cast<MemRefType>(type))
      if (failed(checkArrayType(op.getLoc(), "an operand", array)))
        return failure();
  FailureOr<Problem> problem = getProblem(op);
  if (failed(problem))
    return failure();
  FailureOr<Schedule> schedule = readSchedule(op, *problem, Decision::Layouts);
  ImplicitLocOpBuilder b(op.getLoc(), op);
  if (failed(schedule) || failed(checkSizes(b, op, *problem)))
    return failure();

  auto isPositive = [&](Extent extent) {
    return problem->least.*extent > 0 ? Int(b, 1, /*bits=*/1)
                                      : getExtent(b, op, *problem, extent) != 0;
  };
  Int hasTerms = isPositive(&Sizes::k);
  if (Value groups = op.getGroups())
    hasTerms = hasTerms & (getSize(b, groups, 0) != 0);

  LogicalResult result = success();
  emitIf(b,
         isPositive(&Sizes::batch) & isPositive(&Sizes::m) &
             isPositive(&Sizes::n),
         [&] {
           emitIf(
               b, hasTerms,
               [&] {
                 result = emitProducts(b, op, problem->orient(schedule->swap),
                                       *schedule);
               },
               [&] { emitEmptySums(b, op); });
         });
  op.erase();
  return result;
}

namespace {
struct TensorCoreToTile
    : tensorcore::impl::TensorCoreToTilePassBase<TensorCoreToTile> {
  void runOnOperation() override {
    SmallVector<ContractionOp> ops;
    getOperation().walk([&](ContractionOp op) { ops.push_back(op); });
    for (ContractionOp op : ops)
      if (failed(lowerToLaunches(op)))
        return signalPassFailure();
    // Folding leaves many constants behind.
    IRRewriter rewriter(&getContext());
    if (!ops.empty())
      (void)runRegionDCE(rewriter, getOperation()->getRegions());
  }
};
} // namespace

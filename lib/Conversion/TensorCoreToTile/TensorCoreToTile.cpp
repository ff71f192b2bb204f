//===- TensorCoreToTile.cpp - Kernels and launches ------------------------===//

#include "MainLoop.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/TypeUtilities.h"
#include "tensorcore/Conversion/Passes.h"
#include "tensorcore/Dialect/TensorCore/Transforms/Search.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::tensorcore {
#define GEN_PASS_DEF_TENSORCORETOTILEPASS
#include "tensorcore/Conversion/Passes.h.inc"
} // namespace mlir::tensorcore

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::tile;

/// What the kernel gets for an operand: a tensor map, or the memref itself.
static Value buildView(ImplicitLocOpBuilder &b, GemmOp op,
                       const Problem &problem, const Schedule &schedule,
                       Operand operand) {
  Value matrix = op->getOperand(int(operand));
  bool isResult = operand == Operand::C;
  if ((isResult ? schedule.store : schedule.load) != CopyKind::TMA)
    return matrix;
  SharedTile box = getSharedTile(problem, schedule, operand);
  if (!isResult)
    box.shape = box.splitIntoBoxes(schedule.getSharers(operand))->box;
  auto type = BufferType::get(box, getElementTypeOrSelf(matrix));
  return TensorMapOp::create(b, TensorMapType::get(b.getContext(), type),
                             matrix, Value());
}

/// A name that tells kernels apart in a profiler, and holds no user's text.
static std::string getKernelName(const Problem &problem,
                                 const Schedule &schedule) {
  return llvm::formatv("gemm_{0}x{1}x{2}_{3}_tile{4}x{5}x{6}", problem.m,
                       problem.n, problem.k, getName(problem[Operand::A].type),
                       schedule.tile.row, schedule.tile.column, schedule.tileK);
}

static gpu::GPUFuncOp buildKernel(Location loc, const Problem &problem,
                                  const Schedule &schedule, TypeRange views) {
  ImplicitLocOpBuilder b(loc, loc.getContext());
  auto kernel = gpu::GPUFuncOp::create(b, getKernelName(problem, schedule),
                                       b.getFunctionType(views, {}));
  kernel->setAttr(gpu::GPUDialect::getKernelFuncAttrName(), b.getUnitAttr());
  int64_t warps =
      schedule.getConsumerWarps() + planRegisters(schedule).producerWarps;
  setKernelAttr(kernel, KernelAttr::get(
                            b.getContext(), warps, schedule.getClusterSize(),
                            /*shared_bytes=*/0,
                            problem.target.chip->has(Feature::DependentLaunch),
                            schedule.blocksPerSM, true));
  b.setInsertionPointToStart(&kernel.front());
  MainLoop loop(b, problem, schedule, kernel.getArguments());
  schedule.roles == Roles::Unified ? emitUnifiedWarps(loop)
                                   : emitWarpRoles(loop);
  gpu::ReturnOp::create(b);
  return kernel;
}

static gpu::GPUModuleOp buildKernelModule(ModuleOp parent) {
  OpBuilder b(parent.getContext());
  const Chip &chip = *getTarget(parent).chip;
  Attribute target = NVVM::NVVMTargetAttr::get(
      b.getContext(), /*optLevel=*/3, "nvptx64-nvidia-cuda", chip.name,
      "+ptx" + std::to_string(chip.ptxVersion));
  auto kernels = gpu::GPUModuleOp::create(b, parent.getLoc(), "kernels",
                                          ArrayRef<Attribute>(target));
  SymbolTable(parent).insert(kernels, parent.getBody()->begin());
  return kernels;
}

static LogicalResult lowerToLaunch(GemmOp op, SymbolTable &kernels) {
  if (!op.hasPureBufferSemantics())
    return emitError(op.getLoc(), "the op is still on tensors; run "
                                  "tensorcore-bufferize first");
  FailureOr<Problem> problem = getProblem(op);
  if (failed(problem))
    return failure();
  FailureOr<Schedule> schedule = readSchedule(op, *problem, Decision::Layouts);
  if (failed(schedule))
    return failure();

  ImplicitLocOpBuilder b(op.getLoc(), op);
  SmallVector<Value> views;
  for (Operand operand : {Operand::A, Operand::B, Operand::C})
    views.push_back(buildView(b, op, *problem, *schedule, operand));
  StringAttr name = kernels.insert(buildKernel(op.getLoc(), *problem, *schedule,
                                               ValueRange(views).getTypes()));
  Coord grid = getClusterGrid(*problem, *schedule);
  LaunchOp::create(
      b,
      SymbolRefAttr::get(SymbolTable::getSymbolName(kernels.getOp()),
                         FlatSymbolRefAttr::get(name)),
      Int(b, grid.row * grid.column * schedule->getClusterSize(), 64),
      ValueRange(views).drop_back(), views.back());
  op.erase();
  return success();
}

namespace {
struct TensorCoreToTile
    : tensorcore::impl::TensorCoreToTilePassBase<TensorCoreToTile> {
  void runOnOperation() override {
    llvm::MapVector<ModuleOp, SmallVector<GemmOp>> work;
    getOperation().walk([&](GemmOp op) {
      work[op->getParentOfType<ModuleOp>()].push_back(op);
    });
    for (auto &[module, ops] : work) {
      SymbolTable kernels(buildKernelModule(module));
      for (GemmOp op : ops)
        if (failed(lowerToLaunch(op, kernels)))
          return signalPassFailure();
    }
  }
};
} // namespace

//===- Block.cpp - Warp roles, shared memory and registers ----------------===//

#include "Conversion/TileToNVVM/Lowerings.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::tile;

LogicalResult tile::lower(Thread &t, BlockIdOp op) {
  t.set(op.getId(), NVVM::BlockIdXOp::create(t.b, t.b.getI32Type()));
  t.set(op.getCount(), NVVM::GridDimXOp::create(t.b, t.b.getI32Type()));
  return success();
}

LogicalResult tile::lower(Thread &t, ElectOp op) {
  Role role = getRole(op);
  Int warp = op.getWarp() ? t.getInt(op.getWarp()) : Int(t.b, 0);
  t.set(op, (t.warp == warp % role.warps + role.firstWarp) & t.elect());
  return success();
}

LogicalResult tile::lower(Thread &t, WarpSpecializeOp op,
                          function_ref<LogicalResult(Block &)> lowerBody) {
  // ptxas honors `setmaxnreg` only in the branches of one if-else chain.
  OpBuilder::InsertionGuard guard(t.b);
  int64_t first = 0;
  for (auto [index, region] : llvm::enumerate(op.getRoles())) {
    int64_t warps = op.getWarps()[index], groups = op.getGroups()[index];
    scf::IfOp branch;
    if (index + 1 < op.getNumRegions()) {
      branch = scf::IfOp::create(t.b, t.warp < first + warps,
                                 /*withElseRegion=*/true);
      t.b.setInsertionPoint(branch.thenYield());
    }
    if (std::optional<ArrayRef<int64_t>> registers = op.getRegisters()) {
      int64_t count = (*registers)[index];
      bool grows = count * t.kernel.getWarps() * kWarpSize > kRegistersPerSM;
      NVVM::SetMaxRegisterOp::create(
          t.b, count,
          grows ? NVVM::SetMaxRegisterAction::increase
                : NVVM::SetMaxRegisterAction::decrease);
    }
    t.set(region.getArgument(0),
          groups == 1 ? Int(t.b, 0) : (t.warp - first) / (warps / groups));
    if (failed(lowerBody(region.front())))
      return failure();
    if (branch)
      t.b.setInsertionPoint(branch.elseYield());
    first += warps;
  }
  return success();
}

LogicalResult tile::lower(Thread &t, SyncOp op) {
  if (!op.getCluster()) {
    NVVM::BarrierOp::create(t.b);
    return success();
  }
  // A relaxed arrive is enough: it publishes only mbarrier initializations,
  // which have their own fence. A releasing arrive would fence the whole GPU.
  NVVM::ClusterArriveRelaxedOp::create(t.b, t.b.getUnitAttr());
  NVVM::ClusterWaitOp::create(t.b, t.b.getUnitAttr());
  return success();
}

LogicalResult tile::lower(Thread &t, NamedBarrierOp op) {
  Value id = t.get(op.getId()), threads = Int(t.b, op.getWarps() * kWarpSize);
  if (op.getArrive())
    NVVM::BarrierArriveOp::create(t.b, id, threads);
  else
    NVVM::BarrierOp::create(t.b, Type(), id, threads, /*reductionOp=*/nullptr,
                            /*reductionPredicate=*/Value());
  return success();
}

LogicalResult tile::lower(Thread &t, AwaitPriorKernelOp) {
  NVVM::GriddepcontrolOp::create(t.b, NVVM::GridDepActionKind::wait);
  NVVM::GriddepcontrolOp::create(t.b,
                                 NVVM::GridDepActionKind::launch_dependents);
  return success();
}

LogicalResult tile::lower(Thread &t, StartNextKernelOp) {
  NVVM::GriddepcontrolOp::create(t.b,
                                 NVVM::GridDepActionKind::launch_dependents);
  return success();
}

LogicalResult tile::lower(Thread &t, IsSettledOp op) {
  t.set(op, Int(t.b, 0, /*bits=*/1));
  return success();
}

LogicalResult tile::lower(Thread &t, AllocOp op) {
  if (!op.getOffset())
    return op.emitOpError("has no offset; run "
                          "tensorcore-allocate-shared-memory first");
  t.set(op, t.advance(t.sharedMemory, *op.getOffset()));
  return success();
}

LogicalResult tile::lower(Thread &t, IndexOp op) {
  t.set(op,
        t.advance(t.get(op.getArray()),
                  t.getInt(op.getIndex()) * op.getType().getTile().getBytes()));
  return success();
}

LogicalResult tile::lower(Thread &t, SliceOp op) {
  SharedTile tile = op.getType().getTile();
  t.set(op, t.advance(t.get(op.getBuffer()),
                      t.getInt(op.getColumn()) *
                          (tile.shape.row * tile.getElementBytes())));
  return success();
}

LogicalResult tile::lower(Thread &t, UndefinedOp op) {
  FragmentType type = op.getType();
  SmallVector<Type> registers(type.getLayout().getSize(Index::Register),
                              type.getElementType());
  t.set(op, LLVM::PoisonOp::create(t.b, LLVM::LLVMStructType::getLiteral(
                                            op.getContext(), registers)));
  return success();
}

LogicalResult tile::lower(Thread &t, ZerosOp op) {
  FragmentType type = op.getType();
  SmallVector<Value> registers(
      type.getLayout().getSize(Index::Register),
      LLVM::ConstantOp::create(t.b, t.b.getZeroAttr(type.getElementType())));
  t.setRegisters(op, registers);
  return success();
}

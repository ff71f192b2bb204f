//===- Globals.cpp - The globals of `ml_program` --------------------------===//

#include "Builder/Linalg.h"
#include "Builder/SourceOps.h"
#include "Dialect/TensorCore/Transforms/Normalize/Normalize.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/MLProgram/IR/MLProgram.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::tensorcore;

/// Loads and stores copy, so that no tensor changes under its users.
static void lowerAccess(Operation *op, MemRefType type, StringRef name) {
  ImplicitLocOpBuilder b(op->getLoc(), op);
  Value memory = memref::GetGlobalOp::create(b, type, name);
  if (auto store = dyn_cast<ml_program::GlobalStoreOp>(op)) {
    Value stored = bufferization::ToBufferOp::create(b, type, store.getValue(),
                                                     /*read_only=*/true);
    memref::CopyOp::create(b, stored, memory);
    return op->erase();
  }
  Value copy = memref::AllocOp::create(b, type);
  memref::CopyOp::create(b, memory, copy);
  replaceWithOutputs(op, Value(bufferization::ToTensorOp::create(
                             b, op->getResult(0).getType(), copy,
                             /*restrict=*/true, /*writable=*/true)));
}

static LogicalResult lowerGlobal(ml_program::GlobalOp global,
                                 ArrayRef<Operation *> users) {
  auto type = dyn_cast<RankedTensorType>(global.getType());
  auto value = dyn_cast_if_present<ElementsAttr>(global.getValueAttr());
  if (!type || !type.hasStaticShape() || !value || value.getType() != type)
    return emitRefusal(global) << "unless it is a static tensor with an "
                                  "initial value; pass this as an argument";
  for (Operation *user : users)
    if (!isa<ml_program::GlobalLoadConstOp, ml_program::GlobalLoadOp,
             ml_program::GlobalStoreOp>(user))
      return emitRefusal(user) << "for the GPU";

  if (llvm::none_of(users, llvm::IsaPred<ml_program::GlobalStoreOp>)) {
    for (Operation *load : users) {
      ImplicitLocOpBuilder b(load->getLoc(), load);
      replaceWithOutputs(load, Value(arith::ConstantOp::create(b, value)));
    }
  } else {
    ImplicitLocOpBuilder b(global.getLoc(), global);
    auto memory = MemRefType::get(type.getShape(), type.getElementType());
    memref::GlobalOp::create(b, global.getName(), b.getStringAttr("private"),
                             memory, value, /*constant=*/false,
                             /*alignment=*/nullptr);
    for (Operation *user : users)
      lowerAccess(user, memory, global.getName());
  }
  global.erase();
  return success();
}

/// Leaves one `memref.get_global` of each global, since the checks of overlap
/// tell buffers apart by the values that define them.
static void shareAddresses(func::FuncOp function) {
  DenseMap<Attribute, Value> addresses;
  function.walk([&](memref::GetGlobalOp op) {
    auto [first, isNew] = addresses.try_emplace(op.getNameAttr(), op);
    if (isNew)
      op->moveBefore(&function.front().front());
    else
      replaceWithOutputs(op, first->second);
  });
}

LogicalResult tensorcore::lowerGlobals(ModuleOp module) {
  SymbolTableCollection tables;
  SymbolUserMap users(tables, module);
  for (auto global :
       llvm::make_early_inc_range(module.getOps<ml_program::GlobalOp>()))
    if (failed(lowerGlobal(global, users.getUsers(global))))
      return failure();
  llvm::for_each(module.getOps<func::FuncOp>(), shareAddresses);
  return success();
}

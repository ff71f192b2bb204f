//===- HostToLLVM.cpp - Host functions ------------------------------------===//

#include "RuntimeCalls.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/IRMapping.h"
#include "tensorcore/Conversion/Passes.h"
#include "tensorcore/Support/Arrays.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::tensorcore {
#define GEN_PASS_DEF_HOSTTOLLVMPASS
#include "tensorcore/Conversion/Passes.h.inc"
} // namespace mlir::tensorcore

using namespace mlir;
using namespace mlir::tensorcore;

std::string tensorcore::getHostFunctionName(StringRef name) {
  // `$` escapes what a symbol cannot hold, so different names stay different.
  std::string symbol = "tensorcore_";
  for (char c : name)
    symbol += llvm::isAlnum(c) || c == '_'
                  ? std::string(1, c)
                  : "$" + llvm::toHex(StringRef(&c, 1));
  return symbol;
}

/// Whether a kernel writes to `value`, or to a view of it.
static bool isWritten(Value value) {
  return llvm::any_of(value.getUses(), [](OpOperand &use) {
    Operation *user = use.getOwner();
    if (auto launch = dyn_cast<tile::LaunchOp>(user))
      return llvm::is_contained(launch.getOutputs(), use.get());
    return llvm::any_of(user->getResults(), isWritten);
  });
}

namespace {
/// Writes a function again, with every memref as the address of its first
/// element and every tensor map as the address of its encoding.
class HostFunction {
public:
  HostFunction(ImplicitLocOpBuilder &b, SymbolTable &symbols, Value call)
      : b(b), runtime(b, symbols, call) {}

  LogicalResult lower(func::FuncOp source) {
    if (!llvm::hasSingleElement(source.getBody()) || source.getNumResults())
      return emitError(source.getLoc(),
                       "a host function has one block and no "
                       "result; run tensorcore-bufferize first");
    // Constants and buffers come before the foreign op that they serve, which
    // is the better thing to name.
    for (Operation &op : source.front())
      if (!isa<arith::ConstantOp, func::ReturnOp>(op) &&
          !isa_and_present<memref::MemRefDialect, tile::TileDialect>(
              op.getDialect()))
        return lower(&op);
    runtime.expectArguments(source.getNumArguments());
    for (BlockArgument argument : source.getArguments()) {
      if (failed(checkArgumentType(argument.getLoc(), argument.getType())))
        return failure();
      values.map(argument,
                 runtime.bindArgument(argument.getArgNumber(),
                                      cast<MemRefType>(argument.getType()),
                                      isWritten(argument)));
    }
    for (Operation &op : source.front()) {
      b.setLoc(op.getLoc());
      if (failed(lower(&op)))
        return failure();
    }
    return success();
  }

private:
  LogicalResult lower(Operation *op) {
    return llvm::TypeSwitch<Operation *, LogicalResult>(op)
        .Case<arith::ConstantOp, memref::SubViewOp, tile::TensorMapOp,
              tile::LaunchOp>([&](auto typed) { return emit(typed); })
        .Case<memref::CastOp, memref::CollapseShapeOp, memref::ExpandShapeOp>(
            [&](Operation *view) {
              values.map(view->getResult(0),
                         values.lookup(view->getOperand(0)));
              return success();
            })
        .Case([&](func::ReturnOp) {
          LLVM::ReturnOp::create(b, ValueRange());
          return success();
        })
        .Case([](memref::AllocOp alloc) {
          return emitError(alloc.getLoc(), "this value needs a temporary "
                                           "buffer, which compiled functions "
                                           "do not have; return it as well, "
                                           "neither sliced nor reshaped");
        })
        .Case([](memref::CopyOp copy) {
          return emitError(copy.getLoc(),
                           "this needs a copy, which compiled functions do not "
                           "make; each result must come from an op of its own");
        })
        .Case([](memref::GetGlobalOp global) {
          return emitError(global.getLoc(),
                           "compiled functions hold no constants or globals; "
                           "pass this as an argument");
        })
        .Default(unsupported);
  }

  static LogicalResult unsupported(Operation *op) {
    if (op->getName().getDialectNamespace() == "tensorcore")
      return emitError(op->getLoc(),
                       "the op has no kernel; run tensorcore-to-tile first");
    return emitError(op->getLoc())
           << "'" << op->getName() << "' cannot be compiled for the GPU";
  }

  LogicalResult emit(arith::ConstantOp op) {
    if (!op.getType().isInteger())
      return unsupported(op);
    values.map(op.getResult(), LLVM::ConstantOp::create(b, op.getValue()));
    return success();
  }

  LogicalResult emit(memref::SubViewOp op) {
    MemRefType source = op.getSourceType();
    SmallVector<int64_t> strides = source.getStridesAndOffset().first;
    if (!op.getOffsets().empty() || !ShapedType::isStaticShape(strides))
      return unsupported(op);
    int64_t offset = 0;
    for (auto [index, stride] : llvm::zip(op.getStaticOffsets(), strides))
      offset += index * stride;
    Value data = values.lookup(op.getSource());
    Value distance = LLVM::ConstantOp::create(b, b.getI64Type(), offset);
    values.map(op.getResult(),
               LLVM::GEPOp::create(b, data.getType(), source.getElementType(),
                                   data, distance));
    return success();
  }

  LogicalResult emit(tile::TensorMapOp op) {
    values.map(op.getResult(),
               runtime.encodeTensorMap(values.lookup(op.getMatrix()),
                                       op.getMatrix().getType(),
                                       op.getType().getBox()));
    return success();
  }

  LogicalResult emit(tile::LaunchOp op) {
    SmallVector<Value> parameters;
    for (Value view : llvm::concat<Value>(op.getInputs(), op.getOutputs())) {
      Value address = values.lookup(view);
      parameters.push_back(
          isa<MemRefType>(view.getType()) ? runtime.spill(address) : address);
    }
    runtime.launch(op.getKernel().getLeafReference(),
                   tile::getKernelAttr(SymbolTable::lookupNearestSymbolFrom(
                       op, op.getKernel())),
                   values.lookup(op.getBlocks()), parameters);
    return success();
  }

  ImplicitLocOpBuilder &b;
  RuntimeCalls runtime;
  IRMapping values;
};

struct HostToLLVM : tensorcore::impl::HostToLLVMPassBase<HostToLLVM> {
  void runOnOperation() override {
    MLIRContext *context = &getContext();
    SymbolTable symbols(getOperation());
    auto type = LLVM::LLVMFunctionType::get(
        LLVM::LLVMVoidType::get(context), LLVM::LLVMPointerType::get(context));
    // All leave the table first, since any may hold a name that is needed.
    auto sources = llvm::to_vector(getOperation().getOps<func::FuncOp>());
    for (func::FuncOp source : sources)
      symbols.remove(source);
    for (func::FuncOp source : sources) {
      ImplicitLocOpBuilder b(source.getLoc(), source);
      std::string name = getHostFunctionName(source.getName());
      // Callers find it by name, so it cannot take another.
      if (symbols.lookup(name)) {
        b.emitError("the host function's name, '") << name << "', is taken";
        return signalPassFailure();
      }
      auto host = LLVM::LLVMFuncOp::create(b, name, type);
      symbols.insert(host);
      b.setInsertionPointToStart(host.addEntryBlock(b));
      if (failed(HostFunction(b, symbols, host.getArgument(0)).lower(source)))
        return signalPassFailure();
      source.erase();
    }
  }
};
} // namespace

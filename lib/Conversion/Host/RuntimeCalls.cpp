//===- RuntimeCalls.cpp - Calls from host code to the runtime -------------===//

#include "Conversion/Host/RuntimeCalls.h"
#include "Support/Source.h"

using namespace mlir;
using namespace mlir::tensorcore;

Value RuntimeCalls::emitCall(StringRef name, Type result, ValueRange rest) {
  SmallVector<Value> arguments{host.getArgument(0)};
  llvm::append_range(arguments, rest);
  auto callee = symbols.lookup<LLVM::LLVMFuncOp>(name);
  if (!callee) {
    OpBuilder detached(b.getContext());
    callee = LLVM::LLVMFuncOp::create(
        detached, detached.getUnknownLoc(), name,
        LLVM::LLVMFunctionType::get(
            result, llvm::to_vector(ValueRange(arguments).getTypes())));
    symbols.insert(callee);
  }
  return LLVM::CallOp::create(b, callee, arguments).getResult();
}

void RuntimeCalls::call(StringRef name, ValueRange arguments) {
  emitCall(name, LLVM::LLVMVoidType::get(b.getContext()), arguments);
}

Value RuntimeCalls::callForAddress(StringRef name, ValueRange arguments) {
  return emitCall(name, b.getI64Type(), arguments);
}

void RuntimeCalls::require(Value condition, StringRef message,
                           ValueRange values) {
  call("tcrtRequire",
       {getLocation(), Int(b, condition).cast(64), getString(message),
        getInteger(values.size()), onStack(values)});
}

LLVM::GlobalOp RuntimeCalls::addGlobal(StringRef bytes) {
  StringAttr text = b.getStringAttr(bytes + StringRef("\0", 1));
  OpBuilder detached(b.getContext());
  auto global = LLVM::GlobalOp::create(
      detached, b.getLoc(),
      LLVM::LLVMArrayType::get(b.getI8Type(), text.size()),
      /*isConstant=*/true, LLVM::Linkage::Private,
      ("bytes" + Twine(++globalCount)).str(), text);
  symbols.insert(global);
  return global;
}

Value RuntimeCalls::getString(StringRef bytes) {
  LLVM::GlobalOp &global = strings[b.getStringAttr(bytes)];
  if (!global)
    global = addGlobal(bytes);
  return LLVM::AddressOfOp::create(b, global);
}

Value RuntimeCalls::getOwnString(StringRef bytes) {
  return LLVM::AddressOfOp::create(b, addGlobal(bytes));
}

Value RuntimeCalls::getLocation() {
  return getString(formatLocation(b.getLoc()));
}

Value RuntimeCalls::reserve(Type type, unsigned alignment) {
  // An alloca in the entry block is part of the static stack frame.
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(&host.front());
  return LLVM::AllocaOp::create(b, LLVM::LLVMPointerType::get(b.getContext()),
                                type, getInteger(1, 32), alignment);
}

Value RuntimeCalls::onStack(ValueRange values) {
  auto type = LLVM::LLVMStructType::getLiteral(
      b.getContext(), llvm::to_vector(values.getTypes()));
  Value storage = reserve(type);
  for (auto [index, value] : llvm::enumerate(values))
    LLVM::StoreOp::create(
        b, value,
        index == 0
            ? storage
            : LLVM::GEPOp::create(b, storage.getType(), type, storage,
                                  ArrayRef<LLVM::GEPArg>{0, int32_t(index)}));
  return storage;
}

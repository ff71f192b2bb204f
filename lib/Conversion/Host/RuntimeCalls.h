//===- RuntimeCalls.h - Calls from host code to the runtime ---------------===//

#ifndef TENSORCORE_CONVERSION_HOST_RUNTIMECALLS_H
#define TENSORCORE_CONVERSION_HOST_RUNTIMECALLS_H

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/SymbolTable.h"

namespace mlir::tensorcore {

/// Emits calls to the functions of Runtime/HostABI.h, and the data that they
/// take. Integers and a device's addresses are all i64.
class RuntimeCalls {
public:
  RuntimeCalls(ImplicitLocOpBuilder &b, SymbolTable &symbols,
               LLVM::LLVMFuncOp host)
      : b(b), symbols(symbols), host(host) {}

  /// The host function's `Call` goes before `arguments`.
  void call(StringRef name, ValueRange arguments);
  Value callForAddress(StringRef name, ValueRange arguments);

  /// `tcrtRequire`, at the builder's location.
  void require(Value condition, StringRef message, ValueRange values);

  Value getInteger(int64_t value, unsigned bits = 64);

  /// The address of a copy of `bytes`, behind which is a zero.
  Value getString(StringRef bytes);
  /// The builder's location, as a string.
  Value getPlace();

  /// Room on the stack.
  Value reserve(Type type, unsigned alignment = 0);
  /// Puts `values` on the stack, as a struct, and returns its address.
  Value spill(ValueRange values);

private:
  Value emitCall(StringRef name, Type result, ValueRange arguments);

  ImplicitLocOpBuilder &b;
  SymbolTable &symbols;
  LLVM::LLVMFuncOp host;
  DenseMap<StringAttr, LLVM::GlobalOp> strings;
};

} // namespace mlir::tensorcore

#endif // TENSORCORE_CONVERSION_HOST_RUNTIMECALLS_H

//===- RuntimeCalls.h - Calls from host code to the runtime ---------------===//

#ifndef TENSORCORE_CONVERSION_HOST_RUNTIMECALLS_H
#define TENSORCORE_CONVERSION_HOST_RUNTIMECALLS_H

#include "Builder/Int.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace mlir::tensorcore {

/// Emits calls to the functions of Runtime/HostABI.h, and the data that they
/// take. Integers and device addresses are all i64.
class RuntimeCalls {
public:
  RuntimeCalls(ImplicitLocOpBuilder &b, SymbolTable &symbols,
               LLVM::LLVMFuncOp host)
      : b(b), symbols(symbols), host(host) {}

  /// Calls `name` with the host function's `Call`, followed by `arguments`.
  void call(StringRef name, ValueRange arguments);
  Value callForAddress(StringRef name, ValueRange arguments);

  /// Calls `tcrtRequire` with the builder's location.
  void require(Value condition, StringRef message, ValueRange values);

  Value getInteger(int64_t value, unsigned bits = 64) {
    return Int(b, value, bits);
  }

  /// The address of a zero-terminated copy of `bytes`.
  Value getString(StringRef bytes);
  /// Like `getString`, but no other call returns the same address.
  Value getOwnString(StringRef bytes);
  /// The builder's location, as a string.
  Value getLocation();

  /// Allocates stack space for `type`, and returns its address.
  Value reserve(Type type, unsigned alignment = 0);
  /// Puts `values` on the stack, as a struct, and returns its address.
  Value onStack(ValueRange values);

private:
  Value emitCall(StringRef name, Type result, ValueRange arguments);

  LLVM::GlobalOp addGlobal(StringRef bytes);

  ImplicitLocOpBuilder &b;
  SymbolTable &symbols;
  LLVM::LLVMFuncOp host;
  DenseMap<StringAttr, LLVM::GlobalOp> strings;
  int64_t globalCount = 0;
};

} // namespace mlir::tensorcore

#endif // TENSORCORE_CONVERSION_HOST_RUNTIMECALLS_H

//===- RuntimeCalls.h - Calls from host code to the runtime ---------------===//

#ifndef TENSORCORE_LIB_CONVERSION_HOSTTOLLVM_RUNTIMECALLS_H
#define TENSORCORE_LIB_CONVERSION_HOSTTOLLVM_RUNTIMECALLS_H

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "tensorcore/Dialect/Tile/IR/Tile.h"

namespace mlir::tensorcore {

/// Emits the functions of Runtime/Call.h, and the constants that they take.
class RuntimeCalls {
public:
  /// `call` is the host function's argument.
  RuntimeCalls(ImplicitLocOpBuilder &b, SymbolTable &symbols, Value call)
      : b(b), symbols(symbols), call(call) {}

  void expectArguments(int64_t count);

  /// Checks an argument, and returns the address of its first element.
  Value bindArgument(int64_t index, MemRefType type, bool written);

  /// Returns the address of the map.
  Value encodeTensorMap(Value data, MemRefType matrix, tile::BufferType box);

  /// `parameters` are the addresses of the kernel's arguments.
  void launch(StringRef name, tile::KernelAttr kernel, Value blocks,
              ValueRange parameters);

  /// Puts `values` on the stack, side by side, and returns their address.
  Value spill(ValueRange values);

private:
  Value emitCall(StringRef name, Type result, ValueRange arguments);
  Value getConstant(StringRef name, Type type, Attribute value);
  Value getIntegers(ArrayRef<int64_t> values);
  Type getPointerType() { return LLVM::LLVMPointerType::get(b.getContext()); }

  ImplicitLocOpBuilder &b;
  SymbolTable &symbols;
  Value call;
};

} // namespace mlir::tensorcore

#endif // TENSORCORE_LIB_CONVERSION_HOSTTOLLVM_RUNTIMECALLS_H

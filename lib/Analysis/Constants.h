//===- Constants.h - Arrays known at compile time -------------------------===//

#ifndef TENSORCORE_ANALYSIS_CONSTANTS_H
#define TENSORCORE_ANALYSIS_CONSTANTS_H

#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::tensorcore {

/// A memref that is a constant of the module.
class ConstantArray {
public:
  static std::optional<ConstantArray> get(Value array);

  /// The bytes of the element at the row-major position `index`.
  StringRef operator[](int64_t index) const {
    return StringRef(data).substr(
        int64_t(data.size()) == bytes ? 0 : index * bytes, bytes);
  }

  /// Adds a new global constant next to this one, and emits its memref.
  Value derive(ImplicitLocOpBuilder &b, StringRef suffix, ShapedType type,
               ArrayRef<char> contents) const;

  /// If `array` is a constant with no use, erases it, so that it is not
  /// uploaded.
  static void eraseIfUnused(Value array);

private:
  memref::GlobalOp global;
  std::string data;
  int64_t bytes = 0;
};

} // namespace mlir::tensorcore

#endif // TENSORCORE_ANALYSIS_CONSTANTS_H

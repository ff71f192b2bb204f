//===- StoredArray.h - An array as a file holds it ------------------------===//

#ifndef TENSORCORE_ARRAYS_STOREDARRAY_H
#define TENSORCORE_ARRAYS_STOREDARRAY_H

#include "Arrays/HostArray.h"
#include "llvm/ADT/bit.h"

namespace mlir::tensorcore {

struct StoredArray {
  TcElementType type;
  SmallVector<int64_t> shape;
  /// The bytes of the elements. Their length has not been checked against the
  /// shape.
  StringRef data;
  llvm::endianness order = llvm::endianness::little;
  bool columnMajor = false;

  /// Fills `array`, which must have the same shape, rounding each element once.
  /// Returns a note if the conversion may lose precision, and otherwise an
  /// empty string.
  llvm::Expected<std::string> readInto(HostArray &array) const;
};

/// Formats a shape as a Python tuple, such as "(2, 3)". A dynamic size is "?".
std::string formatTuple(ArrayRef<int64_t> shape);

} // namespace mlir::tensorcore

#endif // TENSORCORE_ARRAYS_STOREDARRAY_H

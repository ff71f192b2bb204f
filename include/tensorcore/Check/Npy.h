//===- Npy.h - NumPy's array files ----------------------------------------===//

#ifndef TENSORCORE_CHECK_NPY_H
#define TENSORCORE_CHECK_NPY_H

#include "tensorcore/Check/HostArray.h"

namespace mlir::tensorcore {

llvm::Expected<SmallVector<int64_t>> readNpyShape(StringRef contents);

/// Fills `array` from the contents of a .npy file of the same shape, rounding
/// each element once. Returns a note if the file's type is the wider one, and
/// else an empty string.
llvm::Expected<std::string> readNpy(StringRef contents, HostArray &array);

/// NumPy has no bf16, so that is written as float32.
void writeNpy(const HostArray &array, raw_ostream &os);

} // namespace mlir::tensorcore

#endif // TENSORCORE_CHECK_NPY_H

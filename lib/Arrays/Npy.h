//===- Npy.h - NumPy's array files ----------------------------------------===//

#ifndef TENSORCORE_ARRAYS_NPY_H
#define TENSORCORE_ARRAYS_NPY_H

#include "Arrays/StoredArray.h"

namespace mlir::tensorcore {

/// Parses a .npy file. The result points into `contents`.
llvm::Expected<StoredArray> parseNpy(StringRef contents);

/// NumPy has no bf16 and no 8-bit floats, so those are written as float32.
void writeNpy(const HostArray &array, raw_ostream &os);

} // namespace mlir::tensorcore

#endif // TENSORCORE_ARRAYS_NPY_H

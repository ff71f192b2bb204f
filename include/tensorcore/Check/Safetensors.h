//===- Safetensors.h - Files of named arrays ------------------------------===//

#ifndef TENSORCORE_CHECK_SAFETENSORS_H
#define TENSORCORE_CHECK_SAFETENSORS_H

#include "tensorcore/Check/StoredArray.h"

namespace mlir::tensorcore {

/// The array called `name` or, if that is empty, the only one. The result
/// points into `contents`.
llvm::Expected<StoredArray> parseSafetensors(StringRef contents,
                                             StringRef name);

/// The names are distinct, and UTF-8.
void writeSafetensors(
    ArrayRef<std::pair<std::string, const HostArray *>> arrays,
    raw_ostream &os);

} // namespace mlir::tensorcore

#endif // TENSORCORE_CHECK_SAFETENSORS_H

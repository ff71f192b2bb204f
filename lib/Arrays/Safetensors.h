//===- Safetensors.h - Files of named arrays ------------------------------===//

#ifndef TENSORCORE_ARRAYS_SAFETENSORS_H
#define TENSORCORE_ARRAYS_SAFETENSORS_H

#include "Arrays/StoredArray.h"

namespace mlir::tensorcore {

/// Returns the array called `name`, or the only array if `name` is empty. The
/// result points into `contents`.
llvm::Expected<StoredArray> parseSafetensors(StringRef contents,
                                             StringRef name);

/// The names of the arrays, or an error if `writeSafetensors` could not keep
/// all that the file holds. An empty file has none.
llvm::Expected<std::vector<std::string>> listSafetensors(StringRef contents);

/// Writes `arrays`, with the metadata and the other arrays of the file `old`,
/// which may be empty. The names must be distinct and valid UTF-8.
llvm::Error
writeSafetensors(ArrayRef<std::pair<std::string, const HostArray *>> arrays,
                 StringRef old, raw_ostream &os);

/// Where a sharded checkpoint keeps an array.
struct Shard {
  /// The shard's path, relative to the folder of the index.
  std::string file;
  std::string name;
};

/// Looks up the array called `name` in the text of an index, or the only array
/// if `name` is empty.
llvm::Expected<Shard> findShard(StringRef index, StringRef name);

} // namespace mlir::tensorcore

#endif // TENSORCORE_ARRAYS_SAFETENSORS_H

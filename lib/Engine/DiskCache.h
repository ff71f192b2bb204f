//===- DiskCache.h - One entry's file -------------------------------------===//

#ifndef TENSORCORE_ENGINE_DISKCACHE_H
#define TENSORCORE_ENGINE_DISKCACHE_H

#include "Engine/Cache.h"

namespace mlir::tensorcore {

/// Marks the entry as used. A torn or foreign one gives nothing.
std::optional<std::string> readFromDisk(StringRef key);

/// Also makes room for it.
llvm::Error writeToDisk(StringRef key, StringRef label, StringRef value);

} // namespace mlir::tensorcore

#endif // TENSORCORE_ENGINE_DISKCACHE_H

//===- DiskCache.h - One entry's file -------------------------------------===//

#ifndef TENSORCORE_ENGINE_DISKCACHE_H
#define TENSORCORE_ENGINE_DISKCACHE_H

#include "Engine/Cache.h"

namespace mlir::tensorcore {

/// Reads an entry and marks it as used. A corrupt or foreign file gives
/// nothing.
std::optional<std::string> readFromDisk(StringRef key);

/// Writes an entry, after evicting others to make room for it.
llvm::Error writeToDisk(StringRef key, StringRef label, StringRef value);

} // namespace mlir::tensorcore

#endif // TENSORCORE_ENGINE_DISKCACHE_H

//===- Cache.h - Compiled code, in memory and on disk ---------------------===//
//
// Each entry is a file that is named by its key and is replaced atomically, so
// processes share a folder without a lock.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_ENGINE_CACHE_H
#define TENSORCORE_ENGINE_CACHE_H

#include "Support/Storage.h"
#include "mlir/Support/LLVM.h"
#include "llvm/Support/Chrono.h"

namespace mlir::tensorcore {

/// The folders of the cache and of the tuning database, from the environment.
/// They are empty if there is no home folder.
std::string getCacheFolder();
std::string getTuningFolder();

/// `$TENSORCORE_CACHE_MIB`, in bytes.
llvm::Expected<uint64_t> getCacheCapacity();

/// Returns a string that changes whenever the program at `path` does.
std::string describeProgramFile(StringRef path);

struct CacheRequest {
  /// A hash of everything that the value depends on, except this compiler's
  /// build.
  Digest key;
  /// The entry's name in the log and in `tc-cache`.
  std::string label;
  function_ref<llvm::Expected<std::string>()> build;
  /// Whether a cached value is still valid.
  function_ref<bool(StringRef)> isFresh = {};
};

/// Finds a value in memory or on disk, or else builds and keeps it. Threads
/// that want the same key wait for the first. The process's first failure to
/// write is added to `warnings`.
llvm::Expected<std::shared_ptr<const std::string>>
obtainCached(CacheRequest request, std::string &warnings);

void clearMemoryCache();

struct CacheEntry {
  std::string path;
  uint64_t bytes;
  llvm::sys::TimePoint<> used;

  /// Returns nothing if the file is corrupt or is not a cache entry.
  std::optional<std::string> readLabel() const;
};

/// The files on disk, the most recently used first.
llvm::Expected<std::vector<CacheEntry>> listCache();

/// Evicts the least recently used entries until the rest take at most `bytes`.
/// A file that the cache did not write is never removed.
llvm::Error pruneCache(uint64_t bytes);

} // namespace mlir::tensorcore

#endif // TENSORCORE_ENGINE_CACHE_H

//===- Cache.h - Compiled code, in memory and on disk ---------------------===//
//
// An entry is a file that is named by its key, and is replaced in one step.
// Processes therefore share a folder with no lock.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_ENGINE_CACHE_H
#define TENSORCORE_ENGINE_CACHE_H

#include "Support/Storage.h"
#include "mlir/Support/LLVM.h"
#include "llvm/Support/Chrono.h"

namespace mlir::tensorcore {

/// Where things are kept, as the environment says. Empty if it gives no home.
std::string getCacheFolder();
std::string getTuningFolder();

/// `$TENSORCORE_CACHE_MIB`, in bytes.
llvm::Expected<uint64_t> getCacheCapacity();

/// What changes whenever the program at `path` does.
std::string describeProgramFile(StringRef path);

struct CacheRequest {
  /// Of all that the value depends on, other than this compiler's build.
  Digest key;
  /// What the log and `tc-cache` call it.
  std::string label;
  function_ref<llvm::Expected<std::string>()> build;
  /// Whether a value that was found still holds.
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

  /// Nothing if the entry is torn or foreign.
  std::optional<std::string> readLabel() const;
};

/// The files on disk, the most recently used first.
llvm::Expected<std::vector<CacheEntry>> listCache();

/// Removes the least recently used, until the rest take at most `bytes`. A file
/// that the cache did not write always stays.
llvm::Error pruneCache(uint64_t bytes);

} // namespace mlir::tensorcore

#endif // TENSORCORE_ENGINE_CACHE_H

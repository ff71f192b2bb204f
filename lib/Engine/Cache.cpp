//===- Cache.cpp - Compiled code, in memory and on disk -------------------===//

#include "Engine/DiskCache.h"

#include "ABI/Version.h"
#include "Runtime/Activity.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"

#include <condition_variable>
#include <dlfcn.h>
#include <list>

using namespace mlir;
using namespace mlir::tensorcore;
using runtime::LogLevel;

using Bytes = std::shared_ptr<const std::string>;

std::string tensorcore::describeProgramFile(StringRef path) {
  llvm::sys::fs::file_status status;
  if (llvm::sys::fs::status(path, status))
    return path.str();
  return llvm::formatv(
      "{0} {1}", status.getSize(),
      status.getLastModificationTime().time_since_epoch().count());
}

/// Identifies this build. Builds between two releases share a version, so the
/// library file counts too. The file is examined at load time, because an
/// upgrade may replace it later.
static const std::string kBuild = [] {
  Dl_info library{};
  dladdr(reinterpret_cast<void *>(describeProgramFile), &library);
  return TENSORCORE_VERSION " " LLVM_VERSION_STRING " " +
         describeProgramFile(library.dli_fname ? library.dli_fname : "");
}();

namespace {
class MemoryCache {
public:
  /// Waits until no other thread has claimed `key`. Returns its value, or null.
  Bytes claim(const std::string &key) {
    std::unique_lock lock(mutex);
    released.wait(lock, [&] { return claimed.insert(key).second; });
    auto found = byKey.find(key);
    return found == byKey.end() ? nullptr : found->second->second;
  }

  /// Releases the claim on `key`, and stores a non-null `value` as the most
  /// recently used entry.
  void release(const std::string &key, const Bytes &value) {
    std::lock_guard lock(mutex);
    if (auto found = byKey.find(key); found != byKey.end())
      erase(found->second);
    if (value && value->size() <= kCapacity) {
      byKey[key] = entries.emplace(entries.end(), key, value);
      for (bytes += value->size(); bytes > kCapacity;)
        erase(entries.begin());
    }
    claimed.erase(key);
    released.notify_all();
  }

  void clear() {
    std::lock_guard lock(mutex);
    while (!entries.empty())
      erase(entries.begin());
  }

private:
  static constexpr size_t kCapacity = size_t(64) << 20;
  using Entries = std::list<std::pair<std::string, Bytes>>;

  void erase(Entries::iterator entry) {
    bytes -= entry->second->size();
    byKey.erase(entry->first);
    entries.erase(entry);
  }

  std::mutex mutex;
  std::condition_variable released;
  llvm::StringSet<> claimed;
  Entries entries;
  llvm::StringMap<Entries::iterator> byKey;
  size_t bytes = 0;
};
} // namespace

/// The cache is never destroyed, because threads may outlive static objects.
static MemoryCache &getMemoryCache() {
  static auto *memory = new MemoryCache;
  return *memory;
}

void tensorcore::clearMemoryCache() { getMemoryCache().clear(); }

llvm::Expected<Bytes> tensorcore::obtainCached(CacheRequest request,
                                               std::string &warnings) {
  MemoryCache &memory = getMemoryCache();
  std::string key = request.key.add(kBuild).get();
  Bytes value = memory.claim(key);
  // `release` reads `value` after the return, so each return must copy `value`
  // and not move it.
  llvm::scope_exit release([&] { memory.release(key, value); });
  auto isHit = [&](runtime::Total total, const char *where) {
    if (!value || (request.isFresh && !request.isFresh(*value)))
      return false;
    runtime::addToTotal(total);
    runtime::log(LogLevel::Info, "cache hit " + (where + request.label));
    return true;
  };
  if (isHit(runtime::Total::MemoryHits, "in memory: "))
    return Bytes(value);
  std::optional<std::string> stored = readFromDisk(key);
  value = stored ? std::make_shared<std::string>(std::move(*stored)) : nullptr;
  if (isHit(runtime::Total::DiskHits, "on disk: "))
    return Bytes(value);

  value = nullptr;
  llvm::Expected<std::string> built = request.build();
  if (!built)
    return built.takeError();
  value = std::make_shared<std::string>(std::move(*built));
  if (llvm::Error error = writeToDisk(key, request.label, *value)) {
    static std::atomic<bool> warned;
    std::string reason = toString(std::move(error));
    if (!warned.exchange(true))
      warnings +=
          "warning: cannot keep compiled code on disk: " + reason + "\n";
  }
  return Bytes(value);
}

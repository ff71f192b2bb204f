//===- DiskCache.cpp - The cache's folder ---------------------------------===//
//
// A file holds a checksum, a marker, the label, a zero byte and the value. The
// checksum covers the file's name too, so a renamed entry is a miss. The folder
// may also hold the user's files, and the marker distinguishes even a truncated
// entry from them.
//
//===----------------------------------------------------------------------===//

#include "Engine/DiskCache.h"

#include "Support/OutputFile.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

using namespace mlir;
using namespace mlir::tensorcore;
namespace fs = llvm::sys::fs;

static constexpr StringLiteral kMarker = " tensorcore cache entry\n";

static std::string getVariable(StringRef name) {
  return llvm::sys::Process::GetEnv(name).value_or("");
}

/// Returns the path of `name` in the folder that the user chose, or else in the
/// XDG folder.
static std::string locate(StringRef name, StringRef variable,
                          StringRef underHome) {
  SmallString<128> path(getVariable("TENSORCORE_CACHE_DIR"));
  if (path.empty()) {
    path = getVariable(variable);
    if (!path.starts_with("/")) {
      if (!llvm::sys::path::home_directory(path))
        return "";
      llvm::sys::path::append(path, underHome);
    }
    llvm::sys::path::append(path, "tensorcore");
  }
  llvm::sys::path::append(path, name);
  return std::string(path);
}

std::string tensorcore::getCacheFolder() {
  return locate("kernels", "XDG_CACHE_HOME", ".cache");
}

std::string tensorcore::getTuningFolder() {
  return locate("tuning", "XDG_DATA_HOME", ".local/share");
}

llvm::Expected<uint64_t> tensorcore::getCacheCapacity() {
  std::string given = getVariable("TENSORCORE_CACHE_MIB");
  uint32_t mib = 1024;
  if (!given.empty() && StringRef(given).trim().getAsInteger(10, mib))
    return llvm::createStringError("TENSORCORE_CACHE_MIB is '" + given +
                                   "', which is no whole number of MiB");
  return uint64_t(mib) << 20;
}

static std::string getChecksum(StringRef path, StringRef contents) {
  return Digest().add(llvm::sys::path::filename(path)).add(contents).get();
}

/// Reads up to `maxBytes` of a regular file that this user owns. Any other file
/// reads as empty.
static std::unique_ptr<llvm::MemoryBuffer> readOwnFile(const std::string &path,
                                                       uint64_t maxBytes) {
  auto none = [] { return llvm::MemoryBuffer::getMemBuffer(""); };
  // Without O_NONBLOCK, opening a FIFO of that name would block.
  int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW);
  if (file < 0)
    return none();
  llvm::scope_exit closer([&] { close(file); });
  // An entry holds code that this process runs, so another user's file is not
  // trusted.
  fs::file_status status;
  if (fs::status(file, status) || !fs::is_regular_file(status) ||
      status.getUser() != geteuid())
    return none();
  // The file is read and not mapped, because another process that truncates a
  // mapped file would crash this one.
  auto buffer = llvm::MemoryBuffer::getOpenFile(
      file, path, std::min(maxBytes, status.getSize()),
      /*RequiresNullTerminator=*/true, /*IsVolatile=*/true);
  return buffer ? std::move(*buffer) : none();
}

/// Returns what follows the checksum and the marker, if the checksum is valid.
static std::optional<std::string> readEntry(const std::string &path) {
  std::unique_ptr<llvm::MemoryBuffer> file = readOwnFile(path, UINT64_MAX);
  StringRef text = file->getBuffer();
  if (!text.consume_front(getChecksum(path, text.substr(Digest::kDigits))))
    return std::nullopt;
  text.consume_front(kMarker);
  return text.str();
}

static bool startsWithChecksum(const std::string &path) {
  return llvm::count_if(readOwnFile(path, Digest::kDigits)->getBuffer(),
                        llvm::isHexDigit) == Digest::kDigits;
}

/// Whether the cache wrote the file, as either the marker or a valid checksum
/// proves.
static bool isOurs(const std::string &path) {
  return readOwnFile(path, Digest::kDigits + kMarker.size())
                 ->getBuffer()
                 .substr(Digest::kDigits) == kMarker ||
         readEntry(path);
}

std::optional<std::string> CacheEntry::readLabel() const {
  std::optional<std::string> entry = readEntry(path);
  return entry ? std::optional(entry->substr(0, entry->find('\0'))) : entry;
}

std::optional<std::string> tensorcore::readFromDisk(StringRef key) {
  std::string folder = getCacheFolder(), path = folder + "/" + key.str();
  std::optional<std::string> entry =
      folder.empty() ? std::nullopt : readEntry(path);
  if (entry) {
    // The modification time records the use, because many disks are mounted
    // with noatime.
    utimensat(AT_FDCWD, path.c_str(), nullptr, 0);
    entry->erase(0, entry->find('\0') + 1);
  }
  return entry;
}

llvm::Error tensorcore::writeToDisk(StringRef key, StringRef label,
                                    StringRef value) {
  std::string folder = getCacheFolder(), path = folder + "/" + key.str();
  if (folder.empty())
    return llvm::createStringError("there is no home folder");
  llvm::Expected<uint64_t> capacity = getCacheCapacity();
  if (!capacity)
    return capacity.takeError();
  fs::file_status status;
  if (!fs::status(folder, status) && status.getUser() != geteuid())
    return llvm::createStringError("'" + folder + "' is another user's");

  std::string entry =
      (kMarker + label.split('\0').first + Twine('\0') + value).str();
  entry.insert(0, getChecksum(path, entry));
  if (entry.size() > *capacity)
    return llvm::Error::success();
  if (llvm::Error error = pruneCache(*capacity - entry.size()))
    return error;
  return writeFile(path, entry, FileUse::Scratch);
}

llvm::Expected<std::vector<CacheEntry>> tensorcore::listCache() {
  auto paths = listDigestFiles(getCacheFolder());
  if (!paths)
    return paths.takeError();
  std::vector<CacheEntry> entries;
  for (std::string &path : *paths)
    if (fs::file_status status;
        startsWithChecksum(path) && !fs::status(path, status))
      entries.push_back({std::move(path), status.getSize(),
                         status.getLastModificationTime()});
  llvm::sort(entries, [](const CacheEntry &x, const CacheEntry &y) {
    return x.used > y.used;
  });
  return entries;
}

llvm::Error tensorcore::pruneCache(uint64_t bytes) {
  llvm::Expected<std::vector<CacheEntry>> entries = listCache();
  if (!entries)
    return entries.takeError();
  uint64_t total = 0;
  for (const CacheEntry &entry : *entries)
    if ((total += entry.bytes) > bytes && isOurs(entry.path))
      if (std::error_code code = fs::remove(entry.path))
        return llvm::createFileError(entry.path, code);
  return llvm::Error::success();
}

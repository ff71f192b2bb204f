//===- Storage.h - Files that processes share -----------------------------===//

#ifndef TENSORCORE_SUPPORT_STORAGE_H
#define TENSORCORE_SUPPORT_STORAGE_H

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/BLAKE3.h"
#include "llvm/Support/Error.h"

namespace mlir::tensorcore {

/// A hash of a list of strings. Each string is prefixed with its length, so
/// different lists never hash the same bytes.
class Digest {
public:
  static constexpr size_t kDigits = 64;

  Digest &add(llvm::StringRef text);

  /// Returns the hash in hexadecimal.
  std::string get() { return llvm::toHex(hasher.result(), /*LowerCase=*/true); }

private:
  llvm::BLAKE3 hasher;
};

/// Serializes the read-modify-write cycles of a file across threads, processes
/// and machines. If the folder does not support locks, the holder proceeds
/// without one.
class FileLock {
public:
  explicit FileLock(llvm::StringRef path);
  FileLock(const FileLock &) = delete;
  FileLock &operator=(const FileLock &) = delete;
  ~FileLock();

private:
  std::string name;
  int file = -1;
};

/// The paths in `folder`, sorted, whose names start with a digest. A missing
/// folder has none.
llvm::Expected<std::vector<std::string>>
listDigestFiles(llvm::StringRef folder);

} // namespace mlir::tensorcore

#endif // TENSORCORE_SUPPORT_STORAGE_H

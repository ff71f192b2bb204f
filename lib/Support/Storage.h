//===- Storage.h - Files that processes share -----------------------------===//

#ifndef TENSORCORE_SUPPORT_STORAGE_H
#define TENSORCORE_SUPPORT_STORAGE_H

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/BLAKE3.h"
#include "llvm/Support/Error.h"

namespace mlir::tensorcore {

/// A hash of a list of strings, in which no two lists run together.
class Digest {
public:
  static constexpr size_t kDigits = 64;

  Digest &add(llvm::StringRef text);

  /// In hexadecimal.
  std::string get() { return llvm::toHex(hasher.result(), /*LowerCase=*/true); }

private:
  llvm::BLAKE3 hasher;
};

/// Makes those who read a file, change it and write it back take turns, across
/// threads, processes and machines. Where the folder allows no lock, they go on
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

/// The paths in `folder`, sorted, whose names start with a digest. There are
/// none if it does not exist.
llvm::Expected<std::vector<std::string>>
listDigestFiles(llvm::StringRef folder);

} // namespace mlir::tensorcore

#endif // TENSORCORE_SUPPORT_STORAGE_H

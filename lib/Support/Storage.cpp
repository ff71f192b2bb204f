//===- Storage.cpp - Files that processes share ---------------------------===//

#include "Support/Storage.h"

#include "llvm/Support/Errno.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

using namespace mlir::tensorcore;
using llvm::StringRef;
namespace fs = llvm::sys::fs;

Digest &Digest::add(StringRef text) {
  hasher.update(std::to_string(text.size()) + ":");
  hasher.update(text);
  return *this;
}

// The file itself cannot carry the lock, as it is replaced and may not exist.
FileLock::FileLock(StringRef path) {
  llvm::SmallString<128> beside = llvm::sys::path::parent_path(path);
  llvm::sys::path::append(
      beside, ".lock-" + Digest().add(llvm::sys::path::filename(path)).get());
  name = std::string(beside);
  while ((file = open(name.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC,
                      DEFFILEMODE)) >= 0) {
    if (llvm::sys::RetryAfterSignal(-1, flock, file, LOCK_EX) != 0)
      return;
    // The previous holder may have removed the file that we waited for.
    fs::file_status held, named;
    if (fs::status(file, held) ||
        (!fs::status(name, named) && fs::equivalent(held, named)))
      return;
    close(file);
  }
}

FileLock::~FileLock() {
  if (file < 0)
    return;
  unlink(name.c_str());
  // A child that was forked meanwhile shares the lock, and would keep it.
  flock(file, LOCK_UN);
  close(file);
}

llvm::Expected<std::vector<std::string>>
mlir::tensorcore::listDigestFiles(StringRef folder) {
  std::vector<std::string> paths;
  std::error_code code;
  for (fs::directory_iterator file(folder, code), end; file != end && !code;
       file.increment(code))
    if (llvm::sys::path::filename(file->path())
            .take_while(llvm::isHexDigit)
            .size() == Digest::kDigits)
      paths.push_back(file->path());
  if (code && code != std::errc::no_such_file_or_directory)
    return llvm::createFileError(folder, code);
  llvm::sort(paths);
  return paths;
}

//===- Storage.cpp - Files that processes share ---------------------------===//

#include "tensorcore/Support/Storage.h"

#include "llvm/Support/Errno.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <unistd.h>

using namespace mlir::tensorcore;
using llvm::StringRef;
namespace fs = llvm::sys::fs;

Digest &Digest::add(StringRef text) {
  hasher.update(std::to_string(text.size()) + ":");
  hasher.update(text);
  return *this;
}

// LLVM's own atomic output would take over the process's signal handlers.
llvm::Error mlir::tensorcore::replaceFile(StringRef path, StringRef bytes,
                                          bool durable) {
  StringRef folder = llvm::sys::path::parent_path(path);
  if (std::error_code code = fs::create_directories(
          folder, /*IgnoreExisting=*/true, fs::owner_all))
    return llvm::createFileError(folder, code);
  std::string temporary = (path + ".XXXXXX").str();
  int file = mkstemp(temporary.data());
  if (file < 0)
    return llvm::createFileError(folder, llvm::errnoAsErrorCode());

  llvm::raw_fd_ostream out(file, /*shouldClose=*/true, /*unbuffered=*/true);
  out << bytes;
  std::error_code code =
      durable && fsync(file) ? llvm::errnoAsErrorCode() : std::error_code();
  out.close();
  code = code ? code : out.error();
  out.clear_error();
  code = code ? code : fs::rename(temporary, path);
  // Another process may evict what is not durable, even before it has its name.
  if (!code || (!durable && code == std::errc::no_such_file_or_directory))
    return llvm::Error::success();
  unlink(temporary.c_str());
  return llvm::createFileError(folder, code);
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

//===- OutputFile.cpp - Replacing files atomically ------------------------===//
//
// LLVM's own atomic output renames over links and pipes, resets modes, and
// takes over the signal handlers of a program that embeds us.
//
//===----------------------------------------------------------------------===//

#include "Support/OutputFile.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Signals.h"

#include <atomic>
#include <fcntl.h>
#include <filesystem>
#include <linux/limits.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

using namespace mlir::tensorcore;
using llvm::errnoAsErrorCode;
using llvm::StringRef;
namespace fs = llvm::sys::fs;

static std::string getFolder(StringRef file) {
  StringRef folder = llvm::sys::path::parent_path(file);
  return folder.empty() ? "." : folder.str();
}

/// The file descriptor that a path such as /dev/fd/3 names, or -1.
static int getDescriptor(StringRef path) {
  int number = -1;
  if (fs::equivalent(getFolder(path), "/proc/self/fd"))
    llvm::sys::path::filename(path).getAsInteger(10, number);
  return number;
}

/// Unlike `realpath`, this follows a link to a file that does not exist yet.
static std::string followLinks(StringRef path) {
  constexpr int kMaxLinks = 40;
  std::filesystem::path at = path.str();
  for (int count = 0; count < kMaxLinks && getDescriptor(at.native()) < 0;
       ++count) {
    std::error_code code;
    std::filesystem::path next = std::filesystem::read_symlink(at, code);
    if (code)
      break;
    at = at.parent_path() / next;
  }
  return at;
}

std::error_code OutputFile::resolve() {
  if (use == FileUse::Output && path == "-") {
    descriptor = STDOUT_FILENO;
  } else {
    target = followLinks(path);
    descriptor = getDescriptor(target);
  }
  stream = descriptor >= 0;
  if (stream)
    return {};

  // The operating system follows the links again here, because it may forbid
  // some of them.
  fs::file_status status;
  std::error_code code = fs::status(path, status);
  if (code && (code != std::errc::no_such_file_or_directory || path.empty()))
    return code;
  if (fs::is_directory(status))
    return std::make_error_code(std::errc::is_a_directory);
  // Writing to a block device would destroy what it holds.
  if (status.type() == fs::file_type::block_file)
    return std::make_error_code(std::errc::operation_not_permitted);
  stream = fs::is_other(status);
  if (use != FileUse::Output)
    return {};
  return fs::access(code ? getFolder(target) : target, fs::AccessMode::Write);
}

llvm::Expected<std::unique_ptr<OutputFile>> OutputFile::open(StringRef path,
                                                             FileUse use) {
  std::unique_ptr<OutputFile> file(new OutputFile(path, use));
  if (use != FileUse::Output)
    if (std::error_code code = fs::create_directories(
            getFolder(path), /*IgnoreExisting=*/true, fs::owner_all))
      return llvm::createFileError(getFolder(path), code);
  if (use != FileUse::Scratch)
    if (std::error_code code = file->resolve())
      return llvm::createFileError(path, code);
  return file;
}

OutputFile::~OutputFile() {
  if (!temporary.empty())
    unlink(temporary.c_str());
}

int OutputFile::createTemporary(StringRef prefix, unsigned mode) {
  static std::atomic<unsigned> count;
  // The name is shortened so that the suffix fits within NAME_MAX.
  size_t name = llvm::sys::path::filename(prefix).size();
  prefix = prefix.drop_back(name - std::min<size_t>(name, NAME_MAX - 32));
  while (true) {
    std::string next =
        (prefix + ".tmp" + llvm::Twine(getpid()) + "-" + llvm::Twine(count++))
            .str();
    int file =
        ::open(next.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (file < 0 && errno == EEXIST)
      continue;
    if (file < 0)
      return file;
    temporary = next;
    if (use == FileUse::Output)
      llvm::sys::RemoveFileOnSignal(temporary);
    return file;
  }
}

/// Gives `file` the owner, the access lists and the mode of the one at `path`.
/// Returns whether it could.
static bool copyAttributes(const std::string &path, const struct stat &old,
                           int file) {
  bool copied = fchown(file, old.st_uid, old.st_gid) == 0;
  std::vector<char> names(XATTR_LIST_MAX), value(XATTR_SIZE_MAX);
  ssize_t length = listxattr(path.c_str(), names.data(), names.size());
  for (ssize_t at = 0; at < length; at += ssize_t(strlen(&names[at])) + 1) {
    ssize_t size =
        getxattr(path.c_str(), &names[at], value.data(), value.size());
    copied &=
        size >= 0 && fsetxattr(file, &names[at], value.data(), size, 0) == 0;
  }
  return fchmod(file, old.st_mode & ALLPERMS) == 0 && copied;
}

int OutputFile::startWriting() {
  if (descriptor >= 0) {
    llvm::outs().flush();
    // Descriptors 0 to 2 are never closed by a stream.
    return fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  }
  if (stream)
    return ::open(target.c_str(), O_WRONLY | O_NOCTTY | O_CLOEXEC);

  constexpr unsigned kPrivate = S_IRUSR | S_IWUSR;
  struct stat old;
  if (use == FileUse::Scratch || stat(target.c_str(), &old) != 0)
    return createTemporary(target,
                           use == FileUse::Output ? DEFFILEMODE : kPrivate);
  int file = createTemporary(target, kPrivate);
  bool isAlike = file >= 0 && copyAttributes(target, old, file);
  inPlace = use == FileUse::Output && (!isAlike || old.st_nlink > 1);
  if (file >= 0 || !inPlace)
    return file;
  // The file may be writable although its folder is not.
  llvm::SmallString<128> elsewhere;
  llvm::sys::path::system_temp_directory(/*erasedOnReboot=*/true, elsewhere);
  llvm::sys::path::append(elsewhere, llvm::sys::path::filename(target));
  return createTemporary(elsewhere, kPrivate);
}

/// Closes `out`, and returns the first error that it met.
static std::error_code finish(llvm::raw_fd_ostream &out, int file, bool syncs) {
  out.flush();
  std::error_code code =
      syncs && fsync(file) ? errnoAsErrorCode() : std::error_code();
  out.close();
  code = out.has_error() ? out.error() : code;
  out.clear_error();
  return code;
}

llvm::Error
OutputFile::write(llvm::function_ref<llvm::Error(llvm::raw_ostream &)> body) {
  int file = startWriting();
  if (file < 0)
    return llvm::createFileError(path, errnoAsErrorCode());
  llvm::raw_fd_ostream out(file, /*shouldClose=*/true);
  llvm::Error error = body(out);
  // After a crash, an unsynced file may be empty though the old one is gone.
  bool syncs = use == FileUse::Record ||
               (use == FileUse::Output && fs::is_regular_file(target));
  std::error_code code = finish(out, file, syncs && !stream);
  if (!error && !code)
    return llvm::Error::success();
  return llvm::createFileError(path, error ? std::move(error)
                                           : llvm::errorCodeToError(code));
}

llvm::Error OutputFile::write(StringRef bytes) {
  return write([&](llvm::raw_ostream &out) {
    out << bytes;
    return llvm::Error::success();
  });
}

std::error_code OutputFile::overwrite() {
  auto whole = llvm::MemoryBuffer::getFile(temporary, /*IsText=*/false,
                                           /*RequiresNullTerminator=*/false);
  if (!whole)
    return whole.getError();
  int file = ::open(target.c_str(), O_WRONLY | O_CLOEXEC);
  if (file < 0)
    return errnoAsErrorCode();
  llvm::raw_fd_ostream out(file, /*shouldClose=*/true);
  auto size = off_t((*whole)->getBufferSize());
  // A full disk must show before the old bytes are gone.
  if (fallocate(file, FALLOC_FL_KEEP_SIZE, 0, size) != 0 &&
      (errno == ENOSPC || errno == EDQUOT))
    return errnoAsErrorCode();
  // From here on the temporary is the only complete copy, so it must survive a
  // signal or a failure.
  std::string copy = std::exchange(temporary, "");
  llvm::sys::DontRemoveFileOnSignal(copy);
  if (ftruncate(file, size) != 0)
    return errnoAsErrorCode();
  out << (*whole)->getBuffer();
  if (std::error_code code = finish(out, file, /*syncs=*/true))
    return code;
  return fs::remove(copy);
}

llvm::Error OutputFile::commit() {
  if (stream)
    return llvm::Error::success();
  std::error_code code;
  if (!inPlace)
    code = fs::rename(temporary, target);
  // A bind-mounted file, as in a container, cannot be replaced by a rename.
  if (inPlace ||
      (use == FileUse::Output && code == std::errc::device_or_resource_busy))
    code = overwrite();
  // Another process may evict a scratch file even before it is renamed.
  if (code && !(use == FileUse::Scratch &&
                code == std::errc::no_such_file_or_directory))
    return llvm::createFileError(path, code);
  temporary.clear();
  return llvm::Error::success();
}

llvm::Error mlir::tensorcore::writeFile(StringRef path, StringRef bytes,
                                        FileUse use) {
  auto file = OutputFile::open(path, use);
  if (!file)
    return file.takeError();
  if (llvm::Error error = (*file)->write(bytes))
    return error;
  return (*file)->commit();
}

bool mlir::tensorcore::areOneFile(StringRef first, StringRef second) {
  if (fs::equivalent(first, second))
    return true;
  std::string x = followLinks(first), y = followLinks(second);
  return llvm::sys::path::filename(x) == llvm::sys::path::filename(y) &&
         fs::equivalent(getFolder(x), getFolder(y));
}

llvm::Error
mlir::tensorcore::checkOutputs(llvm::ArrayRef<std::string> inputs,
                               llvm::ArrayRef<std::string> outputs) {
  for (auto [index, output] : llvm::enumerate(outputs)) {
    // Any number of outputs may go to /dev/null.
    if (output.empty() || output == "-" ||
        fs::get_file_type(output) == fs::file_type::character_file)
      continue;
    auto isSame = [file = StringRef(output)](StringRef other) {
      return !other.empty() && other != "-" && areOneFile(file, other);
    };
    if (llvm::any_of(inputs, isSame) ||
        (llvm::is_contained(inputs, "-") && isSame("/dev/stdin")))
      return llvm::createStringError("writing '" + output +
                                     "' would overwrite an input");
    if (llvm::any_of(outputs.take_front(index), isSame))
      return llvm::createStringError("two outputs are both '" + output + "'");
  }
  return llvm::Error::success();
}

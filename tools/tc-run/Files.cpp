//===- Files.cpp - The files of a run -------------------------------------===//

#include "Files.h"

#include "tensorcore/Check/Npy.h"
#include "tensorcore/Check/Safetensors.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/WithColor.h"

using namespace mlir;
using namespace mlir::tensorcore;
namespace fs = llvm::sys::fs;

/// The file, and the name in it if it is a .safetensors file.
static std::pair<StringRef, std::optional<StringRef>>
splitPath(StringRef path) {
  constexpr StringLiteral kMark = ".safetensors:";
  if (size_t at = path.find_insensitive(kMark); at != StringRef::npos)
    return {path.take_front(at + kMark.size() - 1),
            path.drop_front(at + kMark.size())};
  if (path.ends_with_insensitive(kMark.drop_back()))
    return {path, ""};
  return {path, std::nullopt};
}

/// Gives the array at `path` to `read`, and names the file in any error.
template <typename T>
static llvm::Expected<T>
withArray(StringRef path,
          function_ref<llvm::Expected<T>(const StoredArray &)> read) {
  auto [file, name] = splitPath(path);
  auto buffer = llvm::MemoryBuffer::getFile(file, /*IsText=*/false,
                                            /*RequiresNullTerminator=*/false);
  if (!buffer)
    return llvm::createFileError(file, buffer.getError());
  StringRef contents = (*buffer)->getBuffer();
  llvm::Expected<StoredArray> stored =
      name ? parseSafetensors(contents, *name) : parseNpy(contents);
  if (!stored)
    return llvm::createFileError(file, stored.takeError());
  llvm::Expected<T> result = read(*stored);
  if (!result)
    return llvm::createFileError(path, result.takeError());
  return result;
}

llvm::Expected<SmallVector<int64_t>>
tensorcore::readInputShape(StringRef path) {
  return withArray<SmallVector<int64_t>>(
      path, [](const StoredArray &stored) { return stored.shape; });
}

llvm::Error tensorcore::readInputFile(StringRef path, HostArray &array) {
  llvm::Expected<std::string> note = withArray<std::string>(
      path, [&](const StoredArray &stored) { return stored.readInto(array); });
  if (!note)
    return note.takeError();
  if (!note->empty())
    llvm::WithColor::note() << "'" << path << "': " << *note << "\n";
  return llvm::Error::success();
}

llvm::Error OutputFiles::open(StringRef given) {
  auto refuse = [&](const Twine &cause) {
    return llvm::createStringError("cannot write '" + given + "': " + cause);
  };
  auto [path, inFile] = splitPath(given);
  std::string array = !inFile           ? ""
                      : inFile->empty() ? "output" + std::to_string(count)
                                        : inFile->str();
  if (!llvm::json::isUTF8(array) || array == "__metadata__")
    return refuse("an array cannot have that name");
  // A rename would replace a link or a device, not write to it.
  SmallString<128> target(path);
  if (path.empty() || (fs::exists(path) && !fs::is_regular_file(path)))
    return refuse("it is not a regular file");
  if (fs::exists(path))
    if (std::error_code code = fs::real_path(path, target))
      return refuse(code.message());

  std::string name =
      (target + ".tmp" + Twine(llvm::sys::Process::getProcessId())).str();
  for (File &file : files) {
    if (!fs::equivalent(name, file.temporary->getFilename()))
      continue;
    auto names = llvm::make_first_range(file.arrays);
    if (!inFile || llvm::is_contained(names, "") ||
        llvm::is_contained(names, array))
      return refuse("it is given as an output twice");
    file.arrays.emplace_back(array, count++);
    return llvm::Error::success();
  }
  std::error_code code;
  auto temporary =
      std::make_unique<llvm::ToolOutputFile>(name, code, fs::OF_None);
  if (code)
    return refuse(code.message());
  files.push_back(
      {std::string(target), std::move(temporary), {{array, count++}}});
  return llvm::Error::success();
}

llvm::Error OutputFiles::commit(ArrayRef<const HostArray *> arrays) {
  for (File &file : files) {
    llvm::raw_fd_ostream &os = file.temporary->os();
    auto named = llvm::map_to_vector(file.arrays, [&](const auto &entry) {
      return std::pair(entry.first, arrays[entry.second]);
    });
    named[0].first.empty() ? writeNpy(*named[0].second, os)
                           : writeSafetensors(named, os);
    os.close();
    if (std::error_code code = os.error()) {
      os.clear_error();
      return llvm::createFileError(file.path, code);
    }
  }
  for (File &file : files) {
    if (std::error_code code =
            fs::rename(file.temporary->getFilename(), file.path))
      return llvm::createFileError(file.path, code);
    file.temporary->keep();
  }
  return llvm::Error::success();
}

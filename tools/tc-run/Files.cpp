//===- Files.cpp - The files of a run -------------------------------------===//

#include "Files.h"

#include "Arrays/Npy.h"
#include "Arrays/Safetensors.h"
#include "Support/Source.h"
#include "Support/Storage.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Regex.h"
#include "llvm/Support/WithColor.h"

#include <list>
#include <set>

using namespace mlir;
using namespace mlir::tensorcore;
namespace fs = llvm::sys::fs;

namespace {
enum class Format : uint8_t { Npy, Safetensors, Index };

struct ArrayPath {
  Format format;
  std::string file, name;
};
} // namespace

/// Splits FILE[:NAME] at the file's extension, because both parts may hold
/// colons.
static ArrayPath splitPath(StringRef path) {
  // The index of a checkpoint's variant is named as in
  // model.safetensors.index.fp16.json.
  llvm::Regex mark(R"(\.safetensors(\.index(\.[^./:]+)?\.json)?(:|$))",
                   llvm::Regex::IgnoreCase);
  SmallVector<StringRef> parts;
  if (!mark.match(path, &parts))
    return {Format::Npy, path.str(), ""};
  size_t end = parts[0].end() - path.begin();
  return {parts[1].empty() ? Format::Safetensors : Format::Index,
          path.take_front(end - parts[3].size()).str(),
          path.drop_front(end).str()};
}

/// Splits `path`, and resolves an index to the shard that holds the array.
static llvm::Expected<ArrayPath> locate(StringRef path) {
  ArrayPath at = splitPath(path);
  if (at.format != Format::Index)
    return at;
  auto index = readSource(at.file);
  if (!index)
    return index.takeError();
  llvm::Expected<Shard> shard = findShard((*index)->getBuffer(), at.name);
  if (!shard)
    return llvm::createFileError(at.file, shard.takeError());
  // The shards are relative to the index's path as given, even if that path is
  // a symbolic link.
  SmallString<128> file = llvm::sys::path::parent_path(at.file);
  llvm::sys::path::append(file, shard->file);
  return ArrayPath{Format::Safetensors, std::string(file), shard->name};
}

static llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
mapFile(StringRef path) {
  return llvm::errorOrToExpected(llvm::MemoryBuffer::getFile(
      path, /*IsText=*/false, /*RequiresNullTerminator=*/false));
}

/// Passes the array at `path` to `read`, and names the file in any error.
template <typename T>
static llvm::Expected<T>
withArray(StringRef path,
          function_ref<llvm::Expected<T>(const StoredArray &)> read) {
  llvm::Expected<ArrayPath> at = locate(path);
  if (!at)
    return at.takeError();
  auto buffer = mapFile(at->file);
  if (!buffer)
    return llvm::createFileError(at->file, buffer.takeError());
  StringRef contents = (*buffer)->getBuffer();
  llvm::Expected<StoredArray> stored =
      at->format == Format::Npy ? parseNpy(contents)
                                : parseSafetensors(contents, at->name);
  if (!stored)
    return llvm::createFileError(at->file, stored.takeError());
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

/// The current contents of an output's file, which are empty if it does not
/// exist.
static llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
readOld(const OutputFile &output) {
  if (output.isStream() || !fs::exists(output.getTarget()))
    return llvm::MemoryBuffer::getMemBuffer("");
  return mapFile(output.getTarget());
}

static llvm::Expected<std::vector<std::string>>
listOldArrays(const OutputFile &output) {
  auto old = readOld(output);
  if (!old)
    return old.takeError();
  return listSafetensors((*old)->getBuffer());
}

llvm::Error OutputFiles::add(StringRef path, size_t number) {
  auto refuse = [&](const Twine &cause) {
    return llvm::createStringError("cannot write '" + path + "': " + cause);
  };
  ArrayPath at = splitPath(path);
  if (at.format == Format::Index)
    return refuse("an index is only read; name a .safetensors file");
  // Standard output carries the report.
  if (path == "-")
    at.file = "./-";
  if (at.format == Format::Safetensors && at.name.empty())
    at.name = "output" + std::to_string(number);
  if (!llvm::json::isUTF8(at.name) || at.name == "__metadata__")
    return refuse("an array cannot have that name");

  for (File &file : files) {
    // Any number of outputs may go to /dev/null.
    if (!areOneFile(at.file, file.path) ||
        fs::get_file_type(at.file) == fs::file_type::character_file)
      continue;
    if (at.format == Format::Npy || file.isNpy() ||
        llvm::is_contained(llvm::make_first_range(file.arrays), at.name))
      return refuse("it is given as an output twice");
    file.arrays.emplace_back(at.name, number);
    return llvm::Error::success();
  }
  auto output = OutputFile::open(at.file);
  if (!output)
    return refuse(llvm::errorToErrorCode(output.takeError()).message());
  if (at.format == Format::Safetensors)
    if (llvm::Error error = listOldArrays(**output).takeError())
      return refuse("what the file holds could not be kept, as " +
                    llvm::toString(std::move(error)));
  files.push_back({at.file, std::move(*output), {{at.name, number}}});
  return llvm::Error::success();
}

llvm::Error OutputFiles::protect(StringRef path) const {
  if (ArrayPath given = splitPath(path); given.format == Format::Index)
    if (llvm::Error error = checkOutputs({given.file}, written))
      return error;
  llvm::Expected<ArrayPath> at = locate(path);
  if (!at)
    return at.takeError();
  const File *file = llvm::find_if(
      files, [&](const File &each) { return areOneFile(each.path, at->file); });
  if (file == files.end() || file->isNpy() || at->format == Format::Npy)
    return checkOutputs({at->file}, written);
  // Outputs may add arrays to an input checkpoint, but must not replace the
  // array that is read.
  llvm::Expected<std::vector<std::string>> read =
      at->name.empty() ? listOldArrays(*file->output) : std::vector{at->name};
  if (!read)
    return read.takeError();
  for (const std::string &name : llvm::make_first_range(file->arrays))
    if (llvm::is_contained(*read, name))
      return llvm::createStringError("writing '" + file->path + ":" + name +
                                     "' would overwrite an input");
  return llvm::Error::success();
}

llvm::Error OutputFiles::open(ArrayRef<std::string> paths,
                              const std::string &trace,
                              ArrayRef<std::string> sources) {
  for (auto [number, path] : llvm::enumerate(paths))
    if (llvm::Error error = add(path, number))
      return error;
  written = {trace};
  for (const File &file : files)
    written.push_back(file.path);
  return checkOutputs(sources, written);
}

llvm::Error OutputFiles::commit(ArrayRef<const HostArray *> arrays) {
  // Other runs may add to the same checkpoints, so every run locks them in the
  // same order.
  auto getRealPath = [](const File &file) {
    SmallString<128> target(file.output->getTarget()), folder;
    (void)fs::make_absolute(target);
    (void)fs::real_path(llvm::sys::path::parent_path(target), folder);
    return (folder + "/" + llvm::sys::path::filename(target)).str();
  };
  std::set<std::string> checkpoints;
  for (const File &file : files)
    if (!file.isNpy() && !file.output->isStream())
      checkpoints.insert(getRealPath(file));
  std::list<FileLock> locks(checkpoints.begin(), checkpoints.end());

  for (File &file : files) {
    auto named = llvm::map_to_vector(file.arrays, [&](const auto &entry) {
      return std::pair(entry.first, arrays[entry.second]);
    });
    auto write = [&](raw_ostream &os) -> llvm::Error {
      if (file.isNpy()) {
        writeNpy(*named[0].second, os);
        return llvm::Error::success();
      }
      auto old = readOld(*file.output);
      return old ? writeSafetensors(named, (*old)->getBuffer(), os)
                 : old.takeError();
    };
    if (llvm::Error error = file.output->write(write))
      return error;
  }
  for (File &file : files)
    if (llvm::Error error = file.output->commit())
      return error;
  return llvm::Error::success();
}

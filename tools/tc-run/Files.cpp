//===- Files.cpp - The .npy files of a run --------------------------------===//

#include "Files.h"

#include "tensorcore/Check/Npy.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/WithColor.h"

using namespace mlir;
using namespace mlir::tensorcore;
namespace fs = llvm::sys::fs;

/// Gives the contents of a file to `read`, and names the file in any error.
template <typename Read>
static auto withContents(StringRef path, Read read) -> decltype(read("")) {
  auto file = llvm::MemoryBuffer::getFile(path, /*IsText=*/false,
                                          /*RequiresNullTerminator=*/false);
  if (!file)
    return llvm::createFileError(path, file.getError());
  auto result = read((*file)->getBuffer());
  if (!result)
    return llvm::createFileError(path, result.takeError());
  return result;
}

llvm::Expected<SmallVector<int64_t>>
tensorcore::readInputShape(StringRef path) {
  return withContents(path, readNpyShape);
}

llvm::Error tensorcore::readInputFile(StringRef path, HostArray &array) {
  llvm::Expected<std::string> note = withContents(
      path, [&](StringRef contents) { return readNpy(contents, array); });
  if (!note)
    return note.takeError();
  if (!note->empty())
    llvm::WithColor::note() << "'" << path << "': " << *note << "\n";
  return llvm::Error::success();
}

llvm::Error OutputFiles::open(StringRef path) {
  auto refuse = [&](const Twine &cause) {
    return llvm::createStringError("cannot write '" + path + "': " + cause);
  };
  // A rename would replace a link or a device, not write to it.
  SmallString<128> target(path);
  if (path.empty() || (fs::exists(path) && !fs::is_regular_file(path)))
    return refuse("it is not a regular file");
  if (fs::exists(path))
    if (std::error_code code = fs::real_path(path, target))
      return refuse(code.message());

  std::string name =
      (target + ".tmp" + Twine(llvm::sys::Process::getProcessId())).str();
  for (const File &file : files)
    if (fs::equivalent(name, file.temporary->getFilename()))
      return refuse("it is given as an output twice");
  std::error_code code;
  auto temporary =
      std::make_unique<llvm::ToolOutputFile>(name, code, fs::OF_None);
  if (code)
    return refuse(code.message());
  files.push_back({std::string(target), std::move(temporary)});
  return llvm::Error::success();
}

llvm::Error OutputFiles::commit(ArrayRef<const HostArray *> arrays) {
  for (auto [file, array] : llvm::zip_first(files, arrays)) {
    llvm::raw_fd_ostream &os = file.temporary->os();
    writeNpy(*array, os);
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

//===- Files.h - The files of a run ---------------------------------------===//
//
// A path is that of a .npy file, unless it is FILE.safetensors[:NAME].
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_TOOLS_TC_RUN_FILES_H
#define TENSORCORE_TOOLS_TC_RUN_FILES_H

#include "tensorcore/Check/HostArray.h"
#include "llvm/Support/ToolOutputFile.h"

namespace mlir::tensorcore {

llvm::Expected<SmallVector<int64_t>> readInputShape(StringRef path);

/// Fills `array` from the file at `path`, and prints any note.
llvm::Error readInputFile(StringRef path, HostArray &array);

/// Outputs go to temporaries, which take their names once all are whole.
class OutputFiles {
public:
  /// Makes the temporary at once, so that a bad path is found before the run.
  llvm::Error open(StringRef path);
  llvm::Error commit(ArrayRef<const HostArray *> arrays);

private:
  struct File {
    std::string path;
    std::unique_ptr<llvm::ToolOutputFile> temporary;
    /// In a .safetensors file, its arrays' names and their numbers among all
    /// outputs. A .npy file has one, with an empty name.
    SmallVector<std::pair<std::string, size_t>, 1> arrays;
  };
  size_t count = 0;
  SmallVector<File> files;
};

} // namespace mlir::tensorcore

#endif // TENSORCORE_TOOLS_TC_RUN_FILES_H

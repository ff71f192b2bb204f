//===- Files.h - The .npy files of a run ----------------------------------===//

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
  };
  SmallVector<File> files;
};

} // namespace mlir::tensorcore

#endif // TENSORCORE_TOOLS_TC_RUN_FILES_H

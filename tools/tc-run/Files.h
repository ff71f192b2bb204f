//===- Files.h - The files of a run ---------------------------------------===//
//
// A path is that of a .npy file, unless it is FILE.safetensors[:NAME] or
// FILE.safetensors.index.json[:NAME].
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_TOOLS_TC_RUN_FILES_H
#define TENSORCORE_TOOLS_TC_RUN_FILES_H

#include "Arrays/HostArray.h"
#include "Support/OutputFile.h"

namespace mlir::tensorcore {

llvm::Expected<SmallVector<int64_t>> readInputShape(StringRef path);

/// Fills `array` from the file at `path`, and prints any note.
llvm::Error readInputFile(StringRef path, HostArray &array);

/// Outputs take their names once all are whole.
class OutputFiles {
public:
  /// Finds a bad path before the run, and any that would destroy one of the
  /// `sources`. `trace` is the run's other output.
  llvm::Error open(ArrayRef<std::string> paths, const std::string &trace,
                   ArrayRef<std::string> sources);
  /// Fails if an output would destroy the array at `path`.
  llvm::Error protect(StringRef path) const;
  llvm::Error commit(ArrayRef<const HostArray *> arrays);

private:
  struct File {
    std::string path;
    std::unique_ptr<OutputFile> output;
    /// In a .safetensors file, its arrays' names and their numbers among all
    /// outputs. A .npy file has one, with an empty name.
    SmallVector<std::pair<std::string, size_t>, 1> arrays;

    bool isNpy() const { return arrays[0].first.empty(); }
  };

  llvm::Error add(StringRef path, size_t number);

  SmallVector<File> files;
  /// The paths of `files`, and the trace's.
  std::vector<std::string> written;
};

} // namespace mlir::tensorcore

#endif // TENSORCORE_TOOLS_TC_RUN_FILES_H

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

/// The output files of a run. None replaces its target until all are written.
class OutputFiles {
public:
  /// Opens the outputs before the run. Fails on a bad path, or on one that
  /// would overwrite one of the `sources`. `trace` is the run's other output.
  llvm::Error open(ArrayRef<std::string> paths, const std::string &trace,
                   ArrayRef<std::string> sources);
  /// Fails if an output would destroy the array at `path`.
  llvm::Error protect(StringRef path) const;
  llvm::Error commit(ArrayRef<const HostArray *> arrays);

private:
  struct File {
    std::string path;
    std::unique_ptr<OutputFile> output;
    /// The name of each array in a .safetensors file, and its index among all
    /// outputs. A .npy file has one array, with an empty name.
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

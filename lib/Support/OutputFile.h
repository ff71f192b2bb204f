//===- OutputFile.h - Replacing files atomically --------------------------===//
//
// Every file that the project writes goes through here. The bytes go to a
// temporary, which replaces the file once it is complete.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_SUPPORT_OUTPUTFILE_H
#define TENSORCORE_SUPPORT_OUTPUTFILE_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

namespace mlir::tensorcore {

enum class FileUse : uint8_t {
  /// A path that a tool's user gave, where "-" is standard output. Links are
  /// followed, pipes and devices are written to, and a file keeps its mode, its
  /// owner and its hard links.
  Output,
  /// A file that processes read without a lock. A symbolic link is followed and
  /// a mode is kept, but a new file and new folders are private.
  Record,
  /// A private file that can be made again, and so is not synced to the disk.
  Scratch,
};

class OutputFile {
public:
  /// Checks that an output can be written, without changing the file yet.
  static llvm::Expected<std::unique_ptr<OutputFile>>
  open(llvm::StringRef path, FileUse use = FileUse::Output);
  /// Removes the temporary if it was not committed.
  ~OutputFile();

  /// The path with its symbolic links resolved.
  const std::string &getTarget() const { return target; }
  /// Whether the output is a pipe, a device or an open descriptor. `write`
  /// writes to such an output directly, with no temporary.
  bool isStream() const { return stream; }

  /// Writes the temporary. Its name starts with the target's.
  llvm::Error write(llvm::function_ref<llvm::Error(llvm::raw_ostream &)> body);
  llvm::Error write(llvm::StringRef bytes);
  llvm::Error commit();

private:
  OutputFile(llvm::StringRef path, FileUse use)
      : path(path), target(path), use(use) {}
  std::error_code resolve();
  /// `createTemporary` and `startWriting` return a descriptor, or -1 with
  /// `errno` set.
  int createTemporary(llvm::StringRef prefix, unsigned mode);
  int startWriting();
  std::error_code overwrite();

  std::string path, target, temporary;
  FileUse use;
  /// The descriptor that the path stands for, or -1.
  int descriptor = -1;
  bool stream = false;
  /// Whether the file is overwritten in place, because a rename would change
  /// its owner or break its hard links.
  bool inPlace = false;
};

/// Writes all of `bytes` or nothing.
llvm::Error writeFile(llvm::StringRef path, llvm::StringRef bytes,
                      FileUse use = FileUse::Output);

/// Whether two paths lead to one file, which need not exist.
bool areOneFile(llvm::StringRef first, llvm::StringRef second);

/// Fails if an output is also an input, or if two outputs are the same file.
/// Empty paths are skipped, and an input "-" is standard input.
llvm::Error checkOutputs(llvm::ArrayRef<std::string> inputs,
                         llvm::ArrayRef<std::string> outputs);

} // namespace mlir::tensorcore

#endif // TENSORCORE_SUPPORT_OUTPUTFILE_H

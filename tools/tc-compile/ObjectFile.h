//===- ObjectFile.h - Functions for a C program to link -------------------===//

#ifndef TENSORCORE_TOOLS_TC_COMPILE_OBJECTFILE_H
#define TENSORCORE_TOOLS_TC_COMPILE_OBJECTFILE_H

#include "Engine/Program.h"

namespace mlir::tensorcore {

struct ObjectFunction {
  /// The prefix of the function's C symbols.
  std::string identifier;
  /// One program for each chip, with its host code as bytecode. A GPU gets the
  /// first program that runs on it and fits its shared memory.
  std::vector<std::unique_ptr<Program>> programs;
};

/// Returns `entry`, or the name of each public function of `source` if `entry`
/// is empty.
llvm::Expected<std::vector<std::string>>
findEntries(const llvm::MemoryBuffer &source, StringRef entry);

/// Returns an object file that defines `IDENTIFIER_object` for each function.
/// If ptxas is available, the file holds cubins beside the PTX, and ptxas's
/// warnings are printed.
llvm::Expected<std::string> makeObjectFile(ArrayRef<ObjectFunction> functions);

/// Joins `prefix` and `name`, with `_` for each character that a C identifier
/// cannot hold.
std::string makeIdentifier(StringRef prefix, StringRef name);

/// Declares the objects, and defines `IDENTIFIER_launch` for each.
std::string makeHeader(ArrayRef<ObjectFunction> functions);

/// Fails if `path` holds anything but a header from `makeHeader`.
llvm::Error checkHeaderIsOurs(StringRef path);

} // namespace mlir::tensorcore

#endif // TENSORCORE_TOOLS_TC_COMPILE_OBJECTFILE_H

//===- ObjectFile.h - Functions for a C program to link -------------------===//

#ifndef TENSORCORE_TOOLS_TC_COMPILE_OBJECTFILE_H
#define TENSORCORE_TOOLS_TC_COMPILE_OBJECTFILE_H

#include "Engine/Program.h"

namespace mlir::tensorcore {

struct ObjectFunction {
  /// What its names in C start with.
  std::string identifier;
  /// One for each chip, with host code as bytecode. A GPU gets the first that
  /// runs on it and fits its shared memory.
  std::vector<std::unique_ptr<Program>> programs;
};

/// Names the entry, or else each public function of `source`.
llvm::Expected<std::vector<std::string>>
findEntries(const llvm::MemoryBuffer &source, StringRef entry);

/// Holds `IDENTIFIER_object` for each. With a ptxas there are cubins beside the
/// PTX, whose warnings are printed.
llvm::Expected<std::string> makeObjectFile(ArrayRef<ObjectFunction> functions);

/// `prefix` and `name`, with `_` for what C does not take.
std::string makeIdentifier(StringRef prefix, StringRef name);

/// Declares the objects, and defines `IDENTIFIER_launch` for each.
std::string makeHeader(ArrayRef<ObjectFunction> functions);

/// Fails if `path` holds anything but a header from `makeHeader`.
llvm::Error checkHeaderIsOurs(StringRef path);

} // namespace mlir::tensorcore

#endif // TENSORCORE_TOOLS_TC_COMPILE_OBJECTFILE_H

//===- Source.h - Reading sources and formatting locations ----------------===//

#ifndef TENSORCORE_SUPPORT_SOURCE_H
#define TENSORCORE_SUPPORT_SOURCE_H

#include "mlir/IR/Location.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"

namespace mlir::tensorcore {

/// Refuses MLIR or JSON that would overflow its parser's stack.
llvm::Error checkNesting(llvm::StringRef text, llvm::StringRef name);

/// Returns a copy of text or bytecode that is safe for MLIR's readers, which
/// reject a byte-order mark and do not limit nesting.
llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
makeSource(llvm::StringRef text, llvm::StringRef name);

/// Calls `makeSource` on a file, or on standard input if `path` is "-".
llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
readSource(llvm::StringRef path);

/// Replaces invalid UTF-8, which names of files and functions may hold but JSON
/// may not.
std::string toValidUTF8(llvm::StringRef text);

/// Formats a location as "file:line:column", or as "unknown".
std::string formatLocation(Location loc);

} // namespace mlir::tensorcore

#endif // TENSORCORE_SUPPORT_SOURCE_H

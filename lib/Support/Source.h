//===- Source.h - Reading sources, and naming their places ----------------===//

#ifndef TENSORCORE_SUPPORT_SOURCE_H
#define TENSORCORE_SUPPORT_SOURCE_H

#include "mlir/IR/Location.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"

namespace mlir::tensorcore {

/// Refuses MLIR or JSON that would overflow its parser's stack.
llvm::Error checkNesting(llvm::StringRef text, llvm::StringRef name);

/// A copy of text or bytecode that MLIR's readers take: they know no byte-order
/// mark, and set no limits.
llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
makeSource(llvm::StringRef text, llvm::StringRef name);

/// The same for a file, or for standard input if `path` is "-".
llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
readSource(llvm::StringRef path);

/// JSON must be UTF-8, and names of files and functions need not be.
std::string toValidUTF8(llvm::StringRef text);

/// "file:line:column", or "unknown".
std::string formatPlace(Location loc);

} // namespace mlir::tensorcore

#endif // TENSORCORE_SUPPORT_SOURCE_H

//===- Info.h - The devices that tc-run can use ---------------------------===//

#ifndef TENSORCORE_TOOLS_TC_RUN_INFO_H
#define TENSORCORE_TOOLS_TC_RUN_INFO_H

#include "llvm/Support/JSON.h"

namespace mlir::tensorcore {

/// Describes every GPU, or why there is none, and the simulator.
void printDevices(bool asJSON);

/// JSON must be UTF-8, and names of files and functions need not be.
inline std::string toValidUTF8(llvm::StringRef text) {
  return llvm::json::isUTF8(text) ? text.str() : llvm::json::fixUTF8(text);
}

} // namespace mlir::tensorcore

#endif // TENSORCORE_TOOLS_TC_RUN_INFO_H

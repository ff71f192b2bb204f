//===- Objects.h - Functions as `tcFunctionLoad` takes them ---------------===//

#ifndef TENSORCORE_CONVERSION_HOST_OBJECTS_H
#define TENSORCORE_CONVERSION_HOST_OBJECTS_H

#include "Conversion/Host/Signature.h"
#include "Hardware/Chip.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace mlir::tensorcore {

struct ObjectContents {
  struct Code {
    const Chip *chip;
    LLVM::LLVMFuncOp host;
    /// The cubin may be empty.
    std::string ptx, cubin;
    std::vector<std::string> kernels;
    int64_t sharedBytes;
  };

  std::string symbol, name, explanation;
  std::vector<Argument> arguments;
  size_t resultCount;
  /// The code for each chip, in the order in which the loader tries them.
  std::vector<Code> codes;
};

/// Adds a `TcObject` to the table's module, and makes its host functions
/// private.
LogicalResult buildObject(SymbolTable &symbols, ObjectContents contents);

} // namespace mlir::tensorcore

#endif // TENSORCORE_CONVERSION_HOST_OBJECTS_H

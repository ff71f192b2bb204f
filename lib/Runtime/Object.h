//===- Object.h - A function in an object file ----------------------------===//
//
// `tc-compile` writes these structs as constants, in which each field is one
// word.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_RUNTIME_OBJECT_H
#define TENSORCORE_RUNTIME_OBJECT_H

#include "Runtime/Call.h"
#include "tensorcore-c/Runtime.h"

namespace mlir::tensorcore::runtime {

/// The version of these structs and of HostABI.h. A runtime loads its own
/// format and all earlier ones.
constexpr int64_t kObjectFormat = 2;

struct ObjectArgument {
  int64_t typeCode, typeBits, rank, scalar, written, alignment;
  const int64_t *shape, *strides;
  const int32_t *order;
};

/// The code that was compiled for one chip.
struct ObjectCode {
  const char *chip;
  /// The range of compute capabilities that run the code, and the PTX version,
  /// all times ten.
  int64_t minCapability, maxCapability, ptxVersion;
  HostFunction *host;
  const char *ptx;
  /// The cubin runs only on `minCapability`, and may be null.
  const void *cubin;
  int64_t kernelCount;
  const char *const *kernels;
};

} // namespace mlir::tensorcore::runtime

struct TcObject {
  int64_t format;
  const char *name, *explanation;
  int64_t argumentCount, resultCount;
  const mlir::tensorcore::runtime::ObjectArgument *arguments;
  /// A GPU gets the first code that runs on it and fits its shared memory.
  int64_t codeCount;
  const mlir::tensorcore::runtime::ObjectCode *codes;
  /// The max shared memory per block of each code. Format 1 ends before this
  /// field.
  const int64_t *sharedBytes;
};

#endif // TENSORCORE_RUNTIME_OBJECT_H

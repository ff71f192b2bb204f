//===- Object.h - A function in an object file ----------------------------===//
//
// `tc-compile` writes these as constants, in which each field is one word.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_RUNTIME_OBJECT_H
#define TENSORCORE_RUNTIME_OBJECT_H

#include "Runtime/Call.h"
#include "tensorcore-c/Runtime.h"

namespace mlir::tensorcore::runtime {

/// Covers these structs and HostABI.h. A runtime loads its own and all earlier
/// formats.
constexpr int64_t kObjectFormat = 2;

struct ObjectArgument {
  int64_t typeCode, typeBits, rank, scalar, written, alignment;
  const int64_t *shape, *strides;
  const int32_t *order;
};

/// What was compiled for one chip.
struct ObjectCode {
  const char *chip;
  /// The compute capabilities that run it, and the PTX version, all times ten.
  int64_t leastCapability, mostCapability, ptxVersion;
  HostFunction *host;
  const char *ptx;
  /// For `leastCapability` alone. May be null.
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
  /// A GPU gets the first that runs on it and fits its shared memory.
  int64_t codeCount;
  const mlir::tensorcore::runtime::ObjectCode *codes;
  /// For each code, the most shared memory that a block takes. Format 1 ends
  /// before this field.
  const int64_t *sharedBytes;
};

#endif // TENSORCORE_RUNTIME_OBJECT_H

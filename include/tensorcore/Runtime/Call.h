//===- Call.h - What host functions call ----------------------------------===//
//
// A host function passes its `Call` to each function here. The first failure
// sticks and turns the later ones into no-ops, so host code needs no branches.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_RUNTIME_CALL_H
#define TENSORCORE_RUNTIME_CALL_H

#include "tensorcore-c/Array.h"
#include "tensorcore/Runtime/Device.h"

#include <vector>

namespace mlir::tensorcore::runtime {

/// What the signature says of an argument. `rank` sizes follow it in memory,
/// and then `rank` strides.
struct ArgumentSpec {
  int64_t typeCode, typeBits, written, rank;
};

/// One call of a compiled function.
struct Call {
  Device &device;
  Module &module;
  const TcArray *arguments;
  size_t argumentCount;
  void *stream;
  Status status = {};

  /// The bytes that each argument bound so far spans.
  struct Extent {
    uintptr_t begin, end;
    bool written;
  };
  std::vector<Extent> extents = {};
};

using HostFunction = void(Call *);

/// "f16", "i32" and so on.
std::string getTypeName(TcElementType type);

extern "C" {
void tcrtExpectArguments(Call *call, int64_t count);

/// Checks an argument, also for overlap with those before it, and returns the
/// address of its first element.
void *tcrtBindArgument(Call *call, int64_t index, const ArgumentSpec *spec);

/// The arguments are the fields of `TensorMapSpec`.
void tcrtEncodeTensorMap(Call *call, TensorMap *map, void *base,
                         int32_t elementBytes, int32_t swizzle, int32_t rank,
                         const int64_t *sizes, const int64_t *strides,
                         const int64_t *box);

void tcrtLaunch(Call *call, const KernelInfo *kernel, int64_t maxBlocks,
                void **parameters);
}

} // namespace mlir::tensorcore::runtime

#endif // TENSORCORE_RUNTIME_CALL_H

//===- HostABI.h - What host functions call -------------------------------===//
//
// A host function passes its `Call` to each function here. The first failure
// sticks and turns the later ones into no-ops, so only a loop needs an
// early exit. Host code only computes numbers, and never dereferences a device
// address.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_RUNTIME_HOSTABI_H
#define TENSORCORE_RUNTIME_HOSTABI_H

#include "Runtime/Call.h"

namespace mlir::tensorcore::runtime {

/// What the signature says of an array. `rank` `DimSpec`s follow it in memory.
struct ArraySpec {
  int64_t typeCode, typeBits, written;
  /// Nonzero if the strides, even dynamic ones, are row-major with no gaps.
  int64_t contiguous;
  int64_t rank;
};

struct DimSpec {
  /// The size and the stride may each be `TC_DYNAMIC`.
  int64_t size, stride;
  /// The declared range of a dynamic size.
  int64_t min, max;
};

/// A value for the observer. `rank` sizes follow it in memory, and then `rank`
/// strides.
struct ObservedValue {
  int64_t data, deviceType, typeCode, typeBits, rank;
};

extern "C" {
void tcrtExpectArguments(Call *call, int64_t count);

/// Checks an argument, also for overlap with those bound before. Returns the
/// address of its first element, and writes its sizes and then its strides to
/// `layout`.
void *tcrtBindArray(Call *call, int64_t index, const ArraySpec *spec,
                    int64_t *layout);

/// Checks a scalar, and copies it to `value`.
void tcrtBindScalar(Call *call, int64_t index, int64_t typeCode,
                    int64_t typeBits, void *value);

/// Refuses the call if `condition` is 0. Each `{}` in `message` is replaced by
/// the next value, until the values run out. In all these functions, `location`
/// is the op's source location.
void tcrtRequire(Call *call, const char *location, int64_t condition,
                 const char *message, int64_t count, const int64_t *values);

/// The address of the `FailureRecord` that the call's kernels write.
void *tcrtGetFailureRecord(Call *call);

/// Calls `declareChecks` of Failures.h for the checks of one kernel.
int64_t tcrtDeclareChecks(Call *call, const char *texts, int64_t bytes);

/// Allocate and free a temporary.
void *tcrtAllocate(Call *call, const char *location, int64_t elementBytes,
                   int64_t rank, const int64_t *sizes);
void tcrtFree(Call *call, void *temporary);

void *tcrtGetConstant(Call *call, const Constant *constant);

/// Encodes a TMA tensor map. `layout` is the sizes and then the strides of
/// `base`, in elements. With `im2col`, the fields of a `PixelWalk` follow for
/// each axis. The map is zeroed if it is not `usable`, or if the array is
/// empty.
void tcrtEncodeTensorMap(Call *call, const char *location, TensorMap *map,
                         int64_t usable, void *base, int64_t elementBytes,
                         int64_t rank, int64_t im2col, const int64_t *layout,
                         int64_t boxRows, int64_t boxColumns, int64_t swizzle,
                         int64_t roundsToTF32);

/// Each character of `parameterBytes` is the size of one parameter.
void tcrtLaunchKernel(Call *call, const char *location,
                      const KernelInfo *kernel, const KernelWork *work,
                      int64_t blocks, void **parameters,
                      const char *parameterBytes);

/// The same for objects of version 0.1.0, whose launches are never batched.
void tcrtLaunch(Call *call, const char *location, const KernelInfo *kernel,
                const KernelWork *work, int64_t blocks, void **parameters);

/// Reads `*number` from the device, after the launches so far. Returns 0 while
/// measuring, or after a failure. A failure of those launches ends the call, as
/// their results must not steer it.
int64_t tcrtFetch(Call *call, const char *location, const int64_t *number);

/// Whether this is the run that only measures, and whether the call has failed.
int64_t tcrtIsMeasuring(Call *call);
int64_t tcrtHasFailed(Call *call);

void tcrtObserve(Call *call, int64_t id, int64_t count,
                 const ObservedValue *const *values);
}

} // namespace mlir::tensorcore::runtime

#endif // TENSORCORE_RUNTIME_HOSTABI_H

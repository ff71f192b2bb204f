//===- Array.h - Arrays that cross the C API ------------------------------===//

#ifndef TENSORCORE_C_ARRAY_H
#define TENSORCORE_C_ARRAY_H

#include <stdint.h>

/// DLPack's device types. Arrays are on a CUDA GPU. A scalar is passed as an
/// array of rank 0 on the CPU.
enum { TC_DEVICE_CPU = 1, TC_DEVICE_CUDA = 2 };

/// Marks a size or a stride in a signature that each call chooses.
#define TC_DYNAMIC INT64_MIN

/// DLPack's type codes.
enum {
  TC_INT = 0,
  TC_UINT = 1,
  TC_FLOAT = 2,
  TC_BFLOAT = 4,
  /// A real and an imaginary float, whose bits add up to `bits`.
  TC_COMPLEX = 5,
  TC_BOOL = 6,
  /// DLPack's `kDLFloat8_e4m3fn`, which has no infinities.
  TC_FLOAT8_E4M3 = 10,
  TC_FLOAT8_E5M2 = 12,
};

typedef struct TcElementType {
  uint8_t code;
  uint8_t bits;
  /// The number of vector lanes, which is always 1.
  uint16_t lanes;
} TcElementType;

/// A view of an array. It has the layout of DLPack's `DLTensor`, so one can be
/// copied into the other.
typedef struct TcArray {
  void *data;
  int32_t deviceType;
  int32_t deviceId;
  int32_t rank;
  TcElementType type;
  const int64_t *shape;
  /// The strides, in elements. Null means contiguous and row-major.
  const int64_t *strides;
  /// The offset from `data` to the first element.
  uint64_t byteOffset;
} TcArray;

#endif // TENSORCORE_C_ARRAY_H

//===- Call.cpp - What host functions call --------------------------------===//

#include "tensorcore/Runtime/Call.h"

#include <algorithm>

using namespace mlir::tensorcore;
using namespace mlir::tensorcore::runtime;

/// What TMA and the kernels' vector accesses need.
static constexpr uintptr_t kArgumentAlignment = 16;

std::string runtime::getTypeName(TcElementType type) {
  std::string bits = std::to_string(type.bits);
  if (type.lanes != 1)
    return "a vector type";
  switch (type.code) {
  case TC_INT:
    return "i" + bits;
  case TC_UINT:
    return "u" + bits;
  case TC_FLOAT:
    return "f" + bits;
  case TC_BFLOAT:
    return "bf" + bits;
  default:
    return "the " + bits + "-bit DLPack type " + std::to_string(type.code);
  }
}

static std::string formatList(const int64_t *values, int64_t count) {
  std::string text;
  for (int64_t i = 0; i < count; ++i)
    text += (i ? ", " : "") + std::to_string(values[i]);
  return "[" + text + "]";
}

/// What is wrong with `array`, or nothing.
static std::string compare(const TcArray &array, const ArgumentSpec &spec) {
  const auto *shape = reinterpret_cast<const int64_t *>(&spec + 1);
  const int64_t *strides = shape + spec.rank;
  TcElementType type{uint8_t(spec.typeCode), uint8_t(spec.typeBits), 1};
  if (array.type.code != type.code || array.type.bits != type.bits ||
      array.type.lanes != 1)
    return "holds " + getTypeName(array.type) + ", but the function takes " +
           getTypeName(type);
  if (array.rank != spec.rank ||
      !std::equal(shape, shape + spec.rank, array.shape))
    return "has shape " + formatList(array.shape, array.rank) +
           ", but the function takes " + formatList(shape, spec.rank);
  int64_t dense = 1;
  for (int64_t dim = spec.rank - 1; dim >= 0; dense *= shape[dim--]) {
    int64_t stride = array.strides ? array.strides[dim] : dense;
    if (shape[dim] > 1 && stride != strides[dim])
      return (array.strides
                  ? "has strides " + formatList(array.strides, spec.rank)
                  : "is contiguous") +
             ", but the function takes strides " +
             formatList(strides, spec.rank);
  }
  if (!array.data)
    return "is null";
  if ((uintptr_t(array.data) + array.byteOffset) % kArgumentAlignment != 0)
    return "does not start on a 16-byte boundary";
  return {};
}

static uintptr_t getSpan(const ArgumentSpec &spec) {
  const auto *shape = reinterpret_cast<const int64_t *>(&spec + 1);
  int64_t last = 0;
  for (int64_t dim = 0; dim < spec.rank; ++dim)
    last += (shape[dim] - 1) * shape[spec.rank + dim];
  return (last + 1) * spec.typeBits / 8;
}

void runtime::tcrtExpectArguments(Call *call, int64_t count) {
  if (call->argumentCount != size_t(count))
    call->status = Status("the function takes " + std::to_string(count) +
                          " arrays, results included, but got " +
                          std::to_string(call->argumentCount));
  call->extents.reserve(count);
}

void *runtime::tcrtBindArgument(Call *call, int64_t index,
                                const ArgumentSpec *spec) {
  if (call->status.failed())
    return nullptr;
  const TcArray &array = call->arguments[index];
  std::string fault = compare(array, *spec);
  uintptr_t begin = uintptr_t(array.data) + array.byteOffset;
  Call::Extent mine{begin, begin + getSpan(*spec), spec->written != 0};
  for (size_t i = 0; fault.empty() && i < call->extents.size(); ++i) {
    const Call::Extent &other = call->extents[i];
    if ((mine.written || other.written) && mine.begin < other.end &&
        other.begin < mine.end)
      fault = "overlaps argument " + std::to_string(i) +
              ", and one of them is written";
  }
  if (!fault.empty()) {
    call->status = Status("argument " + std::to_string(index) + " " + fault);
    return nullptr;
  }
  call->extents.push_back(mine);
  return static_cast<char *>(array.data) + array.byteOffset;
}

void runtime::tcrtEncodeTensorMap(Call *call, TensorMap *map, void *base,
                                  int32_t elementBytes, int32_t swizzle,
                                  int32_t rank, const int64_t *sizes,
                                  const int64_t *strides, const int64_t *box) {
  if (call->status.failed())
    return;
  TensorMapSpec spec{base, elementBytes, rank, {}, {}, {}, swizzle};
  std::copy_n(sizes, rank, spec.sizes.begin());
  std::copy_n(strides, rank - 1, spec.strides.begin());
  std::copy_n(box, rank, spec.box.begin());
  call->status = call->device.encodeTensorMap(spec, *map);
}

void runtime::tcrtLaunch(Call *call, const KernelInfo *kernel,
                         int64_t maxBlocks, void **parameters) {
  if (!call->status.failed())
    call->status =
        call->module.launch(*kernel, maxBlocks, parameters, call->stream);
}

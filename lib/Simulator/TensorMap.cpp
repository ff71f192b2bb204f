//===- TensorMap.cpp - The simulator's tensor maps ------------------------===//

#include "TensorMap.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <cstring>

using namespace mlir::tensorcore;
using runtime::TensorMapSpec;

namespace {
struct PackedTensorMap {
  static constexpr uint64_t kTag = 0x70616d726f736e74;

  uint64_t tag;
  TensorMapSpec spec;
};
} // namespace

static_assert(sizeof(PackedTensorMap) <= sizeof(runtime::TensorMap));

/// Returns the rule that the map breaks, or an empty string.
static std::string findBrokenRule(const TensorMapSpec &spec) {
  using llvm::formatv;
  if (spec.rank < 1 || spec.rank > TensorMapSpec::kMaxRank)
    return formatv("rank {0} is not from 1 to 5", spec.rank);
  if (!llvm::is_contained({1, 2, 4, 8}, spec.elementBytes))
    return formatv("no element type has {0} bytes", spec.elementBytes);
  if (!llvm::is_contained({16, 32, 64, 128}, spec.swizzle))
    return formatv("there is no swizzle of {0} bytes", spec.swizzle);
  if (!spec.base || reinterpret_cast<uintptr_t>(spec.base) % 16)
    return "the base is null or not a multiple of 16 bytes";
  for (int dim = 0; dim < spec.rank; ++dim) {
    if (spec.sizes[dim] < 1 || spec.sizes[dim] > uint64_t{1} << 32)
      return formatv("size {0} of dimension {1} is not from 1 to 2^32",
                     spec.sizes[dim], dim);
    if (spec.box[dim] < 1 || spec.box[dim] > 256)
      return formatv("box side {0} of dimension {1} is not from 1 to 256",
                     spec.box[dim], dim);
    if (dim > 0 && (spec.strides[dim - 1] % 16 || spec.strides[dim - 1] >> 40))
      return formatv("stride {0} of dimension {1} is not a multiple of 16 "
                     "bytes below 2^40",
                     spec.strides[dim - 1], dim);
  }
  int rowBytes = static_cast<int>(spec.box[0]) * spec.elementBytes;
  if (rowBytes % 16)
    return formatv("the box's rows of {0} bytes are not a multiple of 16",
                   rowBytes);
  if (spec.swizzle != 16 && rowBytes > spec.swizzle)
    return formatv("the box's rows of {0} bytes are wider than the swizzle of "
                   "{1}",
                   rowBytes, spec.swizzle);
  return "";
}

runtime::Status sim::packTensorMap(const TensorMapSpec &spec,
                                   runtime::TensorMap &map) {
  if (std::string rule = findBrokenRule(spec); !rule.empty())
    return runtime::Status("invalid tensor map: " + rule);
  PackedTensorMap packed{PackedTensorMap::kTag, spec};
  map = {};
  std::memcpy(map.bytes.data(), &packed, sizeof(packed));
  return {};
}

std::optional<TensorMapSpec> sim::unpackTensorMap(const void *map) {
  PackedTensorMap packed;
  std::memcpy(&packed, map, sizeof(packed));
  if (packed.tag != PackedTensorMap::kTag)
    return std::nullopt;
  return packed.spec;
}

//===- TensorMap.cpp - The simulator's tensor maps ------------------------===//

#include "Simulator/TensorMap.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <cstring>

using namespace mlir::tensorcore;
using runtime::TensorMapSpec;

namespace {
struct PackedTensorMap {
  static constexpr uint64_t kTag = 0x70616d726f736e74;

  uint64_t tag;
  void *base;
  std::array<uint64_t, TensorMapSpec::kMaxRank> sizes;
  std::array<uint64_t, TensorMapSpec::kMaxRank - 1> strides;
  std::array<uint16_t, TensorMapSpec::kMaxRank> box;
  std::array<std::array<int16_t, 3>, TensorMapSpec::kMaxRank - 2> walks;
  uint8_t elementBytes, rank, swizzle, im2col, roundsToTF32;
};
} // namespace

static_assert(sizeof(PackedTensorMap) <= sizeof(runtime::TensorMap));

static std::string findBrokenIm2colRule(const TensorMapSpec &spec) {
  using llvm::formatv;
  if (spec.rank < 3)
    return formatv("rank {0} is too low for im2col", spec.rank);
  int reach = spec.rank == 3 ? 32768 : spec.rank == 4 ? 128 : 16;
  for (int dim = 1; dim < spec.rank - 1; ++dim) {
    auto [lower, upper, stride] = spec.walks[dim - 1];
    for (int corner : {lower, upper})
      if (corner < -reach || corner >= reach)
        return formatv("corner {0} of dimension {1} is not from {2} to {3}",
                       corner, dim, -reach, reach - 1);
    if (static_cast<int64_t>(spec.sizes[dim]) + upper <= lower)
      return formatv("the corners leave nothing of dimension {0}", dim);
    if (stride < 1 || stride > 8)
      return formatv("traversal stride {0} of dimension {1} is not from 1 to 8",
                     stride, dim);
  }
  return "";
}

/// Returns the rule that the map breaks, or an empty string.
static std::string findBrokenRule(const TensorMapSpec &spec) {
  using llvm::formatv;
  if (spec.rank < 1 || spec.rank > TensorMapSpec::kMaxRank)
    return formatv("rank {0} is not from 1 to 5", spec.rank);
  if (!llvm::is_contained({1, 2, 4, 8}, spec.elementBytes))
    return formatv("no element type has {0} bytes", spec.elementBytes);
  if (spec.roundsToTF32 && spec.elementBytes != 4)
    return "TF32 has 4 bytes";
  if (!llvm::is_contained({16, 32, 64, 128}, spec.swizzle))
    return formatv("there is no swizzle of {0} bytes", spec.swizzle);
  if (!spec.base || reinterpret_cast<uintptr_t>(spec.base) % 16)
    return "the base is null or not a multiple of 16 bytes";
  for (int dim = 0; dim < spec.rank; ++dim) {
    if (spec.sizes[dim] < 1 || spec.sizes[dim] > uint64_t{1} << 32)
      return formatv("size {0} of dimension {1} is not from 1 to 2^32",
                     spec.sizes[dim], dim);
    uint32_t longest = spec.im2col && dim == 1 ? 1024 : 256;
    if (spec.box[dim] < 1 || spec.box[dim] > longest)
      return formatv("box side {0} of dimension {1} is not from 1 to {2}",
                     spec.box[dim], dim, longest);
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
  return spec.im2col ? findBrokenIm2colRule(spec) : "";
}

runtime::Status sim::packTensorMap(const TensorMapSpec &spec,
                                   runtime::TensorMap &map) {
  if (std::string rule = findBrokenRule(spec); !rule.empty())
    return runtime::Status("invalid tensor map: " + rule);
  PackedTensorMap packed{PackedTensorMap::kTag,
                         spec.base,
                         spec.sizes,
                         spec.strides,
                         {},
                         {},
                         uint8_t(spec.elementBytes),
                         uint8_t(spec.rank),
                         uint8_t(spec.swizzle),
                         spec.im2col,
                         spec.roundsToTF32};
  llvm::copy(spec.box, packed.box.begin());
  for (auto [to, walk] : llvm::zip_equal(packed.walks, spec.walks))
    to = {int16_t(walk.lower), int16_t(walk.upper), int16_t(walk.stride)};
  map = {};
  std::memcpy(map.bytes.data(), &packed, sizeof(packed));
  return {};
}

std::optional<TensorMapSpec> sim::unpackTensorMap(const void *map) {
  PackedTensorMap packed;
  std::memcpy(&packed, map, sizeof(packed));
  if (packed.tag != PackedTensorMap::kTag)
    return std::nullopt;
  TensorMapSpec spec{packed.base,    packed.elementBytes, packed.rank,
                     packed.sizes,   packed.strides,      {},
                     packed.swizzle, packed.im2col != 0};
  spec.roundsToTF32 = packed.roundsToTF32;
  llvm::copy(packed.box, spec.box.begin());
  for (auto [to, walk] : llvm::zip_equal(spec.walks, packed.walks))
    to = {walk[0], walk[1], walk[2]};
  return spec;
}

//===- Arguments.cpp - Checks arguments against the signature -------------===//

#include "Runtime/CallState.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

using namespace mlir::tensorcore;
using namespace mlir::tensorcore::runtime;
using std::to_string;

std::string runtime::getTypeName(TcElementType type) {
  std::string bits = to_string(type.bits);
  if (type.lanes != 1)
    return "a vector type";
  switch (type.code) {
  case TC_INT:
    return "i" + bits;
  case TC_UINT:
    return "ui" + bits;
  case TC_FLOAT:
    return "f" + bits;
  case TC_BFLOAT:
    return "bf" + bits;
  case TC_COMPLEX:
    return "complex<f" + to_string(type.bits / 2) + ">";
  case TC_BOOL:
    return "i1";
  case TC_FLOAT8_E4M3:
    return "f8E4M3FN";
  case TC_FLOAT8_E5M2:
    return "f8E5M2";
  default:
    return "the " + bits + "-bit DLPack type " + to_string(type.code);
  }
}

std::string runtime::formatList(const int64_t *values, int64_t count) {
  std::string text;
  for (int64_t i = 0; i < count; ++i)
    text += (i ? ", " : "") +
            (values[i] == TC_DYNAMIC ? "?" : to_string(values[i]));
  return "[" + text + "]";
}

std::optional<int64_t> runtime::countElements(const int64_t *sizes,
                                              int64_t rank) {
  int64_t product = 1;
  for (int64_t dim = 0; dim < rank; ++dim)
    if (sizes[dim] < 0 ||
        __builtin_mul_overflow(product, std::max<int64_t>(sizes[dim], 1),
                               &product) ||
        product >= kMaxElements)
      return std::nullopt;
  return std::count(sizes, sizes + rank, 0) ? 0 : product;
}

static const DimSpec *getDims(const ArraySpec &spec) {
  return reinterpret_cast<const DimSpec *>(&spec + 1);
}

static std::vector<int64_t> collect(const ArraySpec &spec,
                                    int64_t DimSpec::*field) {
  std::vector<int64_t> values(spec.rank);
  for (int64_t dim = 0; dim < spec.rank; ++dim)
    values[dim] = getDims(spec)[dim].*field;
  return values;
}

static std::string formatSpec(const ArraySpec &spec, int64_t DimSpec::*field) {
  return formatList(collect(spec, field).data(), spec.rank);
}

static Status checkElementType(const TcArray &array, int64_t code,
                               int64_t bits) {
  if (array.type.code == code && array.type.bits == bits &&
      array.type.lanes == 1)
    return {};
  return Status("holds " + getTypeName(array.type) +
                ", but the function takes " +
                getTypeName({uint8_t(code), uint8_t(bits), 1}));
}

static Status checkShape(const TcArray &array, const ArraySpec &spec) {
  if (array.rank < 0 || (array.rank > 0 && !array.shape))
    return Status("has no shape");
  auto has = [&] { return "has shape " + formatList(array.shape, array.rank); };
  const DimSpec *dims = getDims(spec);
  if (!std::equal(dims, dims + spec.rank, array.shape, array.shape + array.rank,
                  [](DimSpec dim, int64_t size) {
                    return dim.size == TC_DYNAMIC || dim.size == size;
                  }))
    return Status(has() + ", but the function takes " +
                  formatSpec(spec, &DimSpec::size));
  if (!countElements(array.shape, array.rank))
    return Status(has() + ", which is negative or has 2^40 elements or more");
  for (int64_t dim = 0; dim < spec.rank; ++dim)
    if (array.shape[dim] < dims[dim].min || array.shape[dim] > dims[dim].max)
      return Status(has() + ", but dimension " + to_string(dim) +
                    " is declared to be from " + to_string(dims[dim].min) +
                    " to " + to_string(dims[dim].max));
  return {};
}

/// Checks the strides, and writes the values that kernels receive. An empty
/// array or a dimension of size 1 may have any stride, which is replaced if
/// kernels expect another.
static Status readStrides(const TcArray &array, const ArraySpec &spec,
                          bool empty, int64_t *strides) {
  auto has = [&] {
    return array.strides ? "has strides " + formatList(array.strides, spec.rank)
                         : "is contiguous";
  };
  int64_t dense = 1, span = 0;
  for (int64_t dim = spec.rank - 1; dim >= 0; dense *= array.shape[dim--]) {
    int64_t given = array.strides ? array.strides[dim] : dense;
    int64_t wanted = getDims(spec)[dim].stride;
    if (wanted == TC_DYNAMIC && spec.contiguous)
      wanted = dense;
    bool sane = given > -kMaxElements && given < kMaxElements;
    strides[dim] = wanted != TC_DYNAMIC ? wanted : sane ? given : 0;
    if (empty || array.shape[dim] == 1)
      continue;
    if (wanted != TC_DYNAMIC && given != wanted)
      return Status(has() + ", but the function takes " +
                    (spec.contiguous
                         ? "a contiguous array"
                         : "strides " + formatSpec(spec, &DimSpec::stride)));
    int64_t reach = 0;
    if (!sane ||
        __builtin_mul_overflow(array.shape[dim] - 1, std::abs(given), &reach) ||
        reach >= kMaxElements - span)
      return Status(has() + ", and spans 2^40 elements or more");
    span += reach;
  }
  return {};
}

static Status checkOverlap(Call &call, const Binding &mine) {
  Footprint footprint = mine.getFootprint();
  if (mine.written && footprint.overlapsItself())
    return Status("is written, but its strides " +
                  formatList(footprint.strides, footprint.rank) +
                  " make it overlap itself");
  // A model has hundreds of arguments, and few pairs need the exact test.
  auto [lowest, highest] = footprint.getEnds();
  Span own{lowest, highest, size_t(&mine - call.bindings.data())};
  size_t first = SIZE_MAX;
  auto compare = [&](const std::vector<Span> &spans) {
    for (const Span &other : spans)
      if (std::max(own.lowest, other.lowest) <=
              std::min(own.highest, other.highest) &&
          footprint.overlaps(call.bindings[other.argument].getFootprint()))
        first = std::min(first, other.argument);
  };
  compare(call.writtenSpans);
  if (mine.written)
    compare(call.readSpans);
  if (first != SIZE_MAX)
    return Status("overlaps argument " + to_string(first) +
                  ", and one of them is written");
  (mine.written ? call.writtenSpans : call.readSpans).push_back(own);
  return {};
}

static Status bindArray(Call &call, const TcArray &array, const ArraySpec &spec,
                        Binding &binding) {
  TENSORCORE_TRY(checkElementType(array, spec.typeCode, spec.typeBits));
  TENSORCORE_TRY(checkShape(array, spec));
  binding.empty = std::count(array.shape, array.shape + array.rank, 0) > 0;
  binding.written = spec.written;
  binding.elementBytes = spec.typeBits / 8;
  binding.rank = spec.rank;
  binding.layout = std::pmr::polymorphic_allocator<int64_t>(&call.layouts)
                       .allocate(2 * spec.rank);
  int64_t *strides = std::copy_n(array.shape, spec.rank, binding.layout);
  TENSORCORE_TRY(readStrides(array, spec, binding.empty, strides));
  if (!call.query && array.deviceType != TC_DEVICE_CUDA)
    return Status("is not on a CUDA GPU");
  if (binding.empty)
    return {};
  if (!array.data && !call.query)
    return Status("is null");
  if ((uintptr_t(array.data) + array.byteOffset) % binding.elementBytes != 0)
    return Status("is not aligned to its elements of " +
                  to_string(binding.elementBytes) + " bytes");
  if (!array.data)
    return {};
  binding.data = static_cast<char *>(array.data) + array.byteOffset;
  return checkOverlap(call, binding);
}

static Status bindScalar(const TcArray &array, int64_t code, int64_t bits,
                         void *value) {
  if (array.deviceType != TC_DEVICE_CPU || array.rank != 0)
    return Status("must be a scalar, on the CPU");
  TENSORCORE_TRY(checkElementType(array, code, bits));
  if (!array.data)
    return Status("is null");
  std::memcpy(value, static_cast<char *>(array.data) + array.byteOffset,
              bits / 8);
  return {};
}

static void blameArgument(Call &call, int64_t index, const Status &status) {
  if (status.failed())
    call.status =
        Status("argument " + to_string(index) + " " + status.getMessage());
}

void runtime::tcrtExpectArguments(Call *call, int64_t count) {
  if (call->argumentCount + call->omittedCount != size_t(count))
    call->status = Status("the function takes " + to_string(count) +
                          " arguments, results included, but got " +
                          to_string(call->argumentCount));
  call->bindings.resize(count);
}

void *runtime::tcrtBindArray(Call *call, int64_t index, const ArraySpec *spec,
                             int64_t *layout) {
  Binding &binding = call->bindings[index];
  bool given = size_t(index) < call->argumentCount;
  if (!call->status.failed() && !call->target) {
    // An omitted result takes its type and shape from the signature.
    std::vector<int64_t> shape;
    if (!given)
      shape = collect(*spec, &DimSpec::size);
    TcElementType type{uint8_t(spec->typeCode), uint8_t(spec->typeBits), 1};
    TcArray wanted{nullptr, TC_DEVICE_CUDA, 0,       int32_t(spec->rank),
                   type,    shape.data(),   nullptr, 0};
    blameArgument(*call, index,
                  bindArray(*call, given ? call->arguments[index] : wanted,
                            *spec, binding));
  }
  if (call->status.failed()) {
    std::fill_n(layout, 2 * spec->rank, 0);
    return nullptr;
  }
  std::copy_n(binding.layout, 2 * spec->rank, layout);
  if (binding.data || binding.empty)
    return binding.data;
  return static_cast<char *>(getPlaceholder(FirstArgument + index)) +
         (given ? call->arguments[index].byteOffset : 0);
}

void runtime::tcrtBindScalar(Call *call, int64_t index, int64_t typeCode,
                             int64_t typeBits, void *value) {
  std::memset(value, 0, typeBits / 8);
  if (!call->status.failed())
    blameArgument(
        *call, index,
        bindScalar(call->arguments[index], typeCode, typeBits, value));
}

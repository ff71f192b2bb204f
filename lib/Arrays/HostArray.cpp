//===- HostArray.cpp - Arrays in the host's memory ------------------------===//

#include "Arrays/HostArray.h"
#include "Runtime/Call.h"
#include "Runtime/Strides.h"
#include "llvm/Support/Parallel.h"
#include <cmath>
#include <cstring>
#include <unistd.h>

using namespace mlir;
using namespace mlir::tensorcore;

void ArrayLayout::completeStrides(int64_t unit) {
  runtime::completeStrides(int64_t(shape.size()), shape.data(), strides.data(),
                           unit);
}

int64_t ArrayLayout::getElementCount() const { return llvm::product_of(shape); }

std::pair<int64_t, int64_t> ArrayLayout::getSpan() const {
  if (getElementCount() == 0)
    return {0, 0};
  int64_t begin = 0, end = 1;
  for (auto [size, stride] : llvm::zip_equal(shape, strides))
    (stride < 0 ? begin : end) += (size - 1) * stride;
  return {begin, end};
}

int64_t ArrayLayout::getLeadBytes() const {
  int64_t needed = margin - (getSpan().first + skew) * getElementBytes();
  return skew * getElementBytes() +
         int64_t(llvm::alignTo(std::max<int64_t>(0, needed), 256));
}

int64_t ArrayLayout::getBufferBytes() const {
  return getLeadBytes() + getSpan().second * getElementBytes() + margin;
}

std::string ArrayLayout::format() const {
  std::string text;
  for (int64_t size : shape)
    text += std::to_string(size) + "x";
  return text + runtime::getTypeName(type);
}

TcArray ArrayLayout::describe(void *buffer, int32_t deviceType,
                              int32_t deviceId) const {
  return {buffer, deviceType,   deviceId,       int32_t(shape.size()),
          type,   shape.data(), strides.data(), uint64_t(getLeadBytes())};
}

void ArrayLayout::walk(int64_t begin, int64_t end, bool columnMajor,
                       function_ref<void(int64_t)> visit) const {
  if (begin == end)
    return;
  struct Counter {
    int64_t size, stride, index;
  };
  // The fastest dimension comes first.
  SmallVector<Counter> counters;
  int64_t offset = 0, rest = begin;
  for (size_t i = 0, rank = shape.size(); i < rank; ++i) {
    size_t dimension = columnMajor ? i : rank - 1 - i;
    int64_t size = shape[dimension];
    counters.push_back({size, strides[dimension], rest % size});
    offset += counters.back().index * counters.back().stride;
    rest /= size;
  }
  for (int64_t element = begin; element < end; ++element) {
    visit(offset);
    for (Counter &counter : counters) {
      offset += counter.stride;
      if (++counter.index < counter.size)
        break;
      offset -= counter.size * counter.stride;
      counter.index = 0;
    }
  }
}

int64_t tensorcore::getHostMemoryBytes() {
  int64_t pages = sysconf(_SC_PHYS_PAGES);
  return pages > 0 ? pages * sysconf(_SC_PAGESIZE) : INT64_MAX;
}

uint64_t tensorcore::getRandomBits(uint64_t seed, uint64_t index) {
  uint64_t bits = seed + (index + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

llvm::Expected<HostArray> HostArray::create(const ArrayLayout &layout) {
  int64_t bytes = layout.getBufferBytes();
  auto buffer = llvm::WritableMemoryBuffer::getNewUninitMemBuffer(bytes);
  if (!buffer)
    return llvm::createStringError("out of memory on the host, for the " +
                                   Twine(bytes) + " bytes of a " +
                                   layout.format() + " array");
  std::memset(buffer->getBufferStart(), 0xff, bytes);
  return HostArray(layout, std::move(buffer));
}

HostArray HostArray::getParts() const {
  ArrayLayout parts = layout;
  if (layout.type.code == TC_COMPLEX) {
    parts.type = {TC_FLOAT, uint8_t(layout.type.bits / 2), 1};
    parts.skew *= 2;
    for (int64_t &stride : parts.strides)
      stride *= 2;
    parts.shape.push_back(2);
    parts.strides.push_back(1);
  }
  return {parts, buffer};
}

// Hosts of NVIDIA's GPUs are little-endian. Fixed sizes keep the copies inline.

uint64_t HostArray::getBits(int64_t offset) const {
  auto read = [&](auto bits) -> uint64_t {
    std::memcpy(&bits, getAddress(offset), sizeof(bits));
    return bits;
  };
  switch (layout.getElementBytes()) {
  case 1:
    return read(uint8_t());
  case 2:
    return read(uint16_t());
  case 4:
    return read(uint32_t());
  default:
    return read(uint64_t());
  }
}

void HostArray::setBits(int64_t offset, uint64_t bits) {
  int64_t bytes = layout.getElementBytes();
  std::memcpy(first + offset * bytes, &bits, bytes);
}

bool HostArray::isUnwritten(int64_t offset) const {
  return getBits(offset) == llvm::maskTrailingOnes<uint64_t>(layout.type.bits);
}

double HostArray::get(int64_t offset) const {
  uint64_t bits = getBits(offset);
  if (format)
    return format->decode(bits);
  return layout.type.code == TC_UINT
             ? double(bits)
             : double(llvm::SignExtend64(bits, layout.type.bits));
}

void HostArray::set(int64_t offset, double value) {
  setBits(offset, format ? format->encode(value) : int64_t(value));
}

std::pair<int64_t, int64_t> HostArray::getIntegerRange() const {
  if (layout.type.code == TC_BOOL)
    return {0, 1};
  if (layout.type.code == TC_UINT)
    return {0, std::min<uint64_t>(INT64_MAX, llvm::maxUIntN(layout.type.bits))};
  return {llvm::minIntN(layout.type.bits), llvm::maxIntN(layout.type.bits)};
}

void HostArray::fillRandom(uint64_t seed, uint64_t stream) {
  if (layout.type.code == TC_COMPLEX)
    return getParts().fillRandom(seed, stream);
  constexpr int64_t kChunk = 1 << 16;
  uint64_t key = getRandomBits(seed, stream);
  int64_t count = layout.getElementCount();
  // A scalar may be a size or a divisor, so it is small and positive.
  auto [low, high] = layout.scalar ? std::pair(1, 8) : std::pair(-100, 100);
  if (layout.type.code == TC_BOOL)
    std::tie(low, high) = std::pair(0, 1);
  // A value depends only on its offset, so elements that alias each other
  // agree.
  auto draw = [&, low = low, high = high](int64_t offset) {
    uint64_t bits = getRandomBits(key, offset);
    if (!format)
      return setBits(offset, low + bits % (high - low + 1));
    // The Box-Muller transform gives a normal distribution.
    float radius = std::sqrt(-2 * std::log(float((bits >> 32) + 1) * 0x1p-32F));
    float turns = float(uint32_t(bits)) * 0x1p-32F;
    set(offset, radius * std::cos(float(2 * llvm::numbers::pi) * turns));
  };
  llvm::parallelFor(0, llvm::divideCeil(count, kChunk), [&](int64_t chunk) {
    layout.walk(chunk * kChunk, std::min(count, (chunk + 1) * kChunk),
                /*columnMajor=*/false, draw);
  });
}

//===- HostArray.cpp - An argument in the host's memory -------------------===//

#include "tensorcore/Check/HostArray.h"

#include "llvm/Support/Endian.h"
#include "llvm/Support/Parallel.h"

#include <cmath>

using namespace mlir;
using namespace mlir::tensorcore;

static constexpr int kDoubleFractionBits = 52;
static constexpr int kDoubleBias = 1023;

static double getPowerOfTwo(int exponent) {
  return llvm::bit_cast<double>(uint64_t(exponent + kDoubleBias)
                                << kDoubleFractionBits);
}

/// The exponent that `value` has in `format`, where subnormals share the least.
static int getExponentIn(const FloatFormat &format, double value) {
  int biased = llvm::bit_cast<uint64_t>(std::abs(value)) >> kDoubleFractionBits;
  return std::clamp(biased - kDoubleBias, 1 - format.maxExponent,
                    format.maxExponent);
}

static uint32_t getInfinityBits(const FloatFormat &format) {
  return uint32_t(2 * format.maxExponent + 1) << format.fractionBits;
}

const FloatFormat &FloatFormat::get(TcElementType type) {
  static constexpr FloatFormat kF16{"f16", 2, 10, 15}, kBF16{"bf16", 2, 7, 127},
      kF32{"f32", 4, 23, 127};
  if (type.code == TC_BFLOAT)
    return kBF16;
  return type.bits == 16 ? kF16 : kF32;
}

uint32_t FloatFormat::encode(double value) const {
  uint32_t sign = uint32_t(std::signbit(value)) << (8 * bytes - 1);
  if (std::isnan(value))
    return getInfinityBits(*this) | 1U << (fractionBits - 1);
  if (std::abs(value) >= getOverflowThreshold())
    return sign | getInfinityBits(*this);
  // Adding a number whose ulp is the format's makes the CPU round, and leaves
  // the significand in the low bits. A carry out of it raises the exponent.
  int exponent = getExponentIn(*this, value);
  double shifter = getPowerOfTwo(exponent + kDoubleFractionBits - fractionBits);
  uint32_t significand = llvm::bit_cast<uint64_t>(std::abs(value) + shifter);
  return sign | (((exponent + maxExponent - 1) << fractionBits) + significand);
}

double FloatFormat::decode(uint32_t bits) const {
  uint32_t sign = 1U << (8 * bytes - 1), magnitude = bits & (sign - 1);
  if (magnitude > getInfinityBits(*this))
    return NAN;
  int biased = std::max<int>(magnitude >> fractionBits, 1);
  double value = magnitude == getInfinityBits(*this)
                     ? HUGE_VAL
                     : (magnitude - ((biased - 1) << fractionBits)) *
                           getPowerOfTwo(biased - maxExponent - fractionBits);
  return bits & sign ? -value : value;
}

double FloatFormat::getHalfUlp(double value) const {
  return getPowerOfTwo(getExponentIn(*this, value) - fractionBits - 1);
}

double FloatFormat::getOverflowThreshold() const {
  return getPowerOfTwo(maxExponent + 1) - getHalfUlp(HUGE_VAL);
}

int64_t tensorcore::getSpanBytes(const Argument &argument) {
  int64_t span = 1;
  for (auto [size, stride] : llvm::zip_equal(argument.shape, argument.strides))
    span += (size - 1) * stride;
  return span * FloatFormat::get(argument.type).bytes;
}

std::string tensorcore::formatArrayType(const Argument &argument) {
  std::string text;
  for (int64_t size : argument.shape)
    text += std::to_string(size) + "x";
  return text + FloatFormat::get(argument.type).name.str();
}

uint64_t tensorcore::getRandomBits(uint64_t seed, uint64_t position) {
  uint64_t bits = seed + (position + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

llvm::Expected<HostArray> HostArray::create(const Argument &argument) {
  int64_t bytes = getSpanBytes(argument);
  auto buffer = llvm::WritableMemoryBuffer::getNewUninitMemBuffer(bytes);
  if (!buffer)
    return llvm::createStringError("out of memory on the host, for the " +
                                   Twine(bytes) + " bytes of a " +
                                   formatArrayType(argument) + " array");
  std::memset(buffer->getBufferStart(), 0xff, bytes);
  return HostArray(argument, std::move(buffer));
}

int64_t HostArray::getElementCount() const {
  return ShapedType::getNumElements(argument.shape);
}

uint32_t HostArray::getBits(int64_t offset) const {
  using namespace llvm::support::endian;
  const char *address = getAddress(offset);
  return format->bytes == 2 ? read16le(address) : read32le(address);
}

bool HostArray::isUnwritten(int64_t offset) const {
  return getBits(offset) == llvm::maskTrailingOnes<uint32_t>(8 * format->bytes);
}

void HostArray::set(int64_t offset, double value) {
  char *address = buffer->getBufferStart() + offset * format->bytes;
  if (format->bytes == 2)
    llvm::support::endian::write16le(address, format->encode(value));
  else
    llvm::support::endian::write32le(address, format->encode(value));
}

void HostArray::walk(int64_t begin, int64_t end, bool columnMajor,
                     function_ref<void(int64_t)> visit) const {
  struct Counter {
    int64_t size, stride, index;
  };
  // The fastest dimension comes first.
  SmallVector<Counter> counters;
  int64_t offset = 0, rest = begin;
  for (size_t i = 0, rank = argument.shape.size(); i < rank; ++i) {
    size_t dimension = columnMajor ? i : rank - 1 - i;
    int64_t size = argument.shape[dimension];
    counters.push_back({size, argument.strides[dimension], rest % size});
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

void HostArray::fillRandom(uint64_t seed, uint64_t stream) {
  constexpr int64_t kChunk = 1 << 16;
  uint64_t key = getRandomBits(seed, stream);
  int64_t count = getElementCount();
  // Box and Muller's transform. It depends on the offset alone, so elements
  // that share a place agree on their value.
  auto draw = [&](int64_t offset) {
    uint64_t bits = getRandomBits(key, offset);
    float radius = std::sqrt(-2 * std::log(float((bits >> 32) + 1) * 0x1p-32F));
    float turns = float(uint32_t(bits)) * 0x1p-32F;
    set(offset, radius * std::cos(float(2 * llvm::numbers::pi) * turns));
  };
  llvm::parallelFor(0, llvm::divideCeil(count, kChunk), [&](int64_t chunk) {
    walk(chunk * kChunk, std::min(count, (chunk + 1) * kChunk),
         /*columnMajor=*/false, draw);
  });
}

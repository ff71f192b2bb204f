//===- HostArray.h - An argument in the host's memory ---------------------===//

#ifndef TENSORCORE_CHECK_HOSTARRAY_H
#define TENSORCORE_CHECK_HOSTARRAY_H

#include "tensorcore/Engine/Program.h"

namespace mlir::tensorcore {

/// An IEEE-style format of at most 32 bits. APFloat is too slow for whole
/// arrays.
struct FloatFormat {
  llvm::StringLiteral name;
  int bytes;
  int fractionBits;
  int maxExponent;

  static const FloatFormat &get(TcElementType type);

  /// Rounds to nearest even.
  uint32_t encode(double value) const;
  double decode(uint32_t bits) const;

  /// Half the distance between the format's values around `value`.
  double getHalfUlp(double value) const;
  /// The least magnitude that rounds to infinity.
  double getOverflowThreshold() const;
};

/// The bytes from an argument's first element to the end of its last.
int64_t getSpanBytes(const Argument &argument);

/// As MLIR spells it: "512x64xf16".
std::string formatArrayType(const Argument &argument);

/// Elements are addressed by their offset, which follows from the strides.
class HostArray {
public:
  /// Every bit starts set, in the gaps between rows too. That is a NaN which a
  /// GPU's arithmetic never yields, so it marks what nothing has written.
  static llvm::Expected<HostArray> create(const Argument &argument);

  const Argument &getArgument() const { return argument; }
  const FloatFormat &getFormat() const { return *format; }
  MutableArrayRef<char> getBytes() { return buffer->getBuffer(); }
  ArrayRef<char> getBytes() const { return buffer->getBuffer(); }
  int64_t getSpan() const { return getBytes().size() / format->bytes; }
  int64_t getElementCount() const;

  const char *getAddress(int64_t offset) const {
    return buffer->getBufferStart() + offset * format->bytes;
  }
  uint32_t getBits(int64_t offset) const;
  bool isUnwritten(int64_t offset) const;
  double get(int64_t offset) const { return format->decode(getBits(offset)); }
  void set(int64_t offset, double value);

  /// Visits the offsets of elements `begin` to `end`, as counted in row-major
  /// order or in column-major order.
  void walk(int64_t begin, int64_t end, bool columnMajor,
            function_ref<void(int64_t offset)> visit) const;

  /// Draws from the standard normal distribution. Each `stream` of a seed is
  /// independent, and the number of threads has no effect.
  void fillRandom(uint64_t seed, uint64_t stream);

private:
  HostArray(const Argument &argument,
            std::unique_ptr<llvm::WritableMemoryBuffer> buffer)
      : argument(argument), format(&FloatFormat::get(argument.type)),
        buffer(std::move(buffer)) {}

  Argument argument;
  const FloatFormat *format;
  std::unique_ptr<llvm::WritableMemoryBuffer> buffer;
};

/// The random bits at `position` of the sequence `seed`, by SplitMix64.
uint64_t getRandomBits(uint64_t seed, uint64_t position);

} // namespace mlir::tensorcore

#endif // TENSORCORE_CHECK_HOSTARRAY_H

//===- HostArray.h - Arrays in the host's memory --------------------------===//

#ifndef TENSORCORE_ARRAYS_HOSTARRAY_H
#define TENSORCORE_ARRAYS_HOSTARRAY_H

#include "Support/FloatFormat.h"
#include "mlir/Support/LLVM.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"

namespace mlir::tensorcore {

/// An array of known sizes, and the buffer that contains it. Offsets count
/// elements from the first element, so negative strides give negative offsets.
struct ArrayLayout {
  TcElementType type;
  SmallVector<int64_t> shape, strides;
  /// The first element's distance from a 256-byte boundary, in elements.
  int64_t skew = 0;
  /// The minimum number of guard bytes on each side of the elements.
  int64_t margin = 0;
  /// Whether the array stands for a scalar argument, which stays on the CPU.
  bool scalar = false;

  /// Fills in the dynamic strides with `runtime::completeStrides`.
  void completeStrides(int64_t unit = 1);

  int64_t getElementBytes() const { return type.bits / 8; }
  int64_t getElementCount() const;
  /// The lowest offset of an element, and the one after the highest.
  std::pair<int64_t, int64_t> getSpan() const;
  /// The number of bytes in the buffer before the first element.
  int64_t getLeadBytes() const;
  int64_t getBufferBytes() const;
  /// The shape and type as MLIR spells them: "512x64xf16".
  std::string format() const;
  /// Returns a descriptor whose shape and strides point into this layout.
  TcArray describe(void *buffer, int32_t deviceType, int32_t deviceId) const;

  /// Visits the offsets of elements `begin` to `end`, as counted in row-major
  /// order or in column-major order.
  void walk(int64_t begin, int64_t end, bool columnMajor,
            function_ref<void(int64_t offset)> visit) const;
  void walk(function_ref<void(int64_t offset)> visit) const {
    walk(0, getElementCount(), /*columnMajor=*/false, visit);
  }
};

class HostArray {
public:
  /// Allocates an array with every bit set, in the gaps too. As a float, that
  /// pattern is a NaN that GPU arithmetic never produces, so it marks unwritten
  /// elements. As an integer it is -1, which is only a hint.
  static llvm::Expected<HostArray> create(const ArrayLayout &layout);

  HostArray(HostArray &&) = default;
  HostArray &operator=(HostArray &&) = default;

  const ArrayLayout &getLayout() const { return layout; }
  const FloatFormat *getFormat() const { return format; }
  MutableArrayRef<char> getBytes() { return buffer->getBuffer(); }
  ArrayRef<char> getBytes() const { return buffer->getBuffer(); }
  TcArray describe() const {
    return layout.describe(buffer->getBufferStart(), TC_DEVICE_CPU, 0);
  }

  /// Views complex numbers as floats, with a last dimension for their two
  /// parts. Any other array is viewed as it is. The functions below take only
  /// real elements.
  HostArray getParts() const;

  const char *getAddress(int64_t offset) const {
    return first + offset * layout.getElementBytes();
  }
  uint64_t getBits(int64_t offset) const;
  void setBits(int64_t offset, uint64_t bits);
  bool isUnwritten(int64_t offset) const;
  double get(int64_t offset) const;
  void set(int64_t offset, double value);
  /// The minimum and the maximum of the element type, which is an integer.
  std::pair<int64_t, int64_t> getIntegerRange() const;

  /// Fills floats from the standard normal distribution, and integers with
  /// small values. The streams of a seed are independent, and the number of
  /// threads has no effect.
  void fillRandom(uint64_t seed, uint64_t stream);

private:
  HostArray(const ArrayLayout &layout,
            std::shared_ptr<llvm::WritableMemoryBuffer> memory)
      : layout(layout), format(FloatFormat::get(layout.type)),
        buffer(std::move(memory)),
        first(buffer->getBufferStart() + layout.getLeadBytes()) {}

  ArrayLayout layout;
  const FloatFormat *format;
  std::shared_ptr<llvm::WritableMemoryBuffer> buffer;
  char *first;
};

/// The size of physical memory. Linux lets a process allocate more, and then
/// kills it when it uses the pages.
int64_t getHostMemoryBytes();

/// The random bits at `index` in the SplitMix64 sequence of `seed`.
uint64_t getRandomBits(uint64_t seed, uint64_t index);

} // namespace mlir::tensorcore

#endif // TENSORCORE_ARRAYS_HOSTARRAY_H

//===- HostArray.h - Arrays in the host's memory --------------------------===//

#ifndef TENSORCORE_ARRAYS_HOSTARRAY_H
#define TENSORCORE_ARRAYS_HOSTARRAY_H

#include "Arrays/FloatFormat.h"
#include "mlir/Support/LLVM.h"
#include "tensorcore-c/Array.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"

namespace mlir::tensorcore {

/// An array of known sizes, and the buffer around it. An offset counts elements
/// from the first, and is negative where a stride is.
struct ArrayLayout {
  TcElementType type;
  SmallVector<int64_t> shape, strides;
  /// The elements from a 256-byte boundary of the buffer to the first.
  int64_t skew = 0;
  /// The least bytes of the buffer on each side of the elements.
  int64_t margin = 0;
  /// Whether it stands for a scalar, which stays on the CPU.
  bool scalar = false;

  /// As `runtime::completeStrides`.
  void completeStrides(int64_t unit = 1);

  int64_t getElementBytes() const { return type.bits / 8; }
  int64_t getElementCount() const;
  /// The lowest offset of an element, and the one after the highest.
  std::pair<int64_t, int64_t> getSpan() const;
  /// The buffer's bytes before the first element, and in all.
  int64_t getLeadBytes() const;
  int64_t getBufferBytes() const;
  /// As MLIR spells it: "512x64xf16".
  std::string format() const;
  /// Points into this layout.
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
  /// Every bit starts set, in the gaps too. That is a NaN which a GPU's
  /// arithmetic never yields, so it marks what nothing has written. For
  /// integers it is -1, which is only a hint.
  static llvm::Expected<HostArray> create(const ArrayLayout &layout);

  const ArrayLayout &getLayout() const { return layout; }
  const FloatFormat *getFormat() const { return format; }
  MutableArrayRef<char> getBytes() { return buffer->getBuffer(); }
  ArrayRef<char> getBytes() const { return buffer->getBuffer(); }
  TcArray describe() const {
    return layout.describe(buffer->getBufferStart(), TC_DEVICE_CPU, 0);
  }

  const char *getAddress(int64_t offset) const {
    return first + offset * layout.getElementBytes();
  }
  uint64_t getBits(int64_t offset) const;
  void setBits(int64_t offset, uint64_t bits);
  bool isUnwritten(int64_t offset) const;
  double get(int64_t offset) const;
  void set(int64_t offset, double value);
  /// The least and the greatest value of an integer type.
  std::pair<int64_t, int64_t> getIntegerRange() const;

  /// Floats are standard normal, and integers small. Each `stream` of a seed is
  /// independent, and the number of threads has no effect.
  void fillRandom(uint64_t seed, uint64_t stream);

private:
  HostArray(const ArrayLayout &layout,
            std::unique_ptr<llvm::WritableMemoryBuffer> memory)
      : layout(layout), format(FloatFormat::get(layout.type)),
        buffer(std::move(memory)),
        first(buffer->getBufferStart() + layout.getLeadBytes()) {}

  ArrayLayout layout;
  const FloatFormat *format;
  std::unique_ptr<llvm::WritableMemoryBuffer> buffer;
  char *first;
};

/// Linux grants more memory than this, and kills the process that uses it.
int64_t getHostMemoryBytes();

/// The random bits at `position` of the sequence `seed`, by SplitMix64.
uint64_t getRandomBits(uint64_t seed, uint64_t position);

} // namespace mlir::tensorcore

#endif // TENSORCORE_ARRAYS_HOSTARRAY_H

//===- Alignment.h - Where the rows of a memref start ---------------------===//

#ifndef TENSORCORE_ANALYSIS_ALIGNMENT_H
#define TENSORCORE_ANALYSIS_ALIGNMENT_H

#include "Builder/Int.h"
#include "Hardware/Chip.h"

namespace mlir::tensorcore {

/// Repacking pads rows of this length or more to whole cache lines, because TMA
/// is slower on a row that straddles two L2 lines.
inline constexpr int64_t kLongRowBytes = 4 * kLineBytes;

/// Where a view starts inside the buffer that it is taken from.
struct ViewOrigin {
  Value buffer;
  /// The offset in elements, or `ShapedType::kDynamic`.
  int64_t offset;
};

ViewOrigin getViewOrigin(Value view);

/// The memref type of `array`. A tensor counts as the row-major buffer that it
/// will become.
MemRefType getBufferType(Value array);

/// Whether the rows of `view` are contiguous and start on 16-byte boundaries,
/// at strides that TMA can take.
Int hasAlignedRows(ImplicitLocOpBuilder &b, Value view);

} // namespace mlir::tensorcore

#endif // TENSORCORE_ANALYSIS_ALIGNMENT_H

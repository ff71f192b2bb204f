//===- Repack.h - Copies of operands that kernels can read ----------------===//

#ifndef TENSORCORE_CODEGEN_REPACK_H
#define TENSORCORE_CODEGEN_REPACK_H

#include "Builder/Int.h"

namespace mlir::tensorcore {

/// The bf16x3 terms of an f32 add up to the f32 times this scale, which keeps
/// the f32's last bit from lying below the smallest bf16.
inline constexpr double kTermScale = 0x1p16;

/// Emits a copy of `view` with aligned rows. With `toLines`, long rows are
/// padded to whole lines of L2.
Value repack(ImplicitLocOpBuilder &b, Value view, bool toLines = true);

/// Returns `view`, or a copy if its rows turn out to be misaligned. One kernel
/// serves both cases.
Value ensureAligned(ImplicitLocOpBuilder &b, Value view);

/// Emits a copy of `view` with aligned rows of `element`. With 3 `terms`, an
/// f32 is split into three bf16 arrays, the largest first.
SmallVector<Value, 3> convertRows(ImplicitLocOpBuilder &b, Value view,
                                  Type element, int64_t terms);

} // namespace mlir::tensorcore

#endif // TENSORCORE_CODEGEN_REPACK_H

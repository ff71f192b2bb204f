//===- Limits.h - Limits that compiler and runtime share ------------------===//

#ifndef TENSORCORE_ABI_LIMITS_H
#define TENSORCORE_ABI_LIMITS_H

#include <cstddef>
#include <cstdint>

namespace mlir::tensorcore::runtime {

/// The alignment of the workspace, and of each temporary in it.
constexpr size_t kWorkspaceAlignment = 256;

/// An array's element count and its span in elements are both below this limit,
/// so arithmetic on its sizes and strides cannot overflow.
constexpr int64_t kMaxElements = int64_t{1} << 40;

} // namespace mlir::tensorcore::runtime

#endif // TENSORCORE_ABI_LIMITS_H

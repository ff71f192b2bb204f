//===- Limits.h - Limits that compiler and runtime share ------------------===//

#ifndef TENSORCORE_ABI_LIMITS_H
#define TENSORCORE_ABI_LIMITS_H

#include <cstddef>
#include <cstdint>

namespace mlir::tensorcore::runtime {

/// The alignment of the workspace, and of each temporary in it.
constexpr size_t kWorkspaceAlignment = 256;

/// An array has fewer elements than this, and spans fewer. So nothing that is
/// computed from its sizes and strides overflows.
constexpr int64_t kMaxElements = int64_t{1} << 40;

} // namespace mlir::tensorcore::runtime

#endif // TENSORCORE_ABI_LIMITS_H

//===- Views.h - Facts of memrefs, as integers ----------------------------===//
//
// Each is an i64, and a constant where the memref's type has it.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_SUPPORT_VIEWS_H
#define TENSORCORE_SUPPORT_VIEWS_H

#include "tensorcore/Support/Int.h"

namespace mlir::tensorcore {

/// A negative `dim` counts from the last.
Int getSize(ImplicitLocOpBuilder &b, Value memref, int64_t dim);

/// In elements.
Int getStride(ImplicitLocOpBuilder &b, Value memref, int64_t dim);

/// The address of the first element.
Int getAddress(ImplicitLocOpBuilder &b, Value memref);

} // namespace mlir::tensorcore

#endif // TENSORCORE_SUPPORT_VIEWS_H

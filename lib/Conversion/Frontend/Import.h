//===- Import.h - Translating a front end's op ----------------------------===//

#ifndef TENSORCORE_CONVERSION_FRONTEND_IMPORT_H
#define TENSORCORE_CONVERSION_FRONTEND_IMPORT_H

#include "Builder/Linalg.h"
#include "Builder/SourceOps.h"
#include "Dialect/Frontend/Frontend.h"
#include "Dialect/Simt/IR/Simt.h"

namespace mlir::tensorcore::frontend {

// Each function emits the translation at `b`, and replaces the op. If the op is
// malformed, it reports that and changes nothing.

LogicalResult importArgCompare(ImplicitLocOpBuilder &b, const FrontendOp &op);
LogicalResult importAttention(ImplicitLocOpBuilder &b, const FrontendOp &op);
LogicalResult importGather(ImplicitLocOpBuilder &b, const FrontendOp &op);
LogicalResult importScan(ImplicitLocOpBuilder &b, const FrontendOp &op);
LogicalResult importScatter(ImplicitLocOpBuilder &b, const FrontendOp &op);
LogicalResult importSort(ImplicitLocOpBuilder &b, const FrontendOp &op);
LogicalResult importTopK(ImplicitLocOpBuilder &b, const FrontendOp &op);

/// Replaces `op` by a reshape, if it gathers all of a tensor in order.
void importConstantGather(linalg::GenericOp op);

/// Starts the error "'name' needs ".
InFlightDiagnostic emitNeeds(const FrontendOp &op);

/// Checks that the op's region takes `arguments`, and yields one `result`.
LogicalResult verifyBody(const FrontendOp &op, TypeRange arguments,
                         Type result);

/// The op's `dimension`, which must be one of `array`.
FailureOr<int64_t> getDimension(const FrontendOp &op, Value array);

/// Whether `array` may have the shape of `like`, after `dim` is removed from
/// that or, if `size` is given, has that size.
bool hasShapeOf(Value array, Value like, int64_t dim,
                std::optional<int64_t> size);

/// Refuses the call unless the first `count` dimensions of the arrays agree.
void requireSameSizes(ImplicitLocOpBuilder &b, Value x, Value y, int64_t count);

} // namespace mlir::tensorcore::frontend

#endif // TENSORCORE_CONVERSION_FRONTEND_IMPORT_H

//===- Elementwise.h - The kernels that have no reduction -----------------===//
#ifndef TENSORCORE_KERNELS_SIMT_ELEMENTWISE_H
#define TENSORCORE_KERNELS_SIMT_ELEMENTWISE_H

#include "Kernels/Simt/Kernel.h"

namespace mlir::tensorcore::simt {

/// Computes the patches for which `inside` holds.
void mapPatches(ImplicitLocOpBuilder &b, const Nest &nest,
                const PatchAccess &access, ArrayRef<Patch> patches,
                ArrayRef<Int> inside);

/// Emits a kernel in which consecutive threads take consecutive runs.
void emitStreaming(ImplicitLocOpBuilder &b, const Nest &nest);

/// Whether so many bytes are the same for every row that each thread should
/// read them once for several rows. Few or misaligned rows do not gain by it.
bool sharesRows(const Nest &nest);

/// Emits a kernel in which each thread takes the same run of adjacent rows.
void emitByRows(ImplicitLocOpBuilder &b, const Nest &nest);

/// Whether the rows are long and many, and have several values of their own, as
/// those of a softmax's gradient do.
bool hasLongRows(const Nest &nest);

/// Emits a kernel in which each block stays within one row, so that a thread
/// finds the row and reads its values once for several runs.
void emitWithinRows(ImplicitLocOpBuilder &b, const Nest &nest);

} // namespace mlir::tensorcore::simt

#endif // TENSORCORE_KERNELS_SIMT_ELEMENTWISE_H

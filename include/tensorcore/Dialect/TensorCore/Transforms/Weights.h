//===- Weights.h - Quantised weights, in linalg ---------------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_WEIGHTS_H
#define TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_WEIGHTS_H

#include "tensorcore/Dialect/TensorCore/IR/Prologue.h"

namespace mlir::tensorcore {

/// The stored `b` and the extras, with maps from the indices of the factors.
SmallVector<ElementInput> getPrologueInputs(const Prologue &prologue);

/// In the body of a linalg op whose loop `kLoop` runs along the rows of `b`,
/// emits the factor for an element of each of those.
Value buildPrologue(ImplicitLocOpBuilder &b, const Prologue &prologue,
                    ValueRange elements, unsigned kLoop);

/// Whether the op's kernel can apply it between shared memory and the multiply.
bool runsInRegisters(const Prologue &prologue);

// Each leaves a linalg op in its place, on tensors or on memrefs.
void expandPrologue(const Prologue &prologue);
void expandPack(PackOp op);
void expandUnpack(UnpackOp op);

} // namespace mlir::tensorcore

#endif // TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_WEIGHTS_H

//===- Barriers.h - mbarriers without needless branches -------------------===//

#ifndef TENSORCORE_CONVERSION_NVVMTOPTX_BARRIERS_H
#define TENSORCORE_CONVERSION_NVVMTOPTX_BARRIERS_H

#include "mlir/IR/Operation.h"

namespace mlir::tensorcore::tile {

/// Inserts inline PTX that stays in order with memory accesses. Each operand is
/// an i1, a pointer to global memory, or a value of 32 bits.
void insertPTX(Operation *before, StringRef ptx, ValueRange operands);

/// Spells a kernel's conditional arrivals, and its waits without a time limit,
/// as inline PTX. NVVM's ops can say neither.
void expandBarriers(Operation *kernel);

} // namespace mlir::tensorcore::tile

#endif // TENSORCORE_CONVERSION_NVVMTOPTX_BARRIERS_H

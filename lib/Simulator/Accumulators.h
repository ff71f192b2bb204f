//===- Accumulators.h - Handles for wgmma accumulators --------------------===//
//
// In the IR an accumulator is a struct, which a thread could read at any time.
// The simulator keeps the values with the warpgroup and passes a 64-bit handle
// instead, so that it sees every read, and the host compiler is spared hundreds
// of live floats.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_SIMULATOR_ACCUMULATORS_H
#define TENSORCORE_SIMULATOR_ACCUMULATORS_H

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "llvm/ADT/DenseSet.h"

namespace mlir::tensorcore::sim {

/// Returns the values that become handles: results of wgmma ops, and the block
/// arguments that they reach. Where an ordinary struct is used as a handle or
/// the reverse, this inserts an `unrealized_conversion_cast`.
/// `llvm.extractvalue` takes either. Moving an accumulator through other
/// structs, alone or beside others, is not a use.
llvm::DenseSet<Value> isolateAccumulators(Region &body);

} // namespace mlir::tensorcore::sim

#endif // TENSORCORE_SIMULATOR_ACCUMULATORS_H

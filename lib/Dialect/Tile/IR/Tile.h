//===- Tile.h - The tile dialect ------------------------------------------===//

#ifndef TENSORCORE_DIALECT_TILE_IR_TILE_H
#define TENSORCORE_DIALECT_TILE_IR_TILE_H

#include "Builder/Types.h"
#include "Hardware/Mma.h"
#include "Hardware/SharedTile.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#define GET_ATTRDEF_CLASSES
#include "Dialect/Tile/IR/TileAttrs.h.inc"

#include "Dialect/Tile/IR/TileDialect.h.inc"

#define GET_TYPEDEF_CLASSES
#include "Dialect/Tile/IR/TileTypes.h.inc"

#define GET_OP_CLASSES
#include "Dialect/Tile/IR/TileOps.h.inc"

namespace mlir::tensorcore::tile {

bool isAccumulatorStruct(Type type);

/// The launch configuration of `function`, or null if it is not our kernel.
KernelAttr getKernelAttr(Operation *function);
void setKernelAttr(Operation *function, KernelAttr attr);

/// The sizes and strides that a launch passes after the address of a memref of
/// `type`, as indices into the list of its sizes and then its strides.
SmallVector<size_t> getPassedFields(MemRefType type);

/// The warps that run an op: those of the enclosing `warp_specialize` region,
/// or else the whole block.
struct Role {
  int64_t firstWarp, warps, groups;

  int64_t getGroupWarps() const { return warps / groups; }
};

Role getRole(Operation *op);

/// The chip that a module of kernels targets. Emits an error if there is none.
FailureOr<const Chip *> getChip(gpu::GPUModuleOp kernels);

} // namespace mlir::tensorcore::tile

#endif // TENSORCORE_DIALECT_TILE_IR_TILE_H

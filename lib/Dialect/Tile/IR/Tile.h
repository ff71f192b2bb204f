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

/// How `function` is launched. Null unless it is one of our kernels.
KernelAttr getKernelAttr(Operation *function);
void setKernelAttr(Operation *function, KernelAttr attr);

/// What a launch passes after the address of a memref of `type`, as positions
/// among its sizes and then its strides.
SmallVector<size_t> getPassedFields(MemRefType type);

/// The warps that run `op`: those of its role, or else the whole block.
struct Role {
  int64_t firstWarp, warps, teams;

  int64_t getGroupWarps() const { return warps / teams; }
};

Role getRole(Operation *op);

/// The chip that a module of kernels names, or else an error on it.
FailureOr<const Chip *> getChip(gpu::GPUModuleOp kernels);

} // namespace mlir::tensorcore::tile

#endif // TENSORCORE_DIALECT_TILE_IR_TILE_H

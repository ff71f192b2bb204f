//===- ElementOps.td - Ops on one thread's elements -----------------------===//

#ifndef TENSORCORE_DIALECT_TILE_IR_ELEMENTOPS_TD
#define TENSORCORE_DIALECT_TILE_IR_ELEMENTOPS_TD

include "mlir/Interfaces/SideEffectInterfaces.td"
include "tensorcore/Dialect/Tile/IR/TileTypes.td"

def Tile_ThreadIdOp : Tile_Op<"thread_id", [Pure]> {
  let summary = "This thread's number in its block";
  let results = (outs I32:$result);
  let assemblyFormat = "attr-dict";
}

def Tile_GetOp : Tile_Op<"get", [MemoryEffects<[MemRead]>]> {
  let summary = "Reads a run of elements along a memref's last dimension";
  let description = [{
    The first lies inside the memref. Those past the end of the dimension are
    not read, and repeat the last one. The run moves in the widest accesses that
    its address and its stride allow when the kernel runs.
  }];
  let arguments = (ins AnyStridedMemRef:$source, Variadic<I64>:$indices);
  let results = (outs Variadic<Tile_Scalar>:$elements);
  let assemblyFormat = [{
    $source `[` $indices `]` attr-dict `:` type($source) `->` type($elements)
  }];
}

def Tile_PutOp : Tile_Op<"put", [AttrSizedOperandSegments,
                                 MemoryEffects<[MemWrite]>]> {
  let summary = "Writes a run of elements, as `get` reads one";
  let arguments = (ins Variadic<Tile_Scalar>:$elements,
                       AnyStridedMemRef:$destination, Variadic<I64>:$indices);
  let assemblyFormat = [{
    $elements `to` $destination `[` $indices `]` attr-dict `:`
    type($elements) `to` type($destination)
  }];
}

#endif // TENSORCORE_DIALECT_TILE_IR_ELEMENTOPS_TD

//===- ElementOps.td - Ops on one thread's elements -----------------------===//

#ifndef TENSORCORE_DIALECT_TILE_IR_ELEMENTOPS_TD
#define TENSORCORE_DIALECT_TILE_IR_ELEMENTOPS_TD

include "mlir/Interfaces/SideEffectInterfaces.td"
include "Dialect/Tile/IR/TileTypes.td"

def Tile_ThreadIdOp : Tile_Op<"thread_id", [Pure]> {
  let summary = "This thread's index in its block: `%tid.x`";
  let results = (outs I32:$result);
  let assemblyFormat = "attr-dict";
}

def Tile_GetOp : Tile_Op<"get", [AttrSizedOperandSegments,
                                 MemoryEffects<[MemRead]>]> {
  let summary = "Reads a run of elements along a memref's last dimension";
  let description = [{
    Becomes `ld.global`. The first element must lie inside the memref, and
    before `end`. Elements past the end of the dimension, or from `end` on,
    repeat the last valid one. The run uses the widest loads that its address
    and stride allow at run time, and no load leaves its row. The loads of
    consecutive `get`s are in flight together.

    `whole` promises that the run is contiguous, aligned and in bounds, which
    saves the run-time tests. `inner` promises only that the row goes on for 16
    bytes on either side of the run. A `checked` run may start out of bounds, and
    is then zero. Bools may be read as i32 words, each of which has four's bytes.
  }];
  let arguments = (ins AnyStridedMemRef:$source, Variadic<I64>:$indices,
                       Optional<I64>:$end, UnitAttr:$whole, UnitAttr:$checked,
                       UnitAttr:$inner);
  let results = (outs Variadic<Tile_Scalar>:$elements);
  let builders = [
    OpBuilder<(ins "TypeRange":$types, "Value":$source, "ValueRange":$indices),
              "build($_builder, $_state, types, source, indices, Value());">
  ];
  let assemblyFormat = [{
    $source `[` $indices `]` (`end` $end^)? attr-dict `:` type($source) `->`
    type($elements)
  }];
  let extraClassDeclaration = [{
    bool readsWords() {
      return getSource().getType().getElementType().isInteger(1) &&
             getNumResults() > 0 && getType(0).isInteger(32);
    }
  }];
  let hasVerifier = 1;
}

def Tile_PutOp : Tile_Op<"put", [AttrSizedOperandSegments,
                                 MemoryEffects<[MemWrite]>]> {
  let summary = "Writes the in-bounds elements of a run with `st.global`";
  let arguments = (ins Variadic<Tile_Scalar>:$elements,
                       AnyStridedMemRef:$destination, Variadic<I64>:$indices,
                       Optional<I64>:$end);
  let builders = [
    OpBuilder<(ins "ValueRange":$elements, "Value":$destination,
                   "ValueRange":$indices),
        "build($_builder, $_state, elements, destination, indices, Value());">
  ];
  let assemblyFormat = [{
    $elements `to` $destination `[` $indices `]` (`end` $end^)? attr-dict `:`
    type($elements) `to` type($destination)
  }];
  let hasVerifier = 1;
}

def Tile_ElementsOp : Tile_Op<"elements", [Pure]> {
  let summary = "This thread's elements, in the order of the layout's registers";
  let arguments = (ins Tile_Fragment:$value);
  let results = (outs Variadic<Tile_Scalar>:$elements);
  let assemblyFormat = "$value attr-dict `:` type($value) `->` type($elements)";
  let hasVerifier = 1;
}

def Tile_FromElementsOp : Tile_Op<"from_elements", [Pure]> {
  let summary = "The inverse of `elements`, which also makes MMA operands";
  let description = [{
    A fragment takes elements of its own type. An operand takes f32s, and rounds
    them to its element type.
  }];
  let arguments = (ins Variadic<Tile_Scalar>:$elements);
  let results = (outs AnyTypeOf<[Tile_Fragment, Tile_Operand]>:$result);
  let assemblyFormat =
      "$elements attr-dict `:` type($elements) `->` type($result)";
  let hasVerifier = 1;
}

def Tile_ShuffleXorOp : Tile_Op<"shuffle_xor"> {
  let summary = "A butterfly shuffle with the thread `distance` away";
  let description = [{
    Swaps values with the thread whose index is this one's XOR `distance`.
    Within a warp it becomes `shfl.sync`, and every lane must run it. Across
    warps, every thread of the block must run it, and the values pass through
    the start of shared memory, which the kernel's attribute must reserve.

    The distance is a power of two, or else zero. A shuffle by zero changes
    nothing, but LLVM cannot sink the computation of its values past it.
  }];
  let arguments = (ins
      Variadic<AnyTypeOf<[AnyInteger, AnyFloat]>>:$values,
      I32Attr:$distance);
  let results = (outs Variadic<Tile_Scalar>:$others);
  let assemblyFormat = [{
    $values `distance` $distance attr-dict `:` type($values) `->` type($others)
  }];
  let extraClassDeclaration = [{
    /// The bytes of shared memory that one value of one thread takes.
    static int64_t getSharedBytes(Type type) {
      return type.getIntOrFloatBitWidth() > 32 ? 8 : 4;
    }
  }];
  let hasVerifier = 1;
}

#endif // TENSORCORE_DIALECT_TILE_IR_ELEMENTOPS_TD

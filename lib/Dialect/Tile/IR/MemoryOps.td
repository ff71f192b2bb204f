//===- MemoryOps.td - Rings, barriers and copies --------------------------===//

#ifndef TENSORCORE_DIALECT_TILE_IR_MEMORYOPS_TD
#define TENSORCORE_DIALECT_TILE_IR_MEMORYOPS_TD

include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
include "Dialect/Tile/IR/TileTypes.td"

//===----------------------------------------------------------------------===//
// Rings
//===----------------------------------------------------------------------===//

def Tile_PipelineOp : Tile_Op<"pipeline"> {
  let summary = "A ring of slots between a producer and its consumers";
  let description = [{
    Positions count up from 0 for the whole life of a block, and position p uses
    slot p modulo the number of stages. At each one the producer acquires, loads
    and commits, and one team of consumers waits, reads and releases.

    Where threads fill the ring with `copy`, the whole block runs all four, and
    waits for position p + 1 after it reads p and before it acquires that slot
    again.
  }];
  let results = (outs Tile_Pipeline:$result);
  let assemblyFormat = "attr-dict `:` qualified(type($result))";
}

class Tile_PositionOp<string mnemonic, list<Trait> traits = []>
    : Tile_Op<mnemonic, traits> {
  let arguments = (ins Tile_Pipeline:$pipeline, I32:$position);
  let assemblyFormat = "$pipeline `[` $position `]` attr-dict `:` type($pipeline)";
}

class Tile_SlotOp<string mnemonic>
    : Tile_PositionOp<mnemonic, [InferTypeOpAdaptor]> {
  let results = (outs Variadic<Tile_Buffer>:$buffers);
  let extraClassDefinition = [{
    LogicalResult $cppClass::inferReturnTypes(
        MLIRContext *, std::optional<Location>, Adaptor adaptor,
        SmallVectorImpl<Type> &types) {
      llvm::append_range(
          types, cast<PipelineType>(adaptor.getPipeline().getType()).getStreams());
      return success();
    }
  }];
}

def Tile_AcquireOp : Tile_SlotOp<"acquire"> {
  let summary = "Waits until a slot is free in every block of the cluster";
}

def Tile_CommitOp : Tile_PositionOp<"commit"> {
  let summary = "Says that the loads of all of a slot's buffers have started";
}

def Tile_WaitOp : Tile_SlotOp<"wait"> {
  let summary = "Waits until a slot is full";
  let description = [{
    At least `ahead` later positions have been committed. Their copies need not
    be waited for.
  }];
  let arguments = (ins Tile_Pipeline:$pipeline, I32:$position,
                       DefaultValuedAttr<Tile_Count, "0">:$ahead);
}

def Tile_ReleaseOp : Tile_PositionOp<"release"> {
  let summary = "Says that this warp is done with a slot";
}

//===----------------------------------------------------------------------===//
// Shared memory and barriers
//===----------------------------------------------------------------------===//

def Tile_AllocOp : Tile_Op<"alloc"> {
  let summary = "Buffers that live as long as the block";
  let arguments = (ins OptionalAttr<Tile_Count>:$offset);
  let results = (outs Tile_Array:$result);
  let assemblyFormat = [{
    (`at` $offset^)? attr-dict `:` qualified(type($result))
  }];
}

def Tile_IndexOp : Tile_Op<"index", [Pure,
    TypesMatchWith<"the result is one of the array's buffers", "array",
                   "result", "cast<ArrayType>($_self).getBuffer()">]> {
  let summary = "One buffer of an array";
  let arguments = (ins Tile_Array:$array, I32:$index);
  let results = (outs Tile_Buffer:$result);
  let assemblyFormat = "$array `[` $index `]` attr-dict `:` type($array)";
}

def Tile_BarriersOp : Tile_Op<"barriers"> {
  let summary = "Barriers whose phases each take `arrivals` arrivals";
  let description = [{
    They can be used after the next `sync`.
  }];
  let arguments = (ins Tile_Count:$arrivals, OptionalAttr<Tile_Count>:$offset);
  let results = (outs Tile_Barriers:$result);
  let assemblyFormat = [{
    `arrivals` $arrivals (`at` $offset^)? attr-dict `:` qualified(type($result))
  }];
}

class Tile_BarrierOp<string mnemonic, dag extra, string format>
    : Tile_Op<mnemonic> {
  let arguments = !con((ins Tile_Barriers:$barriers, I32:$index), extra);
  let assemblyFormat = "$barriers `[` $index `]` " # format #
                       " attr-dict `:` type($barriers)";
}

def Tile_BarrierWaitOp : Tile_BarrierOp<"barrier_wait", (ins I32:$parity),
                                        "`parity` $parity"> {
  let summary = "Waits for the phase of a parity to complete";
  let description = [{
    A new barrier counts as having completed a phase of parity 1.
  }];
}

def Tile_BarrierArriveOp : Tile_BarrierOp<"barrier_arrive",
    (ins UnitAttr:$cluster), "(`cluster` $cluster^)?"> {
  let summary = "One arrival for the warp, in its block or in all of a cluster";
}

def Tile_BarrierExpectOp : Tile_BarrierOp<"barrier_expect",
    (ins Tile_Count:$bytes), "`bytes` $bytes"> {
  let summary = "One thread's arrival, which makes the phase wait for bytes";
}

//===----------------------------------------------------------------------===//
// Copies
//===----------------------------------------------------------------------===//

def Tile_TensorMapOp : Tile_Op<"tensor_map",
    [AttrSizedOperandSegments, NoMemoryEffect]> {
  let summary = "Describes a stack of matrices to TMA";
  let description = [{
    A box lies in the last two dimensions, and the last is taken to be
    contiguous. The stride of a dimension of size 1 may be anything. Where
    `usable` is false the map holds nothing, and a kernel must not touch it. A box of
    tf32 rounds the f32 matrix to nearest even.

    With a `window` it is a map for im2col, of images whose last two dimensions
    are the group and the channel. A box's rows are pixels, and its columns count
    elements from the first group's start. Each axis has three values: where its
    first window starts, how far the last starts after the last pixel, and the
    stride.
  }];
  let arguments = (ins Tile_Matrices:$matrix, Optional<I1>:$usable,
                       Variadic<I64>:$window);
  let results = (outs Tile_TensorMap:$result);
  let assemblyFormat = [{
    $matrix (`if` $usable^)? (`window` `(` $window^ `)`)? attr-dict `:`
    type($matrix) `->` qualified(type($result))
  }];
  let hasVerifier = 1;
}

def Tile_PrefetchMapOp : Tile_Op<"prefetch_map"> {
  let summary = "Fetches a tensor map ahead of its first use";
  let arguments = (ins Tile_TensorMap:$map);
  let assemblyFormat = "$map attr-dict `:` type($map)";
}

def Tile_PrefetchArrayOp : Tile_Op<"prefetch_array"> {
  let summary = "Starts to bring a contiguous array into L2";
  let description = [{
    Every thread of the launch runs this, and asks for one line. What lies past
    those lines is left where it is.
  }];
  let arguments = (ins AnyStridedMemRef:$source);
  let assemblyFormat = "$source attr-dict `:` type($source)";
  let extraClassDeclaration = "static bool takes(MemRefType type);";
  let hasVerifier = 1;
}

def Tile_PrefetchLineOp : Tile_Op<"prefetch_line"> {
  let summary = "Starts to bring the line that holds an element into L2";
  let arguments = (ins AnyStridedMemRef:$source, Variadic<I32>:$indices);
  let assemblyFormat = "$source `[` $indices `]` attr-dict `:` type($source)";
  let hasVerifier = 1;
}

// Ops that name a place in global memory take an index for each dimension. A
// tile lies in the last two.
//
// An op with a `indexing` region takes only a row and a column, of a matrix that
// is not stored. The region, of `arith` ops, turns such a place into indices.
// They may be out of bounds. The elements of a 16-byte vector of the matrix lie
// side by side in the last dimension.

def Tile_LoadOp : Tile_Op<"load", [AttrSizedOperandSegments]> {
  let summary = "Starts to copy a tile into a slot, with zeros out of bounds";
  let description = [{
    One thread runs it. If `sharers` is not 1, it is the size of the cluster,
    whose blocks all load the same tile: each copies a share to all. Lowering
    the ring adds the barrier that counts the bytes. With `half`, 0 or 1, it fills
    only that half of the rows of a buffer of one panel.

    With `indexing` the map is a windowed one. The region gives the coordinates of
    a box's first pixel and channel, and then an offset for each axis.
  }];
  let arguments = (ins Tile_TensorMap:$source, Variadic<I32>:$indices,
      Tile_Buffer:$buffer, Optional<Tile_Barriers>:$barriers,
      Optional<I32>:$index,
      DefaultValuedAttr<ConfinedAttr<I32Attr, [IntPositive]>, "1">:$multicast,
      OptionalAttr<ConfinedAttr<I32Attr, [IntNonNegative, IntMaxValue<1>]>>:$half);
  let regions = (region MaxSizedRegion<1>:$indexing);
  let assemblyFormat = [{
    $source `[` $indices `]` `into` $buffer
    (`signal` `(` $barriers^ `[` $index `]` `:` type($barriers) `)`)?
    attr-dict `:` qualified(type($source)) `,` type($buffer)
    (`indexing` $indexing^)?
  }];
  let extraClassDeclaration = [{
    /// The part of the buffer that it fills.
    SharedTile getTile() {
      SharedTile tile = getBuffer().getType().getTile();
      tile.shape.row /= getHalf() ? 2 : 1;
      return tile;
    }
  }];
  let hasRegionVerifier = 1;
}

def Tile_CopyOp : Tile_Op<"copy"> {
  let summary = "Starts one of the `parts` of a tile's copy, by all threads";
  let description = [{
    It gives zeros out of bounds, which `rows_inside` and `columns_inside`
    promise not to reach. Rows are contiguous and start on 16-byte boundaries,
    unless it is a `gather`. An `asynchronous` copy uses `cp.async`. Otherwise
    the data waits in registers for the next `copy_commit`, which stands in the
    same block.
  }];
  let arguments = (ins Tile_Matrices:$source, Variadic<I32>:$indices,
      Tile_Buffer:$buffer, Tile_Count:$part, Tile_Count:$parts,
      UnitAttr:$asynchronous, UnitAttr:$gather, UnitAttr:$rows_inside,
      UnitAttr:$columns_inside);
  let regions = (region MaxSizedRegion<1>:$indexing);
  let assemblyFormat = [{
    $source `[` $indices `]` `into` $buffer `part` $part `of` $parts
    attr-dict `:` type($source) `,` type($buffer)
    (`indexing` $indexing^)?
  }];
  let hasRegionVerifier = 1;
}

def Tile_CopyCommitOp : Tile_Op<"copy_commit"> {
  let summary = "Closes a group of this thread's copies";
  let arguments = (ins UnitAttr:$asynchronous);
  let assemblyFormat = "attr-dict";
}

def Tile_CopyWaitOp : Tile_Op<"copy_wait"> {
  let summary = "Waits for all but this thread's latest `pending` groups";
  let arguments = (ins Tile_Count:$pending);
  let assemblyFormat = "`pending` $pending attr-dict";
}

def Tile_ReadOp : Tile_Op<"read"> {
  let summary = "Reads the slice of a tile that starts at `k` into registers";
  let description = [{
    The tile's rows run along K, unless it is `transposed`. Elements are
    rounded to the slice's type.

    With a region, the tile holds bytes, or words of packed 4-bit codes. The
    region gives the factor for such an element, its row and its K in the slice.
  }];
  let arguments = (ins Tile_Buffer:$buffer, Tile_Count:$k,
                       UnitAttr:$transposed);
  let results = (outs Tile_Operand:$result);
  let regions = (region MaxSizedRegion<1>:$body);
  let assemblyFormat = [{
    $buffer `at` $k attr-dict `:` type($buffer) `->` type($result)
    (`through` $body^)?
  }];
  let hasRegionVerifier = 1;
}

def Tile_ReadMetadataOp : Tile_Op<"read_metadata"> {
  let summary = "Reads a tile of the positions of a sparse A into registers";
  let arguments = (ins Tile_Buffer:$buffer);
  let results = (outs Tile_Metadata:$result);
  let assemblyFormat = "$buffer attr-dict `:` type($buffer) `->` type($result)";
  let hasVerifier = 1;
}

def Tile_StoreOp : Tile_Op<"store", [AttrSizedOperandSegments]> {
  let summary = "Writes a tile of results to global memory";
  let description = [{
    The region gives the element for a sum, a row and a column. Nothing is
    written from `rows` and `columns` on. `rows` may be less than the memref has
    only if `clipped`.

    Each warp passes its part, a piece at a time, through its own `depth`
    buffers of `staging`, so no warp waits for another. Where `aligned`, rows
    start and end on 16-byte boundaries, and pieces go out by the `map` or else
    in vectors. Otherwise they go element by element. `down` says that `indexing`
    puts a column's elements side by side, and not a row's.

    With `segment`, the destination's rows are contiguous, and so many columns
    of them are staged together, to go out in aligned vectors. If `joined`, those
    are all of its columns, and its rows lie end to end.

    If `paired`, the result has half of the fragment's columns, and the region
    takes the sum in the other half last.

    `inputs` and `others` have the destination's shape, and elements no wider.
    The region also takes an element of each input, and gives one for each of
    the others. They pass through the same buffers, in vectors where their entry
    of `twins_aligned` holds.
  }];
  let arguments = (ins Tile_Fragment:$value, Tile_Matrices:$destination,
      Variadic<I32>:$indices, I32:$rows, I32:$columns, I1:$aligned,
      Optional<Tile_TensorMap>:$map, Tile_Array:$staging,
      ConfinedAttr<I32Attr, [IntPositive]>:$depth, UnitAttr:$clipped,
      UnitAttr:$down, DefaultValuedAttr<Tile_Count, "0">:$segment,
      UnitAttr:$joined, UnitAttr:$paired, Variadic<Tile_Matrices>:$inputs,
      Variadic<Tile_Matrices>:$others, Variadic<I1>:$twins_aligned);
  let regions = (region SizedRegion<1>:$body, MaxSizedRegion<1>:$indexing);
  let assemblyFormat = [{
    $value `to` $destination `[` $indices `]` `until` `[` $rows `,` $columns `]`
    `aligned` $aligned (`by` $map^ `:` qualified(type($map)))?
    (`inputs` `(` $inputs^ `:` type($inputs) `)`)?
    (`others` `(` $others^ `:` type($others) `)`)?
    (`twins_aligned` `(` $twins_aligned^ `)`)?
    `through` $staging attr-dict `:`
    type($value) `,` type($destination) `,` type($staging) $body
    (`indexing` $indexing^)?
  }];
  let extraClassDeclaration = [{
    /// The registers in which a thread loads `inputs` ahead.
    static constexpr int64_t kFetchedRegisters = 32;

    /// How the results lie in registers.
    FragmentType getElementsType();

    Segments getSegments() {
      return {int64_t(getSegment()),
              getStaging().getType().getBuffer().getTile().getElementBytes(),
              getJoined()};
    }
  }];
  let hasRegionVerifier = 1;
}

def Tile_YieldOp : Tile_Op<"yield", [
    ParentOneOf<["LoadOp", "CopyOp", "ReadOp", "StoreOp", "TabulateOp"]>, Pure,
    Terminator]> {
  let summary = "Gives an element, or a place's indices";
  let arguments = (ins Variadic<AnyTypeOf<[AnyFloat, AnyInteger]>>:$values);
  let assemblyFormat = "$values attr-dict `:` type($values)";
}

def Tile_StorePartialsOp : Tile_Op<"store_partials"> {
  let summary = "Writes sums as they are to one of a stack of whole tiles";
  let arguments = (ins Tile_Fragment:$value,
                       MemRefRankOf<[F32, F64, I32], [3]>:$slots, I32:$slot);
  let assemblyFormat = [{
    $value `to` $slots `[` $slot `]` attr-dict `:` type($value) `,` type($slots)
  }];
  let hasVerifier = 1;
}

def Tile_StoreWaitOp : Tile_Op<"store_wait"> {
  let summary = "Waits until TMA has read all that this warp has staged";
  let assemblyFormat = "attr-dict";
}

#endif // TENSORCORE_DIALECT_TILE_IR_MEMORYOPS_TD

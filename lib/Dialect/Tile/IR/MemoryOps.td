//===- MemoryOps.td - Pipelines, barriers and copies ----------------------===//

#ifndef TENSORCORE_DIALECT_TILE_IR_MEMORYOPS_TD
#define TENSORCORE_DIALECT_TILE_IR_MEMORYOPS_TD

include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
include "Dialect/Tile/IR/TileTypes.td"

//===----------------------------------------------------------------------===//
// Pipelines
//===----------------------------------------------------------------------===//

def Tile_PipelineOp : Tile_Op<"pipeline"> {
  let summary = "A circular buffer of stages between a producer and consumers";
  let description = [{
    Positions count up from 0 for the whole life of a block, and position p uses
    stage p modulo the number of stages. At each position the producer acquires,
    loads and commits, and one group of consumer warps waits, reads and
    releases.

    If threads fill the pipeline with `copy`, the whole block runs `acquire`,
    `commit`, `wait` and `release`. It must wait for position p + 1 after it
    reads p, and before it acquires p's stage again.
  }];
  let results = (outs Tile_Pipeline:$result);
  let assemblyFormat = "attr-dict `:` qualified(type($result))";
}

class Tile_PositionOp<string mnemonic, list<Trait> traits = []>
    : Tile_Op<mnemonic, traits> {
  let arguments = (ins Tile_Pipeline:$pipeline, I32:$position);
  let assemblyFormat = "$pipeline `[` $position `]` attr-dict `:` type($pipeline)";
}

class Tile_StageOp<string mnemonic>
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

def Tile_AcquireOp : Tile_StageOp<"acquire"> {
  let summary = "Waits until a stage is free in every block of the cluster";
}

def Tile_CommitOp : Tile_PositionOp<"commit"> {
  let summary = "Signals that all the loads into a stage have been issued";
}

def Tile_WaitOp : Tile_StageOp<"wait"> {
  let summary = "Waits until a stage is full";
  let description = [{
    `ahead` promises that at least that many later positions have been
    committed. Their copies may stay in flight.
  }];
  let arguments = (ins Tile_Pipeline:$pipeline, I32:$position,
                       DefaultValuedAttr<Tile_Count, "0">:$ahead);
}

def Tile_ReleaseOp : Tile_PositionOp<"release"> {
  let summary = "Signals that this warp is done with a stage";
}

//===----------------------------------------------------------------------===//
// Shared memory and barriers
//===----------------------------------------------------------------------===//

def Tile_AllocOp : Tile_Op<"alloc"> {
  let summary = "Shared memory buffers that live as long as the block";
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

def Tile_SliceOp : Tile_Op<"slice", [Pure]> {
  let summary = "Whole panels of a buffer, from `column` on";
  let arguments = (ins Tile_Buffer:$buffer, I32:$column);
  let results = (outs Tile_Buffer:$result);
  let assemblyFormat = [{
    $buffer `at` $column attr-dict `:` type($buffer) `->` type($result)
  }];
  let hasVerifier = 1;
}

// The next three ops move a run of one thread's elements, which starts at `row`
// and `column` of a buffer. It is aligned to its size, of at most 16 bytes.

def Tile_BufferGetOp : Tile_Op<"buffer_get"> {
  let summary = "`ld.shared` of a run of elements";
  let arguments = (ins Tile_Buffer:$buffer, I32:$row, I32:$column);
  let results = (outs Variadic<Tile_Scalar>:$elements);
  let assemblyFormat = [{
    $buffer `[` $row `,` $column `]` attr-dict `:` type($buffer) `->`
    type($elements)
  }];
  let hasVerifier = 1;
}

def Tile_BufferPutOp : Tile_Op<"buffer_put"> {
  let summary = "`st.shared` of a run of elements";
  let arguments = (ins Variadic<Tile_Scalar>:$elements, Tile_Buffer:$buffer,
                       I32:$row, I32:$column);
  let assemblyFormat = [{
    $elements `to` $buffer `[` $row `,` $column `]` attr-dict `:`
    type($elements) `to` type($buffer)
  }];
  let hasVerifier = 1;
}

def Tile_SendOp : Tile_Op<"send"> {
  let summary = "`st.async` of 16 bytes to the cluster's first block";
  let description = [{
    The bytes count toward the first of `barriers`, in that block.
  }];
  let arguments = (ins Variadic<Tile_Scalar>:$elements, Tile_Buffer:$buffer,
                       I32:$row, I32:$column, Tile_Barriers:$barriers);
  let assemblyFormat = [{
    $elements `to` $buffer `[` $row `,` $column `]` `signal` $barriers attr-dict
    `:` type($elements) `to` type($buffer) `,` type($barriers)
  }];
  let hasVerifier = 1;
}

def Tile_BarriersOp : Tile_Op<"barriers"> {
  let summary = "mbarriers whose phases each take `arrivals` arrivals";
  let description = [{
    Becomes `mbarrier.init`. The barriers can be used after the next `sync`.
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
  let summary = "Waits for the phase with the given parity to complete";
  let description = [{
    Becomes a loop around `mbarrier.try_wait.parity`. A new barrier counts as
    having completed a phase of parity 1.
  }];
}

def Tile_BarrierArriveOp : Tile_BarrierOp<"barrier_arrive",
    (ins UnitAttr:$cluster), "(`cluster` $cluster^)?"> {
  let summary = "A warp's `mbarrier.arrive`, in its block or its whole cluster";
}

def Tile_BarrierExpectOp : Tile_BarrierOp<"barrier_expect",
    (ins Tile_Count:$bytes), "`bytes` $bytes"> {
  let summary = "One thread's `mbarrier.arrive.expect_tx` for `bytes` bytes";
}

//===----------------------------------------------------------------------===//
// Copies
//===----------------------------------------------------------------------===//

def Tile_TensorMapOp : Tile_Op<"tensor_map",
    [AttrSizedOperandSegments, NoMemoryEffect]> {
  let summary = "Builds the TMA descriptor of a batch of matrices, on the host";
  let description = [{
    A box spans the last two dimensions, and the last is assumed to be
    contiguous. The stride of a dimension of size 1 may be anything. If `usable`
    is false the map is empty, and a kernel must not use it. A box of tf32
    rounds the f32 matrix to nearest even.

    With a `window` it is an im2col map, of images whose last two dimensions are
    the group and the channel. A box's rows are pixels, and its columns count
    elements from the start of the first group. `window` has three values for
    each spatial axis: where the first window starts, how far after the last
    pixel the last window starts, and the stride.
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
  let summary = "`prefetch.tensormap`, ahead of the map's first use";
  let arguments = (ins Tile_TensorMap:$map);
  let assemblyFormat = "$map attr-dict `:` type($map)";
}

def Tile_PrefetchArrayOp : Tile_Op<"prefetch_array"> {
  let summary = "Prefetches a contiguous array into L2";
  let description = [{
    Every thread of the launch runs this op, and issues `prefetch.global.L2` for
    one cache line. The rest of the array is not prefetched.
  }];
  let arguments = (ins AnyStridedMemRef:$source);
  let assemblyFormat = "$source attr-dict `:` type($source)";
  let extraClassDeclaration = "static bool takes(MemRefType type);";
  let hasVerifier = 1;
}

def Tile_PrefetchLineOp : Tile_Op<"prefetch_line"> {
  let summary = "`prefetch.global.L2` of the cache line that holds an element";
  let arguments = (ins AnyStridedMemRef:$source, Variadic<I32>:$indices);
  let assemblyFormat = "$source `[` $indices `]` attr-dict `:` type($source)";
  let hasVerifier = 1;
}

// Ops that address global memory take an index for each dimension. A tile spans
// the last two.
//
// An op with an `indexing` region takes only a row and a column of an implicit
// matrix, such as the im2col matrix. The region maps those to the memref's
// indices, which may be out of bounds. It holds `arith` ops, and `get`s of one
// element, as from a page table. The elements of each 16-byte vector of the
// matrix must be adjacent in the memref's last dimension.

def Tile_LoadOp : Tile_Op<"load", [AttrSizedOperandSegments]> {
  let summary = "Starts a TMA load of a tile, with zeros out of bounds";
  let description = [{
    Becomes `cp.async.bulk.tensor`, and one thread runs it. If `multicast` is
    not 1, it is the size of the cluster, whose blocks all load the same tile:
    each block multicasts its share to all. Lowering the pipeline adds the
    mbarrier that counts the bytes. With `rows`, which are a first row and a
    count, the op fills only those rows of the buffer. With `evict_first`, L2
    drops the tile before other data.

    With `indexing`, `source` is an im2col map. The region yields the
    coordinates of a box's first pixel and channel, and then an offset for each
    spatial axis.
  }];
  let arguments = (ins Tile_TensorMap:$source, Variadic<I32>:$indices,
      Tile_Buffer:$buffer, Optional<Tile_Barriers>:$barriers,
      Optional<I32>:$index,
      DefaultValuedAttr<ConfinedAttr<I32Attr, [IntPositive]>, "1">:$multicast,
      OptionalAttr<ConfinedAttr<DenseI64ArrayAttr, [DenseArrayCount<2>]>>:$rows,
      UnitAttr:$evict_first);
  let regions = (region MaxSizedRegion<1>:$indexing);
  let assemblyFormat = [{
    $source `[` $indices `]` `into` $buffer
    (`signal` `(` $barriers^ `[` $index `]` `:` type($barriers) `)`)?
    attr-dict `:` qualified(type($source)) `,` type($buffer)
    (`indexing` $indexing^)?
  }];
  let extraClassDeclaration = [{
    /// The part of the buffer that the op fills.
    SharedTile getTile() {
      SharedTile tile = getBuffer().getType().getTile();
      tile.shape.row = getRows() ? (*getRows())[1] : tile.shape.row;
      return tile;
    }
  }];
  let hasRegionVerifier = 1;
}

def Tile_CopyOp : Tile_Op<"copy"> {
  let summary = "Starts one of the `parts` of a tile's copy, in all threads";
  let description = [{
    Elements out of bounds become zeros. `rows_inside` and `columns_inside`
    promise that the tile is in bounds along that axis. Rows must be contiguous
    and start on 16-byte boundaries, unless the copy is a `gather`.

    An `asynchronous` copy becomes `cp.async`. A synchronous copy becomes
    `ld.global`, and its data waits in registers for the next `copy_commit`,
    which must be in the same MLIR block.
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
  let summary = "`cp.async.commit_group`, or `st.shared` of synchronous copies";
  let arguments = (ins UnitAttr:$asynchronous);
  let assemblyFormat = "attr-dict";
}

def Tile_CopyWaitOp : Tile_Op<"copy_wait"> {
  let summary = "`cp.async.wait_group`: leaves only `pending` groups in flight";
  let arguments = (ins Tile_Count:$pending);
  let assemblyFormat = "`pending` $pending attr-dict";
}

def Tile_ReadOp : Tile_Op<"read"> {
  let summary = "Reads the k-block of a tile that starts at `k` into registers";
  let description = [{
    Becomes `ldmatrix` where that can load the operand, and otherwise
    `ld.shared`. The tile is K-major unless it is `transposed`, and may have more
    rows than the operand. Elements are rounded or widened to the result's type.

    With a region, the tile holds bytes, or words of packed 4-bit codes. The
    region dequantizes: it takes one such element, its row and its K within the
    k-block, and yields the operand's element.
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

def Tile_ReadFragmentOp : Tile_Op<"read_fragment"> {
  let summary = "Reads the start of a tile into the layout of an accumulator";
  let description = [{
    If the tile has only eight rows, its first stands for every row. With
    `transposed`, the tile's rows are the columns of the result.
  }];
  let arguments = (ins Tile_Buffer:$buffer, UnitAttr:$transposed);
  let results = (outs Tile_Fragment:$result);
  let assemblyFormat = "$buffer attr-dict `:` type($buffer) `->` type($result)";
  let hasVerifier = 1;
}

def Tile_WriteFragmentOp : Tile_Op<"write_fragment"> {
  let summary = "Fills a tile from a fragment, with `stmatrix` or `st.shared`";
  let arguments = (ins Tile_Fragment:$value, Tile_Buffer:$buffer);
  let assemblyFormat =
      "$value `to` $buffer attr-dict `:` type($value) `to` type($buffer)";
  let hasVerifier = 1;
}

def Tile_ReadMetadataOp : Tile_Op<"read_metadata"> {
  let summary = "Reads a tile of A's sparsity metadata with `ld.shared`";
  let arguments = (ins Tile_Buffer:$buffer);
  let results = (outs Tile_Metadata:$result);
  let assemblyFormat = "$buffer attr-dict `:` type($buffer) `->` type($result)";
  let hasVerifier = 1;
}

def Tile_StoreOp : Tile_Op<"store", [AttrSizedOperandSegments]> {
  let summary = "Writes a tile of results to global memory";
  let description = [{
    Each warp passes its part of `value` through its own `depth` buffers of
    `staging`, one subtile at a time, so no warp waits for another.

    The region is the epilogue of one subtile. It takes the subtile's first row
    and column, the thread's lane, and the accumulators as a fragment. If
    `gated`, the result has half of `value`'s columns, and a second fragment has
    the accumulators of the other half. A fragment of each of `aux_inputs` comes
    last. The region yields a fragment for the destination and for each of
    `aux_outputs`. The auxiliary arrays have the destination's shape, and
    elements that are no wider. If the region's fragments are wider than a
    staging buffer, it takes so many adjacent subtiles as one.

    Nothing is written from `rows` and `columns` on. `rows` may be less than the
    memref has only if `clipped`. Where `aligned` or an entry of `aux_aligned`
    holds, that array's rows start and end on 16-byte boundaries, and subtiles
    move by TMA if there is a `map` and otherwise in vectors. Misaligned rows
    move element by element. `down` says that `indexing` puts a column's elements
    side by side, and not a row's.

    With `segment`, the destination's rows are contiguous, and that many columns
    of them are staged together, to go out in aligned vectors. If `joined`, a
    segment is a whole row, and the rows lie end to end.
  }];
  let arguments = (ins Tile_Fragment:$value, Tile_Matrices:$destination,
      Variadic<I32>:$indices, I32:$rows, I32:$columns, I1:$aligned,
      Optional<Tile_TensorMap>:$map, Tile_Array:$staging,
      ConfinedAttr<I32Attr, [IntPositive]>:$depth, UnitAttr:$clipped,
      UnitAttr:$down, DefaultValuedAttr<Tile_Count, "0">:$segment,
      UnitAttr:$joined, UnitAttr:$gated, Variadic<Tile_Matrices>:$aux_inputs,
      Variadic<Tile_Matrices>:$aux_outputs, Variadic<I1>:$aux_aligned);
  let regions = (region SizedRegion<1>:$body, MaxSizedRegion<1>:$indexing);
  let assemblyFormat = [{
    $value `to` $destination `[` $indices `]` `until` `[` $rows `,` $columns `]`
    `aligned` $aligned (`by` $map^ `:` qualified(type($map)))?
    (`aux_inputs` `(` $aux_inputs^ `:` type($aux_inputs) `)`)?
    (`aux_outputs` `(` $aux_outputs^ `:` type($aux_outputs) `)`)?
    (`aux_aligned` `(` $aux_aligned^ `)`)?
    `through` $staging attr-dict `:`
    type($value) `,` type($destination) `,` type($staging) $body
    (`indexing` $indexing^)?
  }];
  let extraClassDeclaration = [{
    /// The registers in which a thread loads `aux_inputs` ahead.
    static constexpr int64_t kFetchedRegisters = 32;

    /// How the whole tile of results lies in registers.
    FragmentType getElementsType();

    /// One subtile with the elements of `array`, which is a fragment or memref.
    FragmentType getSubtileType(Value array);

    SmallVector<Type> getRegionArgumentTypes();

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
  let summary = "Yields results, or the indices of an `indexing` region";
  let arguments = (ins
      Variadic<AnyTypeOf<[AnyFloat, AnyInteger, Tile_Fragment]>>:$values);
  let assemblyFormat = "$values attr-dict `:` type($values)";
}

def Tile_StorePartialsOp : Tile_Op<"store_partials"> {
  let summary = "Stores split-K partials to a workspace slot with `st.global`";
  let description = [{
    With `rows`, only so many rows are stored, and a slot needs no more.
  }];
  let arguments = (ins Tile_Fragment:$value,
                       MemRefRankOf<[F32, F64, I32], [3]>:$slots, I32:$slot,
                       Optional<I32>:$rows);
  let assemblyFormat = [{
    $value `to` $slots `[` $slot `]` (`until` $rows^)? attr-dict `:`
    type($value) `,` type($slots)
  }];
  let hasVerifier = 1;
}

def Tile_StoreBufferOp : Tile_Op<"store_buffer"> {
  let summary = "Starts to store a buffer's f32s to a slot, or to add them to it";
  let description = [{
    Becomes `cp.async.bulk` or, where `add` holds, `cp.reduce.async.bulk`. One
    thread runs it. The elements keep the order that they have in shared memory,
    and the slots are contiguous.
  }];
  let arguments = (ins Tile_Buffer:$buffer, MemRefRankOf<[F32], [2]>:$slots,
                       I64:$slot, I1:$add);
  let assemblyFormat = [{
    $buffer `to` $slots `[` $slot `]` `add` $add attr-dict `:` type($buffer) `,`
    type($slots)
  }];
  let hasVerifier = 1;
}

def Tile_StoreWaitOp : Tile_Op<"store_wait"> {
  let summary = "`cp.async.bulk.wait_group` on this warp's TMA stores";
  let description = [{
    It waits until they have read shared memory or, if `written`, until they are
    complete.
  }];
  let arguments = (ins UnitAttr:$written);
  let assemblyFormat = "attr-dict";
}

#endif // TENSORCORE_DIALECT_TILE_IR_MEMORYOPS_TD

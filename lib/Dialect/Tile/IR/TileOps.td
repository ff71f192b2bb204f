//===- TileOps.td - Warp specialization and MMAs --------------------------===//

#ifndef TENSORCORE_DIALECT_TILE_IR_TILEOPS_TD
#define TENSORCORE_DIALECT_TILE_IR_TILEOPS_TD

include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
include "Dialect/Tile/IR/ElementOps.td"
include "Dialect/Tile/IR/ExchangeOps.td"
include "Dialect/Tile/IR/FailureOps.td"
include "Dialect/Tile/IR/MemoryOps.td"
include "Dialect/Tile/IR/ThreadOps.td"

//===----------------------------------------------------------------------===//
// Blocks, warps and synchronization
//===----------------------------------------------------------------------===//

def Tile_BlockIdOp : Tile_Op<"block_id", [Pure]> {
  let summary = "The block's index, `%ctaid.x`, and the grid size, `%nctaid.x`";
  let results = (outs I32:$id, I32:$count);
  let assemblyFormat = "attr-dict";
}

def Tile_ElectOp : Tile_Op<"elect"> {
  let summary = "True in one thread of the enclosing role, or of the block";
  let description = [{
    Becomes `elect.sync`. The elected thread is in the role's first warp or,
    with `warp`, in warp `warp` modulo the number of its warps.
  }];
  let arguments = (ins Optional<I32>:$warp);
  let results = (outs I1:$result);
  let builders = [OpBuilder<(ins), "build($_builder, $_state, Value());">];
  let assemblyFormat = "(`of` $warp^)? attr-dict";
}

def Tile_WarpSpecializeOp : Tile_Op<"warp_specialize", [NoTerminator, SingleBlock,
                                     RecursiveMemoryEffects]> {
  let summary = "Gives consecutive ranges of warps different roles";
  let description = [{
    Region i runs on the next `warps[i]` warps, which form `groups[i]` equal
    groups. Its argument is the index of the group. With `registers`, each role
    first sets its threads' register count with `setmaxnreg`.
  }];
  let arguments = (ins DenseI64ArrayAttr:$warps, DenseI64ArrayAttr:$groups,
                       OptionalAttr<DenseI64ArrayAttr>:$registers);
  let regions = (region VariadicRegion<SizedRegion<1>>:$roles);
  let assemblyFormat = [{
    `warps` $warps `groups` $groups (`registers` $registers^)? $roles attr-dict
  }];
  let hasVerifier = 1;
}

def Tile_SyncOp : Tile_Op<"sync"> {
  let summary = "`bar.sync` of the block, or `barrier.cluster` of the cluster";
  let arguments = (ins UnitAttr:$cluster);
  let assemblyFormat = "(`cluster` $cluster^)? attr-dict";
}

def Tile_NamedBarrierOp : Tile_Op<"named_barrier"> {
  let summary = "`bar.sync` or `bar.arrive` of some of the block's warps";
  let description = [{
    The barrier `id`, of at most 15, opens once so many `warps` have reached it.
    With `arrive`, a warp counts among them, but does not wait. Barrier 0 is
    also that of `sync`, so the other warps must have passed their last one.
  }];
  let arguments = (ins I32:$id, Tile_Count:$warps, UnitAttr:$arrive);
  let assemblyFormat = "(`arrive` $arrive^)? $id `warps` $warps attr-dict";
}

def Tile_ProxyFenceOp : Tile_Op<"proxy_fence"> {
  let summary = "`fence.proxy.async` on the block's shared memory, or on `global`";
  let description = [{
    Barriers alone do not order threads' accesses before those of TMA. This
    fence must come between the two, on either side of the barrier.
  }];
  let arguments = (ins UnitAttr:$global);
  let assemblyFormat = "attr-dict";
}

def Tile_AwaitPriorKernelOp : Tile_Op<"await_prior_kernel"> {
  let summary = "Waits for the previous kernel, and lets the next one start";
  let description = [{
    Becomes `griddepcontrol.wait` and `griddepcontrol.launch_dependents`. Under
    dependent launch, only reads of arrays that are settled may precede it.
  }];
  let assemblyFormat = "attr-dict";
}

def Tile_StartNextKernelOp : Tile_Op<"start_next_kernel"> {
  let summary = "`griddepcontrol.launch_dependents`, without the wait";
  let assemblyFormat = "attr-dict";
}

def Tile_IsSettledOp : Tile_Op<"is_settled", [Pure]> {
  let summary = "Whether no kernel that may be in flight writes the arrays";
  let description = [{
    The operands are parameters of the kernel, which reads each element of them
    once. `tensorcore-overlap-launches` has the host give the answer. Without
    that pass, it is false.
  }];
  let arguments = (ins Variadic<Tile_TensorMap>:$arrays);
  let results = (outs I1:$result);
  let assemblyFormat = "$arrays attr-dict `:` type($arrays)";
}

//===----------------------------------------------------------------------===//
// Arithmetic
//===----------------------------------------------------------------------===//

def Tile_UndefinedOp : Tile_Op<"undefined", [Pure]> {
  let summary = "An uninitialized accumulator";
  let results = (outs Tile_Fragment:$result);
  let assemblyFormat = "attr-dict `:` qualified(type($result))";
}

def Tile_ZerosOp : Tile_Op<"zeros", [Pure]> {
  let summary = "An accumulator of zeros";
  let results = (outs Tile_Fragment:$result);
  let assemblyFormat = "attr-dict `:` qualified(type($result))";
}

def Tile_MmaOp : Tile_Op<"mma", [
    AllTypesMatch<["accumulator", "result"]>]> {
  let summary = "Accumulates the product of two k-blocks in registers";
  let description = [{
    Becomes `mma.sync` if the operands are `matrices`, and otherwise scalar
    `fma` or `mad`. With `metadata`, `a` is 2:4 sparse and has half the K of
    `b`. If `b` spans half a metadata block, `upper` selects the second half.
  }];
  let arguments = (ins Tile_Operand:$a, Tile_Operand:$b,
                       Tile_Fragment:$accumulator,
                       Optional<Tile_Metadata>:$metadata, UnitAttr:$upper);
  let results = (outs Tile_Fragment:$result);
  let assemblyFormat = [{
    $a `,` $b `,` $accumulator
    (`sparse` `(` $metadata^ `:` type($metadata) `)`)? attr-dict `:`
    type($a) `,` type($b) `->` type($result)
  }];
  let hasVerifier = 1;
}

def Tile_MmaAsyncOp : Tile_Op<"mma_async", [
    AllTypesMatch<["accumulator", "result"]>]> {
  let summary = "Starts an MMA of two tiles in shared memory";
  let description = [{
    Becomes `wgmma.fence`, a `wgmma.mma_async` for each k-block and each 64
    rows, and `wgmma.commit_group`. The product is added to the accumulator if
    `accumulate` is true, and otherwise overwrites it. `a` is M x K and `b` is N
    x K, unless they are `m_major` or `n_major`. The buffers stay in use, and
    the result must not be read, until an `mma_wait` covers the op.

    With `depth`, only the k-blocks that start below it are multiplied. For an
    accumulator of 64 rows, `a` may have only 8, which repeat.

    A 2:4 sparse `a` has half the K of `b`, and one `metadata` operand for each
    metadata block along K.
  }];
  let arguments = (ins Tile_Buffer:$a, Tile_Buffer:$b,
                       Tile_Fragment:$accumulator, I1:$accumulate,
                       Variadic<Tile_Metadata>:$metadata,
                       UnitAttr:$m_major, UnitAttr:$n_major,
                       OptionalAttr<Tile_Count>:$depth);
  let results = (outs Tile_Fragment:$result);
  let assemblyFormat = [{
    $a `,` $b `,` $accumulator `,` $accumulate
    (`sparse` `(` $metadata^ `:` type($metadata) `)`)? attr-dict `:`
    type($a) `,` type($b) `->` type($result)
  }];
  let hasVerifier = 1;
}

def Tile_MmaAsyncRSOp : Tile_Op<"mma_async_rs", [
    AllTypesMatch<["accumulator", "result"]>]> {
  let summary = "`mma_async` with the k-blocks of A in registers";
  let description = [{
    Becomes the RS form of `wgmma.mma_async`. The first k-block of `a` is
    multiplied by the k-block of `b` that starts at `k`, whose N may exceed the
    accumulator's. The registers of `a` also stay in use until an `mma_wait`
    covers the op.
  }];
  let arguments = (ins Tile_Fragment:$accumulator, Variadic<Tile_Operand>:$a,
                       Tile_Buffer:$b, Tile_Count:$k, I1:$accumulate,
                       UnitAttr:$n_major);
  let results = (outs Tile_Fragment:$result);
  let assemblyFormat = [{
    `[` $a `]` `,` $b `at` $k `,` $accumulator `,` $accumulate attr-dict `:`
    `[` type($a) `]` `,` type($b) `->` type($result)
  }];
  let hasVerifier = 1;
}

def Tile_MmaWaitOp : Tile_Op<"mma_wait", [
    AllTypesMatch<["accumulator", "result"]>]> {
  let summary = "`wgmma.wait_group`: leaves only `pending` MMA ops in flight";
  let arguments = (ins Tile_Fragment:$accumulator, Tile_Count:$pending);
  let results = (outs Tile_Fragment:$result);
  let assemblyFormat = [{
    $accumulator `pending` $pending attr-dict `:` type($result)
  }];
}

def Tile_TabulateOp : Tile_Op<"tabulate", [RecursiveMemoryEffects]> {
  let summary = "A fragment that holds a function of the row, or of the column";
  let description = [{
    The region takes the index within the tile. It must yield the same value
    throughout each aligned run of `granule` indices, because it may be
    evaluated at any index of the run.
  }];
  let arguments = (ins UnitAttr:$columns,
                       ConfinedAttr<I32Attr, [IntPowerOf2]>:$granule);
  let results = (outs Tile_Fragment:$result);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = "attr-dict `:` qualified(type($result)) $body";
  let hasRegionVerifier = 1;
}

def Tile_PromoteOp : Tile_Op<"promote", [Pure, SameOperandsAndResultType]> {
  let summary = "Adds a partial accumulator, times any scales, to the total";
  let arguments = (ins Tile_Fragment:$total, Tile_Fragment:$partial,
                       Variadic<Tile_Fragment>:$scales);
  let results = (outs Tile_Fragment:$result);
  let assemblyFormat = [{
    $total `,` $partial (`times` $scales^)? attr-dict `:` type($result)
  }];
  let hasVerifier = 1;
}

#endif // TENSORCORE_DIALECT_TILE_IR_TILEOPS_TD

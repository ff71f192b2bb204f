//===- TileOps.td - Kernels, roles and arithmetic -------------------------===//

#ifndef TENSORCORE_DIALECT_TILE_IR_TILEOPS_TD
#define TENSORCORE_DIALECT_TILE_IR_TILEOPS_TD

include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
include "Dialect/Tile/IR/ElementOps.td"
include "Dialect/Tile/IR/FailureOps.td"
include "Dialect/Tile/IR/MemoryOps.td"
include "Dialect/Tile/IR/ThreadOps.td"

//===----------------------------------------------------------------------===//
// Who does what
//===----------------------------------------------------------------------===//

def Tile_BlockIdOp : Tile_Op<"block_id", [Pure]> {
  let summary = "This block's number, and how many were launched";
  let results = (outs I32:$id, I32:$count);
  let assemblyFormat = "attr-dict";
}

def Tile_ElectOp : Tile_Op<"elect"> {
  let summary = "True in one thread of the enclosing role, or of the block";
  let description = [{
    It is in the first warp, or with a `turn` in that one, modulo the warps.
  }];
  let arguments = (ins Optional<I32>:$turn);
  let results = (outs I1:$result);
  let builders = [OpBuilder<(ins), "build($_builder, $_state, Value());">];
  let assemblyFormat = "(`of` $turn^)? attr-dict";
}

def Tile_WarpSpecializeOp : Tile_Op<"warp_specialize", [NoTerminator, SingleBlock,
                                     RecursiveMemoryEffects]> {
  let summary = "Gives consecutive warps different work";
  let description = [{
    Region i runs on the next `warps[i]` warps, which form `teams[i]` equal
    teams. Its argument is the team's number. With `registers`, each role first
    changes its threads' register count.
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
  let summary = "Waits for every thread of the block, or of its cluster";
  let arguments = (ins UnitAttr:$cluster);
  let assemblyFormat = "(`cluster` $cluster^)? attr-dict";
}

def Tile_ProxyFenceOp : Tile_Op<"proxy_fence"> {
  let summary = "`fence.proxy.async` on the block's own shared memory";
  let description = [{
    Barriers alone do not order threads' accesses before those of TMA. This
    must stand between the two, on either side of the barrier.
  }];
  let assemblyFormat = "attr-dict";
}

def Tile_AwaitPriorKernelOp : Tile_Op<"await_prior_kernel"> {
  let summary = "Waits for the kernel ahead, and lets the next one start";
  let description = [{
    Under dependent launch, no access to global memory may come before it.
  }];
  let assemblyFormat = "attr-dict";
}

//===----------------------------------------------------------------------===//
// Arithmetic
//===----------------------------------------------------------------------===//

def Tile_UndefinedOp : Tile_Op<"undefined", [Pure]> {
  let summary = "Registers that hold nothing yet";
  let results = (outs Tile_Fragment:$result);
  let assemblyFormat = "attr-dict `:` qualified(type($result))";
}

def Tile_ZerosOp : Tile_Op<"zeros", [Pure]> {
  let summary = "Registers that hold zeros";
  let results = (outs Tile_Fragment:$result);
  let assemblyFormat = "attr-dict `:` qualified(type($result))";
}

def Tile_MmaOp : Tile_Op<"mma", [
    AllTypesMatch<["accumulator", "result"]>]> {
  let summary = "Adds the product of two slices in registers";
  let description = [{
    With `positions`, `a` is sparse and half as deep as `b`. Where `b` is half a
    block deep, `upper` says that it is the second half.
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
  let summary = "Starts the product of two tiles in shared memory";
  let description = [{
    Adds it to the accumulator if `accumulate`, and otherwise overwrites that.
    `a` is M x K and `b` is N x K, unless they are `m_major` or `n_major`. The
    buffers stay in use, and the result is unreadable, until a `multiply_wait`
    covers the product.

    A sparse `a` is half as deep, and has `positions` for each block along K.
  }];
  let arguments = (ins Tile_Buffer:$a, Tile_Buffer:$b,
                       Tile_Fragment:$accumulator, I1:$accumulate,
                       Variadic<Tile_Metadata>:$metadata,
                       UnitAttr:$m_major, UnitAttr:$n_major);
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
  let summary = "The same as `multiply_async`, with the slices of A in registers";
  let description = [{
    The first slice meets `b` at `k`. The slices' registers stay in use too.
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
  let summary = "Waits for all but the latest `pending` products";
  let arguments = (ins Tile_Fragment:$accumulator, Tile_Count:$pending);
  let results = (outs Tile_Fragment:$result);
  let assemblyFormat = [{
    $accumulator `pending` $pending attr-dict `:` type($result)
  }];
}

def Tile_TabulateOp : Tile_Op<"tabulate", [RecursiveMemoryEffects]> {
  let summary = "Registers that hold a function of the row, or of the column";
  let description = [{
    The region takes the index within the tile. It gives one value over each
    aligned run of `granule`, and so may be asked for any index of the run.
  }];
  let arguments = (ins UnitAttr:$columns,
                       ConfinedAttr<I32Attr, [IntPowerOf2]>:$granule);
  let results = (outs Tile_Fragment:$result);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = "attr-dict `:` qualified(type($result)) $body";
  let hasRegionVerifier = 1;
}

def Tile_PromoteOp : Tile_Op<"promote", [Pure, SameOperandsAndResultType]> {
  let summary = "Adds partial sums, times any scales, to their totals";
  let arguments = (ins Tile_Fragment:$total, Tile_Fragment:$partial,
                       Variadic<Tile_Fragment>:$scales);
  let results = (outs Tile_Fragment:$result);
  let assemblyFormat = [{
    $total `,` $partial (`times` $scales^)? attr-dict `:` type($result)
  }];
  let hasVerifier = 1;
}

#endif // TENSORCORE_DIALECT_TILE_IR_TILEOPS_TD

//===- ExchangeOps.td - How SIMT threads and blocks talk ------------------===//

#ifndef TENSORCORE_DIALECT_TILE_IR_EXCHANGEOPS_TD
#define TENSORCORE_DIALECT_TILE_IR_EXCHANGEOPS_TD

include "Dialect/Tile/IR/TileTypes.td"

def Tile_BallotOp : Tile_Op<"ballot"> {
  let summary = "`vote.sync.ballot`: a bit for each lane, which all must run it";
  let arguments = (ins I1:$condition);
  let results = (outs I32:$lanes);
  let assemblyFormat = "$condition attr-dict";
}

def Tile_SyncWarpOp : Tile_Op<"sync_warp"> {
  let summary = "`bar.warp.sync` of the whole warp";
  let assemblyFormat = "attr-dict";
}

def Tile_Stored : AnyTypeOf<[I1, I8, UI8, I16, I32, I64, AnyFloat]>;

def Tile_SharedGetOp : Tile_Op<"shared_get"> {
  let summary = "`ld.shared` of one scalar";
  let description = [{
    `offset` counts bytes from the start of shared memory, which the kernel's
    attribute must reserve.
  }];
  let arguments = (ins I32:$offset);
  let results = (outs Tile_Stored:$value);
  let assemblyFormat = "$offset attr-dict `:` type($value)";
}

def Tile_SharedPutOp : Tile_Op<"shared_put"> {
  let summary = "`st.shared` of one scalar, at an offset as for `shared_get`";
  let arguments = (ins Tile_Stored:$value, I32:$offset);
  let assemblyFormat = "$value `to` $offset attr-dict `:` type($value)";
}

def Tile_SharedIncrementOp : Tile_Op<"shared_increment"> {
  let summary = "`red.shared.add` of 1 to an i32, at an offset as for `shared_get`";
  let arguments = (ins I32:$offset);
  let assemblyFormat = "$offset attr-dict";
}

def Tile_Words : MemRefRankOf<[I64], [1]>;

def Tile_ArriveOp : Tile_Op<"arrive"> {
  let summary = "Counts a warp among `count`, and says whether it is the last";
  let description = [{
    The whole warp runs the op, and never waits for another. The last warp then
    sees all that the others stored, or saw, before they arrived. The counter
    must start at zero, and the last warp resets it.
  }];
  let arguments = (ins Tile_Words:$counters, I64:$index, I32:$count);
  let results = (outs I1:$is_last);
  let assemblyFormat =
      "$counters `[` $index `]` `of` $count attr-dict `:` type($counters)";
}

// The ops from here on access one word of global memory atomically, at the
// scope of the GPU. They order no other access, unless they `acquire` or
// `release`.

def Tile_AtomicIncrementOp : Tile_Op<"atomic_increment"> {
  let summary = "`atom.add` of 1, which gives the word's earlier value";
  let arguments = (ins Tile_Words:$words, I64:$index);
  let results = (outs I64:$value);
  let assemblyFormat = "$words `[` $index `]` attr-dict `:` type($words)";
}

def Tile_AtomicGetOp : Tile_Op<"atomic_get"> {
  let summary = "`ld.relaxed.gpu`, which sees what other running blocks put";
  let arguments = (ins Tile_Words:$words, I64:$index, UnitAttr:$acquire);
  let results = (outs I64:$value);
  let assemblyFormat = "$words `[` $index `]` attr-dict `:` type($words)";
}

def Tile_AtomicPutOp : Tile_Op<"atomic_put"> {
  let summary = "`st.relaxed.gpu`";
  let arguments = (ins I64:$value, Tile_Words:$words, I64:$index,
                       UnitAttr:$release);
  let assemblyFormat =
      "$value `to` $words `[` $index `]` attr-dict `:` type($words)";
}

#endif // TENSORCORE_DIALECT_TILE_IR_EXCHANGEOPS_TD

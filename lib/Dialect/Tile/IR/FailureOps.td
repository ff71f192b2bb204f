//===- FailureOps.td - Bad data that only a kernel sees -------------------===//
//
// A kernel never traps. It stays in bounds, and writes its first failure to a
// record that the host reads later.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_DIALECT_TILE_IR_FAILUREOPS_TD
#define TENSORCORE_DIALECT_TILE_IR_FAILUREOPS_TD

include "mlir/Interfaces/SideEffectInterfaces.td"
include "Dialect/Tile/IR/TileTypes.td"

def Tile_ReportOp : Tile_Op<"report"> {
  let summary = "Records that a check failed, unless the record holds a failure";
  let description = [{
    `record` and `first` come from a `tc_host.checks`, and `check` is an index
    into its lists. The first `count` of the `values` replace the `{}`s in the
    message. One `atom.cas` picks which failing thread writes the record, and
    all threads continue.
  }];
  let arguments = (ins I64:$record, I64:$first, I64:$check, I64:$count,
                       Variadic<I64>:$values);
  let assemblyFormat = [{
    $check `of` $record `,` $first `,` $count (`(` $values^ `)`)? attr-dict
  }];
  let hasVerifier = 1;
}

def Tile_IsValidMetadataOp : Tile_Op<"is_valid_metadata", [Pure]> {
  let summary = "Whether this thread's sparsity metadata is valid";
  let description = [{
    A sparse MMA requires that the two indices of each group ascend.
  }];
  let arguments = (ins Tile_Metadata:$metadata);
  let results = (outs I1:$valid);
  let assemblyFormat = "$metadata attr-dict `:` qualified(type($metadata))";
}

#endif // TENSORCORE_DIALECT_TILE_IR_FAILUREOPS_TD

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
    `record` and `first` come from a `checks`, and `check` is an index into its
    lists. The first `count` of the `values` stand for `{}` in the message. One
    `atom.cas` chooses among the threads that fail, and all of them go on.
  }];
  let arguments = (ins I64:$record, I64:$first, I64:$check, I64:$count,
                       Variadic<I64>:$values);
  let assemblyFormat = [{
    $check `of` $record `,` $first `,` $count (`(` $values^ `)`)? attr-dict
  }];
  let hasVerifier = 1;
}

def Tile_IsValidMetadataOp : Tile_Op<"is_valid_metadata", [Pure]> {
  let summary = "Whether a sparse MMA takes this thread's sparsity metadata";
  let description = [{
    It does if the two places of each group ascend.
  }];
  let arguments = (ins Tile_Metadata:$metadata);
  let results = (outs I1:$valid);
  let assemblyFormat = "$metadata attr-dict `:` qualified(type($metadata))";
}

#endif // TENSORCORE_DIALECT_TILE_IR_FAILUREOPS_TD

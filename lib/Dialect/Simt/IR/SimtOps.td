//===- SimtOps.td - Scans, scatters and sorts -----------------------------===//

#ifndef TENSORCORE_DIALECT_SIMT_IR_SIMTOPS_TD
#define TENSORCORE_DIALECT_SIMT_IR_SIMTOPS_TD

include "mlir/Interfaces/DestinationStyleOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Simt_Dialect : Dialect {
  let name = "tc_simt";
  let cppNamespace = "::mlir::tensorcore::simt";
  let summary = "Array ops that linalg cannot express";
  let description = [{
    This dialect is internal, and its ops may change in any release. The front
    ends' many spellings are imported as these few ops, each of which has SIMT
    kernels. They take tensors or memrefs.
  }];
}

def Simt_Array : AnyTypeOf<[AnyRankedTensor, AnyStridedMemRef]>;

class Simt_ArrayOp<string mnemonic> : Op<Simt_Dialect, mnemonic, [
    AttrSizedOperandSegments, DestinationStyleOpInterface,
    DeclareOpInterfaceMethods<MemoryEffectsOpInterface>, SingleBlock]> {
  let results = (outs Variadic<AnyRankedTensor>:$results);
  let regions = (region SizedRegion<1>:$region);
  let extraClassDeclaration = [{
    MutableOperandRange getDpsInitsMutable() { return getOutputsMutable(); }
  }];
  let hasRegionVerifier = 1;
}

def Simt_ScanOp : Simt_ArrayOp<"scan"> {
  let summary = "Running totals along the middle of three dimensions";
  let description = [{
    The region takes the total so far of each array, then the next element of
    each, and yields the next totals. Without `initial`, the scan is inclusive,
    and starts from the first elements. With it, the scan is exclusive, and
    starts from `initial`, which lacks the middle dimension.
  }];
  let arguments = (ins Variadic<Simt_Array>:$inputs,
                       Variadic<Simt_Array>:$initial,
                       Variadic<Simt_Array>:$outputs);
  let assemblyFormat = [{
    attr-dict `ins` `(` $inputs `:` type($inputs) `)`
    (`initial` `(` $initial^ `:` type($initial) `)`)?
    `outs` `(` $outputs `:` type($outputs) `)` $region (`->` type($results)^)?
  }];
}

def Simt_ScatterOp : Simt_ArrayOp<"scatter"> {
  let summary = "Combines slices of `updates` into places that an array holds";
  let description = [{
    The dimensions `batch_dims` of the updates index `places`. A place is a
    row-major index over the dimensions `dims` of the outputs, and one that is
    out of range is skipped. The other dimensions of the updates stand for the
    other dimensions of the outputs, in order, and may be shorter. The region
    takes an element of each update, then the element of each output, and yields
    the outputs' new elements.

    Without `order`, no two places are equal. With it, there is one batch
    dimension, `places` is sorted, and place i belongs to update `order[i]`.
    Updates of one place are then applied one after another.
  }];
  let arguments = (ins Variadic<Simt_Array>:$updates, Simt_Array:$places,
                       Optional<Simt_Array>:$order,
                       Variadic<Simt_Array>:$outputs,
                       DenseI64ArrayAttr:$batch_dims, DenseI64ArrayAttr:$dims);
  let assemblyFormat = [{
    `batch_dims` $batch_dims `dims` $dims attr-dict
    `ins` `(` $updates `:` type($updates) `)`
    `places` `(` $places `:` type($places) `)`
    (`order` `(` $order^ `:` type($order) `)`)?
    `outs` `(` $outputs `:` type($outputs) `)` $region (`->` type($results)^)?
  }];
}

def Simt_SortOp : Simt_ArrayOp<"sort"> {
  let summary = "A stable sort of the rows of matrices";
  let description = [{
    The outputs are the sorted inputs, and then the i32 or i64 column that each
    element came from. The region has one of two forms:

    - A key takes an element of the only input, and yields an integer of whole
      bytes. Keys ascend, as unsigned numbers.
    - A comparator takes an element of each input, then another of each, and
      yields whether the first ones come first. Elements are tied if it gives
      the same answer both ways.
  }];
  let arguments = (ins Variadic<Simt_Array>:$inputs,
                       Variadic<Simt_Array>:$outputs);
  let assemblyFormat = [{
    attr-dict `ins` `(` $inputs `:` type($inputs) `)`
    `outs` `(` $outputs `:` type($outputs) `)` $region (`->` type($results)^)?
  }];
}

def Simt_YieldOp : Op<Simt_Dialect, "yield", [Pure, Terminator,
    ParentOneOf<["ScanOp", "ScatterOp", "SortOp"]>]> {
  let summary = "Ends the region of a scan, a scatter or a sort";
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "attr-dict $values `:` type($values)";
}

#endif // TENSORCORE_DIALECT_SIMT_IR_SIMTOPS_TD

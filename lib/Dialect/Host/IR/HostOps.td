//===- HostOps.td - Ops of host functions ---------------------------------===//

#ifndef TENSORCORE_DIALECT_HOST_IR_HOSTOPS_TD
#define TENSORCORE_DIALECT_HOST_IR_HOSTOPS_TD

include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Host_Dialect : Dialect {
  let name = "tc_host";
  let cppNamespace = "::mlir::tensorcore::host";
  let summary = "What a host function does around its kernels";
  let description = [{
    Internal: its ops may change in any release. They check a call's arguments,
    launch kernels and report results. They may stand in any region.
  }];
}

class Host_Op<string mnemonic, list<Trait> traits = []>
    : Op<Host_Dialect, mnemonic, traits>;

def Host_LaunchOp : Host_Op<"launch", [AttrSizedOperandSegments,
    DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "Launches a kernel";
  let description = [{
    Starts `blocks` blocks, which may be none. Of a persistent kernel it starts
    no more than the device holds at once.

    The kernel's arguments are the inputs, then the outputs. A memref is passed
    as the address of its first element, then each dynamic size and then each
    dynamic stride as an i64. An `index` is an i64 too.

    `work` is for the profile and the totals: the bytes of the kernel's arrays,
    and for a product its batch, M, N, K and an SM's peak operations in a cycle.
  }];
  let arguments = (ins SymbolRefAttr:$kernel, I64:$blocks,
                       Variadic<AnyType>:$inputs,
                       Variadic<AnyType>:$outputs, Variadic<I64>:$work);
  let assemblyFormat = [{
    $kernel `blocks` $blocks (`ins` `(` $inputs^ `:` type($inputs) `)`)?
    (`outs` `(` $outputs^ `:` type($outputs) `)`)? (`work` `(` $work^ `)`)?
    attr-dict
  }];
}

def Host_FusedOp : Host_Op<"fused", [NoTerminator, NoRegionArguments,
                                     SingleBlock, RecursiveMemoryEffects]> {
  let summary = "linalg ops that share a kernel, which works row by row";
  let description = [{
    Each runs over the same rows, and perhaps then over the same static columns.
    Each array that one of them writes is written by no other, and is read only
    by later ones, at the same place.
  }];
  let regions = (region SizedRegion<1>:$ops);
  let assemblyFormat = "attr-dict-with-keyword $ops";
  let extraClassDeclaration = [{
    /// The longest row that a block's registers hold.
    static constexpr int64_t kMaxColumns = 16384;
  }];
}

def Host_RequireOp : Host_Op<"require"> {
  let summary = "Refuses the call, before any launch, unless a condition holds";
  let description = [{
    The error is the op's place and the message, in which each `{}` stands for
    the next of the `values`. In the body that `emitKernel` is given, it is a
    check for the kernel to make, and becomes a `report`.
  }];
  let arguments = (ins I1:$condition, StrAttr:$message, Variadic<I64>:$values);
  let assemblyFormat = "$condition `,` $message (`(` $values^ `)`)? attr-dict";
}

def Host_ChecksOp : Host_Op<"checks"> {
  let summary = "Declares, on the host, what a kernel may report";
  let description = [{
    Each check has a place and a message. `record` is the address of the call's
    failure record. The checks' codes count up from `first`, which is not 0.
  }];
  let arguments = (ins StrArrayAttr:$places, StrArrayAttr:$messages);
  let results = (outs I64:$record, I64:$first);
  let assemblyFormat = "$messages `at` $places attr-dict";
  let hasVerifier = 1;
}

def Host_FetchOp : Host_Op<"fetch", [MemoryEffects<[MemRead]>]> {
  let summary = "Waits for the launches so far, and reads a number of theirs";
  let description = [{
    It gives 0 while the call is only measured. A `require` that depends on it
    refuses the call after those launches.
  }];
  let arguments = (ins MemRefRankOf<[I64], [0]>:$source);
  let results = (outs I64:$result);
  let assemblyFormat = "$source attr-dict `:` type($source)";
}

def Host_ResultOp : Host_Op<"result", [AllTypesMatch<["buffer", "result"]>]> {
  let summary = "Says what sizes the buffer of a dynamic result must have";
  let description = [{
    `buffer` is an argument that has no other use, and `sizes` are for its
    dynamic dimensions. A call with another shape is refused. A caller that has
    no buffer yet learns the shape from here.
  }];
  let arguments = (ins AnyStridedMemRef:$buffer, Variadic<Index>:$sizes);
  let results = (outs AnyStridedMemRef:$result);
  let assemblyFormat = "$buffer `(` $sizes `)` attr-dict `:` type($buffer)";
}

def Host_ObserveOp : Host_Op<"observe"> {
  let summary = "Shows arrays and scalars to the call's observer, if it has one";
  let description = [{
    `tc-run --check` puts one on each side of an op, to see what it read and
    what it wrote.
  }];
  let arguments = (ins I64Attr:$id,
      Variadic<AnyTypeOf<[AnyStridedMemRef, AnyInteger, Index, AnyFloat]>>:$values);
  let assemblyFormat = "$id (`(` $values^ `:` type($values) `)`)? attr-dict";
}

#endif // TENSORCORE_DIALECT_HOST_IR_HOSTOPS_TD

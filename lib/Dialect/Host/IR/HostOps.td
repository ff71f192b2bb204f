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
    This dialect is internal, and its ops may change in any release. The ops
    check a call's arguments, launch kernels and report results. They may appear
    in any region.
  }];
}

class Host_Op<string mnemonic, list<Trait> traits = []>
    : Op<Host_Dialect, mnemonic, traits>;

def Host_LaunchOp : Host_Op<"launch", [AttrSizedOperandSegments,
    DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "Launches a kernel";
  let description = [{
    Launches a grid of `blocks` CTAs, which may be zero. A persistent kernel
    gets no more CTAs than can be resident on the device at once.

    The kernel's arguments are the inputs, and then the outputs. A memref is
    passed as the address of its first element, then each dynamic size as an
    i64, and then each dynamic stride as an i64. An `index` is also passed as an
    i64.

    `work` feeds the profile and its totals. It holds the bytes of the kernel's
    arrays and, for a GEMM, its batch, M, N and K and one SM's peak operations
    per cycle.

    A `reusable` launch writes only new temporaries, which every other launch
    leaves as it found them.
  }];
  let arguments = (ins SymbolRefAttr:$kernel, I64:$blocks,
                       Variadic<AnyType>:$inputs,
                       Variadic<AnyType>:$outputs, Variadic<I64>:$work,
                       UnitAttr:$reusable);
  let assemblyFormat = [{
    $kernel `blocks` $blocks (`ins` `(` $inputs^ `:` type($inputs) `)`)?
    (`outs` `(` $outputs^ `:` type($outputs) `)`)? (`work` `(` $work^ `)`)?
    attr-dict
  }];
}

class Host_GroupOp<string mnemonic> : Host_Op<mnemonic, [
    NoTerminator, NoRegionArguments, SingleBlock, RecursiveMemoryEffects]> {
  let regions = (region SizedRegion<1>:$ops);
}

def Host_FusedOp : Host_GroupOp<"fused"> {
  let summary = "Ops that share one loop nest, and so one SIMT kernel";
  let description = [{
    The group's loops have the given `sizes`. A `linalg.fill` in the region gives
    the initial value of a later op's result. Every other op has one of `maps`,
    from the group's loops to its own, and is repeated along the loops that its
    map lacks. All reductions reduce the same loops, which are the *columns*. The
    other loops enumerate the *rows*.

    An element that one op writes is written by no other op, and is accessed
    only in the same iteration.
  }];
  let arguments = (ins DenseI64ArrayAttr:$sizes, AffineMapArrayAttr:$maps);
  let assemblyFormat = "attr-dict-with-keyword $ops";
}

def Host_MergedOp : Host_GroupOp<"merged"> {
  let summary = "Independent ops that share one launch";
  let description = [{
    No op in the region writes an element that another one accesses. The ops
    are all SIMT ops, or all belong to one kernel family. Each SIMT op gets a
    range of the launch's blocks. One that needs several launches, or chooses
    among kernels at run time, is launched separately.
  }];
  let assemblyFormat = "attr-dict-with-keyword $ops";
}

def Host_RecomputedOp : Host_GroupOp<"recomputed"> {
  let summary = "A few rows, and the GEMM whose every block computes them again";
  let description = [{
    The region holds a `tc_host.fused`, such as a norm, and then a GEMM or a
    `tc_host.merged` of GEMMs. Their `a` is a result of the first op, which has
    no launch of its own. The first op writes nothing that it reads, and the
    GEMMs write nothing that it accesses.
  }];
  let extraClassDeclaration = "FusedOp getRows();";
  let hasRegionVerifier = 1;
  let assemblyFormat = "attr-dict-with-keyword $ops";
}

def Host_RequireOp : Host_Op<"require"> {
  let summary = "Refuses the call, before any launch, unless a condition holds";
  let description = [{
    The error consists of the op's source location and the message, in which
    each `{}` stands for the next of the `values`. Inside the body that is
    passed to `emitKernel`, the op is a check that the kernel makes, and becomes
    a `report`.
  }];
  let arguments = (ins I1:$condition, StrAttr:$message, Variadic<I64>:$values);
  let assemblyFormat = "$condition `,` $message (`(` $values^ `)`)? attr-dict";
}

def Host_ChecksOp : Host_Op<"checks"> {
  let summary = "Declares, on the host, the failures that a kernel may report";
  let description = [{
    Each check has a source location in `locations`, and a message. `record` is the
    address of the call's failure record. The checks' codes count up from
    `first`, which is not 0.
  }];
  let arguments = (ins StrArrayAttr:$locations, StrArrayAttr:$messages);
  let results = (outs I64:$record, I64:$first);
  let assemblyFormat = "$messages `at` $locations attr-dict";
  let hasVerifier = 1;
}

def Host_FetchOp : Host_Op<"fetch", [MemoryEffects<[MemRead]>]> {
  let summary = "Waits for all earlier launches, and reads an i64 from the device";
  let description = [{
    The result is 0 in the run that only measures a call. A `require` that
    depends on the result refuses the call after the earlier launches have run.
    `purpose` ends the sentence "The call waits for the GPU, to learn".
  }];
  let arguments = (ins MemRefRankOf<[I64], [0]>:$source, StrAttr:$purpose);
  let results = (outs I64:$result);
  let assemblyFormat = "$source `,` $purpose attr-dict `:` type($source)";
}

def Host_ResultOp : Host_Op<"result", [AllTypesMatch<["buffer", "result"]>]> {
  let summary = "Declares the sizes that a dynamic result's buffer must have";
  let description = [{
    `buffer` is a function argument that has no other use, and `sizes` are the
    sizes of its dynamic dimensions. A call with any other shape is refused. A
    caller that has not yet allocated the buffer learns its shape from this op.
  }];
  let arguments = (ins AnyStridedMemRef:$buffer, Variadic<Index>:$sizes);
  let results = (outs AnyStridedMemRef:$result);
  let assemblyFormat = "$buffer `(` $sizes `)` attr-dict `:` type($buffer)";
}

def Host_ObserveOp : Host_Op<"observe"> {
  let summary = "Shows arrays and scalars to the call's observer, if it has one";
  let description = [{
    `tc-run --check` inserts one before and one after an op, to see what that op
    reads and what it writes.
  }];
  let arguments = (ins I64Attr:$id,
      Variadic<AnyTypeOf<[AnyStridedMemRef, AnyInteger, Index, AnyFloat]>>:$values);
  let assemblyFormat = "$id (`(` $values^ `:` type($values) `)`)? attr-dict";
}

#endif // TENSORCORE_DIALECT_HOST_IR_HOSTOPS_TD

//===- ThreadOps.td - Instructions that NVVM lacks ------------------------===//
//
// These per-thread ops appear among NVVM ops. They become inline PTX in the
// last pass before LLVM, so the simulator never has to parse text.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_DIALECT_TILE_IR_THREADOPS_TD
#define TENSORCORE_DIALECT_TILE_IR_THREADOPS_TD

include "mlir/Dialect/LLVMIR/LLVMOpBase.td"
include "Dialect/Tile/IR/TileTypes.td"

def Tile_Registers : Type<
    CPred<"::mlir::tensorcore::tile::isAccumulatorStruct($_self)">,
    "a struct of f32, or of i32", "::mlir::LLVM::LLVMStructType">;

class Tile_AccumulatorOp<string mnemonic, list<Trait> traits = []>
    : Tile_Op<mnemonic, [AllTypesMatch<["accumulator", "result"]>] # traits> {
  let results = (outs Tile_Registers:$result);
}

// The arguments that `mma_sync` and `wgmma` share. With `metadata`, A is
// sparse.
defvar kOperandArguments = (ins Optional<I32>:$metadata, TypeAttr:$type_a,
    TypeAttr:$type_b, DefaultValuedAttr<Tile_Count, "0">:$selector);

def Tile_MmaSyncOp : Tile_Op<"mma_sync", [AttrSizedOperandSegments]> {
  let summary = "`mma.sync` of 8-bit floats, of f64 with 16 rows, or sparse";
  let description = [{
    The shape is m16n8, and K follows from the number of registers in `b`.
    Operands are packed in 32-bit words, unless they are f64.
  }];
  let arguments = !con((ins Variadic<AnyTypeOf<[I32, F64]>>:$a,
                            Variadic<AnyTypeOf<[I32, F64]>>:$b,
                            Variadic<AnyTypeOf<[I32, F32, F64]>>:$c),
                       kOperandArguments);
  let results = (outs LLVM_AnyStruct:$result);
  let assemblyFormat = [{
    $type_a `[` $a `]` $type_b `[` $b `]` `[` $c `]` (`sparse` $metadata^)?
    attr-dict `:` `(` type($a) `)` `(` type($b) `)` `(` type($c) `)` `->`
    qualified(type($result))
  }];
  let hasVerifier = 1;
}

def Tile_WgmmaOp : Tile_AccumulatorOp<"wgmma", [AttrSizedOperandSegments]> {
  let summary = "`wgmma.mma_async`";
  let description = [{
    M is 64, N is twice the number of registers, and K spans 32 bytes of `a`.
    `a` and `b` are matrix descriptors, and the transposes are PTX's
    `imm-trans-a` and `imm-trans-b`: the operand is M-major or N-major. Unlike
    NVVM's op, it takes `accumulate` at run time, so the accumulator need not be
    zeroed before the first k-tile. In the RS form, four `words` hold A in place
    of `a`.
  }];
  let arguments = !con((ins Tile_Registers:$accumulator, Optional<I64>:$a,
                            Variadic<I32>:$words, I64:$b, I1:$accumulate),
                       kOperandArguments,
                       (ins UnitAttr:$transpose_a, UnitAttr:$transpose_b));
  let assemblyFormat = [{
    $type_a ($a^)? (`[` $words^ `]`)? `,` $type_b $b `,` $accumulator `,`
    $accumulate
    (`sparse` $metadata^)? attr-dict `:` qualified(type($result))
  }];
  let hasVerifier = 1;
}

def Tile_WgmmaFenceOp : Tile_AccumulatorOp<"wgmma_fence"> {
  let summary = "`wgmma.fence`, after every write to these registers";
  let arguments = (ins Tile_Registers:$accumulator, Variadic<I32>:$words);
  let assemblyFormat = [{
    $accumulator (`[` $words^ `]`)? attr-dict `:` qualified(type($result))
  }];
}

def Tile_WgmmaWaitOp : Tile_AccumulatorOp<"wgmma_wait"> {
  let summary = "`wgmma.wait_group`, before every read of the accumulator";
  let arguments = (ins Tile_Registers:$accumulator, Tile_Count:$pending);
  let assemblyFormat = [{
    $accumulator `pending` $pending attr-dict `:` qualified(type($result))
  }];
}

def Tile_StoreAsyncOp : Tile_Op<"store_async"> {
  let summary = "`st.async` of four words to a block of the cluster";
  let description = [{
    The 16 bytes complete on `barrier`, an mbarrier of the same block.
  }];
  let arguments = (ins Variadic<I32>:$words, LLVM_PointerInAddressSpace<7>:$address,
                       LLVM_PointerInAddressSpace<7>:$barrier);
  let assemblyFormat = "$words `to` $address `signal` $barrier attr-dict";
  let hasVerifier = 1;
}

def Tile_BulkStoreOp : Tile_Op<"bulk_store"> {
  let summary = "`cp.async.bulk` to global memory, or with `add` its sum of f32s";
  let arguments = (ins LLVM_PointerInAddressSpace<3>:$source,
                       LLVM_PointerInAddressSpace<1>:$destination,
                       Tile_Count:$bytes, UnitAttr:$add);
  let assemblyFormat = "$source `to` $destination attr-dict";
}

#endif // TENSORCORE_DIALECT_TILE_IR_THREADOPS_TD

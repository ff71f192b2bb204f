//===- ThreadOps.td - Instructions that NVVM lacks ------------------------===//
//
// These stand among NVVM ops, per thread. They become inline PTX last of all,
// so that whatever reads a kernel before then never has to parse text.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_DIALECT_TILE_IR_THREADOPS_TD
#define TENSORCORE_DIALECT_TILE_IR_THREADOPS_TD

include "mlir/Dialect/LLVMIR/LLVMOpBase.td"
include "tensorcore/Dialect/Tile/IR/TileTypes.td"

def Tile_Registers : Type<
    CPred<"::mlir::tensorcore::tile::isAccumulatorStruct($_self)">,
    "a struct of f32", "::mlir::LLVM::LLVMStructType">;

class Tile_AccumulatorOp<string mnemonic>
    : Tile_Op<mnemonic, [AllTypesMatch<["accumulator", "result"]>]> {
  let results = (outs Tile_Registers:$result);
}

def Tile_WgmmaOp : Tile_AccumulatorOp<"wgmma"> {
  let summary = "`wgmma.mma_async` with both operands in shared memory";
  let description = [{
    The shape is m64nNk16, where N is twice the number of registers. `a` and `b`
    are matrix descriptors, and the transposes are PTX's `imm-trans-a` and
    `imm-trans-b`: the operand is M-major or N-major. Unlike NVVM's op, it takes
    `accumulate` at run time, so that a tile's first step needs no zeros.
  }];
  let arguments = (ins I64:$a, I64:$b, Tile_Registers:$accumulator,
                       I1:$accumulate, TypeAttrOf<AnyTypeOf<[F16, BF16]>>:$element_type,
                       UnitAttr:$transpose_a, UnitAttr:$transpose_b);
  let assemblyFormat = [{
    $element_type $a `,` $b `,` $accumulator `,` $accumulate attr-dict `:`
    qualified(type($result))
  }];
}

def Tile_WgmmaFenceOp : Tile_AccumulatorOp<"wgmma_fence"> {
  let summary = "`wgmma.fence`, after every write to the accumulator";
  let arguments = (ins Tile_Registers:$accumulator);
  let assemblyFormat = "$accumulator attr-dict `:` qualified(type($result))";
}

def Tile_WgmmaWaitOp : Tile_AccumulatorOp<"wgmma_wait"> {
  let summary = "`wgmma.wait_group`, before every read of the accumulator";
  let arguments = (ins Tile_Registers:$accumulator, Tile_Count:$pending);
  let assemblyFormat = [{
    $accumulator `pending` $pending attr-dict `:` qualified(type($result))
  }];
}

#endif // TENSORCORE_DIALECT_TILE_IR_THREADOPS_TD

//===- TileTypes.td - Dialect, types and attributes -----------------------===//

#ifndef TENSORCORE_DIALECT_TILE_IR_TILETYPES_TD
#define TENSORCORE_DIALECT_TILE_IR_TILETYPES_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpBase.td"

def Tile_Dialect : Dialect {
  let name = "tc_tile";
  let cppNamespace = "::mlir::tensorcore::tile";
  let summary = "What one block of a kernel does";
  let description = [{
    This dialect is internal, and its ops may change in any release. They move
    whole tiles between global memory, shared memory and registers, and run MMAs
    on them.
  }];
  let dependentDialects = ["::mlir::LLVM::LLVMDialect"];
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
  let discardableAttrs = (ins "::mlir::tensorcore::tile::KernelAttr":$kernel);
}

class Tile_Op<string mnemonic, list<Trait> traits = []>
    : Op<Tile_Dialect, mnemonic, traits>;

def Tile_Count : ConfinedAttr<I32Attr, [IntNonNegative]>;

def Tile_KernelAttr : AttrDef<Tile_Dialect, "Kernel"> {
  let mnemonic = "kernel";
  let summary = "How a kernel is launched";
  let parameters = (ins "int64_t":$warps, "int64_t":$cluster,
                        DefaultValuedParameter<"int64_t", "0">:$shared_bytes,
                        "bool":$dependent_launch,
                        DefaultValuedParameter<"int64_t", "1">:$blocks_per_sm,
                        DefaultValuedParameter<"bool", "true">:$persistent);
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
}

class Tile_Type<string name, string typeMnemonic>
    : TypeDef<Tile_Dialect, name> {
  let mnemonic = typeMnemonic;
  let genVerifyDecl = 1;
}

def Tile_Buffer : Tile_Type<"Buffer", "buffer"> {
  let summary = "a tile in shared memory";
  let description = [{
    A tile of tf32 holds f32s that a tensor map has rounded.
  }];
  let parameters = (ins "int64_t":$rows, "int64_t":$columns,
                        "Type":$elementType, "int64_t":$swizzle);
  let assemblyFormat = [{
    `<` custom<Shape>($rows, $columns, $elementType) `,` `swizzle` $swizzle `>`
  }];
  let builders = [
    TypeBuilderWithInferredContext<(ins "const SharedTile &":$tile,
                                        "Type":$elementType), [{
      return $_get(elementType.getContext(), tile.shape.row, tile.shape.column,
                   elementType, tile.swizzle);
    }]>
  ];
  let extraClassDeclaration = "SharedTile getTile() const;";
}

def Tile_Array : Tile_Type<"Array", "array"> {
  let summary = "buffers of one type, one after another";
  let parameters = (ins "int64_t":$size, "BufferType":$buffer);
  let assemblyFormat = "`<` $size `,` $buffer `>`";
}

def Tile_Pipeline : Tile_Type<"Pipeline", "pipeline"> {
  let summary = "a circular buffer of stages, each with a buffer per stream";
  let parameters = (ins "int64_t":$stages,
                        ArrayRefParameter<"BufferType">:$streams);
  let assemblyFormat = "`<` $stages `,` $streams `>`";
}

def Tile_Barriers : Tile_Type<"Barriers", "barriers"> {
  let summary = "mbarriers in shared memory";
  let parameters = (ins "int64_t":$size);
  let assemblyFormat = "`<` $size `>`";
}

def Tile_TensorMap : Tile_Type<"TensorMap", "tensor_map"> {
  let summary = "a matrix in global memory that TMA moves in boxes";
  let parameters = (ins "BufferType":$box);
  let assemblyFormat = "`<` $box `>`";
  let genVerifyDecl = 0;
}

def Tile_Fragment : Tile_Type<"Fragment", "fragment"> {
  let summary = "an accumulator tile in the registers of a grid of warps";
  let description = [{
    `together` warps along M issue each instruction: four for wgmma.
  }];
  let parameters = (ins "int64_t":$rows, "int64_t":$columns,
                        "Type":$elementType, "int64_t":$warpRows,
                        "int64_t":$warpColumns, "int64_t":$together);
  let assemblyFormat = [{
    `<` custom<Shape>($rows, $columns, $elementType) `,`
    `warps` ` ` `[` $warpRows `,` $warpColumns `]` `by` $together `>`
  }];
  let extraClassDeclaration = [{
    Layout getLayout() const;
    int64_t getWarps() const { return getWarpRows() * getWarpColumns(); }
  }];
}

def Tile_Operand : Tile_Type<"Operand", "operand"> {
  let summary = "one k-block of A or B, in registers";
  let description = [{
    The operand is A, of shape M x K, if `left`, and otherwise B, of shape N x
    K. With `matrices` it has the fragment layout of `mma.sync`. Otherwise each
    thread has the scalars that it multiplies, which are rounded to the element
    type and then widened to the accumulator's type.
  }];
  let parameters = (ins "int64_t":$rows, "int64_t":$depth, "Type":$elementType,
                        "int64_t":$warpRows, "int64_t":$warpColumns,
                        "bool":$left, "bool":$matrices);
  let assemblyFormat = [{
    `<` custom<Shape>($rows, $depth, $elementType) `,`
    `warps` ` ` `[` $warpRows `,` $warpColumns `]` `,`
    struct($left, $matrices) `>`
  }];
  let extraClassDeclaration = "Layout getLayout() const;";
}

def Tile_Metadata : Tile_Type<"Metadata", "metadata"> {
  let summary = "the 2:4 sparsity metadata of A for one block of K";
  let description = [{
    The metadata is in the registers of the warps that hold the accumulator,
    whose type is `accumulator`.
  }];
  let parameters = (ins "FragmentType":$accumulator);
  let assemblyFormat = "`<` $accumulator `>`";
  let genVerifyDecl = 0;
}

def Tile_Scalar : AnyTypeOf<[AnyInteger, Index, AnyFloat]>;
def Tile_Matrices : MemRefRankOf<[AnyFloat, AnyInteger], [2, 3, 4, 5, 6]>;

#endif // TENSORCORE_DIALECT_TILE_IR_TILETYPES_TD

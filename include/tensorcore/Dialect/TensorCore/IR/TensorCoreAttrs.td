//===- TensorCoreAttrs.td - Dialect and attributes ------------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_IR_TENSORCOREATTRS_TD
#define TENSORCORE_DIALECT_TENSORCORE_IR_TENSORCOREATTRS_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"

def TensorCore_Dialect : Dialect {
  let name = "tensorcore";
  let cppNamespace = "::mlir::tensorcore";
  let summary = "Contractions for NVIDIA tensor cores";
  let description = [{
    The ops of this dialect say what to compute. Their `precision` says how
    exactly, and their `schedule` says how a GPU goes about it. Passes fill in
    whatever those two leave out, and never change a field that is written.
  }];
  let dependentDialects = ["::mlir::tensor::TensorDialect"];
  let useDefaultAttributePrinterParser = 1;
  let hasOperationAttrVerify = 1;
  let extraClassDeclaration = [{
    /// The attribute of a module that holds its `#tensorcore.target`.
    static constexpr ::llvm::StringLiteral kTargetName = "tensorcore.target";

  private:
    void registerAttributes();
  }];
}

class TensorCore_Enum<string name, string summary, list<EnumCase> cases>
    : I32Enum<name, summary, cases> {
  let cppNamespace = "::mlir::tensorcore";
}

def TensorCore_PrecisionMode : TensorCore_Enum<"PrecisionMode",
    "how much precision may be traded for speed", [
  I32EnumCase<"High", 0, "high">,
  I32EnumCase<"Medium", 1, "medium">,
  I32EnumCase<"Fast", 2, "fast">
]>;

// The values are those of `Family` in Hardware/Instruction.h.
def TensorCore_InstructionKind : TensorCore_Enum<"InstructionKind",
    "a family of multiply instructions", [
  I32EnumCase<"Wgmma", 0, "wgmma">,
  I32EnumCase<"MmaSync", 1, "mma_sync">,
  I32EnumCase<"Fma", 2, "fma">
]>;

def TensorCore_Roles : TensorCore_Enum<"Roles",
    "how a block's warps divide the work", [
  I32EnumCase<"Cooperative", 0, "cooperative">,
  I32EnumCase<"PingPong", 1, "ping_pong">,
  I32EnumCase<"Unified", 2, "unified">
]>;

def TensorCore_CopyKind : TensorCore_Enum<"CopyKind",
    "how tiles move between global and shared memory", [
  I32EnumCase<"TMA", 0, "tma">,
  I32EnumCase<"Plain", 1, "plain">,
  I32EnumCase<"Async", 2, "async">
]>;

class TensorCore_Attr<string name, string attrMnemonic>
    : AttrDef<TensorCore_Dialect, name> {
  let mnemonic = attrMnemonic;
  let genVerifyDecl = 1;
}

class TensorCore_Optional<string type, string summary>
    : OptionalParameter<"std::optional<" # type # ">", summary>;

class TensorCore_OptionalList<string summary>
    : OptionalParameter<"DenseI64ArrayAttr", summary>;

def TensorCore_PrecisionAttr : TensorCore_Attr<"Precision", "precision"> {
  let summary = "A precision mode, or the exact types of a contraction";
  let description = [{
    Either a mode, which `tensorcore-resolve-precision` turns into types, or
    the type in which elements are multiplied and the one in which products are
    summed. For f16 and bf16 operands every mode multiplies them as they are
    and sums in f32.

    ```mlir
    #mode = #tensorcore.precision<high>
    #types = #tensorcore.precision<multiply = bf16, accumulate = f32>
    ```
  }];
  let parameters = (ins
    TensorCore_Optional<"PrecisionMode", "`high`, `medium` or `fast`">:$mode,
    OptionalParameter<"Type", "the type of the factors">:$multiply,
    OptionalParameter<"Type", "the type of the sum">:$accumulate
  );
  let hasCustomAssemblyFormat = 1;
}

def TensorCore_ScheduleAttr : TensorCore_Attr<"Schedule", "schedule"> {
  let summary = "How a GPU computes a contraction";
  let description = [{
    Every field is optional. Writing one pins it, and the passes choose the
    others around it. Fields that leave no kernel that fits the chip are an
    error, which gives the need and the limit.

    ```mlir
    #some = #tensorcore.schedule<tile = [128, 128, 64], stages = 4>
    #all = #tensorcore.schedule<instruction = wgmma, tile = [128, 256, 64],
        warps = [8, 1], roles = cooperative, stages = 4, cluster = [2, 1],
        raster = 8, load = tma, store = tma, swizzles = [128, 128, 128]>
    ```

    With `wgmma`, a producer warp copies and the others multiply.
    `cooperative` consumers share each tile. With `ping_pong` there are two
    teams of `warps` that take tiles in turn, so that one stores its result
    while the other multiplies. With `mma_sync` and `fma` the `roles` are
    `unified`: the same warps copy and multiply.

    Blocks are persistent. They walk the result in bands of `raster` rows of
    clusters, column by column, which keeps what they share in L2.
  }];
  let parameters = (ins
    TensorCore_Optional<"InstructionKind",
        "`wgmma`, `mma_sync` or `fma`">:$instruction,
    TensorCore_OptionalList<"M, N and K of one step of one block">:$tile,
    TensorCore_OptionalList<"the warps that share a tile, along M and N">:$warps,
    TensorCore_Optional<"Roles",
        "`cooperative`, `ping_pong` or `unified`">:$roles,
    TensorCore_Optional<"int64_t",
        "slots in the ring of operand tiles">:$stages,
    TensorCore_OptionalList<
        "the blocks that share loads, along M or N">:$cluster,
    TensorCore_Optional<"int64_t", "the height of a band of tiles">:$raster,
    TensorCore_Optional<"CopyKind",
        "how operands are read: `tma`, `async` or `plain`">:$load,
    TensorCore_Optional<"CopyKind",
        "how the result is written: `tma` or `plain`">:$store,
    TensorCore_OptionalList<
        "in bytes, for A, B and the result: 16, 32, 64 or 128">:$swizzles
  );
  let assemblyFormat = "`<` struct(params) `>`";
}

def TensorCore_TargetAttr : TensorCore_Attr<"Target", "target"> {
  let summary = "The GPU that a module is compiled for";
  let description = [{
    Passes read it from the attribute `tensorcore.target` of the enclosing
    module. Without one they compile for `sm_90a`. The number of SMs steers the
    cost model only: a kernel is right on any number of them.

    ```mlir
    module attributes {
      tensorcore.target = #tensorcore.target<chip = "sm_90a", sm_count = 114>
    } {}
    ```
  }];
  let parameters = (ins
    StringRefParameter<"the chip, as ptxas spells it">:$chip,
    TensorCore_Optional<"int64_t",
        "by default, that of the chip's best-known card">:$sm_count
  );
  let assemblyFormat = "`<` struct(params) `>`";
}

#endif // TENSORCORE_DIALECT_TENSORCORE_IR_TENSORCOREATTRS_TD

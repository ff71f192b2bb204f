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
  let dependentDialects = ["::mlir::arith::ArithDialect",
                           "::mlir::math::MathDialect",
                           "::mlir::memref::MemRefDialect",
                           "::mlir::tensor::TensorDialect"];
  let useDefaultAttributePrinterParser = 1;
  let hasCanonicalizer = 1;
  let hasOperationAttrVerify = 1;
  let hasRegionArgAttrVerify = 1;
  let extraClassDeclaration = [{
    /// The attribute of a module that holds its `#tensorcore.target`.
    static constexpr ::llvm::StringLiteral kTargetName = "tensorcore.target";
    /// The unit attribute of an op that an embedder hands to the passes.
    static constexpr ::llvm::StringLiteral kSelectName = "tensorcore.select";
    /// The attribute of an argument that lists its `#tensorcore.range`s.
    static constexpr ::llvm::StringLiteral kRangesName = "tensorcore.ranges";
    /// On a module: the launch description, as JSON.
    static constexpr ::llvm::StringLiteral kLaunchesName = "tensorcore.launches";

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
  I32EnumCase<"Async", 2, "async">,
  I32EnumCase<"Gather", 3, "gather">
]>;

// Each operand has a bit.
def TensorCore_Repack : TensorCore_Enum<"Repack",
    "the operands that are copied to aligned rows where they lack them", [
  I32EnumCase<"None", 0, "none">,
  I32EnumCase<"A", 1, "a">,
  I32EnumCase<"B", 2, "b">,
  I32EnumCase<"Both", 3, "both">
]>;

def TensorCore_DataOrder : TensorCore_Enum<"DataOrder",
    "where an image has its channels", [
  I32EnumCase<"ChannelsLast", 0, "channels_last">,
  I32EnumCase<"ChannelsFirst", 1, "channels_first">
]>;

def TensorCore_FilterOrder : TensorCore_Enum<"FilterOrder",
    "the order of a filter's output channels, axes and input channels", [
  I32EnumCase<"OHWI", 0, "ohwi">,
  I32EnumCase<"OIHW", 1, "oihw">,
  I32EnumCase<"HWIO", 2, "hwio">
]>;

def TensorCore_Corner : TensorCore_Enum<"Corner",
    "where the diagonal of a causal mask starts", [
  I32EnumCase<"UpperLeft", 0, "upper_left">,
  I32EnumCase<"LowerRight", 1, "lower_right">
]>;

def TensorCore_CornerAttr : EnumAttr<TensorCore_Dialect, TensorCore_Corner, "corner"> {
  let summary = "Where the diagonal of a causal mask starts";
  let description = "`upper_left` or `lower_right`. See `attention`.";
}

class TensorCore_Attr<string name, string attrMnemonic>
    : AttrDef<TensorCore_Dialect, name> {
  let mnemonic = attrMnemonic;
  let genVerifyDecl = 1;
}

class TensorCore_Optional<string type, string summary>
    : OptionalParameter<"std::optional<" # type # ">", summary>;

class TensorCore_OptionalFlag<string summary>
    : TensorCore_Optional<"bool", summary> {
  let printer = [{ $_printer << (*$_self ? "true" : "false") }];
}

class TensorCore_OptionalList<string summary>
    : OptionalParameter<"DenseI64ArrayAttr", summary>;

def TensorCore_PrecisionAttr : TensorCore_Attr<"Precision", "precision"> {
  let summary = "A precision mode, or the exact types of a contraction";
  let description = [{
    Either a mode, which `tensorcore-resolve-precision` turns into the other
    fields, or those fields.

    Float operands are rounded to `multiply`, to nearest even. Two types that
    mix, such as `f8E4M3FN` and `f8E5M2`, stand for each other here. `accumulate`
    is i32 for integers, f64 for f64, and otherwise f32.

    With `pieces = 3`, an f32 is not rounded but split into three bf16, and the
    six largest products of those are summed. With `fold`, tensor cores sum at
    most that much of K, and ordinary additions sum the rest.

    ```mlir
    #mode = #tensorcore.precision<high>
    #types = #tensorcore.precision<multiply = tf32, accumulate = f32>
    #split = #tensorcore.precision<multiply = bf16, accumulate = f32,
        pieces = 3, fold = 32>
    ```
  }];
  let parameters = (ins
    TensorCore_Optional<"PrecisionMode", "`high`, `medium` or `fast`">:$mode,
    OptionalParameter<"Type", "the type of the factors">:$multiply,
    OptionalParameter<"Type", "the type of the sum">:$accumulate,
    DefaultValuedParameter<"int64_t", "1", "of each factor: 1 or 3">:$pieces,
    DefaultValuedParameter<"int64_t", "0",
        "a multiple of 32, or 0 for all of K">:$fold
  );
  let hasCustomAssemblyFormat = 1;
}

def TensorCore_GeometryAttr : TensorCore_Attr<"Geometry", "geometry"> {
  let summary = "How a convolution's filter moves over its image";
  let description = [{
    Every field is optional. A list has an entry for each spatial axis, and no
    number is above 65536. In the name of a filter's order, `hw` stands for all
    the spatial axes, however many there are.

    ```mlir
    #halving = #tensorcore.geometry<strides = [2, 2], padding = [1, 1]>
    #causal = #tensorcore.geometry<dilations = [4], padding = [8],
        padding_after = [0], data = channels_first, filter = oihw>
    ```
  }];
  let parameters = (ins
    TensorCore_OptionalList<"between windows; 1 by default">:$strides,
    TensorCore_OptionalList<"between a window's taps; 1 by default">:$dilations,
    TensorCore_OptionalList<"zeros before the image; 0 by default">:$padding,
    TensorCore_OptionalList<
        "zeros after the image; `padding` by default">:$padding_after,
    TensorCore_Optional<"int64_t",
        "independent groups of channels; 1 by default">:$groups,
    TensorCore_Optional<"DataOrder",
        "`channels_last`, the default, or `channels_first`">:$data,
    TensorCore_Optional<"FilterOrder",
        "`ohwi`, the default, `oihw` or `hwio`">:$filter
  );
  let assemblyFormat = "`<` struct(params) `>`";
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
        raster = 8, swap = false, split_k = 1, stream_k = 0, load = tma,
        repack = both, store = tma, swizzles = [128, 128, 128]>
    ```

    With `wgmma`, a producer warp copies and the others multiply.
    `cooperative` consumers share each tile. With `ping_pong` there are two
    teams of `warps` that take tiles in turn, so that one stores its result
    while the other multiplies. With `mma_sync` and `fma` the `roles` are
    `unified`: the same warps copy and multiply.

    Blocks are persistent. They walk the result in bands of `raster` rows of
    clusters, column by column, which keeps what they share in L2.

    With `swap` the kernel computes the transposed product, so that a small M
    falls on the instruction's narrow side. The tile, warps, cluster and
    swizzles then describe that product: its A is the op's `b`, and its M is the op's N.

    `split_k` cuts every tile's K into that many parts. `stream_k` deals whole
    waves of tiles to that many clusters, and cuts the K of the remaining tiles
    evenly among them. A second kernel adds the parts in order, from the
    workspace.

    Every load but `gather` needs contiguous rows that start on 16-byte
    boundaries. An operand that lacks them is first copied to the workspace if
    `repack` names it, and otherwise refused. A result that lacks them is stored
    element by element.

    An `attention` reads [some of the fields](attention.md#schedule).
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
    TensorCore_OptionalFlag<"whether A and B change places">:$swap,
    TensorCore_Optional<"int64_t", "the parts of every tile's K">:$split_k,
    TensorCore_Optional<"int64_t",
        "the clusters that share the last wave, or 0">:$stream_k,
    TensorCore_Optional<"CopyKind",
        "how operands are read: `tma`, `async`, `plain` or `gather`">:$load,
    TensorCore_Optional<"Repack",
        "the op's operands that may be copied: `a`, `b`, `both` or `none`">:$repack,
    TensorCore_Optional<"CopyKind",
        "how the result is written: `tma` or `plain`">:$store,
    TensorCore_OptionalList<
        "in bytes, for A, B and the result: 16, 32, 64 or 128">:$swizzles
  );
  let assemblyFormat = "`<` struct(params) `>`";
}

def TensorCore_RangeAttr : TensorCore_Attr<"Range", "range"> {
  let summary = "The sizes that a dynamic dimension of an argument may have";
  let description = [{
    An argument lists them in `tensorcore.ranges`. Both ends are included.
    Kernels are chosen for these sizes alone, and a call with another is refused.

    ```mlir
    func.func private @decode(tensor<?x4096xbf16>
        {tensorcore.ranges = [#tensorcore.range<dim = 0, min = 1, max = 200>]})
    ```
  }];

  let parameters = (ins
    AttrParameter<"int64_t", "the dimension, from 0">:$dim,
    AttrParameter<"int64_t", "its least size">:$min,
    AttrParameter<"int64_t", "its greatest size">:$max
  );
  let assemblyFormat = "`<` struct(params) `>`";
}

def TensorCore_BoundsAttr : TensorCore_Attr<"Bounds", "bounds"> {
  let summary = "The sizes for which an op's kernel is chosen";
  let description = [{
    Each field is a least and a greatest size, and a call outside them is
    refused. `tensorcore-select-variants` writes it on each variant of an op.
    Where one matrix `b` serves a batch whose rows are evenly spaced, the batch
    counts as more rows. In an `attention`, M is the number of queries, N is the
    number of keys and K is the head size.

    ```mlir
    #few_rows = #tensorcore.bounds<m = [1, 16]>
    ```
  }];

  let parameters = (ins
    TensorCore_OptionalList<"of the product of the batch sizes">:$batch,
    TensorCore_OptionalList<"of M">:$m,
    TensorCore_OptionalList<"of N">:$n,
    TensorCore_OptionalList<"of K">:$k
  );
  let extraClassDeclaration = [{
    std::array<DenseI64ArrayAttr, 4> getExtents() const {
      return {getBatch(), getM(), getN(), getK()};
    }
  }];
  let assemblyFormat = "`<` struct(params) `>`";
}

def TensorCore_TargetAttr : TensorCore_Attr<"Target", "target"> {
  let summary = "The GPU that a module is compiled for";
  let description = [{
    Passes read it from the attribute `tensorcore.target` of the enclosing
    module. Without one they compile for `sm_90a`. The other fields steer the
    cost model only, and default to those of the chip's best-known card.

    ```mlir
    module attributes {
      tensorcore.target = #tensorcore.target<chip = "sm_90a", sm_count = 114>
    } {}
    ```
  }];
  let parameters = (ins
    StringRefParameter<"the chip, as ptxas spells it">:$chip,
    TensorCore_Optional<"int64_t", "the number of SMs">:$sm_count,
    TensorCore_Optional<"int64_t", "the size of L2, in KiB">:$l2_kib,
    TensorCore_Optional<"int64_t", "the SMs' highest clock">:$clock_mhz,
    TensorCore_Optional<"int64_t",
        "the memory's nominal rate, in GB/s">:$memory_gbps,
    TensorCore_Optional<"int64_t",
        "one SM's 16-bit operations in a cycle, summed in f32">:$flops_per_cycle
  );
  let assemblyFormat = "`<` struct(params) `>`";
}

#endif // TENSORCORE_DIALECT_TENSORCORE_IR_TENSORCOREATTRS_TD

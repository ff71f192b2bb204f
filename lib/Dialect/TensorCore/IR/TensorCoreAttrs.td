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
    The ops of this dialect say what to compute. Their `precision` attribute
    says how accurately, and their `schedule` attribute says how a GPU kernel
    does it. Passes fill in whatever those two attributes leave out, and never
    change a field that is already written.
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
    /// The attribute of an argument or a result whose callers see another
    /// element type than its own: an unsigned one, or a complex one that takes
    /// up the last dimension.
    static constexpr ::llvm::StringLiteral kElementTypeName =
        "tensorcore.element_type";
    /// The attribute of a module that holds its launch description, as JSON.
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

// The values are those of `MmaKind` in Hardware/Mma.h.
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

def TensorCore_Reducer : TensorCore_Enum<"Reducer",
    "what adds the partials of a split K", [
  I32EnumCase<"Kernel", 0, "kernel">,
  I32EnumCase<"LastBlock", 1, "last_block">,
  I32EnumCase<"Cluster", 2, "cluster">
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
  let description = "The value is `upper_left` or `lower_right`. See `attention`.";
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
    The attribute holds either a mode or the other fields.
    `tensorcore-resolve-precision` turns a mode into those fields.

    Float operands are rounded to the type `multiply`, to nearest even. Two
    types that one MMA can mix, such as `f8E4M3FN` and `f8E5M2`, are
    interchangeable here. `accumulate` is i32 for integers, f64 for f64, and
    otherwise f32.

    With `pieces = 3` (bf16x3), an f32 operand is not rounded but split into
    three bf16 terms, and the six largest products of those terms are
    accumulated.

    `fold` sets the interval of accumulator promotion. Tensor cores accumulate
    at most that many elements along K, and ordinary additions then sum those
    partial accumulators.

    ```mlir
    #mode = #tensorcore.precision<high>
    #types = #tensorcore.precision<multiply = tf32, accumulate = f32>
    #split = #tensorcore.precision<multiply = bf16, accumulate = f32,
        pieces = 3, fold = 32>
    ```
  }];
  let parameters = (ins
    TensorCore_Optional<"PrecisionMode", "`high`, `medium` or `fast`">:$mode,
    OptionalParameter<"Type", "the operand type of the MMA">:$multiply,
    OptionalParameter<"Type", "the type of the accumulator">:$accumulate,
    DefaultValuedParameter<"int64_t", "1",
        "the terms that each operand is split into: 1 or 3">:$pieces,
    DefaultValuedParameter<"int64_t", "0",
        "the promotion interval along K: a multiple of 32, or 0 for none">:$fold
  );
  let hasCustomAssemblyFormat = 1;
}

def TensorCore_GeometryAttr : TensorCore_Attr<"Geometry", "geometry"> {
  let summary = "How a convolution's filter moves over its image";
  let description = [{
    Every field is optional. Each list has one entry for each spatial axis, and
    no number is above 65536. In the name of a filter layout, `hw` stands for
    all the spatial axes, however many there are.

    ```mlir
    #halving = #tensorcore.geometry<strides = [2, 2], padding = [1, 1]>
    #causal = #tensorcore.geometry<dilations = [4], padding = [8],
        padding_after = [0], data = channels_first, filter = oihw>
    ```
  }];
  let parameters = (ins
    TensorCore_OptionalList<
        "the distance between windows; 1 by default">:$strides,
    TensorCore_OptionalList<
        "the distance between a window's taps; 1 by default">:$dilations,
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
  let summary = "The configuration of an op's kernel";
  let description = [{
    Every field is optional. Writing a field pins it, and the passes choose the
    other fields around it. If no kernel with the pinned fields fits the chip,
    the error says what the kernel would need and what the limit is.

    ```mlir
    #some = #tensorcore.schedule<tile = [128, 128, 64], stages = 4>
    #all = #tensorcore.schedule<instruction = wgmma, tile = [128, 256, 64],
        warps = [8, 1], roles = cooperative, stages = 4, cluster = [2, 1],
        raster = 8, swap = false, split_k = 1, stream_k = 0, load = tma,
        repack = both, store = tma, swizzles = [128, 128, 128]>
    ```

    With `wgmma`, the kernel is warp-specialized: a producer warp loads the
    operands, and the consumer warps issue the MMAs. With `roles = cooperative`,
    all consumer warps share each work tile. With `ping_pong`, two consumers of
    `warps` each take alternate work tiles, so that one runs its epilogue while
    the other issues MMAs. With `mma_sync` and `fma`, `roles` is `unified`,
    which means a multistage kernel: the same warps load and compute.

    CTAs are persistent. The tile scheduler walks the result in bands of
    `raster` rows of clusters, column by column, which keeps the operand tiles
    that CTAs share in L2.

    With `swap`, the kernel computes the transposed GEMM, so that a small M
    falls on the instruction's narrow side. `tile`, `warps`, `cluster` and
    `swizzles` then describe the transposed GEMM: its A is the op's `b`, and its
    M is the op's N.

    `split_k` splits the K of every tile into that many parts. `stream_k`
    assigns whole waves of tiles to that many clusters, and divides the K of the
    remaining tiles evenly among them. The partials are added in a fixed order,
    by what `reducer` names. With `cluster`, the parts of a `split_k` form a
    cluster, and meet in its first CTA's shared memory. Otherwise they go to the
    workspace, and are added by the `last_block` to finish, or by a second
    `kernel`. All three give the same bits.

    Every kind of `load` except `gather` needs contiguous rows that start on
    16-byte boundaries. A misaligned operand is first copied to the workspace if
    `repack` names it, and is otherwise refused. A
    [misaligned result](functions.md#misaligned-arrays) is stored by threads
    instead of TMA, in aligned vectors if its rows are contiguous, and otherwise
    element by element.

    An `attention` uses only [some of the fields](attention.md#schedule).
  }];
  let parameters = (ins
    TensorCore_Optional<"InstructionKind",
        "`wgmma`, `mma_sync` or `fma`">:$instruction,
    TensorCore_OptionalList<
        "the CTA tile as M, N and K, where K is the size of a k-tile">:$tile,
    TensorCore_OptionalList<"the warps that share a tile, along M and N">:$warps,
    TensorCore_Optional<"Roles",
        "`cooperative`, `ping_pong` or `unified`">:$roles,
    TensorCore_Optional<"int64_t",
        "the number of pipeline stages in shared memory">:$stages,
    TensorCore_OptionalList<
        "the CTAs that share multicast loads, along M or N">:$cluster,
    TensorCore_Optional<"int64_t",
        "the height of a band of work tiles">:$raster,
    TensorCore_OptionalFlag<"whether A and B are swapped">:$swap,
    TensorCore_Optional<"int64_t",
        "the number of parts that every tile's K is split into">:$split_k,
    TensorCore_Optional<"int64_t",
        "the clusters that share the last wave, or 0">:$stream_k,
    TensorCore_Optional<"Reducer",
        "what adds the partials: `cluster`, `last_block` or `kernel`">:$reducer,
    TensorCore_Optional<"CopyKind",
        "how operands are read: `tma`, `async`, `plain` or `gather`">:$load,
    TensorCore_Optional<"Repack",
        "the operands that may be repacked: `a`, `b`, `both` or `none`">:$repack,
    TensorCore_Optional<"CopyKind",
        "how the result is written: `tma` or `plain`">:$store,
    TensorCore_OptionalList<
        "the swizzle widths of A, B and the result: 16, 32, 64 or 128 bytes">:$swizzles,
    TensorCore_OptionalFlag<
        "whether an attention classifies its mask's tiles, to skip some">:$classify
  );
  let assemblyFormat = "`<` struct(params) `>`";
}

def TensorCore_RangeAttr : TensorCore_Attr<"Range", "range"> {
  let summary = "The sizes that a dynamic dimension of an argument may have";
  let description = [{
    A function argument lists its ranges in the attribute `tensorcore.ranges`.
    Both ends of a range are included. Kernels are chosen for those sizes only,
    and a call with any other size is refused.

    ```mlir
    func.func private @decode(tensor<?x4096xbf16>
        {tensorcore.ranges = [#tensorcore.range<dim = 0, min = 1, max = 200>]})
    ```
  }];

  let parameters = (ins
    AttrParameter<"int64_t", "the dimension, from 0">:$dim,
    AttrParameter<"int64_t", "its min size">:$min,
    AttrParameter<"int64_t", "its max size">:$max
  );
  let assemblyFormat = "`<` struct(params) `>`";
}

def TensorCore_BoundsAttr : TensorCore_Attr<"Bounds", "bounds"> {
  let summary = "The sizes for which an op's kernel is chosen";
  let description = [{
    Each field is a min and a max size, and a call with a size outside them is
    refused. `tensorcore-select-variants` writes this attribute on each variant
    of an op.

    If one matrix `b` is shared by a batch whose rows are evenly spaced in
    memory, the batch is merged into the rows and counts toward M. In an
    `attention`, M is the number of queries, N is the number of keys and K is
    the head size.

    ```mlir
    #few_rows = #tensorcore.bounds<m = [1, 16]>
    ```
  }];

  let parameters = (ins
    TensorCore_OptionalList<"the range of the product of the batch sizes">:$batch,
    TensorCore_OptionalList<"the range of M">:$m,
    TensorCore_OptionalList<"the range of N">:$n,
    TensorCore_OptionalList<"the range of K">:$k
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
    Passes read the target from the attribute `tensorcore.target` of the
    enclosing module. Without one, they compile for `sm_90a`. The fields other
    than `chip` affect only the cost model, and default to those of the chip's
    best-known card.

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
    TensorCore_Optional<"int64_t", "the max SM clock, in MHz">:$clock_mhz,
    TensorCore_Optional<"int64_t",
        "the nominal memory bandwidth, in GB/s">:$memory_gbps,
    TensorCore_Optional<"int64_t",
        "one SM's 16-bit FLOPs per cycle, with f32 accumulators">:$flops_per_cycle
  );
  let assemblyFormat = "`<` struct(params) `>`";
}

#endif // TENSORCORE_DIALECT_TENSORCORE_IR_TENSORCOREATTRS_TD

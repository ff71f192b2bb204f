//===- TensorCoreInterfaces.td - Interfaces -------------------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_IR_TENSORCOREINTERFACES_TD
#define TENSORCORE_DIALECT_TENSORCORE_IR_TENSORCOREINTERFACES_TD

include "mlir/Interfaces/DestinationStyleOpInterface.td"

def TensorCore_ExpandableOpInterface : OpInterface<"ExpandableOp"> {
  let cppNamespace = "::mlir::tensorcore";
  let description = [{
    An op whose semantics are defined by an expansion to `linalg` ops. The
    checker compares kernels with that expansion.
  }];
  let methods = [
    InterfaceMethod<"Replaces the op with linalg.", "void", "expandToLinalg">
  ];
}

def TensorCore_ScheduledOpInterface
    : OpInterface<"ScheduledOp", [DestinationStyleOpInterface]> {
  let cppNamespace = "::mlir::tensorcore";
  let description = [{
    An op for which a kernel family generates kernels. A `#tensorcore.schedule`
    configures those kernels, and the tuner can time them.
  }];
  let methods = [
    InterfaceMethod<"Null if absent.", "ScheduleAttr", "getScheduleAttr">,
    InterfaceMethod<"Null if absent.", "BoundsAttr", "getBoundsAttr">,
    InterfaceMethod<"", "void", "setScheduleAttr", (ins "ScheduleAttr":$a)>,
    InterfaceMethod<"", "void", "setBoundsAttr", (ins "BoundsAttr":$a)>,
    InterfaceMethod<"The names of the fields of the bounds, for messages.",
                    "std::array<StringRef, 4>", "getExtentNames", (ins), "",
                    [{ return {"batch", "M", "N", "K"}; }]>,
    InterfaceMethod<"The sets of dimensions that must have equal sizes.",
                    "SharedSizes", "getSharedSizes">,
    InterfaceMethod<"The values that are valid in an operand.",
                    "OperandContents", "getContents", (ins "Value":$operand)>,
    InterfaceMethod<"How many of the first operands feed MMAs.", "unsigned",
                    "getNumMmaOperands", (ins), "", "return 2;">,
    InterfaceMethod<"Whether any dimension of the result may be the contiguous "
                    "one, and not only one of the last two.", "bool",
                    "writesAnyOrder", (ins), "", "return false;">
  ];
}

def TensorCore_ContractionOpInterface
    : OpInterface<"ContractionOp", [TensorCore_ScheduledOpInterface]> {
  let cppNamespace = "::mlir::tensorcore";
  let description = [{
    An op that accumulates products of `a` and `b` into `c`: a GEMM on their
    last two dimensions, or a convolution. Passes work on this interface instead
    of on individual ops.
  }];

  let methods = [
    InterfaceMethod<"The A operand.", "Value", "getA">,
    InterfaceMethod<"The B operand.", "Value", "getB">,
    InterfaceMethod<"The destination.", "Value", "getC">,
    InterfaceMethod<"The auxiliary outputs.", "OperandRange", "getAlso">,
    InterfaceMethod<"The rows in each group, or null.", "Value", "getGroups",
                    (ins), "", "return {};">,
    InterfaceMethod<"The accumulator's scale, or null.", "Value", "getAlpha">,
    InterfaceMethod<"The scale of the old `c`, or null.", "Value", "getBeta">,
    InterfaceMethod<"The amax output, or null.", "Value", "getAmax">,
    InterfaceMethod<"The scales of `a`, or null.", "Value", "getScaleA">,
    InterfaceMethod<"The scales of `b`, or null.", "Value", "getScaleB">,
    InterfaceMethod<"The scale of the result, or null.", "Value", "getScaleC">,
    InterfaceMethod<"The 2:4 metadata of `a`, or null.", "Value", "getSparseA",
                    (ins), "", "return {};">,
    InterfaceMethod<"The 2:4 metadata of `b`, or null.", "Value", "getSparseB",
                    (ins), "", "return {};">,
    InterfaceMethod<"The second B of a gated GEMM, or null.", "Value",
                    "getPairedB", (ins), "", "return {};">,
    InterfaceMethod<"Null if absent.", "DenseI64ArrayAttr",
                    "getScaleBlocksAttr", (ins), "", "return {};">,
    InterfaceMethod<"The auxiliary inputs.", "OperandRange", "getExtras">,
    InterfaceMethod<"A map for each extra, or null.", "ArrayAttr",
                    "getExtraMapsAttr">,
    InterfaceMethod<"Empty if absent.", "Region &", "getEpilogue">,
    InterfaceMethod<"Whether `a` is K x M.", "bool", "getTransposeA",
                    (ins), "", "return false;">,
    InterfaceMethod<"Whether `b` is N x K.", "bool", "getTransposeB",
                    (ins), "", "return false;">,
    InterfaceMethod<"A convolution's geometry, or null.", "GeometryAttr",
                    "getGeometryAttr", (ins), "", "return {};">,
    InterfaceMethod<"Whether `a` is a gradient.", "bool", "hasGradientA",
                    (ins), "", "return false;">,
    InterfaceMethod<"Whether no channels are summed.", "bool", "isDepthwise",
                    (ins), "", "return false;">,
    InterfaceMethod<"Whether `a` and `b` are batches of matrices.", "bool",
                    "takesMatrices", (ins), "", "return true;">,
    InterfaceMethod<"Null if absent.", "PrecisionAttr", "getPrecisionAttr">,
    InterfaceMethod<"", "void", "setPrecisionAttr", (ins "PrecisionAttr":$a)>,
    InterfaceMethod<"Sets the geometry of a convolution.", "void",
                    "setGeometryAttr", (ins "GeometryAttr":$a), "",
                    "llvm_unreachable(\"not a convolution\");">,
    InterfaceMethod<"", "void", "setScales", (ins "Value":$a, "Value":$b), [{
      $_op.getScaleAMutable().assign(a);
      $_op.getScaleBMutable().assign(b);
    }]>,
    InterfaceMethod<"Sets `c`, `also` and the extras.", "void",
                    "setEpilogueOperands", (ins "ValueRange":$destinations,
                    "ArrayRef<ElementInput>":$extras), [{
      $_op.getCMutable().set(destinations[0]);
      $_op.getAlsoMutable().assign(destinations.drop_front());
      $_op.getExtrasMutable().assign(
          llvm::to_vector(llvm::make_first_range(extras)));
      $_op.setExtraMapsAttr(extras.empty()
          ? ArrayAttr()
          : Builder($_op).getAffineMapArrayAttr(
                llvm::to_vector(llvm::make_second_range(extras))));
    }]>,
    InterfaceMethod<"Drops `amax` and `scale_c`.", "void", "dropQuantization",
                    (ins), [{
      $_op.getAmaxMutable().clear();
      $_op.getScaleCMutable().clear();
    }]>,
    InterfaceMethod<"Makes the op only round its accumulator.", "void",
                    "dropEpilogue", (ins), [{
      $_op.getAlphaMutable().clear();
      $_op.getBetaMutable().clear();
      // Block scales are part of the contraction.
      auto contraction = cast<ContractionOp>($_op.getOperation());
      if (!contraction.getBlockScales(0).first)
        $_op.getScaleAMutable().clear();
      if (!contraction.getBlockScales(1).first)
        $_op.getScaleBMutable().clear();
      $_op.getScaleCMutable().clear();
      $_op.getAlsoMutable().clear();
      $_op.getExtrasMutable().clear();
      $_op.removeExtraMapsAttr();
      $_op.getEpilogue().getBlocks().clear();
    }]>
  ];

  let extraClassDeclaration = [{
    /// For each loop of a GEMM (batch..., m, n, k), lists the operand
    /// dimensions that have its size. Broadcast dimensions are left out.
    SmallVector<SmallVector<OperandDim>> getLoops();

    /// Whether the result depends on the destination's old contents.
    bool readsDestination();

    /// Whether each element of the result is just its rounded accumulator.
    bool onlyRounds() {
      return !getAlpha() && !getBeta() && getEpilogue().empty() &&
             getElementInputs().empty();
    }

    Type getAccumulatorType() {
      return tensorcore::getAccumulatorType(getElementTypeOrSelf(getA()));
    }

    /// Whether an integer accumulator must not wrap around, because it is
    /// converted to a float or the epilogue takes it as an i64.
    bool accumulatesExactly();

    /// The type that holds the complete accumulator.
    Type getExactAccumulatorType() {
      return accumulatesExactly() ? IntegerType::get(getContext(), 64)
                                  : getAccumulatorType();
    }

    /// The type in which the epilogue receives an accumulator, after any
    /// scales.
    Type getScaledAccumulatorType() {
      return getScaleA() || getScaleB() ? Float32Type::get(getContext())
                                        : getExactAccumulatorType();
    }

    /// The B operands: `b`, and then any `paired_b`. The epilogue takes an
    /// accumulator for each.
    SmallVector<Value, 2> getRhsOperands();

    bool isSparse() { return getSparseA() || getSparseB(); }

    bool hasBlockScales() {
      return getBlockScales(0).first || getBlockScales(1).first;
    }

    /// The type in which the MMA takes `operand`, which is `a`, `b` or an
    /// element of one.
    Type getMmaType(Value operand);

    /// The block scales of `a` (0) or `b` (1), and a block's extent along M or
    /// N. The value is null if the operand has no block scales.
    std::pair<Value, int64_t> getBlockScales(unsigned operand);

    /// The arrays that the epilogue reads: the extras, and then the scales
    /// other than block scales.
    SmallVector<ElementInput> getElementInputs();

    /// The arrays that the epilogue writes: `c`, and then `also`.
    SmallVector<Value> getDestinations();

    /// Emits one element of each destination from its `accumulators`: the
    /// scaling, and then the epilogue or the rounding. `read` returns the
    /// matching element of `c` or of an element input.
    SmallVector<Value> buildElements(ImplicitLocOpBuilder &b,
                                     ValueRange accumulators,
                                     function_ref<Value(Value, AffineMap)> read,
                                     ScalarEmitter emit = {});
  }];

  let verify = "return ::mlir::tensorcore::verifyContraction($_op);";
  let verifyWithRegions = 1;
}

class TensorCore_OptionalArray<string method>
    : InterfaceMethod<"Null if absent.", "Value", method, (ins), "",
                      "return {};">;

def TensorCore_AttentionLikeOpInterface
    : OpInterface<"AttentionLikeOp", [TensorCore_ScheduledOpInterface]> {
  let cppNamespace = "::mlir::tensorcore";
  let description = [{
    An attention or its gradient. Both compute the same scores, from the
    operands and the clauses that `attention` defines.
  }];

  let methods = [
    InterfaceMethod<"", "Value", "getQuery">,
    InterfaceMethod<"", "Value", "getKey">,
    InterfaceMethod<"", "Value", "getValue">,
    InterfaceMethod<"The result of the forward pass.", "Value", "getOutput">
  ] # !foreach(name, ["Lse", "Scale", "Bias", "QueryLengths", "KeyLengths",
                      "QueryOffsets", "KeyOffsets", "PageTable", "KeyScales",
                      "ValueScales", "Sinks", "MaxQueries", "Dropout",
                      "Seed"],
               TensorCore_OptionalArray<"get" # name>) # [
    InterfaceMethod<"", "OperandRange", "getExtras">,
    InterfaceMethod<"A map for each extra, or null.", "ArrayAttr",
                    "getExtraMapsAttr">,
    InterfaceMethod<"", "std::optional<Corner>", "getCausal">,
    InterfaceMethod<"", "std::optional<uint64_t>", "getWindow">,
    InterfaceMethod<"", "bool", "getApproximate">,
    InterfaceMethod<"", "bool", "getPlainSoftmax", (ins), "", "return false;">,
    InterfaceMethod<"Empty if absent.", "Region &", "getScores">,
    InterfaceMethod<"", "OpOperand &", "getKeyMutable">,
    InterfaceMethod<"", "OpOperand &", "getValueMutable">,
    InterfaceMethod<"", "MutableOperandRange", "getScaleMutable">,
    InterfaceMethod<"", "MutableOperandRange", "getBiasMutable">,
    InterfaceMethod<"", "MutableOperandRange", "getKeyLengthsMutable">,
    InterfaceMethod<"", "MutableOperandRange", "getExtrasMutable">,
    InterfaceMethod<"", "void", "setExtraMapsAttr", (ins "ArrayAttr":$maps)>,
    InterfaceMethod<"", "void", "setCausal",
                    (ins "std::optional<Corner>":$corner)>,
    InterfaceMethod<"", "void", "setWindow",
                    (ins "std::optional<uint64_t>":$keys)>,
    InterfaceMethod<"", "void", "setApproximate", (ins "bool":$approximate)>
  ];
}

def TensorCore_PrologueOpInterface : OpInterface<"PrologueOp"> {
  let cppNamespace = "::mlir::tensorcore";
  let description = [{
    A contraction that can compute its B operand from a stored form, as
    dequantization does.
  }];

  let methods = [
    InterfaceMethod<"The stored form of B.", "OpOperand &", "getBMutable">,
    InterfaceMethod<"Empty if absent.", "Region &", "getPrologue">,
    InterfaceMethod<"The prologue's auxiliary inputs.", "MutableOperandRange",
                    "getPrologueExtrasMutable">,
    InterfaceMethod<"A map for each extra, or null.", "ArrayAttr",
                    "getPrologueMapsAttr">,
    InterfaceMethod<"Whether `b` is packed int4.", "bool", "getPackedB">,
    InterfaceMethod<[{
        Makes the op expect a `b` whose indices `order` permutes into those of
        its current `b`. Returns whether `b` may then be packed int4, or nothing
        if the op cannot take that layout.
      }], "std::optional<bool>", "reorderB", (ins "AffineMap":$order)>,
    InterfaceMethod<"", "void", "setPackedB", (ins "bool":$packed)>,
    InterfaceMethod<"", "void", "setPrologueExtras",
                    (ins "ArrayRef<ElementInput>":$extras), [{
      $_op.getPrologueExtrasMutable().assign(
          llvm::to_vector(llvm::make_first_range(extras)));
      $_op.removePrologueMapsAttr();
      if (!extras.empty())
        $_op.setPrologueMapsAttr(Builder($_op).getAffineMapArrayAttr(
            llvm::to_vector(llvm::make_second_range(extras))));
    }]>
  ];
}

#endif // TENSORCORE_DIALECT_TENSORCORE_IR_TENSORCOREINTERFACES_TD

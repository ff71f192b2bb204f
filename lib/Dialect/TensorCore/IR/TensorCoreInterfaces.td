//===- TensorCoreInterfaces.td - Interfaces -------------------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_IR_TENSORCOREINTERFACES_TD
#define TENSORCORE_DIALECT_TENSORCORE_IR_TENSORCOREINTERFACES_TD

include "mlir/Interfaces/DestinationStyleOpInterface.td"

def TensorCore_ExpandableOpInterface : OpInterface<"ExpandableOp"> {
  let cppNamespace = "::mlir::tensorcore";
  let description = [{
    An op that `linalg` ops define. The checker compares kernels with those.
  }];
  let methods = [
    InterfaceMethod<"Replaces the op with them.", "void", "expandToLinalg">
  ];
}

def TensorCore_ScheduledOpInterface
    : OpInterface<"ScheduledOp", [DestinationStyleOpInterface]> {
  let cppNamespace = "::mlir::tensorcore";
  let description = [{
    An op for which a kernel family generates kernels. A `#tensorcore.schedule`
    describes them, and the tuner can time them.
  }];
  let methods = [
    InterfaceMethod<"May be null.", "ScheduleAttr", "getScheduleAttr">,
    InterfaceMethod<"May be null.", "BoundsAttr", "getBoundsAttr">,
    InterfaceMethod<"", "void", "setScheduleAttr", (ins "ScheduleAttr":$a)>,
    InterfaceMethod<"", "void", "setBoundsAttr", (ins "BoundsAttr":$a)>,
    InterfaceMethod<"What messages call the fields of the bounds.",
                    "std::array<StringRef, 4>", "getExtentNames", (ins), "",
                    [{ return {"batch", "M", "N", "K"}; }]>,
    InterfaceMethod<"The sets of dimensions that must have one size.",
                    "SharedSizes", "getSharedSizes">,
    InterfaceMethod<"What an operand must hold, if not any number.",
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
    An op that sums products of `a` and `b` into `c`: a product of the matrices
    in their last two dimensions, or a convolution. Passes work on this
    interface, and not on single ops.
  }];

  let methods = [
    InterfaceMethod<"The left factor.", "Value", "getA">,
    InterfaceMethod<"The right factor.", "Value", "getB">,
    InterfaceMethod<"The destination.", "Value", "getC">,
    InterfaceMethod<"The epilogue's further destinations.", "OperandRange",
                    "getAlso">,
    InterfaceMethod<"The rows in each group, or null.", "Value", "getGroups",
                    (ins), "", "return {};">,
    InterfaceMethod<"The product's factor, or null.", "Value", "getAlpha">,
    InterfaceMethod<"The destination's factor, or null.", "Value", "getBeta">,
    InterfaceMethod<"May be null.", "Value", "getAmax">,
    InterfaceMethod<"May be null.", "Value", "getScaleA">,
    InterfaceMethod<"May be null.", "Value", "getScaleB">,
    InterfaceMethod<"May be null.", "Value", "getScaleC">,
    InterfaceMethod<"The positions, or null.", "Value", "getSparseA",
                    (ins), "", "return {};">,
    InterfaceMethod<"The positions, or null.", "Value", "getSparseB",
                    (ins), "", "return {};">,
    InterfaceMethod<"A second right factor, or null.", "Value", "getPairedB",
                    (ins), "", "return {};">,
    InterfaceMethod<"May be null.", "DenseI64ArrayAttr", "getScaleBlocksAttr",
                    (ins), "", "return {};">,
    InterfaceMethod<"What the epilogue reads.", "OperandRange", "getExtras">,
    InterfaceMethod<"A map for each extra, or null.", "ArrayAttr",
                    "getExtraMapsAttr">,
    InterfaceMethod<"Empty, if there is none.", "Region &", "getEpilogue">,
    InterfaceMethod<"Whether `a` is K x M.", "bool", "getTransposeA",
                    (ins), "", "return false;">,
    InterfaceMethod<"Whether `b` is N x K.", "bool", "getTransposeB",
                    (ins), "", "return false;">,
    InterfaceMethod<"A convolution's, or null.", "GeometryAttr",
                    "getGeometryAttr", (ins), "", "return {};">,
    InterfaceMethod<"May be null.", "PrecisionAttr", "getPrecisionAttr">,
    InterfaceMethod<"", "void", "setPrecisionAttr", (ins "PrecisionAttr":$a)>,
    InterfaceMethod<"Only of a convolution.", "void", "setGeometryAttr",
                    (ins "GeometryAttr":$a), "",
                    "llvm_unreachable(\"not a convolution\");">,
    InterfaceMethod<"", "void", "setScales", (ins "Value":$a, "Value":$b), [{
      $_op.getScaleAMutable().assign(a);
      $_op.getScaleBMutable().assign(b);
    }]>,
    InterfaceMethod<"Sets `c`, `also` and the extras.", "void", "setEpilogueOperands",
                    (ins "ValueRange":$destinations,
                         "ArrayRef<ElementInput>":$extras), [{
      $_op.getCMutable().set(destinations[0]);
      $_op.getAlsoMutable().assign(destinations.drop_front());
      $_op.getExtrasMutable().assign(
          llvm::to_vector(llvm::make_first_range(extras)));
      if (!extras.empty())
        $_op.setExtraMapsAttr(Builder($_op).getAffineMapArrayAttr(
            llvm::to_vector(llvm::make_second_range(extras))));
    }]>,
    InterfaceMethod<"Drops `amax` and `scale_c`.", "void", "dropQuantization",
                    (ins), [{
      $_op.getAmaxMutable().clear();
      $_op.getScaleCMutable().clear();
    }]>,
    InterfaceMethod<"Leaves an op that only rounds.", "void", "dropEpilogue",
                    (ins), [{
      $_op.getAlphaMutable().clear();
      $_op.getBetaMutable().clear();
      $_op.getScaleAMutable().clear();
      $_op.getScaleBMutable().clear();
      $_op.getScaleCMutable().clear();
      $_op.getAlsoMutable().clear();
      $_op.getExtrasMutable().clear();
      $_op.removeExtraMapsAttr();
      $_op.getEpilogue().getBlocks().clear();
    }]>
  ];

  let extraClassDeclaration = [{
    /// For each dimension of a matrix product's loop nest (batch..., m, n, k),
    /// the dimensions of operands that have its size. Broadcast ones are left
    /// out.
    SmallVector<SmallVector<OperandDim>> getLoops();

    /// Whether the result depends on what the destination held.
    bool readsDestination();

    /// Whether each element of the result is its sum, rounded.
    bool onlyRounds() {
      return !getAlpha() && !getBeta() && getEpilogue().empty() &&
             getElementInputs().empty();
    }

    Type getAccumulatorType() {
      return tensorcore::getAccumulatorType(getElementTypeOrSelf(getA()));
    }

    /// Whether a sum of integers must not wrap round, as it becomes a float or
    /// the epilogue takes it as an i64.
    bool accumulatesExactly();

    /// The type that holds a whole sum.
    Type getExactAccumulatorType() {
      return accumulatesExactly() ? IntegerType::get(getContext(), 64) : getAccumulatorType();
    }

    /// The type in which the epilogue gets a sum, after any scales.
    Type getScaledAccumulatorType() {
      return getScaleA() || getScaleB() ? Float32Type::get(getContext())
                                        : getExactAccumulatorType();
    }

    /// `b`, and then any `paired_b`. The epilogue takes a sum for each.
    SmallVector<Value, 2> getRhsOperands();

    bool isSparse() { return getSparseA() || getSparseB(); }

    bool hasBlockScales() {
      return getBlockScales(0).first || getBlockScales(1).first;
    }

    /// The type that `a`, `b` or an element of one is rounded to, or its own.
    Type getMmaType(Value factor);

    /// The scales of `a` (0) or `b` (1), if they are for blocks, and a block's
    /// extent along M or N.
    std::pair<Value, int64_t> getBlockScales(unsigned factor);

    /// The extras, and then the scales that are not for blocks.
    SmallVector<ElementInput> getElementInputs();

    /// `c`, and then `also`.
    SmallVector<Value> getDestinations();

    /// Emits the element of each of those that has these `sums`: the scaling,
    /// and then the epilogue or the rounding. `read` gives the matching element of
    /// `c` or of an element input.
    SmallVector<Value> buildElements(ImplicitLocOpBuilder &b, ValueRange sums,
                                     function_ref<Value(Value, AffineMap)> read,
                                     ScalarEmitter emit = {});
  }];

  let verify = "return ::mlir::tensorcore::verifyContraction($_op);";
  let verifyWithRegions = 1;
}

def TensorCore_PrologueOpInterface : OpInterface<"PrologueOp"> {
  let cppNamespace = "::mlir::tensorcore";
  let description = [{
    A contraction that can make the factors of its `b` from what is stored.
  }];

  let methods = [
    InterfaceMethod<"What is stored.", "OpOperand &", "getBMutable">,
    InterfaceMethod<"Empty, if there is none.", "Region &", "getPrologue">,
    InterfaceMethod<"What the prologue reads.", "MutableOperandRange",
                    "getPrologueExtrasMutable">,
    InterfaceMethod<"A map for each extra, or null.", "ArrayAttr",
                    "getPrologueMapsAttr">,
    InterfaceMethod<"Whether `b` is what `pack` gave.", "bool", "getPackedB">,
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

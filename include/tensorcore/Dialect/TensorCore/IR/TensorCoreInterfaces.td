//===- TensorCoreInterfaces.td - Interfaces -------------------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_IR_TENSORCOREINTERFACES_TD
#define TENSORCORE_DIALECT_TENSORCORE_IR_TENSORCOREINTERFACES_TD

include "mlir/Interfaces/DestinationStyleOpInterface.td"

def TensorCore_ContractionOpInterface
    : OpInterface<"ContractionOp", [DestinationStyleOpInterface]> {
  let cppNamespace = "::mlir::tensorcore";
  let description = [{
    An op that multiplies `a` by `b` into `c`. The matrices are the last two
    dimensions of each. Passes work on this interface, and not on single ops.
  }];

  let methods = [
    InterfaceMethod<"The left factor.", "Value", "getA">,
    InterfaceMethod<"The right factor.", "Value", "getB">,
    InterfaceMethod<"The destination.", "Value", "getC">,
    InterfaceMethod<"The rows in each group, or null.", "Value", "getGroups",
                    (ins), "", "return {};">,
    InterfaceMethod<"The product's factor, or null.", "Value", "getAlpha">,
    InterfaceMethod<"The destination's factor, or null.", "Value", "getBeta">,
    InterfaceMethod<"What the epilogue reads.", "OperandRange", "getExtras">,
    InterfaceMethod<"A map for each extra, or null.", "ArrayAttr",
                    "getExtraMapsAttr">,
    InterfaceMethod<"Empty, if there is none.", "Region &", "getEpilogue">,
    InterfaceMethod<"Whether `a` is K x M.", "bool", "getTransposeA">,
    InterfaceMethod<"Whether `b` is N x K.", "bool", "getTransposeB">,
    InterfaceMethod<"May be null.", "PrecisionAttr", "getPrecisionAttr">,
    InterfaceMethod<"May be null.", "ScheduleAttr", "getScheduleAttr">,
    InterfaceMethod<"May be null.", "BoundsAttr", "getBoundsAttr">,
    InterfaceMethod<"", "void", "setPrecisionAttr", (ins "PrecisionAttr":$a)>,
    InterfaceMethod<"", "void", "setScheduleAttr", (ins "ScheduleAttr":$a)>,
    InterfaceMethod<"", "void", "setBoundsAttr", (ins "BoundsAttr":$a)>,
    InterfaceMethod<"", "MutableOperandRange", "getAlphaMutable">,
    InterfaceMethod<"", "MutableOperandRange", "getBetaMutable">
  ];

  let extraClassDeclaration = [{
    /// For each dimension of the loop nest (batch..., m, n, k), the dimensions
    /// of operands that have its size. Broadcast ones are left out.
    SmallVector<SmallVector<OperandDim>> getLoops();

    /// The sizes of the product, each of which may be dynamic.
    int64_t getM() { return getStaticSize(getLoops().end()[-3]); }
    int64_t getN() { return getStaticSize(getLoops().end()[-2]); }
    int64_t getK() { return getStaticSize(getLoops().back()); }

    /// Whether the result depends on what the destination held.
    bool readsDestination();

    /// Whether each element of the result is its sum, rounded.
    bool onlyRounds() {
      return !getAlpha() && !getBeta() && getEpilogue().empty();
    }

    /// Emits the element of the result whose f32 sum is `sum`: the scaling, and
    /// then the epilogue or the rounding. `read` gives the matching element of
    /// the destination or of an extra, which its map says how to index. `emit`
    /// may take the place of cloning each op of the epilogue.
    Value buildElement(ImplicitLocOpBuilder &b, Value sum,
                       function_ref<Value(Value, AffineMap)> read,
        function_ref<void(ImplicitLocOpBuilder &, Operation &, IRMapping &)>
            emit = {});
  }];

  let verify = "return ::mlir::tensorcore::verifyContraction($_op);";
  let verifyWithRegions = 1;
}

#endif // TENSORCORE_DIALECT_TENSORCORE_IR_TENSORCOREINTERFACES_TD

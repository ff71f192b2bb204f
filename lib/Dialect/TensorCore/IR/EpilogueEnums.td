//===- EpilogueEnums.td - Enums of the ops inside an epilogue -------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_IR_EPILOGUEENUMS_TD
#define TENSORCORE_DIALECT_TENSORCORE_IR_EPILOGUEENUMS_TD

include "mlir/IR/EnumAttr.td"

def TensorCore_ReduceKind : I32EnumAttr<"ReduceKind",
    "how a reduction combines its terms", [
  I32EnumAttrCase<"Sum", 0, "sum">,
  I32EnumAttrCase<"Max", 1, "max">,
  I32EnumAttrCase<"Min", 2, "min">
]> {
  let cppNamespace = "::mlir::tensorcore";
}

#endif // TENSORCORE_DIALECT_TENSORCORE_IR_EPILOGUEENUMS_TD

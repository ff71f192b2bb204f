//===- Registers.h - A thread's registers as one value --------------------===//

#ifndef TENSORCORE_DIALECT_TILE_IR_REGISTERS_H
#define TENSORCORE_DIALECT_TILE_IR_REGISTERS_H

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace mlir::tensorcore::tile {

inline Value packRegisters(ImplicitLocOpBuilder &b, ValueRange registers) {
  Value packed = LLVM::PoisonOp::create(
      b, LLVM::LLVMStructType::getLiteral(
             b.getContext(), llvm::to_vector(registers.getTypes())));
  for (auto [index, value] : llvm::enumerate(registers))
    packed =
        LLVM::InsertValueOp::create(b, packed, value, ArrayRef<int64_t>(index));
  return packed;
}

/// Looks through `packRegisters`, so that callers see how a value was made.
inline SmallVector<Value> unpackRegisters(ImplicitLocOpBuilder &b,
                                          Value packed) {
  SmallVector<Value> registers;
  for (int64_t index : llvm::seq<int64_t>(
           cast<LLVM::LLVMStructType>(packed.getType()).getBody().size()))
    registers.push_back(b.createOrFold<LLVM::ExtractValueOp>(packed, index));
  return registers;
}

} // namespace mlir::tensorcore::tile

#endif // TENSORCORE_DIALECT_TILE_IR_REGISTERS_H

//===- Decoder.cpp - From an op to what it does ---------------------------===//

#include "Simulator/Decoder.h"

#include "mlir/Interfaces/DataLayoutInterfaces.h"

using namespace mlir;
using namespace mlir::tensorcore::sim;

uint32_t Decoder::getBytes(Type type) {
  return DataLayout().getTypeSize(type).getFixedValue();
}

uint32_t Decoder::pass(ValueRange values) {
  uint32_t start = frameBytes = llvm::alignTo(frameBytes, sizeof(uint64_t));
  for (Value value : values) {
    OperandRange all = op.getOperands();
    passed.emplace_back(llvm::find(all, value) - all.begin(), frameBytes);
    frameBytes +=
        isHandle(value) ? sizeof(uint64_t) : getBytes(value.getType());
  }
  if (frameBytes > Thread::kFrameBytes)
    refuse("its operands are too large");
  return start;
}

Behavior Decoder::guard(Value predicate, Behavior behavior) {
  if (!predicate)
    return behavior;
  return [isOn = read<uint8_t>(predicate),
          behavior = std::move(behavior)](Thread &thread) {
    if (isOn(thread) & 1)
      behavior(thread);
  };
}

Behavior Decoder::refuse(const Twine &reason) {
  refusal = reason.str();
  return {};
}

Behavior Decoder::refuseCapability(int needed) {
  return refuse("it needs sm_" + Twine(needed) + ", and the device is sm_" +
                Twine(capability));
}

InstructionSet::InstructionSet() {
  addAccessInstructions(*this);
  addAsyncCopyInstructions(*this);
  addAtomicInstructions(*this);
  addBarrierInstructions(*this);
  addGridDependencyInstructions(*this);
  addMatrixCopyInstructions(*this);
  addMBarrierInstructions(*this);
  addMmaInstructions(*this);
  addScalarInstructions(*this);
  addTmaInstructions(*this);
  addWarpInstructions(*this);
  addWgmmaInstructions(*this);
}

/// Whether the op means the same on the host.
static bool isPortable(Operation *op) {
  return isa_and_present<LLVM::LLVMDialect>(op->getDialect()) &&
         !isa<LLVM::InlineAsmOp, LLVM::CallIntrinsicOp>(op) &&
         (isMemoryEffectFree(op) || isa<LLVM::AssumeOp>(op));
}

Behavior InstructionSet::decode(Operation *op, Decoder &decoder) const {
  auto entry = entries.find(op->getName().getStringRef());
  if (entry != entries.end())
    return entry->second(op, decoder);
  if (!isPortable(op))
    return decoder.refuse("the simulator does not model this op");
  decoder.keep();
  return {};
}

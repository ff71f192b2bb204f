//===- Decoder.h - From an op to what it does -----------------------------===//
//
// Each family of instructions registers a function per op. That function runs
// once, at load: it reads the op's attributes, names the values that it needs,
// and returns a closure that threads run when they reach the op.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_SIMULATOR_DECODER_H
#define TENSORCORE_SIMULATOR_DECODER_H

#include "Simulator/Machine.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/StringMap.h"

namespace mlir::tensorcore::sim {

/// Reads the value that an operand has in a thread.
template <typename T>
class Operand {
public:
  T operator()(const Thread &thread) const {
    T value = fallback;
    if (offset)
      std::memcpy(&value, &thread.operands[*offset], sizeof(T));
    return value;
  }

private:
  friend class Decoder;

  std::optional<uint32_t> offset;
  T fallback{};
};

/// Collects what the translation of one op needs to know.
class Decoder {
public:
  Decoder(Operation &op, int capability, const llvm::DenseSet<Value> &handles)
      : capability(capability), op(op), handles(handles) {}

  /// Passes `value` to the instruction. If it is absent, `fallback` stands in.
  template <typename T>
  Operand<T> read(Value value, T fallback = {}) {
    Operand<T> operand;
    operand.fallback = fallback;
    if (value)
      operand.offset = pass(value);
    return operand;
  }
  Operand<uint64_t> readAddress(Value value) { return read<uint64_t>(value); }

  /// Passes values that lie side by side in `Thread::operands`, and returns the
  /// offset of the first.
  uint32_t pass(ValueRange values);

  /// Skips `behavior` in threads where `predicate` is present and false.
  Behavior guard(Value predicate, Behavior behavior);

  /// Keeps the op as host code, which runs after its behavior if it has one.
  void keep() { isKept = true; }

  /// Makes loading the module fail.
  Behavior refuse(const Twine &reason);
  Behavior refuseCapability(int needed);

  /// Whether the value is the handle of a wgmma accumulator. See
  /// Accumulators.h.
  bool isHandle(Value value) const { return handles.contains(value); }

  /// The size of a value in a thread's frame.
  static uint32_t getBytes(Type type);

  const int capability;
  /// The indices of the operands to pass, with their offsets in the frame.
  SmallVector<std::pair<unsigned, uint32_t>> passed;
  bool isKept = false;
  /// Whether the op can hand data to another cluster. Only kernels with such an
  /// op pay for the check of their fences.
  bool communicates = false;
  std::string refusal;

private:
  Operation &op;
  const llvm::DenseSet<Value> &handles;
  uint32_t frameBytes = 0;
};

class InstructionSet {
public:
  /// Registers every family of instructions.
  InstructionSet();

  /// Registers an op that chips have from `capability` on. `decode` takes the
  /// op and a `Decoder`, and returns the op's `Behavior`.
  template <typename DecodeFn>
  void add(int capability, DecodeFn decode) {
    using OpTy = typename llvm::function_traits<DecodeFn>::template arg_t<0>;
    entries[OpTy::getOperationName()] =
        [capability, decode = std::move(decode)](Operation *op,
                                                 Decoder &decoder) {
          return decoder.capability < capability
                     ? decoder.refuseCapability(capability)
                     : decode(cast<OpTy>(op), decoder);
        };
  }

  /// Registers an op that has nothing to decode. It needs no `behavior` if the
  /// simulator cannot observe its effect.
  template <typename OpTy>
  void addFixed(int capability, const Behavior &behavior = {}) {
    add(capability, [=](OpTy, Decoder &) { return behavior; });
  }

  Behavior decode(Operation *op, Decoder &decoder) const;

private:
  llvm::StringMap<std::function<Behavior(Operation *, Decoder &)>> entries;
};

void addAccessInstructions(InstructionSet &set);
void addAsyncCopyInstructions(InstructionSet &set);
void addAtomicInstructions(InstructionSet &set);
void addBarrierInstructions(InstructionSet &set);
void addGridDependencyInstructions(InstructionSet &set);
void addMatrixCopyInstructions(InstructionSet &set);
void addMBarrierInstructions(InstructionSet &set);
void addMmaInstructions(InstructionSet &set);
void addScalarInstructions(InstructionSet &set);
void addTmaInstructions(InstructionSet &set);
void addWarpInstructions(InstructionSet &set);
void addWgmmaInstructions(InstructionSet &set);

} // namespace mlir::tensorcore::sim

#endif // TENSORCORE_SIMULATOR_DECODER_H

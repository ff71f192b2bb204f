//===- Scalar.cpp - Where the host differs from a GPU ---------------------===//

#include "Simulator/Decoder.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::sim;

/// Checks the divisor, as a bad division would trap on the host and end the
/// process.
template <typename OpTy>
static Behavior decodeDivision(OpTy op, Decoder &decoder) {
  decoder.keep();
  constexpr bool isSigned = llvm::is_one_of<OpTy, LLVM::SDivOp, LLVM::SRemOp>();
  APInt constant;
  if (matchPattern(op.getRhs(), m_ConstantInt(&constant)) &&
      constant.isStrictlyPositive())
    return {};
  auto type = dyn_cast<IntegerType>(op.getType());
  if (!type || type.getWidth() > 64)
    return decoder.refuse("only scalars of up to 64 bits may be divisors");
  auto lhs = decoder.read<uint64_t>(op.getLhs());
  auto rhs = decoder.read<uint64_t>(op.getRhs());
  return [=, width = type.getWidth()](Thread &thread) {
    int64_t divisor = llvm::SignExtend64(rhs(thread), width);
    if (divisor == 0)
      thread.fault("division by zero");
    if (isSigned && divisor == -1 &&
        llvm::SignExtend64(lhs(thread), width) == llvm::minIntN(width))
      thread.fault("division overflows");
  };
}

/// Converts integers and f64 to f16 or bf16 in software. Hosts lack the
/// instruction, and may lack the library call too.
template <typename OpTy>
static Behavior decodeRounding(OpTy op, Decoder &decoder) {
  if (!isa<Float16Type, BFloat16Type>(op.getType()) ||
      op.getArg().getType().isF32()) {
    decoder.keep();
    return {};
  }
  const llvm::fltSemantics *format =
      &cast<FloatType>(op.getType()).getFloatSemantics();
  Value source = op.getArg();
  auto bits = decoder.read<uint64_t>(source);
  return [=, width = source.getType().getIntOrFloatBitWidth()](Thread &thread) {
    APInt given = APInt(64, bits(thread)).trunc(width);
    APFloat result(*format);
    if constexpr (std::is_same_v<OpTy, LLVM::FPTruncOp>) {
      bool inexact = false;
      result = APFloat(APFloat::IEEEdouble(), given);
      result.convert(*format, APFloat::rmNearestTiesToEven, &inexact);
    } else {
      result.convertFromAPInt(given, std::is_same_v<OpTy, LLVM::SIToFPOp>,
                              APFloat::rmNearestTiesToEven);
    }
    thread.setResult(uint16_t(result.bitcastToAPInt().getZExtValue()));
  };
}

static Behavior decodeBytePair(NVVM::ConvertF8x2ToF16x2Op op,
                               Decoder &decoder) {
  if (op.getRelu())
    return decoder.refuse("relu is not modeled");
  const llvm::fltSemantics *format =
      &cast<FloatType>(op.getSrcType()).getFloatSemantics();
  std::array<uint16_t, 256> halves{};
  for (auto [byte, half] : llvm::enumerate(halves)) {
    bool inexact = false;
    APFloat value(*format, APInt(8, byte));
    value.convert(APFloat::IEEEhalf(), APFloat::rmNearestTiesToEven, &inexact);
    half = value.bitcastToAPInt().getZExtValue();
  }
  auto bytes = decoder.read<uint16_t>(op.getSrc());
  return [=](Thread &thread) {
    thread.setResult(halves[bytes(thread) & 0xff] |
                     uint32_t{halves[bytes(thread) >> 8]} << 16);
  };
}

/// The empty behavior gives a location to faults at the thread's exit.
static Behavior decodeReturn(LLVM::ReturnOp op, Decoder &decoder) {
  if (op.getArg())
    return decoder.refuse("a kernel returns nothing");
  decoder.keep();
  return [](Thread &) {};
}

static Behavior decodeUnreachable(LLVM::UnreachableOp op, Decoder &decoder) {
  decoder.keep();
  return [](Thread &thread) { thread.fault("unreachable code is reached"); };
}

void sim::addScalarInstructions(InstructionSet &set) {
  set.addFixed<NVVM::ThreadIdXOp>(
      0, [](Thread &thread) { thread.setResult(thread.id); });
  set.addFixed<NVVM::BlockIdXOp>(
      0, [](Thread &thread) { thread.setResult(thread.block->index); });
  set.addFixed<NVVM::GridDimXOp>(0, [](Thread &thread) {
    thread.setResult(thread.block->cluster.launch.blocks);
  });
  set.add(0, decodeDivision<LLVM::SDivOp>);
  set.add(0, decodeDivision<LLVM::SRemOp>);
  set.add(0, decodeDivision<LLVM::UDivOp>);
  set.add(0, decodeDivision<LLVM::URemOp>);
  set.add(0, decodeRounding<LLVM::SIToFPOp>);
  set.add(0, decodeRounding<LLVM::UIToFPOp>);
  set.add(0, decodeRounding<LLVM::FPTruncOp>);
  set.add(89, decodeBytePair);
  set.add(0, decodeReturn);
  set.addFixed<LLVM::Trap>(
      0, [](Thread &thread) { thread.fault("an assertion fails"); });
  set.add(0, decodeUnreachable);
}

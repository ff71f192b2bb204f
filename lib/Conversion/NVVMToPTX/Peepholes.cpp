//===- Peepholes.cpp - Instructions that LLVM would not choose ------------===//

#include "Conversion/NVVMToPTX/Peepholes.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::tensorcore;

static Value callIntrinsic(ImplicitLocOpBuilder &b, Type type, StringRef name,
                           ValueRange operands) {
  return LLVM::CallIntrinsicOp::create(b, type, b.getStringAttr(name), operands)
      .getResult(0);
}

static Value emitFastExp2(ImplicitLocOpBuilder &b, Value x) {
  return callIntrinsic(b, b.getF32Type(), "llvm.nvvm.ex2.approx.ftz.f32", x);
}

/// The exponent x, if `divisor` is 2^x + 1, as in a sigmoid.
static Value matchSigmoid(Value divisor) {
  if (auto sum = divisor.getDefiningOp<LLVM::FAddOp>())
    for (unsigned one : {0, 1})
      if (auto power = sum.getOperand(1 - one).getDefiningOp<LLVM::Exp2Op>();
          power && matchPattern(sum.getOperand(one), m_OneFloat()))
        return power.getIn();
  return nullptr;
}

/// Lowers an approximate f32 division. LLVM would choose `div.approx`, which
/// gives zero for a divisor above 2^126.
static LogicalResult expandDivision(LLVM::FDivOp op,
                                    PatternRewriter &rewriter) {
  if (!op.getType().isF32() ||
      !bitEnumContainsAll(op.getFastmathFlags(), LLVM::FastmathFlags::afn))
    return failure();
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  Value exponent = matchSigmoid(op.getRhs());
  if (!exponent) {
    rewriter.replaceOp(op, callIntrinsic(b, op.getType(), "llvm.nvvm.div.full",
                                         op.getOperands()));
    return success();
  }
  // Handling subnormals would double the instructions, and is not needed:
  // adding 1 hides a subnormal power, and a quarter of the divisor always has a
  // normal reciprocal.
  Value quarter = LLVM::ConstantOp::create(b, b.getF32FloatAttr(0.25));
  Value power = emitFastExp2(b, exponent);
  Value reciprocal = NVVM::RcpApproxFtzF32Op::create(
      b, b.getF32Type(), LLVM::FMAOp::create(b, power, quarter, quarter));
  rewriter.replaceOpWithNewOp<LLVM::FMulOp>(
      op, LLVM::FMulOp::create(b, op.getLhs(), quarter), reciprocal);
  return success();
}

/// Lowers an approximate exp2 to `ex2.approx.ftz`. `afn` stays on this op only
/// where subnormal results do not matter, and handling those would triple the
/// instructions.
static LogicalResult expandPower(LLVM::Exp2Op op, PatternRewriter &rewriter) {
  if (!bitEnumContainsAll(op.getFastmathFlags(), LLVM::FastmathFlags::afn))
    return failure();
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  rewriter.replaceOp(op, emitFastExp2(b, op.getIn()));
  return success();
}

/// Fuses `(x & mask) | constant`, which inserts a weight's bits into a float,
/// into one `lop3`. ptxas would use two instructions, since each has room for
/// only one immediate.
static LogicalResult expandInsertion(LLVM::OrOp op, PatternRewriter &rewriter) {
  auto masked = op.getLhs().getDefiningOp<LLVM::AndOp>();
  if (!masked || !op.getType().isInteger(32) ||
      !matchPattern(op.getRhs(), m_Constant()) ||
      !matchPattern(masked.getRhs(), m_Constant()) ||
      !llvm::all_of(op->getUsers(), llvm::IsaPred<LLVM::BitcastOp>))
    return failure();
  rewriter.replaceOpWithNewOp<LLVM::InlineAsmOp>(
      op, op.getType(),
      ValueRange{masked.getLhs(), masked.getRhs(), op.getRhs()},
      "lop3.b32 $0, $1, $2, $3, 0xea;", "=r,r,r,r", /*has_side_effects=*/false,
      /*is_align_stack=*/false, LLVM::TailCallKind::None,
      LLVM::AsmDialectAttr(), ArrayAttr());
  return success();
}

static Value roundPair(ImplicitLocOpBuilder &b, Type element, Value low,
                       Value high) {
  StringRef name =
      element.isBF16() ? "llvm.nvvm.ff2bf16x2.rn" : "llvm.nvvm.ff2f16x2.rn";
  return callIntrinsic(b, VectorType::get(2, element), name, {high, low});
}

/// Rounds an f32 to bf16 and back with the packed `cvt`. The scalar `cvt`
/// shares a pipe with exponentials and reciprocals. The packed one does not,
/// and with a zero in its low half the result is already the f32.
static LogicalResult expandRounding(LLVM::FPExtOp op,
                                    PatternRewriter &rewriter) {
  auto narrow = op.getArg().getDefiningOp<LLVM::FPTruncOp>();
  if (!narrow || !narrow.getType().isBF16() || !op.getType().isF32() ||
      !narrow.getArg().getType().isF32())
    return failure();
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  Value zero = LLVM::ConstantOp::create(b, b.getF32FloatAttr(0));
  rewriter.replaceOpWithNewOp<LLVM::BitcastOp>(
      op, op.getType(), roundPair(b, narrow.getType(), zero, narrow.getArg()));
  return success();
}

/// Keeps the packed `cvt` of a pair whose elements are used singly, which LLVM
/// would otherwise split in two.
static LogicalResult keepPair(LLVM::FPTruncOp op, PatternRewriter &rewriter) {
  auto type = dyn_cast<VectorType>(op.getType());
  if (!type || type.getNumElements() != 2 ||
      type.getElementTypeBitWidth() != 16 ||
      op.getArg().getType() != type.clone(rewriter.getF32Type()) ||
      !llvm::all_of(op->getUsers(), llvm::IsaPred<LLVM::ExtractElementOp>))
    return failure();
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  auto get = [&](int32_t index) -> Value {
    return LLVM::ExtractElementOp::create(
        b, op.getArg(),
        LLVM::ConstantOp::create(b, b.getI32IntegerAttr(index)));
  };
  rewriter.replaceOp(op, roundPair(b, type.getElementType(), get(0), get(1)));
  return success();
}

void tile::populatePeepholePatterns(RewritePatternSet &patterns,
                                    const Chip &chip) {
  patterns.add(expandDivision).add(expandPower).add(expandInsertion);
  // The packed `cvt` arrived in sm_80, together with this MMA.
  if (chip.has(Feature::MmaSyncK16))
    patterns.add(expandRounding).add(keepPair);
}

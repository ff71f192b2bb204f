//===- Peepholes.cpp - Instructions that LLVM would not choose ------------===//

#include "Conversion/NVVMToPTX/Peepholes.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::tensorcore;

static Value callIntrinsic(OpBuilder &b, Location loc, StringRef name,
                           ValueRange operands) {
  return LLVM::CallIntrinsicOp::create(b, loc, b.getF32Type(),
                                       b.getStringAttr(name), operands)
      .getResult(0);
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

/// LLVM would choose `div.approx`, which gives zero for a divisor past 2^126.
static LogicalResult expandDivision(LLVM::FDivOp op,
                                    PatternRewriter &rewriter) {
  if (!op.getType().isF32() ||
      !bitEnumContainsAll(op.getFastmathFlags(), LLVM::FastmathFlags::afn))
    return failure();
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  Value exponent = matchSigmoid(op.getRhs());
  if (!exponent) {
    rewriter.replaceOp(op, callIntrinsic(b, op.getLoc(), "llvm.nvvm.div.full",
                                         op.getOperands()));
    return success();
  }
  // Care for subnormals would double the instructions. The 1 hides those of the
  // power, and a quarter of the divisor has a normal reciprocal.
  Value quarter = LLVM::ConstantOp::create(b, b.getF32FloatAttr(0.25));
  Value power =
      callIntrinsic(b, op.getLoc(), "llvm.nvvm.ex2.approx.ftz.f32", exponent);
  Value reciprocal = NVVM::RcpApproxFtzF32Op::create(
      b, b.getF32Type(), LLVM::FMAOp::create(b, power, quarter, quarter));
  rewriter.replaceOpWithNewOp<LLVM::FMulOp>(
      op, LLVM::FMulOp::create(b, op.getLhs(), quarter), reciprocal);
  return success();
}

/// Only a softmax and `erf(x) + 1` leave the flag on this op. Their subnormal
/// results count for nothing, and care for them would triple the instructions.
static LogicalResult expandPower(LLVM::Exp2Op op, PatternRewriter &rewriter) {
  if (!bitEnumContainsAll(op.getFastmathFlags(), LLVM::FastmathFlags::afn))
    return failure();
  rewriter.replaceOp(op,
                     callIntrinsic(rewriter, op.getLoc(),
                                   "llvm.nvvm.ex2.approx.ftz.f32", op.getIn()));
  return success();
}

/// An instruction has room for one constant, so ptxas would take two to put a
/// weight's bits into a float's.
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
  return LLVM::CallIntrinsicOp::create(
             b, VectorType::get(2, element),
             b.getStringAttr(element.isBF16() ? "llvm.nvvm.ff2bf16x2.rn"
                                              : "llvm.nvvm.ff2f16x2.rn"),
             ValueRange{high, low})
      .getResult(0);
}

/// One rounding to bf16 queues with the exponentials and the reciprocals. That
/// of a pair does not, and with a zero below it gives the f32 at once.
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

/// LLVM would round the elements singly, if they are used singly.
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
  // The chips with this instruction are those that round pairs.
  if (chip.has(Feature::MmaSyncK16))
    patterns.add(expandRounding).add(keepPair);
}

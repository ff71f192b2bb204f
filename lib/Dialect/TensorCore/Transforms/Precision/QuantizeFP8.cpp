//===- QuantizeFP8.cpp - Running 16-bit contractions in fp8 ---------------===//

#include "Builder/Linalg.h"
#include "Builder/Scalars.h"
#include "Builder/Views.h"
#include "Dialect/TensorCore/IR/Explain.h"
#include "Dialect/TensorCore/IR/Prologue.h"
#include "Dialect/TensorCore/Transforms/Passes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace mlir::tensorcore {
#define GEN_PASS_DEF_QUANTIZEFP8PASS
#include "Dialect/TensorCore/Transforms/Passes.h.inc"
} // namespace mlir::tensorcore

using namespace mlir;
using namespace mlir::tensorcore;

static bool takesFP8(ContractionOp op) {
  auto isEmpty = [](Value operand) {
    return llvm::is_contained(cast<ShapedType>(operand.getType()).getShape(),
                              0);
  };
  bool isDepthwise = op.isDepthwise() && !op.getScheduleAttr();
  return getElementTypeOrSelf(op.getA()).getIntOrFloatBitWidth() == 16 &&
         !getElementTypeOrSelf(op.getC()).isInteger() &&
         !op.getPrecisionAttr() && !op.getScaleA() && !op.getScaleB() &&
         !op.isSparse() && !op.getPairedB() && !isDepthwise &&
         !Prologue::get(op) && !isEmpty(op.getA()) && !isEmpty(op.getB());
}

static Value allocateScalar(ImplicitLocOpBuilder &b) {
  return memref::AllocOp::create(b, MemRefType::get({}, b.getF32Type()));
}

/// Returns the max of row `row` of `history`, and then shifts `current` in at
/// the start of that row.
static Value advanceHistory(ImplicitLocOpBuilder &b, Value history, int64_t row,
                            Value current) {
  int64_t length = cast<MemRefType>(history.getType()).getDimSize(1);
  auto slice = [&](int64_t first, int64_t count) {
    return sliceView(b, history, {b.getIndexAttr(1), b.getIndexAttr(count)},
                     {row, first});
  };
  Value past = buildAmax(b, slice(0, length), allocateScalar(b));
  if (length > 1) {
    Value kept = memref::AllocOp::create(
        b, MemRefType::get({1, length - 1}, b.getF32Type()));
    linalg::CopyOp::create(b, slice(0, length - 1), kept);
    linalg::CopyOp::create(b, kept, slice(1, length - 1));
  }
  buildQuantize(b, current, /*scale=*/{}, slice(0, 1));
  return past;
}

/// Builds the scale that takes the first positive, finite value of `maxima` to
/// the largest value of `type`. The scale is 1 if there is no such value.
static Value buildScale(ImplicitLocOpBuilder &outer, ValueRange maxima,
                        FloatType type) {
  auto body = [&](ImplicitLocOpBuilder &b, ValueRange elements) {
    auto constant = [&](const APFloat &value) -> Value {
      return arith::ConstantOp::create(
          b, b.getFloatAttr(b.getF32Type(), value.convertToDouble()));
    };
    Value largest = constant(APFloat::getLargest(type.getFloatSemantics()));
    Value zero = emitZero(b, b.getF32Type()), chosen = largest;
    for (Value amax : llvm::reverse(elements.drop_back())) {
      using Is = arith::CmpFPredicate;
      Value usable = arith::AndIOp::create(
          b, arith::CmpFOp::create(b, Is::OGT, amax, zero),
          arith::CmpFOp::create(b, Is::OLT, amax,
                                constant(APFloat(HUGE_VALF))));
      chosen = arith::SelectOp::create(b, usable, amax, chosen);
    }
    // The scale is limited so that its reciprocal is a normal number.
    return arith::MinimumFOp::create(b,
                                     arith::DivFOp::create(b, largest, chosen),
                                     constant(APFloat(0x1p126F)))
        .getResult();
  };
  return getOutput(buildMap(outer, maxima, allocateScalar(outer), body));
}

/// Allocates the quantized copy of `a` or `b`. A GEMM operand is laid out
/// K-major.
static Value allocateOperand(ImplicitLocOpBuilder &b, ContractionOp op,
                             bool isA, Type element) {
  Value like = isA ? op.getA() : op.getB();
  SmallVector<OpFoldResult> sizes = getSizes(b, like);
  if (!op.takesMatrices())
    return memref::AllocOp::create(b, sizes, element);
  auto order = llvm::to_vector(llvm::seq<int64_t>(sizes.size()));
  if (isA ? op.getTransposeA() : !op.getTransposeB())
    std::swap(order.back(), order.end()[-2]);
  applyPermutationToVector(sizes, order);
  return permuteView(b,
                     allocateRows(b, MemRefType::get({}, element), sizes,
                                  Int(b, kVectorBytes, 64)),
                     order);
}

/// Quantizes both operands of `op`. If `history` is not null, the op uses its
/// two rows from `firstRow` on.
static void quantize(ContractionOp op, Value history, int64_t firstRow) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Operation *before = op->getPrevNode();
  std::array<Value, 2> inverses;
  for (auto [index, inverse] : llvm::enumerate(inverses)) {
    // A gradient needs range more than it needs precision.
    auto type = cast<FloatType>(getType(
        b.getContext(),
        op.hasGradientA() && !index ? ElementType::E5M2 : ElementType::E4M3));
    Value wide = op->getOperand(index);
    SmallVector<Value> maxima{buildAmax(b, wide, allocateScalar(b))};
    if (history)
      maxima.insert(
          maxima.begin(),
          advanceHistory(b, history, firstRow + int64_t(index), maxima[0]));
    Value scale = buildScale(b, maxima, type);
    inverse = getOutput(buildMap(
        b, scale, allocateScalar(b),
        [](ImplicitLocOpBuilder &b, ValueRange elements) -> Value {
          Value one = arith::ConstantOp::create(b, b.getF32FloatAttr(1));
          return arith::DivFOp::create(b, one, elements[0]);
        }));
    op->setOperand(index, buildQuantize(b, wide, scale,
                                        allocateOperand(b, op, !index, type)));
  }
  op.setScales(inverses[0], inverses[1]);
  for (Operation *made = op->getPrevNode(); made != before;
       made = made->getPrevNode())
    if (isa<linalg::LinalgOp>(made))
      setTopic(made, "quantize");
  explain(op, "fp8", "a and b are scaled by {0}",
          history ? llvm::formatv("rows {0} and {1} of the history", firstRow,
                                  firstRow + 1)
                        .str()
                  : "their largest magnitudes");
}

namespace {
struct QuantizeFP8 : tensorcore::impl::QuantizeFP8PassBase<QuantizeFP8> {
  using Base::Base;

  LogicalResult run(func::FuncOp function) {
    SmallVector<ContractionOp> ops;
    function.walk([&](ContractionOp op) {
      if (takesFP8(op))
        ops.push_back(op);
    });
    Value rows;
    if (history > 0) {
      auto type = MemRefType::get({2 * int64_t(ops.size()), history},
                                  Float32Type::get(&getContext()));
      if (failed(function.insertArgument(0, type, {}, function.getLoc())))
        return failure();
      rows = function.getArgument(0);
    }
    for (auto [index, op] : llvm::enumerate(ops)) {
      if (batchInvariant)
        return emitError(op.getLoc(), "fp8 scales each row by the largest of "
                                      "all, and batch-invariant is set");
      if (failed(requireBuffers(op)))
        return failure();
      quantize(op, rows, 2 * int64_t(index));
    }
    return success();
  }

  void runOnOperation() override {
    for (auto function : getOperation().getOps<func::FuncOp>())
      if (!function.isExternal() && failed(run(function)))
        return signalPassFailure();
  }
};
} // namespace

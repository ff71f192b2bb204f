//===- Work.cpp - Counts a call's operations ------------------------------===//

#include "Bench/Benchmark.h"

#include "Dialect/TensorCore/IR/Convolution.h"
#include "Kernels/Attention/Problem.h"
#include "Kernels/Gemm/Arithmetic.h"

using namespace mlir;
using namespace mlir::tensorcore;

/// The multiply-adds of an op, from the arrays that a call gave it.
static std::function<double(ArrayRef<TcArray>)>
getTermCounter(ContractionOp op, ArrayRef<Value> arrays) {
  auto count = [](const TcArray &array) {
    return double(getLayout(array).getElementCount());
  };
  auto find = [&](Value array) {
    return llvm::find(arrays, array) - arrays.begin();
  };
  if (std::optional<Convolution> conv = Convolution::get(op))
    return [=, output = find(conv->arrays[Convolution::Output]),
            terms = conv->countTaps() *
                    conv->getGroupChannels(Convolution::Image)](auto values) {
      return count(values[output]) * double(terms);
    };
  // A sparse product counts as the dense one that it stands for.
  OperandDim k = op.getLoops().back()[0];
  return [=, result = find(op.getC()), factor = find(k.array),
          halves = double(op.getRhsOperands().size())](auto values) {
    return halves * count(values[result]) * double(values[factor].shape[k.dim]);
  };
}

static double getFlopsPerCycle(ContractionOp op) {
  Target target = getTarget(op);
  // Choosing the instruction reports this later.
  ScopedDiagnosticHandler silence(op->getContext(), [](Diagnostic &) {});
  FailureOr<Arithmetic> arithmetic = findArithmetic(op);
  if (failed(arithmetic))
    return double(target.card.flopsPerCycle);
  return double(arithmetic->instruction->getFlopsPerCycle(target)) /
         double(arithmetic->countProducts());
}

void OperationCount::count(func::FuncOp function, Observations &observations) {
  function.walk([&](ContractionOp op) {
    OpBuilder b(op);
    SmallVector<Value> arrays{op.getA(), op.getB(), op.getC()};
    observations.insert(b, op->getLoc(), arrays,
                        [this, rate = getFlopsPerCycle(op),
                         countTerms = getTermCounter(op, arrays)](
                            runtime::Device &, ArrayRef<TcArray> values) {
                          flops += 2 * countTerms(values);
                          cycles += 2 * countTerms(values) / rate;
                          return llvm::Error::success();
                        });
  });
  function.walk([&](AttentionOp op) {
    OpBuilder b(op);
    AttentionProblem problem(op);
    const Mma *mma = problem.findInstruction();
    auto rate = double(mma ? mma->getFlopsPerCycle(problem.target) : 1);
    observations.insert(
        b, op.getLoc(), {op.getQuery(), op.getKey()},
        [this, rate, attention = Attention(op)](runtime::Device &,
                                                ArrayRef<TcArray> values) {
          const int64_t *shape = values[0].shape;
          double own =
              2 *
              double(shape[0] * shape[1] *
                     (attention.headSize + attention.valueSize)) *
              double(attention.countScores(shape[2], values[1].shape[2]));
          flops += own;
          cycles += own / rate;
          return llvm::Error::success();
        });
  });
}

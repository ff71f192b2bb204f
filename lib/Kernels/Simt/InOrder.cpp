//===- InOrder.cpp - Reductions that are not associative ------------------===//

#include "Builder/SourceOps.h"
#include "Dialect/TensorCore/IR/Explain.h"
#include "Kernels/Simt/Rows.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::simt;

void simt::emitReductionInOrder(ImplicitLocOpBuilder &b, Nest nest,
                                const Body &body) {
  nest.dropUnitLoops(b, /*onlyReductions=*/false);
  auto order = llvm::to_vector(llvm::seq<unsigned>(nest.loops.size()));
  llvm::sort(order, [&](unsigned x, unsigned y) {
    return std::pair(nest.loops[x].isReduction, x) <
           std::pair(nest.loops[y].isReduction, y);
  });
  nest.select(order);
  nest.mergeLoops(/*keepReductions=*/false);
  explain(nest.op, "kernel",
          "reduction over {0} for each of {1}, in order in one thread, since "
          "the body is not one associative op for each result",
          describeLoops(nest, true), describeLoops(nest, false));

  Int terms(b, 1, 64);
  for (const Loop &loop : nest.loops)
    terms = loop.isReduction ? terms * loop.size : terms;
  if (terms.getConstant().value_or(INT64_MAX) > kMaxTermsInOrder)
    emitRemark(nest.op->getLoc())
        << getSourceName(nest.op) << " reduces " << describeLoops(nest, true)
        << " terms in one thread, which is slow if it has few results, as its "
           "body is not one associative op for each";

  // A result that moves along a reduction loop cannot stay in a register.
  auto isCarried = [&](unsigned operand) {
    return operand >= nest.inputCount &&
           llvm::none_of(llvm::seq(nest.loops.size()), [&](size_t loop) {
             return nest.loops[loop].isReduction &&
                    nest.streams[operand].steps[loop].moves();
           });
  };
  auto outputs = llvm::seq<unsigned>(nest.inputCount, nest.streams.size());
  auto carried = llvm::filter_to_vector(outputs, isCarried);
  Runs runs(b, nest, getRunLength(nest, nest.getInputs()));
  PatchAccess access(b, nest, {runs.length}), single(b, nest, {1});
  auto update = [&](const Patch &element, SmallVector<Value> operands,
                    ValueRange state) {
    SmallVector<Value> old = single.read(element, [&](unsigned operand) {
      return operand >= nest.inputCount && !isCarried(operand) &&
             body.reads(operand);
    })[0][0];
    llvm::copy(ArrayRef(old).drop_front(nest.inputCount),
               &operands[nest.inputCount]);
    for (auto [operand, value] : llvm::zip_equal(carried, state))
      operands[operand] = value;
    SmallVector<Value> next;
    SmallVector<Value> results = body.emit(b, operands, [&](unsigned loop) {
      return single.getOriginalIndex(element.at, loop);
    });
    for (auto [operand, value] : llvm::zip_equal(outputs, results))
      isCarried(operand) ? next.push_back(value)
                         : single.write(element, operand, value);
    return next;
  };

  unsigned bits = nest.getIndexBits();
  auto reduce = [&](Int number) {
    Patch result{runs.results.locate(
        number, Position(nest.loops.size(), Int(b, 0, 64)))};
    SmallVector<Value> old = single.read(result, isCarried)[0][0];
    auto step = [&](Int run, ValueRange before) {
      SmallVector<Value> state(before);
      Patch patch{runs.terms.locate(run, result.at)};
      PatchValues values = access.read(patch, [&](unsigned operand) {
        return operand < nest.inputCount && body.reads(operand);
      })[0];
      for (int64_t i : llvm::seq(runs.length))
        state = emitIfElse(
            b, isBeforeEnd(nest, runs.length, patch, i),
            [&] {
              return update({access.getPosition(patch, i)}, values[i], state);
            },
            [&] { return state; });
      return state;
    };
    SmallVector<Value> state = emitLoop(
        b, Int(b, 0, bits), runs.terms.getCount().cast(bits), 1,
        llvm::map_to_vector(carried, [&](unsigned i) { return old[i]; }), step);
    for (auto [operand, value] : llvm::zip_equal(carried, state))
      single.write(result, operand, value);
  };
  Int count = runs.results.getCount();
  single.launch("reduce_in_order", count, [&](Int block, Int thread) {
    Int number = block * kThreads + thread;
    emitIf(b, number < count.cast(bits), [&] { reduce(number); });
  });
}

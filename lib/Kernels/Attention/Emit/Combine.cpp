//===- Combine.cpp - Combining the results of split keys ------------------===//

#include "Builder/Scalars.h"
#include "Builder/Views.h"
#include "Kernels/Attention/Emit/Softmax.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::attention;
using namespace mlir::tensorcore::tile;

static constexpr int64_t kCombineWarps = 4, kCombineChannels = 4;

/// Combines one thread's channels of one row, whose place is `at`.
static void combineRow(const Launch &launch, ArrayRef<Value> at, Int channel) {
  ImplicitLocOpBuilder &b = launch.b;
  const Problem &problem = launch.problem;
  auto read = [&](Value array, Int split, Int first,
                  int64_t count) -> SmallVector<Value> {
    return GetOp::create(b, SmallVector<Type>(count, b.getF32Type()), array,
                         ValueRange{split.cast(64), at[0], at[1], at[2], first},
                         /*end=*/Value(), /*whole=*/true)
        .getElements();
  };
  Int zero(b, 0), start(b, 0, 64), splits = launch.grid.splits;
  Real none(b, emitZero(b, b.getF32Type()));

  auto findMax = [&](Int split, ValueRange state) -> SmallVector<Value> {
    return {arith::MaxNumFOp::create(
        b, state[0], read(launch.statistics, split, start, 1)[0])};
  };
  Value lowest = none.like(-HUGE_VAL);
  Real rowMax(b, emitLoop(b, zero, splits, 1, lowest, findMax)[0]);
  auto add = [&](Int split, ValueRange state) {
    SmallVector<Value> own = read(launch.statistics, split, start, 2);
    SmallVector<Value> next =
        read(launch.result.view, split, channel, kCombineChannels);
    Real weight = exponentiate(problem, Real(b, own[0]) - getPivot(rowMax)) *
                  Real(b, own[1]);
    Int skipped =
        (weight == 0) & Int(b, problem.skipsMaskedValues(), /*bits=*/1);
    for (auto [mean, sum] : llvm::zip(next, state))
      mean = weight.fma(Real(b, mean).unless(skipped, 0), Real(b, sum));
    next.push_back(weight + Real(b, state.back()));
    return next;
  };
  SmallVector<Value> sums(kCombineChannels + 1, none);
  sums = emitLoop(b, zero, splits, 1, sums, add);

  Real total(b, sums.pop_back_val());
  Value output = problem.op.getOutput();
  Int empty = problem.op.getPlainSoftmax() ? Int(b, 0, /*bits=*/1) : total == 0;
  for (Value &sum : sums)
    sum = convertFloat(b, (Real(b, sum) / total).unless(empty, 0),
                       getElementTypeOrSelf(output));
  PutOp::create(b, sums, output, ValueRange{at[0], at[1], at[2], channel});
  if (Value lse = problem.op.getLse())
    emitIf(b, channel == 0, [&] {
      PutOp::create(b, Value(getLogSum(launch, rowMax, total)), lse, at);
    });
}

void attention::launchCombine(const Launch &launch) {
  ImplicitLocOpBuilder &b = launch.b;
  const Problem &problem = launch.problem;
  const Chip &chip = *problem.target.chip;
  int64_t perRow = problem.valueSize / kCombineChannels,
          threads = kCombineWarps * kWarpSize;
  Int queries = launch.queries.cast(64);
  Int count =
      getSize(b, problem.op.getQuery(), 0) * problem.heads * queries * perRow;
  KernelSpec spec{
      "attention_join", chip, {problem.op.getOutput(), problem.op.getLse()}};
  spec.setThreads(kCombineWarps, count);
  emitKernel(b, spec, [&] {
    awaitPriorKernel(b, chip);
    Int index = Int(b, BlockIdOp::create(b).getId()).cast(64) * threads +
                Int(b, ThreadIdOp::create(b)).cast(64);
    emitIf(b, index < count, [&] {
      Int row = index / perRow, head = row / queries;
      combineRow(launch,
                 {head / problem.heads, head % problem.heads, row % queries},
                 index % perRow * kCombineChannels);
    });
  });
}

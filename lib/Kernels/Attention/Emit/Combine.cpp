//===- Combine.cpp - Joining the parts of split keys ----------------------===//

#include "Builder/Scalars.h"
#include "Builder/Views.h"
#include "Codegen/Kernel.h"
#include "Kernels/Attention/Emit/Softmax.h"

#include <cmath>

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::attention;
using namespace mlir::tensorcore::tile;

static constexpr int64_t kJoinWarps = 4, kJoinChannels = 4;

/// One thread's channels of one row, whose place is `at`.
static void joinRow(const Tiles &tiles, ArrayRef<Value> at, Int channel) {
  ImplicitLocOpBuilder &b = tiles.b;
  const AttentionProblem &problem = tiles.problem;
  auto read = [&](Value array, Int part, Int first,
                  int64_t count) -> SmallVector<Value> {
    return GetOp::create(b, SmallVector<Type>(count, b.getF32Type()), array,
                         ValueRange{part.cast(64), at[0], at[1], at[2], first},
                         /*end=*/Value(), /*whole=*/true)
        .getElements();
  };
  Int zero(b, 0), start(b, 0, 64);
  Real none(b, emitZero(b, b.getF32Type()));
  Real most(b, emitLoop(b, zero, tiles.parts, 1, Value(none.like(-HUGE_VAL)),
                        [&](Int part, ValueRange state) {
                          return SmallVector<Value>{arith::MaxNumFOp::create(
                              b, state[0],
                              read(tiles.statistics, part, start, 1)[0])};
                        })[0]);
  SmallVector<Value> sums = emitLoop(
      b, zero, tiles.parts, 1, SmallVector<Value>(kJoinChannels + 1, none),
      [&](Int part, ValueRange state) {
        SmallVector<Value> own = read(tiles.statistics, part, start, 2);
        SmallVector<Value> next =
            read(tiles.result, part, channel, kJoinChannels);
        Real weight =
            weigh(problem, Real(b, own[0]) - getPivot(most)) * Real(b, own[1]);
        for (auto [mean, sum] : llvm::zip(next, state))
          mean = weight.fma(Real(b, mean), Real(b, sum));
        next.push_back(weight + Real(b, state.back()));
        return next;
      });

  Real total(b, sums.pop_back_val());
  Value output = problem.op.getOutput();
  Int empty = problem.op.getPlainSoftmax() ? Int(b, 0, /*bits=*/1) : total == 0;
  for (Value &sum : sums)
    sum = convertFloat(b, (Real(b, sum) / total).unless(empty, 0),
                       getElementTypeOrSelf(output));
  PutOp::create(b, sums, output, ValueRange{at[0], at[1], at[2], channel});
  if (Value lse = problem.op.getLse())
    emitIf(b, channel == 0, [&] {
      PutOp::create(b, Value(getLogSum(tiles, most, total)), lse, at);
    });
}

void attention::launchJoin(const Tiles &tiles) {
  ImplicitLocOpBuilder &b = tiles.b;
  const AttentionProblem &problem = tiles.problem;
  const Chip &chip = *problem.target.chip;
  int64_t perRow = problem.valueSize / kJoinChannels,
          threads = kJoinWarps * kWarpSize;
  Int queries = tiles.queries.cast(64);
  Int count =
      getSize(b, problem.op.getQuery(), 0) * problem.heads * queries * perRow;
  auto spec =
      KernelSpec::forThreads("attention_join", chip, kJoinWarps, count,
                             {problem.op.getOutput(), problem.op.getLse()});
  emitKernel(b, spec, [&] {
    awaitPriorKernel(b, chip);
    Int index = Int(b, BlockIdOp::create(b).getId()).cast(64) * threads +
                Int(b, ThreadIdOp::create(b)).cast(64);
    emitIf(b, index < count, [&] {
      Int row = index / perRow, head = row / queries;
      joinRow(tiles,
              {head / problem.heads, head % problem.heads, row % queries},
              index % perRow * kJoinChannels);
    });
  });
}

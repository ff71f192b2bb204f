//===- ElementwiseRows.cpp - Elementwise kernels that follow rows ---------===//

#include "Dialect/TensorCore/IR/Explain.h"
#include "Kernels/Simt/Elementwise.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::simt;

/// Whether the GPU stays full if each thread takes `count` elements. A dynamic
/// size is taken to be large.
static bool hasElementsForEachThread(const Nest &nest, int64_t count) {
  double elements = 1;
  for (const Loop &loop : nest.loops)
    elements *= double(loop.size.getConstant().value_or(INT32_MAX));
  return elements >= double(count * getThreadsToFill(nest));
}

/// Whether `stream` is the same for every row, as a norm's weights are.
static bool isSharedByRows(const NestOperand &stream) {
  return stream.steps.size() > 1 && stream.steps.back().moves() &&
         !stream.gather &&
         llvm::none_of(llvm::drop_end(stream.steps), std::mem_fn(&Step::moves));
}

bool simt::sharesRows(const Nest &nest) {
  int64_t shared = 0, own = 0;
  for (const NestOperand &input : nest.getInputs())
    if (input.steps.back().moves())
      (isSharedByRows(input) ? shared : own) += input.getElementBytes();
  std::optional<int64_t> columns = nest.loops.back().size.getConstant();
  return nest.loops.size() == 2 && 0 < own && own < shared && columns &&
         *columns % 8 == 0 && hasElementsForEachThread(nest, 16) &&
         llvm::none_of(
             nest.getOutputs(),
             [](const NestOperand &output) {
               return output.place.isValid || output.steps[0].isShared;
             });
}

void simt::emitByRows(ImplicitLocOpBuilder &b, const Nest &nest) {
  constexpr int64_t kRows = 4;
  int64_t length = getRunLength(
      nest,
      llvm::filter_to_vector<4>(nest.streams, std::not_fn(isSharedByRows)));
  Grid grid(b,
            {{1, nest.loops[1].size.divideCeil(length), length},
             {0, nest.loops[0].size.divideCeil(kRows), kRows}},
            nest.getIndexBits());
  explain(nest.op, "kernel",
          "elementwise over {0}, each thread taking {1} elements of {2} rows",
          describeLoops(nest, false), length, kRows);
  PatchAccess access(b, nest, {length, kRows, /*across=*/0});
  auto launch = [&] {
    access.launch("elementwise", grid.getCount(), [&](Int block, Int thread) {
      Int number = block * kThreads + thread;
      emitIf(b, number < grid.getCount().cast(nest.getIndexBits()), [&] {
        Patch patch{grid.locate(number, Position(2, Int(b, 0, 64)))};
        mapPatches(b, nest, access, patch, Int(b, 1, /*bits=*/1));
      });
    });
  };
  // Realigning so many runs would take too many registers.
  access.emitByAlignment(access.areInputsAligned(), [&] {
    access.promised ? launch() : emitStreaming(b, nest);
  });
}

/// The runs that a thread takes of one long row.
static constexpr int64_t kRunsOfRow = 4;

bool simt::hasLongRows(const Nest &nest) {
  return nest.loops.back().size.getConstant() >= kMinLongRow &&
         hasElementsForEachThread(nest, 8 * kRunsOfRow) &&
         llvm::count_if(nest.getInputs(), [](const NestOperand &input) {
           return !input.steps.back().moves() &&
                  llvm::any_of(input.steps, std::mem_fn(&Step::moves));
         }) > 1;
}

void simt::emitWithinRows(ImplicitLocOpBuilder &b, const Nest &nest) {
  int64_t length = getRunLength(nest, nest.streams);
  unsigned last = nest.loops.size() - 1, bits = nest.getIndexBits();
  Skew skew(b, nest, nest.getOutputs().front(), length);
  Int runs = skew.countRuns();
  SmallVector<Grid::Digit> digits{
      {last, runs.divideCeil(kRunsOfRow * kThreads), kRunsOfRow * kThreads}};
  for (unsigned loop : llvm::reverse(llvm::seq(last)))
    digits.push_back({loop, nest.loops[loop].size});
  Grid blocks(b, digits, bits);
  explain(
      nest.op, "kernel",
      "elementwise over {0}, each thread taking {1} x {2} elements of a row",
      describeLoops(nest, false), kRunsOfRow, length);
  PatchAccess access(b, nest, {length});
  auto run = [&](Int block, Int thread) {
    Position first = blocks.locate(block, Position(last + 1, Int(b, 0, 64)));
    Int count = runs.cast(nest.getRowBits());
    Int start = (first.back() + thread.cast(64)).cast(nest.getRowBits());
    SmallVector<Patch> patches;
    SmallVector<Int> inside;
    auto add = [&](Int run, Int exists, bool isInner) {
      Patch &patch = patches.emplace_back(Patch{first, {}, isInner});
      patch.at.back() = (run * length).cast(64);
      inside.push_back(access.promised ? exists : exists & skew.apply(patch));
    };
    auto mapAdded = [&] {
      mapPatches(b, nest, access, std::exchange(patches, {}),
                 std::exchange(inside, {}));
    };
    // Aligned rows have no tests to save.
    InnerRuns inner(count, length);
    Int end = access.promised ? count : inner.count;
    emitIf(b, start < end, [&] {
      for (int64_t iter : llvm::seq(kRunsOfRow)) {
        Int own = start + iter * kThreads;
        add(own.min(end - 1) + (access.promised ? 0 : inner.first), own < end,
            !access.promised);
      }
      mapAdded();
    });
    if (access.promised)
      return;
    // The last threads of the row are the likeliest to have had no work.
    Int number = count.like(kThreads - 1) - thread.cast(nest.getRowBits());
    Int isLast =
        count <= first.back().cast(nest.getRowBits()) + kRunsOfRow * kThreads;
    emitIf(b, isLast & inner.hasOuter(number), [&] {
      add(inner.locateOuter(number), Int(b, 1, /*bits=*/1), /*isInner=*/false);
      mapAdded();
    });
  };
  int64_t rowInputs =
      llvm::count_if(nest.getInputs(), [](const NestOperand &input) {
        return input.steps.back().moves();
      });
  access.emitByAlignment(access.areInputsAligned() & skew.isNone(), [&] {
    Launch spec{"elementwise", access.getOutputs(),
                blocks.getCount() * kThreads};
    spec.bits = bits;
    // ptxas would interleave all the runs, and leave one block on each SM.
    spec.blocksPerSM = rowInputs == 1 ? 3 : 1;
    launch(b, nest.op, spec, run);
  });
}

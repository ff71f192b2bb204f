//===- Elementwise.cpp - Kernels with no reduction ------------------------===//

#include "Dialect/TensorCore/IR/Explain.h"
#include "Kernels/Simt/Evaluator.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::simt;

/// Computes the patches for which `inside` holds.
static void mapPatches(ImplicitLocOpBuilder &b, const Nest &nest,
                       const PatchAccess &access, ArrayRef<Patch> patches,
                       ArrayRef<Int> inside) {
  Work all{llvm::to_vector(
               llvm::seq<unsigned>(nest.inputCount, nest.streams.size())),
           nest.checks};
  Evaluator(b, access, patches, inside).run(all);
}

static int64_t getRunsPerThread(const Nest &nest, int64_t length, Int runs) {
  int64_t fill = getThreadsToFill(nest);
  if (runs.getConstant().value_or(INT64_MAX) <= 2 * fill)
    return 1;
  int64_t bytes = 0;
  for (const NestOperand &stream : nest.getInputs())
    if (stream.steps.back().moves())
      bytes += length * stream.getElementBytes();
  // Two vectors in flight in each thread cover the latency of memory.
  return bytes == 0 ? 2 : std::clamp<int64_t>(2 * kVectorBytes / bytes, 1, 4);
}

/// Emits a kernel in which consecutive threads take consecutive runs.
static void emitStreaming(ImplicitLocOpBuilder &b, const Nest &nest) {
  int64_t length = getRunLength(nest, nest.streams);
  unsigned last = nest.loops.size() - 1, bits = nest.getIndexBits();
  Int runs = nest.loops[last].size.divideCeil(length);
  for (unsigned loop : llvm::seq(last))
    runs = runs * nest.loops[loop].size;
  Skew skew(b, nest, nest.getOutputs().front(), length);
  SmallVector<Grid::Digit> digits{{last, skew.countRuns(), length}};
  for (unsigned loop : llvm::reverse(llvm::seq(last)))
    digits.push_back({loop, nest.loops[loop].size});
  Grid grid(b, digits, bits);
  int64_t perThread = getRunsPerThread(nest, length, runs);
  explain(nest.op, "kernel",
          "elementwise over {0}, each thread taking {1} x {2} elements",
          describeLoops(nest, false), perThread, length);

  PatchAccess access(b, nest, {length});
  Int threads = grid.getCount().divideCeil(perThread);
  access.launch("elementwise", threads, [&](Int block, Int thread) {
    SmallVector<Patch> patches;
    SmallVector<Int> inside;
    Int count = grid.getCount().cast(bits);
    for (int64_t iter : llvm::seq(perThread)) {
      Int run = (block * perThread + iter) * kThreads + thread;
      Patch patch{
          grid.locate(run.min(count - 1), Position(last + 1, Int(b, 0, 64)))};
      inside.push_back((run < count) & skew.apply(patch));
      patches.push_back(patch);
    }
    mapPatches(b, nest, access, patches, inside);
  });
}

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

/// Whether so many bytes are the same for every row that each thread should
/// read them once for several rows. Few or misaligned rows do not gain by it.
static bool sharesRows(const Nest &nest) {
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

/// Emits a kernel in which each thread takes the same run of adjacent rows.
static void emitByRows(ImplicitLocOpBuilder &b, const Nest &nest) {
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
  Int aligned = access.areInputsAligned();
  access.promised = true;
  emitIf(b, aligned, launch);
  emitIf(b, aligned == 0, [&] { emitStreaming(b, nest); });
}

/// The runs that a thread takes of one long row.
static constexpr int64_t kRunsOfRow = 4;

/// Whether the rows are long and many, and have several values of their own, as
/// those of a softmax's gradient do.
static bool hasLongRows(const Nest &nest) {
  constexpr int64_t kMinRow = 4 * kRunsOfRow * kThreads * 8;
  return nest.loops.back().size.getConstant() >= kMinRow &&
         hasElementsForEachThread(nest, 8 * kRunsOfRow) &&
         llvm::count_if(nest.getInputs(), [](const NestOperand &input) {
           return !input.steps.back().moves() &&
                  llvm::any_of(input.steps, std::mem_fn(&Step::moves));
         }) > 1;
}

/// Emits a kernel in which each block stays within one row, so that a thread
/// finds the row and reads its values once for several runs.
static void emitWithinRows(ImplicitLocOpBuilder &b, const Nest &nest) {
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
    SmallVector<Patch> patches;
    SmallVector<Int> inside;
    for (int64_t iter : llvm::seq(kRunsOfRow)) {
      Int own = (first.back() + thread.cast(64)).cast(nest.getRowBits()) +
                iter * kThreads;
      Patch patch{first};
      patch.at.back() = (own.min(count - 1) * length).cast(64);
      inside.push_back(access.promised ? own < count
                                       : (own < count) & skew.apply(patch));
      patches.push_back(patch);
    }
    mapPatches(b, nest, access, patches, inside);
  };
  Int aligned = access.areInputsAligned() & skew.isNone();
  for (bool promised : {true, false}) {
    access.promised = promised;
    emitIf(b, aligned == int64_t(promised), [&] {
      access.launch("elementwise", blocks.getCount() * kThreads, run);
    });
  }
}

/// Emits a kernel in which each thread transposes a square in its registers. A
/// warp's squares form an 8 x 4 grid, so it reads and writes whole sectors.
static void emitTransposing(ImplicitLocOpBuilder &b, const Nest &nest,
                            unsigned across, ArrayRef<unsigned> crosswise) {
  int64_t widest = 1;
  for (const NestOperand &stream : nest.streams)
    if (stream.steps.back().moves())
      widest = std::max(widest, stream.getElementBytes());
  int64_t side = std::min<int64_t>(kVectorBytes / widest, widest == 1 ? 8 : 4);
  unsigned last = nest.loops.size() - 1, bits = nest.getIndexBits();

  SmallVector<Grid::Digit> digits;
  SmallVector<int64_t> covered(last + 1, 1);
  covered[last] = covered[across] = side;
  for (auto [loop, radix] :
       {std::pair(last, 8), {across, 4}, {last, 2}, {across, 4}}) {
    // A short loop gives up its surplus threads to the other loops.
    int64_t size = nest.loops[loop].size.getConstant().value_or(INT32_MAX);
    while (radix > 1 && covered[loop] * radix / 2 >= size)
      radix /= 2;
    digits.push_back({loop, Int(b, radix, 64), covered[loop]});
    covered[loop] *= radix;
  }
  for (unsigned loop : llvm::reverse(llvm::seq(last + 1)))
    digits.push_back(
        {loop, nest.loops[loop].size.divideCeil(covered[loop]), covered[loop]});
  Grid grid(b, digits, bits);
  explain(nest.op, "kernel",
          "transposing over {0} where operand {1} is contiguous across the "
          "result's rows, each thread taking {2} x {2} elements",
          describeLoops(nest, false), crosswise.front(), side);

  PatchAccess access(b, nest, {side, side, across, llvm::to_vector(crosswise)});
  access.launch("transpose", grid.getCount(), [&](Int block, Int thread) {
    Int number = block * kThreads + thread;
    Position at = grid.locate(number, Position(last + 1, Int(b, 0, 64)));
    emitIf(b,
           (number < grid.getCount().cast(bits)) &
               (at[last] < nest.loops[last].size) &
               (at[across] < nest.loops[across].size),
           [&] { mapPatches(b, nest, access, {{at}}, Int(b, 1, /*bits=*/1)); });
  });
}

void simt::emitElementwise(ImplicitLocOpBuilder &b, Nest nest) {
  nest.dropUnitLoops(b, /*onlyReductions=*/false);
  nest.sortBy(nest.inputCount, /*useStrides=*/true);
  nest.mergeLoops(/*keepReductions=*/false);

  if (llvm::any_of(nest.getOutputs(), [](const NestOperand &output) {
        return output.place.isValid;
      }))
    return emitStreaming(b, nest);

  // Look for a loop along which an input is contiguous but the result is not.
  // If strides are dynamic, the host tests the second-to-last loop at run time.
  unsigned last = nest.loops.size() - 1;
  for (bool dynamic : {false, true}) {
    for (unsigned across : llvm::reverse(llvm::seq(last))) {
      SmallVector<unsigned> crosswise;
      Int transposes(b, 0, /*bits=*/1);
      for (auto [index, input] : llvm::enumerate(nest.getInputs())) {
        Int stride = input.steps[across].stride;
        Int is = (stride == 1) & (stride < input.steps[last].stride);
        if ((!dynamic && !stride.getConstant()) || is.getConstant() == 0 ||
            input.steps[last].stride.getConstant() == 1 ||
            !input.steps[last].moves())
          continue;
        crosswise.push_back(index);
        // An identity layout has no other dimension with a stride of 1.
        bool certain =
            stride.getConstant() &&
            cast<MemRefType>(input.value.getType()).getLayout().isIdentity();
        transposes = transposes | (certain ? is.like(1) : is);
      }
      if (crosswise.empty())
        continue;
      emitIf(b, transposes,
             [&] { emitTransposing(b, nest, across, crosswise); });
      emitIf(b, transposes == 0, [&] { emitStreaming(b, nest); });
      return;
    }
  }
  if (sharesRows(nest))
    emitByRows(b, nest);
  else if (hasLongRows(nest))
    emitWithinRows(b, nest);
  else
    emitStreaming(b, nest);
}

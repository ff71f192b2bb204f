//===- Elementwise.cpp - Kernels with no reduction ------------------------===//

#include "Kernels/Simt/Elementwise.h"

#include "Dialect/TensorCore/IR/Explain.h"
#include "Kernels/Simt/Evaluator.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::simt;

void simt::mapPatches(ImplicitLocOpBuilder &b, const Nest &nest,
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

void simt::emitStreaming(ImplicitLocOpBuilder &b, const Nest &nest) {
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

//===- Kernel.cpp - What the SIMT kernels share ---------------------------===//

#include "Kernels/Simt/Kernel.h"

#include "Analysis/Alignment.h"
#include "Builder/Views.h"
#include "Codegen/Kernel.h"
#include "mlir/Dialect/Affine/Utils.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::simt;

Int simt::getLog(Int value, int64_t max) {
  Int log = value.like(0);
  for (int64_t power = 2; power <= int64_t(1) << max; power *= 2)
    log = log + (value.like(power) <= value).cast(64);
  return log;
}

Grid::Grid(ImplicitLocOpBuilder &b, ArrayRef<Digit> all, unsigned bits)
    : b(b), count(b, 1, 64) {
  for (Digit digit : all) {
    if (digit.radix.getConstant() == 1)
      continue;
    count = count * digit.radix;
    digit.radix = digit.radix.cast(bits);
    digits.push_back(digit);
    reciprocals.push_back(Int(b, -1, bits) / digit.radix.max(1));
  }
}

Position Grid::locate(Int number, Position from) const {
  for (auto [index, digit] : llvm::enumerate(digits)) {
    Int value = number;
    if (index + 1 < digits.size() && digit.radix.getConstant()) {
      value = number % digit.radix;
      number = number / digit.radix;
    } else if (index + 1 < digits.size()) {
      // GPUs have no integer divider, so multiply by the host's reciprocal. It
      // is rounded down, so the quotient is exact or one too small.
      Int guess(b, arith::MulUIExtendedOp::create(b, number, reciprocals[index])
                       .getHigh());
      Int rest = number - guess * digit.radix;
      Int isRight = rest < digit.radix;
      value = isRight.select(rest, rest - digit.radix);
      number = isRight.select(guess, guess + 1);
    }
    from[digit.loop] = from[digit.loop] + (value * digit.weight).cast(64);
  }
  return from;
}

/// The address of the operand's first element, in elements. Only its low bits
/// are right, and they are constant for a temporary.
static Int locateStart(ImplicitLocOpBuilder &b, const NestOperand &operand) {
  ViewOrigin start = getViewOrigin(operand.value);
  return operand.offset +
         (start.buffer.getDefiningOp<memref::AllocOp>() &&
                  ShapedType::isStatic(start.offset)
              ? Int(b, start.offset, 64)
              : getAddress(b, operand.value) / operand.getElementBytes());
}

Skew::Skew(ImplicitLocOpBuilder &b, const Nest &nest, const NestOperand &result,
           int64_t length)
    : nest(nest), result(result), length(length),
      origin(locateStart(b, result)), mask(b, 0, 64) {
  Int misaligned = origin;
  for (const Step &step : llvm::drop_end(result.steps))
    misaligned = misaligned | step.stride;
  mask = ((nest.loops.back().size < 4 * length) | (misaligned % length == 0))
             .select(mask, mask + (length - 1));
}

Int Skew::countRuns() const {
  return (nest.loops.back().size + mask).divideCeil(length);
}

Int Skew::apply(Patch &patch) const {
  if (mask.getConstant() == 0)
    return mask == 0;
  unsigned bits = nest.getRowBits();
  Int row = origin.cast(32);
  for (auto [index, step] : llvm::zip(patch.at, llvm::drop_end(result.steps)))
    row = row + index.cast(32) * step.stride.cast(32);
  Int start = patch.at.back().cast(bits) - (row & mask.cast(32)).cast(bits);
  if (patch.isInner) {
    patch.at.back() = start.cast(64);
    return mask.like(0) == 0;
  }
  Int end = (start + length).min(nest.loops.back().size.cast(bits));
  start = start.maxSigned(0);
  patch.at.back() = start.min(end - 1).cast(64);
  patch.end = end.cast(64);
  return start < end;
}

PatchAccess::PatchAccess(ImplicitLocOpBuilder &b, const Nest &nest,
                         PatchShape shape)
    : b(b), nest(nest), shape(std::move(shape)) {
  for (unsigned operand : llvm::seq<unsigned>(nest.streams.size()))
    windows.push_back(buildWindow(operand));
  for (unsigned operand : llvm::seq(nest.inputCount))
    windows[operand].isAlwaysAligned = isAligned(operand).getConstant() == 1;
}

PatchAccess::Window PatchAccess::buildWindow(unsigned operand) const {
  const NestOperand &stream = nest.streams[operand];
  auto type = dyn_cast<MemRefType>(stream.value.getType());
  if (!type)
    return {nullptr, {}, 1, 1, false};
  if (stream.gather)
    return {stream.value, {}, shape.rows * shape.length, 1, false};

  unsigned along = nest.loops.size() - 1;
  Window window{nullptr,
                {},
                stream.steps[shape.across].moves() ? shape.rows : 1,
                stream.steps[along].moves() ? shape.length : 1,
                llvm::is_contained(shape.crosswise, operand)};
  if (window.isCrosswise) {
    std::swap(window.runs, window.length);
    along = shape.across;
  }
  for (auto [loop, step] : llvm::enumerate(stream.steps))
    if (step.moves() && loop != along)
      window.loops.push_back(loop);
  if (stream.steps[along].moves())
    window.loops.push_back(along);

  auto mix = std::mem_fn(&Int::toMixedIndex);
  auto sizes = llvm::map_to_vector(stream.place.sizes, mix),
       strides = llvm::map_to_vector(stream.place.strides, mix);
  for (unsigned loop : window.loops) {
    sizes.push_back(nest.loops[loop].size.toMixedIndex());
    strides.push_back(stream.steps[loop].stride.toMixedIndex());
  }
  // A dynamic offset in the type lets one kernel serve every view of one shape.
  Int offset = Int::fromIndex(
      b, memref::ExtractStridedMetadataOp::create(b, stream.value).getOffset());
  auto layout = StridedLayoutAttr::get(b.getContext(), ShapedType::kDynamic,
                                       decomposeMixedValues(strides).first);
  window.memref = memref::ReinterpretCastOp::create(
      b,
      MemRefType::get(decomposeMixedValues(sizes).first, type.getElementType(),
                      layout, type.getMemorySpace()),
      stream.value, OpFoldResult((offset + stream.offset).toIndex()), sizes,
      strides);
  return window;
}

Position PatchAccess::getPosition(const Patch &patch, int64_t element) const {
  Position at = patch.at;
  Int size = nest.loops.back().size;
  if (int64_t column = element % shape.length) {
    at.back() = at.back() + column;
    // Clamp only if needed: without the clamp, LLVM can tell which neighbors
    // gather the same element.
    if (!patch.isInner &&
        (patch.end || size.getConstant().value_or(1) % shape.length != 0))
      at.back() = at.back().min(patch.end.value_or(size) - 1);
  }
  if (int64_t row = element / shape.length)
    at[shape.across] =
        (at[shape.across] + row).min(nest.loops[shape.across].size - 1);
  return at;
}

Int PatchAccess::getOriginalIndex(const Position &at, unsigned loop) const {
  for (auto [candidate, index] : llvm::zip_equal(nest.loops, at))
    if (candidate.origin == loop)
      return index;
  // The loop had one iteration, and was dropped.
  return {b, 0, 64};
}

SmallVector<Value> PatchAccess::getIndices(unsigned operand,
                                           const Position &at) const {
  AffineMap map = nest.streams[operand].gather;
  if (!map)
    return llvm::map_to_vector(windows[operand].loops,
                               [&](unsigned loop) { return Value(at[loop]); });
  auto loops =
      llvm::map_to_vector(llvm::seq(map.getNumDims()), [&](unsigned i) {
        return getOriginalIndex(at, i).toIndex();
      });
  return llvm::map_to_vector(map.getResults(), [&](AffineExpr expr) -> Value {
    return Int::fromIndex(
        b, affine::expandAffineExpr(b, b.getLoc(), expr, loops, {}));
  });
}

SmallVector<PatchValues>
PatchAccess::read(ArrayRef<Patch> patches,
                  function_ref<bool(unsigned)> isWanted) const {
  int64_t elements = shape.rows * shape.length;
  SmallVector<PatchValues> all(
      patches.size(),
      PatchValues(elements, SmallVector<Value>(windows.size())));
  SmallVector<tile::GetOp> gets;
  for (auto [patch, values] : llvm::zip_equal(patches, all)) {
    for (auto [operand, window] : llvm::enumerate(windows)) {
      if (!isWanted(operand))
        continue;
      const NestOperand &stream = nest.streams[operand];
      if (!window.memref) {
        for (SmallVector<Value> &scalars : values)
          scalars[operand] = stream.value;
        continue;
      }
      // `runPitch` is the distance in patch elements between runs, and `pitch`
      // that between neighbors in a run.
      int64_t runPitch = shape.length, pitch = 1;
      if (window.isCrosswise || stream.gather)
        std::swap(runPitch, pitch);
      Value end;
      if (patch.end && window.length > 1 && !window.isCrosswise)
        end = *patch.end;
      SmallVector<Type> types(window.length,
                              getElementTypeOrSelf(stream.value));
      for (int64_t run : llvm::seq(window.runs))
        gets.push_back(tile::GetOp::create(
            b, types, window.memref,
            getIndices(operand, getPosition(patch, run * runPitch)), end,
            /*whole=*/(promised || window.isAlwaysAligned) &&
                window.length > 1 && !end,
            /*checked=*/false,
            patch.isInner && window.length > 1 && !window.isCrosswise));
      auto runs = MutableArrayRef(gets).take_back(window.runs);
      for (int64_t element : llvm::seq(elements))
        values[element][operand] =
            runs[element / runPitch % window.runs].getResult(element / pitch %
                                                             window.length);
    }
  }
  for (tile::GetOp get : gets)
    get->moveBefore(b.getBlock(), b.getInsertionPoint());
  return all;
}

Int PatchAccess::isAligned(unsigned operand) const {
  const Window &window = windows[operand];
  const NestOperand &stream = nest.streams[operand];
  if (window.length == 1)
    return {b, 1, /*bits=*/1};
  Int starts = locateStart(b, stream);
  for (unsigned loop : llvm::drop_end(window.loops))
    starts = starts | stream.steps[loop].stride;
  unsigned along = window.loops.back();
  int64_t unit =
      std::gcd(kVectorBytes / stream.getElementBytes(), window.length);
  return (stream.steps[along].stride == 1) & (starts % unit == 0) &
         (nest.loops[along].size % window.length == 0);
}

Int PatchAccess::areInputsAligned() const {
  Int all(b, 1, /*bits=*/1);
  for (unsigned operand : llvm::seq(nest.inputCount))
    all = all & isAligned(operand);
  return all;
}

void PatchAccess::emitByAlignment(Int aligned, function_ref<void()> emit) {
  for (bool holds : {true, false}) {
    promised = holds;
    emitIf(b, aligned == int64_t(holds), emit);
  }
}

void PatchAccess::write(const Patch &patch, unsigned operand,
                        ArrayRef<Value> elements, ArrayRef<Value> place) const {
  const Window &window = windows[operand];
  for (int64_t row : llvm::seq(window.runs)) {
    Position at = patch.at;
    at[shape.across] = at[shape.across] + row;
    Int inside = row == 0 ? Int(b, 1, /*bits=*/1)
                          : at[shape.across] < nest.loops[shape.across].size;
    emitIf(b, inside, [&] {
      SmallVector<Value> indices(place);
      indices.append(getIndices(operand, at));
      tile::PutOp::create(
          b, elements.slice(row * shape.length, window.length), window.memref,
          indices, patch.end && window.length > 1 ? *patch.end : Value());
    });
  }
}

void PatchAccess::launch(StringRef kind, Int threads,
                         function_ref<void(Int, Int)> body, int64_t sharedBytes,
                         int64_t blockThreads) const {
  simt::launch(b, nest.op,
               {kind, getOutputs(), threads, sharedBytes, blockThreads,
                nest.getIndexBits()},
               body);
}

SmallVector<Value> PatchAccess::getOutputs() const {
  return llvm::map_to_vector(
      ArrayRef(windows).drop_front(nest.inputCount),
      [](const Window &window) { return window.memref; });
}

void simt::launch(ImplicitLocOpBuilder &b, Operation *op, const Launch &launch,
                  function_ref<void(Int, Int)> body) {
  const Chip &chip = *getTarget(op).chip;
  KernelSpec spec{llvm::formatv("{0}_{1}", launch.kind,
                                getElementTypeOrSelf(launch.written.back())),
                  chip, launch.written};
  spec.setThreads(launch.blockThreads / kWarpSize, launch.threads,
                  launch.sharedBytes, launch.blocksPerSM);
  emitKernel(b, spec, [&] {
    awaitPriorKernel(b, chip);
    Int block(b, tile::BlockIdOp::create(b).getId());
    Int thread(b, tile::ThreadIdOp::create(b));
    body(block.cast(launch.bits), thread.cast(launch.bits));
  });
}

Int simt::isBeforeEnd(const Nest &nest, int64_t length, const Patch &patch,
                      int64_t element) {
  Int size = nest.loops.back().size;
  if (patch.isInner ||
      element < (size.getConstant().value_or(1) - 1) % length + 1)
    return size.like(0) == 0;
  unsigned bits = nest.getRowBits();
  return patch.at.back().cast(bits) + element < size.cast(bits);
}

SmallVector<Value> simt::shuffleReduce(ImplicitLocOpBuilder &b,
                                       ArrayRef<Combiner> combiners,
                                       SmallVector<Value> totals,
                                       Int memberBits, int64_t blockThreads) {
  size_t width = totals.size() / combiners.size();
  for (int64_t distance = 1; distance < blockThreads; distance *= 2) {
    auto shuffle = [&] {
      SmallVector<Value> next;
      for (auto [index, combiner] : llvm::enumerate(combiners)) {
        ValueRange own = ArrayRef(totals).slice(index * width, width);
        auto other =
            tile::ShuffleXorOp::create(b, own.getTypes(), own, distance);
        for (auto [x, y] : llvm::zip_equal(own, other.getResults()))
          next.push_back(combiner.combine(b, x, y));
      }
      return next;
    };
    totals = emitIfElse(b, (memberBits & distance) != 0, shuffle,
                        [&] { return totals; });
  }
  return totals;
}

SmallVector<Value> simt::shuffleScan(ImplicitLocOpBuilder &b,
                                     function_ref<Value(Value, Value)> combine,
                                     Value start, SmallVector<Value> &totals,
                                     Int thread, Int memberBits) {
  size_t count = totals.size();
  SmallVector<Value> state = totals;
  state.append(count, start);
  for (int64_t distance = 1; distance < kThreads; distance *= 2) {
    auto shuffle = [&] {
      SmallVector<Value> next = state;
      ValueRange own = ArrayRef(state).take_front(count);
      auto others =
          tile::ShuffleXorOp::create(b, own.getTypes(), own, distance);
      for (auto [index, other] : llvm::enumerate(others.getResults())) {
        Value &before = next[count + index];
        next[index] = combine(own[index], other);
        before = arith::SelectOp::create(b, (thread & distance) != 0,
                                         combine(other, before), before);
      }
      return next;
    };
    state = emitIfElse(b, (memberBits & distance) != 0, shuffle,
                       [&] { return state; });
  }
  totals.assign(ArrayRef(state).take_front(count));
  return SmallVector<Value>(ArrayRef(state).take_back(count));
}

int64_t simt::getShuffleBytes(ArrayRef<Combiner> combiners, int64_t width,
                              int64_t blockThreads) {
  int64_t bytes = 0;
  for (const Combiner &combiner : combiners)
    bytes = std::max(bytes, tile::ShuffleXorOp::getSharedBytes(combiner.type));
  return bytes * width * blockThreads;
}

int64_t simt::getRunLength(const Nest &nest, ArrayRef<NestOperand> streams) {
  // The elements of a run need one place.
  for (const NestOperand &output : nest.getOutputs())
    if (const Step &step = output.steps.back();
        output.place.isValid && !step.moves() && !step.isShared)
      return 1;
  // With a longer run, each access of a warp would use only half of each
  // sector.
  int64_t widest = 0;
  for (const NestOperand &stream : streams)
    if (stream.steps.back().moves())
      widest = std::max(widest, stream.getElementBytes());
  int64_t length = kVectorBytes / (widest ? widest : 4);
  int64_t size = nest.loops.back().size.getConstant().value_or(length);
  while (length / 2 >= size && length > 1)
    length /= 2;
  // Short rows would mostly have partial runs, so theirs divide them.
  if (size < 4 * length && size % 2 == 0 && size * widest % 4 == 0)
    length = std::gcd(length, size);
  return length;
}

int64_t simt::getThreadsToFill(const Nest &nest) {
  return getTarget(nest.op).card.smCount * 1024;
}

std::string simt::describeLoops(const Nest &nest, bool reductions) {
  SmallVector<std::string> sizes;
  for (const Loop &loop : nest.loops) {
    std::optional<int64_t> size = loop.size.getConstant();
    if (loop.isReduction == reductions)
      sizes.push_back(size ? std::to_string(*size) : "?");
  }
  return sizes.empty() ? "1" : llvm::join(sizes, "x");
}

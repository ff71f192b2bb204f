//===- Depthwise.cpp - Convolutions with nothing for tensor cores ---------===//
//
// A thread computes a run of pixels along the last axis, whose windows overlap,
// for a vector of channels. Threads go along whatever is contiguous in the
// result, and L1 serves what neighbors share.
//
//===----------------------------------------------------------------------===//

#include "Kernels/Conv/Launch.h"

#include "Builder/Scalars.h"
#include "Builder/Views.h"
#include "Dialect/Host/IR/Host.h"

#include <map>

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::gemm;

static constexpr int64_t kWarps = 4, kThreads = kWarps * kWarpSize;
/// The pixels that a thread computes, and the max taps of an unrolled row.
static constexpr int64_t kRun = 4, kMaxUnrolledTaps = 8;

namespace {
class DepthwiseKernel {
public:
  /// Emits the host's arithmetic.
  DepthwiseKernel(ImplicitLocOpBuilder &b, const ImplicitGemm &conv,
                  const ImplicitGemm::Part &part)
      : b(b), conv(conv), part(part), threads(b, 1, 64),
        aligned(b, 0, /*bits=*/1) {
    for (auto role : conv.roles) {
      views[role] = permuteView(b, conv.arrays[role], conv.getOrder(role));
      for (int64_t dim : llvm::seq(conv.getRank()))
        sizes[role].push_back(getSize(b, views[role], dim));
    }
    // The channels of a filter are its outputs.
    SmallVector<int64_t> order = llvm::to_vector(llvm::seq(conv.getRank()));
    std::swap(order.front(), order.back());
    views[Convolution::Filter] =
        permuteView(b, views[Convolution::Filter], order);

    bool channelsLast =
        getStride(b, views[conv.getGrid()], -1).getConstant() == 1;
    int64_t bits = 8 * conv.getOperandBytes();
    width = channelsLast ? std::min(conv.groups, kVectorBytes * 8 / bits) : 1;
    width = int64_t(llvm::bit_ceil(uint64_t(width)));
    if (width * bits == 8 * kVectorBytes && conv.groups % width == 0)
      aligned = hasAlignedRows(b, views[conv.getSource()]) &
                hasAlignedRows(b, views[Convolution::Filter]);
    Int vectors(b, llvm::divideCeilSigned(conv.groups, width), 64);
    if (channelsLast)
      addDigit(conv.getRank() - 1, vectors);
    for (int64_t axis : llvm::reverse(llvm::seq(conv.getRank() - 2))) {
      addDigit(getPhaseCoord(axis), Int(b, part.axes[axis].grid.taps, 64));
      addDigit(1 + axis,
               conv.countPixels(b, part, axis)
                   .divideCeil(axis + 3 == conv.getRank() ? kRun : 1));
    }
    if (!channelsLast)
      addDigit(conv.getRank() - 1, vectors);
    addDigit(0, sizes[conv.getGrid()][0]);
  }

  LogicalResult launch() {
    if (failed(emitRequire(b, threads < INT32_MAX - kThreads,
                           "the convolution takes 2^31 threads, or more")))
      return failure();
    const Chip &chip = *getTarget(conv.op).chip;
    SmallVector<Value> outputs = op.getDestinations();
    outputs[0] = views[conv.getGrid()];
    KernelSpec spec{"depthwise", chip, outputs};
    spec.setThreads(kWarps, threads);
    emitKernel(b, spec, [&] {
      Int id = Int(b, tile::BlockIdOp::create(b).getId()) * kThreads +
               Int(b, tile::ThreadIdOp::create(b));
      locateThread(id);
      awaitPriorKernel(b, chip);
      emitIf(b, id.cast(64) < threads, [&] {
        store(emitIfElse(
            b, aligned, [&] { return accumulate(/*whole=*/true); },
            [&] { return accumulate(/*whole=*/false); }));
      });
    });
    return success();
  }

private:
  int64_t getPhaseCoord(int64_t axis) const { return conv.getRank() + axis; }

  void addDigit(int64_t coord, Int count) {
    digits.emplace_back(coord, Divisor(count.cast(32)));
    threads = threads * count;
  }

  void locateThread(Int id) {
    coords.assign(digits.size(), id);
    for (auto &[coord, count] : digits) {
      auto [rest, digit] = count.divide(id);
      coords[coord] = digit;
      id = rest;
    }
    coords[conv.getRank() - 2] = coords[conv.getRank() - 2] * kRun;
    coords[conv.getRank() - 1] = coords[conv.getRank() - 1] * width;
  }

  /// Clamps `indices` to the array of `role`. Returns them as i64s, and whether
  /// they were in bounds.
  std::pair<SmallVector<Value>, Int> clamp(Convolution::Role role,
                                           ArrayRef<Int> indices) const {
    SmallVector<Value> clamped;
    Int inside(b, 1, /*bits=*/1);
    for (auto [index, size] : llvm::zip_equal(indices, sizes[role])) {
      inside = inside & (index < size.cast(32));
      clamped.push_back(index.min(size.cast(32) - 1).cast(64));
    }
    return {clamped, inside};
  }

  /// The coordinates of the run's first pixel, at `taps` of `side`.
  SmallVector<Int> locate(ImplicitGemm::Side side, ArrayRef<Int> taps) const {
    SmallVector<Int> at(ArrayRef<Int>(coords).take_front(conv.getRank()));
    for (auto [axis, tap] : llvm::enumerate(taps)) {
      ImplicitGemm::Walk walk = part.axes[axis].*side;
      at[1 + axis] =
          at[1 + axis] * walk.stride + tap * walk.dilation + walk.offset;
    }
    return at;
  }

  tile::GetOp read(Convolution::Role role, ValueRange indices,
                   bool whole) const {
    auto get = tile::GetOp::create(
        b, SmallVector<Type>(width, getElementTypeOrSelf(views[role])),
        views[role], indices);
    get.setWhole(whole);
    return get;
  }

  Type getAccumulatorType() const {
    return part.countTaps() > INT32_MAX / (UINT8_MAX * UINT8_MAX)
               ? op.getExactAccumulatorType()
               : op.getAccumulatorType();
  }

  Value widen(Value element) const {
    return widenOperand(b, element, op.getMmaType(element),
                        getAccumulatorType());
  }

  Value multiplyAdd(Value x, Value y, Value accumulator) const {
    if (accumulator.getType().isInteger())
      return emitAdd(b, accumulator, emitMultiply(b, x, y));
    constexpr auto kFused = arith::FastMathFlags::contract;
    return arith::AddFOp::create(
        b, accumulator, arith::MulFOp::create(b, x, y, kFused), kFused);
  }

  /// Adds `count` taps along the last axis, from `taps` on, to `accumulators`.
  SmallVector<Value> addTaps(SmallVector<Value> accumulators,
                             ArrayRef<Int> taps, int64_t count,
                             bool whole) const {
    const ImplicitGemm::PartAxis &last = part.axes.back();
    auto getDistance = [&](int64_t pixel, int64_t tap) {
      return pixel * last.source.stride + tap * last.source.dilation;
    };
    // Each pixel is read once, and all are in flight together.
    std::map<int64_t, std::pair<SmallVector<Value>, Int>> pixelCoords;
    SmallVector<SmallVector<Value>> weightCoords;
    for (int64_t tap : llvm::seq(count)) {
      for (int64_t pixel : llvm::seq(kRun)) {
        SmallVector<Int> at = locate(&ImplicitGemm::PartAxis::source, taps);
        at.end()[-2] = at.end()[-2] + getDistance(pixel, tap);
        pixelCoords.emplace(getDistance(pixel, tap),
                            clamp(conv.getSource(), at));
      }
      SmallVector<Value> &at = weightCoords.emplace_back(1, Int(b, 0, 64));
      for (auto [index, axis] : llvm::enumerate(part.axes))
        at.push_back(
            ((taps[index] + (&axis == &last ? tap : 0)) * axis.tapStep +
             coords[getPhaseCoord(int64_t(index))] + axis.firstTap)
                .cast(64));
      at.push_back(coords[conv.getRank() - 1].cast(64));
    }
    std::map<int64_t, SmallVector<Value>> pixels;
    for (auto &[distance, at] : pixelCoords)
      pixels[distance] = read(conv.getSource(), at.first, whole).getElements();
    SmallVector<tile::GetOp> weights;
    for (ArrayRef<Value> at : weightCoords)
      weights.push_back(read(Convolution::Filter, at, whole));

    Value zero = emitZero(b, getAccumulatorType());
    bool skips = conv.skipsPadding();
    for (auto &[distance, elements] : pixels)
      for (Value &element : elements)
        element =
            skips ? widen(element)
                  : arith::SelectOp::create(b, pixelCoords.at(distance).second,
                                            widen(element), zero);
    for (auto [tap, weight] : llvm::enumerate(weights)) {
      for (auto [index, accumulator] : llvm::enumerate(accumulators)) {
        int64_t distance = getDistance(int64_t(index) / width, int64_t(tap));
        Value next =
            multiplyAdd(pixels[distance][index % width],
                        widen(weight.getResult(index % width)), accumulator);
        accumulator =
            skips ? arith::SelectOp::create(b, pixelCoords.at(distance).second,
                                            next, accumulator)
                  : next;
      }
    }
    return accumulators;
  }

  /// Computes the accumulator of each channel of each pixel in the run.
  SmallVector<Value> accumulate(bool whole) const {
    int64_t row = part.axes.back().source.taps;
    int64_t unrolled = row <= kMaxUnrolledTaps ? row : 1;
    Value zero = emitZero(b, getAccumulatorType());
    return emitLoop(b, Int(b, 0), Int(b, part.countTaps()), unrolled,
                    SmallVector<Value>(kRun * width, zero),
                    [&](Int tap, ValueRange accumulators) {
                      return addTaps(
                          accumulators,
                          part.splitTap(tap, &ImplicitGemm::PartAxis::source),
                          unrolled, whole);
                    });
  }

  /// Returns the element of `c`, and writes those of the auxiliary outputs.
  Value emitEpilogue(Value accumulator, ArrayRef<Value> indices) const {
    SmallVector<Value> point = conv.toOwnOrder(conv.getGrid(), indices);
    auto readOne = [&](Value array, AffineMap map) -> Value {
      if (array == op.getC())
        return loadElement(b, views[conv.getGrid()], indices);
      return loadElement(b, array, applyPermutationMap<Value>(map, point));
    };
    SmallVector<Value> elements =
        op.buildElements(b, accumulator, readOne, emitScalarOp);
    for (auto [aux, element] :
         llvm::zip_equal(op.getAlso(), llvm::drop_begin(elements)))
      tile::PutOp::create(b, element, aux, point);
    return elements[0];
  }

  void store(ArrayRef<Value> accumulators) const {
    SmallVector<Int> at = locate(&ImplicitGemm::PartAxis::grid,
                                 ArrayRef(coords).drop_front(conv.getRank()));
    for (int64_t pixel : llvm::seq(kRun)) {
      auto found = clamp(conv.getGrid(), at);
      emitIf(b, found.second, [&] {
        SmallVector<Value> elements, indices = found.first;
        for (int64_t channel : llvm::seq(width)) {
          indices.back() = (at.back() + channel).min(conv.groups - 1).cast(64);
          elements.push_back(
              emitEpilogue(accumulators[pixel * width + channel], indices));
        }
        tile::PutOp::create(b, elements, views[conv.getGrid()], found.first);
      });
      at.end()[-2] = at.end()[-2] + part.axes.back().grid.stride;
    }
  }

  ImplicitLocOpBuilder &b;
  const ImplicitGemm &conv;
  mutable ContractionOp op = conv.op;
  const ImplicitGemm::Part &part;
  /// The arrays and their sizes, indexed by role, with the channels last.
  std::array<Value, 3> views;
  std::array<SmallVector<Int>, 3> sizes;
  /// The number of channels that a thread computes.
  int64_t width;
  Int threads;
  /// Whether every read is of one aligned vector.
  Int aligned;
  /// The digits of a thread's number, the lowest first. Each has its index in
  /// `coords`, and its radix.
  SmallVector<std::pair<int64_t, Divisor>> digits;
  /// The thread's image, first pixel and first channel, and then its phases.
  SmallVector<Int> coords;
};
} // namespace

LogicalResult gemm::launchDepthwise(ImplicitLocOpBuilder &b,
                                    const ImplicitGemm &conv,
                                    const ImplicitGemm::Part &part) {
  return DepthwiseKernel(b, conv, part).launch();
}

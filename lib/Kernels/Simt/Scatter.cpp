//===- Scatter.cpp - Kernels that scatter ---------------------------------===//
//
// One thread applies all the updates of an element, in the order of the source.
// So the result is that of a sequential loop, with no atomics.
//
//===----------------------------------------------------------------------===//

#include "Builder/Linalg.h"
#include "Builder/Views.h"
#include "Dialect/Host/IR/Host.h"
#include "Dialect/TensorCore/IR/Explain.h"
#include "Kernels/Simt/ArrayOps.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::simt;

namespace {
class Scatter {
public:
  Scatter(ImplicitLocOpBuilder &b, ScatterOp op);

  LogicalResult checkSizes();
  void emit();

private:
  /// A run of each array, for each of a thread's runs.
  using Runs = SmallVector<SmallVector<Value>>;

  Int getPlace(const Position &at);
  /// The place and the source of the update that is `number` in the order.
  std::array<Int, 2> getSorted(Int number);
  Runs read(ValueRange arrays, Position at);
  void write(const Runs &elements, Position to);
  void apply(Runs &elements, const Runs &updates);
  void applyLater(Runs &elements, Position at, Int place, Int number,
                  std::array<Int, 2> sorted);
  void update(Position at, Int isInside, const Grid &places);

  ImplicitLocOpBuilder &b;
  ScatterOp op;
  Value updates, output;
  /// The dimensions of the updates and of the outputs that stand for each
  /// other.
  SmallVector<std::pair<int64_t, int64_t>> sliceDims;
  /// Whether the region ignores what was there, so only the last update counts.
  bool overwrites;
  /// A thread takes `runs` runs of `runLength` along the last dimension, which
  /// lie `pitch` apart and end at `end`.
  int64_t runLength = 1, runs = 1;
  Int pitch, end;
  /// The number of updates, if they have an order.
  Int count;
  /// Whether the kernel that is being emitted has only whole, aligned runs.
  bool isWhole = false;
};
} // namespace

Scatter::Scatter(ImplicitLocOpBuilder &b, ScatterOp op)
    : b(b), op(op), updates(op.getUpdates()[0]), output(op.getOutputs()[0]),
      sliceDims(getSliceDims(op)),
      overwrites(llvm::all_of(
          op.getBody()->getArguments().take_back(op.getOutputs().size()),
          std::mem_fn(&Value::use_empty))),
      pitch(b, 1, 64), end(pitch),
      count(op.getOrder() ? getSize(b, op.getOrder(), 0) : pitch) {
  if (sliceDims.empty() ||
      sliceDims.back() != std::pair(getRank(updates) - 1, getRank(output) - 1))
    return;
  end = getSize(b, updates, -1);
  runLength = getRunLength(updates, end);
  // A thread waits for its place before it can load, so it needs more in flight
  // than one of a copy. Eight adjacent threads still take a cache line.
  runs = std::clamp<int64_t>(
      end.getConstant().value_or(INT64_MAX) / (runLength * 8), 1, 4);
  pitch = end.divideCeil(runLength * runs) * runLength;
}

LogicalResult Scatter::checkSizes() {
  for (auto [arrays, like] : {std::pair(op.getUpdates(), updates),
                              std::pair(op.getOutputs(), output)})
    for (Value array : arrays)
      if (failed(requireSizes(b, array, like,
                              llvm::to_vector(llvm::seq(getRank(like))))))
        return failure();
  for (Value array : {Value(op.getPlaces()), Value(op.getOrder())})
    if (array && failed(requireSizes(b, array, updates, op.getBatchDims())))
      return failure();
  for (auto [own, dim] : sliceDims) {
    Int size = getSize(b, updates, own), room = getSize(b, output, dim);
    if (failed(emitRequire(b, size <= room,
                           "an update of {} elements does not fit a size of {}",
                           {size, room})))
      return failure();
  }
  return success();
}

Int Scatter::getPlace(const Position &at) {
  auto indices = llvm::map_to_vector(op.getBatchDims(),
                                     [&](int64_t dim) { return at[dim]; });
  return Int::fromSigned(b, getRun(b, op.getPlaces(), indices, 1)[0]);
}

std::array<Int, 2> Scatter::getSorted(Int number) {
  auto get = [&](Value array) {
    return Int::fromSigned(b, getRun(b, array, number.min(count - 1), 1)[0]);
  };
  Int place = get(op.getPlaces()), source = get(op.getOrder());
  return {(number < count).select(place, place.like(-1)),
          source.min(count - 1)};
}

Scatter::Runs Scatter::read(ValueRange arrays, Position at) {
  Runs all;
  for (int64_t run : llvm::seq(runs)) {
    if (run > 0)
      at.back() = (at.back() + pitch).min(end - (isWhole ? runLength : 1));
    for (Value array : arrays)
      all.push_back(getRun(b, array, at, runLength, end, isWhole));
  }
  return all;
}

void Scatter::apply(Runs &elements, const Runs &updates) {
  size_t arrays = op.getOutputs().size();
  for (size_t first = 0; first < elements.size(); first += arrays)
    for (int64_t i : llvm::seq(runLength)) {
      SmallVector<Value> arguments;
      for (const Runs *side : {&updates, &std::as_const(elements)})
        for (size_t array : llvm::seq(arrays))
          arguments.push_back((*side)[first + array][i]);
      for (auto [array, result] : llvm::enumerate(emitRegion(b, op, arguments)))
        elements[first + array][i] = result;
    }
}

/// Applies the updates of `place` from `number` on, of which `sorted` is the
/// first. An iteration looks up the next one while it loads its own.
void Scatter::applyLater(Runs &elements, Position at, Int place, Int number,
                         std::array<Int, 2> sorted) {
  auto pack = [&](Int index, std::array<Int, 2> found) {
    SmallVector<Value> state{index, found[0], found[1]};
    for (ArrayRef<Value> run : elements)
      llvm::append_range(state, run);
    return state;
  };
  auto unpack = [&](ValueRange state) {
    for (auto [index, run] : llvm::enumerate(elements))
      run = state.slice(3 + index * runLength, runLength);
  };
  unpack(emitWhile(
      b, pack(number, sorted),
      [&](ValueRange state) { return Int(b, state[1]) == place; },
      [&](ValueRange state) {
        unpack(state);
        Int next = Int(b, state[0]) + 1;
        std::array<Int, 2> found = getSorted(next);
        at[op.getBatchDims()[0]] = {b, state[2]};
        Runs given = read(op.getUpdates(), at);
        issueTogether(b, given);
        apply(elements, given);
        return pack(next, found);
      }));
}

/// Applies the update at `at` and any later ones of the same place, unless the
/// place is another thread's.
void Scatter::update(Position at, Int isInside, const Grid &places) {
  Int place = getPlace(at), number = place;
  Int isOwner = isInside & (place < places.getCount());
  std::array<Int, 2> following{place, place};
  if (op.getOrder()) {
    Int &own = at[op.getBatchDims()[0]];
    number = own;
    own = getSorted(number)[1];
    following = getSorted(number + 1);
    // A place belongs to the thread of its first or its last update.
    isOwner = isOwner &
              ((overwrites ? following : getSorted(number - 1))[0] != place);
  }
  emitIf(b, isOwner, [&] {
    Position to =
        places.locate(place, Position(getRank(output), place.like(0)));
    for (auto [own, dim] : sliceDims)
      to[dim] = at[own];
    Runs given = read(op.getUpdates(), at);
    Runs elements = overwrites ? given : read(op.getOutputs(), to);
    issueTogether(b, given);
    issueTogether(b, elements);
    apply(elements, given);
    if (op.getOrder() && !overwrites)
      applyLater(elements, at, place, number + 1, following);
    write(elements, to);
  });
}

void Scatter::write(const Runs &elements, Position to) {
  const auto *next = elements.begin();
  for (int64_t run : llvm::seq(runs)) {
    if (run > 0)
      to.back() = to.back() + pitch;
    emitIf(b, run > 0 ? to.back() < end : Int(b, 1, /*bits=*/1), [&] {
      for (Value array : op.getOutputs())
        putRun(b, *next++, array, to, end);
    });
  }
}

void Scatter::emit() {
  SmallVector<Grid::Digit> digits, placeDigits;
  for (unsigned dim : llvm::reverse(llvm::seq<unsigned>(getRank(updates))))
    digits.push_back({dim, getSize(b, updates, dim)});
  if (runLength * runs > 1)
    digits[0] = {digits[0].loop, pitch / runLength, runLength};
  for (int64_t dim : llvm::reverse(op.getDims()))
    placeDigits.push_back({unsigned(dim), getSize(b, output, dim)});
  Grid grid(b, digits, 64), places(b, placeDigits, 64);
  explain(op, "kernel", "scatter{0}, each thread taking {1} x {2} elements",
          op.getOrder() ? " in the order of sorted indices" : "", runs,
          runLength);

  SmallVector<Value> loaded(op.getUpdates());
  if (!overwrites)
    llvm::append_range(loaded, op.getOutputs());
  emitByAlignment(b, op, grid.getCount(), loaded, runLength, [&](bool whole) {
    isWhole = whole;
    launch(b, op, {"scatter", op.getOutputs(), grid.getCount()},
           [&](Int block, Int thread) {
             Int number = block * kThreads + thread;
             update(grid.locate(number.min(grid.getCount() - 1),
                                Position(getRank(updates), number.like(0))),
                    number < grid.getCount(), places);
           });
  });
}

LogicalResult simt::checkSizes(ImplicitLocOpBuilder &b, ScatterOp op) {
  return Scatter(b, op).checkSizes();
}

LogicalResult simt::emitKernels(ImplicitLocOpBuilder &b, ScatterOp op) {
  Scatter scatter(b, op);
  if (failed(scatter.checkSizes()))
    return failure();
  emitIf(b,
         hasElements(b, op.getUpdates()[0]) &
             hasElements(b, op.getOutputs()[0]),
         [&] { scatter.emit(); });
  return success();
}

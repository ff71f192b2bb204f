//===- Radix.cpp - Long rows with a key -----------------------------------===//
//
// A pass sorts by one digit, starting from the least significant. A kernel
// counts the digits of each tile, a scan turns the counts into places, and a
// kernel moves the elements there. Lanes find those with their own digit by
// ballots, so the order of equal digits is kept.
//
//===----------------------------------------------------------------------===//

#include "Builder/Linalg.h"
#include "Builder/Views.h"
#include "Dialect/TensorCore/IR/Explain.h"
#include "Dialect/TensorCore/IR/TensorCore.h"
#include "Dialect/Tile/IR/Tile.h"
#include "Kernels/Simt/Sort/Sort.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::simt;

/// A digit is a byte, so a block has a thread for each of its values.
static constexpr int64_t kDigitBits = 8, kDigits = 1 << kDigitBits,
                         kWarps = kThreads / kWarpSize;
static_assert(kDigits == kThreads);

namespace {
/// An array in shared memory.
struct SharedArray {
  int64_t getEnd() const { return offset + size * getStoredBytes(type); }

  Value get(ImplicitLocOpBuilder &b, Int index) const {
    return tile::SharedGetOp::create(b, type,
                                     index * getStoredBytes(type) + offset);
  }
  void put(ImplicitLocOpBuilder &b, Int index, Value value) const {
    tile::SharedPutOp::create(b, value, index * getStoredBytes(type) + offset);
  }
  void increment(ImplicitLocOpBuilder &b, Int index) const {
    tile::SharedIncrementOp::create(b, index * getStoredBytes(type) + offset);
  }

  Type type;
  int64_t offset, size;
};

/// One pass, which sorts by one digit.
class DigitPass {
public:
  /// The first pass has no `from` columns, as they are then an iota.
  DigitPass(ImplicitLocOpBuilder &b, SortOp op, ValueRange from, ValueRange to,
            Int shift);

  void emit();

private:
  /// What a thread knows of its elements.
  struct Ranks {
    SmallVector<Int> columns;
    SmallVector<Value> values;
    /// An element's counter, and how many of its warp's came to that before it.
    SmallVector<Int> counters, ranks;
  };

  Int getDigit(Value value);
  Int getDigit(Value value, Int column);
  Ranks load(const Position &tile, Int thread);
  Value count(const Position &tile, Int thread);
  Ranks rank(const Position &tile, Int thread);
  SmallVector<Int> sumWarps(Int thread);
  /// Each digit of each row has a scan of its own, over the row's tiles.
  Position locateCount(Int row, Int digit, Int column) const {
    return {row * kDigits + digit.cast(64), column / tileLength, row.like(0)};
  }
  void move(const Position &tile, Int thread, Value ends);

  ImplicitLocOpBuilder &b;
  SortOp op;
  ValueRange from, to;
  Int shift, length;
  int64_t perThread, tileLength;
  Int tiles;
  /// Each warp has a counter for each digit. A digit's offset leads from a
  /// place in the sorted tile to its column. Shuffles use the bytes before
  /// these.
  SharedArray counters, offsets, values, columns;
};
} // namespace

/// A thread ranks its elements one after another, so it takes few of them if
/// the tiles then still fit the GPU at once.
static int64_t choosePerThread(ImplicitLocOpBuilder &b, SortOp op) {
  Value input = op.getInputs()[0];
  int64_t max = getStoredBytes(input.getType()) > 4 ? 8 : 16;
  Int elements = getSize(b, input, 0) * getSize(b, input, 1);
  Int fitting = elements / (getTarget(op).card.smCount * kThreads);
  return int64_t(llvm::bit_floor(uint64_t(
      std::clamp<int64_t>(fitting.getConstant().value_or(max), 4, max))));
}

DigitPass::DigitPass(ImplicitLocOpBuilder &b, SortOp op, ValueRange from,
                     ValueRange to, Int shift)
    : b(b), op(op), from(from), to(to), shift(shift),
      length(getSize(b, from[0], 1)), perThread(choosePerThread(b, op)),
      tileLength(perThread * kThreads), tiles(length.divideCeil(tileLength)),
      counters{b.getI32Type(), 2 * sizeof(int32_t) * kThreads,
               kWarps * kDigits},
      offsets{b.getI32Type(), counters.getEnd(), kDigits},
      values{getElementTypeOrSelf(from[0]), offsets.getEnd(), tileLength},
      columns{b.getI32Type(), values.getEnd(), tileLength} {}

Int DigitPass::getDigit(Value value) {
  Int key(b, emitRegion(b, op, value)[0]);
  unsigned bits = Value(key).getType().getIntOrFloatBitWidth() > 32 ? 64 : 32;
  return (key.cast(bits) >> shift.cast(bits)).cast(32) & (kDigits - 1);
}

/// Padding has the last digit, so it is counted after the whole row.
Int DigitPass::getDigit(Value value, Int column) {
  return (column < length.cast(32))
      .select(getDigit(value), column.like(kDigits - 1));
}

DigitPass::Ranks DigitPass::load(const Position &tile, Int thread) {
  Int lane = thread % kWarpSize, warp = thread / kWarpSize;
  Ranks own;
  for (int64_t index : llvm::seq(perThread)) {
    own.columns.push_back(tile[1].cast(32) +
                          (warp * perThread + index) * kWarpSize + lane);
    own.values.push_back(
        getRun(b, from[0],
               {tile[0], own.columns.back().min(length.cast(32) - 1)}, 1)[0]);
  }
  return own;
}

/// Returns how many of the tile's elements have this thread's digit.
Value DigitPass::count(const Position &tile, Int thread) {
  Ranks own = load(tile, thread);
  counters.put(b, thread, Int(b, 0));
  tile::SyncOp::create(b);
  for (auto [column, value] : llvm::zip_equal(own.columns, own.values))
    counters.increment(b, getDigit(value, column));
  tile::SyncOp::create(b);
  return counters.get(b, thread);
}

DigitPass::Ranks DigitPass::rank(const Position &tile, Int thread) {
  Int lane = thread % kWarpSize, warp = thread / kWarpSize;
  Ranks own = load(tile, thread);
  for (int64_t digit = 0; digit < kDigits; digit += kWarpSize)
    counters.put(b, warp * kDigits + lane + digit, Int(b, 0));
  tile::SyncWarpOp::create(b);

  auto countLanes = [&](Int lanes) {
    return Int(b, math::CtPopOp::create(b, lanes));
  };
  for (auto [column, value] : llvm::zip_equal(own.columns, own.values)) {
    Int digit = getDigit(value, column);
    Int peers = lane.like(-1);
    for (int64_t bit : llvm::seq(kDigitBits)) {
      Int isSet = (digit & (1 << bit)) != 0;
      Int lanes(b, tile::BallotOp::create(b, b.getI32Type(), isSet));
      peers = peers & (lanes ^ isSet.select(lane.like(0), lane.like(-1)));
    }
    Int counter = warp * kDigits + digit, before(b, counters.get(b, counter));
    Int rank = before + countLanes(peers & ((lane.like(1) << lane) - 1));
    tile::SyncWarpOp::create(b);
    emitIf(b, (peers >> lane) == 1,
           [&] { counters.put(b, counter, rank + 1); });
    tile::SyncWarpOp::create(b);
    own.counters.push_back(counter);
    own.ranks.push_back(rank);
  }
  tile::SyncOp::create(b);
  return own;
}

/// How many elements with this thread's digit the warps before each one have,
/// and then how many the tile has.
SmallVector<Int> DigitPass::sumWarps(Int thread) {
  SmallVector<Int> sums{thread.like(0)};
  for (int64_t warp : llvm::seq(kWarps))
    sums.push_back(sums.back() +
                   Int(b, counters.get(b, thread + warp * kDigits)));
  return sums;
}

/// Sorts the tile in shared memory first, so that its writes coalesce.
void DigitPass::move(const Position &tile, Int thread, Value ends) {
  auto countThrough = [&](Int column) {
    return Int(b, getRun(b, ends, locateCount(tile[0], thread, column), 1)[0]);
  };
  Int end = countThrough(tile[1]), inRow = countThrough(length - 1);
  Ranks own = rank(tile, thread);
  if (from.size() > 1)
    for (Int &column : own.columns)
      column = {b, getRun(b, from[1],
                          {tile[0], column.min(length.cast(32) - 1)}, 1)[0]};

  SmallVector<Int> sums = sumWarps(thread);
  SmallVector<Value> totals{sums.back(), inRow};
  SmallVector<Value> smaller = shuffleScan(
      b, [&](Value x, Value y) { return emitAdd(b, x, y); }, thread.like(0),
      totals, thread, thread.like(kThreads - 1));
  Int start(b, smaller[0]);
  for (int64_t warp : llvm::seq(kWarps))
    counters.put(b, thread + warp * kDigits, start + sums[warp]);
  offsets.put(b, thread, Int(b, smaller[1]) + end - sums.back() - start);
  tile::SyncOp::create(b);
  for (int64_t index : llvm::seq(perThread)) {
    Int place = Int(b, counters.get(b, own.counters[index])) + own.ranks[index];
    values.put(b, place, own.values[index]);
    columns.put(b, place, own.columns[index]);
  }
  tile::SyncOp::create(b);

  unsigned bits = getElementTypeOrSelf(to[1]).getIntOrFloatBitWidth();
  for (int64_t index : llvm::seq(perThread)) {
    Int place = thread + index * kThreads, source(b, columns.get(b, place));
    Value value = values.get(b, place);
    Int column = Int(b, offsets.get(b, getDigit(value))) + place;
    emitIf(b, place < (length - tile[1]).cast(32), [&] {
      putRun(b, value, to[0], {tile[0], column});
      putRun(b, Value(source.cast(bits)), to[1], {tile[0], column});
    });
  }
}

void DigitPass::emit() {
  Int rows = getSize(b, from[0], 0);
  Grid grid(b, {{1, tiles, tileLength}, {0, rows}}, 32);
  auto launchTiles = [&](StringRef kind, SmallVector<Value> written,
                         const SharedArray &last, auto body) {
    launch(b, op,
           {kind, std::move(written), grid.getCount() * kThreads, last.getEnd(),
            kThreads, /*bits=*/32},
           [&](Int block, Int thread) {
             body(grid.locate(block, Position(2, rows.like(0))), thread);
           });
  };
  SmallVector<OpFoldResult> sizes{(rows * kDigits).toMixedIndex(),
                                  tiles.toMixedIndex(), b.getIndexAttr(1)};
  Type i32 = b.getI32Type();
  Value counts = memref::AllocOp::create(b, sizes, i32),
        ends = memref::AllocOp::create(b, sizes, i32);
  launchTiles("radix_count", {counts}, counters,
              [&](const Position &tile, Int thread) {
                putRun(b, count(tile, thread), counts,
                       locateCount(tile[0], thread, tile[1]));
              });

  OwningOpRef<ScanOp> scan =
      ScanOp::create(b, TypeRange(), counts, ValueRange(), ends);
  setTopic(*scan, "radix");
  buildBody(*scan, {i32, i32}, [](ImplicitLocOpBuilder &b, ValueRange terms) {
    return SmallVector<Value>{emitAdd(b, terms[0], terms[1])};
  });
  // The two arrays have the same sizes, so no check of them can fail.
  (void)emitKernels(b, *scan);
  launchTiles(
      "radix_move", {to[1], to[0]}, columns,
      [&](const Position &tile, Int thread) { move(tile, thread, ends); });
}

void simt::emitRadixSort(ImplicitLocOpBuilder &b, SortOp op) {
  Value input = op.getInputs()[0];
  int64_t passes =
      op.getBody()->back().getOperand(0).getType().getIntOrFloatBitWidth() /
      kDigitBits;
  explain(op, "kernel", "radix sort over {0} elements, in {1} passes",
          describeSize(getSize(b, input, 1)), passes);
  auto allocate = [&]() -> SortArrays {
    return {allocateSortArrays(b, input)[0],
            allocateLike(b, input, getSizes(b, input), b.getI32Type())};
  };
  auto sortBy = [&](Int digit, ValueRange from, ValueRange to) {
    DigitPass(b, op, from, to, digit * kDigitBits).emit();
  };
  Int one(b, 1);
  if (passes == 1)
    return sortBy(one - 1, input, op.getOutputs());

  // The passes between the first and the last are one kernel, in a loop.
  std::array<SortArrays, 2> spares{allocate(), allocate()};
  auto choose = [&](Int digit) {
    return llvm::map_to_vector(llvm::seq(2), [&](int array) {
      return b.createOrFold<arith::SelectOp>(digit % 2 == 0, spares[0][array],
                                             spares[1][array]);
    });
  };
  sortBy(one - 1, input, spares[0]);
  if (passes > 2)
    emitLoop(b, one, one.like(passes - 1), 1, [&](Int digit) {
      sortBy(digit, choose(digit - 1), choose(digit));
    });
  sortBy(one.like(passes - 1), spares[passes % 2], op.getOutputs());
}

//===- Scan.cpp - Kernels that scan ---------------------------------------===//
//
// A scan reads and writes each element once. A block scans one tile in
// registers, and then adds the totals of the tiles before it, which their
// blocks publish.
//
// The tiles are the leaves of a tree, whose nodes have a child for each thread
// that shares a tile. At each level a block adds up the earlier siblings of its
// node, and the last block of a node publishes that node's total. Unlike in a
// decoupled look-back, the order of the terms does not depend on timing.
//
//===----------------------------------------------------------------------===//

#include "Builder/Linalg.h"
#include "Builder/SourceOps.h"
#include "Builder/Views.h"
#include "Dialect/Host/IR/Host.h"
#include "Dialect/TensorCore/IR/Explain.h"
#include "Dialect/Tile/IR/Tile.h"
#include "Kernels/Simt/ArrayOps.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::simt;

static void emitInOrder(ImplicitLocOpBuilder &b, ScanOp op) {
  Value first = op.getInputs()[0];
  Int length = getSize(b, first, 1), inner = getSize(b, first, 2);
  Int count = getSize(b, first, 0) * inner;
  if (length.getConstant().value_or(INT64_MAX) > kMaxTermsInOrder)
    emitRemark(op.getLoc())
        << getSourceName(op) << " scans " << describeSize(length)
        << " terms in one thread, which is slow if it has few rows, as its "
           "body "
           "is not one associative op";
  explain(op, "kernel", "scan over {0} for each of {1}, in order in one thread",
          describeSize(length), describeSize(count));
  auto scan = [&](Int outer, Int column) {
    auto get = [&](ValueRange arrays, ArrayRef<Int> at) {
      return llvm::map_to_vector(
          arrays, [&](Value array) { return getRun(b, array, at, 1)[0]; });
    };
    auto put = [&](ValueRange totals, Int index) {
      for (auto [total, output] : llvm::zip_equal(totals, op.getOutputs()))
        putRun(b, total, output, {outer, index, column});
    };
    bool isExclusive = !op.getInitial().empty();
    Int zero = length.like(0);
    SmallVector<Value> start = isExclusive
                                   ? get(op.getInitial(), {outer, column})
                                   : get(op.getInputs(), {outer, zero, column});
    put(start, zero);
    emitLoop(b, zero + 1, length, 1, start, [&](Int index, ValueRange totals) {
      SmallVector<Value> arguments(totals);
      arguments.append(
          get(op.getInputs(), {outer, index - isExclusive, column}));
      SmallVector<Value> next = emitRegion(b, op, arguments);
      put(next, index);
      return next;
    });
  };
  launch(b, op, {"scan_in_order", op.getOutputs(), count},
         [&](Int block, Int thread) {
           Int number = block * kThreads + thread;
           emitIf(b, number < count,
                  [&] { scan(number / inner, number % inner); });
         });
}

namespace {
class TiledScan {
public:
  TiledScan(ImplicitLocOpBuilder &b, ScanOp op, Combiner combiner);

  void emit();

private:
  using Run = SmallVector<Value>;

  /// A thread's part of a tile.
  struct Share {
    Int tile, strip, member;
    /// Whether the strip exists. If not, `strip` is the last one.
    Int isInside;
    /// The strip's outer and inner index.
    Position origin;
  };

  Value combine(Value x, Value y) const { return combiner.combine(b, x, y); }
  SmallVector<Value> combine(ValueRange x, ValueRange y) const {
    SmallVector<Value> totals;
    for (auto [one, other] : llvm::zip_equal(x, y))
      totals.push_back(combine(one, other));
    return totals;
  }

  /// Puts a total for each scan of the strip in front of its elements.
  void addPrefixes(MutableArrayRef<Run> values, ValueRange prefixes) const {
    for (Run &run : values)
      for (auto [index, element] : llvm::enumerate(run))
        element = combine(prefixes[index % width], element);
  }

  Int takeTicket(Int thread) const;
  void publish(ValueRange totals, Int slot) const;
  SmallVector<Value> await(Int slot) const;
  SmallVector<Value> lookBack(ArrayRef<Value> totals, Int tile, Int strip,
                              Int member) const;
  Int getIndex(const Share &share) const;
  Position locate(const Share &share, Int index) const;
  SmallVector<Value> scanWithinTile(MutableArrayRef<Run> values,
                                    Int thread) const;
  void scanTile(const Share &share, Int thread, bool isWhole) const;

  ImplicitLocOpBuilder &b;
  mutable ScanOp op;
  Combiner combiner;
  Value input, output;
  Int length, inner;
  /// Whether a run of elements lies along the scan, and not across it.
  bool alongRows;
  /// Each thread takes `runs` runs of `runLength`. They belong to `width`
  /// scans, which together are a strip.
  int64_t runLength, runs, width;
  /// A tile of a strip is shared by 2^`logMembers` threads, whose indices
  /// differ in `memberBits`.
  Int logMembers, memberBits, strips, tiles;
  /// The distance along the scan between a thread's runs, as an i32.
  Int pitch;
  /// The counter of tickets, and then the words of each slot.
  Value words;
  int64_t wordsPerTotal;
};
} // namespace

/// While a block waits for earlier ones, memory is busy only with what the
/// others hold. So a tile is as large as the registers allow.
static int64_t getMaxRuns(Type accumulator, int64_t runLength) {
  return accumulator.getIntOrFloatBitWidth() > 32
             ? 8
             : std::min<int64_t>(12, 48 / runLength);
}

/// Each scan of a strip costs shuffles of its own.
static constexpr int64_t kMaxWidth = 4;
/// A thread needs this many registers besides those of its elements.
static constexpr int64_t kOtherRegisters = 32;

TiledScan::TiledScan(ImplicitLocOpBuilder &b, ScanOp op, Combiner combiner)
    : b(b), op(op), combiner(combiner), input(op.getInputs()[0]),
      output(op.getOutputs()[0]), length(getSize(b, input, 1)),
      inner(getSize(b, input, 2)), alongRows(inner.getConstant() == 1),
      runLength(getRunLength(input, alongRows ? length : inner.min(kMaxWidth))),
      runs(getMaxRuns(combiner.type, runLength)),
      width(alongRows ? 1 : runLength), logMembers(length), memberBits(length),
      strips(getSize(b, input, 0) * inner.divideCeil(width)), tiles(length),
      pitch(b, 1),
      wordsPerTotal(combiner.type.getIntOrFloatBitWidth() > 32 ? 2 : 1) {
  Int steps = length.divideCeil(runLength / width);
  // Adjacent threads read a whole cache line, if no more than 16 do.
  Int logLine = getLogCeil(
      alongRows ? steps : inner.divideCeil(width),
      runLength * getStoredBytes(input.getType()) < kVectorBytes ? 4 : 3);
  logMembers = getLogCeil(steps.divideCeil(runs));
  logMembers = alongRows ? logMembers.max(logLine)
                         : logMembers.min(length.like(kLogThreads) - logLine);
  Int members = length.like(1) << logMembers;
  runs = std::clamp<int64_t>(
      steps.divideCeil(members).getConstant().value_or(runs), 1, runs);
  tiles = steps.divideCeil(members * runs);
  memberBits = alongRows
                   ? members - 1
                   : (members - 1) << (length.like(kLogThreads) - logMembers);
  if (alongRows) {
    pitch = members.min(kWarpSize).cast(32) * runLength;
    input = permuteView(b, input, {0, 2, 1});
    output = permuteView(b, output, {0, 2, 1});
  }
}

/// A block waits for earlier tiles, so tiles go to blocks in the order in which
/// those start.
Int TiledScan::takeTicket(Int thread) const {
  Int offset(b, 0);
  emitIf(b, thread == 0, [&] {
    Value ticket = tile::AtomicIncrementOp::create(b, b.getI64Type(), words,
                                                   Int(b, 0, 64));
    tile::SharedPutOp::create(b, ticket, offset);
  });
  tile::SyncOp::create(b);
  Value ticket = tile::SharedGetOp::create(b, b.getI64Type(), offset);
  tile::SyncOp::create(b);
  return {b, ticket};
}

/// Each word has 32 bits of a total, and this flag. It thus needs no fence.
static constexpr int64_t kPublished = int64_t(1) << 32;

void TiledScan::publish(ValueRange totals, Int slot) const {
  Int index = slot * (width * wordsPerTotal);
  Type integer = b.getIntegerType(combiner.type.getIntOrFloatBitWidth());
  for (Value total : totals)
    for (int64_t part : llvm::seq(wordsPerTotal)) {
      Int bits = Int(b, emitBitcast(b, total, integer)).cast(64) >> (32 * part);
      index = index + 1;
      tile::AtomicPutOp::create(b, bits.cast(32).cast(64) | kPublished, words,
                                index);
    }
}

SmallVector<Value> TiledScan::await(Int slot) const {
  int64_t count = width * wordsPerTotal;
  auto isMissing = [&](ValueRange seen) {
    Int flag(b, kPublished, 64);
    for (Value word : seen)
      flag = flag & Int(b, word);
    return flag == 0;
  };
  SmallVector<Value> seen = emitWhile(
      b, SmallVector<Value>(count, Int(b, 0, 64)), isMissing, [&](ValueRange) {
        return llvm::map_to_vector(
            llvm::seq(count), [&](int64_t word) -> Value {
              return tile::AtomicGetOp::create(b, b.getI64Type(), words,
                                               slot * count + (word + 1));
            });
      });
  return llvm::map_to_vector(llvm::seq(width), [&](int64_t index) {
    Int bits(b, seen[index * wordsPerTotal]);
    if (wordsPerTotal == 2)
      bits = bits.cast(32).cast(64) | (Int(b, seen[2 * index + 1]) << 32);
    return emitBitcast(b, bits.cast(combiner.type.getIntOrFloatBitWidth()),
                       combiner.type);
  });
}

/// Returns the totals of all earlier tiles, given those of this one.
SmallVector<Value> TiledScan::lookBack(ArrayRef<Value> totals, Int tile,
                                       Int strip, Int member) const {
  SmallVector<Value> neutral(width, combiner.getNeutral(b));
  Int members = tile.like(1) << logMembers;
  // The state has the level's first slot, its number of nodes, this tile's
  // node, whether the tile ends that node, and the totals of the node and
  // before it.
  SmallVector<Value> state{tile.like(0), tiles, tile, Int(b, 1, /*bits=*/1)};
  llvm::append_range(state, totals);
  state.append(neutral);
  auto climb = [&](ValueRange now) {
    Int first(b, now[0]), count(b, now[1]), node(b, now[2]), isLast(b, now[3]);
    ValueRange own = now.slice(4, width), before = now.take_back(width);
    Int siblings = node & (members - 1);
    emitIf(b, isLast & (member == 0),
           [&] { publish(own, (first + node) * strips + strip); });
    SmallVector<Value> earlier = emitIfElse(
        b, member < siblings,
        [&] {
          return await((first + node - siblings + member) * strips + strip);
        },
        [&] { return neutral; });
    earlier = shuffleReduce(b, combiner, earlier, memberBits);
    SmallVector<Value> next{first + count, (count + members - 1) >> logMembers,
                            node >> logMembers,
                            isLast & (siblings == members - 1)};
    next.append(combine(earlier, own));
    next.append(combine(earlier, before));
    return next;
  };
  state = emitWhile(
      b, state, [&](ValueRange now) { return Int(b, now[1]) != 1; }, climb);
  return SmallVector<Value>(ArrayRef(state).take_back(width));
}

/// The index along the scan at which a thread's first run starts. Along rows,
/// the runs of a warp are adjacent, so that warps exchange only one total.
Int TiledScan::getIndex(const Share &share) const {
  Int member = (share.tile << logMembers) + share.member;
  if (!alongRows)
    return member * runs;
  Int lane = member & memberBits & (kWarpSize - 1);
  return ((member - lane) * runs + lane) * runLength;
}

Position TiledScan::locate(const Share &share, Int index) const {
  const Position &origin = share.origin;
  return alongRows ? Position{origin[0], origin[1], index}
                   : Position{origin[0], index, origin[1]};
}

/// Replaces the elements by their running totals from the start of the tile,
/// and returns the totals of the whole tile.
SmallVector<Value> TiledScan::scanWithinTile(MutableArrayRef<Run> values,
                                             Int thread) const {
  Value neutral = combiner.getNeutral(b);
  bool isExclusive = !op.getInitial().empty();
  SmallVector<Value> totals(width, neutral);
  auto scanThread = [&](MutableArrayRef<Run> part) {
    for (Run &run : part)
      for (auto [index, element] : llvm::enumerate(run)) {
        Value &total = totals[index % width], previous = total;
        element = convertFloat(b, element, combiner.type);
        total = total == neutral ? element : combine(total, element);
        element = isExclusive ? previous : total;
      }
  };
  auto scanThreads = [&](Int bits, Value start) -> SmallVector<Value> {
    SmallVector<Value> before = shuffleScan(
        b, [&](Value x, Value y) { return combine(x, y); }, start, totals,
        thread, bits);
    // LLVM would put off these sums until the stores, and keep all their terms
    // in registers meanwhile.
    return tile::ShuffleXorOp::create(b, ValueRange(before).getTypes(), before,
                                      0)
        .getResults();
  };
  if (!alongRows) {
    scanThread(values);
    addPrefixes(values, scanThreads(memberBits, neutral));
    return totals;
  }
  Value ofWarp = neutral;
  for (Run &run : values) {
    totals = {neutral};
    scanThread(run);
    addPrefixes(run, scanThreads(memberBits & (kWarpSize - 1), ofWarp));
    ofWarp = combine(ofWarp, totals[0]);
  }
  totals = {ofWarp};
  addPrefixes(values, scanThreads(memberBits & -kWarpSize, neutral));
  return totals;
}

void TiledScan::scanTile(const Share &share, Int thread, bool isWhole) const {
  // Distances of 32 bits from one index take the fewest registers.
  Int first = getIndex(share);
  Int left = (length.min(first + INT32_MAX) - first).cast(32);
  auto locateRun = [&](Int distance) {
    return locate(share, first + Int::fromSigned(b, distance));
  };
  // What is read past the end reaches only totals that are not stored.
  Int last = left - (isWhole ? runLength / width : 1);
  auto values = llvm::map_to_vector(llvm::seq(runs), [&](int64_t run) {
    return getRun(b, input,
                  locateRun({b, arith::MinSIOp::create(b, pitch * run, last)}),
                  runLength,
                  /*end=*/{}, isWhole);
  });
  issueTogether(b, values);

  SmallVector<Value> totals = scanWithinTile(values, thread);
  if (words)
    addPrefixes(values,
                lookBack(totals, share.tile, share.strip, share.member));
  for (Value initial : op.getInitial())
    addPrefixes(values,
                llvm::map_to_vector(
                    getRun(b, initial, share.origin, width), [&](Value each) {
                      return convertFloat(b, each, combiner.type);
                    }));
  for (int64_t run : llvm::seq(runs))
    emitIf(b, share.isInside & (pitch * run < left.maxSigned(left.like(0))),
           [&] {
             for (Value &element : values[run])
               element = convertFloat(b, element, getElementTypeOrSelf(output));
             putRun(b, values[run], output, locateRun(pitch * run));
           });
}

void TiledScan::emit() {
  Int one = length.like(1), members = one << logMembers;
  explain(op, "kernel",
          "scan over {0} along {1}, each thread taking {2} x {3} elements; "
          "tiles for each scan: {4}",
          describeSize(length), alongRows ? "rows" : "columns", runs, runLength,
          describeSize(tiles));
  SmallVector<Value> written{output};
  if (tiles.getConstant() != 1) {
    // The levels above the first have fewer nodes than it.
    Int slots = (members < tiles).select(tiles * 2, tiles) * strips;
    Int count =
        (tiles == 1).select(one.like(0), slots * (width * wordsPerTotal) + 1);
    words = memref::AllocOp::create(b, count.toMixedIndex(), b.getI64Type());
    buildZeros(b, words);
    written.insert(written.begin(), words);
  }

  Int logStrips = one.like(kLogThreads) - logMembers;
  Int blocksPerTile = strips.divideCeil(one << logStrips);
  Grid grid(b, {{1, inner.divideCeil(width), width}, {0, getSize(b, input, 0)}},
            64);
  Grid blocks(b, {{0, blocksPerTile}, {1, tiles}}, 32);
  auto findShare = [&](Int ticket, Int thread) -> Share {
    Position at = blocks.locate(ticket.cast(32), Position(2, one.like(0)));
    Int member = alongRows ? thread & memberBits : thread >> logStrips;
    Int number =
        (at[0] << logStrips) +
        (alongRows ? thread >> logMembers : thread - (member << logStrips));
    Int strip = number.min(strips - 1);
    return {at[1], strip, member, number < strips,
            grid.locate(strip, Position(2, one.like(0)))};
  };
  Int threads = blocks.getCount() * kThreads;
  emitByAlignment(b, op, threads, input, runLength, [&](bool isWhole) {
    Launch spec{alongRows ? "scan_rows" : "scan_columns", written, threads,
                getShuffleBytes(combiner, width)};
    // A misaligned run takes registers for two vectors.
    int64_t registers =
        runs * runLength * wordsPerTotal * (isWhole ? 2 : 3) / 2;
    spec.blocksPerSM = std::min<int64_t>(
        4, kRegistersPerSM / (kThreads * (registers + kOtherRegisters)));
    launch(b, op, spec, [&](Int block, Int thread) {
      Int ticket(
          b, emitIfElse(
                 b, tiles == 1, [&] { return SmallVector<Value>{block}; },
                 [&] { return SmallVector<Value>{takeTicket(thread)}; })[0]);
      scanTile(findShare(ticket, thread), thread, isWhole);
    });
  });
}

LogicalResult simt::emitKernels(ImplicitLocOpBuilder &b, ScanOp op) {
  Value first = op.getInputs()[0];
  for (Value array : op.getOperands())
    if (failed(getRank(array) == 3 ? requireSizes(b, array, first, {0, 1, 2})
                                   : requireSizes(b, array, first, {0, 2})))
      return failure();
  Block &body = *op.getBody();
  std::optional<Combiner> combiner =
      matchCombiner(body.getArgument(0), body.back().getOperand(0));
  bool isAssociative = body.getNumArguments() == 2 && combiner &&
                       combiner->term == body.getArgument(1) &&
                       body.getOps<host::RequireOp>().empty();
  emitIf(b, hasElements(b, first), [&] {
    isAssociative ? TiledScan(b, op, *combiner).emit() : emitInOrder(b, op);
  });
  return success();
}

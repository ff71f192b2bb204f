//===- Classify.cpp - The tiles that a mask leaves visible ----------------===//

#include "Kernels/Attention/Emit/Classify.h"
#include "Builder/Views.h"
#include "Codegen/BlockScan.h"
#include "Codegen/Kernel.h"
#include "Kernels/Attention/Emit/ScoreInputs.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::attention;
using namespace mlir::tensorcore::tile;

/// A block's summary has a bit for each query that has a solid key in it. The
/// bits above say that some key is not hidden by minus infinity, that some key
/// is not faint either, and that the mask changes some score.
static constexpr int64_t kSolidRows = (1 << kMaskBlock) - 1,
                         kVisible = 1 << kMaskBlock, kStrong = kVisible << 1,
                         kChanged = kStrong << 1;

namespace {
/// The kernel in which each thread summarizes one block.
class Summarizer {
public:
  explicit Summarizer(const Geometry &geometry)
      : b(geometry.b), problem(geometry.problem), mask(*problem.mask) {
    // The sizes come from the mask where it has them, as ops that share it then
    // have equal launches.
    SharedSizes loops = problem.getLoops();
    for (auto [loop, size] :
         llvm::enumerate(std::array{geometry.batch, Int(b, problem.heads),
                                    geometry.queries, geometry.keys}))
      sizes.push_back(!mask.follows(Attention::Loop(loop)) &&
                              loop != Attention::Key
                          ? Int(b, 1)
                      : size.getConstant() || loops[loop].empty()
                          ? size
                          : getLoopSize(b, loops[loop].back()).cast(32));
  }

  Value launch() const {
    constexpr int64_t kWarps = 4;
    const Chip &chip = *problem.target.chip;
    SmallVector<Int> shape{sizes[0], sizes[1] / getHeads(),
                           sizes[2].divideCeil(kMaskBlock),
                           sizes[3].divideCeil(kMaskBlock)};
    Value summaries = allocateWorkspace(b, shape, b.getI32Type());
    Int count(b, 1, 64);
    for (Int size : shape)
      count = count * size.cast(64);
    KernelSpec spec{"attention_mask", chip, {summaries}};
    spec.reusable = true;
    emitForEachIndex(b, spec, kWarps, count, [&](Int index) {
      SmallVector<Int> at = shape;
      for (Int &each : llvm::reverse(at)) {
        Int size = each.cast(64);
        each = (index % size).cast(32);
        index = index / size;
      }
      storeElements(b, Value(summarizeHeads(at)), summaries, at);
    });
    return summaries;
  }

private:
  /// The heads of one tile that may differ in their mask.
  int64_t getHeads() const {
    return problem.listsEachHead() ? problem.packedHeads : 1;
  }

  /// A query counts as solid only if it is so in all the heads.
  Int summarizeHeads(ArrayRef<Int> block) const {
    auto add = [&](Int head, ValueRange all) -> SmallVector<Value> {
      Int own = summarize({block[0], block[1] * getHeads() + head,
                           block[2] * kMaskBlock, block[3] * kMaskBlock});
      return {Int(b, all[0]) | (own ^ kSolidRows)};
    };
    Int zero(b, 0);
    return Int(b, emitLoop(b, zero, zero.like(getHeads()), 1, Value(zero),
                           add)[0]) ^
           kSolidRows;
  }

  /// Whether all that varies along the keys is one array of bools. Those are
  /// then tested four at a time.
  bool readsWords() const {
    return !mask.readsKeyIndex && mask.inputs.size() == 1 &&
           mask.follows(Attention::Key) &&
           getElementTypeOrSelf(views[mask.inputs[0]].first).isInteger(1);
  }

  /// Gives the greatest and the least of the bools in `words`, which stand for
  /// all of them.
  SmallVector<Value> findExtremes(ValueRange words) const {
    Int ones(b, 0), zeros = ones;
    for (Value each : words) {
      Int word(b, each);
      ones = ones | word;
      zeros = zeros | ((word - 0x01010101) & (word ^ -1));
    }
    return {ones != 0, (zeros & 0x80808080) == 0};
  }

  Int summarize(ArrayRef<Int> at) const {
    if (readsWords() && mask.follows(Attention::Query))
      return summarizeRows(at, Int(b, 0), kMaskBlock);
    Int first = summarizeRows(at, Int(b, 0), 1);
    if (!mask.follows(Attention::Query))
      return first | ((first & 1) * kSolidRows);
    // Most of a bias goes unread, as its first row shows that it is needed.
    constexpr int64_t kRowsAtOnce = 5;
    static_assert((kMaskBlock - 1) % kRowsAtOnce == 0);
    auto add = [&](Int row, ValueRange all) -> SmallVector<Value> {
      return {Int(b, all[0]) | summarizeRows(at, row, kRowsAtOnce)};
    };
    Int isBias = (first & kBiased) != 0;
    Int rows = isBias.select(Int(b, 1), Int(b, kMaskBlock));
    return {b, emitLoop(b, Int(b, 1), rows, kRowsAtOnce, Value(first), add)[0]};
  }

  /// A row or a key past the end repeats the last.
  Int summarizeRows(ArrayRef<Int> block, Int firstRow, int64_t count) const {
    SmallVector<SmallVector<Int>> rows;
    for (int64_t row : llvm::seq(count))
      rows.push_back({block[0], block[1],
                      (block[2] + firstRow + row).min(sizes[2] - 1), block[3]});
    // Consecutive `get`s are in flight together.
    SmallVector<std::pair<size_t, SmallVector<Value>>> reads;
    for (ArrayRef<Int> at : rows)
      for (size_t number : mask.inputs)
        reads.emplace_back(number, locateInput(b, views[number], at));
    SmallVector<SmallVector<Value>> runs;
    for (auto &[number, indices] : reads) {
      auto [array, map] = views[number];
      SmallVector<Type> types(map.isFunctionOfDim(Attention::Key) ? kMaskBlock
                                                                  : 1,
                              getElementTypeOrSelf(array));
      if (readsWords())
        types.assign(kMaskBlock / 4, b.getI32Type());
      runs.push_back(GetOp::create(b, types, array, indices).getElements());
    }
    for (SmallVector<Value> &run : runs)
      run = readsWords() ? findExtremes(run) : run;
    Int summary(b, 0);
    for (auto [row, at] : llvm::enumerate(rows))
      summary =
          summary | summarizeRow(at, firstRow + int64_t(row),
                                 ArrayRef(runs).slice(row * mask.inputs.size(),
                                                      mask.inputs.size()));
    return summary;
  }

  Int summarizeRow(ArrayRef<Int> first, Int row,
                   ArrayRef<SmallVector<Value>> runs) const {
    std::optional<Mask::Effect> all;
    for (size_t key : llvm::seq<size_t>(readsWords() ? 2 : kMaskBlock)) {
      SmallVector<Int> at(first);
      at.back() = (at.back() + int64_t(key)).min(sizes[3] - 1);
      Mask::Effect own = mask.evaluate(b, toIndices(at), [&](size_t number) {
        ValueRange run =
            runs[llvm::find(mask.inputs, number) - mask.inputs.begin()];
        return run[key % run.size()];
      });
      all = all ? Mask::Effect{all->level.max(own.level),
                               all->isPlain & own.isPlain}
                : own;
    }
    Real top = all->level;
    Int isStrong = (top <= Attention::kFaintScore) == 0;
    return (top > Attention::kSolidScore).cast(32) << row |
           (top != -HUGE_VAL).cast(32) * kVisible |
           isStrong.cast(32) * kStrong |
           (all->isPlain == 0).cast(32) * kChanged |
           ((top > Attention::kSolidScore) & (top != 0)).cast(32) * kBiased;
  }

  /// This bit says that some key has a moderate term, other than zero.
  static constexpr int64_t kBiased = kChanged << 1;

  ImplicitLocOpBuilder &b;
  const Problem &problem;
  const Mask &mask;
  SmallVector<Int> sizes;
  /// The score inputs, with the keys in their last dimension.
  SmallVector<ElementInput> views =
      llvm::map_to_vector(problem.scoreInputs, [&](ElementInput input) {
        return orderInput(b, input);
      });
};

/// The kernel in which each block lists the visible tiles of one row of tiles.
class Lister {
public:
  Lister(const Geometry &geometry, Value summaries, Value lists,
         int64_t threads, ArrayRef<Int> list, ArrayRef<Int> blocks)
      : geometry(geometry), b(geometry.b), problem(geometry.problem),
        tile(geometry.tile), summaries(summaries), lists(lists),
        threads(threads), list(list), blocks(blocks), zero(b, 0),
        thread(b, ThreadIdOp::create(b)),
        range(geometry.findRange(geometry.findSequence(list[0]),
                                 list[2] * tile.row)),
        kTiles(geometry.countKTiles(range.visible)) {}

  void run() const {
    Int kept =
        problem.mask->mayBeFaint
            ? areAllSolid().select(zero.like(kStrong), zero.like(kVisible))
            : zero.like(kVisible);
    auto add = [&](Int first, ValueRange listed) -> SmallVector<Value> {
      Int kTile = findKTile(first), summary = zero;
      for (Int row : readRows(kTile))
        summary = summary | row;
      Int isKept = (first + thread < kTiles) & ((summary & kept) != 0);
      BlockSums sums = scanBlock(b, threads, isKept.cast(32));
      emitIf(b, isKept, [&] {
        write(Int(b, listed[0]) + sums.before + 1,
              kTile * 2 + ((summary & kChanged) != 0).cast(32));
      });
      return {Int(b, listed[0]) + sums.total};
    };
    Int count(b, emitLoop(b, zero, kTiles, threads, Value(zero), add)[0]);
    emitIf(b, thread == 0, [&] { write(zero, count); });
  }

private:
  /// The thread's k-tile. Threads past the end repeat the last.
  Int findKTile(Int first) const {
    return geometry.findEndKTile(range.visible) - 1 -
           (first + thread).min(kTiles - 1);
  }

  void write(Int index, Value entry) const {
    storeElements(b, entry, lists, {list[0], list[1], list[2], index});
  }

  /// The rows of blocks that the tile's queries lie in.
  int64_t countRows() const {
    if (!problem.mask->follows(Attention::Query))
      return 1;
    return llvm::divideCeilSigned(
        problem.packedHeads > 1 ? problem.sizes.max.m : tile.row, kMaskBlock);
  }

  /// The union of the summaries in each row of blocks of a tile.
  SmallVector<Int> readRows(Int kTile) const {
    int64_t across = tile.column / kMaskBlock;
    SmallVector<SmallVector<Value>> indices;
    for (int64_t row : llvm::seq(countRows()))
      indices.push_back(
          widenIndices({list[0].min(blocks[0] - 1), list[1],
                        (range.first / kMaskBlock + row).min(blocks[2] - 1),
                        kTile * across}));
    auto runs = llvm::map_to_vector(indices, [&](ValueRange at) {
      return GetOp::create(b, SmallVector<Type>(across, b.getI32Type()),
                           summaries, at);
    });
    return llvm::map_to_vector(runs, [&](GetOp run) {
      Int all = zero;
      for (Value summary : run.getElements())
        all = all | Int(b, summary);
      return all;
    });
  }

  /// Whether every query has a solid key among those that all of them see. Only
  /// then is the weight of a faint key zero.
  Int areAllSolid() const {
    auto add = [&](Int first, ValueRange earlier) {
      Int kTile = findKTile(first), start = kTile * tile.column;
      Int isCommon =
          (range.common.begin <= start) &
          ((start + tile.column).min(geometry.keys) <= range.common.end);
      SmallVector<Value> rows;
      for (auto [own, other] : llvm::zip_equal(readRows(kTile), earlier))
        rows.push_back(isCommon.select(own, zero) | Int(b, other));
      return rows;
    };
    Int solid = zero.like(kSolidRows);
    for (Value row : emitLoop(b, zero, kTiles, threads,
                              SmallVector<Value>(countRows(), zero), add))
      solid = solid & reduceBlock(b, threads, {b, row},
                                  [](Int x, Int y) { return x | y; });
    return solid == kSolidRows;
  }

  const Geometry &geometry;
  ImplicitLocOpBuilder &b;
  const Problem &problem;
  Coord tile;
  Value summaries, lists;
  int64_t threads;
  /// The list's batch, head and row of tiles, and the shape of `summaries`.
  ArrayRef<Int> list, blocks;
  Int zero, thread;
  QueryRange range;
  Int kTiles;
};
} // namespace

TileLists::TileLists(const Geometry &geometry) : geometry(geometry) {
  ImplicitLocOpBuilder &b = geometry.b;
  const Problem &p = geometry.problem;
  Coord tile = geometry.tile;
  Value summaries = Summarizer(geometry).launch();
  auto blocks = llvm::map_to_vector(llvm::seq(4), [&](int dim) {
    return getSize(b, summaries, dim).cast(32);
  });

  SmallVector<Int> shape{
      p.listsEachBatch() ? geometry.batch : Int(b, 1), blocks[1],
      (geometry.queries * p.packedHeads).divideCeil(tile.row),
      geometry.keys.divideCeil(tile.column) + 1};
  lists = allocateWorkspace(b, shape, b.getI32Type());
  int64_t threads = std::clamp<int64_t>(
      llvm::bit_ceil(uint64_t(p.sizes.max.n / tile.column)), kWarpSize, 256);
  KernelSpec spec{"attention_tiles", *p.target.chip, {lists}};
  spec.reusable = true;
  spec.setThreads(threads / kWarpSize,
                  (shape[0] * shape[1] * shape[2]).cast(64) * threads,
                  getBlockScanBytes(threads));
  emitKernel(b, spec, [&] {
    awaitPriorKernel(b, *p.target.chip);
    Int block(b, BlockIdOp::create(b).getId()), matrix = block / shape[2];
    Lister(geometry, summaries, lists, threads,
           {matrix / shape[1], matrix % shape[1], block % shape[2]}, blocks)
        .run();
  });
}

Int TileLists::read(const RowTile &at, Int index) const {
  const Problem &p = geometry.problem;
  Int zero = index.like(0);
  return loadInt(geometry.b, lists,
                 {p.listsEachBatch() ? at.batch : zero,
                  p.listsEachHead() ? at.head : zero,
                  at.row / geometry.tile.row, index});
}

Int TileLists::count(const RowTile &at) const {
  return read(at, at.row.like(0));
}

KTile TileLists::get(const RowTile &at, Int index) const {
  Int entry = read(at, index + 1);
  return {entry / 2 * geometry.tile.column, (entry & 1) != 0};
}

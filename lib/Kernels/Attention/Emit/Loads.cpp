//===- Loads.cpp - From an attention's arrays to shared memory ------------===//

#include "Kernels/Attention/Emit/Loads.h"
#include "Analysis/Alignment.h"
#include "Builder/Linalg.h"
#include "Builder/Views.h"
#include "Codegen/Kernel.h"
#include "Codegen/Repack.h"
#include "Dialect/Host/IR/Host.h"
#include "Dialect/TensorCore/IR/Explain.h"
#include "Kernels/Attention/Emit/ScoreInputs.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::attention;

/// The first `channels` of `array`, with the sizes static that another
/// operand's type tells.
static Value settleHeads(ImplicitLocOpBuilder &b, Value array, int64_t heads,
                         int64_t channels) {
  if (OperandDim{array, 3}.getSize() > channels)
    array =
        sliceAlong(b, array, 3, b.getIndexAttr(0), b.getIndexAttr(channels));
  auto type = cast<MemRefType>(array.getType());
  return b.createOrFold<memref::CastOp>(
      MemRefType(MemRefType::Builder(type).setShape(
          {type.getDimSize(0), heads, type.getDimSize(2), channels})),
      array);
}

/// The view whose rows are those of `Geometry`, for TMA. It is a copy unless
/// they are evenly spaced.
Value Loads::packHeads(Value query) const {
  int64_t heads = problem.packedHeads;
  Value split = splitView(b, query, 1, problem.keyHeads);
  if (problem.op.getQueryOffsets())
    split = permuteView(b, split, {0, 1, 3, 2, 4});
  Int queries = getSize(b, query, 2), headStride = getStride(b, query, 1),
      queryStride = getStride(b, query, 2), rowStride = queryStride;
  Int isEven = headStride == queries * queryStride;
  if (problem.op.getQueryOffsets() || queries.getConstant() == 1) {
    rowStride = headStride;
    isEven = (queries == 1) | (queryStride == headStride * heads);
  } else if (cast<MemRefType>(query.getType()).getLayout().isIdentity()) {
    isEven = isEven.like(1);
  }
  SmallVector<Int> sizes{getSize(b, query, 0), queries.like(problem.keyHeads),
                         queries * heads, queries.like(problem.headSize)};
  if (isEven.getConstant() == 1)
    return restride(b, query, sizes,
                    {getStride(b, query, 0), headStride * heads, rowStride,
                     getStride(b, query, 3)});
  Value copy = allocateLike(b, query, getSizes(b, split), problem.element);
  setTopic(linalg::CopyOp::create(b, split, copy), "repack");
  return reshape(b, copy, {{0}, {1}, {2, 3}, {4}});
}

FailureOr<Loads> Loads::prepare(const Config &c, const Geometry &geometry) {
  Loads loads(c, geometry);
  const Problem &p = geometry.problem;
  ImplicitLocOpBuilder &b = geometry.b;
  bool byTMA = c.load == CopyKind::TMA;
  Value query = p.op.getQuery();
  loads.views = {byTMA && p.packedHeads > 1 ? loads.packHeads(query) : query,
                 settleHeads(b, p.op.getKey(), p.keyHeads, p.headSize)};
  if (!c.sharesKeys)
    loads.views.push_back(
        settleHeads(b, p.op.getValue(), p.keyHeads, p.valueSize));

  for (auto [input, view] : llvm::enumerate(loads.views)) {
    if (c.repack != Repack::None)
      view = ensureAligned(b, view);
    else if (failed(emitRequire(
                 b, hasAlignedRows(b, view),
                 "the rows of query, key and value must be contiguous and "
                 "16-byte aligned, as none may be repacked")))
      return failure();
    if (input == Q) {
      loads.loaders.emplace_back(b, c.streams[Q], c.load, view, p.element);
      continue;
    }
    loads.loaders.emplace_back(
        b, c.streams[input], c.load,
        byTMA && loads.clipsKeys()
            ? loads.aliases.emplace_back(
                  loads.clipped.emplace_back(b, view, c.getBandKeys()).view)
            : view,
        p.stored, c.getClusterSize(), ValueRange(),
        c.tile.column / c.getBandKeys());
  }
  if (c.sharesKeys) {
    loads.views.push_back(Value(loads.views[K]));
    loads.loaders.push_back(OperandLoader(loads.loaders[K]));
  }

  for (const Stream &stream : llvm::drop_begin(c.streams, Staged))
    loads.loaders.push_back(makeInputLoader(
        b, stream, c.load, p.scoreInputs[stream.index], loads.aliases));
  return loads;
}

/// A synchronous copy goes in parts, each of which waits in few registers.
void Loads::copy(const OperandLoader &loader, Value buffer,
                 TileAddress address) const {
  if (config.load == CopyKind::TMA)
    return loader.load(buffer, address);
  constexpr int64_t kBytesAtOnce = 4 * kVectorBytes;
  SharedTile shape = loader.bufferType.getTile();
  int64_t perPart = kBytesAtOnce * kWarpSize * config.getTileWarps();
  bool waits = config.load == CopyKind::Plain;
  int64_t parts = waits ? llvm::divideCeilSigned(shape.getBytes(), perPart) : 1;
  address.columnsInside =
      cast<MemRefType>(loader.sources[0].getType()).getShape().back() ==
      shape.shape.column;
  for (int64_t part : llvm::seq(parts)) {
    loader.load(buffer, address, part, parts);
    if (waits)
      tile::CopyCommitOp::create(b, /*asynchronous=*/false);
  }
}

static SmallVector<Value> append(ArrayRef<Int> indices, Int column) {
  SmallVector<Value> all(indices.begin(), indices.end());
  all.push_back(column);
  return all;
}

SmallVector<Int> Loads::locateQuery(const QueryTile &tile, Int row) const {
  SmallVector<Int> at =
      geometry.locateQuery(tile.sequence, tile.getHead(), row);
  if (config.load != CopyKind::TMA)
    return at;
  return {at[0], tile.getHead(),
          tile.sequence.queries.first * problem.packedHeads + row};
}

void Loads::loadQueries(Value buffer, const QueryTile &tile) const {
  Int zero(b, 0);
  if (config.load == CopyKind::TMA || problem.packedHeads == 1)
    return copy(loaders[Q], buffer,
                {append(locateQuery(tile, tile.origin.row), zero)});
  Int rows = geometry.countRows(tile.sequence);
  auto locate = [&](BasicCoord<Int> at) {
    SmallVector<Int> found = locateQuery(tile, at.row);
    found[1] = (at.row < rows).select(found[1], zero.like(-1));
    return append(found, at.column);
  };
  copy(loaders[Q], buffer, {{tile.origin.row, zero}, locate});
}

void Loads::loadKeys(Input input, Value buffer, const QueryTile &tile,
                     Int firstKey) const {
  const OperandLoader &loader = loaders[input];
  Int zero(b, 0), begin = tile.range.visible.begin,
                  end = tile.sequence.keys.length;
  auto locate = [&](Int key) {
    return geometry.locateKey(tile.sequence, tile.keyHead, key);
  };
  if (config.load != CopyKind::TMA) {
    auto gather = [&](BasicCoord<Int> at) {
      SmallVector<Int> found = locate(at.row);
      found[0] =
          ((begin <= at.row) & (at.row < end)).select(found[0], zero.like(-1));
      return append(found, at.column);
    };
    Int isWhole = problem.pageSize ? Int(b, 0, /*bits=*/1)
                                   : firstKey + config.tile.column <= end;
    return emitIf(
        b, isWhole,
        [&] {
          copy(loader, buffer,
               {append(locate(firstKey), zero), {}, /*rowsInside=*/true});
        },
        [&] { copy(loader, buffer, {{firstKey, zero}, gather}); });
  }
  if (!clipsKeys())
    return loader.load(buffer, {append(locate(firstKey), zero)});

  // All pages are looked up first, so that those loads are in flight together.
  int64_t keys = config.getBandKeys(), bands = config.tile.column / keys;
  auto places = llvm::map_to_vector(llvm::seq(bands), [&](int64_t band) {
    return locate(firstKey + band * keys);
  });
  for (auto [band, at] : llvm::enumerate(places)) {
    Int first = firstKey + int64_t(band) * keys;
    Int count = Attention::clampLength(end - first, zero.like(keys));
    if (problem.window < kMaxSide)
      count = (begin < first + keys).select(count, zero);
    if (problem.pageSize)
      count = (at[0] < geometry.pages).select(count, zero);
    loader.load(buffer,
                {clipped[config.sharesKeys ? 0 : input - K].locate(at, count)},
                int64_t(band), bands);
  }
}

void Loads::loadInputs(ValueRange buffers, const QueryTile &tile,
                       Int firstKey) const {
  for (auto [stream, loader, buffer] :
       llvm::zip_equal(llvm::drop_begin(config.streams, Staged),
                       getLoaders(Staged), buffers))
    copy(loader, buffer,
         {locateInputTile(problem.scoreInputs[stream.index],
                          {tile.sequence.batch, tile.getHead(), tile.origin.row,
                           firstKey})});
}

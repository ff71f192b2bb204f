//===- Tma.cpp - Copies through tensor maps -------------------------------===//

#include "Dialect/Tile/IR/Tile.h"
#include "Simulator/Decoder.h"
#include "Simulator/Numerics.h"
#include "Simulator/TensorMap.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::sim;
using runtime::TensorMapSpec;

static constexpr uint32_t kTmaAlignment = 128;

namespace {
/// The box of a tensor that one TMA instruction copies.
struct Box {
  /// Calls `visit` for each chunk, with its offset in shared memory and the
  /// bytes of it that lie inside the tensor.
  void forEachChunk(
      Thread &thread, Access access, uint32_t offset,
      function_ref<void(uint32_t, MutableArrayRef<std::byte>)> visit) const;

  using Point = std::array<int64_t, TensorMapSpec::kMaxRank>;

  /// Advances `row` to the start of the next row.
  void advance(Point &row) const;

  TensorMapSpec map;
  Point origin;
  /// The offsets that im2col adds to each pixel that it visits.
  Point offsets;
};

class BoxOperands {
public:
  BoxOperands(Decoder &decoder, Value map, ValueRange coordinates,
              ValueRange im2colOffsets = {})
      : map(decoder.read<const void *>(map)),
        coordinates(decoder.pass(coordinates)),
        rank(static_cast<int>(coordinates.size())) {
    for (Value offset : im2colOffsets)
      offsets.push_back(decoder.read<uint16_t>(offset));
  }

  Box operator()(Thread &thread) const;

private:
  Operand<const void *> map;
  uint32_t coordinates;
  int rank;
  SmallVector<Operand<uint16_t>, 3> offsets;
};
} // namespace

Box BoxOperands::operator()(Thread &thread) const {
  const void *bytes = map(thread);
  if (!llvm::is_contained(thread.block->cluster.launch.tensorMaps, bytes))
    thread.accessGlobal(Access::Read, reinterpret_cast<uint64_t>(bytes),
                        sizeof(runtime::TensorMap),
                        alignof(runtime::TensorMap));
  std::optional<TensorMapSpec> spec = unpackTensorMap(bytes);
  if (!spec)
    thread.fault("the tensor map was not encoded by a simulator");
  if (spec->rank != rank)
    thread.fault("{0} coordinates for a tensor map of rank {1}", rank,
                 spec->rank);
  if (spec->swizzle != kChunkBytes &&
      static_cast<int>(spec->box[0]) * spec->elementBytes != spec->swizzle)
    thread.fault("a box that is narrower than its swizzle is not modeled");

  if (spec->im2col == offsets.empty())
    thread.fault("the tensor map was encoded for another mode");

  Box box{*spec, {}, {}};
  for (int dim = 0; dim < rank; ++dim)
    box.origin[dim] = static_cast<int32_t>(thread.getWord(coordinates, dim));
  if (box.origin[0] * spec->elementBytes % kChunkBytes)
    thread.fault("misaligned box: element {0} of a row is not at a multiple of "
                 "16 bytes",
                 box.origin[0]);
  for (auto [axis, getOffset] : llvm::enumerate(offsets)) {
    size_t dim = axis + 1;
    runtime::PixelWalk walk = spec->walks[axis];
    if (box.origin[dim] < walk.lower ||
        box.origin[dim] >= static_cast<int64_t>(spec->sizes[dim]) + walk.upper)
      thread.fault("pixel {0} of dimension {1} lies outside the corners",
                   box.origin[dim], dim);
    box.offsets[dim] = getOffset(thread);
    if (box.offsets[dim] >= (rank == 3 ? 65536 : rank == 4 ? 256 : 32))
      thread.fault("im2col offset {0} is too large for rank {1}",
                   box.offsets[dim], rank);
  }
  return box;
}

void Box::advance(Point &row) const {
  for (int dim = 1; dim < map.rank - 1; ++dim) {
    int64_t first = origin[dim], end = first + map.box[dim], step = 1;
    if (map.im2col) {
      runtime::PixelWalk walk = map.walks[dim - 1];
      first = walk.lower;
      end = static_cast<int64_t>(map.sizes[dim]) + walk.upper;
      step = walk.stride;
    }
    row[dim] += step;
    if (row[dim] < end)
      return;
    row[dim] = first;
  }
  ++row[map.rank - 1];
}

void Box::forEachChunk(
    Thread &thread, Access access, uint32_t offset,
    function_ref<void(uint32_t, MutableArrayRef<std::byte>)> visit) const {
  int64_t rows = 1;
  for (int dim = 1; dim < map.rank; ++dim)
    rows *= map.box[dim];
  // Along a row, the box covers bytes [begin, end), and [first, last) of them
  // lie inside the tensor.
  int64_t begin = origin[0] * map.elementBytes;
  int64_t end = begin + int64_t{map.box[0]} * map.elementBytes;
  int64_t first = std::max<int64_t>(begin, 0);
  int64_t last =
      std::min(end, static_cast<int64_t>(map.sizes[0]) * map.elementBytes);

  for (Point row = origin; rows > 0; --rows, advance(row)) {
    uint64_t address = reinterpret_cast<uint64_t>(map.base) + first;
    bool isInside = first < last;
    for (int dim = 1; dim < map.rank; ++dim) {
      auto index = static_cast<uint64_t>(row[dim] + offsets[dim]);
      isInside &= index < map.sizes[dim];
      address += index * map.strides[dim - 1];
    }
    std::byte *data =
        isInside ? thread.accessGlobal(access, address, last - first, 1)
                 : nullptr;
    for (int64_t at = begin; at < end; at += kChunkBytes) {
      MutableArrayRef<std::byte> part;
      if (isInside && at >= first && at < last)
        part = {data + (at - first), std::min<size_t>(kChunkBytes, last - at)};
      visit(swizzleOffset(offset, map.swizzle), part);
      offset += kChunkBytes;
    }
  }
}

static void loadBox(Thread &thread, const Box &box, ThreadBlock &block,
                    uint32_t offset, uint32_t barrier) {
  BulkLoad &load = block.cluster.prepareLoad(block.getMBarrier(thread, barrier),
                                             Proxy::Async);
  box.forEachChunk(
      thread, Access::Read, offset, [&](uint32_t at, ArrayRef<std::byte> part) {
        Span span{at, kChunkBytes};
        std::byte *to = block.shared.beginAsyncCopy(thread, block, span);
        std::memset(to, 0, kChunkBytes);
        llvm::copy(part, to);
        if (box.map.roundsToTF32)
          roundWordsToTF32(to, kChunkBytes / sizeof(float));
        load.spans.push_back(span);
      });
  block.loadingChunks += load.spans.size();
  block.lastLoad = thread.instruction;
  block.cluster.issueLoad();
}

static Behavior decodeTmaLoad(NVVM::CpAsyncBulkTensorGlobalToSharedClusterOp op,
                              Decoder &decoder) {
  NVVM::TMALoadMode mode = op.getIm2colOffsets().empty()
                               ? NVVM::TMALoadMode::TILE
                               : NVVM::TMALoadMode::IM2COL;
  if (op.getMode() != mode || op.getGroup())
    return decoder.refuse("only the tile and im2col modes are modeled");
  BoxOperands getBox(decoder, op.getTmaDescriptor(), op.getCoordinates(),
                     op.getIm2colOffsets());
  auto destination = decoder.readAddress(op.getDstMem());
  auto barrier = decoder.readAddress(op.getMbar());
  auto mask = decoder.read<uint16_t>(op.getMulticastMask());
  bool isMulticast = op.getMulticastMask() != nullptr;
  return decoder.guard(op.getPredicate(), [=](Thread &thread) {
    Box box = getBox(thread);
    uint32_t offset = getOwnerOffset(destination(thread));
    uint32_t signal = getOwnerOffset(barrier(thread));
    thread.checkSharedAlignment(offset, kTmaAlignment);
    if (!isMulticast) {
      ThreadBlock &owner = thread.getOwner(destination(thread));
      if (&owner != &thread.getOwner(barrier(thread)))
        thread.fault("the mbarrier is not in the destination's block");
      loadBox(thread, box, owner, offset, signal);
      return;
    }
    // Every block in the mask gets the data and the signal at the same offsets.
    for (unsigned rank = 0; mask(thread) >> rank; ++rank)
      if (mask(thread) >> rank & 1)
        loadBox(thread, box, thread.getPeer(rank), offset, signal);
  });
}

static Behavior decodeTmaStore(NVVM::CpAsyncBulkTensorSharedCTAToGlobalOp op,
                               Decoder &decoder) {
  if (op.getMode() != NVVM::TMAStoreMode::TILE)
    return decoder.refuse("only the tile mode is modeled");
  BoxOperands getBox(decoder, op.getTmaDescriptor(), op.getCoordinates());
  auto source = decoder.readAddress(op.getSrcMem());
  return decoder.guard(op.getPredicate(), [=](Thread &thread) {
    Box box = getBox(thread);
    if (*llvm::min_element(box.origin) < 0)
      thread.fault("a store may not start at a negative coordinate");
    box.forEachChunk(thread, Access::Write,
                     thread.getSharedOffset(source(thread), kTmaAlignment),
                     [&](uint32_t at, MutableArrayRef<std::byte> part) {
                       if (part.empty())
                         return;
                       Span span{at, static_cast<uint32_t>(part.size())};
                       thread.writeGlobal(
                           part.data(),
                           thread.block->shared.beginAsyncRead(thread, span),
                           part.size());
                       thread.bulkStores.add(thread.instruction, span);
                     });
  });
}

static Behavior decodeBulkStore(tile::BulkStoreOp op, Decoder &decoder) {
  if (op.getBytes() % kChunkBytes)
    return decoder.refuse("the size must be a multiple of 16 bytes");
  auto source = decoder.readAddress(op.getSource());
  auto destination = decoder.readAddress(op.getDestination());
  return [=, bytes = op.getBytes(), adds = op.getAdd()](Thread &thread) {
    uint32_t offset = thread.getSharedOffset(source(thread), kChunkBytes);
    std::byte *to = thread.accessGlobal(Access::Write, destination(thread),
                                        bytes, kChunkBytes);
    // A sum has the same bits on every run only if it sees the earlier terms.
    if (adds)
      thread.accessGlobal(Access::Read, destination(thread), bytes, 1);
    for (uint32_t at = 0; at < bytes; at += kChunkBytes) {
      Span span{offset + at, kChunkBytes};
      std::array<float, kChunkBytes / sizeof(float)> terms, sums;
      std::memcpy(terms.data(),
                  thread.block->shared.beginAsyncRead(thread, span),
                  kChunkBytes);
      std::memcpy(sums.data(), to + at, kChunkBytes);
      for (auto [sum, term] : llvm::zip_equal(sums, terms))
        sum = adds ? sum + term : term;
      thread.writeGlobal(to + at, reinterpret_cast<std::byte *>(sums.data()),
                         kChunkBytes);
      thread.bulkStores.add(thread.instruction, span);
    }
  };
}

/// Global memory is written at once, so `read` makes no difference.
static Behavior decodeBulkWait(NVVM::CpAsyncBulkWaitGroupOp op,
                               Decoder &decoder) {
  return [pending = op.getGroup()](Thread &thread) {
    thread.bulkStores.wait(
        pending, [&](Span span) { thread.block->shared.endAsyncRead(span); });
  };
}

void sim::addTmaInstructions(InstructionSet &set) {
  set.add(90, decodeTmaLoad);
  set.add(90, decodeTmaStore);
  set.add(90, decodeBulkStore);
  set.addFixed<NVVM::CpAsyncBulkCommitGroupOp>(
      90, [](Thread &thread) { thread.bulkStores.commit(); });
  set.add(90, decodeBulkWait);
}

//===- Network.cpp - A bitonic sort in registers --------------------------===//
//
// A group of threads holds a row. Exchanges at short distances stay in a
// thread, and the others are shuffles. The column is the last part of every
// comparison, which makes the sort stable and the elements distinct.
//
//===----------------------------------------------------------------------===//

#include "Builder/Views.h"
#include "Dialect/TensorCore/IR/Explain.h"
#include "Dialect/Tile/IR/Tile.h"
#include "Kernels/Simt/Sort/Sort.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::simt;

static constexpr int64_t kLogMaxThreads = 9, kMaxThreads = 1 << kLogMaxThreads;

/// The max number of elements that a thread's registers hold.
static int64_t getMaxPerThread(SortOp op) {
  constexpr int64_t kMaxBytes = 192;
  int64_t bytes = sizeof(int32_t);
  for (Type type : hasKey(op) ? TypeRange(op.getBody()->back().getOperands())
                              : TypeRange(op.getInputs()))
    bytes += std::max<int64_t>(4, getStoredBytes(type));
  return std::clamp<int64_t>(
      int64_t(llvm::bit_floor(uint64_t(kMaxBytes / bytes))), 1, 16);
}

int64_t simt::getNetworkCapacity(SortOp op) {
  return getMaxPerThread(op) * kMaxThreads;
}

namespace {
class Network {
public:
  Network(ImplicitLocOpBuilder &b, SortOp op, ValueRange outputs,
          Int maxLength);

  void emit();

private:
  /// An element's key or its compared values, and then its column in the tile.
  /// If a key and a column fit one integer, that is the only field.
  using Element = SmallVector<Value, 2>;
  /// The fields of all of a thread's elements.
  using State = SmallVector<Value>;

  Element encode(ValueRange values, Int column);
  Int getColumn(ArrayRef<Value> element) const;
  Int comesFirst(ArrayRef<Value> x, ArrayRef<Value> y);
  MutableArrayRef<Value> getElement(State &state, int64_t index) const {
    return MutableArrayRef(state).slice(index * fields, fields);
  }

  void mergeInThread(State &state, int64_t size, Int descends);
  State exchange(State state, int64_t distance, Int keepsFirst);
  State load(Int row, Int first, Int member);
  void store(State state, Int row, Int first, Int member);

  ImplicitLocOpBuilder &b;
  SortOp op;
  ValueRange outputs;
  /// A tile is shared by 2^`logMembers` threads, which hold `perThread`
  /// elements each.
  int64_t perThread, blockThreads;
  Int logMembers;
  /// The number of elements in the kernel's tile.
  Int count;
  unsigned columnBits, packedBits = 0;
  int64_t fields, elementBytes = 0;
};
} // namespace

Network::Network(ImplicitLocOpBuilder &b, SortOp op, ValueRange outputs,
                 Int maxLength)
    : b(b), op(op), outputs(outputs), perThread(getMaxPerThread(op)),
      logMembers(maxLength), count(maxLength),
      fields(llvm::size(op.getInputs()) + 1) {
  auto size = int64_t(llvm::bit_ceil(
      uint64_t(maxLength.getConstant().value_or(getNetworkCapacity(op)))));
  // With few rows, the time is that of one thread's work.
  int64_t rows = getSize(b, outputs[0], 0).getConstant().value_or(kMaxSide);
  while (perThread > size ||
         (perThread > 2 && size / perThread < kMaxThreads &&
          rows * size / perThread < getTarget(op).card.smCount * kThreads))
    perThread /= 2;
  blockThreads = std::max<int64_t>(size / perThread, 4 * kWarpSize);
  logMembers = getLogCeil(maxLength.divideCeil(perThread), kLogMaxThreads);
  columnBits = llvm::Log2_64(size);

  SmallVector<Type> types(
      TypeRange(op.getBody()->getArgumentTypes()).take_front(fields - 1));
  if (hasKey(op))
    types[0] = op.getBody()->back().getOperand(0).getType();
  types.push_back(b.getI32Type());
  if (unsigned bits =
          hasKey(op) ? types[0].getIntOrFloatBitWidth() + columnBits : 0;
      hasKey(op) && bits <= 64) {
    packedBits = bits <= 32 ? 32 : 64;
    types = {b.getIntegerType(packedBits)};
    fields = 1;
  }
  for (Type type : types)
    elementBytes += tile::ShuffleXorOp::getSharedBytes(type);
}

Network::Element Network::encode(ValueRange values, Int column) {
  Element element(values);
  if (hasKey(op)) {
    // Padding has the last key, and a later column than any element.
    Int key(b, emitRegion(b, op, element)[0]);
    key = (column < count).select(key, key.like(-1));
    // In the high word, the key needs no shift.
    unsigned shift = packedBits - Value(key).getType().getIntOrFloatBitWidth();
    if (packedBits)
      return {(key.cast(packedBits) << shift) | column.cast(packedBits)};
    element[0] = key;
  }
  element.push_back(column);
  return element;
}

Int Network::getColumn(ArrayRef<Value> element) const {
  return Int(b, element.back()).cast(32) & ((1 << columnBits) - 1);
}

Int Network::comesFirst(ArrayRef<Value> x, ArrayRef<Value> y) {
  Int one(b, x.back()), other(b, y.back()), isEarlier = one < other;
  if (packedBits)
    return isEarlier;
  if (hasKey(op))
    return (Int(b, x[0]) < Int(b, y[0])) |
           ((Int(b, x[0]) == Int(b, y[0])) & isEarlier);
  return (one.max(other) < count)
      .select(emitComesFirst(b, op, x.drop_back(), y.drop_back(), isEarlier),
              isEarlier);
}

/// Sorts each bitonic run of `size` of a thread's elements. Runs alternate in
/// direction, and the first one `descends` or not.
void Network::mergeInThread(State &state, int64_t size, Int descends) {
  for (int64_t distance = size / 2; distance > 0; distance /= 2)
    for (int64_t index : llvm::seq(perThread)) {
      if (index & distance)
        continue;
      MutableArrayRef<Value> low = getElement(state, index),
                             high = getElement(state, index + distance);
      Int swaps = comesFirst(high, low) ^ descends ^ ((index & size) != 0);
      for (auto [x, y] : llvm::zip_equal(low, high))
        std::tie(x, y) =
            std::pair<Value, Value>(arith::SelectOp::create(b, swaps, y, x),
                                    arith::SelectOp::create(b, swaps, x, y));
    }
}

/// A shuffle across warps takes no more shared memory than this.
static constexpr int64_t kShuffleBytes = 32 << 10;

/// Compares each element with that of the thread `distance` away, and keeps
/// one.
Network::State Network::exchange(State state, int64_t distance,
                                 Int keepsFirst) {
  size_t batch = kShuffleBytes / (blockThreads * sizeof(int64_t));
  State others;
  for (ValueRange rest = state; !rest.empty();) {
    ValueRange own = rest.take_front(batch);
    llvm::append_range(
        others, tile::ShuffleXorOp::create(b, own.getTypes(), own, distance)
                    .getResults());
    rest = rest.drop_front(own.size());
  }
  for (int64_t index : llvm::seq(perThread)) {
    MutableArrayRef<Value> own = getElement(state, index),
                           other = getElement(others, index);
    Int takes = comesFirst(other, own) == keepsFirst;
    for (auto [x, y] : llvm::zip_equal(own, other))
      x = arith::SelectOp::create(b, takes, y, x);
  }
  return state;
}

/// Each element keeps its column, so threads may load them in any order.
Network::State Network::load(Int row, Int first, Int member) {
  int64_t length = perThread;
  for (Value input : op.getInputs())
    length = std::min(length, kVectorBytes / getStoredBytes(input.getType()));
  SmallVector<SmallVector<Value>> runs;
  SmallVector<Int> columns;
  for (int64_t run : llvm::seq(perThread / length)) {
    columns.push_back(((member.like(run) << logMembers.cast(32)) + member) *
                      length);
    for (Value input : op.getInputs())
      runs.push_back(getRun(
          b, input, {row, first + columns.back().min(count - 1)}, length));
  }
  issueTogether(b, runs);
  State state;
  size_t arrays = op.getInputs().size();
  for (auto [run, column] : llvm::enumerate(columns))
    for (int64_t i : llvm::seq(length)) {
      auto values =
          llvm::map_to_vector(ArrayRef(runs).slice(run * arrays, arrays),
                              [&](ArrayRef<Value> all) { return all[i]; });
      state.append(encode(values, column + i));
    }
  return state;
}

/// A key need not determine its value, so the values are read again, from
/// cache.
void Network::store(State state, Int row, Int first, Int member) {
  auto columns = llvm::map_to_vector(llvm::seq(perThread), [&](int64_t index) {
    return first + getColumn(getElement(state, index)).min(count - 1);
  });
  for (auto [array, output] : llvm::enumerate(outputs)) {
    SmallVector<Value> values;
    for (Int column : columns)
      values.push_back(
          output == outputs.back()
              ? Value(column.cast(
                    getElementTypeOrSelf(output).getIntOrFloatBitWidth()))
              : getRun(b, op.getInputs()[array], {row, column}, 1)[0]);
    int64_t length = getRunLength(output, count.like(perThread));
    for (int64_t index = 0; index < perThread; index += length) {
      Int column = member * perThread + index;
      emitIf(b, column < count, [&, output = output] {
        putRun(b, ArrayRef(values).slice(index, length), output,
               {row, first + column});
      });
    }
  }
}

void Network::emit() {
  Int length = getSize(b, outputs[0], 1);
  int64_t capacity = getNetworkCapacity(op);
  Int tiles = count.getConstant() == capacity ? length.divideCeil(capacity)
                                              : length.like(1);
  Grid grid(b, {{1, tiles, capacity}, {0, getSize(b, outputs[0], 0)}}, 64);
  Int members = length.like(1) << logMembers;
  explain(op, "kernel",
          "sorting network over {0} elements, each thread holding {1}; threads "
          "for each row: {2}",
          describeSize(count), perThread, describeSize(members));
  int64_t sharedBytes =
      (members <= kWarpSize).getConstant() == 1
          ? 0
          : std::min(kShuffleBytes, blockThreads * perThread * elementBytes);
  auto kernel = [&](Int block, Int thread) {
    Int number = (block * blockThreads + thread) >> logMembers;
    Int member = (thread & (members - 1)).cast(32);
    Position at = grid.locate(number.min(grid.getCount() - 1),
                              Position(2, number.like(0)));
    count = (length - at[1]).min(capacity).cast(32);
    State state = load(at[0], at[1].cast(32), member);
    for (int64_t size = 2; size <= perThread; size *= 2)
      mergeInThread(state, size,
                    size < perThread ? Int(b, 0, /*bits=*/1)
                                     : (member & 1) != 0);

    // Each level merges runs of `span` threads, in alternating directions.
    auto mergeThreads = [&](Int level, ValueRange before) {
      State now(before);
      Int span = level.like(2) << level, descends = (member & span) != 0;
      for (int64_t distance = members.getConstant().value_or(blockThreads) / 2;
           distance > 0; distance /= 2)
        now = emitIfElse(
            b, span.like(distance) < span,
            [&] {
              return exchange(now, distance,
                              ((member & distance) == 0) ^ descends);
            },
            [&] { return now; });
      mergeInThread(now, perThread, descends);
      return now;
    };
    state = emitLoop(b, Int(b, 0), logMembers.cast(32), 1, state, mergeThreads);
    emitIf(b, number < grid.getCount(),
           [&] { store(state, at[0], at[1].cast(32), member); });
  };
  launch(b, op,
         {"sort", llvm::to_vector(llvm::reverse(outputs)),
          grid.getCount() * members, sharedBytes, blockThreads},
         kernel);
}

void simt::emitSortingNetwork(ImplicitLocOpBuilder &b, SortOp op,
                              ValueRange outputs, Int maxLength) {
  Network(b, op, outputs, maxLength).emit();
}

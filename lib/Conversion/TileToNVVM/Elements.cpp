//===- Elements.cpp - One thread's elements -------------------------------===//

#include "Builder/Scalars.h"
#include "Conversion/TileToNVVM/Lowerings.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::tile;

/// Reinterprets `integers` as integers of `bytes` each.
static SmallVector<Value> regroup(Thread &t, ArrayRef<Value> integers,
                                  int64_t bytes) {
  int64_t bits =
      int64_t(integers.size()) * integers[0].getType().getIntOrFloatBitWidth();
  auto type =
      VectorType::get(bits / (8 * bytes), t.b.getIntegerType(8 * bytes));
  return t.unpack(t.b.createOrFold<LLVM::BitcastOp>(type, t.pack(integers)));
}

namespace {
/// One thread's run of elements along the last dimension of a memref.
class ElementRun {
public:
  ElementRun(Thread &t, Value memref, ValueRange indices, Value end,
             int64_t length, bool promised = false, bool isInner = false)
      : t(t), view(t.getView(memref)), length(length), promised(promised),
        isInner(isInner),
        element(cast<MemRefType>(memref.getType()).getElementType()),
        stride(t.b, 1, 64), size(stride), index(stride), inside(t.b, 1) {
    auto at =
        llvm::map_to_vector(indices, [&](Value v) { return t.getInt(v); });
    first = t.getElementAddress(memref, at);
    if (length == 1)
      return;
    stride = view.strides.back();
    // Use 32 bits where possible: a 64-bit comparison takes two instructions.
    Int whole = view.sizes.back();
    unsigned bits =
        whole.getConstant().value_or(INT64_MAX) < INT32_MAX ? 32 : 64;
    size = whole.cast(bits);
    index = at.back().cast(bits);
    inside = isInner ? inside.like(length)
                     : ((end ? t.getInt(end).cast(bits) : size) - index)
                           .min(length)
                           .cast(32);
    int64_t bytes = std::gcd(kVectorBytes, length * view.elementBytes);
    if (bytes >= kWordBytes && bytes > view.elementBytes &&
        stride.getConstant().value_or(1) == 1)
      vectorBytes = bytes;
  }

  /// Issues the loads. A misaligned run loads the aligned vectors that cover
  /// it, if those lie inside its row.
  void load() {
    if (!vectorBytes) {
      loaded = loadScalars();
      return;
    }
    int64_t margin = vectorBytes / view.elementBytes - 1;
    Int shift = getAddress() % vectorBytes;
    Int hasRoom = isInner ? Int(t.b, 1, /*bits=*/1)
                          : (index.like(margin) <= index) &
                                (index + (length + margin) <= size);
    auto zeros = [&] {
      return SmallVector<Value>(vectorBytes / kWordBytes, Int(t.b, 0));
    };
    auto loadVectors = [&] {
      Value start = t.advance(first, shift.like(0) - shift);
      auto loadAt = [&](int64_t offset) {
        return t.unpack(t.load(t.advance(start, offset), vectorBytes));
      };
      SmallVector<Value> words;
      int64_t bytes = length * view.elementBytes;
      for (int64_t offset = 0; offset < bytes; offset += vectorBytes)
        words.append(loadAt(offset));
      words.append(
          isInner ? loadAt(bytes)
                  : emitIfElse(
                        t.b, shift != 0, [&] { return loadAt(bytes); }, zeros));
      words.push_back(shift);
      return words;
    };
    loaded =
        emitIfElse(t.b, isWhole() & ((shift == 0) | hasRoom), loadVectors, [&] {
          SmallVector<Value> words = regroup(t, loadScalars(), kWordBytes);
          words.append(zeros());
          words.push_back(Int(t.b, 0));
          return words;
        });
  }

  /// Issues the loads of a run that is zero unless `there` holds.
  void loadIf(Int there) {
    loaded = emitIfElse(
        t.b, there,
        [&] {
          load();
          return loaded;
        },
        [&] {
          int64_t bytes = length * view.elementBytes + vectorBytes;
          return vectorBytes
                     ? SmallVector<Value>(bytes / kWordBytes + 1, Int(t.b, 0))
                     : SmallVector<Value>(length,
                                          Int(t.b, 0, 8 * view.elementBytes));
        });
  }

  /// Unpacks the loaded elements, which stalls until the loads complete.
  SmallVector<Value> getElements(Type type) {
    int64_t bytes = getStoredBytes(type);
    SmallVector<Value> stored = vectorBytes       ? realign(bytes)
                                : type == element ? loaded
                                                  : regroup(t, loaded, bytes);
    return llvm::map_to_vector(stored,
                               [&](Value v) { return t.fromStored(v, type); });
  }

  void store(ValueRange elements) {
    auto stored = llvm::map_to_vector(
        elements, [&](Value v) -> Value { return t.toStored(t.get(v)); });
    storeVectors(stored, vectorBytes);
  }

private:
  /// The low bits of the run's address, which are enough to test alignment.
  Int getAddress() const {
    if (promised)
      return {t.b, 0};
    return {t.b, LLVM::PtrToIntOp::create(t.b, t.b.getI32Type(), first)};
  }

  Int isWhole() const {
    return promised ? Int(t.b, 1, /*bits=*/1)
                    : (stride == 1) & (inside == length);
  }

  Value locate(Int position) const {
    return t.advance(first, position.cast(64) * stride * view.elementBytes);
  }

  SmallVector<Value> loadScalars() const {
    return llvm::map_to_vector(llvm::seq(length), [&](int64_t i) -> Value {
      return LLVM::LoadOp::create(
          t.b, t.b.getIntegerType(8 * view.elementBytes),
          i == 0 ? first : locate((inside - 1).min(i)), view.elementBytes);
    });
  }

  SmallVector<Value> realign(int64_t bytes) const {
    SmallVector<Value> words = loaded;
    Int shift(t.b, words.pop_back_val());
    return regroup(t, t.dropBytes(words, shift, vectorBytes, view.elementBytes),
                   bytes);
  }

  /// Stores in vectors of `bytes` if the run allows it, or else in words, or
  /// else in single elements.
  void storeVectors(ArrayRef<Value> stored, int64_t bytes) const {
    if (bytes <= view.elementBytes) {
      for (int64_t i : llvm::seq(length))
        emitIf(t.b, i == 0 ? Int(t.b, 1, /*bits=*/1) : inside.like(i) < inside,
               [&] {
                 LLVM::StoreOp::create(t.b, stored[i], locate(Int(t.b, i)),
                                       view.elementBytes);
               });
      return;
    }
    emitIf(
        t.b, isWhole() & (getAddress() % bytes == 0),
        [&] {
          SmallVector<Value> words = regroup(t, stored, kWordBytes);
          for (int64_t at = 0; at < length * view.elementBytes; at += bytes)
            LLVM::StoreOp::create(t.b,
                                  t.pack(ArrayRef(words).slice(
                                      at / kWordBytes, bytes / kWordBytes)),
                                  t.advance(first, at), bytes);
        },
        [&] { storeVectors(stored, bytes > kWordBytes ? kWordBytes : 0); });
  }

  Thread &t;
  const View &view;
  int64_t length;
  bool promised, isInner;
  Type element;
  Value first;
  Int stride, size, index;
  /// How many of the elements lie before the end.
  Int inside;
  /// The size of a vector access, or zero if the run never uses vectors.
  int64_t vectorBytes = 0;
  /// The loaded elements or, with `vectorBytes`, the loaded words followed by
  /// the number of their bytes that precede the run.
  SmallVector<Value> loaded;
};
} // namespace

LogicalResult tile::lower(Thread &t, ThreadIdOp op) {
  t.set(op, t.id);
  return success();
}

/// If `op` and the op before it are both `get`s, returns the earlier one,
/// unless some `get` uses its results.
static GetOp getOverlappedGet(Operation *op) {
  auto previous = dyn_cast_if_present<GetOp>(op ? op->getPrevNode() : nullptr);
  if (!previous || !isa<GetOp>(op) ||
      llvm::any_of(previous->getUsers(), llvm::IsaPred<GetOp>))
    return nullptr;
  return previous;
}

LogicalResult tile::lower(Thread &t, GetOp op) {
  // A thread stalls at the first use of a load. The last `get` of a series
  // therefore lowers them all, and issues every load before any unpacking.
  if (getOverlappedGet(op->getNextNode()))
    return success();
  SmallVector<GetOp> series;
  for (GetOp get = op; get; get = getOverlappedGet(get))
    series.insert(series.begin(), get);
  SmallVector<ElementRun, 4> runs;
  for (GetOp get : series) {
    ElementRun &run = runs.emplace_back(
        t, get.getSource(), get.getIndices(), get.getEnd(),
        get.getNumResults() * (get.readsWords() ? kWordBytes : 1),
        get.getWhole(), get.getInner());
    get.getChecked()
        ? run.loadIf(t.isInside(get.getSource(), t.getInts(get.getIndices())))
        : run.load();
  }
  for (auto [get, run] : llvm::zip_equal(series, runs))
    t.values.map(get.getElements(), run.getElements(get.getType(0)));
  return success();
}

LogicalResult tile::lower(Thread &t, PutOp op) {
  ElementRun(t, op.getDestination(), op.getIndices(), op.getEnd(),
             int64_t(op.getElements().size()))
      .store(op.getElements());
  return success();
}

template <typename Op>
static Value locateShared(Thread &t, Op op) {
  return SharedAddresses(t, op.getBuffer().getType().getTile(),
                         {t.getInt(op.getRow()), t.getInt(op.getColumn())})
      .get(t.get(op.getBuffer()), {0, 0});
}

/// The bytes of `elements`, in words if they fill any.
static SmallVector<Value> packWords(Thread &t, ValueRange elements) {
  auto stored = llvm::map_to_vector(
      elements, [&](Value v) -> Value { return t.toStored(t.get(v)); });
  int64_t bytes = llvm::size(stored) * getStoredBytes(elements[0].getType());
  return regroup(t, stored, std::min(bytes, kWordBytes));
}

LogicalResult tile::lower(Thread &t, BufferGetOp op) {
  Type type = op.getType(0);
  int64_t bytes = getStoredBytes(type), count = op.getNumResults();
  Value vector = LLVM::LoadOp::create(
      t.b, VectorType::get(count, t.b.getIntegerType(8 * bytes)),
      locateShared(t, op), count * bytes);
  for (auto [result, stored] :
       llvm::zip_equal(op.getElements(), t.unpack(vector)))
    t.set(result, t.fromStored(stored, type));
  return success();
}

LogicalResult tile::lower(Thread &t, BufferPutOp op) {
  ValueRange elements = op.getElements();
  LLVM::StoreOp::create(
      t.b, t.pack(packWords(t, elements)), locateShared(t, op),
      elements.size() * getStoredBytes(elements[0].getType()));
  return success();
}

LogicalResult tile::lower(Thread &t, SendOp op) {
  auto inFirstBlock = [&](Value address) -> Value {
    return NVVM::MapaOp::create(
        t.b, t.getPointerType(NVVM::NVVMMemorySpace::SharedCluster), address,
        Int(t.b, 0));
  };
  SmallVector<Value> words = packWords(t, op.getElements());
  Value address = inFirstBlock(locateShared(t, op));
  StoreAsyncOp::create(t.b, words, address,
                       inFirstBlock(t.get(op.getBarriers())));
  t.ptxVersion = std::max(t.ptxVersion, 81);
  return success();
}

LogicalResult tile::lower(Thread &t, ElementsOp op) {
  for (auto [element, stored] :
       llvm::zip_equal(op.getElements(), t.getRegisters(op.getValue())))
    t.set(element, isByteFloat(element.getType())
                       ? t.fromStored(stored, element.getType())
                       : stored);
  return success();
}

LogicalResult tile::lower(Thread &t, FromElementsOp op) {
  auto registers = llvm::map_to_vector(op.getElements(),
                                       [&](Value each) { return t.get(each); });
  if (auto operand = dyn_cast<OperandType>(op.getType())) {
    Type type = operand.getElementType();
    if (operand.getMatrices()) {
      SmallVector<Value> wide = std::exchange(registers, {});
      for (size_t first = 0; first < wide.size(); first += 2)
        registers.push_back(LLVM::BitcastOp::create(
            t.b, t.b.getI32Type(),
            t.pack({convertFloat(t.b, wide[first], type),
                    convertFloat(t.b, wide[first + 1], type)})));
    } else {
      for (Value &element : registers)
        element = widenOperand(t.b, element, type, element.getType());
    }
  }
  t.setRegisters(op, registers);
  return success();
}

LogicalResult tile::lower(Thread &t, ShuffleXorOp op) {
  SmallVector<Value> words;
  for (Value value : op.getValues()) {
    Int stored = t.toStored(t.get(value));
    words.push_back(stored.cast(32));
    if (ShuffleXorOp::getSharedBytes(value.getType()) > kWordBytes)
      words.push_back((stored >> 32).cast(32));
  }

  int64_t distance = op.getDistance();
  if (distance < kWarpSize) {
    for (Value &word : words)
      word = t.shuffle({t.b, word}, t.lane ^ distance);
  } else {
    int64_t pitch = t.kernel.getWarps() * kWarpSize * kWordBytes;
    if (t.kernel.getSharedBytes() < pitch * int64_t(words.size()))
      return op.emitOpError("needs more shared memory than its kernel has");
    auto locate = [&](Int thread, size_t word) {
      return t.advance(t.advance(t.sharedMemory, thread * kWordBytes),
                       int64_t(word) * pitch);
    };
    for (auto [index, word] : llvm::enumerate(words))
      LLVM::StoreOp::create(t.b, word, locate(t.id, index), kWordBytes);
    NVVM::BarrierOp::create(t.b);
    for (auto [index, word] : llvm::enumerate(words))
      word = t.load(locate(t.id ^ distance, index), kWordBytes);
    NVVM::BarrierOp::create(t.b);
  }

  const Value *next = words.begin();
  for (Value result : op.getResults()) {
    unsigned bits = result.getType().getIntOrFloatBitWidth();
    Int stored = Int(t.b, *next++).cast(bits);
    if (bits > 32)
      stored = stored | (Int(t.b, *next++).cast(bits) << 32);
    t.set(result, t.fromStored(stored, result.getType()));
  }
  return success();
}

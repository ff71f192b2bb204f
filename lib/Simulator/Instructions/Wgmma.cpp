//===- Wgmma.cpp - wgmma and its accumulators -----------------------------===//
//
// The four warps of a warpgroup converge at each of these instructions. An MMA
// is computed at once, but its operands stay locked, and its result unreadable,
// until a wait covers it. Accumulators.h says which values are handles.
//
//===----------------------------------------------------------------------===//

#include "Simulator/Decoder.h"
#include "Simulator/Numerics.h"

#include "Dialect/Tile/IR/Tile.h"
#include "mlir/IR/BuiltinOps.h"
#include "llvm/ADT/bit.h"

#include <limits>

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::sim;

static constexpr uint32_t kWgmmaM = 64, kWgmmaMaxN = 256;
/// The bytes in a row of A. A column of B has as many, or twice that if A is
/// sparse.
static constexpr uint32_t kWgmmaKBytes = 32;
static constexpr float kUndefined = std::numeric_limits<float>::quiet_NaN();

//===----------------------------------------------------------------------===//
// Accumulators
//===----------------------------------------------------------------------===//

namespace {
/// What compiled code holds in place of an accumulator.
struct Handle {
  /// The version is zero for poison, which has no registers yet.
  uint32_t version = 0;
  uint16_t index = 0;
  /// Whether a wgmma wrote the accumulator, and no wait on this accumulator has
  /// covered that write. A wait on another accumulator would not keep a
  /// compiler from reading this one early.
  uint16_t isPending = 0;
};
} // namespace

static_assert(sizeof(Handle) == sizeof(uint64_t));

static size_t countRegisters(Value accumulator) {
  return cast<LLVM::LLVMStructType>(accumulator.getType()).getBody().size();
}

/// Allocates the accumulator of the current instruction, and reuses its
/// registers if it has run before.
static Handle createAccumulator(Thread &thread, size_t registers) {
  std::vector<Accumulator> &all = thread.getWarpgroup().accumulators;
  auto found = llvm::find_if(all, [&](const Accumulator &accumulator) {
    return accumulator.origin == thread.instruction;
  });
  if (found == all.end())
    found = all.emplace(all.end());
  found->origin = thread.instruction;
  found->values.assign(registers * kWarpgroupLanes, kUndefined);
  found->isFenced = false;
  return {++found->version, static_cast<uint16_t>(found - all.begin())};
}

static Accumulator &getAccumulator(Thread &thread, Handle handle) {
  Accumulator &accumulator = thread.getWarpgroup().accumulators[handle.index];
  if (accumulator.version != handle.version)
    thread.fault("use of an accumulator whose registers have been overwritten");
  return accumulator;
}

/// Lane 4g + t of warp w has, for each 8 columns, columns 2t and 2t + 1 of row
/// 16w + g and then of the row 8 below.
static float &getRegister(Accumulator &accumulator, const Thread &thread,
                          size_t index) {
  size_t warp = thread.id % kWarpgroupLanes / kWarpLanes,
         lane = thread.getLane();
  size_t row = 16 * warp + lane / 4 + 8 * (index / 2 % 2);
  size_t column = 8 * (index / 4) + 2 * (lane % 4) + index % 2;
  return accumulator
      .values[row * (accumulator.values.size() / kWgmmaM) + column];
}

static float readRegister(Thread &thread, Handle handle, size_t index) {
  if (!handle.version)
    return kUndefined;
  if (handle.isPending)
    thread.fault("read of an accumulator before a wait covers its wgmma");
  Accumulator &accumulator = getAccumulator(thread, handle);
  accumulator.isFenced = false;
  return getRegister(accumulator, thread, index);
}

static MutableArrayRef<Thread> getWarpgroupThreads(Thread &thread) {
  return MutableArrayRef(thread.block->threads)
      .slice(llvm::alignDown(thread.id, kWarpgroupLanes), kWarpgroupLanes);
}

/// Runs `action` once for the warpgroup, and gives its result to every thread.
static void produceHandle(Thread &thread, function_ref<Handle()> action) {
  thread.convergeWarpgroup([&] {
    Handle handle = action();
    for (Thread &member : getWarpgroupThreads(thread))
      member.setResult(handle);
  });
}

static Behavior decodeExtract(LLVM::ExtractValueOp op, Decoder &decoder) {
  if (!decoder.isHandle(op.getContainer())) {
    decoder.keep();
    return {};
  }
  auto handle = decoder.read<Handle>(op.getContainer());
  return [=, index = op.getPosition()[0]](Thread &thread) {
    thread.setResult(readRegister(thread, handle(thread), index));
  };
}

static Behavior decodeHandleCast(UnrealizedConversionCastOp op,
                                 Decoder &decoder) {
  if (op.getNumOperands() != 1 || op.getNumResults() != 1 ||
      decoder.isHandle(op.getOperand(0)) == decoder.isHandle(op.getResult(0)))
    return decoder.refuse("the simulator does not model this op");
  Value input = op.getOperand(0);
  size_t registers = countRegisters(input);
  if (registers * 2 > kWgmmaMaxN)
    return decoder.refuse("the accumulator is too wide");

  if (decoder.isHandle(input))
    return [=, handle = decoder.read<Handle>(input)](Thread &thread) {
      for (size_t index = 0; index < registers; ++index)
        thread.setResult(readRegister(thread, handle(thread), index), index);
    };
  if (isa_and_present<LLVM::PoisonOp, LLVM::UndefOp>(input.getDefiningOp()))
    return [](Thread &thread) { thread.setResult(Handle()); };
  return [=, values = decoder.pass(input)](Thread &thread) {
    produceHandle(thread, [&] {
      Handle handle = createAccumulator(thread, registers);
      Accumulator &accumulator = getAccumulator(thread, handle);
      for (Thread &member : getWarpgroupThreads(thread))
        for (size_t index = 0; index < registers; ++index)
          getRegister(accumulator, member, index) =
              llvm::bit_cast<float>(member.getWord(values, index));
      return handle;
    });
  };
}

//===----------------------------------------------------------------------===//
// Operands in shared memory
//===----------------------------------------------------------------------===//

namespace {
/// A matrix descriptor, in bytes. Its two methods are the PTX manual's
/// canonical layouts, for 16-byte chunks and before the swizzle.
struct MatrixDescriptor {
  explicit MatrixDescriptor(uint64_t bits)
      : start(getField(bits, 0) - kSharedBase), leading(getField(bits, 16)),
        stride(getField(bits, 32)),
        width(bits >> 62 ? 256 >> (bits >> 62) : kChunkBytes) {}

  /// The offset of chunk `index` along K in row `mn` of a K-major operand.
  uint32_t locateKMajor(uint32_t mn, uint32_t index) const {
    return start + mn % 8 * width + mn / 8 * stride +
           index * (width == kChunkBytes ? leading : kChunkBytes);
  }

  /// The offset of the chunk at (`mn`, `k`) in an MN-major operand of 16-bit
  /// elements.
  uint32_t locateMNMajor(uint32_t mn, uint32_t k) const {
    if (width == kChunkBytes)
      return start + mn / 8 * stride + k % 8 * width + k / 8 * leading;
    return start + 2 * mn % width + 2 * mn / width * leading + k % 8 * width +
           k / 8 * stride;
  }

  static uint32_t getField(uint64_t bits, unsigned shift) {
    return (bits >> shift & 0x3fff) << 4;
  }

  uint32_t start, leading, stride;
  /// The swizzle width, or 16 for none.
  uint32_t width;
};

/// How to read an operand, and where to put element (mn, k) of it.
struct WgmmaOperand {
  Operand<uint64_t> descriptor;
  bool isMNMajor;
  Format format;
  uint32_t extent, depth;
  size_t mnStride, kStride;
};
} // namespace

static void gatherOperand(Thread &thread, const WgmmaOperand &operand,
                          float *matrix) {
  uint64_t bits = operand.descriptor(thread);
  for (Thread &member : getWarpgroupThreads(thread))
    if (operand.descriptor(member) != bits)
      member.fault("its descriptor differs from that of thread {0}", thread.id);
  if (bits >> 49 & 7)
    thread.fault("a descriptor's base offset is not modeled");

  MatrixDescriptor descriptor(bits);
  bool isMNMajor = operand.isMNMajor;
  size_t stride = isMNMajor ? operand.mnStride : operand.kStride;
  uint32_t count = kChunkBytes / getBytes(operand.format);
  if (!isMNMajor && descriptor.width != kChunkBytes &&
      operand.depth / count * kChunkBytes > descriptor.width)
    thread.fault("a K that is wider than the swizzle is not modeled");
  for (uint32_t mn = 0; mn < operand.extent; mn += isMNMajor ? count : 1) {
    for (uint32_t k = 0; k < operand.depth; k += isMNMajor ? 1 : count) {
      uint32_t offset = isMNMajor ? descriptor.locateMNMajor(mn, k)
                                  : descriptor.locateKMajor(mn, k / count);
      Span span{swizzleOffset(offset, descriptor.width), kChunkBytes};
      std::array<float, kChunkBytes> values;
      widen(operand.format, thread.block->shared.beginAsyncRead(thread, span),
            values.data(), count);
      thread.getWarpgroup().wgmmas.add(thread.instruction, span);
      for (auto [index, value] :
           llvm::enumerate(ArrayRef(values).take_front(count)))
        matrix[mn * operand.mnStride + k * operand.kStride + index * stride] =
            value;
    }
  }
}

/// Reads A from registers (RS). Lane 4g + t of warp w has word t of row 16w +
/// g, then of the row 8 below, and then both 4 words further on.
static void gatherRegisterA(Thread &thread, Format format, uint32_t words,
                            float *matrix) {
  size_t perWord = sizeof(uint32_t) / getBytes(format);
  for (auto [number, member] : llvm::enumerate(getWarpgroupThreads(thread))) {
    for (size_t index = 0; index < 4; ++index) {
      size_t row =
          number / kWarpLanes * 16 + member.getLane() / 4 + index % 2 * 8;
      size_t column = member.getLane() % 4 + index / 2 * 4;
      uint32_t word = member.getWord(words, index);
      widen(format, reinterpret_cast<const char *>(&word),
            &matrix[(row * 8 + column) * perWord], perWord);
    }
  }
}

//===----------------------------------------------------------------------===//
// Instructions
//===----------------------------------------------------------------------===//

static Behavior decodeWgmma(tile::WgmmaOp op, Decoder &decoder) {
  if (decoder.capability != 90)
    return decoder.refuseCapability(90);
  uint32_t n = 2 * countRegisters(op.getResult());
  if (n % 8 || n > kWgmmaMaxN)
    return decoder.refuse("N is not a multiple of 8 up to 256");
  std::optional<Format> formatA = getFormat(op.getTypeA()),
                        formatB = getFormat(op.getTypeB());
  if (!formatA || !formatB || formatA == Format::F64)
    return decoder.refuse("there is no wgmma of its types");
  if (op.getTypeA().isInteger() && n > 24 && n % 16)
    return decoder.refuse("with integers, an N above 24 is a multiple of 16");
  bool isSparse = op.getMetadata() != nullptr;
  uint32_t k = kWgmmaKBytes / getBytes(*formatA);
  WgmmaOperand lhs{decoder.read<uint64_t>(op.getA()),
                   op.getTransposeA(),
                   *formatA,
                   kWgmmaM,
                   k,
                   k,
                   1};
  WgmmaOperand rhs{decoder.read<uint64_t>(op.getB()),
                   op.getTransposeB(),
                   *formatB,
                   n,
                   isSparse ? 2 * k : k,
                   1,
                   n};
  auto input = decoder.read<Handle>(op.getAccumulator());
  auto accumulate = decoder.read<uint8_t>(op.getAccumulate());
  auto metadata = decoder.read<uint32_t>(op.getMetadata());
  unsigned selector = op.getSelector();
  bool isRS = !op.getA();
  uint32_t words = decoder.pass(op.getWords());

  return [=](Thread &thread) {
    produceHandle(thread, [&] {
      Handle handle = input(thread);
      if (!handle.version || !getAccumulator(thread, handle).isFenced)
        thread.fault("no wgmma.fence since the accumulator was last touched");
      std::array<float, size_t{kWgmmaM} * kWgmmaKBytes> a;
      std::array<float, size_t{2} * kWgmmaKBytes * kWgmmaMaxN> b;
      isRS ? gatherRegisterA(thread, lhs.format, words, a.data())
           : gatherOperand(thread, lhs, a.data());
      gatherOperand(thread, rhs, b.data());
      std::array<uint8_t, a.size()> bRows;
      for (size_t first = 0; isSparse && first < kWarpgroupLanes;
           first += kWarpLanes)
        if (!decodeMetadata(
                lhs.format,
                llvm::map_to_vector(
                    getWarpgroupThreads(thread).slice(first, kWarpLanes),
                    metadata),
                selector, &bRows[first / 2 * k]))
          thread.fault(
              "the metadata of a sparse operand is not in rising order");

      Accumulator &accumulator = getAccumulator(thread, handle);
      if (!(accumulate(thread) & 1))
        llvm::fill(accumulator.values, 0.0F);
      multiplyAdd({lhs.format, a.data(), b.data(), accumulator.values.data(),
                   kWgmmaM, n, k, isSparse ? bRows.data() : nullptr});
      accumulator.group = thread.getWarpgroup().wgmmas.getOpenGroup();
      return Handle{++accumulator.version, handle.index, /*isPending=*/1};
    });
  };
}

static Behavior decodeWgmmaFence(tile::WgmmaFenceOp op, Decoder &decoder) {
  auto input = decoder.read<Handle>(op.getAccumulator());
  return [=, registers = countRegisters(op.getResult())](Thread &thread) {
    produceHandle(thread, [&] {
      Handle handle = input(thread);
      if (!handle.version)
        handle = createAccumulator(thread, registers);
      getAccumulator(thread, handle).isFenced = true;
      return handle;
    });
  };
}

static Behavior decodeWgmmaWait(tile::WgmmaWaitOp op, Decoder &decoder) {
  auto input = decoder.read<Handle>(op.getAccumulator());
  return [=, pending = op.getPending()](Thread &thread) {
    produceHandle(thread, [&] {
      CommitGroups &wgmmas = thread.getWarpgroup().wgmmas;
      wgmmas.wait(pending,
                  [&](Span span) { thread.block->shared.endAsyncRead(span); });
      Handle handle = input(thread);
      if (handle.isPending &&
          wgmmas.isComplete(getAccumulator(thread, handle).group))
        handle.isPending = 0;
      return handle;
    });
  };
}

void sim::addWgmmaInstructions(InstructionSet &set) {
  set.add(0, decodeExtract);
  set.add(0, decodeHandleCast);
  set.add(90, decodeWgmma);
  set.add(90, decodeWgmmaFence);
  set.addFixed<NVVM::WgmmaGroupSyncAlignedOp>(90, [](Thread &thread) {
    thread.convergeWarpgroup([&] { thread.getWarpgroup().wgmmas.commit(); });
  });
  set.add(90, decodeWgmmaWait);
}

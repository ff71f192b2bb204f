//===- Thread.cpp - One thread's view of its block ------------------------===//

#include "Conversion/TileToNVVM/Thread.h"

#include "Builder/Scalars.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::tile;

static constexpr int64_t kAllLanes = -1;

Int Thread::shuffle(Int value, Int from) const {
  return {b, NVVM::ShflOp::create(b, b.getI32Type(), Int(b, kAllLanes), value,
                                  from, Int(b, kWarpSize - 1),
                                  NVVM::ShflKind::idx, UnitAttr())};
}

Thread::Thread(ImplicitLocOpBuilder &b, const Chip &chip, KernelAttr kernel,
               LLVM::GlobalOp sharedMemory)
    : b(b), chip(chip), kernel(kernel),
      id(b, NVVM::ThreadIdXOp::create(b, b.getI32Type())), lane(id % kWarpSize),
      // The shuffle tells ptxas that the warp index is uniform, so it keeps
      // everything derived from it in uniform registers.
      warp(shuffle(id / kWarpSize, Int(b, 0))),
      sharedMemory(LLVM::AddressOfOp::create(b, sharedMemory)) {}

Int Thread::getGroupWarp(Operation *op) const {
  Role role = getRole(op);
  return (warp - role.firstWarp) % role.getGroupWarps();
}

Int Thread::getRank() const {
  return Int(b, NVVM::BlockIdXOp::create(b, b.getI32Type())) %
         kernel.getCluster();
}

Int Thread::elect() const {
  return {b, NVVM::ElectSyncOp::create(b, b.getI1Type(), Value())};
}

void Thread::syncWarp() const {
  NVVM::SyncWarpOp::create(b, Int(b, kAllLanes));
}

Value Thread::advance(Value pointer, Int bytes) const {
  return b.createOrFold<LLVM::GEPOp>(pointer.getType(), b.getI8Type(), pointer,
                                     ValueRange{bytes});
}

/// Splits an index of the form `x + constant`, where the addition cannot wrap.
/// Any other index has a constant of 0.
static std::pair<Int, int64_t> splitConstant(ImplicitLocOpBuilder &b,
                                             Int index) {
  Value value = index;
  if (auto extension = value.getDefiningOp<arith::ExtUIOp>())
    value = extension.getIn();
  if (auto sum = value.getDefiningOp<arith::AddIOp>();
      sum && sum.hasNoUnsignedWrap())
    if (std::optional<int64_t> constant = Int(b, sum.getRhs()).getConstant())
      return {{b, sum.getLhs()}, *constant};
  return {index, 0};
}

Value Thread::getElementAddress(Value memref, ArrayRef<Int> indices) const {
  const View &view = getView(memref);
  Int element(b, 0, 64), distance = element;
  for (auto [index, stride] : llvm::zip_equal(indices, view.strides)) {
    auto [varying, constant] = splitConstant(b, index);
    element = element + varying.cast(64) * stride;
    distance = distance + stride * constant;
  }
  // The constant is added last, so that it becomes the access's immediate.
  return advance(advance(view.pointer, element * view.elementBytes),
                 distance * view.elementBytes);
}

SmallVector<Int> Thread::emitIndexing(Region &region, BasicCoord<Int> at) {
  Block &body = region.front();
  values.map(body.getArguments(), ArrayRef<Value>{at.row, at.column});
  for (Operation &op : body.without_terminator()) {
    auto read = dyn_cast<GetOp>(op);
    if (!read) {
      b.clone(op, values);
      continue;
    }
    Value address =
        getElementAddress(read.getSource(), getInts(read.getIndices()));
    Value element = read.getResult(0);
    set(element, fromStored(load(address, getStoredBytes(element.getType())),
                            element.getType()));
  }
  return getInts(body.getTerminator()->getOperands());
}

Int Thread::isInside(Value memref, ArrayRef<Int> indices) const {
  Int inside(b, 1, /*bits=*/1);
  for (auto [index, size] : llvm::zip_first(indices, getView(memref).sizes))
    inside =
        inside &
        (index < size.cast(Value(index).getType().getIntOrFloatBitWidth()));
  return inside;
}

Int Thread::toStored(Value scalar) const {
  unsigned bits = scalar.getType().getIntOrFloatBitWidth();
  return Int(b, emitBitcast(b, scalar, b.getIntegerType(bits)))
      .cast(std::max(bits, 8U));
}

Value Thread::fromStored(Value stored, Type type) const {
  return type.isInteger(1) ? Int(b, stored) != 0 : emitBitcast(b, stored, type);
}

SmallVector<Value> Thread::getRegisters(Value fragment) {
  return unpackRegisters(b, get(fragment));
}

void Thread::setRegisters(Value fragment, ValueRange elements) {
  set(fragment,
      packRegisters(b, llvm::map_to_vector(elements, [&](Value each) -> Value {
                      return isByteFloat(each.getType()) ? toStored(each)
                                                         : each;
                    })));
}

FailureOr<const Mma *> Thread::useInstruction(Operation *op, MmaKind kind,
                                              Type element, int64_t depth,
                                              bool sparse) {
  for (const Mma *row : getInstructions(chip)) {
    if (row->kind != kind || row->sparse != sparse ||
        row->multiply != getTypeClass(*getHardwareType(element)) ||
        row->getKBlock() != depth)
      continue;
    ptxVersion = std::max(ptxVersion, row->ptxVersion);
    return row;
  }
  return op->emitOpError("needs ")
         << (kind == MmaKind::Wgmma ? "a wgmma" : "an mma.sync") << " that "
         << chip.name << " lacks";
}

Value Thread::pack(ValueRange elements) const {
  // Round as a vector, since one `cvt` rounds a pair. If ptxas has to pair the
  // roundings itself, it takes them for reads ahead of the wgmma's wait, and
  // serializes the MMAs.
  SmallVector<Value> wide;
  for (Value element : elements)
    if (auto narrow = element.getDefiningOp<arith::TruncFOp>();
        narrow && narrow.getIn().getType().isF32())
      wide.push_back(narrow.getIn());
  if (wide.size() == elements.size())
    return arith::TruncFOp::create(
        b, VectorType::get(elements.size(), elements[0].getType()), pack(wide));

  Value vector = LLVM::PoisonOp::create(
      b, VectorType::get(elements.size(), elements[0].getType()));
  for (auto [index, element] : llvm::enumerate(elements))
    vector = LLVM::InsertElementOp::create(b, vector, element, Int(b, index));
  return vector;
}

SmallVector<Value> Thread::unpack(Value vector) const {
  auto type = dyn_cast<VectorType>(vector.getType());
  if (!type)
    return {vector};
  return llvm::map_to_vector(
      llvm::seq(type.getNumElements()), [&](int64_t index) -> Value {
        return LLVM::ExtractElementOp::create(b, vector, Int(b, index));
      });
}

SmallVector<Value> Thread::dropBytes(ArrayRef<Value> given, Int shift,
                                     int64_t spare, int64_t granule) const {
  // Registers cannot be indexed, so this is a barrel shifter: one stage of
  // selects for each power of two down to a word, and then a funnel shift.
  SmallVector<Value> words(given);
  for (int64_t bytes = spare / 2; bytes >= std::max(kWordBytes, granule);
       bytes /= 2) {
    Int drops = (shift & bytes) != 0;
    for (size_t i = 0; i + bytes / kWordBytes < words.size(); ++i)
      words[i] =
          drops.select({b, words[i + bytes / kWordBytes]}, {b, words[i]});
  }
  size_t count = words.size() - spare / kWordBytes;
  if (granule < kWordBytes)
    for (size_t i : llvm::seq(count))
      words[i] = LLVM::FshrOp::create(b, words[i + 1], words[i], shift * 8);
  words.truncate(count);
  return words;
}

Type Thread::getVectorType(int64_t bytes) const {
  if (bytes <= 4)
    return b.getIntegerType(8 * bytes);
  return VectorType::get(bytes / 4, b.getI32Type());
}

Value Thread::load(Value address, int64_t bytes) const {
  return LLVM::LoadOp::create(b, getVectorType(bytes), address, bytes);
}

Type Thread::getPointerType(NVVM::NVVMMemorySpace space) const {
  return LLVM::LLVMPointerType::get(b.getContext(), unsigned(space));
}

SharedAddresses::SharedAddresses(const Thread &thread, const SharedTile &tile,
                                 BasicCoord<Int> origin)
    : thread(thread), tile(tile), layout(tile.getLayout()),
      offset(layout.offsetOf(origin) * tile.getElementBytes()) {}

Value SharedAddresses::get(Value buffer, Coord distance) const {
  int64_t bytes = layout.offsetOf(distance) * tile.getElementBytes();
  // Only the bits that choose a chunk within a row are swizzled.
  int64_t swizzled = bytes % tile.swizzle;
  return thread.advance(thread.advance(buffer, offset ^ swizzled),
                        bytes - swizzled);
}

//===- Failures.cpp - Bad data that only a kernel sees --------------------===//

#include "ABI/FailureRecord.h"
#include "Conversion/TileToNVVM/Lowerings.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::tile;

LogicalResult tile::lower(Thread &t, ReportOp op) {
  using runtime::FailureRecord;
  constexpr int64_t kBytes = sizeof(int64_t);
  auto toPointer = [&](Value address) -> Value {
    return LLVM::IntToPtrOp::create(
        t.b, t.getPointerType(NVVM::NVVMMemorySpace::Global), address);
  };
  Value record = toPointer(t.get(op.getRecord()));
  auto store = [&](Value value, int64_t offset) {
    LLVM::StoreOp::create(t.b, value, t.advance(record, offset), kBytes);
  };
  Value claim = LLVM::AtomicCmpXchgOp::create(
      t.b, record, Int(t.b, 0, 64),
      t.getInt(op.getFirst()) + t.getInt(op.getCheck()),
      LLVM::AtomicOrdering::monotonic, LLVM::AtomicOrdering::monotonic);
  emitIf(t.b, LLVM::ExtractValueOp::create(t.b, claim, 1), [&] {
    store(t.get(op.getCount()), offsetof(FailureRecord, count));
    int64_t offset = offsetof(FailureRecord, values);
    for (Value value : op.getValues())
      store(t.get(value), std::exchange(offset, offset + kBytes));
    Int flag(t.b,
             LLVM::LoadOp::create(
                 t.b, t.b.getI64Type(),
                 t.advance(record, offsetof(FailureRecord, flag)), kBytes));
    emitIf(t.b, flag != 0, [&] {
      LLVM::FenceOp::create(t.b, LLVM::AtomicOrdering::seq_cst);
      LLVM::StoreOp::create(t.b, flag.like(1), toPointer(flag), kBytes);
    });
  });
  return success();
}

LogicalResult tile::lower(Thread &t, IsValidMetadataOp op) {
  constexpr int64_t kEachNibble = 0x11111111, kIndex = 3 * kEachNibble,
                    kCarries = 4 * kEachNibble;
  Int carries(t.b, kCarries);
  for (Value given : t.getRegisters(op.getMetadata())) {
    // In each nibble, second + 3 - first reaches 4 only if the indices ascend.
    Int word(t.b, given);
    carries = carries & (((word >> 2) & kIndex) + ((word & kIndex) ^ kIndex));
  }
  t.set(op, carries == kCarries);
  return success();
}

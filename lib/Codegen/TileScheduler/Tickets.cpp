//===- Tickets.cpp - Work in the order in which blocks ask for it ---------===//

#include "Codegen/TileScheduler/Tickets.h"
#include "Codegen/Kernel.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::tile;

static constexpr int64_t kStages = 2;
/// Each stage has a row of this tile.
static constexpr SharedTile kTile{{kSwizzleRows, 4}, 32, kVectorBytes};

int64_t TicketQueue::getBytes(bool isWarpSpecialized) {
  return kTile.getBytes() + isWarpSpecialized * 2 * kStages * kBarrierBytes;
}

TicketQueue::TicketQueue(ImplicitLocOpBuilder &b, Value words, Int count,
                         int64_t readers)
    : b(b), words(words), count(count),
      buffer(IndexOp::create(b, allocateBuffers(b, 1, kTile, b.getI32Type()),
                             Int(b, 0))) {
  if (!readers)
    return;
  full = allocateBarriers(b, kStages, /*arrivals=*/1);
  empty = allocateBarriers(b, kStages, readers);
}

Int TicketQueue::put(Int iteration) const {
  Int ticket = Int(b, AtomicIncrementOp::create(b, words, Int(b, 0, 64)));
  BufferPutOp::create(b, Value(ticket.cast(32)), buffer, iteration % kStages,
                      Int(b, 0));
  return ticket.cast(32);
}

Int TicketQueue::get(Int iteration) const {
  return {b, BufferGetOp::create(b, b.getI32Type(), buffer, iteration % kStages,
                                 Int(b, 0))
                 .getResult(0)};
}

void TicketQueue::forEach(ValueRange initial, Body body,
                          function_ref<Int(Int)> next) const {
  SmallVector<Value> state{Int(b, 0), next(Int(b, 0))};
  llvm::append_range(state, initial);
  emitWhile(
      b, state, [&](ValueRange now) { return Int(b, now[1]) < count; },
      [&](ValueRange now) {
        Int iteration(b, now[0]);
        SmallVector<Value> own =
            body(iteration, {b, now[1]}, now.drop_front(2));
        own.insert(own.begin(), {iteration + 1, next(iteration + 1)});
        return own;
      });
}

void TicketQueue::draw(ValueRange initial, Body body) const {
  forEach(initial, body, [&](Int iteration) {
    Int stage = iteration % kStages;
    BarrierWaitOp::create(b, empty, stage, (iteration / kStages & 1) ^ 1);
    Int ticket = put(iteration);
    BarrierExpectOp::create(b, full, stage, /*bytes=*/0);
    return ticket;
  });
}

void TicketQueue::read(ValueRange initial, Body body) const {
  forEach(initial, body, [&](Int iteration) {
    Int stage = iteration % kStages;
    BarrierWaitOp::create(b, full, stage, iteration / kStages & 1);
    Int ticket = get(iteration);
    SyncWarpOp::create(b);
    BarrierArriveOp::create(b, empty, stage, /*cluster=*/false);
    return ticket;
  });
}

void TicketQueue::share(Body body) const {
  forEach({}, body, [&](Int iteration) {
    emitIf(b, Int(b, ThreadIdOp::create(b)) == 0, [&] { put(iteration); });
    SyncOp::create(b, /*cluster=*/false);
    return get(iteration);
  });
}

void Turn::await(ImplicitLocOpBuilder &b) const {
  emitWhile(
      b, Value(Int(b, 0)),
      [&](ValueRange seen) { return Int(b, seen[0]) != number; },
      [&](ValueRange) -> SmallVector<Value> {
        return {Int(b, AtomicGetOp::create(b, words, index.cast(64),
                                           /*acquire=*/true))
                    .cast(32)};
      });
}

void Turn::pass(ImplicitLocOpBuilder &b) const {
  AtomicPutOp::create(b, (number + 1).cast(64), words, index.cast(64),
                      /*release=*/true);
}

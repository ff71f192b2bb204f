//===- Tickets.h - Work in the order in which blocks ask for it -----------===//
//
// A block that waits for another must know that the other is running. So blocks
// draw the numbers of their work tiles from a counter, and a work tile waits
// only for lower numbers. The lowest that is unfinished then never waits,
// however few of the blocks the GPU holds at once.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_CODEGEN_TILESCHEDULER_TICKETS_H
#define TENSORCORE_CODEGEN_TILESCHEDULER_TICKETS_H

#include "Builder/Int.h"
#include "Schedule/Resources.h"

namespace mlir::tensorcore {

/// Hands the numbers that one thread draws to the other warps of its block.
class TicketQueue {
public:
  /// The shared memory that the queue takes.
  static int64_t getBytes(bool isWarpSpecialized);

  /// `words[0]` is the counter, and the work ends at `count`. The block is
  /// warp- specialized if it has `readers`: the warps that run `read`.
  TicketQueue(ImplicitLocOpBuilder &b, Value words, Int count,
              int64_t readers = 0);

  /// Takes the iteration, its ticket and the values that the last one returned.
  using Body = function_ref<SmallVector<Value>(Int, Int, ValueRange)>;

  // Each of these runs `body` on all the block's tickets.

  /// For the thread that draws, in a warp-specialized block.
  void draw(ValueRange initial, Body body) const;
  /// For each of the `readers`.
  void read(ValueRange initial, Body body) const;
  /// For all the threads of any other block. They meet before each ticket.
  void share(Body body) const;

private:
  void forEach(ValueRange initial, Body body,
               function_ref<Int(Int)> next) const;
  Int put(Int iteration) const;
  Int get(Int iteration) const;

  ImplicitLocOpBuilder &b;
  Value words;
  Int count;
  Value buffer, full, empty;
};

/// The order in which blocks add to a sum in global memory. A word counts the
/// terms so far. One thread runs each method.
struct Turn {
  /// Waits until the earlier terms are visible.
  void await(ImplicitLocOpBuilder &b) const;
  /// Lets the next block add its term.
  void pass(ImplicitLocOpBuilder &b) const;

  Value words;
  Int index, number;
};

} // namespace mlir::tensorcore

#endif // TENSORCORE_CODEGEN_TILESCHEDULER_TICKETS_H

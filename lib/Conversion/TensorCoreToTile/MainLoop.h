//===- MainLoop.h - The steps of every contraction ------------------------===//
//
// A producer acquires a slot of the ring, loads it and commits it. A consumer
// waits for the slot, multiplies and releases it. `MainLoop` emits those steps;
// a driver decides which warps run them, and when.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_LIB_CONVERSION_TENSORCORETOTILE_MAINLOOP_H
#define TENSORCORE_LIB_CONVERSION_TENSORCORETOTILE_MAINLOOP_H

#include "TileOrder.h"
#include "tensorcore/Dialect/Tile/IR/Tile.h"

namespace mlir::tensorcore {

class MainLoop {
public:
  /// Allocates the ring and the staging buffers. `views` are the kernel's
  /// arguments for A, B and C.
  MainLoop(ImplicitLocOpBuilder &b, const Problem &problem,
           const Schedule &schedule, ValueRange views);

  /// Ends the set-up. Barriers and global memory can be used afterwards.
  void start();

  /// How many steps along K a tile takes.
  int64_t getSteps() const;

  /// The ring position of a step of this block's `turn`th tile.
  Int getPosition(Int turn, Int step) const { return turn * getSteps() + step; }

  /// Acquires a slot, loads it and commits it. One thread runs this for TMA,
  /// and the whole block otherwise.
  void produce(Int position, BasicCoord<Int> origin, Int step);

  /// Starts to fill a slot's `buffers`. Threads can do so in several `parts`.
  void load(ValueRange buffers, BasicCoord<Int> origin, Int step,
            int64_t part = 0, int64_t parts = 1);

  /// Rounds a finished tile and writes it.
  void store(Value accumulator, BasicCoord<Int> origin);

  /// Waits for this warp's stores, which read shared memory.
  void finishStores();

  /// Waits until every consumer in the cluster is done with the positions
  /// before `end`: a block must outlive the signals that others send it.
  void drain(Int end);

  tile::FragmentType getAccumulatorType() const;

  ImplicitLocOpBuilder &b;
  const Problem &problem;
  const Schedule &schedule;
  Value ring;

private:
  SmallVector<Value> views;
  Value staging;
};

/// The driver that gives producing and consuming to different warps.
void emitWarpRoles(MainLoop &loop);

/// The driver in which every warp does both, producing some steps ahead.
void emitUnifiedWarps(MainLoop &loop);

} // namespace mlir::tensorcore

#endif // TENSORCORE_LIB_CONVERSION_TENSORCORETOTILE_MAINLOOP_H

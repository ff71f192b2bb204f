//===- MainLoop.h - The steps that every product kernel is made of --------===//
//
// A producer acquires a slot of the ring, loads it and commits it. A consumer
// waits for the slot, multiplies and releases it. `MainLoop` emits those steps;
// a driver decides which warps run them, and when.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_KERNELS_GEMM_EMIT_MAINLOOP_H
#define TENSORCORE_KERNELS_GEMM_EMIT_MAINLOOP_H

#include "Codegen/TileScheduler.h"
#include "Dialect/Tile/IR/Tile.h"

namespace mlir::tensorcore {

class MainLoop {
public:
  /// Allocates the ring and the staging buffers.
  explicit MainLoop(const TileOrder &order);

  /// Ends the set-up. Barriers and global memory can be used afterwards.
  BlockWork start();

  /// Acquires the slot of one of the work's steps, loads it and commits it. One
  /// thread runs this for TMA, and the whole block otherwise.
  void produce(const Work &work, Int step);

  /// Starts to fill a slot's `buffers`. Threads can do so in several `parts`.
  void load(ValueRange buffers, const Work &work, Int step, int64_t part = 0,
            int64_t parts = 1);

  /// Among values for each stream, that of the piece of A or B in a product of
  /// the op's own factors.
  Value getPiece(ValueRange slot, Operand operand,
                 std::pair<int, int> pieces) const {
    return slot[int(operand) * problem.arithmetic.pieces +
                (problem.getOwn(operand) == Operand::A ? pieces.first
                                                       : pieces.second)];
  }

  /// Reads the positions of one block of a slot's K.
  Value readPositions(ValueRange slot, int64_t block);
  /// Reports any that are invalid. No MMA waits for this.
  void checkPositions(ValueRange slot, const Work &work, Int step);

  /// Starts to read the block scales of a step, for a `tc_tile.promote`.
  SmallVector<Value> readScales(const Work &work, Int step);

  /// Reads a slice of the `buffer` of one of the work's steps into registers,
  /// through any prologue.
  Value readSlice(Value buffer, Operand operand, const Work &work, Int step,
                  int64_t slice);

  /// Steps of a work that share one accumulator.
  struct Run : Work {
    Int isFirst, isLast;
  };
  /// Gives the work's sums. `multiply` emits those of a run, which is the whole
  /// work unless the order `promotes`.
  Value accumulate(const Work &work, function_ref<Value(const Run &)> multiply);

  /// Writes a finished tile to the result, or a part to its slot.
  void store(Value sums, const Work &work);

  /// Waits for this warp's stores, which read shared memory.
  void finishStores();

  /// Waits until every consumer in the cluster is done with the positions
  /// before `end`: a block must outlive the signals that others send it.
  void drain(Int end);

  tile::FragmentType getAccumulatorType() const;

  ImplicitLocOpBuilder &b;
  const TileOrder &order;
  const Product &product;
  const Problem &problem;
  const Schedule &schedule;
  Value ring;

private:
  SmallVector<Value> getIndices(Operand operand, const Work &work,
                                BasicCoord<Int> at) const;
  void buildLookUp(Region &region, Operand operand, const Work &work);
  SmallVector<Value> locate(size_t stream, const Work &work, Int step) const;
  void buildPrologue(tile::ReadOp read, Operand operand, const Work &work,
                     Int step);
  Value repair(Value sums, const Work &work);
  void storeResult(Value sums, const Work &work);

  Value staging;
};

/// The driver that gives producing and consuming to different warps.
void emitWarpRoles(MainLoop &loop);

/// The driver in which every warp does both, producing some steps ahead.
void emitUnifiedWarps(MainLoop &loop);

} // namespace mlir::tensorcore

#endif // TENSORCORE_KERNELS_GEMM_EMIT_MAINLOOP_H

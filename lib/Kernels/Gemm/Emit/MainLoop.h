//===- MainLoop.h - The parts of every GEMM kernel ------------------------===//
//
// A producer acquires a stage of the pipeline, loads it and commits it. A
// consumer waits for the stage, multiplies and releases it. `MainLoop` emits
// those parts. Each K loop decides which warps run them, and when.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_KERNELS_GEMM_EMIT_MAINLOOP_H
#define TENSORCORE_KERNELS_GEMM_EMIT_MAINLOOP_H

#include "Codegen/MmaEmitter.h"
#include "Kernels/Gemm/Emit/ResidentRows.h"

namespace mlir::tensorcore::gemm {

class MainLoop {
public:
  /// Allocates the pipeline and the staging buffers. `widensTotals` says that K
  /// is so long that an exact total may exceed an i32. The accumulator is then
  /// promoted to an f64, which holds every such total, before it can.
  MainLoop(const Launch &launch, const TileGrid &grid, bool widensTotals);

  /// Ends the setup. Barriers and global memory can be used afterward.
  std::unique_ptr<RasterScheduler> start();

  /// Acquires the stage of one of the work's k-tiles, loads it and commits it.
  /// One thread runs this for TMA, and the whole block otherwise.
  void produce(const WorkTile &work, Int kTile);

  /// Waits for the stage of one of the work's k-tiles, as `tc_tile.wait` does.
  /// Returns a buffer for each stream.
  SmallVector<Value> wait(const WorkTile &work, Int kTile, int64_t ahead = 0);

  /// Starts to fill a `stage`. Threads can do so in several `parts`.
  void load(ValueRange stage, const WorkTile &work, Int kTile, int64_t part = 0,
            int64_t parts = 1);

  /// Among values for each stream, that of A or B for an MMA of these `terms`
  /// of the op's own operands.
  Value getTerm(ValueRange values, Operand operand,
                std::pair<int, int> terms) const {
    return values[findStream(
        config.streams, kStreamNames[int(operand)],
        problem.getOwn(operand) == Operand::A ? terms.first : terms.second)];
  }

  /// Reads the sparsity metadata of one block of a stage's K.
  Value readMetadata(ValueRange stage, int64_t block);
  int64_t countMetadataBlocks() const;

  /// Reports invalid metadata. No MMA waits for this.
  void checkMetadata(ValueRange stage, const WorkTile &work, Int kTile);

  /// Starts to read the block scales of a k-tile, for a `tc_tile.promote`.
  SmallVector<Value> readScales(const WorkTile &work, Int kTile);

  /// Reads a k-block of an operand's `buffer` into registers, through any
  /// prologue.
  Value readKBlock(Value buffer, Operand operand, const WorkTile &work,
                   Int kTile, int64_t kBlock);

  /// The k-tiles of a work tile that share one accumulator.
  struct Run : WorkTile {
    Int isFirst, isLast;
  };

  /// Gives the work's accumulator. `multiply` emits that of a run, which is the
  /// whole work unless the totals are widened.
  Value accumulate(const WorkTile &work,
                   function_ref<Value(const Run &)> multiply);

  /// Prefetches into L2 the work's tile of each input that the epilogue stages.
  /// One consumer runs this.
  void prefetchAuxInputs(const WorkTile &work);

  /// Writes a finished tile to the result, or hands a partial one to the
  /// reducer.
  void store(Value accumulator, const WorkTile &work);

  /// Waits until every consumer in the cluster has released the positions
  /// before `end`. A block must outlive the signals that others send it.
  void drain(Int end);

  ImplicitLocOpBuilder &b;
  const Launch &launch;
  const TileGrid &grid;
  const Problem &problem;
  const Config &config;
  Resources resources;
  MmaEmitter mma;
  tile::FragmentType accumulatorType;
  Value pipeline;
  Epilogue epilogue;

private:
  /// Emits `body` for the sibling that `work` belongs to.
  void forOwner(const WorkTile &work,
                function_ref<void(const Launch &, const WorkTile &)> body);
  bool isStaged(const Launch::Aux &input) const;
  bool isWeights(size_t stream) const;
  void loadWeights(ValueRange stage, const WorkTile &work, Int kTile,
                   int64_t part = 0, int64_t parts = 1);
  void prefetchExtras();
  void clearUnfilledRows();
  void loadWeightsEarly(const RasterScheduler &scheduler);
  TileAddress locate(const Launch &owner, size_t stream, const WorkTile &work,
                     Int kTile) const;
  void prefetchLines(const Launch &owner, const WorkTile &work);
  void buildPrologue(tile::ReadOp read, Operand operand, const WorkTile &work,
                     Int kTile);
  void storeResult(const Launch &owner, Value accumulator,
                   const WorkTile &work);

  bool widensTotals;
  PartialAdder partials;
  std::optional<ResidentRows> rows;
  /// The positions whose weights were loaded ahead of the wait.
  Int earlyStages;
};

/// The K loop in which a producer warp loads, and consumers issue MMAs.
void emitWarpSpecializedLoop(MainLoop &loop);

/// The K loop in which every warp does both, loading some k-tiles ahead.
void emitMultistageLoop(MainLoop &loop);

} // namespace mlir::tensorcore::gemm

#endif // TENSORCORE_KERNELS_GEMM_EMIT_MAINLOOP_H

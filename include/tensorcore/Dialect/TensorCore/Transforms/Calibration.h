//===- Calibration.h - The cost model's constants -------------------------===//
//
// Times are in cycles, and rates in bytes a cycle. `tc-calibrate` fits them to
// a sweep, and docs/performance.md says where the built-in values come from.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_CALIBRATION_H
#define TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_CALIBRATION_H

#include "mlir/Support/LLVM.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/JSON.h"

namespace mlir::tensorcore {

// clang-format off
#define TENSORCORE_CALIBRATION(X)                                              \
  /* The shares of the highest clock and of the memory's rate that last. */    \
  X(clockShare, 0.95)                                                          \
  X(memoryShare, 0.92)                                                         \
  /* The orders of the norms that combine a step's limits, and a kernel's. */  \
  X(stepOrder, 8)                                                              \
  X(totalOrder, 8)                                                             \
  /* A launch; what a cluster adds; what is saved by a block that can start */ \
  /* beside those of the kernel before. */                                     \
  X(launch, 3000)                                                              \
  X(clusterLaunch, 220)                                                        \
  X(earlyStart, 300)                                                           \
  /* What shared memory gives to wgmma, and takes from TMA. */                 \
  X(sharedReadRate, 270)                                                       \
  X(sharedFillRate, 106)                                                       \
  /* TMA works line by line, a line being one row of a swizzled panel. */      \
  X(line, 1.3)                                                                 \
  X(narrowLine, 2.6)                                                           \
  X(lineOutside, 2.2) X(storeLine, 4) X(partialReadShare, 0.8)                                                          \
  /* L2: its rate; the lines that a row which straddles two adds; the share */ \
  /* of it that keeps what is reused; the reads that a shared miss adds. */    \
  X(l2LinesPerCycle, 70)                                                       \
  X(straddle, 1)                                                               \
  X(l2Share, 0.4)                                                              \
  X(sharedMiss, 0.8) X(crossingRate, 16) X(lateWriteShare, 0.5)                                                           \
  /* From a slot's release until it is full again; what a cluster and a miss */\
  /* in L2 add; the share of a step that a ring of two loses to slow ones. */  \
  X(refill, 1000)                                                              \
  X(clusterRefill, 400)                                                        \
  X(missRefill, 500)                                                           \
  X(shallowRingLoss, 0.25)                                                     \
  /* The least that a step takes, and what warpgroups that multiply at the */  \
  /* same time add to it. */                                                   \
  X(shortestStep, 120)                                                         \
  X(interleaving, 10)                                                          \
  /* Staging a tile: the last product's wait, the rate, and each piece. */     \
  X(drain, 100)                                                                \
  X(storeRate, 64)                                                             \
  X(piece, 60)                                                                 \
  /* Writing it: a chunk; the share of that for an SM alone; the chunks in a */\
  /* transposed piece's column; the share of the writes that a team waits */   \
  /* for, between tiles and after the last. */                                 \
  X(writeChunk, 6)                                                             \
  X(loneWriteShare, 0.5)                                                       \
  X(transposedChunks, 1)                                                       \
  X(stalledShare, 0.7)                                                         \
  X(lastShare, 0.7)                                                            \
  /* A warp's access to 32 misaligned elements, one by one or realigned, and */\
  /* to the ends of a realigned row. */                                        \
  X(elementAccess, 15)                                                         \
  X(realign, 8)                                                                \
  X(rowEnds, 50)                                                               \
  /* Parts of a split K: writing them; the kernel that adds them, each part */ \
  /* of one tile, and an SM's rate. */                                         \
  X(spillRate, 30)                                                             \
  X(reduceLaunch, 3000)                                                        \
  X(reducePart, 40)                                                            \
  X(reduceRate, 20)                                                            \
  /* The kernel that repacks an operand, and its share of the memory's rate. */\
  X(repackLaunch, 2500)                                                        \
  X(repackShare, 0.9)                                                          \
  /* Energy, as cycles of one SM's share of the power limit: for any cycle; */ \
  /* for one of the tensor cores, with what a square instruction's factors */  \
  /* add and the share that zeros take; for a line from L2, to shared memory */\
  /* and from memory. */                                                       \
  X(idleEnergy, 0.3)                                                           \
  X(multiplyEnergy, 0.7)                                                       \
  X(factorEnergy, 0.2)                                                         \
  X(zeroShare, 0.3)                                                            \
  X(lineEnergy, 0.15)                                                          \
  X(fillEnergy, 0.15)                                                          \
  X(memoryEnergy, 1.5)                                                         \
  /* Unified warps. Chips with asynchronous instructions reach their peak */   \
  /* only through those, and widening takes half of an FMA kernel's slots. */  \
  X(mmaSyncFlops, 2560)                                                        \
  X(fmaFlops, 128)                                                             \
  X(unifiedSharedRate, 128)                                                    \
  X(unifiedL2Rate, 40)                                                         \
  X(unifiedLatency, 700)                                                       \
  /* From one warp's arrival at a step's barrier until the pipes are full, */  \
  /* and the share of the other resources that the busiest does not hide. */   \
  X(unifiedStall, 100)                                                         \
  X(unifiedExposed, 0.1)
// clang-format on

struct Calibration {
#define TENSORCORE_FIELD(NAME, VALUE) double NAME = VALUE;
  TENSORCORE_CALIBRATION(TENSORCORE_FIELD)
#undef TENSORCORE_FIELD

  struct Constant {
    llvm::StringLiteral name;
    double Calibration::*value;

    static constexpr double kLeast = 1e-6;
    double getMost() const { return name.ends_with("Share") ? 1 : 1e9; }
  };
  static ArrayRef<Constant> getConstants();

  /// Constants that the file leaves out keep their built-in values, as all do
  /// for an empty `path`.
  static llvm::Expected<Calibration> read(StringRef path);
  llvm::json::Value toJSON() const;
};

} // namespace mlir::tensorcore

#endif // TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_CALIBRATION_H

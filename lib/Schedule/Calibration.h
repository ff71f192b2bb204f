//===- Calibration.h - The cost model's constants -------------------------===//
//
// Times are in cycles, and rates in bytes a cycle. `tc-calibrate` fits them to
// a sweep, and docs/performance.md says where the built-in values come from.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_SCHEDULE_CALIBRATION_H
#define TENSORCORE_SCHEDULE_CALIBRATION_H

#include "mlir/Support/LLVM.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/JSON.h"

namespace mlir::tensorcore {

// clang-format off
#define TENSORCORE_CALIBRATION(X)                                              \
  /* The shares of the highest clock and of the memory's rate that last. */    \
  X(clockShare, 0.862)                                                         \
  X(memoryShare, 0.892)                                                        \
  /* The orders of the norms that combine a step's limits, and a kernel's. */  \
  X(stepOrder, 8.12)                                                           \
  X(totalOrder, 5.25)                                                          \
  /* A launch; what a cluster adds; what a block saves if it can start beside */\
  /* those of the kernel before, and what it loses if two then share an SM. */ \
  X(launch, 2830)                                                              \
  X(clusterLaunch, 600)                                                        \
  X(earlyStart, 1010)                                                          \
  X(crowdingShare, 0.132)                                                      \
  /* What shared memory gives to wgmma, and takes from TMA. */                 \
  X(sharedReadRate, 185)                                                       \
  X(sharedFillRate, 191)                                                       \
  /* TMA works line by line, a line being one row of a swizzled panel. */      \
  X(line, 1.9)                                                                 \
  X(narrowLine, 1.01)                                                          \
  X(lineOutside, 1.67)                                                         \
  X(storeLine, 3.94)                                                           \
  /* L2: its rate; the lines that a row which straddles two adds; the share */ \
  /* of it that keeps what is reused. */                                       \
  X(l2LinesPerCycle, 73.1)                                                     \
  X(straddle, 2)                                                               \
  X(l2Share, 1)                                                                \
  /* Its rate for a filter gradient's windows, which few blocks share. */      \
  X(windowLinesPerCycle, 34)                                                   \
  /* Misses: their rate for each SM; what several readers add to one, and the */\
  /* share of that if they are neighbours. */                                  \
  X(crossingRate, 21.9)                                                        \
  X(sharedMiss, 1.88)                                                          \
  X(neighbourMissShare, 0.849)                                                 \
  /* From a slot's release until it is full again; what a cluster and a miss */\
  /* in L2 add; the share of a step that a ring of two loses to slow ones. */  \
  X(refill, 1550)                                                              \
  X(clusterRefill, 141)                                                        \
  X(missRefill, 332)                                                           \
  X(shallowRingLoss, 0.193)                                                    \
  /* The share that a ring of three loses, if every line misses L2. */         \
  X(exposedMiss, 0.4)                                                          \
  /* A thread's read of one element of an epilogue's input, unstaged. */       \
  X(scatteredInput, 100)                                                       \
  /* What an epilogue's instruction waits, beside another team's products. */  \
  X(issueStall, 1)                                                             \
  /* The least that a step takes, and what warpgroups that multiply at the */  \
  /* same time add to it, alone and beside another team. */                    \
  X(shortestStep, 102)                                                         \
  X(interleaving, 2.39)                                                        \
  X(teamInterleaving, 25)                                                      \
  /* Waiting for a step's products, and adding one of them to its total. */    \
  X(stepDrain, 130)                                                            \
  X(fold, 1.5)                                                                 \
  /* Staging a tile: the last product's wait, the rate, and each piece. */     \
  X(drain, 65)                                                                 \
  X(storeRate, 57.1)                                                           \
  X(piece, 110)                                                                \
  /* Writing it: a chunk; the share of that for an SM alone; the chunks in a */\
  /* transposed piece's column; the share of the writes that a team waits */   \
  /* for, between tiles and after the last. */                                 \
  X(writeChunk, 5.78)                                                          \
  X(loneWriteShare, 0.984)                                                     \
  X(transposedChunks, 0.905)                                                   \
  X(stalledShare, 0.779)                                                       \
  X(lastShare, 0.611)                                                          \
  /* The share of the last tile that reaches memory after the kernel, and of */\
  /* the partly written chunks that are read from there first. */              \
  X(lateWriteShare, 1)                                                         \
  X(partialReadShare, 1)                                                       \
  /* A warp's access to 32 misaligned elements, one by one or realigned, and */\
  /* to the ends of a realigned row. */                                        \
  X(elementAccess, 27.2)                                                       \
  X(realign, 9)                                                                \
  X(rowEnds, 110)                                                              \
  /* Parts of a split K: writing them; the kernel that adds them, each part */ \
  /* of one tile, and an SM's rate. */                                         \
  X(spillRate, 21.8)                                                           \
  X(reduceLaunch, 3840)                                                        \
  X(reducePart, 74.8)                                                          \
  X(reduceRate, 8.27)                                                          \
  /* The kernel that repacks an operand, and its share of the memory's rate. */\
  X(repackLaunch, 1220)                                                        \
  X(repackShare, 1)                                                            \
  /* Energy, as cycles of one SM's share of the power limit: for any cycle; */ \
  /* for one of the tensor cores, with what a square instruction's factors */  \
  /* add and the share that zeros take; for a line from L2, to shared memory */\
  /* and from memory. */                                                       \
  X(idleEnergy, 0.577)                                                         \
  X(multiplyEnergy, 0.227)                                                     \
  X(factorEnergy, 0.0663)                                                      \
  X(zeroShare, 1)                                                              \
  X(lineEnergy, 0.026)                                                         \
  X(fillEnergy, 0.0985)                                                        \
  X(memoryEnergy, 1.07)                                                        \
  /* The same for a cycle of a misaligned store. */                            \
  X(misalignedEnergy, 0.3)                                                     \
  /* What a cycle of sparse products takes, over one of dense products. */     \
  X(sparseEnergy, 3.3)                                                         \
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

#endif // TENSORCORE_SCHEDULE_CALIBRATION_H

//===- Layouts.cpp - The default copies and swizzles ----------------------===//

#include "Kernels/Gemm/Config.h"
#include <numeric>

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::gemm;

static void chooseSwizzles(Config &c) {
  const Problem &p = c.problem;
  for (Operand operand : {Operand::A, Operand::B, Operand::C})
    c.swizzles[int(operand)] = std::max(
        kVectorBytes,
        std::gcd(kSwizzles[0], c.getSwizzleSpan(operand) *
                                   getBitWidth(p.get(operand).type) / 8));

  // Eight lanes read a k-block of two rows of f64, which must not share banks.
  for (Operand operand : kInputs)
    if (c.mma->usesTensorCores() && c.mma->multiply == ElementType::F64 &&
        p[operand].kMajor)
      c.swizzles[int(operand)] = kSwizzles[1];

  // A gated subtile has twice the accumulators in flight, which would spill.
  int64_t &swizzle = c.swizzles[int(Operand::C)];
  if (c.rhsCount > 1 && c.getAccumulators() > 160)
    swizzle = std::min(swizzle, kSwizzles[1]);

  // Segments are cut between subtiles, so narrow ones waste the least room.
  if (!p.result.aligned && p.result.contiguous && p.epilogue.auxOutputs == 0)
    swizzle = std::min(swizzle, std::max(Segments::kSectorBytes,
                                         8 * getByteWidth(p.result.type)));
}

Schedule gemm::chooseLayouts(Config c, const Overrides &pinned) {
  const Problem &p = c.problem;
  bool byTMA =
      c.mma->readsShared() || (p.mayUseTMA() && c.mma->usesTensorCores());
  c.load = pinned.load.value_or(byTMA ? CopyKind::TMA
                                      : getThreadCopy(*p.target.chip));
  c.repack = pinned.repack.value_or(c.load == CopyKind::Gather ? Repack::None
                                                               : Repack::Both);
  c.store = pinned.store.value_or(
      p.mayUseTMA() && p.result.aligned && !p.result.im2col ? CopyKind::TMA
                                                            : CopyKind::Plain);
  if (pinned.swizzles.empty())
    chooseSwizzles(c);
  else
    llvm::copy(pinned.swizzles, c.swizzles.begin());

  // TMA stores narrow rows slowly, and loads nothing meanwhile. Rows that start
  // inside a sector are slow too, which shows where no next tile hides it.
  Coord grid = c.getClusterGrid(p.max);
  bool endsSlowly = p.result.denseRow * getByteWidth(p.result.type) %
                        Segments::kSectorBytes &&
                    p.max.batch == 1 &&
                    grid.row * grid.column <= c.getResidentClusters();
  if (!pinned.store &&
      (c.swizzles[int(Operand::C)] < kWriteChunkBytes || endsSlowly)) {
    CopyKind usual = std::exchange(c.store, CopyKind::Plain);
    if (c.countRegisters() > c.planRegisters().consumer)
      c.store = usual;
  }
  return c;
}

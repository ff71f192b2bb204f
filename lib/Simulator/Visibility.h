//===- Visibility.h - Which writes of other clusters may be read ----------===//
//
// A plain write is certain to reach another cluster's plain read only through
// PTX's release and acquire patterns: the writer releases and then writes
// atomically, and the reader reads atomically and then acquires. This class
// checks the order of those steps. It is lenient in that any thread of a
// cluster may take a step for it, and the two atomics need not have the same
// address.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_SIMULATOR_VISIBILITY_H
#define TENSORCORE_SIMULATOR_VISIBILITY_H

#include "llvm/ADT/DenseMap.h"

#include <array>
#include <deque>
#include <optional>
#include <vector>

namespace mlir::tensorcore::sim {

/// Methods take the index of a block in the grid.
class Visibility {
public:
  Visibility(unsigned blocks, unsigned clusterSize)
      : clusterSize(clusterSize), clusters(blocks / clusterSize) {}

  /// These are the four steps, in the order in which they must happen.
  void release(unsigned block) { ++getCluster(block).epoch; }
  void writeAtomically(unsigned block);
  void readAtomically(unsigned block) { getCluster(block).readTime = ++time; }
  void acquire(unsigned block);

  /// Records a plain write. If it changes nothing, a reader that may see an
  /// earlier write of the same bytes still may.
  void addWrite(unsigned block, uint64_t address, uint64_t bytes, bool changes);

  struct Race {
    unsigned writer;
    /// Whether the writer took its steps, so that the reader is to blame.
    bool isReleased;
  };
  /// Finds a write that a plain read by `block` is not certain to see.
  std::optional<Race> findRace(unsigned block, uint64_t address,
                               uint64_t bytes) const;

private:
  static constexpr unsigned kLineBytes = 64, kPageLines = 64;

  struct ClusterState {
    /// Each release ends an epoch.
    uint32_t epoch = 0;
    /// For each epoch, the time of the first atomic write after its end.
    std::vector<uint64_t> publishTimes;
    /// The time of the last atomic read, and of the last one before an acquire.
    uint64_t readTime = 0, acquiredTime = 0;
  };

  /// The bytes of a line that a block wrote in one epoch, and that still have
  /// the values which it wrote.
  struct Write {
    uint64_t mask;
    uint32_t block, epoch;
    Write *next;
  };

  ClusterState &getCluster(unsigned block) {
    return clusters[block / clusterSize];
  }

  unsigned clusterSize;
  std::vector<ClusterState> clusters;
  uint64_t time = 0;
  /// Each line of a page has a list of writes.
  llvm::DenseMap<uint64_t, std::array<Write *, kPageLines>> pages;
  std::deque<Write> writes;
};

} // namespace mlir::tensorcore::sim

#endif // TENSORCORE_SIMULATOR_VISIBILITY_H

//===- Visibility.cpp - Which writes of other clusters may be read --------===//

#include "Simulator/Visibility.h"

#include "llvm/Support/MathExtras.h"

using namespace mlir::tensorcore::sim;

/// The bytes from `address` up to `end` that lie in the line of `address`.
static uint64_t getLineMask(uint64_t address, uint64_t end) {
  constexpr uint64_t kBits = 64;
  return llvm::maskTrailingOnes<uint64_t>(std::min(end - address, kBits))
         << address % kBits;
}

void Visibility::writeAtomically(unsigned block) {
  ClusterState &cluster = getCluster(block);
  cluster.publishTimes.resize(cluster.epoch, ++time);
}

void Visibility::acquire(unsigned block) {
  ClusterState &cluster = getCluster(block);
  cluster.acquiredTime = cluster.readTime;
}

void Visibility::addWrite(unsigned block, uint64_t address, uint64_t bytes,
                          bool changes) {
  uint32_t epoch = getCluster(block).epoch;
  for (uint64_t end = address + bytes; address < end;
       address = llvm::alignTo(address + 1, kLineBytes)) {
    uint64_t line = address / kLineBytes, mask = getLineMask(address, end);
    Write *&first = pages[line / kPageLines][line % kPageLines];
    Write *own = nullptr, *unused = nullptr;
    for (Write *write = first; write; write = write->next) {
      if (changes)
        write->mask &= ~mask;
      if (write->block == block && write->epoch == epoch)
        own = write;
      else if (!write->mask)
        unused = write;
    }
    if (own)
      own->mask |= mask;
    else if (unused)
      *unused = {mask, block, epoch, unused->next};
    else
      first = &writes.emplace_back(Write{mask, block, epoch, first});
  }
}

std::optional<Visibility::Race>
Visibility::findRace(unsigned block, uint64_t address, uint64_t bytes) const {
  const ClusterState &reader = clusters[block / clusterSize];
  for (uint64_t end = address + bytes; address < end;
       address = llvm::alignTo(address + 1, kLineBytes)) {
    uint64_t line = address / kLineBytes, unseen = getLineMask(address, end);
    auto page = pages.find(line / kPageLines);
    if (page == pages.end())
      continue;
    const Write *first = page->second[line % kPageLines];
    // The writes of a byte all have its value, so seeing one of them is enough.
    for (const Write *write = first; write && unseen; write = write->next) {
      const ClusterState &writer = clusters[write->block / clusterSize];
      if (&writer == &reader ||
          (write->epoch < writer.publishTimes.size() &&
           writer.publishTimes[write->epoch] < reader.acquiredTime))
        unseen &= ~write->mask;
    }
    for (const Write *write = first; write && unseen; write = write->next)
      if (write->mask & unseen)
        return Race{
            write->block,
            write->epoch <
                clusters[write->block / clusterSize].publishTimes.size()};
  }
  return std::nullopt;
}

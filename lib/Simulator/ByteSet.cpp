//===- ByteSet.cpp - A set of addresses -----------------------------------===//

#include "Simulator/ByteSet.h"

using namespace mlir::tensorcore::sim;

static constexpr unsigned kPageBytes = 16384;

/// Calls `visit` with each page of a range, and the range's bounds in it.
template <typename VisitFn>
static void forEachPage(uint64_t address, uint64_t bytes, VisitFn visit) {
  while (bytes) {
    unsigned begin = address % kPageBytes;
    unsigned count = std::min<uint64_t>(bytes, kPageBytes - begin);
    visit(address / kPageBytes, begin, begin + count);
    address += count;
    bytes -= count;
  }
}

void ByteSet::insert(uint64_t address, uint64_t bytes) {
  forEachPage(address, bytes, [&](uint64_t page, unsigned begin, unsigned end) {
    auto [found, isNew] = pages.try_emplace(page);
    llvm::BitVector &bits = found->second;
    if (isNew && end - begin < kPageBytes)
      bits.resize(kPageBytes);
    if (!bits.empty())
      bits.set(begin, end);
  });
}

void ByteSet::erase(uint64_t address, uint64_t bytes) {
  forEachPage(address, bytes, [&](uint64_t page, unsigned begin, unsigned end) {
    auto found = pages.find(page);
    if (found == pages.end())
      return;
    llvm::BitVector &bits = found->second;
    bits.resize(kPageBytes, true);
    if (bits.reset(begin, end).none())
      pages.erase(found);
  });
}

void ByteSet::subtract(const ByteSet &other) {
  for (const auto &[page, otherBits] : other.pages) {
    auto found = pages.find(page);
    if (found == pages.end())
      continue;
    llvm::BitVector &bits = found->second;
    bits.resize(kPageBytes, true);
    if (otherBits.empty() || bits.reset(otherBits).none())
      pages.erase(found);
  }
}

bool ByteSet::overlaps(uint64_t address, uint64_t bytes) const {
  bool result = false;
  forEachPage(address, bytes, [&](uint64_t page, unsigned begin, unsigned end) {
    if (auto found = pages.find(page); found != pages.end())
      result |=
          found->second.empty() || found->second.find_first_in(begin, end) >= 0;
  });
  return result;
}

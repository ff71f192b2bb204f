//===- Temporaries.cpp - Allocates a call's temporaries -------------------===//

#include "Runtime/Temporaries.h"

#include <algorithm>

using namespace mlir::tensorcore::runtime;

Temporaries::~Temporaries() {
  for (void *memory : allocated)
    device->release(memory);
}

Status Temporaries::allocate(size_t bytes, void *&memory) {
  memory = nullptr;
  if (bytes == 0)
    return {};
  size_t padded = bytes + -bytes % kWorkspaceAlignment;
  char *base = static_cast<char *>(workspace.data), *begin = base;
  auto next = live.begin();
  for (; next != live.end() && size_t(next->begin - begin) < padded; ++next)
    begin = next->end;
  if (size_t end = begin - base + padded; end <= workspace.bytes) {
    peakBytes = std::max(peakBytes, end);
    live.insert(next, {begin, begin + padded});
    memory = begin;
    return {};
  }
  if (!device)
    return Status("the temporaries do not fit the workspace");
  TENSORCORE_TRY(device->allocate(bytes, memory));
  allocated.push_back(memory);
  return {};
}

void Temporaries::release(void *memory) {
  auto own = std::find(allocated.begin(), allocated.end(), memory);
  auto placed = std::find_if(live.begin(), live.end(), [&](Block block) {
    return block.begin == memory;
  });
  if (own != allocated.end()) {
    allocated.erase(own);
    device->release(memory);
  } else if (placed != live.end()) {
    live.erase(placed);
  }
}

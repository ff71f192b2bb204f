//===- Temporaries.cpp - Allocates a call's temporaries -------------------===//

#include "Runtime/Temporaries.h"

#include <algorithm>

using namespace mlir::tensorcore::runtime;

Temporaries::~Temporaries() {
  while (device && !live.empty())
    release(live.back().begin);
}

Status Temporaries::allocate(size_t bytes, void *&memory) {
  memory = nullptr;
  if (bytes == 0)
    return {};
  if (device) {
    TENSORCORE_TRY(device->allocate(bytes, memory));
    live.push_back({static_cast<char *>(memory), nullptr});
    return {};
  }
  bytes += -bytes % kWorkspaceAlignment;
  char *base = static_cast<char *>(workspace.data), *begin = base;
  auto next = live.begin();
  for (; next != live.end() && size_t(next->begin - begin) < bytes; ++next)
    begin = next->end;
  peakBytes = std::max(peakBytes, begin - base + bytes);
  if (peakBytes > workspace.bytes)
    return Status("the temporaries do not fit the workspace");
  live.insert(next, {begin, begin + bytes});
  memory = begin;
  return {};
}

void Temporaries::release(void *memory) {
  auto found = std::find_if(live.begin(), live.end(),
                            [&](Block block) { return block.begin == memory; });
  if (found == live.end())
    return;
  live.erase(found);
  if (device)
    device->release(memory);
}

//===- Device.cpp - What all devices share --------------------------------===//

#include "Runtime/Device.h"

#include <algorithm>
#include <cstring>

using namespace mlir::tensorcore::runtime;

static Status upload(Device &device, const Constant &constant, char *to) {
  if (constant.repeats == 1)
    return device.initialize(to, constant.data, constant.bytes);
  // A splat may be larger than host memory, so it is uploaded in chunks.
  constexpr int64_t kRepeatsPerChunk = int64_t{1} << 20;
  std::vector<char> chunk(std::min(constant.repeats, kRepeatsPerChunk) *
                          constant.bytes);
  for (size_t at = 0; at < chunk.size(); at += constant.bytes)
    std::memcpy(&chunk[at], constant.data, constant.bytes);
  size_t total = constant.bytes * constant.repeats;
  for (size_t at = 0; at < total; at += chunk.size())
    TENSORCORE_TRY(device.initialize(to + at, chunk.data(),
                                     std::min(chunk.size(), total - at)));
  return {};
}

Module::~Module() {
  for (auto [key, memory] : constants)
    device.release(memory);
}

Status Module::getConstant(const Constant &constant, void *&memory) {
  memory = nullptr;
  size_t bytes = constant.bytes * constant.repeats;
  if (bytes == 0)
    return {};
  std::lock_guard lock(constantsMutex);
  std::pair key(constant.data, constant.repeats);
  if (auto known = constants.find(key); known != constants.end()) {
    memory = known->second;
    return {};
  }
  TENSORCORE_TRY(device.allocate(bytes, memory));
  Status uploaded = upload(device, constant, static_cast<char *>(memory));
  if (uploaded.failed())
    device.release(memory);
  else
    constants.emplace(key, memory);
  return uploaded;
}

Status Device::withWorkspace(size_t bytes, void * /*stream*/,
                             const std::function<Status(void *)> &enqueue) {
  void *memory = nullptr;
  TENSORCORE_TRY(allocate(bytes, memory));
  Status enqueued = enqueue(memory);
  release(memory);
  return enqueued;
}

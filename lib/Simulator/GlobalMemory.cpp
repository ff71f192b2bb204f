//===- GlobalMemory.cpp - The device's allocations ------------------------===//

#include "Simulator/GlobalMemory.h"

#include "llvm/Support/FormatVariadic.h"

#include <cstring>

using namespace mlir::tensorcore::sim;

/// Each allocation has unused address space on both sides, so that an overrun
/// does not land in a neighbor. The extra 256 bytes keep allocations from being
/// better aligned than promised.
static constexpr size_t kMarginBytes = (size_t{16} << 20) + 256;

std::error_code GlobalMemory::allocate(size_t bytes, void *&memory) {
  using llvm::sys::Memory;
  if (bytes > SIZE_MAX / 2)
    return std::make_error_code(std::errc::not_enough_memory);
  std::error_code error;
  llvm::sys::OwningMemoryBlock mapping(
      Memory::allocateMappedMemory(bytes + 2 * kMarginBytes, nullptr,
                                   Memory::MF_READ | Memory::MF_WRITE, error));
  if (error)
    return error;
  std::byte *data = static_cast<std::byte *>(mapping.base()) + kMarginBytes;
  std::memset(data, 0xff, bytes);
  uint64_t end =
      reinterpret_cast<uint64_t>(mapping.base()) + mapping.allocatedSize();
  allocations.emplace(end, Allocation{std::move(mapping), data, bytes});
  memory = data;
  return {};
}

uint64_t GlobalMemory::release(void *memory) {
  auto found = allocations.upper_bound(reinterpret_cast<uint64_t>(memory));
  if (found == allocations.end() || found->second.data != memory)
    return 0;
  uint64_t bytes = found->second.bytes;
  allocations.erase(found);
  return bytes;
}

const GlobalMemory::Allocation *GlobalMemory::findNear(uint64_t address) const {
  auto found = allocations.upper_bound(address);
  if (found == allocations.end() ||
      address < reinterpret_cast<uint64_t>(found->second.mapping.base()))
    return nullptr;
  return &found->second;
}

std::byte *GlobalMemory::find(uint64_t address, uint64_t bytes) const {
  const Allocation *near = findNear(address);
  if (!near)
    return nullptr;
  uint64_t offset = address - reinterpret_cast<uint64_t>(near->data);
  if (offset > near->bytes || bytes > near->bytes - offset)
    return nullptr;
  return near->data + offset;
}

std::string GlobalMemory::describe(uint64_t address) const {
  const Allocation *near = findNear(address);
  if (!near)
    return llvm::formatv("at {0:x}, which is near no allocation", address);
  return llvm::formatv(
      "at offset {0} of an allocation of {1} bytes",
      static_cast<int64_t>(address - reinterpret_cast<uint64_t>(near->data)),
      near->bytes);
}

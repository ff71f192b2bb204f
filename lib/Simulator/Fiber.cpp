//===- Fiber.cpp - Coroutines on one host thread --------------------------===//
//
// This uses the layer below boost::context::fiber. That class destroys a
// suspended fiber by throwing through it, and neither compiled kernels nor this
// library can be unwound.
//
//===----------------------------------------------------------------------===//

#include "Simulator/Fiber.h"

#include "llvm/Support/Process.h"

#include <boost/context/detail/fcontext.hpp>

using namespace mlir::tensorcore::sim;
namespace fcontext = boost::context::detail;

namespace {
struct Handover {
  Fiber *from, *to;
};
} // namespace

/// Only the pages that a thread touches take memory.
static constexpr size_t kStackBytes = size_t{256} * 1024;

void Fiber::start(llvm::sys::MemoryBlock stack, void (*newBody)(void *),
                  void *newArgument) {
  body = newBody;
  argument = newArgument;
  context = fcontext::make_fcontext(
      static_cast<char *>(stack.base()) + stack.allocatedSize(),
      stack.allocatedSize(), [](fcontext::transfer_t transfer) {
        auto [from, to] = *static_cast<Handover *>(transfer.data);
        from->context = transfer.fctx;
        to->body(to->argument);
      });
}

void Fiber::switchTo(Fiber &next) {
  Handover handover{this, &next};
  fcontext::transfer_t transfer =
      fcontext::jump_fcontext(next.context, &handover);
  static_cast<Handover *>(transfer.data)->from->context = transfer.fctx;
}

std::error_code StackPool::allocate(size_t count) {
  using llvm::sys::Memory;
  pageBytes = llvm::sys::Process::getPageSizeEstimate();
  std::error_code error;
  memory = llvm::sys::OwningMemoryBlock(Memory::allocateMappedMemory(
      count * (pageBytes + kStackBytes), nullptr, Memory::MF_READ, error));
  for (size_t index = 0; index < count && !error; ++index)
    error = Memory::protectMappedMemory((*this)[index],
                                        Memory::MF_READ | Memory::MF_WRITE);
  return error;
}

llvm::sys::MemoryBlock StackPool::operator[](size_t index) const {
  char *guard =
      static_cast<char *>(memory.base()) + index * (pageBytes + kStackBytes);
  // The tops are staggered, or a warp's frames would share a few cache sets.
  return {guard + pageBytes, kStackBytes - index % 32 * 128};
}

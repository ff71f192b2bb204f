//===- OlderLinux.cpp - Symbols that older systems lack -------------------===//
//
// LLVM's archives use two symbols that are newer than manylinux_2_34. The
// wheel's library defines them for itself, and exports neither.
//
//===----------------------------------------------------------------------===//

#include <condition_variable>
#include <cstdint>
#include <cstdlib>
#include <pthread.h>
#include <unistd.h>

/// `arc4random` first appeared in glibc 2.36.
extern "C" uint32_t arc4random() noexcept {
  uint32_t value = 0;
  if (getentropy(&value, sizeof(value)) != 0)
    std::abort();
  return value;
}

/// GCC 12 gave `condition_variable::wait` a new symbol version, through which a
/// canceled thread can unwind.
#if _GLIBCXX_RELEASE >= 12
void std::condition_variable::wait(std::unique_lock<std::mutex> &lock) {
  pthread_cond_wait(native_handle(), lock.mutex()->native_handle());
}
#endif

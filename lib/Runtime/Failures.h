//===- Failures.h - Checks that fail on the device ------------------------===//

#ifndef TENSORCORE_RUNTIME_FAILURES_H
#define TENSORCORE_RUNTIME_FAILURES_H

#include "Runtime/Device.h"

#include <atomic>
#include <string_view>

namespace mlir::tensorcore::runtime {

/// Gives consecutive codes to checks, and returns the first. `texts` has the
/// place and the message of each, and a zero ends every text. Equal texts get
/// equal codes, which stay valid when the function is gone.
int64_t declareChecks(std::string_view texts);

/// "place: message", in which each `{}` stands for the next value while there
/// is one.
std::string formatFailure(std::string_view place, std::string_view message,
                          const int64_t *values, int64_t count);

/// Owns a `FailureRecord` on a device.
class Failures {
public:
  /// One that is `polled` serves many calls, and lives as long as its device.
  /// Any other serves one call, and has no flag.
  Failures(Device &device, bool polled) : device(device), polled(polled) {}
  Failures(const Failures &) = delete;
  ~Failures();

  /// The record is made when a kernel first needs it.
  Status getRecord(void *&address);

  /// Whether a kernel has failed. It neither waits nor calls the driver.
  bool isFlagged() const;

  /// Waits for `stream`, and returns the failure if there is one. One that is
  /// polled then starts anew.
  Status take(void *stream);

private:
  Device &device;
  bool polled;
  std::mutex mutex;
  std::atomic<void *> record = nullptr;
  std::atomic<int64_t *> flag = nullptr;
};

} // namespace mlir::tensorcore::runtime

#endif // TENSORCORE_RUNTIME_FAILURES_H

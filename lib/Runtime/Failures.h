//===- Failures.h - Checks that fail on the device ------------------------===//

#ifndef TENSORCORE_RUNTIME_FAILURES_H
#define TENSORCORE_RUNTIME_FAILURES_H

#include "Runtime/Device.h"

#include <atomic>
#include <string_view>

namespace mlir::tensorcore::runtime {

/// Gives consecutive codes to checks, and returns the first. `texts` has the
/// source location and the message of each check, as null-terminated strings.
/// Equal texts get equal codes, which stay valid when the function is gone.
int64_t declareChecks(std::string_view texts);

/// Formats "location: message". Each `{}` in the message is replaced by the
/// next value, until the values run out.
std::string formatFailure(std::string_view location, std::string_view message,
                          const int64_t *values, int64_t count);

/// Owns a `FailureRecord` on a device.
class Failures {
public:
  /// A `polled` record serves many calls, and lives as long as its device. Any
  /// other record serves one call, and has no flag.
  Failures(Device &device, bool polled) : device(device), polled(polled) {}
  Failures(const Failures &) = delete;
  ~Failures();

  /// Gets the record's device address, and allocates it on first use.
  Status getRecord(void *&address);

  /// Whether a kernel has failed. This neither waits nor calls the driver.
  bool isFlagged() const;

  /// Waits for `stream`, and returns the failure if there is one. A polled
  /// record is then cleared.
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

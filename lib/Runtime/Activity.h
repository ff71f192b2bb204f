//===- Activity.h - The log, the totals and NVTX ranges -------------------===//

#ifndef TENSORCORE_RUNTIME_ACTIVITY_H
#define TENSORCORE_RUNTIME_ACTIVITY_H

#include <atomic>
#include <cstdint>
#include <functional>
#include <string>

namespace mlir::tensorcore::runtime {

enum class LogLevel : uint8_t { Off, Error, Warning, Info, Debug };

/// Receives log messages, from any thread.
using LogWriter = std::function<void(LogLevel, const char *message)>;

/// Replaces what `$TENSORCORE_LOG` says. With no `writer`, messages go to
/// standard error.
void setLog(LogLevel level, LogWriter writer);

bool isLogged(LogLevel level);
void log(LogLevel level, const std::string &message);

/// The process-wide counters, in the order of the C API's `TcTotal`.
enum class Total : uint8_t {
  Calls,
  Launches,
  Operations,
  Compiles,
  MemoryHits,
  DiskHits,
  Count
};

void addToTotal(Total total, double amount = 1);
double getTotal(Total total);

/// Whether a profiler receives NVTX ranges.
bool hasProfiler();

/// A scoped NVTX range, which does nothing if no profiler is attached.
class ProfilerRange {
public:
  explicit ProfilerRange(const char *name);
  ProfilerRange(const ProfilerRange &) = delete;
  ~ProfilerRange();
};

} // namespace mlir::tensorcore::runtime

#endif // TENSORCORE_RUNTIME_ACTIVITY_H

//===- Activity.cpp - The log and the totals ------------------------------===//

#include "Runtime/Activity.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <string_view>

using namespace mlir::tensorcore;
using namespace mlir::tensorcore::runtime;

static constexpr const char *kLevelNames[] = {"off", "error", "warning", "info",
                                              "debug"};

static LogLevel readLevel() {
  const char *given = std::getenv("TENSORCORE_LOG");
  if (!given || !*given)
    return LogLevel::Off;
  const auto *name = std::find(std::begin(kLevelNames), std::end(kLevelNames),
                               std::string_view(given));
  if (name != std::end(kLevelNames))
    return LogLevel(name - kLevelNames);
  std::fputs("tensorcore: warning: TENSORCORE_LOG is not off, error, warning, "
             "info or debug\n",
             stderr);
  return LogLevel::Warning;
}

namespace {
struct Log {
  std::atomic<LogLevel> level = readLevel();
  std::mutex mutex;
  LogWriter writer;
};
} // namespace

static Log &getLog() {
  // The log is never destroyed, as threads may outlive static objects.
  static auto *log = new Log;
  return *log;
}

void runtime::setLog(LogLevel level, LogWriter writer) {
  std::lock_guard lock(getLog().mutex);
  getLog().level = level;
  getLog().writer = std::move(writer);
}

bool runtime::isLogged(LogLevel level) { return level <= getLog().level; }

void runtime::log(LogLevel level, const std::string &message) {
  if (!isLogged(level) || message.empty())
    return;
  // The writer may take locks of its own, such as Python's.
  std::unique_lock lock(getLog().mutex);
  LogWriter writer = getLog().writer;
  lock.unlock();
  std::string line = message.substr(0, message.find_last_not_of('\n') + 1);
  if (writer)
    writer(level, line.c_str());
  else
    std::fprintf(stderr, "tensorcore: %s: %s\n", kLevelNames[int(level)],
                 line.c_str());
}

/// The totals are doubles, as a GPU's operation count would overflow 64 bits in
/// hours.
static std::atomic<double> totals[int(Total::Count)];

void runtime::addToTotal(Total total, double amount) {
  std::atomic<double> &sum = totals[int(total)];
  for (double old = sum; !sum.compare_exchange_weak(old, old + amount);)
    ;
}

double runtime::getTotal(Total total) { return totals[int(total)]; }

//===- Failures.cpp - Checks that fail on the device ----------------------===//

#include "Runtime/Failures.h"

#include "ABI/FailureRecord.h"

#include <algorithm>

using namespace mlir::tensorcore;
using namespace mlir::tensorcore::runtime;

namespace {
struct DeclaredChecks {
  std::mutex mutex;
  std::map<std::string, int64_t, std::less<>> firstCodes;
  /// The source location and the message of each code from 1 on. The views
  /// point into the keys of `firstCodes`.
  std::vector<std::pair<std::string_view, std::string_view>> texts;
};
} // namespace

/// The table is never destroyed, as threads may outlive static objects.
static DeclaredChecks &getDeclaredChecks() {
  static auto *checks = new DeclaredChecks;
  return *checks;
}

int64_t runtime::declareChecks(std::string_view texts) {
  DeclaredChecks &checks = getDeclaredChecks();
  std::lock_guard lock(checks.mutex);
  if (auto known = checks.firstCodes.find(texts);
      known != checks.firstCodes.end())
    return known->second;
  auto added = checks.firstCodes.emplace(texts, checks.texts.size() + 1).first;
  for (const char *next = added->first.data(), *end = next + texts.size();
       next < end;) {
    std::string_view location = next, message = next + location.size() + 1;
    checks.texts.emplace_back(location, message);
    next += location.size() + message.size() + 2;
  }
  return added->second;
}

std::string runtime::formatFailure(std::string_view location,
                                   std::string_view message,
                                   const int64_t *values, int64_t count) {
  std::string text = std::string(location) + ": ";
  for (int64_t i = 0; i < count; ++i) {
    size_t hole = message.find("{}");
    if (hole == std::string_view::npos)
      break;
    text.append(message.substr(0, hole)).append(std::to_string(values[i]));
    message.remove_prefix(hole + 2);
  }
  return text.append(message);
}

static std::string formatRecord(const FailureRecord &record) {
  DeclaredChecks &checks = getDeclaredChecks();
  std::lock_guard lock(checks.mutex);
  if (uint64_t(record.code) > checks.texts.size())
    return "something overwrote the record of failures";
  auto [location, message] = checks.texts[record.code - 1];
  return formatFailure(location, message, record.values,
                       std::min(record.count, FailureRecord::kMaxValues));
}

Failures::~Failures() {
  if (record)
    device.release(record);
}

Status Failures::getRecord(void *&address) {
  if ((address = record))
    return {};
  std::lock_guard lock(mutex);
  if ((address = record))
    return {};
  FailureRecord empty;
  if (polled && !flag) {
    TENSORCORE_TRY(device.allocateFlag(empty.flag));
    flag = empty.flag;
  }
  empty.flag = flag;
  TENSORCORE_TRY(device.allocate(sizeof(empty), address));
  Status cleared = device.initialize(address, &empty, sizeof(empty));
  if (cleared.failed())
    device.release(address);
  else
    record = address;
  return cleared;
}

bool Failures::isFlagged() const {
  const int64_t *word = flag;
  return word && __atomic_load_n(word, __ATOMIC_ACQUIRE);
}

Status Failures::take(void *stream) {
  std::lock_guard lock(mutex);
  // Another thread may have taken the failure.
  if (!record || (polled && !isFlagged()))
    return {};
  FailureRecord found;
  TENSORCORE_TRY(device.fetch(&found, record, sizeof(found), stream));
  if (found.code == 0)
    return {};
  if (!polled)
    return Status(formatRecord(found));
  // No kernel sets the flag again until the code is 0.
  __atomic_store_n(flag.load(), 0, __ATOMIC_RELEASE);
  int64_t none = 0;
  TENSORCORE_TRY(device.initialize(record, &none, sizeof(none)));
  return Status("an earlier call failed on the GPU: " + formatRecord(found));
}

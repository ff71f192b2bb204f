//===- Nvtx.cpp - Ranges for Nsight ---------------------------------------===//
//
// NVTX 3 has no library to link. A profiler names an injection library in the
// environment, and that library fills in the client's function tables.
//
//===----------------------------------------------------------------------===//

#include "Runtime/Activity.h"

#include <cstdlib>
#include <dlfcn.h>

using namespace mlir::tensorcore::runtime;

namespace {
using Function = void (*)();

/// The tables are numbered from 1, and so are their functions.
constexpr unsigned kTables = 7, kEntries = 64;
constexpr unsigned kCoreTable = 1, kRangePush = 9, kRangePop = 11;

Function functions[kTables][kEntries];
Function *entries[kTables][kEntries + 1];
} // namespace

static int getFunctionTable(unsigned table, Function ***start, unsigned *size) {
  if (table == 0 || table >= kTables)
    return 0;
  for (unsigned entry = 1; entry < kEntries; ++entry)
    entries[table][entry] = &functions[table][entry];
  if (start)
    *start = entries[table];
  if (size)
    *size = kEntries - 1;
  return 1;
}

static const void *getExportTable(uint32_t id) {
  static const struct {
    size_t size;
    decltype(&getFunctionTable) get;
  } callbacks{sizeof(callbacks), getFunctionTable};
  static const struct {
    size_t size;
    uint32_t version, reserved;
    void (*tellVersion)(uint32_t);
  } version{sizeof(version), 3, 0, [](uint32_t) {}};
  constexpr uint32_t kCallbacks = 1, kVersion = 3;
  return id == kCallbacks ? static_cast<const void *>(&callbacks)
         : id == kVersion ? &version
                          : nullptr;
}

bool mlir::tensorcore::runtime::hasProfiler() {
  static const bool attached = [] {
    const char *path = std::getenv("NVTX_INJECTION64_PATH");
    void *library = path ? dlopen(path, RTLD_LAZY) : nullptr;
    auto *attach = reinterpret_cast<int (*)(decltype(&getExportTable))>(
        library ? dlsym(library, "InitializeInjectionNvtx2") : nullptr);
    return attach && attach(getExportTable) &&
           functions[kCoreTable][kRangePush] &&
           functions[kCoreTable][kRangePop];
  }();
  return attached;
}

ProfilerRange::ProfilerRange(const char *name) {
  if (hasProfiler())
    reinterpret_cast<int (*)(const char *)>(functions[kCoreTable][kRangePush])(
        name);
}

ProfilerRange::~ProfilerRange() {
  if (hasProfiler())
    reinterpret_cast<int (*)()>(functions[kCoreTable][kRangePop])();
}

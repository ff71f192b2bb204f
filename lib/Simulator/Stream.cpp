//===- Stream.cpp - The writes that a launch may overlap ------------------===//

#include "Simulator/Stream.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Twine.h"

using namespace mlir::tensorcore::sim;

static constexpr llvm::StringLiteral kCaller = "the caller";

void Stream::addCallerWrite(const void *memory, uint64_t bytes) {
  Work work{kCaller.str(), {}};
  work.written.insert(reinterpret_cast<uint64_t>(memory), bytes);
  append(std::move(work));
}

void Stream::forget(const void *memory, uint64_t bytes) {
  for (Work &work : inFlight)
    work.written.erase(reinterpret_cast<uint64_t>(memory), bytes);
  dropEmptyWork();
}

void Stream::beginLaunch(llvm::StringRef kernel, bool isDependent) {
  if (!isDependent)
    synchronize();
  running = {("kernel '" + kernel + "'").str(), {}};
  hasWaited = holdsDependents = false;
}

void Stream::endLaunch() {
  if (holdsDependents)
    synchronize();
  append(std::move(running));
}

const std::string *Stream::findWriter(uint64_t address, uint64_t bytes) const {
  for (const Work &work : inFlight)
    if (work.written.overlaps(address, bytes))
      return &work.name;
  return nullptr;
}

void Stream::append(Work work) {
  for (Work &older : inFlight)
    older.written.subtract(work.written);
  inFlight.push_back(std::move(work));
  dropEmptyWork();
}

void Stream::dropEmptyWork() {
  llvm::erase_if(inFlight,
                 [](const Work &work) { return work.written.empty(); });
}

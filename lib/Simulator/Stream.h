//===- Stream.h - The writes that a launch may overlap --------------------===//
//
// Launches run one after another, but on a GPU a dependent launch starts while
// earlier work may still run. The stream keeps the bytes which that work
// writes, so that reading one before `griddepcontrol.wait` is a fault under
// every seed.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_SIMULATOR_STREAM_H
#define TENSORCORE_SIMULATOR_STREAM_H

#include "Simulator/ByteSet.h"

#include <string>
#include <vector>

namespace mlir::tensorcore::sim {

class Stream {
public:
  /// Stands for work that the caller enqueued, and that writes the range.
  void addCallerWrite(const void *memory, uint64_t bytes);
  /// Takes the range out of every write in flight.
  void forget(const void *memory, uint64_t bytes);
  /// Ends everything in flight.
  void synchronize() { inFlight.clear(); }

  void beginLaunch(llvm::StringRef kernel, bool isDependent);
  void addKernelWrite(uint64_t address, uint64_t bytes) {
    running.written.insert(address, bytes);
  }
  void endLaunch();

  /// Names the earlier work that may still write part of the range, if any.
  const std::string *findWriter(uint64_t address, uint64_t bytes) const;

  /// Whether a thread of the running launch has finished a wait.
  bool hasWaited = false;
  /// Whether one did so before its block released dependents. The next launch
  /// then starts only after all earlier work has ended.
  bool holdsDependents = false;

private:
  struct Work {
    std::string name;
    ByteSet written;
  };

  void append(Work work);
  void dropEmptyWork();

  /// The oldest work comes first. Work never ends before older work does, so
  /// only the last writer of a byte keeps it, which bounds the memory.
  std::vector<Work> inFlight;
  Work running;
};

} // namespace mlir::tensorcore::sim

#endif // TENSORCORE_SIMULATOR_STREAM_H

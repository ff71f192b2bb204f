//===- CudaReplay.h - Repeated calls as CUDA graphs -----------------------===//
//
// A launch costs the host several microseconds, which is more than a short
// kernel takes on the GPU. Calls that repeat mostly launch the same kernels on
// the same addresses, so the runtime keeps a graph of them, and updates only
// the nodes that differ. The host function still runs on every call, so a
// replay launches exactly what the call would have launched one by one.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_RUNTIME_CUDAREPLAY_H
#define TENSORCORE_RUNTIME_CUDAREPLAY_H

#include "Runtime/CudaDriver.h"

#include <list>
#include <mutex>
#include <vector>

namespace mlir::tensorcore::runtime {

/// A launch of a loaded kernel, without its parameters.
struct CudaLaunch {
  Status enqueue(void **parameters, void *stream) const;

  void *function;
  unsigned blocks, threads, sharedBytes;
  bool isDependent;
};

/// The launches of one call, with copies of their parameters.
class CudaLaunchList {
public:
  /// Each character of `parameterBytes` is the size of one parameter.
  void add(const CudaLaunch &launch, void **parameters,
           const char *parameterBytes);

  size_t size() const { return entries.size(); }
  const CudaLaunch &operator[](size_t index) const {
    return entries[index].launch;
  }
  /// Points to each of a launch's parameters.
  std::vector<void *> getParameters(size_t index);

  bool hasSameKernels(const CudaLaunchList &other) const;
  /// The launches whose grid or parameters differ from those in `other`, which
  /// must have the same kernels.
  std::vector<size_t> findChanges(const CudaLaunchList &other) const;

  /// Launches the kernels one by one.
  Status enqueue(void *stream);

private:
  struct Entry {
    CudaLaunch launch;
    const char *parameterBytes;
    /// The part of `values` that holds the parameters.
    size_t begin, end;
  };

  std::vector<Entry> entries;
  std::vector<char> values;
};

/// The graphs of one module. The stream's context must be current in all of its
/// functions.
class CudaReplays {
public:
  CudaReplays();
  ~CudaReplays();

  /// Whether the driver's graphs can express dependent launches.
  static bool isSupported();

  /// Enqueues the launches, as a graph if they repeat those of earlier calls.
  Status submit(CudaLaunchList launches, void *stream);

  /// Destroys the graphs. Launches of them that are in flight still complete.
  void clear();

private:
  class Replay;

  std::mutex mutex;
  /// The most recently used comes first. A call removes the one that it uses,
  /// so that no lock is held while it calls the driver.
  std::list<Replay> replays;
};

} // namespace mlir::tensorcore::runtime

#endif // TENSORCORE_RUNTIME_CUDAREPLAY_H

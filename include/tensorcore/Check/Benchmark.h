//===- Benchmark.h - Times a program on a GPU -----------------------------===//

#ifndef TENSORCORE_CHECK_BENCHMARK_H
#define TENSORCORE_CHECK_BENCHMARK_H

#include "tensorcore/Check/DeviceArrays.h"
#include "tensorcore/Check/Observations.h"
#include "tensorcore/Engine/Program.h"
#include "tensorcore/Runtime/Cuda.h"

namespace mlir::tensorcore {

struct Timing {
  /// The median time of one call.
  double seconds;
  double flopsPerSecond;
  /// The rate as a fraction of `getPeakFlops`.
  double peakShare;
};

/// Dense 16-bit operations in a second, with every SM at its highest clock.
inline double getPeakFlops(const runtime::DeviceInfo &device,
                           const Chip &chip) {
  return double(device.smCount * chip.flopsPerCycle) * device.hertz;
}

/// What one call does.
struct Work {
  /// Has `observations` fill in the members.
  void count(func::FuncOp function, Observations &observations);

  /// Of the products.
  double flops = 0;
  /// The bytes of each array that an op uses, by address.
  std::map<const void *, int64_t> touched;
};

/// Times a graph of calls, which rotate through copies of `arguments` so that
/// none finds its operands in L2. `first` is a copy that already exists.
llvm::Expected<Timing> benchmark(const Program &program,
                                 runtime::CudaDevice &device, int ordinal,
                                 runtime::Module &module,
                                 ArrayRef<HostArray> arguments,
                                 DeviceArrays first, const Work &work);

} // namespace mlir::tensorcore

#endif // TENSORCORE_CHECK_BENCHMARK_H

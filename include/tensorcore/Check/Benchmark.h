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
  /// The share of that time that the products would take at their peak rates.
  double peakShare;
};

/// Operations in a second, with every SM at its highest clock.
inline double getPeakFlops(const runtime::DeviceInfo &device, const Chip &chip,
                           const Instruction &instruction) {
  return double(device.smCount * instruction.getFlopsPerCycle(chip)) *
         device.hertz;
}

/// What one call does.
struct Work {
  /// Has `observations` fill in the members.
  void count(func::FuncOp function, Observations &observations);

  /// Of the products.
  double flops = 0;
  /// What they would take one SM, at the peak rate for their types.
  double cycles = 0;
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

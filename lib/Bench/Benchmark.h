//===- Benchmark.h - Times a program on a GPU -----------------------------===//

#ifndef TENSORCORE_BENCH_BENCHMARK_H
#define TENSORCORE_BENCH_BENCHMARK_H

#include "Engine/DeviceArrays.h"
#include "Engine/Observations.h"
#include "Engine/Program.h"
#include "Runtime/Cuda.h"

namespace mlir::tensorcore {

struct Timing {
  /// The median time of one call.
  double seconds;
  double flopsPerSecond;
  /// The time that the MMAs would take at their peak rates, as a fraction of
  /// `seconds`.
  double peakShare;
};

/// The peak FLOP/s of `instruction`, with every SM at its highest clock.
inline double getPeakFlops(const runtime::DeviceInfo &device, const Chip &chip,
                           const Mma &instruction) {
  Target target{&chip, chip.card};
  target.card.flopsPerCycle = chip.getFlopsPerCycle(device.name);
  return double(device.smCount * instruction.getFlopsPerCycle(target)) *
         device.hertz;
}

/// The useful work of one call, which excludes any padding that its kernels
/// compute.
struct OperationCount {
  /// Instruments `function` so that an observed call fills in the members.
  void count(func::FuncOp function, Observations &observations);

  /// The floating-point operations of the GEMMs.
  double flops = 0;
  /// The cycles that one SM would need for `flops`, at the peak rate of each
  /// type.
  double cycles = 0;
};

/// Rotating buffers: enough copies of a call's arguments that no call finds its
/// operands in L2.
class Rotation {
public:
  /// `first` is an existing copy of the arguments. One call accesses
  /// `usedBytes` of it.
  static llvm::Expected<Rotation> create(runtime::Device &device, int ordinal,
                                         ArrayRef<HostArray> arguments,
                                         DeviceArrays first, int64_t usedBytes,
                                         int64_t maxCopies);

  Rotation(Rotation &&) = default;
  Rotation &operator=(Rotation &&) = default;

  DeviceArrays &getFirst() { return copies.front(); }
  size_t countCalls() const;

  /// Captures a CUDA graph of `countCalls()` calls. If `launches` is given, it
  /// receives the launches, and the graph records a timestamp at its start and
  /// after each launch.
  llvm::Expected<std::unique_ptr<runtime::Graph>>
  capture(const Program &program, runtime::Module &module,
          std::vector<runtime::Launch> *launches = nullptr) const;

private:
  explicit Rotation(runtime::Device &device) : device(&device) {}

  runtime::Device *device;
  std::vector<ArrayLayout> layouts;
  std::vector<DeviceArrays> copies;
};

double getMedian(std::vector<double> values);

llvm::Expected<Timing> benchmark(const Program &program,
                                 runtime::Module &module,
                                 const Rotation &rotation,
                                 const OperationCount &work,
                                 const runtime::DeviceInfo &device);

struct KernelTiming {
  runtime::Launch launch;
  /// The median time from the end of the previous kernel to the end of this
  /// one.
  double seconds;
  /// The roofline bound: the time that the kernel's operations or its bytes
  /// take at the peak rates, whichever is longer.
  double rooflineSeconds;
};

/// The maximum number of rotating copies for a profile.
inline constexpr int64_t kProfiledCopies = 64;

/// Times each kernel of a call, in order.
llvm::Expected<std::vector<KernelTiming>>
profile(const Program &program, runtime::Module &module,
        const Rotation &rotation, const runtime::DeviceInfo &device);

} // namespace mlir::tensorcore

#endif // TENSORCORE_BENCH_BENCHMARK_H

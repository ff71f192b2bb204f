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
  /// The share of that time that the products would take at their peak rates.
  double peakShare;
};

/// Operations in a second, with every SM at its highest clock.
inline double getPeakFlops(const runtime::DeviceInfo &device, const Chip &chip,
                           const Mma &instruction) {
  Target target{&chip, chip.card};
  target.card.flopsPerCycle = chip.getFlopsPerCycle(device.name);
  return double(device.smCount * instruction.getFlopsPerCycle(target)) *
         device.hertz;
}

/// What one call asks for, which is less than its kernels do if they pad.
struct OperationCount {
  /// Has `observations` fill in the members.
  void count(func::FuncOp function, Observations &observations);

  /// Of the products.
  double flops = 0;
  /// What they would take one SM, at the peak rate for their types.
  double cycles = 0;
};

/// Copies of a call's arguments, so many that none finds its operands in L2.
class Rotation {
public:
  /// `first` is a copy that already exists, of which a call uses `touched`
  /// bytes.
  static llvm::Expected<Rotation> create(runtime::Device &device, int ordinal,
                                         ArrayRef<HostArray> arguments,
                                         DeviceArrays first, int64_t touched,
                                         int64_t mostCopies);

  Rotation(Rotation &&) = default;
  Rotation &operator=(Rotation &&) = default;

  DeviceArrays &getFirst() { return copies.front(); }
  size_t countCalls() const;

  /// Gives a graph of that many calls. With `launches`, those are listed, and
  /// the graph has a mark at its start and after each.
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
  /// The median, from the end of the kernel before.
  double seconds;
  /// The least that its operations or its bytes would take, at the peak rates.
  double rooflineSeconds;
};

/// The most copies that a rotation needs for a profile.
inline constexpr int64_t kProfiledCopies = 64;

/// Times each kernel of a call, in order.
llvm::Expected<std::vector<KernelTiming>>
profile(const Program &program, runtime::Module &module,
        const Rotation &rotation, const runtime::DeviceInfo &device);

} // namespace mlir::tensorcore

#endif // TENSORCORE_BENCH_BENCHMARK_H

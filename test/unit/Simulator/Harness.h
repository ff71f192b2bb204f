//===- Harness.h - Runs small kernels on the simulator --------------------===//

#ifndef TENSORCORE_TEST_UNIT_SIMULATOR_HARNESS_H
#define TENSORCORE_TEST_UNIT_SIMULATOR_HARNESS_H

#include "Simulator/Simulator.h"

#include "gmock/gmock.h"
#include "gtest/gtest.h"

#include <cstring>
#include <string>
#include <vector>

namespace mlir::tensorcore::sim {

/// Runs `body` in the threads for which `lhs` equals `rhs`, both i32.
std::string when(const std::string &lhs, const std::string &rhs,
                 const std::string &body);

/// Defines `name` as the address `index` times `bytes` past `base`, which is
/// `%in`, `%out` or a shared pointer.
std::string at(const std::string &name, const std::string &base,
               const std::string &index, int bytes);

/// The type of a struct with `count` fields of `type`.
std::string structOf(int count, const std::string &type);

/// Initializes an mbarrier for the whole block.
std::string initMBarrier(const std::string &address, int count);
std::string waitMBarrier(const std::string &address, int parity);

uint16_t encodeFloat(float value, const std::string &type);

/// A test gives the body of a kernel, which starts on line 2 of `k.mlir` and
/// may use:
///
///   %in, %out      buffers of `kBufferBytes`
///   %map           the tensor map that `map` describes
///   %tid, %bid     the indices of the thread and of the block
///   %c7, %c-1 ...  constants of type i32
///   %s0, %s64 ...  pointers to shared memory, at that offset
class KernelTest : public testing::Test {
protected:
  static constexpr size_t kBufferBytes = 65536;
  /// Six seeds cover every pairing of warp order and load timing.
  static constexpr uint64_t kSeeds = 6;

  KernelTest();

  /// Returns the error of the load or the launch, or an empty string.
  std::string run(const std::string &body);

  /// Loads `body` as a kernel, for a test that launches several.
  llvm::Expected<std::unique_ptr<runtime::Module>>
  loadKernel(Simulator &device, const std::string &name,
             const std::string &body);

  /// Runs under every seed, and expects `%out` to start with `expected`.
  template <typename T>
  void expectOutput(const std::string &body, const std::vector<T> &expected) {
    for (options.seed = 0; options.seed < kSeeds; ++options.seed) {
      ASSERT_EQ(run(body), "") << "seed " << options.seed;
      std::vector<T> actual(expected.size());
      std::memcpy(actual.data(), output.data(), actual.size() * sizeof(T));
      ASSERT_EQ(actual, expected) << "seed " << options.seed;
    }
  }

  /// Expects a message that holds `text` under every seed.
  void expectError(const std::string &body, const std::string &text);
  /// Expects a message that holds `text` under at least one seed, as for a
  /// race.
  void expectErrorSometimes(const std::string &body, const std::string &text);

  template <typename T>
  void setInput(const std::vector<T> &values) {
    std::memcpy(input.data(), values.data(), values.size() * sizeof(T));
  }

  SimulatorOptions options;
  runtime::KernelInfo kernel{"k", 32, 1, 32768, 0};
  int64_t maxBlocks = 1;
  /// If `map` has a rank, `%map` describes `%in`, or `%out` if `mapsOutput`.
  runtime::TensorMapSpec map{};
  bool mapsOutput = false;
  /// Extra kernel attributes, which follow `nvvm.kernel`.
  std::string attributes;
  std::vector<uint8_t> input, output;

private:
  MLIRContext context{MLIRContext::Threading::DISABLED};
};

} // namespace mlir::tensorcore::sim

#endif // TENSORCORE_TEST_UNIT_SIMULATOR_HARNESS_H

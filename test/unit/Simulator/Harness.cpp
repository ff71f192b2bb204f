//===- Harness.cpp - Runs small kernels on the simulator ------------------===//

#include "Harness.h"

#include "Dialect/Tile/IR/Tile.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Support/DebugStringHelper.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Regex.h"

#include <set>

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::sim;
using llvm::formatv;

std::string sim::when(const std::string &lhs, const std::string &rhs,
                      const std::string &body) {
  static int count = 0;
  return formatv(R"(
    %is{0} = llvm.icmp "eq" {1}, {2} : i32
    llvm.cond_br %is{0}, ^then{0}, ^after{0}
  ^then{0}:
    {3}
    llvm.br ^after{0}
  ^after{0}:
  )",
                 count++, lhs, rhs, body);
}

std::string sim::at(const std::string &name, const std::string &base,
                    const std::string &index, int bytes) {
  return formatv("{0} = llvm.getelementptr {1}[{2}] : (!llvm.ptr<{3}>, i32) -> "
                 "!llvm.ptr<{3}>, !llvm.array<{4} x i8>\n",
                 name, base, index, base == "%in" || base == "%out" ? 1 : 3,
                 bytes);
}

std::string sim::structOf(int count, const std::string &type) {
  return "!llvm.struct<(" + llvm::join(std::vector(count, type), ", ") + ")>";
}

std::string sim::initMBarrier(const std::string &address, int count) {
  return when("%tid", "%c0",
              formatv("nvvm.mbarrier.init {0}, %c{1} : !llvm.ptr<3>, i32\n"
                      "nvvm.fence.mbarrier.init",
                      address, count)) +
         "nvvm.barrier\n";
}

std::string sim::waitMBarrier(const std::string &address, int parity) {
  return formatv("nvvm.mbarrier.try_wait.parity {0}, %c{1}, %c1000 : "
                 "!llvm.ptr<3>, i32, i32\n",
                 address, parity);
}

uint16_t sim::encodeFloat(float value, const std::string &type) {
  APFloat number(value);
  bool losesInfo = false;
  number.convert(type == "f16" ? APFloat::IEEEhalf() : APFloat::BFloat(),
                 APFloat::rmNearestTiesToEven, &losesInfo);
  return number.bitcastToAPInt().getZExtValue();
}

/// Defines the constants and shared pointers that `body` names, on one line.
static std::string defineShorthands(StringRef body) {
  llvm::Regex pattern("%([cs])(-?[0-9]+)");
  std::set<StringRef> seen;
  std::string text;
  for (SmallVector<StringRef> match; pattern.match(body, &match);
       body = body.substr(match[0].end() - body.begin())) {
    if (!seen.insert(match[0]).second)
      continue;
    text +=
        formatv(match[1] == "c" ? "{0} = llvm.mlir.constant({1} : i32) : i32 "
                                : "{0} = llvm.getelementptr %base[{1}] : "
                                  "(!llvm.ptr<3>) -> !llvm.ptr<3>, i8 ",
                match[0], match[2]);
  }
  return text;
}

KernelTest::KernelTest() : input(kBufferBytes), output(kBufferBytes) {
  context.loadDialect<gpu::GPUDialect, LLVM::LLVMDialect, NVVM::NVVMDialect,
                      tile::TileDialect>();
}

llvm::Expected<std::unique_ptr<runtime::Module>>
KernelTest::loadKernel(Simulator &device, const std::string &name,
                       const std::string &body) {
  std::string source =
      "gpu.module @m { llvm.mlir.global external @smem() {addr_space = 3 : "
      "i32, alignment = 1024 : i64} : !llvm.array<0 x i8> "
      "llvm.func @" +
      name +
      "(%in: !llvm.ptr<1>, %out: !llvm.ptr<1>, %map: !llvm.ptr "
      "{llvm.byval = !llvm.array<128 x i8>, nvvm.grid_constant}) "
      "attributes {nvvm.kernel" +
      attributes +
      "} { %base = llvm.mlir.addressof @smem : !llvm.ptr<3> "
      "%tid = nvvm.read.ptx.sreg.tid.x : i32 "
      "%bid = nvvm.read.ptx.sreg.ctaid.x : i32 " +
      defineShorthands(body) + "\n" + body + "\nllvm.return } }";
  auto module = parseSourceString<ModuleOp>(source, &context, "k.mlir");
  if (!module)
    return llvm::createStringError("the test's kernel is not valid");

  std::string before = debugString(*module);
  auto loaded = device.load(*module->getOps<gpu::GPUModuleOp>().begin());
  EXPECT_EQ(debugString(*module), before);
  return loaded;
}

std::string KernelTest::run(const std::string &body) {
  Simulator device(options);
  auto loaded = loadKernel(device, "k", body);
  if (!loaded)
    return llvm::toString(loaded.takeError());

  void *in = nullptr, *out = nullptr;
  EXPECT_EQ(device.allocate(kBufferBytes, in).getMessage(), "");
  EXPECT_EQ(device.allocate(kBufferBytes, out).getMessage(), "");
  EXPECT_EQ(device.copyToDevice(in, input.data(), kBufferBytes).getMessage(),
            "");
  runtime::TensorMap encoded{};
  if (map.rank) {
    map.base = mapsOutput ? out : in;
    EXPECT_EQ(device.encodeTensorMap(map, encoded).getMessage(), "");
  }
  void *parameters[] = {static_cast<void *>(&in), static_cast<void *>(&out),
                        &encoded};
  runtime::Status status =
      (*loaded)->launch(kernel, maxBlocks, parameters, nullptr);
  EXPECT_EQ(device.copyToHost(output.data(), out, kBufferBytes).getMessage(),
            "");
  return status.getMessage();
}

void KernelTest::expectError(const std::string &body, const std::string &text) {
  for (options.seed = 0; options.seed < kSeeds; ++options.seed)
    ASSERT_THAT(run(body), testing::HasSubstr(text)) << "seed " << options.seed;
}

void KernelTest::expectErrorSometimes(const std::string &body,
                                      const std::string &text) {
  std::vector<std::string> messages;
  for (options.seed = 0; options.seed < kSeeds; ++options.seed)
    messages.push_back(run(body));
  EXPECT_THAT(messages, testing::Contains(testing::HasSubstr(text)));
}

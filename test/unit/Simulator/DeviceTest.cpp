//===- DeviceTest.cpp - Memory, tensor maps, loads and launches -----------===//

#include "Harness.h"

using namespace mlir::tensorcore;
using namespace mlir::tensorcore::sim;
using testing::HasSubstr;

TEST(SimulatedDevice, CopiesStayInsideAllocations) {
  Simulator device({});
  void *memory = nullptr;
  ASSERT_FALSE(device.allocate(10, memory).failed());
  EXPECT_EQ(reinterpret_cast<uintptr_t>(memory) % 256, 0U);
  std::vector<uint8_t> host(11);
  ASSERT_FALSE(device.copyToHost(host.data(), memory, 10).failed());
  EXPECT_EQ(host[9], 0xff);
  EXPECT_THAT(device.copyToDevice(memory, host.data(), 11).getMessage(),
              HasSubstr("11 bytes at offset 0 of an allocation of 10 bytes"));
  device.release(memory);
  EXPECT_THAT(device.copyToHost(host.data(), memory, 1).getMessage(),
              HasSubstr("near no allocation"));
  EXPECT_THAT(device.allocate(SIZE_MAX, memory).getMessage(),
              HasSubstr("cannot allocate"));
}

TEST(SimulatedDevice, RefusesWhatTheDriverWould) {
  using Spec = runtime::TensorMapSpec;
  alignas(16) static char data[32];
  auto encode = [](void (*change)(Spec &), int capability = 90) {
    Spec spec{data, 2, 2, {64, 64}, {128}, {64, 8}, 128};
    change(spec);
    runtime::TensorMap map;
    return Simulator({capability}).encodeTensorMap(spec, map).getMessage();
  };
  EXPECT_EQ(encode([](Spec &) {}), "");
  EXPECT_EQ(encode([](Spec &) {}, 89), "sm_89 has no tensor maps");
  EXPECT_THAT(encode([](Spec &s) { s.rank = 6; }), HasSubstr("rank 6"));
  EXPECT_THAT(encode([](Spec &s) { s.elementBytes = 3; }),
              HasSubstr("3 bytes"));
  EXPECT_THAT(encode([](Spec &s) { s.base = data + 8; }), HasSubstr("base"));
  EXPECT_THAT(encode([](Spec &s) { s.sizes[1] = 0; }), HasSubstr("size 0"));
  EXPECT_THAT(encode([](Spec &s) { s.strides[0] = 136; }),
              HasSubstr("stride 136"));
  EXPECT_THAT(encode([](Spec &s) { s.box[1] = 257; }), HasSubstr("side 257"));
  EXPECT_THAT(encode([](Spec &s) { s.box[0] = 4; }), HasSubstr("rows of 8"));
  EXPECT_THAT(encode([](Spec &s) { s.swizzle = 64; }), HasSubstr("wider"));
  EXPECT_THAT(encode([](Spec &s) { s.swizzle = 8; }), HasSubstr("no swizzle"));
}

TEST(SimulatedDevice, RefusesIm2colPastItsLimits) {
  alignas(16) static char data[32];
  auto encode = [](runtime::PixelWalk walk) {
    runtime::TensorMapSpec spec{
        data, 2, 4, {8, 4, 4, 1}, {16, 64, 256}, {8, 512, 1, 1}, 16, true};
    spec.walks = {{{0, 0, 1}, walk}};
    runtime::TensorMap map;
    return Simulator({90}).encodeTensorMap(spec, map).getMessage();
  };
  EXPECT_EQ(encode({-128, 127, 8}), "");
  EXPECT_THAT(encode({-129, 0, 1}), HasSubstr("corner -129"));
  EXPECT_THAT(encode({0, 128, 1}), HasSubstr("corner 128"));
  EXPECT_THAT(encode({0, 0, 9}), HasSubstr("stride 9"));
  EXPECT_THAT(encode({2, -2, 1}), HasSubstr("leave nothing"));
}

using LaunchTest = KernelTest;

TEST_F(LaunchTest, GridIsTheWholeClustersThatFit) {
  options.smCount = 5;
  kernel.clusterSize = 2;
  std::string body = at("%p", "%out", "%bid", 4) + R"(
    %n = nvvm.read.ptx.sreg.nctaid.x : i32
    llvm.store %n, %p : i32, !llvm.ptr<1>)";
  maxBlocks = 100;
  expectOutput<int32_t>(body, {4, 4, 4, 4, -1});
  maxBlocks = 2;
  expectOutput<int32_t>(body, {2, 2, -1});
}

TEST_F(LaunchTest, RefusesWhatExceedsTheDevice) {
  auto launch = [&](runtime::KernelInfo info) {
    kernel = info;
    return run("");
  };
  EXPECT_THAT(launch({"j", 32, 1, 0, 0}), HasSubstr("no such kernel"));
  EXPECT_THAT(launch({"k", 1025, 1, 0, 0}), HasSubstr("1025 threads"));
  EXPECT_THAT(launch({"k", 32, 1, 232449, 0}), HasSubstr("232449 bytes"));
  EXPECT_THAT(launch({"k", 32, 16, 0, 0}), HasSubstr("clusters of 16"));
  EXPECT_THAT(launch({"k", 32, 2, 0, 0}), HasSubstr("less than one cluster"));
  attributes = ", nvvm.maxntid = array<i32: 64, 1, 1>, "
               "nvvm.cluster_dim = array<i32: 2, 1, 1>";
  EXPECT_THAT(launch({"k", 96, 2, 0, 0}), HasSubstr("may have 1 to 64"));
  EXPECT_THAT(launch({"k", 64, 1, 0, 0}), HasSubstr("kernel requires 2"));
  options.capability = 80;
  EXPECT_THAT(launch({"k", 64, 2, 0, 0}), HasSubstr("sm_80 allows up to 1"));
}

TEST_F(LaunchTest, RefusesOpsWithTheirLocation) {
  EXPECT_EQ(run(R"(llvm.inline_asm "exit;", "" : () -> ())"),
            "cannot simulate llvm.inline_asm at k.mlir:2:1: the simulator does "
            "not model this op");
  EXPECT_THAT(run("%x = nvvm.read.ptx.sreg.clock : i32"),
              HasSubstr("cannot simulate nvvm.read.ptx.sreg.clock"));
  EXPECT_THAT(run("%x = llvm.load %map : !llvm.ptr -> i32"),
              HasSubstr("only global and shared memory"));
  EXPECT_THAT(run("%x = llvm.load volatile %in : !llvm.ptr<1> -> i32"),
              HasSubstr("volatile"));
  options.capability = 75;
  EXPECT_THAT(run("nvvm.cp.async.commit.group"),
              HasSubstr("needs sm_80, and the device is sm_75"));
}

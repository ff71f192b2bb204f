//===- PlantedFaultTest.cpp - Faults in the compiler's own kernels --------===//

#include "Check/Checker.h"
#include "Dialect/Tile/IR/Tile.h"
#include "Engine/DeviceArrays.h"
#include "Engine/Program.h"
#include "Simulator/Simulator.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "llvm/Support/FormatVariadic.h"
#include "gmock/gmock.h"

using namespace mlir;
using namespace mlir::tensorcore;
using llvm::cantFail;
using testing::AllOf;
using testing::ContainsRegex;
using testing::Each;

/// A GEMM of six work tiles, some partial, on two SMs. Each tile wraps around
/// the pipeline's stages.
static constexpr const char *kSource = R"(
func.func @f(%a: memref<136x320xf16>, %b: memref<72x320xf16>, %c: memref<136x72xf32>) {
  tensorcore.gemm {transpose_b, schedule = #tensorcore.schedule<
      tile = [64, 64, 64], warps = [4, 1], stages = 3, cluster = [1, 1], store = plain>}
    ins(%a, %b : memref<136x320xf16>, memref<72x320xf16>) outs(%c : memref<136x72xf32>)
  return
})";

/// Matches a fault with `cause`, in an `op` that came from the GEMM above.
static auto isFault(const std::string &cause, const std::string &op) {
  return AllOf(ContainsRegex(cause),
               ContainsRegex("thread [0-9]+: " + op + " at f.mlir:3:3"));
}

static void drop(tile::WgmmaWaitOp wait) {
  wait.getResult().replaceAllUsesWith(wait.getAccumulator());
  wait.erase();
}

namespace {
class PlantedFaultTest : public testing::Test {
protected:
  /// The checker waits for each launch, so only unchecked launches overlap.
  void compile(StringRef chip, StringRef source = kSource, bool checks = true) {
    CompileRequest request;
    request.options.chip = &cantFail(findChip(chip));
    request.options.card.smCount = kSMs;
    request.options.cache = false;
    request.options.deterministic = request.keepsKernels = true;
    observations = {};
    checker.reset();
    if (checks)
      request.instrument = [&](func::FuncOp function) {
        checker.emplace(/*seed=*/0).instrument(function, observations);
      };
    program = cantFail(Program::compile(
        llvm::MemoryBuffer::getMemBuffer(source, "f.mlir"), request));
    if (checker)
      checker->bind(program->getBufferized());
  }

  template <typename Op>
  SmallVector<Op> find() {
    SmallVector<Op> found;
    program->getKernels().walk([&](Op op) { found.push_back(op); });
    return found;
  }

  /// Returns the outcome under each of the simulator's combinations of thread
  /// order and timing.
  std::vector<std::string> simulate() {
    std::vector<std::string> outcomes;
    for (uint64_t seed = 0; seed < 6; ++seed)
      outcomes.push_back(simulate(seed));
    return outcomes;
  }

private:
  static constexpr int64_t kSMs = 2;

  /// Returns the simulator's fault, or else the checker's failures, or else an
  /// empty string.
  std::string simulate(uint64_t seed) {
    const Chip &chip = program->getChip();
    sim::Simulator device(
        {chip.capability, kSMs, chip.sharedBytesPerBlock, seed});
    std::vector<HostArray> before, after;
    std::vector<ArrayLayout> layouts;
    for (auto [index, argument] : llvm::enumerate(program->getArguments())) {
      layouts.push_back({argument.type, argument.shape, argument.strides});
      before.push_back(cantFail(HostArray::create(layouts.back())));
      after.push_back(cantFail(HostArray::create(layouts.back())));
      if (!argument.written)
        before.back().fillRandom(seed, index);
    }
    DeviceArrays arrays = cantFail(DeviceArrays::allocate(device, 0, layouts));
    cantFail(arrays.upload(before));

    auto module = cantFail(device.load(program->getKernels()));
    if (llvm::Error error =
            program->launch(device, *module, arrays.getArrays(), nullptr,
                            {{}, observations.getObserver(device)}))
      return llvm::toString(std::move(error));
    if (!checker)
      return "";

    for (auto [index, array] : llvm::enumerate(after))
      cantFail(arrays.download(index, array));
    return llvm::join(
        checker->finish(arrays.getArrays(), before, after).failures, "\n");
  }

  std::unique_ptr<Program> program;
  Observations observations;
  std::optional<Checker> checker;
};
} // namespace

TEST_F(PlantedFaultTest, UntouchedKernelsPass) {
  for (StringRef chip : {"sm_90a", "sm_80"}) {
    compile(chip);
    EXPECT_THAT(simulate(), Each("")) << chip.str();
  }
}

TEST_F(PlantedFaultTest, EachDroppedMBarrierWait) {
  compile("sm_90a");
  size_t count = find<NVVM::MBarrierTryWaitParityOp>().size();
  // The producer waits for empty stages, and the consumers for full ones.
  ASSERT_GE(count, 2U);
  for (size_t index = 0; index < count; ++index) {
    compile("sm_90a");
    find<NVVM::MBarrierTryWaitParityOp>()[index].erase();
    EXPECT_THAT(
        simulate(),
        Each(isFault("shared memory at offset|an mbarrier",
                     "(tc_tile.wgmma|nvvm.cp.async.bulk.*|nvvm.mbarrier.*)")))
        << "wait " << index;
  }
}

TEST_F(PlantedFaultTest, DroppedWgmmaWaitBeforeAStageIsReleased) {
  compile("sm_90a");
  for (auto wait : find<tile::WgmmaWaitOp>())
    if (wait.getPending() > 0)
      drop(wait);
  EXPECT_THAT(simulate(),
              Each(isFault("may still be read by tc_tile.wgmma at f.mlir:3:3",
                           "nvvm.cp.async.bulk.tensor.*")));
}

TEST_F(PlantedFaultTest, DroppedWgmmaWaitBeforeTheResultIsRead) {
  compile("sm_90a");
  for (auto wait : find<tile::WgmmaWaitOp>())
    if (wait.getPending() == 0)
      drop(wait);
  EXPECT_THAT(simulate(),
              Each(isFault("read of an accumulator before a wait", ".*")));
}

/// A GEMM whose threads read the tiles that TMA loads. Its results are stored
/// by threads, so that the pipeline has the only proxy fences.
static std::string getReadingSource(StringRef cluster) {
  return llvm::formatv(R"(
func.func @f(%a: memref<136x320xf16>, %b: memref<72x320xf16>, %c: memref<136x72xf32>) {{
  tensorcore.gemm {{transpose_b, schedule = #tensorcore.schedule<instruction = mma_sync,
      tile = [64, 64, 64], warps = [2, 2], stages = 3, cluster = {0}, load = tma, store = plain>}
    ins(%a, %b : memref<136x320xf16>, memref<72x320xf16>) outs(%c : memref<136x72xf32>)
  return
})",
                       cluster);
}

TEST_F(PlantedFaultTest, DroppedProxyFenceBeforeAStageIsRefilled) {
  for (StringRef cluster : {"[1, 1]", "[2, 1]"}) {
    compile("sm_90a", getReadingSource(cluster));
    EXPECT_THAT(simulate(), Each("")) << cluster.str();
    for (auto fence : find<NVVM::FenceProxyOp>())
      fence.erase();
    EXPECT_THAT(simulate(),
                Each(isFault("no fence.proxy.async .* in nvvm.ldmatrix",
                             "nvvm.cp.async.bulk.tensor.*")))
        << cluster.str();
  }
}

TEST_F(PlantedFaultTest, TheLoadersFenceDoesNotCoverAnotherBlock) {
  compile("sm_90a", getReadingSource("[2, 1]"));
  Operation *first = find<NVVM::FenceProxyOp>().front()->clone();
  for (auto fence : find<NVVM::FenceProxyOp>())
    fence.erase();
  for (auto load : find<NVVM::CpAsyncBulkTensorGlobalToSharedClusterOp>())
    OpBuilder(load).clone(*first);
  first->destroy();
  EXPECT_THAT(simulate(), Each(ContainsRegex("no fence.proxy.async")));
}

/// The second GEMM has the rows from the first, and loads its weights early.
static constexpr const char *kChain = R"(
!x = memref<64x64xf16>
#pins = #tensorcore.schedule<tile = [64, 64, 64], swap = true, stages = 2>
func.func @f(%x: !x, %v: !x, %w: !x, %y: !x, %z: !x) {
  tensorcore.gemm {transpose_b, schedule = #pins} ins(%x, %v : !x, !x) outs(%y : !x)
  tensorcore.gemm {transpose_b, schedule = #pins} ins(%y, %w : !x, !x) outs(%z : !x)
  return
})";

TEST_F(PlantedFaultTest, AnEarlyLoadOfWhatIsStillBeingWritten) {
  compile("sm_90a", kChain, /*checks=*/false);
  EXPECT_THAT(simulate(), Each(""));

  // The GEMMs share a kernel. Its first load is the early one, and the second
  // is of rows.
  auto loads = find<NVVM::CpAsyncBulkTensorGlobalToSharedClusterOp>();
  ASSERT_EQ(loads.size(), 3U);
  loads[0].getTmaDescriptorMutable().assign(loads[1].getTmaDescriptor());
  EXPECT_THAT(simulate(), Each(ContainsRegex("before griddepcontrol.wait")));
}

TEST_F(PlantedFaultTest, DroppedFencesAroundACounter) {
  std::string source = kSource;
  source.insert(source.find("store ="), "split_k = 2, reducer = last_block, ");
  compile("sm_90a", source);
  EXPECT_THAT(simulate(), Each(""));

  for (LLVM::FenceOp fence : find<LLVM::FenceOp>())
    fence.erase();
  EXPECT_THAT(simulate(), Each(ContainsRegex("with no release")));
}

TEST_F(PlantedFaultTest, DroppedAsyncCopyWait) {
  compile("sm_80");
  for (auto wait : find<NVVM::CpAsyncWaitGroupOp>())
    wait.erase();
  EXPECT_THAT(simulate(),
              Each(isFault("while a copy is in flight, from nvvm.cp.async.*",
                           "nvvm.ldmatrix")));
}

TEST_F(PlantedFaultTest, AsyncCopyWaitThatIsOneGroupShort) {
  compile("sm_80");
  for (auto wait : find<NVVM::CpAsyncWaitGroupOp>())
    wait.setN(wait.getN() + 1);
  EXPECT_THAT(simulate(),
              Each(isFault("while a copy is in flight, from nvvm.cp.async.*",
                           "nvvm.ldmatrix")));
}

// Every access is legal, so the fault shows as on a GPU: in the result.
TEST_F(PlantedFaultTest, WrongSwizzle) {
  compile("sm_90a");
  for (auto wgmma : find<tile::WgmmaOp>()) {
    // A descriptor's top bits are 1 for 128 bytes, and 2 for 64.
    ImplicitLocOpBuilder b(wgmma.getLoc(), wgmma);
    Value flip =
        LLVM::ConstantOp::create(b, b.getI64Type(), int64_t(3ULL << 62));
    wgmma.getBMutable().assign(LLVM::XOrOp::create(b, wgmma.getB(), flip));
  }
  EXPECT_THAT(simulate(),
              Each(ContainsRegex(
                  "^f.mlir:3:3: [0-9]+ of 9792 checked elements are wrong")));
}

TEST_F(PlantedFaultTest, StorePastTheEnd) {
  for (StringRef chip : {"sm_90a", "sm_80"}) {
    compile(chip);
    for (auto store : find<LLVM::StoreOp>()) {
      if (cast<LLVM::LLVMPointerType>(store.getAddr().getType())
              .getAddressSpace() != unsigned(NVVM::NVVMMemorySpace::Global))
        continue;
      // The branch that leads to the store is its bounds check.
      auto guard = cast<LLVM::CondBrOp>(
          store->getBlock()->getSinglePredecessor()->getTerminator());
      ImplicitLocOpBuilder b(guard.getLoc(), guard);
      guard.getConditionMutable().assign(
          LLVM::ConstantOp::create(b, b.getI1Type(), 1));
    }
    EXPECT_THAT(
        simulate(),
        Each(isFault("out-of-bounds access of 16 bytes of global memory",
                     "llvm.store")))
        << chip.str();
  }
}

TEST_F(PlantedFaultTest, ANarrowSumThatLosesATerm) {
  compile("sm_80", R"(
func.func @f(%a: memref<4x2000xbf16>, %c: memref<4xbf16>) {
  %zero = arith.constant 0.0 : bf16
  linalg.fill ins(%zero : bf16) outs(%c : memref<4xbf16>)
  linalg.reduce {arith.addf} ins(%a : memref<4x2000xbf16>) outs(%c : memref<4xbf16>) dimensions = [1]
  return
})");
  EXPECT_THAT(simulate(), Each(""));
  LLVM::FAddOp add = find<LLVM::FAddOp>().front();
  add.replaceAllUsesWith(add.getLhs());
  EXPECT_THAT(simulate(), Each(ContainsRegex("checked elements are wrong")));
}

TEST_F(PlantedFaultTest, TheLowBitsOfALargeInteger) {
  compile("sm_80", R"(
func.func @f(%a: memref<64xi64>, %c: memref<64xi64>) {
  %large = arith.constant 0x4000000000001000 : i64
  linalg.map ins(%a : memref<64xi64>) outs(%c : memref<64xi64>) (%x: i64, %old: i64) {
    %y = arith.addi %x, %large : i64
    linalg.yield %y : i64
  }
  return
})");
  EXPECT_THAT(simulate(), Each(""));
  for (auto constant : find<LLVM::ConstantOp>())
    if (auto whole = dyn_cast<IntegerAttr>(constant.getValue());
        whole && whole.getValue() == 0x4000000000001000)
      constant.setValueAttr(
          IntegerAttr::get(whole.getType(), whole.getValue() + 1));
  EXPECT_THAT(simulate(), Each(ContainsRegex("checked elements are wrong")));
}

//===- TunerTest.cpp - The tuner, on a card with made-up times ------------===//

#include "Tuner/Tuner.h"
#include "Schedule/TuningDatabase.h"
#include "Simulator/Simulator.h"
#include "Support/OutputFile.h"
#include "llvm/Support/FileSystem.h"
#include "gmock/gmock.h"

#include <thread>

using namespace mlir;
using namespace mlir::tensorcore;
using llvm::cantFail;
using runtime::Status;
using testing::HasSubstr;
using testing::Not;

/// The schedule pins everything but `stages`, which ranges from 2 to 5. The
/// cost model chooses 5.
static constexpr const char *kGemm = R"(
func.func @f(%a: memref<32x64xf16>, %b: memref<64x32xf16>, %c: memref<32x32xf32>) {
  %one = arith.constant 1.0 : f32
  tensorcore.gemm {schedule = #tensorcore.schedule<tile = [32, 32, 32], warps = [1, 1]>}
    ins(%a, %b : memref<32x64xf16>, memref<64x32xf16>) outs(%c : memref<32x32xf32>) beta(%one)
  return
})";

namespace {
struct Cost {
  double us, watts;
  /// The number of initial timings that come out too short.
  int luckyReplays = 0;
};

/// Runs kernels in the simulator, and times them by their number of stages.
class MadeUpCard : public sim::Simulator {
public:
  explicit MadeUpCard(int capability = 80) : Simulator({capability}) {}

  Testbed getTestbed() {
    return {*this, 0, [&](const Program &program) { return prepare(program); },
            /*needsKernels=*/true};
  }

  Status capture(const runtime::Graph::Enqueue &enqueue,
                 std::unique_ptr<runtime::Graph> &graph) override {
    auto made = std::make_unique<Graph>(*this);
    capturing = made.get();
    Status status = enqueue(nullptr, {});
    capturing = nullptr;
    graph = std::move(made);
    return status;
  }

  /// The energy counter updates in steps, like a real one.
  Status readEnergy(double &joules) override {
    if (!hasCounter)
      return Status("there is no NVML");
    auto now = std::chrono::steady_clock::now();
    std::chrono::duration<double> elapsed = now - lastStep;
    if (elapsed.count() > 0.01) {
      counter += watts * elapsed.count();
      lastStep = now;
    }
    joules = counter;
    return {};
  }

  std::map<int, Cost> costs{{2, {9, 1}}, {3, {9, 1}}, {4, {9, 1}}, {5, {9, 1}}};
  /// The stage count of the candidate whose kernels store nothing.
  int broken = 0;
  bool hasCounter = true;
  int loads = 0;

private:
  struct Graph : runtime::Graph {
    explicit Graph(MadeUpCard &card) : card(card) {}

    Status replay(int64_t count, double &seconds) override {
      card.watts = cost.watts;
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      seconds = double(count) * cost.us * 1e-6;
      if (cost.luckyReplays-- > 0)
        seconds *= 0.95;
      return {};
    }
    Status readMarks(std::vector<double> &) override { return {}; }

    MadeUpCard &card;
    Cost cost{};
  };

  struct Module : runtime::Module {
    Module(MadeUpCard &card, std::unique_ptr<runtime::Module> real, int stages)
        : runtime::Module(card), card(card), real(std::move(real)),
          stages(stages) {}

    Status launch(const runtime::KernelInfo &kernel, int64_t blocks,
                  void **parameters, void *stream) override {
      if (Graph *graph = card.capturing)
        graph->cost = {graph->cost.us + card.costs[stages].us,
                       card.costs[stages].watts,
                       card.costs[stages].luckyReplays};
      else if (stages != card.broken)
        return real->launch(kernel, blocks, parameters, stream);
      return {};
    }

    MadeUpCard &card;
    std::unique_ptr<runtime::Module> real;
    int stages;
  };

  llvm::Expected<std::unique_ptr<runtime::Module>>
  prepare(const Program &program) {
    std::lock_guard lock(mutex);
    ++loads;
    int stages = 0;
    for (const Explanation &decision : program.getExplanation())
      if (decision.topic == "stages")
        stages = std::stoi(decision.text);
    return std::make_unique<Module>(*this, cantFail(load(program.getKernels())),
                                    stages);
  }

  std::mutex mutex;
  Graph *capturing = nullptr;
  std::atomic<double> watts = 1;
  double counter = 0;
  std::chrono::steady_clock::time_point lastStep;
};

class TunerTest : public testing::Test {
protected:
  TunerTest() {
    EXPECT_FALSE(llvm::sys::fs::createUniqueDirectory("tuner", folder));
    setenv("TENSORCORE_CACHE_DIR", folder.c_str(), /*replace=*/1);
    set("tune", "true");
    set("energy-window-ms", "200");
    request.device = &card.getInfo();
    request.tune = [&](ModuleOp module, const PipelineOptions &options) {
      return tune(module, options, card.getTestbed(), progress);
    };
  }
  ~TunerTest() override { (void)llvm::sys::fs::remove_directories(folder); }

  void set(StringRef name, StringRef value) {
    cantFail(request.options.set(name, value));
  }

  /// The explanation and the diagnostics.
  std::string compile(StringRef source = kGemm) {
    auto program = cantFail(Program::compile(
        llvm::MemoryBuffer::getMemBufferCopy(source, folder), request));
    return formatExplanation(program->getExplanation()) +
           program->getDiagnostics();
  }

  std::vector<TuningResult> getResults() const {
    std::vector<TuningResult> results;
    cantFail(TuningDatabase((folder + "/tuning").str())
                 .walk([&](const TuningResult &r) { results.push_back(r); }));
    return results;
  }

  SmallString<64> folder;
  MadeUpCard card;
  CompileRequest request;
  TuningProgress progress;
};
} // namespace

static auto hasStages(int count) {
  return HasSubstr("stages       " + std::to_string(count) + ",");
}

TEST_F(TunerTest, KeepsTheFastestForLaterCompiles) {
  card.costs[2].us = 7;
  set("tune", "false");
  EXPECT_THAT(compile(), Not(hasStages(2)));
  set("tune", "true");
  EXPECT_THAT(compile(), hasStages(2));
  EXPECT_EQ(card.loads, 4);
  EXPECT_THAT(compile("// Another file\n" + std::string(kGemm)), hasStages(2));
  EXPECT_EQ(card.loads, 4);
  set("tune", "false");
  EXPECT_THAT(compile(), HasSubstr("for time: 7.0 us"));
  set("gpu", "Another model");
  EXPECT_THAT(compile(), Not(hasStages(2)));
}

TEST_F(TunerTest, TunesSiblingsAsOne) {
  constexpr const char *kSiblings = R"(
!x = memref<?x64xf16>
!w = memref<32x64xf16>
!y = memref<?x32xf16>
func.func @f(%x: !x {tensorcore.ranges = [#tensorcore.range<dim = 0, min = 1, max = 7>]},
             %wk: !w, %wv: !w, %k: !y, %v: !y) {
  tensorcore.gemm {transpose_b} ins(%x, %wk : !x, !w) outs(%k : !y)
  tensorcore.gemm {transpose_b} ins(%x, %wv : !x, !w) outs(%v : !y)
  return
})";
  MadeUpCard hopper(90);
  for (int stages = 2; stages <= 12; ++stages)
    hopper.costs[stages] = {9, 1};
  request.device = &hopper.getInfo();
  request.tune = [&](ModuleOp module, const PipelineOptions &options) {
    return tune(module, options, hopper.getTestbed(), progress);
  };
  set("tune-candidates", "2");
  EXPECT_THAT(compile(kSiblings),
              AllOf(HasSubstr("as a sibling"), HasSubstr("among 2 candidates"),
                    Not(HasSubstr("warning"))));
  EXPECT_EQ(hopper.loads, 2);
}

TEST_F(TunerTest, TunesAnAttentionOfDynamicSizes) {
  constexpr const char *kAttention = R"(
!q = memref<1x2x1x16xf16>
!k = memref<1x1x?x16xf16>
func.func @f(%q: !q, %k: !k {tensorcore.ranges = [#tensorcore.range<dim = 2, min = 1, max = 300>]}, %o: !q) {
  tensorcore.attention ins(%q, %k, %k : !q, !k, !k) outs(%o : !q)
  return
})";
  card.costs[1] = {9, 1};
  set("tune-candidates", "attention:3");
  EXPECT_THAT(compile(kAttention), AllOf(HasSubstr("among 3 candidates"),
                                         Not(HasSubstr("warning"))));
  // Each variant is tuned once.
  auto loads = card.loads;
  EXPECT_EQ(loads % 3, 0);
  EXPECT_THAT(compile("// Another file\n" + std::string(kAttention)),
              HasSubstr("among 3 candidates"));
  EXPECT_EQ(card.loads, loads);
}

TEST_F(TunerTest, TunesAPackedAttentionOnPages) {
  constexpr const char *kAttention = R"(
!q = memref<1x2x9x16xf16>
!k = memref<6x1x8x16xf16>
func.func @f(%q: !q, %k: !k, %v: !k, %o: !q, %offsets: memref<4xi32>, %lengths: memref<3xi32>, %table: memref<3x2xi32>) {
  tensorcore.attention causal lower_right ins(%q, %k, %v : !q, !k, !k) outs(%o : !q)
    query_offsets(%offsets : memref<4xi32>) key_lengths(%lengths : memref<3xi32>) page_table(%table : memref<3x2xi32>)
  return
})";
  set("tune-candidates", "attention:3");
  EXPECT_THAT(compile(kAttention), AllOf(HasSubstr("among 3 candidates"),
                                         Not(HasSubstr("warning"))));
}

TEST_F(TunerTest, NoiseChangesNothing) {
  card.costs[2].us = 8.95;
  EXPECT_THAT(compile(), Not(hasStages(2)));
}

TEST_F(TunerTest, ALuckyWinnerMustWinAgain) {
  card.costs[2].luckyReplays = 7;
  EXPECT_THAT(compile(), Not(hasStages(2)));
}

TEST_F(TunerTest, SkipsAWrongCandidate) {
  card.costs[2].us = 7;
  card.costs[4].us = 8;
  card.broken = 2;
  EXPECT_THAT(compile(),
              AllOf(hasStages(4), HasSubstr("skipping the candidate"),
                    HasSubstr("checked elements are wrong")));
}

TEST_F(TunerTest, SavesEnergyWithinTheTolerance) {
  card.costs = {
      {2, {10, 100}}, {3, {10.9, 70}}, {4, {11.2, 10}}, {5, {10.5, 99}}};
  set("objective", "energy");
  EXPECT_THAT(compile(), AllOf(hasStages(3), HasSubstr("for energy")));
  set("objective", "time");
  EXPECT_THAT(compile(), hasStages(2));
  EXPECT_EQ(card.loads, 4);
}

TEST_F(TunerTest, WithNoCounterTunesForTime) {
  card.costs[2].us = 7;
  card.hasCounter = false;
  set("objective", "energy");
  EXPECT_THAT(compile(), AllOf(hasStages(2), HasSubstr("tuning for time, as"),
                               HasSubstr("there is no NVML")));
}

TEST_F(TunerTest, CancelingKeepsWhatIsKnown) {
  progress = [](size_t done, size_t total) { return done < 2; };
  compile();
  ASSERT_EQ(getResults().size(), 1U);
  EXPECT_EQ(getResults()[0].candidates, 2);
  progress = {};
  compile();
  EXPECT_EQ(getResults()[0].candidates, 4);
}

TEST_F(TunerTest, CanceledFinalRoundsAreRunAgain) {
  progress = [](size_t done, size_t total) { return done < total; };
  compile();
  progress = {};
  compile();
  EXPECT_EQ(card.loads, 8);
  EXPECT_EQ(getResults()[0].candidates, 4);
}

TEST_F(TunerTest, ReplacesADamagedResultButNoLaterOne) {
  compile();
  std::string path =
      TuningDatabase((folder + "/tuning").str()).getPath(getResults()[0].key);
  cantFail(writeFile(path, "{", FileUse::Scratch));
  EXPECT_THAT(compile(), Not(HasSubstr("warning")));
  EXPECT_EQ(card.loads, 8);
  cantFail(writeFile(path, R"({"version": 2})", FileUse::Scratch));
  EXPECT_THAT(compile(), HasSubstr("a later release wrote it"));
  EXPECT_EQ(card.loads, 8);
}

TEST_F(TunerTest, RefusesToTimeOneCardForAnother) {
  auto getError = [&] {
    return toString(
        Program::compile(llvm::MemoryBuffer::getMemBuffer(kGemm), request)
            .takeError());
  };
  set("sm-count", "99");
  EXPECT_THAT(getError(), HasSubstr("with sm-count at 99, as its own is 4"));
  set("gpu", "Another model");
  EXPECT_THAT(getError(), HasSubstr("for the Another model"));
  EXPECT_EQ(card.loads, 0);
}

TEST_F(TunerTest, UsesAResultThatCannotBeStored) {
  card.costs[2].us = 7;
  // No folder can be created under a regular file.
  std::string file = (folder + "/file").str();
  cantFail(writeFile(file, ""));
  set("tuning-db", file + "/tuning");
  EXPECT_THAT(compile(), AllOf(hasStages(2), HasSubstr("cannot store tuning")));
}

TEST_F(TunerTest, StopsAtItsBudget) {
  set("tune-seconds", "0");
  EXPECT_THAT(compile(), HasSubstr("after 0 of 4 candidates"));
  EXPECT_EQ(card.loads, 0);
}

TEST_F(TunerTest, LimitsCandidatesByOp) {
  set("tune-candidates", "all,gemm:3,conv:0");
  compile();
  EXPECT_EQ(card.loads, 3);
}

TEST_F(TunerTest, DeterministicIgnoresTimes) {
  card.costs[2].us = 7;
  compile();
  set("preset", "hpc");
  EXPECT_THAT(compile(), AllOf(Not(hasStages(2)), HasSubstr("not tuning")));
}

TEST_F(TunerTest, ALimitHasResultsOfItsOwn) {
  compile();
  set("workspace-limit", "100000");
  compile();
  EXPECT_EQ(getResults().size(), 2U);
}

TEST_F(TunerTest, TunesEachVariant) {
  set("tune-candidates", "2");
  std::string said = compile(R"(
!a = memref<?x128xf16>
func.func @f(%a: !a {tensorcore.ranges = [#tensorcore.range<dim = 0, min = 1, max = 300>]},
             %b: memref<128x128xf16>, %c: !a) {
  tensorcore.gemm ins(%a, %b : !a, memref<128x128xf16>) outs(%c : !a)
  return
})");
  size_t variants = StringRef(said).count("\n  tile ");
  EXPECT_GT(variants, 1U);
  EXPECT_EQ(StringRef(said).count("\n  tuned "), variants) << said;
  EXPECT_THAT(said, Not(HasSubstr("warning")));
}

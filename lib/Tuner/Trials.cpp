//===- Trials.cpp - One op's candidates on scratch buffers ----------------===//

#include "Tuner/Trials.h"

#include "Check/RandomArguments.h"
#include "Tuner/Energy.h"
#include "llvm/Support/ThreadPool.h"

#include <cmath>

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::tuner;

/// The budget of one check, in multiply-adds. Every tile of the result is
/// sampled regardless.
static constexpr int64_t kCheckBudget = int64_t(1) << 22;
/// A dynamic op is timed on at most `kMaxSizes` sizes, whose arrays take at
/// most `kUsualBytes` if possible.
static constexpr size_t kMaxSizes = 3;
static constexpr int64_t kUsualBytes = int64_t(1) << 28;
static constexpr int64_t kMaxCopies = 32;

double Candidate::getSeconds() const {
  double product = 1;
  for (const std::vector<double> &times : rounds)
    product *= getMedian(times);
  return std::pow(product, 1 / double(rounds.size()));
}

Trials::Trials(ScheduledOp op, const Testbed &testbed)
    : testbed(testbed), isolated(op), uninstrumented(isolated.function.clone()),
      checker(/*seed=*/0, kCheckBudget) {
  checker.instrument(isolated.function, observations);
  checker.bind(*uninstrumented);
  checker.repeatsInputs = true;
}

void Trials::build(MutableArrayRef<Candidate> candidates) {
  CompileRequest request;
  request.hasVariants = true;
  request.keepsKernels = testbed.needsKernels;
  request.options.cache = false;
  llvm::DefaultThreadPool threads;
  for (Candidate &candidate : candidates) {
    // Each thread has a context of its own, so the IR goes there as text.
    isolated.op.setScheduleAttr(candidate.schedule);
    std::string text;
    llvm::raw_string_ostream(text) << *isolated.module;
    threads.async([&, text] {
      llvm::Error error =
          Program::compile(
              llvm::MemoryBuffer::getMemBuffer(text, "a candidate"), request)
              .moveInto(candidate.program);
      if (!error)
        error = testbed.load(*candidate.program).moveInto(candidate.module);
      candidate.failure = llvm::toString(std::move(error));
    });
  }
  threads.wait();
}

static int64_t countBytes(ArrayRef<ArrayLayout> layouts) {
  return llvm::sum_of(
      llvm::map_range(layouts, std::mem_fn(&ArrayLayout::getBufferBytes)));
}

llvm::Error Trials::fill(Scratch &scratch) {
  int64_t bytes = countBytes(scratch.layouts);
  if (bytes > getHostMemoryBytes() / 8)
    return llvm::createStringError("the arrays are too large to check");
  auto first =
      DeviceArrays::allocate(testbed.device, testbed.ordinal, scratch.layouts);
  if (!first)
    return first.takeError();
  for (auto [index, layout] : llvm::enumerate(scratch.layouts)) {
    for (std::vector<HostArray> *arrays : {&scratch.before, &scratch.after}) {
      llvm::Expected<HostArray> array = HostArray::create(layout);
      if (!array)
        return array.takeError();
      arrays->push_back(std::move(*array));
    }
    Value argument = isolated.function.getArgument(index);
    if (isolated.reads(argument))
      drawArgument(*uninstrumented, scratch.layouts, index,
                   scratch.before.back(), /*seed=*/0);
  }
  return Rotation::create(testbed.device, testbed.ordinal, scratch.before,
                          std::move(*first), bytes, kMaxCopies)
      .moveInto(scratch.rotation);
}

llvm::Error Trials::prepare(const Candidate &candidate) {
  if (!scratches.empty() || !candidate.failure.empty())
    return llvm::Error::success();
  std::map<int64_t, std::vector<ArrayLayout>> byBytes;
  std::string refusal;
  for (const std::vector<ArrayLayout> &layouts : isolated.sample()) {
    // Rounding may have taken a size out of the variant's range.
    int64_t scalar = 1;
    auto arrays = llvm::map_to_vector(layouts, [&](const ArrayLayout &layout) {
      return layout.scalar ? layout.describe(&scalar, TC_DEVICE_CPU, 0)
                           : layout.describe(nullptr, TC_DEVICE_CUDA, 0);
    });
    if (llvm::Error error = candidate.program->measure(arrays).takeError())
      refusal = llvm::toString(std::move(error));
    else
      byBytes.emplace(countBytes(layouts), layouts);
  }
  if (byBytes.empty())
    return llvm::createStringError(refusal);
  byBytes.erase(
      byBytes.upper_bound(std::max(kUsualBytes, byBytes.begin()->first)),
      byBytes.end());

  std::vector<Scratch> made(std::min(kMaxSizes, byBytes.size()));
  for (auto [index, scratch] : llvm::enumerate(made)) {
    size_t middle = (2 * index + 1) * byBytes.size() / (2 * made.size());
    scratch.layouts = std::next(byBytes.begin(), ptrdiff_t(middle))->second;
    if (llvm::Error error = fill(scratch))
      return error;
  }
  scratches = std::move(made);
  return llvm::Error::success();
}

llvm::Error Trials::check(const Candidate &candidate, Scratch &scratch) {
  // The arrays are reset, so that the previous candidate's result cannot hide a
  // missing store.
  DeviceArrays &arrays = scratch.rotation->getFirst();
  llvm::Error error = arrays.upload(scratch.before);
  if (!error)
    error = candidate.program->launch(
        testbed.device, *candidate.module, arrays.getArrays(),
        /*stream=*/nullptr, {{}, observations.getObserver(testbed.device)});
  for (auto [index, array] : llvm::enumerate(scratch.after))
    if (!error)
      error = arrays.download(index, array);
  CheckResult result =
      checker.finish(arrays.getArrays(), scratch.before, scratch.after);
  if (error || result.passed())
    return error;
  return llvm::createStringError(result.failures.front());
}

llvm::Error Trials::checkAndTime(Candidate &candidate) {
  if (!candidate.failure.empty())
    return llvm::createStringError(candidate.failure);
  for (Scratch &scratch : scratches) {
    if (llvm::Error error = check(candidate, scratch))
      return error;
    if (llvm::Error error =
            scratch.rotation->capture(*candidate.program, *candidate.module)
                .moveInto(candidate.graphs.emplace_back()))
      return error;
  }
  candidate.rounds.resize(scratches.size());
  return time(candidate);
}

llvm::Error Trials::time(Candidate &candidate) {
  for (auto [scratch, graph, rounds] :
       llvm::zip_equal(scratches, candidate.graphs, candidate.rounds)) {
    double seconds = 0;
    if (llvm::Error error = toError(graph->replay(1, seconds)))
      return error;
    rounds.push_back(seconds / double(scratch.rotation->countCalls()));
  }
  return llvm::Error::success();
}

llvm::Expected<double> Trials::measureJoules(Candidate &candidate,
                                             double window) {
  double product = 1;
  for (auto [scratch, graph, rounds] :
       llvm::zip_equal(scratches, candidate.graphs, candidate.rounds)) {
    auto calls = double(scratch.rotation->countCalls());
    llvm::Expected<double> joules =
        measureEnergy(testbed.device, *graph, calls * rounds.back(), window);
    if (!joules)
      return joules;
    product *= *joules / calls;
  }
  return std::pow(product, 1 / double(scratches.size()));
}

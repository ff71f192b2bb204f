//===- Benchmark.cpp - Times a program on a GPU ---------------------------===//

#include "tensorcore/Check/Benchmark.h"

#include "tensorcore/Dialect/TensorCore/IR/Convolution.h"
#include "tensorcore/Dialect/TensorCore/Transforms/Arithmetic.h"
#include "tensorcore/Dialect/TensorCore/Transforms/AttentionSchedule.h"

#include <set>

using namespace mlir;
using namespace mlir::tensorcore;

/// Enough calls to hide the launch of the graph.
static constexpr int64_t kMinCallsPerGraph = 8;
static constexpr int kTimedRounds = 15;

SmallVector<const Instruction *>
tensorcore::getTensorCoreInstructions(const Chip &chip) {
  std::set<std::pair<ElementType, ElementType>> listed;
  SmallVector<const Instruction *> found;
  // What needs no feature runs on the ordinary cores.
  for (const Instruction *mma : getInstructions(chip))
    if (mma->features != Feature::None && !mma->sparse &&
        listed.emplace(mma->multiply, mma->accumulate).second)
      found.push_back(mma);
  return found;
}

/// The multiply-adds of an op, from the arrays that a call gave it.
static std::function<double(ArrayRef<TcArray>)>
getTermCounter(ContractionOp op, ArrayRef<Value> arrays) {
  auto count = [](const TcArray &array) {
    return double(getLayout(array).getElementCount());
  };
  auto find = [&](Value array) {
    return llvm::find(arrays, array) - arrays.begin();
  };
  if (std::optional<Convolution> conv = Convolution::get(op))
    return [=, output = find(conv->arrays[Convolution::Output]),
            terms = conv->countTaps() *
                    conv->getGroupChannels(Convolution::Image)](auto values) {
      return count(values[output]) * double(terms);
    };
  // A sparse product counts as the dense one that it stands for.
  OperandDim k = op.getLoops().back()[0];
  return [=, result = find(op.getC()), factor = find(k.array)](auto values) {
    return count(values[result]) * double(values[factor].shape[k.dim]);
  };
}

static double getFlopsPerCycle(ContractionOp op) {
  const Chip &chip = *getTarget(op).chip;
  // Choosing the instruction reports this later.
  ScopedDiagnosticHandler silence(op->getContext(), [](Diagnostic &) {});
  FailureOr<Arithmetic> arithmetic = findArithmetic(op);
  if (failed(arithmetic))
    return double(chip.flopsPerCycle);
  return double(arithmetic->instruction->getFlopsPerCycle(chip)) /
         double(arithmetic->countProducts());
}

void Work::count(func::FuncOp function, Observations &observations) {
  function.walk([&](ContractionOp op) {
    OpBuilder b(op);
    SmallVector<Value> arrays{op.getA(), op.getB(), op.getC()};
    observations.insert(b, op->getLoc(), arrays,
                        [this, rate = getFlopsPerCycle(op),
                         countTerms = getTermCounter(op, arrays)](
                            runtime::Device &, ArrayRef<TcArray> values) {
                          flops += 2 * countTerms(values);
                          cycles += 2 * countTerms(values) / rate;
                          return llvm::Error::success();
                        });
  });
  function.walk([&](AttentionOp op) {
    OpBuilder b(op);
    AttentionProblem problem(op);
    const Instruction *mma = problem.findInstruction();
    auto rate = double(mma ? mma->getFlopsPerCycle(*problem.target.chip) : 1);
    observations.insert(
        b, op.getLoc(), {op.getQuery(), op.getKey()},
        [this, rate, attention = Attention(op)](runtime::Device &,
                                                ArrayRef<TcArray> values) {
          const int64_t *shape = values[0].shape;
          double own =
              2 *
              double(shape[0] * shape[1] *
                     (attention.headSize + attention.valueSize)) *
              double(attention.countScores(shape[2], values[1].shape[2]));
          flops += own;
          cycles += own / rate;
          return llvm::Error::success();
        });
  });
}

llvm::Expected<Rotation> Rotation::create(runtime::Device &device, int ordinal,
                                          ArrayRef<HostArray> arguments,
                                          DeviceArrays first, int64_t touched,
                                          int64_t mostCopies) {
  if (touched == 0)
    return llvm::createStringError("the function launches nothing to time");
  Rotation rotation(device);
  int64_t spanned = 1;
  for (const HostArray &argument : arguments) {
    spanned += argument.getBytes().size();
    rotation.layouts.push_back(argument.getLayout());
  }

  // L2 does not evict strictly by age, so it is outgrown three times over.
  const runtime::DeviceInfo &info = device.getInfo();
  int64_t wanted = std::min<int64_t>(
      {mostCopies,
       llvm::divideCeilSigned(3 * info.l2Bytes, std::min(touched, spanned)),
       info.memoryBytes / 4 / spanned});
  rotation.copies.push_back(std::move(first));
  while (int64_t(rotation.copies.size()) < wanted) {
    auto copy = DeviceArrays::allocate(device, ordinal, rotation.layouts);
    if (!copy)
      return copy.takeError();
    if (llvm::Error error = copy->upload(arguments))
      return error;
    rotation.copies.push_back(std::move(*copy));
  }
  return rotation;
}

size_t Rotation::countCalls() const {
  return llvm::alignTo(kMinCallsPerGraph, copies.size());
}

llvm::Expected<std::unique_ptr<runtime::Graph>>
Rotation::capture(const Program &program, runtime::Module &module,
                  std::vector<runtime::Launch> *launches) const {
  using runtime::Status;
  auto enqueue = [&](void *stream, const std::function<Status()> &mark) {
    runtime::LaunchOptions options;
    if (launches) {
      TENSORCORE_TRY(mark());
      options.afterLaunch = [&](const runtime::Launch &launch) {
        launches->push_back(launch);
        return mark();
      };
    }
    for (size_t call : llvm::seq(countCalls()))
      if (llvm::Error error = program.launch(
              *device, module, copies[call % copies.size()].getArrays(), stream,
              options))
        return Status(llvm::toString(std::move(error)));
    return Status();
  };
  std::unique_ptr<runtime::Graph> graph;
  if (llvm::Error error = toError(device->capture(enqueue, graph)))
    return error;
  return graph;
}

double tensorcore::getMedian(std::vector<double> values) {
  llvm::sort(values);
  return values[values.size() / 2];
}

llvm::Expected<Timing>
tensorcore::benchmark(const Program &program, runtime::Module &module,
                      const Rotation &rotation, const Work &work,
                      const runtime::DeviceInfo &device) {
  auto graph = rotation.capture(program, module);
  if (!graph)
    return graph.takeError();
  std::vector<double> rounds(kTimedRounds);
  for (double &round : rounds)
    if (llvm::Error error = toError((*graph)->replay(1, round)))
      return error;
  double seconds = getMedian(rounds) / double(rotation.countCalls());
  return Timing{seconds, work.flops / seconds,
                work.cycles / seconds / double(device.smCount) / device.hertz};
}

static double getRoofline(const runtime::KernelWork &work,
                          const runtime::DeviceInfo &device) {
  double moving = double(work.bytes) / device.memoryBytesPerSecond;
  if (!work.operationsPerCycle)
    return moving;
  return std::max(moving, work.countOperations() / device.hertz /
                              double(work.operationsPerCycle * device.smCount));
}

llvm::Expected<std::vector<KernelTiming>>
tensorcore::profile(const Program &program, runtime::Module &module,
                    const Rotation &rotation,
                    const runtime::DeviceInfo &device) {
  std::vector<runtime::Launch> launches;
  auto graph = rotation.capture(program, module, &launches);
  if (!graph)
    return graph.takeError();
  // The copies are alike, so every call launches the same.
  size_t kernels = launches.size() / rotation.countCalls();
  std::vector<std::vector<double>> times(kernels);
  for (int round = 0; round < kTimedRounds; ++round) {
    double whole = 0;
    std::vector<double> marks;
    if (llvm::Error error = toError((*graph)->replay(1, whole)))
      return error;
    if (llvm::Error error = toError((*graph)->readMarks(marks)))
      return error;
    for (size_t index : llvm::seq(launches.size()))
      times[index % kernels].push_back(marks[index + 1] - marks[index]);
  }
  std::vector<KernelTiming> timings;
  for (auto [launch, seconds] : llvm::zip(launches, times))
    timings.push_back(
        {launch, getMedian(seconds), getRoofline(launch.work, device)});
  return timings;
}

//===- Benchmark.cpp - Times a program on a GPU ---------------------------===//

#include "tensorcore/Check/Benchmark.h"

#include "tensorcore/Dialect/TensorCore/IR/Convolution.h"
#include "tensorcore/Dialect/TensorCore/Transforms/Arithmetic.h"

using namespace mlir;
using namespace mlir::tensorcore;

/// Enough calls to hide the launch of the graph.
static constexpr int64_t kMinCallsPerGraph = 8;
/// Beyond this, calls are so small that their time is the launch's.
static constexpr int64_t kMaxArgumentCopies = 2048;
static constexpr int kTimedRounds = 15;

/// The multiply-adds of an op, from the arrays that a call gave it.
static std::function<double(ArrayRef<TcArray>)>
getTermCounter(Operation *op, ArrayRef<Value> arrays) {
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
  if (auto product = dyn_cast<ContractionOp>(op))
    return [=, result = find(product.getC()),
            factor = find(product.getLoops().back()[0].array),
            k = product.getLoops().back()[0].dim](auto values) {
      return count(values[result]) * double(values[factor].shape[k]);
    };
  return [](auto) { return 0.0; };
}

static double getFlopsPerCycle(Operation *op) {
  const Chip &chip = *getTarget(op).chip;
  auto product = dyn_cast<ContractionOp>(op);
  FailureOr<Arithmetic> arithmetic = failure();
  if (product) {
    // Choosing the instruction reports this later.
    ScopedDiagnosticHandler silence(op->getContext(), [](Diagnostic &) {});
    arithmetic = findArithmetic(product);
  }
  if (failed(arithmetic))
    return double(chip.flopsPerCycle);
  return double(arithmetic->instruction->getFlopsPerCycle(chip)) /
         double(arithmetic->countProducts());
}

void Work::count(func::FuncOp function, Observations &observations) {
  for (Operation *op : getKernelOps(function)) {
    OpBuilder b(op);
    SmallVector<Value> arrays =
        llvm::filter_to_vector(op->getOperands(), [](Value operand) {
          return isa<MemRefType>(operand.getType());
        });
    observations.insert(b, op->getLoc(), arrays,
                        [this, rate = getFlopsPerCycle(op),
                         countTerms = getTermCounter(op, arrays)](
                            runtime::Device &, ArrayRef<TcArray> values) {
                          for (const TcArray &value : values)
                            touched[value.data] =
                                getLayout(value).getElementCount() *
                                value.type.bits / 8;
                          flops += 2 * countTerms(values);
                          cycles += 2 * countTerms(values) / rate;
                          return llvm::Error::success();
                        });
  }
}

llvm::Expected<Timing>
tensorcore::benchmark(const Program &program, runtime::CudaDevice &device,
                      int ordinal, runtime::Module &module,
                      ArrayRef<HostArray> arguments, DeviceArrays first,
                      const Work &work) {
  // What a call touches may be a small part of its arguments.
  int64_t touched = llvm::sum_of(llvm::make_second_range(work.touched));
  int64_t spanned = 1;
  if (touched == 0)
    return llvm::createStringError("the function launches nothing to time");
  for (const HostArray &argument : arguments)
    spanned += argument.getBytes().size();

  // L2 does not evict strictly by age, so it is outgrown three times over.
  const runtime::DeviceInfo &info = device.getInfo();
  int64_t wanted = std::min<int64_t>(
      {kMaxArgumentCopies, llvm::divideCeilSigned(3 * info.l2Bytes, touched),
       info.memoryBytes / 4 / spanned});
  auto layouts = llvm::map_to_vector<0>(
      arguments, [](const HostArray &array) { return array.getLayout(); });
  SmallVector<DeviceArrays, 0> copies;
  copies.push_back(std::move(first));
  while (int64_t(copies.size()) < wanted) {
    auto copy = DeviceArrays::allocate(device, ordinal, layouts);
    if (!copy)
      return copy.takeError();
    if (llvm::Error error = copy->upload(arguments))
      return error;
    copies.push_back(std::move(*copy));
  }

  size_t calls = llvm::alignTo(kMinCallsPerGraph, copies.size());
  auto enqueue = [&](void *stream) {
    for (size_t call = 0; call < calls; ++call)
      if (llvm::Error error = program.launch(
              device, module, copies[call % copies.size()].getArrays(), stream))
        return runtime::Status(llvm::toString(std::move(error)));
    return runtime::Status();
  };
  std::vector<double> rounds;
  if (llvm::Error error =
          toError(device.timeGraph(enqueue, kTimedRounds, rounds)))
    return error;
  llvm::sort(rounds);
  double seconds = rounds[rounds.size() / 2] / double(calls);
  return Timing{seconds, work.flops / seconds,
                work.cycles / seconds / double(info.smCount) / info.hertz};
}

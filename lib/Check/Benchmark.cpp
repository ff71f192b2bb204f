//===- Benchmark.cpp - Times a program on a GPU ---------------------------===//

#include "tensorcore/Check/Benchmark.h"

using namespace mlir;
using namespace mlir::tensorcore;

/// Enough calls to hide the launch of the graph.
static constexpr int64_t kMinCallsPerGraph = 8;
/// Beyond this, calls are so small that their time is the launch's.
static constexpr int64_t kMaxArgumentCopies = 2048;
static constexpr int kTimedRounds = 15;

llvm::Expected<Timing>
tensorcore::benchmark(const Program &program, runtime::CudaDevice &device,
                      int ordinal, runtime::Module &module,
                      ArrayRef<HostArray> arguments, DeviceArrays first) {
  // What a call touches may be a small part of its arguments.
  double flops = 0;
  llvm::SmallDenseSet<Value> operands;
  program.getScheduled().lookupSymbol(program.getEntry())->walk([&](GemmOp op) {
    flops += 2.0 * ContractionOp(op).getM() * ContractionOp(op).getN() *
             ContractionOp(op).getK();
    operands.insert_range(op->getOperands().take_front(3));
  });
  if (operands.empty())
    return llvm::createStringError("the function launches nothing to time");
  int64_t touched = 0, spanned = 0;
  for (Value operand : operands) {
    auto type = cast<MemRefType>(operand.getType());
    touched += type.getNumElements() * type.getElementTypeBitWidth() / 8;
  }
  for (const HostArray &argument : arguments)
    spanned += argument.getBytes().size();

  // L2 does not evict strictly by age, so it is outgrown three times over.
  const runtime::DeviceInfo &info = device.getInfo();
  int64_t wanted = std::min<int64_t>(
      {kMaxArgumentCopies, llvm::divideCeilSigned(3 * info.l2Bytes, touched),
       info.memoryBytes / 4 / spanned});
  SmallVector<DeviceArrays, 0> copies;
  copies.push_back(std::move(first));
  while (int64_t(copies.size()) < wanted) {
    auto copy = DeviceArrays::allocate(device, ordinal, program.getArguments());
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
  return Timing{seconds, flops / seconds,
                flops / seconds / getPeakFlops(info, program.getChip())};
}

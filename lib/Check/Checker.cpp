//===- Checker.cpp - Comparing a call with the reference ------------------===//

#include "tensorcore/Check/Checker.h"
#include "Comparison.h"
#include "tensorcore/Check/DeviceArrays.h"
#include "tensorcore/Support/Source.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::tensorcore;

struct Checker::CheckedOp {
  Operation *op = nullptr;
  /// The operands as the op found them. Those that it does not read are empty.
  std::vector<HostArray> inputs;
  std::vector<ArrayLayout> layouts;

  llvm::Error record(runtime::Device &device, ArrayRef<TcArray> operands);
};

llvm::Error Checker::CheckedOp::record(runtime::Device &device,
                                       ArrayRef<TcArray> operands) {
  auto effects = cast<MemoryEffectOpInterface>(op);
  inputs.clear();
  layouts.clear();
  for (auto [value, array] :
       llvm::zip_equal(Probe::getOperands(effects), operands)) {
    layouts.push_back(getLayout(array));
    bool unread = isa<MemRefType>(value.getType()) &&
                  !effects.getEffectOnValue<MemoryEffects::Read>(value);
    llvm::Expected<HostArray> copy =
        unread ? HostArray::create({array.type, {0}, {1}})
               : download(device, array);
    if (!copy)
      return copy.takeError();
    inputs.push_back(std::move(*copy));
  }
  return llvm::Error::success();
}

Checker::Checker(uint64_t seed, int64_t budget) : seed(seed), budget(budget) {}
Checker::~Checker() = default;

void Checker::instrument(func::FuncOp function, Observations &observations) {
  for (Operation *op : getKernelOps(function)) {
    CheckedOp &checked = *ops.emplace_back(std::make_unique<CheckedOp>());
    SmallVector<Value> operands = Probe::getOperands(op);
    OpBuilder b(op);
    observations.insert(b, op->getLoc(), operands,
                        [&](runtime::Device &device, ArrayRef<TcArray> values) {
                          return checked.record(device, values);
                        });
    auto destinations = dyn_cast<DestinationStyleOpInterface>(op);
    b.setInsertionPointAfter(op);
    observations.insert(b, op->getLoc(),
                        destinations ? destinations.getDpsInits()
                                     : op->getOperands().take_back(),
                        [&](runtime::Device &device, ArrayRef<TcArray> values) {
                          return compare(checked, device, values);
                        });
  }
}

void Checker::bind(func::FuncOp original) {
  for (auto [checked, op] : llvm::zip_equal(ops, getKernelOps(original)))
    checked->op = op;
}

static std::string describeFailure(Location loc, const Tally &tally) {
  const Comparison &worst = tally.worst;
  std::string text;
  llvm::raw_string_ostream os(text);
  os << formatPlace(loc) << ": " << tally.wrong << " of " << tally.checked
     << " checked elements are wrong; the worst is [";
  llvm::interleaveComma(worst.at, os);
  os << llvm::format("]: got %.9g, want %.9g, bound %.3g", worst.got,
                     worst.want, worst.bound);
  return text;
}

llvm::Error Checker::compare(CheckedOp &op, runtime::Device &device,
                             ArrayRef<TcArray> outputs) {
  SmallVector<Probe::Operand> operands;
  for (auto [input, layout] : llvm::zip_equal(op.inputs, op.layouts))
    operands.push_back(
        {input.getAddress(0), layout.shape.data(), layout.strides.data()});

  for (auto [index, output] : llvm::enumerate(outputs)) {
    llvm::Expected<HostArray> got = download(device, output);
    if (!got)
      return got.takeError();
    int64_t elements = got->getLayout().getElementCount();
    if (elements == 0)
      continue;
    written.emplace_back(static_cast<char *>(output.data), got->getLayout());
    llvm::Expected<Reference> reference = Reference::compile(op.op, index);
    if (!reference)
      return reference.takeError();
    Tally tally = compareResult(*reference, operands, *got,
                                budget / reference->getCost(operands), seed);
    result.checked += tally.checked;
    result.elements += elements;
    result.worst = std::max(result.worst, tally.worst.ratio);
    if (tally.wrong)
      result.failures.push_back(describeFailure(op.op->getLoc(), tally));
  }
  op.inputs.clear();
  return llvm::Error::success();
}

CheckResult Checker::finish(ArrayRef<TcArray> arguments,
                            ArrayRef<HostArray> before,
                            ArrayRef<HostArray> after) {
  for (auto [index, argument, old, now] :
       llvm::enumerate(arguments, before, after)) {
    if (old.getBytes() == now.getBytes())
      continue;
    int64_t bytes = old.getLayout().getElementBytes();
    std::vector<bool> mayChange(old.getBytes().size() / bytes);
    for (const auto &[first, layout] : written)
      if (size_t start = (uintptr_t(first) - uintptr_t(argument.data)) / bytes;
          start < mayChange.size())
        layout.walk([&](int64_t offset) { mayChange[start + offset] = true; });
    int64_t lead = old.getLayout().getLeadBytes() / bytes;
    for (int64_t offset : llvm::seq(-lead, int64_t(mayChange.size()) - lead)) {
      if (old.getBits(offset) == now.getBits(offset) ||
          mayChange[lead + offset])
        continue;
      result.failures.push_back(
          llvm::formatv("argument {0} changed {1} elements from its start, "
                        "where no op writes",
                        index, offset));
      break;
    }
  }
  written.clear();
  return std::exchange(result, {});
}

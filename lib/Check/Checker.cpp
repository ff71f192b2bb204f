//===- Checker.cpp - Comparing a call with the reference ------------------===//

#include "Check/Checker.h"
#include "Check/Comparison.h"
#include "Dialect/Host/IR/Effects.h"
#include "Dialect/Host/IR/Host.h"
#include "Dialect/Simt/IR/Simt.h"
#include "Engine/DeviceArrays.h"
#include "Support/Source.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::tensorcore;

struct Checker::CheckedOp {
  Operation *op = nullptr;
  /// Copies of the operands from before the op. An operand that the op does not
  /// read is empty.
  std::vector<std::optional<HostArray>> inputs;
  std::vector<ArrayLayout> layouts;
  /// The device address of each operand.
  std::vector<const void *> sources;
  /// The references and their values are cached by output, because the tuner
  /// checks one op many times.
  std::map<size_t, std::unique_ptr<Reference>> references;
  std::map<size_t, KnownPoints> known;

  llvm::Error record(runtime::Device &device, ArrayRef<size_t> numbers,
                     ArrayRef<TcArray> operands);
};

llvm::Error Checker::CheckedOp::record(runtime::Device &device,
                                       ArrayRef<size_t> numbers,
                                       ArrayRef<TcArray> operands) {
  auto effects = cast<MemoryEffectOpInterface>(op);
  for (auto [number, array] : llvm::zip_equal(numbers, operands)) {
    Value value = Probe::getOperands(op)[number];
    if (std::exchange(sources[number], array.data) == array.data &&
        inputs[number] && array.deviceType == TC_DEVICE_CUDA)
      continue;
    ArrayLayout before = std::exchange(layouts[number], getLayout(array));
    bool unread = isa<MemRefType>(value.getType()) &&
                  number < op->getNumOperands() &&
                  !Probe::mayKeep(op->getOpOperand(number)) &&
                  !effects.getEffectOnValue<MemoryEffects::Read>(value);
    llvm::Expected<HostArray> copy =
        unread ? HostArray::create({array.type, {0}, {1}})
               : download(device, array, layouts[number]);
    if (!copy)
      return copy.takeError();
    if (!inputs[number] || inputs[number]->getBytes() != copy->getBytes() ||
        before.shape != layouts[number].shape ||
        before.strides != layouts[number].strides)
      known.clear();
    inputs[number].emplace(std::move(*copy));
  }
  return llvm::Error::success();
}

Checker::Checker(uint64_t seed, int64_t budget) : seed(seed), budget(budget) {}
Checker::~Checker() = default;

static SmallVector<Value> getWritten(Operation *op) {
  auto destinations = dyn_cast<DestinationStyleOpInterface>(op);
  return destinations ? destinations.getDpsInits()
                      : op->getOperands().take_back();
}

/// Whether an earlier op in the same fused kernel as `reader` writes `value`.
static bool isMadeInGroup(Value value, Operation *reader) {
  Block *group = reader->getBlock();
  Block::iterator end = reader->getIterator();
  if (!isa<host::FusedOp>(reader->getParentOp())) {
    auto both = reader->getParentOfType<host::RecomputedOp>();
    if (!both)
      return false;
    group = both.getRows().getBody();
    end = group->end();
  }
  return std::any_of(group->begin(), end, [&](Operation &writer) {
    return llvm::any_of(getWritten(&writer), [&](Value x) {
      return host::mayShareElements(x, value);
    });
  });
}

/// `op`, or the group whose launch it is a part of.
static Operation *getLaunched(Operation *op) {
  while (
      isa<host::FusedOp, host::MergedOp, host::RecomputedOp>(op->getParentOp()))
    op = op->getParentOp();
  return op;
}

void Checker::instrument(func::FuncOp function, Observations &observations) {
  SmallVector<Operation *> kernelOps = getKernelOps(function);
  // In a group, the values of a fill would never reach memory.
  for (Operation *op : kernelOps)
    if (isa<linalg::FillOp>(op) && isa<host::FusedOp>(op->getParentOp()))
      op->moveBefore(getLaunched(op));
  for (Operation *op : kernelOps) {
    CheckedOp &checked = *ops.emplace_back(std::make_unique<CheckedOp>());
    SmallVector<Value> operands = Probe::getOperands(op);
    checked.inputs.resize(operands.size());
    checked.layouts.resize(operands.size());
    checked.sources.resize(operands.size());
    // Fused ops run as one kernel, after which the result of each op is still
    // in memory.
    Operation *kernel = getLaunched(op);
    OpBuilder b(op);
    for (bool late : {false, true}) {
      auto numbers = llvm::filter_to_vector(
          llvm::seq(operands.size()), [&](size_t number) {
            return isMadeInGroup(operands[number], op) == late;
          });
      b.setInsertionPoint(late ? kernel->getNextNode() : kernel);
      if (!late || !numbers.empty())
        observations.insert(
            b, op->getLoc(),
            llvm::map_to_vector(
                numbers, [&](size_t number) { return operands[number]; }),
            [&checked, numbers](runtime::Device &device,
                                ArrayRef<TcArray> values) {
              return checked.record(device, numbers, values);
            });
    }
    observations.insert(b, op->getLoc(), getWritten(op),
                        [&](runtime::Device &device, ArrayRef<TcArray> values) {
                          return compare(checked, device, values);
                        });
  }
  // The check against the source covers what these ops compute.
  function.walk([&](DestinationStyleOpInterface op) {
    if (!simt::isArrayOp(op))
      return;
    OpBuilder b(getLaunched(op));
    observations.insert(b, op.getLoc(), op.getDpsInits(),
                        [&](runtime::Device &, ArrayRef<TcArray> values) {
                          for (const TcArray &each : values)
                            written.emplace_back(static_cast<char *>(each.data),
                                                 getLayout(each));
                          return llvm::Error::success();
                        });
  });
}

void Checker::bind(func::FuncOp original) {
  for (auto [checked, op] : llvm::zip_equal(ops, getKernelOps(original)))
    checked->op = op;
}

void CheckResult::add(const Tally &tally, int64_t size, StringRef name) {
  checked += tally.checked;
  elements += size;
  worst = std::max(worst, tally.worst.ratio);
  if (tally.wrong == 0)
    return;
  const Comparison &found = tally.worst;
  llvm::raw_string_ostream os(failures.emplace_back());
  os << name << ": " << tally.wrong << " of " << tally.checked
     << " checked elements are wrong; the worst is [";
  llvm::interleaveComma(found.at, os);
  os << llvm::format("]: got %.9g, want %.9g, bound %.3g", found.got,
                     found.want, found.bound);
}

llvm::Error Checker::compare(CheckedOp &op, runtime::Device &device,
                             ArrayRef<TcArray> outputs) {
  SmallVector<Probe::Operand> operands;
  for (auto [input, layout] : llvm::zip_equal(op.inputs, op.layouts))
    operands.push_back(
        {input->getAddress(0), layout.shape.data(), layout.strides.data()});

  for (auto [index, output] : llvm::enumerate(outputs)) {
    llvm::Expected<HostArray> got = download(device, output, getLayout(output));
    if (!got)
      return got.takeError();
    int64_t elements = got->getLayout().getElementCount();
    if (elements == 0)
      continue;
    written.emplace_back(static_cast<char *>(output.data), got->getLayout());
    std::unique_ptr<Reference> &reference = op.references[index];
    if (!reference)
      if (llvm::Error error =
              Reference::compile(op.op, index).moveInto(reference))
        return error;
    reference->prepare(operands);
    Tally tally = compareResult(*reference, operands, *got,
                                budget / reference->getCost(operands), seed,
                                repeatsInputs ? &op.known[index] : nullptr);
    result.add(tally, elements, formatLocation(op.op->getLoc()));
  }
  if (!repeatsInputs)
    for (std::optional<HostArray> &input : op.inputs)
      input.reset();
  return llvm::Error::success();
}

CheckResult Checker::finish(ArrayRef<TcArray> arguments,
                            ArrayRef<HostArray> before,
                            ArrayRef<HostArray> after) {
  for (auto [index, argument] : llvm::enumerate(arguments)) {
    HostArray old = before[index].getParts(), now = after[index].getParts();
    if (old.getBytes() == now.getBytes())
      continue;
    int64_t bytes = old.getLayout().getElementBytes();
    auto size = int64_t(old.getBytes().size()) / bytes;
    std::vector<bool> mayChange(size);
    for (const auto &[first, layout] : written) {
      size_t start = (uintptr_t(first) - uintptr_t(argument.data)) / bytes;
      if (start >= mayChange.size())
        continue;
      auto [low, high] = layout.getSpan();
      auto origin = mayChange.begin() + ptrdiff_t(start);
      if (high - low == layout.getElementCount())
        std::fill(origin + low, origin + high, true);
      else
        layout.walk([&](int64_t offset) { origin[offset] = true; });
    }
    int64_t lead = old.getLayout().getLeadBytes() / bytes;
    for (int64_t offset : llvm::seq(-lead, size - lead)) {
      if (mayChange[lead + offset] ||
          old.getBits(offset) == now.getBits(offset))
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

//===- SourceCheck.cpp - Comparing a call with its source -----------------===//

#include "Check/SourceCheck.h"

#include "Check/Comparison.h"
#include "Check/Source/Interpreter.h"
#include "Conversion/Passes.h"
#include "Pipeline/Stages.h"
#include "Support/Source.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/thread.h"

#include "Dialect/TensorCore/Transforms/Passes.h"
#include "mlir/Transforms/Passes.h"
#include <numeric>

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::source;

/// Sampling stops after `kSampledSteps`, provided that each output has
/// `kMinSamples`. `kMaxSteps` is a hard limit.
static constexpr int64_t kSampledSteps = int64_t(1) << 24,
                         kMaxSteps = int64_t(1) << 31, kMinSamples = 4;

static Relaxations findRelaxations(ModuleOp module,
                                   const PipelineOptions &options) {
  Relaxations relaxations;
  relaxations.quantizes = relaxations.usesFP8 = options.fp8;
  relaxations.narrowsTensors = options.mixesPrecision();
  relaxations.narrowsOperands = relaxations.narrowsTensors ||
                                options.getPrecision() != PrecisionMode::High;
  module.walk([&](ContractionOp op) {
    if (PrecisionAttr precision = op.getPrecisionAttr())
      relaxations.narrowsOperands |= precision.getMode() != PrecisionMode::High;
  });
  module.walk([&](Operation *op) {
    for (Type type : op->getOperandTypes())
      relaxations.usesFP8 |= isByteFloat(getElementTypeOrSelf(type));
  });
  return relaxations;
}

static bool hasComplexValues(ModuleOp module) {
  return module
      .walk([](Operation *op) {
        return WalkResult(
            success(llvm::none_of(op->getOperandTypes(), [](Type type) {
              return isa<ComplexType>(getElementTypeOrSelf(type));
            })));
      })
      .wasInterrupted();
}

static Array bindArgument(Store &store, const HostArray &host, Type type) {
  const ArrayLayout &layout = host.getLayout();
  // The offset of a `reinterpret_cast` counts from the buffer's base, which
  // precedes the first element by any static offset.
  auto memref = dyn_cast<MemRefType>(type);
  int64_t first = memref ? memref.getStridesAndOffset().second : 0;
  first = ShapedType::isStatic(first) ? first : 0;
  uint64_t mask = getBitMask(getElementTypeOrSelf(type));
  auto read = [&host, first, mask, span = layout.getSpan()](int64_t offset) {
    offset -= first;
    if (offset < span.first || offset >= span.second)
      return Estimate::getUnknown();
    return Estimate::decode(host.getBits(offset) & mask, host.getFormat());
  };
  Array array{store.makeContents(read), first, layout.shape, layout.strides};
  return memref ? store.makeBuffer(array) : array;
}

/// The error divided by its bound.
static double getRatio(const HostArray &host, int64_t offset, Estimate want,
                       uint64_t mask) {
  if (!host.getFormat())
    return (host.getBits(offset) & mask) == want.getBits() ? 0 : HUGE_VAL;
  double got = host.get(offset);
  if (got == want.value || (std::isnan(got) && std::isnan(want.value)))
    return 0;
  double ratio = std::abs(got - want.value) / want.bound;
  return std::isnan(ratio) ? HUGE_VAL : ratio;
}

/// Compares a sample of the elements, in an order that spreads a sample of any
/// size evenly.
static Tally compare(Store &store, const Array &want, const HostArray &got,
                     uint64_t mask, int64_t steps, uint64_t seed) {
  int64_t count = want.getElementCount(), end = store.getSteps() + steps;
  auto hop = int64_t(double(count) / llvm::numbers::phi);
  while (count > 0 && std::gcd(hop, count) != 1)
    ++hop;
  Tally tally;
  auto number = int64_t(getRandomBits(seed, 0) % std::max<int64_t>(count, 1));
  for (int64_t tried = 0;
       tried < count && (tried < kMinSamples || store.getSteps() < end);
       ++tried, number = (number + hop) % count) {
    Indices at = want.locate(number);
    Estimate element = want.get(at);
    // An element that hit the step limit may depend on values that were not
    // computed.
    if (!element.isKnown() || !store.spend(0))
      continue;
    int64_t offset = std::inner_product(
        at.begin(), at.end(), got.getLayout().strides.begin(), int64_t(0));
    double wanted = element.value;
    if (!got.getFormat()) {
      unsigned bits = got.getLayout().type.bits;
      wanted = got.getIntegerRange().first < 0
                   ? double(llvm::SignExtend64(element.getBits(), bits))
                   : double(element.getBits());
    }
    double ratio = getRatio(got, offset, element, mask);
    tally.add({1,
               ratio > 1,
               {SmallVector<int64_t, 5>(ArrayRef(at)), got.get(offset), wanted,
                element.bound, ratio}});
  }
  return tally;
}

static llvm::Expected<CheckResult> checkCall(func::FuncOp function,
                                             Relaxations relaxations,
                                             const ObservedCall &call,
                                             uint64_t seed) {
  Store store(kMaxSteps);
  Environment environment(store, relaxations);
  SmallVector<Array, 1> arguments;
  auto before =
      llvm::map_to_vector<0>(call.before, std::mem_fn(&HostArray::getParts));
  for (auto [type, host] : llvm::zip(function.getArgumentTypes(), before))
    arguments.push_back(bindArgument(store, host, type));
  SmallVector<Array, 1> results = interpret(environment, function, arguments);
  if (Operation *op = environment.refused)
    return llvm::createStringError(formatLocation(op->getLoc()) + ": '" +
                                   op->getName().getStringRef() +
                                   "' has no reference to be checked against");
  if (environment.isUndecided)
    return CheckResult();

  SmallVector<std::pair<size_t, Array>, 1> outputs;
  for (auto [index, argument] : llvm::enumerate(arguments))
    if (argument.buffer && *argument.buffer != argument.contents)
      outputs.emplace_back(index, environment.get(function.getArgument(index)));
  for (auto [index, result] : llvm::enumerate(results))
    outputs.emplace_back(arguments.size() + index, result);

  CheckResult check;
  for (const auto &[index, want] : outputs) {
    HostArray got = call.after[index].getParts();
    Type type = index < arguments.size()
                    ? function.getArgumentTypes()[index]
                    : function.getResultTypes()[index - arguments.size()];
    std::string prefix =
        formatLocation(function.getLoc()) + ": against the source, " +
        (index < arguments.size()
             ? "argument " + std::to_string(index)
             : "result " + std::to_string(index - arguments.size()));
    if (got.getLayout().shape != want.sizes) {
      check.failures.push_back(prefix + " has the wrong shape");
      continue;
    }
    check.add(compare(store, want, got, getBitMask(getElementTypeOrSelf(type)),
                      kSampledSteps / int64_t(outputs.size()), seed),
              want.getElementCount(), prefix);
  }
  return check;
}

llvm::Expected<CheckResult>
tensorcore::checkAgainstSource(const ObservedCall &call, uint64_t seed) {
  DialectRegistry registry = getToolDialects();
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBuffer(call.source),
                             SMLoc());
  OwningOpRef<ModuleOp> module = parseSourceFile<ModuleOp>(sources, &context);
  if (!module)
    return llvm::createStringError("the source cannot be read");
  Relaxations relaxations = findRelaxations(*module, call.options);
  // The lowerings to linalg define the meaning of the tensorcore ops and of
  // TOSA.
  PassManager passes(&context);
  // MLIR's verifiers refuse some slices and loops of empty arrays.
  passes.enableVerifier(false);
  passes.addPass(createTensorCoreToLinalgPass());
  passes.addPass(createLowerTosaPass());
  // The interpreter has only real numbers.
  if (hasComplexValues(*module)) {
    passes.addPass(createInlinerPass({}, /*defaultPipelineBuilder=*/nullptr));
    passes.addPass(createSymbolDCEPass());
    passes.addPass(createSplitComplexPass());
  }
  if (failed(passes.run(*module)))
    return llvm::createStringError("cannot lower the reference");

  std::optional<llvm::Expected<CheckResult>> result;
  llvm::thread(std::optional(Store::kStackBytes), [&] {
    result.emplace(checkCall(module->lookupSymbol<func::FuncOp>(call.entry),
                             relaxations, call, seed));
  }).join();
  return std::move(*result);
}

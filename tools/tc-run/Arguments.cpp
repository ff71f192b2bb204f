//===- Arguments.cpp - From flags to a call's arguments -------------------===//

#include "Arguments.h"
#include "Arrays/StoredArray.h"
#include "Check/RandomArguments.h"
#include "Dialect/TensorCore/IR/TensorCore.h"
#include "Engine/Observations.h"
#include "Files.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "llvm/ADT/EquivalenceClasses.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"

using namespace mlir;
using namespace mlir::tensorcore;
using llvm::createStringError;
using llvm::Error;
namespace cl = llvm::cl;

ArgumentFlags::ArgumentFlags(cl::OptionCategory &category)
    : inputs("input", cl::value_desc("[ARG:]X.npy|X.safetensors[:NAME]|NUMBER"),
             cl::cat(category),
             cl::desc("The next argument that is read; the rest are random")),
      shapes("shape", cl::value_desc("ARG:17x64"), cl::cat(category),
             cl::desc("The shape of an argument with dynamic sizes")),
      strides("strides", cl::value_desc("ARG:65,1"), cl::cat(category),
              cl::desc("The strides of an argument with dynamic ones")),
      offsets("offset", cl::value_desc("ARG:1"), cl::cat(category),
              cl::desc("Elements from a 256-byte boundary to an argument")) {}

ArgumentPlan::ArgumentPlan(const Program &program)
    : program(program), arguments(program.getArguments()),
      inputs(arguments.size()) {
  for (const Argument &argument : arguments)
    layouts.push_back({argument.type, argument.shape, argument.strides,
                       /*skew=*/0, /*margin=*/0, argument.scalar});
}

/// Takes "ARG:" from the front of `text`, if it is there.
static std::optional<size_t> consumeIndex(StringRef &text) {
  auto [head, rest] = text.split(':');
  size_t index = 0;
  if (head == text || head.getAsInteger(10, index))
    return std::nullopt;
  text = rest;
  return index;
}

static bool takesInput(const Argument &argument) {
  return argument.read || !argument.written;
}

Error ArgumentPlan::assignInputs(ArrayRef<std::string> given) {
  SmallVector<StringRef> unnumbered;
  for (StringRef flag : given) {
    StringRef text = flag;
    std::optional<size_t> index = consumeIndex(text);
    if (!index)
      unnumbered.push_back(text);
    else if (*index >= arguments.size() || !takesInput(arguments[*index]))
      return createStringError("--input " + flag + ": @" + program.getEntry() +
                               " reads no argument " + Twine(*index));
    else if (std::exchange(inputs[*index], text.str()))
      return createStringError("argument " + Twine(*index) +
                               " has more than one --input");
  }
  ArrayRef<StringRef> left = unnumbered;
  for (auto [argument, input] : llvm::zip_equal(arguments, inputs))
    if (takesInput(argument) && !input && !left.empty())
      input = left.consume_front().str();
  if (left.empty())
    return Error::success();
  return createStringError("too many --input files: " + Twine(given.size()) +
                           " given, and @" + program.getEntry() + " has " +
                           Twine(given.size() - left.size()));
}

/// Fills in the dynamic entries of `known` from `given`. Returns false if the
/// two disagree.
static bool merge(MutableArrayRef<int64_t> known, ArrayRef<int64_t> given) {
  if (!llvm::equal(known, given, [](int64_t own, int64_t other) {
        return ShapedType::isDynamic(own) || own == other;
      }))
    return false;
  llvm::copy(given, known.begin());
  return true;
}

Error ArgumentPlan::assignShape(size_t index, ArrayRef<int64_t> shape,
                                const Twine &origin) {
  if (llvm::all_of(shape, [](int64_t size) { return size >= 0; }) &&
      merge(layouts[index].shape, shape))
    return Error::success();
  return createStringError(origin + ": the shape is " + formatTuple(shape) +
                           ", but the argument's is " +
                           formatTuple(layouts[index].shape));
}

Error ArgumentPlan::assignFromFlags(const ArgumentFlags &flags) {
  enum Kind : uint8_t { Shape, Strides, Offset };
  for (Kind kind : {Shape, Strides, Offset}) {
    const cl::list<std::string> &list =
        std::array{std::cref(flags.shapes), std::cref(flags.strides),
                   std::cref(flags.offsets)}[kind];
    for (StringRef text : list) {
      std::string flag = ("--" + list.ArgStr + " " + text).str();
      std::optional<size_t> index = consumeIndex(text);
      SmallVector<StringRef> words;
      llvm::SplitString(text, words, "x, ");
      SmallVector<int64_t> values(words.size());
      bool valid = index && !words.empty();
      for (auto [word, value] : llvm::zip_equal(words, values))
        valid = valid && !word.getAsInteger(10, value) &&
                -runtime::kMaxElements < value && value < runtime::kMaxElements;
      if (!valid || (kind == Offset && (values.size() != 1 || values[0] < 0)))
        return createStringError(flag + ": expected a value like " +
                                 list.ValueStr);
      if (*index >= arguments.size() || arguments[*index].scalar)
        return createStringError(flag + ": there is no such array");

      ArrayLayout &layout = layouts[*index];
      if (kind == Offset) {
        layout.skew = values[0];
      } else if (kind == Shape) {
        if (Error error = assignShape(*index, values, flag))
          return error;
      } else if (!merge(layout.strides, values)) {
        return createStringError(flag + ": the argument's strides are " +
                                 formatTuple(layout.strides));
      }
    }
  }
  return Error::success();
}

/// The dimensions of arrays that `op` needs to have the same size.
static SmallVector<SmallVector<OperandDim>> getSharedSizes(Operation *op) {
  if (auto scheduled = dyn_cast<ScheduledOp>(op))
    return scheduled.getSharedSizes();
  auto structured = dyn_cast<linalg::LinalgOp>(op);
  SmallVector<SmallVector<OperandDim>> loops;
  for (OpOperand &operand : op->getOpOperands()) {
    AffineMap map =
        structured ? structured.getMatchingIndexingMap(&operand)
                   : AffineMap::getMultiDimIdentityMap(
                         cast<MemRefType>(operand.get().getType()).getRank(),
                         op->getContext());
    loops.resize(map.getNumDims());
    for (auto [dim, expr] : llvm::enumerate(map.getResults()))
      if (auto loop = dyn_cast<AffineDimExpr>(expr))
        loops[loop.getPosition()].push_back({operand.get(), int64_t(dim)});
  }
  return loops;
}

void ArgumentPlan::shareSizes() {
  using Dim = std::pair<Value, int64_t>;
  llvm::EquivalenceClasses<Dim> equal;
  func::FuncOp function = program.getBufferized();
  for (Operation *op : getKernelOps(function))
    for (ArrayRef<OperandDim> loop : getSharedSizes(op))
      for (OperandDim dim : loop) {
        OperandDim first = getSizeOrigin(loop[0]), other = getSizeOrigin(dim);
        equal.unionSets({first.array, first.dim}, {other.array, other.dim});
      }
  for (auto [argument, layout] :
       llvm::zip_equal(function.getArguments(), layouts))
    for (auto [dim, size] : llvm::enumerate(layout.shape))
      for (auto [array, own] : equal.members({argument, dim}))
        if (ShapedType::isDynamic(size))
          size = isa<BlockArgument>(array)
                     ? layouts[cast<BlockArgument>(array).getArgNumber()]
                           .shape[own]
                     : OperandDim{array, own}.getSize();
}

Error ArgumentPlan::completeLayout(size_t index) {
  ArrayLayout &layout = layouts[index];
  if (!ShapedType::isStaticShape(layout.shape))
    return createStringError("the shape of argument " + Twine(index) + " is " +
                             formatTuple(layout.shape) +
                             "; give it an --input or a --shape");
  layout.completeStrides();
  return Error::success();
}

/// Validates the first `count` arguments with the host function, which also
/// gives the shapes of the results.
Error ArgumentPlan::measure(size_t count, uint64_t seed) {
  std::vector<HostArray> scalars;
  scalars.reserve(count);
  SmallVector<TcArray> arrays;
  for (auto [index, layout] :
       llvm::enumerate(ArrayRef(layouts).take_front(count))) {
    if (!layout.scalar) {
      arrays.push_back({nullptr, TC_DEVICE_CUDA, 0,
                        int32_t(layout.shape.size()), layout.type,
                        layout.shape.data(), layout.strides.data(),
                        uint64_t(layout.skew * layout.getElementBytes())});
      continue;
    }
    scalars.push_back(llvm::cantFail(HostArray::create(layout)));
    if (Error error = fill(index, scalars.back(), seed))
      return error;
    arrays.push_back(scalars.back().describe());
  }
  llvm::Expected<runtime::Measurement> found = program.measure(arrays);
  if (!found)
    return found.takeError();
  workspaceBytes = found->workspaceBytes;
  for (auto [layout, shape] : llvm::zip(
           MutableArrayRef(layouts).drop_front(count), found->resultShapes))
    if (!ShapedType::isStaticShape(layout.shape))
      layout.shape.assign(shape.begin(), shape.end());
  return Error::success();
}

Error ArgumentPlan::settle(const ArgumentFlags &flags, int64_t margin,
                           uint64_t seed) {
  if (Error error = assignInputs(flags.inputs))
    return error;
  if (Error error = assignFromFlags(flags))
    return error;
  for (auto [index, input] : llvm::enumerate(inputs)) {
    if (!input || ShapedType::isStaticShape(arguments[index].shape))
      continue;
    llvm::Expected<SmallVector<int64_t>> shape = readInputShape(*input);
    if (!shape)
      return shape.takeError();
    if (Error error = assignShape(index, *shape, "'" + *input + "'"))
      return error;
  }
  shareSizes();

  size_t own = arguments.size() - program.getResultCount();
  for (auto [begin, end] :
       {std::pair<size_t, size_t>(0, own), {own, arguments.size()}}) {
    for (size_t index : llvm::seq(begin, end))
      if (Error error = completeLayout(index))
        return error;
    if (Error error = measure(end, seed))
      return error;
  }
  for (ArrayLayout &layout : layouts)
    layout.margin = layout.scalar ? 0 : margin;
  return Error::success();
}

static Error parseScalar(StringRef text, HostArray &array) {
  double real = 0;
  int64_t whole = 0;
  if (array.getFormat() && !text.getAsDouble(real)) {
    array.set(0, real);
    return Error::success();
  }
  if (!array.getFormat() && !text.getAsInteger(10, whole) &&
      llvm::isIntN(array.getLayout().type.bits, whole)) {
    array.setBits(0, whole);
    return Error::success();
  }
  if (llvm::sys::fs::exists(text) || text.contains(".safetensors:"))
    return readInputFile(text, array);
  return createStringError("--input " + text + " is neither an " +
                           array.getLayout().format() + " nor a file");
}

Error ArgumentPlan::fill(size_t index, HostArray &array, uint64_t seed) const {
  if (const std::optional<std::string> &input = inputs[index])
    return arguments[index].scalar ? parseScalar(*input, array)
                                   : readInputFile(*input, array);
  if (takesInput(arguments[index]))
    drawArgument(program.getBufferized(), layouts, index, array, seed);
  return Error::success();
}

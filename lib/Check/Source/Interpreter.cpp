//===- Interpreter.cpp - What a function computes -------------------------===//
//
// Each op is implemented from its documentation. The interpreter uses none of
// MLIR's folds or type inference, because the compiler relies on them.
//
//===----------------------------------------------------------------------===//

#include "Check/Source/Interpreter.h"

#include "Builder/ArrayTypes.h"
#include "Check/Source/Body.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/MLProgram/IR/MLProgram.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::source;

using Arrays = SmallVector<Array, 1>;

/// Drops the unit dimensions of `slice` that the rank-reduced `type` lacks.
static Array dropDims(const Array &slice, ArrayRef<int64_t> staticSizes,
                      ShapedType type) {
  Array view{slice.contents, slice.offset, {}, {}, slice.buffer};
  for (auto [known, size, stride] :
       llvm::zip_equal(staticSizes, slice.sizes, slice.strides))
    if (int64_t(view.sizes.size()) < type.getRank() &&
        known == type.getDimSize(view.sizes.size())) {
      view.sizes.push_back(size);
      view.strides.push_back(stride);
    }
  return view;
}

namespace {
class Interpreter {
public:
  explicit Interpreter(Environment &environment)
      : environment(environment), store(environment.store) {}

  /// Runs `block`, and returns the values that it yields.
  Arrays run(Block &block, ArrayRef<Array> arguments) {
    define(block.getArguments(), arguments);
    for (Operation &op : block.without_terminator()) {
      visit(&op);
      if (hasStopped())
        return {};
    }
    return getAll(block.back().getOperands());
  }

private:
  void visit(Operation *op) {
    if (std::optional<FrontendOp> foreign = FrontendOp::match(op))
      return define(op->getResults(),
                    evaluateFrontendOp(environment, *foreign));
    llvm::TypeSwitch<Operation *>(op)
        .Case<linalg::PackOp, linalg::UnPackOp>([&](auto typed) {
          define(op->getResults(), evaluatePacking(environment, typed));
        })
        .Case<func::CallOp, scf::IfOp, scf::IndexSwitchOp, scf::ForOp,
              scf::WhileOp, ml_program::GlobalStoreOp, linalg::LinalgOp,
              linalg::SoftmaxOp, memref::CopyOp>(
            [&](auto typed) { execute(typed); })
        // The device has passed the assertions, or there would be no result.
        .Case<cf::AssertOp, memref::DeallocOp>([](auto) {})
        .Case<arith::ConstantOp, arith::SelectOp, memref::GetGlobalOp,
              memref::AllocOp, memref::CastOp, memref::CollapseShapeOp,
              memref::ExpandShapeOp, memref::ExtractStridedMetadataOp,
              memref::ReinterpretCastOp, memref::SubViewOp, memref::TransposeOp,
              tensor::CastOp, tensor::CollapseShapeOp, tensor::ConcatOp,
              tensor::EmptyOp, tensor::ExpandShapeOp, tensor::ExtractSliceOp,
              tensor::FromElementsOp, tensor::GatherOp, tensor::GenerateOp,
              tensor::InsertOp, tensor::InsertSliceOp, tensor::PadOp,
              tensor::RankOp, tensor::ReshapeOp, ml_program::GlobalLoadConstOp,
              ml_program::GlobalLoadOp, tensor::SplatOp>(
            [&](auto typed) { define(op->getResults(), evaluate(typed)); })
        .Case<tensor::DimOp, memref::DimOp, tensor::ExtractOp, memref::LoadOp>(
            [&](auto) {
              define(op->getResults(),
                     apply(getArrayAccess(op, get(op->getOperand(0))),
                           op->getOperands().drop_front()));
            })
        .Default([&](auto) { executeElementwise(op); });
  }

  Array get(Value value) const { return environment.get(value); }

  Arrays getAll(ValueRange values) const {
    return llvm::map_to_vector<1>(values, [&](Value x) { return get(x); });
  }

  void define(ValueRange values, ArrayRef<Array> arrays) {
    for (auto [value, array] : llvm::zip(values, arrays))
      environment.values[value] = array;
  }

  bool hasStopped() const {
    return environment.refused || environment.isUndecided;
  }

  /// Reads an integer that steers the interpreter, extended with its sign.
  int64_t decide(Estimate integer, Type type) const {
    environment.isUndecided |= !integer.isKnown();
    return llvm::SignExtend64(integer.getBits(),
                              llvm::bit_width(getBitMask(type)));
  }

  int64_t getInteger(Value integer) const {
    return decide(environment.getScalar(integer), integer.getType());
  }

  /// Returns `known`, with its dynamic entries taken from `dynamic`.
  Indices getIntegers(ArrayRef<int64_t> known, ValueRange dynamic) {
    size_t used = 0;
    return llvm::map_to_vector(known, [&](int64_t each) {
      return ShapedType::isStatic(each) ? each : getInteger(dynamic[used++]);
    });
  }

  Array makeInteger(int64_t value) {
    return store.fill({}, Estimate::fromBits(value));
  }

  //===--------------------------------------------------------------------===//
  // Control flow, and ops that write
  //===--------------------------------------------------------------------===//

  void execute(func::CallOp op) {
    auto callee =
        symbols.lookupNearestSymbolFrom<func::FuncOp>(op, op.getCalleeAttr());
    if (!callee.getBody().hasOneBlock() || !active.insert(callee).second)
      return environment.refuse(op);
    define(op.getResults(), run(callee.front(), getAll(op.getOperands())));
    active.erase(callee);
  }

  void execute(scf::IfOp op) {
    Region &taken = op->getRegion(getInteger(op.getCondition()) ? 0 : 1);
    if (!taken.empty())
      define(op.getResults(), run(taken.front(), {}));
  }

  void execute(scf::IndexSwitchOp op) {
    size_t taken = llvm::find(op.getCases(), getInteger(op.getArg())) -
                   op.getCases().begin();
    define(op.getResults(),
           run(taken < op.getNumCases() ? op.getCaseBlock(taken)
                                        : op.getDefaultBlock(),
               {}));
  }

  void execute(scf::ForOp op) {
    uint64_t mask = getBitMask(op.getStep().getType());
    auto getBound = [&](Value bound) {
      return op.getUnsignedCmp() ? int64_t(getInteger(bound) & mask)
                                 : getInteger(bound);
    };
    Arrays state = getAll(op.getInitArgs());
    for (int64_t index = getBound(op.getLowerBound());
         index < getBound(op.getUpperBound()) && !hasStopped();
         index += getBound(op.getStep())) {
      state.insert(state.begin(), makeInteger(int64_t(index & mask)));
      state = run(*op.getBody(), state);
    }
    define(op.getResults(), state);
  }

  void execute(scf::WhileOp op) {
    Arrays state = run(*op.getBeforeBody(), getAll(op.getInits()));
    while (!hasStopped() && getInteger(op.getConditionOp().getCondition())) {
      state = run(*op.getAfterBody(), ArrayRef(state).drop_front());
      if (!hasStopped())
        state = run(*op.getBeforeBody(), state);
    }
    if (!hasStopped())
      define(op.getResults(), ArrayRef(state).drop_front());
  }

  void execute(ml_program::GlobalStoreOp op) {
    globals[op.getGlobalOp(symbols)] = get(op.getValue());
  }

  /// Writes `elements` to a memref destination, or binds them to the result
  /// that is tied to a tensor destination.
  void assign(OpOperand &init, const Array &elements) {
    Array view = get(init.get());
    if (view.buffer)
      *view.buffer = store.write(view, elements);
    else
      define(cast<DestinationStyleOpInterface>(init.getOwner())
                 .getTiedOpResult(&init),
             elements);
  }

  void execute(linalg::LinalgOp op) {
    Arrays outputs;
    for (OpOperand &init : op.getDpsInitsMutable())
      outputs.push_back(evaluateOutput(environment, op, init));
    for (auto [init, output] :
         llvm::zip_equal(op.getDpsInitsMutable(), outputs))
      assign(init, output);
  }

  void execute(linalg::SoftmaxOp op) {
    assign(op.getOutputMutable(), evaluateSoftmax(environment, op));
  }

  void execute(memref::CopyOp op) {
    assign(op.getTargetMutable(), get(op.getSource()));
  }

  //===--------------------------------------------------------------------===//
  // Elements
  //===--------------------------------------------------------------------===//

  /// Applies `function` elementwise. A scalar operand is broadcast.
  Array apply(const ScalarFunction &function, ValueRange values) {
    Arrays operands = getAll(values);
    auto compute = [=](ArrayRef<int64_t> at) {
      return function(llvm::map_to_vector<3>(operands, [&](const Array &x) {
        return x.get(at.take_front(x.sizes.size()));
      }));
    };
    for (const Array &operand : operands)
      if (!operand.sizes.empty())
        return store.make(operand.sizes, compute);
    return store.fill({}, compute({}));
  }

  void executeElementwise(Operation *op) {
    if (op->getNumResults() == 0)
      return environment.refuse(op);
    for (OpResult result : op->getResults()) {
      ScalarFunction function = getScalarFunction(result);
      if (!function)
        return environment.refuse(op);
      define(result, apply(function, op->getOperands()));
    }
  }

  Array evaluate(arith::SelectOp op) {
    if (isa<ShapedType>(op.getCondition().getType()))
      return apply(getSelect(getElementTypeOrSelf(op)), op->getOperands());
    return get(getInteger(op.getCondition()) ? op.getTrueValue()
                                             : op.getFalseValue());
  }

  Array evaluateConstant(Operation *op, Attribute value) {
    if (isa_and_present<IntegerAttr, FloatAttr>(value))
      return store.fill({}, getConstant(value));
    auto elements = dyn_cast_if_present<ElementsAttr>(value);
    auto type = elements ? getArrayElementType(elements.getElementType())
                         : std::nullopt;
    auto data = type ? serializeConstant(elements) : std::nullopt;
    if (!data) {
      environment.refuse(op);
      return {};
    }
    Array array = store.fill(elements.getShapedType().getShape(), {});
    array.contents = store.makeContents(
        [data = std::move(*data), bytes = size_t(type->bits / 8),
         mask = getBitMask(elements.getElementType()),
         format = FloatFormat::get(*type)](int64_t offset) {
          uint64_t bits = 0;
          std::memcpy(&bits, &data[offset * bytes % data.size()], bytes);
          return Estimate::decode(bits & mask, format);
        });
    return array;
  }

  Array evaluate(arith::ConstantOp op) {
    return evaluateConstant(op, op.getValue());
  }

  /// A global's contents, which start as its initial value in each check.
  Array evaluateGlobal(Operation *user, Operation *global, Attribute initial) {
    auto [entry, isNew] = globals.try_emplace(global);
    if (isNew)
      entry->second = evaluateConstant(user, initial);
    if (isNew && isa<memref::GlobalOp>(global))
      entry->second = store.makeBuffer(entry->second);
    return entry->second;
  }

  Array evaluate(memref::GetGlobalOp op) {
    auto global =
        symbols.lookupNearestSymbolFrom<memref::GlobalOp>(op, op.getNameAttr());
    return evaluateGlobal(op, global, global.getInitialValueAttr());
  }

  template <typename Load>
  Array evaluate(Load op) {
    ml_program::GlobalOp global = op.getGlobalOp(symbols);
    return evaluateGlobal(op, global, global.getValueAttr());
  }

  Array evaluate(tensor::RankOp op) {
    return makeInteger(llvm::size(get(op.getTensor()).sizes));
  }

  Array evaluate(tensor::ReshapeOp op) {
    Array shape = get(op.getShape());
    return store.reshape(
        get(op.getSource()),
        llvm::map_to_vector(llvm::seq(shape.sizes[0]), [&](int64_t dim) {
          return decide(shape.get(dim), getElementTypeOrSelf(op.getShape()));
        }));
  }

  Array evaluate(tensor::InsertOp op) {
    Array whole = get(op.getDest());
    auto place = llvm::map_to_vector(
        op.getIndices(), [&](Value index) { return getInteger(index); });
    Array changed = store.fill(whole.sizes, {});
    changed.contents =
        store.makeContents([=, scalar = get(op.getScalar())](int64_t number) {
          Indices at = whole.locate(number);
          return at == place ? scalar.get({}) : whole.get(at);
        });
    return changed;
  }

  Array evaluate(tensor::EmptyOp op) {
    return store.fill(getIntegers(op.getType().getShape(), op.getOperands()),
                      Estimate::getUnknown());
  }

  Array evaluate(memref::AllocOp op) {
    return store.makeBuffer(
        store.fill(getIntegers(op.getType().getShape(), op.getDynamicSizes()),
                   Estimate::getUnknown()));
  }

  Array evaluate(tensor::SplatOp op) {
    return store.fill(
        getIntegers(op.getType().getShape(), op.getDynamicSizes()),
        environment.getScalar(op.getInput()));
  }

  Array evaluate(tensor::FromElementsOp op) {
    Array array = store.fill(op.getType().getShape(), {});
    array.contents = store.makeContents(
        [scalars = getAll(op.getElements())](int64_t offset) {
          return scalars[offset].get({});
        });
    return array;
  }

  /// Returns the function of a block that takes an element's indices and yields
  /// the element.
  Store::Function getGenerator(Block &block) {
    auto body = std::make_shared<Body>(environment, block, /*loops=*/0);
    unsigned result = body->require(block.back().getOperand(0));
    return [=](ArrayRef<int64_t> at) {
      Body::Frame frame = body->makeFrame();
      llvm::transform(at, frame.begin(), Estimate::fromBits);
      body->run(frame);
      return frame[result];
    };
  }

  Array evaluate(tensor::GenerateOp op) {
    return store.make(getIntegers(op.getType().getShape(), op.getOperands()),
                      getGenerator(op.getBody().front()));
  }

  Array evaluate(tensor::PadOp op) {
    Array source = get(op.getSource());
    Indices low = getIntegers(op.getStaticLow(), op.getLow());
    Indices sizes = getIntegers(op.getStaticHigh(), op.getHigh());
    for (auto [size, before, own] : llvm::zip_equal(sizes, low, source.sizes))
      size += before + own;
    return store.make(sizes, [=, padding = getGenerator(*op.getBody())](
                                 ArrayRef<int64_t> at) {
      Indices inner(at);
      for (auto [index, before, size] :
           llvm::zip_equal(inner, low, source.sizes))
        if (index -= before; index < 0 || index >= size)
          return padding(at);
      return source.get(inner);
    });
  }

  Array evaluate(tensor::ConcatOp op) {
    Arrays parts = getAll(op.getInputs());
    size_t dim = op.getDim();
    Indices sizes = parts.front().sizes;
    for (const Array &part : llvm::drop_begin(parts))
      sizes[dim] += part.sizes[dim];
    return store.make(sizes, [=](ArrayRef<int64_t> at) {
      Indices inner(at);
      const Array *part = parts.begin();
      for (; inner[dim] >= part->sizes[dim]; ++part)
        inner[dim] -= part->sizes[dim];
      return part->get(inner);
    });
  }

  Array evaluate(tensor::GatherOp op) {
    Array source = get(op.getSource()), indices = get(op.getIndices());
    ArrayRef<int64_t> picked = op.getGatherDims();
    size_t batch = indices.sizes.size() - 1;
    Indices sizes(ArrayRef(indices.sizes).drop_back()), free;
    for (auto [dim, size] : llvm::enumerate(source.sizes))
      if (!llvm::is_contained(picked, dim)) {
        free.push_back(int64_t(dim));
        sizes.push_back(size);
      }
    Type type = getElementTypeOrSelf(op.getIndices());
    unsigned bits = type.isIndex() ? 64 : type.getIntOrFloatBitWidth();
    Array gathered = store.make(sizes, [=](ArrayRef<int64_t> at) {
      Indices from(source.sizes.size()), which(at.take_front(batch));
      for (auto [dim, index] : llvm::zip_equal(free, at.drop_front(batch)))
        from[dim] = index;
      for (which.push_back(0); size_t(which.back()) < picked.size();
           ++which.back()) {
        Estimate index = indices.get(which);
        if (!index.isKnown())
          return index;
        from[picked[which.back()]] = llvm::SignExtend64(index.getBits(), bits);
      }
      return source.get(from);
    });
    if (size_t(op.getType().getRank()) > sizes.size())
      for (int64_t dim : picked)
        sizes.insert(sizes.begin() + int64_t(batch) + dim, 1);
    return store.reshape(gathered, sizes);
  }

  //===--------------------------------------------------------------------===//
  // Views
  //===--------------------------------------------------------------------===//

  Array evaluate(tensor::CastOp op) { return get(op.getSource()); }
  Array evaluate(memref::CastOp op) { return get(op.getSource()); }

  /// Returns the slice of `whole` that `op` selects, with the rank of `type`.
  Array slice(const Array &whole, OffsetSizeAndStrideOpInterface op,
              ShapedType type) {
    return dropDims(
        whole.slice(getIntegers(op.getStaticOffsets(), op.getOffsets()),
                    getIntegers(op.getStaticSizes(), op.getSizes()),
                    getIntegers(op.getStaticStrides(), op.getStrides())),
        op.getStaticSizes(), type);
  }

  Array evaluate(tensor::ExtractSliceOp op) {
    return slice(get(op.getSource()), op, op.getType());
  }

  Array evaluate(memref::SubViewOp op) {
    return slice(get(op.getSource()), op, op.getType());
  }

  Array evaluate(tensor::InsertSliceOp op) {
    Array whole = get(op.getDest());
    // A tensor that is a view may have aliasing elements, so it is made
    // row-major first.
    whole = store.reshape(whole, whole.sizes);
    whole.contents =
        store.write(slice(whole, op, op.getSourceType()), get(op.getSource()));
    return whole;
  }

  template <typename Op>
  Array expand(Op op) {
    Array source = get(op.getSrc()), view = source;
    view.sizes = getIntegers(op.getStaticOutputShape(), op.getOutputShape());
    view.strides.assign(view.sizes.size(), 1);
    for (auto [group, stride] :
         llvm::zip(op.getReassociationIndices(), source.strides))
      for (int64_t dim : llvm::reverse(group))
        view.strides[dim] = std::exchange(stride, stride * view.sizes[dim]);
    return view;
  }

  Array evaluate(tensor::ExpandShapeOp op) { return expand(op); }
  Array evaluate(memref::ExpandShapeOp op) { return expand(op); }

  /// Collapses the dimensions in each group. The resulting strides are valid
  /// only if each group is evenly spaced in memory.
  static Array collapse(const Array &source,
                        ArrayRef<ReassociationIndices> groups) {
    Array view{source.contents, source.offset, Indices(groups.size(), 1),
               Indices(groups.size(), 1), source.buffer};
    for (auto [group, size, stride] :
         llvm::zip_equal(groups, view.sizes, view.strides))
      for (int64_t dim : group) {
        size *= source.sizes[dim];
        if (source.sizes[dim] != 1)
          stride = source.strides[dim];
      }
    return view;
  }

  Array evaluate(memref::CollapseShapeOp op) {
    return collapse(get(op.getSrc()), op.getReassociationIndices());
  }

  Array evaluate(tensor::CollapseShapeOp op) {
    Array source = get(op.getSrc());
    return store.reshape(source,
                         collapse(source, op.getReassociationIndices()).sizes);
  }

  Array evaluate(memref::TransposeOp op) {
    Array view = get(op.getIn());
    view.sizes = op.getPermutation().compose(view.sizes);
    view.strides = op.getPermutation().compose(view.strides);
    return view;
  }

  Array evaluate(memref::ReinterpretCastOp op) {
    Array view = get(op.getSource());
    view.offset = getIntegers(op.getStaticOffsets(), op.getOffsets())[0];
    view.sizes = getIntegers(op.getStaticSizes(), op.getSizes());
    view.strides = getIntegers(op.getStaticStrides(), op.getStrides());
    return view;
  }

  Arrays evaluate(memref::ExtractStridedMetadataOp op) {
    Array view = get(op.getSource());
    Arrays results{{view.contents, 0, {}, {}, view.buffer},
                   makeInteger(view.offset)};
    for (int64_t field : llvm::concat<int64_t>(view.sizes, view.strides))
      results.push_back(makeInteger(field));
    return results;
  }

  Environment &environment;
  Store &store;
  SymbolTableCollection symbols;
  DenseMap<Operation *, Array> globals;
  /// The functions on the call stack.
  DenseSet<Operation *> active;
};
} // namespace

Arrays source::interpret(Environment &environment, func::FuncOp function,
                         ArrayRef<Array> arguments) {
  return Interpreter(environment).run(function.front(), arguments);
}

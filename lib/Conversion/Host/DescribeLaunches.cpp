//===- DescribeLaunches.cpp - Host functions as data ----------------------===//

#include "ABI/FailureRecord.h"
#include "Conversion/Host/ControlFlow.h"
#include "Conversion/Host/HostFunction.h"
#include "Conversion/Host/Steps.h"
#include "Conversion/Passes.h"
#include "Dialect/Host/IR/Host.h"
#include "Dialect/TensorCore/IR/TensorCore.h"
#include "Dialect/Tile/IR/Tile.h"
#include "Support/Source.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/Base64.h"

namespace mlir::tensorcore {
#define GEN_PASS_DEF_DESCRIBELAUNCHESPASS
#include "Conversion/Passes.h.inc"
} // namespace mlir::tensorcore

using namespace mlir;
using namespace mlir::tensorcore;
namespace json = llvm::json;

static constexpr int64_t kDescriptionVersion = 1;

static std::string formatElementType(Type type) {
  type = getElementTypeOrSelf(type);
  std::string text;
  llvm::raw_string_ostream(text) << type;
  return type.isIndex() ? "i64" : text;
}

namespace {
class FunctionDescriber {
public:
  FunctionDescriber(func::FuncOp source, SymbolTableCollection &symbols)
      : source(source), symbols(symbols), written(findWrittenBuffers(source)) {}

  FailureOr<json::Value> describe() {
    arguments.assign(source.getNumArguments(), nullptr);
    json::Array list = steps.collect([&] {
      for (BlockArgument argument : source.getArguments())
        if (!isa<MemRefType>(argument.getType()) ||
            llvm::none_of(argument.getUsers(), llvm::IsaPred<host::ResultOp>))
          values[argument] = bind(argument);
      emit(source.front());
    });
    if (hasFailed)
      return failure();
    json::Object function{{"name", toValidUTF8(source.getName())},
                          {"arguments", json::Array(arguments)},
                          {"constants", std::move(constants)},
                          {"steps", std::move(list)}};
    if (record)
      function["failures"] =
          json::Object{{"record", *record}, {"checks", std::move(checks)}};
    return json::Value(std::move(function));
  }

private:
  using Terms = SmallVector<Term>;

  Term get(Value scalar) { return values.at(scalar).front(); }
  Terms get(ValueRange scalars) {
    return llvm::map_to_vector(scalars, [&](Value each) { return get(each); });
  }
  TermView getView(Value memref) { return TermView::unpack(values.at(memref)); }
  Term getAddress(Value memref) {
    return steps.getAddress(getView(memref),
                            cast<MemRefType>(memref.getType()));
  }

  /// Replaces the dynamic entries of `known` by the values in `dynamic`, or by
  /// new variables if `dynamic` is empty.
  Terms fill(ArrayRef<int64_t> known, ValueRange dynamic = {}) {
    Terms terms(known.begin(), known.end());
    size_t used = 0;
    for (Term &term : terms)
      if (ShapedType::isDynamic(term.value))
        term = dynamic.empty() ? steps.makeVariable() : get(dynamic[used++]);
    return terms;
  }

  Terms bind(BlockArgument argument) {
    Term value = steps.makeVariable();
    Type seen = getCallerType(argument);
    json::Object entry{{"type", formatElementType(seen)}};
    llvm::scope_exit store(
        [&] { arguments[argument.getArgNumber()] = std::move(entry); });
    auto type = dyn_cast<MemRefType>(argument.getType());
    entry[type ? "address" : "value"] = value;
    if (!type)
      return {value};

    auto [strides, offset] = type.getStridesAndOffset();
    TermView view{value, 0, fill(type.getShape()), {}};
    if (type.getLayout().isIdentity())
      view = steps.makeContiguous(value, view.sizes);
    else
      entry["strides"] = json::Array(view.strides = fill(strides));
    if (ShapedType::isStatic(offset)) {
      view.offset = offset;
      view.base = steps.sum(value, -offset * getStoredBytes(type));
    }
    entry["sizes"] = json::Array(
        ArrayRef(view.sizes).take_front(cast<MemRefType>(seen).getRank()));
    entry["written"] = written.contains(argument);
    json::Array ranges;
    for (RangeAttr range : getDeclaredRanges(argument))
      ranges.push_back(json::Object{{"dim", range.getDim()},
                                    {"min", range.getMin()},
                                    {"max", range.getMax()}});
    entry["ranges"] = std::move(ranges);
    return view.pack();
  }

  void emit(Block &block) {
    for (Operation &op : block.without_terminator())
      llvm::TypeSwitch<Operation *>(&op)
          .Case<arith::ConstantOp, memref::AllocOp, memref::CastOp,
                memref::DeallocOp, memref::DimOp,
                memref::ExtractAlignedPointerAsIndexOp,
                memref::ExtractStridedMetadataOp, memref::GetGlobalOp,
                memref::ReinterpretCastOp, memref::TransposeOp, scf::IfOp,
                scf::WhileOp, host::ChecksOp, host::FetchOp, host::LaunchOp,
                host::RequireOp, host::ResultOp, tile::TensorMapOp>(
              [&](auto typed) { emit(typed); })
          .Default([&](Operation *other) { emitArithmetic(other); });
  }

  void define(Value value, Terms terms) { values[value] = std::move(terms); }

  void emit(arith::ConstantOp op) {
    auto real = dyn_cast<FloatAttr>(op.getValue());
    APInt bits = real ? real.getValue().bitcastToAPInt()
                      : cast<IntegerAttr>(op.getValue()).getValue();
    define(op, {int64_t(bits.zextOrTrunc(64).getZExtValue())});
  }

  void emitArithmetic(Operation *op) {
    auto isNumber = [](Type type) {
      return type.isIndex() ||
             (type.isIntOrFloat() && type.getIntOrFloatBitWidth() <= 64);
    };
    if (!isa<arith::ArithDialect>(op->getDialect()) ||
        op->getNumResults() != 1 ||
        !llvm::all_of(op->getOperandTypes(), isNumber) ||
        !isNumber(op->getResult(0).getType())) {
      if (auto select = dyn_cast<arith::SelectOp>(op);
          select && isa<MemRefType>(select.getType()))
        return emitChoice(select);
      emitError(op->getLoc())
          << "a launch description cannot hold this '" << op->getName() << "'";
      hasFailed = true;
      return defineVariables(op->getResults());
    }
    json::Object fields{
        {"op", op->getName().stripDialect().str()},
        {"operands", json::Array(get(op->getOperands()))},
        {"from", formatElementType(op->getOperands().back().getType())},
        {"type", formatElementType(op->getResult(0).getType())}};
    if (auto comparison = dyn_cast<arith::CmpIOp>(op))
      fields["predicate"] = stringifyEnum(comparison.getPredicate());
    if (auto comparison = dyn_cast<arith::CmpFOp>(op))
      fields["predicate"] = stringifyEnum(comparison.getPredicate());
    define(op->getResult(0), {steps.addValue("compute", std::move(fields))});
  }

  void emitChoice(arith::SelectOp op) {
    Terms chosen;
    for (auto [then, otherwise] :
         llvm::zip(values.at(op.getTrueValue()), values.at(op.getFalseValue())))
      chosen.push_back(
          steps.chooseIfOne(get(op.getCondition()), then, otherwise));
    define(op, chosen);
  }

  /// Defines values with a new variable for each field that their types leave
  /// dynamic.
  void defineVariables(ValueRange receivers) {
    for (Value result : receivers) {
      SmallVector<int64_t> known{ShapedType::kDynamic};
      if (auto type = dyn_cast<MemRefType>(result.getType())) {
        auto [strides, offset] = type.getStridesAndOffset();
        known.push_back(offset);
        llvm::append_range(known, type.getShape());
        llvm::append_range(known, strides);
      }
      define(result, fill(known));
    }
  }

  void assign(ValueRange receivers, ValueRange sources) {
    for (auto [receiver, source] : llvm::zip(receivers, sources))
      for (auto [to, value] : llvm::zip(values.at(receiver), values.at(source)))
        if (to.isVariable)
          steps.add("set", json::Object{{"to", to}, {"value", value}});
  }

  void emit(scf::WhileOp op) {
    // The two regions have separate variables, so no `set` overwrites a value
    // that a later one reads.
    defineVariables(op.getBeforeArguments());
    defineVariables(op.getResults());
    for (auto [argument, result] :
         llvm::zip_equal(op.getAfterArguments(), op.getResults()))
      define(argument, values.at(result));
    assign(op.getBeforeArguments(), op.getInits());
    json::Array before = steps.collect([&] {
      emit(*op.getBeforeBody());
      assign(op.getResults(), op.getConditionOp().getArgs());
    });
    json::Array body = steps.collect([&] {
      emit(*op.getAfterBody());
      assign(op.getBeforeArguments(), op.getYieldOp().getOperands());
    });
    steps.add("while", json::Object{{"before", std::move(before)},
                                    {"condition",
                                     get(op.getConditionOp().getCondition())},
                                    {"body", std::move(body)}});
  }

  void emit(scf::IfOp op) {
    defineVariables(op.getResults());
    auto emitBranch = [&](Region &region) {
      return steps.collect([&] {
        if (region.empty())
          return;
        emit(region.front());
        assign(op.getResults(), region.front().back().getOperands());
      });
    };
    steps.add("if", json::Object{{"condition", get(op.getCondition())},
                                 {"then", emitBranch(op.getThenRegion())},
                                 {"else", emitBranch(op.getElseRegion())}});
  }

  void emit(memref::CastOp op) { define(op, values.at(op.getSource())); }

  void emit(memref::DimOp op) {
    define(op, {getView(op.getSource()).sizes[*op.getConstantIndex()]});
  }

  void emit(memref::ExtractAlignedPointerAsIndexOp op) {
    define(op, {getView(op.getSource()).base});
  }

  void emit(memref::ExtractStridedMetadataOp op) {
    Terms fields = values.at(op.getSource());
    for (auto [result, field] : llvm::zip(op.getResults(), fields))
      define(result, {field});
    define(op.getBaseBuffer(), {fields[0], 0});
  }

  void emit(memref::ReinterpretCastOp op) {
    define(op, TermView{getView(op.getSource()).base,
                        fill(op.getStaticOffsets(), op.getOffsets())[0],
                        fill(op.getStaticSizes(), op.getSizes()),
                        fill(op.getStaticStrides(), op.getStrides())}
                   .pack());
  }

  void emit(memref::TransposeOp op) {
    TermView view = getView(op.getIn());
    view.sizes = applyPermutationMap<Term>(op.getPermutation(), view.sizes);
    view.strides = applyPermutationMap<Term>(op.getPermutation(), view.strides);
    define(op, view.pack());
  }

  void addConstant(Term address, const ConstantData &data) {
    constants.push_back(json::Object{{"address", address},
                                     {"data", llvm::encodeBase64(data.bytes)},
                                     {"repeats", data.repeats},
                                     {"written", data.isVariable}});
  }

  void emit(memref::GetGlobalOp op) {
    auto [address, isNew] = constantAddresses.try_emplace(op.getNameAttr());
    if (isNew || written.contains(op)) {
      address->second = steps.makeVariable();
      FailureOr<ConstantData> data =
          readConstant(op, written.contains(op), symbols);
      hasFailed |= failed(data);
      if (succeeded(data))
        addConstant(address->second, *data);
    }
    define(op,
           steps.makeContiguous(address->second, fill(op.getType().getShape()))
               .pack());
  }

  void emit(memref::AllocOp op) {
    Terms sizes = fill(op.getType().getShape(), op.getDynamicSizes());
    Term bytes = getStoredBytes(op.getType());
    for (Term size : sizes)
      bytes = steps.product(bytes, size);
    Term address = steps.addValue("allocate", json::Object{{"bytes", bytes}});
    define(op, steps.makeContiguous(address, sizes).pack());
  }

  void emit(memref::DeallocOp op) {
    steps.add("free", json::Object{{"address", getAddress(op.getMemref())}});
  }

  void emit(host::FetchOp op) {
    json::Object fields{{"address", getAddress(op.getSource())}};
    define(op, {steps.addValue("fetch", std::move(fields))});
  }

  void emit(host::RequireOp op) {
    steps.add("require",
              json::Object{{"condition", get(op.getCondition())},
                           {"place", toValidUTF8(formatLocation(op.getLoc()))},
                           {"message", toValidUTF8(op.getMessage())},
                           {"values", json::Array(get(op.getValues()))}});
  }

  /// The failure record is described as a constant, so a runtime that never
  /// reads it can still run the function.
  void emit(host::ChecksOp op) {
    if (!record) {
      record = steps.makeVariable();
      addConstant(*record,
                  {std::string(1, '\0'), sizeof(runtime::FailureRecord),
                   /*isVariable=*/true});
    }
    auto [first, isNew] = firstCodes.try_emplace(
        {op.getLocations(), op.getMessages()}, checks.size() + 1);
    if (isNew)
      for (auto [place, message] :
           llvm::zip(op.getLocations().getAsValueRange<StringAttr>(),
                     op.getMessages().getAsValueRange<StringAttr>()))
        checks.push_back(json::Object{{"place", toValidUTF8(place)},
                                      {"message", toValidUTF8(message)}});
    define(op.getRecord(), {*record});
    define(op.getFirst(), {first->second});
  }

  void emit(host::ResultOp op) {
    auto argument = cast<BlockArgument>(op.getBuffer());
    Terms sizes = fill(op.getType().getShape(), op.getSizes());
    steps.add("result", json::Object{{"argument", argument.getArgNumber()},
                                     {"sizes", json::Array(sizes)}});
    define(op, bind(argument));
  }

  void emit(tile::TensorMapOp op) {
    tile::BufferType box = op.getType().getBox();
    int64_t elementBytes = box.getTile().getElementBytes();
    auto [base, offset, sizes, strides] = getView(op.getMatrix());
    if (!op.getWindow().empty()) {
      // The groups' channels, and any gaps between them, become one row.
      Term channels = sizes.pop_back_val();
      strides.pop_back();
      Term before = steps.sum(sizes.back(), -1);
      sizes.back() = steps.sum(steps.product(before, strides.back()), channels);
    }
    std::reverse(sizes.begin(), sizes.end());
    std::reverse(strides.begin(), strides.end());
    // The stride of a dimension of size 1 is never used, but must be legal.
    json::Array byteStrides;
    for (size_t dim : llvm::seq<size_t>(1, sizes.size()))
      byteStrides.push_back(steps.chooseIfOne(
          sizes[dim], kVectorBytes, steps.product(strides[dim], elementBytes)));
    json::Array window;
    for (ValueRange axes = op.getWindow(); !axes.empty();
         axes = axes.drop_back(3))
      window.push_back(json::Object{{"lower", get(axes[axes.size() - 3])},
                                    {"upper", get(axes[axes.size() - 2])},
                                    {"stride", get(axes.back())}});
    json::Object fields{{"usable", op.getUsable() ? get(op.getUsable()) : 1},
                        {"address", getAddress(op.getMatrix())},
                        {"element_bytes", elementBytes},
                        {"tf32", box.getElementType().isTF32()},
                        {"sizes", json::Array(sizes)},
                        {"strides", std::move(byteStrides)},
                        {"box", {box.getColumns(), box.getRows()}},
                        {"swizzle", box.getSwizzle()},
                        {"window", std::move(window)}};
    define(op, {steps.addValue("tensor_map", std::move(fields))});
  }

  void emit(host::LaunchOp op) {
    json::Array parameters;
    auto pass = [&](Term value, StringRef type = "i64") {
      parameters.push_back(
          json::Object{{"value", value}, {"type", type.str()}});
    };
    for (Value value : llvm::concat<Value>(op.getInputs(), op.getOutputs())) {
      auto type = dyn_cast<MemRefType>(value.getType());
      if (!type) {
        pass(get(value), isa<tile::TensorMapType>(value.getType())
                             ? "tensor_map"
                             : formatElementType(value.getType()));
        continue;
      }
      pass(getAddress(value));
      Terms layout = getView(value).sizes;
      layout.append(getView(value).strides);
      for (size_t field : tile::getPassedFields(type))
        pass(layout[field]);
    }
    tile::KernelAttr kernel = tile::getKernelAttr(
        symbols.lookupNearestSymbolFrom(op, op.getKernel()));
    steps.add("launch",
              json::Object{{"kernel", op.getKernel().getLeafReference().str()},
                           {"blocks", get(op.getBlocks())},
                           {"threads", kernel.getWarps() * kWarpSize},
                           {"cluster", kernel.getCluster()},
                           {"shared_bytes", kernel.getSharedBytes()},
                           {"persistent", kernel.getPersistent()},
                           {"dependent", kernel.getDependentLaunch()},
                           {"parameters", std::move(parameters)}});
  }

  func::FuncOp source;
  SymbolTableCollection &symbols;
  DenseSet<Value> written;
  StepList steps;
  /// The terms of each value: one for a scalar, and a packed `TermView` for a
  /// memref.
  DenseMap<Value, Terms> values;
  DenseMap<Attribute, Term> constantAddresses;
  std::vector<json::Value> arguments;
  json::Array constants, checks;
  std::optional<Term> record;
  DenseMap<std::pair<Attribute, Attribute>, int64_t> firstCodes;
  bool hasFailed = false;
};

struct DescribeLaunches
    : tensorcore::impl::DescribeLaunchesPassBase<DescribeLaunches> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    auto sources = llvm::to_vector(module.getOps<func::FuncOp>());
    if (sources.empty())
      return;
    SymbolTableCollection symbols;
    json::Array functions;
    for (func::FuncOp source : sources) {
      if (failed(checkHostFunction(source)))
        return signalPassFailure();
      source.walk([](host::LaunchOp op) { op.getWorkMutable().clear(); });
      expandViews(source);
      expandArithmetic(source);
      expandForLoops(source);
      FailureOr<json::Value> function =
          FunctionDescriber(source, symbols).describe();
      if (failed(function))
        return signalPassFailure();
      functions.push_back(std::move(*function));
    }
    for (func::FuncOp source : sources)
      source.erase();
    eraseUnusedGlobals(module);
    json::Value description =
        json::Object{{"version", kDescriptionVersion},
                     {"chip", getTarget(module).chip->name},
                     {"functions", std::move(functions)}};
    module->setAttr(
        TensorCoreDialect::kLaunchesName,
        StringAttr::get(&getContext(), llvm::formatv("{0}", description)));
  }
};
} // namespace

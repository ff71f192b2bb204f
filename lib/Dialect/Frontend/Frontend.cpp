//===- Frontend.cpp - Ops of front ends' own dialects ---------------------===//

#include "Dialect/Frontend/Frontend.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Transforms/InliningUtils.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;
using namespace mlir::tensorcore;

static constexpr StringLiteral kTorchName = "tm_tensor",
                               kIreeName = "iree_linalg_ext";

static std::optional<FrontendOp::Kind> findKind(StringRef name) {
  auto [dialect, mnemonic] = name.split('.');
  if (dialect != kTorchName && dialect != kIreeName)
    return std::nullopt;
  return llvm::StringSwitch<std::optional<FrontendOp::Kind>>(mnemonic)
      .Case("arg_compare", FrontendOp::ArgCompare)
      .Case("attention", FrontendOp::Attention)
      .Case("gather", FrontendOp::Gather)
      .Case("scan", FrontendOp::Scan)
      .Case("scatter", FrontendOp::Scatter)
      .Case("sort", FrontendOp::Sort)
      .Case("topk", FrontendOp::TopK)
      .Case("topk_v2", FrontendOp::TopKV2)
      .Default(std::nullopt);
}

std::optional<FrontendOp> FrontendOp::match(Operation *op) {
  std::optional<Kind> kind = findKind(op->getName().getStringRef());
  if (!kind)
    return std::nullopt;
  FrontendOp view{op, *kind};
  for (Value operand : op->getOperands())
    (isa<RankedTensorType>(operand.getType()) ? view.inputs : view.scalars)
        .push_back(operand);
  size_t outputs = std::min<size_t>(op->getNumResults(), view.inputs.size());
  view.outputs.assign(ArrayRef(view.inputs).take_back(outputs));
  view.inputs.pop_back_n(outputs);
  if (op->getNumRegions() == 1 && op->getRegion(0).hasOneBlock() &&
      !op->getRegion(0).front().empty())
    view.body = &op->getRegion(0).front();
  return view;
}

int64_t FrontendOp::getInteger(StringRef name, int64_t otherwise) const {
  auto value = op->getAttrOfType<IntegerAttr>(name);
  return value ? int64_t(value.getValue().getLimitedValue()) : otherwise;
}

ArrayRef<int64_t> FrontendOp::getDimensionMap() const {
  auto map = op->getAttrOfType<DenseI64ArrayAttr>("dimension_map");
  return map ? map.asArrayRef() : ArrayRef<int64_t>();
}

double FrontendOp::getScoreUnit() const {
  auto config = op->getAttrOfType<DictionaryAttr>("decomposition_config");
  auto usesExp2 = config ? config.getAs<BoolAttr>("use_exp2") : nullptr;
  return usesExp2 && !usesExp2.getValue() ? 1 : llvm::numbers::log2e;
}

bool tensorcore::isFromTorch(Operation *op) {
  return op->getName().getDialectNamespace() == kTorchName;
}

std::optional<int64_t> tensorcore::getFrontendIndex(Operation *op) {
  auto loop = op->getAttrOfType<IntegerAttr>("dim");
  if (op->getName().getStringRef() != "iree_linalg_ext.index" || !loop ||
      op->getNumResults() != 1 || !op->getResult(0).getType().isIndex())
    return std::nullopt;
  return int64_t(loop.getValue().getLimitedValue());
}

//===----------------------------------------------------------------------===//
// Syntax
//===----------------------------------------------------------------------===//

/// Parses `%a, %b : type, type`, which may be absent.
static ParseResult parseOperands(OpAsmParser &parser, OperationState &state) {
  SmallVector<OpAsmParser::UnresolvedOperand> operands;
  SmallVector<Type> types;
  return failure(parser.parseOperandList(operands) ||
                 (!operands.empty() && parser.parseColonTypeList(types)) ||
                 parser.resolveOperands(operands, types, parser.getNameLoc(),
                                        state.operands));
}

/// Parses what follows the keyword `name`.
static ParseResult parseClause(OpAsmParser &parser, OperationState &state,
                               StringRef name) {
  if (name == "is_sorted")
    return success();
  if (llvm::is_contained({"ins", "outs", "index_base"}, name))
    return failure(parser.parseLParen() || parseOperands(parser, state) ||
                   parser.parseRParen());
  Attribute value;
  if (name == "dimension_map") {
    if (parser.parseEqual() || !(value = DenseI64ArrayAttr::parse(parser, {})))
      return failure();
  } else if (parser.parseLParen() || parser.parseAttribute(value) ||
             parser.parseRParen()) {
    return failure();
  }
  state.attributes.set(name, value);
  return success();
}

/// Parses an op with `outs`. The dialects and their versions differ in where
/// they put attributes, so any order is accepted.
static ParseResult parseArrayOp(OpAsmParser &parser, OperationState &state) {
  for (StringRef name; name != "outs";) {
    if (succeeded(parser.parseOptionalLess()) &&
        (parser.parseOptionalAttrDict(state.attributes) ||
         parser.parseGreater()))
      return failure();
    if (parser.parseOptionalAttrDict(state.attributes) ||
        parser.parseKeyword(&name) || parseClause(parser, state, name))
      return failure();
  }
  if (succeeded(parser.parseOptionalKeyword("index_base")) &&
      parseClause(parser, state, "index_base"))
    return failure();
  OptionalParseResult region = parser.parseOptionalRegion(*state.addRegion());
  return failure((region.has_value() && failed(*region)) ||
                 (succeeded(parser.parseOptionalArrow()) &&
                  parser.parseTypeList(state.types)));
}

static ParseResult parseIndex(OpAsmParser &parser, OperationState &state) {
  int64_t loop = 0;
  if (parser.parseInteger(loop))
    return failure();
  state.addAttribute("dim", parser.getBuilder().getI64IntegerAttr(loop));
  return parser.parseColonTypeList(state.types);
}

/// `jax.checkpoint` leaves barriers, whose results are their operands.
static ParseResult parseBarrier(OpAsmParser &parser, OperationState &state) {
  if (parseOperands(parser, state))
    return failure();
  parser.getContext()->getOrLoadDialect("tensor");
  state.name = OperationName("tensor.cast", parser.getContext());
  state.addTypes(ValueRange(state.operands).getTypes());
  return success();
}

namespace {
struct Inliner : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;

  bool isLegalToInline(Operation *, Region *, bool, IRMapping &) const final {
    return true;
  }
};

struct StandIn : Dialect {
  StandIn(StringRef name, MLIRContext *context, TypeID id)
      : Dialect(name, context, id) {
    allowUnknownOperations();
    addInterfaces<Inliner>();
  }

  std::optional<ParseOpHook>
  getParseOperationHook(StringRef name) const override {
    if (name.ends_with(".yield"))
      return ParseOpHook(parseOperands);
    if (name.ends_with(".index"))
      return ParseOpHook(parseIndex);
    if (findKind(name))
      return ParseOpHook(parseArrayOp);
    return std::nullopt;
  }
};

struct TorchStandIn : StandIn {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(TorchStandIn)

  explicit TorchStandIn(MLIRContext *context)
      : StandIn(kTorchName, context, TypeID::get<TorchStandIn>()) {}
  static StringRef getDialectNamespace() { return kTorchName; }
};

struct IreeStandIn : StandIn {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(IreeStandIn)

  explicit IreeStandIn(MLIRContext *context)
      : StandIn(kIreeName, context, TypeID::get<IreeStandIn>()) {}
  static StringRef getDialectNamespace() { return kIreeName; }
};

struct UtilStandIn : Dialect {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(UtilStandIn)

  explicit UtilStandIn(MLIRContext *context)
      : Dialect(getDialectNamespace(), context, TypeID::get<UtilStandIn>()) {}
  static StringRef getDialectNamespace() { return "util"; }

  std::optional<ParseOpHook>
  getParseOperationHook(StringRef name) const override {
    if (name == "util.optimization_barrier")
      return ParseOpHook(parseBarrier);
    return std::nullopt;
  }
};
} // namespace

void tensorcore::registerFrontendDialects(DialectRegistry &registry) {
  registry.insert<TorchStandIn, IreeStandIn, UtilStandIn>();
}

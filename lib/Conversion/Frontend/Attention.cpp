//===- Attention.cpp - Importing attention --------------------------------===//

#include "Builder/Arrangement.h"
#include "Builder/Real.h"
#include "Builder/Scalars.h"
#include "Conversion/Frontend/Import.h"
#include "Dialect/TensorCore/IR/TensorCore.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::frontend;

static bool editsScores(const FrontendOp &op) {
  return op.body && op.body->back().getOperand(0) != op.body->getArgument(0);
}

namespace {
/// An attention with any loops, which are grouped into the dimensions of
/// `tensorcore.attention`.
class AttentionImporter {
public:
  AttentionImporter(ImplicitLocOpBuilder &b, const FrontendOp &op)
      : b(b), op(op), arrays(op.inputs) {
    arrays.push_back(op.outputs[0]);
  }

  LogicalResult run();

private:
  enum Role : uint8_t {
    Batch,
    Head,
    Query,
    Key,
    Channel,
    ValueChannel,
    kRoles
  };

  LogicalResult readMaps();
  LogicalResult classifyLoops();
  Arrangement arrange(AffineMap map, Role rows, Role columns) const {
    return {map, {groups[Batch], groups[Head], groups[rows], groups[columns]}};
  }
  Value arrangeMask();
  Value editScore(ImplicitLocOpBuilder &b, Value score, ValueRange at,
                  Value maskElement) const;
  Value buildFused(Value output);
  Value buildUnfused(Value output);

  ImplicitLocOpBuilder &b;
  const FrontendOp &op;
  /// The query, the key, the value, any mask and the output, with their maps.
  SmallVector<Value> arrays;
  SmallVector<AffineMap> maps;
  SmallVector<OpFoldResult> loopSizes;
  std::array<Group, kRoles> groups;
  /// The arranged operands. The mask may be null.
  Value query, key, value, mask, scale;
};
} // namespace

LogicalResult AttentionImporter::readMaps() {
  if (auto given = op.op->getAttrOfType<ArrayAttr>("indexing_maps")) {
    // The fourth map is that of the scale.
    for (auto [index, map] : llvm::enumerate(given))
      if (index != 3 && isa<AffineMapAttr>(map))
        maps.push_back(cast<AffineMapAttr>(map).getValue());
  } else if (int64_t batch = getRank(arrays[0]) - 2; batch >= 0) {
    auto add = [&](unsigned rows, unsigned columns) {
      auto loops = llvm::to_vector(llvm::seq<unsigned>(batch));
      loops.append({unsigned(batch + rows), unsigned(batch + columns)});
      maps.push_back(AffineMap::getMultiDimMapWithTargets(batch + 4, loops,
                                                          b.getContext()));
    };
    add(0, 2);
    add(1, 2);
    add(1, 3);
    if (arrays.size() == 5)
      add(0, 1);
    add(0, 3);
  }
  return success(llvm::equal(maps, arrays, [&](AffineMap map, Value array) {
    return map.isProjectedPermutation() &&
           map.getNumDims() == maps[0].getNumDims() &&
           map.getNumResults() == getRank(array);
  }));
}

LogicalResult AttentionImporter::classifyLoops() {
  // Each row says which of the query, key, value and output a role indexes.
  constexpr std::pair<StringLiteral, Role> kUses[] = {{"qkvo", Batch},
                                                      {"qo", Query},
                                                      {"kv", Key},
                                                      {"qk", Channel},
                                                      {"vo", ValueChannel}};
  for (unsigned loop : llvm::seq(maps[0].getNumDims())) {
    std::string uses;
    SmallVector<OperandDim> dims;
    for (auto [letter, index] :
         llvm::zip(StringRef("qkvo"),
                   std::array<size_t, 4>{0, 1, 2, arrays.size() - 1}))
      if (auto dim = maps[index].getResultPosition(b.getAffineDimExpr(loop))) {
        uses += letter;
        dims.push_back({arrays[index], *dim});
      }
    const auto *row = llvm::find_if(
        kUses, [&](const auto &each) { return each.first == uses; });
    if (row == std::end(kUses) ||
        failed(verifyCompatibleDims(llvm::map_to_vector(
            dims, [](OperandDim dim) { return dim.getSize(); }))))
      return failure();
    groups[row->second].push_back(loop);
    int64_t size = getStaticSize(dims);
    loopSizes.push_back(ShapedType::isStatic(size)
                            ? b.getIndexAttr(size)
                            : getSizes(b, dims[0].array)[dims[0].dim]);
  }
  // A mask that all heads share is then not repeated.
  if (groups[Batch].size() > 1 &&
      isa<Attribute>(loopSizes[groups[Batch].back()]))
    groups[Head].push_back(groups[Batch].pop_back_val());
  return success();
}

/// Returns null if the mask does not fit the scores.
Value AttentionImporter::arrangeMask() {
  Value given = arrays[3];
  SmallVector<AffineExpr> indices(maps[3].getResults());
  for (auto [index, size] : llvm::zip_equal(indices, getShape(given))) {
    unsigned loop = cast<AffineDimExpr>(index).getPosition();
    if (llvm::is_contained(groups[Channel], loop) ||
        llvm::is_contained(groups[ValueChannel], loop) ||
        (size > 1 &&
         getConstantIntValue(loopSizes[loop]).value_or(size) != size))
      return nullptr;
    if (size == 1)
      index = b.getAffineConstantExpr(0);
  }
  AffineMap map = AffineMap::get(loopSizes.size(), 0, indices, b.getContext());
  // A group of loops is broadcast as a whole, or not at all.
  SmallVector<unsigned> loops;
  for (Role role : {Batch, Head, Query, Key})
    if (llvm::any_of(groups[role],
                     [&](unsigned loop) { return map.isFunctionOfDim(loop); }))
      loops.append(groups[role]);
  AffineMap full = AffineMap::getMultiDimMapWithTargets(loopSizes.size(), loops,
                                                        b.getContext());
  Value empty = tensor::EmptyOp::create(
      b, applyPermutationMap<OpFoldResult>(full, loopSizes),
      getElementTypeOrSelf(given));
  Value spread = getOutput(buildGeneric(
      b, {{given, map.compose(inverseAndBroadcastProjectedPermutation(full))}},
      {empty, b.getMultiDimIdentityMap(loops.size())},
      [](ImplicitLocOpBuilder &, ValueRange elements) { return elements[0]; }));
  return arrange(full, Query, Key).apply(b, spread);
}

/// Applies the op's region to a scaled score, and then its mask. `at` has the
/// batch, the head, the query and the key.
Value AttentionImporter::editScore(ImplicitLocOpBuilder &b, Value score,
                                   ValueRange at, Value maskElement) const {
  Type type = score.getType();
  auto emit = [&](ImplicitLocOpBuilder &b, Operation &inner,
                  IRMapping &values) {
    std::optional<int64_t> wanted = getFrontendIndex(&inner);
    for (auto [group, joined] : llvm::zip(groups, at)) {
      if (!wanted || !llvm::is_contained(group, *wanted))
        continue;
      Int index = Int::fromIndex(b, joined);
      for (unsigned loop : llvm::reverse(group)) {
        Int size = Int::fromIndex(b, loopSizes[loop]);
        if (loop == *wanted)
          return values.map(
              inner.getResult(0),
              (loop == group.front() ? index : index % size).toIndex());
        index = index / size;
      }
    }
    b.clone(inner, values);
  };
  if (editsScores(op)) {
    score = convertFloat(b, Real(b, score) * op.getScoreUnit(),
                         op.body->getArgument(0).getType());
    score = convertFloat(b, inlineScalars(b, *op.body, score, emit)[0], type);
    score = Real(b, score) * (1 / op.getScoreUnit());
  }
  if (!maskElement)
    return score;
  if (maskElement.getType().isInteger())
    return Real(b, score).unless(Int(b, maskElement) == 0, -HUGE_VAL);
  return emitAdd(b, score, convertFloat(b, maskElement, type));
}

/// The map from the scores to a mask, which is broadcast along dimensions of
/// size 1.
static AffineMap getMaskMap(ImplicitLocOpBuilder &b, Value mask) {
  SmallVector<AffineExpr> indices;
  for (auto [dim, size] : llvm::enumerate(getShape(mask)))
    indices.push_back(size == 1 ? b.getAffineConstantExpr(0)
                                : b.getAffineDimExpr(dim));
  return AffineMap::get(4, 0, indices, b.getContext());
}

Value AttentionImporter::buildFused(Value output) {
  auto fused = AttentionOp::create(b, query, key, value, output);
  fused.getScaleMutable().assign(scale);
  Type maskType = mask ? getElementTypeOrSelf(mask) : b.getI1Type();
  if (!editsScores(op) && (maskType.isInteger(1) || maskType.isF16() ||
                           maskType.isBF16() || maskType.isF32())) {
    if (mask)
      fused.getBiasMutable().assign(mask);
    return fused.getResult(0);
  }

  SmallVector<Type> arguments{b.getF32Type()};
  arguments.append(4, b.getIndexType());
  if (mask) {
    arguments.push_back(maskType);
    fused.getExtrasMutable().assign(mask);
    fused.setExtraMapsAttr(b.getAffineMapArrayAttr(getMaskMap(b, mask)));
  }
  OpBuilder::InsertionGuard guard(b);
  ValueRange given =
      b.createBlock(&fused.getScores(), {}, arguments,
                    SmallVector<Location>(arguments.size(), b.getLoc()))
          ->getArguments();
  YieldOp::create(b, editScore(b, given[0], given.slice(1, 4),
                               mask ? given.back() : Value()));
  return fused.getResult(0);
}

Value AttentionImporter::buildUnfused(Value output) {
  Type wide = scale.getType();
  auto multiply = [&](Value x, Value y, bool transposesY, Value like) {
    auto over = [&](ArrayRef<unsigned> loops) {
      return AffineMap::getMultiDimMapWithTargets(5, loops, b.getContext());
    };
    return getOutput(buildGeneric(
        b,
        {{x, over({0, 1, 2, 4})},
         {y, transposesY ? over({0, 1, 3, 4}) : over({0, 1, 4, 3})}},
        {getOutput(buildZeros(b, makeEmptyLike(b, like, wide))),
         over({0, 1, 2, 3})},
        [&](ImplicitLocOpBuilder &b, ValueRange e) -> Value {
          return Real(b, convertFloat(b, e[0], wide)) *
                     Real(b, convertFloat(b, e[1], wide)) +
                 Real(b, e[2]);
        }));
  };
  AffineMap all = b.getMultiDimIdentityMap(4), rows = all.dropResult(3);
  SmallVector<OpFoldResult> sizes = getSizes(b, query);
  sizes.back() = getSizes(b, key)[2];
  Value empty = tensor::EmptyOp::create(b, sizes, wide);
  SmallVector<ElementInput> inputs{{multiply(query, key, true, empty), all}};
  if (mask)
    inputs.emplace_back(mask, getMaskMap(b, mask));
  Value scores = getOutput(buildGeneric(
      b, inputs, {empty, all}, [&](ImplicitLocOpBuilder &b, ValueRange e) {
        return editScore(b, emitMultiply(b, e[0], scale), getLoopIndices(b, 4),
                         mask ? e[1] : Value());
      }));

  // With a finite initial max, a query with no visible key gives zeros.
  APFloat lowest = APFloat::getLargest(
      cast<FloatType>(wide).getFloatSemantics(), /*Negative=*/true);
  Value rowMax = getOutput(buildGeneric(
      b, {{scores, all}},
      {buildFilled(b, scores, rows, b.getFloatAttr(wide, lowest)), rows},
      [](ImplicitLocOpBuilder &b, ValueRange e) -> Value {
        return Real(b, e[0]).max(Real(b, e[1]));
      }));
  Value weights = getOutput(buildGeneric(
      b, {{scores, all}, {rowMax, rows}}, {empty, all},
      [](ImplicitLocOpBuilder &b, ValueRange e) -> Value {
        return math::ExpOp::create(b, Real(b, e[0]) - Real(b, e[1]));
      }));
  Value rowSum = getOutput(
      buildGeneric(b, {{weights, all}},
                   {buildFilled(b, weights, rows, b.getZeroAttr(wide)), rows},
                   [](ImplicitLocOpBuilder &b, ValueRange e) {
                     return emitAdd(b, e[0], e[1]);
                   }));
  return getOutput(buildGeneric(
      b, {{multiply(weights, value, false, output), all}, {rowSum, rows}},
      {output, all}, [](ImplicitLocOpBuilder &b, ValueRange e) {
        Real sum(b, e[1]);
        return convertFloat(b, (Real(b, e[0]) / sum).unless(sum == 0, 0),
                            e[2].getType());
      }));
}

/// Why `tensorcore.attention` cannot take the arranged arrays, or an empty
/// string if it can.
static StringRef findObstacle(Value query, Value key, Value value,
                              Value output) {
  Type type = getElementTypeOrSelf(query),
       result = getElementTypeOrSelf(output);
  if (!(type.isF16() || type.isBF16()) || getElementTypeOrSelf(key) != type ||
      getElementTypeOrSelf(value) != type ||
      !(result.isF16() || result.isBF16() || result.isF32()))
    return "its operands are not all f16 or all bf16";
  for (Value array : {query, value})
    if (int64_t size = getShape(array).back();
        size < 1 || size > 256 || size % 8 != 0)
      return "a head size is not a static multiple of 8, up to 256";
  return "";
}

LogicalResult AttentionImporter::run() {
  if (failed(readMaps()) || failed(classifyLoops()) ||
      (arrays.size() == 5 && !(mask = arrangeMask())))
    return emitNeeds(op) << "arrays whose dimensions fit each other";
  auto apply = [&](size_t index, Role rows, Role columns) {
    auto sizes = applyPermutationMap<OpFoldResult>(maps[index], loopSizes);
    Type type = cast<ShapedType>(arrays[index].getType())
                    .clone(decomposeMixedValues(sizes).first);
    Value known = b.createOrFold<tensor::CastOp>(type, arrays[index]);
    return arrange(maps[index], rows, columns).apply(b, known);
  };
  query = apply(0, Query, Channel);
  key = apply(1, Key, Channel);
  value = apply(2, Key, ValueChannel);
  Value output = apply(arrays.size() - 1, Query, ValueChannel);
  output = makeEmptyLike(b, output, getElementTypeOrSelf(output));

  Type wide = getAccumulatorType(getElementTypeOrSelf(query));
  if (!op.scalars.empty()) {
    scale = convertFloat(b, op.scalars[0], wide);
  } else if (auto given = op.op->getAttrOfType<FloatAttr>("scale")) {
    scale = arith::ConstantOp::create(
        b, b.getFloatAttr(wide, given.getValueAsDouble()));
  } else {
    Real size(b,
              b.createOrFold<arith::SIToFPOp>(wide, getDimSize(b, query, 3)));
    scale = size.like(1) / size.sqrt();
  }

  StringRef obstacle = findObstacle(query, key, value, output);
  if (!obstacle.empty())
    emitRemark(b.getLoc()) << getSourceName(op.op)
                           << " keeps its scores in memory, which is slower "
                              "than one fused kernel, as "
                           << obstacle;
  Value result = obstacle.empty() ? buildFused(output) : buildUnfused(output);
  replaceWithCasts(
      b, op.op,
      arrange(maps.back(), Query, ValueChannel)
          .undo(b, result,
                applyPermutationMap<OpFoldResult>(maps.back(), loopSizes)));
  return success();
}

LogicalResult frontend::importAttention(ImplicitLocOpBuilder &b,
                                        const FrontendOp &op) {
  auto holdsFloats = [](Value each) {
    return isa<FloatType>(getElementTypeOrSelf(each));
  };
  if (op.inputs.size() < 3 || op.inputs.size() > 4 || op.outputs.size() != 1 ||
      op.scalars.size() > 1 ||
      !llvm::all_of(ArrayRef(op.inputs).take_front(3), holdsFloats) ||
      !holdsFloats(op.outputs[0]) ||
      !(holdsFloats(op.inputs.back()) ||
        getElementTypeOrSelf(op.inputs.back()).isSignlessInteger()) ||
      !llvm::all_of(ValueRange(op.scalars).getTypes(),
                    llvm::IsaPred<FloatType>))
    return emitNeeds(op) << "a query, a key and a value of floats, perhaps a "
                            "scale and a mask, and one outs";
  // A newer version's attribute, such as `is_causal`, would change the result.
  for (NamedAttribute attribute : op.op->getAttrDictionary())
    if (!attribute.getName().strref().contains('.') &&
        !attribute.getName().strref().ends_with("_config") &&
        !llvm::is_contained<StringRef>(
            {"indexing_maps", "operandSegmentSizes", "scale"},
            attribute.getName()))
      return emitRefusal(op.op) << "with the attribute " << attribute.getName();
  if (op.body) {
    Type type = op.body->getNumArguments() == 1 &&
                        isa<FloatType>(op.body->getArgument(0).getType())
                    ? op.body->getArgument(0).getType()
                    : b.getF32Type();
    if (failed(verifyBody(op, type, type)))
      return failure();
  }
  // IREE runs the region before the scale for these types, and after it
  // otherwise.
  if (editsScores(op) &&
      getElementTypeOrSelf(op.inputs[0]).getIntOrFloatBitWidth() <= 8)
    return emitRefusal(op.op)
           << "for 8-bit floats if its region changes the scores";
  return AttentionImporter(b, op).run();
}

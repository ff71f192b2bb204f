//===- Evaluate.cpp - Formulas of constants -------------------------------===//

#include "Dialect/TensorCore/Transforms/Formula/Evaluate.h"

#include "Builder/ArrayTypes.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::fusion;

static DenseElementsAttr getElements(Value array, int64_t budget) {
  ElementsAttr value;
  if (!matchPattern(array, m_Constant(&value)) ||
      !value.getElementType().isSignlessIntOrIndexOrFloat())
    return {};
  if (auto dense = dyn_cast<DenseElementsAttr>(value))
    return dense;
  if (value.getNumElements() > budget || value.getElementType().isInteger(1))
    return {};
  std::optional<std::string> bytes = serializeConstant(value);
  return bytes ? DenseElementsAttr::getFromRawBuffer(
                     value.getShapedType(), {bytes->data(), bytes->size()})
               : nullptr;
}

namespace {
/// Evaluates a formula point by point.
class PointEvaluator {
public:
  PointEvaluator(const Loops &loops, Nodes nodes, Group order)
      : loops(loops), nodes(std::move(nodes)), order(std::move(order)) {}

  /// Stores `result` at `target`. `init` has the elements that were there.
  DenseElementsAttr run(const Node *result, const Access &target,
                        DenseElementsAttr init, int64_t &budget) {
    Extent points = loops.getSize(order);
    auto type = cast<ShapedType>(target.array.getType());
    if (!points.isStatic() || !type.hasStaticShape() ||
        points.factor > budget / llvm::size(nodes) ||
        !type.getElementType().isSignlessIntOrIndexOrFloat() ||
        !prepare(budget))
      return {};
    budget -= points.factor * llvm::size(nodes);
    SmallVector<Attribute> elements(type.getNumElements());
    if (init)
      llvm::copy(init.getValues<Attribute>(), elements.begin());
    Linear place = flatten(loops, target);
    for (int64_t point : llvm::seq(points.factor)) {
      for (unsigned loop : llvm::reverse(order)) {
        at[loop] = point % loops.getSize(loop).factor;
        point /= loops.getSize(loop).factor;
      }
      Attribute &element = elements[evaluate(place)];
      for (const Node *node : nodes) {
        Attribute value = evaluate(*node, element);
        if (!(values[node] = value))
          return {};
      }
      element = values[result];
    }
    return DenseElementsAttr::get(type, elements);
  }

private:
  /// Finds the arrays and the indices of the nodes. Fails on one that is not a
  /// constant.
  bool prepare(int64_t budget) {
    return llvm::all_of(nodes, [&](const Node *node) {
      Value array = node->value ? node->value : node->access.array;
      if (array && !(arrays[node] = getElements(array, budget)))
        return false;
      places[node] = node->kind == Node::Position ? loops.resolve(*node->linear)
                     : node->kind == Node::Choice
                         ? loops.resolve(node->selector)
                         : flatten(loops, node->access);
      return true;
    });
  }

  int64_t evaluate(const Linear &index) {
    int64_t sum = index.offset;
    for (const Term &term : index.terms)
      sum += term.step.factor * at[term.loop];
    return sum;
  }

  /// The value of `node`, or null where the kernel would fail.
  Attribute evaluate(const Node &node, Attribute previous) {
    auto x = llvm::map_to_vector(
        node.operands, [&](const Node *each) { return values[each]; });
    switch (node.kind) {
    case Node::Constant:
      return node.constant;
    case Node::Captured:
      return arrays[&node];
    case Node::Previous:
      return previous;
    case Node::Position:
      return IntegerAttr::get(node.type, evaluate(places[&node]));
    case Node::Read:
      return arrays[&node].getValues<Attribute>()[evaluate(places[&node])];
    case Node::Choice:
      return x[evaluate(places[&node])];
    case Node::Scalar:
      if (!node.type)
        return cast<BoolAttr>(x[0]).getValue() ? x[0] : nullptr;
      return folder.evaluate(node.op, x);
    }
    llvm_unreachable("all kinds are handled");
  }

  const Loops &loops;
  Nodes nodes;
  Group order;
  DenseMap<unsigned, int64_t> at;
  DenseMap<const Node *, DenseElementsAttr> arrays;
  DenseMap<const Node *, Linear> places;
  DenseMap<const Node *, Attribute> values;
  ScalarFolder folder;
};
} // namespace

DenseElementsAttr fusion::evaluate(Extents &extents, Value array,
                                   int64_t &budget) {
  if (!isIndexable(array.getType()))
    return {};
  Formula formula(extents, Formula::never);
  Access whole{array, formula.addLoops(array)};
  const Node *element = formula.read(whole);
  return PointEvaluator(formula.loops, collectNodes(element),
                        getLoops(formula.loops, whole))
      .run(element, whole, /*init=*/{}, budget);
}

DenseElementsAttr fusion::evaluate(OpFormula &formula, int64_t &budget) {
  Nodes nodes = formula.getLiveNodes();
  OpOperand *output = formula.op.getDpsInitOperand(0);
  // This test comes before any work on the init.
  if (llvm::any_of(nodes, [](const Node *node) {
        return node->access.array &&
               !matchPattern(node->access.array, m_Constant());
      }))
    return {};
  DenseElementsAttr init;
  if (formula.needsInits() &&
      !(init = evaluate(formula.extents, output->get(), budget)))
    return {};
  return PointEvaluator(formula.loops, nodes, formula.getOrder())
      .run(formula.results[0],
           formula.locate(formula.op, output, formula.space), init, budget);
}

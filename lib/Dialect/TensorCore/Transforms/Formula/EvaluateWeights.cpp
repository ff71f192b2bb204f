//===- EvaluateWeights.cpp - Arithmetic on large constants ----------------===//
//
// A double holds every narrower float, and has so many more bits that rounding
// a sum, a product or a quotient twice gives the same as rounding it once.
//
//===----------------------------------------------------------------------===//

#include "Builder/ArrayTypes.h"
#include "Dialect/TensorCore/Transforms/Formula/Evaluate.h"
#include "Support/FloatFormat.h"
#include "mlir/IR/Matchers.h"

#include <valarray>

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::fusion;

using Doubles = std::valarray<double>;

static const FloatFormat &getFormat(const Node *node) {
  return *FloatFormat::get(*getArrayElementType(node->type));
}

static bool isSupported(const Node *node) {
  return isa_and_present<BFloat16Type, Float16Type, Float32Type, Float64Type>(
             node->type) &&
         (node->kind == Node::Constant || node->kind == Node::Read ||
          node->is<arith::AddFOp, arith::DivFOp, arith::ExtFOp, arith::MulFOp,
                   arith::NegFOp, arith::SubFOp>() ||
          (node->is<arith::TruncFOp>() &&
           !cast<arith::TruncFOp>(node->op).getRoundingmode()));
}

static Doubles compute(const Node *node, const Doubles &x, const Doubles &y) {
  Doubles exact = node->is<arith::AddFOp>()   ? Doubles(x + y)
                  : node->is<arith::SubFOp>() ? Doubles(x - y)
                  : node->is<arith::MulFOp>() ? Doubles(x * y)
                  : node->is<arith::DivFOp>() ? Doubles(x / y)
                  : node->is<arith::NegFOp>() ? Doubles(-x)
                                              : x;
  const FloatFormat &format = getFormat(node);
  for (double &each : exact)
    each = format.decode(format.encode(each));
  return exact;
}

namespace {
/// Visits the elements of an access, from the point `first` of the loops on.
class Cursor {
public:
  Cursor(const Loops &loops, const Group &order, const Access &access,
         int64_t first) {
    Linear index = flatten(loops, access);
    place = index.offset;
    for (unsigned loop : llvm::reverse(order)) {
      int64_t size = loops.getSize(loop).factor;
      digits.push_back({first % size, size, index.getStep(loop).factor});
      place += digits.back().value * digits.back().step;
      first /= size;
    }
  }

  int64_t next() {
    int64_t current = place;
    for (auto &[value, size, step] : digits) {
      place += step;
      if (++value < size)
        break;
      place -= std::exchange(value, 0) * step;
    }
    return current;
  }

private:
  struct Counter {
    int64_t value, size, step;
  };
  SmallVector<Counter> digits;
  int64_t place;
};
} // namespace

DenseElementsAttr fusion::evaluateWeights(OpFormula &formula) {
  Nodes nodes = formula.getLiveNodes();
  auto type = cast<ShapedType>(formula.op->getResult(0).getType());
  auto isConstant = [](const Node *node) {
    return !node->access.array ||
           matchPattern(node->access.array, m_Constant());
  };
  if (nodes.size() == 1 || formula.needsInits() || !type.hasStaticShape() ||
      !llvm::all_of(nodes, isSupported) || !llvm::all_of(nodes, isConstant))
    return {};
  DenseMap<const Node *, std::string> arrays;
  size_t stored = 0;
  for (const Node *node : nodes)
    if (ElementsAttr value;
        node->access.array &&
        matchPattern(node->access.array, m_Constant(&value))) {
      std::optional<std::string> bytes = serializeConstant(value);
      if (!bytes)
        return {};
      stored += bytes->size();
      arrays[node] = std::move(*bytes);
    }
  // A broadcast or a widening is cheaper to repeat than to store.
  const FloatFormat &format = getFormat(formula.results[0]);
  int64_t count = type.getNumElements();
  if (size_t(count * format.bytes) > stored)
    return {};

  constexpr int64_t kChunk = 4096;
  Group order = formula.getOrder(MemoryOrder());
  std::string result(count * format.bytes, 0);
  DenseMap<const Node *, Doubles> values(nodes.size());
  for (int64_t first = 0; first < count; first += kChunk) {
    int64_t size = std::min(kChunk, count - first);
    for (const Node *node : nodes) {
      Doubles own(node->getFloat().value_or(0), size);
      if (node->op) {
        own = compute(node, values[node->operands.front()],
                      values[node->operands.back()]);
      } else if (node->access.array) {
        const FloatFormat &from = getFormat(node);
        const char *data = arrays[node].data();
        Cursor cursor(formula.loops, order, node->access, first);
        for (double &each : own) {
          uint64_t bits = 0;
          std::memcpy(&bits, data + cursor.next() * from.bytes, from.bytes);
          each = from.decode(bits);
        }
      }
      values[node] = std::move(own);
    }
    for (auto [index, each] : llvm::enumerate(values[formula.results[0]])) {
      uint64_t bits = format.encode(each);
      std::memcpy(&result[(first + index) * format.bytes], &bits, format.bytes);
    }
  }
  return DenseElementsAttr::getFromRawBuffer(type,
                                             {result.data(), result.size()});
}

//===- Polynomial.cpp - Formulas of a row of scores, multiplied out -------===//

#include "Dialect/TensorCore/Transforms/Attention/Polynomial.h"

#include "Dialect/TensorCore/Transforms/Attention/Scores.h"
#include "Dialect/TensorCore/Transforms/Attention/Softmax.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/Support/SaveAndRestore.h"

#include <cmath>

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::fusion;
using Polynomial = RowAlgebra::Polynomial;

/// A longer product is left as an atom, so that no input takes long.
static constexpr size_t kMaxMonomials = 256;
/// A higher power is left as an atom, so that no exponent overflows.
static constexpr int kMaxPower = 64;
/// So is a deeper node, so that the stack does not overflow.
static constexpr int kMaxNesting = 128;

/// A constant and its reciprocal are each rounded to f32.
static bool isClose(double x, double y) {
  return std::abs(x - y) <= 0x1p-22 * std::abs(x);
}

static Polynomial makeNumber(double number) {
  return number == 0 ? Polynomial() : Polynomial{{{}, number}};
}

Polynomial RowAlgebra::addAtom(Atom atom) {
  atoms.push_back(atom);
  return {{{{unsigned(atoms.size() - 1), 1}}, 1}};
}

Polynomial RowAlgebra::getAtom(const Node *node) {
  Polynomial &atom = opaque[node];
  if (atom.empty()) {
    DenseSet<unsigned> own = formula.getLoops(node);
    atom = addAtom({node, llvm::any_of(formula.loops.getLoops(key.index),
                                       [&](unsigned loop) {
                                         return own.contains(loop);
                                       })});
  }
  return atom;
}

bool RowAlgebra::isCondition(unsigned atom) const {
  return atoms[atom].node && atoms[atom].node->type.isInteger(1);
}

Polynomial RowAlgebra::add(Polynomial x, const Polynomial &y, double factor) {
  for (const auto &[monomial, coefficient] : y)
    if (double &sum = x[monomial]; isClose(sum, -factor * coefficient))
      x.erase(monomial);
    else
      sum += factor * coefficient;
  return x;
}

Polynomial RowAlgebra::multiply(const Polynomial &x, const Polynomial &y) {
  if (x.size() * y.size() > kMaxMonomials)
    return addAtom({nullptr, /*followsKey=*/true});
  Polynomial product;
  for (const auto &[left, factor] : x)
    for (const auto &[right, coefficient] : y) {
      Monomial both = left;
      for (auto [atom, power] : right) {
        int sum = both[atom] = isCondition(atom) ? 1 : both[atom] + power;
        if (std::abs(sum) > kMaxPower)
          return addAtom({nullptr, /*followsKey=*/true});
        if (sum == 0)
          both.erase(atom);
      }
      product = add(std::move(product), {{both, coefficient}}, factor);
    }
  return product;
}

Polynomial RowAlgebra::sumRow(const Polynomial &term) {
  Polynomial total;
  for (const auto &[monomial, coefficient] : term) {
    Monomial inside, outside;
    for (auto [atom, power] : monomial)
      (atoms[atom].followsKey ? inside : outside)[atom] = power;
    Polynomial &sum = sums[inside];
    if (sum.empty())
      sum = addAtom({nullptr, /*followsKey=*/false});
    total = add(std::move(total), multiply({{outside, coefficient}}, sum));
  }
  return total;
}

Polynomial RowAlgebra::invert(const Node *node) {
  Polynomial x = expand(node);
  if (x.size() != 1 ||
      llvm::any_of(llvm::make_first_range(x.begin()->first),
                   [&](unsigned atom) { return isCondition(atom); }))
    x = getAtom(node);
  Monomial inverse = x.begin()->first;
  for (int &power : llvm::make_second_range(inverse))
    power = -power;
  return {{inverse, 1 / x.begin()->second}};
}

Polynomial RowAlgebra::select(const Node *condition, const Polynomial &x,
                              const Polynomial &y) {
  return add(y, multiply(getAtom(condition), add(x, y, -1)));
}

Polynomial RowAlgebra::compute(const Node *node) {
  const auto &x = node->operands;
  if (std::optional<double> number = node->getFloat();
      number && std::isfinite(*number))
    return makeNumber(*number);
  if (const Node *source = skipConversions(node); source != node)
    return expand(source);
  if (node->is<arith::AddFOp, arith::SubFOp>())
    return add(expand(x[0]), expand(x[1]), node->is<arith::AddFOp>() ? 1 : -1);
  if (node->is<arith::NegFOp>())
    return add({}, expand(x[0]), -1);
  if (node->is<arith::MulFOp>())
    return multiply(expand(x[0]), expand(x[1]));
  if (node->is<math::FmaOp>())
    return add(multiply(expand(x[0]), expand(x[1])), expand(x[2]));
  if (node->is<arith::DivFOp>())
    return multiply(expand(x[0]), invert(x[1]));
  if (node->is<arith::SelectOp>())
    return select(x[0], expand(x[1]), expand(x[2]));
  // The gradient of a broadcast is a sum, even along a dimension of size 1.
  if (const Node *term = matchSum(formula, node, Coordinate()))
    return expand(term);
  if (const Node *term = matchSum(formula, node, key))
    return sumRow(expand(term));
  return getAtom(node);
}

Polynomial RowAlgebra::expand(const Node *node) {
  if (!expanded.contains(node)) {
    llvm::SaveAndRestore deeper(depth, depth + 1);
    Polynomial result = depth > kMaxNesting ? getAtom(node) : compute(node);
    expanded[node] = std::move(result);
  }
  return expanded[node];
}

std::optional<Polynomial> RowAlgebra::differentiate(const Node *root,
                                                    const Node *variable) {
  DenseMap<const Node *, Polynomial> slopes;
  for (const Node *node : findScoreNodes(root, variable)) {
    const auto &x = node->operands;
    auto of = [&](unsigned operand) { return slopes.lookup(x[operand]); };
    Polynomial slope;
    if (node == variable) {
      slope = makeNumber(1);
    } else if (node->is<arith::ExtFOp, arith::TruncFOp, arith::NegFOp>()) {
      slope = add({}, of(0), node->is<arith::NegFOp>() ? -1 : 1);
    } else if (node->is<arith::AddFOp, arith::SubFOp>()) {
      slope = add(of(0), of(1), node->is<arith::AddFOp>() ? 1 : -1);
    } else if (node->is<arith::MulFOp>()) {
      slope = add(multiply(of(0), expand(x[1])), multiply(of(1), expand(x[0])));
    } else if (node->is<arith::DivFOp>()) {
      slope =
          multiply(add(of(0), multiply(of(1), expand(node)), -1), invert(x[1]));
    } else if (node->is<arith::SelectOp>()) {
      slope = select(x[0], of(1), of(2));
    } else if (node->is<math::TanhOp>()) {
      slope = multiply(
          of(0), add(makeNumber(1), multiply(expand(node), expand(node)), -1));
    } else if (!node->type.isInteger(1)) {
      return std::nullopt;
    }
    slopes[node] = std::move(slope);
  }
  return slopes.lookup(root);
}

std::optional<double> RowAlgebra::divide(const Polynomial &x,
                                         const Polynomial &y) {
  if (x.empty() || y.empty())
    return std::nullopt;
  double ratio = x.begin()->second / y.begin()->second;
  if (!std::isnormal(float(ratio)) || !add(x, y, -ratio).empty())
    return std::nullopt;
  return ratio;
}

Nodes RowAlgebra::getVariables(const Polynomial &x) const {
  SetVector<const Node *> nodes;
  for (const Monomial &monomial : llvm::make_first_range(x))
    for (unsigned atom : llvm::make_first_range(monomial))
      if (atoms[atom].node && atoms[atom].followsKey)
        nodes.insert(atoms[atom].node);
  return Nodes(nodes.getArrayRef());
}

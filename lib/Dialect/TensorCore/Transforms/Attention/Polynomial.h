//===- Polynomial.h - Formulas of a row of scores, multiplied out ---------===//
//
// Autodiff has many spellings of a softmax's gradient. With E = exp(s - max)
// and L = sum(E), JAX writes the first of these and PyTorch the second:
//
//   (dP / L - sum(dP / (L * L) * E)) * E
//   dP * (E / L) - (E / L) * sum(dP * (E / L))
//
// Multiplied out, with all that is constant along the row taken out of the
// sums, both are E dP L^-1 - E sum(E dP) L^-2. Roundings count as exact.
//
//===----------------------------------------------------------------------===//
#ifndef TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_ATTENTION_POLYNOMIAL_H
#define TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_ATTENTION_POLYNOMIAL_H

#include "Dialect/TensorCore/Transforms/Formula/Formula.h"

#include <map>

namespace mlir::tensorcore::fusion {

class RowAlgebra {
public:
  /// The power of each atom, which may be negative.
  using Monomial = std::map<unsigned, int>;
  /// The coefficient of each monomial. None is zero.
  using Polynomial = std::map<Monomial, double>;

  /// Rows run along `key`.
  RowAlgebra(Formula &formula, const Coordinate &key)
      : formula(formula), key(key) {}

  Polynomial expand(const Node *node);

  /// `x + factor * y`.
  static Polynomial add(Polynomial x, const Polynomial &y, double factor = 1);
  Polynomial multiply(const Polynomial &x, const Polynomial &y);
  Polynomial sumRow(const Polynomial &term);

  /// The derivative of `root` with respect to `variable`, if each op between
  /// them has a rule.
  std::optional<Polynomial> differentiate(const Node *root,
                                          const Node *variable);

  /// The constant that `x` is `y` times, if there is one.
  static std::optional<double> divide(const Polynomial &x, const Polynomial &y);

  /// The nodes that `x` could not expand, and that change along the row.
  Nodes getVariables(const Polynomial &x) const;

private:
  /// A node, or else a sum along the row. An i1 counts as 0 or 1.
  struct Atom {
    const Node *node;
    bool followsKey;
  };

  Polynomial getAtom(const Node *node);
  /// An atom that equals nothing else.
  Polynomial addAtom(Atom atom);
  Polynomial invert(const Node *node);
  Polynomial select(const Node *condition, const Polynomial &x,
                    const Polynomial &y);
  Polynomial compute(const Node *node);
  bool isCondition(unsigned atom) const;

  Formula &formula;
  Coordinate key;
  SmallVector<Atom> atoms;
  DenseMap<const Node *, Polynomial> expanded, opaque;
  std::map<Monomial, Polynomial> sums;
  int depth = 0;
};

} // namespace mlir::tensorcore::fusion

#endif // TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_ATTENTION_POLYNOMIAL_H

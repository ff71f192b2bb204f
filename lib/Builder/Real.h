//===- Real.h - Float arithmetic that emits IR ----------------------------===//

#ifndef TENSORCORE_BUILDER_REAL_H
#define TENSORCORE_BUILDER_REAL_H

#include "Builder/Int.h"
#include "mlir/Dialect/Math/IR/Math.h"

namespace mlir::tensorcore {

/// An f32 or an f64 of the generated program, the counterpart of `Int`. Each
/// operator rounds once, and comparisons with a NaN are false, except for `!=`.
class Real {
public:
  Real(ImplicitLocOpBuilder &builder, Value value)
      : builder(&builder), value(value) {}

  operator Value() const { return value; }
  ImplicitLocOpBuilder &getBuilder() const { return *builder; }

  bool isDouble() const { return value.getType().isF64(); }
  unsigned getWidth() const { return isDouble() ? 64 : 32; }
  /// The stored bits of the significand.
  int64_t getDigits() const { return isDouble() ? 52 : 23; }
  int64_t getBias() const { return isDouble() ? 1023 : 127; }

  /// Makes a constant of this value's type. A `Real` is returned unchanged.
  Real like(double constant) const {
    return make<arith::ConstantOp>(
        builder->getFloatAttr(value.getType(), constant));
  }
  Real like(Real other) const { return other; }
  Real fromBits(Int bits) const {
    return make<arith::BitcastOp>(value.getType(), bits);
  }
  Real fromSigned(Int whole) const {
    return make<arith::SIToFPOp>(value.getType(), whole);
  }
  Int getBits() const {
    Type bits = builder->getIntegerType(getWidth());
    return {*builder, arith::BitcastOp::create(*builder, bits, value)};
  }

#define TENSORCORE_REAL_OPERATOR(RESULT, NAME, OP, ...)                        \
  template <typename T>                                                        \
  RESULT NAME(T rhs) const {                                                   \
    Value other = like(rhs);                                                   \
    return {*builder, OP::create(*builder, __VA_ARGS__)};                      \
  }
  TENSORCORE_REAL_OPERATOR(Real, operator+, arith::AddFOp, value, other)
  TENSORCORE_REAL_OPERATOR(Real, operator-, arith::SubFOp, value, other)
  TENSORCORE_REAL_OPERATOR(Real, operator*, arith::MulFOp, value, other)
  TENSORCORE_REAL_OPERATOR(Real, operator/, arith::DivFOp, value, other)
  TENSORCORE_REAL_OPERATOR(Real, min, arith::MinimumFOp, value, other)
  TENSORCORE_REAL_OPERATOR(Real, max, arith::MaximumFOp, value, other)
  TENSORCORE_REAL_OPERATOR(Real, withSignOf, math::CopySignOp, value, other)
  TENSORCORE_REAL_OPERATOR(Int, operator<, CmpOp, Is::OLT, value, other)
  TENSORCORE_REAL_OPERATOR(Int, operator<=, CmpOp, Is::OLE, value, other)
  TENSORCORE_REAL_OPERATOR(Int, operator>, CmpOp, Is::OGT, value, other)
  TENSORCORE_REAL_OPERATOR(Int, operator>=, CmpOp, Is::OGE, value, other)
  TENSORCORE_REAL_OPERATOR(Int, operator==, CmpOp, Is::OEQ, value, other)
  TENSORCORE_REAL_OPERATOR(Int, operator!=, CmpOp, Is::UNE, value, other)
#undef TENSORCORE_REAL_OPERATOR

  Real operator-() const { return make<arith::NegFOp>(value); }
  Real abs() const { return make<math::AbsFOp>(value); }
  Real sqrt() const { return make<math::SqrtOp>(value); }
  Real roundEven() const { return make<math::RoundEvenOp>(value); }
  Real trunc() const { return make<math::TruncOp>(value); }
  Int isNaN() const { return *this != *this; }
  Int hasSignBit() const { return (getBits() >> (getWidth() - 1)) != 0; }

  /// `this * factor + addend`, rounded once.
  template <typename F, typename A>
  Real fma(F factor, A addend) const {
    Value y = like(factor), z = like(addend);
    return make<math::FmaOp>(value, y, z);
  }
  /// `condition ? other : this`.
  template <typename T>
  Real unless(Int condition, T other) const {
    return make<arith::SelectOp>(condition, like(other), value);
  }
  /// Evaluates a polynomial at this value. `coefficients` starts with the
  /// constant term.
  Real evaluate(ArrayRef<double> coefficients) const {
    Real sum = like(coefficients.back());
    for (double coefficient : llvm::reverse(coefficients.drop_back()))
      sum = sum.fma(*this, coefficient);
    return sum;
  }

  template <typename Op, typename... Args>
  Real make(Args... args) const {
    return {*builder, Op::create(*builder, args...)};
  }

private:
  using CmpOp = arith::CmpFOp;
  using Is = arith::CmpFPredicate;

  ImplicitLocOpBuilder *builder;
  Value value;
};

} // namespace mlir::tensorcore

#endif // TENSORCORE_BUILDER_REAL_H

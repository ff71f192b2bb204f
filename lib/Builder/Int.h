//===- Int.h - Integer arithmetic that emits IR ---------------------------===//

#ifndef TENSORCORE_BUILDER_INT_H
#define TENSORCORE_BUILDER_INT_H

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Builders.h"

namespace mlir::tensorcore {

/// An unsigned integer of the generated program. Its operators emit folded
/// `arith` ops at the builder's insertion point, so index arithmetic reads as
/// it would in a kernel.
class Int {
public:
  Int(ImplicitLocOpBuilder &builder, Value value)
      : builder(&builder), value(value) {}
  Int(ImplicitLocOpBuilder &builder, int64_t constant, unsigned bits = 32);

  /// Converts an `index` to an i64.
  static Int fromIndex(ImplicitLocOpBuilder &builder, OpFoldResult index);
  Value toIndex() const;
  /// Converts to an `index`, which is an attribute if it is a constant.
  OpFoldResult toMixedIndex() const { return getAsOpFoldResult(toIndex()); }

  operator Value() const { return value; }

  /// The value, if it is known at compile time.
  std::optional<int64_t> getConstant() const;

  /// Makes a constant of this value's type. An `Int` is returned unchanged.
  Int like(int64_t constant) const;
  Int like(Int other) const { return other; }

  /// Zero-extends or truncates.
  Int cast(unsigned bits) const;

  /// Converts an integer of any width, or an `index`, to an i64 with its sign.
  static Int fromSigned(ImplicitLocOpBuilder &builder, Value integer);

  /// Emits `this ? a : b`, where this value is an i1.
  Int select(Int a, Int b) const;

#define TENSORCORE_INT_OPERATOR(NAME, OP, ...)                                 \
  template <typename T>                                                        \
  Int NAME(T rhs) const {                                                      \
    Value other = like(rhs);                                                   \
    return {*builder, builder->createOrFold<arith::OP>(__VA_ARGS__)};          \
  }
  TENSORCORE_INT_OPERATOR(operator+, AddIOp, value, other)
  TENSORCORE_INT_OPERATOR(operator-, SubIOp, value, other)
  TENSORCORE_INT_OPERATOR(operator*, MulIOp, value, other)
  TENSORCORE_INT_OPERATOR(operator/, DivUIOp, value, other)
  TENSORCORE_INT_OPERATOR(operator%, RemUIOp, value, other)
  TENSORCORE_INT_OPERATOR(operator&, AndIOp, value, other)
  TENSORCORE_INT_OPERATOR(operator|, OrIOp, value, other)
  TENSORCORE_INT_OPERATOR(operator^, XOrIOp, value, other)
  TENSORCORE_INT_OPERATOR(operator<<, ShLIOp, value, other)
  TENSORCORE_INT_OPERATOR(operator>>, ShRUIOp, value, other)
  TENSORCORE_INT_OPERATOR(min, MinUIOp, value, other)
  TENSORCORE_INT_OPERATOR(max, MaxUIOp, value, other)
  TENSORCORE_INT_OPERATOR(maxSigned, MaxSIOp, value, other)
  TENSORCORE_INT_OPERATOR(operator<=, CmpIOp, Predicate::ule, value, other)
  TENSORCORE_INT_OPERATOR(operator==, CmpIOp, Predicate::eq, value, other)
  TENSORCORE_INT_OPERATOR(operator!=, CmpIOp, Predicate::ne, value, other)
  TENSORCORE_INT_OPERATOR(operator<, CmpIOp, Predicate::ult, value, other)
#undef TENSORCORE_INT_OPERATOR

  /// Divides and rounds up. This value plus `divisor` must not overflow.
  template <typename T>
  Int divideCeil(T divisor) const {
    return (*this + (divisor - 1)) / divisor;
  }

private:
  using Predicate = arith::CmpIPredicate;

  ImplicitLocOpBuilder *builder;
  Value value;
};

/// Divides i32 values below 2^31 by a nonzero divisor. For a dynamic divisor,
/// the constructor computes the reciprocal once, and each division multiplies
/// by it.
class Divisor {
public:
  explicit Divisor(Int divisor);

  /// The quotient and the remainder.
  std::pair<Int, Int> divide(Int dividend) const;

private:
  Int divisor, reciprocal;
};

/// Emits `if (condition) body(); else otherwise();`.
void emitIf(ImplicitLocOpBuilder &builder, Value condition,
            function_ref<void()> body, function_ref<void()> otherwise = {});

/// Emits `condition ? then() : otherwise()`. For a constant condition it emits
/// only the side that is taken, as `emitIf` does.
SmallVector<Value> emitIfElse(ImplicitLocOpBuilder &builder, Value condition,
                              function_ref<SmallVector<Value>()> then,
                              function_ref<SmallVector<Value>()> otherwise);

/// Emits `if (condition) update();`, where `update` assigns to the elements of
/// `variables`.
void emitUpdateIf(ImplicitLocOpBuilder &builder, Value condition,
                  ArrayRef<MutableArrayRef<Value>> variables,
                  function_ref<void()> update);

/// Emits `while (condition(state)) state = body(state)`.
SmallVector<Value> emitWhile(ImplicitLocOpBuilder &builder, ValueRange state,
                             function_ref<Int(ValueRange)> condition,
                             function_ref<SmallVector<Value>(ValueRange)> body);

/// Emits `for (i = begin; i < end; i += step)`, carrying `state` through
/// `body`. The loop is not unrolled later: generators unroll what should be.
SmallVector<Value>
emitLoop(ImplicitLocOpBuilder &builder, Int begin, Int end, int64_t step,
         ValueRange state,
         function_ref<SmallVector<Value>(Int, ValueRange)> body);

void emitLoop(ImplicitLocOpBuilder &builder, Int begin, Int end, int64_t step,
              function_ref<void(Int)> body);

} // namespace mlir::tensorcore

#endif // TENSORCORE_BUILDER_INT_H

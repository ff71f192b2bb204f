//===- Steps.h - The steps of a launch description ------------------------===//
//
// docs/reference/launches.md defines the steps.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_CONVERSION_HOST_STEPS_H
#define TENSORCORE_CONVERSION_HOST_STEPS_H

#include "mlir/IR/BuiltinTypes.h"
#include "llvm/Support/JSON.h"

namespace mlir::tensorcore {

/// An operand of a step: the bits of a constant, or the index of a variable.
struct Term {
  Term(int64_t value = 0) : value(value) {}

  bool is(int64_t constant) const { return !isVariable && value == constant; }

  int64_t value;
  bool isVariable = false;
};

llvm::json::Value toJSON(Term term);

/// A memref, as the terms of its descriptor.
struct TermView {
  /// `fields` are in the order of `memref.extract_strided_metadata`.
  static TermView unpack(ArrayRef<Term> fields);
  SmallVector<Term> pack() const;

  Term base, offset;
  SmallVector<Term> sizes, strides;
};

class StepList {
public:
  Term makeVariable();

  void add(StringRef kind, llvm::json::Object fields);
  /// Adds a step whose field "to" is a new variable.
  Term addValue(StringRef kind, llvm::json::Object fields);

  /// `sum` and `product` add no step if their i64 result is known.
  Term sum(Term lhs, Term rhs);
  Term product(Term lhs, Term rhs);
  /// Computes `test == 1 ? then : otherwise`.
  Term chooseIfOne(Term test, Term then, Term otherwise);

  Term getAddress(const TermView &view, MemRefType type);
  TermView makeContiguous(Term address, ArrayRef<Term> sizes);

  /// Returns the steps that `body` adds, and keeps them out of this list.
  llvm::json::Array collect(function_ref<void()> body);

private:
  llvm::json::Array steps;
  int64_t variableCount = 0;
};

} // namespace mlir::tensorcore

#endif // TENSORCORE_CONVERSION_HOST_STEPS_H

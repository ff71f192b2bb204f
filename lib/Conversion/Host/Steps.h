//===- Steps.h - The steps of a launch description ------------------------===//
//
// docs/launches.md defines them.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_CONVERSION_HOST_STEPS_H
#define TENSORCORE_CONVERSION_HOST_STEPS_H

#include "mlir/IR/BuiltinTypes.h"
#include "llvm/Support/JSON.h"

namespace mlir::tensorcore {

/// The bits of a number, or a variable that a step gives them to.
struct Term {
  Term(int64_t value = 0) : value(value) {}

  bool is(int64_t constant) const { return !isVariable && value == constant; }

  int64_t value;
  bool isVariable = false;
};

llvm::json::Value toJSON(Term term);

/// A memref.
struct TermView {
  /// In the order of `memref.extract_strided_metadata`.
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

  /// These add no step if their i64 result is known.
  Term sum(Term lhs, Term rhs);
  Term product(Term lhs, Term rhs);
  /// `test == 1 ? then : otherwise`.
  Term chooseIfOne(Term test, Term then, Term otherwise);

  Term getAddress(const TermView &view, MemRefType type);
  TermView makeContiguous(Term address, ArrayRef<Term> sizes);

  /// The steps that `body` adds, which stay out of this list.
  llvm::json::Array collect(function_ref<void()> body);

private:
  llvm::json::Array steps;
  int64_t variableCount = 0;
};

} // namespace mlir::tensorcore

#endif // TENSORCORE_CONVERSION_HOST_STEPS_H

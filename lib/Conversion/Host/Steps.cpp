//===- Steps.cpp - The steps of a launch description ----------------------===//

#include "Conversion/Host/Steps.h"

#include "Builder/Types.h"

using namespace mlir;
using namespace mlir::tensorcore;
namespace json = llvm::json;

json::Value tensorcore::toJSON(Term term) {
  if (term.isVariable)
    return "v" + std::to_string(term.value);
  return term.value;
}

TermView TermView::unpack(ArrayRef<Term> fields) {
  size_t rank = fields.size() / 2 - 1;
  return {fields[0], fields[1], llvm::to_vector(fields.slice(2, rank)),
          llvm::to_vector(fields.take_back(rank))};
}

SmallVector<Term> TermView::pack() const {
  SmallVector<Term> fields{base, offset};
  fields.append(sizes);
  fields.append(strides);
  return fields;
}

Term StepList::makeVariable() {
  Term variable(variableCount++);
  variable.isVariable = true;
  return variable;
}

void StepList::add(StringRef kind, json::Object fields) {
  fields["step"] = kind.str();
  steps.push_back(std::move(fields));
}

Term StepList::addValue(StringRef kind, json::Object fields) {
  Term result = makeVariable();
  fields["to"] = result;
  add(kind, std::move(fields));
  return result;
}

static json::Object makeComputation(StringRef name, ArrayRef<Term> operands,
                                    StringRef type = "i64") {
  return json::Object{{"op", name.str()},
                      {"operands", json::Array(operands)},
                      {"from", "i64"},
                      {"type", type}};
}

Term StepList::sum(Term lhs, Term rhs) {
  if (!lhs.isVariable && !rhs.isVariable)
    return int64_t(uint64_t(lhs.value) + rhs.value);
  return rhs.is(0) ? lhs
                   : addValue("compute", makeComputation("addi", {lhs, rhs}));
}

Term StepList::product(Term lhs, Term rhs) {
  if (!lhs.isVariable && !rhs.isVariable)
    return int64_t(uint64_t(lhs.value) * rhs.value);
  if (lhs.is(1) || rhs.is(1))
    return lhs.is(1) ? rhs : lhs;
  return addValue("compute", makeComputation("muli", {lhs, rhs}));
}

Term StepList::chooseIfOne(Term test, Term then, Term otherwise) {
  if (!test.isVariable)
    return test.is(1) ? then : otherwise;
  json::Object comparison = makeComputation("cmpi", {test, 1}, "i1");
  comparison["predicate"] = "eq";
  Term holds = addValue("compute", std::move(comparison));
  return addValue("compute",
                  makeComputation("select", {holds, then, otherwise}));
}

Term StepList::getAddress(const TermView &view, MemRefType type) {
  return sum(view.base, product(view.offset, getStoredBytes(type)));
}

TermView StepList::makeContiguous(Term address, ArrayRef<Term> sizes) {
  SmallVector<Term> strides(sizes.size(), 1);
  for (size_t dim = sizes.size(); dim-- > 1;)
    strides[dim - 1] = product(strides[dim], sizes[dim]);
  return {address, 0, llvm::to_vector(sizes), strides};
}

json::Array StepList::collect(function_ref<void()> body) {
  json::Array outer = std::exchange(steps, {});
  body();
  return std::exchange(steps, std::move(outer));
}

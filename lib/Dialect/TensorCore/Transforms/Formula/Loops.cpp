//===- Loops.cpp - Loops that split as reshapes need ----------------------===//

#include "Dialect/TensorCore/Transforms/Formula/Loops.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::fusion;

Linear Linear::operator+(const Linear &other) const {
  Linear sum = *this;
  sum.offset += other.offset;
  sum.terms.append(other.terms);
  return sum;
}

Linear Linear::operator*(const Extent &factor) const {
  assert((factor.isStatic() || offset == 0) && "offsets are static");
  Linear product(offset * factor.factor);
  for (const Term &term : terms)
    product.terms.push_back({term.loop, term.step * factor});
  return product;
}

Extent Linear::getStep(unsigned loop) const {
  for (const Term &term : terms)
    if (term.loop == loop)
      return term.step;
  return 0;
}

Coordinate Loops::add(const Extent &size) {
  Linear index;
  index.terms.push_back({unsigned(sizes.size()), 1});
  sizes.push_back(size);
  replacements.push_back(size == 1 ? std::optional(Linear()) : std::nullopt);
  return {index, size};
}

Extent Loops::getSize(ArrayRef<unsigned> group) const {
  Extent product;
  for (unsigned loop : group)
    product = product * sizes[loop];
  return product;
}

Coordinate Loops::join(ArrayRef<unsigned> group) const {
  Linear index;
  for (unsigned loop : group) {
    index = index * sizes[loop];
    index.terms.push_back({loop, 1});
  }
  return {index, getSize(group)};
}

Linear Loops::resolve(const Linear &index) const {
  Linear result(index.offset);
  for (auto pending = index.terms; !pending.empty();) {
    Term term = pending.pop_back_val();
    auto *same = llvm::find_if(result.terms, [&](const Term &other) {
      return other.loop == term.loop && other.step.symbols == term.step.symbols;
    });
    if (replacements[term.loop])
      pending.append((*replacements[term.loop] * term.step).terms);
    else if (same != result.terms.end())
      same->step.factor += term.step.factor;
    else
      result.terms.push_back(term);
  }
  llvm::erase_if(result.terms,
                 [](const Term &term) { return term.step.factor == 0; });
  llvm::sort(result.terms, [](const Term &x, const Term &y) {
    return std::tuple(x.step.symbols.size(), x.step.factor, y.loop) >
           std::tuple(y.step.symbols.size(), y.step.factor, x.loop);
  });
  return result;
}

Group Loops::getLoops(const Linear &index) const {
  return llvm::map_to_vector<2>(resolve(index).terms,
                                [](const Term &term) { return term.loop; });
}

std::optional<std::pair<int64_t, int64_t>>
Loops::getRange(const Linear &index) const {
  std::pair range(index.offset, index.offset);
  for (const Term &term : resolve(index).terms) {
    if (!term.step.isStatic() || !sizes[term.loop].isStatic())
      return std::nullopt;
    (term.step.factor < 0 ? range.first : range.second) +=
        term.step.factor * (sizes[term.loop].factor - 1);
  }
  return range;
}

bool Loops::covers(const Linear &index, const Extent &size) const {
  Extent reach;
  Linear resolved = resolve(index);
  for (const Term &term : llvm::reverse(resolved.terms)) {
    if (term.step != reach)
      return false;
    reach = reach * sizes[term.loop];
  }
  return index.offset == 0 && reach == size;
}

bool Loops::isWithin(const Linear &index, const Extent &size) const {
  if (auto range = getRange(index); range && size.isStatic())
    return range->first >= 0 && range->second < size.factor;
  // Otherwise each loop must be a digit of a number that counts to `size`.
  auto isStaticMultiple = [](const Extent &x, const Extent &y) {
    std::optional<Extent> quotient = x.divide(y);
    return quotient && quotient->isStatic() && quotient->factor > 0;
  };
  Extent reach;
  Linear resolved = resolve(index);
  for (const Term &term : llvm::reverse(resolved.terms)) {
    if (!isStaticMultiple(term.step, reach))
      return false;
    reach = term.step * sizes[term.loop];
  }
  return index.offset == 0 && isStaticMultiple(size, reach);
}

std::optional<std::pair<Linear, Linear>> Loops::divide(const Linear &index,
                                                       const Extent &divisor) {
  for (const Term &term : resolve(index).terms) {
    std::optional<Extent> inner = divisor.divide(term.step);
    std::optional<Extent> outer =
        inner ? sizes[term.loop].divide(*inner) : std::nullopt;
    if (outer && *inner != 1 && *outer != 1) {
      Linear high = add(*outer).index * *inner;
      Linear parts = high + add(*inner).index;
      replacements[term.loop] = parts;
    }
  }
  int64_t whole = divisor.isStatic() ? index.offset / divisor.factor : 0;
  Linear quotient(whole), remainder(index.offset - whole * divisor.factor);
  for (const Term &term : resolve(index).terms)
    if (std::optional<Extent> step = term.step.divide(divisor))
      quotient.terms.push_back({term.loop, *step});
    else
      remainder.terms.push_back(term);
  if (!isWithin(remainder, divisor))
    return std::nullopt;
  return std::pair(quotient, remainder);
}

unsigned Loops::merge(unsigned outer, unsigned inner) {
  Linear both = add(sizes[outer] * sizes[inner]).index;
  replacements[outer] = Linear();
  replacements[inner] = both;
  return both.terms[0].loop;
}

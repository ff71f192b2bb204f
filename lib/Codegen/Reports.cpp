//===- Reports.cpp - From a kernel's checks to its reports ----------------===//
//
// A report writes memory, so LLVM would move no load across it. The checks of a
// stretch of code therefore share one branch at its end. They guard nothing: a
// kernel stays in bounds whether or not they hold.
//
//===----------------------------------------------------------------------===//

#include "Codegen/Kernel.h"

#include "Dialect/Host/IR/Host.h"
#include "Support/Source.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Interfaces/LoopLikeInterface.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::tile;

namespace {
/// Consecutive checks of one block, with no loop between them.
struct Stretch {
  SmallVector<host::RequireOp> checks;
  Block::iterator end;
};

/// Numbers the checks that differ in their location or their message.
class CheckTable {
public:
  int64_t getIndex(host::RequireOp check) {
    auto location =
        StringAttr::get(check.getContext(), formatLocation(check.getLoc()));
    return indices
        .try_emplace({location, check.getMessageAttr()}, indices.size())
        .first->second;
  }

  host::ChecksOp declare(ImplicitLocOpBuilder &b) const {
    auto texts = llvm::make_first_range(indices);
    return host::ChecksOp::create(
        b, b.getI64Type(), b.getI64Type(),
        b.getArrayAttr(llvm::to_vector(llvm::make_first_range(texts))),
        b.getArrayAttr(llvm::to_vector(llvm::make_second_range(texts))));
  }

private:
  llvm::MapVector<std::pair<Attribute, Attribute>, int64_t> indices;
};
} // namespace

static SmallVector<Stretch> findStretches(Operation *kernel) {
  SmallVector<Stretch> stretches;
  kernel->walk([&](Block *block) {
    SmallVector<host::RequireOp> checks;
    auto endAt = [&](Block::iterator end) {
      if (!checks.empty())
        stretches.push_back({std::exchange(checks, {}), end});
    };
    for (Operation &op : *block)
      if (auto check = dyn_cast<host::RequireOp>(op))
        checks.push_back(check);
      // A check's values would occupy registers for as long as the loop runs.
      else if (isa<LoopLikeOpInterface>(op) ||
               op.hasTrait<OpTrait::IsTerminator>())
        endAt(op.getIterator());
    endAt(block->end());
  });
  return stretches;
}

/// Reports the first of `checks` that fails, given that one does.
static void emitReport(ImplicitLocOpBuilder &b,
                       ArrayRef<host::RequireOp> checks, CheckTable &table,
                       host::ChecksOp declared) {
  size_t width = 0;
  for (host::RequireOp check : checks)
    width = std::max(width, check.getValues().size());
  // A report holds the check's index, its number of values, and the values.
  SmallVector<Value> chosen;
  for (host::RequireOp check : llvm::reverse(checks)) {
    SmallVector<Value> own{Int(b, table.getIndex(check), 64),
                           Int(b, llvm::size(check.getValues()), 64)};
    llvm::append_range(own, check.getValues());
    own.resize(2 + width, own.front());
    for (auto [value, later] : llvm::zip(own, chosen))
      value = Int(b, check.getCondition()).select({b, later}, {b, value});
    chosen = own;
  }
  ReportOp::create(b, declared.getRecord(), declared.getFirst(), chosen[0],
                   chosen[1], ArrayRef(chosen).drop_front(2));
}

void tensorcore::reportChecks(ImplicitLocOpBuilder &host, Operation *kernel) {
  CheckTable table;
  kernel->walk([&](host::RequireOp check) {
    if (matchPattern(check.getCondition(), m_One()))
      check.erase();
    else
      table.getIndex(check);
  });
  SmallVector<Stretch> stretches = findStretches(kernel);
  if (stretches.empty())
    return;
  host::ChecksOp declared = table.declare(host);
  for (Stretch &stretch : stretches) {
    ImplicitLocOpBuilder b(stretch.checks.front().getLoc(),
                           stretch.checks.front()->getBlock(), stretch.end);
    Int hold(b, 1, /*bits=*/1);
    for (host::RequireOp check : stretch.checks)
      hold = hold & Int(b, check.getCondition());
    emitIf(b, hold == 0,
           [&] { emitReport(b, stretch.checks, table, declared); });
    for (host::RequireOp check : stretch.checks)
      check.erase();
  }
}

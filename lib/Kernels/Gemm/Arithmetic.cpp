//===- Arithmetic.cpp - From a precision to an instruction ----------------===//

#include "Kernels/Gemm/Arithmetic.h"
#include "Dialect/TensorCore/IR/Expansions.h"

#include "Kernels/Conv/ImplicitGemm.h"
#include "Kernels/Gemm/Config.h"
#include "Kernels/Gemm/Gated.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::tensorcore;

SmallVector<Arithmetic::Round, 2> Arithmetic::getRounds() const {
  // Tensor cores round toward zero, so the largest product stays apart from the
  // others. The three that are left out lie below an f32's last bit.
  static constexpr std::pair<int, int> kLarge{0, 0};
  static constexpr std::pair<int, int> kSmall[] = {
      {1, 0}, {0, 1}, {1, 1}, {2, 0}, {0, 2}};
  if (pieces == 1)
    return {kLarge};
  return {kSmall, kLarge};
}

ElementType Arithmetic::getMmaType(ContractionOp op, Value factor) const {
  return pieces > 1 || widens ? instruction->multiply
                              : *getHardwareType(op.getMmaType(factor));
}

/// Whether the loads that the op pins, or needs, can feed `instruction`.
static bool canFeed(ContractionOp op, const Mma &instruction) {
  std::optional<CopyKind> load = Pins(op).load;
  if (instruction.kind == MmaKind::Fma)
    return true;
  // Only repacking converts.
  if (load == CopyKind::Gather)
    return !instruction.isAsync() &&
           areMmaCompatible(
               getElementTypeOrSelf(op.getA()),
               getStorageType(getType(op.getContext(), instruction.multiply)));
  // Asynchronous instructions are fed by TMA alone, and take only A from
  // registers.
  std::optional<ImplicitGemm> gemm = ImplicitGemm::get(op);
  return !instruction.isAsync() ||
         ((!Prologue::get(op) || Pins(op).swap != false) &&
          load.value_or(CopyKind::TMA) == CopyKind::TMA &&
          (!gemm || gemm->findTMAObstacle().empty()));
}

static std::optional<Arithmetic> findOnChip(ContractionOp op,
                                            const Chip &chip) {
  PrecisionAttr precision = op.getPrecisionAttr();
  ElementType kind = getTypeClass(*getHardwareType(precision.getMultiply()));
  std::optional<InstructionKind> pinned = Pins(op).instruction;
  std::optional<ImplicitGemm> gemm = ImplicitGemm::get(op);
  auto find = [&](ElementType multiply, bool scalar) -> const Mma * {
    for (const Mma *row : getInstructions(chip)) {
      // Windows that run along K cannot be turned.
      bool lies = !row->isAsync() || getByteWidth(multiply) == 2 || !gemm ||
                  !gemm->sumsPixels();
      if (row->multiply == multiply && row->sparse == op.isSparse() && lies &&
          (row->kind == MmaKind::Fma) == scalar &&
          (pinned ? row->kind == MmaKind(*pinned) : canFeed(op, *row)))
        return row;
    }
    return nullptr;
  };

  int64_t blockFold = op.hasBlockScales() ? kScaleBlockK : 0;
  if (const Mma *row = find(kind, /*scalar=*/false))
    return Arithmetic{row, precision.getPieces(),
                      std::gcd(precision.getFold(), blockFold)};
  // Every 8-bit float is an f16, whose sums lose no more than an f32's.
  if (kind == ElementType::E4M3 && !op.isSparse())
    if (const Mma *row = find(ElementType::F16, /*scalar=*/false))
      return Arithmetic{row, /*pieces=*/1, blockFold, /*widens=*/true};
  if (const Mma *row =
          find(*getHardwareType(op.getAccumulatorType()), /*scalar=*/true))
    return Arithmetic{row, /*pieces=*/1, blockFold};
  return std::nullopt;
}

static int64_t findExactK(ContractionOp op) {
  auto getLargest = [](Value factor) {
    return getElementTypeOrSelf(factor).isUnsignedInteger() ? UINT8_MAX
                                                            : -INT8_MIN;
  };
  // A prologue makes factors of the type of `a`.
  return INT32_MAX / (getLargest(op.getA()) *
                      getLargest(Prologue::get(op) ? op.getA() : op.getB()));
}

FailureOr<Arithmetic> tensorcore::findArithmetic(ContractionOp op) {
  PrecisionAttr precision = op.getPrecisionAttr();
  if (!precision || precision.getMode())
    return emitError(op.getLoc(), "the precision is not resolved; run "
                                  "tensorcore-resolve-precision first");
  if (auto prologue = Prologue::get(op);
      prologue && !runsInRegisters(*prologue))
    return emitError(
        op.getLoc(),
        "the prologue has no kernel; run tensorcore-expand-ops first");
  const Chip &chip = *getTarget(op).chip;
  if (std::optional<Arithmetic> found = findOnChip(op, chip)) {
    found->exactK = op.accumulatesExactly() ? findExactK(op) : 0;
    return *found;
  }

  SmallVector<StringRef> others;
  for (const Chip &other : getChips())
    if (findOnChip(op, other))
      others.push_back(other.name);
  std::optional<InstructionKind> pinned = Pins(op).instruction;
  return emitError(op.getLoc())
         << chip.name << " has no "
         << (pinned ? stringifyEnum(*pinned) : "instruction")
         << " that multiplies " << (op.isSparse() ? "sparse " : "")
         << precision.getMultiply() << " and accumulates in "
         << precision.getAccumulate()
         << (others.empty() ? "; no chip has one for this op"
                            : "; the chips that have one are ")
         << llvm::join(others, ", ");
}

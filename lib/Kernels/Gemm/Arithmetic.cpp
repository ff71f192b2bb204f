//===- Arithmetic.cpp - From a precision to an instruction ----------------===//

#include "Dialect/TensorCore/IR/Prologue.h"
#include "Kernels/Gemm/Problem.h"
#include "Schedule/Schedule.h"
#include "llvm/ADT/StringExtras.h"
#include <numeric>

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::gemm;

SmallVector<Arithmetic::Round, 2> Arithmetic::getRounds() const {
  // Tensor cores round toward zero, so the largest product stays apart from the
  // others. The three that are left out lie below an f32's last bit.
  static constexpr std::pair<int, int> kLarge{0, 0};
  static constexpr std::pair<int, int> kSmall[] = {
      {1, 0}, {0, 1}, {1, 1}, {2, 0}, {0, 2}};
  if (terms == 1)
    return {kLarge};
  return {kSmall, kLarge};
}

/// Whether the loads that the op pins, or needs, can feed `mma`.
static bool canFeed(ContractionOp op, const Problem &problem, const Mma &mma) {
  Overrides pinned(op);
  if (!mma.usesTensorCores())
    return true;
  // A gather cannot convert, as only repacking does.
  if (pinned.load == CopyKind::Gather)
    return !mma.readsShared() &&
           areMmaCompatible(
               getElementTypeOrSelf(op.getA()),
               getStorageType(getType(op.getContext(), mma.multiply)));
  // An MMA that reads shared memory is fed by TMA alone, and can take only A
  // from registers.
  return !mma.readsShared() ||
         ((!Prologue::get(op) || pinned.swap != false) &&
          pinned.load.value_or(CopyKind::TMA) == CopyKind::TMA &&
          problem.tmaObstacle.empty());
}

static std::optional<Arithmetic>
findOnChip(ContractionOp op, const Problem &problem, const Chip &chip) {
  PrecisionAttr precision = op.getPrecisionAttr();
  ElementType asked = getTypeClass(*getHardwareType(precision.getMultiply()));
  std::optional<InstructionKind> pinned = Overrides(op).instruction;
  auto find = [&](ElementType multiply, bool tensorCores) -> const Mma * {
    for (const Mma *row : getInstructions(chip)) {
      // An im2col matrix whose rows run along K cannot be made K-major.
      bool takesLayout = !row->readsShared() || getBitWidth(multiply) == 16 ||
                         !problem.reducesBatch;
      if (row->multiply == multiply && row->sparse == op.isSparse() &&
          takesLayout && row->usesTensorCores() == tensorCores &&
          (pinned ? row->kind == MmaKind(*pinned) : canFeed(op, problem, *row)))
        return row;
    }
    return nullptr;
  };

  int64_t scaleK = op.hasBlockScales() ? kScaleBlockK : 0;
  if (const Mma *row = find(asked, /*tensorCores=*/true))
    return Arithmetic{row, precision.getPieces(),
                      std::gcd(precision.getFold(), scaleK)};
  // Every 8-bit float is an f16, whose MMA accumulates as well as an f32's.
  if (asked == ElementType::E4M3 && !op.isSparse())
    if (const Mma *row = find(ElementType::F16, /*tensorCores=*/true))
      return Arithmetic{row, /*terms=*/1, scaleK, /*widens=*/true};
  if (const Mma *row = find(*getHardwareType(op.getAccumulatorType()),
                            /*tensorCores=*/false))
    return Arithmetic{row, /*terms=*/1, scaleK};
  return std::nullopt;
}

static int64_t findExactK(ContractionOp op) {
  auto getLargest = [](Value operand) {
    return getElementTypeOrSelf(operand).isUnsignedInteger() ? UINT8_MAX
                                                             : -INT8_MIN;
  };
  // A prologue makes elements of the type of `a`.
  return INT32_MAX / (getLargest(op.getA()) *
                      getLargest(Prologue::get(op) ? op.getA() : op.getB()));
}

FailureOr<Arithmetic> gemm::findArithmetic(ContractionOp op,
                                           const Problem &problem) {
  const Chip &chip = *problem.target.chip;
  if (std::optional<Arithmetic> found = findOnChip(op, problem, chip)) {
    found->exactK = op.accumulatesExactly() ? findExactK(op) : 0;
    return *found;
  }

  SmallVector<StringRef> others;
  for (const Chip &other : getChips())
    if (findOnChip(op, problem, other))
      others.push_back(other.name);
  PrecisionAttr precision = op.getPrecisionAttr();
  std::optional<InstructionKind> pinned = Overrides(op).instruction;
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
